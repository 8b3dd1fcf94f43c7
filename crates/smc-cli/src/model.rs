//! The model that a command names, with its settings.

use std::path::Path;

use serde_json::Value;
use smc::data::{PanelData, PanelReader};
use smc::{BayesModel, Error, Parameter, Prior, SavedRun, Series, StateSpaceModel, models};

use crate::data::{DataOptions, FilesRead, ModelFiles, Observations, ReadingOptions, Units};
use crate::failure::{Failure, Result};
use crate::output::exact;
use crate::subject::{Subject, UserModel};

#[derive(clap::Args)]
pub struct ModelOptions {
    #[arg(skip)]
    pub subject: Subject,
    /// Sets a parameter; repeatable
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, f64)>,
    #[command(flatten)]
    pub files: ModelFiles,
}

/// The models that `smc sample` takes.
pub const BAYESIAN: [&str; 2] = ["logistic", "mixture"];
/// The options of `mixture` that are not its parameters: each one's default and range.
pub const MIXTURE_OPTIONS: [(&str, f64, &str); 2] = [
    ("components", 3.0, "a whole number in [1, 64]"),
    ("scale", 1.0, "finite and not 0"),
];

impl ModelOptions {
    pub fn name(&self) -> &str {
        &self.subject.name
    }

    fn refuse_units(&self) -> Result<()> {
        let reason =
            "this command reads no panel, so choose a unit with --where in place of --unit";
        (self.files.units.column.as_ref()).map_or(Ok(()), |_| Err(Failure::usage(reason)))
    }

    fn declared(&self) -> Result<StateSpaceModel> {
        match &self.subject.user_model {
            Some(UserModel::StateSpace(model)) => Ok(model.clone()),
            _ if BAYESIAN.contains(&self.name()) => Err(Failure::usage(format_args!(
                "`{}` is not a state-space model; use `smc sample`",
                self.name()
            ))),
            _ => models::by_name(self.name()).map_err(classify),
        }
    }

    /// The model of a panel, with its settings. Its files are read with the units.
    pub fn build_shared(
        &self,
        reading: &ReadingOptions,
        data: Option<&Path>,
    ) -> Result<StateSpaceModel> {
        let mut model = self.declared()?;
        self.files.check_chosen(reading, data)?;
        (self.settings.iter())
            .try_for_each(|(name, value)| model.set(name, *value).map_err(classify))?;
        Ok(model)
    }

    /// The panel of `--unit`, with whatever `read` takes from the file of `data`.
    pub fn read_units(
        &self,
        model: &StateSpaceModel,
        data: &DataOptions,
        read: impl FnOnce(PanelReader, &StateSpaceModel) -> smc::Result<PanelData>,
    ) -> Result<Units> {
        let overridden = self.settings.iter().map(|(name, _)| name.clone());
        self.files
            .read_units((model, overridden.collect()), data, read)
    }

    /// The model with its files and settings, and what was found in those files.
    pub fn build(
        &self,
        reading: &ReadingOptions,
        data: Option<&Path>,
    ) -> Result<(StateSpaceModel, FilesRead)> {
        self.refuse_units()?;
        let mut model = self.declared()?;
        if model.structure().is_coupled {
            return Err(Failure::usage(
                "the model sums over the units, so it needs --unit and --coupling",
            ));
        }
        self.files.check_chosen(reading, data)?;
        model = self.with_saved_priors(model);
        let mut files = FilesRead::default();
        let values = self
            .files
            .read_parameters(&model, &self.settings, reading, &mut files)?;
        for (name, value) in values.iter().chain(&self.settings) {
            model.set(name, *value).map_err(classify)?;
        }
        // A saved fit has the table that it was fitted with.
        if self.files.has_table() || self.subject.resumption.of_fit.is_none() {
            self.files.read_table(&mut model, reading, &mut files)?;
        }
        Ok((model, files))
    }

    /// Whether `--set` gives this parameter.
    pub fn is_set(&self, name: &str) -> bool {
        self.settings.iter().any(|setting| setting.0 == name)
    }

