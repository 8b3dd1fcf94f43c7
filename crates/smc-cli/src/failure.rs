//! Why a command stopped, and the exit code that says so.

use std::{fmt::Display, io, path::PathBuf};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// The exit code that shells give a command which Ctrl-C has ended.
pub const INTERRUPTED: u8 = 130;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Arguments(#[from] clap::Error),
    /// The call is wrong, whatever the files hold.
    #[error("{0}")]
    Usage(String),
    /// A file cannot be used.
    #[error("{0}")]
    File(String),
    #[error(transparent)]
    Run(#[from] smc::Error),
    #[error("the device does not agree with the CPU")]
    Disagreement,
    #[error("interrupted; the results so far have been delivered")]
    Interrupted,
    #[error("interrupted; the run is saved in {}, and the same command resumes it", path.display())]
    Saved { path: PathBuf, code: u8 },
    #[error("cannot write to standard output: {0}")]
    Output(#[from] io::Error),
}

impl Failure {
    pub fn usage(reason: impl Display) -> Self {
        Self::Usage(reason.to_string())
    }

    pub fn file(place: impl Display, reason: impl Display) -> Self {
        Self::File(format!("{place}: {reason}"))
    }

    /// Names the unit of a panel that it is about.
    pub fn in_unit(self, unit: &str) -> Self {
        match self {
            Self::Usage(reason) => Self::Usage(format!("unit `{unit}`: {reason}")),
            Self::File(reason) => Self::File(format!("unit `{unit}`: {reason}")),
            Self::Run(error) => Self::Run(error.in_unit(unit)),
            other => other,
        }
    }

    /// The first failure among a run's deliveries. It reports the others at once.
    pub fn first_of<const N: usize>(outcomes: [Option<Result<()>>; N]) -> Result<()> {
        let mut failures = outcomes.into_iter().flatten().filter_map(Result::err);
        let first = failures.next();
        failures
            .filter(|failure| !failure.is_closed_pipe())
            .for_each(|failure| failure.report());
        first.map_or(Ok(()), Err)
    }

    pub fn report(&self) {
        match self {
            Self::Arguments(message) => drop(message.print()),
            _ => crate::ranks::remark("error", self),
        }
    }

    /// Whether the reader of our output has merely seen enough, as `head` does.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Arguments(_) | Self::Usage(_) => 2,
            Self::Interrupted | Self::Run(smc::Error::Stopped) => INTERRUPTED,
            Self::Saved { code, .. } => *code,
            Self::File(_) | Self::Run(_) | Self::Disagreement | Self::Output(_) => 1,
        }
    }
}
