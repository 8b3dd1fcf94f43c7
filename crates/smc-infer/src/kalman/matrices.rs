//! The Kalman filter and smoother of a model that is given as matrices.

use ndarray::ArrayView2;
use smc_core::{Error, Result, memory};
use smc_engine::{Estimates, Series};
use smc_model::derive::{self, Affine, Equations, Source, Subject};

use super::laws::Gaussian;
use super::recursion::{self, Recursion, no_density};
use crate::eigen::eigen;

type Matrix = derive::Matrix<f64>;

/// How far a covariance may be from symmetric and semi-definite, as a correlation.
const TOLERANCE: f64 = 1e-9;

/// The Kalman filter and smoother: exact answers against which to test a particle method. A
/// [`ParticleFilter`](crate::ParticleFilter) finds the matrices of a linear model by itself.
///
/// ```text
/// x_1 ~ N(mean, P)        x_t = c + F x_t-1 + N(0, Q)        y_t = H x_t + N(0, R)
/// ```
///
/// Any entry of the data may be missing, and the covariances may be singular. It runs in f64 on the
/// host, on square roots of the covariances, so that a very wide start costs few digits.
///
/// ```
/// let kalman = smc_infer::Kalman::new(&[0.0], &[[1.0]])
///     .transition(&[[0.9]], &[[1.0]])
///     .observation(&[[1.0]], &[[1.0]]);
/// let exact = kalman.run(&[0.5, -0.3, 1.2, 0.8, -1.0])?;
/// assert!((exact.log_likelihood() + 7.747174242).abs() < 1e-9);
/// # Ok::<(), smc_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Kalman {
    mean: Matrix,
    covariance: Matrix,
    drift: Matrix,
    transition: Matrix,
    transition_noise: Matrix,
    observation: Matrix,
    observation_noise: Matrix,
}

/// The exact answers. The states are named `x[1]`, `x[2]` and so on, and have covariances.
#[derive(Clone, Debug)]
pub struct KalmanResult {
    log_likelihood: f64,
    predicted: Estimates,
    filtered: Estimates,
    smoothed: Estimates,
}

impl KalmanResult {
    /// The log-density of all the observations.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// Each step's state, given the data before it.
    pub fn predicted(&self) -> &Estimates {
        &self.predicted
    }

    /// Each step's state, given the data up to and including its own.
    pub fn filtered(&self) -> &Estimates {
        &self.filtered
    }

    /// Each step's state, given all the data.
    pub fn smoothed(&self) -> &Estimates {
        &self.smoothed
    }
}

/// The terms of one row of a matrix.
fn terms(
    matrix: &Matrix,
    row: usize,
    source: impl Fn(usize) -> Source,
) -> impl Iterator<Item = (Source, f64)> {
    let all = (0..matrix.columns()).map(move |k| (source(k), matrix[(row, k)]));
    all.filter(|term| term.1 != 0.0)
}

fn matrix(rows: &(impl Series + ?Sized)) -> Matrix {
    let rows = rows.as_rows();
    Matrix::from_fn(rows.nrows(), rows.ncols(), |i, j| rows[[i, j]])
}

impl Kalman {
    /// Takes the start's mean and covariance P. Until more is given, the state stays as it is and
    /// nothing is observed.
    pub fn new(mean: &(impl Series + ?Sized), covariance: &(impl Series + ?Sized)) -> Self {
        let (mean, covariance) = (matrix(mean), matrix(covariance));
        let size = mean.rows().min(covariance.columns());
        Self {
            mean,
            covariance,
            drift: Matrix::zeros(size, 1),
            transition: Matrix::identity(size),
            transition_noise: Matrix::zeros(size, size),
            observation: Matrix::zeros(0, size),
            observation_noise: Matrix::zeros(0, 0),
        }
    }

    /// F and Q, row by row.
    pub fn transition(
        mut self,
        map: &(impl Series + ?Sized),
        noise: &(impl Series + ?Sized),
    ) -> Self {
        (self.transition, self.transition_noise) = (matrix(map), matrix(noise));
        self
    }

    /// c. The default is 0.
    pub fn drift(mut self, drift: &(impl Series + ?Sized)) -> Self {
        self.drift = matrix(drift);
        self
    }

    /// H and R, row by row.
    pub fn observation(
        mut self,
        map: &(impl Series + ?Sized),
        noise: &(impl Series + ?Sized),
    ) -> Self {
        (self.observation, self.observation_noise) = (matrix(map), matrix(noise));
        self
    }

