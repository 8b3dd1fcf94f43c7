//! Builds and launches the kernels of one pass.

use std::ops::Range;

use smc_core::backend::{Pass, PassInputs, Request, TILE};
use smc_core::graph::Cost;
use smc_core::{Backend, Result};

use super::OpenCl;
use super::arrays::Arrays;
use super::draws::Drawer;
use super::launch::{GROUP_SIZE, InputShapes, Launch, items_of, launch_items, launch_range};
use super::numbers::Numbers;
use super::pacer::{Pacer, check_item};
use super::terms::{MOST_TERMS, Spreader};
use crate::runtime::ClError;
use crate::source::{ParentRule, PassSource, Variant};
use crate::{DeviceKind, Kernel, Manager, Plain};

/// What a pass costs each particle besides its programs.
const FIXED_COST: Cost = Cost::fixed(100);
/// A GPU's compute unit holds about this many work-groups at once in f32, and half as many in f64.
const GROUPS_PER_GPU_UNIT: usize = 8;
/// A compute unit holds this many work-items however many registers they take.
const UNCAPPED_ITEMS_PER_UNIT: usize = 256;
/// The reports of a chain of steps must share a buffer.
const LONGEST_CHAIN: usize = 256;
/// The reports of one launch share a buffer too, and the host reads small buffers faster.
const MOST_RECORDS: usize = 1 << 17;
/// A longer kernel would take hours to compile.
const MOST_COMPILED: usize = 1 << 18;
/// Devices keep some `__constant` memory for themselves.
const CONSTANT_RESERVE: u64 = 4096;
/// `PASS_PARAMETERS` of `pass.cl`.
const COMMON_PARAMETERS: usize = 15;
const LAUNCH_PARAMETER: usize = COMMON_PARAMETERS - 1;

/// What tells two passes' kernels apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PassKey(ParentRule, Option<u64>, Option<u64>);

impl PassKey {
    pub fn of(pass: &Pass) -> Self {
        let (map, reduce) = (pass.map_program(), pass.reduce.as_ref());
        Self(
            ParentRule::of(pass),
            map.map(|program| program.id()),
            reduce.map(|program| program.id()),
        )
    }
}

pub(super) struct CompiledPass {
    kernel: Kernel,
    pacer: Pacer,
    /// The kernel of a costly map.
    map_items: Option<(Kernel, Pacer)>,
    spreader: Option<Spreader>,
    drawer: Option<Drawer>,
    share_values: Kernel,
    share_pacer: Pacer,
    /// The parameters and series that the shared values come from.
    inputs: Numbers,
    shared: Numbers,
    shared_count: usize,
    /// Whether the particles read the series too, and where it then lies among the inputs.
    indexes_series: bool,
    shapes: InputShapes,
    tables: Numbers,
    is_whole: bool,
    chains: bool,
    group_size: usize,
}

pub(super) fn source(backend: &OpenCl, request: &Request, pass: &Pass) -> PassSource {
    let device = backend.manager().device();
    // A CPU has no wave: it gains nothing by chaining, whose barriers PoCL miscompiles.
    let wave = match device.kind() {
        DeviceKind::Gpu => {
            device.compute_units() * GROUPS_PER_GPU_UNIT * 4 / backend.precision().bytes()
        }
        _ => 0,
    };
    let is_crowded =
        request.filters * request.particles > device.compute_units() * UNCAPPED_ITEMS_PER_UNIT;
    let variant = Variant {
        dialect: backend.dialect,
        columns: request.columns,
        keeps_ancestors: request.ancestors,
        is_whole: request.is_one_tile(),
        is_shard: request.shard.is_some(),
        has_units_to_spare: request.filters <= device.compute_units(),
        is_one_wave: request.shard.is_none()
            && request.tiles() <= TILE
            && request.filters * request.tiles() <= wave,
        is_crowded,
        most_terms: if is_crowded {
            0
        } else {
            MOST_TERMS / (request.filters * request.stride())
        },
        largest_group: device.max_work_items(),
        constant_memory: device.constant_memory().saturating_sub(CONSTANT_RESERVE),
    };
    PassSource::new(pass, variant)
}

