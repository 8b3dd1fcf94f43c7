//! The generic loop with closures, against closed forms.

use rand::RngExt;
use rand_distr::StandardNormal;
use smc::prelude::*;
use smc::{BootstrapMoves, Error, History};

use crate::known_answers::SHORT_SERIES;
use crate::support::{self, assert_refused, assert_unbiased, bootstrap};

pub const TEMPERATURES: usize = 20;

/// Checks runs that temper from a N(0, 1) prior to the likelihood exp(-2 (x - 1)²), with a monitor
/// of x and one Metropolis move whose proposal has standard deviation 1.
pub fn assert_tempering_is_right(histories: &[History]) {
    let precision = |exponent: f64| 1.0 + 4.0 * exponent;
    let mean = |exponent: f64| 4.0 * exponent / precision(exponent);
    let log_z = -(5f64.ln() + 0.8) / 2.0;
    let over_runs = |exact, estimate: &dyn Fn(&History) -> f64| {
        assert_unbiased(histories.iter().map(estimate), exact);
    };
    over_runs(1.0, &|run| {
        (run.log_normalizing_constant[TEMPERATURES] - log_z).exp()
    });
    over_runs(mean(1.0), &|run| {
        run.monitor("x").unwrap().mean[TEMPERATURES]
    });
    over_runs(0.2, &|run| {
        run.monitor("x").unwrap().sd[TEMPERATURES].powi(2)
    });

    // The trapezoid rule has an error of its own, so the exact integrand goes through it too.
    let integrand = |k: usize| {
        let exponent = k as f64 / TEMPERATURES as f64;
        -2.0 * ((mean(exponent) - 1.0).powi(2) + 1.0 / precision(exponent))
    };
    let areas = (0..TEMPERATURES).map(|k| (integrand(k) + integrand(k + 1)) / 2.0);
    let trapezoids = areas.sum::<f64>() / TEMPERATURES as f64;
    over_runs(trapezoids, &|run| {
        run.path_log_normalizing_constant().unwrap()
    });

    // Random-walk Metropolis on a normal target accepts (2 / π) atan(2 sd / step).
    let rate = std::f64::consts::FRAC_2_PI * (2.0 * 0.2f64.sqrt()).atan();
    over_runs(rate, &|run| run.acceptance[1].rate[TEMPERATURES]);
}

fn log_likelihood(x: f64) -> f64 {
    -2.0 * (x - 1.0).powi(2)
}

fn tempering(
    cpu: &Cpu,
    filters: usize,
    particles: usize,
) -> SequentialSampler<'static, StateVec<f64>> {
    let exponent = |iteration: usize| iteration as f64 / TEMPERATURES as f64;
    let states = StateVec::batch(cpu, filters, particles, 0.0).unwrap();
    let start = |x: &mut f64, rng: &mut ParticleRng| *x = rng.sample(StandardNormal);
    let mut sampler = SequentialSampler::new(states, start)
        .ess_threshold(1.0)
        .seed(1);
    sampler.add_move(|_: usize, x: &mut f64, _: &mut ParticleRng| {
        log_likelihood(*x) / TEMPERATURES as f64
    });
    sampler.add_mcmc_move(
        move |iteration: usize, x: &mut f64, rng: &mut ParticleRng| {
            let log_target = |x: f64| exponent(iteration) * log_likelihood(x) - x * x / 2.0;
            let proposal = *x + rng.sample::<f64, _>(StandardNormal);
            let accepts = rng.random::<f64>().ln() < log_target(proposal) - log_target(*x);
            *x = if accepts { proposal } else { *x };
            accepts
        },
    );
    sampler.set_path((exponent, |_: usize, x: &f64| log_likelihood(*x)));
    sampler
}

fn value(_: usize, x: &f64, values: &mut [f64]) {
    values[0] = *x;
}

#[test]
fn tempering_gives_the_evidence_both_ways_under_every_scheme() {
    for &scheme in Resampling::ALL {
        let mut sampler = tempering(&Cpu::new(), 40, 2500).resampling(scheme);
        sampler.add_monitor(["x"], When::AfterMcmc, value);
        sampler.initialize().unwrap();
        sampler.iterate(TEMPERATURES).unwrap();
        assert_tempering_is_right(sampler.histories());
    }
}

