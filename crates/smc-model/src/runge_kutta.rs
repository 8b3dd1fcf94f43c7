//! Ordinary differential equations.

use crate::loops::repeat;
use crate::{IntoReal, Real, Shape, recorder};

/// Solves dx/dt = `slope`(t, x) from the time `from`, where x is `start`, to the time `to`, in equal `steps` of the
/// classical Runge-Kutta method. It can be differentiated, and used in any model.
///
/// Twice the steps leave a sixteenth of the error, so check that they leave your results as they were.
///
/// ```
/// use smc_model::{Real, runge_kutta};
///
/// fn a_year_on(hares: Real, lynx: Real, [a, b, c, d]: [Real; 4]) -> [Real; 2] {
///     runge_kutta([hares, lynx], 0.0, 1.0, 8.0, |_, [u, v]| [(a - b * v) * u, (d * u - c) * v])
/// }
/// ```
pub fn runge_kutta<V: Shape>(
    start: V,
    from: impl IntoReal,
    to: impl IntoReal,
    steps: impl IntoReal,
    slope: impl Fn(Real, V) -> V,
) -> V {
    let (from, to, steps): (Real, Real, Real) = (from.into(), to.into(), steps.into());
    if steps.as_constant() == Some(0.0) {
        recorder::reject("`runge_kutta` is given no steps");
    }
    let h = (to - from) / steps;
    repeat(steps, start, |step, x| {
        let (t, here) = (step.mul_add(h, from), x.components().to_vec());
        let moved = |by: Real, slopes: &[Real]| {
            x.with_components(&Vec::from_iter(
                slopes
                    .iter()
                    .zip(&here)
                    .map(|(slope, &x)| slope.mul_add(by, x)),
            ))
        };
        let slopes_at = |t: Real, x: V| {
            let mut slopes = slope(t, x).components().to_vec();
            if slopes.len() != here.len() {
                recorder::reject(format!(
                    "`runge_kutta` has {} values, but {} slopes",
                    here.len(),
                    slopes.len()
                ));
            }
            slopes.resize(here.len(), f64::NAN.into());
            slopes
        };
        let first = slopes_at(t, x.clone());
        let second = slopes_at(t + 0.5 * h, moved(0.5 * h, &first));
        let third = slopes_at(t + 0.5 * h, moved(0.5 * h, &second));
        let fourth = slopes_at(t + h, moved(h, &third));
        let sum = |k: usize| (second[k] + third[k]).mul_add(2.0, first[k] + fourth[k]);
        moved(h / 6.0, &Vec::from_iter((0..here.len()).map(sum)))
    })
}
