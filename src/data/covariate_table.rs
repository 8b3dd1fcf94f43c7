//! Reads covariates that have times of their own.

use ndarray::Axis;
use smc_core::{DataProblem, Error, Result};
use smc_model::{StateSpaceModel, calendar::Timing};

use super::reader::{check_count, check_distinct};
use super::{Dataset, Reader, columns, series, time};

impl Reader<'_> {
    /// Reads the table that the model interpolates, for
    /// [`set_covariate_table`](StateSpaceModel::set_covariate_table): the times, then each covariate.
    ///
    /// The times are in the column that [`time`](Self::time) names, or else in the one named as the
    /// model's time is, or else in the one that holds times. [`columns`](Self::columns) names the
    /// covariates, where the file does not call them as the model does.
    pub fn read_covariate_table(mut self, model: &StateSpaceModel) -> Result<Dataset> {
        let (layout, needed) = (model.layout(), model.interpolated_names());
        let Some(clock) = layout.timing.covariate.filter(|_| !needed.is_empty()) else {
            return Err(Error::setting(
                "covariate table",
                "the model interpolates no covariate",
            ));
        };
        check_count("columns", &self.columns, needed)?;
        let names = if self.columns.is_empty() {
            needed.to_vec()
        } else {
            self.columns.clone()
        };
        let clock = &layout.covariate_names[clock];
        let sheet = self.sheet(&[&names[..], std::slice::from_ref(clock)].concat(), false)?;
        let mut frame = sheet.into_frame(self.mark)?;
        if self.options.time.is_none() {
            time::join(&mut frame, &names);
        }
        let mut columns = frame.all_named(&names)?;
        let times =
            match &self.options.time {
                Some(name) => frame.named(name)?,
                None => frame.named(clock).or_else(|error| {
                    match columns::label(&frame, &columns, &[]) {
                        Some((column, true)) => Ok(column),
                        _ => Err(error),
                    }
                })?,
            };
        columns.push(time::whole(&frame, times));
        check_distinct(&frame, &columns)?;
        // The table's times need not be even, whatever the step of the data.
        (self.options.step, self.options.log_returns) = (None, false);
        let timing = Timing {
            covariate: Some(0),
            takes_dates: layout.timing.takes_dates,
            is_in_years: layout.timing.is_in_years,
            ..Timing::default()
        };
        let mut table = series::make(frame, &columns, names.len(), Some(timing), &self.options)?;
        let order = Vec::from_iter([names.len()].into_iter().chain(0..names.len()));
        table.values = table.values.select(Axis(1), &order);
        table.names.rotate_right(1);
        table.dates.iter_mut().for_each(|(column, _)| *column = 0);
        check_times(&table)?;
        note_gaps(&mut table).map(|()| table)
    }
}

fn check_times(table: &Dataset) -> Result<()> {
    let times = table.values.column(0);
    let Some(row) = (1..times.len()).find(|&row| times[row - 1] == times[row]) else {
        return Ok(());
    };
    let [first, second] = [row - 1, row].map(|row| table.lines[row].unwrap_or(0));
    let reason =
        format!("this time is that of line {first} too; a table has one row for each time");
    let (file, name) = (&table.provenance.file, Some(table.names[0].as_str()));
    Err(Error::data(
        file,
        Some(second),
        name,
        DataProblem::Row,
        reason,
    ))
}

fn note_gaps(table: &mut Dataset) -> Result<()> {
    for column in 1..table.values.ncols() {
        let gaps = table
            .values
            .column(column)
            .iter()
            .filter(|value| value.is_nan())
            .count();
        if gaps == table.values.nrows() {
            return Err(table.error(None, column, "the covariate has no value"));
        } else if gaps > 0 {
            let (name, rows) = (&table.names[column], table.values.nrows());
            let note = format!(
                "`{name}` is missing in {gaps} of {rows} rows, and is interpolated between the others"
            );
            table.provenance.notes.push(note);
        }
    }
    Ok(())
}