#[test]
fn threads_and_monitors_change_no_result() {
    let run = |threads, is_watched| {
        let mut sampler = tempering(&Cpu::new().with_threads(threads).unwrap(), 1, 2500);
        let monitor = sampler.add_monitor(["x"], When::AfterMoves, value);
        sampler.initialize().unwrap();
        for is_on in [true, is_watched, true] {
            sampler.switch_monitor(monitor, is_on).unwrap();
            sampler.iterate(2).unwrap();
        }
        (
            sampler.particles().states().to_vec(),
            sampler.history().clone(),
        )
    };
    let ((states, history), (same_states, gapped)) = (run(1, true), run(7, false));
    assert_eq!(states, same_states);
    assert_eq!(
        history.log_normalizing_constant,
        gapped.log_normalizing_constant
    );
    assert_eq!(gapped.monitors[0].iterations, [0, 1, 2, 5, 6]);
    assert_eq!(gapped.monitors[0].mean[3..], history.monitors[0].mean[5..]);

    let table = gapped.to_string();
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|row| row.split_whitespace().collect())
        .collect();
    assert_eq!(
        (rows.len(), rows[0].last(), rows[4].last()),
        (8, Some(&"x"), Some(&"-"))
    );
}

#[test]
fn each_monitor_looks_at_its_own_moment() {
    let states = StateMatrix::new(&Cpu::new(), 4, 1).unwrap();
    let mut sampler = SequentialSampler::new(states, |_: &mut [f64], _: &mut ParticleRng| ());
    sampler.add_move(
        |_: usize, x: &mut [f64], _: &mut ParticleRng| {
            if x[0] == 3.0 { 0.0 } else { f64::NEG_INFINITY }
        },
    );
    sampler.add_mcmc_move(|_: usize, x: &mut [f64], _: &mut ParticleRng| x[0] += 10.0);
    for when in [When::AfterMoves, When::AfterResampling, When::AfterMcmc] {
        sampler.add_monitor(
            [format!("{when:?}")],
            when,
            |_: usize, x: &[f64], values: &mut [f64]| values[0] = x[0],
        );
    }
    sampler.initialize().unwrap();
    let mut states = sampler.particles().view_mut(0).unwrap();
    states.assign(&smc::ndarray::arr2(&[[1.0], [2.0], [3.0], [4.0]]));
    sampler.iterate(1).unwrap();

    let history = sampler.history();
    assert_eq!(
        (&history.ess[..], &history.resampled[..]),
        (&[4.0, 1.0][..], &[false, true][..])
    );
    let means = Vec::from_iter(history.monitors.iter().map(|trace| trace.mean[1]));
    assert_eq!(means, [3.0, 3.0, 13.0]);
    assert!(
        sampler
            .particles()
            .view(0)
            .unwrap()
            .iter()
            .all(|&x| x == 13.0)
    );
}

/// Runs the parts of a model on a population, and compares them with the filter.
pub fn assert_model_parts_give_the_filters_bits(states: impl Particle) {
    let (model, particles) = (support::autoregressions(1), states.particles());
    let parts = BootstrapMoves::new(&model, &SHORT_SERIES).unwrap();
    let mut sampler = SequentialSampler::new(states, parts.clone()).seed(3);
    sampler.add_move(parts.clone());
    sampler.add_monitor(["x"], When::AfterMoves, parts);
    sampler.initialize().unwrap();
    sampler.iterate(4).unwrap();
    let filter = bootstrap(&model).particles(particles).seed(3);
    let (run, history) = (
        filter.run(&Engine::cpu(), &SHORT_SERIES).unwrap(),
        sampler.history(),
    );
    assert!(history.resampled.contains(&true));
    assert_eq!(history.log_normalizing_constant[4], run.log_likelihood());
    assert_eq!(
        history.monitors[0].mean,
        run.filtered().mean().column(0).to_vec()
    );
    assert_refused(sampler.iterate(1), &["only 5 rows"]);
}

#[test]
fn a_model_in_the_loop_gives_the_bits_of_the_filter() {
    assert_model_parts_give_the_filters_bits(StateMatrix::new(&Cpu::new(), 2500, 1).unwrap());
}

#[test]
fn a_failure_keeps_the_history_before_it() {
    let mut sampler = tempering(&Cpu::new(), 1, 100);
    assert_refused(sampler.iterate(1), &["initialise"]);
    sampler.add_move(
        |iteration: usize, _: &mut f64, _: &mut ParticleRng| {
            if iteration == 3 { f64::NAN } else { 0.0 }
        },
    );
    sampler.initialize().unwrap();
    assert!(matches!(
        sampler.iterate(9),
        Err(Error::Particle {
            step: 3,
            particle: 0,
            ..
        })
    ));
    assert_eq!(sampler.history().iterations(), 3);
    assert_refused(sampler.iterate(1), &["initialise"]);
}
