//! The exact filter and smoother for linear-Gaussian models.

use std::ops::Range;

use ndarray::ArrayView2;
use smc_core::math::{LN_SQRT_TAU, ln};
use smc_core::{Error, Result, memory};
use smc_engine::{Estimates, Series, Summary};
use smc_model::derive;

use crate::eigen::eigen;

type Matrix = derive::Matrix<f64>;

/// How far a covariance may be from symmetric and semi-definite, as a correlation.
const TOLERANCE: f64 = 1e-9;

/// The Kalman filter and smoother: exact answers against which to test a particle method.
///
/// ```text
/// x_1 ~ N(mean, P)        x_t = c + F x_t-1 + N(0, Q)        y_t = H x_t + N(0, R)
/// ```
///
/// Any entry of the data may be missing, and the covariances may be singular. It runs in f64 on the
/// host, and rotates square roots of the covariances, so that a very wide start costs few digits.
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

/// The law of mean + root × u, where u is standard normal.
struct Gaussian {
    mean: Matrix,
    root: Matrix,
}

impl Gaussian {
    /// Its law if the first entries of u have another one.
    fn given(&self, first: &Self) -> Self {
        let (rows, known) = (0..self.root.rows(), first.mean.rows());
        let leading = block(&self.root, rows.clone(), 0..known);
        let rest = block(&self.root, rows.clone(), known..self.root.columns());
        let root = triangular(beside(&(&leading * &first.root), &rest));
        Self {
            mean: &self.mean + &(&leading * &first.mean),
            root: block(&root, rows.clone(), rows),
        }
    }

    fn summary(&self, step: usize) -> Result<Summary> {
        let covariance = &self.root * &self.root.transposed();
        if !self
            .mean
            .entries()
            .iter()
            .chain(covariance.entries())
            .all(|x| x.is_finite())
        {
            return Err(Error::summary(step, "x"));
        }
        Ok(Summary {
            mean: self.mean.entries().to_vec(),
            sd: covariance.diagonal().map(f64::sqrt).collect(),
            covariance: covariance.entries().to_vec(),
            ..Summary::default()
        })
    }
}

/// What a row of data leaves.
struct KalmanUpdate {
    filtered: Gaussian,
    /// The u of the last step's filtered state, in terms of this step's and some more.
    earlier: Gaussian,
    log_density: f64,
}

fn block(matrix: &Matrix, rows: Range<usize>, columns: Range<usize>) -> Matrix {
    Matrix::from_fn(rows.len(), columns.len(), |i, j| {
        matrix[(rows.start + i, columns.start + j)]
    })
}

fn beside(left: &Matrix, right: &Matrix) -> Matrix {
    Matrix::from_fn(left.rows(), left.columns() + right.columns(), |i, j| {
        j.checked_sub(left.columns())
            .map_or_else(|| left[(i, j)], |j| right[(i, j)])
    })
}

/// Rotates the columns until the matrix is lower triangular, which leaves it a root of the same covariance.
fn triangular(mut root: Matrix) -> Matrix {
    for i in 0..root.rows() {
        for j in i + 1..root.columns() {
            let (kept, removed) = (root[(i, i)], root[(i, j)]);
            let length = (kept * kept + removed * removed).sqrt();
            if length > 0.0 {
                let (cosine, sine) = (kept / length, removed / length);
                for k in i..root.rows() {
                    let (x, y) = (root[(k, i)], root[(k, j)]);
                    (root[(k, i)], root[(k, j)]) = (cosine * x + sine * y, cosine * y - sine * x);
                }
                root[(i, j)] = 0.0;
            }
        }
    }
    root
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
        let [start, motion, error] = [
            &self.covariance,
            &self.transition_noise,
            &self.observation_noise,
        ]
        .map(root_of);
        let mut predicted = Gaussian {
            mean: self.mean.clone(),
            root: start,
        };
        let mut updates = Vec::new();
        for (step, row) in data.rows().into_iter().enumerate() {
            result.predicted.push(&predicted.summary(step)?);
            let update = self.observe(&predicted, &error, &row.to_vec());
            if !update.log_density.is_finite() {
                let reason = format!(
                    "at step {} an observation has no variance, or no density in f64",
                    step + 1
                );
                return Err(Error::Model(reason));
            }
            result.filtered.push(&update.filtered.summary(step)?);
            result.log_likelihood += update.log_density;
            predicted = Gaussian {
                mean: &self.drift + &(&self.transition * &update.filtered.mean),
                root: beside(&(&self.transition * &update.filtered.root), &motion),
            };
            updates.push(update);
        }

        let mut u = Gaussian {
            mean: Matrix::zeros(size, 1),
            root: Matrix::identity(size),
        };
        for (step, update) in updates.iter().enumerate().rev() {
            result
                .smoothed
                .push(&update.filtered.given(&u).summary(step)?);
            u = update.earlier.given(&u);
        }
        result.smoothed = result.smoothed.reversed();
        Ok(result)
    }

    /// Takes the row's entries that are not missing. `error` is a root of R.
    fn observe(&self, state: &Gaussian, error: &Matrix, row: &[f64]) -> KalmanUpdate {
        let seen = Vec::from_iter((0..row.len()).filter(|&k| !row[k].is_nan()));
        let (count, size, noises) = (seen.len(), state.mean.rows(), state.root.columns());
        let chosen = |all: &Matrix| Matrix::from_fn(count, all.columns(), |i, j| all[(seen[i], j)]);
        let map = chosen(&self.observation);
        let observed = beside(&(&map * &state.root), &chosen(error));
        // A root for the observations, the state and the earlier u together.
        let joint = triangular(Matrix::from_fn(
            count + 2 * size,
            observed.columns(),
            |i, j| match i.checked_sub(count) {
                None => observed[(i, j)],
                Some(i) if i >= size => f64::from(i - size == j),
                Some(i) if j < noises => state.root[(i, j)],
                Some(_) => 0.0,
            },
        ));
        let leading = block(&joint, 0..count, 0..count);
        let surprise =
            leading.solve_lower(&(&chosen(&Matrix::vector(row)) - &(&map * &state.mean)));
        let rest = |rows: Range<usize>, mean: &Matrix| Gaussian {
            mean: mean + &(&block(&joint, rows.clone(), 0..count) * &surprise),
            root: block(&joint, rows.clone(), count..rows.end.min(joint.columns())),
        };
        let constant: f64 = leading
            .diagonal()
            .map(|sd| ln(sd.abs()) + LN_SQRT_TAU)
            .sum();
        KalmanUpdate {
            filtered: rest(count..count + size, &state.mean),
            earlier: rest(count + size..joint.rows(), &Matrix::zeros(size, 1)),
            log_density: -0.5 * surprise.dot(&surprise) - constant,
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
        memory::check_host(data.nrows() as u128 * (256 + 64 * (size as u128 + 1).pow(2)))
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
