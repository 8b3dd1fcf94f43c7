//! Takes out of a result the estimates that its replicates put in doubt.

use std::collections::BTreeSet;

use ndarray::{Array2, ArrayView2, s};
use smc_core::{Error, Result};
use smc_engine::{DEGENERATE_ESS, Estimates, RowResults, model_series};

use super::assessment::{MEAN_GOAL, ROUGHEST_MEAN, roughness};
use super::plan::Plan;
use crate::filter::{FilterMethod, FilterResult};
use crate::precision;
use crate::warning::Warning;

/// Below this ESS the particles may all fall short of where a row's data point, which biases every
/// replicate alike. In a normal model that spoils the intervals once a mean's error is above the goal.
const BIASED_ESS: f64 = 40.0;
/// Without moments to go by, such a row is taken to spoil a forecast made within this many rows.
const RECOVERY: usize = 10;
/// A state that later rows place this many sds from its filtered mean was in a mode that the filter may
/// not have held.
const FAR_FROM_MODE: f64 = 3.5;

/// The rows at which the states' `mode` given all the data lies far out in the filtered law, and as many
/// again after them. The weight moves to that mode there, and a twist that follows one mode is late to see it.
fn rows_of_a_switch(filtered: &Estimates, mode: &Array2<f64>) -> Vec<bool> {
    let is_far = |row: usize| {
        let (means, sds) = (filtered.mean(), filtered.sd());
        let mut states = mode
            .row(row)
            .into_iter()
            .zip(means.row(row))
            .zip(sds.row(row));
        states
            .any(|((mode, mean), sd)| (mode - mean).abs() > FAR_FROM_MODE * sd + 1e-4 * mean.abs())
    };
    let mut owed = 0;
    let is_spoiled = |row| {
        let (is_far, is_owed) = (is_far(row), owed > 0);
        owed = if is_far {
            owed.max(1) + 1
        } else {
            owed - usize::from(is_owed)
        };
        is_far || is_owed
    };
    (0..filtered.steps()).map(is_spoiled).collect()
}

/// The cells that a degenerate row spoils: its own, and a quantity's at the rows beside it for some times
/// as long as the replicates take to agree again. Their common bias fades no faster than their
/// differences, and may be far larger if a handful of particles was left.
fn spoiled_cells(
    ess: &[f64],
    ratios: &Array2<f64>,
    filter: &FilterResult,
    looks_back: bool,
) -> Array2<bool> {
    let (rows, mut spoiled) = (ess.len(), Array2::from_elem(ratios.dim(), false));
    // A twist that may miss a mode can keep a high ESS while the posterior moves to that mode.
    let is_checked = filter.least_error > 0.0;
    for (ratios, mut spoiled) in ratios.columns().into_iter().zip(spoiled.columns_mut()) {
        let (is_rough, mut row) = (|row: usize| ratios[row] > 1.25 * MEAN_GOAL, 0);
        while row < rows {
            if (ess[row] >= BIASED_ESS && !is_checked) || !is_rough(row) {
                row += 1;
                continue;
            }
            let after = (row..rows).take_while(|&row| is_rough(row)).count();
            let before = (0..row)
                .rev()
                .take_while(|&row| looks_back && is_rough(row))
                .count();
            let times = match ess[row..row + after]
                .iter()
                .any(|&ess| ess < DEGENERATE_ESS)
            {
                true if filter.is_scattered() => 5,
                true => 3,
                false => 2,
            };
            spoiled
                .slice_mut(s![
                    row.saturating_sub(times * before)..rows.min(row + times * after)
                ])
                .fill(true);
            row += after;
        }
    }
    spoiled
}

