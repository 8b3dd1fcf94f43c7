//! The twisted filter: exact where the model is linear and Gaussian, and steady elsewhere.

use smc::ndarray::{Array1, Array2, arr1, arr2};
use smc::prelude::*;
use smc::{Check, Estimates, FilterResult, Kalman, Series, Warning};

use crate::seasonal::seasonal;
use crate::support::{
    self, assert_log_likelihood, assert_refused, assert_within_reported_error, engines,
};

fn twisted(model: &StateSpaceModel) -> ParticleFilter {
    ParticleFilter::new(model)
        .method(FilterMethod::Twisted)
        .moments(false)
        .seed(1)
}

fn spread(run: &FilterResult) -> f64 {
    support::mean_and_sd(run.log_likelihoods().to_vec()).1
}

/// Checks the likelihood against a far larger bootstrap filter's, and gives the ratio of the
/// variances at equal N. `largest_error` bounds the reported error of the two filters' difference.
fn gain(model: &StateSpaceModel, data: &impl Series, largest_error: f64) -> f64 {
    let filter = twisted(model).particles(1000).replicates(100);
    let plain = filter.clone().method(FilterMethod::Bootstrap).seed(2);
    let large = plain.clone().particles(20_000).replicates(30);
    let [ours, plain, large] =
        [filter, plain, large].map(|filter| filter.run(&Engine::cpu(), data).unwrap());
    let error = ours
        .log_likelihood_se()
        .unwrap()
        .hypot(large.log_likelihood_se().unwrap());
    assert_within_reported_error(
        ours.log_likelihood(),
        error,
        largest_error,
        large.log_likelihood(),
    );
    assert_eq!(ours.warnings(), []);
    println!("sd {:.4} against {:.4}", spread(&ours), spread(&plain));
    (spread(&plain) / spread(&ours)).powi(2)
}

#[test]
fn brent_is_unbiased_with_a_small_spread() {
    let returns = support::log_returns(&support::brent_prices());
    let filter = twisted(&models::volatility().unwrap().ignoring_data())
        .particles(1000)
        .replicates(100);
    for engine in engines() {
        let run = filter.run(&engine, &returns).unwrap();
        assert_log_likelihood(&run, 0.1, -1675.819240);
        assert!(spread(&run) <= 0.1, "{}", spread(&run));
    }
}

#[test]
fn linear_gaussian_models_are_exact_to_rounding() {
    let (vector, rows, exact) = support::four_dimensions();
    let (level, flows) = (
        models::local_level().unwrap().ignoring_data(),
        support::nile_with_gaps(),
    );
    // An unobserved start, an intermediate draw, and a state without noise of its own.
    let singular = StateSpaceModel::build(|m| {
        m.transition_first();
        let (x, copy) = (m.state("x", Normal::new(0.0, 1.0)), m.state("copy", 0.0));
        m.transition(x, 0.9 * x.previous() + m.draw(Normal::new(0.0, 1.0)));
        m.observe("y", Normal::new(m.transition(copy, x.previous()), 1.0));
    });
    let series = crate::known_answers::SHORT_SERIES;
    let cases = [
        (vector, rows.view(), exact),
        (level, flows.as_rows(), support::exact_level(&flows)),
        (
            singular.unwrap(),
            series.as_rows(),
            support::exact_autoregression(&series),
        ),
    ];
    for (model, data, exact) in cases {
        for engine in engines() {
            let run = twisted(&model)
                .particles(3)
                .replicates(4)
                .run(&engine, &data)
                .unwrap();
            for &found in run.log_likelihoods() {
                approx::assert_relative_eq!(
                    found,
                    exact.log_likelihood(),
                    max_relative = support::rounding(&engine)
                );
            }
        }
    }
}

#[test]
fn a_nonlinear_model_with_counts_gains_greatly() {
    // Two competing populations on the log scale, after Ricker.
    let model = StateSpaceModel::build(|m| {
        let [a, b] = ["a", "b"].map(|name| m.state(name, Normal::new(0.0, 0.5)));
        for (species, rival, name) in [(a, b, "count_a"), (b, a, "count_b")] {
            let growth = 1.2 - species.previous().exp() - 0.3 * rival.previous().exp();
            let size = m.transition(species, Normal::new(species.previous() + growth, 0.3));
            m.observe(name, Poisson::new(30.0 * size.exp()));
        }
    })
    .unwrap();
    let data = simulate(&model, &Engine::cpu(), 100, 1).unwrap();
    // The large filter's 30 replicates each have an sd of about 0.25.
    let gain = gain(&model, &data.observations(), 0.15);
    assert!(gain > 50.0, "{gain}");
}

