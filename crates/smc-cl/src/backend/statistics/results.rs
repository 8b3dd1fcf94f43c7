//! Numbers that wait on the device until the host reads them all.

use smc_core::backend::statistics::TailMasses;
use smc_core::{Backend, Result};

use crate::Buffer;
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

/// The values at which each column's tails are weighed: `count` of the numbers, from `first` for the
/// first column, and `spacing` later for each next one.
#[derive(Clone, Copy)]
pub(super) struct Thresholds<'a> {
    pub numbers: &'a Numbers,
    pub first: usize,
    pub spacing: usize,
    pub count: usize,
}

/// Tail masses, each as its low word and then its high word.
pub(super) struct TailResults {
    pub words: Buffer<[u32; 4]>,
    pub used: usize,
}

impl TailResults {
    pub fn new(backend: &OpenCl) -> Result<Self> {
        let words = backend.manager().buffer(0)?;
        Ok(Self { words, used: 0 })
    }

    /// Makes room for `count` more that start as zeros, and gives where they start.
    pub fn append(&mut self, count: usize) -> Result<usize> {
        let start = self.used;
        if start == 0 {
            self.words.fill([0; 4])?;
        }
        if start + count > self.words.len() {
            self.words.resize(2 * start + count)?;
        }
        self.used += count;
        Ok(start)
    }

    /// Waits for the queue, and hands them over.
    pub fn take(&mut self) -> Result<Vec<TailMasses>> {
        let masses = |words: [u32; 4]| {
            [0, 2].map(|low| u64::from(words[low + 1]) << 32 | u64::from(words[low]))
        };
        let words = self.words.read(..std::mem::take(&mut self.used))?;
        Ok(words.into_iter().map(masses).collect())
    }
}
