//! The twisted step. It changes the law of the model's standard normal draws, so it covers singular
//! noise, and its weights are exact whatever the quadratics are.

use ndarray::{Array2, ArrayView2};
use smc_core::backend::check_count;
use smc_core::{Error, Result};
use smc_engine::{Derivation, Input, Inputs, Matrix, Mutation, Part, PerParticle, PerRow};
use smc_model::derive::{MatrixEntry, jacobian, substitute};
use smc_model::{Real, StateSpaceModel};

use crate::feynman_kac::FeynmanKac;

/// The work for each particle grows as the cube of this, if the noise depends on the state.
const MOST_COMPONENTS: usize = 32;

/// The function u ↦ `slope`' u - u' `curvature` u / 2.
#[derive(Clone, Debug)]
pub(super) struct Quadratic<T> {
    pub slope: Matrix<T>,
    pub curvature: Matrix<T>,
}

/// One step's look-aheads, as functions of the state less `centre`.
#[derive(Clone, Debug)]
pub(super) struct Quadratics<T> {
    pub centre: Matrix<T>,
    /// Approximates the log-density of this step's data and all later ones.
    pub from_now: Quadratic<T>,
    /// Approximates the log-density of the later steps' data.
    pub later: Quadratic<T>,
}

impl<T: MatrixEntry> Quadratic<T> {
    pub fn zero(size: usize) -> Self {
        Self {
            slope: Matrix::zeros(size, 1),
            curvature: Matrix::zeros(size, size),
        }
    }

    pub fn gradient(&self, at: &Matrix<T>) -> Matrix<T> {
        &self.slope - &(&self.curvature * at)
    }

    /// The Cholesky factor of the precision of standard normal noise, once it is weighed by the
    /// exponential of this function of `loading` × noise.
    pub fn noise_factor(&self, loading: &Matrix<T>) -> Matrix<T> {
        (&Matrix::identity(loading.columns()) + &loading.cross(&(&self.curvature * loading)))
            .cholesky()
    }

    fn value(&self, at: &Matrix<T>) -> T {
        at.dot(&(&self.slope - &(&self.curvature.map(|x| x * 0.5.into()) * at)))
    }
}

impl<T: MatrixEntry> Quadratics<T> {
    pub fn width(size: usize) -> usize {
        3 * size + size * (size + 1)
    }

    /// Each curvature gives only its lower triangle.
    pub fn entries(&self) -> Vec<T> {
        let mut entries = self.centre.entries().to_vec();
        for Quadratic { slope, curvature } in [&self.from_now, &self.later] {
            entries.extend(slope.entries());
            entries.extend((0..slope.rows()).flat_map(|i| (0..=i).map(move |j| curvature[(i, j)])));
        }
        entries
    }

    /// The inverse of [`Self::entries`].
    fn read(size: usize, entry: impl Fn(usize) -> T) -> Self {
        let vector = |at: usize| Matrix::from_fn(size, 1, |i, _| entry(at + i));
        let quadratic = |at: usize| Quadratic {
            slope: vector(at),
            curvature: Matrix::from_fn(size, size, |i, j| {
                entry(at + size + i.max(j) * (i.max(j) + 1) / 2 + i.min(j))
            }),
        };
        Self {
            centre: vector(0),
            from_now: quadratic(size),
            later: quadratic(size + (Self::width(size) - size) / 2),
        }
    }
}

/// The standard normal draws behind a part. A start that is not Gaussian has none to twist.
pub(super) fn noise(model: &Derivation, part: Part) -> Result<Option<Vec<Real>>> {
    match model.gaussian_noise(part) {
        Ok(noise) => Ok(Some(noise)),
        Err(_) if part == Part::Start => Ok(None),
        Err(subject) => Err(Error::setting(
            "method",
            format!(
                "the twisted filter needs a transition that is Gaussian given the past, but that \
                 of {subject} is not; use another method"
            ),
        )),
    }
}

