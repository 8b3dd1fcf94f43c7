//! Finds the twist of a model at any parameters, from programs that are traced once.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2};
use smc_core::{Backend, Error, Resampling, Result, memory};
use smc_engine::{Inputs, ParticleSystem, Size};
use smc_model::StateSpaceModel;

use super::concave::Shape;
use super::dense::PerStage;
use super::laplace::{Output, Path, Problem, Solver};
use super::local::LocalModel;
use super::step::{PARTS, TwistInputs};
use super::sweep::Sweep;
use crate::feynman_kac::FeynmanKac;
use crate::host_threads::share;
use crate::outcomes::{Outcomes, add_to_totals};

/// Enough to find a mode that the twist has missed, at a small part of any filter's cost.
const RIVAL_PARTICLES: usize = 1024;
/// Far from any replicate's.
const RIVAL_STREAM: u64 = u64::MAX - 1;

/// One filter's frozen look-aheads.
pub(crate) struct Twist {
    /// The model's series, with all the other inputs of the twisted step.
    pub series: Array2<f64>,
    /// Only if the path may have other modes.
    pub doubt: Option<Doubt>,
    pub elapsed: Duration,
}

/// What can show that a twisted filter has missed a mode.
#[derive(Clone, Debug)]
pub(crate) struct Doubt {
    /// The log-likelihood of a small bootstrap filter.
    pub rival: f64,
    /// The states along the most likely path given all the data, by row.
    pub mode: Array2<f64>,
}

impl Twist {
    /// At the model's current parameters. Unlike a batch, it fails if the search does. Only the rival
    /// depends on the seed.
    pub fn learn(
        model: &StateSpaceModel,
        backend: &dyn Backend,
        series: ArrayView2<f64>,
        seed: u64,
    ) -> Result<Self> {
        let (parameters, learner) = (
            model.parameter_values(backend.precision())?,
            TwistLearner::new(model)?,
        );
        learner.check_memory(series.nrows())?;
        let (started, series) = (Instant::now(), series.as_standard_layout());
        let mut twisted = learner.blank(series.view())?;
        let mut solver = Solver::new(&learner.parts);
        let is_found = learner.fill(&mut solver, series.view(), &parameters, &mut twisted);
        let is_sure = is_found && learner.shape(series.view(), &parameters) == Shape::LogConcave;
        let mut elapsed = started.elapsed();
        // A fault of the model is a better reason than a search that failed.
        let rival =
            (!is_sure).then(|| bootstrap(model, backend, series.view(), seed, &mut elapsed));
        let rival = rival.transpose()?;
        if !is_found {
            let reason = "the twisted filter found no path along which the model's density is \
                          positive and smooth; use another method";
            return Err(Error::setting("method", reason));
        }
        let state = |(row, k): (usize, usize)| {
            let stage = row + usize::from(learner.is_start_unobserved);
            learner.parts[stage.min(1)].split(&solver.path.points[stage])[2][k]
        };
        let shape = (series.nrows(), model.state_names().len());
        Ok(Self {
            series: twisted,
            doubt: rival.map(|rival| Doubt {
                mode: Array2::from_shape_fn(shape, state),
                rival,
            }),
            elapsed,
        })
    }
}

/// The log-likelihood of a small bootstrap filter, whose time is added to `elapsed`.
fn bootstrap(
    model: &StateSpaceModel,
    backend: &dyn Backend,
    series: ArrayView2<f64>,
    seed: u64,
    elapsed: &mut Duration,
) -> Result<f64> {
    let step = model.derive(|open| {
        let resampling = (Resampling::default(), 0.5);
        (FeynmanKac::bootstrap(open)?.step(open, Inputs::of(model), resampling, &[])?).compile(open)
    })?;
    let mut system = ParticleSystem::new(backend, &step, Size::particles(RIVAL_PARTICLES), seed)?;
    system.prepare(false)?;
    let started = Instant::now();
    system.restart(seed, [RIVAL_STREAM])?;
    system.queue_batch(&[series], 0..series.nrows(), add_to_totals)?;
    let outcomes = Outcomes::of(&mut system.ensemble)?;
    *elapsed += started.elapsed();
    match outcomes.failure {
        Some(fault @ Error::Particle { .. }) => Err(fault),
        _ => Ok(outcomes.totals[0].log_normalizing_constant),
    }
}

/// The mode at some parameters, about which the twists at nearby ones are found.
struct Reference {
    parameters: Vec<f64>,
    path: Path,
    tilts: PerStage,
}

pub(crate) struct TwistLearner {
    pub(super) parts: [LocalModel; 2],
    is_start_unobserved: bool,
    inputs: Inputs,
    twist: TwistInputs,
    reference: Option<Reference>,
}

impl TwistLearner {
    pub fn new(model: &StateSpaceModel) -> Result<Self> {
        let [start, transition] = PARTS
            .map(|part| model.derive(|open| LocalModel::new(open, part, model.parameters().len())));
        let mut inputs = Inputs::of(model);
        Ok(Self {
            parts: [start?, transition?],
            is_start_unobserved: model.transition_first(),
            twist: TwistInputs::declare(model, &mut inputs),
            inputs,
            reference: None,
        })
    }

