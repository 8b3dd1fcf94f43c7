//! The loop over rows, which every filter, smoother and fit runs in.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView1, ArrayView2, CowArray, Ix2, s};
use sha2::{Digest, Sha256};
use smc_core::backend::{self, Pass, Stage, Store};
use smc_core::graph::{Op, Program};
use smc_core::{Ensemble, Error, Particle, Resampling, Result};

use crate::coupled::{CoupledStages, Links};
use crate::inputs::{Inputs, PerFilter, Values};
use crate::summary::Summariser;

/// The backend is given at most this many rows at a time, and about this many numbers to report or
/// entries of the series.
const QUEUED_ROWS: usize = 2048;
const QUEUED_NUMBERS: usize = 1 << 21;
/// About how many passes a row of coupled units reports on.
const COUPLED_PASSES: usize = 32;

/// Consecutive rows to run.
#[doc(hidden)]
#[derive(Clone)]
pub struct RowSpan<'a> {
    /// Their numbers, which count the random numbers too.
    pub numbers: Range<usize>,
    /// From the first of them: series that the filters take in rotation. A series that ends
    /// early repeats its last row. The last series is the longest, and the others have its gaps.
    pub series: Vec<ArrayView2<'a, f64>>,
    /// Whether the first of them starts the particles.
    pub is_start: bool,
    pub store: Option<&'a Store>,
}

impl<'a> RowSpan<'a> {
    /// All the rows of a series, for particles that have started.
    pub fn new(first: usize, series: ArrayView2<'a, f64>) -> Self {
        Self {
            numbers: first..first + series.nrows(),
            series: vec![series],
            is_start: false,
            store: None,
        }
    }

    /// These rows of a batch's whole series.
    pub(crate) fn of_batch<'b: 'a>(
        series: &'a [ArrayView2<'b, f64>],
        numbers: Range<usize>,
        store: Option<&'a Store>,
    ) -> Self {
        let rest = |series: &ArrayView2<'_, f64>| numbers.start.min(series.nrows().max(1) - 1);
        Self {
            series: Vec::from_iter(series.iter().map(|one| one.slice(s![rest(one).., ..]))),
            is_start: numbers.start == 0,
            store,
            numbers,
        }
    }

    fn longest(&self) -> ArrayView2<'a, f64> {
        self.series[self.series.len() - 1]
    }

    /// Series differ in the length of their tails.
    fn width(&self) -> usize {
        self.series.iter().map(ArrayView2::ncols).max().unwrap_or(0)
    }

    /// Each of these rows of every series in turn.
    fn interleaved(&self, numbers: &Range<usize>) -> CowArray<'a, f64, Ix2> {
        let rows = numbers.start - self.numbers.start..numbers.end - self.numbers.start;
        if let [only] = self.series[..] {
            return only.slice_move(s![rows, ..]).into();
        }
        let mut all = Array2::zeros((rows.len() * self.series.len(), self.width()));
        let sources = rows.flat_map(|row| {
            (self.series.iter()).map(move |series| series.row(row.min(series.nrows() - 1)))
        });
        let width = all.ncols().max(1);
        let targets = all.as_slice_mut().expect("it is new").chunks_mut(width);
        for (target, source) in targets.zip(sources) {
            match source.as_slice() {
                Some(source) => target[..source.len()].copy_from_slice(source),
                None => (target.iter_mut().zip(source)).for_each(|(target, x)| *target = *x),
            }
        }
        all.into()
    }
}

/// The stages of a row that run without the host.
#[derive(Default)]
pub(crate) struct Phase {
    pub stages: Vec<Stage>,
    /// Each with the number of stages up to its last.
    pub summaries: Vec<(usize, &'static str, Summariser)>,
    /// The turn of the host that follows it.
    pub host: Option<&'static str>,
    /// How many rows ahead its random numbers are.
    pub rows_ahead: u32,
}

impl Phase {
    pub fn summarise(&mut self, label: &'static str, summariser: Summariser) -> Result<()> {
        self.stages.extend_from_slice(summariser.stages());
        if self.stages.is_empty() {
            return Err(Error::setting("summary", format!("`{label}` is empty")));
        }
        self.summaries.push((self.stages.len(), label, summariser));
        Ok(())
    }

