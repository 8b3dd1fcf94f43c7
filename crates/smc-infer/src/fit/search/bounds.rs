//! Which estimates lie on a bound. Nearness alone would not tell, since a sharp peak may be near the end of
//! a wide range.

use smc_core::Result;

use super::surface::{self, Height, StartSpread};
use crate::fit::likelihood::Likelihood;
use crate::fit::unknowns::Point;

/// IF2's estimate is near a bound if it is within this share of the way from there to the starts' median.
const NEAR_BOUND: f64 = 0.1;
/// The model may not run on the bound itself, so it is tried this much further out on the unconstrained
/// scale, which is a hundred times nearer.
const NEARER: f64 = 4.6;
/// The log-likelihood there may be lower by this and chance: if it is estimated, and if it is exact.
const SAME_HEIGHT: [f64; 2] = [0.1, 1e-6];
/// An exact likelihood must be lower by this at one of these distances inwards, or it is merely flat.
const SLOPE: f64 = 0.01;
const INWARDS: [f64; 4] = [4.0, 16.0, 64.0, 256.0];

/// For each unknown, the bound on which the `best` point lies.
pub(super) fn reached(
    likelihood: &mut Likelihood,
    (best, height): (&Point, Height),
    starts: &StartSpread,
    replicates: usize,
) -> Result<Vec<Option<f64>>> {
    let is_exact = likelihood.runner.is_exact();
    let bound_reached = |k: usize| {
        let (ends, value) = (
            likelihood.unknowns.each[k].ends_by_coordinate(),
            best.values[k],
        );
        let (bound, outwards) = match (value - ends[0]).abs() <= (value - ends[1]).abs() {
            true => (ends[0], -1.0),
            false => (ends[1], 1.0),
        };
        let median = likelihood.unknowns.value(k, starts.medians[k]);
        let is_near = (value - bound).abs() < NEAR_BOUND * (median - bound).abs();
        if bound.is_infinite() || !is_near && !is_exact {
            return Ok(None);
        }
        let moved =
            |distance: f64| surface::with(&best.free, k, best.free[k] + outwards * distance);
        let Ok(Some(_)) = likelihood.unknowns.at(moved(NEARER)) else {
            return Ok(Some(bound));
        };
        let there = surface::probe(likelihood, [moved(NEARER)], replicates)?[0];
        let allowed = SAME_HEIGHT[usize::from(is_exact)] + height.chance(there);
        // An exact likelihood that grows without limit ends where the numbers give out.
        let is_cliff = is_exact && is_near && !there.value.is_finite();
        let mut is_reached = height.value - there.value <= allowed || is_cliff;
        if is_reached && is_exact {
            let inside = surface::probe(likelihood, INWARDS.map(|distance| moved(-distance)), 1)?;
            let is_lower =
                |other: &Height| other.value.is_finite() && other.value < height.value - SLOPE;
            is_reached = inside.iter().any(is_lower);
        }
        Ok(is_reached.then_some(bound))
    };
    (0..best.free.len()).map(bound_reached).collect()
}
