//! The picture of a profile likelihood, with its interval.

use std::iter;

use smc::{IntervalEnd, Profile};

use super::panels::grid;
use super::scale::Ticks;
use super::{Axis, BLUE, GREY, Mark, ORANGE, Panel, Picture};

/// A positive parameter whose curve spans more than this ratio upwards of its estimate gets a log scale.
const WIDEST_RATIO: f64 = 100.0;
/// Points that lie further than this below the curve are left out.
const DEEPEST: f64 = 10.0;
pub const KEY: &str = "upright lines are the ends of the 95% interval";

pub fn of_profile(profile: &Profile) -> Picture<'_> {
    let (curve, level) = (&profile.curve, profile.log_likelihood - profile.cutoff);
    let ([first, _], [last, _]) = (curve[0], curve[curve.len() - 1]);
    let is_skewed = matches!(profile.ends[0], IntervalEnd::Crossing(_))
        && last > WIDEST_RATIO * profile.estimate;
    let is_logarithmic = first > 0.0 && (is_skewed || profile.interval()[1].is_infinite());
    let x = |value: f64| if is_logarithmic { value.log10() } else { value };
    let floor = curve.iter().map(|point| point[1]).fold(level, f64::min) - DEEPEST;
    let covered = profile
        .points
        .iter()
        .filter(|point| (first..=last).contains(&point.value));
    let (dots, low): (Vec<_>, Vec<_>) = (covered
        .map(|point| [x(point.value), point.log_likelihood]))
    .partition(|dot| dot[1] >= floor);
    let mut layers = vec![
        Mark::Dots(dots).layer(GREY, "searches"),
        Mark::Line(
            curve
                .iter()
                .map(|&[value, height]| [x(value), height])
                .collect(),
        )
        .layer(BLUE, "profile"),
        Mark::Trace(vec![[x(first), level], [x(last), level]]).layer(ORANGE, "cut-off"),
    ];
    let mut omissions = Vec::from_iter((!low.is_empty()).then(|| {
        format!(
            "the picture leaves out {} of the searches, which ended far below the rest",
            low.len()
        )
    }));
    for (end, side) in profile.ends.iter().zip(["lower", "upper"]) {
        match *end {
            IntervalEnd::Crossing(value) => layers.push(Mark::Rule(x(value)).layer(ORANGE, "")),
            IntervalEnd::Bound(_) => omissions.push(format!(
                "the interval's {side} end is the parameter's bound"
            )),
            _ => omissions.push(format!("the interval's {side} end is open")),
        }
    }
    let across = Axis {
        name: &profile.parameter,
        ticks: if is_logarithmic {
            Ticks::Powers
        } else {
            Ticks::Numbers
        },
        covers: Vec::new(),
    };
    let panel = Panel::new("profile log-likelihood", across, layers);
    Picture {
        rows: grid(iter::once(panel), 340.0),
        omissions,
    }
}
