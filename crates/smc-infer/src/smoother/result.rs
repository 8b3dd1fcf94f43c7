//! What a smoother returns.

use std::collections::BTreeSet;
use std::time::Duration;

use ndarray::{Array3, ArrayView3};
use smc_core::BackendInfo;
use smc_core::Result;
use smc_engine::checkpoint::{Stored, schema::unit};
use smc_engine::{DEGENERATE_ESS, Degeneracy, Estimates};

use super::settings::SmootherMethod;
use crate::filter::{FilterResult, Finished};
use crate::warning::Warning;

/// The label of a smoother's summary. Its one diagnostic is the chance that two paths share the row's
/// particle.
pub(super) const SMOOTHED: &str = "smoothed";

/// The estimates of a smoother.
#[derive(Clone, Debug)]
pub struct SmootherResult {
    pub(super) method: SmootherMethod,
    pub(super) filter: FilterResult,
    pub(super) smoothed: Estimates,
    pub(super) withheld: Option<Warning>,
    /// The cells that other attempts have put in doubt, counted row after row.
    pub(super) doubted: BTreeSet<usize>,
    /// The effective number of distinct ancestors.
    ancestors: Degeneracy,
    /// The number of paths in all, if it was chosen.
    path_count: Option<usize>,
    paths: Option<Array3<f64>>,
    pub(super) elapsed: Duration,
}

impl SmootherResult {
    pub(super) fn new(
        method: SmootherMethod,
        filter: FilterResult,
        mut smoothed: Estimates,
        elapsed: Duration,
    ) -> Self {
        let mut ancestors = Degeneracy::new(filter.particles());
        for (row, chance) in smoothed.take_diagnostics().into_iter().enumerate() {
            ancestors.note(row, 1.0 / chance);
        }
        Self {
            method,
            withheld: None,
            doubted: BTreeSet::new(),
            filter,
            smoothed,
            ancestors,
            path_count: None,
            paths: None,
            elapsed,
        }
    }

    pub(super) fn with_paths(self, path_count: Option<usize>, paths: Option<Array3<f64>>) -> Self {
        Self {
            path_count,
            paths,
            ..self
        }
    }

    /// Each step's state, given all the data or, with a fixed lag, that many later rows.
    pub fn smoothed(&self) -> &Estimates {
        &self.smoothed
    }

    /// The equally weighted paths, by path, step and state, if they were
    /// [asked for](crate::Smoother::keep_paths). Those of replicates that have not collapsed follow one
    /// another.
    pub fn paths(&self) -> Option<ArrayView3<'_, f64>> {
        self.paths.as_ref().map(|paths| paths.view())
    }

    /// The filter that came first, with the likelihood, the seed and the backend.
    pub fn filter(&self) -> &FilterResult {
        &self.filter
    }

    /// The method that ran.
    pub fn method(&self) -> SmootherMethod {
        self.method
    }

    /// Where it ran.
    pub fn backend(&self) -> &BackendInfo {
        self.filter.backend()
    }

    /// The seed that repeats it.
    pub fn seed(&self) -> u64 {
        self.filter.seed()
    }

    /// Reasons to doubt the estimates, the filter's included.
    pub fn warnings(&self) -> Vec<Warning> {
        let Degeneracy {
            worst, rows: steps, ..
        } = self.ancestors;
        let few = worst.map(|(step, ancestors)| Warning::FewAncestors {
            step,
            ancestors,
            steps,
        });
        let paths = self
            .path_count
            .filter(|&paths| (paths as f64) < DEGENERATE_ESS);
        let added = few
            .into_iter()
            .chain(paths.map(|paths| Warning::FewPaths { paths }))
            .chain(self.withheld.clone());
        self.filter.warnings().into_iter().chain(added).collect()
    }

    /// The time of both passes and their transfers, without opening the device or compiling.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

impl Finished for SmootherResult {
    type Item = unit::Smoother;

    fn to_item(&self) -> Self::Item {
        unit::Smoother {
            method: self.method.to_string(),
            lag: match self.method {
                SmootherMethod::FixedLag(lag) => Some(lag),
                _ => None,
            },
            filter: self.filter.to_item(),
            smoothed: self.smoothed.to_item(),
            doubted: self.doubted.clone(),
            ancestors: self.ancestors.to_item(),
            path_count: self.path_count,
            paths: self.paths.clone(),
            elapsed: self.elapsed,
        }
    }

    fn from_item(item: Self::Item, backend: &BackendInfo) -> Result<Self> {
        Ok(Self {
            method: item
                .lag
                .map_or(item.method.parse()?, SmootherMethod::FixedLag),
            filter: FilterResult::from_item(item.filter, backend)?,
            smoothed: Estimates::from_item(item.smoothed),
            withheld: None,
            doubted: item.doubted,
            ancestors: Degeneracy::from_item(item.ancestors),
            path_count: item.path_count,
            paths: item.paths,
            elapsed: item.elapsed,
        })
    }

    fn filter_mut(&mut self) -> &mut FilterResult {
        &mut self.filter
    }
}
