//! Adaptive tempering, for the SMC samplers and SMC²: the next exponent of a likelihood is the one
//! that leaves a given conditional ESS (Zhou, Johansen and Aston, 2016).

use smc_core::backend::Moments;
use smc_core::math::{exp, ln};
use smc_core::{Precision, Result};

/// Each round of the search tries this many rises of the exponent.
pub(crate) const CANDIDATES: usize = 7;

/// The search ends when it knows the logarithm of the rise to within this.
const TOLERANCE: f64 = 5e-4;

/// Weighted particles that each have a log-likelihood.
pub(crate) trait Temperable {
    fn precision(&self) -> Precision;

    /// The largest log-likelihood of a particle that has any weight.
    fn largest(&mut self) -> Result<f64>;

    /// For each rise, the moments of exp(rise × (log-likelihood - `largest`)). Then the share of the
    /// weight whose likelihood is not zero.
    fn increments(
        &mut self,
        largest: f64,
        rises: [f64; CANDIDATES],
    ) -> Result<([Moments; CANDIDATES], f64)>;
}

/// The exponent, above `from` and up to 1, that leaves this `share` as the conditional ESS. None if
/// the smallest rise that the precision holds is still too large.
pub(crate) fn next_exponent(
    particles: &mut impl Temperable,
    from: f64,
    share: f64,
) -> Result<Option<f64>> {
    let largest = particles.largest()?;
    if largest == f64::NEG_INFINITY {
        return Ok(Some(1.0));
    }
    let lowest = ln(match particles.precision() {
        Precision::F32 => f32::MIN_POSITIVE.into(),
        Precision::F64 => f64::MIN_POSITIVE,
    });
    let mut count_gentle = |log_rises: [f64; CANDIDATES]| -> Result<usize> {
        let (increments, living) = particles.increments(largest, log_rises.map(exp))?;
        let wanted = share * living;
        let is_gentle =
            |v: &&Moments| v.mean * v.mean * (1.0 - wanted) >= wanted * v.variance && v.mean > 0.0;
        Ok(increments.iter().take_while(is_gentle).count())
    };
    // The first round has both ends, and is densest near the upper, where rises usually are.
    let highest = ln(1.0 - from);
    let [e, d, c, b, a] = [4.0, 8.0, 16.0, 32.0, 64.0].map(|depth| (highest - depth).max(lowest));
    let log_rises = [lowest, a, b, c, d, e, highest];
    let (mut low, mut high) = match count_gentle(log_rises)? {
        0 => return Ok(None),
        CANDIDATES => return Ok(Some(1.0)),
        gentle => (log_rises[gentle - 1], log_rises[gentle]),
    };
    while high - low > TOLERANCE {
        let at = |k: usize| low + (high - low) * k as f64 / (CANDIDATES + 1) as f64;
        let gentle = count_gentle(std::array::from_fn(|k| at(k + 1)))?;
        (low, high) = (at(gentle), at(gentle + 1));
    }
    Ok(Some((from + exp(low)).min(1.0)).filter(|&to| to > from))
}
