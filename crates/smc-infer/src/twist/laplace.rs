//! Finds the most likely path of the noise by Gauss-Newton steps, each a backward sweep and a forward
//! one. The quadratics of the last backward sweep are the Laplace approximation's look-aheads.

use ndarray::{Array2, ArrayView2};

use super::dense::{Dense, PerStage, dot};
use super::local::{Evaluators, LocalModel, Place};
use super::row::Quadratic;
use super::step::TwistInputs;
use super::sweep::Sweep;
use super::tilt::Tilter;

pub(super) const MOST_ITERATIONS: usize = 100;
const MOST_HALVINGS: usize = 60;
/// A smaller rise in a log-density is not worth a step.
const NEGLIGIBLE_RISE: f64 = 1e-3;
/// The sum of the squared errors that a borrowed path's quadratics may make in the observations'
/// log-densities at the new mode. Beyond it they would add about as much noise as a fresh twist has.
const MOST_MISFIT: f64 = 0.05;
/// On a longer path than this, a quarter of the stages stand for all in that sum.
const SHORT_PATH: usize = 64;

/// The points of the start and of each transition, with the observations' expansions there. A point
/// need not follow from the one before.
#[derive(Clone)]
pub(super) struct Path {
    pub points: PerStage,
    pub expansions: PerStage,
}

impl Path {
    pub fn new(parts: &[LocalModel; 2]) -> Self {
        Self {
            points: PerStage::new(parts.each_ref().map(LocalModel::point_width)),
            expansions: PerStage::new(parts.each_ref().map(LocalModel::expansion_width)),
        }
    }

    pub fn resize(&mut self, stages: usize) {
        self.points.resize(stages);
        self.expansions.resize(stages);
    }
}

/// A series and the parameters. The stages of a path through it are the start, then each transition.
pub(super) struct Problem<'a> {
    series: ArrayView2<'a, f64>,
    /// The model's, then the moments of a start that is not Gaussian.
    parameters: Vec<f64>,
    /// 1 if the start is a stage before the first row.
    pub unobserved: usize,
}

impl<'a> Problem<'a> {
    /// The series has a row or more, each in one piece.
    pub fn new(
        start: &LocalModel,
        series: ArrayView2<'a, f64>,
        parameters: &[f64],
        is_unobserved: bool,
    ) -> Self {
        let mut problem = Self {
            series,
            parameters: parameters.to_vec(),
            unobserved: usize::from(is_unobserved),
        };
        let moments = start.start_moments(problem.place(0));
        problem.parameters.extend(moments);
        problem
    }

    pub fn stages(&self) -> usize {
        self.unobserved + self.series.nrows()
    }

    #[inline]
    pub fn place(&self, stage: usize) -> Place<'_> {
        let step = stage.saturating_sub(self.unobserved);
        let row = self.series.row(step).to_slice();
        Place {
            step,
            parameters: &self.parameters,
            row: row.expect("a series is stored row after row"),
        }
    }
}

/// The series that a step will read, which a sweep fills in.
pub(super) struct Output<'a> {
    pub inputs: TwistInputs,
    pub series: &'a mut Array2<f64>,
}

impl Output<'_> {
    #[inline]
    pub fn row(&mut self, problem: &Problem, stage: usize, local: &LocalModel) -> &mut [f64] {
        let start = stage.saturating_sub(problem.unobserved) * self.series.ncols();
        let all = self
            .series
            .as_slice_mut()
            .expect("a series is stored row after row");
        &mut all[start + self.inputs.offset(stage)..]
            [..local.shape.width(self.inputs.looks_ahead())]
    }
}

/// The evaluators and the room to solve any number of problems, one after another.
pub(super) struct Solver<'a> {
    /// For the start, and for a transition.
    pub parts: [Evaluators<'a>; 2],
    /// After a search, the mode.
    pub path: Path,
    trial: PerStage,
    /// What is added to each observation's slope.
    pub tilts: PerStage,
    policies: PerStage,
    sweeps: [Sweep; 2],
    later: Quadratic,
    state: Vec<f64>,
}

