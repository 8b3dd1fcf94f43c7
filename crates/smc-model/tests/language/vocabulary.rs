//! Vectors, loops, covariates and guidance: what they compute, and how they are misused.

use ndarray::array;
use smc_core::Precision::F64;
use smc_model::derive::Position;
use smc_model::*;

use crate::interpreter::{Particle, model_of, programs};
use crate::mistakes::{assert_refused, complete};

fn standard(size: usize) -> MultivariateNormal {
    let row = move |i| (0..size).map(move |j| f64::from(i == j));
    MultivariateNormal::new(vec![0.0; size], (0..size).map(row))
}

#[test]
fn the_data_hold_the_observations_and_then_the_covariates() {
    let model = StateSpaceModel::build(|m| {
        let (dose, time) = (m.covariate("dose"), m.time_since("hour", 1e9));
        m.transition(m.state("x", standard(2)), vec![dose, time.elapsed()]);
        m.observe("y", standard(2));
    })
    .unwrap();
    assert_eq!(model.state_names(), ["x[1]", "x[2]"]);
    assert_eq!(
        [model.observation_names(), model.covariate_names()].concat(),
        ["y[1]", "y[2]", "dose", "hour"]
    );
    let data = array![[0.0, 0.0, 7.0, 1e9 + 0.5], [0.0, f64::NAN, 8.0, 1e9 + 2.0]];
    let series = model.layout().series(data.view(), &mut Position::default());
    for (row, expected) in series.rows().into_iter().zip([[7.0, 0.5], [8.0, 1.5]]) {
        let particle = Particle {
            series: row.to_vec(),
            ..Particle::of(&model)
        };
        assert_eq!(particle.run(&programs(&model).step).columns, expected);
    }
    for (column, value, expected) in [
        (2, f64::NAN, "row 2, column `dose`: NaN is missing"),
        (3, 1e9, "row 2, column `hour`: 1000000000.0 is earlier"),
    ] {
        let mut data = data.clone();
        data[[1, column]] = value;
        let message = model
            .layout()
            .check(data.view(), Position::default(), F64)
            .unwrap_err()
            .to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn impossible_categories_and_proportions_are_named() {
    let model = StateSpaceModel::build(|m| {
        m.transition(m.state("x", 0.0), 0.0);
        m.observe("kind", Categorical::new([1.0, 1.0]));
        m.observe("share", Beta::new(1.0, 1.0));
        m.observe("parts", Dirichlet::new([1.0, 1.0]));
    })
    .unwrap();
    let check = |row: [f64; 4]| {
        model
            .layout()
            .check(ndarray::aview2(&[row]), Position::default(), F64)
    };
    check([1.0, 0.5, 0.25, f64::NAN]).unwrap();
    for (row, expected) in [
        (
            [2.0, 0.5, 0.5, 0.5],
            "`kind`: 2.0 is not one of the 2 categories",
        ),
        ([1.0, 1.0, 0.5, 0.5], "`share`: 1.0 is not strictly between"),
        (
            [1.0, 0.5, 0.5, 0.25],
            "`parts[2]`: 0.25 brings the proportions to 0.75",
        ),
    ] {
        let message = check(row).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_fault_inside_a_loop_is_named() {
    let mut model = model_of(|m| {
        let count = m.parameter("count", 2.0);
        m.repeat(count, Real::from(0.0), |k, x| {
            m.draw(Exponential::new(2.0 - k)) * 0.0 + x + 1.0
        })
    });
    let step = programs(&model).step;
    assert_eq!(Particle::of(&model).run(&step).columns, [2.0]);
    for (count, expected) in [
        (4.0, "the rate of the Exponential"),
        (1.5, "count of a loop"),
        (1e6, "from 0 to 65536"),
    ] {
        model.set("count", count).unwrap();
        let outcome = Particle::of(&model).run(&step);
        assert!(
            outcome.log_weight.unwrap().is_nan() && outcome.cause.contains(expected),
            "{}",
            outcome.cause
        );
    }
}

#[test]
fn a_state_that_is_updated_from_the_data_sees_the_simulated_ones() {
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let last = m.state("last", 0.0);
        m.transition(
            last,
            m.observe("y", Normal::new(last.previous() + 1.0, 2.0)),
        );
    })
    .unwrap();
    let particle = Particle {
        normal: 1.0,
        columns: vec![4.0],
        series: vec![9.0],
        ..Particle::of(&model)
    };
    assert_eq!(
        particle.run(&programs(&model).simulate_step).columns,
        [7.0, 7.0]
    );
    assert_eq!(particle.run(&programs(&model).step).columns, [9.0]);
}

#[test]
fn misshapen_parts_are_refused() {
    assert_refused("2 components, but its transition gives 3", |m| {
        _ = m.transition(m.state("v", standard(2)), standard(3))
    });
    assert_refused("no components", |m| _ = m.observe("v", standard(0)));
    assert_refused("not 2 × 2", |m| {
        _ = m.draw(MultivariateNormal::new([0.0; 2], [[1.0]]))
    });
    assert_refused("not symmetric", |m| {
        _ = m.draw(MultivariateNormal::new([0.0; 2], [[1.0, 0.0], [0.5, 1.0]]))
    });
    assert_refused("not positive definite", |m| {
        _ = m.draw(MultivariateNormal::new([0.0; 2], [[1.0; 2]; 2]))
    });
    assert_refused("dimension 2 is used for 1", |m| {
        complete(m, standard(2).log_density([m.step()]))
    });
    assert_refused("`dot` is given 1 and 2", |m| {
        complete(m, dot([1.0], [1.0, 2.0]))
    });
    assert_refused("whether they are discrete", |m| {
        _ = m.draw(Mixture::new([(1.0, Poisson::new(1.0))]).and(1.0, Normal::new(0.0, 1.0)))
    });
    assert_refused("count of a loop", |m| {
        complete(m, m.repeat(-1.0, m.step(), |_, x| x))
    });
    assert_refused("carries 1 values but its body gives 2", |m| {
        _ = m.repeat(2.0, vec![m.step()], |_, x| x.repeat(2))
    });
    assert_refused("used after it", |m| {
        let mut inner = m.step();
        m.repeat(2.0, inner, |k, x| std::mem::replace(&mut inner, k + x));
        complete(m, inner);
    });
    assert_refused("inside a loop", |m| {
        _ = m.repeat(2.0, m.step(), |_, x| m.transition(m.state("z", 0.0), x))
    });
    assert_refused("use `time_since`", |m| {
        m.transition_first();
        complete(m, m.time("t").elapsed());
    });
}

#[test]
fn guidance_that_would_give_a_wrong_answer_is_refused() {
    let guided = |expected, guide: fn(&ModelBuilder, State, Real)| {
        assert_refused(expected, |m| {
            let x = m.state("x", Normal::new(0.0, 1.0));
            let new = m.transition(x, Normal::new(x.previous(), 1.0));
            m.observe("y", Normal::new(new, 1.0));
            guide(m, x, new);
        });
    };
    guided("cannot give every value", |m, x, _| {
        m.propose(x, Exponential::new(1.0))
    });
    guided("cannot give every value", |m, x, _| {
        m.propose(x, Uniform::new(-9.0, 9.0))
    });
    guided("discrete", |m, x, _| m.propose_start(x, Poisson::new(1.0)));
    guided("uses the new value of `x`", |m, x, new| {
        m.propose(x, Normal::new(new, 1.0))
    });
    guided("look-ahead uses", |m, _, new| m.look_ahead(new));
    guided("density uses a draw", |m, _, _| {
        m.transition_density(m.draw(Normal::new(0.0, 1.0)))
    });
    guided("derived quantity uses", |m, x, _| {
        m.derived("old", x.previous())
    });
    guided("nothing to replace", |m, _, new| {
        let twice = m.state("twice", 0.0);
        m.transition(twice, 2.0 * new);
        m.propose(twice, Normal::new(0.0, 1.0));
    });
}
