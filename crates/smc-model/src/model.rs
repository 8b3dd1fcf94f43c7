//! A finished state-space model.

use std::fmt;
use std::sync::{Arc, OnceLock};

use ndarray::ArrayView2;
use smc_core::{Precision, Result};

use crate::defaults::{Defaults, Rule};
use crate::definition::Definition;
use crate::derive::{Derivation, Structure};
use crate::distributions::family::Family;
use crate::layout::{CovariateTable, Layout, TableRows};
use crate::real::Source;
use crate::recorder::{Recording, Session};
use crate::{ModelBuilder, Parameter, Prior, Real, Unknown, parameter, timeline};

/// A hidden Markov state, its observations and its parameters' current values.
///
/// A clone is cheap, and has parameter values of its own.
#[derive(Clone)]
pub struct StateSpaceModel {
    parameters: Vec<Parameter>,
    traced: Arc<Traced>,
    /// The definition's layout, with this model's covariate table.
    layout: Arc<Layout>,
    /// None once the data have been seen.
    rule: Option<Rule>,
}

struct Traced {
    definition: Definition,
    recording: Recording,
    structure: OnceLock<Structure>,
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
    /// [`Error::Model`](smc_core::Error::Model) if the definition is incomplete or inconsistent, and [`Error::Parameter`](smc_core::Error::Parameter)
    /// if a default is out of range.
    pub fn build(define: impl FnOnce(&ModelBuilder)) -> Result<Self> {
        let session = Session::start();
        let builder = ModelBuilder::new(session.id);
        define(&builder);
        let definition = builder.finish()?;
        parameter::values(&definition.parameters, Precision::F64)?;
        timeline::check(&definition)?;
        Ok(Self {
            parameters: definition.parameters.clone(),
            layout: Arc::new(definition.layout.clone()),
            traced: Arc::new(Traced {
                definition,
                recording: session.finish(),
                structure: OnceLock::new(),
            }),
            rule: None,
        })
    }

    /// The components of the state, in the order declared. Those of a vector `x` are `x[1]`, `x[2]`
    /// and so on.
    pub fn state_names(&self) -> &[String] {
        &self.traced.definition.state_names
    }

    /// The first columns of the data, in the order declared.
    pub fn observation_names(&self) -> &[String] {
        &self.layout().observation_names
    }

    /// The columns of the data after the observations: covariates and time, in the order declared.
    pub fn covariate_names(&self) -> &[String] {
        &self.layout().covariate_names
    }

    /// The covariates that it [interpolates](ModelBuilder::interpolated) from a table, in the order
    /// declared.
    pub fn interpolated_names(&self) -> &[String] {
        &self.layout().interpolated_names
    }

    /// Gives the model its covariate table: a column of times, then one for each of
    /// [`interpolated_names`](Self::interpolated_names). Nothing is rebuilt or recompiled.
    ///
    /// The rows may come in any order. NaN is missing, and a covariate is interpolated between the
    /// values that it has. A run that needs one outside their times fails before it starts.
    ///
    /// Pass a table that was read from a file as `&table`, before reading the data. The reader then
    /// refuses data whose times are in another unit.
    ///
    /// # Errors
    ///
    /// If the columns are not those, a time is missing or comes twice, a number is infinite, or a
    /// covariate has no value. The model is then unchanged.
    pub fn set_covariate_table<'a>(&mut self, table: impl Into<TableRows<'a>>) -> Result<()> {
        let TableRows { values, unit } = table.into();
        let table = CovariateTable::new(values, self.interpolated_names())?;
        let layout = Arc::make_mut(&mut self.layout);
        (layout.table, layout.timing.table_unit) = (Some(Arc::new(table)), unit);
        Ok(())
    }

    /// The parameters, in the order declared.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Changes a parameter. Nothing is rebuilt or recompiled.
    ///
    /// # Errors
    ///
    /// [`Error::Unknown`](smc_core::Error::Unknown) if there is no such parameter, and [`Error::Parameter`](smc_core::Error::Parameter) if `value` is out
    /// of its range. The model is then unchanged.
    pub fn set(&mut self, name: &str, value: f64) -> Result<()> {
        parameter::set(&mut self.parameters, name, value)
    }

    /// Gives a parameter a prior, so that a fit infers it. Filters go on using its value. A prior
    /// that reaches beyond the parameter's range is cut to that range.
    ///
    /// # Errors
    ///
    /// If there is no such parameter, it or the prior is discrete, an argument of the prior is out
    /// of range or not a constant, or the two have no interval in common.
    pub fn set_prior(&mut self, name: &str, prior: impl Into<Prior>) -> Result<()> {
        let (index, prior) = (self.parameter_index(name)?, prior.into());
        Unknown::new(&self.parameters[index], index, &prior)?;
        self.parameters[index].prior = Some(prior);
        self.parameters[index].is_prior_set = true;
        Ok(())
    }

    /// Makes a fit hold a parameter at its value.
    ///
    /// # Errors
    ///
    /// If there is no such parameter.
    pub fn remove_prior(&mut self, name: &str) -> Result<()> {
        let index = self.parameter_index(name)?;
        self.parameters[index].prior = None;
        self.parameters[index].is_prior_set = true;
        Ok(())
    }

    /// The model that a run on these data uses. A [ready-made](crate::models) one takes from the
    /// data each parameter and prior that has not been set, and then keeps them for any other data.
    /// Any other model is unchanged.
    ///
    /// # Errors
    ///
    /// If the data do not suit the model, or do not show a parameter that has not been set.
    pub fn for_data(&self, data: ArrayView2<f64>) -> Result<Self> {
        let mut model = self.clone();
        if let Some(rule) = model.rule.take() {
            Defaults::apply(&rule, self.layout(), data, &mut model.parameters)?;
        }
        Ok(model)
    }

    /// The model with its present parameters and priors, whatever the data.
    #[must_use]
    pub fn ignoring_data(mut self) -> Self {
        self.rule = None;
        self
    }

    /// Opens a copy of the model's graph, in which `work` can trace the step of an algorithm. The
    /// `Real`s that it makes mean nothing once it has returned.
    pub fn derive<T>(&self, work: impl FnOnce(&Derivation) -> Result<T>) -> Result<T> {
        let _session = Session::resume(&self.traced.recording);
        work(&Derivation::new(&self.traced.definition))
    }

    /// What its graph shows, from which the default methods are chosen.
    pub fn structure(&self) -> &Structure {
        self.traced.structure.get_or_init(|| {
            let _session = Session::resume(&self.traced.recording);
            Derivation::new(&self.traced.definition).structure()
        })
    }

    /// These priors stand until `rule` has seen data.
    pub(crate) fn following_data(
        mut self,
        rule: fn(&mut Defaults) -> Result<()>,
        priors: &[(&str, &str)],
    ) -> Result<Self> {
        for (name, prior) in priors {
            let index = self.parameter_index(name)?;
            self.parameters[index].prior = Some(prior.parse()?);
        }
        self.rule = Some(Arc::new(rule));
        Ok(self)
    }
}