    /// The model with these priors in place of its own, and with each parameter held that is set but not
    /// `profiled`; and any warnings.
    pub fn with_priors(
        &self,
        mut model: StateSpaceModel,
        priors: &[(String, Prior)],
        profiled: Option<&str>,
    ) -> Result<(StateSpaceModel, Vec<String>)> {
        profiled
            .map(|name| model.parameter_index(name))
            .transpose()
            .map_err(classify)?;
        let is_set = |name: &str| self.is_set(name) && profiled != Some(name);
        // Otherwise a prior that the saved fit lacked is a change in the model's code.
        let saved = self.saved().filter(|_| !priors.is_empty());
        for parameter in model.parameters().to_vec() {
            let name = parameter.name();
            if is_set(name) {
                model.hold(name)?;
            } else if saved.is_some_and(|saved| saved.holds(name)) {
                model.remove_prior(name)?;
            }
        }
        // A panel's priors may bring in parameters of their own, such as the units' mean.
        let is_parent = |name: &String| {
            priors
                .iter()
                .any(|(_, prior)| prior.parents().contains(name))
        };
        for (name, _) in priors
            .iter()
            .filter(|(name, _)| self.files.units.column.is_some() && is_parent(name))
        {
            if model.parameter_index(name).is_err() {
                model.add_parameter(name, 1.0)?;
            }
        }
        for (name, prior) in priors {
            model.set_prior(name, prior.clone()).map_err(classify)?;
        }
        let both = priors.iter().filter(|(name, _)| is_set(name));
        let warn = |(name, _): &(String, _)| {
            format!("`{name}` has a --prior, so it is inferred and not held at its --set value")
        };
        Ok((model, both.map(warn).collect()))
    }

    /// The model with the priors that the options of the saved fit gave it, or took away.
    fn with_saved_priors(&self, mut model: StateSpaceModel) -> StateSpaceModel {
        let options = self.subject.resumption.of_fit.iter().flatten();
        let values = |option| {
            options
                .clone()
                .filter_map(move |text| text.strip_prefix(option))
        };
        // Another model may lack these parameters. Loading the fit then names the difference.
        for (name, _) in values("--set=").flat_map(setting) {
            let _ = model.remove_prior(&name);
        }
        for (name, prior) in values("--prior=").flat_map(prior) {
            let _ = model.set_prior(&name, prior);
        }
        model
    }

    /// The model with what was not set taken from the checkpoint, or else from the data.
    pub fn for_data(
        &self,
        mut model: StateSpaceModel,
        data: &Observations,
    ) -> Result<StateSpaceModel> {
        if let Some(saved) = self.saved() {
            saved.settle(&mut model)?;
        }
        (model.for_data(data.values.view())).map_err(|error| with_advice(error, data))
    }

    fn saved(&self) -> Option<&SavedRun> {
        self.subject.resumption.saved.as_deref()
    }

    /// The priors of a ready-made Bayesian model, as `--prior` would write them.
    pub fn bayesian_priors(&self, model: &BayesModel) -> Vec<(String, String)> {
        let families: &[(&str, &str, &[&str])] = match (self.name(), &self.subject.user_model) {
            ("mixture", None) => &[
                ("mu", "normal(", &["mu_mean", "mu_sd"]),
                ("v", "inversegamma(", &["v_shape", "v_scale"]),
                ("w", "dirichlet(", &["concentration"]),
            ],
            ("logistic", None) => &[
                ("intercept", "normal(0,", &["intercept_sd"]),
                ("slopes", "normal(0,", &["prior_sd"]),
            ],
            _ => &[],
        };
        let describe = |(name, start, arguments): &(&str, &str, &[&str])| {
            let used = (model.parameters().iter()).filter(|p| arguments.contains(&p.name()));
            let values = Vec::from_iter(used.map(|parameter| exact(parameter.value())));
            (name.to_string(), format!("{start}{})", values.join(",")))
        };
        families.iter().map(describe).collect()
    }

    /// The model with its data, on whose columns it may depend.
    pub fn build_bayesian(
        &self,
        data: &DataOptions,
        covariates: Option<&[String]>,
    ) -> Result<(BayesModel, Observations)> {
        self.refuse_units()?;
        self.files.refuse_table()?;
        self.files.check_chosen(&data.reading, Some(&data.data))?;
        let mut files = FilesRead::default();
        if let Some(UserModel::Bayesian(model)) = &self.subject.user_model {
            if covariates.is_some() {
                let reason = "the model names its own covariates, so it takes no --covariates";
                return Err(Failure::usage(reason));
            } else if model.observation_names().is_empty() && model.covariate_names().is_empty() {
                let reason = "the model reads no data, so run it with `SmcSampler` instead";
                return Err(Failure::usage(reason));
            }
            let model = self.apply(model.clone(), &[], data, &mut files)?;
            let data = data.read_bayesian(&model, &files)?;
            return Ok((model.with_levels(data.dataset().levels())?, data));
        }
        match self.name() {
            "logistic" => {
                // Its parameters are the same whatever the covariates.
                let given = self.apply(models::logistic(&["x"])?, &[], data, &mut files)?;
                let data = data.read_regression(covariates, &files)?;
                let mut model = models::logistic(&data.names()[1..]).map_err(|error| {
                    data.error(format_args!("{error}; each covariate names an unknown, so rename that column or leave it out of --covariates"))
                })?;
                for parameter in given.parameters().iter().filter(|p| p.is_set()) {
                    model.set(parameter.name(), parameter.value())?;
                }
                Ok((model, data))
            }
            "mixture" if covariates.is_some() => {
                Err(Failure::usage("`mixture` takes no --covariates"))
            }
            "mixture" => {
                let [components, scale] = MIXTURE_OPTIONS.map(|(name, default, range)| {
                    let value = self
                        .settings
                        .iter()
                        .rfind(|given| given.0 == name)
                        .map_or(default, |given| given.1);
                    (value, Error::parameter(name, value, range))
                });
                if components.0.fract() != 0.0 || components.0 < 1.0 {
                    return Err(components.1.into());
                } else if !scale.0.is_normal() {
                    return Err(scale.1.into());
                }
                let options = MIXTURE_OPTIONS.map(|option| option.0);
                let mut model = self.apply(
                    models::mixture(components.0 as usize)?,
                    &options,
                    data,
                    &mut files,
                )?;
                let data = data.read_values(scale.0, &files)?;
                if let Some(saved) = self.saved() {
                    saved.settle_bayesian(&mut model);
                }
                let model = model.for_data(data.values.view());
                Ok((model.map_err(|error| with_advice(error, &data))?, data))
            }
            other => Err(classify(Error::unknown("Bayesian model", other, BAYESIAN))),
        }
    }

