//! The twisted step. It changes the law of the model's standard normal draws, so it covers singular
//! noise, and its weights are exact whatever the twist is.

use ndarray::{Array2, ArrayView2};
use smc_core::backend::check_count;
use smc_core::graph::Op;
use smc_core::{Error, Result};
use smc_engine::{Derivation, Input, Inputs, Matrix, Mutation, Part, PerParticle, PerRow};
use smc_model::derive::{self, jacobian, substitute, uses};
use smc_model::{Real, StateSpaceModel};

use super::row::{Loading, Proposal, Shape, TracedRow};
use crate::feynman_kac::FeynmanKac;

/// The work for each particle grows as the square of this, or as the cube if the noise depends on the
/// state.
pub(crate) const MOST_STATES: usize = 64;

pub(super) const PARTS: [Part; 2] = [Part::Start, Part::Transition];

/// A part's outcome, as a function of its normal draws.
pub(super) struct TracedPart {
    pub shape: Shape,
    /// None for a start that is not Gaussian, which is not twisted.
    pub noise: Option<Vec<Real>>,
    pub outcome: Vec<Real>,
    /// The observation's log-density, with the outcome in the scratch columns.
    pub seen: Real,
    loading: Matrix<Real>,
}

impl TracedPart {
    pub fn new(model: &Derivation, part: Part) -> Result<Self> {
        let noise = match model.gaussian_noise(part) {
            Ok(noise) => Some(noise),
            Err(_) if part == Part::Start => None,
            Err(subject) => {
                let reason = format!(
                    "the twisted filter needs a transition that is Gaussian given the past, but \
                     that of {subject} is not; use another method"
                );
                return Err(Error::setting("method", reason));
            }
        };
        let (mut outcome, draws) = (
            model.bootstrap(part).columns,
            noise.as_deref().unwrap_or_default(),
        );
        let states = outcome.len();
        check_count(
            "number of states for the twisted filter",
            states,
            1,
            MOST_STATES,
        )?;
        let name = "number of normal draws for the twisted filter";
        check_count(name, draws.len(), 0, 2 * MOST_STATES)?;

        let mut seen = match model.is_observed(part) {
            true => model.observation_density(&Vec::from_iter((0..states).map(derive::scratch))),
            false => 0.0.into(),
        };
        let (sources, mut extras) = ([&model.columns()[..], draws].concat(), Vec::new());
        if part == Part::Transition {
            let marks = (states..).map(derive::scratch);
            let marked = substitute(sources.iter().copied().zip(marks), &[seen]);
            let is_read = |k: &usize| uses(&marked, |op| op == Op::Scratch((states + k) as u32));
            extras.extend((0..sources.len()).filter(is_read));
            outcome.extend(extras.iter().map(|&k| sources[k]));
            let places = (states..).map(derive::scratch);
            seen = substitute(outcome[states..].iter().copied().zip(places), &[seen])[0];
        }
        let (_, rows) = jacobian(&outcome, draws);
        let loading = Matrix::from_fn(outcome.len(), draws.len(), |i, j| rows[i][j]);
        let shape = Shape {
            states,
            draws: draws.len(),
            extras,
            loading: match part {
                Part::Start => Loading::Start,
                _ if uses(loading.entries(), |op| matches!(op, Op::Column(_))) => Loading::Varying,
                _ => Loading::Shared,
            },
        };
        Ok(Self {
            shape,
            noise,
            outcome,
            seen,
            loading,
        })
    }

    /// The twisted draws, and the logarithm of the determinant of their map from the fresh ones.
    fn twisted_draws(&self, row: &TracedRow, fresh: &[Real]) -> (Vec<Real>, Real) {
        let mean = substitute(fresh.iter().map(|&z| (z, 0.0.into())), &self.outcome);
        let gap = &Matrix::vector(&mean) - &Matrix::vector(&row.centre);
        match &row.proposal {
            Proposal::Solved { shift, root, gain } => {
                let draw = |i: usize| {
                    let pulls = (0..gain.columns()).map(|j| (gap[(j, 0)], gain[(i, j)]));
                    let spreads = (i..fresh.len()).map(|j| (fresh[j], root[(j, i)]));
                    add_products(shift[i], pulls.chain(spreads))
                };
                let draws = (0..fresh.len()).map(draw).collect();
                (draws, root.diagonal().map(Real::ln).sum())
            }
            Proposal::Unsolved { slope, curvature } => {
                let factor = precision_factor(&self.loading.cross(&(curvature * &self.loading)));
                let pull = self.loading.cross(&(slope - &(curvature * &gap)));
                let draws =
                    factor.solve_transposed(&(&factor.solve_lower(&pull) + &Matrix::vector(fresh)));
                let log_determinant = -factor.diagonal().map(Real::ln).sum::<Real>();
                (draws.entries().to_vec(), log_determinant)
            }
        }
    }
}

fn add_products(start: Real, pairs: impl Iterator<Item = (Real, Real)>) -> Real {
    pairs.fold(start, |sum, (a, b)| a.mul_add(b, sum))
}

