//! A model with a smoother's settings.

use std::ops::ControlFlow;

use ndarray::ArrayView2;
use smc_core::{Backend, Error, Result};
use smc_engine::{Checkpoint, Driver, Progress, Series};
use smc_model::StateSpaceModel;

use super::fixed_lag::FixedLag;
use super::paths::PathSmoother;
use super::result::SmootherResult;
use super::settings::{SmootherMethod, SmootherSettings};
use crate::filter::{FilterMethod, ParticleFilter};

/// A filter, followed by a pass back in time.
///
/// The filter's settings apply, its quantiles, covariances, replicates and checkpoint too.
#[derive(Clone)]
pub struct Smoother {
    model: StateSpaceModel,
    settings: SmootherSettings,
    checkpoint: Option<Checkpoint>,
}

impl Smoother {
    /// Backward sampling after this filter, which may not be a twisted one.
    pub fn new(filter: &ParticleFilter) -> Self {
        Self {
            model: filter.model.clone(),
            settings: SmootherSettings {
                filter: filter.settings.clone(),
                ..SmootherSettings::default()
            },
            checkpoint: filter.checkpoint.clone(),
        }
    }

    /// Replaces every setting but the checkpoint, the filter's included.
    pub fn settings(mut self, settings: SmootherSettings) -> Self {
        self.settings = settings;
        self
    }

    /// Chooses another method.
    pub fn method(mut self, method: SmootherMethod) -> Self {
        self.settings.smoother = method;
        self
    }

    /// M, the number of paths in each replicate. The default is N. The fixed-lag smoother has none.
    pub fn paths(mut self, paths: usize) -> Self {
        self.settings.paths = Some(paths);
        self
    }

    /// Whether to copy the paths into the result. The default is no.
    pub fn keep_paths(mut self, keep_paths: bool) -> Self {
        self.settings.keep_paths = keep_paths;
        self
    }

    /// Makes it save as it goes, and resume from the file if it is there.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Smooths all the data.
    ///
    /// # Errors
    /// As for [`ParticleFilter::run`]. Also, before any step is run, if the history would not fit,
    /// or backward sampling has no transition density.
    pub fn run(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
    ) -> Result<SmootherResult> {
        self.drive(Driver::new(), backend, data.as_rows())
    }

    /// As [`run`](Self::run), with the same bits, and a call of `watch` after every √T rows or so.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if `watch` breaks before the last step. Any checkpoint is saved first.
    pub fn run_with(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<SmootherResult> {
        self.drive(Driver::new().watch(watch), backend, data.as_rows())
    }

    fn drive(
        &self,
        driver: Driver,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
    ) -> Result<SmootherResult> {
        let settings = &self.settings;
        let mut filter = ParticleFilter::new(&self.model).settings(settings.filter.clone());
        filter.checkpoint.clone_from(&self.checkpoint);
        let mut filter = filter.for_data(backend, data)?;
        let driver = (driver.seed(settings.filter.seed)).checkpoint(filter.checkpoint.take());
        let lag = match settings.smoother {
            SmootherMethod::FixedLag(lag) => Some(lag),
            _ => None,
        };
        if filter.chosen_method() == FilterMethod::Twisted {
            return Err(Error::setting(
                "method",
                "a smoother cannot follow the twisted filter",
            ));
        } else if lag.is_some() && (settings.paths.is_some() || settings.keep_paths) {
            return Err(Error::setting(
                "method",
                "the fixed-lag smoother draws no paths",
            ));
        }
        let identity = || {
            let identity = filter
                .identity("smoother")?
                .with("smoother", settings.smoother);
            identity.maybe("lag", lag).with_settings(settings)
        };
        let seeded = |seed| filter.clone().seed(seed);
        match lag {
            Some(lag) => driver.run(backend, &data, identity, |backend, seed| {
                FixedLag::new(seeded(seed), backend, data, lag)
            }),
            None => driver.run(backend, &data, identity, |backend, seed| {
                PathSmoother::new(settings, seeded(seed), backend, data.view())
            }),
        }
    }
}
