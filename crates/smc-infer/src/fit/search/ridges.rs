//! Which estimates the data do not determine.

use smc_core::Result;
use smc_model::derive::Matrix;

use super::surface::{self, Height, StartSpread};
use crate::eigen::eigen;
use crate::fit::likelihood::Likelihood;
use crate::fit::unknowns::Point;

/// The step of a second difference, in widths.
const DIFFERENCE: f64 = 3e-3;
/// A direction is a ridge if its curvature, with each axis in its width, is below this.
const FLAT_CURVATURE: f64 = 1e-5;
/// An axis changes along a ridge if it has this much of the direction's squared length.
const LEAST_SHARE: f64 = 1e-3;
/// IF2's searches lie along a ridge if one coordinate of an equally high end, alone, costs this much.
const STEEP_FALL: f64 = 8.0;
/// A coordinate is flat if the data clearly allow it this far on both sides: a logarithm or a logit, and
/// any other as a multiple of its size.
const FAR: [f64; 2] = [3.0, 1000.0];
const ALLOWED_FALL: f64 = 1.92;
const REPLICATES: usize = 4;

/// The unknowns that change along a ridge, and those in which an equally high peak differs.
#[derive(Default)]
pub(super) struct Undetermined {
    pub on_ridge: Vec<usize>,
    pub between_peaks: Vec<usize>,
}

/// Of an exact likelihood, from its Hessian along the `axes` at the best point. Its `peers` are as high.
pub(super) fn by_curvature(
    likelihood: &mut Likelihood,
    (best, height): (&Point, Height),
    peers: &[&Point],
    axes: &[usize],
    starts: &StartSpread,
) -> Result<Undetermined> {
    let (free, size) = (&best.free, axes.len());
    let guesses = Vec::from_iter(axes.iter().map(|&k| (k, starts.scales[k])));
    let widths = surface::widths(likelihood, (free, height.value), &guesses, 1)?;
    let mut curvature = Matrix::zeros(size, size);
    for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let corner = |signs: [f64; 2]| {
            let mut free = free.clone();
            for (axis, sign) in [i, j].into_iter().zip(signs) {
                free[axes[axis]] += sign * DIFFERENCE * widths[axis];
            }
            free
        };
        let corners = [[1.0, -1.0], [1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0]].map(corner);
        let found = surface::probe(likelihood, corners, 1)?;
        let difference = (found[0].value - found[1].value) + (found[2].value - found[3].value);
        // Beside values at which the model fails, the axes count as determined.
        let entry = match difference.is_finite() {
            true => difference / (4.0 * DIFFERENCE * DIFFERENCE),
            false => f64::from(i == j),
        };
        (curvature[(i, j)], curvature[(j, i)]) = (entry, entry);
    }
    let (values, vectors) = eigen(&curvature);
    let flat = Vec::from_iter((0..size).filter(|&direction| values[direction] < FLAT_CURVATURE));
    let share = |axis: usize| {
        flat.iter()
            .map(|&j| vectors[(axis, j)] * vectors[(axis, j)])
            .sum::<f64>()
    };
    let differs = |&axis: &usize| {
        let k = axes[axis];
        flat.is_empty()
            && peers
                .iter()
                .any(|peer| (peer.free[k] - free[k]).abs() > widths[axis])
    };
    Ok(Undetermined {
        on_ridge: (0..size)
            .filter(|&axis| share(axis) > LEAST_SHARE)
            .map(|axis| axes[axis])
            .collect(),
        between_peaks: (0..size).filter(differs).map(|axis| axes[axis]).collect(),
    })
}

/// Of an estimated likelihood, whose curvature is lost in its noise: from how far apart the `peers` ended,
/// and from the likelihood far out along each of the `axes`.
pub(super) fn by_scatter(
    likelihood: &mut Likelihood,
    (best, height): (&Point, Height),
    peers: &[&Point],
    axes: &[usize],
    starts: &StartSpread,
) -> Result<Undetermined> {
    let free = &best.free;
    let probes = |&k: &usize| {
        let far = match likelihood.unknowns.each[k].is_transformed() {
            true => FAR[0],
            false => FAR[1] * starts.scales[k].max(free[k].abs()),
        };
        let distance = |coordinate: &f64| (coordinate - free[k]).abs();
        let of_peers = peers.iter().map(|peer| peer.free[k]);
        let furthest = of_peers.max_by(|a, b| distance(a).total_cmp(&distance(b)));
        [free[k] - far, free[k] + far, furthest.unwrap_or(free[k])]
            .map(|to| surface::with(free, k, to))
    };
    let places = Vec::from_iter(axes.iter().flat_map(probes));
    // One filter clears most probes, and only the suspects get more.
    let mut found = surface::probe(likelihood, places.iter().cloned(), 1)?;
    let is_suspect = |&probe: &usize| match height.value - found[probe].value {
        fall if probe % 3 == 2 => fall > STEEP_FALL,
        fall => fall < STEEP_FALL,
    };
    let suspects = Vec::from_iter((0..places.len()).filter(is_suspect));
    let closer = surface::probe(
        likelihood,
        suspects.iter().map(|&probe| places[probe].clone()),
        REPLICATES,
    )?;
    (suspects.into_iter().zip(closer)).for_each(|(probe, height)| found[probe] = height);
    let is_allowed =
        |there: &Height| height.value - there.value + height.chance(*there) < ALLOWED_FALL;
    let is_steep = |there: Height| height.value - there.value > STEEP_FALL + height.chance(there);
    // A ridge across the axes involves two of them at least.
    let is_oblique = found.chunks(3).filter(|probes| is_steep(probes[2])).count() > 1;
    let is_on_ridge =
        |probes: &[Height]| probes[..2].iter().all(is_allowed) || is_oblique && is_steep(probes[2]);
    let on_ridge = axes
        .iter()
        .zip(found.chunks(3))
        .filter(|(_, probes)| is_on_ridge(probes));
    Ok(Undetermined {
        on_ridge: on_ridge.map(|(&k, _)| k).collect(),
        between_peaks: Vec::new(),
    })
}
