//! The random streams within one row.

use smc_core::Result;
use smc_core::backend::{Stage, Task};
use smc_model::derive::Outputs;

/// Keeps apart the draws that are made at one row.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    /// The row's first mutation.
    Move = 0,
    Prediction = 2,
    Forecast = 3,
    Smoothing = 4,
}

#[doc(hidden)]
impl Slot {
    /// A row's first two mutations take the slots before the named ones, and the others those after.
    pub(crate) fn of_mutation(index: usize) -> u32 {
        index as u32 + if index < 2 { 0 } else { Self::Smoothing as u32 }
    }

    pub fn map(self, outputs: Outputs) -> Result<Stage> {
        let (program, slot) = (outputs.cut()?, self as u32);
        Ok(Stage::Map(Task { program, slot }))
    }
}
