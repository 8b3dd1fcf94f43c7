//! A kernel, its arguments and its launch.

use std::time::Instant;
use std::{fmt, ptr, sync::Arc};

use opencl3::error_codes::{CL_INVALID_ARG_SIZE, CL_INVALID_WORK_GROUP_SIZE};
use opencl3::kernel::set_kernel_arg;
use smc_core::{Error, Result};

use super::argument::{Argument, Content};
use super::handle::{Handle, check, driver};
use super::{
    ClError, Id, KernelArg, KernelArgs, KernelInfo, KernelParameter, LaunchLimits, ParameterKind,
    WorkSize,
};
use super::{buffer::Memory, query::QuerySubject, queue::Queue};

/// PoCL allows larger groups, but can overflow its stack on them.
const LARGEST_SUGGESTED_GROUP: usize = 1024;

/// What a parameter is set to.
#[derive(Clone)]
enum Binding {
    Unset,
    /// The driver does not keep an argument's memory alive, so we do.
    Buffer(Arc<Memory>),
    Local(usize),
    Value,
}

/// One kernel of a [`Program`](crate::Program), with the arguments of its next launch.
///
/// It keeps a buffer's memory alive for as long as that buffer is one of its arguments.
pub struct Kernel {
    handle: Handle,
    queue: Arc<Queue>,
    name: String,
    parameters: Vec<KernelParameter>,
    bindings: Vec<Binding>,
    /// Taken before any argument is set, so its local memory is what the body declares.
    info: KernelInfo,
}

impl Kernel {
    pub(super) fn new(
        handle: Handle,
        queue: &Arc<Queue>,
        name: &str,
        parameters: &[KernelParameter],
    ) -> Result<Self> {
        let (kernel, device) = (Id(handle.get()), queue.device.id());
        Ok(Self {
            handle,
            queue: Arc::clone(queue),
            name: name.to_owned(),
            parameters: parameters.to_vec(),
            bindings: vec![Binding::Unset; parameters.len()],
            info: KernelInfo::query(QuerySubject::WorkGroup { kernel, device })?,
        })
    }

    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[KernelParameter] {
        &self.parameters
    }

    /// The largest work-group in which the device can run this kernel.
    pub fn max_work_group_size(&self) -> usize {
        self.info
            .work_group_size
            .min(self.queue.device.max_work_items())
    }

    /// The size that the source demands with `reqd_work_group_size`, if it does.
    pub fn required_work_group_size(&self) -> Option<usize> {
        let required = self.info.compile_work_group_size.first();
        required.copied().filter(|&size| size > 0)
    }

    /// What the driver says of it.
    pub fn info(&self) -> &KernelInfo {
        &self.info
    }

    /// The work-group sizes that suit it.
    pub fn launch_limits(&self) -> LaunchLimits {
        match self.required_work_group_size() {
            Some(size) => LaunchLimits::new(size, size),
            None => LaunchLimits::new(
                self.info.preferred_work_group_size_multiple,
                self.max_work_group_size().min(LARGEST_SUGGESTED_GROUP),
            ),
        }
    }

    /// The quickest of the [candidates](LaunchLimits::candidates) for `items` work-items.
    ///
    /// `launch` must enqueue this kernel with the sizes that it is given. It is called four times
    /// for each candidate, so give the kernel scratch data.
    pub fn tune(
        &mut self,
        items: usize,
        mut launch: impl FnMut(&mut Self, WorkSize) -> Result<()>,
    ) -> Result<WorkSize> {
        self.queue.finish()?;
        self.launch_limits().fastest(items, |size| {
            let start = Instant::now();
            launch(self, size)?;
            self.queue.finish()?;
            Ok(start.elapsed())
        })
    }

    /// Sets one argument, for every later launch. Launches already queued keep the old one.
    pub fn set_arg(&mut self, index: usize, argument: &impl KernelArg) -> Result<()> {
        let argument = argument.argument();
        self.check_argument(index, &argument)?;
        self.bind(index, &argument)
    }

    /// Sets the arguments from `offset` on. The tuple must reach the last parameter exactly.
    pub fn set_args(&mut self, offset: usize, arguments: impl KernelArgs) -> Result<()> {
        let arguments = arguments.arguments();
        let arguments = arguments.as_ref();
        if offset.checked_add(arguments.len()) != Some(self.parameters.len()) {
            return Err(self.refusal(format_args!(
                "it takes {} arguments ({}), but was given {} after the first {offset}",
                self.parameters.len(),
                self.signature(),
                arguments.len(),
            )));
        }
        for (index, argument) in (offset..).zip(arguments) {
            self.check_argument(index, argument)?;
        }
        (offset..)
            .zip(arguments)
            .try_for_each(|(index, argument)| self.bind(index, argument))
    }

    /// Queues `global` work-items in groups of `local`, and returns without waiting.
    ///
    /// `local` must divide `global`. No work-items is no work.
    ///
    /// # Safety
    /// OpenCL C is not checked. With these sizes and arguments the kernel must stay within its
    /// buffers, follow no null pointer, and have every work-item of a group reach each barrier.
    /// On a CPU device a kernel that does not can corrupt this process.
    pub unsafe fn enqueue(&self, global: usize, local: usize) -> Result<()> {
        self.enqueue_trusted(global, local)
    }

