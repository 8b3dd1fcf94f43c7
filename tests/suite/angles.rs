//! Every summary of an angle is taken on the circle.

use std::f64::consts::{PI, TAU};

use smc::prelude::*;
use smc::{Estimates, Kalman, KalmanResult};

use crate::support::{
    assert_log_likelihood, assert_refused, assert_same_bits, assert_unbiased, bootstrap, engines,
};

const SEEN: [f64; 3] = [3.1, -3.1, 3.13];
const SEEDS: u64 = 16;

/// The heading's particles lie on both sides of ±π, whether it is declared or drawn as an angle.
fn heading(is_declared: bool) -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let x = if is_declared {
            let x = m.angle("heading", Uniform::new(-PI, PI));
            m.transition(x, Normal::new(x.previous(), 0.1))
        } else {
            let x = m.state("heading", VonMises::new(0.0, 0.0));
            m.transition(x, WrappedNormal::new(x.previous(), 0.1))
        };
        m.derived("seven", 7.0);
        m.derived_angle("left", x + 0.5 * PI);
        m.observe("compass", WrappedNormal::new(x, 0.1));
    });
    model.unwrap()
}

/// With so little noise, the circle is a line and the uniform start is a flat one.
fn exact(missing_rows: usize) -> KalmanResult {
    let mut rows = SEEN.map(|y| y.rem_euclid(TAU)).to_vec();
    rows.resize(SEEN.len() + missing_rows, f64::NAN);
    let kalman = Kalman::new(&[PI], &[[1e6]]).transition(&[[1.0]], &[[0.01]]);
    kalman.observation(&[[1.0]], &[[0.01]]).run(&rows).unwrap()
}

/// Checks a column of each run, at one row, against a normal.
fn assert_angle(runs: &[Estimates], at: [usize; 2], mean: f64, sd: f64) {
    let near = |run: &Estimates, x: f64| x + TAU * ((mean - run.mean()[at]) / TAU).round();
    assert!(runs.iter().all(|run| run.mean()[at].abs() <= PI));
    assert_unbiased(runs.iter().map(|run| near(run, run.mean()[at])), mean);
    assert_unbiased(runs.iter().map(|run| run.sd()[at]), sd);
    for (k, p) in runs[0].probabilities().iter().enumerate() {
        let quantiles = runs
            .iter()
            .map(|run| near(run, run.quantiles()[[at[0], at[1], k]]));
        assert_unbiased(quantiles, mean + 1.959964f64.copysign(p - 0.5) * sd);
    }
}

fn moments(exact: &Estimates, row: usize) -> (f64, f64) {
    (exact.mean()[[row, 0]], exact.sd()[[row, 0]])
}

#[test]
fn a_heading_near_a_half_turn_is_filtered_predicted_and_forecast() {
    let exact = exact(1);
    for (engine, is_declared) in engines().into_iter().zip([true, false].into_iter().cycle()) {
        let filter = bootstrap(&heading(is_declared))
            .particles(4000)
            .replicates(4);
        let filter = filter
            .quantiles(&[0.025, 0.975])
            .covariance(true)
            .predictions(true)
            .forecast(1);
        let runs = Vec::from_iter(
            (0..SEEDS).map(|seed| filter.clone().seed(seed).run(&engine, &SEEN).unwrap()),
        );
        let filtered = Vec::from_iter(runs.iter().map(|run| run.filtered().clone()));
        let sd = moments(exact.filtered(), 2).1;
        assert_angle(&filtered, [2, 0], 3.1395, sd);
        assert_angle(&filtered, [2, 2], 3.1395 + 0.5 * PI, sd);
        assert_unbiased(
            filtered
                .iter()
                .map(|run| run.covariance().unwrap()[[2, 0, 2]]),
            sd * sd,
        );
        assert_eq!(filtered[0].quantiles()[[2, 1, 0]], 7.0);
        assert!(
            filtered
                .iter()
                .all(|run| run.mean_se().unwrap()[[2, 0]] < 0.1 * sd)
        );

        let forecasts = Vec::from_iter(runs.iter().map(|run| run.forecast().unwrap().clone()));
        let (mean, sd) = moments(exact.filtered(), 3);
        assert_angle(&forecasts, [0, 0], mean, sd);
        assert_angle(&forecasts, [0, 3], mean, sd.hypot(0.1));
        let predicted = Vec::from_iter(runs.iter().map(|run| run.predicted().unwrap().clone()));
        let (mean, sd) = moments(exact.filtered(), 1);
        assert_angle(&predicted, [2, 3], mean, (sd * sd + 0.02).sqrt());

        let run = filter.replicates(32).seed(1).run(&engine, &SEEN).unwrap();
        assert_log_likelihood(&run, 0.1, -0.2378);
    }
}

#[test]
fn smoothers_and_particle_gibbs_agree_on_the_heading() {
    let (model, engine) = (heading(false), Engine::cpu());
    let (mean, sd) = moments(exact(0).smoothed(), 1);
    for method in [SmootherMethod::Backward, SmootherMethod::FixedLag(2)] {
        let smoothed = |seed| {
            let filter = bootstrap(&model).particles(20_000).seed(seed);
            Smoother::new(&filter)
                .method(method)
                .run(&engine, &SEEN)
                .unwrap()
                .smoothed()
                .clone()
        };
        assert_angle(&Vec::from_iter((0..SEEDS).map(smoothed)), [1, 0], mean, sd);
    }
    let states = |seed| {
        let fitter = Fitter::new(&model)
            .method(FitMethod::Gibbs)
            .particles(200)
            .chains(4);
        let fit = fitter
            .warmup(10)
            .iterations(100)
            .seed(seed)
            .run(&engine, &SEEN);
        fit.unwrap().states().unwrap().clone()
    };
    assert_angle(&Vec::from_iter((0..SEEDS).map(states)), [1, 0], mean, sd);
}

#[test]
fn degrees_are_refused() {
    let run = bootstrap(&heading(true)).run(&Engine::cpu(), &[3.0, 178.0]);
    assert_refused(run, &["compass", "radians"]);
}

#[test]
fn costly_every_backend_gives_the_same_bits() {
    let filter = bootstrap(&heading(false))
        .particles(300)
        .quantiles(&[0.1])
        .seed(1);
    assert_same_bits(|engine| filter.run(engine, &SEEN).unwrap().filtered().clone());
}
