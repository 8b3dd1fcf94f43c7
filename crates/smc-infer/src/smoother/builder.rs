//! A model with a smoother's settings.

use std::ops::ControlFlow;

use ndarray::ArrayView2;
use smc_core::backend::with_fallback;
use smc_core::{Backend, Error, Result};
use smc_engine::checkpoint::SavedRun;
use smc_engine::{Checkpoint, Driver, Progress, Series};
use smc_model::StateSpaceModel;

use super::exact::ExactSmoother;
use super::history::segment_length;
use super::result::SmootherResult;
use super::run::SmootherRun;
use super::settings::{SmootherMethod, SmootherSettings};
use crate::auto::{Plan, Use, conclude, refuse_partial, withhold_smoothed};
use crate::filter::{ExactInputs, ExactRun, FilterMethod, ParticleFilter};

/// A filter, followed by a pass back in time.
///
/// The filter's settings apply, its quantiles, covariances, replicates and checkpoint too.
#[derive(Clone)]
pub struct Smoother {
    pub(crate) model: StateSpaceModel,
    pub(crate) settings: SmootherSettings,
    pub(crate) checkpoint: Option<Checkpoint>,
}

impl Smoother {
    /// The smoother that suits the model, after this filter.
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

    /// The default is [`SmootherMethod::Auto`].
    pub fn method(mut self, method: SmootherMethod) -> Self {
        self.settings.smoother = method;
        self
    }

    /// M, the number of paths, for each replicate if those are named. The default is N if that is named,
    /// and otherwise 1000. The fixed-lag smoother has none.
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
        let (data, mut settings) = (data.view(), self.settings.clone());
        let (model, saved) = SavedRun::model_for(&self.model, &self.checkpoint, backend, data)?;
        if let Some(saved) = saved.as_ref().filter(|saved| saved.is_as_named())
            && settings.smoother == SmootherMethod::Auto
        {
            let named = saved.get("smoother").and_then(|name| name.parse().ok());
            settings.smoother = named.unwrap_or_default();
        }
        let plan = plan(&model, &settings, saved.as_ref(), data)?;
        let driver = (driver.seed(settings.filter.seed)).checkpoint(self.checkpoint.clone());
        concluded(
            &plan,
            attempts((&plan, &settings), driver, backend, data)?,
            data,
        )
    }
}

/// The result of the plan's last attempt.
pub(crate) fn attempts(
    (plan, settings): (&Plan, &SmootherSettings),
    mut driver: Driver,
    backend: &dyn Backend,
    data: ArrayView2<f64>,
) -> Result<SmootherResult> {
    let (data, model) = (data.view(), &plan.filter.model);
    let lag = match settings.smoother {
        SmootherMethod::FixedLag(lag) => Some(lag),
        _ => None,
    };
    let identity = || {
        let method = match plan.has_choices() {
            true => settings.smoother,
            false => settings.smoother.after(plan.first_method(), model),
        };
        let identity = plan.identity("smoother")?.with("smoother", method);
        identity.maybe("lag", lag).with_settings(settings)
    };
    with_fallback(backend, |backend| {
        if plan.first_method() == FilterMethod::Kalman {
            let inputs = ExactInputs::new(model, data)?;
            let prepare = |seed| {
                let filter = ExactRun::new(plan.only_filter(seed), backend, data.view(), &inputs)?;
                ExactSmoother::new(filter, settings)
            };
            return driver.run_on(backend, data, &identity, prepare);
        }
        let prepare = |filter, chosen: Option<usize>| {
            SmootherRun::new(
                (settings, plan.is_judged()),
                (filter, lag.or(chosen)),
                backend,
                data,
            )
        };
        plan.run((&mut driver, backend, data.view(), &identity), &prepare)
    })
}

pub(crate) fn concluded(
    plan: &Plan,
    mut result: SmootherResult,
    data: ArrayView2<f64>,
) -> Result<SmootherResult> {
    conclude(plan, &mut result.filter, data, Some(&result.smoothed))?;
    if plan.is_judged() && result.method != SmootherMethod::Kalman {
        result.withheld = withhold_smoothed(&mut result.smoothed, &result.filter, &result.doubted);
    }
    refuse_partial(plan, &result.filter, &result.warnings()).map(|()| result)
}

pub(crate) fn plan(
    model: &StateSpaceModel,
    settings: &SmootherSettings,
    saved: Option<&SavedRun>,
    data: ArrayView2<f64>,
) -> Result<Plan> {
    let (smoother, mut filter) = (
        settings.smoother,
        ParticleFilter::new(model).settings(settings.filter.clone()),
    );
    if smoother == SmootherMethod::Kalman {
        filter.settings.method = filter
            .settings
            .named_method()
            .or(Some(FilterMethod::Kalman));
    }
    let is_lagged = matches!(smoother, SmootherMethod::FixedLag(_));
    if let Some(named) = filter
        .settings
        .named_method()
        .filter(|&named| !smoother.can_follow(named))
    {
        let reason = format!(
            "the {smoother} smoother cannot follow the {named} filter; use the default one"
        );
        return Err(Error::setting("method", reason));
    } else if is_lagged && (settings.paths.is_some() || settings.keep_paths) {
        return Err(Error::setting(
            "method",
            "the fixed-lag smoother draws no paths",
        ));
    }
    filter.is_smoothed = true;
    let purpose = Use {
        allows: &|method| smoother.can_follow(method),
        is_named: smoother != SmootherMethod::Auto,
        may_lag: smoother == SmootherMethod::Auto
            && settings.paths.is_none()
            && !settings.keep_paths,
        rows_held: 6 + match smoother {
            SmootherMethod::FixedLag(lag) => lag.min(data.nrows()),
            _ => 2 * segment_length(data.nrows()),
        },
    };
    Plan::new(filter, saved, data, purpose)
}
