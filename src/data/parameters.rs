//! Reads the values of a model's parameters.

use smc_core::{DataProblem, Error, Precision, Result};
use smc_model::Parameter;

use super::cell::{is_among, list, same_name, shown};
use super::frame::{ColumnKind, DataFrame, RowOrigin};
use super::{DataWarning, Model, Reader, columns, number};

/// Columns that a table of fits has beside the parameters: ours, then pomp's.
const RESULTS: &str = "search log_likelihood log_likelihood_se .chain .iteration loglik loglik.se loglik_se loglik.sd";

/// The values that a file gives a model's parameters.
#[derive(Clone, Debug)]
pub struct ParameterValues {
    values: Vec<(String, f64)>,
    pub(super) provenance: RowOrigin,
}

impl ParameterValues {
    /// Each name, as the model spells it, and its value, which is within the parameter's range.
    pub fn values(&self) -> &[(String, f64)] {
        &self.values
    }

    /// The columns by which its rows were [chosen](Reader::rows_where_present).
    pub fn chosen_by(&self) -> &[String] {
        &self.provenance.chosen_by
    }

    /// What was left out, and which parameters the file lacks.
    pub fn notes(&self) -> &[String] {
        &self.provenance.notes
    }

    /// Doubts about the file.
    pub fn warnings(&self) -> &[DataWarning] {
        &self.provenance.warnings
    }
}

/// A name in the file, and the cell of its value.
pub(super) struct Entry<'a> {
    pub name: &'a str,
    pub name_line: Option<usize>,
    pub column: usize,
    pub row: usize,
}

impl Reader<'_> {
    /// Reads values of the model's parameters: one row with a column for each, or a column of names
    /// and one of values. A name that the model lacks is an error.
    ///
    /// ```
    /// use smc::{data::Reader, models};
    ///
    /// let mut model = models::volatility()?;
    /// let file = "market,rho,sigma\noil,0.97,0.2\ngas,0.9,0.4\n";
    /// let reader = Reader::from_stream("fits.csv", file.as_bytes()).rows_where("market", "gas");
    /// for (name, value) in reader.read_parameters(&model)?.values() {
    ///     model.set(name, *value)?;
    /// }
    /// assert_eq!(model.parameters()[2].value(), 0.4);
    /// # Ok::<(), smc::Error>(())
    /// ```
    pub fn read_parameters(self, model: &impl Model) -> Result<ParameterValues> {
        self.read_parameters_except(model, &[])
    }

    /// Passes over the `overridden` parameters, whatever the file has for them.
    #[doc(hidden)]
    pub fn read_parameters_except(
        mut self,
        model: &impl Model,
        overridden: &[&str],
    ) -> Result<ParameterValues> {
        let parameters = model.declared_parameters();
        let wanted = parameters
            .iter()
            .map(Parameter::name)
            .chain(["name", "value"]);
        let sheet = self.sheet(&Vec::from_iter(wanted.map(str::to_owned)), false)?;
        let frame = sheet.into_frame(self.mark)?;
        let (mut provenance, mut given) = (frame.provenance.clone(), vec![None; parameters.len()]);
        let entries = match names_and_values(&frame, parameters) {
            Some(columns) => listed(&frame, columns)?,
            None => in_one_row(&frame, parameters)?,
        };
        // A parameter may well be -999 among values near 1.
        self.options.skips_fill_check = true;
        for entry in &entries {
            let Some(index) = position(parameters, entry.name) else {
                provenance.notes.push(unknown(&frame, entry, model)?);
                continue;
            };
            if given[index].replace(entry).is_some() {
                let reason = format!("`{}` is given twice", shown(entry.name));
                return Err(frame
                    .provenance
                    .error(entry.name_line, DataProblem::Row, reason));
            }
        }
        let (mut values, mut lacking) = (Vec::new(), Vec::new());
        for (parameter, entry) in parameters.iter().zip(given) {
            match entry {
                _ if overridden.contains(&parameter.name()) => {}
                Some(entry) => values.push((
                    parameter.name().to_owned(),
                    self.value(&frame, entry, parameter)?,
                )),
                None => lacking.push(parameter.name()),
            }
        }
        if lacking.len() == parameters.len() {
            let reason = format!(
                "it gives none of the model's parameters: {}",
                list(lacking.into_iter())
            );
            return Err(frame.provenance.error(None, DataProblem::Column, reason));
        } else if !lacking.is_empty() && frame.named(".chain").is_ok() {
            let names = list(lacking.into_iter());
            provenance
                .warnings
                .push(DataWarning::HeldParameters { names });
        } else if !lacking.is_empty() {
            let note = format!(
                "the defaults stand for {}, which it lacks",
                list(lacking.into_iter())
            );
            provenance.notes.push(note);
        }
        Ok(ParameterValues { values, provenance })
    }

    fn value(&self, frame: &DataFrame, entry: &Entry, parameter: &Parameter) -> Result<f64> {
        if frame.columns[entry.column].cells[entry.row].contains('%') {
            let reason = format!(
                "may be a percentage or a share; write `{}` as the plain number that the model takes",
                parameter.name()
            );
            return Err(frame.error(entry.column, entry.row, DataProblem::Value, &reason));
        }
        let (value, name) = (
            self.options.numbers(frame, entry.column)?[entry.row],
            parameter.name(),
        );
        parameter.check(value, Precision::F64).map_err(|_| {
            let reason = format!(
                "is no value for `{name}`, which must be {}",
                parameter.bounds()
            );
            frame.error(entry.column, entry.row, DataProblem::Value, &reason)
        })
    }
}

