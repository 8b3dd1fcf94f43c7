//! The regularised incomplete beta and gamma functions, as the tails of those distributions.
//!
//! A tail is a saddle-point factor over DiDonato and Morris's (1992) continued fraction, of which
//! the gamma's two are limits. Near the centre of a huge shape, where that is slow, Temme's
//! expansion about the normal takes over. Both work from the `shortfall` of x from the mean, which
//! each caller can find without cancellation.

use smc_core::math::LN_SQRT_TAU;

use super::normal_interval::standard_tails;
use super::saddle_point::{deviance, stirling_error};
use super::tails::Tails;
use crate::loops::repeat_while;
use crate::{Condition, Real, causes};

/// The slowest fraction, at the centre of the largest shape that it gets, takes about 4000 terms.
const MAX_TERMS: u32 = 1 << 14;

/// A point `x` = 1 - `y` of Beta(`a`, `b`), and its `shortfall` a - (a + b) x.
#[derive(Clone, Copy)]
pub(super) struct BetaPoint {
    pub a: Real,
    pub b: Real,
    pub x: Real,
    pub y: Real,
    pub shortfall: Real,
}

impl BetaPoint {
    pub fn new(a: Real, b: Real, x: Real, y: Real) -> Self {
        // The total's rounding is put back, and only the smaller of x and y has all its digits.
        let total = a + b;
        let rounding = (a - (total - (total - a))) + (b - (total - a));
        let less_share =
            |shape, share: Real| rounding.mul_add(-share, total.mul_add(-share, shape));
        let shortfall = x.lt(y).pick(less_share(a, x), -less_share(b, y));
        Self {
            a,
            b,
            x,
            y,
            shortfall,
        }
    }

    /// ln(x^a y^b / B(a, b))
    pub fn log_factor(self) -> Real {
        let Self {
            a,
            b,
            x,
            y,
            shortfall,
        } = self;
        let total = a + b;
        let errors = stirling_error(total) - stirling_error(a) - stirling_error(b);
        (a * (b / total)).ln().mul_add(0.5, errors - LN_SQRT_TAU)
            - spread(a, total * x, shortfall)
            - spread(b, total * y, -shortfall)
    }

    pub fn tails(self) -> Tails {
        let is_below = (self.shortfall + self.y).gt(self.x);
        let ordered = |first, second| (is_below.pick(first, second), is_below.pick(second, first));
        let ((a, b), (x, y)) = (ordered(self.a, self.b), ordered(self.x, self.y));
        let shortfall = is_below.pick(self.shortfall, -self.shortfall);
        let first = a / (a + 1.0) * (shortfall + 1.0);
        let term = |m: Real| {
            let (before, scale) = (a + (m - 1.0), x / (a + m.mul_add(2.0, -1.0)));
            let last = (a + m) / (a + m.mul_add(2.0, 1.0)) * m.mul_add(1.0 + y, shortfall + 1.0);
            Term {
                factor: (before * scale) * ((before + b) * scale) * m,
                vanishing: b - m,
                denominator: ((b - m) * scale).mul_add(m, m) + last,
            }
        };
        let centre = Centre {
            inverse_shapes: [1.0 / self.a, 1.0 / self.b],
            shortfall: self.shortfall,
        };
        centre.or_fraction(self.log_factor(), is_below, first, term)
    }
}

/// The tails of Gamma(`a`, 1) at `x`, whose `shortfall` is a - x.
pub(super) fn gamma_tails(a: Real, x: Real, shortfall: Real) -> Tails {
    let is_below = shortfall.gt(-1.0);
    let log_factor =
        a.ln().mul_add(0.5, -LN_SQRT_TAU) - stirling_error(a) - spread(a, x, shortfall);
    let first = is_below.pick(a / (a + 1.0) * (shortfall + 1.0), 1.0 - shortfall);
    let term = |m: Real| {
        let (odd, scale) = (m.mul_add(2.0, 1.0), x / (a + m.mul_add(2.0, -1.0)));
        let lower = scale.mul_add(m, m) + (a + m) / (a + odd) * (shortfall + odd);
        Term {
            factor: is_below.pick((a + (m - 1.0)) * scale * scale * m, m),
            vanishing: is_below.pick(1.0, a - m),
            denominator: is_below.pick(lower, odd - shortfall),
        }
    };
    let centre = Centre {
        inverse_shapes: [1.0 / a, 0.0.into()],
        shortfall,
    };
    centre.or_fraction(log_factor, is_below, first, term)
}

