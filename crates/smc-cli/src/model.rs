//! The model that a command names, with its settings.

use smc::{Error, StateSpaceModel, models};

use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct ModelOptions {
    /// One of those that `smc models` lists
    #[arg(value_name = "MODEL")]
    pub model: String,
    /// Sets a parameter; repeatable
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, f64)>,
}

impl ModelOptions {
    pub fn build(&self) -> Result<StateSpaceModel> {
        // A name that does not exist is a wrong call; a value out of range fails the run.
        let classify = |error| match error {
            Error::Unknown { .. } => Failure::usage(error),
            _ => error.into(),
        };
        let mut model = models::by_name(&self.model).map_err(classify)?;
        for (name, value) in &self.settings {
            model.set(name, *value).map_err(classify)?;
        }
        Ok(model)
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