#[test]
fn heavy_tails_a_uniform_start_and_state_dependent_noise_are_handled() {
    let tracking = models::tracking().unwrap().ignoring_data();
    let rough = StateSpaceModel::build(|m| {
        let x = m.state("x", Uniform::new(-1.0, 3.0));
        let mean = m.repeat(4.0, x.previous(), |_, x| x - 0.1 * x.sin());
        let x = m.transition(x, Normal::new(mean, 0.3 + 0.05 * x.previous().cos()));
        m.observe("y", Normal::new(x + 0.1 * x.powi(3), 0.2));
    })
    .unwrap();
    // The large filter's 30 replicates each have an sd of about 0.6, and of about 0.08.
    for (model, largest_error) in [(tracking, 0.35), (rough, 0.05)] {
        let data = simulate(&model, &Engine::cpu(), 30, 1).unwrap();
        let gain = gain(&model, &data.observations(), largest_error);
        assert!(gain > 2.0, "{gain}");
    }
}

/// The reference is importance sampling from a Laplace approximation, with an ESS of 7268.
#[test]
fn seasonal_counts_get_their_likelihood_level_and_forecasts() {
    let (model, counts) = seasonal(1.0);
    let filter = twisted(&model).particles(500).replicates(16).moments(true);
    let means = [
        54.8, 57.7, 46.5, 55.8, 46.6, 56.5, 62.1, 91.8, 82.1, 89.3, 105.6, 95.3,
    ];
    for engine in engines() {
        let run = filter.clone().forecast(12).run(&engine, &counts).unwrap();
        assert_eq!(run.warnings(), []);
        let error = run.log_likelihood_se().unwrap().hypot(0.01);
        assert_within_reported_error(run.log_likelihood(), error, 0.02, -603.853);
        let (filtered, forecast) = (run.filtered(), run.forecast().unwrap());
        let errors = filtered.mean_se().unwrap();
        let error = errors[[191, 0]].hypot(0.001);
        assert_within_reported_error(filtered.mean()[[191, 0]], error, 0.004, 4.083);
        approx::assert_abs_diff_eq!(filtered.sd()[[191, 0]], 0.069, epsilon = 0.005);
        let worst = (&errors / &filtered.sd()).fold(0.0, |worst: f64, &x| worst.max(x));
        assert!(worst < 0.1, "{worst}");
        for (month, mean) in means.into_iter().enumerate() {
            let error = forecast.mean_se().unwrap()[[month, 13]].hypot(0.003 * mean);
            assert_within_reported_error(forecast.mean()[[month, 13]], error, 0.015 * mean, mean);
        }
    }
}

#[test]
fn counts_under_a_very_wide_start_are_stable() {
    let run = |width| {
        let (model, counts) = seasonal(width);
        let filter = twisted(&model).particles(200).replicates(16).moments(true);
        filter.run(&Engine::cpu(), &counts[..60]).unwrap()
    };
    let (wide, wider) = (run(1e3), run(1e6));
    assert_eq!([wide.warnings(), wider.warnings()], [[], []]);
    // The start is flat for the data, so only its height differs, in each of 13 dimensions.
    let error = (wide.log_likelihood_se().unwrap()).hypot(wider.log_likelihood_se().unwrap());
    let gap = wide.log_likelihood() - wider.log_likelihood();
    assert_within_reported_error(gap, error, 0.03, 13.0 * 1e3f64.ln());
    let [a, b] = [&wide, &wider].map(|run| run.filtered());
    let error = a.mean_se().unwrap()[[59, 0]].hypot(b.mean_se().unwrap()[[59, 0]]);
    assert_within_reported_error(a.mean()[[59, 0]], error, 0.01, b.mean()[[59, 0]]);
}

