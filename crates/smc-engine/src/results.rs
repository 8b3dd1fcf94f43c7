//! What a step's rows have come to: the likelihood, the ESS and each summary.

use std::time::Duration;

use ndarray::{ArrayView1, aview1};
use smc_core::backend::{Pass, Report, Request};
use smc_core::{Ensemble, Entry, Error, Result};

use crate::checkpoint::{Stored, schema};
use crate::rows::{CompiledStep, Queued};
use crate::step::Label;
use crate::summary::{Estimates, Summariser, Summary, replicates};

/// The labels of the two summaries that a checkpoint holds under their names.
const FILTERED: Label = "filtered";
const PREDICTED: Label = "predicted";

/// Below this effective size an estimate rests on a handful of particles. For small N the limit is a
/// fifth of N, but no less than the size of one particle and a little.
pub const DEGENERATE_ESS: f64 = 10.0;

/// The rows at which an effective size was too low.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Degeneracy {
    limit: f64,
    /// The row with the lowest size, and that size.
    pub worst: Option<(usize, f64)>,
    pub rows: usize,
}

#[doc(hidden)]
impl Degeneracy {
    pub fn new(particles: usize) -> Self {
        Self {
            limit: (particles as f64 / 5.0).clamp(1.5, DEGENERATE_ESS),
            worst: None,
            rows: 0,
        }
    }

    pub fn note(&mut self, row: usize, size: f64) {
        if size < self.limit {
            self.rows += 1;
            self.worst = (self.worst.filter(|worst| worst.1 <= size)).or(Some((row, size)));
        }
    }
}

/// The results of the rows so far. A row counts only once it is complete.
#[derive(Clone, Debug)]
pub struct RowResults {
    log_likelihoods: Vec<f64>,
    /// After each row, the logarithm of the filters' mean likelihood.
    running: Vec<f64>,
    ess: Vec<f64>,
    tables: Vec<(Label, Estimates)>,
    #[doc(hidden)]
    pub degeneracy: Degeneracy,
    /// The time of the passes and their transfers.
    #[doc(hidden)]
    pub elapsed: Duration,
    pending: PendingRow,
}

/// What the reports on a phase's passes hold.
pub(crate) struct PhaseLayout<'a> {
    /// Whether each pass weighs the particles.
    weighs: Vec<bool>,
    /// Each with its pass.
    summaries: Vec<(usize, Label, &'a Summariser)>,
    starts_row: bool,
    ends_row: bool,
}

impl<'a> PhaseLayout<'a> {
    pub fn of<P>(queued: &Queued<'a, P>) -> Self {
        let stages = &queued.phase.stages;
        let summaries = queued.phase.summaries.iter();
        Self {
            weighs: Pass::fuse(stages).iter().map(Pass::weighs).collect(),
            summaries: summaries
                .map(|(end, label, summariser)| {
                    (Pass::fuse(&stages[..*end]).len() - 1, *label, summariser)
                })
                .collect(),
            starts_row: queued.starts_row,
            ends_row: queued.ends_row,
        }
    }

    pub fn passes(&self) -> usize {
        self.weighs.len()
    }
}

/// The row under way.
#[derive(Clone, Debug, Default)]
struct PendingRow {
    log_likelihoods: Vec<f64>,
    ess: f64,
    lowest_ess: f64,
    has_resampled: bool,
    summaries: Vec<(Label, Summary)>,
}

