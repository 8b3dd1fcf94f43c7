//! The default update of the parameters given a path: random-walk Metropolis on each in turn. The
//! backend sums the path's density, with a particle for each stage.

use ndarray::{Array2, ArrayView2, s};
use smc_core::backend::{Inputs, Report, Request, Stage};
use smc_core::math::exp;
use smc_core::{Ensemble, Result};
use smc_model::derive::{self, Derivation, Outputs, Part, column, substitute};
use smc_model::{StateSpaceModel, Unknown};

use super::{GIBBS, Stages};
use crate::fit::likelihood::{Likelihood, matrix};
use crate::fit::unknowns::Point;

/// Enough to forget the last values, at a small part of a filter's cost.
const SWEEPS: usize = 4;
/// The best in one dimension.
const TARGET_RATE: f64 = 0.44;

pub(super) struct Metropolis {
    ensemble: Ensemble,
    compare: [Stage; 1],
    stages: Stages,
    pub scales: Vec<f64>,
}

impl Metropolis {
    pub fn new(
        model: &StateSpaceModel,
        likelihood: &mut Likelihood,
        chains: usize,
    ) -> Result<Self> {
        let stages = Stages::new(model, likelihood);
        let (unknowns, parameters) = (&likelihood.unknowns.each, model.parameters().len());
        let compare =
            [Stage::Reduce(model.derive(|model| {
                comparison(model, unknowns, parameters)?.cut()
            })?)];
        let columns = stages.width() + 2 * model.state_names().len();
        let mut ensemble = Ensemble::new(
            &*likelihood.runner.backend,
            Request::new(chains, stages.count(), columns),
            0,
        )?;
        ensemble.compile(&[&compare])?;
        let scales = likelihood.prior_scales()?.into_iter();
        Ok(Self {
            scales: scales
                .map(|scale| scale / (stages.count() as f64).sqrt())
                .collect(),
            ensemble,
            compare,
            stages,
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
        let parameters = matrix(points.iter().map(|point| point.parameters.repeat(2)));
        self.write(paths, 1.0)?;
        let plain = self.compare(&parameters)?;
        self.write(paths, 1.0 + self.ensemble.info().precision.epsilon())?;
        let nudged = self.compare(&parameters)?;
        let is_rounded = |chain: usize| {
            // Discrete states have no density once they are nudged.
            let (plain, nudged) = (plain.moments_of(chain), nudged.moments_of(chain));
            nudged[2].mean == 0.0 && plain[3].mean - nudged[3].mean > 0.5
        };
        Ok((0..points.len()).any(is_rounded))
    }

    /// Gives each stage's particle its columns, with the new states multiplied by `factor`.
    fn write(&mut self, paths: &[ArrayView2<f64>], factor: f64) -> Result<()> {
        let (count, width, size) = (self.stages.count(), self.stages.width(), paths[0].ncols());
        let mut columns = self.stages.series(0..count, 2 * size);
        for (chain, path) in paths.iter().enumerate() {
            columns
                .slice_mut(s![1.., width..width + size])
                .assign(&path.slice(s![..-1, ..]));
            columns
                .slice_mut(s![.., width + size..])
                .assign(&(path * factor));
            self.ensemble.write_states(chain, columns.view())?;
        }
        Ok(())
    }

    fn compare(&mut self, parameters: &Array2<f64>) -> Result<Report> {
        let inputs = Inputs {
            parameters: parameters.view(),
            ..Inputs::default()
        };
        self.ensemble.run(&self.compare, 0..1, &inputs)?;
        self.ensemble.settle()?;
        Ok(self.ensemble.take_entries().remove(0).report)
    }

    fn step(&mut self, likelihood: &mut Likelihood, points: &mut [Point], k: usize) -> Result<f64> {
        let round = likelihood.next_round()?;
        let propose = |(chain, point): (usize, &Point)| {
            let (dice, mut free) = (round.dice(chain), point.free.clone());
            free[k] += self.scales[k] * dice.normal();
            (likelihood.point(free), dice.uniform())
        };
        let proposals = Vec::from_iter(points.iter().enumerate().map(propose));
        let both = |(old, (new, _)): (&Point, &(Option<Point>, _))| {
            [&new.as_ref().unwrap_or(old).parameters[..], &old.parameters].concat()
        };
        let parameters = matrix(points.iter().zip(&proposals).map(both));
        let (report, mut accepted) = (self.compare(&parameters)?, 0);
        for (chain, (old, (new, uniform))) in points.iter_mut().zip(proposals).enumerate() {
            let [change, impossible, faulty] = [0, 1, 2].map(|k| report.moments_of(chain)[k].mean);
            let is_faulty = impossible == 0.0 && faulty > 0.0;
            likelihood.note_faults(is_faulty.into(), || {
                "the density of a path is NaN or infinite".to_owned()
            });
            let gain = change * self.stages.count() as f64;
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

/// A stage's change in log-density, whether the new one is -inf, whether the change is not finite,
/// and the new one. The old parameters follow the new. The columns are a row of [`Stages::series`], then
/// the previous states and the new ones.
fn comparison(model: &Derivation, unknowns: &[Unknown], parameters: usize) -> Result<Outputs> {
    let (size, width) = (model.columns().len(), model.series_width());
    let states = Vec::from_iter((0..size).map(derive::scratch));
    let density = |part| model.joint_density(part, &states, unknowns, GIBBS);
    let density = derive::particle()
        .eq(0.0)
        .pick(density(Part::Start)?, density(Part::Transition)?);
    let inputs = (0..width)
        .map(derive::series)
        .chain([derive::step()])
        .chain(model.columns())
        .chain(states);
    let new = substitute(inputs.zip((0..).map(column)), &[density])[0];
    let old = substitute(
        (0..parameters).map(|k| (derive::parameter(k), model.parameter(k))),
        &[new],
    )[0];
    let (change, is_impossible) = (new - old, new.eq(f64::NEG_INFINITY));
    Ok(Outputs {
        summaries: vec![
            change.is_finite().pick(change, 0.0),
            is_impossible.pick(1.0, 0.0),
            change.is_finite().pick(0.0, 1.0),
            new,
        ],
        ..Outputs::default()
    })
}
