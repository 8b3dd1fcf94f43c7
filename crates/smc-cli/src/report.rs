//! A finished run over a series, as its command describes it: its JSON, and its summary for people.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};
use smc::{BackendInfo, Estimates, FilterMethod, FilterResult, Paths, Warning};

use crate::failure::Result;
use crate::view::ViewOptions;
use crate::{estimates, output};

pub struct Report<'a> {
    pub source: Source<'a>,
    /// What a picture calls the method.
    pub method: String,
    /// The first is of the states over the data.
    pub tables: Vec<Table>,
    /// For `--paths-out`, each with the name of its scenario.
    pub paths: Vec<(&'static str, &'a Paths)>,
    pub warnings: Vec<Warning>,
    /// Why any summary of paths is withheld.
    pub withheld: Vec<String>,
    pub elapsed: Duration,
    /// Any further JSON, and further lines.
    pub keys: Value,
    pub lines: Vec<(String, String)>,
}

/// What ran.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Filter(&'a FilterResult),
    Paths(&'a Paths),
}

#[derive(Clone)]
pub struct Table {
    /// Such as `filtered` or `forecast`.
    pub kind: &'static str,
    /// Counted from the data's first row as 0.
    pub first_step: usize,
    pub estimates: Estimates,
    /// Its rows that the summary prints, each with a label.
    pub printed: Vec<(String, usize)>,
}

impl Table {
    pub fn new(kind: &'static str, first_step: usize, estimates: Estimates) -> Self {
        Self {
            kind,
            first_step,
            estimates,
            printed: Vec::new(),
        }
    }

    pub fn printing_first(mut self, label: &str) -> Self {
        self.printed.push((label.to_owned(), 0));
        self
    }

    pub fn printing_last(mut self, label: &str) -> Self {
        (self.printed).push((label.to_owned(), self.estimates.steps() - 1));
        self
    }

    /// A label and a description for each shown quantity at each printed row.
    pub fn lines(&self, view: &ViewOptions) -> Vec<(String, String)> {
        let at = |(label, row): &(String, usize)| {
            let all = estimates::lines(&self.estimates, label, *row).into_iter();
            (all.zip(self.estimates.names())
                .filter(|line| view.shows(line.1)))
            .map(|line| line.0)
        };
        self.printed.iter().flat_map(at).collect()
    }
}

impl<'a> Source<'a> {
    pub fn filter(self) -> Option<&'a FilterResult> {
        match self {
            Self::Filter(result) => Some(result),
            Self::Paths(_) => None,
        }
    }

    pub fn backend(self) -> &'a BackendInfo {
        match self {
            Self::Filter(result) => result.backend(),
            Self::Paths(paths) => paths.backend(),
        }
    }

    pub fn seed(self) -> u64 {
        match self {
            Self::Filter(result) => result.seed(),
            Self::Paths(paths) => paths.seed(),
        }
    }

    pub fn particles(self) -> usize {
        match self {
            Self::Filter(result) => result.particles(),
            Self::Paths(paths) => paths.filter().map_or(0, |filter| filter.1),
        }
    }

    /// How large it was, unless it was exact.
    pub fn size(self, names_replicates: bool) -> Option<(&'static str, String)> {
        match self {
            Self::Filter(result) if is_exact(result) => None,
            Self::Filter(result) => Some(match result.log_likelihoods().len() {
                1 if !names_replicates => ("particles", result.particles().to_string()),
                count => (
                    "particles",
                    format!("{} × {count} replicates", result.particles()),
                ),
            }),
            Self::Paths(paths) => {
                let mut text = paths.values().dim().0.to_string();
                if let draws @ 2.. = paths.parameters().nrows() {
                    text += &format!(", from {draws} draws of the parameters");
                }
                if let Some((method, particles)) = paths.filter() {
                    text += &match method {
                        FilterMethod::Kalman => "; kalman filter".to_owned(),
                        _ => format!("; {method} filters of {particles} particles"),
                    };
                }
                Some(("paths", text))
            }
        }
    }
}

