//! Bases for smooth seasonal terms.

use crate::{IntoReal, Real, recorder};

/// The values at `x` of `count` B-splines of this `degree` that repeat with this `period`, as pomp's
/// `periodic_bspline_basis` gives them. They sum to 1. With an odd degree, spline k peaks at
/// k × `period` / `count`, for k from 0.
///
/// ```
/// use smc_model::{Real, SubStep, dot, periodic_bspline_basis};
///
/// fn seasonal_rate(step: SubStep, log_rates: [Real; 6]) -> Real {
///     let basis = step.of_year_fraction(|f| periodic_bspline_basis(f, 6, 3, 1.0));
///     dot(basis, log_rates).exp()
/// }
/// ```
pub fn periodic_bspline_basis(
    x: impl IntoReal,
    count: usize,
    degree: usize,
    period: f64,
) -> Vec<Real> {
    if !(count >= degree.max(1) && period.is_normal() && period > 0.0) {
        recorder::reject(
            "a periodic basis needs a positive period, and at least one spline and as many as its degree",
        );
        return vec![f64::NAN.into(); count];
    }
    let turns = x.into() / period;
    let place = (turns - turns.floor()) * count as f64;
    let cell = place.floor().min(count as f64 - 1.0);
    let within = place - cell;
    // The Cox-de Boor recursion on even knots, for the splines that are not 0 in the cell.
    let mut local = vec![Real::from(1.0)];
    for order in 1..=degree {
        let mut next = vec![Real::from(0.0); order + 1];
        for (k, &lower) in local.iter().enumerate() {
            next[k] += lower * ((k + 1) as f64 - within) / order as f64;
            next[k + 1] += lower * (within + (order - 1 - k) as f64) / order as f64;
        }
        local = next;
    }
    let shift = degree.saturating_sub(1) / 2;
    let spline = |k: usize| {
        let piece = |(r, &value): (usize, &Real)| {
            cell.eq(((k + shift + count - r) % count) as f64)
                .select(value, 0.0)
        };
        local.iter().enumerate().map(piece).sum()
    };
    (0..count).map(spline).collect()
}
