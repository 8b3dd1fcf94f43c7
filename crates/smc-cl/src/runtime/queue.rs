//! The context and in-order queue that a manager shares with all that it makes.

use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use opencl3::command_queue::{create_command_queue, finish, flush, release_command_queue};
use opencl3::context::context::{CL_CONTEXT_PLATFORM, create_context, release_context};

use super::{ClError, During, handle::Handle, spares::Spares};
use crate::{Device, DeviceKind};

#[derive(Debug)]
pub(super) struct Queue {
    // Declared first, so that they are released before their context.
    spares: Mutex<Spares<Handle>>,
    pub commands: Handle,
    pub context: Arc<Handle>,
    pub device: Device,
    /// What queued writes may still be reading.
    pub sent: Mutex<Vec<Vec<u8>>>,
}

impl Queue {
    pub fn new(device: &Device) -> Result<Self, ClError> {
        let id = device.id().0;
        let properties = [CL_CONTEXT_PLATFORM, device.platform_id().0 as isize, 0];
        let context = create_context(&[id], properties.as_ptr(), None, ptr::null_mut())
            .during("clCreateContext")?;
        // SAFETY: the context is new, so its one reference is ours.
        let context = unsafe { Handle::new(context, release_context) };
        Self::in_context(Arc::new(context), device)
    }

    /// Another queue of the same context, whose commands may overlap with this one's.
    pub fn sibling(&self) -> Result<Self, ClError> {
        Self::in_context(Arc::clone(&self.context), &self.device)
    }

    fn in_context(context: Arc<Handle>, device: &Device) -> Result<Self, ClError> {
        let id = device.id().0;
        // SAFETY: the context holds the device, and the new queue's one reference is ours.
        let commands = unsafe {
            let queue =
                create_command_queue(context.get(), id, 0).during("clCreateCommandQueue")?;
            Handle::new(queue, release_command_queue)
        };
        Ok(Self {
            spares: Mutex::new(Spares::new(device.global_memory())),
            commands,
            context,
            device: device.clone(),
            sent: Mutex::default(),
        })
    }

    /// The queue is in order, so a new owner's work follows all of the last one's.
    pub fn spares(&self) -> MutexGuard<'_, Spares<Handle>> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// To be held while a kernel is queued. PoCL can abort when two queues run one kernel at
    /// different sizes, so its queues, which share the same cores anyway, take turns.
    pub fn turn(self: &Arc<Self>) -> Result<Option<MutexGuard<'static, Weak<Self>>>, ClError> {
        static LAST: Mutex<Weak<Queue>> = Mutex::new(Weak::new());
        if !self.device.is_pocl() || self.device.kind() != DeviceKind::Cpu {
            return Ok(None);
        }
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        let previous = std::mem::replace(&mut *last, Arc::downgrade(self)).upgrade();
        if let Some(other) = previous.filter(|previous| previous != self) {
            other.finish()?;
        }
        Ok(Some(last))
    }

    pub fn flush(&self) -> Result<(), ClError> {
        flush(self.commands.get()).during("clFlush")
    }

    pub fn finish(&self) -> Result<(), ClError> {
        finish(self.commands.get()).during("clFinish")
    }
}

/// A handle is held for as long as its queue lives, so no other queue has it.
impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        self.commands.get() == other.commands.get()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A driver that is still working when the process exits can crash it.
        let _ = self.finish();
    }
}
