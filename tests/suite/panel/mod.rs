//! Panels and coupled units, against Kalman filters that are written out here.

mod coupled;
mod ensemble_kalman;
mod fits;
mod independent;
mod runs;

use std::f64::consts::TAU;

use smc::engine::Matrix;
use smc::ndarray::{Array2, arr2};
use smc::prelude::*;

use crate::support::assert_within_reported_error;

const START_SD: f64 = 2.0;

/// A local level with a drift.
fn levels() -> StateSpaceModel {
    StateSpaceModel::build(|m| {
        let drift = m.parameter("drift", 0.0);
        let step_sd = m.parameter_in("step_sd", 0.5, Bounds::POSITIVE);
        let noise_sd = m.parameter_in("noise_sd", 1.0, Bounds::POSITIVE);
        let x = m.state("x", Normal::new(0.0, START_SD));
        let x = m.transition(x, Normal::new(x.previous() + drift, step_sd));
        m.observe("y", Normal::new(x, noise_sd));
    })
    .unwrap()
}

/// Its bootstrap filter, which grows each unit's particles as far as that unit needs.
fn growing() -> ParticleFilter {
    ParticleFilter::new(&levels()).method(FilterMethod::Bootstrap)
}

/// Its log-likelihood at `[drift, step_sd, noise_sd]`.
fn exact_level(unit: &Unit, [drift, step_sd, noise_sd]: [f64; 3]) -> f64 {
    let (mut mean, mut variance, mut total) = (0.0, START_SD * START_SD, 0.0);
    for &y in unit.data() {
        if !y.is_nan() {
            let spread = variance + noise_sd * noise_sd;
            total -= 0.5 * ((TAU * spread).ln() + (y - mean) * (y - mean) / spread);
            (mean, variance) = (
                mean + variance / spread * (y - mean),
                variance * (1.0 - variance / spread),
            );
        }
        (mean, variance) = (mean + drift, variance + step_sd * step_sd);
    }
    total
}

fn drift_of(unit: usize) -> f64 {
    0.3 * (unit % 4) as f64 - 0.4
}

/// A unit of each length, with a drift of its own and a gap.
fn ragged(lengths: &[usize]) -> Panel {
    let unit = |(k, &length): (usize, &usize)| {
        let mut model = levels();
        model.set("drift", drift_of(k)).unwrap();
        let mut data = simulate(&model, &Engine::cpu(), length, k as u64)
            .unwrap()
            .observations()
            .to_owned();
        data.iter_mut()
            .skip(2 + k % 3)
            .take(1)
            .for_each(|y| *y = f64::NAN);
        Unit::new(format!("u{k}"), &data)
    };
    Panel::new(lengths.iter().enumerate().map(unit)).unwrap()
}

/// Rows 3 and 5 take more sub-steps than the others, and row 4 none.
const TIMES: [f64; 10] = [1.0, 2.0, 3.5, 3.5, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0];
const DT: f64 = 0.5;
const DECAY: f64 = 0.6;

/// It is not symmetric, so that a matrix taken the wrong way round would show.
fn weights() -> Array2<f64> {
    arr2(&[[0.0, 1.0, 0.0], [0.2, 0.0, 0.6], [-0.7, 0.0, 0.3]])
}

/// Lakes that feed each other at every sub-step. The sum of a constant is the same at all, and so is made once a row.
fn lakes() -> StateSpaceModel {
    StateSpaceModel::build(|m| {
        let (flow, rain) = (m.parameter("flow", 0.5), m.parameter("rain", 0.0));
        let (time, x) = (
            m.time_since("time", 0.0),
            m.state("x", Normal::new(0.0, 1.0)),
        );
        let [x] = m.euler_transition(time, DT, [x], |step, [x]| {
            let slope = flow * m.coupled(x) - DECAY * x + rain + 0.1 * m.coupled(1.0);
            [m.draw(Normal::new(x + slope * step.dt(), step.dt().sqrt()))]
        });
        m.observe("y", Normal::new(x, 1.0));
    })
    .unwrap()
}

