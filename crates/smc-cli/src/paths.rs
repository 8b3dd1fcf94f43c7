//! The options that write joint paths, and summarise each whole path.

use std::path::PathBuf;

use serde_json::{Value, json};
use smc::{Error, PathSummary, Paths};

use crate::data::Steps;
use crate::failure::{Failure, Result};
use crate::output::{self, rounded};
use crate::tables;

/// The paths that a file gets, unless their number is given.
const WRITTEN: usize = 1000;

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Paths")]
pub struct PathOptions {
    /// Writes joint paths: all the --paths if that is given, or else 1000
    #[arg(long, value_name = "FILE.csv")]
    pub paths_out: Option<PathBuf>,
    /// Reports the size and the date of a quantity's peak; repeatable
    #[arg(long, value_name = "NAME")]
    peak: Vec<String>,
    /// Reports a quantity's sum over the steps; repeatable
    #[arg(long, value_name = "NAME")]
    total: Vec<String>,
    /// Reports the chance that a quantity is above a value at some step; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = threshold)]
    above: Vec<(String, f64)>,
    /// Those summaries and --paths-out start at this date (default: where the paths do)
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Statistic {
    Peak,
    PeakStep,
    Total,
    Above(f64),
}

/// The summaries of some paths that were asked for. Those that are withheld have the reason.
pub struct Summaries {
    each: Vec<(Statistic, String, Result<PathSummary, String>)>,
    is_difference: bool,
}

impl PathOptions {
    pub fn wants_paths(&self) -> bool {
        self.paths_out.is_some() || self.requests().next().is_some()
    }

    fn requests(&self) -> impl Iterator<Item = (Statistic, &String)> {
        let peaks = (self.peak.iter())
            .flat_map(|name| [(Statistic::Peak, name), (Statistic::PeakStep, name)]);
        let totals = self.total.iter().map(|name| (Statistic::Total, name));
        let chances = self
            .above
            .iter()
            .map(|(name, value)| (Statistic::Above(*value), name));
        peaks.chain(totals).chain(chances)
    }

    /// Refuses a quantity that is none of the `known`, and gives the step of any `--since`.
    pub fn check(&self, known: &[String], steps: Steps) -> Result<Option<usize>> {
        if let Some((_, name)) = self.requests().find(|request| !known.contains(request.1)) {
            return Err(Failure::usage(Error::unknown("quantity", name, known)));
        } else if self.since.is_some() && !self.wants_paths() {
            return Err(Failure::usage(
                "--since needs --peak, --total, --above or --paths-out",
            ));
        }
        (self.since.as_ref().map(|date| steps.at(date, "--since"))).transpose()
    }

    pub fn summarise(&self, paths: &Paths) -> Summaries {
        let summarise = |(statistic, name): (Statistic, &String)| {
            let summary = match statistic {
                Statistic::Peak => paths.peak(name),
                Statistic::PeakStep => paths.peak_step(name),
                Statistic::Total => paths.total(name),
                Statistic::Above(threshold) => paths.exceeds(name, threshold),
            };
            (
                statistic,
                name.clone(),
                summary.map_err(|error| error.to_string()),
            )
        };
        Summaries {
            each: self.requests().map(summarise).collect(),
            is_difference: false,
        }
    }

    /// `is_counted` is whether the user has given the number of paths.
    pub fn write(
        &self,
        scenarios: &[(&str, &Paths)],
        steps: Steps,
        (is_counted, is_long): (bool, bool),
    ) -> Option<Result<()>> {
        let most = if is_counted { usize::MAX } else { WRITTEN };
        let write =
            |file: &mut dyn std::io::Write| tables::paths(file, scenarios, steps, (most, is_long));
        Some(output::to_file(self.paths_out.as_ref()?, write))
    }
}

impl Summaries {
    /// Path by path, these less the `baseline`'s.
    pub fn minus(&self, baseline: &Self) -> Self {
        let pairs = self.each.iter().zip(&baseline.each);
        let each = pairs.map(|((statistic, name, changed), (.., usual))| {
            let both = changed
                .as_ref()
                .and_then(|changed| Ok((changed, usual.as_ref()?)));
            let gap = (both.map_err(String::clone)).and_then(|(changed, usual)| {
                changed.minus(usual).map_err(|error| error.to_string())
            });
            (*statistic, name.clone(), gap)
        });
        Self {
            each: each.collect(),
            is_difference: true,
        }
    }

