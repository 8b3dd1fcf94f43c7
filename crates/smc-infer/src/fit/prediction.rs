//! States, forecasts and simulations from a fit, each in one call.

use smc_core::{Backend, Error, Result};
use smc_engine::Horizon;

use super::result::Fit;
use crate::predictive::{Paths, Predictive};
use crate::warning::Warning;

impl Fit {
    /// The model over this posterior, or at this maximum, with the fit's data and seed. A panel's fit has no one
    /// series, so this has no rows and fails to run: use [`predictive_of`](Self::predictive_of).
    pub fn predictive(&self) -> Predictive {
        if self.panel().is_some() {
            return Predictive::new(self.model(), &[0.0; 0]).posterior(&self.names, &[0.0; 0]);
        }
        let mut predictive = Predictive::new(self.model(), &self.basis.data).seed(self.seed());
        predictive.warnings = self.doubts();
        let (chains, length, size) = self.draws.dim();
        if self.maximum.is_some() || size == 0 {
            return predictive;
        }
        let draws = self.draws.to_shape((chains * length, size));
        predictive.posterior(&self.names, &draws.expect("it has that many draws"))
    }

    /// Joint paths of the states given all the data: [`Predictive::smooth`].
    ///
    /// # Errors
    /// Also if it was loaded for a model whose covariate table has been revised, and not then updated.
    pub fn smooth(&self, backend: &impl Backend) -> Result<Paths> {
        self.current()?.smooth(backend)
    }

    /// Joint paths after the data: [`Predictive::forecast`]. `steps` is their number, or their covariates.
    ///
    /// # Errors
    /// As for [`smooth`](Self::smooth).
    pub fn forecast<'a>(
        &self,
        backend: &impl Backend,
        steps: impl Into<Horizon<'a>>,
    ) -> Result<Paths> {
        self.current()?.forecast(backend, steps)
    }

    /// New series like the data, from the model's start: [`Predictive::simulate`].
    ///
    /// # Errors
    /// As for [`smooth`](Self::smooth).
    pub fn simulate(&self, backend: &impl Backend) -> Result<Paths> {
        self.current()?.simulate(backend)
    }

    fn current(&self) -> Result<Predictive> {
        self.check_single("so take one unit's `predictive_of`")?;
        match self
            .revision(&self.basis.data)?
            .filter(|revision| !revision.revised_rows.is_empty())
        {
            Some(revision) => Err(Error::setting(
                "covariate table",
                format!("since the fit, {revision}; `update` it first"),
            )),
            None => Ok(self.predictive()),
        }
    }

    /// Its warnings that bear on what is made from it.
    #[doc(hidden)]
    pub fn doubts(&self) -> Vec<Warning> {
        let of_fit = |warning: &Warning| match warning {
            Warning::TruncatedPrior { .. }
            | Warning::NoEvidence { .. }
            | Warning::NoEvidenceError { .. } => None,
            Warning::OfFit { .. } => Some(warning.clone()),
            _ => Some(Warning::OfFit {
                text: warning.to_string(),
            }),
        };
        self.warnings.iter().filter_map(of_fit).collect()
    }
}
