//! Runs any number of filters, a piece at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2, Axis};
use smc_core::backend::{Request, Total};
use smc_core::{Backend, BackendInfo, Ensemble, Error, Result};

use super::Bank;
use crate::filter::plan::Plan;
use crate::twist::{self, Twist};
use crate::{FilterMethod, ParticleFilter};

/// A piece of this many particles for each rank, or this many filters, keeps the largest GPU busy.
const PIECE_PARTICLES: usize = 1 << 24;
const PIECE_FILTERS: usize = 1 << 14;
/// The most steps of all a piece's twists, which the host holds at once.
const PIECE_TWISTED_STEPS: usize = 1 << 20;
/// Enough to stand for any larger population when a backend is chosen.
const PROBE_PARTICLES: usize = 1 << 12;

/// The backend that would take a run of this size. It makes no new choice for the run's parts.
pub(crate) fn choose_backend(
    backend: &dyn Backend,
    particles: usize,
    steps: usize,
) -> Result<(Box<dyn Backend>, BackendInfo)> {
    let probed = particles.clamp(1, PROBE_PARTICLES);
    let request = Request {
        steps: steps.saturating_mul(particles / probed),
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

pub(crate) struct Outcomes {
    pub totals: Vec<Total>,
    /// That of the first filter found to have a fault, or else of one that collapsed.
    pub failure: Option<Error>,
}

impl Outcomes {
    /// Notes why the filter at `place` of the ensemble died, unless a better reason is known.
    pub fn note(&mut self, ensemble: &mut Ensemble, place: usize, case: usize) -> Result<()> {
        let is_wanted = match self.failure {
            None => !self.totals[case].is_alive(),
            Some(Error::Collapse { .. }) => self.totals[case].log_normalizing_constant.is_nan(),
            Some(_) => false,
        };
        if is_wanted {
            let failure = self.failure.insert(ensemble.failure(place)?);
            if let Error::Particle { filter, .. } = failure {
                *filter = case;
            }
        }
        Ok(())
    }

    /// Those of every filter of an ensemble.
    pub fn of(ensemble: &mut Ensemble) -> Result<Self> {
        let mut outcomes = Self {
            totals: ensemble.totals()?.to_vec(),
            failure: None,
        };
        (0..outcomes.totals.len())
            .try_for_each(|filter| outcomes.note(ensemble, filter, filter))?;
        Ok(outcomes)
    }
}

/// One kind of filter, and the last bank that ran it.
struct Workshop {
    settings: ParticleFilter,
    plan: Arc<Plan>,
    bank: Option<Bank>,
}

impl Workshop {
    fn new(settings: ParticleFilter) -> Result<Self> {
        Ok(Self {
            plan: Arc::new(Plan::new(&settings, None)?),
            settings,
            bank: None,
        })
    }

    fn bank(
        &mut self,
        backend: &dyn Backend,
        filters: usize,
        setup: &mut Duration,
    ) -> Result<&mut Bank> {
        let size = (filters, self.settings.particles);
        let fits = |bank: &Bank| (bank.filters(), bank.ensemble.request().particles) == size;
        let bank = match self.bank.take().filter(fits) {
            Some(bank) => bank,
            None => {
                let started = Instant::now();
                let bank = Bank::new(&self.settings, &self.plan, backend, filters)?;
                *setup += started.elapsed();
                bank
            }
        };
        Ok(self.bank.insert(bank))
    }
}

pub(crate) struct Runner {
    pub backend: Box<dyn Backend>,
    pub info: BackendInfo,
    pub seed: u64,
    /// The time spent allocating and compiling.
    pub setup: Duration,
    main: Workshop,
    /// For the twisted filter.
    pilot: Option<Workshop>,
}

impl Runner {
    /// The backend is chosen for about this many `filters` at a time, over this many `steps` in all.
    pub fn new(
        settings: &ParticleFilter,
        backend: &dyn Backend,
        seed: u64,
        [filters, steps]: [usize; 2],
    ) -> Result<Self> {
        let main = Workshop::new(settings.without_summaries())?;
        Request::new(1, settings.particles, main.plan.columns).check()?;
        let is_twisted = settings.method == FilterMethod::Twisted;
        let pilot = is_twisted.then(|| Workshop::new(twist::pilot(&settings.model, seed)));
        let (backend, info) =
            choose_backend(backend, filters.saturating_mul(settings.particles), steps)?;
        Ok(Self {
            backend,
            info,
            seed,
            setup: Duration::ZERO,
            main,
            pilot: pilot.transpose()?,
        })
    }

    pub fn particles(&self) -> usize {
        self.main.settings.particles
    }

    pub fn set_particles(&mut self, particles: usize) {
        self.main.settings.particles = particles;
    }

    /// A bank of such filters, for the caller to keep.
    pub fn new_bank(&mut self, filters: usize) -> Result<Bank> {
        self.main.bank(&*self.backend, filters, &mut self.setup)?;
        Ok(self.main.bank.take().expect("it has just been made"))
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
                let gaps = self.main.plan.unguided_rows(cases.of(case));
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
        let twisted = self.pilot.as_ref().map(|_| PIECE_TWISTED_STEPS / rows);
        let particles = PIECE_PARTICLES.saturating_mul(self.backend.communicator().size());
        let most = (particles / self.particles()).min(twisted.unwrap_or(usize::MAX));
        let mut pieces = filters.div_ceil(most.clamp(1, PIECE_FILTERS));
        loop {
            let size = filters.div_ceil(pieces);
            match self.main.bank(&*self.backend, size, &mut self.setup) {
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
        let twisted = self.twists(&given, &parameters)?;
        let twisted = Vec::from_iter(twisted.iter().map(|own| own.view()));
        let series = if twisted.is_empty() {
            &given[..]
        } else {
            &twisted[..]
        };

        let bank = self
            .main
            .bank(&*self.backend, piece.len(), &mut self.setup)?;
        bank.parameters = parameters;
        let streams = piece.iter().map(|&case| cases.streams[case]);
        bank.ensemble.restart_on_streams(self.seed, streams)?;
        let (mut row, mut place) = (0, 0);
        for alike in piece.chunk_by(|&a, &b| cases.of(a).nrows() == cases.of(b).nrows()) {
            let end = cases.of(alike[0]).nrows();
            let totals = bank.advance(series, row..end)?;
            for (&case, &total) in alike.iter().zip(&totals[place..]) {
                outcomes.totals[case] = total;
            }
            for (place, &case) in (place..).zip(alike) {
                outcomes.note(&mut bank.ensemble, place, case)?;
            }
            (row, place) = (end, place + alike.len());
        }
        Ok(())
    }

    /// Each filter's series with its twist, or none for another method.
    fn twists(
        &mut self,
        series: &[ArrayView2<f64>],
        parameters: &Array2<f64>,
    ) -> Result<Vec<Array2<f64>>> {
        let Some(pilot) = &mut self.pilot else {
            return Ok(Vec::new());
        };
        let settings = pilot.settings.clone();
        let bank = pilot.bank(&*self.backend, parameters.nrows(), &mut self.setup)?;
        bank.parameters = parameters.clone();
        Twist::learn_each(&settings, bank, series)
    }
}

impl<'a> Cases<'a> {
    fn of(&self, case: usize) -> ArrayView2<'a, f64> {
        self.series[case % self.series.len()]
    }
}
