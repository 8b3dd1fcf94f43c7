//! What a run is of: its model, data and settings, each by name.

use std::collections::HashMap;
use std::fmt::Display;

use ciborium::Value;
use ndarray::ArrayView2;
use serde::Serialize;
use sha2::{Digest, Sha256};
use smc_core::{Error, Precision, Result};
use smc_model::{BayesModel, Parameter, StateSpaceModel, Unknown};

use super::RELEASE;
use super::schema::{FACT_NAMES, Record};

/// The value of a fact that is not listed. A new setting is left out while it has its default.
const ABSENT: &str = "none";
const PARAMETERS: &str = "list of parameters";

/// The header has the seed. The others act only after the last save, so they may change.
const UNCOMPARED_SETTINGS: [&str; 5] = [
    "seed",
    "forecast",
    "future_covariates",
    "final_particles",
    "partial",
];

pub(super) fn value_fact(parameter: &str) -> String {
    format!("parameter `{parameter}`")
}

pub(super) fn prior_fact(parameter: &str) -> String {
    format!("prior of `{parameter}`")
}

pub(super) fn setting_fact(field: &str) -> &str {
    let named = FACT_NAMES.iter().find(|names| names.0 == field);
    named.map_or(field, |names| names.1)
}

/// The model and the settings of a run. A checkpoint is refused if one of them has changed, with its
/// name and both its values.
#[derive(Clone, Debug)]
#[must_use]
pub struct RunIdentity {
    pub(super) record: Record,
    parameters: Vec<Parameter>,
}

impl RunIdentity {
    /// Of this kind of algorithm, on a model at its current parameters.
    pub fn new(kind: &str, model: &StateSpaceModel) -> Self {
        Self::of_states(kind, model, &[], true)
    }

    /// Adds one setting.
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        (self.record.facts).push((name.to_owned(), value.to_string()));
        self
    }

    /// Adds each field of a struct that is not `None`, and has not been added already.
    ///
    /// # Errors
    /// If `settings` is not a struct with named fields.
    pub fn with_settings(mut self, settings: &impl Serialize) -> Result<Self> {
        let fields = Value::serialized(settings)
            .ok()
            .and_then(|all| all.into_map().ok());
        let reason = "a checkpoint needs them as a struct with named fields";
        for (field, value) in fields.ok_or_else(|| Error::setting("settings", reason))? {
            let field = as_text(&field);
            let is_listed = self.record.get(setting_fact(&field)).is_some();
            if !(value.is_null() || is_listed || UNCOMPARED_SETTINGS.contains(&&*field)) {
                self = self.with(setting_fact(&field), as_text(&value));
            }
        }
        Ok(self)
    }
}

#[doc(hidden)]
impl RunIdentity {
    /// If the run `predicts`, it draws the observations.
    pub fn of_states(
        kind: &str,
        model: &StateSpaceModel,
        fitted: &[Unknown],
        predicts: bool,
    ) -> Self {
        // With the release in its name, no other release compares this digest.
        let draws = format!("digest of the model's structure and draws in smc {RELEASE}");
        let table = model
            .layout()
            .table
            .as_ref()
            .map(|table| digest_of(table.rows.view()));
        Self::of_structure(kind, model.digest(fitted))
            .maybe("SHA-256 of the covariate table", table)
            .with("list of states", model.state_names().join(", "))
            .detail("list of results", model.reported_names().join(", "))
            .detail("choice of a transition first", model.transition_first())
            .detail(&draws, model.digest_of_draws(fitted, predicts))
            .columns(model.observation_names(), model.covariate_names())
            .parameters(model.parameters())
    }

    pub fn of_fit(model: &StateSpaceModel) -> Result<Self> {
        let identity = Self::of_states("fit", model, &model.unknowns()?, false);
        Ok(
            (model.parameters().iter()).fold(identity, |identity, parameter| {
                let prior = parameter.prior().map(|prior| prior.with_arguments());
                identity.maybe(&prior_fact(parameter.name()), prior)
            }),
        )
    }

    pub fn of_sampler(model: &BayesModel) -> Self {
        let proposals = format!("[{}]", model.proposal_names().join(", "));
        Self::of_structure("SMC sampler", model.digest())
            .with("list of unknowns", model.unknown_names().join(", "))
            .detail("list of results", model.reported_names().join(", "))
            .detail("list of proposals", proposals)
            .columns(model.observation_names(), model.covariate_names())
            .parameters(model.parameters())
    }