    /// Has every later twist start from the mode at these parameters. All must be of this series.
    pub fn set_reference(&mut self, series: ArrayView2<f64>, parameters: &[f64]) -> Result<()> {
        self.reference = None;
        let (series, mut solver) = (series.as_standard_layout(), Solver::new(&self.parts));
        if self.fill(
            &mut solver,
            series.view(),
            parameters,
            &mut self.blank(series.view())?,
        ) {
            self.reference = Some(Reference {
                parameters: parameters.to_vec(),
                path: solver.path,
                tilts: solver.tilts,
            });
        }
        Ok(())
    }

    /// The parameters of the reference, if there is one.
    pub fn reference(&self) -> Option<&[f64]> {
        Some(&self.reference.as_ref()?.parameters)
    }

    /// The twisted step's series for each row of `parameters`, which depends on that row, its series and
    /// any reference alone. There is one series for all, or one for each. Where no twist is found the
    /// step is the bootstrap filter's, which is as exact.
    pub fn learn(
        &self,
        series: &[ArrayView2<f64>],
        parameters: ArrayView2<f64>,
        threads: usize,
    ) -> Result<Vec<Array2<f64>>> {
        let filters = parameters.nrows();
        let rows = series.iter().map(ArrayView2::nrows).max().unwrap_or(0);
        self.check_memory(filters * rows)?;
        let series = Vec::from_iter(series.iter().map(|series| series.as_standard_layout()));
        let mut twisted: Vec<_> = series
            .iter()
            .map(|series| self.blank(series.view()))
            .collect::<Result<_>>()?;
        (twisted.len()..filters).for_each(|_| twisted.push(twisted[0].clone()));
        let fill = |first: usize, twisted: &mut [Array2<f64>]| {
            let mut solver = Solver::new(&self.parts);
            for (k, filter) in (first..first + twisted.len()).enumerate() {
                let (given, values) =
                    (series[filter % series.len()].view(), parameters.row(filter));
                if k > 0 && series.len() == 1 && values == parameters.row(filter - 1) {
                    twisted[k] = twisted[k - 1].clone();
                } else {
                    self.fill(&mut solver, given, &values.to_vec(), &mut twisted[k]);
                }
            }
        };
        share(
            &mut twisted,
            threads,
            (rows * (200 + 10 * self.width())) as f64,
            fill,
        );
        Ok(twisted)
    }

    /// Refuses twists of this many rows in all that would not fit.
    pub(super) fn check_memory(&self, rows: usize) -> Result<()> {
        let local = &self.parts[1];
        let paths =
            3 * (local.point_width() + local.expansion_width()) + Sweep::policy_width(local);
        memory::check_host(8 * rows as u128 * (2 * self.width() + paths) as u128)
    }

    /// The entries of a row of the twist.
    pub fn width(&self) -> usize {
        let [start, transition] = self.parts.each_ref().map(|part| part.shape.width(true));
        match self.is_start_unobserved {
            true => start + transition,
            false => start.max(transition),
        }
    }

    pub(super) fn blank(&self, series: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.twist.blank(&self.inputs, series)
    }

    pub(super) fn problem<'a>(
        &self,
        series: ArrayView2<'a, f64>,
        parameters: &[f64],
    ) -> Problem<'a> {
        Problem::new(&self.parts[0], series, parameters, self.is_start_unobserved)
    }

    pub(super) fn output<'a>(&self, series: &'a mut Array2<f64>) -> Output<'a> {
        Output {
            inputs: self.twist,
            series,
        }
    }

    /// Whether a twist was found.
    fn fill(
        &self,
        solver: &mut Solver,
        series: ArrayView2<f64>,
        parameters: &[f64],
        twisted: &mut Array2<f64>,
    ) -> bool {
        if series.nrows() == 0 {
            return true;
        }
        let (problem, mut output) = (self.problem(series, parameters), self.output(twisted));
        solver.begin(&problem);
        if let Some(reference) = &self.reference {
            let mut read = self.parts.iter().flat_map(|part| &part.observed_parameters);
            let is_expanded = read.all(|&k| parameters[k] == reference.parameters[k]);
            if solver.borrow(
                &problem,
                (&reference.path, &reference.tilts),
                is_expanded,
                &mut output,
            ) {
                return true;
            }
        }
        let mut modes = Path::new(&self.parts);
        let is_whole = solver.filter(&problem, &mut modes, |_, _| {}) == problem.stages();
        let is_found = solver.search(&problem, is_whole.then_some(&modes), &mut output);
        for stage in (0..problem.stages()).filter(|_| !is_found) {
            let local = &self.parts[stage.min(1)];
            local
                .shape
                .write_untwisted(output.row(&problem, stage, local));
        }
        is_found
    }
}
