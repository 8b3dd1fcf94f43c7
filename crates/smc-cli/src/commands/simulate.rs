//! `smc simulate`

use std::io::{self, Write};
use std::{iter, num::NonZeroUsize, path::PathBuf};

use serde_json::json;
use smc::{Simulation, StateSpaceModel};

use crate::backend::BackendOptions;
use crate::failure::{Failure, Result};
use crate::model::ModelOptions;
use crate::output::{self, columns_by_name, exact, remark};

#[derive(clap::Args)]
pub struct Simulate {
    #[command(flatten)]
    pub(super) model: ModelOptions,
    /// The length of the series
    #[arg(long, value_name = "T")]
    steps: NonZeroUsize,
    /// Adds the states
    #[arg(long)]
    states: bool,
    /// Fixes the random numbers [default: a fresh one, which is reported]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    #[command(flatten)]
    backend: BackendOptions,
    /// Prints one JSON object instead of CSV
    #[arg(long, help_heading = "Results")]
    json: bool,
    /// Writes the CSV to a file instead of standard output
    #[arg(long, value_name = "FILE.csv", help_heading = "Results")]
    out: Option<PathBuf>,
}

impl Simulate {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let model = self.model.build()?;
        if !model.covariate_names().is_empty() {
            return Err(Failure::usage(format_args!(
                "the model needs {} at each step, which this command cannot supply; pass the values \
                 to the function `smc::simulate`",
                model.covariate_names().join(" and ")
            )));
        }
        let chosen = self.backend.choose_alone()?;
        let seed = self.seed.unwrap_or_else(smc::fresh_seed);
        if self.seed.is_none() && !self.json {
            remark("seed", seed);
        }
        let simulation = smc::simulate(&model, &chosen.engine, self.steps.get(), seed)?;

        match &self.out {
            Some(path) => output::to_file(path, |file| self.table(file, &model, &simulation))?,
            None if !self.json => self.table(out, &model, &simulation)?,
            None => {}
        }
        if !self.json {
            return Ok(());
        }
        let mut json = json!({
            "model": self.model.name(),
            "precision": self.backend.precision.to_string(),
            "seed": seed,
            "warnings": chosen.warnings,
            "steps": self.steps,
            "observations": columns_by_name(model.observation_names(), simulation.observations()),
        });
        if self.states {
            json["states"] = columns_by_name(model.state_names(), simulation.states());
        }
        output::json(out, &json)
    }

    fn table(
        &self,
        out: &mut dyn Write,
        model: &StateSpaceModel,
        simulation: &Simulation,
    ) -> io::Result<()> {
        let states = if self.states {
            model.state_names()
        } else {
            &[]
        };
        let header = [&["step".to_owned()], model.observation_names(), states].concat();
        let (observed, hidden) = (simulation.observations(), simulation.states());
        let rows = (0..self.steps.get()).map(|step| {
            let values = observed
                .row(step)
                .into_iter()
                .chain(hidden.row(step).into_iter().take(states.len()));
            iter::once((step + 1).to_string())
                .chain(values.copied().map(exact))
                .collect()
        });
        output::csv(out, iter::once(header).chain(rows))
    }
}
