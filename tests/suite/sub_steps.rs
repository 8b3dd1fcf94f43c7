//! Euler sub-steps, accumulators, named values and periodic splines.

use approx::assert_abs_diff_eq;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use smc::Time;
use smc::ndarray::{Array1, Array2};
use smc::prelude::*;

use crate::support::{assert_refused, backward, bootstrap, engines, rounding};

const DAY: f64 = 1.0 / 365.25;

/// Its state is the number of each row's sub-steps.
fn counter(max_dt: f64, time: impl FnOnce(&ModelBuilder) -> Time) -> StateSpaceModel {
    StateSpaceModel::build(|m| {
        let states = [m.accumulator("count")];
        m.euler_transition(time(m), max_dt, states, |_, [count]| [count + 1.0]);
        m.observe("y", Normal::new(0.0, 1.0));
    })
    .unwrap()
}

fn states(model: &StateSpaceModel, engine: &Engine, times: &[f64]) -> Array2<f64> {
    simulate(model, engine, times, 1)
        .unwrap()
        .states()
        .to_owned()
}

fn counts(model: &StateSpaceModel, engine: &Engine, times: &[f64]) -> Vec<f64> {
    states(model, engine, times).column(0).to_vec()
}

fn saved(time: f64, decimals: usize) -> f64 {
    format!("{time:.decimals$}").parse().unwrap()
}

#[test]
fn rows_one_step_apart_take_one_step() {
    let model = StateSpaceModel::build(|m| {
        let (time, x) = (m.time_since("t", 0.0), m.state("x", 1.0));
        let end = m.euler(time, 0.01, x.previous(), |step, x| x - 30.0 * x * step.dt());
        m.observe("y", Normal::new(m.transition(x, end), 1.0));
    });
    let (model, times) = (
        model.unwrap(),
        Vec::from_iter((1..=12).map(|k| f64::from(k) / 100.0)),
    );
    for engine in engines() {
        assert_abs_diff_eq!(
            states(&model, &engine, &times)[[11, 0]],
            0.013841,
            epsilon = 5e-7
        );
    }
}

#[test]
fn decimal_years_have_their_days_however_they_were_rounded() {
    let roundings = (4..=10).map(Some).chain([None]);
    for (decimals, engine) in roundings.flat_map(|d| engines().into_iter().map(move |e| (d, e))) {
        for (gap, max_dt, count) in [
            (7.0 * DAY, DAY, 7.0),
            (7.0 / 365.0, DAY, 7.0),
            (7.0 * DAY, 1.0 / 365.0, 7.0),
            (7.0 * DAY, DAY / 4.0, 28.0),
            (DAY, DAY, 1.0),
            (1.0 / 12.0, 1.0 / 240.0, 20.0),
        ] {
            let round = |time: f64| decimals.map_or(f64::from(time as f32), |d| saved(time, d));
            let times =
                Vec::from_iter((0..520).map(|k| round(1950.0136892539 + f64::from(k) * gap)));
            let model = counter(max_dt, |m| m.time_with_lead("time", gap));
            assert_eq!(
                counts(&model, &engine, &times),
                [count; 520],
                "{decimals:?} {gap}"
            );
        }
    }
}

