//! The one error type of the library.

use std::path::{Path, PathBuf};

/// The result of any smc call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be built or a run could not finish.
///
/// Fields count steps, particles and filters from 0, like the arrays that they index. Messages
/// count steps and rows from 1, like the data.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model's definition is incomplete or inconsistent.
    #[error("invalid model: {0}")]
    Model(String),

    /// A setting or an argument is outside its range.
    #[error("invalid {name}: {reason}")]
    #[non_exhaustive]
    Setting {
        /// What was being set.
        name: &'static str,
        /// What is wrong with it.
        reason: String,
    },

    /// A name is not one of those on offer.
    #[error("unknown {kind} `{name}`; the known ones are: {}", known.join(", "))]
    #[non_exhaustive]
    Unknown {
        /// What was looked for, such as "parameter".
        kind: &'static str,
        /// The name given.
        name: String,
        /// The names that would have worked.
        known: Vec<String>,
    },

    /// A parameter's value is outside its range.
    #[error("parameter `{name}` is {value}, but must be {requirement}")]
    #[non_exhaustive]
    Parameter {
        /// The parameter.
        name: String,
        /// The value given.
        value: f64,
        /// The values allowed.
        requirement: String,
    },

    /// An observation is not a value that the model can observe.
    #[error("row {}, column `{name}`: {value:?} {reason}", row + 1)]
    #[non_exhaustive]
    Observation {
        /// The row of the data.
        row: usize,
        /// The column of the data.
        column: usize,
        /// The model's name for that column.
        name: String,
        /// The value found.
        value: f64,
        /// What is wrong with it.
        reason: String,
    },

    /// A data file cannot be read, or could be read in two ways.
    #[error("{}: {reason}", place(file, *line, column.as_deref()))]
    #[non_exhaustive]
    Data {
        /// The file's name.
        file: String,
        /// The line at fault, counted from 1 as an editor does.
        line: Option<usize>,
        /// The header of the column at fault.
        column: Option<String>,
        /// The kind of fault.
        problem: DataProblem,
        /// What is wrong.
        reason: String,
    },

    /// Every particle has weight zero.
    #[error(
        "every particle has weight zero at step {}: none can explain the data; \
         use more particles or check the model",
        step + 1
    )]
    #[non_exhaustive]
    Collapse {
        /// The step at which the last weight vanished.
        step: usize,
    },

    /// A particle's log-weight is NaN or +inf, or its state is not finite.
    #[error("step {}, particle {particle}: {cause}", step + 1)]
    #[non_exhaustive]
    Particle {
        /// The first step with such a particle.
        step: usize,
        /// The filter of the batch that holds it.
        filter: usize,
        /// Its index in that filter.
        particle: usize,
        /// What went wrong.
        cause: String,
    },

    /// A weighted mean or variance is not finite.
    #[error(
        "step {}: `{name}` has no finite mean and variance: a particle with positive weight \
         gives NaN or a value too large for the precision; if this is a prediction, leave the \
         predictions out, or narrow the start",
        step + 1
    )]
    #[non_exhaustive]
    Summary {
        /// The step.
        step: usize,
        /// The quantity.
        name: String,
    },

    /// The replicates show that an estimate cannot be trusted.
    #[error("{reason}")]
    #[non_exhaustive]
    Withheld {
        /// Which estimate, why, and what to do.
        reason: String,
    },

    /// An SMC sampler cannot get from the prior to the posterior.
    #[error("the sampler stalled at stage {step}, with exponent {exponent:e}: {reason}")]
    #[non_exhaustive]
    Stalled {
        /// The stage that could not be finished. The prior is stage 0.
        step: usize,
        /// The likelihood's exponent there.
        exponent: f64,
        /// What stops it, and what to try.
        reason: String,
    },

    /// One filter of a batch has invalid inputs, or has failed.
    #[error("filter {filter} of the batch: {cause}")]
    #[non_exhaustive]
    Batch {
        /// The filter.
        filter: usize,
        /// Its own error.
        cause: Box<Error>,
    },

    /// One unit of a panel has invalid inputs, or has failed.
    #[error("unit `{unit}`: {cause}")]
    #[non_exhaustive]
    Unit {
        /// The unit's name.
        unit: String,
        /// Its own error.
        cause: Box<Error>,
    },

    /// A progress callback stopped the run before it had any result.
    #[error("the run was stopped before it had a result; any checkpoint has been saved")]
    Stopped,

    /// A checkpoint's stop flag ended the run, which has been saved.
    #[error("the run was stopped after step {steps}, and is saved in {}", path.display())]
    #[non_exhaustive]
    Interrupted {
        /// The checkpoint.
        path: PathBuf,
        /// The steps that it holds.
        steps: usize,
    },

    /// A checkpoint cannot be read or saved.
    #[error("checkpoint {}: {reason}", path.display())]
    #[non_exhaustive]
    Checkpoint {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        reason: String,
    },

    /// A checkpoint was saved with another model, data set or setting.
    #[error(
        "checkpoint {} is of another run: the {what} is {saved} there, but {given} here; \
         repeat the saved run, or choose another path",
        path.display()
    )]
    #[non_exhaustive]
    CheckpointMismatch {
        /// The file.
        path: PathBuf,
        /// The first thing that differs, such as "number of particles".
        what: String,
        /// Its value in the file.
        saved: String,
        /// Its value in this run.
        given: String,
    },

    /// A saved fit cannot be read or written, or is of another model.
    #[error("saved fit {}: {reason}", path.display())]
    #[non_exhaustive]
    SavedFit {
        /// The file.
        path: PathBuf,
        /// What is wrong, or the first thing that differs.
        reason: String,
    },

    /// The run needs more memory than there is.
    #[error(
        "the run needs {:.3} GiB of {place}, which allows {:.3} GiB; ask for fewer particles, \
         replicates or steps",
        gibibytes(*needed), gibibytes(*available)
    )]
    #[non_exhaustive]
    Memory {
        /// Where the memory was sought.
        place: String,
        /// Bytes needed.
        needed: u128,
        /// Bytes on offer.
        available: u128,
    },

    /// A smoother's record of the particles needs more memory than there is.
    #[error(
        "keeping the particles' history needs {:.3} GiB of {place}, which allows {:.3} GiB; ask \
         for fewer particles, or use the fixed-lag smoother with a short lag",
        gibibytes(*needed), gibibytes(*available)
    )]
    #[non_exhaustive]
    History {
        /// Where the memory was sought.
        place: String,
        /// Bytes needed.
        needed: u128,
        /// Bytes on offer.
        available: u128,
    },

    /// Another process of an MPI run has failed, or is not doing what this one is.
    #[error("rank {rank}: {message}")]
    #[non_exhaustive]
    Rank {
        /// That process.
        rank: usize,
        /// Its own error.
        message: String,
    },

    /// A backend failed. Downcast the box to the backend's own error type for details.
    #[error(transparent)]
    Backend(Box<dyn std::error::Error + Send + Sync>),
}

