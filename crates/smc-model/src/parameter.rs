//! A model's named run-time inputs.

use smc_core::{Error, Precision, Result};

use crate::support::inexact_count;
use crate::{Bounds, Prior};

/// A parameter of a model, with its current value.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(crate) name: String,
    pub(crate) value: f64,
    pub(crate) range: Bounds,
    pub(crate) prior: Option<Prior>,
    pub(crate) search_box: Option<[f64; 2]>,
    /// Whether a search that has no priors and no box to go by must still leave it alone.
    pub(crate) is_held: bool,
    /// The value that it was declared with.
    pub(crate) default: f64,
    /// Whether the user chose the value, and whether the user gave or removed the prior.
    pub(crate) is_set: bool,
    pub(crate) is_prior_set: bool,
}

impl Parameter {
    pub(crate) fn new(name: String, default: f64, range: Bounds) -> Self {
        Self {
            name,
            value: default,
            range,
            prior: None,
            search_box: None,
            is_held: false,
            default,
            is_set: false,
            is_prior_set: false,
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The default, or the value last [`set`](crate::StateSpaceModel::set).
    pub fn value(&self) -> f64 {
        self.value
    }

    /// The values that it may take.
    pub fn bounds(&self) -> Bounds {
        self.range
    }

    /// Its [prior](crate::StateSpaceModel::set_prior), if it is to be fitted.
    pub fn prior(&self) -> Option<&Prior> {
        self.prior.as_ref()
    }

    /// The interval in which [searches start](crate::StateSpaceModel::set_search_box), if it has one.
    pub fn search_box(&self) -> Option<[f64; 2]> {
        self.search_box
    }

    pub(crate) fn has_prior(&self) -> bool {
        self.prior.is_some()
    }

    /// Refuses a box that is not a finite interval within its range.
    #[doc(hidden)]
    pub fn check_box(&self, [low, high]: [f64; 2]) -> Result<()> {
        let (range, [least, most]) = (self.range, self.range.ends());
        let fault = if low == high {
            return self.check(low, Precision::F64).map(drop);
        } else if !(low < high && (high - low).is_finite()) {
            "is not a finite interval with its low end first".to_owned()
        } else if range.whole {
            "is for a whole number, but only continuous parameters can be fitted".to_owned()
        } else if low < least || high > most {
            format!("reaches beyond the parameter's values, which must be {range}")
        } else {
            return Ok(());
        };
        let reason = format!("that of `{}`, from {low} to {high}, {fault}", self.name);
        Err(Error::setting("search box", reason))
    }

    #[doc(hidden)]
    pub fn is_set(&self) -> bool {
        self.is_set
    }

    #[doc(hidden)]
    pub fn is_prior_set(&self) -> bool {
        self.is_prior_set
    }

    #[doc(hidden)]
    pub fn is_as_declared(&self) -> bool {
        self.value == self.default
    }

    /// `value` rounded to `precision`, if the parameter may take it.
    #[doc(hidden)]
    pub fn check(&self, value: f64, precision: Precision) -> Result<f64> {
        let (range, rounded) = (self.range, precision.round(value));
        let requirement = if !range.contains(value, Precision::F64) {
            range.to_string()
        } else if range.whole
            && let Some(limit) = inexact_count(value, precision)
        {
            format!("no larger than {limit}")
        } else if !range.contains(value, precision) {
            format!("{range} once rounded to {precision}, where it is {rounded}; use f64")
        } else {
            return Ok(rounded);
        };
        Err(Error::parameter(&self.name, value, requirement))
    }
}

/// Each parameter's value, rounded to `precision`.
pub(crate) fn values(parameters: &[Parameter], precision: Precision) -> Result<Vec<f64>> {
    parameters
        .iter()
        .map(|p| p.check(p.value, precision))
        .collect()
}

pub(crate) fn position(parameters: &[Parameter], name: &str) -> Result<usize> {
    let found = parameters.iter().position(|p| p.name == name);
    found.ok_or_else(|| Error::unknown("parameter", name, parameters.iter().map(Parameter::name)))
}

pub(crate) fn set(parameters: &mut [Parameter], name: &str, value: f64) -> Result<()> {
    let parameter = &mut parameters[position(parameters, name)?];
    parameter.value = parameter.check(value, Precision::F64)?;
    parameter.is_set = true;
    Ok(())
}
