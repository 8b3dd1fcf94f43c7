//! Moves the twist from the path's mode towards its mean.
//!
//! Under a skewed observation, most of the weights' variance comes from the gap between the two. So each
//! observation's slope is replaced by its mean under the Laplace approximation, as in a first step of the
//! variational Gaussian approximation (Opper and Archambeau, 2009). The difference is the *tilt*.

use super::dense::{Dense, add_scaled, dot};
use super::local::{Evaluators, LocalModel, Place};
use super::sweep::Sweep;

/// A slope whose second difference over one sd exceeds this share of its first bends too much for the
/// mean to be told so, and its observation is not tilted.
const MOST_BEND: f64 = 0.6;

/// The room for one part's stages.
pub(super) struct Tilter {
    feedback: Dense,
    root: Dense,
    steered: Dense,
    product: Dense,
    transposed: Dense,
    by_noise: Dense,
    spread: Dense,
    /// Of the outcome, and of its observed entries.
    covariance: Dense,
    observed: Dense,
    outcome: Vec<f64>,
    slopes: [Vec<f64>; 2],
}

impl Tilter {
    pub fn new(local: &LocalModel) -> Self {
        let (states, noise, size) = (local.shape.states, local.noise, local.shape.outcome());
        let observed = local.observed.len();
        Self {
            feedback: Dense::zeros(noise, states),
            root: Dense::zeros(noise, noise),
            steered: Dense::zeros(size, states),
            product: Dense::zeros(size, states),
            transposed: Dense::zeros(states, size),
            by_noise: Dense::zeros(noise, size),
            spread: Dense::zeros(noise, size),
            covariance: Dense::zeros(size, size),
            observed: Dense::zeros(observed, observed),
            outcome: vec![0.0; size],
            slopes: [(); 2].map(|()| vec![0.0; observed]),
        }
    }

    /// Takes the state's `covariance` through a stage at which `part` is linearised.
    pub fn propagate(&mut self, part: &Evaluators, policy: &[f64], covariance: &mut Dense) {
        let [_, feedback, root] = Sweep::split_policy(part.local, policy);
        self.feedback.entries.copy_from_slice(feedback);
        self.root.entries.copy_from_slice(root);
        (self.steered.entries).copy_from_slice(&part.by_previous.entries);
        self.steered.add_product(&part.by_noise, &self.feedback);
        self.product.clear().add_product(&self.steered, covariance);
        self.transposed.set_transpose(&self.product);
        (self.covariance.clear()).add_product(&self.steered, &self.transposed);
        self.by_noise.set_transpose(&part.by_noise);
        self.spread.clear().add_product(&self.root, &self.by_noise);
        self.covariance.add_cross(&self.spread, &self.spread);
        let states = covariance.rows;
        (0..states).for_each(|i| {
            covariance
                .row_mut(i)
                .copy_from_slice(&self.covariance.row(i)[..states])
        });
    }

    /// Then writes that stage's tilt, which starts at 0.
    pub fn tilt(
        &mut self,
        part: &mut Evaluators,
        place: Place,
        [point, expansion]: [&[f64]; 2],
        tilt: &mut [f64],
    ) {
        let local = part.local;
        let ([.., centre], (_, slope, _)) = (local.split(point), local.split_expansion(expansion));
        for (k, &i) in local.observed.iter().enumerate() {
            let entries = self.observed.row_mut(k).iter_mut().zip(&local.observed);
            entries.for_each(|(entry, &j)| *entry = self.covariance[(i, j)]);
        }
        if !part.take_root(&self.observed.entries) {
            return;
        }
        let (mut rise, mut bend) = (0.0, 0.0);
        for k in 0..part.rank {
            for (sign, slopes) in [1.0, -1.0].into_iter().zip(&mut self.slopes) {
                self.outcome.copy_from_slice(centre);
                let steps = local.observed.iter().zip(part.root.row(k));
                steps.for_each(|(&i, step)| self.outcome[i] += sign * step);
                part.slope_at(place, &self.outcome, slopes);
                add_scaled(slopes, -1.0, slope);
                add_scaled(tilt, 0.5, slopes);
            }
            let [up, down] = self
                .slopes
                .each_ref()
                .map(|slopes| dot(slopes, part.root.row(k)));
            rise += (up - down).abs();
            bend += (up + down).abs();
        }
        if !(bend < MOST_BEND * rise && tilt.iter().all(|x| x.is_finite())) {
            tilt.fill(0.0);
        }
    }
}
