//! The standard normal quantile of a uniform draw u, as 2u - 1 times a function of the depth
//! t = -ln(4u(1 - u)). The form is that of Giles, "Approximating the erfinv function" (2012).

use super::logarithm::{ln_normal, rough_ln};
use super::polynomial::{polynomial, polynomial_in_halves};
use super::{Arithmetic, Flow};

/// One draw in a thousand is deeper than this.
const CENTRAL_DEPTH: f64 = 6.25;
/// A bound on the relative error of [`rough_normal_quantile`] in f64.
pub(super) const ROUGH_ERROR: f64 = 2e-7;

/// In powers of t - 3.125.
const CENTRAL_SINGLE: [f64; 10] = [
    2.338620874403972,
    0.3396347350666735,
    -0.008533770902661322,
    -0.0010472044523517645,
    0.00026482456965074095,
    -1.975007828030355e-05,
    -2.155695625550535e-06,
    6.170809375932335e-07,
    -1.2264704029669062e-08,
    -7.2023874046668215e-09,
];
const CENTRAL_DOUBLE: [f64; 23] = [
    2.3386207100265937,
    0.33963495870114074,
    -0.008532899177271985,
    -0.001047511569502178,
    0.0002640820495606514,
    -1.9632852819320237e-05,
    -1.9310650615501303e-06,
    5.988894312980168e-07,
    -4.111171165723433e-08,
    -5.8161425593643965e-09,
    1.486638762143385e-09,
    -7.658556077966893e-11,
    -1.834964551484408e-11,
    3.7243600322751594e-12,
    -1.152781205111968e-13,
    -5.734239867658464e-14,
    9.386009135507089e-15,
    2.984676224592548e-17,
    -1.8845358151887642e-16,
    1.5770660103399937e-17,
    1.8144870687718696e-18,
    -2.3811955906043086e-19,
    -5.0744242673590236e-21,
];
/// Over the root of t, in powers of its reciprocal less `TAIL_CENTRE`. They reach the rarest uniform
/// of their precision.
const TAIL_SINGLE: [f64; 8] = [
    1.3489451271134063,
    -0.2708545824450414,
    0.18762610614749067,
    0.8068143498649637,
    1.3144527749044175,
    20.0960914779561,
    -5.916059184629306,
    -261.69513141093836,
];
const TAIL_DOUBLE: [f64; 25] = [
    1.3489451223545017,
    -0.2708566225525751,
    0.18766154064140472,
    0.811235140770484,
    1.238470193907754,
    18.240721747392115,
    38.92475023887442,
    -387.16959821147617,
    -2411.538592262443,
    9431.929378073026,
    81584.63116171114,
    -337209.2504462631,
    -2166851.2080928306,
    14361816.114313379,
    33439989.66638814,
    -540808845.5067744,
    604120043.0944104,
    15578569600.471527,
    -65063741200.17089,
    -307914083440.8914,
    2355310911262.2324,
    3539829572483.955,
    -45751817742841.87,
    -15897634322139.047,
    393052409664098.4,
];
const TAIL_CENTRE: f64 = 0.28125;

/// 2u - 1, and e^-t.
#[inline(always)]
fn side_and_spread<A: Arithmetic>(u: A) -> (A, A) {
    let side = u.mul_add(A::constant(2.0), A::constant(-1.0));
    (side, u * u.mul_add(A::constant(-4.0), A::constant(4.0)))
}

/// The quantile to the precision of f32, and whether u is central enough for it to hold.
#[inline(always)]
pub(super) fn rough_normal_quantile<A: Arithmetic>(u: A) -> (A, A::Mask) {
    let (side, spread) = side_and_spread(u);
    let centred = A::constant(-CENTRAL_DEPTH / 2.0) - rough_ln(spread);
    let quantile = side * polynomial_in_halves(centred, &CENTRAL_SINGLE);
    (quantile, centred.less(A::constant(CENTRAL_DEPTH / 2.0)))
}

#[inline(always)]
pub(super) fn normal_quantile<A: Flow>(u: A) -> A {
    let (side, spread) = side_and_spread(u);
    let depth = -ln_normal(spread);
    let [factor] = A::branch(
        depth.less(A::constant(CENTRAL_DEPTH)),
        #[inline(always)]
        || {
            let centred = depth - A::constant(CENTRAL_DEPTH / 2.0);
            [polynomial(centred, &CENTRAL_SINGLE, &CENTRAL_DOUBLE)]
        },
        #[inline(always)]
        || {
            let root = depth.sqrt();
            let centred = A::constant(1.0) / root - A::constant(TAIL_CENTRE);
            [root * polynomial(centred, &TAIL_SINGLE, &TAIL_DOUBLE)]
        },
    );
    side * factor
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The quantiles at 2^-k, from mpmath.
    const KNOWN: [(i32, f64); 9] = [
        (2, -0.6744897501960817),
        (5, -1.8627318674216515),
        (10, -3.0972690781987846),
        (11, -3.2971933456919635),
        (12, -3.4871041041144313),
        (17, -4.324919040826046),
        (24, -5.294704084854598),
        (37, -6.752300431407015),
        (53, -8.209536151601387),
    ];

    #[test]
    fn quantiles_match_known_values_on_both_sides() {
        for (k, exact) in KNOWN {
            let u = 0.5f64.powi(k);
            for (u, exact) in [(u, exact), (1.0 - u, -exact)] {
                assert!((normal_quantile(u) / exact - 1.0).abs() < 1e-15, "{u}");
                let single = f64::from(normal_quantile(u as f32));
                assert!(k > 24 || (single / exact - 1.0).abs() < 3e-7, "{u}");
            }
        }
    }

    #[test]
    fn the_rough_quantile_keeps_within_its_bound() {
        for k in 0..200_000 {
            let u = (f64::from(k) + 0.5) / 200_000.0;
            let (rough, holds) = rough_normal_quantile(u);
            assert_eq!(holds, 4.0 * u * (1.0 - u) > (-CENTRAL_DEPTH).exp());
            assert!(!holds || (rough / normal_quantile(u) - 1.0).abs() < ROUGH_ERROR / 1.5);
        }
    }
}
