//! The picture of one observed quantity's predictive checks.

use smc::PredictiveChecks;

use super::thin::{self, STRETCHES};
use super::{Axis, BLUE, GREY, Mark, ORANGE, Panel, Row};

const BINS: usize = 10;

/// Its residuals over the `time`, and the histogram of its PIT values.
pub(super) fn row<'a>(checks: &PredictiveChecks, column: usize, time: Axis<'a>) -> Row<'a> {
    let (name, residuals) = (&checks.names()[column], checks.residuals());
    let steps = 1..residuals.nrows() + 1;
    let layers = vec![
        Mark::Band(thin::band(steps.clone(), |_| [-2.0, 2.0])).layer(GREY, "± 2"),
        Mark::Dots(thin::line(steps, STRETCHES / 2, |step| {
            residuals[[step - 1, column]]
        }))
        .layer(BLUE, ""),
    ];
    let time = Axis {
        covers: Vec::new(),
        ..time
    };
    Row {
        height: 150.0,
        places: 2,
        panels: vec![
            Panel::new(format!("residuals of {name}"), time, layers),
            histogram(name, checks.pit().column(column).iter().copied()),
        ],
    }
}

fn histogram<'a>(name: &str, pit: impl Iterator<Item = f64>) -> Panel<'a> {
    let mut counts = [0.0; BINS];
    for value in pit.filter(|value| !value.is_nan()) {
        counts[((value * BINS as f64) as usize).min(BINS - 1)] += 1.0;
    }
    let outline = (counts.iter().enumerate())
        .flat_map(|(bin, &count)| [bin, bin + 1].map(|edge| [edge as f64 / BINS as f64, count]));
    // A bin's count is binomial if the values are uniform.
    let expected = counts.iter().sum::<f64>() / BINS as f64;
    let reach = 2.0 * (expected * (1.0 - 1.0 / BINS as f64)).sqrt();
    let band = [0.0, 1.0].map(|x| [x, (expected - reach).max(0.0), expected + reach]);
    let layers = vec![
        Mark::Line(outline.collect()).layer(ORANGE, "steps"),
        Mark::Band(band.into()).layer(GREY, "if uniform, ± 2 sd"),
    ];
    let axis = Axis {
        name: "chance of a lower value",
        ..Axis::default()
    };
    Panel::new(format!("PIT of {name}"), axis, layers).covering(&[0.0])
}
