//! A model's observations, read from a CSV file.

mod cases;
mod columns;
mod sheet;
#[cfg(test)]
mod tests;

use std::{fmt, path::PathBuf};

use ndarray::Array2;
use smc::{BayesModel, StateSpaceModel};

use crate::failure::{Failure, Result};
use sheet::Sheet;

#[derive(clap::Args)]
pub struct DataOptions {
    /// A CSV file with a header and one row for each time step
    #[arg(value_name = "DATA.csv")]
    pub data: PathBuf,
    /// The observed column; repeat for a vector [default: the only one that can be meant]
    #[arg(long = "column", value_name = "NAME")]
    columns: Vec<String>,
    /// Use 100 × the differences of the column's logarithm
    #[arg(long)]
    log_returns: bool,
}

/// Observations that remember where in their file they stand.
pub struct Observations {
    /// One row for each step. NaN is missing.
    pub values: Array2<f64>,
    pub warnings: Vec<String>,
    sheet: Sheet,
    /// Each step's row of the sheet.
    rows: Vec<usize>,
    columns: Vec<usize>,
    label: Option<usize>,
}

impl DataOptions {
    pub fn read(&self, model: &StateSpaceModel) -> Result<Observations> {
        self.check_count(model.observation_names())?;
        self.series(Sheet::read(&self.data)?, model)
    }

    /// The observations, then the covariates as they stand.
    #[allow(dead_code)]
    pub fn read_bayesian(&self, model: &BayesModel) -> Result<Observations> {
        let (observations, covariates) = (model.observation_names(), model.covariate_names());
        self.check_count(observations)?;
        self.select(Sheet::read(&self.data)?, observations, covariates, &[])
    }

    fn check_count(&self, observations: &[String]) -> Result<()> {
        if ![0, observations.len()].contains(&self.columns.len()) {
            return Err(Failure::usage(format_args!(
                "the model observes {}, so it takes {} --column, not {}",
                observations.join(" and "),
                observations.len(),
                self.columns.len(),
            )));
        }
        Ok(())
    }

    fn series(&self, sheet: Sheet, model: &StateSpaceModel) -> Result<Observations> {
        let (observations, covariates) = (model.observation_names(), model.covariate_names());
        self.select(sheet, observations, covariates, model.state_names())
    }

    fn select(
        &self,
        sheet: Sheet,
        observations: &[String],
        covariates: &[String],
        states: &[String],
    ) -> Result<Observations> {
        let given = covariates.iter().map(|name| columns::named(&sheet, name));
        let given = given.collect::<Result<Vec<_>>>()?;
        let mut columns = match &self.columns[..] {
            [] => columns::implied(&sheet, observations, states, &given)?,
            names => names
                .iter()
                .map(|name| columns::named(&sheet, name))
                .collect::<Result<_>>()?,
        };
        columns.extend(given);
        let mut series = Observations::new(sheet, columns)?;
        series.check_order();
        if self.log_returns {
            series.take_log_returns(observations.len())?;
        }
        series.check_presence(observations.len());
        Ok(series)
    }
}

impl Observations {
    fn new(sheet: Sheet, columns: Vec<usize>) -> Result<Self> {
        if let (Some(line), 1) = (sheet.blank_line, sheet.header.len()) {
            let reason =
                "a blank line may be a missing observation or nothing; write NA, or remove it";
            return Err(sheet.error_at(line, reason));
        }
        let label = columns::label(&sheet, &columns);
        // Where steps have dates, a row without even that is no step.
        let is_step = |row: &usize| label.is_none() || !sheet.is_empty_row(*row);
        let rows: Vec<_> = (0..sheet.rows()).filter(is_step).collect();
        let first_gap = (0..rows.len()).find(|&step| rows[step] != step);
        let skipped = sheet.blank_line.or(first_gap.map(|row| sheet.line(row)));
        let warnings = Vec::from_iter(skipped.map(|line| {
            format!(
                "{}: blank rows are not time steps; write NA for a missing observation",
                sheet.place(line)
            )
        }));

        let mut values = Array2::zeros((rows.len(), columns.len()));
        for ((step, component), value) in values.indexed_iter_mut() {
            *value = number(&sheet, rows[step], columns[component])?;
        }
        Ok(Self {
            values,
            warnings,
            sheet,
            rows,
            columns,
            label,
        })
    }

    /// Warns if this many first columns hold no number.
    fn check_presence(&mut self, observed: usize) {
        if self
            .values
            .slice(ndarray::s![.., ..observed])
            .iter()
            .all(|value| value.is_nan())
        {
            self.warnings
                .push("every observation is missing".to_owned());
        }
    }

