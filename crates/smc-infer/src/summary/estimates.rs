//! Summaries over time.

use ndarray::{ArrayView2, ArrayView3};
use serde::{Deserialize, Serialize};

use super::Summary;

/// Summaries of some quantities, with a row for each step and a column for each quantity.
///
/// With replicates, they are those of the equal mixture of the ones that have not collapsed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Estimates {
    names: Vec<String>,
    probabilities: Vec<f64>,
    steps: usize,
    mean: Vec<f64>,
    sd: Vec<f64>,
    mean_se: Vec<f64>,
    quantiles: Vec<f64>,
    covariance: Vec<f64>,
}

/// Their numbers, as a checkpoint holds them.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tables {
    steps: usize,
    mean: Vec<f64>,
    sd: Vec<f64>,
    mean_se: Vec<f64>,
    quantiles: Vec<f64>,
    covariance: Vec<f64>,
}

const IS_FULL: &str = "every row has an entry for each quantity";

impl Estimates {
    pub(crate) fn new(names: Vec<String>, probabilities: Vec<f64>) -> Self {
        Self {
            names,
            probabilities,
            ..Self::default()
        }
    }

    pub(crate) fn push(&mut self, summary: &Summary) {
        self.steps += 1;
        self.mean.extend(&summary.mean);
        self.sd.extend(&summary.sd);
        self.mean_se.extend(&summary.mean_se);
        self.quantiles.extend(&summary.quantiles);
        self.covariance.extend(&summary.covariance);
    }

    pub(crate) fn saved(&self) -> Tables {
        Tables {
            steps: self.steps,
            mean: self.mean.clone(),
            sd: self.sd.clone(),
            mean_se: self.mean_se.clone(),
            quantiles: self.quantiles.clone(),
            covariance: self.covariance.clone(),
        }
    }

    pub(crate) fn restore(&mut self, saved: Tables) {
        Tables {
            steps: self.steps,
            mean: self.mean,
            sd: self.sd,
            mean_se: self.mean_se,
            quantiles: self.quantiles,
            covariance: self.covariance,
        } = saved;
    }

    /// Puts the last step first.
    pub(crate) fn reverse(&mut self) {
        if self.mean_se().is_none() {
            self.mean_se.clear();
        }
        for table in [
            &mut self.mean,
            &mut self.sd,
            &mut self.mean_se,
            &mut self.quantiles,
            &mut self.covariance,
        ] {
            let width = table.len().checked_div(self.steps).unwrap_or(0).max(1);
            table.reverse();
            table.chunks_mut(width).for_each(<[f64]>::reverse);
        }
    }

    /// The quantities: the states, then those that the model derives from them. Predictions and
    /// forecasts end with the observations.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of rows.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The means.
    pub fn mean(&self) -> ArrayView2<'_, f64> {
        self.table(&self.mean).expect(IS_FULL)
    }

    /// The standard deviations.
    pub fn sd(&self) -> ArrayView2<'_, f64> {
        self.table(&self.sd).expect(IS_FULL)
    }

    /// The Monte Carlo standard errors of the means, if two replicates or more reached every step.
    pub fn mean_se(&self) -> Option<ArrayView2<'_, f64>> {
        self.table(&self.mean_se).filter(|table| !table.is_empty())
    }

    /// The probabilities of the [`quantiles`](Self::quantiles).
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// By step, quantity and probability p: the smallest particle's value with a share p of the
    /// weight at or below it.
    pub fn quantiles(&self) -> ArrayView3<'_, f64> {
        let shape = (self.steps, self.names.len(), self.probabilities.len());
        ArrayView3::from_shape(shape, &self.quantiles).expect(IS_FULL)
    }

    /// A covariance matrix for each step, if they were asked for.
    pub fn covariance(&self) -> Option<ArrayView3<'_, f64>> {
        let shape = (self.steps, self.names.len(), self.names.len());
        let matrices = ArrayView3::from_shape(shape, &self.covariance).ok();
        matrices.filter(|matrices| !matrices.is_empty())
    }

    fn table<'a>(&self, entries: &'a [f64]) -> Option<ArrayView2<'a, f64>> {
        ArrayView2::from_shape((self.steps, self.names.len()), entries).ok()
    }
}
