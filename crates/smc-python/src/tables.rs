//! Python's tables, which are all files' bytes by now, so that the command's reader applies its rules to them.

use std::io::Cursor;
use std::sync::Arc;

use serde::Deserialize;
use smc::data::{DataWarning, Dataset, Model, Reader};
use smc::ndarray::Array2;
use smc::{Error, Result};

use crate::value::{Value, record};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub name: String,
    file: usize,
    columns: Option<Vec<String>>,
    covariates: Option<Vec<String>>,
    time: Option<String>,
    step: Option<String>,
    missing: Option<Vec<String>>,
    decimal: Option<String>,
    log_returns: Option<bool>,
    fill_check: Option<bool>,
    /// Each column and value by which rows are chosen, and whether the table must have that column.
    chosen: Vec<(String, String, bool)>,
}

/// The place of a file of little-endian f64s, row by row, and the number of columns.
#[derive(Deserialize)]
pub struct Matrix(usize, usize);

/// A job's files, and what reading them has shown.
pub struct Files {
    files: Vec<Arc<[u8]>>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Files {
    pub fn new(files: Vec<Arc<[u8]>>) -> Self {
        Self {
            files,
            notes: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn get(&self, place: usize) -> Result<Arc<[u8]>> {
        self.files
            .get(place)
            .cloned()
            .ok_or_else(|| Error::setting("request", "a file is not attached"))
    }

    pub fn matrix(&self, &Matrix(file, columns): &Matrix) -> Result<Array2<f64>> {
        let numbers = Vec::from_iter(
            self.get(file)?
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f64::from_le_bytes),
        );
        Array2::from_shape_vec((numbers.len() / columns.max(1), columns), numbers)
            .map_err(|error| Error::setting("draws", error.to_string()))
    }

    pub fn reader(&self, table: &Table) -> Result<Reader<'static>> {
        let mut reader = Reader::from_stream(&table.name, Cursor::new(self.get(table.file)?))
            .columns(table.columns.iter().flatten())
            .missing(table.missing.iter().flatten())
            .log_returns(table.log_returns.unwrap_or(false))
            .fill_check(table.fill_check.unwrap_or(true));
        reader = table.covariates.iter().fold(reader, Reader::covariates);
        reader = table.time.as_deref().into_iter().fold(reader, Reader::time);
        reader = table
            .step
            .as_deref()
            .map(str::parse)
            .transpose()?
            .into_iter()
            .fold(reader, Reader::step);
        reader = table
            .decimal
            .as_deref()
            .map(str::parse)
            .transpose()?
            .into_iter()
            .fold(reader, Reader::decimal_mark);
        Ok(table.chosen.iter().fold(
            reader,
            |reader, (column, value, is_needed)| match is_needed {
                true => reader.rows_where(column, value),
                false => reader.rows_where_present(column, value),
            },
        ))
    }

    pub fn read(
        &mut self,
        table: &Table,
        read: impl FnOnce(Reader) -> Result<Dataset>,
    ) -> Result<Dataset> {
        let data = read(self.reader(table)?)?;
        self.remark(&table.name, data.notes(), data.warnings());
        Ok(data)
    }

    /// Reads a model's data, and notes any column that stands in for one of its `observed` names.
    pub fn read_for(
        &mut self,
        table: &Table,
        model: &impl Model,
        observed: &[String],
    ) -> Result<Dataset> {
        let data = self.read(table, |reader| reader.read_for(model))?;
        let others = observed
            .iter()
            .zip(data.names())
            .filter(|(name, column)| table.columns.is_none() && !name.eq_ignore_ascii_case(column));
        self.notes.extend(others.map(|(name, column)| {
            format!(
                "{}: `{name}` is read from the column `{column}`",
                table.name
            )
        }));
        Ok(data)
    }

    pub fn remark(&mut self, file: &str, notes: &[String], warnings: &[DataWarning]) {
        self.notes
            .extend(notes.iter().map(|note| format!("{file}: {note}")));
        let joint = |warning: &DataWarning| if warning.line().is_some() { ',' } else { ':' };
        self.warnings.extend(
            warnings
                .iter()
                .map(|warning| format!("{file}{} {warning}", joint(warning))),
        );
    }
}

/// The fields of Python's `Dataset`.
pub fn describe(data: &Dataset) -> Value {
    let labels: Option<Vec<String>> = (0..data.values().nrows())
        .map(|row| data.iso_label(row))
        .collect();
    record! {
        values: data.values(),
        names: data.names(),
        label_name: data.label_name(),
        labels: labels.as_deref(),
        last_label: data.values().nrows().checked_sub(1).and_then(|last| data.label(last)),
    }
}