/// The kind of an [`Error::Data`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DataProblem {
    /// The file cannot be opened or read, or is not text.
    Unreadable,
    /// It is past a size limit.
    TooLarge,
    /// It has no rows of data.
    Empty,
    /// A line does not fit the table, or may or may not be one of its rows.
    Row,
    /// A column that was asked for is absent, or is there twice.
    Column,
    /// It is not clear which columns are the observations. Naming them settles it.
    Choice,
    /// A point or a comma has two readings. Stating the decimal mark settles it.
    DecimalMark,
    /// A cell's or a column's values cannot be used.
    Value,
    /// The times do not show what a step is, or in what order the rows come. Stating the step
    /// settles it.
    Step,
    /// Times repeat, and a column tells the units apart. Choosing one unit's rows settles it.
    Units,
    /// A number looks like a code for a missing value. Declaring it missing settles it.
    FillValue,
}

fn place(file: &str, line: Option<usize>, column: Option<&str>) -> String {
    let line = line.map(|line| format!(", line {line}"));
    let column = column.map(|name| format!(", column `{name}`"));
    [Some(file.to_owned()), line, column]
        .into_iter()
        .flatten()
        .collect()
}

fn gibibytes(bytes: u128) -> f64 {
    bytes as f64 / f64::from(1 << 30)
}

