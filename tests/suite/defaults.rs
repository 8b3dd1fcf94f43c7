//! The ready-made models take their defaults from the data, under every algorithm.

use rand::{RngExt, SeedableRng, rngs::StdRng};
use smc::ndarray::{Array2, ArrayView2};
use smc::prelude::*;
use smc::{Error, Series};

use crate::support;

fn value(model: &StateSpaceModel, name: &str) -> f64 {
    let mut parameters = model.parameters().iter();
    parameters.find(|p| p.name() == name).unwrap().value()
}

fn moved(data: ArrayView2<f64>, [scale, shift]: [f64; 2]) -> Array2<f64> {
    data.mapv(|y| scale * y + shift)
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() < tolerance,
        "{found} for {expected}"
    );
}

/// Durbin and Koopman (2012), section 2.10.3, give the variances 15099 and 1469.1.
#[test]
fn the_local_level_is_at_its_maximum_likelihood() {
    let (nile, mut model) = (support::nile(), models::local_level().unwrap());
    let fitted = model.for_data(nile.as_rows()).unwrap();
    assert_near(value(&fitted, "obs_sd"), 15099f64.sqrt(), 2e-4);
    assert_near(value(&fitted, "level_sd"), 1469.1f64.sqrt(), 2e-4);
    // The model keeps those values for other data.
    let kept = fitted.for_data([1.0, 2.0].as_rows()).unwrap();
    assert_eq!(value(&kept, "obs_sd"), value(&fitted, "obs_sd"));

    // With a level that is as good as constant, the noise is the sample's sd.
    model.set("level_sd", 1e-3).unwrap();
    let constant = model.for_data(nile.as_rows()).unwrap();
    assert_eq!(value(&constant, "level_sd"), 1e-3);
    assert_near(value(&constant, "obs_sd"), nile.as_rows().std(1.0), 1e-4);
}

#[test]
fn parameters_follow_any_scale_and_shift() {
    let rng = &mut StdRng::seed_from_u64(1);
    for (name, powers) in [
        (
            "local-level",
            &[("obs_sd", 1), ("level_sd", 1), ("initial_sd", 1)][..],
        ),
        (
            "tracking",
            &[("obs_scale", 1), ("position_var", 2), ("initial_vx", 1)],
        ),
    ] {
        let model = models::by_name(name).unwrap();
        for seed in 0..10 {
            let series = simulate(&model, &Engine::cpu(), 60, seed).unwrap();
            let scale = 10f64.powf(rng.random_range(-100.0..100.0));
            let other = moved(
                series.observations(),
                [scale, scale * rng.random_range(-1e4..1e4)],
            );
            let [plain, other] =
                [series.observations(), other.view()].map(|y| model.for_data(y).unwrap());
            for &(name, power) in powers {
                assert_near(
                    value(&other, name),
                    value(&plain, name) * scale.powi(power),
                    1e-3,
                );
            }
        }
    }
}

#[test]
fn simulated_parameters_are_found_again() {
    // Each tolerance is three or more of the estimate's standard errors.
    for (name, checks) in [
        (
            "volatility",
            &[("mu", 0.25), ("rho", 0.02), ("sigma", 0.25)][..],
        ),
        ("tracking", &[("obs_scale", 0.1), ("position_var", 0.15)]),
    ] {
        let model = models::by_name(name).unwrap();
        let series = simulate(&model, &Engine::cpu(), 5000, 1).unwrap();
        let fitted = model.for_data(series.observations()).unwrap();
        for &(name, tolerance) in checks {
            assert_near(value(&fitted, name), value(&model, name), tolerance);
        }
    }
}

#[test]
fn every_algorithm_gives_the_niles_answers_on_another_scale() {
    let (model, engine, nile) = (
        models::local_level().unwrap(),
        Engine::cpu(),
        support::nile(),
    );
    let filter = support::bootstrap(&model).particles(2000).seed(1);
    // With the same random numbers, only rounding parts the answers.
    let answers = |[scale, shift]: [f64; 2]| {
        let data = moved(nile.as_rows(), [scale, shift]);
        let filtered = filter.run(&engine, &data).unwrap();
        let smoothed = support::backward(&filter).run(&engine, &data).unwrap();
        let batch = filter
            .batched(&engine)
            .run(&Batch::of_series([&data, &data]))
            .unwrap();
        assert_eq!(batch.log_likelihoods()[0], filtered.log_likelihood());
        [
            filtered.log_likelihood() + 100.0 * scale.ln(),
            (filtered.filtered().mean()[[99, 0]] - shift) / scale,
            (smoothed.smoothed().mean()[[30, 0]] - shift) / scale,
        ]
    };
    let fit = |scale: f64| {
        let fitter = Fitter::new(&model)
            .particles(64)
            .warmup(200)
            .iterations(300)
            .seed(1);
        let fit = fitter
            .run(&engine, &moved(nile.as_rows(), [scale, 0.0]))
            .unwrap();
        let noise = fit.marginal("obs_sd").unwrap();
        let [mean, error] = [noise.mean, noise.sd / noise.effective_size.sqrt()].map(|x| x / scale);
        // The posterior sd is 13, and the 1200 draws should be worth about 50. This allows for 10.
        support::assert_error_at_most(error, 13.0 / 10f64.sqrt());
        [mean, error]
    };
    let (plain, [mean, error]) = (answers([1.0, 0.0]), fit(1.0));
    for change in [[0.01, 0.0], [10.0, -1e5], [1e6, 0.0]] {
        for (found, expected) in answers(change).into_iter().zip(plain) {
            assert_near(found, expected, 1e-6);
        }
        let [other, other_error] = fit(change[0]);
        assert!((other - mean).abs() < 4.0 * error.hypot(other_error));
    }
}

