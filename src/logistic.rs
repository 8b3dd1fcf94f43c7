//! Which columns of a file are the response and the covariates of the logistic model.

use smc_core::{Error, Result};

use crate::data::cell::{is_among, shown};
use crate::data::frame::{ColumnKind, DataFrame, TypedColumn};
use crate::data::reader::{check_count, check_distinct};
use crate::data::{DataWarning, Dataset, Reader, columns, series};

/// Fewer different whole numbers than this may rise by chance.
const FEWEST_RISING: usize = 10;

impl Reader<'_> {
    /// Reads the data of [`models::logistic`](crate::models::logistic): a response, then
    /// covariates that are centred and divided by their sample sd.
    ///
    /// By default the response is the only column of 0s and 1s, or of true and false, and the
    /// covariates are the other columns, but for any that name the rows.
    pub fn read_logistic(mut self) -> Result<Dataset> {
        if self.options.log_returns {
            return Err(Error::setting(
                "log returns",
                "they do not apply to a 0/1 response",
            ));
        }
        check_count("columns", &self.columns, &["a response".to_owned()])?;
        let mut frame = self.sheet(&[], false)?.into_frame(self.mark)?;
        let mut others = Vec::from_iter(0..frame.columns.len());
        let chosen = frame.all_named(self.chosen.iter().map(|(name, _)| name))?;
        let named = self
            .covariates
            .as_ref()
            .map(|names| frame.all_named(names))
            .transpose()?;
        others.retain(|k| {
            !chosen.contains(k) && !named.as_ref().is_some_and(|named| named.contains(k))
        });
        let response = match self.columns.first() {
            Some(name) => frame.named(name)?,
            None => only_binary(&frame, &others)?,
        };
        others.retain(|&k| k != response && !columns::is_padding(&frame, k));
        let covariates = named.unwrap_or_else(|| without_identifiers(&mut frame, others));
        let columns = [vec![response], covariates].concat();
        check_distinct(&frame, &columns)?;
        let mut data = series::make(frame, &columns, 1, None, &self.options)?;
        (1..data.names().len()).try_for_each(|column| standardise(&mut data, column))?;
        Ok(data)
    }
}

/// The response, where only one of the `candidates` can be it.
fn only_binary(frame: &DataFrame, candidates: &[usize]) -> Result<usize> {
    let is_binary = |&&k: &&usize| {
        let column = &frame.columns[k];
        // A cell that is no number at all gets its own message later.
        let readable = || {
            column
                .cells
                .iter()
                .filter_map(|cell| cell.parse().ok())
                .collect()
        };
        let mut values: Vec<f64> = column.numbers.clone().unwrap_or_else(|_| readable());
        values.retain(|value| !value.is_nan());
        !values.is_empty() && values.iter().all(|value| [0.0, 1.0].contains(value))
    };
    match Vec::from_iter(candidates.iter().filter(is_binary))[..] {
        [&only] => Ok(only),
        _ => Err(columns::unclear(frame, "the 0/1 response")),
    }
}

/// The candidates that do not name the rows, with a warning for each column left out.
fn without_identifiers(frame: &mut DataFrame, mut candidates: Vec<usize>) -> Vec<usize> {
    let is_alone = candidates.len() == 1;
    candidates.retain(|&k| {
        let column = &frame.columns[k];
        let is_identifier = columns::names_rows(frame, k)
            || has_identifiers_name(&column.name)
            || !is_alone && holds_identifiers(column, k == 0);
        if is_identifier {
            let column = shown(&column.name);
            frame
                .provenance
                .warnings
                .push(DataWarning::RowNames { column });
        }
        !is_identifier
    });
    candidates
}

/// Whether a header is such as `patient_id`, `PassengerId` or `ID number`.
fn has_identifiers_name(name: &str) -> bool {
    let mut words = name.split(|c: char| !c.is_alphanumeric());
    let before_id = name.strip_suffix("ID").or(name.strip_suffix("Id"));
    words.any(|word| is_among(word, "id uid uuid mrn subjid usubjid patid"))
        || before_id.is_some_and(|start| start.ends_with(char::is_lowercase))
}

/// Text that differs in every row; or rising whole numbers that are named as a count or, in the first
/// column, are too many or too large to be a measurement that the file is sorted by.
fn holds_identifiers(column: &TypedColumn, is_first: bool) -> bool {
    let rows = column.cells.len();
    let Ok(values) = &column.numbers else {
        let is_text = |cell: &str| cell.contains(char::is_alphabetic);
        return column.kind != ColumnKind::Empty
            && column.cells.iter().all(is_text)
            && column.distinct().len() == rows;
    };
    let are_whole = rows >= FEWEST_RISING && values.iter().all(|value| value.fract() == 0.0);
    let is_named_so = is_among(
        &column.name,
        "patient subject participant record case no number",
    );
    are_whole
        && (is_first || is_named_so)
        && values.is_sorted_by(|a, b| a < b)
        && (is_named_so || rows >= 100 || values[0] >= 1000.0)
}

/// Centres a column, and divides it by its sample sd.
fn standardise(data: &mut Dataset, column: usize) -> Result<()> {
    let values = data.values.column(column);
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares = values.iter().map(|value| (value - mean) * (value - mean));
    let sd = (squares.sum::<f64>() / (count - 1.0)).sqrt();
    if values.iter().all(|&value| value == values[0]) || !sd.is_normal() {
        let reason =
            "the covariate is constant, or too large or small to standardise; leave it out";
        return Err(data.error(None, column, reason));
    }
    let mut values = data.values.column_mut(column);
    values.mapv_inplace(|value| (value - mean) / sd);
    Ok(())
}
