//! Launches `draw_ahead` of `whole.cl`, with which idle compute units make a few filters' draws.

use smc_core::backend::Request;
use smc_core::random::numbers_per_call;
use smc_core::{Backend, Result};

use super::OpenCl;
use super::arrays::Arrays;
use super::launch::{Launch, launch_items};
use super::numbers::Numbers;
use crate::{Kernel, Manager, Plain, Program};

/// Fewer steps do not repay a launch.
const FEWEST_STEPS: usize = 32;
/// These stay in a GPU's cache.
const MOST_NUMBERS: usize = 1 << 21;

pub(super) struct Drawer {
    /// The steps whose draws it has room for.
    pub most_steps: usize,
    kernel: Kernel,
    drawn: Numbers,
    numbers_per_step: usize,
    items_per_step: usize,
}

impl Drawer {
    /// For a program in which each particle makes this many `draws`.
    pub fn new(
        backend: &OpenCl,
        program: &Program,
        request: &Request,
        draws: usize,
    ) -> Result<Option<Self>> {
        let particles = request.filters * request.stride();
        let numbers_per_step = particles * draws;
        if !(1..=MOST_NUMBERS / FEWEST_STEPS).contains(&numbers_per_step) {
            return Ok(None);
        }
        Ok(Some(Self {
            most_steps: MOST_NUMBERS / numbers_per_step,
            kernel: program.kernel("draw_ahead")?,
            drawn: Numbers::new(backend.manager(), backend.precision(), 0)?,
            numbers_per_step,
            items_per_step: particles / numbers_per_call(backend.precision()) as usize,
        }))
    }

    /// Where [`Self::run`] leaves the draws of this launch, if it makes them.
    pub fn drawn(&self, launch: Launch) -> Option<&Numbers> {
        (launch.steps as usize >= FEWEST_STEPS).then_some(&self.drawn)
    }

    pub fn run(&mut self, manager: &Manager, arrays: &Arrays, launch: Launch) -> Result<()> {
        if self.drawn(launch).is_none() {
            return Ok(());
        }
        let steps = launch.steps as usize;
        self.drawn.reserve(manager, steps * self.numbers_per_step)?;
        self.kernel
            .set_args(0, (&arrays.keys, &self.drawn, Plain(launch)))?;
        launch_items(&self.kernel, steps * self.items_per_step)
    }
}
