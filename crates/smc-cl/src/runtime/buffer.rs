//! Typed device memory.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, PoisonError};
use std::{fmt, ptr};

use bytemuck::Pod;
use opencl3::memory::{
    CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, create_buffer,
    release_mem_object,
};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_bool};
use smc_core::memory::Reservation;
use smc_core::{Error, Result};

use super::handle::{Handle, check, driver};
use super::{During, queue::Queue};
use crate::DeviceKind;

/// The longest pattern, in bytes, that `clEnqueueFillBuffer` takes.
const LONGEST_PATTERN: usize = 128;
/// The bytes in a write that does not wait, and how many such copies the host holds at once.
const LONGEST_SEND: usize = 1 << 16;
const MOST_SENDS: usize = 256;

/// An allocation, shared by its buffer and the kernels that have it as an argument.
#[derive(Debug)]
pub struct Memory {
    /// None only as it drops.
    handle: Option<Handle>,
    bytes: u64,
    pub(super) queue: Arc<Queue>,
    /// On a CPU device.
    _reservation: Option<Reservation>,
}

impl Memory {
    pub(super) fn object(&self) -> *mut c_void {
        self.handle.as_ref().map_or(ptr::null_mut(), Handle::get)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take() {
            self.queue.spares().give(self.bytes, handle);
        }
    }
}

/// An array of `T` on a device, made by a [`Manager`](crate::Manager).
///
/// Offsets count elements. Every operation takes its turn in the manager's queue, which is why
/// writing needs no `&mut`.
pub struct Buffer<T> {
    pub(super) memory: Arc<Memory>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(super) fn new(queue: &Arc<Queue>, len: usize) -> Result<Self> {
        Self::create(queue, len, &[])
    }

    pub(super) fn from_slice(queue: &Arc<Queue>, values: &[T]) -> Result<Self> {
        Self::create(queue, values.len(), values)
    }

    /// `values` is empty or has `len` elements.
    fn create(queue: &Arc<Queue>, len: usize, values: &[T]) -> Result<Self> {
        const { assert!(size_of::<T>() > 0, "a buffer's elements must have a size") };
        // OpenCL has no empty buffers.
        let bytes = len.max(1) as u128 * size_of::<T>() as u128;
        let limit = u128::from(queue.device.largest_allocation()).min(isize::MAX as u128);
        let place = format!("one buffer on {}", queue.device.name());
        Error::check_memory(&place, bytes, limit)?;

        let is_on_host = queue.device.kind() == DeviceKind::Cpu;
        let reservation = is_on_host.then(|| Reservation::new(bytes)).transpose()?;

        let (mut flags, host) = match values {
            [] => (CL_MEM_READ_WRITE, ptr::null()),
            _ => (CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, values.as_ptr()),
        };
        if is_on_host {
            super::room::check_for_compiler(bytes)?;
            // PoCL would otherwise allocate at the first launch, and abort if it could not.
            flags |= CL_MEM_ALLOC_HOST_PTR;
        }
        let bytes = bytes as u64;
        let spare = values.is_empty().then(|| queue.spares().take(bytes));
        let handle = match spare.flatten() {
            Some(handle) => handle,
            // SAFETY: `host` is null or points at `bytes` bytes, which the driver only reads, before
            // it returns. The new buffer's one reference is ours.
            None => unsafe {
                let host = host.cast_mut().cast();
                let memory = create_buffer(queue.context.get(), flags, bytes as usize, host);
                Handle::new(memory.during("clCreateBuffer")?, release_mem_object)
            },
        };
        let (handle, queue) = (Some(handle), Arc::clone(queue));
        Ok(Self {
            memory: Arc::new(Memory {
                handle,
                bytes,
                queue,
                _reservation: reservation,
            }),
            len,
            element: PhantomData,
        })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Waits for the queue and returns the elements in `range`.
    pub fn read(&self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
        let range = self.within(range)?;
        let bytes = range.len() * size_of::<T>();
        let mut values = bytemuck::try_zeroed_vec::<T>(range.len()).map_err(|()| {
            Error::setting(
                "buffer range",
                format!("the host cannot spare {bytes} bytes"),
            )
        })?;
        if bytes > 0 {
            // The read blocks, so `values` outlives the driver's use of it.
            let status = driver()?.clEnqueueReadBuffer(
                self.memory.queue.commands.get(),
                self.memory.object(),
                CL_BLOCKING,
                range.start * size_of::<T>(),
                bytes,
                values.as_mut_ptr().cast(),
                0,
                ptr::null(),
                ptr::null_mut(),
            );
            check("clEnqueueReadBuffer", status)?;
        }
        Ok(values)
    }

    /// Waits for the queue and overwrites the elements from `start` on with `values`.
    pub fn write(&self, start: usize, values: &[T]) -> Result<()> {
        let range = self.within(start..start.saturating_add(values.len()))?;
        if range.is_empty() {
            return Ok(());
        }
        // SAFETY: the write blocks.
        unsafe { self.enqueue_write(start, bytemuck::cast_slice(values), CL_BLOCKING) }
    }

    /// As [`write`](Self::write) at the start, but a few numbers do not wait for the queue.
    pub(crate) fn send(&self, values: &[T]) -> Result<()> {
        if !(1..=LONGEST_SEND).contains(&size_of_val(values)) {
            return self.write(0, values);
        }
        self.within(..values.len())?;
        let queue = &self.memory.queue;
        let mut sent = queue.sent.lock().unwrap_or_else(PoisonError::into_inner);
        if sent.len() == MOST_SENDS {
            queue.finish()?;
            sent.clear();
        }
        let bytes = sent.push_mut(bytemuck::cast_slice(values).to_vec());
        // SAFETY: the queue frees the copy only after it has finished, here or as it drops.
        unsafe { self.enqueue_write(0, bytes, CL_NON_BLOCKING) }
    }

    /// # Safety
    ///
    /// Unless the write blocks, `bytes` must stay as they are until the queue has done it.
    unsafe fn enqueue_write(&self, start: usize, bytes: &[u8], blocks: cl_bool) -> Result<()> {
        let status = driver()?.clEnqueueWriteBuffer(
            self.memory.queue.commands.get(),
            self.memory.object(),
            blocks,
            start * size_of::<T>(),
            bytes.len(),
            bytes.as_ptr().cast(),
            0,
            ptr::null(),
            ptr::null_mut(),
        );
        Ok(check("clEnqueueWriteBuffer", status)?)
    }

    /// Queues the setting of every element to `value`.
    pub fn fill(&self, value: T) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        if !size_of::<T>().is_power_of_two() || size_of::<T>() > LONGEST_PATTERN {
            return self.fill_by_doubling(value);
        }
        // The driver copies the pattern before it returns.
        let status = driver()?.clEnqueueFillBuffer(
            self.memory.queue.commands.get(),
            self.memory.object(),
            ptr::from_ref(&value).cast(),
            size_of::<T>(),
            0,
            self.len * size_of::<T>(),
            0,
            ptr::null(),
            ptr::null_mut(),
        );
        Ok(check("clEnqueueFillBuffer", status)?)
    }

