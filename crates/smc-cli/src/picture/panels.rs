//! What the pictures of fits share: a grid of panels, and pairs of parameters.

use std::iter;

use ndarray::{Array2, ArrayView3, Axis as ArrayAxis};

use super::scale::Ticks;
use super::{Axis, BLUE, Mark, ORANGE, Panel, Row};

pub(super) const MOST_PANELS: usize = 24;
const MOST_PAIRS: usize = 6;
const MOST_DOTS: usize = 400;

pub(super) fn grid<'a>(
    mut panels: impl ExactSizeIterator<Item = Panel<'a>>,
    height: f64,
) -> Vec<Row<'a>> {
    let places = match panels.len() {
        4 => 2,
        count @ ..=9 => count.clamp(1, 3),
        _ => 4,
    };
    let row = || Row {
        height,
        places,
        panels: panels.by_ref().take(places).collect(),
    };
    iter::repeat_with(row)
        .take_while(|row| !row.panels.is_empty())
        .collect()
}

pub(super) fn counting(name: &str) -> Axis<'_> {
    Axis {
        name,
        ticks: Ticks::Counts(0.0),
        covers: Vec::new(),
    }
}

/// Values for an axis to reach, so that searches which agree to many digits look as if they do.
pub(super) fn about(estimate: f64) -> Vec<f64> {
    vec![0.99 * estimate, 1.01 * estimate]
}

/// Scatter plots of the most correlated pairs in the `draws`, with any `estimate` picked out.
pub(super) fn pairs<'a>(
    names: &'a [String],
    draws: ArrayView3<f64>,
    estimate: Option<&[f64]>,
    omissions: &mut Vec<String>,
) -> Vec<Row<'a>> {
    let (chains, iterations, count) = draws.dim();
    let stride = (chains * iterations).div_ceil(MOST_DOTS).max(1);
    let shown = Vec::from_iter(draws.rows().into_iter().step_by(stride));
    let shown = Array2::from_shape_fn((shown.len(), count), |(draw, k)| shown[draw][k]);
    let Some(means) = shown.mean_axis(ArrayAxis(0)) else {
        return Vec::new();
    };
    let standard = (&shown - &means) / shown.std_axis(ArrayAxis(0), 0.0);
    // `max` passes over the NaN of a parameter that does not vary.
    let strength =
        |&(x, y): &(usize, usize)| standard.column(x).dot(&standard.column(y)).abs().max(0.0);
    let all = (0..count).flat_map(|y| (0..y).map(move |x| (x, y)));
    let mut all = Vec::from_iter(all.map(|pair| (strength(&pair), pair)));
    if all.len() > MOST_PAIRS {
        omissions.push(format!(
            "the picture shows the {MOST_PAIRS} most correlated of {} pairs",
            all.len()
        ));
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        all.truncate(MOST_PAIRS);
    }
    let covers = |k: usize| estimate.map_or(Vec::new(), |best| about(best[k]));
    let panel = |(_, (x, y)): (f64, (usize, usize))| {
        let dots = shown.rows().into_iter().map(|draw| [draw[x], draw[y]]);
        let mut layers = vec![Mark::Dots(dots.collect()).layer(BLUE, "")];
        layers.extend(estimate.map(|best| Mark::Dots(vec![[best[x], best[y]]]).layer(ORANGE, "")));
        let across = Axis {
            name: &names[x],
            covers: covers(x),
            ..Axis::default()
        };
        Panel::new(format!("{} by {}", names[y], names[x]), across, layers).covering(&covers(y))
    };
    let mut rows = grid(all.into_iter().map(panel), 200.0);
    // A lone pair across the whole page would hide its shape.
    rows.iter_mut()
        .for_each(|row| row.places = row.places.max(2));
    rows
}