#[test]
fn a_step_that_is_truly_too_long_is_cut() {
    let (engine, times) = (Engine::cpu(), [5.0, 6.0, 6.0, 6.001, 9.001]);
    let counts = |max_dt| counts(&counter(max_dt, |m| m.time("t")), &engine, &times);
    assert_eq!(counts(0.99), [0.0, 2.0, 0.0, 1.0, 4.0]);
    assert_eq!(counts(0.33), [0.0, 4.0, 0.0, 1.0, 10.0]);
    assert_eq!(counts(1e9), [0.0, 1.0, 0.0, 1.0, 1.0]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn steps_fill_the_time_and_are_about_as_long_as_allowed(
        log_dt in -7.0..3.0_f64,
        gaps in prop::collection::vec(0.01..40.0_f64, 1..6),
    ) {
        let max_dt = 10_f64.powf(log_dt);
        let model = StateSpaceModel::build(|m| {
            let states = [m.accumulator("count"), m.state("time", 0.0), m.accumulator("end")];
            m.euler_transition(m.time_since("t", 0.0), max_dt, states, |step, [count, time, _]| {
                [count + 1.0, time + step.dt(), step.time() + step.dt()]
            });
            m.observe("y", Normal::new(0.0, 1.0));
        });
        let times = Vec::from_iter((1..=gaps.len()).map(|k| max_dt * gaps[..k].iter().sum::<f64>()));
        let found = states(&model.unwrap(), &Engine::cpu(), &times);
        for ((row, gap), time) in found.rows().into_iter().zip(gaps).zip(times) {
            prop_assert!(row[0] <= gap.ceil() && gap / row[0] <= 1.0 / 0.95);
            prop_assert!((row[1] / time - 1.0).abs() < 1e-12 && (row[2] / time - 1.0).abs() < 1e-12);
        }
    }
}

#[test]
fn the_time_of_year_is_taken_in_f64() {
    let last_step = |max_dt: f64, time: &dyn Fn(&ModelBuilder) -> Time| {
        StateSpaceModel::build(|m| {
            let (time, states) = (
                time(m),
                ["fraction", "wave"].map(|name| m.accumulator(name)),
            );
            m.euler_transition(time, max_dt, states, |step, _| {
                [step.year_fraction(), step.of_time(|t| (1000.0 * t).sin())]
            });
            m.named("at_row", m.year_fraction(time));
            m.observe("y", Normal::new(0.0, 1.0));
        })
        .unwrap()
    };
    let years = last_step(DAY, &|m| m.time_with_lead("time", 7.0 * DAY).in_years());
    let dates = last_step(0.5, &|m| m.time_since_date("date", "2020-02-27"));
    let (time, first_of_march) = (1950.0136892539, 18_322.0);
    for engine in &engines() {
        let found = [
            states(&years, engine, &[time]),
            states(&dates, engine, &[first_of_march]),
        ];
        let exact = [
            [
                time - DAY - 1950.0,
                (1000.0 * (time - DAY)).sin(),
                time - 1950.0,
            ],
            [
                59.5 / 366.0,
                (1000.0 * (first_of_march - 0.5_f64)).sin(),
                60.0 / 366.0,
            ],
        ];
        for (found, exact) in found.iter().flatten().zip(exact.as_flattened()) {
            assert_abs_diff_eq!(
                found,
                exact,
                epsilon = 1e-9 + rounding(engine) * exact.abs()
            );
        }
    }
}

#[test]
fn one_long_gap_does_not_widen_every_row() {
    let model = StateSpaceModel::build(|m| {
        let states = [m.accumulator("sum")];
        m.euler_transition(m.time("t"), 1.0, states, |step, [sum]| [sum + step.time()]);
        m.observe("y", Normal::new(0.0, 1.0));
    })
    .unwrap();
    let time = |row: usize| (row + if row < 1000 { 0 } else { 50_000 }) as f64;
    let data = Array2::from_shape_fn((5000, 2), |(row, column)| [0.0, time(row)][column]);
    let parts = model
        .layout()
        .series_in_parts(data.view(), Default::default());
    assert!(parts.map(|part| part.len()).sum::<usize>() < 5000 * 50_000 / 100);
    let run = bootstrap(&model)
        .particles(1)
        .seed(1)
        .run(&Cpu::new(), &data)
        .unwrap();
    let sums = [999, 1000, 4999].map(|row| run.filtered().mean()[[row, 0]]);
    assert_eq!(sums, [998.0, 50_001.0 * (999.0 + 50_999.0) / 2.0, 54_998.0]);
}

#[test]
fn accumulators_start_again_at_each_row() {
    let model = StateSpaceModel::build(|m| {
        let rates = Array1::from_iter([1.0, 10.0].map(Real::from));
        let states = [m.state("total", rates.clone()), m.accumulators("new", 2)];
        m.euler_transition(m.time_with_lead("t", 2.0), 0.5, states, |step, both| {
            both.map(|sum| sum + &rates * step.dt())
        });
        m.observe("y", Normal::new(0.0, 1.0));
    })
    .unwrap();
    assert_eq!(
        model.state_names(),
        ["total[1]", "total[2]", "new[1]", "new[2]"]
    );
    let expected = [
        [3.0, 30.0, 2.0, 20.0],
        [6.0, 60.0, 3.0, 30.0],
        [7.0, 70.0, 1.0, 10.0],
    ];
    assert_eq!(
        states(&model, &Engine::cpu(), &[10.0, 13.0, 14.0]),
        smc::ndarray::arr2(&expected)
    );
}

#[test]
fn a_named_draw_is_reported_and_keeps_its_density() {
    let define = |m: &ModelBuilder| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let shock = m.named("shock", Normal::new(0.0, 2.0));
        let x = m.transition(x, Normal::new(x.previous() + shock, 1.0));
        m.observe("y", Normal::new(x + shock, 1.0));
    };
    assert_refused(
        StateSpaceModel::build(define),
        &["`shock`", "transition_first"],
    );
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        define(m);
    });
    // y = 2 shock + noise of variance 3, so the shock's mean is 8 y / 19, and its variance 12 / 19.
    let filter = bootstrap(&model.unwrap()).particles(4000);
    let shock = |seed| {
        let run = backward(&filter.clone().seed(seed))
            .run(&Cpu::new(), &[3.0])
            .unwrap();
        assert_eq!(run.smoothed().names(), ["x", "shock"]);
        run.smoothed().mean()[[0, 1]]
    };
    crate::support::assert_unbiased((0..32).map(shock), 24.0 / 19.0);
}