impl CompiledPass {
    pub fn new(backend: &OpenCl, request: &Request, pass: &Pass) -> Result<Self> {
        let (manager, precision) = (backend.manager(), backend.precision());
        let operations: usize = pass
            .programs()
            .map(|program| program.needed(program.roots()).len())
            .sum();
        if operations > MOST_COMPILED {
            let reason = format!(
                "a step of this run has {operations} operations, and a driver's compiler is given at most {MOST_COMPILED}; use the CPU"
            );
            return Err(ClError::unsuitable(manager.device(), reason).into());
        }
        let source = source(backend, request, pass);
        let cost = match source.maps_apart {
            true => FIXED_COST + source.reduce_cost,
            false => FIXED_COST + source.reduce_cost + source.map_cost,
        };
        check_item(manager.device(), cost, TILE / source.group_size)?;
        check_item(manager.device(), source.map_cost, 1)?;
        check_item(manager.device(), source.shared_cost, 1)?;
        let program = backend.build_capped(&source.text, source.most_registers)?;
        let map_items = source
            .maps_apart
            .then(|| program.kernel("map_items"))
            .transpose()?;
        Ok(Self {
            map_items: map_items
                .map(|kernel| (kernel, Pacer::new(manager, source.map_cost, GROUP_SIZE))),
            pacer: Pacer::new(manager, cost, TILE),
            kernel: program.kernel(if request.is_one_tile() {
                "pass_whole"
            } else {
                "pass_tiles"
            })?,
            spreader: (source
                .spread
                .map(|spread| Spreader::new(backend, &program, request, spread)))
            .transpose()?,
            drawer: Drawer::new(backend, &program, request, source.draws_ahead)?,
            share_values: program.kernel("share_values")?,
            share_pacer: Pacer::new(manager, source.shared_cost, GROUP_SIZE),
            inputs: Numbers::new(manager, precision, 0)?,
            shared: Numbers::new(manager, precision, 0)?,
            shared_count: source.shared,
            indexes_series: pass.programs().any(|program| program.indexes_series()),
            shapes: InputShapes::default(),
            is_whole: request.is_one_tile(),
            chains: source.chains,
            group_size: source.group_size,
            tables: Numbers::from_values(manager, precision, &source.tables)?,
        })
    }

    /// How many steps [`Self::launch`] may take, if no other pass comes between them.
    pub fn steps_at_once(&self, request: &Request) -> usize {
        if self.chains {
            return LONGEST_CHAIN;
        }
        if self.map_items.is_some() || request.tiles() > 1 {
            return 1;
        }
        let steps =
            (MOST_RECORDS / request.filters).clamp(1, self.pacer.most_steps(request.filters));
        self.drawer
            .as_ref()
            .map_or(steps, |drawer| steps.min(drawer.most_steps))
    }

    /// Makes the draws of the launch that follows, if that pays.
    pub fn draw_ahead(&mut self, manager: &Manager, arrays: &Arrays, launch: Launch) -> Result<()> {
        (self.drawer.as_mut()).map_or(Ok(()), |drawer| drawer.run(manager, arrays, launch))
    }

    /// Computes the values that do not depend on the particle, for every step of a run.
    pub fn share(
        &mut self,
        backend: &OpenCl,
        steps: &Range<u32>,
        inputs: &PassInputs,
        rows_per_step: usize,
    ) -> Result<()> {
        if self.shared_count == 0 && !self.indexes_series {
            return Ok(());
        }
        let (manager, (parameter_rows, parameters)) = (backend.manager(), inputs.parameters.dim());
        let filters = parameter_rows.max(rows_per_step);
        let values: Vec<f64> = inputs
            .parameters
            .iter()
            .chain(&inputs.series)
            .copied()
            .collect();
        self.inputs.send(manager, &values)?;
        self.shared
            .reserve(manager, steps.len() * filters * self.shared_count)?;
        let shapes = InputShapes {
            parameter_rows: parameter_rows as u32,
            parameters: parameters as u32,
            rows_per_step: rows_per_step as u32,
            series_width: inputs.series.ncols() as u32,
            first_step: steps.start,
            ..InputShapes::default()
        };
        self.shapes = shapes;
        let items = steps.len() * filters;
        (self.share_pacer).run(items.div_ceil(GROUP_SIZE), 1, |groups| {
            let range = items_of(groups, items);
            let shapes = InputShapes {
                first_item: range.start as u64,
                end_item: range.end as u64,
                ..shapes
            };
            let arguments = (&self.inputs, &self.tables, &self.shared, Plain(shapes));
            self.share_values.set_args(0, arguments)?;
            launch_items(&self.share_values, range.len())
        })
    }

    /// As [`Self::share`] for one step and filter, without inputs.
    pub fn share_zeros(&mut self, backend: &OpenCl) -> Result<()> {
        self.shared.reserve(backend.manager(), self.shared_count)?;
        self.shared.fill(0.0)?;
        self.shapes = InputShapes::default();
        let no_steps = InputShapes {
            parameter_rows: 1,
            ..InputShapes::default()
        };
        let arguments = (&self.shared, &self.tables, &self.shared, Plain(no_steps));
        self.share_values.set_args(0, arguments)?;
        launch_items(&self.share_values, 1)
    }

    /// Whether the map's own kernel can do all of the pass, given that the weights are up to date.
    pub fn needs_map_alone(&self, pass: &Pass, request: &Request) -> bool {
        let counts =
            (pass.map_program()).is_some_and(|program| program.outputs().accepted.is_some());
        self.map_items.is_some()
            && (request.filters == 1 || !counts)
            && pass.resample.is_none()
            && !pass.weighs()
            && pass.reduce.is_none()
    }

