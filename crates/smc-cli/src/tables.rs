//! The CSV of `--out` and `--paths-out`: wide, with a column for each quantity, or long.

use std::io::{self, Write};
use std::iter;

use ndarray::{ArrayView2, Axis, aview1};
use smc::Paths;

use crate::checks;
use crate::data::Steps;
use crate::estimates::{self, TableColumn, cell, number};
use crate::output;
use crate::report::{Report, is_exact};

/// Takes a table's header, then its rows.
pub type Sink<'a> = &'a mut dyn FnMut(&mut dyn Iterator<Item = Vec<String>>) -> io::Result<()>;

/// A row for each step.
pub fn wide(sink: Sink, report: &Report, steps: Steps) -> io::Result<()> {
    let filter = report.source.filter();
    let by_step = filter.map_or(Vec::new(), |result| result.log_likelihood_by_step());
    let mut columns: Vec<TableColumn> =
        Vec::from_iter(filter.map(|result| ("ess".to_owned(), 0, result.ess())));
    for (index, table) in report.tables.iter().enumerate() {
        let prefix = if index == 0 {
            String::new()
        } else {
            format!("{}_", table.kind)
        };
        columns.extend(estimates::columns(
            &table.estimates,
            &prefix,
            table.first_step,
        ));
    }
    if let Some(checks) = filter.and_then(|result| result.checks()) {
        for (k, name) in checks.names().iter().enumerate() {
            columns.extend(checks::tables(checks).map(|(kind, table)| {
                (
                    format!("{name}_{kind}"),
                    0,
                    table.index_axis_move(Axis(1), k),
                )
            }));
        }
        columns.push(("log_likelihood".to_owned(), 0, aview1(&by_step)));
    }

    let mut header = vec!["step".to_owned()];
    header.extend(steps.label_name().map(|name| match name {
        "" | "step" => "label".to_owned(),
        _ => name.to_owned(),
    }));
    header.extend(columns.iter().map(|(name, ..)| name.clone()));
    let ends = columns
        .iter()
        .map(|(_, first, column)| first + column.len());
    let rows = (0..ends.max().unwrap_or(0)).map(|step| {
        let label = (steps.label_name()).map(|_| steps.label(step).unwrap_or_default().to_owned());
        let cells =
            (columns.iter()).map(|(_, first, column)| cell(column, step.checked_sub(*first)));
        Vec::from_iter(iter::once((step + 1).to_string()).chain(label).chain(cells))
    });
    sink(&mut iter::once(header).chain(rows))
}

/// The rows of a long table that are of one kind.
struct Block<'a> {
    kind: &'a str,
    first_step: usize,
    names: &'a [String],
    statistics: Vec<(String, ArrayView2<'a, f64>)>,
}

impl<'a> Block<'a> {
    /// Of numbers that have no spread, which stand in the column of means.
    fn of_values(kind: &'a str, names: &'a [String], values: ArrayView2<'a, f64>) -> Self {
        Self {
            kind,
            first_step: 0,
            names,
            statistics: vec![("mean".to_owned(), values)],
        }
    }
}