impl<'a> Report<'a> {
    /// With the warnings and the time of its `source`, and nothing else but the states.
    pub fn new(source: Source<'a>, method: String, states: Table) -> Self {
        let (warnings, elapsed) = match source {
            Source::Filter(result) => (result.warnings(), result.elapsed()),
            Source::Paths(paths) => (paths.warnings(), paths.elapsed()),
        };
        Self {
            tables: vec![states],
            paths: Vec::new(),
            withheld: Vec::new(),
            keys: json!({}),
            lines: Vec::new(),
            source,
            method,
            warnings,
            elapsed,
        }
    }

    pub fn table(&self, kind: &str) -> Option<&Estimates> {
        let found = self.tables.iter().find(|table| table.kind == kind);
        found.map(|table| &table.estimates)
    }

    pub fn caption(&self) -> String {
        let (method, seed) = (&self.method, self.source.seed());
        match self.source {
            Source::Filter(result) => {
                let size = match is_exact(result) {
                    true => String::new(),
                    false => format!("; {} particles; seed {seed}", result.particles()),
                };
                format!(
                    "{method}{size}; log-likelihood {}",
                    log_likelihood(result.log_likelihood(), 2)
                )
            }
            Source::Paths(paths) => {
                format!("{method}; {} paths; seed {seed}", paths.values().dim().0)
            }
        }
    }

    /// `dates` are those of any steps after the data.
    pub fn add_keys(&self, json: &mut Value, names_replicates: bool, dates: &Value) {
        match self.source {
            Source::Filter(result) => {
                json["log_likelihood"] = result.log_likelihood().into();
                let replicates = result.log_likelihoods().len();
                if names_replicates || replicates > 1 {
                    json["replicates"] = replicates.into();
                    json["log_likelihood_se"] = result.log_likelihood_se().into();
                    json["log_likelihood_interval"] = json!(result.log_likelihood_interval());
                    json["log_likelihoods"] = result.log_likelihoods().to_vec().into();
                }
                json["log_likelihood_by_step"] = result.log_likelihood_by_step().into();
                json["ess"] = result.ess().to_vec().into();
            }
            Source::Paths(paths) => {
                json["paths"] = paths.values().dim().0.into();
                json["draws"] = paths.parameters().nrows().into();
                json["filter"] = json!(paths.filter().map(|filter| filter.0.to_string()));
                json["method_reason"] = paths.reason().into();
            }
        }
        estimates::add_keys(json, &self.tables[0].estimates);
        for table in &self.tables[1..] {
            json[table.kind] = estimates::as_json(&table.estimates);
            if table.first_step > 0 {
                json[table.kind]["dates"] = dates.clone();
            }
        }
        output::add_keys(json, &self.keys);
    }

    /// The lines that come before those of the model and the data.
    pub fn print_results(&self, out: &mut dyn Write, view: &ViewOptions) -> Result<()> {
        let filter = self.source.filter();
        if let Some(result) = filter {
            let error = match (result.log_likelihood_se(), result.log_likelihood_interval()) {
                _ if is_exact(result) => " (exact)".to_owned(),
                (Some(error), Some([low, high])) => {
                    format!(" (standard error {error:.4}; 95% interval {low:.4} to {high:.4})")
                }
                _ => String::new(),
            };
            output::line(
                out,
                "log-likelihood",
                log_likelihood(result.log_likelihood(), 4) + &error,
            )?;
        }
        let of_tables = self.tables.iter().flat_map(|table| table.lines(view));
        for (name, text) in of_tables.chain(self.lines.iter().cloned()) {
            output::line(out, &name, text)?;
        }
        let ess = filter
            .filter(|result| !is_exact(result))
            .map(FilterResult::ess);
        let ess = ess.into_iter().flatten().enumerate();
        if let Some((step, ess)) = ess.min_by(|a, b| a.1.total_cmp(b.1)) {
            output::line(out, "lowest ESS", format!("{ess:.1} at step {}", step + 1))?;
        }
        Ok(())
    }

    pub fn print_size(&self, out: &mut dyn Write, names_replicates: bool) -> Result<()> {
        let size = self.source.size(names_replicates);
        size.map_or(Ok(()), |(name, text)| output::line(out, name, text))
    }
}

pub fn is_exact(result: &FilterResult) -> bool {
    result.method() == FilterMethod::Kalman
}

pub fn log_likelihood(value: f64, decimals: usize) -> String {
    match value {
        value if value.is_nan() => "withheld".to_owned(),
        value => format!("{value:.decimals$}"),
    }
}
