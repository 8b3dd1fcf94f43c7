//! Priors and likelihoods with edges, models that fail, and runs that are stopped.

use std::ops::ControlFlow;

use smc::ndarray::s;
use smc::prelude::*;
use smc::{Error, Fit, Warning};

use super::{assert_moments, brief, level, quadrature};
use crate::faulty::Fault;
use crate::support::{RUNS, assert_refused, assert_unbiased, engines, nile};

/// Independent observations, given one parameter `p`.
pub fn independent(
    range: Bounds,
    prior: impl Into<Prior>,
    observe: fn(&ModelBuilder, Real, Real),
) -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let p = m.parameter_in("p", 0.5, range);
        let x = m.state("x", Normal::new(0.0, 1.0));
        observe(m, p, m.transition(x, Normal::new(0.0, 1.0)));
    });
    let mut model = model.unwrap();
    model.set_prior("p", prior).unwrap();
    model
}

/// One run of many chains, or many runs of SMC².
pub fn posteriors(
    model: &StateSpaceModel,
    method: FitMethod,
    engine: &Engine,
    data: &[f64],
) -> Vec<Fit> {
    let fitter = Fitter::new(model).method(method).particles(16);
    let (fitter, runs) = match method {
        FitMethod::Smc2 => (fitter.parameter_particles(512), RUNS),
        _ => (fitter.chains(64).warmup(200).iterations(300), 1),
    };
    (0..runs)
        .map(|seed| fitter.clone().seed(seed).run(engine, data).unwrap())
        .collect()
}

const BAYESIAN: [FitMethod; 3] = [FitMethod::Pmmh, FitMethod::Gibbs, FitMethod::Smc2];

fn has_failed(fit: &Fit) -> bool {
    fit.warnings()
        .iter()
        .any(|warning| matches!(warning, Warning::ModelFailed { .. }))
}

#[test]
fn the_model_never_runs_where_the_prior_is_zero() {
    // Nothing but the prior keeps `p` positive, and the root of anything else is a fault.
    let model = independent(Bounds::FINITE, Gamma::new(0.5, 1.0), |m, p, x| {
        m.observe("y", Normal::new(p.sqrt() * x, 1.0));
    });
    let data = [0.1, -0.2, 0.3, 0.0];
    let (_, exact) = quadrature([-60.0, 4.0], |u| {
        0.5 * u - u.exp() - 2.0 * u.exp().ln_1p() - 0.07 / (1.0 + u.exp())
    });
    for method in BAYESIAN {
        let fits = posteriors(&model, method, &Engine::cpu(), &data);
        assert!(!fits.iter().any(has_failed), "{method}");
        assert_moments(&fits, 0, f64::ln, exact);
    }
    for engine in engines() {
        assert!(!has_failed(
            &brief(Fitter::new(&model), FitMethod::Pmmh)
                .run(&engine, &data)
                .unwrap()
        ));
    }
}

#[test]
fn a_collapse_is_a_rejection() {
    let model = independent(Bounds::POSITIVE, Uniform::new(0.0, 4.0), |m, p, _| {
        m.observe("y", Uniform::new(0.0, p));
    });
    let data = [1.0, 0.3, 2.0];
    let (log_evidence, exact) = quadrature([2.0, 4.0], |p| -3.0 * p.ln() - 4f64.ln());
    for method in BAYESIAN {
        let fits = posteriors(&model, method, &Engine::cpu(), &data);
        assert!(!fits.iter().any(has_failed));
        assert_moments(&fits, 0, |p| p, exact);
        if method == FitMethod::Smc2 {
            assert_unbiased(
                fits.iter()
                    .map(|fit| (fit.log_evidence().unwrap() - log_evidence).exp()),
                1.0,
            );
        }
    }
    for engine in engines() {
        let fit = brief(Fitter::new(&model), FitMethod::Pmmh)
            .run(&engine, &data)
            .unwrap();
        assert!(fit.draws().iter().all(|&p| p >= 2.0));
    }
    for &method in FitMethod::ALL {
        let run = brief(Fitter::new(&model), method).run(&Cpu::new(), &[1.0, 5.0]);
        assert!(
            matches!(run, Err(Error::Collapse { .. })),
            "{method}: {run:?}"
        );
    }
}

