//! The lag of a smoother whose whole paths are too few to summarise, as over a long epidemic.
//!
//! A state's mean given L later rows rests on the ancestors of L rows, which are far more. Attempts on the
//! same particles double L until the means stop moving.

use super::assessment::{Assessment, Attempt, Cell, MEAN_GOAL, ROUGHEST_MEAN};
use super::strategy::{self, Entrant};

const FIRST_LAG: usize = 4;
/// A lag is long enough for a quantity if doubling it moves the means by no more than this many sds, as a
/// root mean square over the rows. The doubled one is then taken, whose bias is far smaller.
const SETTLED: f64 = 0.1;

/// The attempts so far, of one method.
struct Search<'a> {
    whole: &'a Assessment,
    /// Those that doubled the lag, and then those that grew.
    doubled: &'a [Assessment],
    grown: &'a [Assessment],
}

/// A lag, by its attempt, and the quantities that still move there.
type Candidate<'a> = (&'a Assessment, Vec<usize>);

impl<'a> Search<'a> {
    fn new(whole: &'a Assessment, lagged: &'a [Assessment]) -> Self {
        let doublings = lagged
            .array_windows()
            .take_while(|[a, b]| a.attempt.lag < b.attempt.lag);
        let (doubled, grown) = lagged.split_at(lagged.len().min(1 + doublings.count()));
        Self {
            whole,
            doubled,
            grown,
        }
    }

    /// Each lag at which some quantity has settled.
    fn candidates(&self) -> impl Iterator<Item = Candidate<'a>> {
        self.doubled
            .array_windows()
            .filter_map(|[shorter, longer]| {
                let verdicts = (0..longer.quantities)
                    .map(|k| Some(agree(shorter, longer, k)? && agree(longer, self.whole, k)?));
                let verdicts = Vec::from_iter(verdicts);
                let moving = (0..verdicts.len()).filter(|&k| verdicts[k] == Some(false));
                verdicts
                    .contains(&Some(true))
                    .then(|| (longer, Vec::from_iter(moving)))
            })
    }

    /// A lag at which the most quantities have settled. One that still moves drags the others a little
    /// at any lag, so this is the longest whose errors the budget can keep small.
    fn best(&self, entrant: &Entrant) -> Option<Candidate<'a>> {
        let shortest = self
            .candidates()
            .min_by_key(|candidate| candidate.1.len())?;
        let is_affordable = |(made, moving): &Candidate| {
            let settled = (made.smoothed.iter().enumerate()).filter(|(cell, [.., sd])| {
                *sd > 0.0 && !moving.contains(&(cell % made.quantities))
            });
            let squares =
                Vec::from_iter(settled.map(|(_, [_, error, sd])| (error / sd) * (error / sd)));
            let most = entrant.particles_with_lag(made.attempt.lag.unwrap_or(FIRST_LAG));
            let share = made.attempt.particles as f64 / most as f64;
            share * squares.iter().sum::<f64>() <= squares.len() as f64 * MEAN_GOAL * MEAN_GOAL
        };
        let alike = self
            .candidates()
            .filter(|candidate| candidate.1.len() == shortest.1.len());
        alike.filter(is_affordable).last().or(Some(shortest))
    }
}

/// The attempts that follow whole paths, and those with a lag.
fn parted(history: &[Assessment]) -> (Vec<Assessment>, Vec<Assessment>) {
    (history.iter().cloned()).partition(|made| made.attempt.lag.is_none())
}

/// The next attempt, or None if the last is the one to report. No lag is above `longest`.
pub(super) fn next(
    entrants: &[Entrant],
    history: &[Assessment],
    longest: usize,
) -> Option<Attempt> {
    let ((whole, lagged), last) = (parted(history), history.last()?);
    let without_lag = strategy::next(entrants, &whole);
    let method = without_lag
        .or(whole.last().map(|made| made.attempt))?
        .method;
    let made = whole.iter().rfind(|made| made.attempt.method == method);
    let entrant = entrants
        .iter()
        .find(|entrant| entrant.method == method && entrant.can_lag);
    let Some((entrant, made)) = entrant.zip(made) else {
        return without_lag;
    };
    let Some(lag) = last.attempt.lag else {
        let may_begin = lagged.is_empty() && 2 * FIRST_LAG <= longest;
        let first = Attempt {
            lag: Some(FIRST_LAG),
            ..made.attempt
        };
        return (may_begin && is_hopeless(made, entrant.particles[1]))
            .then_some(first)
            .or(without_lag);
    };

    let search = Search::new(made, &lagged);
    let best = search.best(entrant);
    let is_over = best.as_ref().is_some_and(|best| best.1.is_empty()) || !search.grown.is_empty();
    if !is_over && 2 * lag <= longest {
        return Some(Attempt {
            lag: Some(2 * lag),
            ..last.attempt
        });
    }
    let Some((chosen, _)) = best else {
        return without_lag.or(Some(made.attempt));
    };
    let chosen = search.grown.last().unwrap_or(chosen);
    let most = entrant.particles_with_lag(chosen.attempt.lag?);
    strategy::grown(chosen, most).or((chosen.attempt != last.attempt).then_some(chosen.attempt))
}

/// The smoothed cells for which the last attempt's lag is too short.
pub(super) fn unsettled(history: &[Assessment]) -> Vec<usize> {
    let (whole, lagged) = parted(history);
    let last = history.last().filter(|last| last.attempt.lag.is_some());
    let made = last.and_then(|last| {
        whole
            .iter()
            .rfind(|made| made.attempt.method == last.attempt.method)
    });
    let is_chosen =
        |candidate: &Candidate| Some(candidate.0.attempt.lag) == last.map(|last| last.attempt.lag);
    let best = made.and_then(|made| Search::new(made, &lagged).candidates().find(is_chosen));
    let (Some(last), Some((_, moving))) = (last, best) else {
        return Vec::new();
    };
    Vec::from_iter(
        (0..last.smoothed.len()).filter(|cell| moving.contains(&(cell % last.quantities))),
    )
}

/// Whether a tenth of its smoothed means would be at risk of being withheld, even with the `most` particles.
fn is_hopeless(made: &Assessment, most: usize) -> bool {
    let shrinking = (made.attempt.particles as f64 / most as f64).sqrt();
    let is_rough =
        |&&[_, error, sd]: &&Cell| error * shrinking > 0.5 * (MEAN_GOAL + ROUGHEST_MEAN) * sd;
    10 * made.smoothed.iter().filter(is_rough).count() > made.smoothed.len()
}

/// Whether a quantity's means differ by no more than [`SETTLED`], beyond the noise that the `longer` lag
/// adds to the same particles. None if it never varies.
fn agree(shorter: &Assessment, longer: &Assessment, quantity: usize) -> Option<bool> {
    let pairs = shorter.smoothed.iter().zip(&longer.smoothed);
    let (mut count, mut moved, mut noise) = (0.0, 0.0, 0.0);
    for (near, far) in pairs.skip(quantity).step_by(longer.quantities.max(1)) {
        let sd = near[2].max(far[2]);
        if sd > 0.0 {
            let [gap, near, far] = [far[0] - near[0], near[1], far[1]].map(|x| (x / sd) * (x / sd));
            (count, moved, noise) = (count + 1.0, moved + gap, noise + (far - near).max(0.0));
        }
    }
    // The noise is itself known only roughly, since neighbouring rows share their ancestors.
    (count > 0.0).then_some(moved <= count * SETTLED * SETTLED + 1.5 * noise)
}