#[test]
fn what_the_data_do_not_show_is_required() {
    let refusal = |model: smc::Result<StateSpaceModel>, data: &[f64]| {
        let error = ParticleFilter::new(&model.unwrap())
            .run(&Engine::cpu(), data)
            .unwrap_err();
        assert!(matches!(error, Error::Setting { .. }), "{error}");
        error.to_string()
    };
    assert!(refusal(models::sir(), &[1.0, 4.0]).contains("`population`"));
    assert!(refusal(models::volatility(), &[0.0, 0.0]).contains("`mu`"));
    assert!(refusal(models::volatility(), &[17.0, 17.2, 16.9]).contains("log returns"));
    for data in [&[5.0][..], &[5.0, 5.0], &[f64::NAN]] {
        assert!(refusal(models::local_level(), data).contains("`obs_sd`"));
    }
    let (mut sir, grid) = (support::bootstrap(&models::sir().unwrap()), [500.0, 900.0]);
    sir = sir.particles(100).seed(1);
    let batch = Batch::new(&[1.0, 4.0]).parameters(&["population"], &grid);
    assert!(
        sir.batched(&Engine::cpu())
            .run(&batch)
            .unwrap()
            .log_likelihoods()
            .sum()
            .is_finite()
    );
}

#[test]
fn a_prior_that_was_given_or_removed_stays_so() {
    let mut model = models::local_level().unwrap();
    model.set_prior("obs_sd", LogNormal::new(5.0, 0.5)).unwrap();
    model.remove_prior("level_sd").unwrap();
    let model = model.for_data([1e6, 3e6, 2e6].as_rows()).unwrap();
    let priors = model
        .parameters()
        .iter()
        .flat_map(|p| p.prior().map(ToString::to_string));
    assert_eq!(Vec::from_iter(priors), ["LogNormal(5, 0.5)"]);
}

#[test]
fn a_checkpoint_holds_the_values_that_were_not_set() {
    let (folder, engine, nile) = (tempfile::tempdir().unwrap(), Engine::cpu(), support::nile());
    let run = |model: StateSpaceModel| {
        let filter = support::bootstrap(&model).particles(100).seed(1);
        let filter = filter.checkpoint(Checkpoint::new(folder.path().join("run.smc")));
        filter.run(&engine, &nile).unwrap().log_likelihood()
    };
    let model = models::local_level().unwrap();
    assert_eq!(run(model.clone().ignoring_data()), run(model));
}

#[test]
fn an_online_filter_says_that_it_had_no_data_to_follow() {
    let warnings = |model: &StateSpaceModel| {
        let mut online = ParticleFilter::new(model)
            .particles(1000)
            .seed(1)
            .online(&Engine::cpu())
            .unwrap();
        online.feed(&[1100.0]).unwrap();
        online.result().warnings()
    };
    let model = models::local_level().unwrap();
    assert_eq!(warnings(&model), [smc::Warning::DeclaredValues]);
    assert_eq!(
        warnings(&model.for_data(support::nile().as_rows()).unwrap()),
        []
    );
}

#[test]
fn a_sampler_follows_its_data_however_it_is_run() {
    let (model, engine) = (models::mixture(1).unwrap(), Engine::cpu());
    let values = [-3001.0, -2999.5, -3000.2, -2998.9, -3000.7];
    let sampler = |model| SmcSampler::new(model).particles(1024).seed(1);
    let settled = model.for_data(values.as_rows()).unwrap();
    let expected = sampler(&settled).run(&engine, &values).unwrap();
    let (sampler, go_on) = (sampler(&model), |_: &_| std::ops::ControlFlow::Continue(()));
    for found in [
        sampler.run(&engine, &values),
        sampler.run_with(&engine, &values, go_on),
        sampler.start(&engine, &values).unwrap().finish(),
    ] {
        assert_eq!(found.unwrap().log_evidence(), expected.log_evidence());
    }
}
