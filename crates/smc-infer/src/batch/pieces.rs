//! Runs any number of filters with particles, a piece at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use ndarray::Axis;
use smc_core::backend::Total;
use smc_core::{Backend, Error, Result};

use super::cases::Cases;
use super::estimator::Filters;
use crate::outcomes::{Outcomes, add_to_totals};

/// A piece of this many particles for each rank, or this many filters, keeps the largest GPU busy.
const PIECE_PARTICLES: usize = 1 << 24;
const PIECE_FILTERS: usize = 1 << 14;
/// The most entries of all a piece's twists, which the host holds at once.
const PIECE_TWIST_ENTRIES: usize = 1 << 23;

pub(super) struct Pieces<'a> {
    pub filters: &'a mut Filters,
    pub backend: &'a dyn Backend,
    pub setup: &'a mut Duration,
    pub seed: u64,
    pub threads: usize,
}

impl Pieces<'_> {
    pub fn run(&mut self, cases: Cases) -> Result<Outcomes> {
        let mut outcomes = Outcomes {
            totals: vec![Total::START; cases.streams.len()],
            failure: None,
            blamed: None,
        };
        for group in self.groups(cases) {
            let size = self.piece_size(group.len(), cases.of(group[group.len() - 1]).nrows())?;
            for piece in group.chunks(size) {
                let padding = piece[piece.len() - self.filters.group..].iter().cycle();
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
                let is_gap = |&row: &usize| self.filters.systems.step.is_gap(series.row(row));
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
        let twisted = (self.filters.twists.as_ref())
            .map(|twists| PIECE_TWIST_ENTRIES / (rows * twists.width()));
        let particles = PIECE_PARTICLES.saturating_mul(self.backend.communicator().size());
        let most = (particles / self.filters.systems.particles).min(twisted.unwrap_or(usize::MAX));
        let mut pieces = filters.div_ceil(most.clamp(1, PIECE_FILTERS));
        loop {
            let size = filters
                .div_ceil(pieces)
                .next_multiple_of(self.filters.group);
            match self.filters.systems.get(self.backend, size, self.setup) {
                Err(Error::Memory { .. }) if size > self.filters.group => pieces *= 2,
                other => return other.map(|_| size),
            }
        }
    }

    fn run_piece(&mut self, cases: Cases, piece: &[usize], outcomes: &mut Outcomes) -> Result<()> {
        let parameters = cases.parameters.select(Axis(0), piece);
        let period = cases.series.len();
        let rotates = piece.len().is_multiple_of(period)
            && (period..piece.len()).all(|k| piece[k] % period == piece[k - period] % period);
        // A twist is of one filter's parameters.
        let distinct = if period == 1 || rotates && self.filters.twists.is_none() {
            period
        } else {
            piece.len()
        };
        let given = Vec::from_iter(piece[..distinct].iter().map(|&case| cases.of(case)));
        let learner = self.filters.twists.as_ref();
        let twists = learner.map(|learner| learner.learn(&given, parameters.view(), self.threads));
        let twists = twists.transpose()?;
        let series = match &twists {
            Some(twists) => Vec::from_iter(twists.iter().map(|twist| twist.view())),
            None => Vec::from_iter(given.iter().map(|series| series.view())),
        };
        let system = self
            .filters
            .systems
            .get(self.backend, piece.len(), self.setup)?;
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
