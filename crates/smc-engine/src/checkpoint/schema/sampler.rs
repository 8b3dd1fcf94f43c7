//! The items of an SMC sampler.

use std::ops::Range;
use std::time::Duration;

/// The centre and the precision of each random effect's site.
pub type Sites = Vec<[f64; 2]>;

maps! {
    Replicate {
        progress: Temperature,
        history: History,
        exponents: Vec<f64>,
        sweeps: Vec<usize>,
        log_evidence: f64,
        path_log_evidence: f64,
        variance: f64,
        poor_mixing: Option<(usize, f64)>,
        stages_in_batch: usize,
        node: PathNode,
        log_prior: [f64; 2],
        spread: ProposalCovariance,
        mixer: Tuning,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        sites: Sites,
    }

    Temperature { batch: Range<usize>, is_first: bool, exponent: f64 }

    History {
        ess: Vec<f64>,
        resampled: Vec<bool>,
        log_normalizing_constant: Vec<f64>,
        acceptance: Vec<Acceptance>,
        /// These two are always empty.
        monitors: Vec<()>,
        path: Vec<()>,
    }

    Acceptance { name: String, rate: Vec<f64> }

    PathNode { exponent: f64, mean: f64, variance: f64 }

    ProposalCovariance { mean: Vec<f64>, sd: Vec<f64>, factor: Vec<f64> }

    Tuning {
        step_sizes: Vec<f64>,
        accepted: Vec<f64>,
        sweeps: usize,
        untallied: usize,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        local: Option<usize>,
    }

    Reference { components: Vec<(f64, ProposalCovariance)>, whole: ProposalCovariance, is_survey: bool, sites: Sites }

    /// The item before the others, of a sampler that chooses its size.
    Sizing {
        particles: usize,
        replicates: usize,
        reference: Option<Reference>,
        /// Of the attempts that are over.
        attempts: usize,
        stages: usize,
        elapsed: Duration,
        log_prior: Option<[f64; 2]>,
        least_evidence: Option<f64>,
    }
}
