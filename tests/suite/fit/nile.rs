//! Every method on the Nile's flow, whose answers are in `tests/data/README.md`.

use smc::prelude::*;
use smc::{Fit, Kalman};

use super::{assert_moments, brief, level};
use crate::support::{
    RUNS, assert_same_bits, assert_unbiased, assert_within_reported_error, nile, nile_with_gaps,
    some_of,
};

struct Case {
    data: Vec<f64>,
    /// The mean and sd of the logarithm of each sd.
    moments: [[f64; 2]; 2],
    log_evidence: f64,
    highest: f64,
}

fn cases() -> [Case; 2] {
    [
        Case {
            data: nile(),
            moments: [[4.80527, 0.10181], [3.66040, 0.36748]],
            log_evidence: -643.917370,
            highest: -640.380540,
        },
        Case {
            data: nile_with_gaps(),
            moments: [[4.89342, 0.10702], [3.39615, 0.38426]],
            log_evidence: -391.323275,
            highest: -387.841243,
        },
    ]
}

impl Case {
    #[track_caller]
    fn assert_posterior(&self, fits: &[Fit]) {
        for (parameter, moments) in self.moments.into_iter().enumerate() {
            assert_moments(fits, parameter, f64::ln, moments);
        }
    }
}

pub fn exact_log_likelihood(sds: &[f64], data: &[f64]) -> f64 {
    let kalman = Kalman::new(&[1000.0], &[[1e6]]).transition(&[[1.0]], &[[sds[1] * sds[1]]]);
    kalman
        .observation(&[[1.0]], &[[sds[0] * sds[0]]])
        .run(data)
        .unwrap()
        .log_likelihood()
}

#[test]
fn costly_pmmh_gives_the_posterior_and_chooses_the_cheapest_variance() {
    for case in cases() {
        let fit = level(FitMethod::Pmmh)
            .filter(FilterMethod::Bootstrap)
            .chains(32)
            .warmup(200)
            .iterations(600)
            .run(&Cpu::new(), &case.data)
            .unwrap();
        assert_eq!(
            fit.warnings()
                .iter()
                .find(|warning| !matches!(warning, smc::Warning::Unmixed { .. })),
            None
        );
        let mut model = models::local_level().unwrap().ignoring_data();
        fit.marginals()
            .iter()
            .for_each(|marginal| model.set(&marginal.name, marginal.quantiles[1]).unwrap());
        let filter = ParticleFilter::new(&model)
            .method(FilterMethod::Bootstrap)
            .particles(fit.particles())
            .moments(false)
            .replicates(1000)
            .seed(1);
        let estimates = filter
            .run(&Cpu::new(), &case.data)
            .unwrap()
            .log_likelihoods()
            .to_vec();
        let variance = crate::support::mean_and_sd(estimates).1.powi(2);
        // A row's fixed work is about that of these few particles, which puts the least cost near 0.5.
        assert!((0.25..1.0).contains(&variance), "{variance}");
        case.assert_posterior(&[fit]);
    }
}

#[test]
fn costly_pmmh_takes_any_filter() {
    let [_, case] = cases();
    for &filter in &crate::support::UNBIASED[1..] {
        let fitter = level(FitMethod::Pmmh).filter(filter).chains(32).warmup(60);
        let iterations = if filter == FilterMethod::Twisted {
            60
        } else {
            200
        };
        case.assert_posterior(&[fitter
            .iterations(iterations)
            .run(&Cpu::new(), &case.data)
            .unwrap()]);
    }
}

#[test]
fn costly_particle_gibbs_gives_the_posterior() {
    for case in some_of(cases(), 1) {
        let fitter = level(FitMethod::Gibbs)
            .chains(32)
            .particles(16)
            .warmup(400)
            .iterations(800);
        case.assert_posterior(&[fitter.run(&Cpu::new(), &case.data).unwrap()]);
    }
}

#[test]
fn costly_smc2_gives_the_posterior_and_the_evidence_at_each_step_as_its_filters_grow() {
    for case in some_of(cases(), 1) {
        let fitter = level(FitMethod::Smc2)
            .filter(FilterMethod::Bootstrap)
            .parameter_particles(256)
            .particles(16);
        let fits = Vec::from_iter((0..RUNS).map(|seed| {
            fitter
                .clone()
                .seed(seed)
                .run(&Cpu::new(), &case.data)
                .unwrap()
        }));
        assert!(
            fits.iter()
                .all(|fit| fit.particles() > 32 && fit.log_evidence_by_step().len() == 100)
        );
        case.assert_posterior(&fits);

        // The priors are standard normal in these coordinates.
        let nodes = || (0..60).map(|k| 0.2 * f64::from(k) - 5.9);
        let term = |a: f64, b: f64| {
            let log_likelihood =
                exact_log_likelihood(&[(5.0 + a).exp(), (4.0 + b).exp()], &case.data[..10]);
            (log_likelihood - 0.5 * (a * a + b * b)).exp() * 0.04 / std::f64::consts::TAU
        };
        let early: f64 = nodes().flat_map(|a| nodes().map(move |b| term(a, b))).sum();
        for (step, exact) in [(9, early.ln()), (99, case.log_evidence)] {
            assert_unbiased(
                fits.iter()
                    .map(|fit| (fit.log_evidence_by_step()[step] - exact).exp()),
                1.0,
            );
        }
    }
}

#[test]
fn costly_if2_ends_at_the_maximum() {
    for case in cases() {
        let fit = level(FitMethod::If2)
            .filter(FilterMethod::Bootstrap)
            .run(&Cpu::new(), &case.data)
            .unwrap();
        let maximum = fit.maximum().unwrap();
        let exact = exact_log_likelihood(&maximum.estimate, &case.data);
        assert!(case.highest - exact < 0.1, "{exact}");
        // With a larger error, the estimate could not tell the maximum from a point 0.1 below it.
        assert_within_reported_error(
            maximum.log_likelihood,
            maximum.log_likelihood_se,
            0.1,
            exact,
        );
        assert_eq!(fit.warnings(), []);
    }
}

#[test]
fn costly_every_method_gives_the_same_bits_everywhere() {
    let data = &nile_with_gaps()[10..30];
    for &method in FitMethod::ALL {
        assert_same_bits(|engine| {
            let fit = brief(level(method), method).run(engine, data).unwrap();
            let found = (
                fit.log_evidence_by_step().to_vec(),
                fit.maximum().cloned(),
                fit.states().cloned(),
            );
            (
                fit.draws().to_owned(),
                fit.marginals().to_vec(),
                fit.particles(),
                found,
            )
        });
    }
}
