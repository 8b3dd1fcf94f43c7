//! Which estimates the data do not determine.

use smc_core::Result;
use smc_model::derive::Matrix;

use super::surface::{self, Fall, Height, StartSpread};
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
    let free = &best.free;
    let guesses = Vec::from_iter(axes.iter().map(|&k| (k, starts.scales[k])));
    let mut widths = vec![0.0; free.len()];
    let measured = surface::widths(likelihood, (free, height.value), &guesses, 1)?;
    (axes.iter().zip(measured)).for_each(|(&k, width)| widths[k] = width);
    let curvatures = curvatures(likelihood, free, &widths)?;

    // Each unit's own flat directions come first. What it leaves of the shared curvature is Schur's complement.
    let (fitted, mut shares) = (&likelihood.unknowns.fitted, vec![0.0; free.len()]);
    let moving = |is_specific: bool, unit: usize| {
        Vec::from_iter((0..fitted.len()).filter(|&i| {
            fitted[i].is_specific == is_specific && widths[fitted[i].axis_of(unit)] > 0.0
        }))
    };
    let shared = moving(false, 0);
    let (mut left, mut responses) = (Matrix::zeros(shared.len(), shared.len()), Vec::new());
    for (unit, curvature) in curvatures.iter().enumerate() {
        let own = moving(true, unit);
        let part = |rows: &[usize], columns: &[usize]| {
            Matrix::from_fn(rows.len(), columns.len(), |i, j| {
                curvature[(rows[i], columns[j])]
            })
        };
        let (values, vectors) = eigen(&part(&own, &own));
        let is_flat = |direction: usize| values[direction] < FLAT_CURVATURE;
        for (i, &place) in own.iter().enumerate() {
            let flat = (0..own.len()).filter(|&j| is_flat(j));
            shares[fitted[place].axis_of(unit)] =
                flat.map(|j| vectors[(i, j)] * vectors[(i, j)]).sum();
        }
        let scaled = Matrix::from_fn(own.len(), own.len(), |i, j| {
            if is_flat(j) {
                0.0
            } else {
                vectors[(i, j)] / values[j]
            }
        });
        let response = &(&scaled * &vectors.transposed()) * &part(&own, &shared);
        left = &left + &(&part(&shared, &shared) - &(&part(&shared, &own) * &response));
        responses.push((own, response));
    }
    let (values, vectors) = eigen(&left);
    for direction in (0..shared.len()).filter(|&direction| values[direction] < FLAT_CURVATURE) {
        let along = Matrix::from_fn(shared.len(), 1, |i, _| vectors[(i, direction)]);
        for (&place, step) in shared.iter().zip(along.entries()) {
            shares[fitted[place].axes.start] += step * step;
        }
        for (unit, (own, response)) in responses.iter().enumerate() {
            for (&place, step) in own.iter().zip((response * &along).entries()) {
                shares[fitted[place].axis_of(unit)] += step * step * responses.len() as f64;
            }
        }
    }
    let on_ridge = Vec::from_iter(axes.iter().copied().filter(|&k| shares[k] > LEAST_SHARE));
    let differs = |&k: &usize| {
        on_ridge.is_empty()
            && peers
                .iter()
                .any(|peer| (peer.free[k] - free[k]).abs() > widths[k])
    };
    Ok(Undetermined {
        between_peaks: axes.iter().copied().filter(differs).collect(),
        on_ridge,
    })
}

/// Each unit's second differences among the fitted parameters, with every coordinate in its width. One probe moves a
/// specific parameter in all the units.
fn curvatures(
    likelihood: &mut Likelihood,
    free: &[f64],
    widths: &[f64],
) -> Result<Vec<Matrix<f64>>> {
    let axes = Vec::from_iter(
        likelihood
            .unknowns
            .fitted
            .iter()
            .map(|fitted| fitted.axes.clone()),
    );
    let mut curvatures = vec![Matrix::zeros(axes.len(), axes.len()); likelihood.series.len()];
    for (i, j) in (0..axes.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let corner = |signs: [f64; 2]| {
            let mut free = free.to_vec();
            for (place, sign) in [i, j].into_iter().zip(signs) {
                axes[place]
                    .clone()
                    .for_each(|k| free[k] += sign * DIFFERENCE * widths[k]);
            }
            free
        };
        let corners = [[1.0, -1.0], [1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0]].map(corner);
        let found = surface::probe_units(likelihood, corners, 1)?;
        for (unit, curvature) in curvatures.iter_mut().enumerate() {
            let height = |corner: usize| found[corner][unit].value;
            let difference = (height(0) - height(1)) + (height(2) - height(3));
            // Beside values at which the model fails, the axes count as determined.
            let entry = match difference.is_finite() {
                true => difference / (4.0 * DIFFERENCE * DIFFERENCE),
                false => f64::from(i == j),
            };
            (curvature[(i, j)], curvature[(j, i)]) = (entry, entry);
        }
    }
    Ok(curvatures)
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
        [free[k] - far, free[k] + far, furthest.unwrap_or(free[k])].map(|to| (k, to))
    };
    let places = Vec::from_iter(axes.iter().flat_map(probes));
    // One filter clears most probes, and only the suspects get more.
    let mut found = surface::falls(likelihood, (free, height), &places, 1)?;
    let is_suspect = |&probe: &usize| match found[probe].value {
        fall if probe % 3 == 2 => fall > STEEP_FALL,
        fall => fall < STEEP_FALL,
    };
    let suspects = Vec::from_iter((0..places.len()).filter(is_suspect));
    let moves = Vec::from_iter(suspects.iter().map(|&probe| places[probe]));
    let closer = surface::falls(likelihood, (free, height), &moves, REPLICATES)?;
    (suspects.into_iter().zip(closer)).for_each(|(probe, fall)| found[probe] = fall);
    let is_allowed = |fall: &Fall| fall.value + fall.chance() < ALLOWED_FALL;
    let is_steep = |fall: Fall| fall.value > STEEP_FALL + fall.chance();
    // A ridge across the axes involves two of them at least.
    let is_oblique = found.chunks(3).filter(|probes| is_steep(probes[2])).count() > 1;
    let is_on_ridge =
        |probes: &[Fall]| probes[..2].iter().all(is_allowed) || is_oblique && is_steep(probes[2]);
    let on_ridge = axes
        .iter()
        .zip(found.chunks(3))
        .filter(|(_, probes)| is_on_ridge(probes));
    Ok(Undetermined {
        on_ridge: on_ridge.map(|(&k, _)| k).collect(),
        between_peaks: Vec::new(),
    })
}
