//! Covariates, irregular times, loops and raw log-weights, filtered to exact answers.

use smc::Kalman;
use smc::prelude::*;

use crate::known_answers::SHORT_SERIES;
use crate::support::{
    self, assert_log_likelihood, assert_refused, assert_within_error, assert_within_reported_error,
    bootstrap, engines,
};

/// A random walk with drift `push` and variance 1 in each unit of time, taken in small steps.
fn walk() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let (time, push) = (m.time_since("time", 1e9), m.covariate("push"));
        let x = m.state("x", Normal::new(0.0, 1.0));
        let count = (time.elapsed() / 0.3).ceil();
        let dt = time.elapsed() / count;
        let moved = m.repeat(count, x.previous(), |_, x| {
            m.draw(Normal::new(x + push * dt, dt.sqrt()))
        });
        m.observe("y", Normal::new(m.transition(x, moved), 1.0));
    });
    model.unwrap()
}

#[test]
fn irregular_times_are_a_regular_series_with_gaps() {
    const GAP: f64 = f64::NAN;
    let data = [
        [0.5, 1e9 + 1.0, 0.2],
        [-0.3, 1e9 + 4.0, 0.2],
        [1.2, 1e9 + 6.0, 0.2],
    ];
    let kalman = Kalman::new(&[0.0], &[[1.0]])
        .transition(&[[1.0]], &[[1.0]])
        .drift(&[0.2]);
    let exact = kalman
        .observation(&[[1.0]], &[[1.0]])
        .run(&[GAP, 0.5, GAP, GAP, -0.3, GAP, 1.2, GAP, GAP])
        .unwrap();
    let filter = bootstrap(&walk()).particles(1000).replicates(40).seed(1);
    for engine in engines() {
        let mut online = filter.online(&engine).unwrap();
        data.iter().for_each(|row| online.observe(row).unwrap());
        let result = online.result();
        // The weights' relative variances add up to about 2.
        assert_log_likelihood(result, (2.0 / 1000f64).sqrt(), exact.log_likelihood());
        let future = online.forecast(&[[1e9 + 8.0, 0.2]]).unwrap();
        // At least half of the 40,000 particles count.
        assert_within_reported_error(
            future.mean()[[0, 0]],
            future.mean_se().unwrap()[[0, 0]],
            2.0 * exact.filtered().sd()[[8, 0]] / 20_000f64.sqrt(),
            exact.filtered().mean()[[8, 0]],
        );
        assert_refused(
            online.forecast(&[[1e9 + 5.0, 0.2]]),
            &["forecast", "step 1 ahead", "`time`", "earlier"],
        );
        assert_refused(online.forecast(3), &["covariates", "time, push"]);
    }
    support::assert_same_bits(|engine| filter.run(engine, &data).unwrap().filtered().clone());
}

#[test]
fn a_simulation_follows_its_covariates() {
    let covariates = [
        [1e9, 5.0],
        [1e9 + 1.0, 100.0],
        [1e9 + 1.0, -100.0],
        [1e9 + 3.0, -100.0],
    ];
    let states = simulate(&walk(), &Engine::cpu(), &covariates, 1)
        .unwrap()
        .states()
        .to_owned();
    assert_within_error(states[[1, 0]] - states[[0, 0]], 1.0, 100.0);
    assert_eq!(states[[2, 0]], states[[1, 0]]);
    assert_within_error(states[[3, 0]] - states[[2, 0]], 2f64.sqrt(), -200.0);
}

#[test]
fn a_raw_log_weight_counts_as_an_observation_would() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(0.9 * x.previous(), 1.0));
        m.log_weight(
            -0.5 * (m.covariate("y") - x).powi(2)
                - 0.5 * (m.parameter("tau", 1.0) * std::f64::consts::TAU).ln(),
        );
    });
    let mut model = model.unwrap();
    let run = |model: &StateSpaceModel| {
        bootstrap(model)
            .particles(1000)
            .replicates(40)
            .seed(1)
            .run(&Engine::cpu(), &SHORT_SERIES)
    };
    let found = run(&model).unwrap();
    // The weights' relative variances add up to about 3.
    assert_log_likelihood(&found, (3.0 / 1000f64).sqrt(), -7.747174242);
    assert_refused(
        simulate(&model, &Engine::cpu(), &[1.0], 1),
        &["raw log-weight"],
    );
    model.set("tau", 0.0).unwrap();
    assert_refused(run(&model), &["step 1", "raw log-weight", "`tau`"]);
}
