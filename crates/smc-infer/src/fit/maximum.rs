//! What maximising the likelihood gives.

use std::fmt;

use ndarray::{Array2, aview1};
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use crate::marginal;

/// The highest point that the searches found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Maximum {
    /// A value for each of the fit's [names](crate::Fit::names).
    pub estimate: Vec<f64>,
    /// The value there of each of its [derived quantities](crate::Fit::derived_names).
    pub derived: Vec<f64>,
    /// For each name, the bound on which its estimate lies, if it does.
    pub on_bound: Vec<Option<f64>>,
    /// For each name, whether it changes along a ridge of the likelihood.
    pub on_ridge: Vec<bool>,
    /// For each name, whether only the start reads it, so that IF2 perturbs it only there.
    pub acts_only_at_start: Vec<bool>,
    /// The log-likelihood there, which is exact or from fresh filters that had no part in choosing it.
    pub log_likelihood: f64,
    /// Its standard error.
    pub log_likelihood_se: f64,
    /// A rougher log-likelihood where each search ended, which is in the fit's
    /// [draws](crate::Fit::draws). The searches are in falling order of it.
    pub log_likelihoods: Vec<f64>,
    /// How many searches reached the best log-likelihood.
    pub agreeing: usize,
    /// The course of each search.
    pub traces: Vec<SearchTrace>,
}

/// Where one search was, as each pass of IF2 or each step of the optimiser began.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SearchTrace {
    /// The passes before its first row: none, unless it was resumed from a checkpoint of 0.1.0.
    pub first_pass: usize,
    /// A row for each pass, and a column for each of the fit's [names](crate::Fit::names).
    pub values: Array2<f64>,
    /// One for each row, or -inf where the filter died. IF2's is of the perturbed model, so it differs
    /// from the model's own until the steps are small.
    pub log_likelihoods: Vec<f64>,
}

stored_as!(SearchTrace => schema::fit::SearchTrace { first_pass, values, log_likelihoods });

impl SearchTrace {
    pub(super) fn new(first_pass: usize, unknowns: usize) -> Self {
        Self {
            first_pass,
            values: Array2::zeros((0, unknowns)),
            log_likelihoods: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, values: &[f64], log_likelihood: f64) {
        (self.values.push_row(aview1(values))).expect("a point has a value for each unknown");
        self.log_likelihoods.push(log_likelihood);
    }
}

impl Maximum {
    /// Akaike's information criterion: twice the number of estimates, less twice the log-likelihood.
    pub fn aic(&self) -> f64 {
        2.0 * (self.estimate.len() as f64 - self.log_likelihood)
    }

    pub(super) fn write_table(
        &self,
        f: &mut fmt::Formatter<'_>,
        names: &[String],
        derived_names: &[String],
    ) -> fmt::Result {
        let names = names.iter().chain(derived_names);
        let width = names
            .clone()
            .map(|name| name.chars().count())
            .max()
            .unwrap_or(0);
        write!(f, "{:width$} {:>11}", "", "estimate")?;
        for (k, (name, &value)) in names
            .zip(self.estimate.iter().chain(&self.derived))
            .enumerate()
        {
            write!(f, "\n{name:width$}")?;
            marginal::write_cell(f, value, value.abs() / 10.0)?;
            if let Some(Some(bound)) = self.on_bound.get(k) {
                write!(f, "  on its bound, {bound}")?;
            } else if self.on_ridge.get(k) == Some(&true) {
                write!(f, "  on a ridge")?;
            }
        }
        Ok(())
    }
}