/// The parameter of exactly this name, or else the only one that has it in any letter case.
pub(super) fn position(parameters: &[Parameter], name: &str) -> Option<usize> {
    let mut alike = (0..parameters.len()).filter(|&k| same_name(parameters[k].name(), name));
    let exact = parameters
        .iter()
        .position(|parameter| parameter.name() == name);
    exact.or_else(|| alike.next().filter(|_| alike.next().is_none()))
}

/// The columns of the names and of the values, if the file is such a list.
fn names_and_values(frame: &DataFrame, parameters: &[Parameter]) -> Option<[usize; 2]> {
    let is_parameter = |name: &str| position(parameters, name).is_some();
    let all = || 0..frame.columns.len();
    let holds_names = |&k: &usize| frame.columns[k].cells.iter().any(is_parameter);
    let names = all().find(holds_names).or(frame.named("name").ok())?;
    if let Ok(values) = frame.named("value") {
        return Some([names, values]);
    }
    let has_numbers = |k: usize| frame.columns[k].cells.iter().any(number::is_number);
    match Vec::from_iter(all().filter(|&k| k != names && has_numbers(k) && !is_label(frame, k)))[..]
    {
        [values] if !is_parameter(&frame.columns[values].name) => Some([names, values]),
        _ => None,
    }
}

/// Whether the column chose or names the rows.
pub(super) fn is_label(frame: &DataFrame, column: usize) -> bool {
    let is_it = |name: &String| same_name(name, &frame.columns[column].name);
    frame.provenance.chosen_by.iter().any(is_it) || columns::names_rows(frame, column)
}

fn listed(frame: &DataFrame, [names, values]: [usize; 2]) -> Result<Vec<Entry<'_>>> {
    let cells = &frame.columns[names].cells;
    if frame.columns[names].distinct().len() < cells.len() {
        check_units(frame, |column| ![names, values].contains(&column))?;
    }
    let entry = |(row, name)| Entry {
        name,
        name_line: Some(frame.lines[row]),
        column: values,
        row,
    };
    // pandas writes `,0` above a series that has no name.
    let is_header = cells[0].is_empty() && &frame.columns[values].cells[0] == "0";
    Ok(cells
        .iter()
        .enumerate()
        .skip(is_header.into())
        .map(entry)
        .collect())
}

fn in_one_row<'a>(frame: &'a DataFrame, parameters: &[Parameter]) -> Result<Vec<Entry<'a>>> {
    let is_parameter = |column: usize| position(parameters, &frame.columns[column].name).is_some();
    if frame.lines.len() > 1 && (0..frame.columns.len()).any(is_parameter) {
        check_units(frame, |column| !is_parameter(column))?;
        let reason = format!(
            "it has {} rows of values; keep one, or add a column to choose by",
            frame.lines.len()
        );
        return Err(frame
            .provenance
            .error(Some(frame.lines[1]), DataProblem::Row, reason));
    }
    let holds_value = |&column: &usize| {
        let is_number = frame.columns[column].kind == ColumnKind::Numbers
            && frame.columns[column].numbers.is_ok();
        is_parameter(column) || is_number && !is_label(frame, column)
    };
    let entry = |column: usize| Entry {
        name: &frame.columns[column].name,
        name_line: frame.provenance.header_line,
        column,
        row: 0,
    };
    Ok((0..frame.columns.len())
        .filter(holds_value)
        .map(entry)
        .collect())
}

/// Refuses several sets of values, if a column that `may_choose` tells them apart.
fn check_units(frame: &DataFrame, may_choose: impl Fn(usize) -> bool) -> Result<()> {
    let differs = |&k: &usize| may_choose(k) && frame.columns[k].distinct().len() > 1;
    let best = (0..frame.columns.len()).filter(differs).min_by_key(|&k| {
        (
            frame.columns[k].name.is_empty(),
            frame.columns[k].numbers.is_ok(),
        )
    });
    let Some(unit) = best
        .map(|k| &frame.columns[k])
        .filter(|unit| !unit.name.is_empty())
    else {
        return Ok(());
    };
    let (name, units) = (shown(&unit.name), list(unit.distinct().into_iter()));
    let reason = format!("there are parameters for each `{name}`: {units}");
    Err(Error::data(
        &frame.provenance.file,
        None,
        Some(&name),
        DataProblem::Units,
        reason,
    ))
}

/// A note for a name that is the result of a fit, and an error for any other.
pub(super) fn unknown(frame: &DataFrame, entry: &Entry, model: &impl Model) -> Result<String> {
    let (name, parameters) = (shown(entry.name), model.declared_parameters());
    if is_among(entry.name, RESULTS)
        || model
            .result_names()
            .iter()
            .any(|result| result == entry.name)
    {
        return Ok(format!("`{name}` is no parameter, and is left out"));
    }
    let known = list(parameters.iter().map(Parameter::name));
    let reason = format!("`{name}` is not a parameter of the model, which has {known}");
    Err(frame
        .provenance
        .error(entry.name_line, DataProblem::Column, reason))
}
