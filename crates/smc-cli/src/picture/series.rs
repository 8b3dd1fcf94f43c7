//! The picture of a filter, a smoother or a forecast: the data, the states and the ESS, step by step.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2};
use smc::{Estimates, PredictiveChecks};

use super::checks;
use super::scale::Ticks;
use super::thin::{self, STRETCHES};
use super::{
    Axis, BLUE, GREEN, GREY, Layer, Mark, ORANGE, Panel, Picture, RGBColor, Row, room_for,
};
use crate::data::Observations;

const MOST_COLUMNS: usize = 6;
const MOST_STATES: usize = 8;
const MOST_BANDS: usize = 3;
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
    /// What the file calls those, and what the model does.
    pub data_names: Vec<String>,
    pub observations: &'a [String],
    /// For each of those, the state or derived quantity about which it scatters, if there is one.
    pub centres: Vec<Option<usize>>,
    pub states: &'a Estimates,
    /// `filtered` or `smoothed`.
    pub kind: &'a str,
    pub predicted: Option<&'a Estimates>,
    pub forecast: Option<&'a Estimates>,
    pub scenario: Option<&'a Estimates>,
    pub checks: Option<&'a PredictiveChecks>,
    /// With the number of particles. Only a filter has it.
    pub ess: Option<(ArrayView1<'a, f64>, usize)>,
    pub shows: &'a dyn Fn(&str) -> bool,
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
        let (names, mut omissions) = (self.states.names(), Vec::new());
        let last = self.timeline.steps + self.forecast.map_or(0, Estimates::steps);
        let mut axis = self.timeline.axis(last);
        axis.covers[0] = self.drawn().start as f64;
        if self.drawn().start > 1 {
            let (drawn, all) = (self.drawn().len(), self.timeline.steps);
            omissions.push(format!(
                "the picture shows the last {drawn} of {all} steps of the data"
            ));
        }
        let unnamed = || Axis {
            name: "",
            ..axis.clone()
        };
        let mut shown = |names: &[String], most, things| {
            let mut shown = Vec::from_iter((0..names.len()).filter(|&k| (self.shows)(&names[k])));
            shown.truncate(room_for(shown.len(), most, things, &mut omissions));
            shown
        };
        let columns = shown(self.observations, MOST_COLUMNS, "observed columns");
        let mut states = shown(names, MOST_STATES, "states");

        let (mut panels, all_states) = (Vec::new(), states.clone());
        for &column in &columns {
            let centre = (self.centres[column])
                .filter(|state| all_states.contains(state) && self.checks.is_none());
            states.retain(|&state| Some(state) != centre);
            let (title, layers) = self.of_observation(column, centre);
            panels.push(Panel::new(title, unnamed(), layers));
        }
        for state in states {
            let mut layers = self.estimate(state);
            layers.extend(self.futures(|_| state, "forecast"));
            panels.push(Panel::new(
                format!("estimate of {}", names[state]),
                unnamed(),
                layers,
            ));
        }
        let height = (330.0 / panels.len() as f64).max(150.0);
        let row = |height, panel| Row {
            height,
            places: 1,
            panels: vec![panel],
        };
        let mut rows = Vec::from_iter(panels.into_iter().map(|panel| row(height, panel)));
        if let Some((ess, particles)) = self.ess {
            let ess = thin::line(self.drawn(), STRETCHES, |step| ess[step - 1]);
            let ess = vec![Mark::Trace(ess).layer(GREEN, "")];
            let ess = Panel::new("effective sample size of the filter", unnamed(), ess);
            rows.push(row(90.0, ess.covering(&[0.0, particles as f64])));
        }
        if let Some(row) = rows.last_mut() {
            row.panels[0].x.name = axis.name;
        }
        if let Some(checks) = self.checks {
            rows.extend(
                columns
                    .iter()
                    .map(|&column| checks::row(checks, column, axis.clone())),
            );
        }
        Picture { rows, omissions }
    }

    /// The steps of the data that are drawn, counted from 1. A forecast of paths would be lost beside a
    /// long series, so it gets only the end of one.
    fn drawn(&self) -> Range<usize> {
        let (steps, ahead) = (
            self.timeline.steps,
            self.forecast.filter(|_| self.ess.is_none()),
        );
        let most = ahead.map_or(steps, |forecast| (12 * forecast.steps()).max(120));
        steps.saturating_sub(most) + 1..steps + 1
    }

    fn of_observation(&self, column: usize, centre: Option<usize>) -> (String, Vec<Layer>) {
        let mut title = self.data_names[column].clone();
        let points = thin::line(self.drawn(), STRETCHES, |step| {
            self.data[[step - 1, column]]
        });
        let mut layers = vec![match self.drawn().len() <= MOST_DOTS {
            true => Mark::Dots(points).layer(GREY, "data"),
            false => Mark::Trace(points).layer(GREY, "data"),
        }];
        let quantity = |table: &Estimates| table.names().len() - self.observations.len() + column;
        if let Some(state) = centre {
            title += &format!(", with the estimate of {}", self.states.names()[state]);
            layers.extend(self.estimate(state));
        } else if let Some(predicted) = self.predicted.filter(|_| self.checks.is_some()) {
            // The first prediction is the model's start, whose width would hide the rest.
            layers.extend(summary(
                predicted,
                quantity(predicted),
                (1, self.drawn().start.max(2)..self.drawn().end),
                BLUE,
                "predicted",
            ));
        }
        layers.extend(self.futures(quantity, "forecast"));
        (title, layers)
    }

    fn estimate(&self, state: usize) -> Vec<Layer> {
        summary(self.states, state, (1, self.drawn()), BLUE, self.kind)
    }

    /// Of one quantity: any forecast, and any scenario.
    fn futures(&self, quantity: impl Fn(&Estimates) -> usize, label: &str) -> Vec<Layer> {
        let (first, mut layers) = (self.timeline.steps + 1, Vec::new());
        for (table, colour, label) in [
            (self.forecast, ORANGE, label),
            (self.scenario, GREEN, "scenario"),
        ] {
            if let Some(table) = table {
                let steps = (first, first..first + table.steps());
                layers.extend(summary(table, quantity(table), steps, colour, label));
            }
        }
        // The legend has room for one pair of bands.
        let later = layers
            .iter_mut()
            .filter(|layer| layer.colour == GREEN)
            .skip(1);
        later.for_each(|band| band.label.clear());
        layers
    }
}

