//! A finished state-space model.

use std::fmt;
use std::sync::Arc;

use ndarray::ArrayView2;
use smc_core::{Error, Precision, Result};

use crate::data::Support;
use crate::recorder::Session;
use crate::{ModelBuilder, Parameter, Programs};

/// A hidden Markov state, its observations and its parameters' current values.
///
/// A clone is cheap, and has parameter values of its own.
#[derive(Clone)]
pub struct StateSpaceModel {
    parameters: Vec<Parameter>,
    structure: Arc<Structure>,
}

struct Structure {
    state_names: Vec<String>,
    observation_names: Vec<String>,
    supports: Vec<Support>,
    transition_first: bool,
    programs: Programs,
}

impl StateSpaceModel {
    /// Runs `define` once, and records the model that it declares.
    ///
    /// ```
    /// use smc_model::{Bounds, Normal, StateSpaceModel};
    ///
    /// let mut model = StateSpaceModel::build(|m| {
    ///     let rho = m.parameter("rho", 0.9);
    ///     let sd = m.parameter_in("sd", 1.0, Bounds::POSITIVE);
    ///     let x = m.state("x", Normal::new(0.0, 1.0));
    ///     let x = m.transition(x, Normal::new(rho * x.previous(), sd));
    ///     m.observe("y", Normal::new(x, 1.0));
    /// })?;
    /// model.set("sd", 0.5)?;
    /// assert!(model.set("sd", 0.0).is_err());
    /// # Ok::<(), smc_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Model`] if the definition is incomplete or inconsistent, and [`Error::Parameter`]
    /// if a default is out of range.
    pub fn build(define: impl FnOnce(&ModelBuilder)) -> Result<Self> {
        let session = Session::start();
        let builder = ModelBuilder::new(session.id);
        define(&builder);
        let definition = builder.finish()?;
        for parameter in &definition.parameters {
            parameter.check(parameter.value, Precision::F64)?;
        }
        let (states, observations) = (&definition.states, &definition.observations);
        let structure = Structure {
            programs: Programs::cut(&definition, &session)?,
            state_names: states.iter().map(|x| x.name.clone()).collect(),
            observation_names: observations.iter().map(|y| y.name.clone()).collect(),
            supports: observations
                .iter()
                .map(|y| y.distribution.support())
                .collect(),
            transition_first: definition.transition_first,
        };
        Ok(Self {
            parameters: definition.parameters,
            structure: Arc::new(structure),
        })
    }

    /// The components of the state, in the order declared.
    pub fn state_names(&self) -> &[String] {
        &self.structure.state_names
    }

    /// The columns of the data, in the order declared.
    pub fn observation_names(&self) -> &[String] {
        &self.structure.observation_names
    }

    /// The parameters, in the order declared.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Changes a parameter. Nothing is rebuilt or recompiled.
    ///
    /// # Errors
    ///
    /// [`Error::Unknown`] if there is no such parameter, and [`Error::Parameter`] if `value` is out
    /// of its range. The model is then unchanged.
    pub fn set(&mut self, name: &str, value: f64) -> Result<()> {
        let Some(parameter) = self.parameters.iter_mut().find(|p| p.name == name) else {
            let known = self.parameters.iter().map(Parameter::name);
            return Err(Error::unknown("parameter", name, known));
        };
        parameter.value = parameter.check(value, Precision::F64)?;
        Ok(())
    }
}

#[doc(hidden)]
impl StateSpaceModel {
    /// The parameters' values, rounded to `precision`.
    pub fn parameter_values(&self, precision: Precision) -> Result<Vec<f64>> {
        let parameters = self.parameters.iter();
        parameters.map(|p| p.check(p.value, precision)).collect()
    }

    /// Refuses data that the model cannot observe. Rows are steps, and NaN is missing.
    pub fn check_data(&self, data: ArrayView2<f64>, precision: Precision) -> Result<()> {
        let names = self.observation_names();
        if data.ncols() != names.len() {
            let reason = format!(
                "each row has {} values, but the model observes {}: {}",
                data.ncols(),
                names.len(),
                names.join(", ")
            );
            return Err(Error::setting("data", reason));
        }
        for ((row, column), &value) in data.indexed_iter() {
            if let Some(reason) = self.structure.supports[column].objection(value, precision) {
                let name = &names[column];
                return Err(Error::observation(row, column, name, value, &reason));
            }
        }
        Ok(())
    }

    /// Whether a transition comes before the first observation.
    pub fn transition_first(&self) -> bool {
        self.structure.transition_first
    }

    pub fn programs(&self) -> &Programs {
        &self.structure.programs
    }
}

impl fmt::Debug for StateSpaceModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StateSpaceModel")
            .field("states", &self.state_names())
            .field("observations", &self.observation_names())
            .field("parameters", &self.parameters)
            .finish_non_exhaustive()
    }
}