#[doc(hidden)]
impl Error {
    pub fn setting(name: &'static str, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::Setting { name, reason }
    }

    pub fn unknown(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        let name = name.to_owned();
        let known = known.into_iter().map(|name| name.to_string()).collect();
        Self::Unknown { kind, name, known }
    }

    pub fn parameter(name: &str, value: f64, requirement: impl Into<String>) -> Self {
        Self::Parameter {
            name: name.to_owned(),
            value,
            requirement: requirement.into(),
        }
    }

    pub fn observation(row: usize, column: usize, name: &str, value: f64, reason: &str) -> Self {
        Self::Observation {
            row,
            column,
            name: name.to_owned(),
            value,
            reason: reason.to_owned(),
        }
    }

    pub fn data(
        file: &str,
        line: Option<usize>,
        column: Option<&str>,
        problem: DataProblem,
        reason: impl ToString,
    ) -> Self {
        Self::Data {
            file: file.to_owned(),
            line,
            column: column.map(str::to_owned),
            problem,
            reason: reason.to_string(),
        }
    }

    pub fn withheld(reason: String) -> Self {
        Self::Withheld { reason }
    }

    pub fn particle(step: usize, filter: usize, cause: String) -> Self {
        Self::Particle {
            step,
            filter,
            particle: 0,
            cause,
        }
    }

    pub fn summary(step: usize, name: &str) -> Self {
        let name = name.to_owned();
        Self::Summary { step, name }
    }

    pub fn stalled(step: usize, exponent: f64, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::Stalled {
            step,
            exponent,
            reason,
        }
    }

    pub fn interrupted(path: &Path, steps: usize) -> Self {
        let path = path.to_owned();
        Self::Interrupted { path, steps }
    }

    pub fn checkpoint(path: &Path, reason: impl ToString) -> Self {
        let (path, reason) = (path.to_owned(), reason.to_string());
        Self::Checkpoint { path, reason }
    }

    pub fn saved_fit(path: &Path, reason: impl ToString) -> Self {
        let (path, reason) = (path.to_owned(), reason.to_string());
        Self::SavedFit { path, reason }
    }

    pub fn checkpoint_mismatch(path: &Path, what: String, saved: String, given: String) -> Self {
        Self::CheckpointMismatch {
            path: path.to_owned(),
            what,
            saved,
            given,
        }
    }

    pub fn rank(rank: usize, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Rank { rank, message }
    }

    pub fn in_batch(self, filter: usize) -> Self {
        let cause = Box::new(self);
        Self::Batch { filter, cause }
    }

    pub fn collapse(step: usize) -> Self {
        Self::Collapse { step }
    }

    pub fn without_unit(self) -> Self {
        match self {
            Self::Unit { cause, .. } => *cause,
            _ => self,
        }
    }

    /// Names the unit, unless the error is of the whole run.
    pub fn in_unit(self, unit: &str) -> Self {
        match self {
            Self::Stopped
            | Self::Interrupted { .. }
            | Self::Memory { .. }
            | Self::Backend(_)
            | Self::Rank { .. }
            | Self::Checkpoint { .. }
            | Self::CheckpointMismatch { .. }
            | Self::Unit { .. }
            | Self::Model(_) => self,
            _ => Self::Unit {
                unit: unit.to_owned(),
                cause: Box::new(self),
            },
        }
    }

    /// Restates a lack of memory as one for a smoother's history.
    pub fn for_history(self) -> Self {
        match self {
            Self::Memory {
                place,
                needed,
                available,
            } => Self::History {
                place,
                needed,
                available,
            },
            other => other,
        }
    }

    /// Renumbers the step of a run that did not count the rows of the data.
    pub fn at_row(mut self, row: impl FnOnce(usize) -> usize) -> Self {
        if let Self::Collapse { step } | Self::Particle { step, .. } | Self::Summary { step, .. } =
            &mut self
        {
            *step = row(*step);
        }
        self
    }

    /// Refuses `needed` bytes if they exceed `available`.
    pub fn check_memory(place: &str, needed: u128, available: u128) -> Result<()> {
        if needed <= available {
            return Ok(());
        }
        Err(Self::Memory {
            place: place.to_owned(),
            needed,
            available,
        })
    }
}
