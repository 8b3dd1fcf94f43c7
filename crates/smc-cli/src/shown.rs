//! One series' report beside its data, as a table or a picture shows them.

use std::io;

use ndarray::{ArrayView2, s};
use smc::StateSpaceModel;
use smc::data::Dataset;

use crate::data::{Observations, Steps};
use crate::picture::series::{SeriesPlot, TimeAxis};
use crate::report::Report;
use crate::tables::{self, Sink};

#[derive(Clone, Copy)]
pub struct Shown<'a> {
    pub report: &'a Report<'a>,
    pub model: &'a StateSpaceModel,
    pub data: &'a Observations,
    /// The steps of any forecast.
    pub future: Option<&'a Dataset>,
}

impl<'a> Shown<'a> {
    pub fn steps(self) -> Steps<'a> {
        Steps {
            past: Some(self.data.dataset()),
            future: self.future,
        }
    }

    pub fn labels_ahead(self) -> Vec<String> {
        self.steps()
            .future_labels()
            .into_iter()
            .flatten()
            .map(str::to_owned)
            .collect()
    }

    fn observed(self) -> ArrayView2<'a, f64> {
        (self.data.values).slice(s![.., ..self.model.observation_names().len()])
    }

    pub fn table(self, is_long: bool, sink: Sink) -> io::Result<()> {
        match is_long {
            true => tables::long(
                sink,
                self.report,
                self.steps(),
                (self.model.observation_names(), self.observed()),
            ),
            false => tables::wide(sink, self.report, self.steps()),
        }
    }

    pub fn plot(
        self,
        timeline: &'a TimeAxis<'a>,
        shows: &'a dyn Fn(&str) -> bool,
    ) -> SeriesPlot<'a> {
        let (report, filter) = (self.report, self.report.source.filter());
        let name = |name: &&str| match self.data.are_log_returns {
            true => format!("log returns of {name} (%)"),
            false => name.to_string(),
        };
        SeriesPlot {
            timeline,
            data: self.observed(),
            data_names: self.data.names().iter().map(name).collect(),
            observations: self.model.observation_names(),
            centres: self.model.observation_centres(),
            states: &report.tables[0].estimates,
            kind: report.tables[0].kind,
            predicted: report.table("predicted"),
            forecast: report.table("forecast"),
            scenario: report.table("scenario"),
            checks: filter.and_then(|result| result.checks()),
            ess: filter.map(|result| (result.ess(), result.particles())),
            shows,
        }
    }
}