    fn fill_by_doubling(&self, value: T) -> Result<()> {
        self.copy_from(0, &Self::from_slice(&self.memory.queue, &[value])?, ..)?;
        let mut filled = 1;
        while filled < self.len {
            let count = filled.min(self.len - filled);
            self.copy_from(filled, self, ..count)?;
            filled += count;
        }
        Ok(())
    }

    /// Queues a copy of `range` of `source` over the elements from `start` on.
    ///
    /// `source` must come from the same manager. It may be this buffer if the ranges are apart.
    pub fn copy_from(
        &self,
        start: usize,
        source: &Self,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        let from = source.within(range)?;
        let to = self.within(start..start.saturating_add(from.len()))?;
        if self.memory.queue != source.memory.queue {
            return Err(Error::setting("buffer", "it belongs to another manager"));
        }
        if from.is_empty() {
            return Ok(());
        }
        let is_one_buffer = self.memory.object() == source.memory.object();
        if is_one_buffer && from.start < to.end && to.start < from.end {
            let reason = format!("{from:?} and {to:?} of one buffer overlap");
            return Err(Error::setting("buffer range", reason));
        }
        let status = driver()?.clEnqueueCopyBuffer(
            self.memory.queue.commands.get(),
            source.memory.object(),
            self.memory.object(),
            from.start * size_of::<T>(),
            to.start * size_of::<T>(),
            from.len() * size_of::<T>(),
            0,
            ptr::null(),
            ptr::null_mut(),
        );
        Ok(check("clEnqueueCopyBuffer", status)?)
    }

    /// Changes the length, keeping the first elements and making any new ones zero.
    ///
    /// The elements move to new memory, so give the buffer again to each kernel that uses it.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if len != self.len {
            let resized = Self::new(&self.memory.queue, len)?;
            if len > self.len {
                resized.fill(T::zeroed())?;
            }
            resized.copy_from(0, self, ..len.min(self.len))?;
            *self = resized;
        }
        Ok(())
    }

    fn within(&self, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start <= end && end <= self.len {
            return Ok(start..end);
        }
        let reason = format!("{start}..{end} is not within {} elements", self.len);
        Err(Error::setting("buffer range", reason))
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>[{}]", std::any::type_name::<T>(), self.len)
    }
}
