//! Many filters at once, for their likelihoods alone.

mod cases;
mod estimator;
mod pieces;
mod runner;
mod trial;

pub(crate) use cases::Cases;
pub(crate) use runner::Runner;
pub(crate) use trial::{MOST_PARTICLES, variance};

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView1, ArrayView2, aview1};
use smc_core::backend::{MAX_FILTERS, check_count, with_fallback};
use smc_core::{Backend, BackendInfo, Error, Precision, Result, memory};
use smc_engine::{Checkpoint, Degeneracy, Series, model_series};
use smc_model::StateSpaceModel;

use crate::filter::{FilterMethod, ParticleFilter, Rows};
use crate::outcomes::Outcomes;
use crate::warning::Warning;

/// The inputs of many filters: their data, parameters and random streams.
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    data: Vec<ArrayView2<'a, f64>>,
    parameters: Option<(&'a [&'a str], ArrayView2<'a, f64>)>,
    streams: Option<&'a [u64]>,
}

impl<'a> Batch<'a> {
    /// Filters that all see the same data.
    pub fn new(data: &'a (impl Series + ?Sized)) -> Self {
        Self::of_series([data])
    }

    /// A filter for each series. They may differ in length.
    pub fn of_series<S: Series + ?Sized + 'a>(series: impl IntoIterator<Item = &'a S>) -> Self {
        Self {
            data: series.into_iter().map(S::as_rows).collect(),
            parameters: None,
            streams: None,
        }
    }

    /// A row of `values` for each filter, with a column for each of `names`. The other parameters
    /// keep the model's values.
    pub fn parameters(mut self, names: &'a [&'a str], values: &'a (impl Series + ?Sized)) -> Self {
        self.parameters = Some((names, values.as_rows()));
        self
    }

    /// Each filter's random stream. By default they count from 0, so the filters are independent.
    /// A filter on stream k has the bits of replicate k of [`ParticleFilter::run`].
    pub fn streams(mut self, streams: &'a [u64]) -> Self {
        self.streams = Some(streams);
        self
    }

    fn filters(&self) -> Result<usize> {
        let counts = [
            ("series", Some(self.data.len()).filter(|&count| count != 1)),
            (
                "rows of parameters",
                self.parameters.map(|(_, values)| values.nrows()),
            ),
            ("streams", self.streams.map(<[u64]>::len)),
        ];
        let mut given = counts
            .into_iter()
            .filter_map(|(name, count)| Some((name, count?)));
        let (name, count) = given.next().unwrap_or(("", 1));
        if let Some((other, found)) = given.find(|other| other.1 != count) {
            return Err(Error::setting(
                "batch",
                format!("it has {count} {name}, but {found} {other}"),
            ));
        }
        check_count("number of filters", count, 0, MAX_FILTERS).map(|()| count)
    }

    /// The model with its defaults taken from one series. The batch's first row stands in for a
    /// parameter that the series does not show.
    fn model_for(&self, model: &StateSpaceModel, data: ArrayView2<f64>) -> Result<StateSpaceModel> {
        model.for_data(data).or_else(|_| {
            let mut model = model.clone();
            if let Some((names, values)) = &self.parameters {
                (names.iter().zip(values)).try_for_each(|(name, &value)| model.set(name, value))?;
            }
            model.for_data(data)
        })
    }

    /// All of the model's parameters, for each filter. There is one model, or one for each.
    fn checked_parameters(
        &self,
        models: &[StateSpaceModel],
        filters: usize,
        precision: Precision,
    ) -> Result<Array2<f64>> {
        let (model, width) = (&models[0], models[0].parameters().len());
        memory::check_host(filters as u128 * (64 + 8 * width as u128))?;
        let values = models.iter().map(|model| model.parameter_values(precision));
        let values = values.collect::<Result<Vec<_>>>()?;
        let mut all = Array2::from_shape_fn((filters, width), |(filter, k)| {
            values[filter % values.len()][k]
        });
        let Some((names, values)) = self.parameters else {
            return Ok(all);
        };
        if names.len() != values.ncols() {
            let reason = format!(
                "it names {} parameters, but has {} columns",
                names.len(),
                values.ncols()
            );
            return Err(Error::setting("batch", reason));
        }
        for (column, name) in names.iter().enumerate() {
            let index = model.parameter_index(name)?;
            if names[..column].contains(name) {
                return Err(Error::setting("batch", format!("it names `{name}` twice")));
            }
            for (filter, &value) in values.column(column).iter().enumerate() {
                let checked = model.parameters()[index].check(value, precision);
                all[[filter, index]] = checked.map_err(|error| error.in_batch(filter))?;
            }
        }
        Ok(all)
    }
}

/// Runs batches of one kind of filter, and keeps its memory and kernels from one to the next.
///
/// ```
/// # use smc_core::{Backend, Result};
/// # use smc_infer::{Batch, ParticleFilter};
/// fn profile(filter: &ParticleFilter, engine: &impl Backend, data: &[f64]) -> Result<Vec<f64>> {
///     let rhos = [0.9, 0.95, 0.99];
///     let batch = Batch::new(data).parameters(&["rho"], &rhos);
///     Ok(filter.batched(engine).run(&batch)?.log_likelihoods().to_vec())
/// }
/// ```
pub struct BatchFilter<'a> {
    filter: ParticleFilter,
    backend: &'a dyn Backend,
    runner: Option<Runner>,
    /// Whether the runner's method has had its trial.
    is_settled: bool,
}