    /// A copy in which `expand` has written the stages that stand for each of its own.
    pub fn expanded(
        &self,
        mut expand: impl FnMut(&Stage, &mut Vec<Stage>) -> Result<()>,
    ) -> Result<Self> {
        let (mut stages, mut ends) = (Vec::new(), vec![0]);
        for stage in &self.stages {
            expand(stage, &mut stages)?;
            ends.push(stages.len());
        }
        let mut summaries = self.summaries.clone();
        summaries
            .iter_mut()
            .for_each(|summary| summary.0 = ends[summary.0]);
        Ok(Self {
            stages,
            summaries,
            ..*self
        })
    }
}

pub(crate) type Phases = Arc<[Phase]>;

#[derive(Clone)]
pub(crate) struct RowPhases {
    pub first: Phases,
    pub later: Phases,
}

/// A phase that has just been queued for some rows.
pub(crate) struct Queued<'a, P> {
    pub phase: &'a Phase,
    pub rows: Range<usize>,
    pub starts_row: bool,
    /// Whether no later phase of the row runs a pass.
    pub ends_row: bool,
    pub particles: &'a mut P,
    pub parameters: &'a mut Values<PerFilter>,
}

/// A [`Step`](crate::Step) whose programs have been cut.
pub struct CompiledStep {
    inputs: Inputs,
    usual: RowPhases,
    at_gaps: Option<(Vec<usize>, RowPhases)>,
    pub(crate) coupled: Option<CoupledStages>,
}

impl CompiledStep {
    /// The one loop over rows. Rows that are alike and need no host go to the backend together.
    /// `observe` is shown each phase once it is queued, and waits for it if it wants the results.
    pub(crate) fn run<P: Particle>(
        &self,
        particles: &mut P,
        parameters: &mut Values<PerFilter>,
        rows: &RowSpan,
        mut observe: impl FnMut(Queued<P>) -> Result<()>,
    ) -> Result<()> {
        let (mut next, at_once) = (rows.numbers.start, self.at_once(particles.filters(), rows));
        while next < rows.numbers.end {
            let (phases, stretch) = self.stretch(rows, next, at_once);
            let series = rows.interleaved(&stretch);
            for (index, phase) in phases.iter().enumerate() {
                let coupled = self
                    .coupled
                    .as_ref()
                    .map(|coupled| coupled.phase(phase, Some(series.row(0))));
                let coupled = coupled.transpose()?;
                let phase = coupled.as_ref().unwrap_or(phase);
                let inputs = backend::PassInputs {
                    parameters: parameters.for_stages(&phase.stages)?.parameters,
                    series: series.view(),
                    store: rows.store,
                };
                let [start, end] =
                    [stretch.start, stretch.end].map(|row| row as u32 + phase.rows_ahead);
                (particles.ensemble_mut()).run(&phase.stages, start..end, &inputs)?;
                observe(Queued {
                    phase,
                    rows: stretch.clone(),
                    starts_row: index == 0,
                    ends_row: phases[index + 1..]
                        .iter()
                        .all(|rest| rest.stages.is_empty()),
                    particles,
                    parameters,
                })?;
            }
            next = stretch.end;
        }
        Ok(())
    }

    /// The phases of the row numbered `start`, and the rows from there that can run with it.
    fn stretch(&self, rows: &RowSpan, start: usize, most: usize) -> (&Phases, Range<usize>) {
        let series = rows.longest();
        let row = |number: usize| series.row(number - rows.numbers.start);
        let has_gap = |number| self.at_gaps.is_some() && self.is_gap(row(number));
        let variant = match &self.at_gaps {
            Some((_, variant)) if has_gap(start) => variant,
            _ => &self.usual,
        };
        if rows.is_start && start == rows.numbers.start {
            return (&variant.first, start..start + 1);
        }
        let needs_host = variant.later.iter().any(|phase| phase.host.is_some());
        let most = if needs_host { 1 } else { most };
        let following = (start..rows.numbers.end).take(most);
        let counts = Vec::from_iter(self.coupled.iter().flat_map(CoupledStages::counts));
        let alike = following.take_while(|&number| {
            has_gap(number) == has_gap(start)
                && counts.iter().all(|&k| row(number)[k] == row(start)[k])
        });
        (&variant.later, start..start + alike.count())
    }

