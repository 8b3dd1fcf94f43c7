//! A Feynman-Kac model: what runs at the first row, and what runs at the others.

use std::sync::Arc;

use smc_core::backend::{Resample, Stage, Task};
use smc_core::graph::Program;
use smc_core::{Error, Resampling, Result};
use smc_model::Real;
use smc_model::derive::{Derivation, Mutation, Outputs};

use crate::inputs::Inputs;
use crate::rows::{CompiledStep, Phase, Phases, RowPhases};
use crate::slot::Slot;
use crate::summary::Summariser;

/// The name of a summary, or of a turn of the host.
pub type Label = &'static str;

#[derive(Clone)]
enum Operation {
    /// A scheme, its threshold, and how many rows ahead its random numbers are.
    Resample(Resampling, f64, u32),
    ResampleBy(Resample),
    LookAhead(Real),
    Mutate(Outputs, Option<Slot>),
    Summarise(Label, Summariser),
    Host(Label),
}

/// What happens to the particles at one row, in order.
#[derive(Clone, Default)]
#[must_use]
pub struct Schedule(Vec<Operation>);

impl Schedule {
    /// One in which nothing happens yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Resamples if ESS < `threshold` × N: always if it is 1, never if it is 0.
    pub fn resample(self, scheme: Resampling, threshold: f64) -> Self {
        self.then(Operation::Resample(scheme, threshold, 0))
    }

    /// Multiplies each weight by the exponential of this, which the next mutation takes back out.
    /// Before a resampling it makes an auxiliary filter.
    pub fn look_ahead(self, log_weight: Real) -> Self {
        self.then(Operation::LookAhead(log_weight))
    }

    /// Moves each particle, and weighs it. Each mutation of a row has its own random numbers.
    pub fn mutate(self, mutation: Mutation) -> Self {
        self.then(Operation::Mutate(mutation.into(), None))
    }

    /// Takes weighted summaries of the particles as they then are.
    pub fn summarise(self, label: Label, summariser: &Summariser) -> Self {
        self.then(Operation::Summarise(label, summariser.clone()))
    }

    /// Waits for the backend and gives the host a [turn](crate::HostTurn), in which it may set the
    /// parameters that the rest of the row reads.
    pub fn host(self, label: Label) -> Self {
        self.then(Operation::Host(label))
    }

    #[doc(hidden)]
    pub fn resample_by(self, resample: Resample) -> Self {
        self.then(Operation::ResampleBy(resample))
    }

    /// A mutation that may write to a store or to scratch columns.
    #[doc(hidden)]
    pub fn mutate_in(self, slot: Slot, outputs: impl Into<Outputs>) -> Self {
        self.then(Operation::Mutate(outputs.into(), Some(slot)))
    }

    /// Resamples at the end of a row, with the random numbers that a filter would at the start of the
    /// next. A turn of the host must come before it and after it.
    pub(crate) fn resample_ahead(self, scheme: Resampling, threshold: f64) -> Self {
        self.then(Operation::Resample(scheme, threshold, 1))
    }

    fn then(mut self, action: Operation) -> Self {
        self.0.push(action);
        self
    }

    /// Each mutation, with the look-ahead that the weights include when it runs.
    fn mutations(&mut self) -> impl Iterator<Item = (&mut Outputs, Option<Real>)> {
        let mut included = None;
        self.0.iter_mut().filter_map(move |action| match action {
            Operation::LookAhead(log_weight) => {
                included = Some(included.map_or(*log_weight, |sum| sum + *log_weight));
                None
            }
            Operation::Mutate(outputs, _) => Some((outputs, included.take())),
            _ => None,
        })
    }

    /// Refuses what would bias a run without failing it.
    fn check(&self) -> Result<()> {
        let resamples = |action: &&Operation| {
            matches!(action, Operation::Resample(..) | Operation::ResampleBy(_))
        };
        let last = self
            .0
            .iter()
            .rfind(|action| matches!(action, Operation::LookAhead(_) | Operation::Mutate(..)));
        let reason = if self.0.iter().filter(resamples).count() > 1 {
            "it resamples twice in a row of the data, with the same random numbers"
        } else if matches!(last, Some(Operation::LookAhead(_))) {
            "no mutation follows its look-ahead, to take it back out"
        } else {
            return Ok(());
        };
        Err(Error::setting("schedule", reason))
    }

    fn compile(mut self, columns: usize, cut: Cut) -> Result<Phases> {
        self.check()?;
        for (outputs, look_ahead) in self.mutations() {
            if outputs.columns.len() > columns {
                let found = outputs.columns.len();
                let reason =
                    format!("a mutation gives {found} columns, but {columns} are declared");
                return Err(Error::setting("inputs", reason));
            } else if let Some(look_ahead) = look_ahead {
                outputs.log_weight = Some(outputs.log_weight.unwrap_or(0.0.into()) - look_ahead);
            }
        }
        let (mut phases, mut phase, mut mutations) = (Vec::new(), Phase::default(), 0);
        let map = |outputs, slot| cut(outputs).map(|program| Stage::Map(Task { program, slot }));
        for action in self.0 {
            match action {
                Operation::Resample(scheme, threshold, rows_ahead) => {
                    let stage = Stage::Resample(scheme.with_threshold(threshold)?);
                    phase.stages.extend((threshold > 0.0).then_some(stage));
                    phase.rows_ahead = rows_ahead;
                }
                Operation::ResampleBy(resample) => phase.stages.push(Stage::Resample(resample)),
                Operation::LookAhead(log_weight) => {
                    let outputs = Outputs {
                        log_weight: Some(log_weight),
                        ..Outputs::default()
                    };
                    phase.stages.push(map(outputs, Slot::Move as u32)?);
                }
                Operation::Mutate(outputs, slot) => {
                    let slot = slot.map_or(Slot::of_mutation(mutations), |slot| slot as u32);
                    phase.stages.push(map(outputs, slot)?);
                    mutations += 1;
                }
                Operation::Summarise(label, summariser) => phase.summarise(label, summariser)?,
                Operation::Host(label) => {
                    phase.host = Some(label);
                    phases.push(std::mem::take(&mut phase));
                }
            }
        }
        phases.extend((!phase.stages.is_empty()).then_some(phase));
        Ok(phases.into())
    }
}

