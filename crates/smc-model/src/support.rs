//! Which numbers a distribution can give.

use smc_core::Precision;

use crate::{Condition, Real};

/// A full turn, rounded up as a file may have it. Anything larger is probably in degrees.
const LARGEST_ANGLE: f64 = 6.3;
/// The end of a message about an observation beyond a limit.
pub(crate) const CENSORING: &str = "write a censored value as the limit itself";

/// The values that a distribution can give: for a vector, each of its components.
///
/// An observation outside them is an error that names its row and column. Only outside `Between`,
/// whose ends may differ between particles, has it merely density zero.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Support {
    /// Any finite number.
    Real,
    /// [0, inf)
    NonNegative,
    /// (0, inf)
    Positive,
    /// (0, 1)
    UnitInterval,
    /// The finite numbers from the first to the second.
    Between(Real, Real),
    /// Positive numbers that sum to 1.
    Simplex,
    /// 0, 1, 2 and so on.
    Count,
    /// 0 and 1.
    Binary,
    /// This many whole numbers, from 0.
    Categories(usize),
    /// Any whole number.
    Whole,
    /// The finite numbers from `low` to `high`, where an end may stand for all the values beyond it.
    Censored {
        /// The lower limit.
        low: Real,
        /// The upper limit.
        high: Real,
        /// Whether only whole numbers are allowed.
        is_whole: bool,
    },
    /// An angle in radians. Numbers that differ by whole turns are the same value.
    Angle,
}

impl Support {
    pub(crate) fn is_discrete(self) -> bool {
        match self {
            Self::Censored { is_whole, .. } => is_whole,
            _ => matches!(
                self,
                Self::Count | Self::Binary | Self::Categories(_) | Self::Whole
            ),
        }
    }

    /// Whether some single values have a probability, and not only a density.
    pub(crate) fn has_point_masses(self) -> bool {
        self.is_discrete() || matches!(self, Self::Censored { .. })
    }

    pub(crate) fn is_non_negative(self) -> bool {
        let low = self.ends()[0].as_constant();
        !matches!(self, Self::Between(..)) && low.is_some_and(|low| low >= 0.0)
    }

    /// The bounds of the values, which they need not reach.
    pub(crate) fn ends(self) -> [Real; 2] {
        let constant = match self {
            Self::Between(low, high) | Self::Censored { low, high, .. } => return [low, high],
            Self::Real | Self::Whole | Self::Angle => [f64::NEG_INFINITY, f64::INFINITY],
            Self::NonNegative | Self::Positive | Self::Count => [0.0, f64::INFINITY],
            Self::UnitInterval | Self::Simplex | Self::Binary => [0.0, 1.0],
            Self::Categories(count) => [0.0, count as f64 - 1.0],
        };
        constant.map(Real::from)
    }

