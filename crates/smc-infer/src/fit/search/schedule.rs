//! One search of IF2: where it is, and the size of its random steps, pass by pass.

use smc_core::backend::Moments;
use smc_core::math::{ln, pow};
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use crate::fit::unknowns::Point;

/// In this share of a round's passes, the steps follow the particles' spread, which settles at the width of
/// the likelihood's peak. In the rest they shrink steadily, by this factor at least.
const SEARCHING: f64 = 0.4;
const COOLING: f64 = 0.03;
/// The spread is taken about an anchor, which goes this share of the way to the centre at each pass. About
/// the centre itself, a swarm with few ancestors would shrink its steps until it froze.
const ANCHOR_PACE: f64 = 0.25;
/// One pass shows the spread only roughly, so it has this weight in the steps' variance.
const SPREAD_PACE: f64 = 0.4;
/// However narrow its box, a coordinate that has a unit may take steps of this share of its size.
const SHARE_OF_SIZE: f64 = 0.1;
/// The weight of the last pass in a running average of the steps' growth. Steps that the data do not hold
/// back grow by 0.35 a pass or more, on the logarithmic scale.
const GROWTH_PACE: f64 = 0.15;
const UNSETTLED: f64 = 0.18;

#[derive(Clone)]
pub(super) struct Search {
    /// The particles' mean, after the last pass that lived.
    pub centre: Point,
    /// Its coordinates when the round began.
    pub start: Vec<f64>,
    anchor: Vec<f64>,
    /// The mean of its centres since the steps began to cool.
    pub average: Vec<f64>,
    /// For each coordinate, the sd of the sum of a pass's steps. It is 0 for one that is held.
    pub random_walk_sd: Vec<f64>,
    /// What that was before it began to cool.
    pub warm_sd: Vec<f64>,
    /// A running average of the logarithm of its growth until then.
    growth: Vec<f64>,
    /// Whether the particles must start afresh from the centre.
    pub is_lost: bool,
}

stored_as!(Search => schema::fit::Search { centre, start, anchor, average, random_walk_sd: reach, warm_sd, growth, is_lost });

/// How many of a round's passes come before the cooling.
pub(super) fn searching_passes(passes: usize) -> usize {
    (SEARCHING * passes as f64).ceil() as usize
}

impl Search {
    pub fn new(centre: Point, random_walk_sd: Vec<f64>) -> Self {
        Self {
            start: centre.free.clone(),
            anchor: centre.free.clone(),
            average: centre.free.clone(),
            warm_sd: random_walk_sd.clone(),
            growth: vec![0.0; random_walk_sd.len()],
            is_lost: true,
            centre,
            random_walk_sd,
        }
    }

    /// Before the round's first pass. The steps are then at most `sd` in each coordinate that moves.
    pub fn move_to(&mut self, centre: Point, sd: f64) {
        for k in (0..self.start.len()).filter(|&k| centre.free[k] != self.start[k]) {
            self.random_walk_sd[k] = self.random_walk_sd[k].min(sd);
        }
        (self.anchor, self.centre) = (centre.free.clone(), centre);
    }

    /// Fills in what 0.1.0 did not save.
    pub fn complete(&mut self) {
        if self.anchor.is_empty() {
            (self.start, self.average) = (self.centre.free.clone(), self.centre.free.clone());
            (self.anchor, self.warm_sd) = (self.centre.free.clone(), self.random_walk_sd.clone());
        }
    }

    pub fn is_settled(&self) -> Vec<bool> {
        self.growth
            .iter()
            .map(|&growth| growth <= UNSETTLED)
            .collect()
    }

    /// Sets the k-th coordinate's steps from the particles' `moments` after a pass, if they lived. They grow
    /// no further than `widest` but, if the coordinate `has_unit`, as its travel or its size calls for.
    pub fn adapt(&mut self, k: usize, moments: Option<Moments>, widest: f64, has_unit: bool) {
        let sd = self.random_walk_sd[k];
        let mut next = 0.7 * sd;
        if let Some(moments) = moments {
            // A steep slope leaves few particles alive, so only their travel shows it.
            let (travel, lead) = (
                moments.mean - self.centre.free[k],
                moments.mean - self.anchor[k],
            );
            let spread = ((1.0 - SPREAD_PACE) * sd * sd
                + SPREAD_PACE * (moments.variance + lead * lead))
                .sqrt();
            let called_for = (0.5 * travel.abs()).max(SHARE_OF_SIZE * moments.mean.abs());
            let widest = widest.max(if has_unit { called_for } else { 0.0 });
            next = spread.min(widest).clamp(next, 2.0 * sd);
            self.anchor[k] += ANCHOR_PACE * lead;
        }
        self.growth[k] += GROWTH_PACE * (ln(next / sd) - self.growth[k]);
        (self.random_walk_sd[k], self.warm_sd[k]) = (next, next);
    }

    /// Takes the centre into the average, which is then of this many centres.
    pub fn add_to_average(&mut self, count: usize) {
        for (average, centre) in self.average.iter_mut().zip(&self.centre.free) {
            *average += (centre - *average) / count as f64;
        }
    }

    /// Shrinks the k-th coordinate's steps after one of this many cooling `passes`, so that they end no
    /// larger than `coldest`.
    pub fn cool(&mut self, k: usize, passes: usize, coldest: f64) {
        let factor = COOLING.min(coldest / self.warm_sd[k]);
        self.random_walk_sd[k] *= pow(factor, 1.0 / passes as f64);
    }
}
