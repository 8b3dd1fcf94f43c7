//! A model, its data and draws of its parameters.

use std::ops::ControlFlow;

use ndarray::{Array2, Axis, s};
use smc_core::backend::{MAX_FILTERS, Request, check_count};
use smc_core::{Backend, Ensemble, Error, Precision, Result, memory};
use smc_engine::{Driver, Horizon, Progress, Series};
use smc_model::StateSpaceModel;
use smc_model::derive::Position;

use super::paths::{Paths, Run};
use super::simulator::Simulator;
use super::sizing::{MOST_DRAWS, Posterior};
use super::{filtered, smoothed};
use crate::filter::{FilterMethod, FilterResult, FilterSettings, ParticleFilter};
use crate::smoother::Smoother;
use crate::warning::Warning;

/// By default there are as many paths as hold this many numbers, within these bounds.
const PATH_NUMBERS: usize = 1 << 23;
const USUAL_PATHS: [usize; 2] = [2000, 16_000];
const MOST_PATHS: usize = 1 << 24;

/// Draws a model's states and future data, mixed over a posterior of its parameters if it is given one.
///
/// Each draw of the parameters has a filter of its own, and they run as batches.
#[derive(Clone)]
pub struct Predictive {
    model: StateSpaceModel,
    data: Array2<f64>,
    /// The names of some parameters, and a row of their values for each draw.
    posterior: Option<(Vec<String>, Array2<f64>)>,
    settings: FilterSettings,
    paths: Option<usize>,
    /// Those of the fit behind it.
    pub(crate) warnings: Vec<Warning>,
}

impl Predictive {
    /// At the model's current parameters.
    pub fn new(model: &StateSpaceModel, data: &(impl Series + ?Sized)) -> Self {
        Self {
            model: model.clone(),
            data: data.as_rows().to_owned(),
            posterior: None,
            settings: FilterSettings::default(),
            paths: None,
            warnings: Vec::new(),
        }
    }

    /// Mixes over equally weighted draws: a row for each, in the order of their chains, with a column for each
    /// of `names`. The other parameters keep the model's values.
    pub fn posterior(mut self, names: &[impl AsRef<str>], draws: &(impl Series + ?Sized)) -> Self {
        let names = names.iter().map(|name| name.as_ref().to_owned()).collect();
        self.posterior = Some((names, draws.as_rows().to_owned()));
        self
    }

    /// Takes other data, and leaves the parameters as they are.
    pub fn data(mut self, data: &(impl Series + ?Sized)) -> Self {
        self.data = data.as_rows().to_owned();
        self
    }

    /// Replaces the settings of its filters. Their `replicates` are the posterior's draws.
    pub fn settings(mut self, settings: FilterSettings) -> Self {
        self.settings = settings;
        self
    }

    /// The filter at each draw. By default the model's structure decides.
    pub fn method(mut self, method: FilterMethod) -> Self {
        self.settings.method = Some(method);
        self
    }

    /// N, the size of each filter. By default it grows until its bias is small.
    pub fn particles(mut self, particles: usize) -> Self {
        self.settings.particles = Some(particles);
        self
    }

    /// How many of the posterior's draws are used, evenly spaced. The default is 1000, down to 256 for a
    /// costly model, or 4000 for the Kalman filter.
    pub fn draws(mut self, draws: usize) -> Self {
        self.settings.replicates = Some(draws);
        self
    }

    /// How many paths there are, which is rounded up to give each draw as many. The default is 16,000, down
    /// to 2000 for long or wide ones.
    pub fn paths(mut self, paths: usize) -> Self {
        self.paths = Some(paths);
        self
    }

    /// Whether [`filter`](Self::filter) [checks](FilterResult::checks) its predictions. The default is no.
    pub fn checks(mut self, checks: bool) -> Self {
        self.settings.checks = checks;
        self
    }

