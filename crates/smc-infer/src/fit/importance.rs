//! Importance sampling of the parameters, with a filter's unbiased estimate in place of each likelihood
//! (Tran, Scharth, Pitt and Kohn, 2013). It gives a posterior's evidence, and its update to other data.

use std::f64::consts::PI;

use ndarray::{Array1, Array3, ArrayView3};
use smc_core::Result;
use smc_core::math::{exp, ln, ln_gamma};
use smc_engine::summary::replicates::{log_mean, standard_error};

use super::kernel::{WeightedMoments, factor, without_skew};
use super::likelihood::{Likelihood, MOST_PARTICLES};
use super::result::Fit;
use super::skew::Skew;
use super::unknowns::Point;
use crate::host_rng::systematic_resample;
use crate::proposal::CovarianceFactor;

type Matrix = smc_engine::Matrix<f64>;

/// Of the Student t: an even number, and low enough for its tails to cover a posterior's.
const DEGREES: usize = 6;
/// A proposal is fitted to at most this many draws.
const FITTED_DRAWS: usize = 2000;
/// The equally weighted draws of a result.
const DRAWS: usize = 4000;

/// A Student t on the unconstrained scale, after each coordinate's skew is taken out.
pub(super) struct Proposal {
    skews: Vec<Skew>,
    moments: WeightedMoments,
    factor: Matrix,
}

/// Independent draws from one proposal. Those where the posterior is zero have no point.
#[derive(Default)]
pub(super) struct WeightedPoints {
    points: Vec<Option<Point>>,
    log_weights: Vec<f64>,
}

/// Evenly spaced ones of a fit's draws, but for any that the priors or the precision rule out.
pub(super) fn points_of(draws: ArrayView3<f64>, likelihood: &Likelihood) -> Vec<Point> {
    let stride = (draws.dim().0 * draws.dim().1)
        .div_ceil(FITTED_DRAWS)
        .max(1);
    let thinned = draws.rows().into_iter().step_by(stride);
    Vec::from_iter(
        thinned.filter_map(|values| likelihood.unknowns.at_values(&values.to_vec()).ok()),
    )
}

/// Takes the filters to their cheapest N at these points, up to `most`, and gives the variance of their
/// log-likelihoods.
pub(super) fn tune_particles(
    likelihood: &mut Likelihood,
    points: &[&Point],
    most: usize,
) -> Result<f64> {
    if likelihood.runner.is_exact() {
        return Ok(0.0);
    }
    loop {
        let (noise, present) = (likelihood.noise(points, 8)?, likelihood.runner.particles());
        let highest = most.min(MOST_PARTICLES).min(4 * present).max(present);
        let wanted = likelihood
            .runner
            .cheapest_particles([present, highest], noise);
        likelihood.runner.set_particles(wanted);
        if wanted < 4 * present {
            return Ok(noise * present as f64 / wanted as f64);
        }
    }
}

impl Proposal {
    /// For equally weighted points, unless they do not spread in every direction.
    pub fn fit(points: &[&Point]) -> Option<Self> {
        let size = points.first()?.free.len();
        let of = |k: usize| Skew::fit(&Vec::from_iter(points.iter().map(|point| point.free[k])));
        let skews: Vec<Skew> = (0..size).map(of).collect::<Option<_>>()?;
        let moments = moments(
            &skews,
            points,
            &vec![1.0 / points.len() as f64; points.len()],
        );
        Some(Self {
            factor: factor(&moments.covariance).filter(|_| size > 0)?,
            skews,
            moments,
        })
    }

    /// Moves towards the posterior, as far as the `sample`'s weights can be trusted to show it.
    pub fn adapt(&mut self, sample: &WeightedPoints) {
        let wanted = 0.25 * sample.living().count() as f64;
        let is_gentle = |&exponent: &f64| effective_size(&sample.weights(exponent)) >= wanted;
        let exponent = (0..200).map(|k| exp(-0.1 * f64::from(k))).find(is_gentle);
        let Some(weights) = exponent
            .map(|exponent| sample.weights(exponent))
            .filter(|_| wanted > 1.0)
        else {
            return;
        };
        let found = moments(
            &self.skews,
            &Vec::from_iter(sample.living().map(|pair| pair.0)),
            &weights,
        );
        // A covariance has about d² / 2 entries to learn.
        let (size, evidence) = (self.skews.len() as f64, effective_size(&weights));
        let share = evidence / (evidence + size * (size + 3.0));
        let covariance = &found.covariance.map(|x| x * share)
            + &self.moments.covariance.map(|x| x * (1.0 - share));
        if let Some(factor) = factor(&covariance) {
            (self.moments.mean, self.moments.covariance, self.factor) =
                (found.mean, covariance, factor);
        }
    }

