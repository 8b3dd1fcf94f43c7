//! Runs any number of filters, a piece at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use ndarray::{ArrayView2, Axis};
use smc_core::backend::{Request, Total};
use smc_core::{Backend, BackendInfo, Ensemble, Error, Result};
use smc_engine::ParticleSystem;

use crate::filter::{FilterMethod, ParticleFilter};
use crate::outcomes::{Outcomes, add_to_totals};
use crate::reused::ReusedSystem;
use crate::twist::TwistLearner;

/// A piece of this many particles for each rank, or this many filters, keeps the largest GPU busy.
const PIECE_PARTICLES: usize = 1 << 24;
const PIECE_FILTERS: usize = 1 << 14;
/// The most steps of all a piece's twists, which the host holds at once.
const PIECE_TWISTED_STEPS: usize = 1 << 20;
/// Enough to stand for any larger population when a backend is chosen.
const PROBE_PARTICLES: usize = 1 << 12;

/// The backend that would take a run of this size. It makes no new choice for the run's parts.
fn choose_backend(
    backend: &dyn Backend,
    particles: usize,
    steps: usize,
    step_cost: usize,
) -> Result<(Box<dyn Backend>, BackendInfo)> {
    let probed = particles.clamp(1, PROBE_PARTICLES);
    let request = Request {
        steps: steps.saturating_mul(particles / probed),
        step_cost,
        ..Request::new(1, probed, 0)
    };
    let probe = Ensemble::new(backend, request, 0)?;
    Ok((probe.backend(), probe.info().clone()))
}

/// Checked inputs.
#[derive(Clone, Copy)]
pub(crate) struct Cases<'a> {
    /// One for all the filters, or one for each.
    pub series: &'a [ArrayView2<'a, f64>],
    /// A row for each filter.
    pub parameters: ArrayView2<'a, f64>,
    pub streams: &'a [u64],
}

pub(crate) struct Runner {
    pub backend: Box<dyn Backend>,
    pub info: BackendInfo,
    pub seed: u64,
    /// The time spent allocating and compiling.
    pub setup: Duration,
    systems: ReusedSystem,
    twists: Option<TwistLearner>,
}

impl Runner {
    /// The backend is chosen for about this many `filters` at a time, over this many `steps` in all.
    pub fn new(
        filter: &ParticleFilter,
        backend: &dyn Backend,
        seed: u64,
        [filters, steps]: [usize; 2],
    ) -> Result<Self> {
        let (step, particles) = (
            filter.without_summaries().compiled_step()?,
            filter.settings.particle_count(),
        );
        Request::new(1, particles, step.inputs().columns()).check()?;
        let is_twisted = filter.chosen_method() == FilterMethod::Twisted;
        let twists = is_twisted.then(|| TwistLearner::new(&filter.model));
        let (backend, info) = choose_backend(
            backend,
            filters.saturating_mul(particles),
            steps,
            step.cost(),
        )?;
        Ok(Self {
            backend,
            info,
            seed,
            setup: Duration::ZERO,
            systems: ReusedSystem::new(step, particles),
            twists: twists.transpose()?,
        })
    }

    pub fn particles(&self) -> usize {
        self.systems.particles
    }

    pub fn set_particles(&mut self, particles: usize) {
        self.systems.particles = particles;
    }

    /// This many such filters, for the caller to keep.
    pub fn new_system(&mut self, filters: usize) -> Result<ParticleSystem> {
        self.systems.take(&*self.backend, filters, &mut self.setup)
    }

    pub fn run(&mut self, cases: Cases) -> Result<Outcomes> {
        let mut outcomes = Outcomes {
            totals: vec![Total::START; cases.streams.len()],
            failure: None,
        };
        for group in self.groups(cases) {
            let size = self.piece_size(group.len(), cases.of(group[group.len() - 1]).nrows())?;
            for piece in group.chunks(size) {
                let padding = std::iter::repeat(&piece[piece.len() - 1]);
                let piece = Vec::from_iter(piece.iter().chain(padding).copied().take(size));
                self.run_piece(cases, &piece, &mut outcomes)?;
            }
        }
        Ok(outcomes)
    }

    /// The cases that have any rows, in sets that run the same stages, each from short to long.
    fn groups(&self, cases: Cases) -> Vec<Vec<usize>> {
        let all = (0..cases.streams.len()).filter(|&case| cases.of(case).nrows() > 0);
        let mut groups = BTreeMap::<Vec<usize>, Vec<usize>>::new();
        if cases.series.len() == 1 {
            groups.insert(Vec::new(), all.collect());
        } else {
            for case in all {
                let series = cases.of(case);
                let is_gap = |&row: &usize| self.systems.step.is_gap(series.row(row));
                let gaps = (0..series.nrows()).filter(is_gap).collect();
                groups.entry(gaps).or_default().push(case);
            }
            for group in groups.values_mut() {
                group.sort_by_key(|&case| cases.of(case).nrows());
            }
        }
        groups
            .into_values()
            .filter(|group| !group.is_empty())
            .collect()
    }

    /// The size of equal pieces, the fewest that fit in memory.
    fn piece_size(&mut self, filters: usize, rows: usize) -> Result<usize> {
        let twisted = self.twists.as_ref().map(|_| PIECE_TWISTED_STEPS / rows);
        let particles = PIECE_PARTICLES.saturating_mul(self.backend.communicator().size());
        let most = (particles / self.particles()).min(twisted.unwrap_or(usize::MAX));
        let mut pieces = filters.div_ceil(most.clamp(1, PIECE_FILTERS));
        loop {
            let size = filters.div_ceil(pieces);
            match self.systems.get(&*self.backend, size, &mut self.setup) {
                Err(Error::Memory { .. }) if size > 1 => pieces *= 2,
                other => return other.map(|_| size),
            }
        }
    }

    fn run_piece(&mut self, cases: Cases, piece: &[usize], outcomes: &mut Outcomes) -> Result<()> {
        let parameters = cases.parameters.select(Axis(0), piece);
        let given = Vec::from_iter(
            piece
                .iter()
                .take(cases.series.len())
                .map(|&case| cases.of(case)),
        );
        let (backend, setup) = (&*self.backend, &mut self.setup);
        let learn = |learner: &TwistLearner| learner.learn(&given, parameters.view());
        let twists = self.twists.as_ref().map(learn).transpose()?;
        let series = match &twists {
            Some(twists) => Vec::from_iter(twists.iter().map(|twist| twist.view())),
            None => Vec::from_iter(given.iter().map(|series| series.view())),
        };
        let system = self.systems.get(backend, piece.len(), setup)?;
        system.parameters = system.step().inputs().parameters_from(parameters.view())?;
        system.restart(self.seed, piece.iter().map(|&case| cases.streams[case]))?;
        let (mut row, mut place) = (0, 0);
        for alike in piece.chunk_by(|&a, &b| cases.of(a).nrows() == cases.of(b).nrows()) {
            let end = cases.of(alike[0]).nrows();
            system.queue_batch(&series, row..end, add_to_totals)?;
            for (&case, &total) in alike.iter().zip(&system.ensemble.totals()?[place..]) {
                outcomes.totals[case] = total;
            }
            for (place, &case) in (place..).zip(alike) {
                outcomes.note(&mut system.ensemble, place, case)?;
            }
            (row, place) = (end, place + alike.len());
        }
        Ok(())
    }
}

impl<'a> Cases<'a> {
    fn of(&self, case: usize) -> ArrayView2<'a, f64> {
        self.series[case % self.series.len()]
    }
}
