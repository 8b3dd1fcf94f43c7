//! When SMC²'s moves have gone on long enough.

use super::cloud::Cloud;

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
    /// For those after the last row: the cloud when it was last compared.
    compared: Option<Cloud>,
}

impl Moves {
    pub fn new(members: usize, closing_from: Option<Cloud>) -> Self {
        Self {
            has_moved: vec![false; members],
            count: 0,
            compared: closing_from,
        }
    }

    /// Counts one move, and says whether to make another.
    pub fn go_on(&mut self, accepted: &[bool], cloud: &Cloud) -> bool {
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
