//! Scenarios, future covariates, and summaries of whole paths.

use proptest::prelude::*;
use smc::Paths;
use smc::ndarray::{Array2, array, s};
use smc::prelude::*;

use crate::support::{assert_refused, assert_within_error};

/// A level that the `dose`, and an interpolated `push`, move by known amounts.
fn dosed() -> StateSpaceModel {
    let mut model = StateSpaceModel::build(|m| {
        let (start, effect) = (m.parameter("start", 5.0), m.parameter("effect", 2.0));
        let share = m.parameter_in("share", 0.5, Bounds::PROBABILITY);
        let dose = m.covariate("dose");
        let push = m.interpolated(m.time("day"), "push").now();
        let x = m.state("x", Normal::new(start, 1.0));
        let x = m.transition(x, Normal::new(x.previous() + effect * dose + push, 1.0));
        m.derived("response", effect * dose);
        m.observe("y", Normal::new(x, share));
    })
    .unwrap();
    model
        .set_covariate_table(array![[0.0, 0.0], [20.0, 2.0]].view())
        .unwrap();
    model
}

const DATA: [[f64; 3]; 3] = [[5.0, 0.0, 1.0], [7.5, 1.0, 2.0], [9.0, 1.0, 3.0]];
const FUTURE: [[f64; 2]; 4] = [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0], [4.0, 7.0]];
const EFFECTS: [f64; 3] = [1.0, 2.0, 4.0];

fn predictive() -> Predictive {
    Predictive::new(&dosed(), &DATA)
        .posterior(&["effect"], &EFFECTS)
        .draws(3)
        .paths(12)
        .seed(1)
}

fn forecast() -> Paths {
    predictive().forecast(&Engine::cpu(), &FUTURE).unwrap()
}

/// With the same random numbers, a linear model's difference has no noise at all.
#[track_caller]
fn assert_difference(baseline: &Paths, scenario: Scenario, exact: impl Fn(f64) -> [f64; 4]) {
    let difference = baseline
        .scenario(&Engine::cpu(), &scenario)
        .unwrap()
        .minus(baseline)
        .unwrap();
    for name in ["x", "y"] {
        for (path, found) in difference.of(name).unwrap().outer_iter().enumerate() {
            let gaps = found
                .iter()
                .zip(exact(EFFECTS[path / 4]))
                .map(|(found, exact)| (found - exact).abs());
            assert!(
                gaps.fold(0.0, f64::max) < 1e-12,
                "path {path} of {name} differs by {found}"
            );
        }
    }
}

#[test]
fn a_scenario_keeps_the_draws_and_the_random_numbers() {
    let baseline = forecast();
    let from = Scenario::from_step;
    assert_difference(&baseline, Scenario::default(), |_| [0.0; 4]);
    assert_difference(&baseline, from(2).scale("effect", 2.0), |effect| {
        [0.0, 0.0, 3.0, 7.0].map(|x| x * effect)
    });
    assert_difference(&baseline, from(3).set("effect", 0.5), |effect| {
        [0.0, 0.0, 0.0, 4.0 * (0.5 - effect)]
    });
    assert_difference(&baseline, from(1).set("dose", 0.0), |effect| {
        [0.0, -2.0, -5.0, -9.0].map(|x| x * effect)
    });
    assert_difference(&baseline, from(1).scale("push", 0.0), |_| {
        [0.0, -0.5, -1.1, -1.8]
    });
    let in_turn = from(2)
        .shift("push", -1.0)
        .then_from_step(0)
        .shift("push", 1.0);
    assert_difference(&baseline, in_turn, |_| [1.0, 2.0, 2.0, 2.0]);

    let changed = baseline
        .scenario(&Engine::cpu(), &from(2).scale("effect", 2.0))
        .unwrap();
    assert_eq!(
        changed.of("response").unwrap().row(11),
        array![4.0, 8.0, 24.0, 32.0]
    );
    let gain = changed
        .total("x")
        .unwrap()
        .minus(&baseline.total("x").unwrap())
        .unwrap();
    assert!((gain.marginal().mean - 70.0 / 3.0).abs() < 1e-9);
}

#[test]
fn a_simulation_may_change_its_start() {
    let baseline = predictive()
        .simulate_given(&Engine::cpu(), &FUTURE)
        .unwrap();
    assert_difference(
        &baseline,
        Scenario::from_step(0).shift("start", 3.0),
        |_| [3.0; 4],
    );
}

#[test]
fn fewer_infections_never_give_more_in_any_path() {
    let model = StateSpaceModel::build(|m| {
        let rate = m.parameter_in("rate", 40.0, Bounds::POSITIVE);
        let infections = m.state("infections", Poisson::new(rate));
        let infections = m.transition(infections, Poisson::new(rate));
        m.observe("cases", Binomial::new(infections, 0.5));
    });
    let engine = Engine::cpu();
    let baseline = Predictive::new(&model.unwrap(), &[20.0])
        .paths(4000)
        .seed(1)
        .forecast(&engine, 5)
        .unwrap();
    let changed = baseline
        .scenario(&engine, &Scenario::from_step(0).scale("rate", 0.9))
        .unwrap();
    let averted = baseline
        .minus(&changed)
        .unwrap()
        .total("infections")
        .unwrap();
    assert!(averted.values().iter().all(|&count| count >= 0.0));
    // Independent runs would differ with an sd of 19.5.
    assert!(averted.marginal().sd < 2.0);
    assert_within_error(
        averted.marginal().mean,
        averted.marginal().sd / 4000.0_f64.sqrt(),
        20.0,
    );
}

