//! The lag of a smoother whose whole paths are too few to summarise, as over a long epidemic.
//!
//! A state's mean given L later rows rests on the ancestors of L rows, which are far more. Attempts on the
//! same particles double L until the means stop moving.

use super::assessment::{Assessment, Attempt, Cell, MEAN_GOAL, ROUGHEST_MEAN};
use super::strategy::{self, Entrant};

const FIRST_LAG: usize = 4;
/// A lag is long enough if doubling it moves no quantity by more than this many sds, as a root mean
/// square over the rows. The doubled one is then taken, whose bias is far smaller.
const SETTLED: f64 = 0.1;

/// The next attempt, or None if the last is the one to report. No lag is above `longest`.
pub(super) fn next(
    entrants: &[Entrant],
    history: &[Assessment],
    longest: usize,
) -> Option<Attempt> {
    let (lagged, whole): (Vec<_>, Vec<_>) =
        (history.iter().cloned()).partition(|made| made.attempt.lag.is_some());
    let without_lag = strategy::next(entrants, &whole);
    let method = without_lag
        .or(whole.last().map(|made| made.attempt))?
        .method;
    let made = whole.iter().rfind(|made| made.attempt.method == method);
    let entrant = entrants
        .iter()
        .find(|entrant| entrant.method == method && entrant.can_lag);
    // If a search has found no lag, the attempt to report must be made again.
    let is_stale = history
        .last()
        .is_some_and(|last| last.attempt.lag.is_some());
    let otherwise = without_lag.or(made.filter(|_| is_stale).map(|made| made.attempt));
    let Some((entrant, made)) = entrant
        .zip(made)
        .filter(|(entrant, made)| is_hopeless(made, entrant.particles[1]))
    else {
        return otherwise;
    };

    let is_settled =
        |[shorter, longer]: &[Assessment; 2]| agree(shorter, longer) && agree(longer, made);
    let Some(last) = lagged.last() else {
        let first = Attempt {
            lag: Some(FIRST_LAG),
            ..made.attempt
        };
        return (FIRST_LAG <= longest).then_some(first).or(otherwise);
    };
    let lag = last.attempt.lag.unwrap_or(FIRST_LAG);
    match lagged.array_windows().any(is_settled) && is_stale {
        true => strategy::grown(last, entrant.particles_with_lag(lag)),
        false if 2 * lag <= longest => Some(Attempt {
            lag: Some(2 * lag),
            ..last.attempt
        }),
        false => otherwise,
    }
}

/// Whether a tenth of its smoothed means would be withheld even with the `most` particles.
fn is_hopeless(made: &Assessment, most: usize) -> bool {
    let shrinking = (made.attempt.particles as f64 / most as f64).sqrt();
    let is_rough =
        |&&[_, error, sd]: &&Cell| error * shrinking > 0.5 * (MEAN_GOAL + ROUGHEST_MEAN) * sd;
    10 * made.smoothed.iter().filter(is_rough).count() > made.smoothed.len()
}

/// Whether each quantity's means differ by no more than [`SETTLED`], beyond the noise that the `longer`
/// lag adds to the same particles.
fn agree(shorter: &Assessment, longer: &Assessment) -> bool {
    let width = shorter.quantities;
    let is_settled = |quantity: usize| {
        let pairs = (shorter.smoothed.iter().zip(&longer.smoothed))
            .skip(quantity)
            .step_by(width);
        let terms = pairs.filter(|(near, _)| near[2] > 0.0).map(|(near, far)| {
            let noise = (far[1].powi(2) - near[1].powi(2)).max(0.0);
            [(far[0] - near[0]).powi(2), noise].map(|square| square / near[2].max(far[2]).powi(2))
        });
        let (count, moved, noise) = terms.fold((0.0, 0.0, 0.0), |sum, [moved, noise]| {
            (sum.0 + 1.0, sum.1 + moved, sum.2 + noise)
        });
        // The noise is itself known only roughly, since neighbouring rows share their ancestors.
        moved <= count * SETTLED * SETTLED + 1.5 * noise
    };
    !shorter.smoothed.is_empty() && !longer.smoothed.is_empty() && (0..width).all(is_settled)
}
