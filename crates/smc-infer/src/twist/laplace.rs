//! Finds the most likely path of the noise by Gauss-Newton steps, each a backward sweep and a forward
//! one, as the iterated linear-quadratic regulator does (Li and Todorov, 2004). The quadratics of the
//! last backward sweep are the Laplace approximation's look-aheads.

use ndarray::ArrayView2;
use smc_core::{Error, Result};

use super::local::{Evaluators, LocalModel, Matrix, PathPoint, Place};
use super::step::{Quadratic, Quadratics};

const MOST_ITERATIONS: usize = 100;
const MOST_HALVINGS: usize = 40;
/// A smaller rise in the path's log-density is not worth a step.
const NEGLIGIBLE_GAIN: f64 = 1e-3;

/// The best change in one stage's noise is `shift` + `feedback` × the change in the previous state.
struct Policy {
    shift: Matrix,
    feedback: Matrix,
    quadratics: Quadratics<f64>,
}

struct LaplacePath {
    points: Vec<PathPoint>,
    log_density: f64,
}

/// The stages of a path are the start, then each transition.
pub(super) struct Problem<'a> {
    /// For the start, and for a transition.
    evaluators: [Evaluators<'a>; 2],
    parameters: &'a [f64],
    series: ArrayView2<'a, f64>,
    /// 1 if the start is a stage before the first row.
    unobserved: usize,
}

impl<'a> Problem<'a> {
    pub fn new(
        parts: [&'a LocalModel; 2],
        parameters: &'a [f64],
        series: ArrayView2<'a, f64>,
        transition_first: bool,
    ) -> Self {
        Self {
            evaluators: parts.map(LocalModel::evaluators),
            parameters,
            series,
            unobserved: usize::from(transition_first),
        }
    }

    /// Climbs from the path without noise, and from a guess at each row's state, and gives the
    /// look-aheads at the higher mode.
    pub fn solve(mut self, guess: Option<ArrayView2<f64>>) -> Result<Vec<Quadratics<f64>>> {
        let zeros = Vec::from_iter(
            (0..self.stages()).map(|stage| self.evaluators[stage.min(1)].zero_point()),
        );
        let calm = self.roll_out(|stage, _| zeros[stage].noise.clone());
        let guided = guess.and_then(|guess| {
            let mut points = calm.points.clone();
            for (point, state) in points[self.unobserved..].iter_mut().zip(guess.rows()) {
                point.state = Matrix::vector(&state.to_vec());
            }
            let (policies, _) = self.sweep_back(&points)?;
            Some(self.follow(&points, &policies, 1.0))
        });
        let modes = [Some(calm), guided]
            .into_iter()
            .flatten()
            .filter_map(|path| self.climb(path));
        let reason = "the twisted filter found no path along which the model's density is positive \
                      and smooth; use another method";
        let (_, policies) = modes
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .ok_or_else(|| Error::setting("method", reason))?;
        Ok(policies
            .into_iter()
            .map(|policy| policy.quadratics)
            .collect())
    }

    fn stages(&self) -> usize {
        self.unobserved + self.series.nrows()
    }

    fn place<'b>(&self, stage: usize, previous: &'b Matrix) -> Place<'b>
    where
        'a: 'b,
    {
        let step = stage.saturating_sub(self.unobserved);
        let row = self.series.index_axis_move(ndarray::Axis(0), step);
        Place {
            step,
            given: (self.parameters, row.reborrow()),
            previous,
        }
    }

