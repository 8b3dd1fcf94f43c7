//! What Python can ask for.

mod filtering;
mod fitting;
mod inputs;
mod paths;
mod sampling;
mod simulating;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pyo3::pybacked::PyBackedBytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use smc::cl::Device;
use smc::{Checkpoint, Engine, Error, Precision, Result};

use crate::engines::EngineSpec;
use crate::model::{self, ModelSpec};
use crate::tables::{self, Files};
use crate::value::{Value, record};
use crate::worker::Watch;
pub use paths::PathsHandle;

const MOST_THREADS: usize = 4096;

#[derive(Deserialize)]
pub struct Request {
    job: Job,
    run: RunOptions,
}

#[derive(Deserialize)]
struct RunOptions {
    #[serde(flatten)]
    engine: EngineSpec,
    checkpoint: Option<PathBuf>,
    checkpoint_every: Option<f64>,
}

#[derive(Deserialize)]
enum Job {
    Describe(ModelSpec),
    Devices,
    Read(inputs::Inputs),
    Filter(filtering::Filter),
    Smooth(filtering::Smooth),
    Check(filtering::Check),
    Simulate(simulating::Simulate),
    Fit(fitting::Fit),
    Saved(fitting::Saved),
    Predict(paths::Predict),
    /// It has the place of the attached paths.
    OfPaths(usize, paths::Operation),
    Sample(sampling::Sample),
}

/// What goes beside a request, since JSON would hold it badly.
pub struct Attachments {
    pub files: Vec<Arc<[u8]>>,
    paths: Vec<PathsHandle>,
}

impl Attachments {
    pub fn new(files: &[PyBackedBytes], paths: Vec<PathsHandle>) -> Self {
        Self {
            files: files.iter().map(|file| Arc::from(&**file)).collect(),
            paths,
        }
    }
}

/// What every job has at hand.
struct Context<'a> {
    files: Files,
    paths: Vec<PathsHandle>,
    options: RunOptions,
    watch: &'a Watch,
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(
        |error| {
            // Of its place in the JSON, only the last key means anything to the user.
            let key = error
                .path()
                .iter()
                .rev()
                .find(|part| !matches!(part, Segment::Seq { .. } | Segment::Unknown));
            let reason = error.inner().to_string();
            let reason = reason
                .split(" at line ")
                .next()
                .unwrap_or_default()
                .replace("usize", "a whole number, 0 or more");
            Error::setting(
                "setting",
                format!(
                    "`{}`: {reason}",
                    key.map(Segment::to_string).unwrap_or_default()
                ),
            )
        },
    )
}

impl Request {
    pub fn run(self, attachments: Attachments, watch: &Watch) -> Result<Value> {
        let context = &mut Context {
            files: Files::new(attachments.files),
            paths: attachments.paths,
            options: self.run,
            watch,
        };
        let result = match self.job {
            Job::Describe(spec) => model::describe(&spec.build(&mut context.files)?),
            Job::Devices => Value::list(
                Device::all()
                    .unwrap_or_default()
                    .iter()
                    .map(describe_device),
            ),
            Job::Read(inputs) => tables::describe(&inputs.read_series(&mut context.files)?.1),
            Job::Filter(job) => job.run(context)?,
            Job::Smooth(job) => job.run(context)?,
            Job::Check(job) => job.run(context)?,
            Job::Simulate(job) => job.run(context)?,
            Job::Fit(job) => job.run(context)?,
            Job::Saved(job) => job.run(context)?,
            Job::Predict(job) => job.run(context)?,
            Job::OfPaths(paths, operation) => operation.run(paths, context)?,
            Job::Sample(job) => job.run(context)?,
        };
        Ok(
            record! { result: result, notes: &context.files.notes[..], warnings: &context.files.warnings[..] },
        )
    }
}

/// 0 stands for every core.
pub fn thread_count(threads: Option<usize>) -> Result<usize> {
    match threads {
        Some(count) if !(1..=MOST_THREADS).contains(&count) => Err(Error::setting(
            "number of threads",
            format!("{count} is not between 1 and {MOST_THREADS}"),
        )),
        _ => Ok(threads.unwrap_or(0)),
    }
}

impl Context<'_> {
    fn engine(&self) -> Result<Engine> {
        self.options.engine.open()
    }

    /// Gives a builder the checkpoint, if there is one.
    fn saving<B>(&self, builder: B, set: fn(B, Checkpoint) -> B) -> Result<B> {
        let Some(path) = &self.options.checkpoint else {
            return Ok(builder);
        };
        let every = self.options.checkpoint_every.map_or(
            Ok(Checkpoint::DEFAULT_INTERVAL),
            Duration::try_from_secs_f64,
        );
        let every = every.map_err(|_| {
            Error::setting(
                "checkpoint_every",
                "it must be a number of seconds, 0 or more",
            )
        })?;
        Ok(set(builder, Checkpoint::new(path).every(every)))
    }
}

fn describe_device(device: &Device) -> Value {
    record! {
        index: device.index(),
        name: device.name(),
        kind: device.kind().to_string(),
        platform: device.platform_name(),
        memory: device.global_memory(),
        supports_f64: device.supports(Precision::F64),
    }
}
