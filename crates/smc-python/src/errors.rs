//! The library's errors as the exceptions of `smckit.errors`.

use pyo3::prelude::*;
use smc::Error;
use smc::data::DataProblem;

pub fn exception(py: Python, error: &Error) -> PyErr {
    let cause = cause_of(error);
    let message = format!("{error}{}", advice(cause)).replace("partial(true)", "partial=True");
    let made = py
        .import("smckit.errors")
        .and_then(|errors| errors.getattr(class_of(cause))?.call1((message,)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

fn cause_of(error: &Error) -> &Error {
    match error {
        Error::Unit { cause, .. } | Error::Batch { cause, .. } => cause_of(cause),
        other => other,
    }
}

fn class_of(error: &Error) -> &'static str {
    match error {
        Error::Model(_) => "ModelError",
        Error::Setting { .. } | Error::Unknown { .. } | Error::Parameter { .. } => "SettingError",
        Error::Data { .. } | Error::Observation { .. } => "DataError",
        Error::Collapse { .. } => "CollapseError",
        Error::Particle { .. } | Error::Summary { .. } => "ParticleError",
        Error::Withheld { .. } => "WithheldError",
        Error::Stalled { .. } => "StalledError",
        Error::Checkpoint { .. } | Error::CheckpointMismatch { .. } => "CheckpointError",
        Error::SavedFit { .. } => "SavedFitError",
        Error::Memory { .. } | Error::History { .. } => "MemoryLimitError",
        Error::Backend(_) => "BackendError",
        _ => "Error",
    }
}

/// The keyword that would settle the matter.
fn advice(error: &Error) -> &'static str {
    let Error::Data { problem, .. } = error else {
        return "";
    };
    match problem {
        DataProblem::Choice => "; choose with columns=",
        DataProblem::DecimalMark => "; give decimal=\"point\" or decimal=\"comma\"",
        DataProblem::Step => "; name the times with time=, or say what a step is with step=",
        DataProblem::Units => "; choose one with where=, or take them all as a panel with unit=",
        DataProblem::FillValue => {
            "; list it in missing= if it does, and give fill_check=False if it is data"
        }
        _ => "",
    }
}
