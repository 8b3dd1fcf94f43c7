//! Files as people save them.

mod columns;
mod compartments;
mod dialects;
mod forms;
mod future;
mod model_files;
mod panels;
mod times;

use smc_core::{Error, Result};

use super::{DataProblem, Dataset, Reader};

fn file(text: &str) -> Reader<'_> {
    Reader::from_stream("f.csv", text.as_bytes())
}

#[track_caller]
fn shown(data: Result<Dataset>) -> String {
    Vec::from_iter(data.unwrap().values().iter().map(f64::to_string)).join(" ")
}

#[track_caller]
fn assert_refused(data: Result<Dataset>, expected: DataProblem, parts: &[&str]) {
    let error = data.expect_err(&format!("accepted, but should say {parts:?}"));
    let message = error.to_string();
    assert!(
        matches!(error, Error::Data { problem, .. } if problem == expected),
        "{error:?}"
    );
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}
