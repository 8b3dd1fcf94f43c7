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

const PARAMETERS: &str = "list of parameters";

pub(super) fn value_fact(parameter: &str) -> String {
    format!("parameter `{parameter}`")
}

pub(super) fn prior_fact(parameter: &str) -> String {
    format!("prior of `{parameter}`")
}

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
    #[serde(skip)]
    parameters: Vec<Parameter>,
}

impl Record {
    pub fn of_filter(model: &StateSpaceModel, predicts: bool) -> Self {
        Self::of_states("filter", model, &[], predicts)
    }

    pub fn of_fit(model: &StateSpaceModel) -> Result<Self> {
        let record = Self::of_states("fit", model, &model.unknowns()?, false);
        Ok(model.parameters().iter().fold(record, |record, own| {
            let prior = own.prior().map(|prior| prior.with_arguments());
            record.maybe(&prior_fact(own.name()), prior)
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

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let found = (self.facts.iter().chain(&self.details)).find(|pair| pair.0 == name);
        found.map(|pair| pair.1.as_str())
    }

    /// A release may turn a model's constants into further parameters. If those of the `given`
    /// model are as declared, this lists them too, and returns their values.
    pub(super) fn adopt_new_parameters(&mut self, given: &Self) -> Vec<f64> {
        let is_saved = |parameter: &&Parameter| self.get(&value_fact(parameter.name())).is_some();
        let (old, new) =
            (given.parameters).split_at(given.parameters.iter().take_while(is_saved).count());
        if self.get(PARAMETERS) != Some(&list(old)) || !new.iter().all(Parameter::is_as_declared) {
            return Vec::new();
        }
        self.facts.retain(|fact| fact.0 != PARAMETERS);
        self.facts
            .push((PARAMETERS.to_owned(), list(&given.parameters)));
        let fact = |new: &Parameter| (value_fact(new.name()), new.value().to_string());
        self.facts.extend(new.iter().map(fact));
        new.iter().map(Parameter::value).collect()
    }

    pub(super) fn add_notes(&mut self, notes: &[(String, String)]) {
        self.details.extend_from_slice(notes);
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

    fn parameters(mut self, parameters: &[Parameter]) -> Self {
        self.parameters = parameters.to_vec();
        let record = self.with(PARAMETERS, list(parameters));
        parameters.iter().fold(record, |record, parameter| {
            record.with(&value_fact(parameter.name()), parameter.value())
        })
    }
}

fn list(parameters: &[Parameter]) -> String {
    let names = Vec::from_iter(parameters.iter().map(Parameter::name));
    format!("[{}]", names.join(", "))
}