    /// Why any are withheld.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.each
            .iter()
            .filter_map(|(.., summary)| summary.as_ref().err().cloned())
    }

    fn is_date(&self, statistic: Statistic) -> bool {
        statistic == Statistic::PeakStep && !self.is_difference
    }

    /// Sets the key `summaries`, if there are any.
    pub fn add_key(&self, json: &mut Value, steps: Steps) {
        let describe =
            |(statistic, name, summary): &(Statistic, String, Result<PathSummary, _>)| {
                let (kind, threshold) = match *statistic {
                    Statistic::Peak => ("peak", None),
                    Statistic::PeakStep => ("peak_step", None),
                    Statistic::Total => ("total", None),
                    Statistic::Above(threshold) => ("above", Some(threshold)),
                };
                let marginal = summary.as_ref().ok().map(PathSummary::marginal);
                // The command counts steps from 1.
                let shift = f64::from(self.is_date(*statistic));
                let dates = (marginal.filter(|_| self.is_date(*statistic)))
                    .map(|marginal| marginal.quantiles.map(|step| steps.label(step as usize)));
                json!({
                    "summary": kind,
                    "name": name,
                    "threshold": threshold,
                    "mean": marginal.map(|marginal| marginal.mean + shift),
                    "sd": marginal.map(|marginal| marginal.sd),
                    "mean_se": marginal.map(|marginal| marginal.mean_se()),
                    "quantiles": marginal.map(|marginal| marginal.quantiles.map(|x| x + shift)),
                    "dates": dates,
                })
            };
        if !self.each.is_empty() {
            json["summaries"] = self.each.iter().map(describe).collect();
        }
    }

    /// Each label starts with the `prefix`.
    pub fn lines(&self, prefix: &str, steps: Steps) -> Vec<(String, String)> {
        let line = |(statistic, name, summary): &(Statistic, String, Result<PathSummary, _>)| {
            let label = match statistic {
                Statistic::Peak => format!("{prefix}peak {name}"),
                Statistic::PeakStep => format!("{prefix}time of peak {name}"),
                Statistic::Total => format!("{prefix}total {name}"),
                Statistic::Above(threshold) => format!("{prefix}{name} above {threshold}"),
            };
            let Ok(marginal) = summary.as_ref().map(PathSummary::marginal) else {
                return (label, "withheld".to_owned());
            };
            let date = |step: f64| {
                (steps.label(step as usize))
                    .map_or_else(|| format!("step {}", step + 1.0), str::to_owned)
            };
            let text = if let Statistic::Above(_) = statistic {
                let (chance, error) = (marginal.mean, marginal.mean_se());
                format!("chance {chance:.3} (standard error {error:.3})")
            } else if self.is_date(*statistic) {
                let [low, middle, high] = marginal.quantiles.map(date);
                format!("median {middle}; 95% interval {low} to {high}")
            } else {
                let ([low, middle, high], mean) =
                    (marginal.quantiles.map(rounded), rounded(marginal.mean));
                format!("mean {mean}, median {middle}; 95% interval {low} to {high}")
            };
            (label, text)
        };
        self.each.iter().map(line).collect()
    }
}

fn threshold(text: &str) -> Result<(String, f64), String> {
    let (name, value) = text.split_once('=').ok_or("it must look like cases=100")?;
    let number = value
        .trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite());
    Ok((
        name.trim().to_owned(),
        number.ok_or_else(|| format!("`{value}` is not a number"))?,
    ))
}
