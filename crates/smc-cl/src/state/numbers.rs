//! Kernel arguments of `fp_type`, which is `float` or `double` as the run's precision says.

use smc_core::{Backend, Precision, Result};

use crate::backend::Numbers;
use crate::runtime::Argument;
use crate::{KernelArg, OpenCl};

/// The argument for a `__global fp_type *` parameter. [`OpenCl::fp_buffer`] makes it.
pub struct FpBuffer(Numbers);

impl FpBuffer {
    /// Waits for the queue, and returns every number.
    pub fn read(&self) -> Result<Vec<f64>> {
        self.0.read(0..self.0.len())
    }

    /// Waits for the queue, and overwrites the numbers from `start` on.
    pub fn write(&self, start: usize, values: &[f64]) -> Result<()> {
        self.0.write(start, values)
    }
}

impl KernelArg for FpBuffer {
    fn argument(&self) -> Argument<'_> {
        self.0.argument()
    }
}

/// The argument for an `fp_type` parameter. [`OpenCl::fp`] makes it.
#[derive(Clone, Copy, Debug)]
pub struct FpValue {
    precision: Precision,
    single: f32,
    double: f64,
}

impl KernelArg for FpValue {
    fn argument(&self) -> Argument<'_> {
        match self.precision {
            Precision::F32 => self.single.argument(),
            Precision::F64 => self.double.argument(),
        }
    }
}

impl OpenCl {
    /// A copy of `values` on the device, in this precision.
    pub fn fp_buffer(&self, values: &[f64]) -> Result<FpBuffer> {
        Numbers::from_values(self.manager(), self.precision(), values).map(FpBuffer)
    }

    /// `value` in this precision.
    pub fn fp(&self, value: f64) -> FpValue {
        FpValue {
            precision: self.precision(),
            single: value as f32,
            double: value,
        }
    }
}