/// The Cholesky factor of I + `information`. No pivot is truly below 1, so one that rounding takes
/// there is put back.
fn precision_factor(information: &Matrix<Real>) -> Matrix<Real> {
    let size = information.rows();
    let mut factor = Matrix::<Real>::zeros(size, size);
    for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let known = (0..j).map(|k| (-factor[(i, k)], factor[(j, k)]));
        let rest = add_products(information[(i, j)], known);
        factor[(i, j)] = match i == j {
            true => (rest.max(0.0) + 1.0).sqrt(),
            false => rest * (1.0 / factor[(j, j)]),
        };
    }
    factor
}

/// What the twisted step reads besides the model's inputs.
#[derive(Clone, Copy)]
pub(crate) struct TwistInputs {
    /// The twists of the start and of the transition, which share their place if no row has both.
    of_part: [Input<PerRow>; 2],
    /// The look-ahead that the particle's weight includes, if there is one.
    included: Option<Input<PerParticle>>,
}

impl TwistInputs {
    /// For a step that looks ahead to all the data. Its particle has one more column.
    pub fn declare(model: &StateSpaceModel, inputs: &mut Inputs) -> Self {
        Self::with_look_ahead(model, inputs, true)
    }

    /// For a step that looks to its own row alone, whose particles follow the filtering law.
    pub fn declare_one_step(model: &StateSpaceModel, inputs: &mut Inputs) -> Self {
        Self::with_look_ahead(model, inputs, false)
    }

    fn with_look_ahead(model: &StateSpaceModel, inputs: &mut Inputs, looks_ahead: bool) -> Self {
        // A model that cannot be twisted is refused when its step is traced.
        let widths = PARTS.map(|part| {
            let shape = model.derive(|model| Ok(TracedPart::new(model, part)?.shape));
            shape.map_or(0, |shape| shape.width(looks_ahead))
        });
        let of_part = match model.transition_first() {
            true => [
                inputs.series("the start's twist", widths[0]),
                inputs.series("the row's twist", widths[1]),
            ],
            false => [inputs.series("the row's twist", widths[0].max(widths[1])); 2],
        };
        let included = looks_ahead.then(|| inputs.column("the included look-ahead", 1));
        Self { of_part, included }
    }

    pub fn twisted(self, model: &Derivation) -> Result<FeynmanKac> {
        FeynmanKac::new(|part| self.mutation(model, part))
    }

    pub(super) fn looks_ahead(self) -> bool {
        self.included.is_some()
    }

    /// Where the twist of the start, or of a later stage, begins in its row.
    #[inline]
    pub(super) fn offset(self, stage: usize) -> usize {
        self.of_part[stage.min(1)].range().start
    }

    /// The model's series, with room for the twists.
    pub(super) fn blank(self, inputs: &Inputs, series: ArrayView2<f64>) -> Result<Array2<f64>> {
        let mut values = inputs.series_from(series)?;
        for input in self.of_part {
            values.set(input, &vec![0.0; input.range().len()])?;
        }
        values.into_filled()
    }

    fn mutation(self, model: &Derivation, part: Part) -> Result<Mutation> {
        let (traced, plain) = (TracedPart::new(model, part)?, model.bootstrap(part));
        let entries = self.of_part[usize::from(part == Part::Transition)].reals();
        let row = (traced.shape).read(&entries[..traced.shape.width(self.looks_ahead())]);
        let fresh = traced.noise.as_deref().unwrap_or_default();
        let (twisted, log_determinant) = traced.twisted_draws(&row, fresh);
        let pairs = || fresh.iter().copied().zip(twisted.iter().copied());
        let squares = add_products(0.0.into(), pairs().map(|(a, b)| (a - b, a + b)));

        let seen = plain.log_weight.unwrap_or(0.0.into());
        let mut columns = substitute(pairs(), &[&plain.columns[..], &[seen]].concat());
        let mut log_weight =
            columns.remove(traced.shape.states) + squares.mul_add(0.5, log_determinant);
        if let Some(included) = self.included {
            let look_ahead = look_ahead(&row, &columns);
            log_weight += match part {
                Part::Start => look_ahead,
                Part::Transition => look_ahead - included.real(),
            };
            columns.push(look_ahead);
        }
        Ok(Mutation {
            columns,
            log_weight: Some(log_weight),
        })
    }
}

fn look_ahead(row: &TracedRow, states: &[Real]) -> Real {
    let gaps = Vec::from_iter(states.iter().zip(&row.centre).map(|(x, centre)| x - centre));
    let mut rest = &row.later[..];
    let term = |i: usize| {
        let coefficients;
        (coefficients, rest) = rest.split_at(i + 2);
        let products = gaps.iter().copied().zip(coefficients[1..].iter().copied());
        (gaps[i], add_products(coefficients[0], products))
    };
    add_products(0.0.into(), (0..gaps.len()).map(term))
}