#[test]
fn a_fault_is_a_rejection_with_a_warning_that_names_it() {
    let model = independent(Bounds::FINITE, Normal::new(0.0, 1.0), |m, p, _| {
        m.observe("y", Normal::new(0.0, p));
    });
    let (_, exact) = quadrature([0.0, 8.0], |p| -0.5 * p * p - p.ln() - 0.02 / (p * p));
    for method in [FitMethod::Pmmh, FitMethod::Smc2] {
        let fits = posteriors(&model, method, &Engine::cpu(), &[0.2]);
        let names_it = |warning: &Warning| matches!(warning, Warning::ModelFailed { cause, .. } if cause.contains("`p`"));
        assert!(fits[0].warnings().iter().any(names_it), "{method}");
        assert_moments(&fits, 0, |p| p, exact);
    }
    let mut hopeless = model;
    hopeless.set_prior("p", Uniform::new(-2.0, -1.0)).unwrap();
    for &method in FitMethod::ALL {
        assert_refused(
            brief(Fitter::new(&hopeless), method).run(&Cpu::new(), &[0.2]),
            &["sd", "`p`"],
        );
    }
}

#[test]
fn costly_a_prior_is_cut_to_its_parameters_range_and_a_sharp_row_is_tempered_in() {
    let model = independent(Bounds::POSITIVE, Normal::new(0.0, 1000.0), |m, p, _| {
        m.observe("y", Normal::new(p, 0.001));
    });
    let fits = posteriors(&model, FitMethod::Smc2, &Engine::cpu(), &[3.0]);
    assert!(
        matches!(&fits[0].warnings()[..], [Warning::TruncatedPrior { .. }]),
        "{:?}",
        fits[0].warnings()
    );
    let evidence = 2.0 / (1000.0 * std::f64::consts::TAU.sqrt());
    assert_unbiased(
        fits.iter()
            .map(|fit| fit.log_evidence().unwrap().exp() / evidence),
        1.0,
    );
    assert_moments(&fits, 0, |p| p, [3.0, 0.001]);
    assert_moments(
        &posteriors(&model, FitMethod::Pmmh, &Engine::cpu(), &[3.0]),
        0,
        |p| p,
        [3.0, 0.001],
    );
}

#[test]
fn short_chains_noisy_filters_and_small_clouds_get_warnings() {
    let warnings = |fitter: Fitter| {
        fitter
            .run(&Cpu::new(), &nile())
            .unwrap()
            .warnings()
            .to_vec()
    };
    let found = warnings(
        brief(level(FitMethod::Pmmh), FitMethod::Pmmh)
            .filter(FilterMethod::Bootstrap)
            .particles(4),
    );
    assert!(
        matches!(
            found[..],
            [
                Warning::Unmixed { .. },
                Warning::Unmixed { .. },
                Warning::NoisyLikelihood { .. }
            ]
        ),
        "{found:?}"
    );
    let found = warnings(level(FitMethod::Smc2).parameter_particles(20));
    assert!(
        matches!(
            found[..],
            [
                Warning::FewParameterParticles { .. },
                Warning::NoEvidenceError { .. }
            ]
        ),
        "{found:?}"
    );
}

#[test]
fn a_stopped_run_keeps_what_it_has() {
    let data = &nile()[..40];
    for &method in FitMethod::ALL {
        let (fitter, mut seen) = (brief(level(method), method), Vec::new());
        let whole = fitter.run_with(&Cpu::new(), data, |progress| {
            seen.push(*progress);
            ControlFlow::Continue(())
        });
        let (whole, last) = (whole.unwrap(), seen[seen.len() - 1]);
        assert!(
            whole.is_complete() && last.done == last.total && last.remaining.unwrap().is_zero()
        );
        let stop_at = |done: usize| {
            fitter.run_with(&Cpu::new(), data, |progress| match progress.done >= done {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            })
        };
        let part = stop_at(last.total - 3).unwrap();
        assert!(
            !part.is_complete() && matches!(part.warnings().last(), Some(Warning::Stopped { .. }))
        );
        match method {
            FitMethod::Smc2 => assert_eq!(
                part.log_evidence_by_step(),
                &whole.log_evidence_by_step()[..37]
            ),
            FitMethod::If2 => assert!(part.maximum().is_some()),
            _ => {
                assert_eq!(part.draws(), whole.draws().slice(s![.., ..7, ..]));
                assert!(matches!(stop_at(20), Err(Error::Stopped)));
            }
        }
    }
}

#[test]
fn smc2_disowns_the_same_bits_once_memory_holds_its_filters_back() {
    let fitter = level(FitMethod::Smc2)
        .filter(FilterMethod::Bootstrap)
        .parameter_particles(256)
        .particles(16);
    let [roomy, cramped] =
        [1 << 20, 256 * 16].map(|room| fitter.run(&Fault::Cramped(room), &nile()[..40]).unwrap());
    assert!(roomy.particles() > 16 && roomy.backend().bit_identical);
    assert!(cramped.particles() == 16 && !cramped.backend().bit_identical);
}
