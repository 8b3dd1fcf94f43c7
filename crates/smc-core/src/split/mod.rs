//! One backend made of several, in one process or on many ranks.
//!
//! Each member holds a *share* of a population: whole filters, or if those are too few, a part of
//! one. Every rank runs the whole algorithm, and gets the same reports.

mod layout;
mod link;
mod offspring;
mod parts;
mod points;
mod population;
mod shipping;
mod store;

use std::sync::Arc;

use crate::backend::{Crew, Population, Request};
use crate::{Backend, Precision, Result};
use population::SplitPopulation;

#[derive(Clone)]
pub struct Split {
    members: Vec<Arc<dyn Backend>>,
    crew: Arc<dyn Crew>,
}

impl Split {
    /// Takes this rank's members: at least one, and all of one precision.
    pub fn new(members: Vec<Arc<dyn Backend>>, crew: Arc<dyn Crew>) -> Self {
        Self { members, crew }
    }
}

impl Backend for Split {
    fn precision(&self) -> Precision {
        self.members[0].precision()
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        Ok(Box::new(SplitPopulation::new(self, request)?))
    }

    fn crew(&self) -> Arc<dyn Crew> {
        Arc::clone(&self.crew)
    }
}
