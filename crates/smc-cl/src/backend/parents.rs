//! Launches the kernel of `parents.cl`.

use smc_core::backend::Drawn;
use smc_core::{Backend, Result};

use super::OpenCl;
use super::arrays::Arrays;
use super::launch::{Launch, launch_items};
use super::numbers::Numbers;
use crate::source::with_foundations;
use crate::{Kernel, Plain};

pub(super) struct ParentCopier(Kernel);

impl ParentCopier {
    pub fn new(backend: &OpenCl) -> Result<Self> {
        let source = with_foundations(backend.dialect, smc_kernels::PARENTS);
        backend
            .build_ours(&source)?
            .kernel("copy_parents")
            .map(Self)
    }

    /// The ensemble asks for few enough points to keep the launch short.
    pub fn run(
        &mut self,
        backend: &OpenCl,
        arrays: &Arrays,
        (filter, points, columns): (usize, &[u64], usize),
        launch: Launch,
    ) -> Result<Drawn> {
        let (manager, count) = (backend.manager(), points.len());
        let parents = manager.buffer::<u32>(count)?;
        let states = Numbers::new(manager, backend.precision(), count * columns)?;
        let sent = manager.buffer(count)?;
        sent.send(points)?;
        self.0.set_args(
            0,
            (
                &sent,
                count as u32,
                &arrays.state[0],
                columns as u32,
                &arrays.cumulative[0],
                &arrays.spans,
                filter as u32,
                &parents,
                &states,
                Plain(launch),
            ),
        )?;
        launch_items(&self.0, count)?;
        Ok(Drawn {
            parents: parents.read(..)?,
            states: states.read(0..count * columns)?,
        })
    }
}
