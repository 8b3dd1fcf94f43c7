//! Reads the box in which searches for the maximum likelihood start.

use smc_core::{DataProblem, Result};
use smc_model::{Parameter, StateSpaceModel};

use super::cell::{is_among, shown};
use super::frame::{ColumnKind, DataFrame, RowOrigin};
use super::parameters::{Entry, is_label, position, unknown};
use super::{DataWarning, Reader};

const HEADERS: [&str; 2] = ["low lower min from", "high upper max to"];
const LOG_LIKELIHOOD: &str = "log_likelihood loglik";
/// A search that ended further than this below the best is left out of the box, unless it is the second.
const POOR_SEARCH: f64 = 10.0;

/// The intervals that a file gives a model's parameters.
#[derive(Clone, Debug)]
pub struct SearchBox {
    sides: Vec<(String, [f64; 2])>,
    provenance: RowOrigin,
}

impl SearchBox {
    /// Each name, as the model spells it, and its low and high end, which are within the parameter's range.
    pub fn sides(&self) -> &[(String, [f64; 2])] {
        &self.sides
    }

    /// The columns by which its rows were [chosen](Reader::rows_where_present).
    pub fn chosen_by(&self) -> &[String] {
        &self.provenance.chosen_by
    }

    /// What was left out.
    pub fn notes(&self) -> &[String] {
        &self.provenance.notes
    }

    /// Doubts about the file.
    pub fn warnings(&self) -> &[DataWarning] {
        &self.provenance.warnings
    }
}

