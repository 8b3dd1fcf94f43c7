//! The Monte Carlo error of a quantile that pools independent filters, by Woodruff's (1952) interval.
//!
//! The filters disagree on the share of their mass that lies below the pooled quantile, which gives
//! that share a 95% interval. The quantiles at its ends bound the true one, whatever the weights, and
//! whether or not the quantity is discrete. They are read from a *ladder* of quantiles on each side,
//! which the same sweeps find as they find the one that was asked for.

use crate::backend::{Record, Request};
use crate::placement::CHILD;

/// How far each rung's probability is from the quantile's, in standard errors of a share of
/// independent draws. The last rung is the outermost particle.
const RUNGS: [f64; 6] = [2.0, 4.0, 8.0, 16.0, 64.0, f64::INFINITY];
/// The rungs below a quantile, then those above.
pub(super) const LADDER: usize = 2 * RUNGS.len();

/// One filter's mass below a value, and its mass at or below that value.
pub type TailMasses = [u64; 2];

/// The probabilities of a quantile's ladder.
pub(super) fn ladder(probability: f64, request: &Request) -> [f64; LADDER] {
    let draws = (request.filters * request.particles) as f64;
    let error = ((probability * (1.0 - probability) + 1.0 / draws) / draws).sqrt();
    std::array::from_fn(|k| {
        let sign = if k < RUNGS.len() { -1.0 } else { 1.0 };
        (probability + sign * RUNGS[k % RUNGS.len()] * error).clamp(0.0, 1.0)
    })
}

/// A pooled quantile, and what the sweeps found around it.
pub(super) struct PooledQuantile<'a> {
    pub probability: f64,
    pub value: f64,
    pub ladder: &'a [f64],
    /// One for each filter.
    pub masses: &'a [TailMasses],
}

impl PooledQuantile<'_> {
    /// The longer side of the interval over Student's t, given two living filters or more.
    pub fn standard_error(&self, request: &Request, records: &[Record]) -> Option<f64> {
        let living = || (self.masses.iter().zip(records)).filter(|(_, record)| record.is_alive());
        let count = Some(living().count()).filter(|&count| count > 1)?;
        let (t, total) = (
            student_975(count - 1),
            request.particles as f64 * CHILD as f64,
        );
        let probabilities = ladder(self.probability, request);
        let reach = |side: usize| {
            let shares = living().map(|(masses, _)| masses[side] as f64 / total);
            let mean = shares.clone().sum::<f64>() / count as f64;
            let squares: f64 = shares.map(|share| (share - mean) * (share - mean)).sum();
            let margin = t * (squares / (count - 1) as f64 / count as f64).sqrt();
            if margin < (mean - self.probability).abs() {
                // The interval ends among the particles that hold the quantile's own value.
                return 0.0;
            }
            let rungs = (side * RUNGS.len()..(side + 1) * RUNGS.len()).map(|k| {
                let distance = (self.ladder[k] - self.value).abs();
                ((probabilities[k] - self.probability).abs(), distance)
            });
            distance_at(margin, rungs)
        };
        Some(reach(0).max(reach(1)) / t)
    }
}

/// The distance from a quantile to the one whose probability is `margin` away, between rungs that
/// give a margin and a distance each. It is at least the first distance that is not 0, since no value
/// may lie nearer than that.
fn distance_at(margin: f64, rungs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let mut inner = (0.0, 0.0);
    for outer in rungs.filter(|rung| rung.1 > 0.0) {
        if margin <= outer.0 {
            let part = (margin - inner.0) / (outer.0 - inner.0);
            return match inner.1 > 0.0 {
                true => inner.1 + part * (outer.1 - inner.1),
                false => outer.1,
            };
        }
        inner = outer;
    }
    inner.1
}

/// The 0.975 quantile of Student's t, to four digits, for `df` of 1 or more.
pub fn student_975(df: usize) -> f64 {
    const FIRST: [f64; 5] = [12.7062, 4.3027, 3.1824, 2.7764, 2.5706];
    /// Fisher's expansion in 1 / df, from the highest power.
    const EXPANSION: [f64; 5] = [1.5895, 2.5558, 2.8225, 2.3723, 1.95996];
    let expanded = || {
        EXPANSION
            .iter()
            .fold(0.0, |sum, next| sum / df as f64 + next)
    };
    FIRST.get(df - 1).copied().unwrap_or_else(expanded)
}
