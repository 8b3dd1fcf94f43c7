//! Eigenvalues of small symmetric matrices, by Jacobi's rotations in a fixed order.

use smc_model::derive::Matrix;

/// Convergence is quadratic, and takes under ten.
const MOST_SWEEPS: usize = 50;

/// The eigenvalues, and a column of eigenvectors for each.
pub(crate) fn eigen(matrix: &Matrix<f64>) -> (Vec<f64>, Matrix<f64>) {
    let size = matrix.rows();
    let (mut a, mut vectors) = (matrix.clone(), Matrix::identity(size));
    for _ in 0..MOST_SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in (0..size).flat_map(|q| (0..q).map(move |p| (p, q))) {
            if a[(p, q)].abs() > f64::EPSILON * (a[(p, p)] * a[(q, q)]).abs().sqrt() {
                is_diagonal = false;
                let ratio = (a[(q, q)] - a[(p, p)]) / (2.0 * a[(p, q)]);
                let tangent = ratio.signum() / (ratio.abs() + (ratio * ratio + 1.0).sqrt());
                let cosine = 1.0 / (tangent * tangent + 1.0).sqrt();
                let rotate = |m: &mut Matrix<f64>, first, second| {
                    let (x, y) = (m[first], m[second]);
                    (m[first], m[second]) =
                        (cosine * (x - tangent * y), cosine * (y + tangent * x));
                };
                (0..size).for_each(|k| rotate(&mut a, (k, p), (k, q)));
                (0..size).for_each(|k| rotate(&mut a, (p, k), (q, k)));
                (0..size).for_each(|k| rotate(&mut vectors, (k, p), (k, q)));
                (a[(p, q)], a[(q, p)]) = (0.0, 0.0);
            }
        }
        if is_diagonal {
            break;
        }
    }
    (a.diagonal().collect(), vectors)
}

/// Writes the rows of a square root of the matrix less its negative eigenvalues, and gives their number.
pub(crate) fn positive_root(entries: &[f64], size: usize, root: &mut [f64]) -> usize {
    let (values, vectors) = eigen(&Matrix::from_fn(size, size, |i, j| entries[i * size + j]));
    let positive = (0..size).filter(|&k| values[k] > 0.0);
    for (row, k) in root.chunks_mut(size).zip(positive.clone()) {
        (0..size).for_each(|j| row[j] = values[k].sqrt() * vectors[(j, k)]);
    }
    positive.count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_negative_direction_is_removed() {
        // 3 u u' - 2 v v' + w w', for the orthonormal columns of this matrix.
        let basis =
            [[2.0, -2.0, 1.0], [1.0, 2.0, 2.0], [2.0, 1.0, -2.0]].map(|row| row.map(|x| x / 3.0));
        let with = |values: [f64; 3]| {
            Matrix::from_fn(3, 3, |i, j| {
                (0..3).map(|k| values[k] * basis[i][k] * basis[j][k]).sum()
            })
        };
        let mut root = [0.0; 9];
        let rank = positive_root(with([3.0, -2.0, 1.0]).entries(), 3, &mut root);
        let root = Matrix::from_fn(rank, 3, |k, j| root[3 * k + j]);
        let error = &root.cross(&root) - &with([3.0, 0.0, 1.0]);
        assert!(error.dot(&error) < 1e-28, "{error:?}");
    }
}
