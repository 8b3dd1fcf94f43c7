//! A checkpoint's body: a sequence of CBOR items. All ranks read and write alike, but only the first
//! has the file.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read, Take};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ciborium::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smc_core::backend::{Column, Communicator};
use smc_core::{Ensemble, Error, Precision, Result};

use super::file::{self, Checksum, Destination, Draft};
use super::schema::Population;
use super::stored::Stored;

/// How much of the file goes to the other ranks at a time.
const BLOCK_BYTES: u64 = 1 << 22;

fn shape_of(ensemble: &Ensemble) -> Population {
    let request = ensemble.request();
    Population {
        filters: request.filters,
        particles: request.particles,
        components: request.columns,
    }
}

/// Takes the items that an [`Algorithm`](crate::Algorithm) saves. Every MPI rank writes the same ones.
pub struct CheckpointWriter<'a> {
    path: &'a Path,
    draft: Option<Draft>,
}

impl<'a> CheckpointWriter<'a> {
    /// Replaces the checkpoint by what `write` writes, or else leaves it alone.
    pub(super) fn save(
        path: &'a Path,
        destination: Option<&mut Destination>,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let failed = |error| unsaved(path, error);
        let draft = (destination.as_deref().map(Destination::draft).transpose()).map_err(failed)?;
        let mut writer = Self { path, draft };
        write(&mut writer)?;
        (destination.zip(writer.draft))
            .map_or(Ok(()), |(destination, draft)| destination.commit(draft))
            .map_err(failed)
    }

    #[doc(hidden)]
    pub fn stored(&mut self, value: &impl Stored) -> Result<()> {
        self.item(&value.to_item())
    }

    /// Writes one value, with every digit of its numbers.
    pub fn item(&mut self, item: &impl Serialize) -> Result<()> {
        let Some(draft) = &mut self.draft else {
            return Ok(());
        };
        ciborium::into_writer(item, draft).map_err(|error| match error {
            ciborium::ser::Error::Io(error) => unsaved(self.path, error),
            ciborium::ser::Error::Value(reason) => unsaved(self.path, reason),
        })
    }

    /// Its particles and weights, of which it has none before its first pass.
    #[doc(hidden)]
    pub fn population(&mut self, ensemble: &mut Ensemble) -> Result<()> {
        let shape = (ensemble.passes_queued() > 0).then(|| shape_of(ensemble));
        let precision = ensemble.info().precision;
        self.item(&shape)?;
        shape.map_or(Ok(()), |_| {
            ensemble.export(|values| self.numbers(values, precision))
        })
    }

    #[doc(hidden)]
    pub fn column(&mut self, ensemble: &mut Ensemble, column: Column) -> Result<()> {
        let precision = ensemble.info().precision;
        ensemble.export_column(column, |values| self.numbers(values, precision))
    }

    fn numbers(&mut self, values: &[f64], precision: Precision) -> Result<()> {
        let values = values.iter();
        self.item(&Value::Bytes(match precision {
            Precision::F32 => values.flat_map(|&x| (x as f32).to_le_bytes()).collect(),
            Precision::F64 => values.flat_map(|x| x.to_le_bytes()).collect(),
        }))
    }
}

fn unsaved(path: &Path, reason: impl Display) -> Error {
    let reason = format!("it cannot be saved: {reason}; any earlier save is as it was");
    Error::checkpoint(path, reason)
}

/// Gives back the saved items, in the order written.
pub struct CheckpointReader {
    path: PathBuf,
    body: SharedBody,
    checksum: Option<Checksum>,
    /// The values of parameters that the model has gained since the save.
    pub(super) new_parameters: Vec<f64>,
}

impl CheckpointReader {
    /// None if there is no file.
    pub(super) fn open(path: &Path, communicator: &Arc<dyn Communicator>) -> Result<Option<Self>> {
        let opened = communicator
            .is_first()
            .then(|| file::open(path))
            .transpose();
        let file = opened.map_err(|error| Error::checkpoint(path, error))?;
        Self::of(file.flatten(), path, communicator)
    }

    /// Of what the first rank has opened.
    pub(super) fn of(
        opened: Option<(Take<File>, Checksum)>,
        path: &Path,
        communicator: &Arc<dyn Communicator>,
    ) -> Result<Option<Self>> {
        let (file, checksum) = opened.unzip();
        let body = SharedBody {
            file,
            communicator: Arc::clone(communicator),
            block: Cursor::default(),
        };
        let path = path.to_owned();
        Ok(communicator.any(body.file.is_some())?.then_some(Self {
            path,
            body,
            checksum,
            new_parameters: Vec::new(),
        }))
    }

