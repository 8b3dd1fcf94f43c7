//! All that a checkpoint holds, in format version 1.
//!
//! A field's name here is its key in the file, so no name may change. `docs/reference/checkpoints.md` gives the
//! order of the items, and says what may be added. Nothing else derives `Serialize` for a checkpoint:
//! a working struct is copied to and from its type here by [`stored_as!`](crate::stored_as).

#![allow(missing_docs)]

use std::time::Duration;

/// Declares structs that are maps with exactly these keys.
macro_rules! maps {
    ($($(#[$note:meta])* $name:ident { $($(#[$field_note:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$note])*
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_note])* pub $field: $type),*
        }
    )*};
}

pub mod fit;
pub mod sampler;
pub mod unit;

/// The name of each setting's fact, where it is not the name of the setting's field.
pub(super) const FACT_NAMES: [(&str, &str); 15] = [
    ("particles", "number of particles"),
    ("replicates", "number of replicates"),
    ("parameter_particles", "number of parameter particles"),
    ("chains", "number of chains"),
    ("iterations", "number of iterations"),
    ("warmup", "number of warm-up iterations"),
    ("sweeps", "number of sweeps"),
    ("chain_length", "chain length"),
    ("mcmc", "move"),
    ("resampling", "resampling scheme"),
    ("ess_threshold", "ESS threshold"),
    ("moments", "choice of moments"),
    ("quantiles", "list of quantiles"),
    ("covariance", "choice of covariance"),
    ("predictions", "choice of predictions"),
];

maps! {
    /// The first item.
    Header {
        /// The version of smc that wrote the file, and any other version that ran a part.
        release: String,
        other_release: Option<String>,
        record: Record,
        seed: u64,
        steps: usize,
        /// Whether the same-bits promise covers every part so far.
        bit_identical: bool,
    }

    /// What the run is of. Names and values are compared as text.
    #[derive(Clone, Debug, Default)]
    Record {
        facts: Vec<(String, String)>,
        /// Facts that are compared only if both records list them.
        #[serde(default)]
        details: Vec<(String, String)>,
        /// A digest of the model's graph, which only the release that made it can check.
        structure: String,
    }

    /// The item before a population's columns.
    #[derive(Debug, PartialEq)]
    Population { filters: usize, particles: usize, components: usize }

    Filter {
        /// The twisted pass, once the summary pass after it is under way.
        twisted: Option<Pass>,
        pass: Pass,
        /// Of the last row, if the model has times.
        time: Option<f64>,
    }

    /// The Kalman filter or smoother, which takes these rows again.
    Kalman { rows: usize }

    /// The item before those of the attempt that is under way.
    Growth {
        history: Vec<Assessment>,
        attempt: Attempt,
        /// Of the earlier attempts.
        steps: usize,
        elapsed: Duration,
    }

    /// The item before the wave of a panel's filter.
    Panel {
        /// Each unit's attempts, and its result once it wants no other.
        units: Vec<(Growth, Option<Pass>)>,
        /// The units of the wave under way, or of the last.
        wave: Vec<usize>,
        /// Of the waves that are over.
        rows: usize,
        elapsed: Duration,
    }

    Attempt { method: String, particles: usize, lag: Option<usize> }

    Assessment {
        attempt: Attempt,
        shortfall: f64,
        is_unsuited: bool,
        log_likelihood: f64,
        error: f64,
        filtered: Vec<[f64; 3]>,
        smoothed: Vec<[f64; 3]>,
        quantities: usize,
    }

    /// The results of one pass over the data, so far.
    Pass {
        log_likelihoods: Vec<f64>,
        /// After each row, the logarithm of the filters' mean likelihood.
        #[serde(default)]
        running: Vec<f64>,
        ess: Vec<f64>,
        degenerate_steps: usize,
        worst_step: Option<(usize, f64)>,
        filtered: Tables,
        predicted: Option<Tables>,
        /// Any other summaries, in the order in which a row takes them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        others: Vec<Tables>,
        elapsed: Duration,
    }

    #[derive(Default)]
    Tables {
        steps: usize,
        mean: Vec<f64>,
        sd: Vec<f64>,
        mean_se: Vec<f64>,
        quantiles: Vec<f64>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        quantile_se: Vec<f64>,
        covariance: Vec<f64>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        diagnostics: Vec<f64>,
    }

    /// A smoother that draws paths.
    PathSmoother {
        filter: Pass,
        /// The rows that the paths have visited, from the last.
        backward: Pass,
        /// By path, visited row and state, if the paths are kept.
        states: Vec<f64>,
        elapsed: Duration,
    }

    /// The item before the population of a user's particle system.
    System {
        /// The release that made the digest of the step, which no other can check, and the digest.
        step: (String, String),
        pass: Pass,
        inputs: Vec<f64>,
    }
}
