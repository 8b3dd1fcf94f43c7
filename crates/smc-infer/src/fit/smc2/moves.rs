//! When SMC²'s moves have gone on long enough.

use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use super::particles::ParameterParticles;

/// Between rows they go on until this share of the members has moved, or there have been this many.
const MOVED_ENOUGH: f64 = 0.9;
const MOST_MOVES: usize = 20;
/// After the last row their number doubles from the first of these, while the cloud still drifts.
const CLOSING_MOVES: [usize; 2] = [8, 64];
/// A larger drift than this, in standard errors, is no accident.
const CHANCE: f64 = 3.0;

/// The moves since the last resampling.
pub(super) struct Moves {
    has_moved: Vec<bool>,
    count: usize,
    /// For the moves after the last row: the cloud when it was last compared.
    compared: Option<ParameterParticles>,
}

stored_as!(Moves => schema::fit::Moves { has_moved, count, compared });

impl Moves {
    pub fn new(members: usize, closing_from: Option<ParameterParticles>) -> Self {
        Self {
            has_moved: vec![false; members],
            count: 0,
            compared: closing_from,
        }
    }

    /// Counts one move, and says whether to make another.
    pub fn go_on(&mut self, accepted: &[bool], cloud: &ParameterParticles) -> bool {
        self.count += 1;
        self.has_moved
            .iter_mut()
            .zip(accepted)
            .for_each(|(ever, now)| *ever |= now);
        match &mut self.compared {
            None => share(&self.has_moved) < MOVED_ENOUGH && self.count < MOST_MOVES,
            Some(_) if self.count < CLOSING_MOVES[0] || !self.count.is_power_of_two() => true,
            Some(compared) => {
                let drift = cloud.drift_from(&std::mem::replace(compared, cloud.clone()));
                drift > CHANCE && self.count < CLOSING_MOVES[1]
            }
        }
    }
}

pub(super) fn share(flags: &[bool]) -> f64 {
    flags.iter().filter(|&&flag| flag).count() as f64 / flags.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fit::unknowns::Point;

    const MEMBERS: usize = 200;

    /// Evenly spread, with an sd of 1.
    fn cloud(centre: f64) -> ParameterParticles {
        let point = |k| Point {
            free: vec![centre + 12f64.sqrt() * ((k as f64 + 0.5) / MEMBERS as f64 - 0.5)],
            values: Vec::new(),
            parameters: Vec::new(),
            log_prior: 0.0,
            log_jacobian: 0.0,
        };
        ParameterParticles::new((0..MEMBERS).map(point).collect())
    }

    #[test]
    fn the_closing_moves_go_on_while_the_cloud_drifts() {
        assert!((cloud(0.2).drift_from(&cloud(0.0)) - 2.0).abs() < 1e-3);
        let count = |centre: fn(f64) -> f64| {
            let mut moves = Moves::new(MEMBERS, Some(cloud(0.0)));
            (1..).find(|&k| !moves.go_on(&[true; MEMBERS], &cloud(centre(f64::from(k)))))
        };
        assert_eq!(count(|_| 0.2), Some(8));
        assert_eq!(count(|_| 1.0), Some(16));
        assert_eq!(count(|k| k), Some(64));
    }
}
