//! Checks that a checkpoint is this run's, and decides when to save and when to stop.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use ndarray::ArrayView2;
use smc_core::backend::Communicator;
use smc_core::{Backend, Error, Result};

use super::file::Destination;
use super::identity::RunIdentity;
use super::items::{CheckpointReader, CheckpointWriter};
use super::schema::Header;
use super::{Checkpoint, RELEASE};

pub(crate) struct Checkpointer<'a> {
    checkpoint: &'a Checkpoint,
    communicator: Arc<dyn Communicator>,
    /// Only the first rank has one.
    destination: Option<Destination>,
    header: Header,
    saved_at: Instant,
}

impl<'a> Checkpointer<'a> {
    /// Also gives the items after the header, if the run is to resume.
    pub fn open(
        checkpoint: &'a Checkpoint,
        backend: &dyn Backend,
        identity: RunIdentity,
        data: ArrayView2<f64>,
        seed: Option<u64>,
    ) -> Result<(Self, Option<CheckpointReader>)> {
        let (path, communicator) = (&checkpoint.path, backend.communicator());
        let mut reader = CheckpointReader::open(path, &communicator)?;
        let saved: Option<Header> = reader.as_mut().map(CheckpointReader::item).transpose()?;
        let identity = identity.with_data(data, backend.precision());
        let mut header = Header {
            release: RELEASE.to_owned(),
            other_release: None,
            record: identity.record.clone(),
            seed: communicator.seed(seed.or(saved.as_ref().map(|saved| saved.seed)))?,
            steps: 0,
            bit_identical: true,
        };
        if let (Some(mut saved), Some(reader)) = (saved, &mut reader) {
            if saved.release != RELEASE {
                reader.new_parameters = identity.add_new_parameters(&mut saved.record);
            }
            if let Some([what, saved, given]) = saved.difference(&header) {
                return Err(Error::checkpoint_mismatch(path, what, saved, given));
            }
            header.other_release = Some(saved.release)
                .filter(|release| release != RELEASE)
                .or(saved.other_release);
            header.bit_identical = saved.bit_identical && header.other_release.is_none();
            header.steps = saved.steps;
        }
        header.record.details.extend_from_slice(&checkpoint.notes);
        let last_seen = reader.as_ref().and_then(CheckpointReader::checksum);
        let destination = (communicator
            .is_first()
            .then(|| Destination::prepare(path, last_seen)))
        .transpose();
        let destination = destination
            .map_err(|error| Error::checkpoint(path, format!("it cannot be written: {error}")))?;
        if reader.is_some() && communicator.is_first() {
            (checkpoint.on_resume)(header.steps);
        }
        let checkpointer = Self {
            saved_at: Instant::now(),
            checkpoint,
            communicator,
            destination,
            header,
        };
        Ok((checkpointer, reader))
    }

    pub fn seed(&self) -> u64 {
        self.header.seed
    }

    /// Call it between steps, with the number done. It saves what `write` writes if that is due, if
    /// the run is ending, or if the run must stop, which is then an error.
    pub fn pause(
        &mut self,
        steps: usize,
        is_ending: bool,
        is_exact: bool,
        write: impl FnOnce(&mut CheckpointWriter) -> Result<()>,
    ) -> Result<()> {
        let Checkpoint {
            path,
            every,
            stop_flag,
            ..
        } = self.checkpoint;
        let must_stop = !is_ending && self.communicator.any(stop_flag.load(Ordering::Relaxed))?;
        if is_ending || must_stop || self.communicator.any(self.saved_at.elapsed() >= *every)? {
            self.header.steps = steps;
            self.header.bit_identical &= is_exact;
            CheckpointWriter::save(path, self.destination.as_mut(), |file| {
                file.item(&self.header)?;
                write(file)
            })?;
            // No rank may report a save that the first has yet to finish.
            self.communicator.any(false)?;
            self.saved_at = Instant::now();
        }
        match must_stop {
            true => Err(Error::interrupted(path, steps)),
            false => Ok(()),
        }
    }

    /// Whether every part of the run was exact, and any other release that ran a part.
    pub fn close(self) -> (bool, Option<String>) {
        (self.header.bit_identical, self.header.other_release)
    }
}

impl Header {
    fn difference(&self, given: &Self) -> Option<[String; 3]> {
        let (saved_graph, graph) = (&self.record.structure, &given.record.structure);
        if let Some(difference) = self.record.difference(&given.record) {
            Some(difference.map(str::to_owned))
        } else if self.release == given.release && saved_graph != graph {
            Some(["digest of the model's structure", saved_graph, graph].map(str::to_owned))
        } else {
            (self.seed != given.seed)
                .then(|| ["seed".into(), self.seed.to_string(), given.seed.to_string()])
        }
    }
}
