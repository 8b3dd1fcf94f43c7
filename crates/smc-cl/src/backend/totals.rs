//! Launches the kernel of `totals.cl`.

use smc_core::Result;
use smc_core::backend::Total;

use super::OpenCl;
use super::launch::launch_items;
use super::reports::Reports;
use crate::source::with_foundations;
use crate::{Buffer, Kernel};

pub(super) struct Adder {
    kernel: Kernel,
    layouts: Buffer<u32>,
    totals: Buffer<Total>,
}

impl Adder {
    /// The kernel has a work-item for each filter. With fewer, reading the reports is quicker.
    pub const FEWEST_FILTERS: usize = 64;

    pub fn new(backend: &OpenCl, filters: usize) -> Result<Self> {
        let source = with_foundations(backend.dialect, smc_kernels::TOTALS);
        Ok(Self {
            kernel: backend.build_ours(&source)?.kernel("add_reports")?,
            layouts: backend.manager().buffer(1)?,
            totals: backend.manager().buffer(filters)?,
        })
    }

    pub fn run(&mut self, reports: &mut Reports, totals: &mut [Total]) -> Result<()> {
        self.totals.send(totals)?;
        for (numbers, layouts) in reports.pages() {
            if layouts.len() > self.layouts.len() {
                self.layouts.resize(layouts.len())?;
            }
            self.layouts.send(&layouts)?;
            let (passes, filters) = (layouts.len() as u32, totals.len() as u32);
            self.kernel
                .set_args(0, (numbers, &self.layouts, passes, &self.totals, filters))?;
            launch_items(&self.kernel, totals.len())?;
        }
        totals.copy_from_slice(&self.totals.read(..)?);
        reports.discard()
    }
}
