//! Numbers that outlast a step, and that any particle can read.

use std::any::Any;

use crate::{Error, Precision, Result};

/// A store is pages of fields, each with an entry for every position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StoreShape {
    pub pages: u32,
    pub fields: u32,
    pub positions: u32,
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
/// entries until the next pass, and nothing may fetch an entry that was never written.
#[derive(Debug)]
pub struct Store {
    shape: StoreShape,
    numbers: Box<dyn Any + Send + Sync>,
}

impl Store {
    pub fn new(shape: StoreShape, numbers: impl Any + Send + Sync) -> Self {
        let numbers = Box::new(numbers);
        Self { shape, numbers }
    }

    pub fn shape(&self) -> StoreShape {
        self.shape
    }

    /// The backend's own array.
    pub fn numbers<T: Any>(&self) -> Result<&T> {
        let numbers = self.numbers.downcast_ref();
        numbers.ok_or_else(|| Error::setting("backend", "it does not hold this store"))
    }
}
