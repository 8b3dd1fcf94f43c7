//! What a profile has found, and the wave of searches that it runs next.

use smc_core::{Error, Result};
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use super::adjusted::AdjustedProfile;
use super::grid::Grid;
use super::outline::{Node, OUTWARDS, Outline, REACH};
use crate::fit::likelihood::Likelihood;
use crate::fit::search::SearchEnd;
use crate::fit::search::surface::{self, Effort, Height, StartSpread};
use crate::fit::unknowns::Point;

/// Each pair is for an estimated likelihood, and for an exact one.
const MOST_WAVES: [usize; 2] = [8, 200];
/// The search for the maximum is restarted this often from a point that is higher by this and chance.
const MOST_RESTARTS: [usize; 2] = [1, 8];
const HIGHER: [f64; 2] = [1.0, 1e-6];
/// A logarithm or a logit is followed this far beyond both the maximum and the starts.
const FURTHEST_TRANSFORMED: [f64; 2] = [12.0, 24.0];
/// Any other coordinate is followed for this many widths.
const FURTHEST: f64 = 1e5;
const MOST_WIDENINGS: usize = 3;

/// A point of the profile.
#[derive(Clone)]
pub(super) struct Sample {
    pub point: Point,
    pub height: Height,
    tries: usize,
}

stored_as!(Sample => schema::fit::ProfileSample { point, height, tries });

#[derive(Default)]
pub(super) struct Findings {
    /// Of the searches that held nothing.
    pub ends: Vec<SearchEnd>,
    /// The best of those, and the sd of its steps.
    pub summit: Option<Sample>,
    pub step_sd: Vec<f64>,
    width: f64,
    pub samples: Vec<Sample>,
    pub grid: Option<Grid>,
    waves: usize,
    restarts: usize,
    widenings: usize,
    /// Whether the wave under way holds the parameter.
    pub is_held: bool,
    pub is_done: bool,
    /// The steps of the waves that are over.
    pub steps: usize,
}

stored_as!(Findings => schema::fit::Profile {
    ends, summit, step_sd, width, samples, grid, waves, restarts, widenings, is_held, is_done, steps
});

/// What stays the same throughout a profile.
pub(super) struct Design {
    /// The profiled parameter's place among the unknowns.
    pub axis: usize,
    /// The points of a grid.
    pub points: usize,
    pub effort: Effort,
    pub starts: StartSpread,
}

impl Findings {
    /// Takes in the ends of a wave.
    pub fn record(
        &mut self,
        likelihood: &mut Likelihood,
        design: &Design,
        ends: Vec<SearchEnd>,
    ) -> Result<()> {
        if self.is_held {
            return self.record_held(
                likelihood,
                design,
                ends.into_iter().map(|end| end.point).collect(),
            );
        }
        self.ends.extend(ends);
        let points = Vec::from_iter(self.ends.iter().map(|end| &end.point));
        let best = &self.ends[surface::ranked(likelihood, &points, design.effort)?
            .0
            .overall[0]];
        let height = surface::heights(likelihood, &[&best.point], design.effort.fine)?[0];
        if !height.value.is_finite() {
            let reason = "every filter collapsed where the searches ended; use more";
            return Err(Error::setting("number of particles", reason));
        }
        let axis = [(design.axis, design.starts.scales[design.axis])];
        self.width = surface::widths(
            likelihood,
            (&best.point.free, height.value),
            &axis,
            design.effort.rough,
        )?[0];
        self.step_sd = best.step_sd.clone();
        self.summit = Some(Sample {
            point: best.point.clone(),
            height,
            tries: 1,
        });
        Ok(())
    }

    /// Takes in the ends of searches that held the parameter.
    pub fn record_held(
        &mut self,
        likelihood: &mut Likelihood,
        design: &Design,
        ends: Vec<Point>,
    ) -> Result<()> {
        let (points, axis) = (Vec::from_iter(&ends), design.axis);
        let replicates = design.effort.rough.max(2);
        let heights =
            likelihood.probing(|likelihood| surface::heights(likelihood, &points, replicates))?;
        for (point, height) in ends.into_iter().zip(heights) {
            let is_there = |sample: &&mut Sample| sample.point.free[axis] == point.free[axis];
            match self.samples.iter_mut().find(is_there) {
                None => self.samples.push(Sample {
                    point,
                    height,
                    tries: 1,
                }),
                Some(sample) => {
                    sample.tries += 1;
                    if height.value > sample.height.value {
                        (sample.point, sample.height) = (point, height);
                    }
                }
            }
        }
        Ok(())
    }

    /// The starts of the next wave, if one is needed.
    pub fn next_wave(
        &mut self,
        likelihood: &mut Likelihood,
        design: &Design,
    ) -> Result<Option<Vec<Point>>> {
        let exact = usize::from(likelihood.runner.is_exact());
        let summit = self.summit().height;
        let highest =
            (self.samples.iter()).max_by(|a, b| a.height.value.total_cmp(&b.height.value));
        let is_higher = |sample: &&Sample| {
            sample.height.value - summit.value > HIGHER[exact] + summit.chance(sample.height)
        };
        if let Some(higher) = highest.filter(is_higher)
            && self.restarts < MOST_RESTARTS[exact]
        {
            (self.restarts, self.is_held) = (self.restarts + 1, false);
            return Ok(Some(vec![higher.point.clone()]));
        }
        let coordinates = self.next_coordinates(likelihood, design);
        (self.waves, self.is_held) = (self.waves + 1, true);
        let starts = coordinates
            .into_iter()
            .map(|coordinate| self.start_at(likelihood, design, coordinate));
        let starts: Vec<Point> = starts
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?;
        Ok((!starts.is_empty()).then_some(starts))
    }