/// What a batch of filters gives.
#[derive(Clone, Debug)]
pub struct BatchResult {
    log_likelihoods: Vec<f64>,
    method: FilterMethod,
    reason: String,
    warnings: Vec<Warning>,
    backend: BackendInfo,
    seed: u64,
    elapsed: Duration,
}

impl BatchResult {
    /// One for each filter: -inf if all its weights became zero.
    pub fn log_likelihoods(&self) -> ArrayView1<'_, f64> {
        aview1(&self.log_likelihoods)
    }

    /// The method that ran.
    pub fn method(&self) -> FilterMethod {
        self.method
    }

    /// Why that method ran.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Reasons to doubt them.
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }

    /// Where it ran.
    pub fn backend(&self) -> &BackendInfo {
        &self.backend
    }

    /// The seed that repeats it.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The time of the algorithm and its transfers, without allocating or compiling.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

impl ParticleFilter {
    /// Prepares to run [batches](Batch) with this filter's method, size, resampling and seed.
    pub fn batched<'a>(&self, backend: &'a impl Backend) -> BatchFilter<'a> {
        BatchFilter {
            filter: self.clone(),
            backend,
            runner: None,
            is_settled: false,
        }
    }
}

impl BatchFilter<'_> {
    /// A batch too large for memory runs in pieces. The first batch settles an automatic engine's
    /// backend, and the method if none is named.
    ///
    /// # Errors
    /// [`Error::Batch`] if one filter's parameters or data are invalid, or a particle of it turns NaN.
    /// Otherwise as for [`ParticleFilter::run`], but a collapse is no error.
    pub fn run(&mut self, batch: &Batch) -> Result<BatchResult> {
        let mut is_retry = false;
        with_fallback(self.backend, |backend| {
            if std::mem::replace(&mut is_retry, true)
                && let Some(failed) = self.runner.take()
            {
                (self.filter.settings.seed, self.is_settled) = (Some(failed.seed), false);
            }
            self.run_on(backend, batch)
        })
    }

    fn run_on(&mut self, backend: &dyn Backend, batch: &Batch) -> Result<BatchResult> {
        Checkpoint::refuse(&self.filter.checkpoint)?;
        let (model, filters) = (&self.filter.model, batch.filters()?);
        let name_filter = |filter: usize, error: Error| match batch.data.len() {
            1 => error,
            _ => error.in_batch(filter),
        };
        let models: Vec<_> = match model.follows_data() && !batch.data.is_empty() {
            false => vec![model.clone()],
            true => (batch.data.iter().enumerate())
                .map(|(k, data)| {
                    batch
                        .model_for(model, *data)
                        .map_err(|error| name_filter(k, error))
                })
                .collect::<Result<_>>()?,
        };
        let runner = match &mut self.runner {
            Some(runner) => runner,
            none => {
                let steps = batch.data.iter().map(ArrayView2::nrows).max().unwrap_or(0);
                let seed = self
                    .backend
                    .communicator()
                    .seed(self.filter.settings.seed)?;
                let size = [filters, steps];
                none.insert(Runner::new(
                    &self.filter,
                    Rows::AllAtOnce,
                    backend,
                    seed,
                    size,
                )?)
            }
        };
        let (started, earlier_setup, precision) =
            (Instant::now(), runner.setup, runner.precision());
        let check = |(filter, data): (usize, &ArrayView2<f64>)| {
            model_series(model, data, precision).map_err(|error| name_filter(filter, error))
        };
        let series: Vec<_> = batch
            .data
            .iter()
            .enumerate()
            .map(check)
            .collect::<Result<_>>()?;
        let parameters = batch.checked_parameters(&models, filters, precision)?;
        let cases = Cases {
            series: &Vec::from_iter(series.iter().map(|series| series.view())),
            parameters: parameters.view(),
            streams: &batch
                .streams
                .map_or_else(|| (0..filters as u64).collect(), <[u64]>::to_vec),
        };
        if filters > 0 && !std::mem::replace(&mut self.is_settled, true) {
            runner.reconsider(cases, false)?;
        }
        let Outcomes {
            totals, failure, ..
        } = runner.run(cases)?;
        if let Some(fault @ Error::Particle { filter, .. }) = failure {
            return Err(fault.in_batch(filter));
        }

        let mut low = Degeneracy::new(runner.particles());
        let living = totals
            .iter()
            .enumerate()
            .filter(|(_, total)| total.is_alive());
        living.for_each(|(filter, total)| low.note(filter, total.lowest_ess.into()));
        let degenerate = low.worst.map(|(filter, ess)| Warning::DegenerateFilters {
            filter,
            ess,
            filters: low.rows,
        });
        Ok(BatchResult {
            log_likelihoods: totals
                .iter()
                .map(|total| total.log_normalizing_constant)
                .collect(),
            method: runner.method(),
            reason: runner.reason().to_owned(),
            warnings: degenerate.into_iter().collect(),
            backend: runner.info.clone(),
            seed: runner.seed,
            elapsed: started
                .elapsed()
                .saturating_sub(runner.setup - earlier_setup),
        })
    }
}
