//! Reads a panel from long files, which have a column that names each row's unit.

use std::collections::{BTreeMap, BTreeSet};

use ndarray::Array2;
use smc_core::{DataProblem, Result};
use smc_infer::{Panel, Unit};
use smc_model::{Parameter, StateSpaceModel};

use super::cell::shown;
use super::frame::RowOrigin;
use super::units::{UnitKey, UnitSheets, check_same_span, read_alike};
use super::{DataWarning, Dataset, Reader};

/// Reads a [`Panel`]. Its units are in the order of their names, whatever that of the rows.
///
/// ```
/// use smc::data::{PanelReader, Reader};
///
/// let file = "lake,year,level\nnorth,2001,3.1\nsouth,2001,5.0\nnorth,2002,2.9\nsouth,2003,5.6\n";
/// let reader = PanelReader::new("lake", Reader::from_stream("lakes.csv", file.as_bytes()));
/// let read = reader.read_for(&smc::models::local_level()?)?;
/// assert_eq!(read.panel.units()[1].data().nrows(), 3);
/// # Ok::<(), smc::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct PanelReader<'a> {
    column: String,
    data: Reader<'a>,
    table: Option<Reader<'a>>,
    parameters: Option<(Reader<'a>, Vec<String>)>,
    coupling: Option<Reader<'a>>,
    blocks: Option<String>,
}

/// A panel, and what reading its files has shown.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PanelData {
    /// The units, with all that the files give them.
    pub panel: Panel,
    /// Each unit's rows, with their dates and their lines.
    pub datasets: Vec<Dataset>,
    /// What was done to make it. Each starts with its file.
    pub notes: Vec<String>,
    /// Doubts, each with its file.
    pub warnings: Vec<(String, DataWarning)>,
}

/// What the files have given rise to: each file's remarks, and the units that each note is about.
#[derive(Default)]
struct Remarks {
    notes: BTreeMap<(String, String), Vec<String>>,
    warnings: Vec<(String, DataWarning)>,
}

