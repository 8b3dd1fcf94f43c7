//! The picture of a maximum: the searches' traces, where they ended, and pairs of parameters there.

use std::iter;

use ndarray::s;
use smc::{FilterMethod, Fit, Maximum, SearchTrace};

use super::panels::{MOST_PANELS, about, counting, grid, pairs};
use super::thin::{self, STRETCHES};
use super::{Axis, BLUE, Mark, ORANGE, Panel, Picture, room_for};

const MOST_TRACES: usize = 12;
/// The share of the traces' log-likelihoods that is cut off below, since it would flatten the rest.
const LOWEST_SHARE: f64 = 0.1;
pub const KEY: &str = "orange is the best search, and dots show where the searches ended";

pub fn of_maximum<'a>(fit: &'a Fit, maximum: &Maximum) -> Picture<'a> {
    let (names, mut omissions) = (fit.names(), Vec::new());
    let shown = room_for(names.len(), MOST_PANELS, "parameters", &mut omissions);
    let traces = &maximum.traces;
    let traces = &traces[..room_for(
        traces.len(),
        MOST_TRACES,
        "searches' traces",
        &mut omissions,
    )];
    let step = match fit.filter() {
        FilterMethod::Kalman => "step",
        _ => "pass",
    };
    let courses = |title: &str, y: &dyn Fn(&SearchTrace, usize) -> f64| {
        let course = |(rank, trace): (usize, &SearchTrace)| {
            let (first, count) = (trace.first_pass + 1, trace.log_likelihoods.len());
            let points = thin::line(first..first + count, STRETCHES / 8, |pass| {
                y(trace, pass - first)
            });
            match rank {
                0 => Mark::Line(points).layer(ORANGE, ""),
                _ => Mark::Trace(points).layer(BLUE, ""),
            }
        };
        Panel::new(
            title,
            counting(step),
            traces.iter().enumerate().map(course).collect(),
        )
    };
    let mut heights = Vec::from_iter(
        traces
            .iter()
            .flat_map(|trace| trace.log_likelihoods.iter().copied()),
    );
    heights.sort_by(f64::total_cmp);
    let floor = heights
        .get((LOWEST_SHARE * heights.len() as f64) as usize)
        .copied();
    let height = |trace: &SearchTrace, row: usize| match trace.log_likelihoods[row] {
        height if Some(height) >= floor => height,
        _ => f64::NAN,
    };
    let mut rows = grid(
        iter::once(courses("log-likelihood (lowest tenth not shown)", &height)),
        170.0,
    );
    rows.extend(grid(
        (0..shown).map(|k| courses(&names[k], &|trace, row| trace.values[[row, k]])),
        130.0,
    ));
    rows.extend(grid((0..shown).map(|k| ends(fit, maximum, k)), 130.0));
    rows.extend(pairs(
        names,
        fit.draws(),
        Some(&maximum.estimate),
        &mut omissions,
    ));
    Picture { rows, omissions }
}

fn ends(fit: &Fit, maximum: &Maximum, parameter: usize) -> Panel<'static> {
    let ends = fit.draws().slice_move(s![.., 0, parameter]);
    let points = (ends.iter().zip(&maximum.log_likelihoods)).map(|(&x, &y)| [x, y]);
    let layers = vec![
        Mark::Dots(points.collect()).layer(BLUE, ""),
        Mark::Rule(maximum.estimate[parameter]).layer(ORANGE, ""),
    ];
    let title = format!("ends in {}", fit.names()[parameter]);
    // Differences far below 1 mean nothing, so they should look small.
    let best = maximum.log_likelihoods[0];
    let across = Axis {
        covers: about(maximum.estimate[parameter]),
        ..Axis::default()
    };
    Panel::new(title, across, layers).covering(&[best - 1.0])
}