    /// Filters and smooths the data.
    ///
    /// # Errors
    /// If the shapes disagree, a number is infinite, a covariance is not one, or an observation is
    /// predicted with no variance.
    pub fn run(&self, data: &(impl Series + ?Sized)) -> Result<KalmanResult> {
        let (data, size) = (data.as_rows(), self.mean.rows());
        self.check(data)?;
        let table = Estimates::new((1..=size).map(|k| format!("x[{k}]")).collect(), Vec::new());
        let mut result = KalmanResult {
            log_likelihood: 0.0,
            predicted: table.clone(),
            filtered: table.clone(),
            smoothed: table,
        };
        let mut parts = [
            self.equations(&self.mean, &Matrix::zeros(size, 0), &self.covariance),
            self.equations(&self.drift, &self.transition, &self.transition_noise),
        ];
        let summary =
            |law: Gaussian, step| (law.summary(&[], true)).map_err(|_| Error::summary(step, "x"));
        let (mut filter, mut footprints) = (Recursion::new(size), Vec::new());
        for (step, row) in data.rows().into_iter().enumerate() {
            let equations = &mut parts[step.min(1)];
            for (equation, &seen) in equations.each[size..].iter_mut().zip(row) {
                equation.0 = Subject::Observed(seen);
            }
            let predicted = filter.predict(equations).triangular(size);
            result.predicted.push(&summary((&predicted).into(), step)?);
            if !filter.step(equations) {
                return Err(no_density(step));
            }
            result.filtered.push(&summary(filter.law().into(), step)?);
            footprints.push(filter.footprint());
        }
        for (law, step) in recursion::smoothed(&footprints).zip((0..data.nrows()).rev()) {
            result.smoothed.push(&summary(law, step)?);
        }
        result.smoothed = result.smoothed.reversed();
        result.log_likelihood = filter.log_likelihood();
        Ok(result)
    }

    /// Of a state that is `constant` + `map` × the previous one + N(0, `noise`), and its observations.
    fn equations(&self, constant: &Matrix, map: &Matrix, noise: &Matrix) -> Equations<f64> {
        let (size, motion, error) = (map.rows(), root_of(noise), root_of(&self.observation_noise));
        let state = |k| {
            let terms = terms(map, k, Source::Previous).chain(terms(&motion, k, Source::Noise));
            (Subject::Linear(k), constant[(k, 0)], terms.collect())
        };
        let observation = |k| {
            let noise = terms(&error, k, |j| Source::Noise(size + j));
            let terms = terms(&self.observation, k, Source::New).chain(noise);
            (Subject::Observed(f64::NAN), 0.0, terms.collect())
        };
        let each = (0..size)
            .map(state)
            .chain((0..error.rows()).map(observation));
        Equations {
            noises: size + error.rows(),
            each: Vec::from_iter(
                each.map(|(subject, constant, terms)| (subject, Affine { constant, terms })),
            ),
            log_weight: 0.0,
        }
    }

    fn check(&self, data: ArrayView2<f64>) -> Result<()> {
        let (size, seen) = (self.mean.rows(), data.ncols());
        let parts = [
            ("starting mean", &self.mean, (size, 1), false),
            ("starting covariance", &self.covariance, (size, size), true),
            ("drift", &self.drift, (size, 1), false),
            ("transition matrix", &self.transition, (size, size), false),
            (
                "transition noise",
                &self.transition_noise,
                (size, size),
                true,
            ),
            ("observation matrix", &self.observation, (seen, size), false),
            (
                "observation noise",
                &self.observation_noise,
                (seen, seen),
                true,
            ),
        ];
        for (name, matrix, shape, must_be_covariance) in parts {
            let found = (matrix.rows(), matrix.columns());
            let reason = if found != shape {
                format!(
                    "its shape is {found:?}, but {size} states and {seen} columns of data need {shape:?}"
                )
            } else if !matrix.entries().iter().all(|x| x.is_finite()) {
                "an entry is not finite".to_owned()
            } else if must_be_covariance && !is_covariance(matrix) {
                "it is not symmetric and positive semi-definite".to_owned()
            } else {
                continue;
            };
            return Err(Error::setting(name, reason));
        }
        if let Some(((row, column), &value)) =
            data.indexed_iter().find(|(_, value)| value.is_infinite())
        {
            return Err(Error::observation(
                row,
                column,
                &format!("y[{}]", column + 1),
                value,
                "is not finite",
            ));
        }
        memory::check_host(data.nrows() as u128 * recursion::bytes_per_row(size))
    }
}

/// The matrix as correlations, and each row's scale.
fn standardised(matrix: &Matrix) -> (Matrix, Vec<f64>) {
    let scales = Vec::from_iter(
        matrix
            .diagonal()
            .map(|variance| variance.abs().sqrt().max(1e-150)),
    );
    let scaled = Matrix::from_fn(matrix.rows(), matrix.rows(), |i, j| {
        matrix[(i, j)] / scales[i] / scales[j]
    });
    (scaled, scales)
}

fn root_of(covariance: &Matrix) -> Matrix {
    let (correlations, scales) = standardised(covariance);
    let (values, vectors) = eigen(&correlations.symmetrised());
    Matrix::from_fn(values.len(), values.len(), |i, k| {
        scales[i] * vectors[(i, k)] * values[k].max(0.0).sqrt()
    })
}

fn is_covariance(matrix: &Matrix) -> bool {
    let scaled = standardised(matrix).0;
    let asymmetry = &scaled - &scaled.transposed();
    asymmetry.entries().iter().all(|gap| gap.abs() <= TOLERANCE)
        && eigen(&scaled.symmetrised())
            .0
            .iter()
            .all(|&value| value >= -TOLERANCE)
}
