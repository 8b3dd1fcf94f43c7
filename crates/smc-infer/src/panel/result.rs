//! What a filter or a smoother gives for a panel.

use std::time::Duration;

use smc_core::{BackendInfo, Result};
use smc_engine::summary::replicates::student_975;

use super::description::Panel;
use super::members::Members;
use crate::filter::FilterResult;
use crate::warning::Warning;

/// Each unit's own result, and their total likelihood.
#[derive(Clone, Debug)]
pub struct PanelResult<R> {
    names: Vec<String>,
    units: Vec<R>,
    by_unit: Vec<f64>,
    /// The total's standard error, and how many of those a 95% interval reaches.
    error: Option<[f64; 2]>,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) backend: BackendInfo,
    seed: u64,
    elapsed: Duration,
}

/// One unit's filter, its warnings and its time.
pub(crate) type Parts<'a> = (&'a FilterResult, Vec<Warning>, Duration);

impl<R> PanelResult<R> {
    pub(crate) fn new(
        members: &Members,
        units: Vec<R>,
        seed: u64,
        parts: impl Fn(&R) -> Parts,
    ) -> Self {
        let (leaders, parts) = (members.leaders(), Vec::from_iter(units.iter().map(parts)));
        let mut sizes = vec![0.0; units.len()];
        leaders.iter().for_each(|&leader| sizes[leader] += 1.0);
        let blocks = (0..units.len())
            .filter(|&unit| leaders[unit] == unit)
            .map(|unit| parts[unit].0);
        let variances: Option<Vec<f64>> = blocks
            .map(|block| block.log_likelihood_se().map(|se| se * se))
            .collect();
        let error = variances.map(|variances| {
            // Welch and Satterthwaite's degrees of freedom, for the units' like numbers of replicates.
            let (total, squares) = (
                variances.iter().sum::<f64>(),
                variances.iter().map(|v| v * v).sum::<f64>(),
            );
            let each = parts[0].0.log_likelihoods().len().max(2) - 1;
            [
                total.sqrt(),
                student_975(each.max((each as f64 * total * total / squares) as usize)),
            ]
        });
        let of_units = parts.iter().enumerate().flat_map(|(unit, parts)| {
            parts
                .1
                .iter()
                .map(move |warning| warning.in_unit(members.name(unit)))
        });
        let mut backend = parts[0].0.backend().clone();
        backend.bit_identical = parts.iter().all(|parts| parts.0.backend().bit_identical);
        Self {
            names: (0..units.len())
                .map(|unit| members.name(unit).to_owned())
                .collect(),
            by_unit: leaders
                .iter()
                .map(|&leader| parts[leader].0.log_likelihood() / sizes[leader])
                .collect(),
            warnings: Warning::abridged(members.approximation().into_iter().chain(of_units)),
            elapsed: parts.iter().map(|parts| parts.2).sum(),
            error,
            backend,
            seed,
            units,
        }
    }

    /// The sum over the units, each of which has first averaged its replicates' likelihoods. It is NaN if a
    /// [partial](crate::ParticleFilter::partial) result withholds any of them.
    pub fn log_likelihood(&self) -> f64 {
        self.by_unit.iter().sum()
    }

    /// Each unit's term. The units of a block have equal shares of the block's, which their own results give whole.
    pub fn log_likelihood_by_unit(&self) -> &[f64] {
        &self.by_unit
    }

    /// The total's standard error, if every unit has one.
    pub fn log_likelihood_se(&self) -> Option<f64> {
        self.error.map(|[error, _]| error)
    }

    /// A 95% confidence interval. Each unit's logarithm falls short by half its variance, which adds up over many
    /// units, so the interval reaches that much further above.
    pub fn log_likelihood_interval(&self) -> Option<[f64; 2]> {
        let ([error, reach], total) = (self.error?, self.log_likelihood());
        Some([
            total - reach * error,
            total + reach * error + 0.5 * error * error,
        ])
    }

    /// Whether the likelihood is one that more particles would not make exact.
    pub fn is_approximate(&self) -> bool {
        self.warnings.iter().any(Warning::is_approximation)
    }

    /// The units' names, in the panel's order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each unit's result.
    pub fn units(&self) -> &[R] {
        &self.units
    }

    /// The result of the unit of this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn unit(&self, name: &str) -> Result<&R> {
        Panel::find(self.names.iter().map(String::as_str), name).map(|unit| &self.units[unit])
    }

    /// Reasons to doubt the estimates. Of each kind it has the first few, and the units' own results have all.
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }

    /// Where it ran.
    pub fn backend(&self) -> &BackendInfo {
        &self.backend
    }

    /// The seed, given or drawn.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The time of the algorithm and its transfers, without opening the device or compiling.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}
