//! Weight updates at their edges, on every backend.

use approx::assert_abs_diff_eq;
use smc::ndarray::{Array2, arr2};
use smc::prelude::*;
use smc::{BootstrapMoves, Error, Initialize, Result};
use smc_core::Ensemble;
use smc_core::backend::Request;

use crate::support::{self, both_backends, rounding};

const NEVER: f64 = f64::NEG_INFINITY;

/// A population of one component on any engine. The public ones each have a backend of their own.
struct Population(Ensemble);

impl Population {
    fn new(engine: &Engine, filters: usize, particles: usize) -> Self {
        Self(Ensemble::new(engine, Request::new(filters, particles, 1), 1).unwrap())
    }
}

impl Particle for Population {
    fn ensemble(&self) -> &Ensemble {
        &self.0
    }

    fn ensemble_mut(&mut self) -> &mut Ensemble {
        &mut self.0
    }
}

struct Start<'a>(&'a Array2<f64>, &'a [f64]);

impl Initialize<Population> for Start<'_> {
    fn initialize(&mut self, particles: &mut Population) -> Result<()> {
        particles.0.write_states(0, self.0.view())?;
        particles.add_log_weights(self.1)
    }
}

fn weighted_mean(engine: &Engine, states: &Array2<f64>, log_weights: &[f64]) -> Result<f64> {
    let population = Population::new(engine, 1, log_weights.len());
    let mut sampler =
        SequentialSampler::new(population, Start(states, log_weights)).ess_threshold(0.0);
    let states = BootstrapMoves::new(&support::autoregressions(1), &[0.0]).unwrap();
    sampler.add_monitor(["x"], When::AfterMoves, states);
    sampler.initialize()?;
    Ok(sampler.history().monitors[0].mean[0])
}

fn after(engine: &Engine, updates: &[&[f64]]) -> Population {
    let mut population = Population::new(engine, 1, updates[0].len());
    for increments in updates {
        population.add_log_weights(increments).unwrap();
    }
    population
}

fn log_z(population: &mut Population) -> f64 {
    population.log_normalizing_constants().unwrap()[0]
}

#[test]
fn an_update_counts_the_weights_before_it() {
    let increments = [0.9f64.ln(), 0.1f64.ln()];
    for engine in both_backends() {
        let found = log_z(&mut after(&engine, &[&increments, &increments]));
        assert_abs_diff_eq!(found.exp(), 0.41, epsilon = rounding(&engine));
    }
}

#[test]
fn zero_weights_count_as_particles_but_add_nothing() {
    for engine in both_backends() {
        let mut population = after(&engine, &[&[0.0, NEVER, 0.0, NEVER]]);
        assert_abs_diff_eq!(
            log_z(&mut population),
            0.5f64.ln(),
            epsilon = rounding(&engine)
        );
        assert_eq!(population.ess().unwrap(), [2.0]);
    }
}

#[test]
fn any_finite_log_weight_works() {
    for engine in both_backends() {
        for log_weights in [[-1000.0, -1001.0], [1000.0, 999.0]] {
            let mean = weighted_mean(&engine, &arr2(&[[0.0], [1.0]]), &log_weights).unwrap();
            assert_abs_diff_eq!(mean, 1.0 / (1.0 + 1f64.exp()), epsilon = rounding(&engine));
        }
        let mut crossed = after(&engine, &[&[0.0, -800.0], &[-800.0, 0.0]]);
        assert_abs_diff_eq!(
            crossed.weights(0).unwrap().normalized()[0],
            0.5,
            epsilon = 1e-15
        );
        assert_abs_diff_eq!(log_z(&mut crossed), -800.0, epsilon = rounding(&engine));
        for fall in [-5000.0, engine.precision().round(-5e13)] {
            let mut fallen = after(&engine, &[&[fall; 3], &[fall; 3]]);
            assert_eq!(
                (log_z(&mut fallen), fallen.ess().unwrap()[0]),
                (2.0 * fall, 3.0)
            );
        }
    }
}

#[test]
fn a_broken_state_counts_only_if_it_has_weight() {
    let states = arr2(&[[1.0], [f64::NAN], [3.0], [f64::INFINITY]]);
    for engine in both_backends() {
        assert_eq!(
            weighted_mean(&engine, &states, &[0.0, NEVER, 0.0, NEVER]).unwrap(),
            2.0
        );
        let broken = weighted_mean(&engine, &states, &[0.0, 0.0, 0.0, NEVER]);
        assert!(matches!(broken, Err(Error::Summary { step: 0, .. })));
    }
}

#[test]
fn a_collapse_ends_one_filter_and_the_others_go_on() {
    for engine in both_backends() {
        for particles in [3, 1500] {
            let mut batch = Population::new(&engine, 2, particles);
            let increments =
                |first, second| [vec![first; particles], vec![second; particles]].concat();
            batch.add_log_weights(&increments(NEVER, -1.0)).unwrap();
            batch.add_log_weights(&increments(0.0, -1.0)).unwrap();
            assert_eq!(batch.log_normalizing_constants().unwrap(), [NEVER, -2.0]);
            assert!(matches!(
                batch.weights(0),
                Err(Error::Collapse { step: 0, .. })
            ));
            batch.0.begin_step(7);
            batch.add_log_weights(&increments(0.0, NEVER)).unwrap();
            assert!(matches!(batch.ess(), Err(Error::Collapse { step: 7, .. })));
        }
    }
}

#[test]
fn one_invalid_log_weight_is_named_wherever_it_is() {
    for engine in both_backends() {
        for (particles, place) in [
            (1, 0),
            (1000, 999),
            (2500, 0),
            (2500, 1023),
            (2500, 1024),
            (2500, 2499),
        ] {
            for invalid in [f64::NAN, -f64::NAN, f64::INFINITY] {
                let mut increments = vec![-1.0; particles];
                let mut population = after(&engine, &[&increments]);
                increments[place] = invalid;
                population.0.begin_step(3);
                population.add_log_weights(&increments).unwrap();
                // Later updates must not hide it.
                population.0.begin_step(4);
                population.add_log_weights(&vec![NEVER; particles]).unwrap();
                let error = population.ess().unwrap_err();
                assert!(
                    matches!(error, Error::Particle { step: 3, particle, .. } if particle == place),
                    "{error}"
                );
            }
        }
    }
}
