//! A fault makes the log-weight NaN, and a check names its cause.

use smc_core::Precision::{F32, F64};
use smc_model::{Binomial, Normal, Poisson, StateSpaceModel, Uniform, VonMises};

use crate::interpreter::{Particle, model_of, programs};

#[track_caller]
fn cause_of_fault(model: &StateSpaceModel, particle: &Particle) -> String {
    let outcome = particle.run(&programs(model).step);
    assert!(outcome.log_weight.unwrap().is_nan());
    outcome.cause
}

#[test]
fn a_bad_argument_is_traced_to_its_parameters() {
    for transition_first in [false, true] {
        let model = StateSpaceModel::build(|m| {
            let (rho, sigma) = (m.parameter("rho", 1.0), m.parameter("sigma", 1.0));
            let x = m.state("x", Normal::new(0.0, sigma / (1.0 - rho * rho).sqrt()));
            m.observe("y", Normal::new(m.transition(x, x.previous()), 1.0));
            if transition_first {
                m.transition_first();
            }
        })
        .unwrap();
        let mut particle = Particle::of(&model);
        let mut outcome = particle.run(&programs(&model).initial);
        if transition_first {
            particle.columns = outcome.columns;
            outcome = particle.run(&programs(&model).step);
        }
        assert!(outcome.log_weight.unwrap().is_nan());
        assert_eq!(
            outcome.cause,
            "the sd of the Normal for the start of `x` is not positive and finite \
             (it depends on `rho`, `sigma`)"
        );
    }
}

#[test]
fn a_comparison_does_not_hide_a_fault_but_an_untaken_branch_does() {
    let model = model_of(|m| {
        let noise = m.draw(Normal::new(0.0, m.parameter("sd", -1.0)));
        m.step().gt(0.0).select(noise.gt(0.0), 2.0)
    });
    let mut particle = Particle::of(&model);
    assert_eq!(particle.run(&programs(&model).step).log_weight, Some(0.0));
    particle.step = 1.0;
    assert!(cause_of_fault(&model, &particle).contains("`sd`"));
}

#[test]
fn a_state_that_is_not_finite_is_a_fault_unless_its_particle_dies() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", 0.0);
        m.transition(x, x.previous().ln());
        m.observe("y", Uniform::new(0.0, 1.0));
    })
    .unwrap();
    let mut particle = Particle::of(&model);
    assert!(cause_of_fault(&model, &particle).starts_with("the state `x` is not finite"));
    particle.series = vec![2.0];
    let log_weight = particle.run(&programs(&model).step).log_weight;
    assert_eq!(log_weight, Some(f64::NEG_INFINITY));
}

#[test]
fn a_missing_observation_adds_nothing_whatever_its_arguments() {
    let model = StateSpaceModel::build(|m| {
        let x = m.transition(m.state("x", 0.0), -1.0);
        m.observe("bad", Poisson::new(x));
        m.observe("good", Uniform::new(x, 1.0));
    })
    .unwrap();
    let mut particle = Particle::of(&model);
    assert_eq!(particle.run(&programs(&model).step).log_weight, Some(0.0));
    particle.series[1] = 0.0;
    assert_eq!(
        particle.run(&programs(&model).step).log_weight,
        Some(-2f64.ln())
    );
    let simulated = particle.run(&programs(&model).simulate_step);
    assert!(simulated.log_weight.unwrap().is_nan());
    particle.series[0] = 1.0;
    assert_eq!(cause_of_fault(&model, &particle), simulated.cause);
    assert!(
        simulated
            .cause
            .starts_with("the mean of the Poisson for `bad`")
    );
}

#[test]
fn a_table_has_only_its_own_indices() {
    let model = model_of(|m| m.table(&[4.0, 5.0]).get(m.step() / 2.0));
    let mut particle = Particle::of(&model);
    particle.step = 2.0;
    assert_eq!(particle.run(&programs(&model).step).columns, [5.0]);
    for step in [1.0, 4.0] {
        particle.step = step;
        assert!(cause_of_fault(&model, &particle).contains("from 0 to 1"));
    }
}

#[test]
fn a_rejection_sampler_that_runs_out_gives_no_value() {
    let model = model_of(|m| m.draw(VonMises::new(0.0, m.parameter("concentration", 2.0))));
    let mut particle = Particle::of(&model);
    particle.uniform = 0.9999;
    assert!(cause_of_fault(&model, &particle).contains("`x` is not finite"));
}

#[test]
fn the_extreme_uniforms_give_possible_counts() {
    let model = model_of(|m| m.draw(Binomial::new(m.parameter("n", 1.0), m.parameter("p", 0.5))));
    let mut particle = Particle::of(&model);
    for precision in [F32, F64] {
        let smallest = precision.epsilon() / 2.0;
        particle.precision = precision;
        for (n, p, lowest, highest) in [
            (6.0, 0.45, 0.0, 6.0..=6.0),
            (16e6, 3e-10, 0.0, 2.0..=6.0),
            (1e6, 9.9e-6, 0.0, 27.0..=48.0),
            (0.0, 0.3, 0.0, 0.0..=0.0),
            (9.0, 0.0, 0.0, 0.0..=0.0),
            (9.0, 1.0, 9.0, 9.0..=9.0),
        ] {
            particle.parameters = vec![n, p];
            let [low, high] = [smallest, 1.0 - smallest].map(|uniform| {
                particle.uniform = uniform;
                particle.run(&programs(&model).step).columns[0]
            });
            assert!(
                low == lowest && highest.contains(&high),
                "{n}, {p}: {low}, {high}"
            );
        }
    }
}
