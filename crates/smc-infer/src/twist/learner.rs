//! Finds the twist of a model at any parameters, from programs that are traced once.

use ndarray::{Array2, ArrayView2};
use smc_core::{Result, memory};
use smc_engine::Inputs;
use smc_model::StateSpaceModel;

use super::dense::PerStage;
use super::laplace::{Output, Path, Problem, Solver};
use super::local::LocalModel;
use super::step::{PARTS, TwistInputs};
use super::sweep::Sweep;
use crate::host_threads::share;

/// The mode at some parameters, about which the twists at nearby ones are found.
struct Reference {
    parameters: Vec<f64>,
    path: Path,
    tilts: PerStage,
}

pub(crate) struct TwistLearner {
    pub(super) parts: [LocalModel; 2],
    pub(super) is_start_unobserved: bool,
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
    pub(super) fn fill(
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
