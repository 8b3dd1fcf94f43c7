//! Which filter to try next. It follows from the attempts so far, and no clock, so a seed's bits hold.

use std::collections::BTreeSet;

use super::assessment::{Assessment, Attempt, LIKELIHOOD_GOAL};
use crate::filter::FilterMethod;

/// A first choice that needs no more growth than this is not compared with the others.
const PROMISING: f64 = 4.0;
/// The most by which the particles grow at once.
const MOST_GROWTH: f64 = 16.0;
/// A filter that only checks another has this much less of the budget.
const CHECK_DIVISOR: usize = 4;

/// A method that may be tried.
#[derive(Clone, Copy)]
pub(super) struct Entrant {
    pub method: FilterMethod,
    /// The fewest particles and the most.
    pub particles: [usize; 2],
    /// Whether it may miss a mode. It then gives way to any that is good, since a mode can be too small for
    /// a check to see, yet larger than its own errors.
    pub needs_check: bool,
    /// Whether a fixed-lag smoother may follow it.
    pub can_lag: bool,
    /// How many particles have room to keep one row each, unless the user has limited them.
    pub room: Option<usize>,
}

impl Entrant {
    pub fn first_attempt(&self) -> Attempt {
        Attempt {
            method: self.method,
            particles: self.particles[0],
            lag: None,
        }
    }

    /// A smoother with a lag filters once, and not twice, so its particles may be twice as many.
    pub fn particles_with_lag(&self, lag: usize) -> usize {
        let most = self.particles[1];
        (self.room).map_or(most, |room| {
            (2 * most).min(1 << (room / lag).max(1).ilog2())
        })
    }
}

/// The next attempt, or None if the last is the one to report.
pub(super) fn next(entrants: &[Entrant], history: &[Assessment]) -> Option<Attempt> {
    let latest = |entrant: &Entrant| {
        history
            .iter()
            .rfind(|made| made.attempt.method == entrant.method)
    };
    let mut tried = Vec::new();
    let first = latest(&entrants[0]).filter(|made| made.shortfall <= PROMISING);
    let is_worth_trying = |entrant: &&Entrant| match first.map(|made| made.attempt.method) {
        // A twist can be too narrow for a skewed posterior, which only a comparison shows.
        Some(FilterMethod::Twisted) if !entrants[0].needs_check => {
            matches!(
                entrant.method,
                FilterMethod::Twisted | FilterMethod::Bootstrap
            )
        }
        Some(method) => entrants[0].needs_check || entrant.method == method,
        None => true,
    };
    for entrant in entrants
        .iter()
        .filter(|entrant| is_worth_trying(entrant) || latest(entrant).is_some())
    {
        let Some(made) = latest(entrant) else {
            return Some(entrant.first_attempt());
        };
        tried.push((entrant, made));
    }

    let (favourite, made) = best(&tried);
    let others = Vec::from_iter(
        tried
            .iter()
            .copied()
            .filter(|other| other.0.method != favourite.method),
    );
    let grown_rival = (!others.is_empty())
        .then(|| best(&others))
        .and_then(|(rival, made)| {
            let most = rival.particles[1] / CHECK_DIVISOR;
            let has_hope = made.shortfall * made.attempt.particles as f64 <= 64.0 * most as f64;
            grown(made, most).filter(|_| has_hope)
        });
    let is_last = history
        .last()
        .is_some_and(|last| last.attempt.method == favourite.method);
    (grown_rival.filter(|_| favourite.needs_check))
        .or(grown(made, favourite.particles[1]))
        .or(grown_rival.filter(|_| !made.is_good()))
        .or((!is_last).then_some(made.attempt))
}

/// If the last attempt needs a check, the cells of its filtered and smoothed tables that another's dispute.
pub(super) fn disputed(entrants: &[Entrant], history: &[Assessment]) -> [BTreeSet<usize>; 2] {
    let mut cells = <[BTreeSet<usize>; 2]>::default();
    if let Some(last) = history.last().filter(|last| needs_check(entrants, last)) {
        let others = entrants
            .iter()
            .filter(|entrant| entrant.method != last.attempt.method);
        let latest = |entrant: &Entrant| {
            history
                .iter()
                .rfind(|made| made.attempt.method == entrant.method)
        };
        for found in others
            .filter_map(latest)
            .map(|other| last.disputed_by(other))
        {
            (cells.iter_mut().zip(found)).for_each(|(cells, found)| cells.extend(found));
        }
    }
    cells
}

fn needs_check(entrants: &[Entrant], made: &Assessment) -> bool {
    (entrants.iter()).any(|entrant| entrant.needs_check && entrant.method == made.attempt.method)
}

/// The weights of a filter that needs a check may have tails so heavy that its replicates hide their error.
/// So the last attempt's is no less than a check has confirmed, or than that of a good run.
pub(super) fn least_error(entrants: &[Entrant], history: &[Assessment]) -> f64 {
    let Some(last) = history.last().filter(|last| needs_check(entrants, last)) else {
        return 0.0;
    };
    let checks = (history.iter()).filter(|made| made.attempt.method != last.attempt.method);
    checks.fold(LIKELIHOOD_GOAL, |least, made| least.min(made.error))
}

