//! `smc models`

use std::io::Write;

use serde_json::{Value, json};
use smc::{StateSpaceModel, models};

use crate::failure::Result;
use crate::output::{self, exact};

#[derive(clap::Args)]
pub struct Models {
    /// Prints one JSON list
    #[arg(long)]
    json: bool,
}

impl Models {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let all = models::NAMES
            .iter()
            .map(|&name| Ok((name, models::by_name(name)?)));
        let all: Vec<_> = all.collect::<Result<_>>()?;
        if self.json {
            return output::json(
                out,
                &all.iter().map(|(name, model)| json(name, model)).collect(),
            );
        }
        for (name, model) in &all {
            let [states, observed] =
                [model.state_names(), model.observation_names()].map(|names| names.join(", "));
            writeln!(out, "{name} (state {states}; observes {observed})")?;
            for parameter in model.parameters() {
                let (name, default) = (parameter.name(), exact(parameter.value()));
                writeln!(out, "  {name:<17} {default:<19} {}", parameter.range())?;
            }
        }
        Ok(())
    }
}

fn json(name: &str, model: &StateSpaceModel) -> Value {
    let parameters = model.parameters().iter().map(|parameter| {
        json!({
            "name": parameter.name(),
            "default": parameter.value(),
            "range": parameter.range().to_string(),
        })
    });
    json!({
        "name": name,
        "states": model.state_names(),
        "observations": model.observation_names(),
        "parameters": parameters.collect::<Value>(),
    })
}
