//! Fits and profiles, and what is done with a fit that has been saved.

use std::path::PathBuf;

use serde::Deserialize;
use smc::data::Dataset;
use smc::{FitSettings, Fitter, Result};

use super::Context;
use super::inputs::{Data, Inputs};
use crate::model::ModelSpec;
use crate::results;
use crate::tables::{self, Files, Table};
use crate::value::{Value, record};

#[derive(Deserialize)]
pub struct Fit {
    inputs: Inputs,
    settings: FitSettings,
    profiled: Option<String>,
}

/// A fit as Python holds it: the place of the bytes of its file.
#[derive(Deserialize)]
pub struct Held {
    model: ModelSpec,
    file: usize,
}

#[derive(Deserialize)]
pub enum Saved {
    Note(PathBuf),
    Load(ModelSpec, PathBuf),
    /// It has the command's options for reading the data.
    Save(Held, PathBuf, Vec<String>),
    Update(Held, Table, Option<u64>),
}

impl Held {
    pub fn open(&self, files: &mut Files) -> Result<smc::Fit> {
        smc::Fit::from_bytes(&files.get(self.file)?, &self.model.state_space(files)?)
    }
}

/// A fit of one series keeps its rows' dates, as the command's does.
fn describe(mut fit: smc::Fit, data: Option<&Dataset>) -> Result<Value> {
    if let Some(data) = data {
        let labels = (0..data.values().nrows()).map(|step| data.label(step).map(str::to_owned));
        fit.set_labels(data.label_name().map(str::to_owned).zip(labels.collect()));
    }
    Ok(record! { fit: results::fit(&fit)?, data: data.map(tables::describe) })
}

impl Fit {
    pub(super) fn run(self, context: &mut Context) -> Result<Value> {
        let ((model, data), engine, watch) = (
            self.inputs.read(&mut context.files)?,
            context.engine()?,
            context.watch.callback(),
        );
        let fitter = context.saving(
            Fitter::new(&model).settings(self.settings),
            Fitter::checkpoint,
        )?;
        let series = match &data {
            Data::Series(data) => Some(data),
            Data::Panel(_) => None,
        };
        let locate = |error| {
            series
                .into_iter()
                .fold(error, |error, data| data.locate(error))
        };
        let Some(name) = &self.profiled else {
            let fit = match &data {
                Data::Series(data) => fitter.run_with(&engine, data, watch),
                Data::Panel(data) => fitter.run_panel_with(&engine, &data.panel, watch),
            };
            return describe(fit.map_err(locate)?, series);
        };
        let profile = match &data {
            Data::Series(data) => fitter.profile_with(name, &engine, data, watch),
            Data::Panel(data) => fitter.profile_panel_with(name, &engine, &data.panel, watch),
        };
        let profile = profile.map_err(locate)?;
        Ok(record! { profile: results::profile(&profile), fit: describe(profile.fit, series)? })
    }
}

impl Saved {
    pub(super) fn run(self, context: &mut Context) -> Result<Value> {
        match self {
            Self::Note(path) => Ok(smc::Fit::saved_note(&path).into()),
            Self::Load(model, path) => {
                let fit = smc::Fit::load(&path, &model.state_space(&mut context.files)?)?;
                let (model, (label_name, labels)) = (fit.model(), fit.labels().unzip());
                let names = [model.observation_names(), model.covariate_names()].concat();
                let data = record! { values: fit.data(), names: &names[..], label_name: label_name, labels: labels };
                Ok(record! { fit: results::fit(&fit)?, data: data })
            }
            Self::Save(held, path, options) => {
                let mut fit = held.open(&mut context.files)?;
                fit.set_note(serde_json::Value::from(options).to_string());
                fit.save(path).map(|()| Value::None)
            }
            Self::Update(held, table, seed) => {
                let fit = held.open(&mut context.files)?;
                let data = context
                    .files
                    .read(&table, |reader| reader.read_for(fit.model()))?;
                context
                    .files
                    .notes
                    .extend(fit.revision(&data)?.map(|revision| revision.to_string()));
                let updated =
                    fit.update_with(&context.engine()?, &data, seed, context.watch.callback());
                describe(updated.map_err(|error| data.locate(error))?, Some(&data))
            }
        }
    }
}
