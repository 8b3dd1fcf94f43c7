//! `smc simulate --unit`

use std::io::Write;

use serde_json::{Value, json};
use smc::Error;

use super::{Simulate, csv_rows};
use crate::data::{DataOptions, Observations, Steps, Units};
use crate::failure::{Failure, Result};
use crate::model;
use crate::output::{self, columns_by_name};
use crate::panel::refuse_with_units;
use crate::ranks::remark;

impl Simulate {
    pub(super) fn run_panel(&self, out: &mut dyn Write) -> Result<()> {
        refuse_with_units(&[
            ("--from", self.from.path().is_some()),
            (
                "paths and their summaries",
                self.path_count.is_some() || self.paths.wants_paths(),
            ),
            ("a scenario", self.scenario.is_given()),
        ])?;
        let model = self
            .model
            .build_shared(&self.reading, self.covariates.as_deref())?;
        let (units, chosen) = (self.units(&model)?, self.backend.choose_alone()?);
        let seed = self.seed.unwrap_or_else(smc::fresh_seed);
        if self.seed.is_none() && !self.json {
            remark("seed", seed);
        }
        let drawn = smc::simulate_panel(&model, &chosen.engine, &units.panel, seed).map_err(
            |mut error| {
                // The model counts its observations first, and the file has none.
                if let Error::Unit { cause, .. } = &mut error
                    && let Error::Observation { column, .. } = &mut **cause
                {
                    *column -= model.observation_names().len();
                }
                units.locate(error)
            },
        )?;
        let own = drawn.iter().zip(units.panel.units());
        let tables = Vec::from_iter(
            own.map(|(simulation, unit)| self.tables(&model, simulation, unit.data())),
        );
        let write = |file: &mut dyn Write| {
            let each =
                units
                    .names()
                    .zip(&tables)
                    .enumerate()
                    .flat_map(|(place, (name, tables))| {
                        let steps = Steps {
                            past: units.data.get(place).map(Observations::dataset),
                            future: None,
                        };
                        let labels =
                            std::iter::once(units.column.as_str()).chain(std::iter::repeat(name));
                        let rows = labels
                            .zip(csv_rows(tables, steps))
                            .skip(usize::from(place > 0));
                        rows.map(|(label, row)| [vec![label.to_owned()], row].concat())
                    });
            output::csv(file, each)
        };
        match &self.out {
            Some(path) => output::to_file(path, write)?,
            None if !self.json => write(out)?,
            None => {}
        }
        if !self.json {
            return Ok(());
        }
        let of_unit = |tables: &Vec<super::NamedTable>| {
            Value::from_iter(
                tables
                    .iter()
                    .map(|&(key, names, values)| (key, columns_by_name(names, values))),
            )
        };
        let mut json = json!({
            "model": self.model.name(),
            "parameters": model::as_json(model::shared_values(&units.panel.models(&model.clone().ignoring_data())?)),
            "precision": self.backend.precision.to_string(),
            "seed": seed,
            "warnings": ([&chosen.warnings[..], &units.warnings].concat()),
            "by_unit": Value::from_iter(units.names().zip(tables.iter().map(of_unit))),
        });
        output::add_keys(&mut json, &units.keys());
        output::json(out, &json)
    }

    /// Those of the covariates, or else of the parameters.
    fn units(&self, model: &smc::StateSpaceModel) -> Result<Units> {
        match (
            &self.covariates,
            self.steps,
            self.model.files.parameter_file.as_deref(),
        ) {
            (Some(file), ..) => {
                let file = DataOptions::of_covariates(file, &self.reading);
                self.model
                    .read_units(model, &file, |reader, model| reader.read_covariates(model))
            }
            (None, Some(steps), Some(file)) if model.covariate_names().is_empty() => {
                let file = DataOptions::of_covariates(file, &self.reading);
                self.model.read_units(model, &file, |reader, model| {
                    reader.read_names(model, steps.get())
                })
            }
            _ => Err(Failure::usage(
                "the units come from the file of --covariates, or with --steps from that of --parameters",
            )),
        }
    }
}