/// What the twisted step reads besides the model's inputs.
#[derive(Clone, Copy)]
pub(crate) struct TwistInputs {
    of_row: Input<PerRow>,
    /// Empty unless the start is unobserved.
    of_start: Input<PerRow>,
    /// The look-ahead that the particle's weight includes.
    included: Input<PerParticle>,
}

impl TwistInputs {
    pub fn declare(model: &StateSpaceModel, inputs: &mut Inputs) -> Self {
        let width = Quadratics::<f64>::width(model.state_names().len());
        let unobserved = usize::from(model.transition_first());
        Self {
            of_row: inputs.series("the row's look-aheads", width),
            of_start: inputs.series("the start's look-aheads", unobserved * width),
            included: inputs.column("the included look-ahead", 1),
        }
    }

    pub fn twisted(self, model: &Derivation) -> Result<FeynmanKac> {
        FeynmanKac::new(|part| mutation(model, self, part))
    }

    /// The model's series with the look-aheads of any unobserved start and of each row, or with zeros
    /// if there are none.
    pub(super) fn series(
        self,
        inputs: &Inputs,
        model_series: ArrayView2<f64>,
        found: &[Quadratics<f64>],
    ) -> Result<Array2<f64>> {
        let (start, rows) = found.split_at(found.len().saturating_sub(model_series.nrows()));
        let mut values = inputs.series_from(model_series)?;
        for (input, found) in [(self.of_start, start), (self.of_row, rows)] {
            let zeros = || vec![0.0; input.range().len()];
            values.set_each(input, |row| {
                found.get(row).map_or_else(zeros, Quadratics::entries)
            })?;
        }
        values.into_filled()
    }
}

fn mutation(model: &Derivation, inputs: TwistInputs, part: Part) -> Result<Mutation> {
    let (noise, plain) = (
        noise(model, part)?.unwrap_or_default(),
        model.bootstrap(part),
    );
    let size = plain.columns.len();
    check_count(
        "number of states for the twisted filter",
        size,
        1,
        MOST_COMPONENTS,
    )?;
    check_count(
        "number of normal draws for the twisted filter",
        noise.len(),
        0,
        2 * MOST_COMPONENTS,
    )?;
    let entries = match model.is_observed(part) {
        true => inputs.of_row.reals(),
        false => inputs.of_start.reals(),
    };
    let twist = Quadratics::read(size, |k| entries[k]);
    let (_, rows) = jacobian(&plain.columns, &noise);
    let loading = Matrix::from_fn(size, noise.len(), |i, j| rows[i][j]);
    let mean = Matrix::vector(&substitute(
        noise.iter().map(|&z| (z, 0.0.into())),
        &plain.columns,
    ));
    let factor = twist.from_now.noise_factor(&loading);
    let pull = loading.cross(&twist.from_now.gradient(&(&mean - &twist.centre)));
    let fresh = Matrix::vector(&noise);
    let twisted = factor.solve_transposed(&(&factor.solve_lower(&pull) + &fresh));
    let log_ratio = 0.5 * (&fresh - &twisted).dot(&(&fresh + &twisted))
        - factor.diagonal().map(Real::ln).sum::<Real>();

    let pairs = noise.iter().copied().zip(twisted.entries().iter().copied());
    let mut columns = substitute(
        pairs,
        &[
            &plain.columns[..],
            &[plain.log_weight.unwrap_or(0.0.into())],
        ]
        .concat(),
    );
    let seen = columns.remove(size);
    let look_ahead = twist
        .later
        .value(&(&Matrix::vector(&columns) - &twist.centre));
    let before = if part == Part::Start {
        0.0.into()
    } else {
        inputs.included.real()
    };
    columns.push(look_ahead);
    Ok(Mutation {
        columns,
        log_weight: Some(seen + log_ratio + (look_ahead - before)),
    })
}
