//! The twists that read no later rows, which give a twisted filter its summaries.
//!
//! Each row is twisted by its own observation. That cannot move what the past has fixed, such as a
//! constant or a slow trend, so the particles thin out. At some rows they are *refreshed*: drawn again
//! from the start, under the twist of all the rows so far.

use ndarray::{Array2, ArrayView2, s};
use smc_core::math::ln;
use smc_core::{Precision, Result};
use smc_engine::Inputs;
use smc_model::StateSpaceModel;

use super::dense::{Dense, add_scaled, dot};
use super::forward::Update;
use super::laplace::{Output, Path, Solver};
use super::learner::TwistLearner;
use super::step::TwistInputs;

/// A refresh must win back the first of these, as the logarithm of a factor in the effective size. That
/// rises by the second as the budget is spent, which keeps the rest for the largest losses.
const WORTHWHILE_LOSS: [f64; 2] = [1.5, 4.0];
/// All the refreshes up to a row run at most this many times the rows so far.
const BUDGET: usize = 64;

pub(crate) struct CausalTwists {
    /// The series of the one-step twists.
    pub series: Array2<f64>,
    /// The rows that are refreshed, in order. They depend on neither N nor the seed.
    pub refreshes: Vec<usize>,
    pub model_series: Array2<f64>,
    learner: TwistLearner,
    parameters: Vec<f64>,
    modes: Path,
}

impl CausalTwists {
    pub fn new(
        model: &StateSpaceModel,
        model_series: Array2<f64>,
        precision: Precision,
    ) -> Result<Self> {
        let (learner, parameters) = (
            TwistLearner::new(model)?,
            model.parameter_values(precision)?,
        );
        learner.check_memory(2 * model_series.nrows())?;
        let mut inputs = Inputs::of(model);
        let one_step = TwistInputs::declare_one_step(model, &mut inputs);
        let mut series = one_step.blank(&inputs, model_series.view())?;
        let (mut modes, mut plan) = (
            Path::new(&learner.parts),
            Plan::new(model.state_names().len()),
        );
        if model_series.nrows() > 0 {
            let mut solver = Solver::new(&learner.parts);
            let problem = learner.problem(model_series.view(), &parameters);
            solver.begin(&problem);
            let reached = solver.filter(&problem, &mut modes, |stage, update| {
                if stage > 0 {
                    plan.note(stage - problem.unobserved, &update);
                }
            });
            let mut output = Output {
                inputs: one_step,
                series: &mut series,
            };
            for stage in 0..problem.stages() {
                if stage >= reached || !solver.look_one_step(&problem, &modes, stage, &mut output) {
                    let local = &learner.parts[stage.min(1)];
                    local
                        .shape
                        .write_untwisted(output.row(&problem, stage, local));
                }
            }
        }
        Ok(Self {
            series,
            refreshes: plan.refreshes,
            model_series,
            learner,
            parameters,
            modes,
        })
    }

    /// The series of the twist for the rows up to and including this one, if one is found.
    pub fn up_to(&self, row: usize) -> Result<Option<Array2<f64>>> {
        let (learner, rows) = (&self.learner, self.model_series.slice(s![..=row, ..]));
        let (mut series, mut solver) = (learner.blank(rows)?, Solver::new(&learner.parts));
        let problem = learner.problem(rows, &self.parameters);
        solver.begin(&problem);
        let is_found = solver.search(
            &problem,
            Some(&self.modes),
            &mut learner.output(&mut series),
        );
        Ok(is_found.then_some(series))
    }

    pub fn model_row(&self, row: usize) -> ArrayView2<'_, f64> {
        self.model_series.slice(s![row..=row, ..])
    }
}

/// Follows the loss of effective size in the Gaussian approximation.
struct Plan {
    refreshes: Vec<usize>,
    rerun_rows: usize,
    /// The trace is the logarithm of the factor that the law's narrowing has lost, in the directions of
    /// the state's coordinates in which it narrowed. It fades as the state forgets them.
    loss: Dense,
    /// How far the law has moved in those coordinates. Small moves in one direction add up.
    shift: Vec<f64>,
    spare: Vec<f64>,
    covariance: Dense,
    change: Dense,
    factor: Dense,
}

