//! The host's view of the structs and sizes in `kernels/`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use smc_core::backend::{Pass, Request, Store, TILE};
use smc_core::{Precision, Result};

pub(crate) use crate::source::GROUP_SIZE;
use crate::{Kernel, Plain};

/// `RECORD_LENGTH` of `tree.cl`.
pub(super) const RECORD_LENGTH: usize = 4;

/// `smc_launch` of `tree.cl`, which explains the fields.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Launch {
    pub particles: u32,
    pub filters: u32,
    pub stride: u32,
    pub tiles: u32,
    pub summaries: u32,
    pub step: u32,
    pub steps: u32,
    pub slot: u32,
    pub shared_row: u32,
    pub shared_filters: u32,
    pub report: u32,
    pub keeps_log_weights: u32,
    pub below_ess: f32,
    pub pages: u32,
    pub fields: u32,
    pub positions: u32,
    pub origin: u32,
    pub first_position: u32,
    pub first_fed: u32,
    pub end_of_fed: u32,
    pub first_group: u32,
    pub parameter_rows: u32,
    pub parameters: u32,
    pub series_width: u32,
    pub series_filters: u32,
}

/// `smc_input_shapes` of `pass.cl`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct InputShapes {
    pub parameter_rows: u32,
    pub parameters: u32,
    pub rows_per_step: u32,
    pub series_width: u32,
    pub first_step: u32,
    pub padding: u32,
    pub first_item: u64,
    pub end_item: u64,
}

impl Launch {
    pub fn new(request: &Request) -> Self {
        Self {
            particles: request.particles as u32,
            filters: request.filters as u32,
            stride: request.stride() as u32,
            tiles: request.tiles() as u32,
            origin: request.origin() as u32,
            ..Self::default()
        }
    }

    /// This launch, for a pass with this store.
    pub fn of(self, pass: &Pass, store: Option<&Store>) -> Self {
        let shape = store.map(Store::shape).unwrap_or_default();
        Self {
            summaries: pass.summaries() as u32,
            slot: pass.map.as_ref().map_or(0, |task| task.slot),
            pages: shape.pages,
            fields: shape.fields,
            positions: shape.positions,
            first_position: if shape.is_positional { self.origin } else { 0 },
            ..self
        }
    }

    /// This launch, for programs whose inputs have these shapes.
    pub fn reading(self, shapes: InputShapes) -> Self {
        Self {
            parameter_rows: shapes.parameter_rows,
            parameters: shapes.parameters,
            series_width: shapes.series_width,
            series_filters: shapes.rows_per_step.max(1),
            ..self
        }
    }

    /// This launch, some steps later.
    pub fn after(self, steps: u32) -> Self {
        let report_length = self.filters * (RECORD_LENGTH as u32 + 3 * self.summaries);
        Self {
            step: self.step + steps,
            shared_row: self.shared_row + steps,
            report: self.report + steps * report_length,
            ..self
        }
    }

    pub fn all_tiles(&self) -> usize {
        self.filters as usize * self.tiles as usize
    }

    /// The work-groups that give each of a filter's tiles an item.
    pub fn slices(&self) -> usize {
        (self.tiles as usize).div_ceil(GROUP_SIZE)
    }

    pub fn blocks(&self) -> usize {
        (self.tiles as usize).div_ceil(TILE)
    }
}

/// The size of `WeightNode` of `tree.cl`, counted in numbers: three of them and two `uint`s.
pub(super) fn node_length(precision: Precision) -> usize {
    3 + 8 / precision.bytes()
}

/// The size of each filter's `Nodes` of `nodes.cl`, counted in numbers.
pub(super) fn nodes_length(count: usize, precision: Precision) -> usize {
    count.next_multiple_of(8) * node_length(precision)
}

pub(super) fn launch_groups(kernel: &Kernel, groups: usize) -> Result<()> {
    kernel.enqueue_trusted(groups * GROUP_SIZE, GROUP_SIZE)
}

/// Launches some of the work-groups of a kernel whose argument `index` is its `smc_launch`.
pub(super) fn launch_range(
    kernel: &mut Kernel,
    (index, launch): (usize, Launch),
    groups: Range<usize>,
    group_size: usize,
) -> Result<()> {
    let first_group = groups.start as u32;
    kernel.set_arg(
        index,
        &Plain(Launch {
            first_group,
            ..launch
        }),
    )?;
    kernel.enqueue_trusted(groups.len() * group_size, group_size)
}

/// Launches at least `items`, for a kernel that ignores any more.
pub(crate) fn launch_items(kernel: &Kernel, items: usize) -> Result<()> {
    let group = GROUP_SIZE.min(kernel.max_work_group_size());
    kernel.enqueue_trusted(items.next_multiple_of(group), group)
}

/// The work-items of some work-groups, where there are `all` in the end.
pub(super) fn items_of(groups: Range<usize>, all: usize) -> Range<usize> {
    groups.start * GROUP_SIZE..all.min(groups.end * GROUP_SIZE)
}
