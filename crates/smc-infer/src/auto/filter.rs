//! Runs a filter by its plan.

use std::ops::ControlFlow;

use ndarray::ArrayView2;
use smc_core::backend::with_fallback;
use smc_core::{Backend, Result};
use smc_engine::checkpoint::SavedRun;
use smc_engine::{Driver, Progress, Series};

use super::assessment::Evidence;
use super::course::Hindsight;
use super::growth::Assessed;
use super::plan::{Plan, Use};
use super::withholding::{conclude, refuse_partial};
use crate::filter::{
    ExactInputs, ExactRun, FilterMethod, FilterResult, FilterRun, ParticleFilter, Passes,
};

impl ParticleFilter {
    /// Filters all the data.
    ///
    /// # Errors
    /// If a setting, a parameter or an observation is invalid, the model does not suit the method, the
    /// run would not fit in memory, a particle turns NaN, every weight of every replicate becomes zero,
    /// or the precision cannot resolve the model's noise. [`Error::Withheld`](smc_core::Error::Withheld)
    /// if an estimate cannot be trusted, unless the result may be [`partial`](Self::partial).
    pub fn run(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
    ) -> Result<FilterResult> {
        self.drive(Driver::new(), backend, data.as_rows())
    }

    /// As [`run`](Self::run), with the same bits, and a call of `watch` after each short stretch of
    /// rows.
    ///
    /// # Errors
    /// Also [`Error::Stopped`](smc_core::Error::Stopped), if `watch` breaks before the last row. Any
    /// checkpoint is saved first.
    pub fn run_with(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<FilterResult> {
        self.drive(Driver::new().watch(watch), backend, data.as_rows())
    }

    pub(crate) fn drive(
        &self,
        driver: Driver,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
    ) -> Result<FilterResult> {
        if self.settings.method == Some(FilterMethod::EnsembleKalman) {
            return self.ensemble_kalman(driver, backend, data);
        }
        let (data, mut filter) = (data.view(), self.clone());
        let checkpoint = filter.checkpoint.take();
        let saved;
        (filter.model, saved) = SavedRun::model_for(&self.model, &checkpoint, backend, data)?;
        let plan = Plan::new(filter, saved.as_ref(), data, Use::FILTER)?;
        let driver = driver.seed(self.settings.seed).checkpoint(checkpoint);
        plan.concluded(plan.attempts(driver, backend, data)?, data)
    }
}

impl Plan {
    /// The result of its last attempt.
    pub(crate) fn attempts(
        &self,
        mut driver: Driver,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
    ) -> Result<FilterResult> {
        let (data, identity) = (data.view(), || self.identity("filter"));
        with_fallback(backend, |backend| {
            if self.first_method() == FilterMethod::Kalman {
                let inputs = ExactInputs::new(&self.filter.model, data)?;
                let prepare =
                    |seed| ExactRun::new(self.only_filter(seed), backend, data.view(), &inputs);
                return driver.run_on(backend, data, &identity, prepare);
            }
            let passes = |filter, _| FilterRun::new(filter, backend, data).map(Passes::new);
            self.run((&mut driver, backend, data.view(), &identity), &passes)
        })
    }

    pub(crate) fn concluded(
        &self,
        mut result: FilterResult,
        data: ArrayView2<f64>,
    ) -> Result<FilterResult> {
        conclude(self, &mut result, data, None)?;
        refuse_partial(self, &result, &result.warnings()).map(|()| result)
    }
}

impl Assessed for Passes<'_> {
    fn evidence(&self) -> Evidence {
        Evidence {
            filter: self.so_far(),
            smoothed: None,
        }
    }

    fn amend(output: &mut FilterResult, hindsight: Hindsight) {
        output.amend(hindsight);
    }
}

impl FilterResult {
    pub(crate) fn amend(&mut self, hindsight: Hindsight) {
        self.rows.elapsed += hindsight.time;
        (self.least_error, self.is_disputed) = (hindsight.least_error, hindsight.is_disputed);
        [self.doubted, _] = hindsight.doubted;
    }
}
