//! Makes a series of a frame's columns: in time order, with a row for every step.

use ndarray::{Array2, Axis, s};
use smc_core::{DataProblem, Result, math::ln};
use smc_model::{
    TimeStep,
    calendar::{TimeUnit, Timing},
};

use super::dataset::TimeAxis;
use super::{
    DataWarning, Dataset,
    cell::shown,
    columns,
    frame::{ColumnKind, DataFrame},
    number, text, time,
};
use crate::calendar::{Style, Timeline, TimelineOptions};

/// What the user says of the numbers and the steps.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub time: Option<String>,
    pub step: Option<TimeStep>,
    pub missing: Vec<String>,
    pub skips_fill_check: bool,
    pub log_returns: bool,
}

/// The dataset of the `columns`, whose first are the `observed`. Without a `timing`, the rows have
/// no order.
pub fn make(
    mut frame: DataFrame,
    columns: &[usize],
    observed: usize,
    timing: Option<Timing>,
    options: &Options,
) -> Result<Dataset> {
    let (observations, covariates) = columns.split_at(observed);
    let label = match &options.time {
        Some(name) => Some((frame.named(name)?, true)),
        None => columns::label(&frame, observations, covariates),
    };
    // The clock is the model's time, and the axis is the column that orders the rows.
    let clock = timing.and_then(|timing| Some(covariates[timing.covariate?]));
    let axis = timing.and(clock.or(label.and_then(|(k, is_time)| is_time.then_some(k))));
    let label = label.map(|(k, _)| k);
    let read = |&k: &usize| match Some(k) == clock {
        true => Ok(Vec::new()),
        false => options.numbers(&frame, k),
    };
    let numbers = columns.iter().map(read).collect::<Result<Vec<_>>>()?;

    let (mut timeline, mut time_unit) = (Timeline::of_rows(frame.lines.len()), None);
    if let Some((axis, mut timing)) = axis.zip(timing) {
        timing.step = options.step.or(timing.step);
        let has_price = |row: usize| numbers[..observed].iter().any(|x| !x[row].is_nan());
        let time_options = TimelineOptions {
            timing,
            is_forced: options.step == Some(TimeStep::Row),
            has_price: options.log_returns.then_some(&has_price),
        };
        timeline = time::timeline(&frame, axis, observations, &time_options)?;
        let name = &frame.columns[axis].name;
        let unit = (timeline.style.as_ref()).map(|style| style.unit(name, &timeline.times));
        time_unit = unit.filter(|_| clock.is_some());
        time::check_unit(
            &frame,
            axis,
            unit.unwrap_or(TimeUnit::Numbers(None)),
            timing,
        )?;
        remark_on(&timeline, &mut frame, axis);
    } else if timing.is_some() {
        check_undated(&mut frame, columns, &numbers, options.step)?;
    }
    let (steps, file) = (timeline.step_count(), &frame.provenance.file);
    let is_within = steps <= text::MAX_ROWS && steps * columns.len() <= text::MAX_CELLS;
    text::check_limit(file, is_within, "2^24 steps or 2^27 cells")?;

    let style_of = |k: Option<usize>| timeline.style.clone().filter(|_| k.is_some() && k == axis);
    let (clock_style, label_style) = (style_of(clock), style_of(label));
    let mut values = Array2::zeros((steps, columns.len()));
    let texts = |column: usize, style: &Option<Style>| -> csv::StringRecord {
        let text = |(row, time): (Option<usize>, Option<f64>)| {
            let given = row.map(|row| frame.columns[column].cells[row].to_owned());
            given
                .or_else(|| style.as_ref()?.write(time?))
                .unwrap_or_default()
        };
        timeline.steps().map(text).collect()
    };
    let dated = (columns.iter().position(|&k| Some(k) == clock))
        .filter(|_| time_unit == Some(TimeUnit::Dates));
    for (step, (row, time)) in timeline.steps().enumerate() {
        for (k, &column) in columns.iter().enumerate() {
            let timed = || Some(style_of(Some(column))?.as_covariate(time?));
            let given = row.and_then(|row| numbers[k].get(row).copied());
            values[[step, k]] = given.or_else(timed).unwrap_or(f64::NAN);
        }
    }
    let times: Option<Vec<f64>> = timeline.steps().map(|step| step.1).collect();
    let mut data = Dataset {
        axis: match times.filter(|_| timeline.style.is_some()) {
            Some(times) => TimeAxis {
                times,
                style: timeline.style.clone(),
                previous: None,
            },
            None => TimeAxis::counting(0, steps),
        },
        observed,
        clock: timing.and_then(|timing| timing.covariate),
        values,
        levels: Vec::new(),
        names: Vec::from_iter(columns.iter().map(|&k| frame.columns[k].name.clone())),
        lines: Vec::from_iter(timeline.steps().map(|step| Some(frame.lines[step.0?]))),
        labels: label.map(|k| (frame.columns[k].name.clone(), texts(k, &label_style))),
        dates: dated.map(|k| (k, texts(columns[k], &clock_style))),
        time_unit,
        end: timeline.times.last().copied().zip(timeline.grid.spacing),
        step: timeline.step_name(),
        styles: [clock_style, label_style],
        provenance: frame.provenance,
    };
    if options.log_returns {
        take_log_returns(&mut data, observed)?;
    }
    check_presence(&mut data, observed).map(|()| data)
}

