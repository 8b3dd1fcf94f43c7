//! One backend made of several, in one process or on many ranks.
//!
//! Each member holds a *share* of a population: whole filters, or if those are too few, a shard of
//! one. Every rank runs the whole algorithm, and gets the same reports.

mod exchange;
mod link;
mod member;
mod offspring;
mod partition;
mod points;
mod population;
mod sharded_filter;
mod shards;
mod shipping;
mod store;
mod sweeps;

use std::sync::Arc;

use crate::backend::{Communicator, Population, Request};
use crate::{Backend, Precision, Result};
use population::SplitPopulation;

#[derive(Clone)]
pub struct Split {
    members: Vec<Arc<dyn Backend>>,
    communicator: Arc<dyn Communicator>,
}

impl Split {
    /// Takes this rank's members: at least one, and all of one precision.
    pub fn new(members: Vec<Arc<dyn Backend>>, communicator: Arc<dyn Communicator>) -> Self {
        Self {
            members,
            communicator,
        }
    }
}

impl Backend for Split {
    fn precision(&self) -> Precision {
        self.members[0].precision()
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        Ok(Box::new(SplitPopulation::new(self, request)?))
    }

    fn communicator(&self) -> Arc<dyn Communicator> {
        Arc::clone(&self.communicator)
    }
}

/// Compiles inlined work for this processor. Otherwise each fused multiply-add is a call.
fn with_vectors<R>(work: impl FnMut() -> R) -> R {
    struct Work<F>(F);
    impl<R, F: FnMut() -> R> pulp::WithSimd for Work<F> {
        type Output = R;

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(mut self, _: S) -> R {
            (self.0)()
        }
    }
    pulp::Arch::new().dispatch(Work(work))
}
