//! Tests whether the path's posterior is log-concave, and so has the one mode that a twist covers.

use ndarray::ArrayView2;
use smc_core::{Precision, Result};
use smc_model::StateSpaceModel;

use super::laplace::{Path, Solver};
use super::learner::TwistLearner;
use super::local::{Evaluators, Place};
use crate::host_rng::HostRng;

/// The stages tested, besides the start.
const STAGES: usize = 16;
/// The pairs of points lie up to 2 to this power from a stage's mode, and down to its reciprocal.
const WIDEST: i32 = 24;

/// At the model's current parameters: whether the start and the transition are affine in the previous
/// state and their normal draws, and the observation's log-density is concave. Both are seeded tests at
/// the midpoints of many pairs.
pub(crate) fn is_log_concave(model: &StateSpaceModel, series: ArrayView2<f64>) -> Result<bool> {
    let parameters = model.parameter_values(Precision::F64)?;
    Ok(TwistLearner::new(model)?.is_log_concave(series, &parameters))
}

impl TwistLearner {
    pub fn is_log_concave(&self, series: ArrayView2<f64>, parameters: &[f64]) -> bool {
        if self.parts.iter().any(|part| part.has_other_draws) {
            return false;
        } else if series.nrows() == 0 {
            return true;
        }
        let series = series.as_standard_layout();
        let problem = self.problem(series.view(), parameters);
        let (mut solver, mut modes) = (Solver::new(&self.parts), Path::new(&self.parts));
        solver.begin(&problem);
        if solver.filter(&problem, &mut modes, |_, _| {}) < problem.stages() {
            return false;
        }
        // Evenly spaced stages might all be gaps, so each is the next whose observation has a slope.
        let is_seen = |&stage: &usize| modes.expansions[stage][1..].iter().any(|&x| x != 0.0);
        let stride = problem.stages().div_ceil(STAGES);
        let firsts = (1..problem.stages()).step_by(stride);
        let chosen = firsts.map(|first| {
            (first..problem.stages())
                .take(stride)
                .find(is_seen)
                .unwrap_or(first)
        });
        [0].into_iter().chain(chosen).all(|stage| {
            let (part, rng) = (
                &mut solver.parts[stage.min(1)],
                HostRng::new(0, stage as u32, 0),
            );
            let (place, mode) = (problem.place(stage), &modes.points[stage]);
            (-WIDEST..=WIDEST).all(|power| passes(part, place, mode, 2f64.powi(power), &rng))
        })
    }
}

/// Tests one random pair of points at about this distance from the mode.
fn passes(part: &mut Evaluators, place: Place, mode: &[f64], scale: f64, rng: &HostRng) -> bool {
    let [a, b] = [(); 2].map(|()| Vec::from_iter(mode.iter().map(|x| x + scale * rng.normal())));
    let middle = Vec::from_iter(a.iter().zip(&b).map(|(a, b)| 0.5 * (a + b)));
    let mut points = [a, b, middle];

    let [a, b, middle] = points.each_ref().map(|point| part.weigh(place, point));
    // Far down a tail, a density's own rounding shows.
    let depth = (part.weigh(place, mode) - a.min(b)).max(0.0);
    let slack = 1e-6 + 1e-9 * (a.abs() + b.abs()) + 2e-3 * depth;
    let is_concave = !(a + b).is_finite() || middle >= 0.5 * (a + b) - slack;

    points
        .iter_mut()
        .for_each(|point| part.advance(place, point));
    let [a, b, middle] = points.each_ref().map(|point| part.local.split(point)[2]);
    let size = points
        .iter()
        .flatten()
        .fold(0.0, |size: f64, x| size.max(x.abs()));
    let is_affine = (0..a.len()).all(|k| (middle[k] - 0.5 * (a[k] + b[k])).abs() <= 1e-9 * size);
    is_concave && is_affine
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;
    use smc_engine::model_series;
    use smc_model::*;

    use super::{Precision, is_log_concave};

    type Law = fn(Real) -> Normal;

    fn check(moving: Law, observe: fn(&ModelBuilder, Real) -> Real) -> bool {
        let model = StateSpaceModel::build(|m| {
            let x = m.state("x", Normal::new(0.5, 1.0));
            observe(m, m.transition(x, moving(x.previous())));
        });
        let (model, data) = (model.unwrap(), [1.0, f64::NAN, 0.0, 1.0, 1.0]);
        let series = model_series(&model, &aview1(&data), Precision::F64).unwrap();
        is_log_concave(&model, series.view()).unwrap()
    }

    #[test]
    fn only_affine_states_under_a_concave_observation_pass() {
        let walk: Law = |x| Normal::new(0.9 * x, 0.3);
        let direct = |m: &ModelBuilder, x| m.observe("y", Normal::new(x, 1.0));
        assert!(check(walk, direct));
        assert!(check(walk, |m, x| m.observe("y", Poisson::new(x.exp()))));
        assert!(check(walk, |m, x| m.observe("y", Bernoulli::from_logit(x))));
        assert!(check(walk, |m, x| m.observe("y", Normal::new(0.0, x.exp()))));
        assert!(check(walk, |m, x| m
            .observe("y", NegativeBinomial::new(x.exp(), 3.0))));
        assert!(!check(walk, |m, x| m.observe("y", StudentT::new(x, 1e-3, 30.0))));
        assert!(!check(walk, |m, x| m.observe("y", Normal::new(x * x, 0.1))));
        assert!(!check(walk, |m, x| m.observe("y", Normal::new(x.abs(), 0.1))));
        assert!(!check(|x| Normal::new(x.sin(), 0.3), direct));
        assert!(!check(|x| Normal::new(x.floor(), 0.3), direct));
        assert!(!check(|x| Normal::new(x, 0.3 + x.abs()), direct));
    }
}
