//! The ensemble Kalman filter.

#[expect(dead_code, reason = "it has a `main` of its own")]
#[path = "../../../examples/ensemble_kalman.rs"]
mod example;

use smc::prelude::*;

use super::{Joint, TIMES, assert_is_joint, lake_panel, lakes};
use crate::support::{
    self, assert_refused, assert_within_error, assert_within_reported_error, mean_and_sd,
};

fn ensemble(model: &StateSpaceModel) -> ParticleFilter {
    let filter = ParticleFilter::new(model).method(FilterMethod::EnsembleKalman);
    filter.particles(2000).replicates(16).seed(1)
}

#[test]
fn it_has_its_published_error_on_lorenz_96() -> smc::Result<()> {
    let (model, engine) = (example::lorenz_96()?, Engine::cpu());
    let truth = simulate(&model, &engine, 4400, 1)?;
    let run = example::published(&model)
        .seed(2)
        .run(&engine, &truth.observations())?;
    let errors = example::errors(run.filtered(), truth.states());
    let (mean, sd) = mean_and_sd(
        errors
            .chunks(200)
            .map(|rows| rows.iter().sum::<f64>() / 200.0),
    );
    let standard_error = sd / 20f64.sqrt();
    assert!(standard_error < 0.006, "{standard_error}");
    // The figure is published to two decimals.
    assert!((mean - 0.22).abs() < 0.005 + 3.0 * standard_error, "{mean}");
    Ok(())
}

#[test]
fn on_coupled_linear_units_it_is_the_joint_kalman_filter() -> smc::Result<()> {
    let panel = lake_panel(&TIMES);
    let (exact, run) = (
        Joint::of(&panel, 0.5, [0.0; 3]),
        ensemble(&lakes()).run_panel(&Engine::cpu(), &panel)?,
    );
    assert_is_joint(&run, &exact, [0.05, 0.01]);
    assert!(run.is_approximate());
    Ok(())
}

#[test]
fn it_takes_correlated_observations_with_gaps() -> smc::Result<()> {
    let (model, data, exact) = support::four_dimensions();
    let run = ensemble(&model).run(&Engine::cpu(), &data)?;
    assert_within_reported_error(
        run.log_likelihood(),
        run.log_likelihood_se().unwrap(),
        0.2,
        exact.log_likelihood(),
    );
    Ok(())
}

/// One row of counts, whose update is the best linear one: a gain of Var(x) / (Var(x) + E x) about the mean.
#[test]
fn counts_are_updated_by_their_means_and_variances_and_stay_counts() -> smc::Result<()> {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Binomial::new(400.0, 0.5));
        m.observe(
            "n",
            Poisson::new(m.transition(x, Binomial::new(x.previous(), 0.5))),
        );
    })?;
    let run = ensemble(&model).run(&Engine::cpu(), &[230.0, 100.0])?;
    assert_within_error(
        run.filtered().mean()[[0, 0]],
        run.filtered().mean_se().unwrap()[[0, 0]],
        200.0 + 30.0 / 3.0,
    );
    Ok(())
}

#[test]
fn observations_without_a_variance_and_other_uses_are_refused() -> smc::Result<()> {
    let model = |degrees: f64| {
        StateSpaceModel::build(|m| {
            let x = m.state("x", Normal::new(0.0, 1.0));
            let x = m.transition(x, x.previous());
            match degrees {
                1.0 => m.observe("y", Cauchy::new(x, 1.0)),
                _ => m.observe("y", StudentT::new(x, 1.0, degrees)),
            };
        })
    };
    let (engine, data) = (Engine::cpu(), [0.0, 1.0]);
    assert_refused(
        ensemble(&model(1.0)?).run(&engine, &data),
        &["means and variances", "`y`"],
    );
    assert_refused(
        ensemble(&model(2.0)?).run(&engine, &data),
        &["`y`", "too heavy"],
    );
    assert_refused(
        ensemble(&model(5.0)?).inflation(0.0).run(&engine, &data),
        &["inflation"],
    );
    assert_refused(
        ParticleFilter::new(&model(5.0)?)
            .inflation(1.1)
            .run(&engine, &data),
        &["inflation"],
    );
    assert_refused(
        ensemble(&model(5.0)?)
            .batched(&engine)
            .run(&Batch::new(&data)),
        &["approximate"],
    );
    Ok(())
}
