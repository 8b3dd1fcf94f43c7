//! A local level with two unknown sds, whose posterior and all that follows from it are sums over a grid.

use smc::ndarray::Array2;
use smc::prelude::*;
use statrs::distribution::{Continuous, ContinuousCDF, Normal as Gaussian};

pub const NAMES: [&str; 2] = ["obs_sd", "level_sd"];
const START: [f64; 2] = [1000.0, 200.0];
/// The log-normal priors' log means, and their log sd.
const PRIORS: ([f64; 2], f64) = ([4.7, 3.7], 0.7);

pub fn model() -> StateSpaceModel {
    let mut model = StateSpaceModel::build(|m| {
        let [obs_sd, level_sd] = NAMES.map(|name| m.parameter_in(name, 100.0, Bounds::POSITIVE));
        let level = m.state("level", Normal::new(START[0], START[1]));
        let level = m.transition(level, Normal::new(level.previous(), level_sd));
        m.derived("ceiling", level + 2.0 * obs_sd);
        m.observe("flow", Normal::new(level, obs_sd));
    })
    .unwrap();
    for (name, centre) in NAMES.into_iter().zip(PRIORS.0) {
        model
            .set_prior(name, LogNormal::new(centre, PRIORS.1))
            .unwrap();
    }
    model
}

/// A mean and a variance.
pub type Law = [f64; 2];

/// The Kalman filter and smoother at one value of the sds.
pub struct Exact {
    pub sds: [f64; 2],
    pub predicted: Vec<Law>,
    pub filtered: Vec<Law>,
    pub smoothed: Vec<Law>,
    pub by_step: Vec<f64>,
}

pub fn gaussian([mean, variance]: Law) -> Gaussian {
    Gaussian::new(mean, variance.sqrt()).unwrap()
}

impl Exact {
    pub fn new(sds: [f64; 2], data: &[f64]) -> Self {
        let [noise, step] = sds.map(|sd| sd * sd);
        let (mut predicted, mut filtered, mut by_step) =
            (Vec::new(), Vec::<Law>::new(), Vec::new());
        for &y in data {
            let [mean, variance] = filtered
                .last()
                .map_or([START[0], START[1].powi(2)], |law| [law[0], law[1] + step]);
            let gain = variance / (variance + noise);
            predicted.push([mean, variance + noise]);
            by_step.push(if y.is_nan() {
                0.0
            } else {
                gaussian([mean, variance + noise]).ln_pdf(y)
            });
            filtered.push(match y.is_nan() {
                true => [mean, variance],
                false => [mean + gain * (y - mean), (1.0 - gain) * variance],
            });
        }
        let mut smoothed = filtered.clone();
        for row in (0..data.len() - 1).rev() {
            let ([mean, variance], later) = (filtered[row], smoothed[row + 1]);
            let gain = variance / (variance + step);
            smoothed[row] = [
                mean + gain * (later[0] - mean),
                variance + gain * gain * (later[1] - variance - step),
            ];
        }
        Self {
            sds,
            predicted,
            filtered,
            smoothed,
            by_step,
        }
    }

    /// Of the flow, this many steps ahead.
    pub fn forecast(&self, ahead: usize) -> Law {
        let [mean, variance] = self.filtered[self.filtered.len() - 1];
        [
            mean,
            variance + ahead as f64 * self.sds[1].powi(2) + self.sds[0].powi(2),
        ]
    }

    /// Of the sum of the next flows. The level's k-th step is in all but the first k - 1 of them.
    pub fn total(&self, steps: usize) -> Law {
        let ([mean, variance], count) = (self.filtered[self.filtered.len() - 1], steps as f64);
        let squares = (1..=steps).map(|k| (k * k) as f64).sum::<f64>();
        [
            count * mean,
            count * count * variance + squares * self.sds[1].powi(2) + count * self.sds[0].powi(2),
        ]
    }
}

pub struct Grid {
    points: Vec<(f64, Exact)>,
    pub log_evidence: f64,
}

impl Grid {
    pub fn new(data: &[f64]) -> Self {
        const COUNT: usize = 80;
        let (unit, width) = (gaussian([0.0, 1.0]), 11.0 / COUNT as f64);
        let mut points = Vec::new();
        for index in 0..COUNT * COUNT {
            let scores = [index / COUNT, index % COUNT].map(|k| (k as f64 + 0.5) * width - 5.5);
            let exact = Exact::new(
                [0, 1].map(|k| (PRIORS.0[k] + PRIORS.1 * scores[k]).exp()),
                data,
            );
            let log_prior: f64 = scores.iter().map(|&z| unit.ln_pdf(z) + width.ln()).sum();
            points.push((log_prior + exact.by_step.iter().sum::<f64>(), exact));
        }
        let largest = points.iter().map(|point| point.0).fold(f64::MIN, f64::max);
        let log_evidence = largest
            + points
                .iter()
                .map(|point| (point.0 - largest).exp())
                .sum::<f64>()
                .ln();
        points
            .iter_mut()
            .for_each(|point| point.0 = (point.0 - log_evidence).exp());
        points.retain(|point| point.0 > 1e-12);
        Self {
            points,
            log_evidence,
        }
    }

    pub fn mean(&self, of: impl Fn(&Exact) -> f64) -> f64 {
        self.points
            .iter()
            .map(|(weight, exact)| weight * of(exact))
            .sum()
    }

    /// The mean and sd of a mixture of normals.
    pub fn moments(&self, law: impl Fn(&Exact) -> Law) -> [f64; 2] {
        let mean = self.mean(|exact| law(exact)[0]);
        [
            mean,
            self.mean(|exact| law(exact)[1] + (law(exact)[0] - mean).powi(2))
                .sqrt(),
        ]
    }

    pub fn cdf(&self, law: impl Fn(&Exact) -> Law, value: f64) -> f64 {
        self.mean(|exact| gaussian(law(exact)).cdf(value))
    }

    /// Independent draws of the sds.
    pub fn draws(&self, count: usize) -> Array2<f64> {
        use rand::SeedableRng;
        use rand::distr::{Distribution, weighted::WeightedIndex};
        let index = WeightedIndex::new(self.points.iter().map(|point| point.0)).unwrap();
        let chosen = index
            .sample_iter(rand::rngs::StdRng::seed_from_u64(1))
            .take(count);
        Array2::from(Vec::from_iter(chosen.map(|k| self.points[k].1.sds)))
    }
}

/// So few rows that the sds are uncertain, with a gap.
pub fn short_nile() -> Vec<f64> {
    let mut data = crate::support::nile()[15..39].to_vec();
    data[5] = f64::NAN;
    data
}

pub fn over_posterior(grid: &Grid, data: &[f64]) -> Predictive {
    Predictive::new(&model(), data)
        .posterior(&NAMES, &grid.draws(4000))
        .seed(1)
}
