//! The device memory of particles that are the user's own structs.

use std::ops::Range;

use smc_core::backend::{Request, check_count};
use smc_core::{Backend, Ensemble, Error, Result, memory};

use crate::backend::{ClPopulation, check_memory, launch_items};
use crate::{Buffer, Kernel, Manager, OpenCl, Program};

/// Added to the user's source, to ask the device for the struct's size.
pub(super) const SIZE_KERNEL: &str = "smc_struct_size";
const LARGEST_STRUCT: usize = 1 << 20;

pub(super) struct Structs {
    /// The first is current. Resampling reads one and writes the other.
    pub buffers: [Buffer<u8>; 2],
    name: String,
    bytes: usize,
    request: Request,
    gather: Kernel,
}

/// The widest type that a struct of this size is a whole number of, with its size.
fn word_for(bytes: usize) -> (&'static str, usize) {
    let words = [("uint4", 16), ("uint2", 8), ("uint", 4)];
    let fitting = words.into_iter().find(|word| bytes.is_multiple_of(word.1));
    fitting.unwrap_or(("uchar", 1))
}

impl Structs {
    pub fn new(backend: &OpenCl, request: &Request, name: &str, bytes: usize) -> Result<Self> {
        let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
        if !is_identifier {
            let reason = format!("{name:?} is not one identifier; give the struct a typedef");
            return Err(Error::setting("struct name", reason));
        }
        check_count("size of the struct", bytes, 1, LARGEST_STRUCT)?;
        request.check()?;
        let manager = backend.manager();
        manager.device().require(backend.precision())?;
        let length = request.filters as u128 * request.stride() as u128 * bytes as u128;
        check_memory(backend, request, 2 * length)?;

        let buffer = || manager.buffer(length as usize);
        let buffers = [buffer()?, buffer()?];
        buffers[0].fill(0)?;
        let (word, _) = word_for(bytes);
        let source = format!("#define WORD {word}\n{}", smc_kernels::STRUCTS);
        Ok(Self {
            buffers,
            name: name.to_owned(),
            bytes,
            request: *request,
            gather: backend.build_ours(&source)?.kernel("gather_structs")?,
        })
    }

    pub fn check_size(&self, manager: &Manager, program: &Program) -> Result<()> {
        let (mut kernel, size) = (program.kernel(SIZE_KERNEL)?, manager.buffer::<u64>(1)?);
        kernel.set_args(0, (&size,))?;
        kernel.enqueue_trusted(1, 1)?;
        let (name, ours, theirs) = (&self.name, self.bytes, size.read(..)?[0]);
        if ours as u64 == theirs {
            return Ok(());
        }
        let reason = format!("`{name}` has {theirs} bytes on the device, but {ours} in Rust");
        Err(Error::setting("struct", reason))
    }

    pub fn follow_ancestors(&mut self, ensemble: &mut Ensemble) -> Result<()> {
        let (word, request) = (word_for(self.bytes).1, &self.request);
        let all_words = self.buffers[0].len() / word;
        let arguments = (
            &self.buffers[0],
            &self.buffers[1],
            &ensemble.population::<ClPopulation>()?.arrays.ancestors,
            (self.bytes / word) as u32,
            request.particles as u32,
            request.stride() as u32,
            all_words as u64,
        );
        self.gather.set_args(0, arguments)?;
        launch_items(&self.gather, all_words)?;
        self.buffers.swap(0, 1);
        Ok(())
    }

    fn range_of(&self, filter: usize) -> Range<usize> {
        let start = filter * self.request.stride();
        start * self.bytes..(start + self.request.particles) * self.bytes
    }

    pub fn read(&self, filter: usize) -> Result<Vec<u8>> {
        let range = self.range_of(filter);
        memory::check_host(2 * range.len() as u128)?;
        self.buffers[0].read(range)
    }

    pub fn write(&self, filter: usize, bytes: &[u8]) -> Result<()> {
        let range = self.range_of(filter);
        if bytes.len() != range.len() {
            let (found, particles) = (bytes.len() / self.bytes, self.request.particles);
            let reason = format!("there are {found} for {particles} particles");
            return Err(Error::setting("states", reason));
        }
        self.buffers[0].write(range.start, bytes)
    }
}
