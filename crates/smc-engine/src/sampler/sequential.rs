//! An SMC sampler whose moves are the host's turns in a step.

use std::ops::Range;

use ndarray::Array2;
use smc_core::backend::check_count;
use smc_core::random::fresh_seed;
use smc_core::{
    Error, History, Initialize, Monitor, Move, Particle, Path, Resampling, Result, Sampler,
};

use super::journal::{Journal, Note};
use crate::inputs::Inputs;
use crate::rows::RowSpan;
use crate::step::{Label, Schedule, Step};

const MOVES: Label = "moves";
const MCMC_MOVES: Label = "MCMC moves";

/// How many records may wait on the backend before the host stops to read them.
const MAX_BACKLOG: usize = 1 << 12;

/// The point of an iteration at which a monitor looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// After the moves, before resampling.
    AfterMoves,
    /// After resampling, before the MCMC moves.
    AfterResampling,
    /// At the end of the iteration.
    AfterMcmc,
}

/// Names a monitor, so that it can be turned on and off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MonitorId(usize);

struct Watcher<'a, P> {
    monitor: Box<dyn Monitor<P> + 'a>,
    columns: Range<usize>,
    when: When,
    is_on: bool,
}

/// An SMC sampler assembled from moves (Del Moral, Doucet and Jasra, 2006).
///
/// Iteration 0 runs the initialiser, and each later one the moves. Either then records the ESS and
/// resamples if ESS < threshold × N. From iteration 1 the MCMC moves follow. Last come the path and
/// the monitors. The host queues all this without waiting for the backend.
pub struct SequentialSampler<'a, P> {
    particles: P,
    parts: Parts<'a, P>,
    scheme: Resampling,
    threshold: f64,
    seed: u64,
    /// None before initialisation, after a failure, and after the sampler's parts have changed.
    next_iteration: Option<u32>,
}

/// What the user has added, and the record of what it did.
struct Parts<'a, P> {
    initializer: Box<dyn Initialize<P> + 'a>,
    moves: Vec<Box<dyn Move<P> + 'a>>,
    mcmc_moves: Vec<Box<dyn Move<P> + 'a>>,
    watchers: Vec<Watcher<'a, P>>,
    columns: Vec<String>,
    path: Option<Box<dyn Path<P> + 'a>>,
    journal: Journal,
}

impl<'a, P: Particle> SequentialSampler<'a, P> {
    /// A sampler with no moves yet, systematic resampling below half of N, and a fresh seed.
    pub fn new(particles: P, initializer: impl Initialize<P> + 'a) -> Self {
        Self {
            parts: Parts {
                journal: Journal::new(particles.ensemble(), std::iter::empty(), &[]),
                initializer: Box::new(initializer),
                moves: Vec::new(),
                mcmc_moves: Vec::new(),
                watchers: Vec::new(),
                columns: Vec::new(),
                path: None,
            },
            particles,
            scheme: Resampling::default(),
            threshold: 0.5,
            seed: fresh_seed(),
            next_iteration: None,
        }
    }

    /// Fixes the random numbers from the next initialisation on.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Chooses the resampling scheme.
    pub fn resampling(mut self, scheme: Resampling) -> Self {
        self.scheme = scheme;
        self
    }

    /// Resamples when ESS < `threshold` × N: always if it is 1, never if it is 0.
    pub fn ess_threshold(mut self, threshold: f64) -> Self {
        self.threshold = threshold;
        self
    }

    /// Appends a move that runs before resampling. Add every part before initialising.
    pub fn add_move(&mut self, step: impl Move<P> + 'a) {
        self.next_iteration = None;
        self.parts.moves.push(Box::new(step));
    }

    /// Appends a move that runs after resampling.
    pub fn add_mcmc_move(&mut self, step: impl Move<P> + 'a) {
        self.next_iteration = None;
        self.parts.mcmc_moves.push(Box::new(step));
    }

    /// Records the named columns at every iteration.
    pub fn add_monitor(
        &mut self,
        names: impl IntoIterator<Item = impl ToString>,
        when: When,
        monitor: impl Monitor<P> + 'a,
    ) -> MonitorId {
        self.next_iteration = None;
        let first = self.parts.columns.len();
        self.parts
            .columns
            .extend(names.into_iter().map(|name| name.to_string()));
        self.parts.watchers.push(Watcher {
            monitor: Box::new(monitor),
            columns: first..self.parts.columns.len(),
            when,
            is_on: true,
        });
        MonitorId(self.parts.watchers.len() - 1)
    }

    /// Turns a monitor on or off. This changes no other result.
    pub fn switch_monitor(&mut self, monitor: MonitorId, is_on: bool) -> Result<()> {
        let unknown = || Error::setting("monitor", "it belongs to another sampler");
        self.parts
            .watchers
            .get_mut(monitor.0)
            .ok_or_else(unknown)?
            .is_on = is_on;
        Ok(())
    }

    /// Records a path-sampling integrand at every iteration.
    pub fn set_path(&mut self, path: impl Path<P> + 'a) {
        self.next_iteration = None;
        self.parts.path = Some(Box::new(path));
    }

    /// The seed in use, drawn or given.
    pub fn current_seed(&self) -> u64 {
        self.seed
    }