impl Plan {
    fn new(states: usize) -> Self {
        let square = || Dense::zeros(states, states);
        Self {
            refreshes: Vec::new(),
            rerun_rows: 0,
            loss: square(),
            shift: vec![0.0; states],
            spare: Vec::new(),
            covariance: square(),
            change: square(),
            factor: square(),
        }
    }

    fn note(&mut self, row: usize, update: &Update) {
        let (states, rows) = (update.mean.len(), row + 1);
        for (i, j) in (0..states).flat_map(|i| (0..states).map(move |j| (i, j))) {
            self.covariance[(i, j)] = dot(update.root.row(i), update.root.row(j));
            self.change[(i, j)] = f64::from(i == j) - self.covariance[(i, j)];
        }
        add_scaled(&mut self.shift, 1.0, update.mean);
        let (old, [new, moved]) = (trace(&self.loss), self.log_chi_square());
        let spent = self.rerun_rows as f64 / (BUDGET * rows) as f64;
        let least = WORTHWHILE_LOSS[0] + WORTHWHILE_LOSS[1] * spent;
        if old + new + moved > least && self.rerun_rows + rows <= BUDGET * rows {
            self.refreshes.push(row);
            self.rerun_rows += rows;
            self.loss.clear();
            self.shift.fill(0.0);
            return;
        }
        // Each part keeps the share of its variance that the new state explains.
        let scales = [(old, &self.loss), (new, &self.change)].map(|(loss, directions)| {
            let scale = loss / dot(&directions.entries, &self.covariance.entries);
            if scale.is_finite() {
                scale.max(0.0)
            } else {
                0.0
            }
        });
        self.loss.entries.iter_mut().for_each(|x| *x *= scales[0]);
        add_scaled(&mut self.loss.entries, scales[1], &self.change.entries);
        let kept = self.factor.clear();
        (0..states)
            .for_each(|i| add_scaled(kept.row_mut(i), 1.0, &update.root.row(i)[..update.rank]));
        self.change.clear().add_product(&self.loss, kept);
        self.loss.clear().add_cross(kept, &self.change);

        self.spare.clear();
        self.spare.resize(update.root.columns, 0.0);
        update.root.add_rows_to(&mut self.spare, &self.shift);
        let scale = (dot(&self.shift, &self.shift) / dot(&self.spare, &self.spare)).sqrt();
        self.shift.fill(0.0);
        if scale.is_finite() {
            add_scaled(&mut self.shift, scale, &self.spare[..update.rank]);
        }
    }

    /// ln ∫ p² / q, for p = N(shift, V) and the standard normal q: the part due to V, and that due to
    /// the shift.
    fn log_chi_square(&mut self) -> [f64; 2] {
        let mean = &self.shift;
        let half_log_determinant =
            |factor: &Dense| (0..mean.len()).map(|k| ln(factor[(k, k)])).sum::<f64>();
        self.factor
            .entries
            .copy_from_slice(&self.covariance.entries);
        self.factor.factor(f64::EPSILON);
        let narrowing = -half_log_determinant(&self.factor);
        self.factor
            .set_identity()
            .entries
            .iter_mut()
            .for_each(|x| *x *= 2.0);
        add_scaled(&mut self.factor.entries, -1.0, &self.covariance.entries);
        self.factor.factor(1.0);
        let rest = half_log_determinant(&self.factor);
        self.factor.invert_lower();
        let gaps = (0..mean.len()).map(|i| dot(self.factor.row(i), mean));
        let losses = [narrowing - rest, gaps.map(|gap| gap * gap).sum()];
        losses.map(|loss| if loss.is_nan() { f64::INFINITY } else { loss })
    }
}

fn trace(matrix: &Dense) -> f64 {
    (0..matrix.rows).map(|k| matrix[(k, k)]).sum()
}
