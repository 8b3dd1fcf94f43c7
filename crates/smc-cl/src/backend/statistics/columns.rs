//! The host's view of `columns.cl`.

use smc_core::Result;
use smc_core::backend::{Column, Request};

use crate::backend::OpenCl;
use crate::backend::arrays::Arrays;
use crate::backend::launch::{GROUP_SIZE, Launch, launch_range};
use crate::backend::pacer::Pacer;
use crate::source::with_foundations;
use crate::{Buffer, Kernel, Plain, Program};

const IS_SCRATCH: u32 = 1 << 31;
/// How many `COLUMN_PARAMETERS` there are.
pub(super) const COLUMN_PARAMETERS: usize = 4;

/// The population that a kernel sweeps.
#[derive(Clone, Copy)]
pub(in crate::backend) struct SweptPopulation<'a> {
    pub backend: &'a OpenCl,
    pub request: &'a Request,
    pub arrays: &'a Arrays,
}

impl SweptPopulation<'_> {
    pub(super) fn launch(&self) -> Launch {
        Launch::new(self.request)
    }

    pub(super) fn build(&self, files: &[&str]) -> Result<Program> {
        let kernels = [&[smc_kernels::COLUMNS], files].concat().join("\n");
        self.backend
            .build_ours(&with_foundations(self.backend.dialect, &kernels))
    }

    /// Builds some kernels, unless they have been built.
    pub(super) fn built<T>(
        self,
        kernels: &mut Option<T>,
        build: fn(Self) -> Result<T>,
    ) -> Result<&mut T> {
        Ok(match kernels {
            Some(kernels) => kernels,
            none => none.insert(build(self)?),
        })
    }

    /// The ensemble lets through only state and scratch columns.
    pub(super) fn column_numbers(&self, columns: &[Column]) -> Result<Buffer<u32>> {
        let number = |column: &Column| match *column {
            Column::State(k) => k as u32,
            Column::Scratch(k) => k as u32 | IS_SCRATCH,
            Column::LogWeight | Column::Ancestor => 0,
        };
        self.backend
            .manager()
            .buffer_from(&Vec::from_iter(columns.iter().map(number)))
    }

    pub(super) fn set_columns(&self, kernel: &mut Kernel, columns: &Buffer<u32>) -> Result<()> {
        kernel.set_arg(0, &Plain(self.launch()))?;
        kernel.set_arg(1, &self.arrays.state[0])?;
        kernel.set_arg(2, &self.arrays.scratch)?;
        kernel.set_arg(3, columns)
    }

    /// Launches a kernel whose first parameter is its `smc_launch`.
    pub(super) fn run(&self, (kernel, pacer): &mut (Kernel, Pacer), groups: usize) -> Result<()> {
        pacer.run(groups, 1, |groups| {
            launch_range(kernel, (0, self.launch()), groups, GROUP_SIZE)
        })
    }
}
