//! The sampler layer: populations, and the things done to them.

mod closures;
mod history;

pub use closures::{HostParticle, Outcome};
pub use history::{Acceptance, History, Trace};

use crate::backend::Column;
use crate::{BackendInfo, Ensemble, Error, Result, Weights};

/// A run that advances an iteration at a time.
pub trait Sampler {
    /// Starts, or starts again, with iteration 0.
    fn initialize(&mut self) -> Result<()>;

    /// Runs `iterations` more. After an error, the history still holds what came before it.
    fn iterate(&mut self, iterations: usize) -> Result<()>;

    /// What has happened so far.
    fn history(&self) -> &History;
}

/// B filters of N weighted particles, on some backend.
///
/// The methods that read weights wait for the backend, and report a collapse or a failed particle.
pub trait Particle {
    #[doc(hidden)]
    fn ensemble(&self) -> &Ensemble;
    #[doc(hidden)]
    fn ensemble_mut(&mut self) -> &mut Ensemble;

    /// Lets states that the backend does not hold follow a resampling stage.
    #[doc(hidden)]
    fn follow_ancestors(&mut self) -> Result<()> {
        Ok(())
    }

    /// N, the particles in each filter.
    fn particles(&self) -> usize {
        self.ensemble().request().particles
    }

    /// B, the number of independent filters.
    fn filters(&self) -> usize {
        self.ensemble().request().filters
    }

    /// Where the particles live.
    fn backend(&self) -> &BackendInfo {
        self.ensemble().info()
    }

    /// Adds one increment to each log-weight, filter after filter, and updates the normalising
    /// constants.
    fn add_log_weights(&mut self, increments: &[f64]) -> Result<()> {
        self.ensemble_mut().add_log_weights(increments)
    }

    /// Copies one filter's weights to the host.
    fn weights(&mut self, filter: usize) -> Result<Weights> {
        let ensemble = self.ensemble_mut();
        ensemble.check_filter(filter)?;
        if let Some(step) = ensemble.settle()?[filter].collapsed_at {
            return Err(Error::Collapse { step });
        }
        match ensemble.passes_queued() {
            0 => Weights::from_log_weights(vec![0.0; ensemble.request().particles]),
            _ => Weights::from_log_weights(ensemble.read(Column::LogWeight, filter)?),
        }
    }

    /// Each filter's effective sample size.
    fn ess(&mut self) -> Result<Vec<f64>> {
        let statuses = self.ensemble_mut().settle()?;
        Ok(statuses.iter().map(|status| status.ess).collect())
    }

    /// Each filter's sum, over all weight updates, of ln Σ W v, where W is a normalised weight
    /// before the update and v its increment. It is -inf for a filter that has collapsed.
    fn log_normalizing_constants(&mut self) -> Result<Vec<f64>> {
        let statuses = self.ensemble_mut().settle()?;
        Ok(statuses
            .iter()
            .map(|status| status.log_normalizing_constant)
            .collect())
    }
}

impl Particle for Ensemble {
    fn ensemble(&self) -> &Ensemble {
        self
    }

    fn ensemble_mut(&mut self) -> &mut Ensemble {
        self
    }
}

/// Draws the first states, and may weigh them.
pub trait Initialize<P> {
    /// Called with equal weights.
    fn initialize(&mut self, particles: &mut P) -> Result<()>;
}

/// Changes states, weights or both.
pub trait Move<P> {
    /// Called once in each iteration from 1.
    fn apply(&mut self, iteration: usize, particles: &mut P) -> Result<()>;
}

/// Quantities whose weighted means and standard deviations are recorded.
pub trait Monitor<P> {
    /// Asks the population, once, to average `columns` quantities.
    fn evaluate(&mut self, iteration: usize, columns: usize, particles: &mut P) -> Result<()>;
}

/// Path sampling: ln(Z_last / Z_0) is the integral over α of E[d ln γ_α(x) / dα], where γ_α is the
/// unnormalised target (Gelman and Meng, 1998).
pub trait Path<P> {
    /// The value of α at an iteration.
    fn position(&mut self, iteration: usize) -> f64;

    /// Asks the population, once, to average d ln γ_α(x) / dα.
    fn evaluate(&mut self, iteration: usize, particles: &mut P) -> Result<()>;
}
