//! What a profile gives.

use std::fmt;

use crate::fit::result::Fit;
use crate::marginal;

/// One end of a profile's interval.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum IntervalEnd {
    /// The profile falls through the cut-off at this value.
    Crossing(f64),
    /// The profile stays above the cut-off up to this value, beyond which the parameter cannot go.
    Bound(f64),
    /// The profile was not seen to fall below the cut-off. It was followed as far as this value.
    Open(f64),
}

/// The highest likelihood that was found with the parameter held at one value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProfilePoint {
    /// That value.
    pub value: f64,
    /// The log-likelihood, which is exact or from fresh filters.
    pub log_likelihood: f64,
    /// The standard error of that evaluation, without the error of the search.
    pub log_likelihood_se: f64,
    /// Where the search ended, with a value for each of the [fit's names](Fit::names).
    pub estimate: Vec<f64>,
}

/// The profile likelihood of one parameter. Its `Display` is a table of the estimate and the interval.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// The parameter's name.
    pub parameter: String,
    /// Its value at the top of the curve.
    pub estimate: f64,
    /// The log-likelihood at the top of the curve.
    pub log_likelihood: f64,
    /// How far below the top the interval ends: 1.92, or more to allow for Monte Carlo error.
    pub cutoff: f64,
    /// The lower and the upper end of the 95% interval.
    pub ends: [IntervalEnd; 2],
    /// The points at which the likelihood is positive, in rising order of the parameter.
    pub points: Vec<ProfilePoint>,
    /// Values of the parameter in rising order, each with the profile's log-likelihood. If that is
    /// estimated, the curve is smoothed.
    pub curve: Vec<[f64; 2]>,
    /// The search for the maximum. Its warnings, seed and time are those of the whole profile.
    pub fit: Fit,
}

impl Profile {
    /// The 95% interval. An [open](IntervalEnd::Open) end is infinite.
    pub fn interval(&self) -> [f64; 2] {
        [0, 1].map(|side| match self.ends[side] {
            IntervalEnd::Crossing(value) | IntervalEnd::Bound(value) => value,
            IntervalEnd::Open(_) => [f64::NEG_INFINITY, f64::INFINITY][side],
        })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, [low, high]) = (&self.parameter, self.interval());
        let width = name.chars().count();
        writeln!(f, "{:width$} {:>11} {:>23}", "", "estimate", "95% interval")?;
        let scale = match (high - low).is_finite() {
            true => (high - low) / 10.0,
            false => self.estimate.abs() / 10.0,
        };
        write!(f, "{name}")?;
        marginal::write_cell(f, self.estimate, scale)?;
        for end in [low, high] {
            match end.is_finite() {
                true => marginal::write_cell(f, end, scale.min(end.abs()))?,
                false => write!(f, " {:>11}", "open")?,
            }
        }
        for (end, side) in self.ends.iter().zip(["lower", "upper"]) {
            if let IntervalEnd::Bound(_) = end {
                write!(f, "  the {side} end is its bound")?;
            }
        }
        Ok(())
    }
}