    pub fn maybe(self, name: &str, value: Option<impl Display>) -> Self {
        (value.into_iter()).fold(self, |identity, value| identity.with(name, value))
    }

    pub(super) fn with_data(self, data: ArrayView2<f64>, precision: Precision) -> Self {
        self.with("precision", precision)
            .with("number of rows of data", data.nrows())
            .with("number of columns of data", data.ncols())
            .with("SHA-256 of the data", digest_of(data))
    }

    /// A release may turn a model's constants into further parameters. If this model's are as
    /// declared, it adds them to the `saved` record, and returns their values.
    pub(super) fn add_new_parameters(&self, saved: &mut Record) -> Vec<f64> {
        let is_saved = |parameter: &&Parameter| saved.get(&value_fact(parameter.name())).is_some();
        let (old, new) =
            (self.parameters).split_at(self.parameters.iter().take_while(is_saved).count());
        if saved.get(PARAMETERS) != Some(&list(old)) || !new.iter().all(Parameter::is_as_declared) {
            return Vec::new();
        }
        saved.facts.retain(|fact| fact.0 != PARAMETERS);
        (saved.facts).push((PARAMETERS.to_owned(), list(&self.parameters)));
        let fact = |new: &Parameter| (value_fact(new.name()), new.value().to_string());
        saved.facts.extend(new.iter().map(fact));
        new.iter().map(Parameter::value).collect()
    }

    fn of_structure(kind: &str, structure: String) -> Self {
        let record = Record {
            structure,
            ..Record::default()
        };
        let parameters = Vec::new();
        Self { record, parameters }.with("kind of run", kind)
    }

    fn detail(mut self, name: &str, value: impl Display) -> Self {
        (self.record.details).push((name.to_owned(), value.to_string()));
        self
    }

    fn columns(self, observations: &[String], covariates: &[String]) -> Self {
        let list = |names: &[String]| (!names.is_empty()).then(|| names.join(", "));
        self.maybe("list of observations", list(observations))
            .maybe("list of covariates", list(covariates))
    }

    fn parameters(mut self, parameters: &[Parameter]) -> Self {
        self.parameters = parameters.to_vec();
        let identity = self.with(PARAMETERS, list(parameters));
        parameters.iter().fold(identity, |identity, parameter| {
            identity.with(&value_fact(parameter.name()), parameter.value())
        })
    }
}

impl Record {
    /// The name of the first fact that differs, and its value here and in the `other`.
    pub(super) fn difference<'a>(&'a self, other: &'a Self) -> Option<[&'a str; 3]> {
        let [these, others] = [self, other].map(|record| {
            let pairs = record.facts.iter().chain(&record.details);
            HashMap::<_, _>::from_iter(pairs.map(|(name, value)| (name, value.as_str())))
        });
        let details = (self.details.iter()).filter(|detail| others.contains_key(&detail.0));
        (self.facts.iter().chain(&other.facts).chain(details))
            .map(|fact| &fact.0)
            .map(|name| {
                let [a, b] = [&these, &others].map(|facts| *facts.get(name).unwrap_or(&ABSENT));
                [name.as_str(), a, b]
            })
            .find(|[_, a, b]| a != b)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let found = (self.facts.iter().chain(&self.details)).find(|pair| pair.0 == name);
        found.map(|pair| pair.1.as_str())
    }
}

/// Rust writes a float one way alone and another way in a list, and facts are compared as text.
fn as_text(value: &Value) -> String {
    let entry =
        |entry: &Value| (entry.as_float()).map_or_else(|| as_text(entry), |x| format!("{x:?}"));
    match value {
        Value::Text(text) => text.clone(),
        Value::Bool(flag) => flag.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Integer(number) => i128::from(*number).to_string(),
        Value::Array(list) => format!("[{}]", Vec::from_iter(list.iter().map(entry)).join(", ")),
        other => format!("{other:?}"),
    }
}

fn list(parameters: &[Parameter]) -> String {
    let names = Vec::from_iter(parameters.iter().map(Parameter::name));
    format!("[{}]", names.join(", "))
}

pub fn digest_of(table: ArrayView2<f64>) -> String {
    let mut hash = Sha256::new();
    for &value in table {
        // Every NaN means the same: a missing value.
        let bits = if value.is_nan() {
            u64::MAX
        } else {
            value.to_bits()
        };
        hash.update(bits.to_le_bytes());
    }
    format!("{:x}", hash.finalize())
}
