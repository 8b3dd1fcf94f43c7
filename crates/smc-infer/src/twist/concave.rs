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
/// The pairs at each of those scales.
const PAIRS: usize = 4;
/// A draw is moved this many sds to either side, in this many steps for each sd.
const REACH: i32 = 8;
const STEPS: i32 = 8;

/// What a row's likelihood and the transition show of the path's posterior, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shape {
    /// The start and the transition are affine in the previous state and their normal draws, and the
    /// observation's log-density is concave. Both are seeded tests at the midpoints of many pairs.
    LogConcave,
    Unknown,
    /// One draw can reach two peaks of a row's likelihood.
    SeveralPeaks,
}

impl Shape {
    /// Why a run takes another filter than the twisted one.
    pub const REFUSAL: &str =
        "the likelihood has several peaks, and the twisted filter misses a mode";

    /// At the model's current parameters.
    pub fn of(model: &StateSpaceModel, series: ArrayView2<f64>) -> Result<Self> {
        let parameters = model.parameter_values(Precision::F64)?;
        Ok(TwistLearner::new(model)?.shape(series, &parameters))
    }
}

impl TwistLearner {
    pub fn shape(&self, series: ArrayView2<f64>, parameters: &[f64]) -> Shape {
        let is_gaussian = !self.parts.iter().any(|part| part.has_other_draws);
        let best = if is_gaussian {
            Shape::LogConcave
        } else {
            Shape::Unknown
        };
        if series.nrows() == 0 {
            return best;
        }
        let series = series.as_standard_layout();
        let problem = self.problem(series.view(), parameters);
        let (mut solver, mut modes) = (Solver::new(&self.parts), Path::new(&self.parts));
        solver.begin(&problem);
        if solver.filter(&problem, &mut modes, |_, _| {}) < problem.stages() {
            return Shape::Unknown;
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
        let shapes = [0].into_iter().chain(chosen).map(|stage| {
            let (part, rng) = (
                &mut solver.parts[stage.min(1)],
                HostRng::new(0, stage as u32, 0),
            );
            let (place, mode) = (problem.place(stage), &modes.points[stage]);
            let mut powers = (-WIDEST..=WIDEST).flat_map(|power| [power; PAIRS]);
            if has_valley(part, place, mode) {
                Shape::SeveralPeaks
            } else if is_concave_along_axes(part, place, mode)
                && powers.all(|power| passes(part, place, mode, 2f64.powi(power), &rng))
            {
                Shape::LogConcave
            } else {
                Shape::Unknown
            }
        });
        shapes.fold(best, Shape::max)
    }
}

/// Whether the observation's log-density falls and rises again as some one draw goes through its range.
fn has_valley(part: &mut Evaluators, place: Place, mode: &[f64]) -> bool {
    (0..part.local.split(mode)[1].len()).any(|draw| {
        let (mut point, mut highest, mut floor) = (mode.to_vec(), f64::NEG_INFINITY, f64::INFINITY);
        (-REACH * STEPS..=REACH * STEPS).any(|step| {
            part.local.split_mut(&mut point)[1][draw] = f64::from(step) / f64::from(STEPS);
            part.advance(place, &mut point);
            let height = part.weigh(place, &point);
            // Far down a tail, a density's own rounding shows.
            let is_above = |high: f64, low: f64| high - low > 1.0 + 1e-3 * low.abs();
            if is_above(highest, height) {
                floor = floor.min(height);
            }
            highest = highest.max(height);
            is_above(height, floor)
        })
    })
}

/// Whether the middle of three log-densities is no lower than concavity allows. `top` is the mode's.
fn lies_above_chord([a, b, middle]: [f64; 3], top: f64) -> bool {
    // Far down a tail, a density's own rounding shows.
    let slack = 1e-6 + 1e-9 * (a.abs() + b.abs()) + 2e-3 * (top - a.min(b)).max(0.0);
    !(a + b).is_finite() || middle >= 0.5 * (a + b) - slack
}

/// Random pairs seldom straddle a narrow second peak, so this walks out from the mode along each state.
fn is_concave_along_axes(part: &mut Evaluators, place: Place, mode: &[f64]) -> bool {
    let (top, mut point) = (part.weigh(place, mode), mode.to_vec());
    let steps =
        (-WIDEST..=WIDEST).flat_map(|power| [-1.5, -1.0, 1.0, 1.5].map(|x| x * 2f64.powi(power)));
    (mode.len() - part.local.split(mode)[2].len()..mode.len()).all(|k| {
        let holds = steps.clone().all(|step| {
            let [far, middle] = [2.0, 1.0].map(|times| {
                point[k] = mode[k] + times * step;
                part.weigh(place, &point)
            });
            lies_above_chord([top, far, middle], top)
        });
        point[k] = mode[k];
        holds
    })
}

/// Tests one random pair of points at about this distance from the mode.
fn passes(part: &mut Evaluators, place: Place, mode: &[f64], scale: f64, rng: &HostRng) -> bool {
    let [a, b] = [(); 2].map(|()| Vec::from_iter(mode.iter().map(|x| x + scale * rng.normal())));
    let middle = Vec::from_iter(a.iter().zip(&b).map(|(a, b)| 0.5 * (a + b)));
    let mut points = [a, b, middle];

    let heights = points.each_ref().map(|point| part.weigh(place, point));
    let is_concave = lies_above_chord(heights, part.weigh(place, mode));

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
    use smc_model::{
        Bernoulli, ModelBuilder, NegativeBinomial, Normal, Poisson, Real, StateSpaceModel, StudentT,
    };

    use super::{Precision, Shape};

    type Law = fn(Real) -> Normal;

    fn check(moving: Law, observe: fn(&ModelBuilder, Real) -> Real) -> Shape {
        let model = StateSpaceModel::build(|m| {
            let x = m.state("x", Normal::new(0.5, 1.0));
            observe(m, m.transition(x, moving(x.previous())));
        });
        let (model, data) = (model.unwrap(), [1.0, f64::NAN, 0.0, 1.0, 1.0]);
        let series = model_series(&model, &aview1(&data), Precision::F64).unwrap();
        Shape::of(&model, series.view()).unwrap()
    }

    #[test]
    fn only_affine_states_under_a_concave_observation_pass() {
        let walk: Law = |x| Normal::new(0.9 * x, 0.3);
        let direct = |m: &ModelBuilder, x| m.observe("y", Normal::new(x, 1.0));
        for shape in [
            check(walk, direct),
            check(walk, |m, x| m.observe("y", Poisson::new(x.exp()))),
            check(walk, |m, x| m.observe("y", Bernoulli::from_logit(x))),
            check(walk, |m, x| m.observe("y", Normal::new(0.0, x.exp()))),
            check(walk, |m, x| {
                m.observe("y", NegativeBinomial::new(x.exp(), 3.0))
            }),
        ] {
            assert_eq!(shape, Shape::LogConcave);
        }
        for shape in [
            check(walk, |m, x| m.observe("y", StudentT::new(x, 1e-3, 30.0))),
            check(|x| Normal::new(x.sin(), 0.3), direct),
            check(|x| Normal::new(x.floor(), 0.3), direct),
            check(|x| Normal::new(x, 0.3 + x.abs()), direct),
        ] {
            assert_eq!(shape, Shape::Unknown);
        }
        for shape in [
            check(walk, |m, x| m.observe("y", Normal::new(x * x, 0.1))),
            check(walk, |m, x| m.observe("y", Normal::new(x.abs(), 0.1))),
        ] {
            assert_eq!(shape, Shape::SeveralPeaks);
        }
    }
}
