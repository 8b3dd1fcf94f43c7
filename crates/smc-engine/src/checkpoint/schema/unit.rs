//! The finished units of a panel that runs one unit after another, before anything is withheld from them.

use std::collections::BTreeSet;
use std::time::Duration;

use ndarray::{Array2, Array3};

use super::Tables;

maps! {
    /// The item before the units'.
    Turns { finished: usize, elapsed: Duration }

    Estimates { names: Vec<String>, probabilities: Vec<f64>, tables: Tables }

    Degeneracy { limit: f64, worst: Option<(usize, f64)>, rows: usize }

    Rows {
        log_likelihoods: Vec<f64>,
        running: Vec<f64>,
        ess: Vec<f64>,
        tables: Vec<(String, Estimates)>,
        degeneracy: Degeneracy,
        elapsed: Duration,
    }

    Filter {
        method: String,
        particles: usize,
        seed: u64,
        rows: Rows,
        summary_ess: Vec<f64>,
        by_step: Option<Vec<f64>>,
        forecast: Option<Estimates>,
        least_error: f64,
        is_disputed: bool,
        doubted: BTreeSet<usize>,
        mode: Option<Array2<f64>>,
        /// What a twisted filter's other passes have shown.
        collapse_of_summaries: Option<usize>,
        worst_of_summaries: Option<(usize, f64)>,
        higher_bootstrap: Option<f64>,
    }

    Smoother {
        method: String,
        lag: Option<usize>,
        filter: Filter,
        smoothed: Estimates,
        doubted: BTreeSet<usize>,
        ancestors: Degeneracy,
        path_count: Option<usize>,
        paths: Option<Array3<f64>>,
        elapsed: Duration,
    }
}
