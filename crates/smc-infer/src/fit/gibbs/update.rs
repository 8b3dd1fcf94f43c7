//! The default update of the parameters given a path: random-walk Metropolis on each in turn. The
//! backend sums the path's density, with a particle for each time.

use ndarray::{Array2, ArrayView2, Axis, concatenate};
use smc_core::backend::{Report, Request, Stage};
use smc_core::math::exp;
use smc_core::{Ensemble, Result};
use smc_engine::summary::reduce;
use smc_engine::{Derivation, Input, Inputs, Part, PerFilter};
use smc_model::derive::{self, StoredTails, substitute};
use smc_model::{StateSpaceModel, Unknown};

use super::times::{GIBBS, PathTimes};
use crate::fit::likelihood::Likelihood;
use crate::fit::unknowns::Point;

/// Enough to forget the last values, at a small part of a filter's cost.
const SWEEPS: usize = 4;
/// The best in one dimension.
const TARGET_RATE: f64 = 0.44;

pub(super) struct Metropolis {
    ensemble: Ensemble,
    compare: [Stage; 1],
    inputs: Inputs,
    /// The values that the model's parameters are compared with.
    old_parameters: Input<PerFilter>,
    times: PathTimes,
    pub scales: Vec<f64>,
}

impl Metropolis {
    pub fn new(
        model: &StateSpaceModel,
        likelihood: &mut Likelihood,
        chains: usize,
    ) -> Result<Self> {
        let mut times = PathTimes::new(model, &likelihood.series[0]);
        let mut inputs = Inputs::after(model.parameters().len(), 0, 0);
        let old_parameters = inputs.parameter("the old parameters", model.parameters().len());
        let unknowns = &likelihood.unknowns.each;
        let compare = [model.derive(|derivation| {
            // A particle holds its time's slots, and the program holds every time's tail.
            let (slots, tails) = StoredTails::new(model.layout(), [times.series.view()]);
            times.series = slots;
            comparison(derivation, &mut inputs, old_parameters, unknowns, tails)
        })?];
        let columns = inputs.columns();
        let mut ensemble = Ensemble::new(
            &*likelihood.runner.backend,
            Request::new(chains, times.count(), columns),
            0,
        )?;
        ensemble.compile(&[&compare])?;
        let scales = likelihood.prior_scales()?.into_iter();
        Ok(Self {
            scales: scales
                .map(|scale| scale / (times.count() as f64).sqrt())
                .collect(),
            ensemble,
            compare,
            inputs,
            old_parameters,
            times,
        })
    }

    /// Gives the acceptance rate. The step sizes adapt in proportion to `gain`.
    pub fn update(
        &mut self,
        likelihood: &mut Likelihood,
        points: &mut [Point],
        paths: &[ArrayView2<f64>],
        gain: f64,
    ) -> Result<f64> {
        self.write(paths, 1.0)?;
        let (mut accepted, steps) = (0.0, SWEEPS * self.scales.len());
        for k in (0..self.scales.len()).cycle().take(steps) {
            let rate = self.step(likelihood, points, k)?;
            self.scales[k] =
                (self.scales[k] * exp(gain * (rate - TARGET_RATE))).clamp(1e-150, 1e150);
            accepted += rate;
        }
        Ok(accepted / steps as f64)
    }

    /// Whether the noise of some path's steps is about as small as the gaps between its numbers.
    pub fn is_rounded(&mut self, points: &[Point], paths: &[ArrayView2<f64>]) -> Result<bool> {
        let pairs = Vec::from_iter(points.iter().map(|point| [point; 2]));
        self.write(paths, 1.0)?;
        let plain = self.compare(&pairs)?;
        self.write(paths, 1.0 + self.ensemble.info().precision.epsilon())?;
        let nudged = self.compare(&pairs)?;
        let is_rounded = |chain: usize| {
            // Discrete states have no density once they are nudged.
            let (plain, nudged) = (plain.moments_of(chain), nudged.moments_of(chain));
            nudged[2].mean == 0.0 && plain[3].mean - nudged[3].mean > 0.5
        };
        Ok((0..points.len()).any(is_rounded))
    }

