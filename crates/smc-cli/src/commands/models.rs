//! `smc models`

use std::io::Write;

use serde_json::{Value, json};
use smc::{Parameter, models};

use crate::failure::Result;
use crate::model::MIXTURE_OPTIONS;
use crate::output::{self, exact};

#[derive(clap::Args)]
pub struct Models {
    /// Prints one JSON list
    #[arg(long)]
    json: bool,
}

/// What is said of one model.
struct Entry {
    heading: String,
    keys: Value,
    priors: Vec<String>,
    /// Each one's name, default and range.
    parameters: Vec<(String, f64, String)>,
}

impl Models {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let all = entries()?;
        if self.json {
            return output::json(out, &all.into_iter().map(Entry::into_json).collect());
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

impl Entry {
    fn into_json(mut self) -> Value {
        let parameter =
            |(name, default, range)| json!({ "name": name, "default": default, "range": range });
        self.keys["parameters"] = self.parameters.into_iter().map(parameter).collect();
        self.keys["priors"] = json!(self.priors);
        self.keys
    }
}

fn entries() -> Result<Vec<Entry>> {
    let described = |parameters: &[Parameter]| {
        Vec::from_iter(
            parameters
                .iter()
                .map(|p| (p.name().to_owned(), p.value(), p.range().to_string())),
        )
    };
    let prior = |own: &Parameter| Some(format!("{} ~ {}", own.name(), own.prior()?));
    let mut all = Vec::new();
    for name in models::NAMES {
        let model = models::by_name(name)?;
        let (states, observed) = (model.state_names(), model.observation_names());
        all.push(Entry {
            heading: format!(
                "{name} (state {}; observes {})",
                states.join(", "),
                observed.join(", ")
            ),
            keys: json!({ "name": name, "states": states, "observations": observed }),
            priors: model.parameters().iter().filter_map(prior).collect(),
            parameters: described(model.parameters()),
        });
    }
    let bayesian = |name: &str, priors: &[&str], parameters| Entry {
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
