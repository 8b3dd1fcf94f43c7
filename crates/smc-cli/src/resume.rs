//! The options that a call leaves out, and takes from its checkpoint or its saved fit.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgMatches, parser::ValueSource};
use smc::{Checkpoint, Engine, Fit, SavedRun};

use crate::ranks;

/// The note in which a checkpoint keeps those of the [`NOTED`] options that were given.
const NOTE: &str = "options of the command";
/// Options that a checkpoint's facts do not show.
const NOTED: [&str; 18] = [
    "unit",
    "specific",
    "coupling",
    "blocks",
    "set",
    "parameters",
    "covariate-table",
    "prior",
    "box",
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
/// Those of them that make the model, which a saved fit restores by itself.
const OF_THE_MODEL: [&str; 5] = ["set", "parameters", "covariate-table", "prior", "box"];

/// What a call has to do with a checkpoint or a saved fit.
#[derive(Clone, Default)]
pub struct Resumption {
    pub saved: Option<Arc<SavedRun>>,
    /// The noted options of the fit that `--from` names, if it names one.
    pub of_fit: Option<Vec<String>>,
    note: String,
}

/// A subcommand, and the options that it was given.
pub struct Call<'a> {
    pub command: &'a clap::Command,
    pub matches: &'a ArgMatches,
}

impl Resumption {
    pub fn new(call: &Call, saved: Option<SavedRun>, of_fit: Option<Vec<String>>) -> Self {
        let inherited = of_fit
            .iter()
            .flatten()
            .filter(|text| is_of_the_model(text))
            .cloned();
        let given =
            Vec::from_iter(inherited.chain(NOTED.iter().flat_map(|option| call.given(option))));
        let is_first = |&(k, text): &(usize, &String)| !given[..k].contains(text);
        let distinct = Vec::from_iter(given.iter().enumerate().filter(is_first).map(|pair| pair.1));
        Self {
            saved: saved.map(Arc::new),
            note: serde_json::json!(distinct).to_string(),
            of_fit,
        }
    }

    /// Makes a saved fit keep the call's options.
    pub fn note(&self, fit: &mut Fit) {
        fit.set_note(self.note.clone());
    }

    /// Makes a checkpoint keep the call's options.
    pub fn noted(&self, checkpoint: Checkpoint) -> Checkpoint {
        checkpoint.note(NOTE, self.note.clone())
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
            "smooth" => "smoother",
            "profile" => "fit",
            name => name,
        };
        let is_same = |saved: &SavedRun| {
            let method = self
                .argument("method")
                .and_then(|option| saved_option(saved, option));
            let method = method.unwrap_or_default();
            saved.get("kind of run") == Some(kind)
                && (self.given("method").iter()).all(|given| given.eq_ignore_ascii_case(&method))
        };
        let saved = Checkpoint::new(path).saved(&ranks::share(Engine::cpu()))?;
        Ok(saved.filter(is_same))
    }

    /// The noted options of the fit in its `--from`. A file that cannot be read is refused later.
    pub fn fit_options(&self) -> Option<Vec<String>> {
        let path = self.matches.try_get_one::<PathBuf>("from").ok()??;
        let options = Fit::saved_note(path).and_then(|note| serde_json::from_str(&note).ok());
        Some(options.unwrap_or_default())
    }

    /// Those of a saved fit's options for reading data that this call leaves out, if it reads any.
    pub fn left_out_of_fit(&self, options: &[String]) -> Vec<String> {
        let is_wanted =
            |text: &&String| !is_of_the_model(text) && self.command.get_name() != "simulate";
        self.left_out_of(options.iter().filter(is_wanted).cloned().collect())
    }

    /// The options of the saved run that this call leaves out, but for those that are the defaults.
    pub fn left_out(&self, saved: &SavedRun) -> Vec<String> {
        self.left_out_of(saved_options(saved, self.command))
    }

    fn left_out_of(&self, mut options: Vec<String>) -> Vec<String> {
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

fn is_of_the_model(text: &str) -> bool {
    let option = text.trim_start_matches('-').split('=').next();
    option.is_some_and(|option| OF_THE_MODEL.contains(&option))
}

/// What this option was in the saved run. An option's id is the name of its setting.
fn saved_option(saved: &SavedRun, option: &clap::Arg) -> Option<String> {
    let (id, name) = (option.get_id().as_str(), option.get_long()?);
    let is_gibbs = saved.setting("method") == Some("gibbs");
    match (id, saved.setting(id).filter(|_| !option.is_hide_set())?) {
        ("resampling" | "ess_threshold", _) if is_gibbs => None,
        ("replicates", "1")
            if saved.get("kind of run") != Some("SMC sampler") && saved.is_as_named() =>
        {
            None
        }
        ("moments", "false") => Some(format!("--{name}=none")),
        ("moments", _) | (_, "false" | "[]") => None,
        (_, "true") => Some(format!("--{name}")),
        (_, value) => Some(format!("--{name}={}", value.replace(['[', ' ', ']'], ""))),
    }
}

/// The options that would give the saved run's settings.
fn saved_options(saved: &SavedRun, command: &clap::Command) -> Vec<String> {
    let mut options = Vec::from_iter(
        command
            .get_arguments()
            .filter_map(|option| saved_option(saved, option)),
    );
    match saved.get(NOTE) {
        Some(note) => options.extend(serde_json::from_str::<Vec<String>>(note).unwrap_or_default()),
        // Its facts are all that it says of its data: the rows were its steps.
        None if command.get_name() != "sample" => options.push("--step=row".into()),
        None => {
            let columns = saved.get("list of covariates");
            let names = columns.and_then(|list| list.strip_prefix("column of "));
            let names = names.filter(|names| !names.replace(", column of ", "").contains(','));
            options.extend(names.map(|n| format!("--covariates={}", n.replace(" column of ", ""))));
        }
    }
    options
}
