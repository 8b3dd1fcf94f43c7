//! An ensemble Kalman filter with perturbed observations (Burgers, van Leeuwen and Evensen, 1998), written
//! with `smc::engine`. It runs on every backend, and has progress and checkpoints.
//!
//! On Lorenz-96 with 40 members and an inflation of 1.06, the published RMSE of its analysis is 0.22
//! (Sakov and Oke, 2008). Give it a path, and it saves there and resumes from it.

use std::ops::ControlFlow;

use smc::Estimates;
use smc::engine::{
    Driver, HostTurn, Inputs, Matrix, Mutation, Part, RunIdentity, Schedule, Step, StepRun,
    Summariser, SummaryOptions,
};
use smc::ndarray::{ArrayView2, Axis, s};
use smc::prelude::*;

/// For a model that observes each state in turn, with normal noise of this variance.
pub(crate) struct EnsembleKalman {
    pub(crate) members: usize,
    pub(crate) inflation: f64,
    pub(crate) noise_variance: f64,
}

impl EnsembleKalman {
    /// The ensemble's mean and sd after each row's analysis.
    pub(crate) fn run(
        &self,
        driver: Driver,
        engine: &Engine,
        model: &StateSpaceModel,
        data: ArrayView2<f64>,
    ) -> smc::Result<Estimates> {
        let (size, mut inputs) = (model.state_names().len(), Inputs::of(model));
        let simulated = inputs.column("simulated observations", size);
        let forecast_mean = inputs.parameter("forecast mean", size);
        let simulated_mean = inputs.parameter("mean of the simulated observations", size);
        let analysis_mean = inputs.parameter("analysis mean", size);
        let gain = inputs.parameter("gain", size * size);

        let step = model.derive(|traced| {
            // A member's simulated observation is its state plus the perturbation.
            let (states, entries) = (traced.columns(), gain.reals());
            let anomaly =
                |values: &[Real], mean: &[Real]| &Matrix::vector(values) - &Matrix::vector(mean);
            let correction = &Matrix::from_fn(size, size, |i, j| entries[i * size + j])
                * &anomaly(&simulated.reals(), &simulated_mean.reals());
            let spread = (&anomaly(&states, &forecast_mean.reals()) - &correction)
                .map(|x| self.inflation * x);
            let analysis = Mutation {
                columns: (&Matrix::vector(&analysis_mean.reals()) + &spread)
                    .entries()
                    .to_vec(),
                log_weight: None,
            };

            let summary = |values: &[Real], covariance| {
                let options = SummaryOptions {
                    covariance,
                    ..SummaryOptions::default()
                };
                Summariser::new(traced, model.state_names(), values.to_vec(), &options)
            };
            let row = |parts: &[Part]| -> smc::Result<Schedule> {
                let forecasts = parts.iter().map(|&part| traced.simulated(part));
                Ok((forecasts.fold(Schedule::new(), Schedule::mutate))
                    .summarise("forecast", &summary(&states, true)?.unrecorded())
                    .summarise(
                        "simulated",
                        &summary(&simulated.reals(), false)?.unrecorded(),
                    )
                    .host("gain")
                    .mutate(analysis.clone())
                    .summarise("analysis", &summary(&states, false)?))
            };
            Step::new(
                inputs,
                row(traced.first_parts())?,
                row(&[Part::Transition])?,
            )
            .compile(traced)
        })?;

        let set_gain = |turn: HostTurn| {
            let (forecast, scale) = (
                turn.summary("forecast")?,
                self.members as f64 / (self.members - 1) as f64,
            );
            let covariance =
                Matrix::from_fn(size, size, |i, j| scale * forecast.covariance[i * size + j]);
            let root = (&covariance
                + &Matrix::identity(size).map(|x: f64| x * self.noise_variance))
                .cholesky();
            let kalman_gain = root
                .solve_transposed(&root.solve_lower(&covariance))
                .transposed();
            let mean = Matrix::vector(&forecast.mean);
            let innovation = &Matrix::vector(&data.row(turn.row).to_vec()) - &mean;
            turn.parameters
                .set(simulated_mean, &turn.summary("simulated")?.mean)?;
            turn.parameters.set(forecast_mean, &forecast.mean)?;
            turn.parameters.set(
                analysis_mean,
                (&mean + &(&kalman_gain * &innovation)).entries(),
            )?;
            turn.parameters.set(gain, kalman_gain.entries())
        };

        let series = step.inputs().series_for(&data, engine.precision())?;
        let identity = || {
            Ok(RunIdentity::new("ensemble Kalman filter", model)
                .with("number of members", self.members)
                .with("inflation", self.inflation)
                .with("noise variance", self.noise_variance))
        };
        let output = driver.run(engine, &data, identity, |backend, seed| {
            StepRun::new(backend, &step, &series, self.members, seed, set_gain)
        })?;
        Ok(output.results.estimates("analysis")?.clone())
    }
}

