//! `--checkpoint`, and the signals that make a run save and stop.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use smc::Checkpoint;

use crate::data::ModelFiles;
use crate::delivery::DeliveryOptions;
use crate::failure::{Failure, Result};
use crate::ranks::remark;
use crate::signals::StopRequest;
use crate::subject::Subject;

#[derive(clap::Args)]
#[command(next_help_heading = "Checkpoints")]
pub struct CheckpointOptions {
    /// Saves the run as it goes, and when a signal stops it; if the file is there, resumes from it
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The time between saves (default: 60)
    #[arg(long, value_name = "SECONDS", requires = "checkpoint", value_parser = seconds)]
    checkpoint_every: Option<Duration>,
}

/// A command's checkpoint, if it has one.
pub struct Saving<'a> {
    options: &'a CheckpointOptions,
    stop: StopRequest,
}

impl CheckpointOptions {
    pub fn path(&self) -> Option<&Path> {
        self.checkpoint.as_deref()
    }

    /// Refuses a checkpoint for a run over a posterior.
    pub fn refuse_if(&self, is_mixed: bool) -> Result<()> {
        match is_mixed && self.checkpoint.is_some() {
            true => Err(Failure::usage(
                "a run over a saved posterior keeps no --checkpoint",
            )),
            false => Ok(()),
        }
    }

    /// Runs a command, and tells how to resume it if it stops. It first checks all its files.
    pub fn around(
        &self,
        data: &Path,
        files: &ModelFiles,
        delivery: &DeliveryOptions,
        command: impl FnOnce(&Saving) -> Result<()>,
    ) -> Result<()> {
        files.check_delivery(data, delivery, self.path())?;
        let saving = Saving {
            options: self,
            stop: StopRequest::default(),
        };
        command(&saving).map_err(|failure| match (failure, &self.checkpoint) {
            (
                Failure::Interrupted
                | Failure::Run(smc::Error::Stopped | smc::Error::Interrupted { .. }),
                Some(path),
            ) => Failure::Saved {
                path: path.clone(),
                code: saving.stop.exit_code(),
            },
            (other, _) => other,
        })
    }
}

impl Saving<'_> {
    /// From now on a signal waits for a save, so call it after the data have come.
    pub fn begin(&self, subject: &Subject) -> Result<Option<Checkpoint>> {
        let Some(path) = &self.options.checkpoint else {
            return Ok(None);
        };
        self.stop.catch_all()?;
        let name = path.display().to_string();
        let checkpoint = Checkpoint::new(path)
            .every((self.options.checkpoint_every).unwrap_or(Checkpoint::DEFAULT_INTERVAL))
            .stop_flag(Arc::clone(&self.stop.flag))
            .on_resume(move |step| remark("note", format!("resuming {name} after step {step}")));
        Ok(Some(subject.resumption.noted(checkpoint)))
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = (text.parse().ok()).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or("it must be a number of seconds, 0 or more")
}
