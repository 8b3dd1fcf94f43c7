//! Checks that a checkpoint is this run's, and decides when to save and when to stop.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use smc_core::backend::Communicator;
use smc_core::{Backend, BackendInfo, Error, Result};

use super::file::Place;
use super::{Checkpoint, RELEASE, Reader, Record, Writer};
use crate::Warning;

/// The first item of a checkpoint.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Header {
    /// The version of smc that wrote it, and any other that ran a part.
    release: String,
    other_release: Option<String>,
    pub record: Record,
    seed: u64,
    steps: usize,
    /// Whether the same-bits promise covers every part so far.
    bit_identical: bool,
}

pub(crate) struct Keeper<'a> {
    checkpoint: &'a Checkpoint,
    communicator: Arc<dyn Communicator>,
    /// Only the first rank has one.
    place: Option<Place>,
    header: Header,
    saved_at: Instant,
}

impl<'a> Keeper<'a> {
    /// Also gives the items after the header, if the run is to resume.
    pub fn open(
        checkpoint: &'a Checkpoint,
        backend: &dyn Backend,
        record: Record,
        data: ArrayView2<f64>,
        seed: Option<u64>,
    ) -> Result<(Self, Option<Reader>)> {
        let (path, communicator) = (&checkpoint.path, backend.communicator());
        let mut reader = Reader::open(path, &communicator)?;
        let saved: Option<Header> = reader.as_mut().map(Reader::item).transpose()?;
        let mut header = Header {
            release: RELEASE.to_owned(),
            other_release: None,
            record: record.inputs(data, backend.precision()),
            seed: communicator.seed(seed.or(saved.as_ref().map(|saved| saved.seed)))?,
            steps: 0,
            bit_identical: true,
        };
        if let (Some(mut saved), Some(reader)) = (saved, &mut reader) {
            if saved.release != RELEASE {
                reader.new_parameters = saved.record.adopt_new_parameters(&header.record);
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
        header.record.add_notes(&checkpoint.notes);
        let last_seen = reader.as_ref().and_then(Reader::checksum);
        let place = (communicator
            .is_first()
            .then(|| Place::prepare(path, last_seen)))
        .transpose();
        let place = place
            .map_err(|error| Error::checkpoint(path, format!("it cannot be written: {error}")))?;
        if reader.is_some() && communicator.is_first() {
            (checkpoint.on_resume)(header.steps);
        }
        let keeper = Self {
            saved_at: Instant::now(),
            checkpoint,
            communicator,
            place,
            header,
        };
        Ok((keeper, reader))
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
        backend: &BackendInfo,
        write: impl FnOnce(&mut Writer) -> Result<()>,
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
            self.header.bit_identical &= backend.bit_identical;
            Writer::save(path, self.place.as_mut(), |file| {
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

    /// The time between saves.
    pub fn interval(&self) -> Duration {
        self.checkpoint.every
    }

    /// Makes a result's `backend` speak for the earlier parts of the run too.
    pub fn qualify(&self, backend: &mut BackendInfo, warnings: &mut Vec<Warning>) {
        backend.bit_identical &= self.header.bit_identical;
        let other = self.header.other_release.clone();
        warnings.extend(other.map(|release| Warning::OtherRelease { release }));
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
