//! The smoothers against Kalman's and quadrature.

use smc::ndarray::{Axis, s};
use smc::prelude::*;
use smc::{Error, Estimates, Series, Warning};

use crate::known_answers::SHORT_SERIES;
use crate::support::{
    self, RUNS, assert_estimates, assert_refused, assert_unbiased, backward, bootstrap, engines,
};

const METHODS: [SmootherMethod; 3] = [
    SmootherMethod::Backward,
    SmootherMethod::FixedLag(2),
    SmootherMethod::Genealogy,
];

fn runs(
    filter: &ParticleFilter,
    method: SmootherMethod,
    engine: &Engine,
    data: &impl Series,
) -> Vec<Estimates> {
    let run = |seed| {
        Smoother::new(&filter.clone().seed(seed))
            .method(method)
            .run(engine, data)
    };
    (0..RUNS)
        .map(|seed| run(seed).unwrap().smoothed().clone())
        .collect()
}

#[test]
fn costly_nile_matches_kalman() {
    let filter = bootstrap(&models::local_level().unwrap().ignoring_data())
        .particles(8000)
        .moments(false);
    for (data, steps) in [
        (support::nile(), [0, 49, 99]),
        (support::nile_with_gaps(), [0, 29, 69]),
    ] {
        let exact = support::exact_level(&data);
        for engine in engines() {
            assert_estimates(
                &runs(&filter, SmootherMethod::Backward, &engine, &data),
                exact.smoothed(),
                &steps,
            );
        }
        assert_estimates(
            &runs(&filter, SmootherMethod::Genealogy, &Engine::cpu(), &data),
            exact.smoothed(),
            &steps[1..],
        );
    }
}

#[test]
fn a_fixed_lag_uses_just_that_many_later_rows() {
    let (filter, data) = (
        bootstrap(&models::local_level().unwrap().ignoring_data()).particles(8000),
        support::nile(),
    );
    for lag in [0, 1, 5, 500] {
        let data = &data[..20];
        let runs = runs(
            &filter,
            SmootherMethod::FixedLag(lag),
            &Engine::cpu(),
            &data.to_vec(),
        );
        for step in [0, 6, 16, 19] {
            let exact = support::exact_level(&data[..data.len().min(step + lag + 1)]);
            assert_estimates(&runs, exact.smoothed(), &[step]);
        }
    }
}

#[test]
fn costly_brent_matches_quadrature() {
    let returns = support::log_returns(&support::brent_prices());
    let filter = bootstrap(&models::volatility().unwrap().ignoring_data())
        .particles(10_000)
        .moments(false);
    let runs = runs(&filter, SmootherMethod::Backward, &Engine::cpu(), &returns);
    for (step, mean, sd) in [
        (1, 0.98795, 0.53180),
        (100, 1.59496, 0.38327),
        (250, 1.21159, 0.39758),
        (521, 4.49466, 0.27277),
        (766, 1.31754, 0.49765),
    ] {
        assert_unbiased(runs.iter().map(|run| run.mean()[[step - 1, 0]]), mean);
        assert_unbiased(runs.iter().map(|run| run.sd()[[step - 1, 0]]), sd);
    }
}

#[test]
fn four_dimensions_match_kalman() {
    let (model, data, exact) = support::four_dimensions();
    let filter = bootstrap(&model).particles(8000).covariance(true);
    for engine in engines() {
        assert_estimates(
            &runs(&filter, SmootherMethod::Backward, &engine, &data),
            exact.smoothed(),
            &[0, 7, 11],
        );
    }
    assert_estimates(
        &runs(&filter, SmootherMethod::FixedLag(4), &Engine::cpu(), &data),
        exact.smoothed(),
        &[7, 10],
    );
}

#[test]
fn guided_and_auxiliary_filters_lead_to_the_same_answer() {
    let exact = support::exact_autoregression(&SHORT_SERIES);
    for method in [FilterMethod::Guided, FilterMethod::Auxiliary] {
        for threshold in [0.0, 1.0] {
            let filter = bootstrap(&crate::guided::misguided())
                .method(method)
                .ess_threshold(threshold);
            let runs = runs(
                &filter.particles(50_000),
                SmootherMethod::Backward,
                &Engine::cpu(),
                &SHORT_SERIES,
            );
            assert_estimates(&runs, exact.smoothed(), &[0, 1, 2, 3, 4]);
        }
    }
}

