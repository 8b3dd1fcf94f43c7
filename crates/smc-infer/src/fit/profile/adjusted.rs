//! The Monte Carlo adjusted profile (Ionides, Bretó, Park, Smith and King, 2017).

use super::outline::{CUTOFF, Node, Outline};
use super::smoother::{FEWEST_POINTS, Loess};

/// The curve is worked out at this many even positions.
const RESOLUTION: usize = 801;
/// The cut-off allows for at least this many standard errors of the curve's fall to each end. Two would not
/// do, since searches fall further short of their peaks towards the ends.
const ERRORS: f64 = 3.0;

pub(super) struct AdjustedProfile {
    /// The smoothed curve, with positions for coordinates.
    pub curve: Outline,
    pub cutoff: f64,
}

impl AdjustedProfile {
    /// From each point's position and finite log-likelihood, unless they are too few to smooth.
    pub fn of(points: Vec<[f64; 2]>) -> Option<Self> {
        let positions = points.iter().map(|point| point[0]);
        let [first, last] = [
            positions.clone().reduce(f64::min)?,
            positions.reduce(f64::max)?,
        ];
        if points.len() < FEWEST_POINTS {
            return None;
        }
        let loess = Loess::new(points);
        let node = |k: usize| {
            let coordinate = first + (last - first) * k as f64 / (RESOLUTION - 1) as f64;
            let height = loess.at(coordinate);
            let node = Node {
                coordinate,
                height,
                tries: 0,
            };
            height.is_finite().then_some(node)
        };
        let curve = Outline::new(
            (0..RESOLUTION).map(node).collect::<Option<_>>()?,
            0.0,
            [first, last],
        );
        let top = curve.top.coordinate;
        let [level, slope, bend] = loess.weights(top);

        // The paper's cut-off adds the Monte Carlo variance of the quadratic's peak to its statistical one.
        let curvature = -loess.apply(&bend);
        let mut cutoff = CUTOFF;
        if curvature > 0.0
            && curve
                .crossing(0, CUTOFF)
                .and(curve.crossing(1, CUTOFF))
                .is_some()
        {
            let offset = loess.apply(&slope) / (2.0 * curvature);
            let shift = slope
                .iter()
                .zip(&bend)
                .map(|(b, a)| (b + 2.0 * offset * a) / (2.0 * curvature));
            cutoff *= 1.0 + 2.0 * curvature * loess.variance(shift);
        }
        // That allows nothing for an error in the curvature, nor for a profile without a peak.
        for end in (0..2).filter_map(|side| curve.crossing(side, CUTOFF)) {
            let [there, ..] = loess.weights(end);
            let fall = level.iter().zip(there).map(|(top, there)| top - there);
            cutoff = cutoff.max(CUTOFF + ERRORS * loess.variance(fall).sqrt());
        }
        cutoff.is_finite().then_some(Self { curve, cutoff })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host_rng::HostRng;

    /// The interval from 32 points of a profile whose exact one is ±1.96.
    fn interval(noise: impl Fn(usize) -> f64) -> [f64; 2] {
        let point = |k: usize| {
            let x = 8.0 * k as f64 / 31.0 - 4.0;
            [x, noise(k) - 0.5 * x * x - 600.0]
        };
        let adjusted = AdjustedProfile::of((0..32).map(point).collect()).unwrap();
        [0, 1].map(|side| adjusted.curve.crossing(side, adjusted.cutoff).unwrap())
    }

    #[test]
    fn without_noise_it_is_exact_even_where_some_searches_failed() {
        let [low, high] = interval(|k| if k % 11 == 8 { -20.0 } else { 0.0 });
        assert!(
            (low + 1.959964).abs() < 1e-4 && (high - 1.959964).abs() < 1e-4,
            "{low} {high}"
        );
    }

    #[test]
    fn with_noise_it_covers_each_exact_end_and_is_not_much_longer() {
        for sd in [0.05, 0.5] {
            let noisy = |run| {
                let rng = HostRng::new(1, 0, run);
                interval(|_| sd * rng.normal())
            };
            let reaches = Vec::from_iter((0..200).map(noisy).flat_map(|[low, high]| [-low, high]));
            let misses = reaches.iter().filter(|&&reach| reach < 1.959964).count();
            // A rate of 5% would give 20, with an sd of 4.4.
            assert!(misses <= 33, "{misses}");
            // The curve's fall has an error of under 0.7 sd, and a slope of 1.96 at the ends.
            assert!(reaches.iter().sum::<f64>() / 400.0 < 1.96 + ERRORS * 0.7 * sd / 1.96);
        }
    }
}