    /// Fixes the random numbers. Without it a fresh seed is drawn, and reported in the result.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// Joint paths of the states and derived quantities, given all the data.
    ///
    /// # Errors
    /// As for [`Smoother::run`]. Over a posterior, [`Error::Withheld`] if the filters stay too noisy.
    pub fn smooth(&self, backend: &impl Backend) -> Result<Paths> {
        self.smooth_with(backend, |_| ControlFlow::Continue(()))
    }

    /// As [`smooth`](Self::smooth), with the same bits, and a call of `watch` after each short piece of work.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if `watch` breaks.
    pub fn smooth_with(
        &self,
        backend: &impl Backend,
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Paths> {
        let (model, data) = (self.settled_model()?, self.data.view());
        let paths = self.path_count(data.nrows())?;
        let settings = self.settings.without_summaries();
        let smoothed = match self.all_draws(&model)? {
            Some(posterior) => {
                let driver = Driver::new().watch(watch);
                smoothed::run(driver, backend, (&posterior, &settings), data, paths)?
            }
            None => {
                let each = paths.div_ceil(settings.replicate_count().max(1));
                let filter = ParticleFilter::new(&model).settings(settings);
                let smoother = Smoother::new(&filter).keep_paths(true).paths(each);
                Paths::of_smoother(&model, &data, &smoother.run_with(backend, &data, watch)?)?
            }
        };
        Ok(smoothed.with_warnings(&self.warnings))
    }

    /// Joint paths of the states, derived quantities and observations after the data. `steps` is their
    /// number, or the covariates of each.
    ///
    /// # Errors
    /// As for [`smooth`](Self::smooth) and [`Paths::forecast`].
    pub fn forecast<'a>(
        &self,
        backend: &impl Backend,
        steps: impl Into<Horizon<'a>>,
    ) -> Result<Paths> {
        self.forecast_with(backend, steps, |_| ControlFlow::Continue(()))
    }

    /// As [`forecast`](Self::forecast), with the same bits, and calls of `watch` as for [`smooth_with`](Self::smooth_with).
    pub fn forecast_with<'a>(
        &self,
        backend: &impl Backend,
        steps: impl Into<Horizon<'a>>,
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Paths> {
        let (horizon, mut past) = (steps.into(), self.clone());
        self.check_forecast(backend, horizon)?;
        // Only the last row has to be sound.
        past.settings.partial = true;
        past.paths = Some(self.path_count(self.data.nrows() + horizon.steps())?);
        past.smooth_with(backend, watch)?.forecast(backend, horizon)
    }

    /// Refuses this many simulated steps if their paths would not fit.
    #[doc(hidden)]
    pub fn check_memory(&self, steps: usize) -> Result<()> {
        let width = self.model.reported_names().len() + self.model.observation_names().len();
        let paths = self.path_count(self.data.nrows().saturating_add(steps))?;
        memory::check_host(8 * paths as u128 * steps as u128 * width as u128)
    }

    /// Refuses before any run the steps that a forecast would be refused for.
    #[doc(hidden)]
    pub fn check_forecast(&self, backend: &impl Backend, horizon: Horizon) -> Result<()> {
        self.check_memory(horizon.steps())?;
        let (layout, precision) = (self.model.layout(), backend.precision());
        layout.check(self.data.view(), Position::default(), precision)?;
        let end = layout.end_of(self.data.view());
        Simulator::new(&self.model, horizon, end)?.check(precision)
    }

    /// New series from the model's start, at the data's times and covariates: the posterior predictive
    /// distribution. The observed values have no further part in them.
    ///
    /// # Errors
    /// As for [`simulate`](crate::simulate).
    pub fn simulate(&self, backend: &impl Backend) -> Result<Paths> {
        let observed = self.model.observation_names().len().min(self.data.ncols());
        self.simulate_given(backend, &self.data.slice(s![.., observed..]))
    }