/// A quantity at some `steps` of a table whose first is given. The line is its median if it has one, and
/// otherwise its mean. Its bands lie between pairs of quantiles either side of the median, from the outermost
/// in, or else reach two standard deviations.
fn summary(
    estimates: &Estimates,
    quantity: usize,
    (first, steps): (usize, Range<usize>),
    colour: RGBColor,
    label: &str,
) -> Vec<Layer> {
    let (mean, sd, shares) = (estimates.mean(), estimates.sd(), estimates.probabilities());
    let at = |step: usize| [step - first, quantity];
    let quantile = |step: usize, k: usize| estimates.quantiles()[[step - first, quantity, k]];
    let line = match shares.iter().position(|&share| share == 0.5) {
        Some(k) => (
            thin::line(steps.clone(), STRETCHES, |step| quantile(step, k)),
            "median",
        ),
        None => (
            thin::line(steps.clone(), STRETCHES, |step| mean[at(step)]),
            "mean",
        ),
    };
    let mut layers = vec![Mark::Line(line.0).layer(colour, format!("{label} {}", line.1))];

    let mut order = Vec::from_iter(0..shares.len());
    order.sort_by(|&a, &b| shares[a].total_cmp(&shares[b]));
    let pairs = order.iter().copied().zip(order.iter().copied().rev());
    for (low, high) in pairs
        .filter(|&(low, high)| shares[low] < 0.5 && shares[high] > 0.5)
        .take(MOST_BANDS)
    {
        let band = thin::band(steps.clone(), |step| [low, high].map(|k| quantile(step, k)));
        let [low, high] = [low, high].map(|k| (100.0 * shares[k]) as f32);
        // The legend has room only for the outermost.
        let reach = if layers.len() == 1 {
            format!("{low}–{high}%")
        } else {
            String::new()
        };
        layers.push(Mark::Band(band).layer(colour, reach));
    }
    if layers.len() == 1 {
        let ends = |step| [-2.0, 2.0].map(|count| mean[at(step)] + count * sd[at(step)]);
        layers.push(Mark::Band(thin::band(steps, ends)).layer(colour, "± 2 sd"));
    }
    layers
}
