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
    /// The value that it was declared with.
    pub(crate) default: f64,
    /// Whether the user chose the value, and whether the user gave or removed the prior.
    pub(crate) is_set: bool,
    pub(crate) is_prior_set: bool,
}

impl Parameter {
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
