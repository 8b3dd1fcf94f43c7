//! The standard error of SMC²'s log evidence, from the lineages of its parameter particles (Chan and
//! Lai, 2013; Lee and Whiteley, 2018).
//!
//! Each draw from the prior gives its own estimate of the evidence, through the weight that its
//! descendants end with. Uneven weights, noisy filters and moves that mix poorly all spread those apart.

use smc_core::math::ln_1p;

use super::particles::ParameterParticles;
use crate::warning::Warning;

/// With fewer effective lineages, their spread is itself too uncertain.
const FEWEST_LINEAGES: f64 = 10.0;

/// The error, or why it is withheld.
///
/// Lee and Whiteley take off what multinomial resampling alone adds to the spread. Systematic
/// resampling adds little, and it is left in, which errs on the safe side.
pub(super) fn standard_error(cloud: &ParameterParticles, has_lagged: bool) -> Result<f64, Warning> {
    let reason = match cloud.effective_lineages() {
        None => "the checkpoint does not hold the parameter particles' lineages; begin afresh"
            .to_owned(),
        Some(_) if has_lagged => {
            "the parameter particles lagged behind the data; use more".to_owned()
        }
        Some(lineages) if lineages < FEWEST_LINEAGES => format!(
            "it rests on the descendants of about {lineages:.0} of the draws from the prior; use more \
             parameter particles"
        ),
        Some(lineages) => return Ok((-ln_1p(-1.0 / lineages)).sqrt()),
    };
    Err(Warning::NoEvidenceError { reason })
}
