//! Fits of state-space models against exact posteriors.

mod choice;
mod convergence;
mod dependent;
mod derived;
mod extremes;
mod gibbs;
mod hard_cases;
mod maximum;
mod nile;
mod refusals;

use smc::Fit;
use smc::ndarray::Axis;
use smc::prelude::*;

use crate::support::assert_unbiased;

/// The priors are those of the known answers.
fn level(method: FitMethod) -> Fitter {
    Fitter::new(&models::local_level().unwrap().ignoring_data())
        .method(method)
        .seed(1)
}

/// A short run of any method.
fn brief(fitter: Fitter, method: FitMethod) -> Fitter {
    let fitter = fitter.method(method).seed(1);
    match method {
        FitMethod::Smc2 => fitter.parameter_particles(100),
        FitMethod::If2 => fitter.chains(3).iterations(6).particles(100),
        _ => fitter.chains(3).warmup(20).iterations(10),
    }
}

/// Asserts that the chains of the fits, which are independent, give a function of one parameter its
/// exact mean and sd.
#[track_caller]
fn assert_moments(fits: &[Fit], parameter: usize, function: fn(f64) -> f64, [mean, sd]: [f64; 2]) {
    let averages = |of: &dyn Fn(f64) -> f64| {
        let each = |fit: &Fit| {
            fit.draws()
                .index_axis(Axis(2), parameter)
                .mapv(of)
                .mean_axis(Axis(1))
                .unwrap()
        };
        Vec::from_iter(fits.iter().flat_map(each))
    };
    assert_unbiased(averages(&function), mean);
    assert_unbiased(averages(&|x| (function(x) - mean).powi(2)), sd * sd);
}

/// The logarithm of an integral over an interval, and the mean and sd under it, by the midpoint rule.
fn quadrature([low, high]: [f64; 2], log_density: impl Fn(f64) -> f64) -> (f64, [f64; 2]) {
    let step = (high - low) / 4000.0;
    let nodes = (0..4000).map(|k| low + (f64::from(k) + 0.5) * step);
    let weighted = Vec::from_iter(nodes.map(|x| (x, log_density(x).exp() * step)));
    let [mass, first, second] = [0, 1, 2].map(|power| {
        weighted
            .iter()
            .map(|(x, weight)| x.powi(power) * weight)
            .sum::<f64>()
    });
    (
        mass.ln(),
        [
            first / mass,
            (second / mass - (first / mass).powi(2)).sqrt(),
        ],
    )
}
