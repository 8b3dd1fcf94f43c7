//! Weighted summaries of any functions of the particles, taken on the backend.

mod estimates;
pub(crate) mod replicates;

pub use estimates::Estimates;
pub(crate) use estimates::Tables;

use std::sync::Arc;

use smc_core::backend::{Column, MAX_COLUMNS, Report, Stage, Statistics, check_count};
use smc_core::graph::Op;
use smc_core::{Error, Result};
use smc_model::Real;
use smc_model::derive::{self, Outputs};

use crate::schedule::Slot;

const MAX_QUANTILES: usize = 1000;

/// What is wanted besides means and standard deviations.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extras {
    pub probabilities: Vec<f64>,
    pub covariance: bool,
}

impl Extras {
    pub fn is_empty(&self) -> bool {
        self.probabilities.is_empty() && !self.covariance
    }

    pub fn check(&self) -> Result<()> {
        check_count(
            "number of quantiles",
            self.probabilities.len(),
            0,
            MAX_QUANTILES,
        )?;
        Statistics::check_probabilities(&self.probabilities)
    }
}

/// One step's row of [`Estimates`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Summary {
    pub mean: Vec<f64>,
    pub sd: Vec<f64>,
    pub mean_se: Vec<f64>,
    pub quantiles: Vec<f64>,
    pub covariance: Vec<f64>,
    /// The means of the values that have no name.
    pub diagnostics: Vec<f64>,
}

/// The programs that summarise some values.
pub(crate) struct Summariser {
    names: Vec<String>,
    width: usize,
    extras: Extras,
    stages: Vec<Stage>,
    scratch: usize,
    /// What it asks for besides moments.
    statistics: Arc<Statistics>,
}

impl Summariser {
    /// Values beyond the names are diagnostics. Any draws that they make are in `slot`.
    pub fn new(
        names: Vec<String>,
        values: Vec<Real>,
        extras: &Extras,
        slot: Slot,
    ) -> Result<Arc<Self>> {
        extras.check()?;
        check_count(
            "number of summarised quantities",
            values.len(),
            0,
            MAX_COLUMNS,
        )?;
        let (width, draws) = (values.len(), derive::uses(&values, Op::is_draw));
        let named = Vec::from_iter((0..names.len()).map(Column::Scratch));
        let statistics = Arc::new(Statistics {
            covariances: Vec::from_iter(extras.covariance.then(|| named.clone())),
            quantiles: named,
            probabilities: extras.probabilities.clone(),
            ..Statistics::default()
        });
        let (mut stages, mut outputs) = (Vec::new(), Outputs::default());
        if draws {
            // A reduction makes no draws, so a map leaves it the values.
            let map = Outputs {
                scratch: values,
                ..Outputs::default()
            };
            stages.push(slot.map(&map.cut()?));
            outputs.summaries = (0..width).map(derive::scratch).collect();
        } else {
            outputs.scratch = values[..if extras.is_empty() { 0 } else { names.len() }].to_vec();
            outputs.summaries = values;
        }
        let scratch = if draws { width } else { outputs.scratch.len() };
        if width > 0 {
            stages.push(Stage::Reduce(outputs.cut()?));
        }
        if !extras.is_empty() {
            stages.push(Stage::Statistics(Arc::clone(&statistics)));
        }
        Ok(Arc::new(Self {
            names,
            width,
            extras: extras.clone(),
            stages,
            scratch,
            statistics,
        }))
    }

    /// A table without rows, for what it reads.
    pub fn estimates(&self) -> Estimates {
        Estimates::new(self.names.clone(), self.extras.probabilities.clone())
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// About how many numbers it adds to a report on this many filters.
    pub fn numbers(&self, filters: usize) -> usize {
        filters * (1 + self.width) + self.statistics.numbers(filters)
    }

    pub fn scratch(&self) -> usize {
        self.scratch
    }

    /// The host memory of a row.
    pub fn bytes(&self) -> u128 {
        let columns = self.names.len() as u128;
        let covariance = if self.extras.covariance { columns } else { 0 };
        // A growing vector may have twice the room that it uses.
        16 * columns * (3 + self.extras.probabilities.len() as u128 + covariance)
    }

    /// Completes the summary from the report on its last stage.
    pub fn read(&self, step: usize, report: &Report) -> Result<Summary> {
        let mut summary = Summary {
            quantiles: report.quantiles.clone(),
            ..Summary::default()
        };
        for (column, name) in self.names.iter().enumerate() {
            let moments = replicates::mixture(report, column);
            if !moments.is_finite() {
                return Err(Error::summary(step, name));
            }
            summary.mean.push(moments.mean);
            summary.sd.push(moments.variance.sqrt());
            summary
                .mean_se
                .extend(replicates::error_of_mean(report, column, moments.mean));
        }
        let diagnostics = self.names.len()..self.width;
        summary
            .diagnostics
            .extend(diagnostics.map(|column| replicates::mixture(report, column).mean));
        if self.extras.covariance {
            summary.covariance = pooled_covariance(report);
        }
        Ok(summary)
    }
}

/// That of an equal mixture of the replicates, row after row.
fn pooled_covariance(report: &Report) -> Vec<f64> {
    let of = |filter| &report.covariances_of(filter)[0];
    let size = of(0).mean.len();
    let mean =
        Vec::from_iter((0..size).map(|k| replicates::average(report, |filter| of(filter).mean[k])));
    let gap = |filter, k: usize| of(filter).mean[k] - mean[k];
    let entry = |i, j| {
        replicates::average(report, |filter| {
            of(filter).matrix[[i, j]] + gap(filter, i) * gap(filter, j)
        })
    };
    (0..size * size)
        .map(|at| entry(at / size, at % size))
        .collect()
}

pub(crate) fn reduce(summaries: Vec<Real>) -> Result<Stage> {
    let outputs = Outputs {
        summaries,
        ..Outputs::default()
    };
    outputs.cut().map(Stage::Reduce)
}
