//! The options that a resumed run leaves out, and takes from its checkpoint.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgMatches, parser::ValueSource};
use smc::{Checkpoint, Engine, SavedRun};

use crate::ranks;

/// The note in which a checkpoint keeps those of the [`NOTED`] options that were given.
const NOTE: &str = "options of the command";
/// Options that a checkpoint's facts do not show.
const NOTED: [&str; 11] = [
    "set",
    "prior",
    "column",
    "covariates",
    "log-returns",
    "decimal",
    "time",
    "step",
    "missing",
    "no-fill-check",
    "where",
];
/// Facts whose text is an option's value.
const FACTS: [(&str, &str); 12] = [
    ("method", "method"),
    ("filter", "filter"),
    ("move", "move"),
    ("precision", "precision"),
    ("number of particles", "particles"),
    ("number of replicates", "replicates"),
    ("number of parameter particles", "parameter-particles"),
    ("number of chains", "chains"),
    ("number of iterations", "iterations"),
    ("number of warm-up iterations", "warmup"),
    ("resampling scheme", "resample"),
    ("ESS threshold", "ess-threshold"),
];

/// What a call has to do with a checkpoint.
#[derive(Clone, Default)]
pub struct Resumption {
    pub saved: Option<Arc<SavedRun>>,
    note: String,
}

/// A subcommand, and the options that it was given.
pub struct Call<'a> {
    pub command: &'a clap::Command,
    pub matches: &'a ArgMatches,
}

impl Resumption {
    pub fn new(call: &Call, saved: Option<SavedRun>) -> Self {
        let given = Vec::from_iter(NOTED.iter().flat_map(|option| call.given(option)));
        Self {
            saved: saved.map(Arc::new),
            note: serde_json::json!(given).to_string(),
        }
    }

    /// Makes a checkpoint keep the call's options.
    pub fn noted(&self, checkpoint: Option<Checkpoint>) -> Option<Checkpoint> {
        checkpoint.map(|checkpoint| checkpoint.note(NOTE, self.note.clone()))
    }
}

impl Call<'_> {
    /// The run in its `--checkpoint`, if that is of this command and method. Any other is refused later.
    pub fn saved(&self) -> smc::Result<Option<SavedRun>> {
        let Ok(Some(path)) = self.matches.try_get_one::<PathBuf>("checkpoint") else {
            return Ok(None);
        };
        let kind = match self.command.get_name() {
            "sample" => "SMC sampler",
            name => name,
        };
        let is_same = |saved: &SavedRun| {
            let method = format!("--method={}", saved.get("method").unwrap_or_default());
            saved.get("kind of run") == Some(kind)
                && (self.given("method").iter()).all(|given| given.eq_ignore_ascii_case(&method))
        };
        let saved = Checkpoint::new(path).saved(&ranks::share(Engine::cpu()))?;
        Ok(saved.filter(is_same))
    }

    /// The options of the saved run that this call leaves out, but for those that are the defaults.
    pub fn left_out(&self, saved: &SavedRun) -> Vec<String> {
        let is_left_out = |text: &String| {
            let (option, value) = text[2..].split_once('=').unwrap_or((&text[2..], ""));
            let given = self.given(option);
            let is_default = |arg: &clap::Arg| arg.get_default_values().iter().any(|v| v == value);
            let is_free = match (option, value.split_once('=')) {
                ("set" | "prior", Some((name, _))) => {
                    let start = format!("--{option}={name}=");
                    !given.iter().any(|other| other.starts_with(&start))
                }
                _ => given.is_empty(),
            };
            is_free && self.argument(option).is_some_and(|arg| !is_default(arg))
        };
        let mut options = saved_options(saved);
        options.retain(|text| text.starts_with("--") && is_left_out(text));
        options
    }

    fn argument(&self, option: &str) -> Option<&clap::Arg> {
        (self.command.get_arguments()).find(|arg| arg.get_long() == Some(option))
    }

    /// Each use of an option on the command line, as `--option=value` or `--flag`.
    fn given(&self, option: &str) -> Vec<String> {
        let source = |arg: &clap::Arg| self.matches.value_source(arg.get_id().as_str());
        let is_given = |arg: &&clap::Arg| source(arg) == Some(ValueSource::CommandLine);
        let Some(arg) = self.argument(option).filter(is_given) else {
            return Vec::new();
        };
        let values = self
            .matches
            .get_raw(arg.get_id().as_str())
            .into_iter()
            .flatten();
        match arg.get_action().takes_values() {
            true => values
                .map(|value| format!("--{option}={}", value.display()))
                .collect(),
            false => vec![format!("--{option}")],
        }
    }
}

/// The options that would give the saved run's settings.
fn saved_options(saved: &SavedRun) -> Vec<String> {
    let is = |fact, value| saved.get(fact) == Some(value);
    let is_implied = |option: &str| match option {
        "resample" | "ess-threshold" => is("method", "gibbs"),
        "replicates" => is("kind of run", "filter") && is("number of replicates", "1"),
        _ => false,
    };
    let facts = FACTS.iter().filter(|(_, option)| !is_implied(option));
    let option = |(fact, option): &(&str, &str)| Some(format!("--{option}={}", saved.get(fact)?));
    let mut options = Vec::from_iter(facts.filter_map(option));
    let quantiles = saved.get("list of quantiles").filter(|&list| list != "[]");
    options
        .extend(quantiles.map(|list| format!("--quantiles={}", list.replace(['[', ' ', ']'], ""))));
    options.extend(is("choice of moments", "false").then(|| "--monitors=none".into()));
    options.extend(is("choice of predictions", "true").then(|| "--predictions".into()));
    match saved.get(NOTE) {
        Some(note) => options.extend(serde_json::from_str::<Vec<String>>(note).unwrap_or_default()),
        // Its facts are all that it says of its data: the rows were its steps.
        None if !is("kind of run", "SMC sampler") => options.push("--step=row".into()),
        None => {
            let columns = saved.get("list of covariates");
            let names = columns.and_then(|list| list.strip_prefix("column of "));
            let names = names.filter(|names| !names.replace(", column of ", "").contains(','));
            options.extend(names.map(|n| format!("--covariates={}", n.replace(" column of ", ""))));
        }
    }
    options
}
