//! Writes a sampler's histories once its passes have reported, which may be much later.

use std::collections::VecDeque;
use std::ops::Range;

use smc_core::backend::Report;
use smc_core::{Acceptance, Ensemble, Error, History, Result, Trace};

/// What the passes since the previous note were for.
#[derive(Clone, Debug)]
pub(super) enum Note {
    /// The index in [`History::acceptance`], or none for the initialiser.
    Moved(Option<usize>),
    /// The moves are over, and any pass is the resampling.
    Resampled,
    /// The indices in [`History::monitors`].
    Monitored(Range<usize>),
    PathAt(f64),
    Finished,
}

/// One filter's totals, as far as the journal has read.
#[derive(Clone, Copy)]
struct Totals {
    ess: f64,
    log_normalizing_constant: f64,
}

pub(super) struct Journal {
    pub histories: Vec<History>,
    particles: f64,
    totals: Vec<Totals>,
    /// Each with its iteration and how many passes it covers.
    notes: VecDeque<(Note, usize, usize)>,
    passes_noted: usize,
    reports: VecDeque<Report>,
}

impl Journal {
    pub fn new(
        ensemble: &Ensemble,
        moves: impl Iterator<Item = String>,
        columns: &[String],
    ) -> Self {
        let mut history = History::default();
        history.acceptance = moves.map(|name| Acceptance::new(&name)).collect();
        history.monitors = columns.iter().map(|name| Trace::new(name)).collect();
        let (filters, particles) = (
            ensemble.request().filters,
            ensemble.request().particles as f64,
        );
        let totals = Totals {
            ess: particles,
            log_normalizing_constant: 0.0,
        };
        Self {
            histories: vec![history; filters],
            particles,
            totals: vec![totals; filters],
            notes: VecDeque::new(),
            passes_noted: 0,
            reports: VecDeque::new(),
        }
    }

    pub fn note(&mut self, ensemble: &Ensemble, note: Note) {
        let passes = ensemble.passes_queued() - self.passes_noted;
        self.passes_noted += passes;
        self.notes
            .push_back((note, ensemble.step() as usize, passes));
    }

    /// The reports that are waiting to be read.
    pub fn backlog(&self) -> usize {
        self.notes.len() * self.totals.len()
    }

    /// Waits for the backend, and writes up all that went well.
    pub fn catch_up(&mut self, ensemble: &mut Ensemble) -> Result<()> {
        let settled = ensemble.settle().map(drop);
        self.reports.extend(
            ensemble
                .take_entries()
                .into_iter()
                .map(|entry| entry.report),
        );
        while let Some((note, iteration, passes)) = self
            .notes
            .pop_front_if(|(.., passes)| *passes <= self.reports.len())
        {
            let reports: Vec<Report> = self.reports.drain(..passes).collect();
            for filter in 0..self.histories.len() {
                self.write(&note, iteration, filter, &reports)?;
            }
        }
        settled
    }

    fn write(
        &mut self,
        note: &Note,
        iteration: usize,
        filter: usize,
        reports: &[Report],
    ) -> Result<()> {
        let (history, totals) = (&mut self.histories[filter], &mut self.totals[filter]);
        let ess_before = totals.ess;
        let records = || reports.iter().map(|report| report.records[filter]);
        for record in records() {
            totals.ess = record.ess;
            totals.log_normalizing_constant += record.log_increment;
        }
        let is_alive = totals.log_normalizing_constant.is_finite();
        let moments: Vec<_> = reports
            .iter()
            .flat_map(|report| report.moments_of(filter))
            .copied()
            .collect();
        let check_count = |expected: usize| match moments.len() {
            found if found == expected => Ok(()),
            found => Err(Error::setting(
                "monitor",
                format!("it averaged {found} quantities, not {expected}"),
            )),
        };
        match note {
            Note::Moved(None) => {}
            Note::Moved(Some(index)) => {
                let accepted: f64 = records().map(|record| f64::from(record.accepted)).sum();
                let rate = &mut history.acceptance[*index].rate;
                rate.resize(iteration, 0.0);
                rate.push(accepted / self.particles);
            }
            Note::Resampled => {
                history.ess.push(ess_before);
                history
                    .resampled
                    .push(records().any(|record| record.resampled));
            }
            Note::Monitored(columns) if is_alive => {
                check_count(columns.len())?;
                for (trace, moments) in history.monitors[columns.clone()].iter_mut().zip(moments) {
                    if !moments.is_finite() {
                        return Err(Error::summary(iteration, &trace.name));
                    }
                    trace.push(iteration, moments);
                }
            }
            Note::PathAt(position) if is_alive => {
                check_count(1)?;
                if !(moments[0].mean.is_finite() && position.is_finite()) {
                    return Err(Error::summary(iteration, "path"));
                }
                history.path.push((*position, moments[0].mean));
            }
            Note::Monitored(_) | Note::PathAt(_) => {}
            Note::Finished => {
                history
                    .log_normalizing_constant
                    .push(totals.log_normalizing_constant);
                for moves in &mut history.acceptance {
                    moves.rate.resize(iteration + 1, 0.0);
                }
            }
        }
        Ok(())
    }
}
