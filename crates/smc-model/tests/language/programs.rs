//! The programs cut from a model compute its steps, and no more.

use smc_core::graph::Op;
use smc_core::math::{Binary, LN_SQRT_TAU, Unary};
use smc_model::{Normal, StateSpaceModel, models};

use crate::interpreter::{Particle, programs};

#[test]
fn the_first_observation_sees_the_start_and_later_ones_the_transition() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(1.0, 2.0));
        let twice = m.state("twice", 2.0 * x.initial());
        let x = m.transition(x, Normal::new(x.previous(), 3.0));
        m.observe("y", Normal::new(m.transition(twice, 2.0 * x), 1.0));
    })
    .unwrap();
    let (programs, mut particle) = (programs(&model), Particle::of(&model));
    (particle.normal, particle.series) = (1.0, vec![8.0]);
    let first = particle.run(&programs.initial);
    assert_eq!(first.columns, [3.0, 6.0]);
    assert_eq!(first.log_weight, Some(-2.0 - LN_SQRT_TAU));
    assert_eq!(
        particle.run(&programs.simulate_initial).columns,
        [3.0, 6.0, 7.0]
    );
    particle.columns = first.columns;
    let second = particle.run(&programs.step);
    assert_eq!(second.columns, [6.0, 12.0]);
    assert_eq!(second.log_weight, Some(-8.0 - LN_SQRT_TAU));
    let simulated = particle.run(&programs.simulate_step);
    assert_eq!(
        (simulated.columns, simulated.log_weight),
        (vec![6.0, 12.0, 13.0], Some(0.0))
    );
}

#[test]
fn an_unobserved_start_is_not_weighed() {
    let model = models::sir().unwrap();
    for program in [
        &programs(&model).initial,
        &programs(&model).simulate_initial,
    ] {
        let start = Particle::of(&model).run(program);
        assert_eq!((start.columns, start.log_weight), (vec![762.0, 1.0], None));
    }
}

#[test]
fn a_scale_written_as_exp_costs_one_exp_and_no_logarithm_or_division() {
    let model = models::volatility().unwrap();
    let step = &programs(&model).step;
    let nodes = step
        .needed(step.roots())
        .into_iter()
        .map(|value| step.node(value));
    let varying: Vec<Op> = nodes
        .filter(|node| node.varying)
        .map(|node| node.op)
        .collect();
    let count = |is: fn(&&Op) -> bool| varying.iter().filter(is).count();
    assert_eq!(count(|op| matches!(op, Op::Unary(Unary::Exp, _))), 1);
    assert_eq!(
        count(|op| matches!(op, Op::Unary(Unary::Ln, _) | Op::Binary(Binary::Divide, ..))),
        0
    );
}

#[test]
fn every_listed_model_builds() {
    let states = models::NAMES
        .iter()
        .map(|name| models::by_name(name).unwrap().state_names().join(" "));
    assert_eq!(Vec::from_iter(states), ["x", "x", "s i", "px py vx vy"]);
    assert!(
        models::by_name("sirs")
            .unwrap_err()
            .to_string()
            .contains("tracking")
    );
}