impl Remarks {
    fn add(
        &mut self,
        unit: Option<&str>,
        RowOrigin {
            file,
            notes,
            warnings,
            ..
        }: &RowOrigin,
    ) {
        for note in notes {
            self.notes
                .entry((file.clone(), note.clone()))
                .or_default()
                .extend(unit.map(str::to_owned));
        }
        for warning in warnings
            .iter()
            .map(|warning| (file.clone(), warning.clone()))
        {
            // That is true of the unit, but not of its file.
            if warning.1 == DataWarning::AllMissing {
                let units = self.notes.entry((warning.0, warning.1.to_string()));
                units.or_default().extend(unit.map(str::to_owned));
            } else if self.warnings.len() < MOST_REMARKS && !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    fn notes(&self, all: usize) -> Vec<String> {
        let text = |((file, note), units): (&(String, String), &Vec<String>)| match &units[..] {
            _ if [0, all].contains(&units.len()) => format!("{file}: {note}"),
            [unit] => format!("{file}: in `{}`, {note}", shown(unit)),
            _ => format!(
                "{file}: in `{}` and {} more, {note}",
                shown(&units[0]),
                units.len() - 1
            ),
        };
        let more = (self.notes.len() > MOST_REMARKS)
            .then(|| format!("there are {} more notes", self.notes.len() - MOST_REMARKS));
        self.notes
            .iter()
            .take(MOST_REMARKS)
            .map(text)
            .chain(more)
            .collect()
    }
}

const MOST_REMARKS: usize = 12;

impl<'a> PanelReader<'a> {
    /// `column` names each row's unit, in the data and in any other file that has it.
    pub fn new(column: &str, data: Reader<'a>) -> Self {
        Self {
            column: column.to_owned(),
            data,
            table: None,
            parameters: None,
            coupling: None,
            blocks: None,
        }
    }

    /// Each unit's [covariate table](Reader::read_covariate_table), or one for all if it has no such column.
    pub fn covariate_table(self, table: Reader<'a>) -> Self {
        Self {
            table: Some(table),
            ..self
        }
    }

    /// Each unit's [parameters](Reader::read_parameters), or the same for all if it has no such column.
    pub fn parameters(self, parameters: Reader<'a>) -> Self {
        self.parameters_except(parameters, Vec::new())
    }

    /// Passes over the `overridden` parameters.
    #[doc(hidden)]
    pub fn parameters_except(self, parameters: Reader<'a>, overridden: Vec<String>) -> Self {
        Self {
            parameters: Some((parameters, overridden)),
            ..self
        }
    }

    /// The [coupling](Panel::coupled): a list with the columns `from`, `to` and `weight`, or a square table with the
    /// units' names above and beside it. A row of the table has the weights in that unit's sum.
    pub fn coupling(self, coupling: Reader<'a>) -> Self {
        Self {
            coupling: Some(coupling),
            ..self
        }
    }

    /// The column of the data that names each unit's [block](Panel::blocks).
    pub fn blocks(self, column: &str) -> Self {
        Self {
            blocks: Some(column.to_owned()),
            ..self
        }
    }

    /// Reads each unit's observations, covariates and time.
    ///
    /// # Errors
    /// As for [`Reader::read_for`], in an [`Error::Unit`](crate::Error::Unit); or if another file lacks a unit.
    pub fn read_for(self, model: &StateSpaceModel) -> Result<PanelData> {
        self.read(model, |reader, model| reader.read_for(model))
    }

    /// Reads each unit's covariates and time alone, for a simulation or a forecast.
    pub fn read_covariates(self, model: &StateSpaceModel) -> Result<PanelData> {
        self.read(model, |reader, model| reader.read_covariates(model))
    }

    /// Takes only the units' names from the data, and gives each this many steps to simulate.
    pub fn read_names(mut self, model: &StateSpaceModel, steps: usize) -> Result<PanelData> {
        let units = self
            .data
            .sheet(std::slice::from_ref(&self.column), false)?
            .by_unit(&self.column)?;
        smc_core::memory::check_host(64 * units.len() as u128 * steps as u128)?;
        let rows = Array2::<f64>::zeros((steps, 0));
        self.complete(model, units, |_, units, _| {
            Ok((Vec::new(), vec![rows.clone(); units.len()]))
        })
    }

    fn read(
        mut self,
        model: &StateSpaceModel,
        read: impl Fn(Reader, &StateSpaceModel) -> Result<Dataset>,
    ) -> Result<PanelData> {
        let wanted = [
            model.observation_names(),
            model.covariate_names(),
            std::slice::from_ref(&self.column),
        ]
        .concat();
        let units = self.data.sheet(&wanted, false)?.by_unit(&self.column)?;
        self.complete(model, units, |reader, units, model| {
            let timing = model.layout().timing;
            let datasets = read_alike(reader, units, timing.covariate.is_some(), |reader| {
                read(reader, model)
            })?;
            let rows = datasets
                .iter()
                .map(|data| data.values().to_owned())
                .collect();
            Ok((datasets, rows))
        })
    }

    fn complete(
        mut self,
        model: &StateSpaceModel,
        mut sheets: UnitSheets,
        read: impl FnOnce(
            &Reader,
            &UnitSheets,
            &StateSpaceModel,
        ) -> Result<(Vec<Dataset>, Vec<Array2<f64>>)>,
    ) -> Result<PanelData> {
        let (mut remarks, mut model) = (Remarks::default(), model.clone());
        let label = |column: &String| {
            sheets
                .values_mut()
                .map(|(name, sheet)| {
                    sheet
                        .take_label(column)
                        .map_err(|error| error.in_unit(name))
                })
                .collect()
        };
        let blocks: Option<Vec<UnitKey>> = self.blocks.as_ref().map(label).transpose()?;
        let wanted = [model.interpolated_names(), model.covariate_names()].concat();
        let read_table = |reader: Reader| reader.read_covariate_table(&model);
        let tables = self
            .table
            .take()
            .map(|file| self.of_each(file, wanted, &sheets, read_table))
            .transpose()?
            .unwrap_or_default();
        // The data's times are checked against a table's.
        tables
            .first()
            .map_or(Ok(()), |table| model.set_covariate_table(table))?;
        let (file, overridden) = self.parameters.take().unzip();
        let overridden = Vec::from_iter(overridden.iter().flatten().map(String::as_str));
        let wanted = model
            .parameters()
            .iter()
            .map(Parameter::name)
            .chain(["name", "value"])
            .map(str::to_owned)
            .collect();
        let read_values = |reader: Reader| reader.read_parameters_except(&model, &overridden);
        let values = file
            .map(|file| self.of_each(file, wanted, &sheets, read_values))
            .transpose()?
            .unwrap_or_default();
        let (datasets, rows) = read(&self.data, &sheets, &model)?;

        let mut units = Vec::new();
        for (place, ((name, _), rows)) in sheets.values().zip(rows).enumerate() {
            let mut unit = Unit::new(name, &rows);
            if let Some(table) = tables.get(place) {
                remarks.add(Some(name), &table.provenance);
                unit = unit.covariate_table(table);
            }
            if let Some(values) = values.get(place) {
                remarks.add(Some(name), &values.provenance);
                unit = values
                    .values()
                    .iter()
                    .fold(unit, |unit, (name, value)| unit.set(name, *value));
            }
            datasets
                .get(place)
                .into_iter()
                .for_each(|data| remarks.add(Some(name), &data.provenance));
            units.push(unit);
        }
        let mut panel = Panel::new(units)?;
        if let Some(file) = self.coupling {
            check_same_span(&sheets, &datasets)?;
            let places = BTreeMap::from_iter(sheets.keys().cloned().zip(0..));
            let (coupling, provenance) =
                file.read_coupling(&places, !self.data.chosen.is_empty())?;
            remarks.add(None, &provenance);
            panel = panel.coupled(coupling)?;
        }
        if let Some(labels) = blocks {
            let distinct = Vec::from_iter(BTreeSet::from_iter(&labels));
            panel = panel.blocks(labels.iter().map(|label| distinct.binary_search(&label)))?;
        }
        Ok(PanelData {
            notes: remarks.notes(sheets.len()),
            warnings: remarks.warnings,
            panel,
            datasets,
        })
    }

    /// What another file gives each of the data's units.
    fn of_each<T: Clone>(
        &self,
        mut file: Reader,
        mut wanted: Vec<String>,
        units: &UnitSheets,
        read: impl Fn(Reader) -> Result<T>,
    ) -> Result<Vec<T>> {
        wanted.push(self.column.clone());
        let sheet = file.sheet(&wanted, false)?;
        if !sheet.has_column(&self.column) {
            return Ok(vec![read(file.of_sheet(&sheet))?; units.len()]);
        }
        let provenance = sheet.provenance.clone();
        let own = sheet.by_unit(&self.column)?;
        let of_unit = |(key, (name, _)): (&UnitKey, &(String, _))| {
            let lacking = || {
                provenance.error(
                    None,
                    DataProblem::Empty,
                    format!("no row has this `{}`", self.column),
                )
            };
            (own.get(key).ok_or_else(lacking))
                .and_then(|(_, sheet)| read(file.of_sheet(sheet)))
                .map_err(|error| error.in_unit(name))
        };
        units.iter().map(of_unit).collect()
    }
}