impl RowResults {
    /// Each filter's sum over the rows of ln Σ W G, for normalised weights W and increments G. It is
    /// -inf for a filter that has collapsed.
    pub fn log_likelihoods(&self) -> ArrayView1<'_, f64> {
        aview1(&self.log_likelihoods)
    }

    /// What each row adds to the logarithm of the filters' mean likelihood.
    pub fn log_likelihood_by_row(&self) -> Vec<f64> {
        let before = std::iter::once(&0.0).chain(&self.running);
        Vec::from_iter(
            self.running
                .iter()
                .zip(before)
                .map(|(now, then)| now - then),
        )
    }

    /// The effective sample size at the end of each row, averaged over the living filters.
    pub fn ess(&self) -> ArrayView1<'_, f64> {
        aview1(&self.ess)
    }

    /// The summaries of this label, with a row for each time that they were taken.
    pub fn estimates(&self, label: &str) -> Result<&Estimates> {
        let found = self.tables.iter().find(|table| table.0 == label);
        let reason = || format!("the step records none labelled `{label}`");
        (found.map(|table| &table.1)).ok_or_else(|| Error::setting("summary", reason()))
    }

    /// How many rows are complete.
    pub fn rows(&self) -> usize {
        self.ess.len()
    }

    #[doc(hidden)]
    pub fn new(step: &CompiledStep, request: &Request) -> Self {
        let table = |(label, summariser): (_, &Summariser)| (label, summariser.estimates());
        Self {
            log_likelihoods: vec![0.0; request.filters],
            running: Vec::new(),
            ess: Vec::new(),
            tables: step
                .summaries()
                .filter(|summary| summary.1.is_recorded)
                .map(table)
                .collect(),
            degeneracy: Degeneracy::new(request.particles),
            elapsed: Duration::ZERO,
            pending: PendingRow {
                log_likelihoods: vec![0.0; request.filters],
                ess: request.particles as f64,
                lowest_ess: f64::INFINITY,
                has_resampled: false,
                summaries: Vec::new(),
            },
        }
    }

    /// Results that were found without particles, from the log-likelihood after each row.
    #[doc(hidden)]
    pub fn known(running: Vec<f64>, request: &Request, tables: Vec<(Label, Estimates)>) -> Self {
        Self {
            log_likelihoods: vec![running.last().copied().unwrap_or(0.0); request.filters],
            ess: vec![request.particles as f64; running.len()],
            degeneracy: Degeneracy::new(1),
            elapsed: Duration::ZERO,
            pending: PendingRow::default(),
            running,
            tables,
        }
    }

    #[doc(hidden)]
    pub fn estimates_mut(&mut self, label: &str) -> Option<&mut Estimates> {
        let found = self.tables.iter_mut().find(|table| table.0 == label);
        found.map(|table| &mut table.1)
    }

    /// Removes the summaries of this label, or gives an empty table.
    #[doc(hidden)]
    pub fn take_estimates(&mut self, label: &str) -> Estimates {
        let mut found = self.tables.extract_if(.., |table| table.0 == label);
        found.next().map(|table| table.1).unwrap_or_default()
    }

    /// Replaces its summaries by those of another run over the same rows.
    #[doc(hidden)]
    pub fn take_summaries_from(&mut self, other: Self) {
        self.tables = other.tables;
        self.elapsed += other.elapsed;
    }

    /// Adds a row that its own step did not run. Another run has reached that row, and gives the
    /// likelihoods and the ESS; `looks` at the particles give the summaries.
    #[doc(hidden)]
    pub fn push_row(&mut self, run: &Self, looks: &[Self]) {
        let (row, ess) = (self.rows(), run.ess[run.rows() - 1]);
        self.degeneracy.note(row, ess);
        self.ess.push(ess);
        self.log_likelihoods.clone_from(&run.log_likelihoods);
        self.running.extend(run.running.last());
        (self.pending.log_likelihoods).clone_from(&run.log_likelihoods);
        for (label, table) in &mut self.tables {
            let found = looks.iter().filter_map(|look| look.estimates(label).ok());
            found.for_each(|more| table.append(more));
        }
    }

    /// The summaries of the row under way.
    pub(crate) fn pending(&self) -> &[(Label, Summary)] {
        &self.pending.summaries
    }

    /// Waits for a phase, and takes in its reports. `after_row` is told whether each complete row
    /// resampled. The rows before a failure are kept.
    pub(crate) fn read(
        &mut self,
        queued: &mut Queued<Ensemble>,
        after_row: &mut impl FnMut(&Self, bool),
    ) -> Result<()> {
        let (layout, settled) = (PhaseLayout::of(queued), queued.particles.settle().map(drop));
        if queued.starts_row {
            self.pending.summaries.clear();
        }
        let entries = queued.particles.take_entries().into_iter();
        for (Entry { step: row, report }, pass) in entries.zip((0..layout.passes()).cycle()) {
            if let Some(has_resampled) = self.take(&layout, (row, pass), &report)? {
                after_row(self, has_resampled);
            }
        }
        settled
    }

    /// Takes in the report on one pass of a row. If that completes the row, it tells whether the row resampled.
    pub(crate) fn take(
        &mut self,
        layout: &PhaseLayout,
        (row, pass): (usize, usize),
        report: &Report,
    ) -> Result<Option<bool>> {
        let pending = &mut self.pending;
        if layout.starts_row && pass == 0 {
            pending.summaries.clear();
        }
        for (total, record) in pending.log_likelihoods.iter_mut().zip(&report.records) {
            *total += record.log_increment;
            pending.has_resampled |= record.resampled;
        }
        pending.ess = replicates::average(report, |filter| report.records[filter].ess);
        if layout.weighs[pass] {
            pending.lowest_ess = pending.lowest_ess.min(pending.ess);
        }
        for (_, label, summariser) in layout.summaries.iter().filter(|s| s.0 == pass) {
            (pending.summaries).push((label, summariser.read(row, report)?));
        }
        Ok((layout.ends_row && pass + 1 == layout.passes()).then(|| self.complete_row(row)))
    }

    fn complete_row(&mut self, row: usize) -> bool {
        let pending = &mut self.pending;
        let lowest = std::mem::replace(&mut pending.lowest_ess, f64::INFINITY);
        self.degeneracy.note(row, lowest.min(pending.ess));
        self.ess.push(pending.ess);
        (self.log_likelihoods).copy_from_slice(&pending.log_likelihoods);
        (self.running).push(replicates::log_mean(&self.log_likelihoods));
        for (label, summary) in &pending.summaries {
            let tables = self.tables.iter_mut().filter(|table| table.0 == *label);
            tables.for_each(|table| table.1.push(summary));
        }
        std::mem::take(&mut pending.has_resampled)
    }

    /// Between rows.
    #[doc(hidden)]
    pub fn saved(&self) -> schema::Pass {
        let is_other = |table: &&(Label, _)| ![FILTERED, PREDICTED].contains(&table.0);
        schema::Pass {
            log_likelihoods: self.log_likelihoods.clone(),
            running: self.running.clone(),
            ess: self.ess.clone(),
            degenerate_steps: self.degeneracy.rows,
            worst_step: self.degeneracy.worst,
            filtered: (self.estimates(FILTERED).map(Estimates::saved)).unwrap_or_default(),
            predicted: self.estimates(PREDICTED).ok().map(Estimates::saved),
            others: Vec::from_iter(self.tables.iter().filter(is_other).map(|t| t.1.saved())),
            elapsed: self.elapsed,
        }
    }

    #[doc(hidden)]
    pub fn restore(&mut self, saved: schema::Pass) {
        (self.pending.log_likelihoods).clone_from(&saved.log_likelihoods);
        self.log_likelihoods = saved.log_likelihoods;
        // A file that lacks the earlier rows' likelihoods still has the last row's.
        self.running = saved.running;
        self.running.resize(saved.ess.len(), f64::NAN);
        if let Some(last) = self.running.last_mut() {
            *last = replicates::log_mean(&self.log_likelihoods);
        }
        (self.ess, self.elapsed) = (saved.ess, saved.elapsed);
        (self.degeneracy.rows, self.degeneracy.worst) = (saved.degenerate_steps, saved.worst_step);
        let (mut filtered, mut predicted) = (Some(saved.filtered), saved.predicted);
        let mut others = saved.others.into_iter();
        for (label, estimates) in &mut self.tables {
            let tables = match *label {
                FILTERED => filtered.take(),
                PREDICTED => predicted.take(),
                _ => others.next(),
            };
            estimates.restore(tables.unwrap_or_default());
        }
    }
}

