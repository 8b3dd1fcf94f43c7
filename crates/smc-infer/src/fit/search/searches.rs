//! What IF2 and the optimiser have in common.

use smc_core::Result;
use smc_engine::checkpoint::schema;
use smc_engine::{CheckpointWriter, stored_as};

use crate::fit::likelihood::Likelihood;
use crate::fit::maximum::SearchTrace;
use crate::fit::settings::FitSettings;
use crate::fit::unknowns::Point;

/// How long some searches go on, and what they may move.
#[derive(Clone, Copy)]
pub(in crate::fit) struct Plan {
    /// IF2's passes in each round. The optimiser may begin afresh as often as there are passes in all.
    pub passes: usize,
    pub rounds: usize,
    /// The unknown that each search keeps at its starting value.
    pub held: Option<usize>,
}

impl Plan {
    pub fn of(settings: &FitSettings) -> Self {
        Self {
            passes: settings.iteration_count(),
            rounds: settings.round_count(),
            held: None,
        }
    }
}

/// Where a search has got to.
#[derive(Clone)]
pub(in crate::fit) struct SearchEnd {
    pub point: Point,
    /// For each coordinate, the sd of the steps with which a search from near here should start.
    pub step_sd: Vec<f64>,
    /// For each coordinate, whether the search had stopped moving in it.
    pub is_settled: Vec<bool>,
    pub trace: SearchTrace,
}

stored_as!(SearchEnd => schema::fit::SearchEnd { point, step_sd, is_settled, trace });

/// Searches that run side by side.
pub(in crate::fit) trait Searches {
    /// Does a short piece of the work.
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()>;

    /// The steps done, and the steps in all.
    fn steps(&self) -> [usize; 2];

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()>;

    /// In the order of their starts, unless a round has replaced some.
    fn ends(&self) -> Vec<SearchEnd>;
}