    /// Only the first rank has it.
    pub(super) fn checksum(&self) -> Option<Checksum> {
        self.checksum
    }

    #[doc(hidden)]
    pub fn stored<T: Stored>(&mut self) -> Result<T> {
        self.item().map(T::from_item)
    }

    /// Reads the next value.
    pub fn item<T: DeserializeOwned>(&mut self) -> Result<T> {
        if self.new_parameters.is_empty() {
            return self.item_as_saved();
        }
        let mut item = self.item_as_saved()?;
        extend_points(&mut item, &self.new_parameters);
        item.deserialized().map_err(|error| self.unreadable(error))
    }

    fn item_as_saved<T: DeserializeOwned>(&mut self) -> Result<T> {
        ciborium::from_reader(&mut self.body).map_err(|error| match error {
            ciborium::de::Error::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.unreadable("more items are read than were saved")
            }
            ciborium::de::Error::Io(error) => self.unreadable(error),
            ciborium::de::Error::Semantic(_, reason) => self.unreadable(reason),
            _ => self.unreadable("it is not CBOR"),
        })
    }

    /// Queues the [import](Ensemble::import) of a population.
    #[doc(hidden)]
    pub fn population(&mut self, ensemble: &mut Ensemble) -> Result<()> {
        let (expected, precision) = (shape_of(ensemble), ensemble.info().precision);
        match self.item::<Option<Population>>()? {
            None => Ok(()),
            Some(shape) if shape == expected => {
                ensemble.import(|count| self.numbers(count, precision))
            }
            Some(saved) => {
                let [saved, given] = [saved, expected].map(|shape| {
                    format!(
                        "{} × {} × {}",
                        shape.filters, shape.particles, shape.components
                    )
                });
                Err(self.mismatch("count of filters × particles × columns", saved, given))
            }
        }
    }

    #[doc(hidden)]
    pub fn column(&mut self, ensemble: &mut Ensemble, column: Column) -> Result<()> {
        let precision = ensemble.info().precision;
        ensemble.import_column(column, |count| self.numbers(count, precision))
    }

    fn numbers(&mut self, count: usize, precision: Precision) -> Result<Vec<f64>> {
        let bytes = (self.item::<Value>()?.into_bytes().ok())
            .filter(|bytes| bytes.len() == count * precision.bytes())
            .ok_or_else(|| self.unreadable(format!("{count} numbers were due")))?;
        Ok(match precision {
            Precision::F32 => (bytes.as_chunks().0.iter())
                .map(|&x| f32::from_le_bytes(x).into())
                .collect(),
            Precision::F64 => (bytes.as_chunks().0.iter())
                .map(|&x| f64::from_le_bytes(x))
                .collect(),
        })
    }

    /// Refuses a file of which a part has not been read.
    pub(crate) fn close(mut self) -> Result<()> {
        match self
            .body
            .read(&mut [0])
            .map_err(|error| self.unreadable(error))?
        {
            0 => Ok(()),
            _ => Err(self.unreadable("fewer items are read than were saved")),
        }
    }

    #[doc(hidden)]
    pub fn mismatch(&self, what: &str, saved: String, given: String) -> Error {
        Error::checkpoint_mismatch(&self.path, what.to_owned(), saved, given)
    }

    fn unreadable(&self, reason: impl Display) -> Error {
        Error::checkpoint(&self.path, format!("it cannot be read: {reason}"))
    }
}

/// Each point of a fit lists all the model's `parameters`.
fn extend_points(item: &mut Value, values: &[f64]) {
    match item {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| extend_points(item, values)),
        Value::Map(entries) => {
            for (key, item) in entries {
                match (key.as_text(), item) {
                    (Some("parameters"), Value::Array(list)) => {
                        list.extend(values.iter().copied().map(Value::Float));
                    }
                    (_, item) => extend_points(item, values),
                }
            }
        }
        _ => {}
    }
}

/// Gives every rank the bytes that the first one reads.
struct SharedBody {
    file: Option<Take<File>>,
    communicator: Arc<dyn Communicator>,
    block: Cursor<Vec<u8>>,
}

impl Read for SharedBody {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            let mut block = Vec::new();
            if let Some(file) = &mut self.file {
                file.take(BLOCK_BYTES).read_to_end(&mut block)?;
            }
            self.block = Cursor::new(
                self.communicator
                    .broadcast(|| Ok(block))
                    .map_err(io::Error::other)?,
            );
        }
        self.block.read(bytes)
    }
}
