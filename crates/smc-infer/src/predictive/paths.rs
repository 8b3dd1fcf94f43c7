//! Joint draws of a model's quantities over consecutive steps.

use std::ops::{Bound, RangeBounds};
use std::time::{Duration, Instant};

use ndarray::{Array2, Array3, ArrayView1, ArrayView2, ArrayView3, Axis, concatenate, s};
use smc_core::backend::check_count;
use smc_core::{Backend, BackendInfo, Error, Precision, Result, memory};
use smc_engine::{Estimates, Horizon, Series, Summary, SummaryOptions, model_series};
use smc_model::StateSpaceModel;

use super::derived;
use super::scenario::Scenario;
use super::simulator::Simulator;
use super::summary::{PathSummary, add_quantity, unpaired};
use crate::filter::{FilterMethod, ParticleFilter};
use crate::smoother::SmootherResult;
use crate::warning::Warning;

/// Equally weighted joint paths: smoothed, forecast or simulated. A [`Predictive`](crate::Predictive) draws them.
///
/// Paths that share a draw of the parameters follow one another. A value that is withheld is NaN in every path.
#[derive(Clone)]
pub struct Paths {
    model: StateSpaceModel,
    names: Vec<String>,
    /// By path, step and quantity.
    values: Array3<f64>,
    first_step: usize,
    origin: Origin,
    run: Run,
}

#[derive(Clone)]
enum Origin {
    /// Given these data.
    Smoothed(Array2<f64>),
    /// With a row of starting states for each path, if they are a forecast.
    Simulated(Box<Simulator>, Option<Array2<f64>>),
    /// Cut, joined or subtracted, so that they cannot be run again.
    Rearranged,
}

/// How some paths were drawn.
#[derive(Clone)]
pub(super) struct Run {
    /// All the model's parameters, for each draw.
    pub parameters: Array2<f64>,
    /// Into how many independent groups of neighbours the paths could be cut.
    pub groups: usize,
    pub seed: u64,
    pub backend: BackendInfo,
    /// The method and the particles of any filters behind them, and why that method.
    pub filter: Option<(FilterMethod, usize)>,
    pub reason: Option<String>,
    pub warnings: Vec<Warning>,
    pub elapsed: Duration,
}

impl Run {
    pub fn new(parameters: Array2<f64>, groups: usize, seed: u64, backend: BackendInfo) -> Self {
        Self {
            filter: None,
            reason: None,
            warnings: Vec::new(),
            elapsed: Duration::ZERO,
            parameters,
            groups,
            seed,
            backend,
        }
    }
}

impl Paths {
    /// The paths that a smoother kept, of this model and these data, less what it withheld.
    #[doc(hidden)]
    pub fn of_smoother(
        model: &StateSpaceModel,
        data: &(impl Series + ?Sized),
        result: &SmootherResult,
    ) -> Result<Self> {
        let (filter, none) = (result.filter(), || {
            Error::setting("paths", "the smoother kept none")
        });
        let states = result.paths().ok_or_else(none)?;
        let groups = match filter.method() {
            FilterMethod::Kalman => states.dim().0,
            _ => filter.log_likelihoods().len(),
        };
        let parameters = ParticleFilter::new(model).parameter_rows(Precision::F64)?;
        let run = Run {
            filter: Some((filter.method(), filter.particles())),
            reason: filter.reason().map(str::to_owned),
            warnings: result.warnings(),
            elapsed: result.elapsed(),
            ..Run::new(parameters, groups, result.seed(), result.backend().clone())
        };
        let mut paths = Self::smoothed(model, data.as_rows(), states, run)?;
        for ((row, quantity), mean) in result.smoothed().mean().indexed_iter() {
            if mean.is_nan() {
                paths.values.slice_mut(s![.., row, quantity]).fill(f64::NAN);
            }
        }
        Ok(paths)
    }

