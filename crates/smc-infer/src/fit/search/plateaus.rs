//! Towards a bound, a logarithm or a logit stops changing the likelihood. A search that begins far out there
//! would never learn that its peak has moved inside.

use smc_core::Result;

use super::surface;
use crate::fit::likelihood::Likelihood;
use crate::fit::unknowns::Point;

/// A plateau ends where the log-likelihood has fallen by this and a standard error.
const FALL: f64 = 0.25;
const REPLICATES: usize = 4;
/// The places that are tried are this far apart, or further if there would be more of them than `MOST_TRIES`.
const STRIDE: f64 = 1.0;
const MOST_TRIES: usize = 16;

/// The `starts`, with each shared coordinate that lies on a plateau brought in to the plateau's edge, towards
/// the `medians` of the first searches' starts.
pub(super) fn at_edges(
    likelihood: &mut Likelihood,
    starts: &[Point],
    medians: &[f64],
    held: Option<usize>,
) -> Result<Vec<Point>> {
    let mut moved = Vec::from_iter(starts.iter().map(|start| start.free.clone()));
    for (k, &median) in medians.iter().enumerate() {
        if Some(k) == held
            || likelihood.unknowns.owner(k).is_some()
            || !likelihood.unknowns.each[k].is_transformed()
        {
            continue;
        }
        for outwards in [-1.0, 1.0] {
            let reach = |free: &[f64]| outwards * (free[k] - median);
            // Of equals the first is taken, since later scouts are further from the peak.
            let points = starts.iter().rev().map(|start| &start.free[..]);
            let Some(furthest) = points.max_by(|a, b| reach(a).total_cmp(&reach(b))) else {
                continue;
            };
            if let Some(edge) = edge(likelihood, furthest, k, median, outwards)? {
                let is_beyond = |free: &&mut Vec<f64>| outwards * (free[k] - edge) > 0.0;
                (moved.iter_mut().filter(is_beyond)).for_each(|free| free[k] = edge);
            }
        }
    }
    let point = |(free, start): (Vec<f64>, &Point)| match likelihood.unknowns.at(free) {
        Ok(Some(point)) => point,
        _ => start.clone(),
    };
    Ok(moved.into_iter().zip(starts).map(point).collect())
}

/// How far the k-th coordinate can go in towards the `median` before the likelihood falls, if it can go at all.
fn edge(
    likelihood: &mut Likelihood,
    free: &[f64],
    k: usize,
    median: f64,
    outwards: f64,
) -> Result<Option<f64>> {
    let reach = outwards * (free[k] - median);
    if reach < 2.0 * STRIDE {
        return Ok(None);
    }
    let count = ((reach / STRIDE) as usize).min(MOST_TRIES);
    let place = |step: usize| free[k] + (median - free[k]) * step as f64 / count as f64;
    let places = (0..=count).map(|step| surface::with(free, k, place(step)));
    let heights = surface::probe(likelihood, places, REPLICATES)?;
    let is_level = |&step: &usize| {
        let (out, there) = (heights[0], heights[step]);
        out.value - there.value <= FALL + out.error_of_difference(there)
    };
    Ok((1..=count).take_while(is_level).last().map(place))
}
