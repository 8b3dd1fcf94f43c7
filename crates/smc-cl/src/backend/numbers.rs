//! A device buffer of `fp_type`, whose width is known only at run time.

use std::ops::Range;

use smc_core::backend::{Entries, Float};
use smc_core::{Error, Precision, Result};

use crate::runtime::Argument;
use crate::{Buffer, KernelArg, Manager};

pub(crate) enum Numbers {
    Single(Buffer<f32>),
    Double(Buffer<f64>),
}

/// Evaluates an expression for the buffer of either width.
macro_rules! with_buffer {
    ($numbers:expr, $buffer:ident => $body:expr) => {
        match $numbers {
            Numbers::Single($buffer) => $body,
            Numbers::Double($buffer) => $body,
        }
    };
}
pub(super) use with_buffer;

fn narrow<F: Float>(values: &[f64]) -> Vec<F> {
    values.iter().map(|&value| F::constant(value)).collect()
}

impl Numbers {
    pub fn new(manager: &Manager, precision: Precision, len: usize) -> Result<Self> {
        match precision {
            Precision::F32 => manager.buffer(len).map(Self::Single),
            Precision::F64 => manager.buffer(len).map(Self::Double),
        }
    }

    pub fn from_values(manager: &Manager, precision: Precision, values: &[f64]) -> Result<Self> {
        match precision {
            Precision::F32 => manager.buffer_from(&narrow(values)).map(Self::Single),
            Precision::F64 => manager.buffer_from(values).map(Self::Double),
        }
    }

    pub fn len(&self) -> usize {
        with_buffer!(self, buffer => buffer.len())
    }

    /// Makes room for `len` numbers. Growing loses the contents.
    pub fn reserve(&mut self, manager: &Manager, len: usize) -> Result<()> {
        if len > self.len() {
            *self = match self {
                Self::Single(_) => Self::new(manager, Precision::F32, len)?,
                Self::Double(_) => Self::new(manager, Precision::F64, len)?,
            };
        }
        Ok(())
    }

    /// Changes the length, and keeps the first numbers.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        with_buffer!(self, buffer => buffer.resize(len))
    }

    pub fn fill(&self, value: f64) -> Result<()> {
        match self {
            Self::Single(buffer) => buffer.fill(value as f32),
            Self::Double(buffer) => buffer.fill(value),
        }
    }

    pub fn copy_from(&self, source: &Self) -> Result<()> {
        match (self, source) {
            (Self::Single(to), Self::Single(from)) => to.copy_from(0, from, ..),
            (Self::Double(to), Self::Double(from)) => to.copy_from(0, from, ..),
            _ => Err(Error::setting("buffer", "it has another precision")),
        }
    }

    pub fn read(&self, range: Range<usize>) -> Result<Vec<f64>> {
        with_buffer!(self, buffer => Ok(buffer.read(range)?.into_iter().map(Float::widen_log_weight).collect()))
    }

    /// Queues the values' transfer to the start, after making room.
    pub fn send(&mut self, manager: &Manager, values: &[f64]) -> Result<()> {
        self.reserve(manager, values.len())?;
        with_buffer!(self, buffer => buffer.send(&narrow(values)))
    }

    pub fn write(&self, start: usize, values: &[f64]) -> Result<()> {
        with_buffer!(self, buffer => buffer.write(start, &narrow(values)))
    }
}

impl Entries for Numbers {
    fn read(&self, range: Range<usize>) -> Result<Vec<f64>> {
        self.read(range)
    }

    fn write(&self, start: usize, values: &[f64]) -> Result<()> {
        self.write(start, values)
    }
}

impl KernelArg for Numbers {
    fn argument(&self) -> Argument<'_> {
        with_buffer!(self, buffer => buffer.argument())
    }
}