impl<'a> Solver<'a> {
    pub fn new(parts: &'a [LocalModel; 2]) -> Self {
        let (path, states) = (Path::new(parts), parts[0].shape.states);
        Self {
            parts: parts.each_ref().map(Evaluators::new),
            trial: path.points.clone(),
            tilts: PerStage::new(parts.each_ref().map(|part| part.observed.len())),
            path,
            policies: PerStage::new(parts.each_ref().map(Sweep::policy_width)),
            sweeps: parts.each_ref().map(Sweep::new),
            later: Quadratic::zero(states),
            state: vec![0.0; states],
        }
    }

    /// Comes before any other work on a problem.
    pub fn begin(&mut self, problem: &Problem) {
        self.parts
            .iter_mut()
            .for_each(Evaluators::forget_parameters);
        self.path.resize(problem.stages());
        self.trial.resize(problem.stages());
        self.policies.resize(problem.stages());
    }

    /// Writes the twist, from a guess at each stage. False if no path has a positive and smooth density.
    pub fn search(&mut self, problem: &Problem, guess: Option<&Path>, output: &mut Output) -> bool {
        self.tilts.reset(problem.stages());
        if !self.find_mode(problem, guess, output) {
            return false;
        }
        let any = |is_such: fn(&Evaluators) -> bool| self.parts.iter().any(is_such);
        if any(|part| part.has_been_convex) || !any(|part| !part.local.is_quadratic) {
            return true;
        }
        let mode = self.path.clone();
        self.find_tilts(problem);
        let height = self.follow(problem, Some((None, 0.0)));
        self.climb(problem, height, output).is_some() || {
            self.tilts.reset(problem.stages());
            self.path = mode;
            self.sweep_back(problem, None, output).is_some()
        }
    }

    /// After a sweep about the mode.
    fn find_tilts(&mut self, problem: &Problem) {
        let mut tilters = self.parts.each_ref().map(|part| Tilter::new(part.local));
        let mut covariance = Dense::zeros(self.state.len(), self.state.len());
        for stage in 0..problem.stages() {
            let (part, tilter) = (&mut self.parts[stage.min(1)], &mut tilters[stage.min(1)]);
            let (place, point) = (problem.place(stage), &self.path.points[stage]);
            part.linearise(place, point);
            tilter.propagate(part, &self.policies[stage], &mut covariance);
            tilter.tilt(
                part,
                place,
                [point, &self.path.expansions[stage]],
                &mut self.tilts[stage],
            );
        }
    }

    /// Climbs from the guess. Where there may be several modes, it also climbs from the path without
    /// noise and takes the higher.
    fn find_mode(&mut self, problem: &Problem, guess: Option<&Path>, output: &mut Output) -> bool {
        let first = guess.and_then(|guess| self.climb_from(problem, guess, output));
        let is_simple = |part: &Evaluators| part.local.is_affine && !part.has_been_convex;
        if first.is_some() && self.parts.iter().all(is_simple) {
            return true;
        }
        let found = first.map(|height| (height, self.path.clone()));
        let calm = self.follow(problem, None);
        let second = self.climb(problem, calm, output);
        match found.filter(|&(height, _)| second.is_none_or(|second| height > second)) {
            Some((_, path)) => {
                self.path = path;
                self.sweep_back(problem, None, output).is_some()
            }
            None => second.is_some(),
        }
    }

    /// Writes the twist about a path that was found at other parameters. One sweep does, unless the
    /// transition is not affine or the new mode is beyond the reach of the path's quadratics.
    pub fn borrow(
        &mut self,
        problem: &Problem,
        (path, tilts): (&Path, &PerStage),
        is_expanded: bool,
        output: &mut Output,
    ) -> bool {
        self.tilts.set_prefix(tilts, problem.stages());
        if !is_expanded {
            self.path.points.set_prefix(&path.points, problem.stages());
            if !self.expand(problem) {
                return false;
            }
        }
        let given = Some(path).filter(|_| is_expanded);
        if self.sweep_back(problem, given, output).is_none() {
            return false;
        }
        self.roll_out(problem, Some((given, 1.0)));
        let is_near = self.parts[1].local.is_affine && self.misfit(given, problem) < MOST_MISFIT;
        is_near || {
            let height = self.height(problem);
            self.climb(problem, height, output).is_some()
        }
    }

