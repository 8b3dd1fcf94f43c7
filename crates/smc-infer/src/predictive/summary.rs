//! Summaries of equally weighted paths, step by step or of each whole path.
//!
//! Neighbouring paths share a draw of the parameters, and neighbouring draws a chain. So errors come from
//! the means of a few long groups of consecutive paths.

use std::fmt;

use ndarray::{Array1, ArrayView1, aview1};
use smc_core::{Error, Result};
use smc_engine::Summary;
use smc_engine::summary::angles;
use smc_engine::summary::replicates::student_975;

use crate::marginal::{self, Marginal};

const MOST_GROUPS: usize = 16;

/// The standard error of the mean of `term` over the values, given two groups or more.
fn error(values: &[f64], groups: usize, term: impl Fn(f64) -> f64) -> Option<f64> {
    let (count, groups) = (values.len(), groups.min(MOST_GROUPS).min(values.len()));
    let mean = |k: usize| {
        let group = &values[k * count / groups..(k + 1) * count / groups];
        group.iter().map(|&value| term(value)).sum::<f64>() / group.len() as f64
    };
    let means = Array1::from_iter((0..groups).map(mean));
    (groups > 1).then(|| means.std(1.0) / (groups as f64).sqrt())
}

/// Adds one quantity to a step's summary. Its `values` are in the order of their paths.
pub(crate) fn add_quantity(
    summary: &mut Summary,
    (mut values, is_angle): (Vec<f64>, bool),
    groups: usize,
    probabilities: &[f64],
) {
    let count = values.len();
    let centre = is_angle.then(|| angles::unwrap(&mut values));
    let mean = values[0] + values.iter().map(|x| x - values[0]).sum::<f64>() / count as f64;
    let variance = values.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / count as f64;
    summary.mean.push(centre.unwrap_or(mean));
    summary.sd.push(variance.sqrt());
    summary.mean_se.extend(error(&values, groups, |x| x - mean));

    let mut ranked = values.clone();
    let mut quantile = |probability: f64| {
        let rank = ((probability * count as f64).ceil() as usize).clamp(1, count);
        *ranked.select_nth_unstable_by(rank - 1, f64::total_cmp).1
    };
    let t = student_975(groups.min(count).clamp(2, MOST_GROUPS) - 1);
    for &probability in probabilities {
        let found = quantile(probability);
        summary.quantiles.push(found);
        // Woodruff's interval: the quantiles at the ends of an interval for the share below.
        let reach = error(&values, groups, |x| f64::from(x <= found)).map(|error| {
            let [low, high] = [-t, t].map(|t| quantile(probability + t * error));
            (found - low).max(high - found) / t
        });
        summary.quantile_se.extend(reach);
    }
}

/// One number from each of some [`Paths`](crate::Paths), such as its peak. Its `Display` is a row of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct PathSummary {
    values: Vec<f64>,
    marginal: Marginal,
    groups: usize,
    /// The seed of the paths.
    seed: u64,
}

impl PathSummary {
    pub(super) fn new(name: &str, values: Vec<f64>, groups: usize, seed: u64) -> Result<Self> {
        if let Some(path) = values.iter().position(|value| !value.is_finite()) {
            let reason = format!("{name} is {} for path {}", values[path], path + 1);
            return Err(Error::setting("summary", reason));
        }
        let weights = Array1::from_elem(values.len(), 1.0 / values.len() as f64);
        let mut marginal = Marginal::new(name, aview1(&values), weights.view(), None);
        let mean_se = error(&values, groups, |x| x - marginal.mean).unwrap_or(marginal.sd);
        // `min` passes over the NaN of a number that does not vary.
        let ratio = marginal.sd / mean_se;
        marginal.effective_size = (ratio * ratio).min(values.len() as f64);
        Ok(Self {
            values,
            marginal,
            groups,
            seed,
        })
    }

    /// The number of each path.
    pub fn values(&self) -> ArrayView1<'_, f64> {
        aview1(&self.values)
    }

    /// Their mean, sd and quantiles.
    pub fn marginal(&self) -> &Marginal {
        &self.marginal
    }

    /// Path by path, its number less that of another scenario.
    ///
    /// # Errors
    /// If the two do not come from the same draws and random numbers.
    pub fn minus(&self, other: &Self) -> Result<Self> {
        if (self.values.len(), self.seed) != (other.values.len(), other.seed) {
            return Err(unpaired());
        }
        let (name, gaps) = (
            format!("difference in {}", self.marginal.name),
            &self.values() - &other.values(),
        );
        Self::new(&name, gaps.to_vec(), self.groups, self.seed)
    }
}

pub(super) fn unpaired() -> Error {
    let reason = "they do not share their draws, steps and random numbers; make one from the other";
    Error::setting("paths", reason)
}

impl fmt::Display for PathSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        marginal::write_table(f, std::slice::from_ref(&self.marginal), &[])
    }
}
