//! Parameters and priors that follow the data, where the user has not given them.

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};
use smc_core::{Error, Precision, Result};

use crate::layout::Layout;
use crate::{Parameter, parameter};

/// How a model takes its defaults from the data.
pub(crate) type Rule = Arc<dyn Fn(&mut Defaults) -> Result<()> + Send + Sync>;

/// A model's parameters, while its [`Rule`] fills them in.
pub(crate) struct Defaults<'a> {
    data: ArrayView2<'a, f64>,
    parameters: &'a mut [Parameter],
}

impl<'a> Defaults<'a> {
    pub fn apply(
        rule: &Rule,
        layout: &Layout,
        data: ArrayView2<f64>,
        parameters: &mut [Parameter],
    ) -> Result<()> {
        if data.nrows() == 0 {
            return Ok(());
        }
        layout.check(data, Default::default(), Precision::F64)?;
        let mut defaults = Defaults {
            data: data.view(),
            parameters,
        };
        rule(&mut defaults)
    }

    /// An observed column, with NaN where it is missing.
    pub fn column(&self, index: usize) -> ArrayView1<'a, f64> {
        self.data.index_axis_move(ndarray::Axis(1), index)
    }

    /// The value that the user set.
    pub fn given(&self, name: &str) -> Option<f64> {
        let parameter = self.parameters.iter().find(|p| p.name == name)?;
        parameter.is_set.then_some(parameter.value)
    }

    /// Gives the parameter this value unless the user set one, and returns the one that it has. A
    /// value out of range, such as NaN, means that the data do not show it.
    pub fn value(&mut self, name: &str, value: f64) -> Result<f64> {
        let parameter = &mut self.parameters[parameter::position(self.parameters, name)?];
        if !parameter.is_set {
            parameter.value = parameter.check(value, Precision::F64).map_err(|_| {
                let reason = format!("`{name}` must be set, since these data do not show it");
                Error::setting("parameters", reason)
            })?;
        }
        Ok(parameter.value)
    }

    /// Gives the parameter a prior of this family, unless the user gave or removed one.
    pub fn prior(&mut self, name: &str, family: &str, [location, width]: [f64; 2]) -> Result<()> {
        let parameter = &mut self.parameters[parameter::position(self.parameters, name)?];
        if !parameter.is_prior_set && location.is_finite() {
            // Short enough to read, and to type as a `--prior`.
            let location = (location * 1e4).round() / 1e4 + 0.0;
            parameter.prior = Some(format!("{family}({location},{width})").parse()?);
        }
        Ok(())
    }
}
