//! Updates one ensemble by one row of data.

use smc_core::math::{LN_SQRT_TAU, ln};
use smc_engine::Matrix;

/// The variance that rounding gives, which a count is taken to have at least.
const ROUNDING_VARIANCE: f64 = 1.0 / 12.0;

/// The ensemble before the update. The first three have a row for each quantity, and a column for each member.
pub(super) struct Forecast {
    pub states: Matrix<f64>,
    /// Of the observations that are not missing: each member's mean, and its draw.
    pub means: Matrix<f64>,
    pub drawn: Matrix<f64>,
    /// The members' average covariance of those observations.
    pub noise: Matrix<f64>,
    pub are_counts: Vec<bool>,
}

/// Each row's mean, and the rows less their means.
fn centred(rows: &Matrix<f64>) -> (Matrix<f64>, Matrix<f64>) {
    let members = rows.columns();
    let means = Matrix::from_fn(rows.rows(), 1, |i, _| {
        (0..members).map(|j| rows[(i, j)]).sum::<f64>() / members as f64
    });
    let gaps = Matrix::from_fn(rows.rows(), members, |i, j| rows[(i, j)] - means[(i, 0)]);
    (means, gaps)
}

impl Forecast {
    /// The new states and the normal log-density of the data, unless the data's covariance is singular.
    pub fn update(self, seen: &[f64], inflation: f64) -> Option<(Matrix<f64>, f64)> {
        let members = self.states.columns();
        let ((state_means, state_gaps), (expected, gaps)) =
            (centred(&self.states), centred(&self.means));
        let covariance =
            |rows: &Matrix<f64>| (rows * &gaps.transposed()).map(|sum| sum / (members - 1) as f64);
        let mut spread = &covariance(&gaps) + &self.noise;
        for k in (0..seen.len()).filter(|&k| self.are_counts[k]) {
            spread[(k, k)] = spread[(k, k)].max(ROUNDING_VARIANCE);
        }
        let root = spread.cholesky();
        let surprise = root.solve_lower(&(&Matrix::vector(seen) - &expected));
        let log_density = -0.5 * surprise.dot(&surprise)
            - root
                .diagonal()
                .map(|pivot| LN_SQRT_TAU + ln(pivot))
                .sum::<f64>();

        // The draws are centred, so that their noise does not move the ensemble's mean.
        let gain = root
            .solve_lower(&covariance(&state_gaps).transposed())
            .transposed();
        let means = &state_means + &(&gain * &surprise);
        let gaps = &state_gaps - &(&gain * &root.solve_lower(&centred(&self.drawn).1));
        let mut states = Matrix::from_fn(gaps.rows(), members, |i, j| {
            means[(i, 0)] + inflation * gaps[(i, j)]
        });
        // A state that is whole in every member stays so, and a count stays at 0 or more.
        for (i, before) in self.states.entries().chunks(members).enumerate() {
            if before.iter().all(|x| x.fract() == 0.0) {
                let least = if before.iter().all(|&x| x >= 0.0) {
                    0.0
                } else {
                    f64::NEG_INFINITY
                };
                (0..members).for_each(|j| states[(i, j)] = states[(i, j)].round().max(least));
            }
        }
        log_density.is_finite().then_some((states, log_density))
    }
}