#[test]
fn mistakes_in_time_are_named() {
    let build = |body: &dyn Fn(&ModelBuilder, Time, State) -> Real| {
        StateSpaceModel::build(|m| {
            let (time, x) = (m.time_since("t", 0.0), m.state("x", 0.0));
            m.observe("y", Normal::new(m.transition(x, body(m, time, x)), 1.0));
        })
    };
    assert_refused(
        build(&|m, time, x| m.euler(time, 0.0, x.previous(), |_, x| x)),
        &["sub-step", "positive"],
    );
    assert_refused(
        build(&|m, time, x| m.euler(time, 1.0, x.previous(), |step, _| step.year_fraction())),
        &["in_years"],
    );
    assert_refused(
        build(&|m, time, x| m.euler(time, 1.0, x.previous(), |step, x| step.of_time(|t| t + x))),
        &["that time alone"],
    );
    assert_refused(
        build(&|m, time, _| m.interpolated(time, "u").initial()),
        &["initial()", "previous()"],
    );
    let derive = |m: &ModelBuilder, time, x: State| {
        m.derived(
            "sum",
            m.euler(time, 1.0, Real::from(0.0), |step, sum| sum + step.time()),
        );
        x.previous()
    };
    assert_refused(build(&derive), &["derived", "sub-steps"]);
    let model = counter(1e-3, |m| m.time("t"));
    for end in [100.0, 1e300] {
        assert_refused(
            simulate(&model, &Cpu::new(), &[0.0, end], 1),
            &["`t`", "sub-steps", "2^16"],
        );
    }
}

/// pomp made the table's columns from the time less a month.
#[test]
fn periodic_splines_are_pomps() {
    let basis = |xs: &[f64], count, degree, period| {
        let model = StateSpaceModel::build(|m| {
            m.transition_first();
            m.named(
                "basis",
                periodic_bspline_basis(m.covariate("x"), count, degree, period),
            );
            m.observe("y", Normal::new(0.0, 1.0));
        });
        states(&model.unwrap(), &Engine::cpu(), xs)
            .into_iter()
            .collect::<Vec<_>>()
    };
    let lines = include_str!("../data/dacca_covariates.csv").lines().skip(1);
    let rows = Vec::from_iter(
        lines.map(|line| Vec::from_iter(line.split(',').map(|cell| cell.parse::<f64>().unwrap()))),
    );
    let times = Vec::from_iter(rows.iter().map(|row| row[0] - 1.0 / 12.0));
    let pomps = Vec::from_iter(rows.iter().flat_map(|row| &row[4..]).copied());
    assert_abs_diff_eq!(basis(&times, 6, 3, 1.0)[..], pomps[..], epsilon = 1e-10);
    assert_eq!(basis(&[-1.5], 4, 0, 4.0), [0.0, 0.0, 1.0, 0.0]);
    assert_eq!(basis(&[7.25], 4, 1, 4.0), [0.25, 0.0, 0.0, 0.75]);
    assert_eq!(basis(&[0.5], 4, 2, 4.0), [0.125, 0.75, 0.125, 0.0]);
    for values in basis(&[-1e-20, 0.3, 17.0], 5, 5, 2.5).chunks(5) {
        assert_abs_diff_eq!(values.iter().sum::<f64>(), 1.0, epsilon = 1e-14);
    }
}
