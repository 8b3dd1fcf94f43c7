//! Feeding, forking and starting from given particles.

use smc::ndarray::{Array2, array};
use smc::prelude::*;
use smc::{WeightedParticles, Weights};

use crate::same_bits::bits;
use crate::support::{
    self, assert_log_likelihood, assert_refused, assert_within_error, bootstrap, engines,
};

const RETURNS: [f64; 8] = [0.4, -1.9, f64::NAN, 6.0, 0.0, 0.1, -2.5, 1.0];

fn filter(particles: usize) -> ParticleFilter {
    let filter = bootstrap(&models::volatility().unwrap().ignoring_data());
    filter
        .particles(particles)
        .replicates(2)
        .seed(1)
        .final_particles(true)
}

#[test]
fn stepping_looking_and_forking_change_no_bit() {
    for engine in engines() {
        for (particles, method) in [
            (700, FilterMethod::Bootstrap),
            (2500, FilterMethod::Auxiliary),
        ] {
            let filter = filter(particles).method(method);
            let expected = bits(&filter.run(&engine, &RETURNS).unwrap());
            let mut online = filter.online(&engine).unwrap().fork(1).unwrap();
            for y in &RETURNS[..4] {
                online.observe(&[*y]).unwrap();
                online.summarise(|x| vec![x[0].exp()]).unwrap();
            }
            online.forecast(2).unwrap();
            assert_refused(online.feed(&[1.0, f64::INFINITY]), &["row 6", "not finite"]);
            let runs = [online.fork(1).unwrap(), online.fork(2).unwrap(), online].map(|mut run| {
                run.feed(&RETURNS[4..]).unwrap();
                run.finish().unwrap()
            });
            assert_eq!(
                [bits(&runs[0]), bits(&runs[2])],
                [expected.clone(), expected]
            );
            assert_eq!(runs[1].ess()[3], runs[0].ess()[3]);
            assert_ne!(runs[1].ess()[4], runs[0].ess()[4]);
        }
    }
}

#[test]
fn the_users_particles_stand_for_the_state_before_the_first_row() {
    // A mixture of two points, each of which then moves to N(0.9 x, 1) and is seen with N(0, 1).
    let states = Array2::from_shape_fn((2000, 1), |(k, _)| [-1.0, 2.0][k % 2]);
    let weights = Weights::from_log_weights([0.8f64.ln(), 0.2f64.ln()].repeat(1000)).unwrap();
    let density =
        |x: f64| (-(0.5 - 0.9 * x).powi(2) / 4.0).exp() / (4.0 * std::f64::consts::PI).sqrt();
    let (given, exact) = (
        WeightedParticles::new(states, weights),
        0.8 * density(-1.0) + 0.2 * density(2.0),
    );
    let filter = bootstrap(&support::autoregressions(1))
        .replicates(40)
        .seed(1);
    for engine in engines() {
        let mut online = filter.online_from(&engine, &given).unwrap();
        approx::assert_abs_diff_eq!(
            online.summarise(<[Real]>::to_vec).unwrap().mean()[[0, 0]],
            -0.4,
            epsilon = support::rounding(&engine)
        );
        online.observe(&[0.5]).unwrap();
        let result = online.result();
        // The weights' relative variance is about 1.
        assert_log_likelihood(result, 2000f64.powf(-0.5), exact.ln());
    }
    let start = |states, count| {
        filter.online_from(
            &Engine::cpu(),
            &WeightedParticles::new(states, Weights::from_log_weights(vec![0.0; count]).unwrap()),
        )
    };
    assert_refused(
        start(array![[1.0], [f64::NAN]], 2),
        &["particle 1", "not finite"],
    );
    assert_refused(start(array![[1.0], [2.0]], 3), &["3 weights for 2"]);
    assert_refused(start(array![[1.0, 2.0]], 1), &["shape"]);
}

#[test]
fn a_failed_filter_keeps_its_result_and_a_fork_goes_on() {
    let mut online = bootstrap(&models::sir().unwrap().ignoring_data())
        .particles(100)
        .seed(1)
        .online(&Engine::cpu())
        .unwrap();
    assert_refused(online.forecast(1), &["no particles"]);
    online.observe(&[3.0]).unwrap();
    let mut spare = online.fork(1).unwrap();
    assert_refused(
        online.summarise(|x| vec![(x[1] - 1e3).ln()]),
        &["step 1", "`f[1]`"],
    );
    online.observe(&[8.0]).unwrap();

    let mut narrow = bootstrap(
        &StateSpaceModel::build(|m| {
            _ = m.observe("y", Uniform::new(m.transition(m.state("x", 0.0), 0.0), 1.0))
        })
        .unwrap(),
    )
    .online(&Engine::cpu())
    .unwrap();
    assert_refused(narrow.feed(&[0.5, 2.0]), &["weight zero at step 2"]);
    assert_eq!(narrow.result().filtered().steps(), 1);
    assert_refused(narrow.observe(&[0.5]), &["has failed"]);
    spare.observe(&[8.0]).unwrap();
    assert_eq!(spare.result().filtered(), online.result().filtered());
}

#[test]
fn a_filter_resumed_from_particles_goes_on_in_time_with_new_noise() {
    let model = StateSpaceModel::build(|m| {
        let (x, time) = (m.state("x", 0.0), m.time("t"));
        let mean = x.previous() + time.elapsed() + 100.0 * m.step();
        m.observe(
            "y",
            Normal::new(m.transition(x, Normal::new(mean, 1.0)), 1.0),
        );
    });
    let (count, engine) = (10_000, Engine::cpu());
    let filter = bootstrap(&model.unwrap()).particles(count).seed(1);
    let mut first = filter.online(&engine).unwrap();
    first.feed(&[[f64::NAN, 1.0], [f64::NAN, 2.0]]).unwrap();
    let mut particles = first.particles().unwrap().remove(0);
    let mut second = filter.online_from(&engine, &particles).unwrap();
    second.feed(&[[f64::NAN, 4.0], [f64::NAN, 8.0]]).unwrap();
    let (filtered, error) = (second.result().filtered(), (3.0 / count as f64).sqrt());
    assert_within_error(filtered.mean()[[1, 0]], error, 607.0);
    assert_within_error(filtered.sd()[[1, 0]], error / 2f64.sqrt(), 3f64.sqrt());
    particles.time = None;
    assert_refused(filter.online_from(&engine, &particles), &["`time`"]);
}

#[test]
fn a_step_that_fails_midway_adds_nothing_to_the_result() {
    let model = StateSpaceModel::build(|m| {
        let x = m.transition(m.state("x", 0.0), 0.0);
        m.look_ahead(m.observe("y", Uniform::new(x, 2.0)));
    });
    let filter = bootstrap(&model.unwrap()).method(FilterMethod::Auxiliary);
    let mut online = filter
        .particles(10)
        .predictions(true)
        .online(&Engine::cpu())
        .unwrap();
    assert_refused(online.feed(&[0.5, 3.0]), &["weight zero at step 2"]);
    approx::assert_abs_diff_eq!(
        online.result().log_likelihood(),
        0.5f64.ln(),
        epsilon = 1e-15
    );
    assert_eq!(online.result().predicted().unwrap().steps(), 1);
}