    /// Warns of years, indices or ISO dates that end before they begin.
    fn check_order(&mut self) {
        let (Some(first), Some(last)) = (self.label(0), self.label(self.rows.len() - 1)) else {
            return;
        };
        let is_iso = |date: &str| date.find('-') == Some(4);
        let is_backwards = match (first.parse::<f64>(), last.parse::<f64>()) {
            (Ok(first), Ok(last)) => first > last,
            _ => is_iso(first) && is_iso(last) && first > last,
        };
        if is_backwards {
            self.warnings.push(format!(
                "the rows run backwards, from {first} to {last}, and are used in that order"
            ));
        }
    }

    /// A return belongs to the later of its two rows, and is missing if either price is.
    fn take_log_returns(&mut self, observed: usize) -> Result<()> {
        if let Some(((step, component), price)) = self
            .values
            .indexed_iter()
            .find(|((_, k), price)| *k < observed && **price <= 0.0)
        {
            return Err(self.error_in(
                step,
                component,
                format_args!("--log-returns needs a positive price, not {price}"),
            ));
        }
        if self.rows.len() < 2 {
            return Err(self.sheet.error("--log-returns needs at least two rows"));
        }
        self.rows.remove(0);
        let prices = &self.values;
        self.values = Array2::from_shape_fn(
            (self.rows.len(), self.columns.len()),
            |(step, component)| {
                if component >= observed {
                    return prices[[step + 1, component]];
                }
                100.0 * (prices[[step + 1, component]].ln() - prices[[step, component]].ln())
            },
        );
        Ok(())
    }

    /// The observed columns' headers.
    pub fn names(&self) -> Vec<&str> {
        self.columns
            .iter()
            .map(|&column| self.sheet.header[column].as_str())
            .collect()
    }

    /// The header of the column that dates the steps, if there is one.
    pub fn label_name(&self) -> Option<&str> {
        Some(&self.sheet.header[self.label?])
    }

    pub fn label(&self, step: usize) -> Option<&str> {
        Some(self.sheet.cell(self.rows[step], self.label?))
    }

    /// The file and line of a step.
    pub fn place(&self, step: usize) -> String {
        self.sheet.place(self.sheet.line(self.rows[step]))
    }

    /// Restates an error about a step or an observation in terms of the file.
    pub fn locate(&self, error: smc::Error) -> Failure {
        use smc::Error::{Collapse, Observation, Particle, Summary};
        match error {
            Observation {
                row,
                column,
                value,
                reason,
                ..
            } => self.error_in(row, column, format_args!("{value:?} {reason}")),
            Collapse { step, .. } | Particle { step, .. } | Summary { step, .. }
                if step < self.rows.len() =>
            {
                Failure::file(self.place(step), error)
            }
            other => other.into(),
        }
    }

    /// A warning about a step, with where in the file that is.
    pub fn locate_warning(&self, warning: &smc::Warning) -> String {
        match warning.step() {
            Some(step) => format!("{}: {warning}", self.place(step)),
            None => warning.to_string(),
        }
    }

    /// A failure of the file as a whole.
    pub fn error(&self, reason: impl fmt::Display) -> Failure {
        self.sheet.error(reason)
    }

    fn error_in(&self, step: usize, component: usize, reason: impl fmt::Display) -> Failure {
        self.sheet
            .error_in(self.rows[step], self.columns[component], reason)
    }
}

impl fmt::Display for Observations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} steps of {}",
            self.values.nrows(),
            self.names().join(" and ")
        )?;
        match self.values.iter().filter(|value| value.is_nan()).count() {
            0 => Ok(()),
            missing => write!(f, ", {missing} missing"),
        }
    }
}

fn is_missing(cell: &str) -> bool {
    ["", "NA", "NaN", "."]
        .iter()
        .any(|mark| cell.eq_ignore_ascii_case(mark))
}

fn number(sheet: &Sheet, row: usize, column: usize) -> Result<f64> {
    let cell = sheet.cell(row, column);
    match cell.parse::<f64>() {
        _ if is_missing(cell) => Ok(f64::NAN),
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err(sheet.error_in(row, column, format_args!("`{cell:.40}` is not finite"))),
        Err(_) => Err(sheet.error_in(row, column, format_args!(
            "`{cell:.40}` is not a number; use a decimal point, and NA for a missing observation"
        ))),
    }
}