    /// What makes its densities unfit to be weighed against those of ordinary continuous values, as
    /// a prior's or a proposal's are.
    pub(crate) fn irregularity(self) -> Option<&'static str> {
        match self {
            Self::Censored {
                is_whole: false, ..
            } => Some("censored"),
            Self::Angle => Some("an angle"),
            _ => None,
        }
    }

    /// Whether `other` has values that this one lacks, whatever the arguments.
    pub(crate) fn falls_short_of(self, other: Self) -> bool {
        let size = |support| match support {
            Self::Binary => 2.0,
            Self::Categories(count) => count as f64,
            Self::UnitInterval | Self::Simplex => 1.0,
            Self::Between(low, high) => (high - low).as_constant().unwrap_or(f64::NAN),
            _ => f64::INFINITY,
        };
        let floor = |support: Self| support.ends()[0].as_constant().unwrap_or(f64::NAN);
        match (self, other) {
            (Self::Angle, Self::Angle) => return false,
            _ if self.irregularity().or(other.irregularity()).is_some() => return true,
            _ => {}
        }
        // A count's arguments may bound it, as a binomial's do.
        !matches!(other, Self::Count) && (size(self) < size(other) || floor(self) > floor(other))
    }

    /// Whether `other` has values that this support lacks for some arguments.
    pub(crate) fn may_fall_short_of(self, other: Self) -> bool {
        match (self, other) {
            (Self::Real, _) => false,
            (Self::Between(..), _) | (_, Self::Between(..)) => true,
            _ => self.is_discrete(),
        }
    }

    pub(crate) fn contains(self, x: &[Real]) -> Condition {
        let each = self.contains_each(x, &vec![false.into(); x.len()]);
        match self {
            Self::Simplex => {
                each & (x.iter().sum::<Real>() - 1.0)
                    .abs()
                    .le(Real::epsilon().sqrt())
            }
            _ => each,
        }
    }

    /// Whether each component is missing, or could be one of a value in the support.
    pub(crate) fn contains_each(self, x: &[Real], missing: &[Condition]) -> Condition {
        let is_count = |x: Real| x.is_finite() & x.ge(0.0) & x.eq(x.floor());
        let contains = |x: Real| match self {
            Self::Real | Self::Angle => x.is_finite(),
            Self::Whole => x.is_finite() & x.eq(x.floor()),
            Self::Censored {
                low,
                high,
                is_whole,
            } => {
                let is_inside = x.is_finite() & x.ge(low) & x.le(high);
                is_inside & (x.eq(x.floor()) | (!is_whole).into())
            }
            Self::NonNegative => x.is_finite() & x.ge(0.0),
            Self::Positive | Self::Simplex => x.is_positive(),
            Self::UnitInterval => x.gt(0.0) & x.lt(1.0),
            Self::Between(low, high) => x.is_finite() & x.ge(low) & x.le(high),
            Self::Count => is_count(x),
            Self::Binary => x.eq(0.0) | x.eq(1.0),
            Self::Categories(count) => is_count(x) & x.lt(count as f64),
        };
        Condition::all(
            x.iter()
                .zip(missing)
                .map(|(&x, &missing)| contains(x) | missing),
        )
    }

    /// What is wrong with an observation, if anything. NaN is a missing one.
    pub(crate) fn objection(self, value: f64, precision: Precision) -> Option<String> {
        let rounded = precision.round(value);
        let objection = match self {
            _ if value.is_nan() => return None,
            _ if value.is_infinite() => "is not finite",
            Self::Censored {
                low,
                high,
                is_whole,
            } => {
                let limit = |end: Real| end.as_constant().unwrap_or(f64::NAN);
                let (side, limit) = match [low, high].map(limit) {
                    [low, _] if rounded < precision.round(low) => ("below", low),
                    [_, high] if rounded > precision.round(high) => ("above", high),
                    _ if is_whole => return Self::Whole.objection(value, precision),
                    _ => return Self::Real.objection(value, precision),
                };
                return Some(format!("is {side} the limit of {limit}; {CENSORING}"));
            }
            Self::Angle if value.abs() > LARGEST_ANGLE => {
                "is more than a turn from 0, but the model observes an angle in radians"
            }
            Self::Whole if value.fract() != 0.0 => "is not a whole number",
            Self::NonNegative if value < 0.0 => "is negative, which the model cannot observe",
            Self::Positive | Self::Simplex if value <= 0.0 => {
                "is not positive, as the model requires"
            }
            Self::UnitInterval if value <= 0.0 || value >= 1.0 => "is not strictly between 0 and 1",
            Self::UnitInterval if rounded == 1.0 => "is too close to 1 for f32; use f64",
            Self::Categories(count)
                if value.fract() != 0.0 || !(0.0..count as f64).contains(&value) =>
            {
                return Some(format!(
                    "is not one of the {count} categories, which count from 0"
                ));
            }
            Self::Binary if value != 0.0 && value != 1.0 => "is neither 0 nor 1",
            Self::Count if value < 0.0 || value.fract() != 0.0 => {
                "is not a count: a whole number, 0 or more"
            }
            Self::Count | Self::Whole => {
                return inexact_count(value, precision).map(|limit| format!("is above {limit}"));
            }
            Self::Positive | Self::Simplex | Self::UnitInterval if rounded == 0.0 => {
                "is too small for f32; use f64"
            }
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
