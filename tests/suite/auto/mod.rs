//! Filters and smoothers with default settings.

mod cases;
mod choice;
mod dense;
mod linear;
mod partly_linear;
mod withholding;

use smc::prelude::*;
use smc::{Estimates, FilterResult};

fn filter(model: &StateSpaceModel) -> ParticleFilter {
    ParticleFilter::new(model).seed(1)
}

fn run(model: &StateSpaceModel, data: &(impl smc::Series + ?Sized)) -> FilterResult {
    filter(model).run(&Engine::cpu(), data).unwrap()
}

/// Asserts that a mean is within its reported error of the exact one, that the error is small, and that
/// the sd is near the exact one.
#[track_caller]
fn assert_cell(table: &Estimates, cell: [usize; 2], [mean, sd]: [f64; 2]) {
    // Student's t with 15 degrees of freedom strays this far once in 300,000 tries.
    let (found, error) = (table.mean()[cell], table.mean_se().unwrap()[cell]);
    assert!(
        (found - mean).abs() <= 7.0 * error + 1e-9,
        "{cell:?}: {found} ± {error}, not {mean}"
    );
    assert!(
        error <= 0.05 * sd + 1e-9,
        "{cell:?}: an error of {error} for an sd of {sd}"
    );
    let found = table.sd()[cell];
    assert!(
        (found - sd).abs() <= 0.12 * sd + 1e-9,
        "{cell:?}: an sd of {found}, not {sd}"
    );
}

#[track_caller]
fn assert_likelihood(run: &FilterResult, exact: f64) {
    let (found, error) = (run.log_likelihood(), run.log_likelihood_se().unwrap());
    assert!(
        (found - exact).abs() <= 7.0 * error + 1e-6,
        "{found} ± {error}, not {exact}"
    );
    assert!(error <= 0.05, "an error of {error}");
}
