//! The evidence of a posterior that Markov chains have drawn.

use smc_core::Result;

use super::importance::{Proposal, WeightedPoints, points_of, tune_particles};
use super::likelihood::Likelihood;
use super::method::FitMethod;
use super::result::Fit;
use crate::warning::Warning;

/// It takes this many filters, which is under a tenth of a default fit's.
const FILTERS: usize = 1024;
/// With fewer effective draws than this, the weights cannot tell their own error.
const FEWEST_EFFECTIVE: f64 = 50.0;
/// Particle Gibbs's filters are small, and this N keeps the evidence from costing more than its chains.
const MOST_AFTER_GIBBS: usize = 2048;

/// Importance sampling is hopeless in the many dimensions of a large panel.
const MOST_IN_A_PANEL: usize = 32;

/// Gives the evidence to a fit whose chains have finished and mixed.
pub(super) fn add_evidence(
    fit: &mut Fit,
    likelihood: &mut Likelihood,
    method: FitMethod,
) -> Result<()> {
    let is_unmixed = |warning: &Warning| matches!(warning, Warning::Unmixed { .. });
    let is_too_wide =
        likelihood.unknowns.has_specific() && likelihood.unknowns.len() > MOST_IN_A_PANEL;
    if fit.convergence.is_empty() || is_too_wide || fit.warnings.iter().any(is_unmixed) {
        return Ok(());
    }
    let points = points_of(fit.draws.view(), likelihood);
    let (points, mut sample) = (Vec::from_iter(&points), WeightedPoints::default());
    if let Some(proposal) = Proposal::fit(&points) {
        likelihood.probing(|likelihood| {
            if method == FitMethod::Gibbs {
                likelihood.choose_filter(&points)?;
                tune_particles(likelihood, &points, MOST_AFTER_GIBBS)?;
            }
            proposal.draw(likelihood, FILTERS, &mut sample)
        })?;
    }
    match sample.effective_size() {
        size if size >= FEWEST_EFFECTIVE => fit.set_evidence(sample.evidence(likelihood)?),
        size => fit.warnings.push(Warning::NoEvidence { size }),
    }
    Ok(())
}
