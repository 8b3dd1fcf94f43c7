//! A finished state-space model.

use std::fmt;
use std::sync::{Arc, OnceLock};

use ndarray::ArrayView2;
use smc_core::graph::{Op, Program};
use smc_core::{Error, Precision, Result};

use crate::defaults::{Defaults, Rule};
use crate::definition::Definition;
use crate::derive::uses;
use crate::derive::{self, Derivation, Outputs, Part, Structure};
use crate::distributions::family::Family;
use crate::layout::{CovariateTable, Layout, TableRows};
use crate::real::Source;
use crate::recorder::{Recording, Session};
use crate::{Bounds, ModelBuilder, Parameter, Prior, Real, Unknown, parameter, timeline};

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
    /// [`Error::Model`] if the definition is incomplete or inconsistent, and [`Error::Parameter`]
    /// if a default is out of range.
    pub fn build(define: impl FnOnce(&ModelBuilder)) -> Result<Self> {
        let session = Session::start();
        let builder = ModelBuilder::new(session.id);
        define(&builder);
        let mut definition = builder.finish()?;
        parameter::values(&definition.parameters, Precision::F64)?;
        timeline::check(&definition)?;
        if observes_returns(&definition) {
            definition.layout.timing.skips_weekends.get_or_insert(true);
        }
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
    /// [`Error::Unknown`] if there is no such parameter, and [`Error::Parameter`] if `value` is out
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
    /// of range or is no constant or parameter, or the two have no interval in common. A cycle of priors is
    /// refused by the fit, so that priors can be replaced in any order.
    pub fn set_prior(&mut self, name: &str, prior: impl Into<Prior>) -> Result<()> {
        let (index, prior) = (self.parameter_index(name)?, prior.into());
        Unknown::with_prior(&self.parameters, index, &prior, |_| true)?;
        self.parameters[index].prior = Some(prior);
        self.parameters[index].is_prior_set = true;
        Ok(())
    }

    /// Takes away a parameter's prior, so that a Bayesian fit holds it at its value.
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

    /// Adds a parameter that the model itself does not read, for [priors](Prior::given) to depend on. It may be
    /// any finite number, and its own prior can narrow that.
    ///
    /// # Errors
    ///
    /// If the model has that name already, or `value` is not finite.
    pub fn add_parameter(&mut self, name: &str, value: f64) -> Result<()> {
        let parameter = Parameter::new(name.to_owned(), value, Bounds::FINITE);
        parameter.check(value, Precision::F64)?;
        if self.traced.definition.has_name(name) || self.parameter_index(name).is_ok() {
            return Err(Error::Model(format!("the name `{name}` is given twice")));
        }
        self.parameters.push(parameter);
        Ok(())
    }

    /// Has searches for the maximum likelihood estimate a parameter, and start it uniformly between
    /// `low` and `high`. Only its range bounds them: for them the box takes the place of any prior. Equal
    /// ends set the parameter, and [`hold`](Self::hold) it.
    ///
    /// # Errors
    ///
    /// If there is no such parameter, it is discrete, or the box is not a finite interval within its
    /// range.
    pub fn set_search_box(&mut self, name: &str, low: f64, high: f64) -> Result<()> {
        let index = self.parameter_index(name)?;
        self.parameters[index].check_box([low, high])?;
        if low == high {
            return self.set(name, low).and_then(|()| self.hold(name));
        }
        self.parameters[index].search_box = Some([low, high]);
        Ok(())
    }

    /// Makes every fit hold a parameter at its value, until it is given a prior or a box again.
    ///
    /// # Errors
    ///
    /// If there is no such parameter.
    pub fn hold(&mut self, name: &str) -> Result<()> {
        let index = self.parameter_index(name)?;
        (
            self.parameters[index].search_box,
            self.parameters[index].is_held,
        ) = (None, true);
        self.remove_prior(name)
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
        let all = &self.parameters;
        let unknown = |index: usize| {
            let prior = all[index].prior()?;
            Some(Unknown::with_prior(all, index, prior, Parameter::has_prior))
        };
        (0..all.len()).filter_map(unknown).collect()
    }

    /// For each parameter, whether the start reads it, and whether a transition does.
    pub fn read_parameters(&self) -> Result<Vec<[bool; 2]>> {
        let mut is_read = vec![[false; 2]; self.parameters.len()];
        self.derive(|open| {
            for part in [Part::Start, Part::Transition] {
                let mutation = open.bootstrap(part);
                let roots = Vec::from_iter(mutation.columns.into_iter().chain(mutation.log_weight));
                for (_, op) in derive::needed(&roots) {
                    if let Op::Parameter(index) = op {
                        is_read[index as usize][part as usize] = true;
                    }
                }
            }
            Ok(is_read)
        })
    }

    /// The parameters over which the likelihood is maximised: any that is `profiled`, and those that have
    /// a prior or a box. If none has, they are all the continuous ones that it reads and that are not held.
    pub fn searched(&self, profiled: Option<usize>) -> Result<Vec<Unknown>> {
        let all = &self.parameters;
        let is_read = self.read_parameters()?;
        let is_marked =
            |parameter: &Parameter| parameter.has_prior() || parameter.search_box.is_some();
        let has_marks = all.iter().any(is_marked);
        let is_searched = |&k: &usize| match has_marks {
            _ if profiled == Some(k) => true,
            true => is_marked(&all[k]),
            false => !all[k].is_held && !all[k].range.whole && is_read[k].contains(&true),
        };
        let unknown = |k: usize| {
            let mut unknown = Unknown::searched(all, k)?;
            unknown.acts_only_at_start = is_read[k] == [true, false];
            Ok(unknown)
        };
        let found: Vec<Unknown> = (0..all.len())
            .filter(is_searched)
            .map(unknown)
            .collect::<Result<_>>()?;
        match found.is_empty() {
            true => Err(Error::Model(
                "no continuous parameter of the likelihood is free, so there is nothing to fit"
                    .to_owned(),
            )),
            false => Ok(found),
        }
    }

    /// The derived quantities that read only parameters, and some of those at the `fitted` places. The
    /// program's summaries are their values.
    pub fn functions_of(&self, fitted: &[usize]) -> Result<(Vec<String>, Arc<Program>)> {
        let is_fitted = |op| matches!(op, Op::Parameter(k) if fitted.contains(&(k as usize)));
        let varies_in_a_run = |op| {
            use Op::*;
            matches!(
                op,
                Step | Series(_) | SeriesAt(..) | Column(_) | Scratch(_) | Particle
            ) || matches!(op, Uniform(_) | Normal(_) | LoopUniform(_) | LoopNormal(_))
        };
        self.derive(|_| {
            let is_function = |&(_, value): &(String, Real)| {
                derive::uses(&[value], is_fitted) && !derive::uses(&[value], varies_in_a_run)
            };
            let derived = self.traced.definition.derived.iter().cloned();
            let (names, summaries) = derived.filter(is_function).unzip();
            let outputs = Outputs {
                summaries,
                ..Outputs::default()
            };
            Ok((names, outputs.cut()?))
        })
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
            let is_centred = CENTRED.contains(&family.name());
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

/// The families whose first argument is their centre.
const CENTRED: [&str; 4] = ["Normal", "StudentT", "Cauchy", "Laplace"];

/// Whether the states set only the spread of each observation, as they do for a market's returns.
fn observes_returns(definition: &Definition) -> bool {
    let is_random = |arguments: &[Real]| {
        uses(arguments, |op| {
            matches!(
                op,
                Op::Column(_)
                    | Op::Uniform(_)
                    | Op::Normal(_)
                    | Op::LoopUniform(_)
                    | Op::LoopNormal(_)
            )
        })
    };
    let is_return = |family: &Family| {
        let arguments = family.arguments();
        let (centre, spread) = arguments.split_at(arguments.len().min(1));
        CENTRED.contains(&family.name()) && !is_random(centre) && is_random(spread)
    };
    let observations = &definition.observations;
    !observations.is_empty()
        && observations
            .iter()
            .all(|seen| is_return(&seen.distribution))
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