    pub(crate) fn at_once(&self, filters: usize, rows: &RowSpan) -> usize {
        let numbers = self
            .summaries()
            .map(|(_, summariser)| summariser.numbers(filters));
        // Reports with summaries come to the host, which reads them fastest in memory that it has used.
        let passes = if self.coupled.is_some() {
            COUPLED_PASSES
        } else {
            1
        };
        let reported = (8 * numbers.sum::<usize>()).max(filters * passes);
        let numbers = reported.max(rows.series.len() * rows.width());
        (QUEUED_NUMBERS / numbers).clamp(1, QUEUED_ROWS)
    }

    pub(crate) fn new(
        inputs: Inputs,
        usual: RowPhases,
        at_gaps: Option<(Vec<usize>, RowPhases)>,
    ) -> Result<Self> {
        for phases in [&usual.first, &usual.later] {
            let summaries = phases.iter().flat_map(|phase| &phase.summaries);
            let mut labels = Vec::from_iter(summaries.map(|&(_, label, _)| label));
            labels.sort_unstable();
            if let Some([label, _]) = labels.array_windows().find(|[a, b]| a == b) {
                let reason = format!("two of one row are labelled `{label}`");
                return Err(Error::setting("summary", reason));
            }
        }
        Ok(Self {
            inputs,
            usual,
            at_gaps,
            coupled: None,
        })
    }

    /// The same step for groups of filters, in which each filter is one of these linked units. All must have the
    /// same [`counts`](Self::counts).
    #[doc(hidden)]
    pub fn linked(&self, links: &Links) -> Result<Arc<Self>> {
        let maps = self.stages().filter_map(|stage| match stage {
            Stage::Map(task) => Some(&task.program),
            _ => None,
        });
        Ok(Arc::new(Self {
            coupled: Some(CoupledStages::new(links, maps)?),
            inputs: self.inputs.clone(),
            usual: self.usual.clone(),
            at_gaps: self.at_gaps.clone(),
        }))
    }

    /// The entries of a row that count the sub-steps at which linked units exchange values.
    #[doc(hidden)]
    pub fn counts(&self) -> Vec<usize> {
        self.coupled
            .iter()
            .flat_map(CoupledStages::counts)
            .collect()
    }

    /// Has the units of each block resample together.
    pub(crate) fn join_blocks(&self, ensemble: &mut Ensemble) {
        ensemble.set_leaders(self.coupled.as_ref().and_then(CoupledStages::leaders));
    }

    /// What its programs read.
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// Whether this row of the series runs the step for gaps.
    #[doc(hidden)]
    pub fn is_gap(&self, row: ArrayView1<f64>) -> bool {
        let mut entries = self.at_gaps.iter().flat_map(|(entries, _)| entries);
        entries.any(|&entry| row.get(entry).is_some_and(|value| value.is_nan()))
    }

    /// The host memory of one row's results.
    #[doc(hidden)]
    pub fn bytes_per_row(&self) -> u128 {
        let summaries = self.summaries().map(|(_, summariser)| summariser.bytes());
        48 + summaries.sum::<u128>()
    }

    /// Does ahead of time the compiling that the first run would, before anything has run.
    #[doc(hidden)]
    pub fn prepare(&self, ensemble: &mut Ensemble, from_start: bool, has_gaps: bool) -> Result<()> {
        ensemble.reserve_scratch(self.scratch())?;
        let at_gaps = self.at_gaps.iter().map(|(_, variant)| variant);
        let mut lists = Vec::new();
        for variant in at_gaps.filter(|_| has_gaps).chain([&self.usual]) {
            let first = variant.first.iter().filter(|_| from_start);
            for phase in first.chain(&*variant.later) {
                lists.push(match &self.coupled {
                    Some(coupled) => coupled.phase(phase, None)?.stages,
                    None => phase.stages.clone(),
                });
            }
        }
        ensemble.compile(&Vec::from_iter(lists.iter().map(Vec::as_slice)))
    }

