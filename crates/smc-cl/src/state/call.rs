//! One launch of a hand-written kernel over a population: its name, arguments, hooks and size.

use bytemuck::{Pod, Zeroable};
use smc_core::{Ensemble, Error, Result, Scratch};

use super::{Layout, OnDevice, StateCL};
use crate::backend::ClPopulation;
use crate::{Kernel, KernelArgs, Plain, WorkSize, min_global_size};

/// The names in `SMC_PARAMETERS` of `particle.cl`.
const OUR_PARAMETERS: [&str; 4] = ["smc_states", "smc_scratch", "smc_keys", "smc_sizes"];

/// `smc_launch` of `particle.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct HandWrittenLaunch {
    particles: u32,
    filters: u32,
    stride: u32,
    iteration: u32,
    slot: u32,
    values: u32,
}

/// A kernel's name, or a closure that gives the name for each iteration.
pub trait KernelChoice {
    /// The kernel to run at `iteration`.
    fn name(&mut self, iteration: usize) -> String;
}

impl KernelChoice for &str {
    fn name(&mut self, _: usize) -> String {
        (*self).to_owned()
    }
}

impl<F: FnMut(usize) -> S, S: Into<String>> KernelChoice for F {
    fn name(&mut self, iteration: usize) -> String {
        self(iteration).into()
    }
}

type Hook<'a, T> = Box<dyn FnMut(usize, &mut T) -> Result<()> + 'a>;

/// A hand-written kernel as a part of a sampler. Make one through its aliases:
/// [`InitializeCL`](super::InitializeCL), [`MoveCL`](super::MoveCL),
/// [`MonitorEvalCL`](super::MonitorEvalCL) and [`PathEvalCL`](super::PathEvalCL).
///
/// The kernel's parameters start with `SMC_PARAMETERS`, and it gets a work-item for each particle.
#[must_use]
pub struct KernelCall<'a, Role, L> {
    pub(super) role: Role,
    kernel: Box<dyn KernelChoice + 'a>,
    arguments: Hook<'a, Kernel>,
    before: Hook<'a, StateCL<L>>,
    after: Hook<'a, StateCL<L>>,
    group_size: Option<usize>,
}

impl<'a, Role, L: Layout> KernelCall<'a, Role, L> {
    /// How many parameters `SMC_PARAMETERS` stands for. The extra arguments start here.
    pub const ARGUMENT_OFFSET: usize = OUR_PARAMETERS.len();

    pub(super) fn with_role(role: Role, kernel: impl KernelChoice + 'a) -> Self {
        Self {
            role,
            kernel: Box::new(kernel),
            arguments: Box::new(|_, kernel| kernel.set_args(Self::ARGUMENT_OFFSET, ())),
            before: Box::new(|_, _| Ok(())),
            after: Box::new(|_, _| Ok(())),
            group_size: None,
        }
    }

    /// Gives the parameters after `SMC_PARAMETERS` a tuple, whose count and kinds are checked.
    pub fn arguments(self, arguments: impl KernelArgs + Copy + 'a) -> Self {
        self.arguments_by(move |_| arguments)
    }

    /// As [`arguments`](Self::arguments), with a tuple for each iteration.
    pub fn arguments_by<A: KernelArgs>(mut self, mut tuple: impl FnMut(usize) -> A + 'a) -> Self {
        self.arguments = Box::new(move |iteration, kernel| {
            kernel.set_args(Self::ARGUMENT_OFFSET, tuple(iteration))
        });
        self
    }

    /// Calls `hook` with the iteration and the population before each launch.
    pub fn before(mut self, hook: impl FnMut(usize, &mut StateCL<L>) -> Result<()> + 'a) -> Self {
        self.before = Box::new(hook);
        self
    }

    /// Calls `hook` once each launch, and the taking up of its weights or values, is queued.
    pub fn after(mut self, hook: impl FnMut(usize, &mut StateCL<L>) -> Result<()> + 'a) -> Self {
        self.after = Box::new(hook);
        self
    }

    /// Replaces the [preferred](crate::LaunchLimits::preferred_work_size) work-group size.
    pub fn work_group_size(mut self, size: usize) -> Self {
        self.group_size = Some(size);
        self
    }

