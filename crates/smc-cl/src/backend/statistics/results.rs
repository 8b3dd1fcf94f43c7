//! Numbers that wait on the device until the host reads them all.

use smc_core::{Backend, Result};

use crate::backend::OpenCl;
use crate::backend::numbers::Numbers;

/// The fewest that there is room for, so that small runs never move them.
const FEWEST_NUMBERS: usize = 1 << 16;

pub(super) struct Results {
    pub numbers: Numbers,
    pub used: usize,
}

impl Results {
    pub fn new(backend: &OpenCl) -> Result<Self> {
        let numbers = Numbers::new(backend.manager(), backend.precision(), FEWEST_NUMBERS)?;
        Ok(Self { numbers, used: 0 })
    }

    /// Makes room for `count` more, and gives where they start.
    pub fn append(&mut self, count: usize) -> Result<usize> {
        let start = self.used;
        if start + count > self.numbers.len() {
            self.numbers.resize(2 * start + count)?;
        }
        self.used += count;
        Ok(start)
    }

    /// Waits for the queue, and hands them over.
    pub fn take(&mut self) -> Result<Vec<f64>> {
        self.numbers.read(0..std::mem::take(&mut self.used))
    }
}
