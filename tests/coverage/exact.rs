//! Exact answers: by the forward and backward sums of a finite chain, and by mixtures of Kalman filters.

use smc::ndarray::{Array1, Array2, ArrayView1};
use smc::{Estimates, KalmanResult};

/// The probability of the quantile that is checked.
pub const PROBABILITY: f64 = 0.1;
const NORMAL_SCORE: f64 = -1.2815515655446004;

/// The law of the first state at one row.
#[derive(Clone, Copy)]
pub struct Law {
    pub mean: f64,
    pub sd: f64,
    pub quantile: Option<f64>,
}

pub struct Exact {
    pub log_likelihood: f64,
    pub filtered: Vec<Law>,
    pub smoothed: Vec<Law>,
}

pub fn normal(x: f64, mean: f64, sd: f64) -> f64 {
    (-0.5 * ((x - mean) / sd).powi(2)).exp() / (sd * std::f64::consts::TAU.sqrt())
}

/// A Markov chain on these values of the first state.
pub struct Chain {
    pub values: Vec<f64>,
    /// The gap between the values, if they are a grid for a continuous state.
    pub spacing: Option<f64>,
    /// Of the first row's state.
    pub start: Array1<f64>,
}

impl Chain {
    /// `start` is a density.
    pub fn grid([low, high]: [f64; 2], count: usize, start: impl Fn(f64) -> f64) -> Self {
        let spacing = (high - low) / count as f64;
        let values = Vec::from_iter((0..count).map(|k| low + (k as f64 + 0.5) * spacing));
        Self {
            start: values.iter().map(|&x| start(x) * spacing).collect(),
            spacing: Some(spacing),
            values,
        }
    }

    /// From the density of a move from one value to another.
    pub fn moves(&self, density: impl Fn(f64, f64) -> f64) -> Array2<f64> {
        let (values, spacing) = (&self.values, self.spacing.unwrap_or(1.0));
        Array2::from_shape_fn([values.len(); 2], |(from, to)| {
            density(values[from], values[to]) * spacing
        })
    }

    /// `moves` has a matrix for the step into each later row, or one for all. `fit` takes an observation
    /// and a value.
    pub fn solve(
        &self,
        moves: &[Array2<f64>],
        data: &[f64],
        fit: impl Fn(f64, f64) -> f64,
    ) -> Exact {
        let fits = |row: usize| {
            let fit = |&x: &f64| {
                if data[row].is_nan() {
                    1.0
                } else {
                    fit(data[row], x)
                }
            };
            Array1::from_iter(self.values.iter().map(fit))
        };
        let into = |row: usize| &moves[(row - 1) % moves.len()];
        let (mut filtered, mut log_likelihood) = (Vec::<Array1<f64>>::new(), 0.0);
        for row in 0..data.len() {
            let predicted = filtered
                .last()
                .map_or(self.start.clone(), |last| last.dot(into(row)));
            let joint = predicted * fits(row);
            log_likelihood += joint.sum().ln();
            filtered.push(&joint / joint.sum());
        }
        let (mut later, mut smoothed) = (Array1::ones(self.values.len()), Vec::new());
        for row in (0..data.len()).rev() {
            let joint = &filtered[row] * &later;
            smoothed.push(self.law((&joint / joint.sum()).view()));
            if row > 0 {
                later = into(row).dot(&(later * fits(row) / joint.sum()));
            }
        }
        smoothed.reverse();
        Exact {
            filtered: filtered
                .iter()
                .map(|chances| self.law(chances.view()))
                .collect(),
            log_likelihood,
            smoothed,
        }
    }

    fn law(&self, chances: ArrayView1<f64>) -> Law {
        let pairs = || self.values.iter().zip(chances);
        let mean: f64 = pairs().map(|(x, p)| x * p).sum();
        let quantile = self.spacing.and_then(|spacing| {
            let mut below = 0.0;
            let (x, p) = pairs().find(|(_, p)| {
                below += *p;
                below >= PROBABILITY
            })?;
            Some(x + spacing * (0.5 - (below - PROBABILITY) / p))
        });
        Law {
            sd: pairs()
                .map(|(x, p)| (x - mean).powi(2) * p)
                .sum::<f64>()
                .sqrt(),
            mean,
            quantile,
        }
    }
}

/// Of a model that is one of some linear ones, each as likely. `run` gives one's answers for some rows.
pub fn mixture(count: usize, rows: usize, run: impl Fn(usize, usize) -> KalmanResult) -> Exact {
    let given = |rows| Vec::from_iter((0..count).map(|kind| run(kind, rows)));
    let log_likelihood = |runs: &[KalmanResult]| {
        let first = runs[0].log_likelihood();
        let relative = runs.iter().map(|run| (run.log_likelihood() - first).exp());
        first + (relative.sum::<f64>() / count as f64).ln()
    };
    let law = |runs: &[KalmanResult], table: fn(&KalmanResult) -> &Estimates, row: usize| {
        let expected = |function: &dyn Fn(f64, f64) -> f64| {
            let term = |run: &KalmanResult| {
                let chance = (run.log_likelihood() - log_likelihood(runs)).exp() / count as f64;
                chance * function(table(run).mean()[[row, 0]], table(run).sd()[[row, 0]])
            };
            runs.iter().map(term).sum::<f64>()
        };
        let mean = expected(&|mean, _| mean);
        let sd = expected(&|centre, sd| (centre - mean).powi(2) + sd * sd).sqrt();
        let quantile = (count == 1).then_some(mean + NORMAL_SCORE * sd);
        Law { mean, sd, quantile }
    };
    let all = given(rows);
    Exact {
        log_likelihood: log_likelihood(&all),
        filtered: (0..rows)
            .map(|row| law(&given(row + 1), KalmanResult::filtered, row))
            .collect(),
        smoothed: (0..rows)
            .map(|row| law(&all, KalmanResult::smoothed, row))
            .collect(),
    }
}