/// Forty variables with a forcing of 8, moved by one Runge-Kutta step of 0.05 and all observed with unit
/// variance (Lorenz, 1996).
pub(crate) fn lorenz_96() -> smc::Result<StateSpaceModel> {
    const SIZE: usize = 40;
    const STEP: f64 = 0.05;
    let slope = |x: &[Real]| {
        let at = |k: usize| x[k % SIZE];
        Vec::from_iter((SIZE..2 * SIZE).map(|k| (at(k + 1) - at(k - 2)) * at(k - 1) - at(k) + 8.0))
    };
    StateSpaceModel::build(|m| {
        let start = |k| Normal::new(f64::from(k == 0), 0.001_f64.sqrt());
        let states = Vec::from_iter((0..SIZE).map(|k| m.state(&format!("x{k}"), start(k))));
        let x = Vec::from_iter(states.iter().map(|state| state.previous()));
        let slope_at =
            |time: f64, by: &[Real]| slope(&Vec::from_iter((0..SIZE).map(|k| x[k] + time * by[k])));
        let a = slope(&x);
        let b = slope_at(STEP / 2.0, &a);
        let c = slope_at(STEP / 2.0, &b);
        let d = slope_at(STEP, &c);
        for (k, state) in states.into_iter().enumerate() {
            let moved = m.transition(
                state,
                x[k] + STEP / 6.0 * (a[k] + 2.0 * (b[k] + c[k]) + d[k]),
            );
            m.observe(&format!("y{k}"), Normal::new(moved, 1.0));
        }
    })
}

pub(crate) const PUBLISHED: EnsembleKalman = EnsembleKalman {
    members: 40,
    inflation: 1.06,
    noise_variance: 1.0,
};

/// The analysis's root mean square error at each row, once the system has reached its attractor.
pub(crate) fn errors(analysis: &Estimates, truth: ArrayView2<f64>) -> Vec<f64> {
    let squares = (&analysis.mean() - &truth).pow2();
    let sums = squares.slice(s![400.., ..]).sum_axis(Axis(1));
    (sums / truth.ncols() as f64).sqrt().to_vec()
}

fn main() -> smc::Result<()> {
    let (model, engine) = (lorenz_96()?, Engine::auto());
    let truth = simulate(&model, &engine, 10_000, 1)?;
    let driver = Driver::new()
        .seed(2)
        .checkpoint(std::env::args_os().nth(1).map(Checkpoint::new))
        .watch(|progress| {
            eprint!("row {} of {}\r", progress.done, progress.total);
            ControlFlow::Continue(())
        });
    let analysis = PUBLISHED.run(driver, &engine, &model, truth.observations())?;
    let errors = errors(&analysis, truth.states());
    println!(
        "\nanalysis RMSE {:.3}",
        errors.iter().sum::<f64>() / errors.len() as f64
    );
    Ok(())
}
