//! Launches the kernels of `merge_tiles.cl`, which leave each child's parent in the ancestors.

use smc_core::Result;
use smc_core::backend::{Resample, TILE};
use smc_core::graph::Cost;
use smc_core::placement::residual_allowance;

use super::OpenCl;
use super::arrays::Arrays;
use super::launch::{GROUP_SIZE, Launch, launch_groups, launch_items, launch_range};
use super::pacer::Pacer;
use crate::source::with_foundations;
use crate::{Buffer, Kernel, Plain};

/// `ARRAYS` of `merge_tiles.cl`, and `MergePlan` of `merge.cl`.
const ARRAYS: usize = 3;
type MergePlan = [u64; 2];
/// The cost of each particle, in either of the kernels that visit them all.
const COST: Cost = Cost::fixed(200);

pub(super) struct Merger {
    scan_within_tiles: Kernel,
    scan_across_tiles: Kernel,
    plan_points: Kernel,
    find_parents: Kernel,
    /// The pacers of `scan_within_tiles` and `find_parents`.
    pacers: [Pacer; 2],
    scanned: [Buffer<u64>; ARRAYS],
    totals: Buffer<u64>,
    plans: Buffer<MergePlan>,
}

impl Merger {
    pub fn new(backend: &OpenCl, sizes: Launch) -> Result<Self> {
        let (manager, filters) = (backend.manager(), sizes.filters as usize);
        let kernels = [smc_kernels::MERGE, smc_kernels::MERGE_TILES].join("\n");
        let program = backend.build_ours(&with_foundations(backend.dialect, &kernels))?;
        let column = || manager.buffer(filters * sizes.stride as usize);
        Ok(Self {
            scan_within_tiles: program.kernel("scan_within_tiles")?,
            scan_across_tiles: program.kernel("scan_across_tiles")?,
            plan_points: program.kernel("plan_points")?,
            find_parents: program.kernel("find_parents")?,
            pacers: [(); 2].map(|()| Pacer::new(manager, COST, TILE)),
            scanned: [column()?, column()?, column()?],
            totals: manager.buffer(filters * ARRAYS * (sizes.tiles as usize + 1))?,
            plans: manager.buffer(filters)?,
        })
    }

    pub fn run(&mut self, arrays: &Arrays, resample: Resample, launch: Launch) -> Result<()> {
        let (scheme, children) = (resample.scheme, resample.children as u32);
        let ([copies, leftovers, spacings], totals, plans) =
            (&self.scanned, &self.totals, &self.plans);
        let (filters, keys) = (launch.filters as usize, &arrays.keys);
        let (is_residual, is_stratified) = (
            u32::from(scheme.is_residual()),
            u32::from(scheme.is_stratified()),
        );
        let allowance = residual_allowance(launch.particles as usize);
        self.scan_within_tiles.set_args(
            0,
            (
                &arrays.cumulative[0],
                &arrays.spans,
                keys,
                copies,
                leftovers,
                spacings,
                totals,
                is_residual,
                is_stratified,
                allowance,
                Plain(launch),
            ),
        )?;
        self.pacers[0].run(launch.all_tiles(), 1, |tiles| {
            launch_range(&mut self.scan_within_tiles, (10, launch), tiles, GROUP_SIZE)
        })?;
        self.scan_across_tiles
            .set_args(0, (totals, Plain(launch)))?;
        launch_groups(&self.scan_across_tiles, filters * ARRAYS)?;
        self.plan_points.set_args(
            0,
            (
                spacings,
                totals,
                keys,
                plans,
                is_stratified,
                children,
                Plain(launch),
            ),
        )?;
        launch_items(&self.plan_points, filters)?;
        self.find_parents.set_args(
            0,
            (
                copies,
                leftovers,
                spacings,
                totals,
                plans,
                keys,
                &arrays.roots,
                &arrays.ancestors,
                is_stratified,
                children,
                Plain(launch),
            ),
        )?;
        self.pacers[1].run(launch.all_tiles(), 1, |tiles| {
            launch_range(&mut self.find_parents, (10, launch), tiles, GROUP_SIZE)
        })
    }
}
