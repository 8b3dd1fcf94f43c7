//! Pools independent filters, with our own maths so that the bits are the same on every host.

pub use smc_core::backend::statistics::student_975;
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
pub fn log_mean(log_likelihoods: &[f64]) -> f64 {
    if let [only] = log_likelihoods {
        return *only;
    }
    let (likelihoods, largest) = relative(log_likelihoods);
    largest + ln(likelihoods.sum::<f64>() / log_likelihoods.len() as f64)
}

/// The standard error of [`log_mean`], by the delta method.
pub fn standard_error(log_likelihoods: &[f64]) -> Option<f64> {
    let count = log_likelihoods.len() as f64;
    let (likelihoods, _) = relative(log_likelihoods);
    let mean = likelihoods.clone().sum::<f64>() / count;
    let squares: f64 = likelihoods
        .map(|value| (value - mean) * (value - mean))
        .sum();
    (count > 1.0).then(|| (squares / (count - 1.0) / count).sqrt() / mean)
}

/// The average of a quantity over the replicates that have not collapsed.
pub fn average(report: &Report, quantity: impl Fn(usize) -> f64) -> f64 {
    let living = || (0..report.records.len()).filter(|&filter| report.records[filter].is_alive());
    living().map(quantity).sum::<f64>() / living().count() as f64
}

/// The moments of an equal mixture of the replicates.
pub fn mixture(report: &Report, column: usize) -> Moments {
    let of = |filter| report.moments_of(filter)[column];
    let mean = average(report, |filter| of(filter).mean);
    let variance = average(report, |filter| {
        let gap = of(filter).mean - mean;
        of(filter).variance + gap * gap
    });
    Moments { mean, variance }
}

/// The standard error of a pooled mean from each replicate's `gap` to it, given two living replicates
/// or more.
pub fn error_of_mean(report: &Report, gap: impl Fn(usize) -> f64) -> Option<f64> {
    let living = report
        .records
        .iter()
        .filter(|record| record.is_alive())
        .count();
    (living > 1)
        .then(|| (average(report, |filter| gap(filter) * gap(filter)) / (living - 1) as f64).sqrt())
}

/// The standard deviation of the finite log-likelihoods, given two or more.
pub fn spread(log_likelihoods: &[f64]) -> Option<f64> {
    let finite = || log_likelihoods.iter().filter(|value| value.is_finite());
    let count = finite().count() as f64;
    let mean = finite().sum::<f64>() / count;
    let squares: f64 = finite().map(|value| (value - mean) * (value - mean)).sum();
    (count > 1.0).then(|| (squares / (count - 1.0)).sqrt())
}
