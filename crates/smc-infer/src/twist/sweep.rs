//! One stage of the backward sweep of the iterated linear-quadratic regulator (Li and Todorov, 2004).
//!
//! The outcome is x + A (previous - p) + B (noise - z) about a point of the path, and the data from this
//! stage on have a quadratic log-density in it, with curvature C. The noise given those data then has
//! the precision I + B'CB, and integrating it out leaves a quadratic in the previous state.

use super::dense::{Dense, add_scaled, dot};
use super::local::{Evaluators, LocalModel};
use super::row::{Found, Loading, Quadratic};

/// The room for one part's stages.
pub(super) struct Sweep {
    from_now: Quadratic,
    /// B'C, and its transpose.
    loaded: Dense,
    loaded_transposed: Dense,
    /// The inverse of the precision's Cholesky factor, and the inverse of the precision.
    root: Dense,
    covariance: Dense,
    gain: Dense,
    feedback: Dense,
    /// S = A + B × feedback, then S'C and its transpose.
    steered: Dense,
    weighted: Dense,
    weighted_transposed: Dense,
    gradient: Vec<f64>,
    pull: Vec<f64>,
    shift: Vec<f64>,
}

impl Sweep {
    pub fn new(local: &LocalModel) -> Self {
        let (states, noise, size) = (local.shape.states, local.noise, local.shape.outcome());
        Self {
            from_now: Quadratic::zero(size),
            loaded: Dense::zeros(noise, size),
            loaded_transposed: Dense::zeros(size, noise),
            root: Dense::zeros(noise, noise),
            covariance: Dense::zeros(noise, noise),
            gain: Dense::zeros(noise, size),
            feedback: Dense::zeros(noise, states),
            steered: Dense::zeros(size, states),
            weighted: Dense::zeros(states, size),
            weighted_transposed: Dense::zeros(size, states),
            gradient: vec![0.0; size],
            pull: vec![0.0; noise],
            shift: vec![0.0; noise],
        }
    }

    pub fn policy_width(local: &LocalModel) -> usize {
        local.noise * (1 + local.shape.states + local.noise)
    }

    /// A policy is a step in the noise, its feedback on the change in the previous state, and a root
    /// of the noise's covariance.
    #[inline]
    pub fn split_policy<'a>(local: &LocalModel, policy: &'a [f64]) -> [&'a [f64]; 3] {
        let (step, rest) = policy.split_at(local.noise);
        let (feedback, root) = rest.split_at(local.noise * local.shape.states);
        [step, feedback, root]
    }

    /// Writes the stage's policy and its `row` of the twist, and gives the rise in log-density that the
    /// policy promises. `part` is linearised at the `point`, and `later` is about the point's state.
    #[inline]
    pub fn solve(
        &mut self,
        part: &Evaluators,
        [point, expansion, tilt]: [&[f64]; 3],
        later: Option<&Quadratic>,
        [policy, row]: [&mut [f64]; 2],
    ) -> f64 {
        let (local, by_noise) = (part.local, &part.by_noise);
        let [_, noise, centre] = local.split(point);
        self.add_observation(local, expansion, later);
        (local.observed.iter().zip(tilt)).for_each(|(&i, tilt)| self.from_now.slope[i] += tilt);
        let Quadratic { slope, curvature } = &self.from_now;

        self.loaded.clear().add_cross(by_noise, curvature);
        self.loaded_transposed.set_transpose(&self.loaded);
        (self.root.set_identity()).add_cross(by_noise, &self.loaded_transposed);
        self.root.factor(1.0);
        self.root.invert_lower();
        self.covariance.clear().add_cross(&self.root, &self.root);
        self.gain
            .clear()
            .add_product(&self.covariance, &self.loaded);
        self.gain.entries.iter_mut().for_each(|x| *x = -*x);
        (self.feedback.clear()).add_product(&self.gain, &part.by_previous);

        self.gradient.copy_from_slice(slope);
        for (k, (outcome, centre)) in part.outcome.iter().zip(centre).enumerate() {
            add_scaled(&mut self.gradient, centre - outcome, curvature.row(k));
        }
        (self.pull.iter_mut().zip(noise)).for_each(|(pull, z)| *pull = -z);
        by_noise.add_rows_to(&mut self.pull, &self.gradient);
        let (step, rest) = policy.split_at_mut(noise.len());
        let (feedback, root) = rest.split_at_mut(self.feedback.entries.len());
        feedback.copy_from_slice(&self.feedback.entries);
        root.copy_from_slice(&self.root.entries);
        (0..noise.len()).for_each(|i| step[i] = dot(self.covariance.row(i), &self.pull));
        let rise = 0.5 * dot(step, &self.pull);

        if local.shape.loading == Loading::Start {
            (0..noise.len()).for_each(|i| self.shift[i] = noise[i] + step[i]);
        } else {
            self.pull.fill(0.0);
            by_noise.add_rows_to(&mut self.pull, slope);
            (0..noise.len()).for_each(|i| self.shift[i] = dot(self.covariance.row(i), &self.pull));
        }
        let found = Found {
            centre,
            shift: &self.shift,
            gain: &self.gain,
            root: &self.root,
            from_now: &self.from_now,
            later,
        };
        local.shape.write(&found, row);
        rise
    }

    /// After [`Self::solve`], makes `later` the quadratic for the stage before, about its `state`.
    #[inline]
    pub fn step_back(
        &mut self,
        part: &Evaluators,
        point: &[f64],
        state: &[f64],
        later: &mut Quadratic,
    ) {
        let [previous, noise, _] = part.local.split(point);
        // As a sum of squares, the curvature stays semi-definite under rounding.
        (self.steered.entries).copy_from_slice(&part.by_previous.entries);
        self.steered.add_product(&part.by_noise, &self.feedback);
        (self.weighted.clear()).add_cross(&self.steered, &self.from_now.curvature);
        self.weighted_transposed.set_transpose(&self.weighted);
        later.clear();
        let Quadratic { slope, curvature } = later;
        curvature.add_cross(&self.steered, &self.weighted_transposed);
        curvature.add_cross(&self.feedback, &self.feedback);
        self.steered.add_rows_to(slope, &self.gradient);
        for (k, z) in noise.iter().enumerate() {
            add_scaled(slope, -z, self.feedback.row(k));
        }
        for (k, (previous, state)) in previous.iter().zip(state).enumerate() {
            add_scaled(slope, previous - state, curvature.row(k));
        }
    }

    #[inline]
    fn add_observation(
        &mut self,
        local: &LocalModel,
        expansion: &[f64],
        later: Option<&Quadratic>,
    ) {
        self.from_now.clear();
        let Quadratic { slope, curvature } = &mut self.from_now;
        if let Some(later) = later {
            add_scaled(slope, 1.0, &later.slope);
            for i in 0..local.shape.states {
                add_scaled(curvature.row_mut(i), 1.0, later.curvature.row(i));
            }
        }
        let (_, gradient, seen) = local.split_expansion(expansion);
        for (k, &i) in local.observed.iter().enumerate() {
            slope[i] += gradient[k];
            for (&j, entry) in local.observed.iter().zip(&seen[k * gradient.len()..]) {
                curvature[(i, j)] += entry;
            }
        }
    }
}