    /// The log-density at the top, and the policies there.
    fn climb(&mut self, mut path: LaplacePath) -> Option<(f64, Vec<Policy>)> {
        if !path.log_density.is_finite() {
            return None;
        }
        let (mut policies, mut gain) = self.sweep_back(&path.points)?;
        for _ in 0..MOST_ITERATIONS {
            let sizes =
                std::iter::successors(Some(1.0), |size| Some(size / 2.0)).take(MOST_HALVINGS);
            let higher = sizes
                .take_while(|size| size * gain > NEGLIGIBLE_GAIN)
                .find_map(|size| {
                    let next = self.follow(&path.points, &policies, size);
                    let is_higher =
                        next.log_density.is_finite() && next.log_density > path.log_density;
                    Some((is_higher.then(|| self.sweep_back(&next.points))??, next))
                });
            match higher {
                Some(found) => ((policies, gain), path) = found,
                None => break,
            }
        }
        Some((path.log_density, policies))
    }

    /// `noise` takes the stage and the previous state.
    fn roll_out(&mut self, noise: impl Fn(usize, &Matrix) -> Matrix) -> LaplacePath {
        let (origin, mut log_density) = (self.evaluators[0].zero_point(), 0.0);
        let mut points: Vec<PathPoint> = Vec::with_capacity(self.stages());
        for stage in 0..self.stages() {
            let previous = &points.last().unwrap_or(&origin).state;
            let place = self.place(stage, previous);
            let (point, term) =
                self.evaluators[stage.min(1)].advance(place, noise(stage, previous));
            log_density += term;
            points.push(point);
        }
        LaplacePath {
            points,
            log_density,
        }
    }

    fn follow(&mut self, old: &[PathPoint], policies: &[Policy], size: f64) -> LaplacePath {
        self.roll_out(|stage, previous| {
            let Policy {
                shift, feedback, ..
            } = &policies[stage];
            let drift = feedback * &(previous - &old[stage.saturating_sub(1)].state);
            Matrix::from_fn(shift.rows(), 1, |i, _| {
                old[stage].noise[(i, 0)] + size * shift[(i, 0)] + drift[(i, 0)]
            })
        })
    }

    /// The policies, and the rise in log-density that they promise. None if they are not finite.
    fn sweep_back(&mut self, points: &[PathPoint]) -> Option<(Vec<Policy>, f64)> {
        let (mut later, mut gain) = (Quadratic::zero(points[0].state.rows()), 0.0);
        let mut policies = Vec::with_capacity(points.len());
        for (stage, point) in points.iter().enumerate().rev() {
            let place = self.place(stage, &points[stage.saturating_sub(1)].state);
            let step = self.evaluators[stage.min(1)].expand(place, point);
            let from_now = Quadratic {
                slope: &later.slope + &step.observation.slope,
                curvature: (&later.curvature + &step.observation.curvature).symmetrised(),
            };
            let (factor, gap) = (
                from_now.noise_factor(&step.by_noise),
                &step.state - &point.state,
            );
            let solve = |right: &Matrix| factor.solve_transposed(&factor.solve_lower(right));
            let pull = &step.by_noise.cross(&from_now.gradient(&gap)) - &point.noise;
            let shift = solve(&pull);
            let feedback = solve(
                &step
                    .by_noise
                    .cross(&(&from_now.curvature * &step.by_previous)),
            )
            .map(|x| -x);
            gain += 0.5 * pull.dot(&shift);
            // As a sum of squares, the curvature stays semi-definite under rounding.
            let steered = &step.by_previous + &(&step.by_noise * &feedback);
            let earlier = Quadratic {
                slope: step
                    .by_previous
                    .cross(&from_now.gradient(&(&gap + &(&step.by_noise * &shift)))),
                curvature: &steered.cross(&(&from_now.curvature * &steered))
                    + &feedback.cross(&feedback),
            };
            let quadratics = Quadratics {
                centre: point.state.clone(),
                from_now,
                later: std::mem::replace(&mut later, earlier),
            };
            policies.push(Policy {
                shift,
                feedback,
                quadratics,
            });
        }
        policies.reverse();
        // Anything that is not finite spreads back to the start.
        let is_finite = gain.is_finite() && later.slope.entries().iter().all(|x| x.is_finite());
        is_finite.then_some((policies, gain))
    }
}
