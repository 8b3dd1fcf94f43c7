//! Weighted summaries of any functions of the particles, taken on the backend.

pub mod angles;
mod estimates;
pub mod replicates;

pub use estimates::Estimates;

use std::sync::Arc;

use smc_core::backend::{Column, MAX_COLUMNS, Report, Stage, Statistics, check_count};
use smc_core::graph::Op;
use smc_core::{Error, Result};
use smc_model::Real;
use smc_model::derive::{self, Derivation, Outputs};

use crate::slot::Slot;
use angles::Angles;

const MAX_QUANTILES: usize = 1000;

/// What is wanted besides means and standard deviations.
#[derive(Clone, Debug, Default)]
pub struct SummaryOptions {
    /// The probabilities of weighted quantiles.
    pub quantiles: Vec<f64>,
    /// Whether to take the covariance matrix.
    pub covariance: bool,
}

#[doc(hidden)]
impl SummaryOptions {
    pub fn is_empty(&self) -> bool {
        self.quantiles.is_empty() && !self.covariance
    }

    pub fn check(&self) -> Result<()> {
        check_count(
            "number of quantiles",
            self.quantiles.len(),
            0,
            MAX_QUANTILES,
        )?;
        Statistics::check_probabilities(&self.quantiles)
    }
}

/// One row of [`Estimates`]. Its sds and covariances are those of the weighted particles, with no
/// correction for their number.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// One for each quantity.
    pub mean: Vec<f64>,
    /// One for each quantity.
    pub sd: Vec<f64>,
    /// The Monte Carlo standard errors of the means, given two living filters or more.
    pub mean_se: Vec<f64>,
    /// For each quantity in turn, one for each probability.
    pub quantiles: Vec<f64>,
    /// The Monte Carlo standard errors of the quantiles, given two living filters or more.
    pub quantile_se: Vec<f64>,
    /// The matrix row after row, if it was asked for.
    pub covariance: Vec<f64>,
    /// The means of the values that have no name.
    #[doc(hidden)]
    pub diagnostics: Vec<f64>,
}

/// The programs that take weighted summaries of some functions of a particle.
#[derive(Clone)]
pub struct Summariser {
    names: Vec<String>,
    angles: Angles,
    /// The columns of the quantities, those that angles add, and the diagnostics.
    width: usize,
    options: SummaryOptions,
    stages: Vec<Stage>,
    /// What it asks for besides moments.
    statistics: Arc<Statistics>,
    pub(crate) is_recorded: bool,
}

impl Summariser {
    /// For these `values`, with a name for each. One that is named as an angle of the model is
    /// summarised on the circle.
    ///
    /// # Errors
    /// If the two differ in number, or a probability is not from 0 to 1.
    pub fn new(
        model: &Derivation,
        names: &[String],
        values: Vec<Real>,
        options: &SummaryOptions,
    ) -> Result<Self> {
        if names.len() != values.len() {
            let reason = format!("it has {} names for {} values", names.len(), values.len());
            return Err(Error::setting("summary", reason));
        }
        Self::reporting(model, Slot::Prediction, names.to_vec(), values, options)
    }

    /// One that only the host's turns see. The results and the checkpoints leave it out.
    #[must_use]
    pub fn unrecorded(self) -> Self {
        Self {
            is_recorded: false,
            ..self
        }
    }
}

#[doc(hidden)]
impl Summariser {
    /// Values beyond the names are diagnostics. Any draws that they make are in `slot`.
    pub fn in_slot(
        slot: Slot,
        names: Vec<String>,
        values: Vec<Real>,
        options: &SummaryOptions,
    ) -> Result<Self> {
        Self::with_angles(&[], slot, names, values, options)
    }

    /// As [`in_slot`](Self::in_slot), with the model's angles summarised on the circle.
    pub fn reporting(
        model: &Derivation,
        slot: Slot,
        names: Vec<String>,
        values: Vec<Real>,
        options: &SummaryOptions,
    ) -> Result<Self> {
        Self::with_angles(&model.angle_names(), slot, names, values, options)
    }

