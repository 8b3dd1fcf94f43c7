//! The picture of a filter or a smoother: the data, the states and the ESS, step by step.

use ndarray::{ArrayView1, ArrayView2};
use smc::Estimates;

use super::scale::Ticks;
use super::thin::{self, STRETCHES};
use super::{
    Axis, BLUE, GREEN, GREY, Layer, Mark, ORANGE, Panel, Picture, RGBColor, Row, room_for,
};
use crate::data::Observations;

const MOST_COLUMNS: usize = 6;
const MOST_STATES: usize = 8;
/// Longer data are drawn as a line.
const MOST_DOTS: usize = 300;

/// The steps of the data, and what the file calls them.
pub struct TimeAxis<'a> {
    pub(super) steps: usize,
    name: &'a str,
    /// One for each step, then any of a forecast; or none.
    dates: Vec<&'a str>,
}

pub struct SeriesPlot<'a> {
    pub timeline: &'a TimeAxis<'a>,
    /// A column for each observed quantity.
    pub data: ArrayView2<'a, f64>,
    pub data_names: Vec<String>,
    /// For each of those, the state or derived quantity about which it scatters, if there is one.
    pub centres: Vec<Option<usize>>,
    pub states: &'a Estimates,
    /// `filtered` or `smoothed`.
    pub kind: &'a str,
    pub forecast: Option<&'a Estimates>,
    pub ess: ArrayView1<'a, f64>,
    pub particles: usize,
}

impl<'a> TimeAxis<'a> {
    /// `ahead` are the dates of a forecast's steps.
    pub fn of(data: &'a Observations, ahead: &'a [String]) -> Self {
        let steps = data.values.nrows();
        Self {
            steps,
            name: data.label_name().unwrap_or_default(),
            dates: (0..steps)
                .filter_map(|step| data.label(step))
                .chain(ahead.iter().map(String::as_str))
                .collect(),
        }
    }

    /// From step 1 to `last`.
    pub(super) fn axis(&self, last: usize) -> Axis<'_> {
        let offset = |(step, date): (i32, &&str)| Some(date.parse::<f64>().ok()? - f64::from(step));
        let mut offsets = (1..).zip(&self.dates).map(offset);
        let (name, ticks) = match offsets.next() {
            None => ("step", Ticks::Counts(0.0)),
            // Years and the like can have round ticks, and go on into a forecast.
            Some(Some(first))
                if first.abs() < 1e9
                    && first.fract() == 0.0
                    && offsets.all(|other| other == Some(first)) =>
            {
                (self.name, Ticks::Counts(first))
            }
            Some(_) => (self.name, Ticks::Dates(&self.dates)),
        };
        Axis {
            name,
            ticks,
            covers: vec![1.0, last as f64],
        }
    }
}

impl<'a> SeriesPlot<'a> {
    pub fn picture(&self) -> Picture<'a> {
        let (steps, names, mut omissions) = (self.timeline.steps, self.states.names(), Vec::new());
        let last = steps + self.forecast.map_or(0, Estimates::steps);
        let (axis, mut panels) = (self.timeline.axis(last), Vec::new());
        let unnamed = || Axis {
            name: "",
            ..axis.clone()
        };

        let (columns, mean) = (self.data.ncols(), format!("{} mean", self.kind));
        let shown = room_for(columns, MOST_COLUMNS, "observed columns", &mut omissions);
        let states = room_for(names.len(), MOST_STATES, "states", &mut omissions);
        for column in 0..shown {
            let mut title = self.data_names[column].clone();
            let mut layers = vec![self.observed(column)];
            if let Some(state) = self.centres[column].filter(|&state| state < states) {
                title += &format!(", with the estimate of {}", names[state]);
                layers.extend(summary(self.states, state, 1, BLUE, &mean));
            }
            if let Some(forecast) = self.forecast {
                let quantity = forecast.names().len() - columns + column;
                layers.extend(summary(
                    forecast,
                    quantity,
                    steps + 1,
                    ORANGE,
                    "forecast of the data",
                ));
            }
            panels.push(Panel::new(title, unnamed(), layers));
        }
        for state in (0..states).filter(|&state| !self.centres[..shown].contains(&Some(state))) {
            let mut layers = Vec::from(summary(self.states, state, 1, BLUE, &mean));
            if let Some(forecast) = self.forecast {
                layers.extend(summary(forecast, state, steps + 1, ORANGE, "forecast mean"));
            }
            panels.push(Panel::new(
                format!("estimate of {}", names[state]),
                unnamed(),
                layers,
            ));
        }

        let height = (330.0 / panels.len() as f64).max(150.0);
        let ess = thin::line(1..steps + 1, STRETCHES, |step| self.ess[step - 1]);
        let ess = vec![Mark::Trace(ess).layer(GREEN, "")];
        let ess = Panel::new("effective sample size of the filter", axis, ess)
            .covering(&[0.0, self.particles as f64]);
        let row = |(panel, height)| Row {
            height,
            places: 1,
            panels: vec![panel],
        };
        let rows = panels.into_iter().map(|panel| (panel, height));
        Picture {
            rows: rows.chain([(ess, 90.0)]).map(row).collect(),
            omissions,
        }
    }

    fn observed(&self, column: usize) -> Layer {
        let steps = self.timeline.steps;
        let points = thin::line(1..steps + 1, STRETCHES, |step| {
            self.data[[step - 1, column]]
        });
        match steps <= MOST_DOTS {
            true => Mark::Dots(points).layer(GREY, "data"),
            false => Mark::Trace(points).layer(GREY, "data"),
        }
    }
}

/// A quantity's mean from the step `first`, and a band: between its outermost quantiles if they lie
/// either side of the median, and otherwise of two standard deviations.
fn summary(
    estimates: &Estimates,
    quantity: usize,
    first: usize,
    colour: RGBColor,
    label: &str,
) -> [Layer; 2] {
    let (mean, sd, quantiles) = (estimates.mean(), estimates.sd(), estimates.quantiles());
    let (steps, at) = (first..first + estimates.steps(), |step| {
        [step - first, quantity]
    });
    let probabilities = estimates.probabilities().iter().copied().enumerate();
    let by_size = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1);
    let outermost = (probabilities.clone().min_by(by_size)).zip(probabilities.max_by(by_size));
    let (band, reach) = match outermost {
        Some((low, high)) if low.1 < 0.5 && high.1 > 0.5 => {
            let ends = |step| [low.0, high.0].map(|k| quantiles[[step - first, quantity, k]]);
            let [low, high] = [low.1, high.1].map(|share| (100.0 * share) as f32);
            (thin::band(steps.clone(), ends), format!("{low}–{high}%"))
        }
        _ => {
            let ends = |step| [-2.0, 2.0].map(|count| mean[at(step)] + count * sd[at(step)]);
            (thin::band(steps.clone(), ends), "± 2 sd".to_owned())
        }
    };
    let line = thin::line(steps, STRETCHES, |step| mean[at(step)]);
    [
        Mark::Line(line).layer(colour, label),
        Mark::Band(band).layer(colour, reach),
    ]
}
