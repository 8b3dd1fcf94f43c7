//! The native half of the Python package. Python traces a model into a list of instructions and describes each job in
//! JSON. No Python runs inside a job, so jobs need no interpreter lock, and all that they take can be pickled.

mod engines;
mod errors;
mod jobs;
mod model;
mod results;
mod tables;
mod trace;
mod value;
mod worker;

use std::ffi::OsString;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use jobs::{Attachments, PathsHandle, Request};
use value::Value;

/// Runs the job of a `request`, which refers to its `files` and `paths` by their places. It gives the result, and any
/// exception that asked for a stop. `show` is called with the progress.
#[pyfunction]
fn run(
    request: &str,
    files: Vec<PyBackedBytes>,
    paths: Vec<PathsHandle>,
    threads: Option<usize>,
    show: &Bound<PyAny>,
) -> PyResult<(Value, Option<PyErr>)> {
    let (request, attachments) = (request.to_owned(), Attachments::new(&files, paths));
    let threads =
        jobs::thread_count(threads).map_err(|error| errors::exception(show.py(), &error))?;
    worker::run(threads, show, move |watch| {
        jobs::parse::<Request>(&request)?.run(attachments, watch)
    })
}

/// Runs the command line on these `arguments`, for a model or else as `smc`. It gives the exit code.
#[pyfunction]
fn command(
    py: Python,
    model: Option<&str>,
    files: Vec<PyBackedBytes>,
    arguments: Vec<OsString>,
) -> PyResult<u8> {
    let build = |text| {
        jobs::parse::<model::ModelSpec>(text)?.build(&mut tables::Files::new(
            Attachments::new(&files, Vec::new()).files,
        ))
    };
    let model = model
        .map(build)
        .transpose()
        .map_err(|error| errors::exception(py, &error))?;
    Ok(py.detach(|| smc_cli::run_on(model, arguments)))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<PathsHandle>()?;
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(command, module)?)
}
