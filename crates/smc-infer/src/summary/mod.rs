//! Weighted summaries of any functions of the particles, taken on the backend.

mod estimates;
pub(crate) mod replicates;

pub use estimates::Estimates;
pub(crate) use estimates::Tables;

use std::sync::Arc;

use ndarray::Array2;
use smc_core::backend::{Column, MAX_COLUMNS, Report, Stage, check_count};
use smc_core::graph::Op;
use smc_core::{Ensemble, Error, Result};
use smc_model::Real;
use smc_model::derive::{self, Outputs};

use crate::schedule::{Slot, inputs};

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
        match self
            .probabilities
            .iter()
            .find(|p| !(0.0..=1.0).contains(*p))
        {
            Some(p) => Err(Error::setting(
                "quantile",
                format!("{p} is not between 0 and 1"),
            )),
            None => Ok(()),
        }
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
    /// At step k, it multiplies each value's deviation from its mean by that of value k.
    products: Option<Stage>,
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
        let (width, mut stages) = (values.len(), Vec::new());
        let scratch = Vec::from_iter((0..width).map(derive::scratch));
        let mut summaries = values;
        if !extras.is_empty() || derive::uses(&summaries, Op::is_draw) {
            let outputs = Outputs {
                scratch: std::mem::replace(&mut summaries, scratch.clone()),
                ..Outputs::default()
            };
            stages.push(slot.map(&outputs.cut()?));
        }
        stages.extend((width > 0).then(|| reduce(summaries)).transpose()?);
        let products = extras.covariance.then(|| {
            let deviation = |(k, value)| value - derive::parameter(k);
            let deviations: Vec<Real> = scratch[..names.len()]
                .iter()
                .enumerate()
                .map(deviation)
                .collect();
            let chosen = derive::step().choose(&deviations);
            reduce(
                deviations
                    .iter()
                    .map(|deviation| deviation * chosen)
                    .collect(),
            )
        });
        Ok(Arc::new(Self {
            products: products.transpose()?,
            names,
            width,
            extras: extras.clone(),
            stages,
        }))
    }

    /// A table without rows, for what it reads.
    pub fn estimates(&self) -> Estimates {
        Estimates::new(self.names.clone(), self.extras.probabilities.clone())
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// Those that [`Self::read`] runs.
    pub fn later_stages(&self) -> &[Stage] {
        self.products.as_slice()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn scratch(&self) -> usize {
        if self.stages.len() > 1 { self.width } else { 0 }
    }

    /// Whether [`Self::read`] must come before any other pass.
    pub fn looks_at_particles(&self) -> bool {
        !self.extras.is_empty()
    }

    /// The host memory of a row.
    pub fn bytes(&self) -> u128 {
        let columns = self.names.len() as u128;
        let covariance = if self.extras.covariance { columns } else { 0 };
        // A growing vector may have twice the room that it uses.
        16 * columns * (3 + self.extras.probabilities.len() as u128 + covariance)
    }

    /// Completes the summary from the report on its last stage.
    pub fn read(&self, ensemble: &mut Ensemble, step: usize, report: &Report) -> Result<Summary> {
        let mut summary = Summary::default();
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
            if !self.extras.probabilities.is_empty() {
                summary.quantiles.extend(
                    ensemble.quantiles(Column::Scratch(column), &self.extras.probabilities)?,
                );
            }
        }
        let diagnostics = self.names.len()..self.width;
        summary
            .diagnostics
            .extend(diagnostics.map(|column| replicates::mixture(report, column).mean));
        if self.products.is_some() {
            summary.covariance = self.covariance(ensemble, &summary.mean)?;
        }
        Ok(summary)
    }

    fn covariance(&self, ensemble: &mut Ensemble, mean: &[f64]) -> Result<Vec<f64>> {
        let (count, precision) = (mean.len(), ensemble.info().precision);
        let no_series = Array2::zeros((count, 0));
        ensemble.run(
            self.later_stages(),
            0..count as u32,
            &inputs(mean, no_series.view()),
        )?;
        ensemble.settle()?;
        // The backend took the deviations from the rounded means.
        let shift = |k: usize| mean[k] - precision.round(mean[k]);
        let row = |entry: smc_core::Entry| {
            (0..count).map(move |k| {
                replicates::mixture(&entry.report, k).mean - shift(entry.step) * shift(k)
            })
        };
        Ok(ensemble.take_entries().into_iter().flat_map(row).collect())
    }
}

pub(crate) fn reduce(summaries: Vec<Real>) -> Result<Stage> {
    let outputs = Outputs {
        summaries,
        ..Outputs::default()
    };
    outputs.cut().map(Stage::Reduce)
}