    /// Writes the twist of one stage for its own observation alone. False if it is not finite.
    pub fn look_one_step(
        &mut self,
        problem: &Problem,
        path: &Path,
        stage: usize,
        output: &mut Output,
    ) -> bool {
        let (part, point) = (&mut self.parts[stage.min(1)], &path.points[stage]);
        part.linearise(problem.place(stage), point);
        let row = output.row(problem, stage, part.local);
        let given = [point, &path.expansions[stage], &[]];
        self.sweeps[stage.min(1)].solve(part, given, None, [&mut self.policies[stage], row]);
        row.iter().all(|x| x.is_finite())
    }

    fn climb_from(&mut self, problem: &Problem, guess: &Path, output: &mut Output) -> Option<f64> {
        self.sweep_back(problem, Some(guess), output)?;
        let mut heights = [1.0, 0.5, 0.0]
            .into_iter()
            .map(|size| self.follow(problem, Some((Some(guess), size))));
        let height = heights.find(|height| height.is_finite())?;
        self.climb(problem, height, output)
    }

    /// Climbs from the trial path, whose log-density is `height`, and gives that at the top.
    fn climb(&mut self, problem: &Problem, mut height: f64, output: &mut Output) -> Option<f64> {
        let mut rise = self
            .take_trial(problem, output)
            .filter(|_| height.is_finite())?;
        for _ in 0..MOST_ITERATIONS {
            let mut heights = step_sizes(rise).map(|size| self.follow(problem, Some((None, size))));
            let Some(higher) = heights.find(|&next| next.is_finite() && next > height) else {
                break;
            };
            match self.take_trial(problem, output) {
                Some(next) => (height, rise) = (higher, next),
                None => return self.take_trial(problem, output).map(|_| height),
            }
        }
        Some(height)
    }

    /// Exchanges the path and the trial, and sweeps.
    fn take_trial(&mut self, problem: &Problem, output: &mut Output) -> Option<f64> {
        std::mem::swap(&mut self.path.points, &mut self.trial);
        self.expand(problem)
            .then(|| self.sweep_back(problem, None, output))?
    }

    fn expand(&mut self, problem: &Problem) -> bool {
        let Path { points, expansions } = &mut self.path;
        (0..problem.stages()).all(|stage| {
            self.parts[stage.min(1)].expand(
                problem.place(stage),
                &points[stage],
                &mut expansions[stage],
            )
        })
    }

    /// Makes the trial path, and gives its log-density.
    fn follow(&mut self, problem: &Problem, step: Option<(Option<&Path>, f64)>) -> f64 {
        self.roll_out(problem, step);
        self.height(problem)
    }

    /// The trial path's log-density with the tilts, up to a constant.
    fn height(&mut self, problem: &Problem) -> f64 {
        let term = |stage: usize| {
            let (part, point) = (&mut self.parts[stage.min(1)], &self.trial[stage]);
            let [_, noise, outcome] = part.local.split(point);
            let tilts = part.local.observed.iter().zip(&self.tilts[stage]);
            let tilted: f64 = tilts.map(|(&i, tilt)| tilt * outcome[i]).sum();
            part.weigh(problem.place(stage), point) + tilted - 0.5 * dot(noise, noise)
        };
        (0..problem.stages()).map(term).sum()
    }

