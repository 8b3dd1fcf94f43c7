//! An open device: where buffers and programs come from.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use opencl3::program::unload_platform_compiler;
use smc_core::Result;

use super::{Buffer, ContextInfo, During, Id, Program, ProgramCache};
use super::{query::QuerySubject, queue::Queue};
use crate::Device;

/// Locked while its program is built, so that other builds go on and the same one waits.
type ProgramSlot = Arc<Mutex<Option<Program>>>;

/// A context, an in-order queue and the programs built for one device.
///
/// Clones share all three, and may be used from several threads at once. Commands run in the
/// order in which they were queued.
#[derive(Clone)]
pub struct Manager {
    queue: Arc<Queue>,
    /// The queue that the built programs keep alive.
    first_queue: Arc<Queue>,
    cache: Option<ProgramCache>,
    programs: Arc<Mutex<HashMap<(String, String), ProgramSlot>>>,
}

impl Manager {
    /// Opens `device`, keeping its programs in the [user's cache](ProgramCache::user) if there is one.
    pub fn new(device: &Device) -> Result<Self> {
        Self::with_cache(device, ProgramCache::user().ok())
    }

    /// Opens `device`, keeping its programs in `cache`, or nowhere on disk.
    pub fn with_cache(device: &Device, cache: Option<ProgramCache>) -> Result<Self> {
        let queue = Arc::new(Queue::new(device)?);
        Ok(Self {
            cache,
            first_queue: Arc::clone(&queue),
            queue,
            programs: Arc::default(),
        })
    }

    /// One that shares the built programs, but neither the queue nor any buffer.
    pub(crate) fn with_own_queue(&self) -> Result<Self> {
        Ok(Self {
            queue: Arc::new(self.queue.sibling()?),
            ..self.clone()
        })
    }

    /// The device that was opened.
    pub fn device(&self) -> &Device {
        &self.queue.device
    }

    /// A buffer of `len` elements, whose values are unspecified until written.
    ///
    /// More than [`Device::largest_allocation`] is refused. Drivers allocate lazily, so check
    /// the sum of all buffers against [`Device::global_memory`] first.
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(&self.queue, len)
    }

    /// A buffer holding a copy of `values`. It does not wait for the queue.
    pub fn buffer_from<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        Buffer::from_slice(&self.queue, values)
    }

    /// Compiles OpenCL C with the given compiler options, once for each manager.
    ///
    /// The binary comes from the disk cache if it is there, and otherwise goes there. A cache that
    /// cannot be read or written costs time, but is no error.
    pub fn build(&self, source: &str, options: &str) -> Result<Program> {
        let key = (source.to_owned(), options.to_owned());
        let slot = Arc::clone(lock(&self.programs).entry(key).or_default());
        let mut slot = lock(&slot);
        if let Some(program) = &*slot {
            return Ok(program.on(&self.queue));
        }
        let program = self.load_or_compile(source, options)?;
        Ok(slot.insert(program).on(&self.queue))
    }

    /// The source of every program that has been asked for, generated ones included, in
    /// alphabetical order.
    pub fn sources(&self) -> Vec<String> {
        let programs = lock(&self.programs);
        let sources: BTreeSet<_> = programs.keys().map(|(source, _)| source.clone()).collect();
        sources.into_iter().collect()
    }

    fn load_or_compile(&self, source: &str, options: &str) -> Result<Program> {
        super::room::check_for_compiler(0)?;
        let entry =
            (self.cache.as_ref()).and_then(|cache| cache.entry(self.device(), source, options));
        let Some(entry) = entry else {
            return Program::from_source(&self.first_queue, source, options);
        };
        if let Some(binary) = entry.load()
            && let Ok(program) = Program::from_binary(&self.first_queue, binary, options)
        {
            return Ok(program);
        }
        let program = Program::from_source(&self.first_queue, source, options)?;
        if entry.is_writable()
            && let Some(binary) = program.binary()
        {
            let _ = entry.store(&binary);
        }
        Ok(program)
    }

    /// Lets the driver free its compiler's memory. A later build loads it again.
    pub fn unload_compiler(&self) -> Result<()> {
        // SAFETY: the driver listed this platform, and platforms last as long as the process.
        let status = unsafe { unload_platform_compiler(self.device().platform_id().0) };
        Ok(status.during("clUnloadPlatformCompiler")?)
    }

    /// What the driver says of the context.
    pub fn context_info(&self) -> Result<ContextInfo> {
        Ok(ContextInfo::query(QuerySubject::Context(Id(self
            .queue
            .context
            .get())))?)
    }

    /// Starts the queued commands without waiting for them.
    pub fn flush(&self) -> Result<()> {
        Ok(self.queue.flush()?)
    }

    /// Waits for every queued command.
    pub fn finish(&self) -> Result<()> {
        Ok(self.queue.finish()?)
    }
}

/// The guarded values are whole at every moment, so a panic elsewhere cannot spoil them.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Manager").field(self.device()).finish()
    }
}