    fn with_angles(
        angle_names: &[String],
        slot: Slot,
        names: Vec<String>,
        values: Vec<Real>,
        options: &SummaryOptions,
    ) -> Result<Self> {
        options.check()?;
        let (angles, (named, diagnostics)) = (
            Angles::among(&names, angle_names),
            values.split_at(names.len()),
        );
        let values = [named, &angles.added(named), diagnostics].concat();
        check_count(
            "number of summarised quantities",
            values.len(),
            0,
            MAX_COLUMNS,
        )?;
        let (width, draws) = (values.len(), derive::uses(&values, Op::is_draw));
        let named = Vec::from_iter(angles.spread_columns().into_iter().map(Column::Scratch));
        let statistics = Arc::new(Statistics {
            covariances: Vec::from_iter(options.covariance.then(|| named.clone())),
            quantiles: named,
            probabilities: options.quantiles.clone(),
            ..Statistics::default()
        });
        let (mut stages, mut outputs) = (Vec::new(), Outputs::default());
        if draws {
            // A reduction makes no draws, so a map leaves it the values.
            let map = Outputs {
                scratch: values,
                ..Outputs::default()
            };
            stages.push(slot.map(map)?);
            outputs.summaries = (0..width).map(derive::scratch).collect();
        } else {
            outputs.scratch = values[..if options.is_empty() {
                0
            } else {
                angles.columns()
            }]
                .to_vec();
            outputs.summaries = values;
        }
        if width > 0 {
            stages.push(Stage::Reduce(outputs.cut()?));
        }
        if !options.is_empty() {
            stages.push(Stage::Statistics(Arc::clone(&statistics)));
        }
        Ok(Self {
            names,
            angles,
            width,
            options: options.clone(),
            stages,
            statistics,
            is_recorded: true,
        })
    }

    /// A table without rows, for what it reads.
    pub fn estimates(&self) -> Estimates {
        Estimates::new(self.names.clone(), self.options.quantiles.clone())
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// About how many numbers it adds to a report on this many filters.
    pub fn numbers(&self, filters: usize) -> usize {
        filters * (1 + self.width) + self.statistics.numbers(filters)
    }

    /// The host memory of a row.
    pub fn bytes(&self) -> u128 {
        let columns = self.names.len() as u128;
        let covariance = if self.options.covariance { columns } else { 0 };
        // A growing vector may have twice the room that it uses.
        16 * u128::from(self.is_recorded)
            * columns
            * (3 + 2 * self.options.quantiles.len() as u128 + covariance)
    }

    /// Completes the summary from the report on its last stage.
    pub fn read(&self, step: usize, report: &Report) -> Result<Summary> {
        let (mut summary, mut places) = (Summary::default(), Vec::new());
        let (columns, count) = (self.angles.spread_columns(), self.options.quantiles.len());
        let pooled = Vec::from_iter((0..self.width).map(|k| replicates::mixture(report, k)));
        for (quantity, name) in self.names.iter().enumerate() {
            let reading = self.angles.read(quantity, |column| pooled[column].mean);
            if !pooled[reading.column].is_finite() {
                return Err(Error::summary(step, name));
            }
            summary.mean.push(reading.mean);
            summary.sd.push(pooled[reading.column].variance.sqrt());
            summary
                .mean_se
                .extend(replicates::error_of_mean(report, |filter| {
                    let moments = report.moments_of(filter);
                    reading.gap(
                        self.angles
                            .read(quantity, |column| moments[column].mean)
                            .mean,
                    )
                }));
            let place = columns.partition_point(|&column| column < reading.column);
            let quantiles = report.quantiles.iter().skip(place * count).take(count);
            summary
                .quantiles
                .extend(quantiles.map(|&x| reading.centre.map_or(x, |centre| centre + x)));
            let errors = report.quantile_se.iter().skip(place * count).take(count);
            summary.quantile_se.extend(errors);
            places.push(place);
        }
        let diagnostics = &pooled[self.angles.columns()..];
        summary.diagnostics = diagnostics.iter().map(|moments| moments.mean).collect();
        if self.options.covariance {
            summary.covariance = pooled_covariance(report, &places);
        }
        Ok(summary)
    }
}

/// The covariance of an equal mixture of the replicates, row after row, for the columns at these
/// `places` among those whose covariance was taken.
fn pooled_covariance(report: &Report, places: &[usize]) -> Vec<f64> {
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
    let row = |&i: &usize| places.iter().map(move |&j| (i, j));
    places
        .iter()
        .flat_map(row)
        .map(|(i, j)| entry(i, j))
        .collect()
}

pub fn reduce(summaries: Vec<Real>) -> Result<Stage> {
    let outputs = Outputs {
        summaries,
        ..Outputs::default()
    };
    outputs.cut().map(Stage::Reduce)
}