    fn next_coordinates(&mut self, likelihood: &Likelihood, design: &Design) -> Vec<f64> {
        let (outline, is_exact) = (
            self.outline(likelihood, design),
            likelihood.runner.is_exact(),
        );
        let may_go_on = self.waves < MOST_WAVES[usize::from(is_exact)];
        let mut scouts = outline.scouts();
        if is_exact && self.waves == 0 {
            // Another peak may rise above the cut-off beyond a valley.
            let is_high = |end: &&SearchEnd| {
                (end.trace.log_likelihoods.last())
                    .is_some_and(|height| outline.top.height - height < REACH)
            };
            for end in self.ends.iter().filter(is_high) {
                let coordinate = end.point.free[design.axis];
                let is_apart = |other: &f64| (coordinate - other).abs() > self.width / 10.0;
                if is_apart(&outline.top.coordinate) && scouts.iter().all(is_apart) {
                    scouts.push(coordinate);
                }
            }
        }
        match self.grid {
            _ if may_go_on && !scouts.is_empty() && (is_exact || self.grid.is_none()) => scouts,
            None => self
                .grid
                .insert(Grid::over(&outline))
                .coordinates(design.points),
            Some(_) if is_exact && may_go_on => outline.refinements(),
            Some(grid) if !is_exact && self.widenings < MOST_WIDENINGS => {
                let is_short = self.adjusted(design, &grid).map_or([false; 2], |adjusted| {
                    [0, 1].map(|side| adjusted.curve.crossing(side, adjusted.cutoff).is_none())
                });
                self.widenings += 1;
                let wider = grid.widened(&outline, is_short);
                wider.map_or(Vec::new(), |wider| {
                    self.grid.insert(wider).coordinates(design.points)
                })
            }
            Some(_) => Vec::new(),
        }
    }

    /// The likeliest of some guesses at where the other parameters are best, given this coordinate.
    fn start_at(
        &self,
        likelihood: &mut Likelihood,
        design: &Design,
        coordinate: f64,
    ) -> Result<Option<Point>> {
        let (axis, summit) = (design.axis, self.summit());
        let is_high = |sample: &&Sample| summit.height.value - sample.height.value < 2.0 * REACH;
        let high = self.samples.iter().filter(is_high).chain([summit]);
        let mut known = Vec::from_iter(high.map(|sample| &sample.point.free));
        let distance = |free: &Vec<f64>| (free[axis] - coordinate).abs();
        known.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let nearest = known[0];
        let mut guesses = vec![nearest.clone(), summit.point.free.clone()];
        // A straight line follows a ridge. Its second point must be far enough away to give a slope.
        let is_apart =
            |free: &&&Vec<f64>| (free[axis] - nearest[axis]).abs() > distance(nearest) / 100.0;
        for other in known
            .iter()
            .find(is_apart)
            .into_iter()
            .chain(known.last().filter(is_apart))
        {
            let share = (coordinate - nearest[axis]) / (other[axis] - nearest[axis]);
            guesses.push(
                nearest
                    .iter()
                    .zip(*other)
                    .map(|(a, b)| a + share * (b - a))
                    .collect(),
            );
        }
        if likelihood.runner.is_exact() {
            guesses.extend(self.ends.iter().map(|end| end.point.free.clone()));
        }
        guesses
            .iter_mut()
            .for_each(|guess| guess[axis] = coordinate);
        guesses.dedup();
        let heights = surface::probe(likelihood, guesses.iter().cloned(), 1)?;
        let better = |best: usize, k: usize| {
            if heights[k].value > heights[best].value {
                k
            } else {
                best
            }
        };
        let best = (0..guesses.len()).fold(0, better);
        Ok(likelihood
            .unknowns
            .at(guesses.swap_remove(best))
            .ok()
            .flatten())
    }

    pub fn summit(&self) -> &Sample {
        self.summit.as_ref().expect("the first wave finds it")
    }

    pub fn outline(&self, likelihood: &Likelihood, design: &Design) -> Outline {
        let (axis, free) = (design.axis, &self.summit().point.free);
        let limit = |outwards: f64| {
            let mut distance = match likelihood.unknowns.each[axis].is_transformed() {
                true => {
                    let to_starts = outwards * (design.starts.medians[axis] - free[axis]);
                    to_starts.max(0.0)
                        + FURTHEST_TRANSFORMED[usize::from(likelihood.runner.is_exact())]
                }
                false => FURTHEST * self.width,
            };
            let is_held = |distance: f64| {
                let there = surface::with(free, axis, free[axis] + outwards * distance);
                matches!(likelihood.unknowns.at(there), Ok(Some(_)))
            };
            while distance > 0.0 && !is_held(distance) {
                distance = (0.9 * distance - 1e-3 * self.width).max(0.0);
            }
            free[axis] + outwards * distance
        };
        let node = |sample: &Sample| Node {
            coordinate: sample.point.free[axis],
            height: sample.height.value,
            tries: sample.tries,
        };
        let nodes = [self.summit()].into_iter().chain(&self.samples).map(node);
        Outline::new(nodes.collect(), self.width, OUTWARDS.map(limit))
    }

    /// The smoothed profile of an estimated likelihood.
    pub fn adjusted(&self, design: &Design, grid: &Grid) -> Option<AdjustedProfile> {
        let point = |sample: &Sample| {
            let (coordinate, height) = (sample.point.free[design.axis], sample.height.value);
            (grid.contains(coordinate) && height.is_finite())
                .then(|| [grid.position(coordinate), height])
        };
        AdjustedProfile::of(self.samples.iter().filter_map(point).collect())
    }
}
