//! An iterated extended Kalman filter (Bell and Cathey, 1993), in square-root form and with a line
//! search. It finds each stage's mode given the data up to it, and so reads no later rows.
//!
//! The previous state is its mean plus a root times standard normals. Those and the stage's noise are
//! the *coordinates*, in which the prior is standard however wide the start is.

use super::dense::{Dense, add_scaled, dot};
use super::laplace::{MOST_ITERATIONS, Path, Problem, Solver, step_sizes};
use super::local::{Evaluators, LocalModel, Place};
use crate::host_rng::HostRng;

/// The draws tried, where the prediction itself has no density.
const PROBES: usize = 64;
/// A state with this share of its sd left, given the states before it, is a function of them.
const DETERMINED: f64 = 1e-13;

/// What a stage has told of the previous state's coordinates, which were standard normal.
pub(super) struct Update<'a> {
    pub mean: &'a [f64],
    /// A root of their covariance. Its first `rank` columns go with the new state's coordinates.
    pub root: &'a Dense,
    pub rank: usize,
}

/// The room for one part's stages.
struct Stage {
    coordinates: Vec<f64>,
    trial: Vec<f64>,
    step: Vec<f64>,
    direction: Vec<f64>,
    /// The outcome's derivatives by the coordinates.
    jacobian: Dense,
    /// A root of the coordinates' covariance given the observation.
    root: Dense,
    /// Roots for the new state and for the previous coordinates, over the same standard normals.
    new: Dense,
    old: Dense,
}

/// The Gaussian law of the previous state.
struct Law {
    mean: Vec<f64>,
    root: Dense,
}

impl Solver<'_> {
    /// Writes each stage's mode to `path`, and tells `note` of it. It gives the number of stages that it
    /// reached before the states ceased to be finite.
    pub fn filter(
        &mut self,
        problem: &Problem,
        path: &mut Path,
        mut note: impl FnMut(usize, Update),
    ) -> usize {
        let states = self.parts[0].local.shape.states;
        let mut rooms = self.parts.each_ref().map(|part| Stage::new(part.local));
        let mut law = Law {
            mean: vec![0.0; states],
            root: Dense::zeros(states, states),
        };
        path.resize(problem.stages());
        for stage in 0..problem.stages() {
            let (part, room) = (&mut self.parts[stage.min(1)], &mut rooms[stage.min(1)]);
            let (point, expansion) = (&mut path.points[stage], &mut path.expansions[stage]);
            room.find_mode(part, problem.place(stage), &law, point, expansion);
            let rank = room.triangularise();
            law.mean
                .copy_from_slice(&part.local.split(point)[2][..states]);
            (0..states).for_each(|i| {
                law.root
                    .row_mut(i)
                    .copy_from_slice(&room.new.row(i)[..states])
            });
            if !law
                .mean
                .iter()
                .chain(&law.root.entries)
                .all(|x| x.is_finite())
            {
                return stage;
            }
            let (mean, root) = (&room.coordinates[..states], &room.old);
            note(stage, Update { mean, root, rank });
        }
        problem.stages()
    }
}

impl Law {
    /// Makes the point at some coordinates, and gives its log-density.
    fn visit(
        &self,
        part: &mut Evaluators,
        place: Place,
        coordinates: &[f64],
        point: &mut [f64],
    ) -> f64 {
        let [previous, noise, _] = part.local.split_mut(point);
        let (old, new) = coordinates.split_at(previous.len());
        (0..old.len()).for_each(|i| previous[i] = self.mean[i] + dot(self.root.row(i), old));
        noise.copy_from_slice(new);
        part.advance(place, point);
        let height = part.weigh(place, point) - 0.5 * dot(coordinates, coordinates);
        if height.is_finite() {
            height
        } else {
            f64::NEG_INFINITY
        }
    }
}

impl Stage {
    fn new(local: &LocalModel) -> Self {
        let (states, size) = (local.shape.states, local.shape.states + local.noise);
        Self {
            coordinates: vec![0.0; size],
            trial: vec![0.0; size],
            step: vec![0.0; size],
            direction: vec![0.0; size],
            jacobian: Dense::zeros(local.shape.outcome(), size),
            root: Dense::zeros(size, size),
            new: Dense::zeros(states, size),
            old: Dense::zeros(states, size),
        }
    }

