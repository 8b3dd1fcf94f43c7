//! One-to-one maps between a prior's support and all of the real numbers.

use crate::{Real, Support};

/// The bound on a logarithm: its exponential can still be squared. The first is for f32.
const LOG_LIMITS: [f64; 2] = [43.0, 350.0];
/// The bound on the logit of a proportion that must stay below 1.
const LOGIT_LIMITS: [f64; 2] = [14.0, 32.0];

#[derive(Clone, Copy)]
pub(crate) enum Transform {
    Identity,
    /// `end + sign × exp(u)`
    Log {
        end: Real,
        sign: f64,
    },
    /// `is_open` if the upper end itself is not allowed.
    Logit {
        low: Real,
        high: Real,
        is_open: bool,
    },
    /// The logarithm of each proportion over the last.
    LogRatio,
}

/// A value on the prior's scale.
pub(crate) struct Constrained {
    pub values: Vec<Real>,
    pub log_jacobian: Real,
}

impl Transform {
    /// `given` rewrites an end that depends on other unknowns. The support must not be discrete.
    pub fn onto(support: Support, mut given: impl FnMut(Real) -> Real) -> Self {
        let (zero, one) = (Real::from(0.0), Real::from(1.0));
        let is_infinite = |end: Real| end.as_constant().is_some_and(f64::is_infinite);
        match support {
            Support::Positive | Support::NonNegative => Self::Log {
                end: zero,
                sign: 1.0,
            },
            Support::UnitInterval => Self::Logit {
                low: zero,
                high: one,
                is_open: true,
            },
            Support::Simplex => Self::LogRatio,
            Support::Between(low, high) => match (is_infinite(low), is_infinite(high)) {
                (true, true) => Self::Identity,
                (false, true) => Self::Log {
                    end: given(low),
                    sign: 1.0,
                },
                (true, false) => Self::Log {
                    end: given(high),
                    sign: -1.0,
                },
                (false, false) => Self::Logit {
                    low: given(low),
                    high: given(high),
                    is_open: false,
                },
            },
            _ => Self::Identity,
        }
    }

    pub fn constrain(self, free: &[Real]) -> Constrained {
        let (values, log_jacobian) = match self {
            Self::Identity => (free.to_vec(), 0.0.into()),
            Self::Log { end, sign } => (
                free.iter().map(|u| end + sign * u.exp()).collect(),
                free.iter().sum(),
            ),
            Self::Logit { low, high, .. } => {
                let each = |u: &Real| (high - low).ln() - u.abs() - 2.0 * (-u.abs()).exp().ln_1p();
                (
                    free.iter().map(|&u| between(low, high, u)).collect(),
                    free.iter().map(each).sum(),
                )
            }
            Self::LogRatio => {
                let logs = [free, &[0.0.into()]].concat();
                let largest = free.iter().fold(Real::from(0.0), |most, &u| most.max(u));
                let log_total =
                    largest + logs.iter().map(|u| (u - largest).exp()).sum::<Real>().ln();
                (
                    logs.iter().map(|u| (u - log_total).exp()).collect(),
                    logs.iter().map(|u| u - log_total).sum(),
                )
            }
        };
        Constrained {
            values,
            log_jacobian,
        }
    }

    pub fn unconstrain(self, values: &[Real]) -> Vec<Real> {
        let each = values.iter();
        match self {
            Self::Identity => values.to_vec(),
            Self::Log { end, sign } => each.map(|x| (sign * (x - end)).ln()).collect(),
            Self::Logit { low, high, .. } => each.map(|&x| logit(low, high, x)).collect(),
            Self::LogRatio => {
                let last = values.len() - 1;
                each.take(last)
                    .map(|x| x.ln() - values[last].ln())
                    .collect()
            }
        }
    }

    /// The lowest logarithm that the precision can hold.
    pub fn lowest_log() -> Real {
        Real::epsilon()
            .gt(f64::EPSILON)
            .pick(-LOG_LIMITS[0], -LOG_LIMITS[1])
    }

    /// How far `u` is towards the edge of what the precision can hold, which is at 1.
    pub fn reach(self, u: Real) -> Real {
        let share = |[single, double]: [f64; 2]| {
            u * Real::epsilon()
                .gt(f64::EPSILON)
                .pick(1.0 / single, 1.0 / double)
        };
        match self {
            Self::Identity => u.abs().eq(f64::INFINITY).pick(f64::INFINITY, 0.0),
            Self::Logit { is_open: true, .. } => share(LOGIT_LIMITS).max(-share(LOG_LIMITS)),
            _ => share(LOG_LIMITS).abs(),
        }
    }
}

/// Measured from the nearest of the ends and the middle, so that a wide interval costs no digits.
fn between(low: Real, high: Real, u: Real) -> Real {
    let odds = (-u.abs()).exp();
    let gap = (high - low) * (odds / (1.0 + odds));
    let central = (0.5 * (high - low)).mul_add((0.5 * u).tanh(), 0.5 * (low + high));
    u.abs()
        .lt(1.0)
        .pick(central, u.lt(0.0).pick(low + gap, high - gap))
}

fn logit(low: Real, high: Real, x: Real) -> Real {
    let excess = (2.0 * x - (low + high)) / (high - x);
    excess
        .abs()
        .lt(0.5)
        .pick(excess.ln_1p(), (x - low).ln() - (high - x).ln())
}