type Cut<'a> = &'a dyn Fn(Outputs) -> Result<Arc<Program>>;

/// A Feynman-Kac model, while it is being traced inside
/// [`StateSpaceModel::derive`](smc_model::StateSpaceModel::derive).
#[must_use]
pub struct Step {
    inputs: Inputs,
    usual: Schedules,
    /// For the rows in which one of these entries of the series is missing.
    at_gaps: Option<(Vec<usize>, Schedules)>,
}

struct Schedules {
    /// None if the first row is like the others.
    first: Option<Schedule>,
    later: Schedule,
}

impl Step {
    /// From the inputs that its programs read, the first row's schedule, and the other rows'.
    pub fn new(inputs: Inputs, first: Schedule, later: Schedule) -> Self {
        let mut step = Self::repeating(inputs, later);
        step.usual.first = Some(first);
        step
    }

    /// One that does the same at every row.
    pub fn repeating(inputs: Inputs, later: Schedule) -> Self {
        Self {
            inputs,
            usual: Schedules { first: None, later },
            at_gaps: None,
        }
    }

    /// Its inputs, for a wrapper to declare more.
    pub fn inputs(&mut self) -> &mut Inputs {
        &mut self.inputs
    }

    /// Adds to the end of every row.
    pub fn then(mut self, more: &Schedule) -> Self {
        for (schedule, _) in self.schedules() {
            schedule.0.extend_from_slice(&more.0);
        }
        self
    }

    /// Runs the schedules of the `other` step at each row that lacks one of these observations.
    ///
    /// # Errors
    /// If the model has no such observation.
    pub fn when_missing(
        self,
        model: &Derivation,
        observations: &[&str],
        other: Self,
    ) -> Result<Self> {
        let entries = observations.iter().map(|name| model.entry_of(name));
        Ok(self.at_gaps(entries.collect::<Result<_>>()?, other))
    }

    /// Cuts its programs, which can then run on any backend.
    ///
    /// # Errors
    /// If a threshold is not from 0 to 1, a row resamples twice or ends on a look-ahead, a mutation gives
    /// too many columns, two summaries of a row share a label, or a `Real` or an input comes from elsewhere.
    pub fn compile(self, model: &Derivation) -> Result<Arc<CompiledStep>> {
        let step = self.compile_with(&|outputs| model.program(outputs))?;
        let is_read = |op| {
            step.programs()
                .any(|program| program.accesses().contains(&op))
        };
        step.inputs().check_traced(is_read)?;
        Ok(step)
    }

    /// Runs the `other` step at the rows that lack one of these entries of the series.
    #[doc(hidden)]
    pub fn at_gaps(mut self, entries: Vec<usize>, other: Self) -> Self {
        self.at_gaps = Some((entries, other.usual));
        self
    }

    /// Shows `change` each mutation, the look-ahead that the weights include when it runs, and
    /// whether it draws the start.
    #[doc(hidden)]
    pub fn map_mutations(mut self, mut change: impl FnMut(&mut Outputs, Real, bool)) -> Self {
        for (schedule, is_first) in self.schedules() {
            for (index, (outputs, look_ahead)) in schedule.mutations().enumerate() {
                change(
                    outputs,
                    look_ahead.unwrap_or(0.0.into()),
                    is_first && index == 0,
                );
            }
        }
        self
    }

    pub(crate) fn compile_with(self, cut: Cut) -> Result<Arc<CompiledStep>> {
        let columns = self.inputs.columns();
        let compile = |Schedules { first, later }| -> Result<_> {
            let later = later.compile(columns, cut)?;
            let first = first.map_or(Ok(later.clone()), |first| first.compile(columns, cut))?;
            Ok(RowPhases { first, later })
        };
        let at_gaps = (self.at_gaps).map(|(entries, other)| compile(other).map(|v| (entries, v)));
        CompiledStep::new(self.inputs, compile(self.usual)?, at_gaps.transpose()?).map(Arc::new)
    }

    /// Each schedule, and whether it is of the first row.
    fn schedules(&mut self) -> impl Iterator<Item = (&mut Schedule, bool)> {
        let at_gaps = self.at_gaps.iter_mut().map(|(_, schedules)| schedules);
        (at_gaps.chain([&mut self.usual])).flat_map(|Schedules { first, later }| {
            let first = first.iter_mut().map(|first| (first, true));
            first.chain([(later, false)])
        })
    }
}