/// A level, a constant drift and a quarterly season without noise, from a wide start.
fn diffuse(transition_first: bool) -> (StateSpaceModel, Kalman) {
    let model = StateSpaceModel::build(|m| {
        if transition_first {
            m.transition_first();
        }
        let [level, drift, a, b, c] =
            ["level", "drift", "a", "b", "c"].map(|name| m.state(name, Normal::new(0.0, 1000.0)));
        let level = m.transition(level, Normal::new(level.previous() + drift.previous(), 0.2));
        m.transition(drift, drift.previous());
        let season = m.transition(a, -(a.previous() + b.previous() + c.previous()));
        m.transition(b, a.previous());
        m.transition(c, b.previous());
        m.observe("y", Normal::new(level + season, 0.3));
    });
    let map = arr2(&[
        [1.0, 1.0, 0.0, 0.0, 0.0],
        [0.0, 1.0, 0.0, 0.0, 0.0],
        [0.0, 0.0, -1.0, -1.0, -1.0],
        [0.0, 0.0, 1.0, 0.0, 0.0],
        [0.0, 0.0, 0.0, 1.0, 0.0],
    ]);
    let noise = Array2::from_diag(&arr1(&[0.04, 0.0, 0.0, 0.0, 0.0]));
    let start = match transition_first {
        true => map.dot(&map.t()) * 1e6 + &noise,
        false => Array2::eye(5) * 1e6,
    };
    let kalman = Kalman::new(&[0.0; 5], &start).transition(&map, &noise);
    (
        model.unwrap(),
        kalman.observation(&[[1.0, 0.0, 1.0, 0.0, 0.0]], &[[0.09]]),
    )
}

const QUARTERS: [f64; 12] = [1.3, 0.2, 2.1, 1.4, 3.0, 1.9, 3.9, 3.1, 4.6, 3.2, 5.5, 4.9];

/// Asserts that every mean is within its error of the exact one, and that error a small part of the sd.
#[track_caller]
fn assert_follows(found: &Estimates, exact: &Estimates, states: usize) {
    for place in (0..exact.steps()).flat_map(|row| (0..states).map(move |k| [row, k])) {
        let (error, sd) = (found.mean_se().unwrap()[place], exact.sd()[place]);
        assert_within_reported_error(found.mean()[place], error, 0.05 * sd, exact.mean()[place]);
        approx::assert_relative_eq!(found.sd()[place], sd, max_relative = 0.1);
    }
}

#[test]
fn constant_states_and_wide_starts_are_filtered_as_kalman_does() {
    for (transition_first, engine) in [false, true].into_iter().zip(
        support::PRECISIONS
            .map(|p| Engine::cpu().with_precision(p))
            .into_iter()
            .rev(),
    ) {
        let (model, kalman) = diffuse(transition_first);
        let filter = twisted(&model)
            .particles(500)
            .replicates(64)
            .moments(true)
            .predictions(true);
        let (run, exact) = (
            filter.run(&engine, &QUARTERS).unwrap(),
            kalman.run(&QUARTERS).unwrap(),
        );
        approx::assert_abs_diff_eq!(run.log_likelihood(), exact.log_likelihood(), epsilon = 1e-3);
        assert_follows(run.filtered(), exact.filtered(), 5);
        assert_follows(run.predicted().unwrap(), exact.predicted(), 5);
        assert_eq!(run.warnings(), []);
    }
    // A level that hardly moves, and a flow with a digit too many.
    let mut typo = support::nile();
    typo[49] = 8210.0;
    for (level_sd, flows) in [(0.1, support::nile()), (38.0, typo)] {
        let mut model = models::local_level().unwrap().ignoring_data();
        model.set("level_sd", level_sd).unwrap();
        let kalman =
            Kalman::new(&[1000.0], &[[1e6]]).transition(&[[1.0]], &[[level_sd * level_sd]]);
        let exact = kalman
            .observation(&[[1.0]], &[[15099.0]])
            .run(&flows)
            .unwrap();
        let filter = twisted(&model).particles(500).replicates(64).moments(true);
        assert_follows(
            filter.run(&Engine::cpu(), &flows).unwrap().filtered(),
            exact.filtered(),
            1,
        );
    }
}

