//! Numbers that outlast a step, and that any particle can read.

use std::any::Any;
use std::ops::Range;

use crate::{Error, Precision, Result};

/// A store is pages of fields, each with an entry for every position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StoreShape {
    pub pages: u32,
    pub fields: u32,
    pub positions: u32,
    /// Whether each particle fetches only at its own position. The shards of a filter then need no
    /// copy of each other's entries, and a shard's positions start at its origin.
    pub is_positional: bool,
}

impl StoreShape {
    pub fn entries(self) -> u128 {
        u128::from(self.pages) * u128::from(self.fields) * u128::from(self.positions)
    }

    pub fn bytes(self, precision: Precision) -> u128 {
        self.entries() * precision.bytes() as u128
    }
}

/// A backend's memory that maps write with a [`Keep`](crate::graph::Keep), and that programs of any
/// population on that backend read with [`Op::Fetch`](crate::graph::Op::Fetch).
///
/// Particles run in no fixed order. So of a page that a pass writes, each may fetch only its own
/// entries until the next pass, and nothing may fetch an entry that was never written. With B
/// filters, page p is for filter p mod B, and another must [bring](super::Population::bring_pages) it.
pub struct Store {
    shape: StoreShape,
    numbers: Box<dyn Entries>,
}

impl Store {
    pub fn new(shape: StoreShape, numbers: impl Entries) -> Self {
        let numbers = Box::new(numbers);
        Self { shape, numbers }
    }

    pub fn shape(&self) -> StoreShape {
        self.shape
    }

    /// The backend's own array.
    pub fn numbers<T: Any>(&self) -> Result<&T> {
        let numbers: &dyn Any = self.numbers.as_ref();
        let numbers = numbers.downcast_ref();
        numbers.ok_or_else(|| Error::setting("backend", "it does not hold this store"))
    }

    pub fn read(&self, page: usize, field: usize, positions: Range<usize>) -> Result<Vec<f64>> {
        let start = self.start_of(page, field);
        self.numbers
            .read(start + positions.start..start + positions.end)
    }

    pub fn write(&self, page: usize, field: usize, first: usize, values: &[f64]) -> Result<()> {
        self.numbers
            .write(self.start_of(page, field) + first, values)
    }

    fn start_of(&self, page: usize, field: usize) -> usize {
        (page * self.shape.fields as usize + field) * self.shape.positions as usize
    }
}

/// A backend's array of all the pages, end to end.
pub trait Entries: Any + Send + Sync {
    /// Waits for the passes that are queued.
    fn read(&self, range: Range<usize>) -> Result<Vec<f64>>;

    fn write(&self, start: usize, values: &[f64]) -> Result<()>;
}
