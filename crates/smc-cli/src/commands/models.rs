//! `smc models`

use std::io::Write;

use serde_json::{Value, json};
use smc::{BayesModel, Parameter, StateSpaceModel, models};

use crate::failure::Result;
use crate::model::MIXTURE_OPTIONS;
use crate::output::{self, exact};
use crate::subject::{Subject, UserModel};

const FROM_DATA: &str = "A run on data takes from them each parameter and prior that is not set, \
                         and prints them.\nThe values below are those of `simulate`. On data, `sir` \
                         needs its population to be set.";

#[derive(clap::Args)]
pub struct Models {
    /// Prints one JSON list
    #[arg(long)]
    json: bool,
    #[arg(skip)]
    pub(super) subject: Subject,
}

/// What is said of one model.
struct Listing {
    heading: String,
    keys: Value,
    priors: Vec<String>,
    /// Each one's name, default and range.
    parameters: Vec<(String, f64, String)>,
}

impl Models {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let all = match &self.subject.user_model {
            None => ready_made()?,
            Some(UserModel::StateSpace(model)) => {
                vec![Listing::of_state_space(&self.subject.name, model)]
            }
            Some(UserModel::Bayesian(model)) => {
                vec![Listing::of_bayesian(&self.subject.name, model)]
            }
        };
        if self.json {
            return output::json(out, &all.into_iter().map(Listing::into_json).collect());
        }
        if self.subject.user_model.is_none() {
            writeln!(out, "{FROM_DATA}\n")?;
        }
        for entry in all {
            writeln!(out, "{}", entry.heading)?;
            for prior in entry.priors {
                writeln!(out, "  {prior}")?;
            }
            for (name, default, range) in entry.parameters {
                writeln!(out, "  {name:<17} {:<19} {range}", exact(default))?;
            }
        }
        Ok(())
    }
}

impl Listing {
    fn of_state_space(name: &str, model: &StateSpaceModel) -> Self {
        let prior =
            |parameter: &Parameter| Some(format!("{} ~ {}", parameter.name(), parameter.prior()?));
        let (states, observed) = (model.state_names(), model.observation_names());
        let (covariates, interpolated) = (model.covariate_names(), model.interpolated_names());
        Self {
            heading: heading(name, ("state", states), observed, covariates, interpolated),
            keys: json!({ "name": name, "states": states, "observations": observed, "covariates": covariates, "interpolated": interpolated }),
            priors: model.parameters().iter().filter_map(prior).collect(),
            parameters: described(model.parameters()),
        }
    }

    fn of_bayesian(name: &str, model: &BayesModel) -> Self {
        let (unknowns, observed) = (model.unknown_names(), model.observation_names());
        let covariates = model.covariate_names();
        Self {
            heading: heading(name, ("infers", unknowns), observed, covariates, &[]),
            keys: json!({ "name": name, "states": [], "unknowns": unknowns, "observations": observed, "covariates": covariates }),
            priors: Vec::new(),
            parameters: described(model.parameters()),
        }
    }

    fn into_json(mut self) -> Value {
        let parameter =
            |(name, default, range)| json!({ "name": name, "default": default, "range": range });
        self.keys["parameters"] = self.parameters.into_iter().map(parameter).collect();
        self.keys["priors"] = json!(self.priors);
        self.keys
    }
}

fn heading(
    name: &str,
    hidden: (&str, &[String]),
    observed: &[String],
    covariates: &[String],
    interpolated: &[String],
) -> String {
    let parts = [
        hidden,
        ("observes", observed),
        ("given", covariates),
        ("interpolates", interpolated),
    ];
    let present = parts.iter().filter(|(_, names)| !names.is_empty());
    let parts = Vec::from_iter(present.map(|(role, names)| format!("{role} {}", names.join(", "))));
    format!("{name} ({})", parts.join("; "))
}

fn described(parameters: &[Parameter]) -> Vec<(String, f64, String)> {
    let describe = |parameter: &Parameter| {
        (
            parameter.name().to_owned(),
            parameter.value(),
            parameter.bounds().to_string(),
        )
    };
    parameters.iter().map(describe).collect()
}

fn ready_made() -> Result<Vec<Listing>> {
    let mut all = Vec::new();
    for name in models::NAMES {
        all.push(Listing::of_state_space(name, &models::by_name(name)?));
    }
    let bayesian = |name: &str, priors: &[&str], parameters| Listing {
        heading: format!("{name} (for `smc sample`)"),
        keys: json!({ "name": name, "states": [], "observations": ["y"] }),
        priors: priors.iter().map(ToString::to_string).collect(),
        parameters,
    };
    let priors = &[
        "intercept ~ Normal(0, intercept_sd)",
        "each slope ~ Normal(0, prior_sd)",
    ];
    all.push(bayesian(
        "logistic",
        priors,
        described(models::logistic(&["x"])?.parameters()),
    ));
    let priors = &[
        "mu ~ Normal(mu_mean, mu_sd), sorted",
        "v ~ InverseGamma(v_shape, v_scale)",
        "w ~ Dirichlet(concentration)",
    ];
    let options =
        MIXTURE_OPTIONS.map(|(name, default, range)| (name.to_owned(), default, range.to_owned()));
    all.push(bayesian(
        "mixture",
        priors,
        [
            options.to_vec(),
            described(models::mixture(1)?.parameters()),
        ]
        .concat(),
    ));
    Ok(all)
}