#[test]
fn a_summary_uses_no_later_row() {
    let (model, counts) = seasonal(1.0);
    let filter = twisted(&model)
        .particles(50)
        .replicates(2)
        .quantiles(&[0.3])
        .predictions(true);
    let whole = filter.run(&Engine::cpu(), &counts[..40]).unwrap();
    for row in [1, 9, 14, 27, 39] {
        let mut changed = counts[..40].to_vec();
        changed[row] = 500.0;
        let run = filter.run(&Engine::cpu(), &changed).unwrap();
        let first = |estimates: &Estimates, rows| estimates.select(&Estimates::default(), 0..rows);
        assert_eq!(first(run.filtered(), row), first(whole.filtered(), row));
        assert_ne!(
            first(run.filtered(), row + 1),
            first(whole.filtered(), row + 1)
        );
        let [ours, theirs] = [&run, &whole].map(|run| first(run.predicted().unwrap(), row + 1));
        assert_eq!(ours, theirs);
    }
}

#[test]
fn a_root_of_a_zero_covariate_matches_quadrature() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(0.9 * x.previous(), 0.5));
        let c = m.covariate("c");
        m.observe("y", Normal::new((x.exp() * c).sqrt(), 0.1));
    });
    let (model, rows) = (model.unwrap(), [[2.0, 4.0], [0.05, 0.0], [2.3, 4.0]]);
    let filter = twisted(&model).particles(1000).replicates(64).moments(true);
    let run = filter.run(&Engine::cpu(), &rows).unwrap();
    assert_log_likelihood(&run, 0.05, -0.422526);

    let grid = Array1::linspace(-5.0, 5.0, 501);
    let bell = |gap: f64, sd: f64| (-0.5 * (gap / sd).powi(2)).exp();
    let mut mass = grid.mapv(|x| bell(x, 1.0));
    for (row, [y, c]) in rows.into_iter().enumerate() {
        mass *= &grid.mapv(|x: f64| bell(y - (x.exp() * c).sqrt(), 0.1));
        let (found, exact) = (run.filtered(), mass.dot(&grid) / mass.sum());
        let error = found.mean_se().unwrap()[[row, 0]];
        assert_within_reported_error(found.mean()[[row, 0]], error, 0.005, exact);
        mass = grid.mapv(|new| mass.dot(&grid.mapv(|old| bell(new - 0.9 * old, 0.5))));
    }
}

#[test]
fn an_observation_of_the_previous_state_and_the_noise_is_twisted_too() {
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let (x, shock) = (
            m.state("x", Normal::new(0.0, 1.0)),
            m.draw(Normal::new(0.0, 1.0)),
        );
        m.observe(
            "y",
            Normal::new(m.transition(x, shock) + shock + x.previous(), 0.5),
        );
    });
    let filter = twisted(&model.unwrap()).particles(10).replicates(4);
    let run = filter.run(&Engine::cpu(), &[3.0]).unwrap();
    let exact = -0.5 * (9.0 / 5.25 + (std::f64::consts::TAU * 5.25).ln());
    (run.log_likelihoods().iter())
        .for_each(|&found| approx::assert_abs_diff_eq!(found, exact, epsilon = 1e-12));
}

#[test]
fn a_weekly_season_is_within_the_limit() {
    let model = StateSpaceModel::build(|m| {
        let weeks =
            Vec::from_iter((0..52).map(|k| m.state(&format!("week{k}"), Normal::new(0.0, 1.0))));
        let now = m.transition(weeks[0], Normal::new(weeks[51].previous(), 0.5));
        for pair in weeks.windows(2) {
            m.transition(pair[1], pair[0].previous());
        }
        m.observe("y", Normal::new(now, 1.0));
    });
    let run = twisted(&model.unwrap())
        .particles(2)
        .run(&Engine::cpu(), &[1.0; 3])
        .unwrap();
    let term = |variance: f64| -0.5 * (1.0 / variance + (std::f64::consts::TAU * variance).ln());
    approx::assert_abs_diff_eq!(
        run.log_likelihood(),
        term(2.0) + 2.0 * term(2.25),
        epsilon = 1e-10
    );
}