    /// The population.
    pub fn particles(&mut self) -> &mut P {
        &mut self.particles
    }

    /// One history for each filter. [`Sampler::history`] is the first.
    pub fn histories(&self) -> &[History] {
        &self.parts.journal.histories
    }

    /// Runs the iterations and writes them up. A failure ends the run.
    fn advance(&mut self, iterations: Range<u32>) -> Result<()> {
        self.next_iteration = None;
        // The resampling draws as a filter's does, so that the two give the same bits.
        let schedule = (Schedule::new().host(MOVES))
            .resample_ahead(self.scheme, self.threshold)
            .host(MCMC_MOVES);
        let step = Step::repeating(Inputs::default(), schedule).compile_with(&|none| none.cut())?;
        let (no_series, parts) = (Array2::zeros((iterations.len(), 0)), &mut self.parts);
        let rows = RowSpan::new(iterations.start as usize, no_series.view());
        let mut no_parameters = step.inputs().parameter_values(1);
        let ran = step.run(&mut self.particles, &mut no_parameters, &rows, |queued| {
            let (iteration, particles) = (queued.rows.start, queued.particles);
            if queued.phase.host == Some(MOVES) {
                return parts.before_resampling(iteration, particles);
            } else if !queued.phase.stages.is_empty() {
                particles.follow_ancestors()?;
            }
            parts.after_resampling(iteration, particles)
        });
        // What the backend reports happened first, and may be why a later move failed.
        (parts.journal.catch_up(self.particles.ensemble_mut())).and(ran)?;
        self.next_iteration = Some(iterations.end);
        Ok(())
    }
}

impl<P: Particle> Parts<'_, P> {
    fn before_resampling(&mut self, iteration: usize, particles: &mut P) -> Result<()> {
        if self.journal.backlog() > MAX_BACKLOG {
            self.journal.catch_up(particles.ensemble_mut())?;
        }
        particles.ensemble_mut().begin_step(iteration as u32);
        if iteration == 0 {
            self.initializer.initialize(particles)?;
            self.journal.note(particles.ensemble(), Note::Moved(None));
        } else {
            self.run_moves(iteration, 0..self.moves.len(), particles)?;
        }
        self.monitor(iteration, When::AfterMoves, particles)
    }

    fn after_resampling(&mut self, iteration: usize, particles: &mut P) -> Result<()> {
        self.journal.note(particles.ensemble(), Note::Resampled);
        self.monitor(iteration, When::AfterResampling, particles)?;
        if iteration > 0 {
            self.run_moves(iteration, self.moves.len()..usize::MAX, particles)?;
        }
        if let Some(path) = &mut self.path {
            let position = path.position(iteration);
            path.evaluate(iteration, particles)?;
            (self.journal).note(particles.ensemble(), Note::PathAt(position));
        }
        self.monitor(iteration, When::AfterMcmc, particles)?;
        self.journal.note(particles.ensemble(), Note::Finished);
        Ok(())
    }

    /// The MCMC moves are numbered after the others.
    fn run_moves(
        &mut self,
        iteration: usize,
        indices: Range<usize>,
        particles: &mut P,
    ) -> Result<()> {
        let all = self
            .moves
            .iter_mut()
            .chain(&mut self.mcmc_moves)
            .enumerate();
        for (index, step) in all.filter(|(index, _)| indices.contains(index)) {
            step.apply(iteration, particles)?;
            (self.journal).note(particles.ensemble(), Note::Moved(Some(index)));
        }
        Ok(())
    }

    fn monitor(&mut self, iteration: usize, when: When, particles: &mut P) -> Result<()> {
        for watcher in (self.watchers.iter_mut()).filter(|w| w.is_on && w.when == when) {
            let columns = watcher.columns.clone();
            watcher
                .monitor
                .evaluate(iteration, columns.len(), particles)?;
            (self.journal).note(particles.ensemble(), Note::Monitored(columns));
        }
        Ok(())
    }
}

impl<P: Particle> Sampler for SequentialSampler<'_, P> {
    fn initialize(&mut self) -> Result<()> {
        self.particles.ensemble_mut().restart(self.seed)?;
        let moves = (1..=self.parts.moves.len()).map(|k| format!("move {k}"));
        let mcmc_moves = (1..=self.parts.mcmc_moves.len()).map(|k| format!("mcmc {k}"));
        self.parts.journal = Journal::new(
            self.particles.ensemble(),
            moves.chain(mcmc_moves),
            &self.parts.columns,
        );
        self.advance(0..1)
    }

    fn iterate(&mut self, iterations: usize) -> Result<()> {
        let first = self.next_iteration.ok_or_else(|| {
            Error::setting(
                "call",
                "initialise the sampler first, and again after adding to it or after an error",
            )
        })?;
        let most = (u32::MAX - 1 - first) as usize;
        check_count("number of iterations", iterations, 0, most)?;
        // Weights changed from outside count towards the next iteration.
        (self.parts.journal).note(self.particles.ensemble(), Note::Moved(None));
        self.advance(first..first + iterations as u32)
    }

    fn history(&self) -> &History {
        &self.parts.journal.histories[0]
    }
}
