//! Particle Gibbs with very few particles, on awkward models, and with a user's update.

use rand_distr::Distribution as _;
use smc::prelude::*;
use smc::{Fit, Kalman, Warning};

use super::{assert_moments, quadrature};
use crate::support::{
    RUNS, assert_estimates, assert_refused, autoregressions, engines, exact_autoregression,
};

const DATA: [f64; 5] = [0.5, -0.3, 1.2, 0.8, -1.0];

fn gibbs(model: &StateSpaceModel) -> Fitter {
    Fitter::new(model).method(FitMethod::Gibbs).seed(1)
}

#[test]
fn costly_two_or_five_particles_give_the_exact_smoother() {
    let (model, exact) = (autoregressions(1), exact_autoregression(&DATA));
    for engine in engines() {
        for particles in [2, 5] {
            let fitter = gibbs(&model)
                .particles(particles)
                .chains(16)
                .warmup(60)
                .iterations(60);
            let states = |seed| {
                fitter
                    .clone()
                    .seed(seed)
                    .run(&engine, &DATA)
                    .unwrap()
                    .states()
                    .unwrap()
                    .clone()
            };
            let runs = if format!("{engine:?}").contains("OpenCl") {
                12
            } else {
                RUNS
            };
            assert_estimates(
                &Vec::from_iter((0..runs).map(states)),
                exact.smoothed(),
                &[0, 2, 4],
            );
        }
    }
}

#[test]
fn several_tiles_of_particles_give_it_too() {
    let fitter = gibbs(&autoregressions(1))
        .particles(1100)
        .chains(4)
        .warmup(2)
        .iterations(100);
    let states = |seed| {
        fitter
            .clone()
            .seed(seed)
            .run(&Cpu::new(), &DATA)
            .unwrap()
            .states()
            .unwrap()
            .clone()
    };
    assert_estimates(
        &Vec::from_iter((0..RUNS).map(states)),
        exact_autoregression(&DATA).smoothed(),
        &[0, 4],
    );
}

/// The start comes before the first transition, the observation sees the previous state, and both
/// use the step. The mean of the start is fitted.
fn awkward() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let x = m.state("x", Normal::new(m.parameter("level", 0.0), 1.0));
        let new = m.transition(x, Normal::new(0.9 * x.previous() + m.step(), 1.0));
        m.observe("y", Normal::new(new - 2.0 * x.previous(), 0.7));
    });
    let mut model = model.unwrap();
    model.set_prior("level", Normal::new(1.0, 2.0)).unwrap();
    model
}

fn awkward_log_likelihood(level: f64) -> f64 {
    // The state is the present and previous x, less what the steps have added.
    let added = |step: usize| (0..step).fold(0.0, |sum, earlier| 0.9 * sum + earlier as f64);
    let data = Vec::from_iter((0..5).map(|step| DATA[step] - added(step + 1) + 2.0 * added(step)));
    let kalman = Kalman::new(&[0.9 * level, level], &[[1.81, 0.9], [0.9, 1.0]]);
    let kalman = kalman.transition(&[[0.9, 0.0], [1.0, 0.0]], &[[1.0, 0.0], [0.0, 0.0]]);
    kalman
        .observation(&[[1.0, -2.0]], &[[0.49]])
        .run(&data)
        .unwrap()
        .log_likelihood()
}

#[test]
fn costly_an_unobserved_start_and_an_observation_of_the_previous_state_are_weighed_rightly() {
    let (_, exact) = quadrature([-12.0, 12.0], |level| {
        awkward_log_likelihood(level) - (level - 1.0).powi(2) / 8.0
    });
    let fitter = gibbs(&awkward()).particles(4).chains(64).warmup(300);
    let conjugate =
        |level: &mut [f64], path: smc::ndarray::ArrayView2<f64>, rng: &mut ParticleRng| {
            let mean = 0.8 * (path[[0, 0]] + 0.25);
            level[0] = rand_distr::Normal::new(mean, 0.8f64.sqrt())
                .unwrap()
                .sample(rng);
        };
    for fitter in [fitter.clone().update(conjugate), fitter] {
        assert_moments(
            &[fitter.iterations(1000).run(&Cpu::new(), &DATA).unwrap()],
            0,
            |x| x,
            exact,
        );
    }

    // IF2 must find a parameter that only the start uses.
    let fit = Fitter::new(&awkward())
        .method(FitMethod::If2)
        .filter(FilterMethod::Bootstrap)
        .seed(1)
        .run(&Cpu::new(), &DATA)
        .unwrap();
    let highest = (-500..500)
        .map(|k| awkward_log_likelihood(f64::from(k) / 100.0))
        .fold(f64::MIN, f64::max);
    assert!(highest - awkward_log_likelihood(fit.maximum().unwrap().estimate[0]) < 0.1);
}

#[test]
fn a_model_without_a_density_is_refused_by_name() {
    let run = |model: &StateSpaceModel| gibbs(model).run(&Cpu::new(), &[3.0, 8.0]);
    assert_refused(
        run(&models::sir().unwrap().ignoring_data()),
        &["particle Gibbs", "transition density", "`s`", "pmmh"],
    );
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", m.parameter("start", 0.0));
        m.observe(
            "y",
            Normal::new(m.transition(x, Normal::new(x.previous(), 1.0)), 1.0),
        );
    });
    let mut model = model.unwrap();
    model.set_prior("start", Normal::new(0.0, 1.0)).unwrap();
    assert_refused(run(&model), &["density", "`x`", "fitted parameter"]);
    assert_refused(
        gibbs(&model).particles(1).run(&Cpu::new(), &DATA),
        &["particles", "between 2"],
    );
    let outside = gibbs(&awkward()).update(|level, _, _| level[0] = f64::NAN);
    assert_refused(outside.run(&Cpu::new(), &DATA), &["`level` is NaN"]);
}

#[test]
fn a_path_that_is_never_renewed_is_reported() {
    let fitter = gibbs(&autoregressions(1))
        .particles(2)
        .warmup(300)
        .iterations(100);
    let fit: Fit = fitter.run(&Cpu::new(), &[0.0, 0.0, 40.0, 0.0]).unwrap();
    assert!(
        matches!(&fit.warnings()[..], [Warning::StuckPath { step: 2, .. }]),
        "{:?}",
        fit.warnings()
    );
}
