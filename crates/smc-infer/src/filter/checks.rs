//! How well a model foresees each row: the probability integral transform (Dawid, 1984), randomised
//! where it jumps (Smith, 1985), and the continuous ranked probability score (Gneiting and Raftery, 2007).

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use ndarray::{Array2, ArrayView1, ArrayView2};
use smc_core::Result;
use smc_core::math::{LN_SQRT_TAU, cos, erfc, exp, sin};
use smc_engine::{Derivation, Estimates, Label, Part, Slot, Summariser, SummaryOptions};
use smc_model::StateSpaceModel;

use crate::host_rng::HostRng;

/// The label of the summary that the checks are made from.
pub(super) const CHECKED: Label = "checked";
/// The CRPS is an integral over the predictive quantiles, and takes this many of them.
const NODES: usize = 64;

/// The data beside their one-step-ahead predictions. Each table has a row for each step and a column for
/// each observed quantity. It has NaN where that is missing or an angle, or its prediction is withheld.
#[derive(Clone, Debug)]
pub struct PredictiveChecks {
    names: Vec<String>,
    pit: Array2<f64>,
    residuals: Array2<f64>,
    crps: Array2<f64>,
}

/// Each node's probability and weight. They crowd towards the ends, where quantiles change fastest.
fn nodes() -> impl Iterator<Item = (f64, f64)> {
    (0..NODES).map(|k| {
        let angle = PI * (k as f64 + 0.5) / NODES as f64;
        (0.5 - 0.5 * cos(angle), 0.5 * sin(angle) * PI / NODES as f64)
    })
}

/// Of the simulated observations' quantiles. Its diagnostics are the chance of each to be below the
/// datum, and to be no more than it.
pub(super) fn summariser(model: &Derivation, names: &[String], part: Part) -> Result<Summariser> {
    let simulated = model
        .simulated(part)
        .columns
        .split_off(model.columns().len());
    let mut values = simulated.clone();
    for (name, value) in names.iter().zip(simulated) {
        let seen = model.value(name)?;
        values.extend([value.lt(seen), value.le(seen)].map(|holds| holds.pick(1.0, 0.0)));
    }
    let options = SummaryOptions {
        quantiles: nodes().map(|node| node.0).collect(),
        covariance: false,
    };
    Summariser::in_slot(Slot::Prediction, names.to_vec(), values, &options)
}

/// The PIT and the CRPS of a normal prediction, at a standardised residual.
fn of_normal(residual: f64, sd: f64) -> [f64; 2] {
    let pit = 0.5 * erfc(-residual * FRAC_1_SQRT_2);
    let density = exp(-0.5 * residual * residual - LN_SQRT_TAU);
    let score = residual * (2.0 * pit - 1.0) + 2.0 * density - 1.0 / PI.sqrt();
    [pit, sd * score]
}

/// Twice the integral of the pinball loss over the quantiles at the nodes.
fn crps(quantiles: ArrayView1<f64>, seen: f64) -> f64 {
    let loss = |((probability, weight), &quantile): ((f64, f64), &f64)| {
        weight * (f64::from(seen < quantile) - probability) * (quantile - seen)
    };
    2.0 * nodes().zip(quantiles).map(loss).sum::<f64>()
}

impl PredictiveChecks {
    /// Without a `checked` table, the predictions are normal.
    pub(super) fn new(
        model: &StateSpaceModel,
        data: ArrayView2<f64>,
        predicted: &Estimates,
        mut checked: Estimates,
        seed: u64,
    ) -> Result<Self> {
        let (names, angles) = (
            model.observation_names(),
            model.derive(|open| Ok(open.angle_names()))?,
        );
        let (chances, first) = (
            checked.take_diagnostics(),
            predicted.names().len() - names.len(),
        );
        let blank = Array2::from_elem((predicted.steps(), names.len()), f64::NAN);
        let (mut pit, mut residuals, mut scores) = (blank.clone(), blank.clone(), blank);
        for (k, _) in names
            .iter()
            .enumerate()
            .filter(|name| !angles.contains(name.1))
        {
            for row in 0..predicted.steps() {
                let [mean, sd] =
                    [predicted.mean(), predicted.sd()].map(|all| all[[row, first + k]]);
                let (seen, cell) = (data[[row, k]], [row, k]);
                if (seen - mean).is_nan() {
                    continue;
                }
                // A datum that was foreseen with certainty is no surprise.
                residuals[cell] = if seen == mean {
                    0.0
                } else {
                    (seen - mean) / sd
                };
                [pit[cell], scores[cell]] = match chances.as_chunks().0.get(row * names.len() + k) {
                    None => of_normal(residuals[cell], sd),
                    Some(&[below, at_most]) => {
                        let share = HostRng::new(seed, row as u32, k).uniform();
                        let quantiles = checked.quantiles().slice_move(ndarray::s![row, k, ..]);
                        let pit = below + share * (at_most - below);
                        [pit.clamp(0.0, 1.0), crps(quantiles, seen)]
                    }
                };
            }
        }
        Ok(Self {
            names: names.to_vec(),
            pit,
            residuals,
            crps: scores,
        })
    }

    /// The observed quantities.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The predicted chance of a value below each datum, plus a uniform share of the chance of the datum
    /// itself. Under the right model these are uniform and independent from step to step, for counts too.
    pub fn pit(&self) -> ArrayView2<'_, f64> {
        self.pit.view()
    }

    /// Each datum less its predicted mean, over its predicted sd.
    pub fn residuals(&self) -> ArrayView2<'_, f64> {
        self.residuals.view()
    }

    /// The continuous ranked probability score, in the data's units. Lower is better.
    pub fn crps(&self) -> ArrayView2<'_, f64> {
        self.crps.view()
    }

    /// For each quantity, the mean of its scores, if it has any.
    pub fn mean_crps(&self) -> Vec<Option<f64>> {
        column_means(&self.crps, |score| score)
    }

    /// For each quantity that has any PIT values, the share of them in the central interval of this
    /// probability. Under the right model that is the probability itself.
    pub fn coverage(&self, probability: f64) -> Vec<Option<f64>> {
        column_means(&self.pit, |pit| {
            f64::from((pit - 0.5).abs() <= 0.5 * probability)
        })
    }
}

fn column_means(table: &Array2<f64>, of: impl Fn(f64) -> f64) -> Vec<Option<f64>> {
    let mean = |column: ArrayView1<f64>| {
        let present = column.iter().filter(|value| !value.is_nan());
        let count = present.clone().count();
        (count > 0).then(|| present.map(|&value| of(value)).sum::<f64>() / count as f64)
    };
    table.columns().into_iter().map(mean).collect()
}