    fn find_mode(
        &mut self,
        part: &mut Evaluators,
        place: Place,
        law: &Law,
        point: &mut [f64],
        expansion: &mut [f64],
    ) {
        self.coordinates.fill(0.0);
        let mut height = law.visit(part, place, &self.coordinates, point);
        if !height.is_finite() {
            let rng = HostRng::new(0, place.step as u32, 0);
            for _ in 0..PROBES {
                self.trial.fill_with(|| rng.normal());
                self.try_trial(law.visit(part, place, &self.trial, point), &mut height);
            }
        }
        for iteration in 0..=MOST_ITERATIONS {
            law.visit(part, place, &self.coordinates, point);
            part.linearise(place, point);
            part.expand(place, point, expansion);
            let rise = self.newton_step(part, law, expansion);
            let mut take = |size: f64| {
                self.trial.copy_from_slice(&self.coordinates);
                add_scaled(&mut self.trial, size, &self.step);
                self.try_trial(law.visit(part, place, &self.trial, point), &mut height)
            };
            if iteration == MOST_ITERATIONS || !step_sizes(rise).any(&mut take) {
                break;
            }
            // Far up an exponential, each Newton step comes down by only 1.
            let mut size = 1.0;
            while rise > 10.0 && take(size) {
                size *= 2.0;
            }
        }
        law.visit(part, place, &self.coordinates, point);
    }

    /// Moves to the trial coordinates if their log-density is higher.
    fn try_trial(&mut self, found: f64, height: &mut f64) -> bool {
        let is_higher = found > *height;
        if is_higher {
            *height = found;
            self.coordinates.copy_from_slice(&self.trial);
        }
        is_higher
    }

    /// Finds the step and the root by Potter's updates, and gives the rise that the step promises.
    fn newton_step(&mut self, part: &Evaluators, law: &Law, expansion: &[f64]) -> f64 {
        let (observed, states) = (&part.local.observed, law.mean.len());
        self.jacobian
            .clear()
            .add_product(&part.by_previous, &law.root);
        for i in 0..self.jacobian.rows {
            self.jacobian.row_mut(i)[states..].copy_from_slice(part.by_noise.row(i));
        }
        self.root.set_identity();
        for k in 0..part.rank {
            self.step.fill(0.0);
            self.whiten(observed, part.root.row(k));
            let total = 1.0 + dot(&self.direction, &self.direction);
            for i in 0..self.root.rows {
                let along = dot(self.root.row(i), &self.direction);
                add_scaled(
                    self.root.row_mut(i),
                    -along / (total + total.sqrt()),
                    &self.direction,
                );
            }
        }
        (self.step.iter_mut().zip(&self.coordinates)).for_each(|(step, x)| *step = -x);
        self.whiten(observed, part.local.split_expansion(expansion).1);
        (0..self.step.len()).for_each(|i| self.step[i] = dot(self.root.row(i), &self.direction));
        0.5 * dot(&self.direction, &self.direction)
    }

    /// Adds a gradient in the observed entries to the step, and makes the direction root' × step.
    fn whiten(&mut self, observed: &[usize], gradient: &[f64]) {
        for (&i, &slope) in observed.iter().zip(gradient) {
            add_scaled(&mut self.step, slope, self.jacobian.row(i));
        }
        self.direction.fill(0.0);
        self.root.add_rows_to(&mut self.direction, &self.step);
    }

    /// Brings the new state's root into its first columns by Householder's reflections, and gives
    /// their number.
    fn triangularise(&mut self) -> usize {
        let (states, mut rank) = (self.new.rows, 0);
        self.new.clear().add_product(&self.jacobian, &self.root);
        let length = self.old.entries.len();
        self.old
            .entries
            .copy_from_slice(&self.root.entries[..length]);
        for i in 0..states {
            let (row, mirror) = (self.new.row(i), &mut self.direction[rank..]);
            mirror.copy_from_slice(&row[rank..]);
            let norm = dot(mirror, mirror).sqrt();
            if norm.is_nan() || norm > DETERMINED * dot(row, row).sqrt() {
                mirror[0] += norm.copysign(mirror[0]);
                let scale = -1.0 / (norm * mirror[0].abs());
                let reflect = |row: &mut [f64]| add_scaled(row, scale * dot(row, mirror), mirror);
                (i..states).for_each(|k| reflect(&mut self.new.row_mut(k)[rank..]));
                (0..states).for_each(|k| reflect(&mut self.old.row_mut(k)[rank..]));
                rank += 1;
            }
            self.new.row_mut(i)[rank..].fill(0.0);
        }
        rank
    }
}