    /// Gives each time's particle its columns, with the new states multiplied by `factor`.
    fn write(&mut self, paths: &[ArrayView2<f64>], factor: f64) -> Result<()> {
        let times = &self.times;
        let rows = Array2::from_shape_fn((times.count(), 1), |(time, _)| times.row(time) as f64);
        let before = Vec::from_iter((0..times.count()).map(|time| time.saturating_sub(1)));
        for (chain, path) in paths.iter().enumerate() {
            let previous = path.select(Axis(0), &before);
            let columns = concatenate![Axis(1), times.series, rows, previous, path * factor];
            self.ensemble.write_states(chain, columns.view())?;
        }
        Ok(())
    }

    /// For each chain's new point and old one.
    fn compare(&mut self, pairs: &[[&Point; 2]]) -> Result<Report> {
        let mut values = self.inputs.parameter_values(pairs.len());
        values.set_each(values.model(), |chain| &pairs[chain][0].parameters)?;
        values.set_each(self.old_parameters, |chain| &pairs[chain][1].parameters)?;
        let inputs = values.for_stages(&self.compare)?;
        self.ensemble.run(&self.compare, 0..1, &inputs)?;
        self.ensemble.settle()?;
        Ok(self.ensemble.take_entries().remove(0).report)
    }

    fn step(&mut self, likelihood: &mut Likelihood, points: &mut [Point], k: usize) -> Result<f64> {
        let round = likelihood.next_round()?;
        let propose = |(chain, point): (usize, &Point)| {
            let (rng, mut free) = (round.rng(chain), point.free.clone());
            free[k] += self.scales[k] * rng.normal();
            (likelihood.point(free), rng.uniform())
        };
        let proposals = Vec::from_iter(points.iter().enumerate().map(propose));
        let pairs = (points.iter().zip(&proposals))
            .map(|(old, (new, _))| [new.as_ref().unwrap_or(old), old]);
        let pairs = Vec::from_iter(pairs);
        let (report, mut accepted) = (self.compare(&pairs)?, 0);
        for (chain, (old, (new, uniform))) in points.iter_mut().zip(proposals).enumerate() {
            let [change, impossible, faulty] = [0, 1, 2].map(|k| report.moments_of(chain)[k].mean);
            let is_faulty = impossible == 0.0 && faulty > 0.0;
            likelihood.note_faults(is_faulty.into(), || {
                "the density of a path is NaN or infinite".to_owned()
            });
            let gain = change * self.times.count() as f64;
            let is_accepted = |new: &Point| uniform < exp(gain + new.log_prior - old.log_prior);
            if let Some(new) = new
                .filter(|_| impossible + faulty == 0.0)
                .filter(is_accepted)
            {
                *old = new;
                accepted += 1;
            }
        }
        Ok(f64::from(accepted) / points.len() as f64)
    }
}

/// A time's change in log-density, whether the new one is -inf, whether the change is not finite, and
/// the new one. It declares the columns that [`Metropolis::write`] fills.
fn comparison(
    model: &Derivation,
    inputs: &mut Inputs,
    old_parameters: Input<PerFilter>,
    unknowns: &[Unknown],
    tails: StoredTails,
) -> Result<Stage> {
    let size = model.columns().len();
    let (series, row) = (
        inputs.column("series", model.series().len()),
        inputs.column("row", 1),
    );
    let (previous, states) = (
        inputs.column("previous states", size),
        inputs.column("states", size),
    );
    let unknown = Vec::from_iter((0..size).map(derive::scratch));
    let density = |part| model.joint_density(part, &unknown, unknowns, GIBBS);
    let density =
        (derive::particle().eq(0.0)).pick(density(Part::Start)?, density(Part::Transition)?);
    let read = [
        model.series(),
        vec![derive::step()],
        model.columns(),
        unknown,
    ]
    .concat();
    let held = [series, row, previous, states].map(Input::reals).concat();
    let new = tails.substitute(read.into_iter().zip(held), &[density])[0];
    let old = substitute(
        (0..).map(derive::parameter).zip(old_parameters.reals()),
        &[new],
    )[0];
    let change = new - old;
    reduce(vec![
        change.is_finite().pick(change, 0.0),
        new.eq(f64::NEG_INFINITY).pick(1.0, 0.0),
        change.is_finite().pick(0.0, 1.0),
        new,
    ])
}
