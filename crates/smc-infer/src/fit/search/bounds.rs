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

/// A coordinate that may lie on this bound.
struct Suspect {
    k: usize,
    bound: f64,
    outwards: f64,
    is_near: bool,
}

/// For each unknown, the bound on which the `best` point lies.
pub(super) fn reached(
    likelihood: &mut Likelihood,
    (best, height): (&Point, Height),
    starts: &StartSpread,
    replicates: usize,
) -> Result<Vec<Option<f64>>> {
    let (is_exact, unknowns) = (likelihood.runner.is_exact(), &likelihood.unknowns);
    let nearer_bound = |k: usize| {
        let (ends, value) = (unknowns.each[k].ends_by_coordinate(), best.values[k]);
        let (bound, outwards) = match (value - ends[0]).abs() <= (value - ends[1]).abs() {
            true => (ends[0], -1.0),
            false => (ends[1], 1.0),
        };
        let is_near = (value - bound).abs()
            < NEAR_BOUND * (unknowns.value(k, starts.medians[k]) - bound).abs();
        (bound.is_finite() && (is_near || is_exact)).then_some(Suspect {
            k,
            bound,
            outwards,
            is_near,
        })
    };
    let suspects = Vec::from_iter((0..best.free.len()).filter_map(nearer_bound));
    let moved = |suspect: &Suspect, distance: f64| {
        (
            suspect.k,
            best.free[suspect.k] + suspect.outwards * distance,
        )
    };
    let outwards = Vec::from_iter(suspects.iter().map(|suspect| moved(suspect, NEARER)));
    let are_held = Vec::from_iter(
        outwards
            .iter()
            .map(|&(k, coordinate)| unknowns.holds(k, coordinate)),
    );
    let outside = surface::falls(likelihood, (&best.free, height), &outwards, replicates)?;

    let (mut reached, mut level) = (vec![None; best.free.len()], Vec::new());
    for ((suspect, fall), is_held) in suspects.iter().zip(outside).zip(are_held) {
        // An exact likelihood that grows without limit ends where the numbers give out.
        let is_cliff = is_exact && suspect.is_near && !fall.value.is_finite();
        let is_level = fall.value <= SAME_HEIGHT[usize::from(is_exact)] + fall.chance() || is_cliff;
        match is_held {
            true if is_exact => level.extend(is_level.then_some(suspect)),
            _ => reached[suspect.k] = (is_level || !is_held).then_some(suspect.bound),
        }
    }
    let inwards = level
        .iter()
        .flat_map(|suspect| INWARDS.map(|distance| moved(suspect, -distance)));
    let inside = surface::falls(
        likelihood,
        (&best.free, height),
        &Vec::from_iter(inwards),
        1,
    )?;
    for (suspect, falls) in level.iter().zip(inside.chunks(INWARDS.len())) {
        reached[suspect.k] = (falls
            .iter()
            .any(|fall| fall.value.is_finite() && fall.value > SLOPE))
        .then_some(suspect.bound);
    }
    Ok(reached)
}