    pub(super) fn run(
        &mut self,
        iteration: usize,
        state: &mut StateCL<L>,
        scratch: Scratch,
    ) -> Result<()> {
        (self.before)(iteration, state)?;
        let device = &mut state.device;
        let slot = match scratch {
            Scratch::Outcome { .. } => device.ensemble.next_slot()?,
            Scratch::Summaries(_) => Ensemble::MONITOR_SLOT,
        };
        let kernel = self.prepare(iteration, device, scratch, slot)?;
        let items = device.items();
        let local = match self.group_size {
            Some(size) => size,
            None => kernel.launch_limits().preferred_work_size(items)?.local,
        };
        kernel.enqueue_trusted(min_global_size(items, local)?, local)?;
        device.kernels.insert(kernel.name().to_owned(), kernel);
        device.ensemble.absorb(scratch)?;
        (self.after)(iteration, state)
    }

    /// Times the candidate sizes on a copy of the states, and keeps the quickest.
    pub(super) fn tune_for(
        &mut self,
        iteration: usize,
        state: &mut StateCL<L>,
        scratch: Scratch,
    ) -> Result<WorkSize> {
        let device = &mut state.device;
        let mut kernel = self.prepare(iteration, device, scratch, 0)?;
        let size = kernel.tune(device.items(), |kernel, size| {
            device.bind_copy_of_states(kernel)?;
            kernel.enqueue_trusted(size.global, size.local)
        })?;
        self.group_size = Some(size.local);
        Ok(size)
    }

    fn prepare(
        &mut self,
        iteration: usize,
        device: &mut OnDevice,
        scratch: Scratch,
        slot: u32,
    ) -> Result<Kernel> {
        let mut kernel = device.take_kernel(&self.kernel.name(iteration))?;
        device.bind(&mut kernel, scratch, iteration, slot)?;
        (self.arguments)(iteration, &mut kernel)?;
        Ok(kernel)
    }
}

impl OnDevice {
    fn items(&self) -> usize {
        let request = self.ensemble.request();
        request.filters * request.particles
    }

    /// Sets `SMC_PARAMETERS`, and clears the scratch columns.
    fn bind(
        &mut self,
        kernel: &mut Kernel,
        scratch: Scratch,
        iteration: usize,
        slot: u32,
    ) -> Result<()> {
        let names = kernel.parameters().iter().map(|parameter| &parameter.name);
        if !names.take(OUR_PARAMETERS.len()).eq(OUR_PARAMETERS) {
            let reason = format!(
                "the parameters of `{}` must start with SMC_PARAMETERS",
                kernel.name()
            );
            return Err(Error::setting("kernel", reason));
        }
        self.ensemble.reserve(scratch)?;
        let request = *self.ensemble.request();
        // A monitored value that the kernel leaves out must be an error, and not 0.
        let (values, unwritten) = match scratch {
            Scratch::Outcome { .. } => (0, 0.0),
            Scratch::Summaries(count) => (count as u32, f64::NAN),
        };
        let launch = HandWrittenLaunch {
            particles: request.particles as u32,
            filters: request.filters as u32,
            stride: request.stride() as u32,
            iteration: iteration as u32,
            slot,
            values,
        };
        let arrays = &self.ensemble.population::<ClPopulation>()?.arrays;
        arrays.scratch.fill(unwritten)?;
        match &self.structs {
            Some(structs) => kernel.set_arg(0, &structs.buffers[0])?,
            None => kernel.set_arg(0, &arrays.state[0])?,
        }
        kernel.set_arg(1, &arrays.scratch)?;
        kernel.set_arg(2, &arrays.keys)?;
        kernel.set_arg(3, &Plain(launch))
    }

    /// The buffer that resampling writes is spare at other times.
    fn bind_copy_of_states(&mut self, kernel: &mut Kernel) -> Result<()> {
        if let Some(structs) = &self.structs {
            let [current, spare] = &structs.buffers;
            spare.copy_from(0, current, ..)?;
            return kernel.set_arg(0, spare);
        }
        let [current, spare] = &self.ensemble.population::<ClPopulation>()?.arrays.state;
        spare.copy_from(current)?;
        kernel.set_arg(0, spare)
    }
}
