//! Profiles against closed forms, and against Kalman filters on a grid.

use std::ops::ControlFlow;

use smc::prelude::*;
use smc::{Error, IntervalEnd, Profile, Warning};

use crate::support::{self, assert_refused, assert_same_bits, independent, nile};

const CUTOFF: f64 = 1.920729410347062;

fn level() -> StateSpaceModel {
    models::local_level().unwrap().ignoring_data()
}

fn exact(model: &StateSpaceModel, name: &str, data: &[f64]) -> Profile {
    Fitter::new(model)
        .seed(1)
        .profile(name, &Cpu::new(), data)
        .unwrap()
}

fn by_particles(model: &StateSpaceModel) -> Fitter {
    support::fitter(model, FitMethod::If2)
        .particles(256)
        .chains(4)
        .iterations(48)
}

/// The local level's highest log-likelihood at this `level_sd`, on a grid of `obs_sd` that is refined twice.
fn on_a_grid(level_sd: f64, data: &[f64]) -> f64 {
    let log_likelihood = |obs_sd: f64| {
        let (mut mean, mut variance, mut total) = (1000.0, 1e6, 0.0);
        for y in data {
            let spread = variance + obs_sd * obs_sd;
            total -= 0.5 * ((std::f64::consts::TAU * spread).ln() + (y - mean).powi(2) / spread);
            mean += variance / spread * (y - mean);
            variance = variance * obs_sd * obs_sd / spread + level_sd * level_sd;
        }
        total
    };
    let best = [2.0, 0.04, 0.0008].iter().fold(150.0, |centre, step| {
        let grid = (-60..=60).map(|k| centre + f64::from(k) * step);
        grid.max_by(|&a, &b| log_likelihood(a).total_cmp(&log_likelihood(b)))
            .unwrap()
    });
    log_likelihood(best)
}

fn swings() -> Vec<f64> {
    Vec::from_iter((0..60).map(|step| [880.0, 1120.0][step % 2]))
}

#[test]
fn an_exact_profile_is_that_of_a_grid_of_kalman_filters() {
    let profile = exact(&level(), "level_sd", &nile());
    assert!((profile.log_likelihood + 640.380540).abs() < 1e-6);
    for &[value, height] in &profile.curve {
        assert!((on_a_grid(value, &nile()) - height).abs() < 1e-6, "{value}");
    }
    for end in profile.interval() {
        assert!(
            (on_a_grid(end, &nile()) + 640.380540 + CUTOFF).abs() < 1e-5,
            "{profile}"
        );
    }
    assert!(
        profile.curve.len() >= 32
            && profile.interval()[0] < profile.estimate
            && profile.estimate < profile.interval()[1]
    );
    assert_eq!(profile.fit.warnings(), []);
}

#[test]
fn a_normal_means_interval_has_its_closed_form_under_every_kind_of_range() {
    let ranges = [
        Bounds::FINITE,
        Bounds::POSITIVE,
        Bounds::FINITE.below(5000.0),
        Bounds::POSITIVE.below(5000.0),
    ];
    for (range, length) in ranges
        .into_iter()
        .flat_map(|range| [(range, 4), (range, 100)])
    {
        let model = independent(|m| {
            Normal::new(
                m.parameter_in("mean", 1.0, range),
                m.parameter_in("sd", 1.0, Bounds::POSITIVE),
            )
        });
        let (data, count) = (&nile()[..length], length as f64);
        let (mean, sd) = support::mean_and_sd(data.iter().copied());
        let reach = sd * ((1.0 - 1.0 / count) * (2.0 * CUTOFF / count).exp_m1()).sqrt();
        let found = exact(&model, "mean", data).interval();
        approx::assert_abs_diff_eq!(
            found[..],
            [mean - reach, mean + reach],
            epsilon = 1e-4 * reach
        );
    }
}

#[test]
fn an_interval_that_reaches_a_bound_ends_there() {
    let profile = exact(&level(), "level_sd", &swings());
    let [IntervalEnd::Bound(0.0), IntervalEnd::Crossing(high)] = profile.ends else {
        panic!("{profile}");
    };
    assert!((on_a_grid(0.0, &swings()) - on_a_grid(high, &swings()) - CUTOFF).abs() < 1e-5);
    let is_said =
        |warning: &Warning| matches!(warning, Warning::UnclosedInterval { is_bound: true, .. });
    assert!(profile.fit.warnings().iter().any(is_said));

    let fitter = by_particles(&level())
        .filter(FilterMethod::RaoBlackwell)
        .particles(64)
        .seed(1);
    let estimated = fitter.profile("level_sd", &Cpu::new(), &swings()).unwrap();
    assert_eq!(estimated.ends[0], IntervalEnd::Bound(0.0));
    assert!(
        (0.97..1.15).contains(&(estimated.interval()[1] / high)),
        "{estimated}"
    );
}

#[test]
fn a_profile_that_never_falls_has_open_ends() {
    let sum =
        independent(|m| Normal::new(m.parameter("a", 400.0) + m.parameter("b", 400.0), 170.0));
    let searched = by_particles(&sum)
        .seed(1)
        .profile("a", &Cpu::new(), &nile()[..20])
        .unwrap();
    for profile in [exact(&sum, "a", &nile()), searched] {
        assert_eq!(
            profile.interval(),
            [f64::NEG_INFINITY, f64::INFINITY],
            "{profile}"
        );
        assert!(profile.to_string().contains("open"));
    }
    // The mean is 1 / rate, and the data allow a mean of 0.
    let reciprocal =
        independent(|m| Normal::new(m.parameter_in("rate", 1.0, Bounds::POSITIVE).recip(), 1.0));
    let [low, high] = exact(&reciprocal, "rate", &[1.0]).interval();
    assert!((1.0 / low - 2.959964).abs() < 1e-5 && high == f64::INFINITY);
}

