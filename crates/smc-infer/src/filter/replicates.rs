//! Pools independent filters, with our own maths so that the bits are the same on every host.

use smc_core::backend::{Moments, Report};
use smc_core::math::{exp, ln};

/// Each likelihood divided by the largest, and the logarithm of that.
fn relative(log_likelihoods: &[f64]) -> (impl Iterator<Item = f64> + Clone, f64) {
    let largest = log_likelihoods
        .iter()
        .copied()
        .fold(f64::NEG_INFINITY, f64::max);
    (
        log_likelihoods
            .iter()
            .map(move |value| exp(value - largest)),
        largest,
    )
}

/// The logarithm of the mean likelihood. At least one must be positive.
pub(super) fn log_mean(log_likelihoods: &[f64]) -> f64 {
    if let [only] = log_likelihoods {
        return *only;
    }
    let (likelihoods, largest) = relative(log_likelihoods);
    largest + ln(likelihoods.sum::<f64>() / log_likelihoods.len() as f64)
}

/// The standard error of [`log_mean`], by the delta method.
pub(super) fn standard_error(log_likelihoods: &[f64]) -> Option<f64> {
    let count = log_likelihoods.len() as f64;
    let (likelihoods, _) = relative(log_likelihoods);
    let mean = likelihoods.clone().sum::<f64>() / count;
    let squares: f64 = likelihoods
        .map(|value| (value - mean) * (value - mean))
        .sum();
    (count > 1.0).then(|| (squares / (count - 1.0) / count).sqrt() / mean)
}

/// The average of a quantity over the replicates that have not collapsed.
pub(super) fn average(report: &Report, quantity: impl Fn(usize) -> f64) -> f64 {
    let living = || (0..report.records.len()).filter(|&filter| report.records[filter].is_alive());
    living().map(quantity).sum::<f64>() / living().count() as f64
}

/// The moments of an equal mixture of the replicates.
pub(super) fn mixture(report: &Report, column: usize) -> Moments {
    let of = |filter| report.moments_of(filter)[column];
    let mean = average(report, |filter| of(filter).mean);
    let variance = average(report, |filter| {
        let gap = of(filter).mean - mean;
        of(filter).variance + gap * gap
    });
    Moments { mean, variance }
}
