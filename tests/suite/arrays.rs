//! Arrays of states, matrix products, and indexing at run time.

use smc::Kalman;
use smc::ndarray::{Array1, Array2, Array3, arr1, arr2};
use smc::prelude::*;

use crate::support::{self, assert_refused, bootstrap};

/// The states after two transitions.
fn last_states(model: &StateSpaceModel, engine: &Engine) -> Array2<f64> {
    let filter = bootstrap(model).particles(37).seed(1).moments(false);
    let run = filter.final_particles(true).run(engine, &[f64::NAN; 3]);
    run.unwrap().final_particles()[0].states.clone()
}

fn unobserved(states: impl FnOnce(&ModelBuilder)) -> smc::Result<StateSpaceModel> {
    StateSpaceModel::build(|m| {
        states(m);
        m.observe("y", Normal::new(0.0, 1.0));
    })
}

fn mixing(groups: usize) -> Array2<f64> {
    Array2::from_shape_fn((groups, groups), |(a, b)| {
        ((3 * a + b * b) % 5) as f64 - 1.0
    })
}

#[test]
fn costly_a_matrix_product_is_ndarray_s_in_a_loop_and_out_of_one() {
    for groups in [3, 40] {
        let (matrix, start) = (
            mixing(groups),
            Array1::from_shape_fn(groups, |a| (a % 3) as f64),
        );
        let model = unobserved(|m| {
            let x = m.state("x", start.clone());
            let shared = matrix_product(&matrix, &(start.mapv(Real::from) * m.parameter("k", 2.0)));
            let next = m.repeat(1.0, x.previous(), |_, x| matrix_product(&matrix.t(), &x));
            m.transition(x, next + shared);
        });
        let next = |x: &Array1<f64>| matrix.t().dot(x) + 2.0 * matrix.dot(&start);
        for engine in support::both_backends_at(Precision::F32) {
            let found = last_states(model.as_ref().unwrap(), &engine);
            assert_eq!(found.row(36), next(&next(&start)), "{engine:?}");
        }
    }
}

#[test]
fn costly_each_particle_takes_the_item_at_its_own_index() {
    for length in [3, 30] {
        let model = unobserved(|m| {
            let index = m.draw(Categorical::new(vec![1.0; length]));
            let (index, chosen) = (m.state("index", index), m.state("chosen", 0.0));
            let index = m.transition(index, index.previous());
            let offsets = [Real::from(0.0), m.parameter("offset", 0.0), index - index];
            let items = Array1::from_shape_fn(length, |k| offsets[k % 3] + (k * k) as f64);
            let sum = m.repeat(length as f64, Real::from(0.0), |k, sum| {
                sum + k.choose(&items)
            });
            m.transition(chosen, index.choose(&items) + sum);
        });
        let sum = (0..length).map(|k| (k * k) as f64).sum::<f64>();
        for engine in support::both_backends_at(Precision::F32) {
            let found = last_states(model.as_ref().unwrap(), &engine);
            assert!(found.column(0).iter().any(|&index| index != found[[0, 0]]));
            assert_eq!(found.column(1), found.column(0).mapv(|k| k * k + sum));
        }
    }
}

/// Written out, either would take a million operations, five times the limit.
#[test]
fn a_thousand_groups_can_mix_and_be_indexed() {
    let (matrix, start) = (
        mixing(1000),
        Array1::from_shape_fn(1000, |a| (a * 7 % 1000) as f64),
    );
    let model = unobserved(|m| {
        let (x, mixed) = (m.state("x", start.clone()), m.state("mixed", start.clone()));
        let items = x.previous();
        m.transition(x, items.mapv(|index| index.choose(&items)));
        m.transition(mixed, matrix_product(&matrix, &items));
    });
    let next = |x: &Array1<f64>| x.mapv(|index| x[index as usize]);
    let expected = [
        next(&next(&start)).to_vec(),
        matrix.dot(&next(&start)).to_vec(),
    ];
    assert!(last_states(&model.unwrap(), &Engine::cpu()).row(0).to_vec() == expected.concat());
}

#[test]
fn an_array_keeps_its_dimensions_and_names_its_components_by_them() {
    let model = unobserved(|m| {
        let x = m.state("x", arr2(&[[1.0, 2.0], [3.0, 4.0]]));
        m.transition(
            x,
            m.repeat(1.0, x.previous(), |_, x| x.dot(&x).reversed_axes()),
        );
        let z = m.state("z", Array3::<f64>::zeros((1, 2, 1)));
        m.transition(z, z.previous() + 1.0);
    });
    let model = model.unwrap();
    assert_eq!(
        model.state_names(),
        [
            "x[1,1]", "x[1,2]", "x[2,1]", "x[2,2]", "z[1,1,1]", "z[1,2,1]"
        ]
    );
    assert_eq!(
        last_states(&model, &Engine::cpu()).row(0),
        arr1(&[199.0, 290.0, 435.0, 634.0, 2.0, 2.0])
    );

    let turned = unobserved(|m| {
        let x = m.state("x", Array2::<f64>::zeros((2, 3)));
        m.transition(x, x.previous().reversed_axes());
    });
    assert_refused(turned, &["`x`", "other dimensions"]);
    let short = unobserved(|m| {
        let x = m.state("x", Array1::<f64>::zeros(2));
        m.transition(
            x,
            matrix_product(&Array2::<f64>::zeros((2, 3)), &x.previous()),
        );
    });
    assert_refused(short, &["2 × 3 matrix", "2 numbers"]);
}

/// The twisted filter is exact here only if it finds the products linear and takes their gradients.
#[test]
fn products_and_indexing_are_linear_to_the_twisted_filter() {
    let (matrix, data) = (mixing(6) * 0.1, [0.4, -1.0, 2.0, 0.3]);
    let model = StateSpaceModel::build(|m| {
        let noise = || Array1::from_shape_simple_fn(6, || m.draw(Normal::new(0.0, 1.0)));
        let x = m.state("x", noise());
        let x = m.transition(x, matrix_product(&matrix, &x.previous()) + noise());
        m.observe("y", Normal::new(m.parameter("seen", 2.0).choose(&x), 1.0));
    });
    let identity = Array2::eye(6);
    let kalman = Kalman::new(&[0.0; 6], &identity).transition(&matrix, &identity);
    let exact = kalman
        .observation(&[[0.0, 0.0, 1.0, 0.0, 0.0, 0.0]], &[[1.0]])
        .run(&data)
        .unwrap();
    let filter = bootstrap(&model.unwrap()).method(FilterMethod::Twisted);
    let run = filter
        .particles(20)
        .seed(1)
        .run(&Engine::cpu(), &data)
        .unwrap();
    assert!((run.log_likelihood() - exact.log_likelihood()).abs() < 1e-8);
}
