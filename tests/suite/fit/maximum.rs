//! Maxima against exact ones, by the optimiser and by IF2.

use std::f64::consts::TAU;

use smc::prelude::*;
use smc::{Fit, Warning};

use crate::support::{self, assert_refused, independent, nile};

/// The Nile's highest log-likelihood under the declared start.
const HIGHEST: f64 = -640.380540;

fn exact(model: &StateSpaceModel) -> Fitter {
    Fitter::new(model).method(FitMethod::If2).seed(1)
}

fn by_particles(model: &StateSpaceModel) -> Fitter {
    support::fitter(model, FitMethod::If2)
        .particles(512)
        .seed(1)
}

/// The local level as a user might write it: no priors, and values far from the data's.
fn level() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let [obs_sd, level_sd] =
            ["obs_sd", "level_sd"].map(|name| m.parameter_in(name, 1.0, Bounds::POSITIVE));
        m.parameter("unused", 2.0);
        let x = m.state("x", Normal::new(m.parameter("start", 1000.0), 1000.0));
        let x = m.transition(x, Normal::new(x.previous(), level_sd));
        m.observe("y", Normal::new(x, obs_sd));
    });
    let mut model = model.unwrap();
    model.hold("start").unwrap();
    model
}

fn kalman(model: &StateSpaceModel, fit: &Fit, data: &[f64]) -> f64 {
    let mut model = model.clone();
    for (name, &value) in fit.names().iter().zip(&fit.maximum().unwrap().estimate) {
        model.set(name, value).unwrap();
    }
    let filter = ParticleFilter::new(&model).method(FilterMethod::Kalman);
    filter.run(&Cpu::new(), data).unwrap().log_likelihood()
}

#[test]
fn without_priors_the_optimiser_finds_the_maximum_from_any_seed_and_scale() {
    for (seed, unit) in (1..=12).zip([1.0, 1e-3, 1e4].into_iter().cycle()) {
        let mut model = level();
        model.set("obs_sd", unit).unwrap();
        let fit = exact(&model).seed(seed).run(&Cpu::new(), &nile()).unwrap();
        let maximum = fit.maximum().unwrap();
        assert_eq!(fit.names(), ["obs_sd", "level_sd"]);
        assert!(
            (maximum.log_likelihood - HIGHEST).abs() < 1e-6,
            "{maximum:?}"
        );
        assert!((maximum.aic() - (4.0 - 2.0 * HIGHEST)).abs() < 2e-6);
        assert_eq!((fit.warnings(), maximum.agreeing), (vec![], 8));
        for trace in &maximum.traces {
            assert!(trace.log_likelihoods.is_sorted() && trace.values.nrows() > 2);
        }
    }
}

#[test]
fn the_maximum_of_a_normal_sample_is_its_mean_and_sd() {
    let model = independent(|m| Normal::new(m.parameter("mean", 0.0), m.parameter("sd", 1.0)));
    for length in [3, 10, 100] {
        let (data, count) = (&nile()[..length], length as f64);
        let (mean, sd) = support::mean_and_sd(data.iter().copied());
        let sd = sd * (1.0 - 1.0 / count).sqrt();
        let fit = exact(&model).run(&Cpu::new(), data).unwrap();
        let maximum = fit.maximum().unwrap();
        approx::assert_relative_eq!(maximum.estimate[..], [mean, sd], max_relative = 1e-5);
        let highest = -0.5 * count * (1.0 + (TAU * sd * sd).ln());
        approx::assert_abs_diff_eq!(maximum.log_likelihood, highest, epsilon = 1e-8);
    }
}

#[test]
fn if2_leaves_its_box_and_needs_no_priors() {
    let mut boxed = level();
    boxed.set_search_box("obs_sd", 10.0, 20.0).unwrap();
    boxed.set_search_box("level_sd", 300.0, 400.0).unwrap();
    for model in [level(), boxed.clone()] {
        let fit = by_particles(&model)
            .chains(4)
            .run(&Cpu::new(), &nile())
            .unwrap();
        assert!(HIGHEST - kalman(&model, &fit, &nile()) < 0.1, "{fit}");
        assert_eq!(fit.warnings(), []);
    }
    let fit = by_particles(&boxed)
        .iterations(3)
        .rounds(2)
        .run(&Cpu::new(), &nile())
        .unwrap();
    let traces = &fit.maximum().unwrap().traces;
    for values in traces.iter().map(|trace| &trace.values) {
        assert_eq!(values.dim(), (6, 2));
        assert!((10.0..20.0).contains(&values[[0, 0]]) && (300.0..400.0).contains(&values[[0, 1]]));
    }
    // The second round starts from the best two of the eight.
    let restarts = traces.iter().map(|trace| trace.values[[3, 0]].to_bits());
    assert_eq!(std::collections::BTreeSet::from_iter(restarts).len(), 2);
}

#[test]
fn if2_follows_an_unbounded_parameter_far_out_of_its_box() {
    let mut model = independent(|m| Normal::new(m.parameter("mean", 0.0), 100.0));
    model.set_search_box("mean", 0.0, 10.0).unwrap();
    let fit = by_particles(&model).run(&Cpu::new(), &nile()).unwrap();
    let (mean, _) = support::mean_and_sd(nile());
    // Its standard error is 10, so this is a loss of 0.1.
    assert!(
        (fit.maximum().unwrap().estimate[0] - mean).abs() < 4.5,
        "{fit}"
    );
}