    fn apply(
        &self,
        mut model: BayesModel,
        options: &[&str],
        data: &DataOptions,
        files: &mut FilesRead,
    ) -> Result<BayesModel> {
        let values = self
            .files
            .read_parameters(&model, &self.settings, &data.reading, files)?;
        for (name, value) in (values.iter().chain(&self.settings))
            .filter(|(name, _)| !options.contains(&name.as_str()))
        {
            model.set(name, *value).map_err(|mut error| {
                if let Error::Unknown { known, .. } = &mut error {
                    known.extend(options.iter().map(ToString::to_string));
                }
                classify(error)
            })?;
        }
        Ok(model)
    }
}

/// The values of the parameters that a run holds fixed, by name.
pub fn values<'a>(parameters: impl IntoIterator<Item = &'a Parameter>) -> Vec<(String, f64)> {
    let named = |parameter: &Parameter| (parameter.name().to_owned(), parameter.value());
    parameters.into_iter().map(named).collect()
}

/// Those that all of a panel's units have alike.
pub fn shared_values(models: &[StateSpaceModel]) -> Vec<(String, f64)> {
    let parameters = models[0].parameters().iter().enumerate();
    let shared = parameters.filter(|&(k, first)| {
        models
            .iter()
            .all(|model| model.parameters()[k].value() == first.value())
    });
    values(shared.map(|(_, parameter)| parameter))
}

pub fn as_json<T: Into<Value>>(named: Vec<(String, T)>) -> Value {
    named.into_iter().collect()
}

/// Such as `rho=0.9 sigma=0.2`.
pub fn as_line<T: Into<Value>>(named: Vec<(String, T)>) -> String {
    let text = |(name, value): (String, T)| match value.into() {
        Value::String(text) => format!("{name}={text}"),
        number => format!("{name}={}", exact(number.as_f64().unwrap_or_default())),
    };
    Vec::from_iter(named.into_iter().map(text)).join(" ")
}

/// Adds the option that would let a model take its defaults from the data.
pub fn with_advice(error: Error, data: &Observations) -> Failure {
    match &error {
        Error::Setting {
            name: "parameters",
            reason,
            ..
        } => {
            let name = reason.split('`').nth(1).unwrap_or("NAME");
            Failure::usage(format_args!("{reason}; give it with --set {name}=VALUE"))
        }
        Error::Setting {
            name: "returns",
            reason,
            ..
        } if !data.are_log_returns => data.error(format_args!("{reason} with --log-returns")),
        _ => data.locate(error),
    }
}

/// A name that does not exist is a wrong call; a value out of range fails the run.
fn classify(error: Error) -> Failure {
    match error {
        Error::Unknown { .. } => Failure::usage(error),
        _ => error.into(),
    }
}

fn setting(text: &str) -> Result<(String, f64), String> {
    let (name, value) = text.split_once('=').ok_or("it must look like rho=0.9")?;
    let value = value
        .trim()
        .parse()
        .map_err(|_| format!("`{value}` is not a number"))?;
    Ok((name.trim().to_owned(), value))
}

pub fn prior(text: &str) -> Result<(String, Prior), String> {
    let (name, prior) = text
        .split_once('=')
        .ok_or("it must look like obs_sd=lognormal(5,1)")?;
    let prior = prior.parse().map_err(|error: Error| error.to_string())?;
    Ok((name.trim().to_owned(), prior))
}