fn lake_panel(times: &[f64]) -> Panel {
    let coupled = |units: [Unit; 3]| {
        Panel::new(units)
            .unwrap()
            .coupled(Coupling::dense(weights().view()).unwrap())
            .unwrap()
    };
    let names = ["upper", "middle", "lower"];
    let drawn = simulate_panel(
        &lakes(),
        &Engine::cpu(),
        &coupled(names.map(|name| Unit::new(name, times))),
        7,
    )
    .unwrap();
    coupled([0, 1, 2].map(|k| {
        let seen = |row: usize| {
            if (k, row) == (1, 5) {
                f64::NAN
            } else {
                drawn[k].observations()[[row, 0]]
            }
        };
        Unit::new(
            names[k],
            &Vec::from_iter((0..times.len()).map(|row| [seen(row), times[row]])),
        )
    }))
}

/// The joint Kalman filter of the lakes.
struct Joint {
    mean: Matrix<f64>,
    covariance: Matrix<f64>,
    time: f64,
    log_likelihood: f64,
}

impl Joint {
    fn start() -> Self {
        Self {
            mean: Matrix::zeros(3, 1),
            covariance: Matrix::identity(3),
            time: 0.0,
            log_likelihood: 0.0,
        }
    }

    fn of(panel: &Panel, flow: f64, rain: [f64; 3]) -> Self {
        let mut joint = Self::start();
        for row in 0..panel.units()[0].data().nrows() {
            joint.predict(panel.units()[0].data()[[row, 1]], flow, rain);
            (0..3).for_each(|k| joint.update(k, panel.units()[k].data()[[row, 0]]));
        }
        joint
    }

    fn predict(&mut self, time: f64, flow: f64, rain: [f64; 3]) {
        let step = Matrix::from_fn(3, 3, |i, j| {
            f64::from(i == j) * (1.0 - DECAY * DT) + flow * DT * weights()[[i, j]]
        });
        let inflow = Matrix::from_fn(3, 1, |i, _| DT * (rain[i] + 0.1 * weights().row(i).sum()));
        for _ in 0..((time - std::mem::replace(&mut self.time, time)) / DT).round() as usize {
            self.mean = &(&step * &self.mean) + &inflow;
            self.covariance = &(&(&step * &self.covariance) * &step.transposed())
                + &Matrix::identity(3).map(|x: f64| x * DT);
        }
    }

    fn update(&mut self, k: usize, y: f64) {
        if y.is_nan() {
            return;
        }
        let (error, spread, old) = (
            y - self.mean[(k, 0)],
            self.covariance[(k, k)] + 1.0,
            &self.covariance,
        );
        self.log_likelihood -= 0.5 * ((TAU * spread).ln() + error * error / spread);
        self.mean = Matrix::from_fn(3, 1, |i, _| {
            self.mean[(i, 0)] + old[(i, k)] / spread * error
        });
        self.covariance = Matrix::from_fn(3, 3, |i, j| {
            old[(i, j)] - old[(i, k)] * old[(k, j)] / spread
        });
    }
}

/// The highest point of a function with one peak between two ends, and its height.
fn peak(function: impl Fn(f64) -> f64, [mut low, mut high]: [f64; 2]) -> [f64; 2] {
    for _ in 0..45 {
        let [a, b] = [1.0, 2.0].map(|thirds| low + (high - low) * thirds / 3.0);
        (low, high) = if function(a) < function(b) {
            (a, high)
        } else {
            (low, b)
        };
    }
    [low, function(low)]
}

/// The `largest` errors are those allowed for the log-likelihood and for each unit's last mean.
#[track_caller]
fn assert_is_joint(run: &smc::PanelResult<smc::FilterResult>, exact: &Joint, largest: [f64; 2]) {
    assert_within_reported_error(
        run.log_likelihood(),
        run.log_likelihood_se().unwrap(),
        largest[0],
        exact.log_likelihood,
    );
    for (k, unit) in run.units().iter().enumerate() {
        let (filtered, last) = (unit.filtered(), [TIMES.len() - 1, 0]);
        assert_within_reported_error(
            filtered.mean()[last],
            filtered.mean_se().unwrap()[last],
            largest[1],
            exact.mean[(k, 0)],
        );
    }
}
