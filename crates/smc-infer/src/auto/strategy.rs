//! Which filter to try next. It follows from the attempts so far, and no clock, so a seed's bits hold.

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
    /// Whether it may miss a mode that another would find.
    pub needs_check: bool,
    /// Whether it gives way to any that is good. A nonlinear transition can leave modes too small for a
    /// check to see, yet larger than the twisted filter's errors.
    pub gives_way: bool,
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
    let is_promising = |entrant: &Entrant| {
        latest(entrant).is_some_and(|made| made.shortfall <= PROMISING) && !entrant.needs_check
    };
    let mut tried = Vec::new();
    for entrant in entrants {
        let Some(made) = latest(entrant) else {
            return Some(entrant.first_attempt());
        };
        tried.push((entrant, made));
        if is_promising(entrant) {
            break;
        }
    }

    let (favourite, made) = best(&tried);
    if let Some(attempt) = grown(made, favourite.particles[1]) {
        return Some(attempt);
    }
    // It has been grown as far as it will be, and another may yet do better or show it to be wrong.
    if favourite.needs_check || !made.is_good() {
        let others = Vec::from_iter(
            tried
                .iter()
                .copied()
                .filter(|other| other.0.method != made.attempt.method),
        );
        if !others.is_empty() {
            let (rival, of_rival) = best(&others);
            let most = rival.particles[1] / CHECK_DIVISOR;
            let has_hope =
                of_rival.shortfall * of_rival.attempt.particles as f64 <= 64.0 * most as f64;
            if let Some(attempt) = grown(of_rival, most).filter(|_| has_hope) {
                return Some(attempt);
            }
        }
    }
    let is_last = history
        .last()
        .is_some_and(|last| last.attempt.method == made.attempt.method);
    (!is_last).then_some(made.attempt)
}

/// The weights of a filter that needs a check may have tails so heavy that its replicates hide their error.
/// So the last attempt's is no less than a check has confirmed, or than that of a good run.
pub(super) fn least_error(entrants: &[Entrant], history: &[Assessment]) -> f64 {
    let method = history.last().map(|last| last.attempt.method);
    let is_checked =
        (entrants.iter()).any(|entrant| entrant.needs_check && Some(entrant.method) == method);
    let checks = history
        .iter()
        .filter(|made| Some(made.attempt.method) != method);
    f64::from(is_checked) * checks.fold(LIKELIHOOD_GOAL, |least, made| least.min(made.error))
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

/// Of those that no other shows to be wrong, the first that is good, or that needs not much more work
/// than any.
fn best<'a>(tried: &[(&'a Entrant, &'a Assessment)]) -> (&'a Entrant, &'a Assessment) {
    let is_refuted = |&(entrant, made): &(&Entrant, &Assessment)| {
        let refutes = |&(_, other): &(_, &Assessment)| {
            made.finds_less_likelihood_than(other)
                || (entrant.gives_way && other.is_good() && other.attempt.method != entrant.method)
                || (entrant.needs_check && made.contradicts(other))
        };
        made.is_unsuited || tried.iter().any(refutes)
    };
    let standing = Vec::from_iter(tried.iter().copied().filter(|one| !is_refuted(one)));
    let share_of_budget = |&(entrant, made): &(&Entrant, &Assessment)| {
        made.shortfall * made.attempt.particles as f64 / entrant.particles[1] as f64
    };
    let least = standing
        .iter()
        .map(share_of_budget)
        .fold(f64::INFINITY, f64::min);
    let is_worthy =
        |one: &&(_, &Assessment)| one.1.is_good() || share_of_budget(one) <= 4.0 * least;
    *(standing.iter().find(is_worthy)).unwrap_or(&tried[tried.len() - 1])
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
            gives_way: false,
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
    fn a_first_choice_that_is_nearly_good_is_only_grown() {
        assert_eq!(attempts(false, [(0.5, 0.0), (9.0, 0.0)]), [(Twisted, 1024)]);
        assert_eq!(
            attempts(false, [(3.0, 0.0), (9.0, 0.0)]),
            [(Twisted, 1024), (Twisted, 4096)]
        );
    }

    #[test]
    fn a_check_that_finds_twice_the_likelihood_takes_over() {
        let found = attempts(true, [(0.1, 0.0), (30.0, 0.69)]);
        assert_eq!(found.last(), Some(&(Bootstrap, 1 << 16)));
        let found = attempts(true, [(0.1, 0.0), (30.0, 0.0)]);
        assert_eq!(found[2..], [(Bootstrap, 1 << 14), (Twisted, 1024)]);
    }

    #[test]
    fn growth_ends_at_the_budget() {
        let found = attempts(false, [(1e9, 0.0), (1e6, 0.0)]);
        assert_eq!(found.last(), Some(&(Bootstrap, 1 << 16)));
    }
}
