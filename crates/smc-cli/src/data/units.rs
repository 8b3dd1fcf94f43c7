//! `--unit`: the files of a panel, and its messages restated in terms of them.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use smc::data::{Dataset, PanelData, PanelReader, Reader};
use smc::{Error, Panel, StateSpaceModel, Warning};

use super::model_files::located;
use super::{DataOptions, FilesRead, ModelFiles, Observations, with_advice};
use crate::failure::{Failure, Result};
use crate::ranks::remark;
use crate::settings::given;

#[derive(clap::Args)]
pub struct UnitOptions {
    /// Reads a panel, whose units this column names, in every file that has it
    #[arg(
        id = "unit",
        long = "unit",
        value_name = "COLUMN",
        help_heading = "Panels"
    )]
    pub column: Option<String>,
    /// The parameters that each unit has its own estimate of; the others are shared
    #[arg(
        long,
        value_name = "NAME,..",
        value_delimiter = ',',
        requires = "unit",
        help_heading = "Panels"
    )]
    specific: Vec<String>,
    /// The weights of the model's sums over the units: the columns from, to and weight, or a square table
    #[arg(
        long,
        value_name = "FILE.csv",
        requires = "unit",
        help_heading = "Panels"
    )]
    pub(super) coupling: Option<PathBuf>,
    /// The column that names the block of each coupled unit (default: a block for each)
    #[arg(
        long,
        value_name = "COLUMN",
        requires = "coupling",
        help_heading = "Panels"
    )]
    blocks: Option<String>,
}

impl UnitOptions {
    pub const IDS: [&str; 4] = ["unit", "specific", "coupling", "blocks"];
}

/// A panel that remembers where in its files each unit's rows stand.
pub struct Units {
    pub column: String,
    pub panel: Panel,
    /// Empty if only the units' names were read.
    pub data: Vec<Observations>,
    pub warnings: Vec<String>,
    notes: Vec<String>,
}

impl ModelFiles {
    /// The panel of `--unit`, with whatever `read` takes from the file of `data`. The parameters that are
    /// `overridden` keep the model's values.
    pub fn read_units(
        &self,
        (model, overridden): (&StateSpaceModel, Vec<String>),
        data: &DataOptions,
        read: impl FnOnce(PanelReader, &StateSpaceModel) -> smc::Result<PanelData>,
    ) -> Result<Units> {
        let UnitOptions {
            column,
            specific,
            coupling,
            blocks,
        } = &self.units;
        let column = column.clone().expect("--unit is given");
        if model.structure().is_coupled != coupling.is_some() {
            return Err(Failure::usage(match coupling {
                Some(_) => "the model has no sum over the units, so it takes no --coupling",
                None => "the model sums over the units; name a file of the weights with --coupling",
            }));
        }
        specific
            .iter()
            .try_for_each(|name| model.parameter_index(name.trim()).map(drop))
            .map_err(Failure::usage)?;
        // Some file has each column of `--where`, and the data need not.
        let files = match self.parameter_file.is_some() || self.has_table() {
            true => FilesRead::everywhere(&data.reading),
            false => FilesRead::default(),
        };
        let other = |path: &Path| data.reading.apply(Reader::from_path(path), |_| true);
        let reader = PanelReader::new(&column, data.reader(model.observation_names(), &files)?);
        let reader = given(
            reader,
            self.table_for(model)?.map(other),
            PanelReader::covariate_table,
        );
        let reader = match self.parameter_file.as_deref() {
            Some(path) => reader.parameters_except(other(path), overridden),
            None => reader,
        };
        let reader = given(
            reader,
            coupling.as_deref().map(other),
            PanelReader::coupling,
        );
        let read = read(given(reader, blocks.as_deref(), PanelReader::blocks), model);
        let PanelData {
            panel,
            datasets,
            notes,
            warnings,
            ..
        } = read.map_err(|error| with_advice(error, data.is_standard_input()))?;
        let observed = |rows: &Dataset| rows.names().len() - model.covariate_names().len();
        let own = |rows: Dataset| {
            Observations::new(
                data.name(),
                rows.clone(),
                observed(&rows),
                data.log_returns,
                &files,
            )
        };
        let units = Units {
            panel: panel.specific(specific.iter().map(|name| name.trim())),
            data: datasets.into_iter().map(own).collect(),
            warnings: warnings
                .into_iter()
                .flat_map(|(file, warning)| located(&file, &[warning]))
                .collect(),
            column,
            notes,
        };
        units.notes.iter().for_each(|note| remark("note", note));
        units
            .warnings
            .iter()
            .for_each(|warning| remark("warning", warning));
        Ok(units)
    }
}

impl Units {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.panel.units().iter().map(smc::Unit::name)
    }

    /// Each unit's steps after its data: this many, or those that the `table` of their covariates has.
    pub fn look_ahead(
        &mut self,
        model: &StateSpaceModel,
        (steps, table): (Option<usize>, Option<&Path>),
        data: &DataOptions,
    ) -> Result<Vec<Dataset>> {
        let tables = table.map(|path| {
            let reader = data.reading.apply_to_data(
                Reader::from_path(path),
                &FilesRead::everywhere(&data.reading),
            );
            let read = PanelReader::new(&self.column, reader).read_covariates(model);
            read.map_err(|error| with_advice(error, false))
        });
        let (tables, mut futures) = (tables.transpose()?, Vec::new());
        for (name, data) in self.names().zip(&self.data) {
            let own = tables.as_ref().map(|tables| {
                tables
                    .panel
                    .position(name)
                    .map(|place| &tables.datasets[place])
            });
            let own = own.transpose().map_err(|_| {
                Failure::File(format!("the table of --future has no rows of `{name}`"))
            })?;
            futures.push(
                data.future(steps, own)
                    .map_err(|failure| failure.in_unit(name))?,
            );
        }
        (0..futures.len()).for_each(|unit| self.panel.set_future(unit, &futures[unit]));
        Ok(futures)
    }

    fn of(&self, unit: &str) -> Option<&Observations> {
        self.data.get(self.panel.position(unit).ok()?)
    }

    /// Restates an error about a unit's step or observation in terms of the file.
    pub fn locate(&self, error: Error) -> Failure {
        match error {
            Error::Unit { unit, cause, .. } if let Some(data) = self.of(&unit) => {
                crate::model::with_advice(*cause, data).in_unit(&unit)
            }
            other => other.into(),
        }
    }

    pub fn locate_warning(&self, warning: &Warning) -> String {
        match warning {
            Warning::OfUnit { unit, warning, .. } if let Some(data) = self.of(unit) => {
                format!("unit `{unit}`: {}", data.locate_warning(warning))
            }
            other => other.to_string(),
        }
    }

    /// The JSON keys that describe the data.
    pub fn keys(&self) -> Value {
        json!({
            "unit": self.column,
            "units": Vec::from_iter(self.names()),
            "specific": self.panel.specific_names(),
            "columns": self.data.first().map(Observations::names),
            "notes": self.notes,
        })
    }
}

impl fmt::Display for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths = self.panel.units().iter().map(|unit| unit.data().nrows());
        let [shortest, longest] =
            [lengths.clone().min(), lengths.clone().max()].map(Option::unwrap_or_default);
        write!(
            f,
            "{} units by {}, of {shortest}",
            lengths.len(),
            self.column
        )?;
        if longest > shortest {
            write!(f, " to {longest}")?;
        }
        f.write_str(" steps")
    }
}