impl Reader<'_> {
    /// Reads a [search box](StateSpaceModel::set_search_box): a column of names with the columns `low` and
    /// `high`, or a column for each parameter, whose rows the box encloses. If those rows are the ends of
    /// searches, it leaves out any that are far below the best.
    ///
    /// ```
    /// use smc::{data::Reader, models};
    ///
    /// let mut model = models::volatility()?;
    /// let file = "name,low,high\nrho,0.5,0.99\nsigma,0.1,1\n";
    /// let search_box = Reader::from_stream("box.csv", file.as_bytes()).read_search_box(&model)?;
    /// for (name, [low, high]) in search_box.sides() {
    ///     model.set_search_box(name, *low, *high)?;
    /// }
    /// assert_eq!(model.parameters()[2].search_box(), Some([0.1, 1.0]));
    /// # Ok::<(), smc::Error>(())
    /// ```
    pub fn read_search_box(mut self, model: &StateSpaceModel) -> Result<SearchBox> {
        let parameters = model.parameters();
        let wanted = (parameters.iter().map(Parameter::name))
            .chain(HEADERS.iter().flat_map(|words| words.split(' ')));
        let sheet = self.sheet(&Vec::from_iter(wanted.map(str::to_owned)), false)?;
        let frame = sheet.into_frame(self.mark)?;
        self.options.skips_fill_check = true;
        let (mut provenance, mut sides) = (frame.provenance.clone(), Vec::<(String, _)>::new());
        let holds_names = |&k: &usize| {
            frame.columns[k]
                .cells
                .iter()
                .any(|cell| position(parameters, cell).is_some())
        };
        let entries = match (0..frame.columns.len())
            .find(holds_names)
            .or(frame.named("name").ok())
        {
            Some(names) => self.listed_sides(&frame, names)?,
            None => self.enclosing_sides(&frame, parameters, &mut provenance.notes)?,
        };
        for (entry, ends) in entries {
            let refuse = |reason: String| {
                frame
                    .provenance
                    .error(entry.name_line, DataProblem::Value, reason)
            };
            let Some(index) = position(parameters, entry.name) else {
                provenance.notes.push(unknown(&frame, &entry, model)?);
                continue;
            };
            let name = parameters[index].name();
            if sides.iter().any(|side| side.0 == name) {
                return Err(refuse(format!("`{}` is given twice", shown(entry.name))));
            }
            (parameters[index].check_box(ends)).map_err(|error| refuse(error.to_string()))?;
            sides.push((name.to_owned(), ends));
        }
        match sides.is_empty() {
            true => Err(provenance.error(
                None,
                DataProblem::Column,
                "it names none of the model's parameters",
            )),
            false => Ok(SearchBox { sides, provenance }),
        }
    }

    /// A column's numbers, none of which may be missing.
    fn ends(&self, frame: &DataFrame, column: usize) -> Result<Vec<f64>> {
        let numbers = self.options.numbers(frame, column)?;
        let is_faulty =
            |&row: &usize| numbers[row].is_nan() || frame.columns[column].cells[row].contains('%');
        match (0..numbers.len()).find(is_faulty) {
            Some(row) => Err(frame.error(
                column,
                row,
                DataProblem::Value,
                "is not the plain number that a box needs",
            )),
            None => Ok(numbers),
        }
    }

    fn listed_sides<'a>(
        &self,
        frame: &'a DataFrame,
        names: usize,
    ) -> Result<Vec<(Entry<'a>, [f64; 2])>> {
        let all = || 0..frame.columns.len();
        let named = HEADERS.map(|words| all().find(|&k| is_among(&frame.columns[k].name, words)));
        let holds_ends = |&k: &usize| {
            k != names && frame.columns[k].kind == ColumnKind::Numbers && !is_label(frame, k)
        };
        let [low, high] = match (named, &Vec::from_iter(all().filter(holds_ends))[..]) {
            ([Some(low), Some(high)], _) | ([None, None], &[low, high]) => [low, high],
            _ => {
                let reason = "a box needs the columns `low` and `high` beside the names";
                return Err(frame.provenance.error(
                    frame.provenance.header_line,
                    DataProblem::Column,
                    reason,
                ));
            }
        };
        let (lows, highs) = (self.ends(frame, low)?, self.ends(frame, high)?);
        let side = |(row, name)| {
            let entry = Entry {
                name,
                name_line: Some(frame.lines[row]),
                column: low,
                row,
            };
            (entry, [lows[row], highs[row]])
        };
        Ok(frame.columns[names]
            .cells
            .iter()
            .enumerate()
            .map(side)
            .collect())
    }

    fn enclosing_sides<'a>(
        &self,
        frame: &'a DataFrame,
        parameters: &[Parameter],
        notes: &mut Vec<String>,
    ) -> Result<Vec<(Entry<'a>, [f64; 2])>> {
        let mut rows = Vec::from_iter(0..frame.lines.len());
        if rows.len() < 2 {
            let reason =
                "a box needs two rows of values or more, or the columns `name`, `low` and `high`";
            return Err(frame.provenance.error(None, DataProblem::Row, reason));
        }
        let heights = frame
            .columns
            .iter()
            .find(|column| is_among(&column.name, LOG_LIKELIHOOD));
        if let Some(column) = heights {
            // A search whose filters collapsed has -inf, which is no number to the reader.
            let plain = |cell: &str| cell.parse().unwrap_or(f64::NAN);
            let heights = column
                .numbers
                .clone()
                .unwrap_or_else(|_| column.cells.iter().map(plain).collect());
            let height = |row: usize| heights[row].max(f64::NEG_INFINITY);
            rows.sort_by(|&a, &b| height(b).total_cmp(&height(a)));
            let good = rows
                .partition_point(|&row| height(row) >= height(rows[0]) - POOR_SEARCH)
                .max(2);
            notes.push(format!(
                "the box encloses the best {good} of its {} searches",
                rows.len()
            ));
            rows.truncate(good);
        }
        let enclosing = |numbers: &mut dyn Iterator<Item = f64>| {
            numbers.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| {
                [low.min(x), high.max(x)]
            })
        };
        let mut sides = Vec::new();
        for (column, typed) in frame.columns.iter().enumerate() {
            let entry = Entry {
                name: &typed.name,
                name_line: frame.provenance.header_line,
                column,
                row: 0,
            };
            if position(parameters, &typed.name).is_some() {
                let numbers = self.ends(frame, column)?;
                // Equal ends would hold a parameter that the searches moved.
                sides.push(match enclosing(&mut rows.iter().map(|&row| numbers[row])) {
                    [low, high] if low == high => (entry, enclosing(&mut numbers.into_iter())),
                    ends => (entry, ends),
                });
            } else if typed.kind == ColumnKind::Numbers && !is_label(frame, column) {
                sides.push((entry, [f64::NAN; 2]));
            }
        }
        Ok(sides)
    }
}
