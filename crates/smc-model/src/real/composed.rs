//! The methods of [`Real`] that are made of several operations.

use std::f64::consts::{LN_2, LN_10, PI, TAU};

use super::{IntoReal, Real};

/// Beyond this, 1 is lost beside a square in either precision.
const LARGE: f64 = 1e9;

/// Rounding and remainders.
impl Real {
    /// The smallest whole number that is not below `self`.
    pub fn ceil(self) -> Self {
        -(-self).floor()
    }

    /// The nearest whole number towards 0.
    pub fn trunc(self) -> Self {
        self.abs().floor().copysign(self)
    }

    /// The nearest whole number. Halves go away from 0.
    pub fn round(self) -> Self {
        let whole = self.abs().floor();
        (whole + (self.abs() - whole).ge(0.5).holds).copysign(self)
    }

    /// `self - self.trunc()`
    pub fn fract(self) -> Self {
        self - self.trunc()
    }

    /// 1 or -1, by the sign. Zeros have signs too.
    pub fn signum(self) -> Self {
        Self::from(1.0).copysign(self)
    }

    /// The nearest number between `low` and `high`, or NaN if `low` is above `high`.
    pub fn clamp(self, low: impl IntoReal, high: impl IntoReal) -> Self {
        let (low, high) = (low.into(), high.into());
        low.le(high).pick(self.max(low).min(high), f64::NAN)
    }

    /// The remainder that is not negative. Like `%`, it is NaN once the quotient is past 2^24 in
    /// f32 or 2^53 in f64.
    pub fn rem_euclid(self, divisor: impl IntoReal) -> Self {
        let divisor = divisor.into();
        let remainder = self.remainder(divisor);
        remainder.lt(0.0).pick(remainder + divisor.abs(), remainder)
    }

    pub(super) fn remainder(self, divisor: Self) -> Self {
        if let (Some(x), Some(y)) = (self.as_constant(), divisor.as_constant()) {
            return (x % y).into();
        }
        let (size, divisor) = (self.abs(), divisor.abs());
        let quotient = (size / divisor).floor();
        let rest = quotient.mul_add(-divisor, size);
        // The division may have rounded up to a whole number.
        let rest = rest.lt(0.0).pick(rest + divisor, rest).copysign(self);
        let rest = quotient.lt(2.0 / Self::epsilon()).pick(rest, f64::NAN);
        size.lt(divisor).pick(self, rest)
    }
}

/// Powers and logarithms.
impl Real {
    /// `1 / self`
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// `self` to a whole power. Small positive powers are a few multiplications.
    pub fn powi(self, exponent: i32) -> Self {
        match exponent {
            1 => self,
            2 | 4 | 6 | 8 => (self * self).powi(exponent / 2),
            3 | 5 | 7 => self * self.powi(exponent - 1),
            // f32 would round a huge odd exponent to an even one, and lose the sign.
            _ if exponent % 2 != 0 => self.powf(f64::from(exponent)).copysign(self),
            _ => self.powf(f64::from(exponent)),
        }
    }

    /// The cube root.
    pub fn cbrt(self) -> Self {
        let rough = self.abs().powf(1.0 / 3.0);
        // One Newton step makes up for the rounding of 1/3.
        let refined = (self.abs() / (rough * rough) - rough).mul_add(1.0 / 3.0, rough);
        rough.is_positive().pick(refined, rough).copysign(self)
    }

    /// The length of the vector (`self`, `other`), without overflow or underflow on the way.
    pub fn hypot(self, other: impl IntoReal) -> Self {
        let (x, y) = (self.abs(), other.into().abs());
        let (larger, ratio) = (x.max(y), x.min(y) / x.max(y));
        let length = larger * ratio.mul_add(ratio, 1.0).sqrt();
        larger.is_positive().pick(length, larger)
    }

    /// 2 to the power `self`.
    pub fn exp2(self) -> Self {
        Self::from(2.0).powf(self)
    }

    /// The logarithm to any base.
    pub fn log(self, base: impl IntoReal) -> Self {
        self.ln() / base.into().ln()
    }

    /// The logarithm to base 2. It need not be exact at a power of 2.
    pub fn log2(self) -> Self {
        self.ln() / LN_2
    }

    /// The logarithm to base 10. It need not be exact at a power of 10.
    pub fn log10(self) -> Self {
        self.ln() / LN_10
    }
}

/// Circular and hyperbolic functions.
impl Real {
    /// The tangent, over the range of [`sin`](Self::sin).
    pub fn tan(self) -> Self {
        self.sin() / self.cos()
    }

    /// The arcsine.
    pub fn asin(self) -> Self {
        (self / (-self).mul_add(self, 1.0).sqrt()).atan()
    }

    /// The arccosine.
    pub fn acos(self) -> Self {
        2.0 * ((1.0 - self) / (1.0 + self)).sqrt().atan()
    }

    /// The angle of the point (`x`, `self`), from -pi to pi.
    pub fn atan2(self, x: impl IntoReal) -> Self {
        let x = x.into();
        let (across, up) = (x.abs(), self.abs());
        // Two zeros lie on the axis, and two infinities on the diagonal.
        let slope = up.eq(across).pick(up.gt(0.0).holds, up / across);
        let angle = slope.atan();
        x.signum().lt(0.0).pick(PI - angle, angle).copysign(self)
    }

    /// The same angle from -pi to pi: `self`, less the nearest whole number of turns.
    pub fn wrap_angle(self) -> Self {
        let turns = self.mul_add(1.0 / TAU, 0.5).floor();
        turns.mul_add(-TAU, self).max(-PI).min(PI)
    }

    /// The hyperbolic sine.
    pub fn sinh(self) -> Self {
        let excess = self.abs().exp_m1();
        let moderate = 0.5 * (excess + excess / (excess + 1.0));
        excess
            .gt(LARGE)
            .pick(self.half_exp(), moderate)
            .copysign(self)
    }

    /// The hyperbolic cosine.
    pub fn cosh(self) -> Self {
        let power = self.abs().exp();
        power
            .gt(LARGE)
            .pick(self.half_exp(), power.mul_add(0.5, 0.5 / power))
    }

    /// The inverse hyperbolic sine.
    pub fn asinh(self) -> Self {
        let x = self.abs();
        let moderate = (x + x * x / (1.0 + x.mul_add(x, 1.0).sqrt())).ln_1p();
        x.gt(LARGE).pick(x.ln() + LN_2, moderate).copysign(self)
    }

    /// The inverse hyperbolic cosine.
    pub fn acosh(self) -> Self {
        let excess = self - 1.0;
        let moderate = excess.sqrt().mul_add((self + 1.0).sqrt(), excess).ln_1p();
        self.gt(LARGE).pick(self.ln() + LN_2, moderate)
    }

    /// The inverse hyperbolic tangent.
    pub fn atanh(self) -> Self {
        let x = self.abs();
        (0.5 * (2.0 * x / (1.0 - x)).ln_1p()).copysign(self)
    }

    /// e^|x| / 2, which is finite a little beyond e^|x|.
    fn half_exp(self) -> Self {
        let root = (0.5 * self.abs()).exp();
        0.5 * root * root
    }
}
