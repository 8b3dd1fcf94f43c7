//! The range that a profile covers, and the scale on which its points are evenly spaced and smoothed.

use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use super::outline::{OUTWARDS, Outline, REACH};

/// A range that proves too short is stretched from the top by this factor.
const WIDENING: f64 = 2.0;

/// A coordinate's *position* is x / (1 + bend |x|), where x is its distance from the origin in lengths. The
/// bend is 1 if the profile levels off on some side, whose long tail then takes few points, and otherwise 0.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    origin: f64,
    length: f64,
    bend: f64,
    /// The first and the last coordinate.
    pub range: [f64; 2],
}

stored_as!(Grid => schema::fit::ProfileGrid { origin, length, bend, range });

impl Grid {
    pub fn over(outline: &Outline) -> Self {
        let crossings = [0, 1].map(|side| outline.crossing(side, REACH));
        let shoulders = [0, 1].map(|side| outline.crossing(side, 1.0));
        let range = [0, 1].map(|side| crossings[side].unwrap_or(outline.limits[side]));
        let (origin, length, bend) = match crossings {
            [Some(low), Some(high)] => (low, high - low, 0.0),
            [Some(foot), None] => (foot, 3.0 * (shoulders[0].unwrap_or(foot) - foot), 1.0),
            [None, Some(foot)] => (foot, 3.0 * (foot - shoulders[1].unwrap_or(foot)), 1.0),
            [None, None] => {
                let origin = shoulders[0]
                    .or(shoulders[1])
                    .unwrap_or(outline.top.coordinate);
                (origin, 2.0 * outline.width, 1.0)
            }
        };
        Self {
            length: length.max(outline.width / 10.0),
            origin,
            bend,
            range,
        }
    }

    /// The grid with these sides further out, unless they are all at their limits.
    pub fn widened(mut self, outline: &Outline, is_short: [bool; 2]) -> Option<Self> {
        let (before, centre) = (self.range, outline.top.coordinate);
        for side in (0..2).filter(|&side| is_short[side]) {
            let least = (before[1] - before[0]) / 4.0;
            let stretch = (WIDENING - 1.0) * (before[side] - centre).abs().max(least);
            // From a top far out on a plateau, that would go so far down that the smoother bends.
            let extra = (outline.bracket(side, REACH).1)
                .map(|low| OUTWARDS[side] * (low.coordinate - before[side]))
                .filter(|&to_low| to_low > 0.0)
                .map_or(stretch, |to_low| stretch.min(to_low));
            self.range[side] = outline.within_limits(before[side] + OUTWARDS[side] * extra);
        }
        (self.range != before).then_some(self)
    }

    pub fn contains(&self, coordinate: f64) -> bool {
        (self.range[0]..=self.range[1]).contains(&coordinate)
    }

    pub fn position(&self, coordinate: f64) -> f64 {
        let x = (coordinate - self.origin) / self.length;
        x / (1.0 + self.bend * x.abs())
    }

    pub fn coordinate(&self, position: f64) -> f64 {
        let x = position / (1.0 - self.bend * position.abs());
        (self.origin + self.length * x)
            .max(self.range[0])
            .min(self.range[1])
    }

    /// This many coordinates, at even positions from end to end.
    pub fn coordinates(&self, count: usize) -> Vec<f64> {
        let [first, last] = self.range.map(|end| self.position(end));
        let at = |k: usize| self.coordinate(first + (last - first) * k as f64 / (count - 1) as f64);
        let inner = (1..count - 1).map(at);
        [self.range[0]]
            .into_iter()
            .chain(inner)
            .chain([self.range[1]])
            .collect()
    }
}
