//! What each method of fitting must do.

use smc_core::Result;
use smc_engine::CheckpointWriter;

use super::likelihood::Likelihood;
use super::result::Fit;

/// One method under way.
pub(super) trait FitState {
    /// Does a short piece of the work.
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()>;

    /// The steps done, and the steps in all.
    fn steps(&self) -> [usize; 2];

    /// Writes all that it needs to go on, and changes none of it.
    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()>;

    /// The result of the steps so far.
    fn finish(self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit>;
}