/// x - a - a ln(x / a)
fn spread(a: Real, x: Real, shortfall: Real) -> Real {
    let ratio = x / a;
    let near = a * deviance(ratio, -shortfall / a);
    ratio.eq(f64::INFINITY).pick(x, near)
}

/// One level of a continued fraction. Its numerator is `factor` × `vanishing`.
struct Term {
    factor: Real,
    /// A whole shape makes this 0 at some level, which ends the fraction but not its derivative.
    vanishing: Real,
    denominator: Real,
}

impl Term {
    fn numerator(&self) -> Real {
        self.factor * self.vanishing
    }

    fn numerator_bound(&self) -> Real {
        self.factor * self.vanishing.abs().max(1.0)
    }
}

/// `first` + n(1) / (d(1) + n(2) / (d(2) + ...)) by Steed's method, whose rounding does not build up.
fn continued_fraction(is_wanted: Condition, first: Real, term: impl Fn(Real) -> Term) -> Real {
    let top = term(1.0.into());
    let ratio = 1.0 / top.denominator;
    let (change, bound) = (top.numerator() * ratio, top.numerator_bound() * ratio);
    let is_open = |sum: Real, bound: Real| bound.abs().gt(0.125 * Real::epsilon() * sum.abs());
    let initial = [first + change, 0.0.into(), ratio, change, bound];
    let enter = is_wanted & is_open(initial[0], bound);
    let [sum, lost, .., bound] = repeat_while(MAX_TERMS, enter, initial, |index, carried| {
        let ([sum, lost, ratio, change, bound], term) = (carried, term(index + 2.0));
        let next_ratio = 1.0 / term.numerator().mul_add(ratio, term.denominator);
        let change = -term.numerator() * ratio * next_ratio * change;
        let bound = term.numerator_bound() * ratio * next_ratio * bound;
        let next = sum + change;
        let lost = lost + (change - (next - sum));
        (
            [next, lost, next_ratio, change, bound],
            is_open(next, bound),
        )
    });
    let has_run_out = Condition::decided((is_wanted & is_open(sum, bound)).holds);
    let value = has_run_out.pick(f64::NAN, sum + lost);
    let cause = format!("a CDF has not converged in {MAX_TERMS} terms");
    causes::explain(value, !has_run_out, cause);
    value
}

/// What the expansion about the normal needs. A gamma's second shape is infinite.
struct Centre {
    inverse_shapes: [Real; 2],
    shortfall: Real,
}

impl Centre {
    /// The expansion within an sd of the mean if its error, of order shape^-1.5, is below the
    /// rounding. Elsewhere the fraction, which is for the lower tail if `is_below`.
    fn or_fraction(
        &self,
        log_factor: Real,
        is_below: Condition,
        first: Real,
        term: impl Fn(Real) -> Term,
    ) -> Tails {
        let precision = self.inverse_shapes[0] + self.inverse_shapes[1];
        let is_central = precision.lt(Real::epsilon().sqrt())
            & (self.shortfall * precision * self.shortfall).lt(1.0);
        let fraction = continued_fraction(!is_central & log_factor.is_finite(), first, term);
        let is_empty = log_factor.eq(f64::NEG_INFINITY);
        let log_tail = is_empty.pick(log_factor, (log_factor - fraction.ln()).min(0.0));
        let lower = Tails::from_log_cdf(log_tail);
        self.expansion()
            .only_if(is_central, lower.only_if(is_below, lower.mirrored()))
    }

    fn expansion(&self) -> Tails {
        let [per_a, per_b] = self.inverse_shapes;
        let precision = per_a + per_b;
        // 2 (t - ln(1 + t)) / t^2
        let curvature = |t: Real| t.mul_add(t.mul_add(t.mul_add(-0.4, 0.5), -2.0 / 3.0), 1.0);
        let of_a = per_a * curvature(-self.shortfall * per_a);
        let root = -self.shortfall
            * per_b
                .mul_add(curvature(self.shortfall * per_b), of_a)
                .sqrt();
        let skewness = (per_a - per_b) / precision.sqrt();
        let kurtosis = precision - 6.0 * per_a * (per_b / precision);
        let slope = (5.0 / 24.0) * skewness * skewness - 0.125 * kurtosis;
        let density = (-0.5 * root).mul_add(root, -LN_SQRT_TAU).exp();
        let correction = density * slope.mul_add(root, skewness * (-1.0 / 3.0));
        Tails::from_log_survival((standard_tails(root).above.exp() + correction).ln())
    }
}
