//! Waits for a batch whose filters fail one by one. Between restarts, use these calls or `settle`,
//! and not both.

use super::Ensemble;
use crate::backend::{Report, Total};
use crate::{Error, Result};

impl Ensemble {
    /// Waits for the queue, and gives each filter's totals since the restart.
    pub fn totals(&mut self) -> Result<&[Total]> {
        self.population.add_reports(&mut self.totals)?;
        Ok(&self.totals)
    }

    /// Waits for the queue, and hands over the reports that are not in the totals yet.
    pub fn reports(&mut self) -> Result<Vec<Report>> {
        let reports = self.population.reports()?;
        Total::add(&mut self.totals, &reports);
        Ok(reports)
    }

    /// The error of a filter that the totals show to have collapsed or failed.
    pub fn failure(&mut self, filter: usize) -> Result<Error> {
        let total = self.totals[filter];
        let (step, map) = self.unreported[total.passes_survived as usize].clone();
        Ok(match total.log_normalizing_constant.is_nan() {
            true => self.locate_fault(step, filter, map.as_deref())?.error(),
            false => Error::Collapse { step },
        })
    }
}
