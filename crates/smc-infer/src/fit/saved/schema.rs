//! All that a saved fit holds, in format version 1.
//!
//! A field's name here is its key in the file, so no name may change. `docs/reference/saved-fits.md` says what each
//! means. A new key must have a default, and a reader passes over keys that it does not know.

use serde::{Deserialize, Serialize};

/// A missing value is `null`.
pub type Rows = Vec<Vec<Option<f64>>>;

#[derive(Serialize, Deserialize)]
pub struct Fit {
    pub release: String,
    pub model: Model,
    pub data: Rows,
    /// The header of the data's dates, and one for each row.
    pub labels: Option<(String, Vec<String>)>,
    pub covariate_table: Option<Rows>,
    #[serde(default)]
    pub covariate_table_has_dates: bool,
    pub settings: Settings,
    pub seed: u64,
    pub backend: String,
    pub precision: String,
    pub bit_identical: bool,
    pub seconds: f64,
    pub complete: bool,
    pub warnings: Vec<String>,
    pub filter: String,
    pub filter_reason: String,
    pub particles: usize,
    pub log_likelihood_variance: Option<f64>,
    pub acceptance: Option<f64>,
    pub importance_draws: Option<usize>,
    pub names: Vec<String>,
    /// By chain, iteration and name.
    pub draws: Vec<Vec<Vec<f64>>>,
    pub marginals: Vec<Marginal>,
    pub log_evidence: Option<f64>,
    pub log_evidence_se: Option<f64>,
    pub log_evidence_by_step: Vec<f64>,
    pub maximum: Option<Maximum>,
    pub note: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Model {
    pub states: Vec<String>,
    pub observations: Vec<String>,
    pub covariates: Vec<String>,
    pub interpolated: Vec<String>,
    pub parameters: Vec<Parameter>,
    /// Each part's description and fingerprint, which only the release that made them can check.
    pub fingerprints: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    /// None if it was fitted.
    pub value: Option<f64>,
    /// Whether the value is the one that the model declares.
    pub is_default: bool,
    pub bounds: String,
    /// As the user wrote it, and with its family and arguments spelled out.
    pub prior: Option<[String; 2]>,
    pub search_box: Option<[f64; 2]>,
}

/// Those that were named.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub method: String,
    pub filter: Option<String>,
    pub particles: Option<usize>,
    pub parameter_particles: Option<usize>,
    pub chains: Option<usize>,
    pub iterations: Option<usize>,
    pub rounds: Option<usize>,
    pub warmup: Option<usize>,
    pub resampling: Option<String>,
    pub ess_threshold: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Marginal {
    pub mean: f64,
    pub sd: f64,
    pub quantiles: [f64; 3],
    pub effective_size: f64,
    pub convergence: Option<Convergence>,
}

#[derive(Serialize, Deserialize)]
pub struct Convergence {
    /// None if it is infinite.
    pub r_hat: Option<f64>,
    pub ess_bulk: f64,
    pub ess_tail: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Maximum {
    pub estimate: Vec<f64>,
    pub on_bound: Vec<Option<f64>>,
    pub on_ridge: Vec<bool>,
    pub acts_only_at_start: Vec<bool>,
    /// A log-likelihood is None where it is -inf.
    pub log_likelihood: Option<f64>,
    pub log_likelihood_se: Option<f64>,
    pub log_likelihoods: Vec<Option<f64>>,
    pub agreeing: usize,
    pub traces: Vec<Trace>,
}

#[derive(Serialize, Deserialize)]
pub struct Trace {
    pub first_pass: usize,
    pub values: Rows,
    pub log_likelihoods: Vec<Option<f64>>,
}