#[doc(hidden)]
impl StateSpaceModel {
    /// The parameters' values, rounded to `precision`.
    pub fn parameter_values(&self, precision: Precision) -> Result<Vec<f64>> {
        parameter::values(&self.parameters, precision)
    }

    /// Whether the two are one build, whatever their parameters.
    pub fn is_same_build(&self, other: &Self) -> bool {
        self.traced.recording.id == other.traced.recording.id
    }

    /// Whether the open graph is a copy of its own.
    pub fn is_open(&self) -> bool {
        crate::recorder::with(|open| open.owns(self.traced.recording.id)) == Some(true)
    }

    /// Whether [`for_data`](Self::for_data) may change it.
    pub fn follows_data(&self) -> bool {
        self.rule.is_some()
    }

    pub fn parameter_index(&self, name: &str) -> Result<usize> {
        parameter::position(&self.parameters, name)
    }

    /// The parameters that have priors.
    pub fn unknowns(&self) -> Result<Vec<Unknown>> {
        let unknown = |(index, parameter): (usize, &Parameter)| {
            Some(Unknown::new(parameter, index, parameter.prior()?))
        };
        self.parameters
            .iter()
            .enumerate()
            .filter_map(unknown)
            .collect()
    }

    /// A fingerprint of its graph, and of the priors of these parameters.
    pub fn digest(&self, fitted: &[Unknown]) -> String {
        let _session = Session::resume(&self.traced.recording);
        crate::digest::digest(&self.traced.definition, &[], fitted)
    }

    /// A fingerprint of how these parameters are drawn and, if the run `predicts`, the observations.
    pub fn digest_of_draws(&self, fitted: &[Unknown], predicts: bool) -> String {
        let _session = Session::resume(&self.traced.recording);
        let observations = &self.traced.definition.observations;
        crate::digest::digest_of_draws(if predicts { observations } else { &[] }, fitted)
    }

    /// The names of the states, then of the derived quantities.
    pub fn reported_names(&self) -> Vec<String> {
        Derivation::new(&self.traced.definition).reported_names()
    }

    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// For each observed column, the state or derived quantity that is the centre of its
    /// distribution, if there is one. Derived quantities are counted after the states.
    pub fn observation_centres(&self) -> Vec<Option<usize>> {
        let definition = &self.traced.definition;
        let mut reported = definition.new_states();
        reported.extend(definition.derived.iter().map(|&(_, value)| value));
        let node = |real: &Real| match real.0 {
            Source::Node(_, value) => Some(value),
            _ => None,
        };
        let centre = |family: &Family| {
            let is_centred = ["Normal", "StudentT", "Cauchy", "Laplace"].contains(&family.name());
            let centre = node(family.arguments().first().filter(|_| is_centred)?)?;
            reported
                .iter()
                .position(|value| node(value) == Some(centre))
        };
        (definition.observations.iter())
            .flat_map(|seen| vec![centre(&seen.distribution); seen.values.len()])
            .collect()
    }

    /// Whether a transition comes before the first observation.
    pub fn transition_first(&self) -> bool {
        self.traced.definition.transition_first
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