    pub(super) fn smoothed(
        model: &StateSpaceModel,
        data: ArrayView2<f64>,
        states: ArrayView3<f64>,
        run: Run,
    ) -> Result<Self> {
        let (names, (paths, rows, size)) = (model.reported_names(), states.dim());
        memory::check_host(8 * paths as u128 * rows as u128 * names.len() as u128)?;
        let mut values = Array3::zeros((paths, rows, names.len()));
        values.slice_mut(s![.., .., ..size]).assign(&states);
        let series = model_series(model, &data, Precision::F64)?;
        let parameters = run.parameters.view();
        derived::fill(
            model,
            values.view_mut(),
            parameters,
            (series.view(), 0),
            None,
        )?;
        Ok(Self {
            model: model.clone(),
            origin: Origin::Smoothed(data.to_owned()),
            first_step: 0,
            names,
            values,
            run,
        })
    }

    /// Runs a simulator, with `each` paths for each draw of the `run`.
    pub(super) fn simulate(
        backend: &dyn Backend,
        (simulator, start): (Simulator, Option<Array2<f64>>),
        each: usize,
        mut run: Run,
    ) -> Result<Self> {
        let (started, draws) = (Instant::now(), (run.parameters.view(), each));
        let (values, mut info) = simulator.run(
            backend,
            draws,
            start.as_ref().map(|all| all.view()),
            run.seed,
        )?;
        info.bit_identical &= run.backend.bit_identical;
        (run.backend, run.elapsed) = (info, run.elapsed + started.elapsed());
        let model = simulator.model.clone();
        Ok(Self {
            names: [&model.reported_names(), model.observation_names()].concat(),
            first_step: simulator.at.row,
            origin: Origin::Simulated(simulator.into(), start),
            model,
            values,
            run,
        })
    }

    pub(super) fn with_warnings(mut self, warnings: &[Warning]) -> Self {
        self.run.warnings.extend_from_slice(warnings);
        self
    }

    fn each(&self) -> usize {
        self.values.dim().0 / self.run.parameters.nrows()
    }

    fn rearranged(&self, values: Array3<f64>, first_step: usize) -> Self {
        Self {
            model: self.model.clone(),
            names: self.names.clone(),
            origin: Origin::Rearranged,
            run: self.run.clone(),
            values,
            first_step,
        }
    }

    fn is_paired_with(&self, other: &Self) -> bool {
        (self.run.seed, self.each()) == (other.run.seed, other.each())
            && self.run.parameters == other.run.parameters
    }

