//! Which numbers an observation may be.

use smc_core::Precision;

use crate::{Condition, Real};

/// The values that a distribution can give, whatever its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Real,
    NonNegative,
    Positive,
    Count,
    Binary,
}

impl Support {
    pub(crate) fn contains(self, x: Real) -> Condition {
        match self {
            Self::Real => x.is_finite(),
            Self::NonNegative => x.is_finite() & x.ge(0.0),
            Self::Positive => x.is_positive(),
            Self::Count => x.is_finite() & x.ge(0.0) & x.eq(x.floor()),
            Self::Binary => x.eq(0.0) | x.eq(1.0),
        }
    }

    /// What is wrong with an observation, if anything. NaN is a missing one.
    pub(crate) fn objection(self, value: f64, precision: Precision) -> Option<String> {
        let rounded = precision.round(value);
        let objection = match self {
            _ if value.is_nan() => return None,
            _ if value.is_infinite() => "is not finite",
            Self::NonNegative if value < 0.0 => "is negative, which the model cannot observe",
            Self::Positive if value <= 0.0 => "is not positive, as the model requires",
            Self::Binary if value != 0.0 && value != 1.0 => "is neither 0 nor 1",
            Self::Count if value < 0.0 || value.fract() != 0.0 => {
                "is not a count: a whole number, 0 or more"
            }
            Self::Count => {
                return inexact_count(value, precision).map(|limit| format!("is above {limit}"));
            }
            Self::Positive if rounded == 0.0 => "is too small for f32; use f64",
            _ if rounded.is_infinite() => "is too large for f32; use f64",
            _ => return None,
        };
        Some(objection.to_owned())
    }
}

/// The limit that `count` is past, if `precision` cannot tell it from its neighbours.
pub(crate) fn inexact_count(count: f64, precision: Precision) -> Option<&'static str> {
    (count.abs() > 2.0 / precision.epsilon()).then_some(match precision {
        Precision::F32 => "2^24, beyond which f32 skips whole numbers; use f64",
        Precision::F64 => "2^53, beyond which f64 skips whole numbers",
    })
}