    /// Makes the trial path by a step of some size, with the policies about a path, which is the
    /// solver's unless given; or else without noise.
    fn roll_out(&mut self, problem: &Problem, step: Option<(Option<&Path>, f64)>) {
        self.state.fill(0.0);
        for stage in 0..problem.stages() {
            let (part, point) = (&mut self.parts[stage.min(1)], &mut self.trial[stage]);
            let [previous, noise, _] = part.local.split_mut(point);
            previous.copy_from_slice(&self.state);
            if let Some((path, size)) = step {
                let old = part.local.split(&path.unwrap_or(&self.path).points[stage]);
                (self.state.iter_mut().zip(old[0])).for_each(|(state, old)| *state -= old);
                let [step, feedback, _] = Sweep::split_policy(part.local, &self.policies[stage]);
                for (i, z) in noise.iter_mut().enumerate() {
                    *z = old[1][i]
                        + size * step[i]
                        + dot(&feedback[i * previous.len()..], &self.state);
                }
            } else {
                noise.fill(0.0);
            }
            part.advance(problem.place(stage), point);
            let [.., outcome] = part.local.split(point);
            self.state
                .copy_from_slice(&outcome[..part.local.shape.states]);
        }
    }

    /// The sum of the squared errors of a path's expansions, at the trial path.
    fn misfit(&mut self, path: Option<&Path>, problem: &Problem) -> f64 {
        let (path, mut squares) = (path.unwrap_or(&self.path), 0.0);
        let share = if problem.stages() > SHORT_PATH {
            0.25
        } else {
            1.0
        };
        // Steps of the golden ratio fall in with no season, and no pattern of gaps.
        let is_chosen = |&stage: &usize| {
            f64::from((stage as u32).wrapping_mul(0x9e37_79b9)) < share * 2f64.powi(32)
        };
        for stage in (0..problem.stages()).filter(is_chosen) {
            let (part, point) = (&mut self.parts[stage.min(1)], &self.trial[stage]);
            let ([.., new], [.., old]) = (
                part.local.split(point),
                part.local.split(&path.points[stage]),
            );
            let (value, slope, curvature) = part.local.split_expansion(&path.expansions[stage]);
            let gaps = || part.local.observed.iter().map(|&i| new[i] - old[i]);
            let term = |(k, gap): (usize, f64)| {
                let bend: f64 = gaps()
                    .zip(&curvature[k * slope.len()..])
                    .map(|(a, b)| a * b)
                    .sum();
                gap * (slope[k] - 0.5 * bend)
            };
            let expected = value + gaps().enumerate().map(term).sum::<f64>();
            let error = part.weigh(problem.place(stage), point) - expected;
            squares += error * error;
        }
        squares / share
    }

    /// Writes the policies and the twist about a path, which is the solver's unless given. It gives
    /// the rise in log-density that they promise, or None if they are not finite.
    fn sweep_back(
        &mut self,
        problem: &Problem,
        path: Option<&Path>,
        output: &mut Output,
    ) -> Option<f64> {
        let (Path { points, expansions }, mut rise) = (path.unwrap_or(&self.path), 0.0);
        self.later.clear();
        for stage in (0..problem.stages()).rev() {
            let before = self.parts[stage.clamp(1, 2) - 1].local;
            let (part, sweep) = (
                &mut self.parts[stage.min(1)],
                &mut self.sweeps[stage.min(1)],
            );
            let point = &points[stage];
            part.linearise(problem.place(stage), point);
            let written = [
                &mut self.policies[stage],
                output.row(problem, stage, part.local),
            ];
            rise += sweep.solve(
                part,
                [point, &expansions[stage], &self.tilts[stage]],
                Some(&self.later),
                written,
            );
            if stage > 0 {
                sweep.step_back(
                    part,
                    point,
                    before.split(&points[stage - 1])[2],
                    &mut self.later,
                );
            }
        }
        // Anything that is not finite spreads back to the start.
        let mut numbers = self.later.slope.iter().chain(&self.later.curvature.entries);
        (rise.is_finite() && numbers.all(|x| x.is_finite())).then_some(rise)
    }
}

/// The shares of a step to try, while they promise enough of this `rise`.
pub(super) fn step_sizes(rise: f64) -> impl Iterator<Item = f64> {
    let sizes = std::iter::successors(Some(1.0), |size| Some(size / 2.0)).take(MOST_HALVINGS);
    sizes.take_while(move |size| size * rise > NEGLIGIBLE_RISE)
}