    /// Carries each smoothed path on past the data, with its own parameters, and draws the observations
    /// too. `steps` is their number, or the covariates of each.
    ///
    /// # Errors
    /// If the paths are not smoothed ones, their last states are withheld, the covariates are wrong, or the
    /// model cannot be simulated.
    pub fn forecast<'a>(
        &self,
        backend: &impl Backend,
        steps: impl Into<Horizon<'a>>,
    ) -> Result<Self> {
        let Origin::Smoothed(data) = &self.origin else {
            return Err(Error::setting(
                "paths",
                "only smoothed ones can be carried on",
            ));
        };
        let states = self.model.state_names();
        let start = self.values.slice(s![.., -1, ..states.len()]);
        if let Some(state) = start.row(0).iter().position(|value| value.is_nan()) {
            return Err(Error::withheld(format!(
                "`{}` is withheld at the last step, so no forecast can start there; raise the most particles",
                states[state]
            )));
        }
        let (end, mut run) = (self.model.layout().end_of(data.view()), self.run.clone());
        (run.warnings).retain(|warning| {
            !matches!(
                warning,
                Warning::Withheld { .. } | Warning::FewAncestors { .. }
            )
        });
        let simulator = Simulator::new(&self.model, steps.into(), end)?;
        Self::simulate(
            backend,
            (simulator, Some(start.to_owned())),
            self.each(),
            run,
        )
    }

    /// The same forecast or simulation again, with the same draws and random numbers, but for these changes.
    ///
    /// # Errors
    /// If the paths are of another kind, or a change has an unknown name, comes after the last step, could
    /// have no effect, or takes a parameter out of its range.
    pub fn scenario(&self, backend: &impl Backend, scenario: &Scenario) -> Result<Self> {
        let Origin::Simulated(simulator, start) = &self.origin else {
            let reason = "only a whole forecast or simulation can be run under a scenario";
            return Err(Error::setting("paths", reason));
        };
        let again = (simulator.under(scenario), start.clone());
        Self::simulate(backend, again, self.each(), self.run.clone())
    }

    /// Path by path, its values less those of another scenario.
    ///
    /// # Errors
    /// If the two do not come from the same draws, steps and random numbers.
    pub fn minus(&self, other: &Self) -> Result<Self> {
        let shape = |paths: &Self| (paths.values.dim(), paths.first_step);
        match self.is_paired_with(other) && shape(self) == shape(other) {
            true => Ok(self.rearranged(&self.values - &other.values, self.first_step)),
            false => Err(unpaired()),
        }
    }

    /// Each smoothed path and then its forecast. Over the past, the observations are the data.
    ///
    /// # Errors
    /// If `forecast` does not carry on these paths.
    pub fn followed_by(&self, forecast: &Self) -> Result<Self> {
        let (paths, rows, _) = self.values.dim();
        let Origin::Smoothed(data) = &self.origin else {
            return Err(unpaired());
        };
        let seen = data.slice(s![.., ..self.model.observation_names().len()]);
        let seen = seen.broadcast((paths, rows, seen.ncols()));
        let past = seen.and_then(|seen| concatenate(Axis(2), &[self.values.view(), seen]).ok());
        let whole = past
            .filter(|_| self.is_paired_with(forecast) && forecast.first_step == rows)
            .and_then(|past| concatenate(Axis(1), &[past.view(), forecast.values.view()]).ok());
        Ok(forecast.rearranged(whole.ok_or_else(unpaired)?, 0))
    }

    /// These of its steps alone, counted from its first as 0.
    ///
    /// # Errors
    /// If there are none, or they reach past its last.
    pub fn window(&self, steps: impl RangeBounds<usize>) -> Result<Self> {
        let start = match steps.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match steps.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.steps(),
        };
        check_count("end of the window", end, 1, self.steps())?;
        check_count("start of the window", start, 0, end - 1)?;
        let values = self.values.slice(s![.., start..end, ..]).to_owned();
        Ok(self.rearranged(values, self.first_step + start))
    }

    /// Each step's means, sds and quantiles at these probabilities, with their Monte Carlo errors.
    ///
    /// # Errors
    /// If a probability is not from 0 to 1, or a spread overflows.
    pub fn estimates(&self, probabilities: &[f64]) -> Result<Estimates> {
        let options = SummaryOptions {
            quantiles: probabilities.to_vec(),
            covariance: false,
        };
        options.check()?;
        let angles = self.model.derive(|open| Ok(open.angle_names()))?;
        let mut table = Estimates::new(self.names.clone(), options.quantiles);
        for (row, values) in self.values.axis_iter(Axis(1)).enumerate() {
            let mut summary = Summary::default();
            for (name, column) in self.names.iter().zip(values.columns()) {
                let quantity = (column.to_vec(), angles.contains(name));
                add_quantity(&mut summary, quantity, self.run.groups, probabilities);
                if !column[0].is_nan() && summary.sd.last().is_some_and(|sd| !sd.is_finite()) {
                    return Err(Error::summary(self.first_step + row, name));
                }
            }
            table.push(&summary);
            for quantity in (0..self.names.len()).filter(|&k| values[[0, k]].is_nan()) {
                table.withhold(row, quantity);
            }
        }
        Ok(table)
    }

    /// Any function of each path of one quantity.
    ///
    /// # Errors
    /// If there is no such quantity, it is withheld or missing at a step, or the function is not finite.
    pub fn summarise(
        &self,
        name: &str,
        function: impl FnMut(ArrayView1<f64>) -> f64,
    ) -> Result<PathSummary> {
        self.summary(&format!("f({name})"), name, function)
    }

    /// The sum of a quantity over the steps.
    pub fn total(&self, name: &str) -> Result<PathSummary> {
        self.summary(&format!("total {name}"), name, |path| path.iter().sum())
    }

    /// The highest value of a quantity.
    pub fn peak(&self, name: &str) -> Result<PathSummary> {
        self.summary(&format!("peak {name}"), name, |path| path[peak_of(path)])
    }

    /// The first step at which a quantity is highest, counted from the data's first row as 0.
    pub fn peak_step(&self, name: &str) -> Result<PathSummary> {
        let step = |path: ArrayView1<f64>| (self.first_step + peak_of(path)) as f64;
        self.summary(&format!("step of peak {name}"), name, step)
    }

    /// 1 if a quantity is above the threshold at some step, and otherwise 0. The mean is the chance of that.
    pub fn exceeds(&self, name: &str, threshold: f64) -> Result<PathSummary> {
        if threshold.is_nan() {
            return Err(Error::setting("threshold", "it is not a number"));
        }
        let exceeds = |path: ArrayView1<f64>| f64::from(path[peak_of(path)] > threshold);
        self.summary(&format!("{name} above {threshold}"), name, exceeds)
    }

    fn summary(
        &self,
        title: &str,
        name: &str,
        function: impl FnMut(ArrayView1<f64>) -> f64,
    ) -> Result<PathSummary> {
        let paths = self.of(name)?;
        if let Some(row) = paths.row(0).iter().position(|value| value.is_nan()) {
            let step = self.first_step + row + 1;
            return Err(Error::withheld(format!(
                "{title} is not known, since `{name}` is missing or withheld at step {step}"
            )));
        }
        let values = paths.rows().into_iter().map(function).collect();
        PathSummary::new(title, values, self.run.groups, self.run.seed)
    }

    /// One quantity, with a row for each path and a column for each step.
    ///
    /// # Errors
    /// If there is none of that name.
    pub fn of(&self, name: &str) -> Result<ArrayView2<'_, f64>> {
        let quantity = self.names.iter().position(|other| other == name);
        let quantity = quantity.ok_or_else(|| Error::unknown("quantity", name, &self.names))?;
        Ok(self.values.index_axis(Axis(2), quantity))
    }

    /// The quantities: the states, then those derived from them, then any observations that were drawn.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// By path, step and quantity.
    pub fn values(&self) -> ArrayView3<'_, f64> {
        self.values.view()
    }

    /// A row of all the model's parameters for each draw, before any scenario. Each has as many paths.
    pub fn parameters(&self) -> ArrayView2<'_, f64> {
        self.run.parameters.view()
    }

    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.values.dim().1
    }

    /// The first of them, counted from the data's first row as 0.
    pub fn first_step(&self) -> usize {
        self.first_step
    }

    /// The method and the particles of the filters behind them, unless they are a simulation.
    pub fn filter(&self) -> Option<(FilterMethod, usize)> {
        self.run.filter
    }

    /// Why that method was chosen, unless it was named.
    pub fn reason(&self) -> Option<&str> {
        self.run.reason.as_deref()
    }

    /// Reasons to doubt them, those of the fit included.
    pub fn warnings(&self) -> Vec<Warning> {
        self.run.warnings.clone()
    }

    /// Where they were drawn.
    pub fn backend(&self) -> &BackendInfo {
        &self.run.backend
    }

    /// The seed that repeats them.
    pub fn seed(&self) -> u64 {
        self.run.seed
    }

    /// The time that they took, with that of any paths that they were made from.
    pub fn elapsed(&self) -> Duration {
        self.run.elapsed
    }
}

fn peak_of(path: ArrayView1<f64>) -> usize {
    (1..path.len()).fold(0, |peak, k| if path[k] > path[peak] { k } else { peak })
}

impl std::fmt::Debug for Paths {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Paths")
            .field("names", &self.names)
            .field("first_step", &self.first_step)
            .field("values", &self.values)
            .finish_non_exhaustive()
    }
}