/// With the particles that should make it good, if it is not and may grow.
pub(super) fn grown(made: &Assessment, most: usize) -> Option<Attempt> {
    let factor = (1.25 * made.shortfall).clamp(2.0, MOST_GROWTH).ceil() as usize;
    let particles = (made.attempt.particles * factor.next_power_of_two()).min(most);
    (!made.is_good() && !made.is_unsuited && particles > made.attempt.particles).then_some(
        Attempt {
            particles,
            ..made.attempt
        },
    )
}

/// Of those that no other shows to be wrong, the first that needs not much more work than any.
fn best<'a>(tried: &[(&'a Entrant, &'a Assessment)]) -> (&'a Entrant, &'a Assessment) {
    let is_short = |made: &Assessment| {
        made.is_unsuited || (tried.iter()).any(|other| made.finds_less_likelihood_than(other.1))
    };
    let mut standing = Vec::from_iter(tried.iter().copied().filter(|one| !is_short(one.1)));
    let plain = Vec::from_iter(
        standing
            .iter()
            .filter(|one| !one.0.needs_check)
            .map(|one| one.1),
    );
    standing.retain(|&(entrant, made)| {
        let refutes = |other: &&Assessment| {
            other.is_good()
                || made
                    .disputed_by(other)
                    .iter()
                    .any(|cells| !cells.is_empty())
        };
        !(entrant.needs_check && plain.iter().any(refutes))
    });
    let is_any_good = standing.iter().any(|one| one.1.is_good());
    standing.retain(|one| one.1.is_good() || !is_any_good);

    // Among good ones it is the error that counts, and among the others the share of the budget.
    let need = |&(entrant, made): &(&Entrant, &Assessment)| {
        let budget = if is_any_good { 1 } else { entrant.particles[1] };
        made.shortfall * made.attempt.particles as f64 / budget as f64
    };
    let least = standing.iter().map(need).fold(f64::INFINITY, f64::min);
    let margin = if is_any_good { 2.0 } else { 4.0 };
    *(standing.iter().find(|one| need(one) <= margin * least)).unwrap_or(&tried[tried.len() - 1])
}

#[cfg(test)]
mod tests {
    use super::*;
    use FilterMethod::{Bootstrap, Twisted};

    /// The attempts that are made if each method has this shortfall at 1024 particles, and this likelihood.
    fn attempts(
        needs_check: bool,
        [twisted, bootstrap]: [(f64, f64); 2],
    ) -> Vec<(FilterMethod, usize)> {
        let entrants = [Twisted, Bootstrap].map(|method| Entrant {
            method,
            particles: [1024, 1 << 16],
            needs_check: needs_check && method == Twisted,
            can_lag: false,
            room: None,
        });
        let mut history = Vec::new();
        while let Some(
            attempt @ Attempt {
                method, particles, ..
            },
        ) = next(&entrants, &history)
        {
            let (shortfall, log_likelihood) = if method == Twisted {
                twisted
            } else {
                bootstrap
            };
            let shortfall = shortfall * 1024.0 / particles as f64;
            history.push(Assessment {
                error: 0.05 * shortfall.sqrt(),
                shortfall,
                log_likelihood,
                ..Assessment::failed(attempt, false)
            });
            assert!(history.len() < 20);
        }
        Vec::from_iter(
            history
                .iter()
                .map(|made| (made.attempt.method, made.attempt.particles)),
        )
    }

    #[test]
    fn a_twist_that_is_nearly_good_is_compared_and_then_grown() {
        let found = attempts(false, [(3.0, 0.0), (9.0, 0.0)]);
        assert_eq!(found, [(Twisted, 1024), (Bootstrap, 1024), (Twisted, 4096)]);
        assert_eq!(
            attempts(false, [(0.9, 0.0), (0.2, 0.0)]).last(),
            Some(&(Bootstrap, 1024))
        );
    }

    #[test]
    fn a_check_that_is_good_or_finds_twice_the_likelihood_takes_over() {
        assert_eq!(
            attempts(true, [(0.1, 0.0), (5.0, 0.0)]).last(),
            Some(&(Bootstrap, 8192))
        );
        assert_eq!(
            attempts(true, [(0.1, 0.0), (30.0, 0.69)]).last(),
            Some(&(Bootstrap, 1 << 16))
        );
        let found = attempts(true, [(0.1, 0.0), (30.0, 0.0)]);
        assert_eq!(found[2..], [(Bootstrap, 1 << 14), (Twisted, 1024)]);
    }

    #[test]
    fn growth_ends_at_the_budget() {
        let found = attempts(false, [(1e9, 0.0), (1e6, 0.0)]);
        assert_eq!(found.last(), Some(&(Bootstrap, 1 << 16)));
    }
}