    /// Each summary that a row takes, once.
    pub(crate) fn summaries(&self) -> impl Iterator<Item = (&'static str, &Summariser)> {
        let mut seen = Vec::new();
        let all = self.phases().flat_map(|phase| &phase.summaries);
        all.filter_map(move |(_, label, summariser)| {
            (!seen.contains(label)).then(|| seen.push(*label))?;
            Some((*label, summariser))
        })
    }

    #[doc(hidden)]
    pub fn scratch(&self) -> usize {
        let written = self
            .programs()
            .map(|program| program.outputs().scratch.len());
        (written.chain(self.coupled.as_ref().map(CoupledStages::scratch)))
            .max()
            .unwrap_or(0)
    }

    /// The operations for one particle, in the costliest of its programs.
    #[doc(hidden)]
    pub fn cost(&self) -> usize {
        let costs = self.programs().map(|program| program.cost().typical);
        costs.max().unwrap_or(0)
    }

    /// The scheme to budget memory for.
    pub(crate) fn scheme(&self) -> Resampling {
        let scheme = |stage: &Stage| match stage {
            Stage::Resample(resample) => Some(resample.scheme),
            _ => None,
        };
        (self
            .stages()
            .filter_map(scheme)
            .max_by_key(|s| s.is_merged()))
        .unwrap_or_default()
    }

    /// Refuses a step that cannot start from no particles.
    pub(crate) fn check_start(&self) -> Result<()> {
        let first = self
            .usual
            .first
            .iter()
            .flat_map(|phase| &phase.stages)
            .next();
        let has_later_pass = self
            .usual
            .later
            .iter()
            .any(|phase| !phase.stages.is_empty());
        if !(matches!(first, Some(Stage::Map(_))) && has_later_pass) {
            let reason =
                "its first row must begin with a mutation, and later rows must do something";
            return Err(Error::setting("step", reason));
        }
        Ok(())
    }

    /// Refuses a step that reads a column of new particles before a mutation has given it.
    pub(crate) fn check_columns(&self) -> Result<()> {
        let mut given = 0;
        for pass in self.phases().flat_map(|phase| Pass::fuse(&phase.stages)) {
            for program in pass.programs() {
                let needed = program.needed(program.roots()).into_iter();
                let read = needed.filter_map(|value| match program.node(value).op {
                    Op::Column(k) => Some(k as usize),
                    _ => None,
                });
                if let Some(column) = read.max().filter(|&column| column >= given) {
                    let name = self.inputs.name_of_column(column);
                    return Err(Error::setting(
                        "step",
                        format!("it reads `{name}` before a mutation gives it"),
                    ));
                }
                given = given.max(program.outputs().columns.len());
            }
        }
        Ok(())
    }

    /// The same in every process of this release that has traced the same programs and resamplings.
    pub(crate) fn digest(&self) -> String {
        let mut hash = Sha256::new();
        self.programs()
            .for_each(|program| hash.update(program.digest()));
        for stage in self
            .stages()
            .filter(|stage| matches!(stage, Stage::Resample(_) | Stage::Statistics(_)))
        {
            hash.update(format!("{stage:?}"));
        }
        format!("{:x}", hash.finalize())
    }

    /// Every stage that it may run.
    pub(crate) fn stages(&self) -> impl Iterator<Item = &Stage> {
        let at_gaps = self
            .at_gaps
            .iter()
            .flat_map(|(_, variant)| variant.first.iter().chain(&*variant.later));
        self.phases().chain(at_gaps).flat_map(|phase| &phase.stages)
    }

    pub(crate) fn programs(&self) -> impl Iterator<Item = &Program> {
        self.stages().filter_map(|stage| match stage {
            Stage::Map(task) => Some(&*task.program),
            Stage::Reduce(program) => Some(program),
            _ => None,
        })
    }

    fn phases(&self) -> impl Iterator<Item = &Phase> {
        self.usual.first.iter().chain(&*self.usual.later)
    }
}

#[doc(hidden)]
pub fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    (range.step_by(size)).map(move |start| start..end.min(start + size))
}
