//! A filter's predictive checks, as JSON and as text.

use ndarray::ArrayView2;
use serde_json::{Value, json};
use smc::PredictiveChecks;

use crate::output::{columns_by_name, rounded};
use crate::view::ViewOptions;

/// The probabilities of the central intervals whose coverage is reported.
const INTERVALS: [f64; 3] = [0.5, 0.8, 0.95];

/// Each table with its name.
pub fn tables(checks: &PredictiveChecks) -> [(&'static str, ArrayView2<'_, f64>); 3] {
    [
        ("pit", checks.pit()),
        ("residual", checks.residuals()),
        ("crps", checks.crps()),
    ]
}

pub fn as_json(checks: &PredictiveChecks) -> Value {
    let names = checks.names();
    let by_name = |values: Vec<Option<f64>>| Value::from_iter(names.iter().cloned().zip(values));
    let coverage = INTERVALS.map(|share| (share.to_string(), by_name(checks.coverage(share))));
    json!({
        "pit": columns_by_name(names, checks.pit()),
        "residuals": columns_by_name(names, checks.residuals()),
        "crps": columns_by_name(names, checks.crps()),
        "mean_crps": by_name(checks.mean_crps()),
        "coverage": Value::from_iter(coverage),
    })
}

pub fn lines(checks: &PredictiveChecks, view: &ViewOptions) -> Vec<(String, String)> {
    let (coverage, scores) = (
        INTERVALS.map(|share| checks.coverage(share)),
        checks.mean_crps(),
    );
    let line = |(k, name): (usize, &String)| {
        let shares = coverage
            .iter()
            .map(|shares| Some(format!("{:.0}%", 100.0 * shares[k]?)));
        let shares = shares.collect::<Option<Vec<_>>>()?.join(", ");
        let text = format!(
            "the 50%, 80% and 95% intervals cover {shares}; mean CRPS {}",
            rounded(scores[k]?)
        );
        Some((format!("check of {name}"), text))
    };
    let shown = checks
        .names()
        .iter()
        .enumerate()
        .filter(|name| view.shows(name.1));
    shown.filter_map(line).collect()
}