    /// Adds this many draws to a `sample` of its own, with one batch of filters.
    pub fn draw(
        &self,
        likelihood: &mut Likelihood,
        count: usize,
        sample: &mut WeightedPoints,
    ) -> Result<()> {
        let (round, centre) = (likelihood.next_round()?, self.moments.mean.entries());
        let (factor, degrees, size) = (
            CovarianceFactor::from(&self.factor),
            DEGREES as f64,
            centre.len() as f64,
        );
        let log_peak = ln_gamma(0.5 * (degrees + size))
            - ln_gamma(0.5 * degrees)
            - 0.5 * size * ln(degrees * PI)
            - self.factor.diagonal().map(ln).sum::<f64>()
            - self.skews.iter().map(|skew| ln(skew.scale())).sum::<f64>();
        let mut drawn = Vec::new();
        for member in 0..count {
            let rng = round.rng(member);
            let noise = Vec::from_iter(centre.iter().map(|_| rng.normal()));
            let uniforms = [(); DEGREES / 2].map(|()| rng.uniform());
            let (even, fall) = factor.independent(centre, centre, &noise, &uniforms);
            let free = Vec::from_iter(
                even.iter()
                    .zip(&self.skews)
                    .map(|(&x, skew)| skew.restore(x)),
            );
            let log_density = log_peak - fall + without_skew(&self.skews, &free).1;
            drawn.push((likelihood.point(free), log_density));
        }
        let points = Vec::from_iter(drawn.iter().filter_map(|(point, _)| point.as_ref()));
        let estimates = if points.is_empty() {
            Vec::new()
        } else {
            likelihood.estimate(&points)?
        };
        let mut estimates = estimates.into_iter();
        for (point, log_density) in drawn {
            let weigh = |point: &Point| Some(estimates.next()? + point.log_prior - log_density);
            let log_weight = point.as_ref().and_then(weigh).unwrap_or(f64::NEG_INFINITY);
            sample.points.push(point.filter(|_| log_weight.is_finite()));
            sample.log_weights.push(log_weight.max(f64::NEG_INFINITY));
        }
        Ok(())
    }
}

fn moments(skews: &[Skew], points: &[&Point], weights: &[f64]) -> WeightedMoments {
    let even = Vec::from_iter(
        points
            .iter()
            .map(|point| without_skew(skews, &point.free).0),
    );
    WeightedMoments::new(
        skews.len(),
        even.iter().map(Vec::as_slice).zip(weights.iter().copied()),
    )
}

/// Of weights that sum to 1.
fn effective_size(weights: &[f64]) -> f64 {
    match weights {
        [] => 0.0,
        _ => 1.0 / weights.iter().map(|weight| weight * weight).sum::<f64>(),
    }
}

impl WeightedPoints {
    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn effective_size(&self) -> f64 {
        effective_size(&self.weights(1.0))
    }

    /// The log evidence and its standard error, if any point is living.
    pub fn evidence(&self, likelihood: &Likelihood) -> Result<[f64; 2]> {
        let log_mass = (self.living().next()).map(|(point, _)| likelihood.unknowns.log_mass(point));
        Ok([
            log_mean(&self.log_weights) - log_mass.transpose()?.unwrap_or(0.0),
            standard_error(&self.log_weights).unwrap_or(f64::INFINITY),
        ])
    }

    /// The posterior that they stand for. Its draws keep their order, so copies of one are neighbours.
    pub fn into_fit(self, likelihood: &mut Likelihood) -> Result<Fit> {
        let (weights, mut fit) = (Array1::from(self.weights(1.0)), Fit::new(likelihood));
        let points = Vec::from_iter(self.living().map(|pair| pair.0));
        for (k, name) in likelihood.unknowns.names().iter().enumerate() {
            let values = Array1::from_iter(points.iter().map(|point| point.values[k]));
            // The variance of a self-normalised mean, by the delta method.
            let gaps = &values - (&values * &weights).sum();
            let squares = &gaps * &gaps * &weights;
            let size = squares.sum() / (&squares * &weights).sum();
            fit.add_marginal(
                name,
                values.view(),
                weights.view(),
                size.min(self.len() as f64),
            )?;
        }
        let offset = likelihood.next_round()?.rng(0).uniform();
        let chosen = systematic_resample(&weights.to_vec(), DRAWS, offset);
        let shape = (1, DRAWS, likelihood.unknowns.len());
        fit.draws = Array3::from_shape_fn(shape, |(_, draw, k)| points[chosen[draw]].values[k]);
        fit.set_evidence(self.evidence(likelihood)?);
        Ok(fit)
    }

    fn living(&self) -> impl Iterator<Item = (&Point, f64)> {
        let all = self.points.iter().zip(&self.log_weights);
        all.filter_map(|(point, &log_weight)| Some((point.as_ref()?, log_weight)))
    }

    /// The normalised weights of the living points, each raised to this `exponent`.
    fn weights(&self, exponent: f64) -> Vec<f64> {
        let largest = self
            .living()
            .map(|pair| pair.1)
            .fold(f64::NEG_INFINITY, f64::max);
        let weights = Vec::from_iter(self.living().map(|pair| exp(exponent * (pair.1 - largest))));
        let total: f64 = weights.iter().sum();
        Vec::from_iter(weights.iter().map(|weight| weight / total))
    }
}
