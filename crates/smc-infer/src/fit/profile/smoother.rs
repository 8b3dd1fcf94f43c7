//! Local quadratic regression with tricube weights (Cleveland's loess), and its standard errors.

use smc_model::derive::Matrix;

/// The shares of the points that each fit may use. The smaller must cut the residual variance to this.
/// The usual 0.75 bends a skewed profile by more than the errors allow for.
const SPANS: [f64; 2] = [0.5, 0.3];
const WORTHWHILE: f64 = 0.6;
pub(super) const FEWEST_POINTS: usize = 8;
/// A search has failed if it lies below the curve by this much, and by this many median residuals.
const FAILED: [f64; 2] = [0.5, 6.0];

pub(super) struct Loess {
    points: Vec<[f64; 2]>,
    span: f64,
    /// The variance of a point about the curve.
    noise: f64,
}

impl Loess {
    /// It leaves out up to a quarter of the points, if they lie far below the rest.
    pub fn new(points: Vec<[f64; 2]>) -> Self {
        let fewest = FEWEST_POINTS.max(points.len() - points.len() / 4);
        let mut loess = Self {
            points,
            span: SPANS[0],
            noise: f64::INFINITY,
        };
        while loess.points.len() > fewest {
            let residuals = Vec::from_iter(loess.points.iter().map(|&[x, y]| y - loess.at(x)));
            let mut sizes = Vec::from_iter(residuals.iter().map(|residual| residual.abs()));
            sizes.sort_by(f64::total_cmp);
            let allowed = FAILED[0].max(FAILED[1] * sizes[sizes.len() / 2]);
            let lowest =
                (0..residuals.len()).min_by(|&a, &b| residuals[a].total_cmp(&residuals[b]));
            match lowest.filter(|&k| residuals[k] < -allowed) {
                Some(k) => loess.points.remove(k),
                None => break,
            };
        }
        let mut chosen = (SPANS[0], f64::INFINITY);
        for span in SPANS {
            loess.span = span;
            let noise = loess.residual_variance();
            if noise < WORTHWHILE * chosen.1 {
                chosen = (span, noise);
            }
        }
        (loess.span, loess.noise) = chosen;
        loess
    }

    /// The curve's height.
    pub fn at(&self, x: f64) -> f64 {
        self.apply(&self.weights(x)[0])
    }

    /// The sum of the points' heights with these weights.
    pub fn apply(&self, weights: &[f64]) -> f64 {
        weights
            .iter()
            .zip(&self.points)
            .map(|(weight, [_, y])| weight * y)
            .sum()
    }

    /// The variance of such a sum.
    pub fn variance(&self, weights: impl Iterator<Item = f64>) -> f64 {
        self.noise * weights.map(|weight| weight * weight).sum::<f64>()
    }

    /// The points' weights in each coefficient of the quadratic about `x`, from the constant up.
    pub fn weights(&self, x: f64) -> [Vec<f64>; 3] {
        let count = self.points.len();
        let mut distances = Vec::from_iter(self.points.iter().map(|point| (point[0] - x).abs()));
        let neighbours = ((self.span * count as f64) as usize).clamp(FEWEST_POINTS, count);
        let radius = *distances
            .select_nth_unstable_by(neighbours - 1, f64::total_cmp)
            .1;
        let design = Matrix::from_fn(count, 3, |k, power| {
            let z = (self.points[k][0] - x) / radius;
            [1.0, z, z * z][power]
        });
        let cube = |x: f64| x * x * x;
        let weighted = Matrix::from_fn(count, 3, |k, power| {
            cube((1.0 - cube(design[(k, 1)].abs())).max(0.0)) * design[(k, power)]
        });
        let factor = weighted.cross(&design).cholesky();
        let solved = factor.solve_transposed(&factor.solve_lower(&weighted.transposed()));
        let units = [1.0, radius, radius * radius];
        [0, 1, 2].map(|power| {
            (0..count)
                .map(|k| solved[(power, k)] / units[power])
                .collect()
        })
    }

    fn residual_variance(&self) -> f64 {
        let (mut squares, mut freedom) = (0.0, 0.0);
        for (k, &[x, _]) in self.points.iter().enumerate() {
            let [mut weights, ..] = self.weights(x);
            weights[k] -= 1.0;
            let residual = self.apply(&weights);
            squares += residual * residual;
            freedom += weights.iter().map(|weight| weight * weight).sum::<f64>();
        }
        squares / freedom
    }
}