#[test]
fn a_parameter_of_the_start_is_found_from_the_graph_and_estimated() {
    let mut model = models::local_level().unwrap().ignoring_data();
    model.set("initial_sd", 1.0).unwrap();
    model.hold("obs_sd").unwrap();
    model.set_search_box("initial_mean", 500.0, 900.0).unwrap();
    let [optimised, searched] = [exact(&model), by_particles(&model)]
        .map(|fitter| fitter.run(&Cpu::new(), &nile()).unwrap());
    assert_eq!(
        searched.maximum().unwrap().acts_only_at_start,
        [false, true]
    );
    assert!(optimised.maximum().unwrap().log_likelihood - kalman(&model, &searched, &nile()) < 0.2);
}

#[test]
fn an_exact_estimate_on_its_bound_is_reported() {
    let swings = Vec::from_iter((0..60).map(|step| [880.0, 1120.0][step % 2]));
    let fit = exact(&level()).run(&Cpu::new(), &swings).unwrap();
    assert_eq!(fit.maximum().unwrap().on_bound, [None, Some(0.0)]);
    assert!(matches!(fit.warnings()[..], [Warning::OnBound { .. }]));

    let (mean, _) = support::mean_and_sd(nile());
    for (most, expected) in [(mean - 1.0, Some(mean - 1.0)), (mean + 1.0, None)] {
        let model = independent(|m| {
            Normal::new(
                m.parameter_in("mean", 0.0, Bounds::FINITE.below(most)),
                100.0,
            )
        });
        let fit = exact(&model).run(&Cpu::new(), &nile()).unwrap();
        assert_eq!(fit.maximum().unwrap().on_bound, [expected]);
    }
}

#[test]
fn a_ridge_is_reported_with_its_parameters() {
    let positive = |m: &ModelBuilder, name| m.parameter_in(name, 30.0, Bounds::POSITIVE);
    let product =
        independent(|m| Normal::new(positive(m, "a") * positive(m, "b"), positive(m, "sd")));
    let sum = independent(|m| {
        Normal::new(
            m.parameter("a", 400.0) + m.parameter("b", 400.0),
            positive(m, "sd"),
        )
    });
    for fitter in [exact(&product), exact(&sum), by_particles(&product)] {
        let fit = fitter.run(&Cpu::new(), &nile()).unwrap();
        assert_eq!(
            fit.maximum().unwrap().on_ridge,
            [true, true, false],
            "{fit}"
        );
        assert!(
            matches!(&fit.warnings()[..], [Warning::Ridge { names, .. }] if names == &["a", "b"])
        );
    }
    let mut idle = level();
    for name in ["obs_sd", "unused"] {
        idle.set_search_box(name, 100.0, 200.0).unwrap();
    }
    for fitter in [exact(&idle), by_particles(&idle).chains(2)] {
        let fit = fitter.run(&Cpu::new(), &nile()[..10]).unwrap();
        assert_eq!(fit.maximum().unwrap().on_ridge, [false, true], "{fit}");
    }
}

#[test]
fn searches_that_disagree_are_reported() {
    let run = |tilt: f64, [low, high]: [f64; 2]| {
        let mut model = independent(|m| {
            let a = m.parameter("a", 0.0);
            Normal::new(a * a, (tilt * a).exp())
        });
        model.set_search_box("a", low, high).unwrap();
        // So few iterations leave each search one draw from the box to start from.
        let fitter = exact(&model).chains(32).iterations(6);
        fitter
            .run(&Cpu::new(), &[3.9, 4.0, 4.1])
            .unwrap()
            .warnings()
    };
    assert!(matches!(
        run(0.0, [-3.0, 3.0])[..],
        [Warning::EqualPeaks { .. }]
    ));
    assert_eq!(run(0.0, [1.5, 3.0]), []);
    let tilted = run(0.1, [-1.0, 4.0]);
    assert!(
        matches!(tilted[..], [Warning::SearchesDisagree { .. }]),
        "{tilted:?}"
    );
}

#[test]
fn a_box_that_cannot_be_searched_is_refused() {
    let mut model = models::sir().unwrap().ignoring_data();
    for (name, [low, high], part) in [
        ("beta", [2.0, 1.0], "low end first"),
        ("beta", [0.0, f64::INFINITY], "finite"),
        ("beta", [f64::NAN, 1.0], "finite"),
        ("rho", [0.5, 1.5], "[0, 1]"),
        ("population", [700.0, 800.0], "whole number"),
        ("delta", [0.0, 1.0], "gamma"),
    ] {
        assert_refused(model.set_search_box(name, low, high), &[name, part]);
    }
    for name in ["beta", "gamma", "rho"] {
        model.set_search_box(name, 0.5, 0.5).unwrap();
    }
    assert_refused(exact(&model).run(&Cpu::new(), &[3.0]), &["nothing to fit"]);
    assert_refused(
        Fitter::new(&level()).rounds(2).run(&Cpu::new(), &[3.0]),
        &["pmmh takes no rounds"],
    );
}
