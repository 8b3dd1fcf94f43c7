//! The CPU backend's settings.

use std::error::Error as _;
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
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
    fallback_reason: Option<Arc<str>>,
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
            fallback_reason: None,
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
        let pool = pool.map_err(|error| cannot_start(&error))?;
        // Each thread takes its heap as it starts, and memory checks must see that.
        pool.broadcast(|_| ());
        self.pool = Some(Arc::new(pool));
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
        let in_pool = self.pool.as_deref().map(ThreadPool::current_num_threads);
        in_pool.unwrap_or_else(rayon::current_num_threads)
    }

    /// The same backend, whose results say why it stands in for a GPU.
    #[doc(hidden)]
    pub fn as_fallback(&self, reason: &str) -> Self {
        Self {
            fallback_reason: Some(reason.into()),
            ..self.clone()
        }
    }

    /// Starts rayon's own pool if that is the one in use. Rayon would panic if it could not.
    #[doc(hidden)]
    pub fn start_threads(&self) -> Result<()> {
        static FAILURE: OnceLock<Option<ThreadPoolBuildError>> = OnceLock::new();
        if self.pool.is_some() || rayon::current_thread_index().is_some() {
            return Ok(());
        }
        // An error without a source says only that the pool is there already.
        let start = || ThreadPoolBuilder::new().build_global().err();
        match FAILURE.get_or_init(|| start().filter(|error| error.source().is_some())) {
            Some(error) => Err(cannot_start(error)),
            None => Ok(()),
        }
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
        let mut info = BackendInfo::new(name, self.precision, true);
        info.fallback_reason = self.fallback_reason.as_deref().map(str::to_owned);
        info
    }
}

fn cannot_start(error: &ThreadPoolBuildError) -> Error {
    let message = format!(
        "the threads cannot be started: {error}; ask for fewer, or raise the limit on memory or \
         processes (`ulimit`)"
    );
    Error::Backend(message.into())
}

impl Backend for Cpu {
    fn precision(&self) -> Precision {
        self.precision
    }

    fn host_threads(&self) -> Option<usize> {
        Some(self.threads())
    }

    fn concurrent(&self) -> Result<Option<Box<dyn Backend>>> {
        Ok(Some(Box::new(self.clone())))
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        Ok(match self.precision {
            Precision::F32 => Box::new(CpuPopulation::<f32>::new(self, request)?),
            Precision::F64 => Box::new(CpuPopulation::<f64>::new(self, request)?),
        })
    }
}
