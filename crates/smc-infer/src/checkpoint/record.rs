//! What a run is of: its model, data and settings, each by name.

use std::collections::HashMap;
use std::fmt::Display;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use smc_core::{Precision, Result};
use smc_model::{BayesModel, Parameter, StateSpaceModel, Unknown};

use super::RELEASE;

/// The value of a fact that is not listed. A new setting is left out while it has its default.
const ABSENT: &str = "none";

/// Names and values are compared as text, so both are part of the format.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Record {
    facts: Vec<(String, String)>,
    /// Facts that are compared only if both records list them.
    #[serde(default)]
    details: Vec<(String, String)>,
    /// A digest of the model's graph, which only the release that made it can check.
    pub(super) structure: String,
}

impl Record {
    pub fn of_filter(model: &StateSpaceModel, predicts: bool) -> Self {
        Self::of_states("filter", model, &[], predicts)
    }

    pub fn of_fit(model: &StateSpaceModel) -> Result<Self> {
        let record = Self::of_states("fit", model, &model.unknowns()?, false);
        Ok(model.parameters().iter().fold(record, |record, own| {
            let prior = own.prior().map(|prior| prior.with_arguments());
            record.maybe(&format!("prior of `{}`", own.name()), prior)
        }))
    }

    pub fn of_sampler(model: &BayesModel) -> Self {
        Self::new("SMC sampler", model.digest())
            .with("list of unknowns", model.unknown_names().join(", "))
            .detail("list of results", model.reported_names().join(", "))
            .detail(
                "list of proposals",
                format_args!("[{}]", model.proposal_names().join(", ")),
            )
            .columns(model.observation_names(), model.covariate_names())
            .parameters(model.parameters())
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.facts.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn maybe(self, name: &str, value: Option<impl Display>) -> Self {
        value
            .into_iter()
            .fold(self, |own, value| own.with(name, value))
    }

    pub(super) fn inputs(self, data: ArrayView2<f64>, precision: Precision) -> Self {
        let mut hash = Sha256::new();
        for &value in data {
            // Every NaN means the same: a missing value.
            let bits = if value.is_nan() {
                u64::MAX
            } else {
                value.to_bits()
            };
            hash.update(bits.to_le_bytes());
        }
        self.with("precision", precision)
            .with("number of rows of data", data.nrows())
            .with("number of columns of data", data.ncols())
            .with("SHA-256 of the data", format_args!("{:x}", hash.finalize()))
    }

    /// The name of the first fact that differs, and its value here and in the `other`.
    pub(super) fn difference<'a>(&'a self, other: &'a Self) -> Option<[&'a str; 3]> {
        let [own, others] = [self, other].map(|record| {
            let pairs = record.facts.iter().chain(&record.details);
            HashMap::<_, _>::from_iter(pairs.map(|(name, value)| (name, value.as_str())))
        });
        let details = (self.details.iter()).filter(|detail| others.contains_key(&detail.0));
        (self.facts.iter().chain(&other.facts).chain(details))
            .map(|fact| &fact.0)
            .map(|name| {
                let [a, b] = [&own, &others].map(|facts| *facts.get(name).unwrap_or(&ABSENT));
                [name.as_str(), a, b]
            })
            .find(|[_, a, b]| a != b)
    }

    fn new(kind: &str, structure: String) -> Self {
        let record = Self {
            structure,
            ..Self::default()
        };
        record.with("kind of run", kind)
    }

    fn detail(mut self, name: &str, value: impl Display) -> Self {
        self.details.push((name.to_owned(), value.to_string()));
        self
    }

    fn of_states(kind: &str, model: &StateSpaceModel, fitted: &[Unknown], predicts: bool) -> Self {
        // With the release in its name, no other compares it.
        let draws = format!("digest of the model's structure and draws in smc {RELEASE}");
        Self::new(kind, model.digest(fitted))
            .with("list of states", model.state_names().join(", "))
            .detail("list of results", model.reported_names().join(", "))
            .detail("choice of a transition first", model.transition_first())
            .detail(&draws, model.digest_of_draws(fitted, predicts))
            .columns(model.observation_names(), model.covariate_names())
            .parameters(model.parameters())
    }

    fn columns(self, observations: &[String], covariates: &[String]) -> Self {
        let list = |names: &[String]| (!names.is_empty()).then(|| names.join(", "));
        self.maybe("list of observations", list(observations))
            .maybe("list of covariates", list(covariates))
    }

    fn parameters(self, parameters: &[Parameter]) -> Self {
        let names = Vec::from_iter(parameters.iter().map(Parameter::name)).join(", ");
        let record = self.with("list of parameters", format_args!("[{names}]"));
        parameters.iter().fold(record, |record, own| {
            record.with(&format!("parameter `{}`", own.name()), own.value())
        })
    }
}