#[test]
fn the_summaries_have_the_same_bits_on_every_backend() {
    let (filter, data) = (
        twisted(&models::volatility().unwrap().ignoring_data()),
        [0.4, -1.9, f64::NAN, 30.0, 1.0],
    );
    let filter = filter
        .particles(3000)
        .predictions(true)
        .moments(true)
        .forecast(2);
    let ours = filter.run(&Engine::cpu(), &data).unwrap();
    assert_eq!(ours.summaries_from(), FilterMethod::Twisted);
    for precision in support::PRECISIONS {
        let engines = support::engines_at(precision);
        let comparison = Check::new()
            .filter(&filter, &engines[0], engines.last().unwrap(), &data)
            .unwrap();
        assert!(
            matches!(comparison, smc::Comparison::Identical { .. }),
            "{comparison}"
        );
    }
    assert_eq!(
        twisted(&models::sir().unwrap().ignoring_data())
            .method(FilterMethod::Bootstrap)
            .run(&Engine::cpu(), &[0.0; 0])
            .unwrap()
            .log_likelihood(),
        0.0
    );
    assert_eq!(
        twisted(&models::volatility().unwrap().ignoring_data())
            .run(&Engine::cpu(), &[0.0; 0])
            .unwrap()
            .log_likelihood(),
        0.0
    );
}

#[test]
fn a_twist_that_misses_the_mass_gets_a_warning() {
    // The likelihood is two spikes, to which its smooth part does not lead.
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(0.0, 1.0));
        m.observe(
            "y",
            Normal::new(
                x.abs().lt(1.0).select(100.0 * x, 0.0),
                x.abs().lt(1.0).select(1.0, 0.01),
            ),
        );
    });
    let run = twisted(&model.unwrap())
        .particles(100)
        .run(&Engine::cpu(), &[0.0; 3])
        .unwrap();
    assert!(
        matches!(run.warnings()[..], [Warning::PoorTwist { .. }]),
        "{:?}",
        run.warnings()
    );
}

#[test]
fn other_models_and_uses_are_refused() {
    let run = |model: StateSpaceModel| twisted(&model).run(&Engine::cpu(), &[1.0, 2.0]);
    assert_refused(
        run(models::sir().unwrap().ignoring_data()),
        &["Gaussian given the past", "`s`"],
    );
    let moving_by = |law: fn(&ModelBuilder, Real) -> Real| {
        let model = StateSpaceModel::build(|m| {
            let x = m.state("x", 1.0);
            m.observe("y", Normal::new(m.transition(x, law(m, x.previous())), 1.0));
        });
        model.unwrap()
    };
    assert_refused(
        run(moving_by(|m, x| m.draw(LogNormal::new(x, 1.0)))),
        &["`x` is not"],
    );
    assert_refused(
        run(moving_by(|m, x| m.draw(StudentT::new(x, 1.0, 3.0)))),
        &["`x` is not"],
    );
    assert_refused(
        run(moving_by(|m, x| m.draw(Normal::new(x, 1.0)).floor())),
        &["`x` is not"],
    );
    assert_refused(
        twisted(&support::autoregressions(65)).run(&Engine::cpu(), &[[0.0; 65]]),
        &["65", "64"],
    );
    let filter = twisted(&support::autoregressions(1));
    assert_refused(filter.online(&Engine::cpu()), &["online"]);
}

#[test]
fn the_likelihood_outlives_a_summary_pass_that_collapses() {
    // Only the second row tells the constant well enough to pass the first row's narrow gate.
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, x.previous());
        m.observe("y", Normal::new(x, 1e-4));
        m.log_weight(x.abs().lt(0.001).select(0.0, f64::NEG_INFINITY));
    });
    let run = twisted(&model.unwrap())
        .moments(true)
        .particles(5)
        .run(&Engine::cpu(), &[f64::NAN, 0.0])
        .unwrap();
    let exact = -0.5 * (std::f64::consts::TAU * (1.0 + 1e-8)).ln();
    approx::assert_abs_diff_eq!(run.log_likelihood(), exact, epsilon = 1e-6);
    assert!(
        matches!(run.warnings()[..], [Warning::NoSummaries { .. }]),
        "{:?}",
        run.warnings()
    );
}
