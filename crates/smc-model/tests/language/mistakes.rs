//! A wrong definition is a typed error that says what is wrong.

use std::panic::catch_unwind;

use smc_core::Error;
use smc_model::{ModelBuilder, Normal, Real, StateSpaceModel, models};

use crate::interpreter::{Particle, model_of, programs};

#[track_caller]
pub fn assert_refused(expected: &str, define: impl FnOnce(&ModelBuilder)) {
    match StateSpaceModel::build(define) {
        Err(Error::Model(message)) => assert!(message.contains(expected), "{message}"),
        other => panic!("{other:?}"),
    }
}

/// Completes a model with a state `x` that moves to `value`.
pub fn complete(m: &ModelBuilder, value: impl Into<Real>) {
    let x = m.transition(m.state("x", 0.0), value.into());
    m.observe("y", Normal::new(x, 1.0));
}

#[test]
fn missing_and_repeated_parts_are_named() {
    assert_refused("no state", |m| _ = m.observe("y", Normal::new(0.0, 1.0)));
    assert_refused("no observation", |m| {
        _ = m.transition(m.state("x", 0.0), 1.0)
    });
    assert_refused("`z` has no transition", |m| {
        complete(m, m.state("z", 0.0).previous())
    });
    assert_refused("`z` has two transitions", |m| {
        let z = m.state("z", 0.0);
        complete(m, m.transition(z, 1.0) + m.transition(z, 2.0));
    });
    assert_refused("`x` is given twice", |m| complete(m, m.parameter("x", 1.0)));
    assert_refused("empty name", |m| complete(m, m.parameter(" ", 1.0)));
}

#[test]
fn bad_constants_are_refused_at_once() {
    assert_refused("the sd of the Normal for intermediate draw 1", |m| {
        complete(m, m.draw(Normal::new(0.0, -1.0)));
    });
    assert_refused("a table needs", |m| complete(m, m.table(&[]).get(0.0)));
    assert_refused("index 1 is NaN", |m| {
        complete(m, m.table(&[1.0, f64::NAN]).get(0.0))
    });
    assert_refused("operations", |m| {
        complete(m, (0..300_000).fold(m.step(), |x, _| x.sin()));
    });
}

#[test]
fn a_value_cannot_be_used_when_it_does_not_exist() {
    let sees_previous = |m: &ModelBuilder| {
        let x = m.state("x", 0.0);
        m.observe("y", Normal::new(m.transition(x, 1.0) - x.previous(), 1.0));
    };
    let sees_draw = |m: &ModelBuilder| {
        let noise = m.draw(Normal::new(0.0, 1.0));
        m.transition(m.state("x", 0.0), noise);
        m.observe("y", Normal::new(noise, 1.0));
    };
    assert_refused("previous value of `x`", sees_previous);
    assert_refused("a transition's draw", sees_draw);
    for define in [sees_previous, sees_draw] {
        let model = StateSpaceModel::build(|m| {
            define(m);
            m.transition_first();
        });
        assert!(model.unwrap().transition_first());
    }
    assert_refused("start uses `previous()`", |m| {
        let z = m.state("z", 0.0);
        complete(m, m.transition(z, 1.0));
        m.transition(m.state("w", z.previous()), 1.0);
    });
    assert_refused("uses `initial()`", |m| {
        let z = m.state("z", Normal::new(0.0, 1.0));
        complete(m, m.transition(z, z.initial()));
    });
}

#[test]
fn parts_of_another_model_are_refused() {
    let mut kept = None;
    model_of(|m| {
        let z = m.state("z", 0.0);
        kept = Some((m.step(), z, m.table(&[1.0])));
        m.transition(z, 1.0)
    });
    let (real, state, table) = kept.unwrap();
    let computed_outside = real + 1.0;
    assert_refused("`Real` from another", |m| complete(m, real));
    assert_refused("`Real` from another", |m| complete(m, computed_outside));
    assert_refused("`State` from another", |m| {
        complete(m, m.transition(state, 1.0))
    });
    assert_refused("`Table` from another", |m| complete(m, table.get(0.0)));
    assert_refused("or thread", |m| {
        let step = m.step();
        complete(m, std::thread::spawn(move || step * 2.0).join().unwrap());
    });
    assert_refused("builder is used inside", |outer| {
        assert_refused("builder is used inside", |m| {
            complete(m, outer.parameter("a", 1.0))
        });
        complete(outer, 1.0);
    });
}

#[test]
fn a_build_survives_nested_builds_and_their_panics() {
    let model = model_of(|m| {
        let a = m.parameter("a", 3.0);
        models::sir().unwrap();
        assert_refused("`Real` from another", |inner| complete(inner, a));
        assert!(catch_unwind(|| StateSpaceModel::build(|_| panic!("on purpose"))).is_err());
        a * a
    });
    assert_eq!(
        Particle::of(&model).run(&programs(&model).step).columns,
        [9.0]
    );
}

#[test]
fn mistakes_with_totals_are_named() {
    assert_refused(
        "`C`, which is 0 at the first row, since no time has passed",
        |m| {
            let [c] =
                m.euler_transition(m.time("t"), 1.0, [m.accumulator("C")], |_, [c]| [c + 1.0]);
            m.observe("y", Normal::new(c, 1.0));
        },
    );
    assert_refused("`r` is named inside a sub-step", |m| {
        let time = m.time_since("t", 0.0);
        complete(
            m,
            m.euler(time, 1.0, Real::from(0.0), |_, x| m.named("r", x + 1.0)),
        );
    });
}