#[test]
fn bad_scenarios_are_refused() {
    let (baseline, engine) = (forecast(), Engine::cpu());
    let (run, from) = (
        |scenario| baseline.scenario(&engine, &scenario),
        Scenario::from_step,
    );
    assert_refused(run(from(0).set("efect", 1.0)), &["efect", "effect", "push"]);
    assert_refused(run(from(4).set("effect", 1.0)), &["step 5", "only 4"]);
    assert_refused(
        run(from(0).set("start", 1.0)),
        &["`start`", "would do nothing"],
    );
    assert_refused(run(from(0).shift("day", 1.0)), &["`day`", "time"]);
    assert_refused(run(from(0).scale("share", 3.0)), &["share", "1.5"]);
    assert_refused(run(from(0).scale("dose", f64::NAN)), &["`dose`", "finite"]);
    assert_refused(predictive().forecast(&engine, 4), &["dose, day"]);
    assert_refused(
        predictive().forecast(&engine, &[[1.0, 30.0]]),
        &["step 1 ahead", "day"],
    );

    let smoothed = predictive().smooth(&engine).unwrap();
    assert_refused(
        smoothed.scenario(&engine, &from(0)),
        &["forecast or simulation"],
    );
    assert_refused(baseline.forecast(&engine, &FUTURE), &["only smoothed"]);
    let other = predictive().seed(2).forecast(&engine, &FUTURE).unwrap();
    assert_refused(baseline.minus(&other), &["random numbers"]);
    assert_refused(smoothed.followed_by(&other), &["random numbers"]);
    assert_refused(baseline.total("z"), &["`z`", "response"]);
    assert_refused(baseline.window(2..5), &["window"]);
}

#[test]
fn a_path_runs_on_from_the_past_into_its_forecast() {
    let mut data = Array2::from(DATA.to_vec());
    data[[0, 0]] = f64::NAN;
    let smoothed = predictive().data(&data).smooth(&Engine::cpu()).unwrap();
    let forecast = smoothed.forecast(&Engine::cpu(), &FUTURE).unwrap();
    let whole = smoothed.followed_by(&forecast).unwrap();
    assert_eq!(
        whole.of("x").unwrap().slice(s![.., ..3]),
        smoothed.of("x").unwrap()
    );
    assert_eq!(whole.values().slice(s![.., 3.., ..]), forecast.values());
    assert_refused(whole.total("y"), &["`y` is missing", "step 1"]);
    let [since, ahead] = [&whole.window(1..).unwrap(), &forecast]
        .map(|paths| paths.total("y").unwrap().marginal().mean);
    assert!((since - ahead - 16.5).abs() < 1e-9);
}

#[test]
fn an_angle_is_summarised_on_the_circle() {
    let model = StateSpaceModel::build(|m| {
        let heading = m.state("heading", WrappedNormal::new(3.1, 0.2));
        let heading = m.transition(heading, WrappedNormal::new(3.1, 0.2));
        m.observe("east", Normal::new(heading.cos(), 1.0));
    });
    let paths = Predictive::new(&model.unwrap(), &[0.0])
        .seed(1)
        .simulate(&Engine::cpu())
        .unwrap();
    let (table, error) = (paths.estimates(&[]).unwrap(), 0.2 / 16_000.0_f64.sqrt());
    assert_within_error(table.mean()[[0, 0]], error, 3.1);
    assert_within_error(table.sd()[[0, 0]], error, 0.2);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn summaries_agree_with_the_paths(seed: u64, count in 1..40_usize, start in 0..4_usize, threshold in 10.0..40.0) {
        let forecast = predictive().seed(seed).paths(count).forecast(&Engine::cpu(), &FUTURE).unwrap();
        let paths = forecast.window(start..).unwrap();
        let [peak, step, exceeds] = [paths.peak("y"), paths.peak_step("y"), paths.exceeds("y", threshold)].map(Result::unwrap);
        for (k, path) in paths.of("y").unwrap().outer_iter().enumerate() {
            prop_assert!(path.iter().all(|&y| y <= peak.values()[k]));
            prop_assert_eq!(path[step.values()[k] as usize - 3 - start], peak.values()[k]);
            prop_assert_eq!(exceeds.values()[k] == 1.0, path.iter().any(|&y| y > threshold));
        }
        let (table, last) = (paths.estimates(&[0.0, 0.5, 1.0]).unwrap(), paths.steps() - 1);
        let mut sorted = paths.of("y").unwrap().column(last).to_vec();
        sorted.sort_by(f64::total_cmp);
        let ranks = [0, (sorted.len() - 1) / 2, sorted.len() - 1];
        prop_assert_eq!(table.quantiles().slice(s![last, 2, ..]).to_vec(), ranks.map(|rank| sorted[rank]));
    }
}