    /// As [`simulate`](Self::simulate), for other steps: their number, or the covariates of each.
    pub fn simulate_given<'a>(
        &self,
        backend: &impl Backend,
        steps: impl Into<Horizon<'a>>,
    ) -> Result<Paths> {
        let horizon = steps.into();
        self.check_memory(horizon.steps())?;
        let model = match self.data.nrows() {
            0 => self.model.clone(),
            _ => self.settled_model()?,
        };
        let paths = self.path_count(horizon.steps())?;
        let posterior = self.all_draws(&model)?;
        let count = self.settings.replicates.unwrap_or(MOST_DRAWS).min(paths);
        let (parameters, groups) = match &posterior {
            Some(posterior) => (posterior.thinned(count), posterior.groups(count)),
            None => (
                ParticleFilter::new(&model).parameter_rows(Precision::F64)?,
                paths,
            ),
        };
        let seed = backend.communicator().seed(self.settings.seed)?;
        let each = paths.div_ceil(parameters.nrows());
        let simulator = Simulator::new(&model, horizon, Position::default())?;
        let info = Ensemble::new(backend, Request::new(1, 1, 0), 0)?
            .info()
            .clone();
        let run = Run {
            warnings: self.warnings.clone(),
            ..Run::new(parameters, groups, seed, info)
        };
        Paths::simulate(backend, (simulator, None), each, run)
    }

    /// Each step's state given the data up to it, with any predictions, checks and forecast. Over a posterior
    /// each is the equal mixture of the draws' filters, and so is each step's likelihood.
    ///
    /// # Errors
    /// As for [`ParticleFilter::run`]. Over a posterior, [`Error::Withheld`] if the filters stay too noisy.
    pub fn filter(&self, backend: &impl Backend) -> Result<FilterResult> {
        self.filter_with(backend, |_| ControlFlow::Continue(()))
    }

    /// As [`filter`](Self::filter), with the same bits, and a call of `watch` after each short stretch of rows.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if `watch` breaks.
    pub fn filter_with(
        &self,
        backend: &impl Backend,
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<FilterResult> {
        let (model, data) = (self.settled_model()?, self.data.view());
        let mut result = match self.all_draws(&model)? {
            Some(posterior) => {
                let driver = Driver::new().watch(watch);
                filtered::run(driver, backend, (&posterior, &self.settings), data)?
            }
            None => (ParticleFilter::new(&model).settings(self.settings.clone()))
                .run_with(backend, &data, watch)?,
        };
        result.other_warnings.extend_from_slice(&self.warnings);
        Ok(result)
    }

    fn settled_model(&self) -> Result<StateSpaceModel> {
        check_count("number of steps", self.data.nrows(), 1, usize::MAX)?;
        self.model.for_data(self.data.view())
    }

    fn path_count(&self, rows: usize) -> Result<usize> {
        let numbers = rows
            .max(1)
            .saturating_mul(self.model.reported_names().len());
        let [fewest, most] = USUAL_PATHS;
        let paths = (self.paths).unwrap_or((PATH_NUMBERS / numbers).clamp(fewest, most));
        check_count("number of paths", paths, 1, MOST_PATHS).map(|()| paths)
    }

    /// The posterior, with a column for each of the model's parameters.
    fn all_draws(&self, model: &StateSpaceModel) -> Result<Option<Posterior>> {
        let Some((names, values)) = &self.posterior else {
            return Ok(None);
        };
        check_count(
            "number of draws",
            self.settings.replicate_count(),
            1,
            MAX_FILTERS,
        )?;
        check_count("number of draws", values.nrows(), 1, usize::MAX)?;
        check_count(
            "number of columns of draws",
            values.ncols(),
            names.len(),
            names.len(),
        )?;
        let held = ParticleFilter::new(model).parameter_rows(Precision::F64)?;
        let mut draws = held.select(Axis(0), &vec![0; values.nrows()]);
        for (column, name) in names.iter().enumerate() {
            if names[..column].contains(name) {
                return Err(Error::setting(
                    "posterior",
                    format!("it names `{name}` twice"),
                ));
            }
            (draws.column_mut(model.parameter_index(name)?)).assign(&values.column(column));
        }
        Posterior::new(model, draws).map(Some)
    }
}
