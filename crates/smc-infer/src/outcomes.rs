//! How the filters of a batch ended, each by itself.

use smc_core::backend::Total;
use smc_core::{Ensemble, Error, Result};

pub(crate) struct Outcomes {
    pub totals: Vec<Total>,
    /// The error of the first filter found to have a fault, or else of one that collapsed.
    pub failure: Option<Error>,
    /// The filter that the failure is of.
    pub blamed: Option<usize>,
}

impl Outcomes {
    /// Notes why the filter at `place` of the ensemble died, unless a better reason is known.
    pub fn note(&mut self, ensemble: &mut Ensemble, place: usize, case: usize) -> Result<()> {
        let is_wanted = match self.failure {
            None => !self.totals[case].is_alive(),
            Some(Error::Collapse { .. }) => self.totals[case].log_normalizing_constant.is_nan(),
            Some(_) => false,
        };
        if is_wanted {
            self.blamed = Some(case);
            let failure = self.failure.insert(ensemble.failure(place)?);
            if let Error::Particle { filter, .. } = failure {
                *filter = case;
            }
        }
        Ok(())
    }

    /// For every filter of an ensemble.
    pub fn of(ensemble: &mut Ensemble) -> Result<Self> {
        let mut outcomes = Self {
            totals: ensemble.totals()?.to_vec(),
            failure: None,
            blamed: None,
        };
        (0..outcomes.totals.len())
            .try_for_each(|filter| outcomes.note(ensemble, filter, filter))?;
        Ok(outcomes)
    }
}

/// Takes a batch's reports so far into its totals, so that they do not pile up on the backend.
pub(crate) fn add_to_totals(ensemble: &mut Ensemble) -> Result<()> {
    ensemble.totals().map(drop)
}