impl Options {
    pub fn numbers(&self, frame: &DataFrame, column: usize) -> Result<Vec<f64>> {
        let refuse =
            |(row, problem, reason): number::CellFault| frame.error(column, row, problem, &reason);
        let mut numbers = frame.columns[column].numbers.clone().map_err(refuse)?;
        if frame.columns[column].kind == ColumnKind::Labels {
            return Ok(numbers);
        }
        let marks = self.missing.iter().map(|mark| mark.replace(',', "."));
        let marks = Vec::from_iter(marks.flat_map(|mark| mark.parse::<f64>()));
        (numbers.iter_mut().filter(|x| marks.contains(x))).for_each(|x| *x = f64::NAN);
        let reason = "lies far from the rest of its column, and may mark a missing value";
        match number::fill_value(&numbers).filter(|_| !self.skips_fill_check) {
            Some(row) => Err(frame.error(column, row, DataProblem::FillValue, reason)),
            None => Ok(numbers),
        }
    }
}

/// Says what was done to the rows.
fn remark_on(timeline: &Timeline, frame: &mut DataFrame, axis: usize) {
    if let Some(resolution) = timeline.resolution {
        let note =
            format!("the times are rounded to {resolution}, so each is put back on its step");
        frame.provenance.notes.push(note);
    }
    if let Some(rows) = timeline.backwards {
        let [from, to] = rows.map(|row| shown(&frame.columns[axis].cells[row]));
        let line = frame.lines[rows[1]];
        (frame.provenance.warnings).push(DataWarning::Backwards { line, from, to });
    } else if timeline.times.is_empty() {
        (frame.provenance.notes)
            .push("the times cannot be read, so the rows keep their order".into());
    } else if !timeline.rows.is_sorted() {
        let note = format!(
            "the rows are put in time order, by `{}`",
            shown(&frame.columns[axis].name)
        );
        frame.provenance.notes.push(note);
    }
    let added = timeline.step_count() - timeline.rows.len();
    if let Some(step) = timeline.step_name().filter(|_| added > 0) {
        let rows = if added == 1 { "row is" } else { "rows are" };
        let note = format!("{added} missing {rows} added for times left out; the step is {step}");
        frame.provenance.notes.push(note);
    }
}

/// Without times, the rows can only be steps as they come, and the last may be a total.
fn check_undated(
    frame: &mut DataFrame,
    columns: &[usize],
    numbers: &[Vec<f64>],
    step: Option<TimeStep>,
) -> Result<()> {
    let total = numbers.iter().position(|x| ends_in_total(x));
    let (row, line) = (frame.lines.len() - 1, frame.lines[frame.lines.len() - 1]);
    match (step, total) {
        (Some(TimeStep::Row), Some(_)) => {
            frame.provenance.warnings.push(DataWarning::Total { line })
        }
        (Some(TimeStep::Row), None) => {}
        (Some(_), _) => {
            let reason = "a step is given, but no column is known to hold the times";
            return Err(frame.provenance.error(None, DataProblem::Step, reason));
        }
        (None, Some(k)) => {
            let reason = "is the sum of the rows above it; remove it if it is a total";
            return Err(frame.error(columns[k], row, DataProblem::Step, reason));
        }
        (None, None) if frame.columns.len() > columns.len() => {
            (frame.provenance.notes)
                .push("no column holds times, so the rows keep their order".into());
        }
        (None, None) => {}
    }
    Ok(())
}

/// A return is from the last price present, and belongs to the later row.
fn take_log_returns(data: &mut Dataset, observed: usize) -> Result<()> {
    let prices = data.values.slice(s![.., ..observed]);
    if let Some(((row, column), price)) = prices.indexed_iter().find(|(_, p)| **p <= 0.0) {
        let reason = format!("a log return needs a positive price, not {price}");
        return Err(data.error(Some(row), column, reason));
    } else if data.lines.len() < 2 {
        return Err(data.error(None, 0, "log returns need at least two rows"));
    }
    for column in data.values.columns_mut().into_iter().take(observed) {
        let mut last = f64::NAN;
        for price in column.into_iter().filter(|price| !price.is_nan()) {
            (*price, last) = (100.0 * (ln(*price) - last), ln(*price));
        }
    }
    data.values.remove_index(Axis(0), 0);
    data.lines.remove(0);
    match data.axis.style {
        Some(_) => drop(data.axis.times.remove(0)),
        None => data.axis = TimeAxis::counting(0, data.lines.len()),
    }
    let labels = data.labels.iter_mut().map(|(_, texts)| texts);
    for texts in labels.chain(data.dates.iter_mut().map(|(_, texts)| texts)) {
        *texts = texts.iter().skip(1).collect();
    }
    Ok(())
}

fn check_presence(data: &mut Dataset, observed: usize) -> Result<()> {
    let (observations, covariates) = data.values.view().split_at(Axis(1), observed);
    if let Some(((row, k), _)) = covariates.indexed_iter().find(|(_, x)| x.is_nan()) {
        let [name, time] = [&data.names[observed + k], data.label(row).unwrap_or("")].map(shown);
        let reason = format!("`{time}` has no row, but the model needs `{name}` at every step");
        return Err(match data.lines[row] {
            Some(_) => data.error(Some(row), observed + k, "a covariate may not be missing"),
            None => data.provenance.error(None, DataProblem::Step, reason),
        });
    } else if observed > 0 && observations.iter().all(|value| value.is_nan()) {
        data.provenance.warnings.push(DataWarning::AllMissing);
    }
    Ok(())
}

/// Whether the last value is the sum of the others, and unlikely to be so by chance.
fn ends_in_total(values: &[f64]) -> bool {
    let (last, others) = (values[values.len() - 1], &values[..values.len() - 1]);
    let terms = others.iter().filter(|value| value.abs() > 0.0);
    (terms.clone().count() >= 5 && terms.clone().all(|term| term.abs() < last.abs()))
        && (terms.sum::<f64>() - last).abs() <= 1e-6 * last.abs()
}
