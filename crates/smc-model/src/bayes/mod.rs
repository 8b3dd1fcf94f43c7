//! A finished Bayesian model: priors, and a likelihood over the rows of a table.

mod effects;
mod factors;
mod groups;
mod independence;
mod mistakes;
mod rows;
mod target;
mod transform;

use std::fmt;
use std::sync::Arc;

use ndarray::ArrayView2;
use smc_core::graph::Op;
use smc_core::{Precision, Result};

pub use effects::{Effect, Site};
pub use rows::{Purpose, Rows};
pub use target::{Point, Target};
pub(crate) use transform::Transform;

use crate::builder::Levels;
use crate::defaults::{Defaults, Rule};
use crate::definition::Definition;
pub use crate::definition::Proposed;
use crate::derive::uses;
use crate::layout::Layout;
use crate::recorder::{self, Recording, Session};
use crate::{BayesBuilder, Parameter, Real, parameter};

/// Unknowns with their priors, a likelihood, and the current values of any fixed parameters.
///
/// A clone is cheap, and has parameter values of its own.
#[derive(Clone)]
pub struct BayesModel {
    parameters: Vec<Parameter>,
    structure: Arc<BayesStructure>,
    recording: Arc<Recording>,
    /// How the parameters follow the data. None once the data have been seen.
    rule: Option<Rule>,
    /// Kept until the levels of its factors are known.
    define: Option<factors::Define>,
}

struct BayesStructure {
    /// The starts of the definition's states are the unknowns' priors.
    definition: Definition,
    proposals: Vec<Proposed>,
}

impl BayesModel {
    /// The most components that the unknowns may have in all.
    pub const MAX_UNKNOWNS: usize = 4000;
    /// The most rows of data.
    pub const MAX_ROWS: usize = rows::MAX_ROWS;

    /// Runs `define` once, and records the model that it declares.
    ///
    /// ```
    /// use smc_model::{BayesModel, HalfNormal, Normal};
    ///
    /// let model = BayesModel::build(|m| {
    ///     let slope = m.unknown("slope", Normal::new(0.0, 10.0));
    ///     let sd = m.unknown("sd", HalfNormal::new(2.0));
    ///     m.observe("y", Normal::new(slope * m.covariate("x"), sd));
    /// })?;
    /// assert_eq!(model.unknown_names(), ["slope", "sd"]);
    /// # Ok::<(), smc_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Model`](smc_core::Error::Model) if the definition is incomplete or inconsistent, and
    /// [`Error::Parameter`](smc_core::Error::Parameter) if a default is out of range.
    pub fn build(define: impl FnOnce(&BayesBuilder)) -> Result<Self> {
        Self::record(define, Levels::Refused)
    }

    fn record(define: impl FnOnce(&BayesBuilder), levels: Levels) -> Result<Self> {
        let session = Session::start();
        let builder = BayesBuilder::new(session.id, levels);
        define(&builder);
        recorder::with_open(|recording| recording.graph.enlarge());
        let (definition, proposals) = builder.finish()?;
        let structure = BayesStructure {
            definition,
            proposals,
        };
        let parameters = structure.definition.parameters.clone();
        parameter::values(&parameters, Precision::F64)?;
        mistakes::check(&structure)?;
        Ok(Self {
            parameters,
            structure: Arc::new(structure),
            recording: Arc::new(session.finish()),
            rule: None,
            define: None,
        })
    }

    /// The components of the unknowns, in the order declared. Those of a vector `x` are `x[1]`,
    /// `x[2]` and so on.
    pub fn unknown_names(&self) -> &[String] {
        &self.structure.definition.state_names
    }

    /// The first columns of the data, in the order declared.
    pub fn observation_names(&self) -> &[String] {
        &self.layout().observation_names
    }

    /// The columns of the data after the observations, in the order declared.
    pub fn covariate_names(&self) -> &[String] {
        &self.layout().covariate_names
    }

    /// The fixed parameters, in the order declared.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Changes a fixed parameter, as [`StateSpaceModel::set`](crate::StateSpaceModel::set) does.
    pub fn set(&mut self, name: &str, value: f64) -> Result<()> {
        parameter::set(&mut self.parameters, name, value)
    }

    /// The model that a run on these data uses, as for
    /// [`StateSpaceModel::for_data`](crate::StateSpaceModel::for_data).
    pub fn for_data(&self, data: ArrayView2<f64>) -> Result<Self> {
        let mut model = self.clone();
        if let Some(rule) = model.rule.take() {
            Defaults::apply(&rule, self.layout(), data, &mut model.parameters)?;
        }
        Ok(model)
    }

    /// The model with its present parameters, whatever the data.
    #[must_use]
    pub fn ignoring_data(mut self) -> Self {
        self.rule = None;
        self
    }

    pub(crate) fn following_data(mut self, rule: Rule) -> Self {
        self.rule = Some(rule);
        self
    }
}

#[doc(hidden)]
impl BayesModel {
    /// The parameters' values, rounded to `precision`.
    pub fn parameter_values(&self, precision: Precision) -> Result<Vec<f64>> {
        parameter::values(&self.parameters, precision)
    }

    /// Whether [`for_data`](Self::for_data) may change the parameters.
    pub fn follows_data(&self) -> bool {
        self.rule.is_some()
    }

    /// Whether an unknown has a flat prior.
    pub fn is_improper(&self) -> bool {
        self.structure.definition.is_improper
    }

    /// A fingerprint of the model's graph.
    pub fn digest(&self) -> String {
        let _session = Session::resume(&self.recording);
        crate::digest::digest(&self.structure.definition, &self.structure.proposals, &[])
    }

    pub fn layout(&self) -> &Layout {
        &self.structure.definition.layout
    }

    /// For each coordinate on the unconstrained scale, the component that it is named after.
    pub fn coordinate_names(&self) -> Vec<&str> {
        let names = |unknown: target::UnknownBlock| {
            &self.unknown_names()[unknown.values][..unknown.free.len()]
        };
        self.structure
            .unknowns()
            .flat_map(names)
            .map(String::as_str)
            .collect()
    }

    /// The names of the unknowns, then of the derived quantities.
    pub fn reported_names(&self) -> Vec<String> {
        crate::derive::Derivation::new(&self.structure.definition).reported_names()
    }

    pub fn proposal_names(&self) -> Vec<&str> {
        Vec::from_iter(
            self.structure
                .proposals
                .iter()
                .map(|proposal| proposal.name.as_str()),
        )
    }

    /// Lets `work` add to a copy of the model's graph, and cut programs from it.
    pub fn derive<T>(&self, work: impl FnOnce(&Target) -> Result<T>) -> Result<T> {
        let _session = Session::resume(&self.recording);
        work(&Target(&self.structure))
    }
}

impl fmt::Debug for BayesModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BayesModel")
            .field("unknowns", &self.unknown_names())
            .field("observations", &self.observation_names())
            .field("parameters", &self.parameters)
            .finish_non_exhaustive()
    }
}

/// Whether `roots` differ from row to row.
fn uses_data(roots: &[Real]) -> bool {
    uses(roots, |op| matches!(op, Op::Series(_) | Op::Step))
}
