//! The CPU backend's settings.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use smc_core::backend::{Population, Request, check_count};
use smc_core::{Backend, BackendInfo, Error, Precision, Result};

use crate::population::CpuPopulation;
use crate::simd::{Simd, SimdLevel};

const MAX_THREADS: usize = 4096;

/// Runs on this machine's cores. No setting but the precision changes any result.
#[derive(Clone, Debug)]
pub struct Cpu {
    precision: Precision,
    pub(crate) simd: Simd,
    /// None stands for rayon's own pool.
    pool: Option<Arc<ThreadPool>>,
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Cpu {
    /// All cores, the widest SIMD that they have, and f64.
    pub fn new() -> Self {
        Self {
            precision: Precision::default(),
            simd: Simd::widest(),
            pool: None,
        }
    }

    /// Chooses the format of particles, weights and arithmetic.
    pub fn with_precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
        self
    }

    /// Uses a pool of its own, of 1 to 4096 threads.
    pub fn with_threads(mut self, threads: usize) -> Result<Self> {
        check_count("number of threads", threads, 1, MAX_THREADS)?;
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        self.pool = Some(Arc::new(
            pool.map_err(|error| Error::Backend(error.into()))?,
        ));
        Ok(self)
    }

    /// Uses one of [`SimdLevel::available`].
    pub fn with_simd(mut self, level: SimdLevel) -> Result<Self> {
        let missing = || Error::setting("SIMD level", format!("this processor lacks {level}"));
        self.simd = Simd::at(level).ok_or_else(missing)?;
        Ok(self)
    }

    /// How many threads share the work.
    pub fn threads(&self) -> usize {
        let own = self.pool.as_deref().map(ThreadPool::current_num_threads);
        own.unwrap_or_else(rayon::current_num_threads)
    }

    pub(crate) fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => rayon::scope(|_| work()),
        }
    }

    pub(crate) fn info(&self) -> BackendInfo {
        let (level, threads) = (self.simd.level(), self.threads());
        let plural = if threads == 1 { "" } else { "s" };
        let name = format!("cpu ({level}, {threads} thread{plural})");
        BackendInfo::new(name, self.precision, true)
    }
}

impl Backend for Cpu {
    fn precision(&self) -> Precision {
        self.precision
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        Ok(match self.precision {
            Precision::F32 => Box::new(CpuPopulation::<f32>::new(self, request)?),
            Precision::F64 => Box::new(CpuPopulation::<f64>::new(self, request)?),
        })
    }
}