/// `first_step` is that of the table's first row.
fn withhold(
    table: &mut Estimates,
    (kind, first_step): (&'static str, usize),
    epsilon: f64,
    is_spoiled: impl Fn(usize, usize) -> bool,
) -> Option<Warning> {
    let (mut rows, mut quantities) = (Vec::new(), BTreeSet::new());
    for ((row, quantity), &ratio) in roughness(table, epsilon).indexed_iter() {
        if ratio > ROUGHEST_MEAN || is_spoiled(row, quantity) {
            table.withhold(row, quantity);
            rows.push(row);
            quantities.insert(quantity);
        }
    }
    rows.dedup();
    Some(Warning::Withheld {
        kind,
        step: first_step + rows.first()?,
        steps: rows.len(),
        names: Vec::from_iter(quantities.into_iter().map(|k| table.names()[k].clone())),
    })
}

fn withhold_filtered(result: &mut FilterResult) {
    let (epsilon, ess) = (
        result.backend().precision.epsilon(),
        result.summary_ess().to_vec(),
    );
    let (rows, ratios) = (ess.len(), roughness(result.filtered(), epsilon));
    let mut spoiled = match ratios.ncols() {
        0 => Array2::from_shape_fn((rows, 1), |(row, _)| {
            let mut recent = ess[row.saturating_sub(RECOVERY)..=row].iter();
            recent.any(|&ess| ess < BIASED_ESS / 2.0)
        }),
        _ => spoiled_cells(&ess, &ratios, result, false),
    };
    for (cell, spoiled) in spoiled.iter_mut().enumerate() {
        *spoiled |= result.doubted.contains(&cell);
    }
    let switches = (result.mode.iter()).flat_map(|mode| rows_of_a_switch(result.filtered(), mode));
    for (mut row, _) in spoiled
        .rows_mut()
        .into_iter()
        .zip(switches)
        .filter(|pair| pair.1)
    {
        row.fill(true);
    }
    // An observation has no filtered value, and may hang on any state.
    let is_spoiled = |row: usize, quantity: usize| {
        (spoiled.get((row, quantity)).copied())
            .unwrap_or_else(|| spoiled.row(row).iter().any(|&is| is))
    };
    let mut warnings = Vec::new();
    for (label, lag) in [(RowResults::FILTERED, 0), (RowResults::PREDICTED, 1)] {
        let is_spoiled = |row: usize, quantity| row >= lag && is_spoiled(row - lag, quantity);
        let table = result.rows.estimates_mut(label);
        warnings.extend(table.and_then(|table| withhold(table, (label, 0), epsilon, is_spoiled)));
    }
    if let Some(table) = &mut result.forecast {
        warnings.extend(withhold(
            table,
            ("forecast", rows),
            epsilon,
            |_, quantity| is_spoiled(rows - 1, quantity),
        ));
    }
    result.other_warnings.extend(warnings);
}

pub(crate) fn withhold_smoothed(
    table: &mut Estimates,
    filter: &FilterResult,
    doubted: &BTreeSet<usize>,
) -> Option<Warning> {
    let epsilon = filter.backend().precision.epsilon();
    let spoiled = spoiled_cells(
        &filter.ess().to_vec(),
        &roughness(table, epsilon),
        filter,
        true,
    );
    withhold(table, ("smoothed", 0), epsilon, |row, quantity| {
        spoiled[[row, quantity]] || doubted.contains(&(row * spoiled.ncols() + quantity))
    })
}

/// Completes the result of a plan, or of its smoother's filter, whose `smoothed` states are then given.
pub(crate) fn conclude(
    plan: &Plan,
    result: &mut FilterResult,
    data: ArrayView2<f64>,
    smoothed: Option<&Estimates>,
) -> Result<()> {
    result.reason = plan.reason(result.method());
    if result.method() != FilterMethod::Kalman {
        let means = smoothed.unwrap_or(result.filtered()).mean();
        check_precision(plan, data, result.backend().precision, Some(means))?;
    }
    if result.method() != FilterMethod::Kalman && plan.is_judged() {
        let is_disputed = result.is_disputed;
        result.is_withheld = result.is_scattered() || is_disputed;
        (result.other_warnings).extend(is_disputed.then_some(Warning::Disputed));
        withhold_filtered(result);
    }
    match plan.filter.settings.checks {
        true => result.check(&plan.filter.model, data),
        false => Ok(()),
    }
}

/// At the model's start, and after the rows of these `means` that are the last and the largest.
pub(crate) fn check_precision(
    plan: &Plan,
    data: ArrayView2<f64>,
    precision: smc_core::Precision,
    means: Option<ArrayView2<f64>>,
) -> Result<()> {
    let (model, mut states) = (&plan.filter.model, Vec::new());
    let size = model.state_names().len();
    if let Some(means) = means.filter(|means| means.ncols() >= size && means.nrows() > 1) {
        let length = |row: usize| {
            means
                .row(row)
                .iter()
                .take(size)
                .map(|x| x.abs())
                .sum::<f64>()
        };
        let largest = (0..means.nrows() - 1).max_by(|&a, &b| length(a).total_cmp(&length(b)));
        let rows = largest.into_iter().chain([means.nrows() - 2]);
        states.extend(rows.map(|row| (row + 1, means.row(row).to_vec())));
    }
    let states = Vec::from_iter(states.iter().map(|(row, state)| (*row, &state[..size])));
    let (parameters, series) = (
        model.parameter_values(precision)?,
        model_series(model, &data, precision)?,
    );
    precision::check(model, &parameters, series.view(), &states, precision)
}

/// Fails with all that a result withholds, unless the user takes a partial one.
pub(crate) fn refuse_partial(
    plan: &Plan,
    filter: &FilterResult,
    warnings: &[Warning],
) -> Result<()> {
    let withholds = |warning: &&Warning| match warning {
        Warning::Withheld { .. } | Warning::Disputed => true,
        Warning::Scattered { .. } => filter.is_withheld && filter.is_scattered(),
        _ => false,
    };
    let reasons = Vec::from_iter(warnings.iter().filter(withholds).map(Warning::to_string));
    match reasons.is_empty() || plan.filter.settings.partial {
        true => Ok(()),
        false => Err(Error::withheld(format!(
            "{}. With `partial(true)` the run gives the rest of its result",
            reasons.join(". Also, ")
        ))),
    }
}