#[test]
fn covariates_steps_and_the_previous_state_are_those_of_the_right_row() {
    // x less the known `shift` and the step is an autoregression, seen one row late.
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let (now, before) = (
            m.covariate("shift") + m.step(),
            m.covariate("last_shift") + m.step() - 1.0,
        );
        let x = m.state("x", Normal::new(-1.0, 1.0));
        let new = m.transition(x, Normal::new(0.9 * (x.previous() - before) + now, 1.0));
        m.observe("y", Normal::new(x.previous() - before, 1.0));
        m.derived("plain", new - now);
    });
    let shifts = [0.0, 5.0, -3.0, 2.0, 8.0, 1.0];
    let data: [[f64; 3]; 5] =
        std::array::from_fn(|row| [SHORT_SERIES[row], shifts[row + 1], shifts[row]]);
    let (filter, exact) = (
        bootstrap(&model.unwrap()).particles(8000),
        support::exact_autoregression(&SHORT_SERIES),
    );
    for method in [
        SmootherMethod::Backward,
        SmootherMethod::FixedLag(4),
        SmootherMethod::Genealogy,
    ] {
        let runs = runs(&filter, method, &Engine::cpu(), &data);
        for row in 0..4 {
            assert_unbiased(
                runs.iter().map(|run| run.mean()[[row, 1]]),
                exact.smoothed().mean()[[row + 1, 0]],
            );
            assert_unbiased(
                runs.iter().map(|run| run.sd()[[row, 1]]),
                exact.smoothed().sd()[[row + 1, 0]],
            );
        }
    }
}

#[test]
fn paths_have_the_joint_law_and_the_reported_moments() {
    let filter = bootstrap(&support::autoregressions(1))
        .particles(3000)
        .replicates(40)
        .seed(1);
    let smoother = backward(&filter).paths(700).keep_paths(true);
    let result = smoother.run(&Engine::cpu(), &SHORT_SERIES).unwrap();
    let paths = result.paths().unwrap();
    assert_eq!(paths.dim(), (40 * 700, 5, 1));
    approx::assert_abs_diff_eq!(
        paths.mean_axis(Axis(0)).unwrap().as_slice().unwrap(),
        result.smoothed().mean().as_slice().unwrap(),
        epsilon = 1e-12
    );
    assert_eq!(
        result.filter().log_likelihoods(),
        filter
            .run(&Engine::cpu(), &SHORT_SERIES)
            .unwrap()
            .log_likelihoods()
    );

    // Given the next state, a state's mean is linear in it with this slope.
    let exact = support::exact_autoregression(&SHORT_SERIES);
    let slope = 0.9 * (exact.filtered().sd()[[1, 0]] / exact.predicted().sd()[[2, 0]]).powi(2);
    let (mean, sd) = (exact.smoothed().mean(), exact.smoothed().sd());
    let product = |block: smc::ndarray::ArrayView3<f64>| {
        let [first, second] = [1, 2].map(|step| &block.slice(s![.., step, 0]) - mean[[step, 0]]);
        (first * second).mean().unwrap()
    };
    assert_unbiased(
        paths.axis_chunks_iter(Axis(0), 700).map(product),
        slope * sd[[2, 0]].powi(2),
    );
}

#[test]
fn costly_every_method_gives_the_same_bits_everywhere() {
    let data = &support::log_returns(&support::brent_prices())[510..530];
    let mut sizes = [(700, 3), (2500, 1)];
    for method in METHODS {
        sizes.reverse();
        for (particles, replicates) in support::some_of(sizes, 1) {
            let filter = bootstrap(&models::volatility().unwrap().ignoring_data())
                .particles(particles)
                .replicates(replicates);
            let smoother = Smoother::new(&filter.moments(false).seed(1)).method(method);
            support::assert_same_bits(|engine| {
                let result = smoother.run(engine, data).unwrap();
                (result.smoothed().clone(), result.warnings())
            });
        }
    }
}

#[test]
fn tiny_runs_and_collapsed_replicates_work() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Uniform::new(0.0, 1.0));
        let x = m.transition(x, Uniform::new(x.previous() - 1.0, x.previous() + 1.0));
        m.observe("y", Uniform::new(x - 0.3, x + 0.3));
    });
    let filter = bootstrap(&model.unwrap())
        .replicates(200)
        .seed(1)
        .quantiles(&[0.0, 1.0]);
    for method in METHODS {
        for (particles, steps) in [(1, 0), (1, 1), (1, 2), (3, 4)] {
            let smoother = Smoother::new(&filter.clone().particles(particles)).method(method);
            let result = smoother.run(&Engine::cpu(), &vec![0.5; steps]).unwrap();
            assert_eq!(result.smoothed().mean().dim(), (steps, 1));
            assert!(
                result
                    .smoothed()
                    .quantiles()
                    .iter()
                    .all(|x| (x - 0.5).abs() <= 0.3)
            );
            assert!(
                steps == 0
                    || result
                        .warnings()
                        .iter()
                        .any(|warning| matches!(warning, Warning::Collapsed { .. }))
            );
        }
    }
}

