//! An algorithm as a user would write it with `smc::engine`, in which the host takes a turn at each row: a plain
//! ensemble Kalman filter.

use smc::Estimates;
use smc::engine::{
    Driver, HostTurn, Inputs, Matrix, Mutation, Part, RunIdentity, Schedule, Step, StepRun,
    Summariser, SummaryOptions,
};
use smc::ndarray::ArrayView2;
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
