//! A state-space model with its data: one series, or a panel.

use serde::Deserialize;
use smc::data::{Dataset, PanelData, PanelReader};
use smc::{Error, Result, StateSpaceModel};

use crate::model::ModelSpec;
use crate::tables::{Files, Table};

#[derive(Deserialize)]
pub struct Inputs {
    pub model: ModelSpec,
    pub data: Table,
    pub units: Option<Units>,
}

/// The command's options of these names.
#[derive(Deserialize)]
pub struct Units {
    unit: String,
    specific: Vec<String>,
    parameters: Option<Table>,
    covariate_table: Option<Table>,
    coupling: Option<Table>,
    blocks: Option<String>,
}

/// The steps after the data: so many, or those of a table of their covariates.
#[derive(Deserialize)]
pub struct Ahead {
    pub steps: Option<usize>,
    pub future: Option<Table>,
}

#[expect(clippy::large_enum_variant, reason = "a job has one")]
pub enum Data {
    Series(Dataset),
    Panel(PanelData),
}

impl Inputs {
    pub fn read(&self, files: &mut Files) -> Result<(StateSpaceModel, Data)> {
        let model = self.model.state_space(files)?;
        let data = match &self.units {
            None => Data::Series(files.read_for(&self.data, &model, model.observation_names())?),
            Some(units) => {
                Data::Panel(units.read(&self.data, files, |reader| reader.read_for(&model))?)
            }
        };
        Ok((model, data))
    }

    pub fn read_series(&self, files: &mut Files) -> Result<(StateSpaceModel, Dataset)> {
        match self.read(files)? {
            (model, Data::Series(data)) => Ok((model, data)),
            _ => Err(Error::setting(
                "unit",
                "this takes one series, so choose it with where=",
            )),
        }
    }
}

impl Units {
    pub fn read(
        &self,
        table: &Table,
        files: &mut Files,
        read: impl FnOnce(PanelReader) -> Result<PanelData>,
    ) -> Result<PanelData> {
        let other = |table: &Option<Table>| {
            table
                .as_ref()
                .map(|table| files.reader(table))
                .transpose()
                .map(Option::into_iter)
        };
        let mut reader = PanelReader::new(&self.unit, files.reader(table)?);
        reader = other(&self.parameters)?.fold(reader, PanelReader::parameters);
        reader = other(&self.covariate_table)?.fold(reader, PanelReader::covariate_table);
        reader = other(&self.coupling)?.fold(reader, PanelReader::coupling);
        let mut found = read(
            self.blocks
                .as_deref()
                .into_iter()
                .fold(reader, PanelReader::blocks),
        )?;
        found.panel = found.panel.specific(&self.specific);
        files.notes.extend_from_slice(&found.notes);
        found
            .warnings
            .iter()
            .for_each(|(file, warning)| files.remark(file, &[], std::slice::from_ref(warning)));
        Ok(found)
    }
}

impl Ahead {
    pub fn after(
        &self,
        data: &Dataset,
        model: &StateSpaceModel,
        files: &mut Files,
    ) -> Result<Dataset> {
        let table = self
            .future
            .as_ref()
            .map(|table| files.read(table, |reader| reader.read_covariates(model)))
            .transpose()?;
        self.given(data, table.as_ref())
    }

    /// Each unit's.
    pub fn after_units(
        &self,
        units: &Units,
        data: &PanelData,
        model: &StateSpaceModel,
        files: &Files,
    ) -> Result<Vec<Dataset>> {
        let read =
            |table| PanelReader::new(&units.unit, files.reader(table)?).read_covariates(model);
        let tables = self.future.as_ref().map(read).transpose()?;
        let of_unit = |(unit, data): (&smc::Unit, _)| {
            let table = tables.as_ref().map(|tables| {
                tables
                    .panel
                    .position(unit.name())
                    .map(|place| &tables.datasets[place])
            });
            self.given(data, table.transpose()?)
                .map_err(|error| error.in_unit(unit.name()))
        };
        data.panel
            .units()
            .iter()
            .zip(&data.datasets)
            .map(of_unit)
            .collect()
    }

    fn given(&self, data: &Dataset, table: Option<&Dataset>) -> Result<Dataset> {
        table.map_or_else(
            || data.future(self.steps.unwrap_or(0)),
            |table| data.future_from(table, self.steps),
        )
    }
}