#[doc(hidden)]
impl RowResults {
    pub const FILTERED: Label = FILTERED;
    pub const PREDICTED: Label = PREDICTED;

    /// All of a run that is over, so that it can be read without its step.
    pub fn to_finished(&self) -> schema::unit::Rows {
        let table = |(label, table): &(Label, Estimates)| (label.to_string(), table.to_item());
        schema::unit::Rows {
            log_likelihoods: self.log_likelihoods.clone(),
            running: self.running.clone(),
            ess: self.ess.clone(),
            tables: self.tables.iter().map(table).collect(),
            degeneracy: self.degeneracy.to_item(),
            elapsed: self.elapsed,
        }
    }

    /// With the tables of these `labels`.
    pub fn from_finished(saved: schema::unit::Rows, labels: &[Label]) -> Self {
        let table = |(name, table)| {
            Some((
                *labels.iter().find(|&&label| label == name)?,
                Estimates::from_item(table),
            ))
        };
        Self {
            log_likelihoods: saved.log_likelihoods,
            running: saved.running,
            ess: saved.ess,
            tables: saved.tables.into_iter().filter_map(table).collect(),
            degeneracy: Degeneracy::from_item(saved.degeneracy),
            elapsed: saved.elapsed,
            pending: PendingRow::default(),
        }
    }
}

crate::stored_as!(Degeneracy => schema::unit::Degeneracy { limit, worst, rows });