    /// Queues the pass, and makes what it writes the current arrays. It gives the launch of the last
    /// step, whose tiles are left to combine.
    pub fn launch(
        &mut self,
        arrays: &mut Arrays,
        pass: &Pass,
        is_map_alone: bool,
        (reports, store): (&Numbers, Option<&Numbers>),
        all: Launch,
    ) -> Result<Launch> {
        let resample = pass.resample;
        let launches = if self.chains { all.steps } else { 1 };
        for later in 0..launches {
            let mut launch = all.after(later).reading(self.shapes);
            launch.report = all.after(later.saturating_sub(1)).report;
            if later + 1 < launches {
                launch.keeps_log_weights =
                    u32::from(!resample.is_some_and(|resample| resample.is_certain()));
            }
            let kinds = [resample.is_some(), is_map_alone, later > 0];
            self.launch_once(arrays, kinds, reports, store, launch)?;
        }
        Ok(all.after(launches - 1))
    }

    fn launch_once(
        &mut self,
        arrays: &mut Arrays,
        [resamples, is_map_alone, follows]: [bool; 3],
        reports: &Numbers,
        store: Option<&Numbers>,
        launch: Launch,
    ) -> Result<()> {
        if follows {
            arrays.tile_nodes.swap(0, 1);
            arrays.tile_moments.swap(0, 1);
        }
        if resamples {
            arrays.state.swap(0, 1);
        }
        if !is_map_alone {
            arrays.cumulative.swap(0, 1);
        }
        let set_common = |kernel: &mut Kernel| {
            kernel.set_arg(0, &arrays.state[usize::from(resamples)])?;
            kernel.set_arg(1, &arrays.state[0])?;
            kernel.set_arg(2, &arrays.cumulative[1])?;
            kernel.set_arg(3, &arrays.cumulative[0])?;
            kernel.set_arg(4, &arrays.log_weights)?;
            kernel.set_arg(5, &arrays.scratch)?;
            kernel.set_arg(6, &arrays.ancestors)?;
            kernel.set_arg(7, &arrays.keys)?;
            kernel.set_arg(8, &self.shared)?;
            kernel.set_arg(9, &self.tables)?;
            kernel.set_arg(10, &arrays.roots)?;
            kernel.set_arg(11, &arrays.spans)?;
            kernel.set_arg(12, &self.inputs)?;
            // Without a store, the launch gives it no pages and any buffer serves.
            kernel.set_arg(13, store.unwrap_or(&arrays.scratch))
        };
        if let Some(spreader) = &mut self.spreader {
            set_common(&mut spreader.kernel)?;
            spreader.kernel.set_arg(LAUNCH_PARAMETER, &Plain(launch))?;
            spreader.run(COMMON_PARAMETERS)?;
        }
        if let Some((kernel, pacer)) = &mut self.map_items {
            let terms = self
                .spreader
                .as_ref()
                .map_or(reports, |spreader| &spreader.terms);
            set_common(kernel)?;
            kernel.set_arg(LAUNCH_PARAMETER, &Plain(launch))?;
            let all = launch.filters as usize * launch.stride as usize;
            pacer.run(all.div_ceil(GROUP_SIZE), 1, |groups| {
                let Range { start: first, end } = items_of(groups, all);
                kernel.set_args(
                    COMMON_PARAMETERS,
                    (
                        reports,
                        terms,
                        u32::from(is_map_alone),
                        first as u64,
                        end as u64,
                    ),
                )?;
                launch_items(kernel, end - first)
            })?;
        }
        if is_map_alone {
            return Ok(());
        }
        let kernel = &mut self.kernel;
        set_common(kernel)?;
        match self.is_whole {
            true => {
                let drawn = self.drawer.as_ref().and_then(|drawer| drawer.drawn(launch));
                let arguments = (
                    reports,
                    drawn.unwrap_or(reports),
                    u32::from(drawn.is_some()),
                );
                kernel.set_args(COMMON_PARAMETERS, arguments)?;
            }
            false => kernel.set_args(
                COMMON_PARAMETERS,
                (
                    &arrays.first_feeders,
                    &arrays.tile_nodes[1],
                    &arrays.tile_moments[1],
                    &arrays.tile_nodes[0],
                    &arrays.tile_moments[0],
                    reports,
                    u32::from(follows),
                ),
            )?,
        }
        let reporters = u32::from(follows) * launch.filters * launch.summaries;
        let groups = launch.all_tiles() + reporters as usize;
        let steps = if self.is_whole { launch.steps } else { 1 };
        (self.pacer).run(groups, steps as usize, |groups| {
            launch_range(kernel, (LAUNCH_PARAMETER, launch), groups, self.group_size)
        })
    }
}
