//! The error function and its complement, by Chebyshev fits near 0 and of the scaled tail.

use super::polynomial::polynomial;
use super::{Arithmetic, copysign, exp, min};

/// erf(x) / x - 1 in powers of x^2, for |x| <= 1.
const CENTRE_SINGLE: [f64; 7] = [
    0.12837916584835093,
    -0.37612626666720334,
    0.11283594715160218,
    -0.026854212010626412,
    0.005189087423433974,
    -0.000801686428716587,
    7.875875062685488e-05,
];
const CENTRE_DOUBLE: [f64; 12] = [
    0.12837916709551256,
    -0.37612638903183543,
    0.11283791670945006,
    -0.02686617064323777,
    0.0052239776071164225,
    -0.0008548325975389692,
    0.00012055294904839707,
    -1.492473690741966e-05,
    1.6447424703317362e-06,
    -1.6208483801871705e-07,
    1.3720064546777686e-08,
    -7.795898827002142e-10,
];

/// (1 + 2x) e^(x^2) erfc(x) - 1 in powers of (x - 3) / (x + 3), for x >= 0.
const TAIL_SINGLE: [f64; 12] = [
    0.2530080563514496,
    -0.13562110005839803,
    -0.047562156146354076,
    0.1296447209153884,
    -0.11927528136881009,
    0.06831319671956372,
    -0.023763559702172088,
    0.0025067786718598333,
    0.001875060245867973,
    -0.0007340820503933423,
    -9.25376912641456e-05,
    8.007454974776248e-05,
];
const TAIL_DOUBLE: [f64; 25] = [
    0.25300805826972966,
    -0.13562110612458117,
    -0.04756229435345087,
    0.1296451587027606,
    -0.11927366341530699,
    0.06830802734397848,
    -0.023770514918645888,
    0.002529391816066239,
    0.0018886903591561553,
    -0.0007798322721083991,
    -0.00010515979981501177,
    0.00012509935235563107,
    4.949484992570595e-06,
    -2.0100567931289227e-05,
    -7.315105164159062e-07,
    3.472414602875686e-06,
    3.5683839153992204e-07,
    -6.166496077604353e-07,
    -1.4160064940265987e-07,
    1.0187000600072885e-07,
    4.180784698845582e-08,
    -1.3326364813003834e-08,
    -8.500397929772615e-09,
    9.885798831139365e-10,
    8.864219016427092e-10,
];

/// Beyond this, erfc is 0 in either precision.
const UNDERFLOW: f64 = 28.0;

/// e^(x^2) erfc(x) for x >= 0, which underflows only where 1 / x does.
#[inline(always)]
pub fn scaled_erfc<A: Arithmetic>(x: A) -> A {
    let half = A::constant(0.5);
    let mapped = A::constant(1.0) - A::constant(6.0) / (x + A::constant(3.0));
    polynomial(mapped, &TAIL_SINGLE, &TAIL_DOUBLE).mul_add(half, half) / (x + half)
}

#[inline(always)]
fn central_erf<A: Arithmetic>(x: A) -> A {
    polynomial(x * x, &CENTRE_SINGLE, &CENTRE_DOUBLE).mul_add(x, x)
}

/// erfc(|x|)
#[inline(always)]
fn tail<A: Arithmetic>(x: A) -> A {
    let size = min(x.abs(), A::constant(UNDERFLOW));
    // The exponential would magnify the rounding of the square, so that is put back.
    let square = size * size;
    let (scaled, rounding) = (scaled_erfc(size), (-size).mul_add(size, square));
    scaled.mul_add(rounding, scaled) * exp(-square)
}

#[inline(always)]
pub fn erf<A: Arithmetic>(x: A) -> A {
    let one = A::constant(1.0);
    A::select(
        x.abs().less(one),
        central_erf(x),
        copysign(one - tail(x), x),
    )
}

/// 1 - erf(x)
#[inline(always)]
pub fn erfc<A: Arithmetic>(x: A) -> A {
    let tail = tail(x);
    let outer = A::select(x.less(A::constant(0.0)), A::constant(2.0) - tail, tail);
    A::select(
        x.abs().less(A::constant(0.75)),
        A::constant(1.0) - central_erf(x),
        outer,
    )
}