#[test]
fn filters_that_are_too_noisy_give_no_interval() {
    let fitter = by_particles(&level()).particles(4).seed(1);
    let profile = fitter.profile("level_sd", &Cpu::new(), &nile()).unwrap();
    assert_eq!(profile.interval(), [f64::NEG_INFINITY, f64::INFINITY]);
    let is_noisy = |warning: &Warning| matches!(warning, Warning::NoisyLikelihood { .. });
    assert!(profile.fit.warnings().iter().any(is_noisy));
}

#[test]
fn an_interval_takes_in_a_second_peak() {
    let mut model = independent(|m| Normal::new(m.parameter("a", 0.0).powi(2), 0.01));
    model.set_search_box("a", -3.0, 3.0).unwrap();
    let furthest = (4.0f64 + 0.01959964).sqrt();
    approx::assert_abs_diff_eq!(
        exact(&model, "a", &[4.0]).interval()[..],
        [-furthest, furthest],
        epsilon = 1e-6
    );
}

#[test]
fn costly_the_adjusted_interval_covers_the_exact_ends() {
    let (model, data) = (level(), &nile()[..50]);
    let [low, high] = exact(&model, "level_sd", data).interval();
    let mut misses = 0;
    for seed in 1..=20 {
        let profile = by_particles(&model)
            .seed(seed)
            .profile("level_sd", &Cpu::new(), data)
            .unwrap();
        let [from, to] = profile.interval();
        misses += usize::from(from > low) + usize::from(to < high);
        assert!(
            profile.cutoff > CUTOFF && (to / from).ln() < 1.3 * (high / low).ln(),
            "{profile}"
        );
    }
    // At a rate of 5%, 40 ends have more than 7 misses once in a thousand times.
    assert!(misses <= 7, "{misses}");
}

/// The searches end far out towards `sd` = 0, but a larger `sd` is best once `mean` is 0.44 from 0.
#[test]
fn costly_another_parameter_leaves_its_bound_along_a_profile() {
    let model = independent(|m| {
        let sd = m.parameter_in("sd", 1.0, Bounds::POSITIVE);
        Normal::new(m.parameter("mean", 1.0), (1.0 + sd * sd).sqrt())
    });
    let data = [-0.9, 0.9, -0.9, 0.9];
    let high = exact(&model, "mean", &data).interval()[1];
    for seed in 1..=5 {
        let fitter = by_particles(&model).iterations(100).seed(seed);
        let profile = fitter.profile("mean", &Cpu::new(), &data).unwrap();
        // If `sd` stayed at 0, the interval would end at 0.98, and not at 1.16.
        let [from, to] = profile.interval();
        assert!(from < -0.99 * high && to > 0.99 * high, "{high} {profile}");
    }
}

#[test]
fn costly_rounds_and_a_profile_have_the_same_bits_everywhere() {
    let fitter = by_particles(&level())
        .particles(32)
        .chains(2)
        .rounds(2)
        .seed(1);
    assert_same_bits(|engine| {
        let profile = fitter.profile("obs_sd", engine, &nile()[..6]).unwrap();
        (
            profile.fit.maximum().cloned(),
            profile.ends,
            profile.points,
            profile.curve,
        )
    });
}

#[test]
fn a_profile_stops_and_resumes_at_every_step() {
    let small = by_particles(&level()).particles(32).chains(2).rounds(2);
    let judged = small
        .clone()
        .filter(FilterMethod::RaoBlackwell)
        .iterations(3);
    for fitter in [small, judged, Fitter::new(&level()).chains(2)] {
        let (fitter, data, folder) = (fitter.seed(1), &nile()[..10], tempfile::tempdir().unwrap());
        let saving = fitter
            .clone()
            .checkpoint(Checkpoint::new(folder.path().join("profile.smc")));
        let mut stops = 0;
        let resumed = loop {
            match saving.profile_with("obs_sd", &Cpu::new(), data, |_| ControlFlow::Break(())) {
                Err(Error::Stopped) => stops += 1,
                other => break other.unwrap(),
            }
        };
        let whole = fitter.profile("obs_sd", &Cpu::new(), data).unwrap();
        assert!(stops > 8);
        assert_eq!((&resumed.points, resumed.ends), (&whole.points, whole.ends));
        assert_eq!(resumed.fit.maximum(), whole.fit.maximum());
        assert_refused(
            saving.profile("level_sd", &Cpu::new(), data),
            &["profiled parameter"],
        );
    }
}

#[test]
fn only_a_continuous_parameter_has_a_profile() {
    let fitter = Fitter::new(&models::sir().unwrap().ignoring_data());
    assert_refused(
        fitter.profile("R0", &Cpu::new(), &[3.0]),
        &["`R0`", "gamma"],
    );
    assert_refused(
        fitter.profile("population", &Cpu::new(), &[3.0]),
        &["`population`", "whole number"],
    );
}
