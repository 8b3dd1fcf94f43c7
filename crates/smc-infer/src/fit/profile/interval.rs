//! Reads the interval off a finished profile.

use smc_core::{Error, Result};

use super::grid::Grid;
use super::outline::{CUTOFF, Node, OUTWARDS, Outline};
use super::result::{IntervalEnd, Profile, ProfilePoint};
use super::waves::{Design, Findings, Sample};
use crate::fit::likelihood::Likelihood;
use crate::fit::result::Fit;
use crate::warning::{HOPELESS_SD, Warning};

/// One in this many of the smoothed curve's nodes is reported.
const THINNING: usize = 8;
/// The points whose filters show the noise at some place.
const NEIGHBOURS: usize = 5;
/// A noisy filter's log-likelihood is too low. So the profile's fall is not believed where the filters are
/// noisy, and their variance is this many times that at the top.
const NOISIER: f64 = 4.0;

/// The profile's curve and its interval, on the unconstrained scale.
struct Reading {
    top: Node,
    cutoff: f64,
    /// They hold coordinates. One that is open at the limit of the search may yet be a bound.
    ends: [IntervalEnd; 2],
    curve: Vec<[f64; 2]>,
}

/// It adds the profile's warnings to those of the `fit`.
pub(super) fn profile(
    findings: &Findings,
    likelihood: &Likelihood,
    design: &Design,
    mut fit: Fit,
) -> Result<Profile> {
    let (unknowns, axis) = (&likelihood.unknowns, design.axis);
    let (outline, name) = (
        findings.outline(likelihood, design),
        &unknowns.each[axis].name,
    );
    let too_few = || {
        let reason =
            format!("the likelihood is zero at too many values of `{name}` to give a profile");
        Error::setting("profile", reason)
    };
    let grid = findings.grid.ok_or_else(too_few)?;
    let reading = match likelihood.runner.is_exact() {
        true => exact(&outline, &grid),
        false => {
            estimated(findings, design, &outline, &grid, &mut fit.warnings).ok_or_else(too_few)?
        }
    };
    let (value, bounds) = (
        |coordinate| unknowns.value(axis, coordinate),
        unknowns.each[axis].ends_by_coordinate(),
    );
    let mut ends = [0, 1].map(|side| match reading.ends[side] {
        IntervalEnd::Crossing(at) => IntervalEnd::Crossing(value(at)),
        IntervalEnd::Bound(at) => IntervalEnd::Bound(value(at)),
        IntervalEnd::Open(at)
            if OUTWARDS[side] * (at - outline.limits[side]) >= 0.0 && bounds[side].is_finite() =>
        {
            IntervalEnd::Bound(bounds[side])
        }
        IntervalEnd::Open(at) => IntervalEnd::Open(value(at)),
    });
    let mut curve = Vec::from_iter(
        reading
            .curve
            .iter()
            .map(|&[at, height]| [value(at), height]),
    );
    if bounds[0] > bounds[1] {
        ends.reverse();
        curve.reverse();
    }
    for end in ends {
        if let IntervalEnd::Bound(reached) | IntervalEnd::Open(reached) = end {
            fit.warnings.push(Warning::UnclosedInterval {
                name: name.clone(),
                reached,
                is_bound: matches!(end, IntervalEnd::Bound(_)),
            });
        }
    }
    let point = |sample: &Sample| ProfilePoint {
        value: sample.point.values[axis],
        log_likelihood: sample.height.value,
        log_likelihood_se: sample.height.error,
        estimate: sample.point.values.clone(),
    };
    let finite = findings
        .samples
        .iter()
        .filter(|sample| sample.height.value.is_finite());
    let mut points = Vec::from_iter(finite.map(point));
    points.sort_by(|a, b| a.value.total_cmp(&b.value));
    Ok(Profile {
        parameter: name.clone(),
        estimate: value(reading.top.coordinate),
        log_likelihood: reading.top.height,
        cutoff: reading.cutoff,
        ends,
        points,
        curve,
        fit,
    })
}

fn exact(outline: &Outline, grid: &Grid) -> Reading {
    let end = |side| match (
        outline.bracket(side, CUTOFF),
        outline.crossing(side, CUTOFF),
    ) {
        ((_, Some(outer)), Some(crossing)) if outer.height.is_finite() => {
            IntervalEnd::Crossing(crossing)
        }
        // The model fails just beyond it.
        ((inner, Some(_)), _) => IntervalEnd::Bound(inner.coordinate),
        ((inner, None), _) => IntervalEnd::Open(inner.coordinate),
    };
    let is_shown = |node: &&Node| {
        node.height.is_finite()
            && (grid.contains(node.coordinate) || outline.top.height - node.height < 2.0 * CUTOFF)
    };
    Reading {
        top: outline.top,
        cutoff: CUTOFF,
        ends: [0, 1].map(end),
        curve: outline
            .nodes
            .iter()
            .filter(is_shown)
            .map(|node| [node.coordinate, node.height])
            .collect(),
    }
}

fn estimated(
    findings: &Findings,
    design: &Design,
    outline: &Outline,
    grid: &Grid,
    warnings: &mut Vec<Warning>,
) -> Option<Reading> {
    let adjusted = findings.adjusted(design, grid)?;
    let (curve, cutoff) = (&adjusted.curve, adjusted.cutoff);
    let noise = |position: f64| {
        let distance =
            |sample: &Sample| (grid.position(sample.point.free[design.axis]) - position).abs();
        let mut nearest = Vec::from_iter(&findings.samples);
        nearest.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let mut variances = Vec::from_iter(
            nearest[..NEIGHBOURS]
                .iter()
                .map(|sample| sample.height.variance),
        );
        variances.sort_by(f64::total_cmp);
        variances[NEIGHBOURS / 2]
    };
    let ends = [0, 1].map(|side| match curve.crossing(side, cutoff) {
        Some(position) => {
            let variance = noise(position);
            let is_noisier = variance > NOISIER * noise(curve.top.coordinate);
            let is_hopeless = variance > HOPELESS_SD * HOPELESS_SD;
            let doubt = Warning::if_noisy(variance).filter(|_| is_noisier || is_hopeless);
            let end = if doubt.is_some() {
                IntervalEnd::Open
            } else {
                IntervalEnd::Crossing
            };
            let is_said = |warning: &Warning| matches!(warning, Warning::NoisyLikelihood { .. });
            if !warnings.iter().any(is_said) {
                warnings.extend(doubt);
            }
            end(grid.coordinate(position))
        }
        // Positions round, so the limit is told by its own.
        None if curve.limits[side] == grid.position(outline.limits[side]) => {
            IntervalEnd::Open(outline.limits[side])
        }
        None => IntervalEnd::Open(grid.coordinate(curve.limits[side])),
    });
    let shown = curve.nodes.iter().step_by(THINNING);
    Some(Reading {
        top: Node {
            coordinate: grid.coordinate(curve.top.coordinate),
            ..curve.top
        },
        cutoff,
        ends,
        curve: shown
            .map(|node| [grid.coordinate(node.coordinate), node.height])
            .collect(),
    })
}
