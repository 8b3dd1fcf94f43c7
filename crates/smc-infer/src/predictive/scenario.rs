//! Changes to parameters and covariates, from some step on.

use ndarray::Array2;
use smc_core::graph::Op;
use smc_core::{Error, Result};
use smc_model::StateSpaceModel;
use smc_model::derive::{Part, uses};

/// What if some parameters or covariates changed? [`Paths::scenario`](crate::Paths::scenario) runs it.
///
/// ```
/// # use smc_infer::Scenario;
/// let lockdown = Scenario::from_step(3).scale("beta", 0.6).then_from_step(10).set("mobility", 1.0);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scenario {
    step: usize,
    pub(super) changes: Vec<Change>,
}

/// From `step` on, a value x becomes `factor` × x + `term`.
#[derive(Clone, Debug)]
pub(super) struct Change {
    pub step: usize,
    name: String,
    factor: f64,
    term: f64,
}

/// All that a simulation's rows read, and a scenario can change.
#[derive(Clone)]
pub(super) struct Conditions {
    /// It holds the covariate table.
    pub model: StateSpaceModel,
    /// A row for each draw.
    pub parameters: Array2<f64>,
    /// A row for each step.
    pub covariates: Array2<f64>,
}

impl Scenario {
    /// Its changes begin with the transition into this step of the paths, counted from 0.
    pub fn from_step(step: usize) -> Self {
        Self::default().then_from_step(step)
    }

    /// The changes that follow begin at this step, on top of any that began earlier.
    pub fn then_from_step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// Gives a parameter or a covariate one value, in every draw.
    pub fn set(self, name: &str, value: f64) -> Self {
        self.change(name, 0.0, value)
    }

    /// Multiplies a parameter or a covariate.
    pub fn scale(self, name: &str, factor: f64) -> Self {
        self.change(name, factor, 0.0)
    }

    /// Adds to a parameter or a covariate.
    pub fn shift(self, name: &str, term: f64) -> Self {
        self.change(name, 1.0, term)
    }

    fn change(mut self, name: &str, factor: f64, term: f64) -> Self {
        self.changes.push(Change {
            step: self.step,
            name: name.to_owned(),
            factor,
            term,
        });
        self
    }
}

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::setting("scenario", reason))
}

impl Change {
    /// `draws_start` is whether the paths' first step draws the model's start.
    pub fn apply(&self, conditions: &mut Conditions, draws_start: bool) -> Result<()> {
        let (name, model, steps) = (
            &self.name,
            &mut conditions.model,
            conditions.covariates.nrows(),
        );
        let change = |x: &mut f64| *x = self.factor * *x + self.term;
        let place = |names: &[String]| names.iter().position(|other| other == name);
        if !(self.factor.is_finite() && self.term.is_finite()) {
            return refuse(format!("the change to `{name}` is not a finite number"));
        } else if self.step >= steps {
            let step = self.step + 1;
            return refuse(format!(
                "`{name}` changes at step {step}, but there are only {steps}"
            ));
        }
        if let Ok(index) = model.parameter_index(name) {
            if !(draws_start && self.step == 0 || acts_after_start(model, index)?) {
                return refuse(format!(
                    "`{name}` acts only on the model's start, so changing it later would do nothing"
                ));
            }
            (conditions.parameters.column_mut(index)).map_inplace(change);
        } else if let Some(column) = place(model.covariate_names()) {
            if model.layout().timing.covariate == Some(column) {
                return refuse(format!("`{name}` is the model's time, which cannot change"));
            }
            (conditions.covariates.column_mut(column)).map_inplace(change);
        } else if let Some((column, table)) =
            place(model.interpolated_names()).zip(model.layout().table.as_ref())
        {
            let mut rows = table.rows.clone();
            rows.column_mut(1 + column).map_inplace(change);
            model.set_covariate_table(rows.view())?;
        } else {
            let parameters = model.parameters().iter().map(|parameter| parameter.name());
            let covariates = model
                .covariate_names()
                .iter()
                .chain(model.interpolated_names());
            let known = parameters.chain(covariates.map(String::as_str));
            return Err(Error::unknown("parameter or covariate", name, known));
        }
        Ok(())
    }
}

fn acts_after_start(model: &StateSpaceModel, parameter: usize) -> Result<bool> {
    model.derive(|open| {
        let later = [
            open.simulated(Part::Transition).columns,
            open.reported(&open.columns()),
        ];
        Ok(uses(&later.concat(), |op| {
            op == Op::Parameter(parameter as u32)
        }))
    })
}
