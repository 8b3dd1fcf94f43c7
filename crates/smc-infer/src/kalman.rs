//! The exact filter and smoother for linear-Gaussian models.

use ndarray::ArrayView2;
use smc_core::math::{LN_SQRT_TAU, ln};
use smc_core::{Error, Result, memory};
use smc_model::derive;

use crate::eigen::eigen;
use crate::summary::Summary;
use crate::{Estimates, Series};

type Matrix = derive::Matrix<f64>;

/// How far a covariance may be from symmetric and semi-definite, as a correlation.
const TOLERANCE: f64 = 1e-9;

/// The Kalman filter and smoother: exact answers against which to test a particle method.
///
/// ```text
/// x_1 ~ N(mean, P)        x_t = c + F x_t-1 + N(0, Q)        y_t = H x_t + N(0, R)
/// ```
///
/// Any entry of the data may be missing, and the covariances may be singular. The recursions are
/// those of Durbin and Koopman (2012), sections 4.3 and 4.4, in f64 on the host.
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
    start: Gaussian,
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

#[derive(Clone, Debug)]
struct Gaussian {
    mean: Matrix,
    covariance: Matrix,
}

/// What some data say of a state: the gradient of their log-density by its prior mean, and minus
/// the Hessian.
struct Evidence {
    score: Matrix,
    information: Matrix,
}

impl Gaussian {
    fn given(&self, evidence: &Evidence) -> Self {
        let spread = &self.covariance;
        Self {
            mean: &self.mean + &(spread * &evidence.score),
            covariance: (spread - &(&(spread * &evidence.information) * spread)).symmetrised(),
        }
    }

    fn summary(&self, step: usize) -> Result<Summary> {
        let (mean, covariance) = (
            self.mean.entries().to_vec(),
            self.covariance.entries().to_vec(),
        );
        if !mean.iter().chain(&covariance).all(|x| x.is_finite()) {
            return Err(Error::summary(step, "x"));
        }
        Ok(Summary {
            sd: self
                .covariance
                .diagonal()
                .map(|variance| variance.max(0.0).sqrt())
                .collect(),
            mean,
            covariance,
            ..Summary::default()
        })
    }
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
            start: Gaussian { mean, covariance },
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
        let (data, size) = (data.as_rows(), self.start.mean.rows());
        self.check(data)?;
        let table = Estimates::new((1..=size).map(|k| format!("x[{k}]")).collect(), Vec::new());
        let mut result = KalmanResult {
            log_likelihood: 0.0,
            predicted: table.clone(),
            filtered: table.clone(),
            smoothed: table,
        };
        let (mut state, mut steps) = (self.start.clone(), Vec::new());
        for (step, row) in data.rows().into_iter().enumerate() {
            result.predicted.push(&state.summary(step)?);
            let (evidence, log_density) = self.observe(&state, &row.to_vec());
            if !log_density.is_finite() {
                let reason = format!(
                    "at step {} an observation has no variance, or no density in f64",
                    step + 1
                );
                return Err(Error::Model(reason));
            }
            let filtered = state.given(&evidence);
            result.filtered.push(&filtered.summary(step)?);
            result.log_likelihood += log_density;
            let next = self.predict(&filtered);
            steps.push((std::mem::replace(&mut state, next), evidence));
        }

        let (mut score, mut information) = (Matrix::zeros(size, 1), Matrix::zeros(size, size));
        for (step, (predicted, own)) in steps.iter().enumerate().rev() {
            let kept = &Matrix::identity(size) - &(&predicted.covariance * &own.information);
            let onward = &self.transition * &kept;
            let all = Evidence {
                score: &own.score + &onward.cross(&score),
                information: &own.information + &onward.cross(&(&information * &onward)),
            };
            result.smoothed.push(&predicted.given(&all).summary(step)?);
            Evidence { score, information } = all;
        }
        result.smoothed.reverse();
        Ok(result)
    }

    fn predict(&self, state: &Gaussian) -> Gaussian {
        let spread = &(&self.transition * &state.covariance) * &self.transition.transposed();
        Gaussian {
            mean: &self.drift + &(&self.transition * &state.mean),
            covariance: (&spread + &self.transition_noise).symmetrised(),
        }
    }

    /// The evidence and log-density of a row's entries that are not missing.
    fn observe(&self, state: &Gaussian, row: &[f64]) -> (Evidence, f64) {
        let seen = Vec::from_iter((0..row.len()).filter(|&k| !row[k].is_nan()));
        let map = Matrix::from_fn(seen.len(), state.mean.rows(), |i, j| {
            self.observation[(seen[i], j)]
        });
        let noise = Matrix::from_fn(seen.len(), seen.len(), |i, j| {
            self.observation_noise[(seen[i], seen[j])]
        });
        let error = &Matrix::from_fn(seen.len(), 1, |i, _| row[seen[i]]) - &(&map * &state.mean);
        let factor = (&(&(&map * &state.covariance) * &map.transposed()) + &noise).cholesky();
        let (map, error) = (factor.solve_lower(&map), factor.solve_lower(&error));
        let evidence = Evidence {
            score: map.cross(&error),
            information: map.cross(&map),
        };
        let constant: f64 = factor.diagonal().map(|sd| ln(sd) + LN_SQRT_TAU).sum();
        (evidence, -0.5 * error.dot(&error) - constant)
    }

    fn check(&self, data: ArrayView2<f64>) -> Result<()> {
        let (size, seen) = (self.start.mean.rows(), data.ncols());
        let parts = [
            ("starting mean", &self.start.mean, (size, 1), false),
            (
                "starting covariance",
                &self.start.covariance,
                (size, size),
                true,
            ),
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

fn is_covariance(matrix: &Matrix) -> bool {
    let scale = |k: usize| matrix[(k, k)].abs().sqrt().max(1e-150);
    let scaled = Matrix::from_fn(matrix.rows(), matrix.rows(), |i, j| {
        matrix[(i, j)] / scale(i) / scale(j)
    });
    let asymmetry = &scaled - &scaled.transposed();
    asymmetry.entries().iter().all(|gap| gap.abs() <= TOLERANCE)
        && eigen(&scaled.symmetrised())
            .0
            .iter()
            .all(|&value| value >= -TOLERANCE)
}
