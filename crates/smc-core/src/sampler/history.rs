//! What a sampler records, and its summary table.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::backend::Moments;

/// The record of a run. Its `Display` is a table with a row for each iteration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct History {
    /// The effective sample size after each iteration's moves, before any resampling.
    pub ess: Vec<f64>,
    /// Whether resampling followed each iteration's moves.
    pub resampled: Vec<bool>,
    /// The log normalising constant at the end of each iteration.
    pub log_normalizing_constant: Vec<f64>,
    /// One for each move, then one for each MCMC move.
    pub acceptance: Vec<Acceptance>,
    /// One for each monitored column.
    pub monitors: Vec<Trace>,
    /// The path's position and mean integrand at each iteration.
    pub path: Vec<(f64, f64)>,
}

/// How often one move's proposals were taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Acceptance {
    /// Such as `move 1` or `mcmc 2`.
    pub name: String,
    /// Acceptances divided by N at each iteration; 0 where the move did not run or reports none.
    pub rate: Vec<f64>,
}

#[doc(hidden)]
impl Acceptance {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            rate: Vec::new(),
        }
    }
}

/// One monitored quantity.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Trace {
    /// The column's name.
    pub name: String,
    /// The iterations at which the monitor was on.
    pub iterations: Vec<usize>,
    /// The weighted mean at each of them.
    pub mean: Vec<f64>,
    /// The weighted standard deviation at each of them.
    pub sd: Vec<f64>,
}

#[doc(hidden)]
impl Trace {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    pub fn push(&mut self, iteration: usize, moments: Moments) {
        self.iterations.push(iteration);
        self.mean.push(moments.mean);
        self.sd.push(moments.variance.sqrt());
    }
}

impl History {
    /// How many iterations are complete, the initial one included.
    pub fn iterations(&self) -> usize {
        self.log_normalizing_constant.len()
    }

    /// The monitored column of this name.
    pub fn monitor(&self, name: &str) -> Option<&Trace> {
        self.monitors.iter().find(|trace| trace.name == name)
    }

    /// The path-sampling estimate of ln(Z_last / Z_0) by the trapezoid rule, if there is a path.
    pub fn path_log_normalizing_constant(&self) -> Option<f64> {
        let areas = self
            .path
            .array_windows()
            .map(|[(from, a), (to, b)]| (to - from) * (a + b) / 2.0);
        (!self.path.is_empty()).then(|| areas.sum())
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDTH: usize = 13;
        let cell = |f: &mut fmt::Formatter<'_>, value: Option<f64>| match value {
            Some(value) if value == 0.0 || (1e-3..1e7).contains(&value.abs()) => {
                write!(f, " {value:>WIDTH$.4}")
            }
            Some(value) => write!(f, " {value:>WIDTH$.4e}"),
            None => write!(f, " {:>WIDTH$}", "-"),
        };
        let moves: Vec<_> = self
            .acceptance
            .iter()
            .filter(|moves| moves.rate.iter().any(|&rate| rate > 0.0))
            .collect();
        let path_names = if self.path.is_empty() {
            &[][..]
        } else {
            &["path position", "integrand"]
        };

        write!(f, "iteration resampled")?;
        let names = ["ESS", "log Z"]
            .into_iter()
            .chain(moves.iter().map(|moves| moves.name.as_str()));
        let names = names.chain(path_names.iter().copied());
        for name in names.chain(self.monitors.iter().map(|trace| trace.name.as_str())) {
            write!(f, " {name:>WIDTH$}")?;
        }
        for iteration in 0..self.iterations() {
            let resampled = if self.resampled.get(iteration) == Some(&true) {
                "yes"
            } else {
                "no"
            };
            write!(f, "\n{iteration:>9} {resampled:>9}")?;
            cell(f, self.ess.get(iteration).copied())?;
            cell(f, self.log_normalizing_constant.get(iteration).copied())?;
            for moves in &moves {
                cell(f, moves.rate.get(iteration).copied())?;
            }
            if !self.path.is_empty() {
                cell(f, self.path.get(iteration).map(|point| point.0))?;
                cell(f, self.path.get(iteration).map(|point| point.1))?;
            }
            for trace in &self.monitors {
                let row = trace.iterations.binary_search(&iteration).ok();
                cell(f, row.and_then(|row| trace.mean.get(row).copied()))?;
            }
        }
        Ok(())
    }
}