/// A row for each kind of estimate, step and quantity. `observed` has the data's names and values.
pub fn long(
    sink: Sink,
    report: &Report,
    steps: Steps,
    observed: (&[String], ArrayView2<f64>),
) -> io::Result<()> {
    let filter = report.source.filter();
    let by_step = filter.map_or(Vec::new(), |result| result.log_likelihood_by_step());
    let names = ["log_likelihood", "ess"].map(|name| [name.to_owned()]);
    let mut blocks = vec![Block::of_values("observed", observed.0, observed.1.view())];
    blocks.extend(report.tables.iter().map(|table| Block {
        kind: table.kind,
        first_step: table.first_step,
        names: table.estimates.names(),
        statistics: estimates::statistics(&table.estimates),
    }));
    if let Some(result) = filter {
        let columns = [aview1(&by_step), result.ess()].into_iter().zip(&names);
        blocks.extend(
            columns
                .take(if is_exact(result) { 1 } else { 2 })
                .map(|(column, name)| {
                    Block::of_values("diagnostic", name, column.insert_axis(Axis(1)))
                }),
        );
    }
    if let Some(checks) = filter.and_then(|result| result.checks()) {
        let block = |(kind, table)| Block::of_values(kind, checks.names(), table);
        blocks.extend(checks::tables(checks).map(block));
    }

    let mut statistics = Vec::new();
    for (name, _) in blocks.iter().flat_map(|block| &block.statistics) {
        if !statistics.contains(name) {
            statistics.push(name.clone());
        }
    }
    let labels = ["kind", "name"].map(str::to_owned);
    let header = [step_headers(steps), labels.into(), statistics.clone()].concat();
    let rows = blocks.iter().flat_map(|block| {
        let find = |wanted: &String| block.statistics.iter().find(|table| table.0 == *wanted);
        let tables = Vec::from_iter(statistics.iter().map(find));
        ndarray::indices(block.statistics[0].1.dim())
            .into_iter()
            .map(move |(row, k)| {
                let mut cells = step_cells(steps, block.first_step + row);
                cells.extend([block.kind.to_owned(), block.names[k].clone()]);
                let value =
                    |table: &Option<&(_, ArrayView2<f64>)>| table.map(|table| table.1[[row, k]]);
                cells.extend(
                    tables
                        .iter()
                        .map(|table| number(value(table).unwrap_or(f64::NAN))),
                );
                cells
            })
    });
    sink(&mut iter::once(header).chain(rows))
}

/// At most this many evenly spaced paths of each scenario, with a row for each step or, if `is_long`, for
/// each step and quantity. A path's number is the same in every scenario.
pub fn paths(
    file: &mut dyn Write,
    scenarios: &[(&str, &Paths)],
    steps: Steps,
    (most, is_long): (usize, bool),
) -> io::Result<()> {
    let Some((_, first)) = scenarios.first() else {
        return Ok(());
    };
    let (names, (all, length, _)) = (first.names(), first.values().dim());
    let mut header = Vec::from_iter((scenarios.len() > 1).then(|| "scenario".to_owned()));
    header.push("path".to_owned());
    header.extend(step_headers(steps));
    // A second column of one name could not be told from the first.
    let clashing = header
        .iter_mut()
        .filter(|label| !is_long && names.contains(label));
    clashing.for_each(|label| label.insert(0, '.'));
    let labels = header.len();
    header.extend_from_slice(names);
    let count = all.min(most);
    let places = Vec::from_iter((0..length).map(|row| step_cells(steps, first.first_step() + row)));
    let rows = ndarray::indices((scenarios.len(), count, length)).into_iter();
    let rows = rows.map(|(scenario, path, row)| {
        let (label, paths) = scenarios[scenario];
        let mut start = Vec::from_iter((scenarios.len() > 1).then(|| label.to_owned()));
        start.push((path + 1).to_string());
        start.extend_from_slice(&places[row]);
        let source = (2 * path + 1) * all / (2 * count);
        let values = (0..names.len()).map(|k| number(paths.values()[[source, row, k]]));
        Vec::from_iter(start.into_iter().chain(values))
    });
    match is_long {
        true => melted(file, &header, labels, rows),
        false => output::csv(file, iter::once(header).chain(rows)),
    }
}

/// A wide table whose first columns are `labels`, with a row for each of its other cells.
pub fn melted(
    file: &mut dyn Write,
    header: &[String],
    labels: usize,
    rows: impl Iterator<Item = Vec<String>>,
) -> io::Result<()> {
    let long = |start: &[String], name: &str, value: &str| {
        [start, &[name.to_owned(), value.to_owned()]].concat()
    };
    let rows = rows.flat_map(|row| {
        (labels..header.len()).map(move |k| long(&row[..labels], &header[k], &row[k]))
    });
    output::csv(
        file,
        iter::once(long(&header[..labels], "name", "value")).chain(rows),
    )
}

fn step_headers(steps: Steps) -> Vec<String> {
    let date = steps.label_name().map(|_| "date");
    iter::once("step").chain(date).map(str::to_owned).collect()
}

fn step_cells(steps: Steps, step: usize) -> Vec<String> {
    let date = (steps.label_name()).map(|_| steps.iso_label(step).unwrap_or_default());
    iter::once((step + 1).to_string()).chain(date).collect()
}