#[test]
fn costly_coalesced_paths_get_a_warning() {
    let filter = bootstrap(&support::autoregressions(1))
        .particles(500)
        .seed(1);
    let warnings = |method| {
        Smoother::new(&filter)
            .method(method)
            .run(&Engine::cpu(), &[0.5; 2000])
            .unwrap()
            .warnings()
    };
    for method in [SmootherMethod::Genealogy, SmootherMethod::FixedLag(1500)] {
        assert!(matches!(
            warnings(method)[..],
            [Warning::FewAncestors { steps: 500.., .. }]
        ));
    }
    assert_eq!(
        (
            warnings(SmootherMethod::Backward),
            warnings(SmootherMethod::FixedLag(5))
        ),
        (vec![], vec![])
    );
    let lone = backward(&filter).paths(1).run(&Engine::cpu(), &[0.5]);
    assert!(matches!(
        lone.unwrap().warnings()[..],
        [Warning::FewPaths { paths: 1, .. }]
    ));
    let tiny = filter.particles(3).run(&Engine::cpu(), &[50.0]);
    assert!(matches!(
        tiny.unwrap().warnings()[..],
        [Warning::Degenerate { .. }]
    ));
}

#[test]
fn a_transition_without_a_density_is_refused_unless_it_is_given() {
    let smooth = |model: &StateSpaceModel, method| {
        Smoother::new(&bootstrap(model).particles(100).seed(1))
            .method(method)
            .run(&Engine::cpu(), &[3.0, 8.0])
    };
    let sir = models::sir().unwrap().ignoring_data();
    assert_refused(
        smooth(&sir, SmootherMethod::Backward),
        &["`s` is not drawn from a distribution", "default smoother"],
    );
    assert_eq!(
        smooth(&sir, SmootherMethod::Genealogy)
            .unwrap()
            .smoothed()
            .steps(),
        2
    );

    let in_two_draws = |sd: Option<f64>| {
        let model = StateSpaceModel::build(|m| {
            let x = m.state("x", Normal::new(0.0, 1.0));
            let new = m.transition(
                x,
                Normal::new(m.draw(Normal::new(0.9 * x.previous(), 0.6)), 0.8),
            );
            m.observe("y", Normal::new(new, 1.0));
            if let Some(sd) = sd {
                m.transition_density(
                    Normal::new(0.9 * x.previous(), m.parameter("sd", sd)).log_density(new),
                );
            }
        });
        model.unwrap()
    };
    assert_refused(
        smooth(&in_two_draws(None), SmootherMethod::Backward),
        &["`x` depends on an intermediate draw"],
    );
    assert_refused(
        smooth(&in_two_draws(Some(-1.0)), SmootherMethod::Backward),
        &["step 1", "the sd of the Normal"],
    );
    let runs = runs(
        &bootstrap(&in_two_draws(Some(1.0))).particles(8000),
        SmootherMethod::Backward,
        &Engine::cpu(),
        &SHORT_SERIES,
    );
    assert_estimates(
        &runs,
        support::exact_autoregression(&SHORT_SERIES).smoothed(),
        &[0, 3],
    );
}

#[test]
fn a_history_that_would_not_fit_is_refused_with_its_size() {
    let filter = bootstrap(&support::autoregressions(1)).particles(1 << 22);
    for engine in engines() {
        let result = backward(&filter).run(&engine, &vec![0.0; 1 << 24]);
        assert!(
            matches!(result, Err(Error::History { .. })),
            "{:?}",
            result.err()
        );
        assert_refused(result, &["GiB", "fixed-lag"]);
    }
    let fixed = Smoother::new(&filter.particles(10)).method(SmootherMethod::FixedLag(70_000));
    assert_refused(
        fixed.run(&Engine::cpu(), &vec![0.0; 80_000]),
        &["lag", "65536"],
    );
    assert_refused(fixed.paths(5).run(&Engine::cpu(), &[0.0]), &["no paths"]);
}
