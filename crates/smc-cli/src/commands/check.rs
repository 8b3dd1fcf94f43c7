//! `smc check`

use std::{io::Write, time::Instant};

use serde_json::{Value, json};
use smc::options::fraction;
use smc::{Check, Comparison, FilterSettings, ParticleFilter};

use crate::backend::BackendOptions;
use crate::data::DataOptions;
use crate::data::UnitOptions;
use crate::failure::{Failure, Result};
use crate::model::ModelOptions;
use crate::output;
use crate::settings::without;

#[derive(clap::Args)]
#[command(mut_args(without(UnitOptions::IDS)))]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("replicates", |option| option.default_value(Check::DEFAULT_REPLICATES.to_string())
    .help("Runs on each side, where the device does not promise the same bits")))]
#[command(mut_args(without(["quantiles", "predictions", "checks", "forecast"])))]
pub struct CheckCommand {
    #[command(flatten)]
    pub(super) model: ModelOptions,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    settings: FilterSettings,
    /// The chance that those runs are said to disagree though nothing is wrong
    #[arg(long, value_name = "P", default_value_t = Check::DEFAULT_ERROR_RATE, value_parser = fraction)]
    error_rate: f64,
    #[command(flatten)]
    backend: BackendOptions,
    /// Prints one JSON object
    #[arg(long, help_heading = "Results")]
    json: bool,
}

impl CheckCommand {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let (model, files) = self
            .model
            .build(&self.data.reading, Some(&self.data.data))?;
        let (device, mut warnings) = self.backend.choose_device()?;
        let data = self.data.read(&model, &files)?;
        data.remark();
        let model = self.model.for_data(model, &data)?;
        warnings.extend(data.warnings.iter().cloned());

        let started = Instant::now();
        let check = Check::new()
            .replicates(
                self.settings
                    .replicates
                    .unwrap_or(Check::DEFAULT_REPLICATES),
            )
            .error_rate(self.error_rate);
        let seed = self.settings.seed.unwrap_or_else(smc::fresh_seed);
        let filter = ParticleFilter::new(&model)
            .settings(self.settings.clone())
            .replicates(1)
            .seed(seed);
        let comparison = check.filter(&filter, &self.backend.cpu()?, &device, &data.values);
        let comparison = comparison.map_err(|error| data.locate(error))?;

        let backend = device.info();
        let printed = if self.json {
            let particles = (self.settings.particles).unwrap_or(ParticleFilter::DEFAULT_PARTICLES);
            let mut json = output::run_keys(&backend, particles, seed, warnings);
            json["seconds"] = started.elapsed().as_secs_f64().into();
            json["steps"] = data.values.nrows().into();
            json["agree"] = comparison.agrees().into();
            describe(&comparison, &mut json);
            output::json(out, &json)
        } else {
            let (name, precision) = (backend.name, backend.precision);
            let text = writeln!(
                out,
                "cpu against {name}, {precision}, seed {seed}\n{comparison}"
            );
            text.map_err(Failure::from)
        };
        if comparison.agrees() {
            printed
        } else {
            Err(Failure::Disagreement)
        }
    }
}

fn describe(comparison: &Comparison, json: &mut Value) {
    json["result"] = match comparison {
        Comparison::Different(first) => {
            json["difference"] = json!({
                "step": first.step + 1,
                "particle": first.particle,
                "component": first.component,
                "cpu": first.reference,
                "device": first.candidate,
            });
            "different"
        }
        Comparison::Statistical(test) => {
            json["test"] = json!({
                "p_value": test.p_value,
                "error_rate": test.error_rate,
                "replicates": test.replicates[0],
                "quantity": test.quantity,
                "step": test.step + 1,
                "cpu": test.reference,
                "device": test.candidate,
            });
            if comparison.agrees() {
                "consistent"
            } else {
                "inconsistent"
            }
        }
        _ => "identical",
    }
    .into();
}
