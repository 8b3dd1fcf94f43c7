//! The shape of a marginal posterior, from weighted draws.

use super::PlotPoint;

const BINS: usize = 160;
/// The curve reaches this much further from the median than the 95% interval does, so that a heavy
/// tail cannot squash the bulk.
const REACH: f64 = 1.8;

/// A Gaussian kernel estimate from `(value, weight)`, up to a factor, with Silverman's bandwidth.
/// It is reflected at its ends, so it never passes a bound that the draws keep to. It is empty if
/// nearly all the draws are equal. The quantiles are at 2.5%, 50% and 97.5%.
pub fn curve(
    draws: impl Iterator<Item = (f64, f64)> + Clone,
    [lower, median, upper]: [f64; 3],
    sd: f64,
    effective_size: f64,
) -> Vec<PlotPoint> {
    let draws = draws.filter(|(_, weight)| *weight > 0.0);
    let values = draws.clone().map(|(value, _)| value);
    let low = (values.clone().fold(median, f64::min)).max(median - REACH * (median - lower));
    let high = (values.fold(median, f64::max)).min(median + REACH * (upper - median));
    let width = (high - low) / BINS as f64;
    if !width.is_normal() {
        return Vec::new();
    }
    let mut masses = [0.0; BINS];
    for (value, weight) in draws.filter(|(value, _)| (low..=high).contains(value)) {
        masses[(((value - low) / width) as usize).min(BINS - 1)] += weight;
    }
    // The steeper side of a skewed density sets the detail.
    let spread = sd.min((upper - median).min(median - lower) / 1.96);
    let bandwidth = (0.9 * spread * effective_size.max(1.0).powf(-0.2) / width).max(1.0);
    let point = |edge: usize| {
        let kernel = |centre: f64| (-0.5 * ((edge as f64 - centre) / bandwidth).powi(2)).exp();
        let share = |(bin, mass): (usize, &f64)| {
            let centre = bin as f64 + 0.5;
            mass * (kernel(centre) + kernel(-centre) + kernel(2.0 * BINS as f64 - centre))
        };
        let height = masses.iter().enumerate().map(share).sum();
        [low + edge as f64 * width, height]
    };
    (0..=BINS).map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid(low: f64, high: f64) -> impl Iterator<Item = f64> + Clone {
        (0..=100_000).map(move |k| low + (high - low) * f64::from(k) / 1e5)
    }

    #[test]
    fn a_normal_comes_out_widened_by_the_bandwidth_alone() {
        let draws = grid(-6.0, 6.0).map(|x| (x, (-0.5 * x * x).exp()));
        let curve = curve(draws, [-1.96, 0.0, 1.96], 1.0, 1e5);
        let (peak, variance) = (curve[BINS / 2][1], 1.0 + 0.09f64.powi(2));
        assert!(curve[0][0] < -3.5 && curve[BINS][0] > 3.5);
        for [x, height] in curve {
            assert!((height / peak - (-0.5 * x * x / variance).exp()).abs() < 1e-3);
        }
    }

    #[test]
    fn a_uniform_stays_flat_up_to_its_bounds() {
        let draws = grid(0.0, 1.0).map(|x| (x, 1.0)).chain([(-0.1, 0.0)]);
        let curve = curve(draws, [0.025, 0.5, 0.975], 0.289, 1e3);
        assert_eq!([curve[0][0], curve[BINS][0]], [0.0, 1.0]);
        assert!((curve.iter()).all(|[_, height]| (height / curve[0][1] - 1.0).abs() < 1e-3));
    }
}
