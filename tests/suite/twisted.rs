//! The twisted filter: exact where the model is linear and Gaussian, and steady elsewhere.

use smc::prelude::*;
use smc::{Check, FilterResult, Series, Warning};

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

#[test]
fn the_summaries_are_those_of_a_bootstrap_pass() {
    let (filter, data) = (
        twisted(&models::volatility().unwrap().ignoring_data()),
        [0.4, -1.9, f64::NAN, 3.0],
    );
    let filter = filter.particles(3000).moments(true).forecast(2);
    let [ours, plain] = [
        filter.clone(),
        filter.clone().method(FilterMethod::Bootstrap),
    ]
    .map(|filter| filter.run(&Engine::cpu(), &data).unwrap());
    assert_eq!(
        (ours.filtered(), ours.forecast()),
        (plain.filtered(), plain.forecast())
    );
    assert_eq!(ours.summaries_from(), FilterMethod::Bootstrap);
    assert!(ours.ess()[3] > plain.ess()[3]);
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
        twisted(&support::autoregressions(33)).run(&Engine::cpu(), &[[0.0; 33]]),
        &["33", "32"],
    );
    let filter = twisted(&support::autoregressions(1));
    assert_refused(filter.online(&Engine::cpu()), &["online"]);
    assert_refused(
        Smoother::new(&filter).run(&Engine::cpu(), &[1.0]),
        &["twisted"],
    );
}

#[test]
fn the_likelihood_outlives_a_bootstrap_pass_that_collapses() {
    let model = StateSpaceModel::build(|m| {
        let x = m.transition(m.state("x", Normal::new(0.0, 1.0)), Normal::new(0.0, 1.0));
        let y = m.observe("y", Normal::new(x, 1e-3));
        m.log_weight((x - y).abs().lt(0.01).select(0.0, f64::NEG_INFINITY));
    });
    let run = twisted(&model.unwrap())
        .moments(true)
        .particles(5)
        .run(&Engine::cpu(), &[0.0; 3])
        .unwrap();
    let exact = -1.5 * (std::f64::consts::TAU * (1.0 + 1e-6)).ln();
    approx::assert_abs_diff_eq!(run.log_likelihood(), exact, epsilon = 1e-6);
    assert!(
        matches!(run.warnings()[..], [Warning::NoSummaries { .. }]),
        "{:?}",
        run.warnings()
    );
}