    /// [`Self::enqueue`] for this crate's own kernels, whose callers size their buffers.
    pub(crate) fn enqueue_trusted(&self, global: usize, local: usize) -> Result<()> {
        self.check_sizes(global, local)?;
        self.check_bindings()?;
        if global == 0 {
            return Ok(());
        }
        let _turn = self.queue.turn()?;
        let status = driver()?.clEnqueueNDRangeKernel(
            self.queue.commands.get(),
            self.handle.get(),
            1,
            ptr::null(),
            &global,
            &local,
            0,
            ptr::null(),
            ptr::null_mut(),
        );
        if status == Some(CL_INVALID_WORK_GROUP_SIZE) {
            return Err(self.refusal(format_args!(
                "it needs work-groups of {local} items, but {} allows it {}",
                self.queue.device.name(),
                self.max_work_group_size()
            )));
        }
        Ok(check("clEnqueueNDRangeKernel", status)?)
    }

    fn check_argument(&self, index: usize, argument: &Argument) -> Result<()> {
        let Some(parameter) = self.parameters.get(index) else {
            let signature = self.signature();
            return Err(self.refusal(format_args!(
                "there is no argument {index} in ({signature})"
            )));
        };
        if !argument.suits(parameter) {
            let size = match (parameter.kind, parameter.layout) {
                (ParameterKind::Value, Some(layout)) => format!("has {} bytes and ", layout.bytes),
                _ => String::new(),
            };
            return Err(self.bad_argument(
                index,
                format_args!("{size}cannot be {}", argument.rust_type),
            ));
        }
        match argument.content {
            Content::Buffer(Some(memory)) if memory.queue != self.queue => {
                Err(self.bad_argument(index, "was given a buffer of another manager"))
            }
            Content::Local(0) | Content::Value([]) => {
                Err(self.bad_argument(index, "cannot be empty"))
            }
            _ => Ok(()),
        }
    }

    fn bind(&mut self, index: usize, argument: &Argument) -> Result<()> {
        let object;
        let (size, value, binding) = match argument.content {
            Content::Buffer(memory) => {
                if let (Some(new), Binding::Buffer(old)) = (memory, &self.bindings[index])
                    && new.object() == old.object()
                {
                    return Ok(());
                }
                object = memory.map_or(ptr::null_mut(), |memory| memory.object());
                let binding = memory.cloned().map_or(Binding::Value, Binding::Buffer);
                (size_of_val(&object), (&raw const object).cast(), binding)
            }
            Content::Local(bytes) => (bytes, ptr::null(), Binding::Local(bytes)),
            Content::Value(bytes) => (bytes.len(), bytes.as_ptr().cast(), Binding::Value),
        };
        // SAFETY: `value` is null for local memory, and otherwise points at `size` bytes that the
        // driver copies. `check_argument` has seen that the driver takes them for a memory
        // object only if they are one, and `&mut self` keeps other threads out.
        match unsafe { set_kernel_arg(self.handle.get(), index as u32, size, value) } {
            Ok(()) => {
                self.bindings[index] = binding;
                Ok(())
            }
            Err(CL_INVALID_ARG_SIZE) => Err(self.bad_argument(
                index,
                format_args!("cannot be {}, of {size} bytes", argument.rust_type),
            )),
            Err(code) => Err(ClError::call("clSetKernelArg", code).into()),
        }
    }

    fn check_sizes(&self, global: usize, local: usize) -> Result<()> {
        // A kernel may run at its required size even where the driver's estimate is lower.
        let (least, most) = match self.required_work_group_size() {
            Some(required) => (required, required),
            None => (1, self.max_work_group_size()),
        };
        if !(least..=most).contains(&local) {
            return Err(self.refusal(format_args!(
                "its work-group size must be in {least}..={most}, not {local}"
            )));
        }
        if !global.is_multiple_of(local) {
            return Err(self.refusal(format_args!(
                "{global} work-items do not divide into groups of {local}"
            )));
        }
        Ok(())
    }

    fn check_bindings(&self) -> Result<()> {
        let mut needed = self.info.local_mem_size;
        for (index, binding) in self.bindings.iter().enumerate() {
            match binding {
                Binding::Unset => return Err(self.bad_argument(index, "is not set")),
                Binding::Local(bytes) => needed = needed.saturating_add(*bytes as u64),
                Binding::Buffer(_) | Binding::Value => {}
            }
        }
        let available = self.queue.device.local_memory();
        if needed > available {
            return Err(self.refusal(format_args!(
                "it needs {needed} bytes of local memory, but the device has {available}"
            )));
        }
        Ok(())
    }

    fn signature(&self) -> String {
        let parameters: Vec<_> = self.parameters.iter().map(ToString::to_string).collect();
        parameters.join(", ")
    }

    fn bad_argument(&self, index: usize, fault: impl fmt::Display) -> Error {
        let parameter = &self.parameters[index];
        self.refusal(format_args!("argument {index} (`{parameter}`) {fault}"))
    }

    #[cold]
    fn refusal(&self, reason: fmt::Arguments) -> Error {
        let (kernel, reason) = (self.name.clone(), reason.to_string());
        ClError::Kernel { kernel, reason }.into()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel {}({})", self.name, self.signature())
    }
}
