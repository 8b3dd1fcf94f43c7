//! The filter that a fit or a batch runs when none is named.

use smc::ndarray::Array1;
use smc::prelude::*;

use super::hard_cases::independent;
use super::nile::exact_log_likelihood;
use super::{assert_moments, brief, level, quadrature};
use crate::support::{assert_same_bits, assert_unbiased, boarding_school, nile};

#[test]
fn a_linear_model_gets_exact_likelihoods_in_f64_whatever_the_engine() {
    // In f32 these flows would be rounded to multiples of 1024.
    let flows = Vec::from_iter(nile().iter().map(|flow| flow + 1e10));
    let mut model = models::local_level().unwrap().ignoring_data();
    model.set("initial_mean", 1e10 + 1000.0).unwrap();
    let engine = Cpu::new().with_precision(Precision::F32);
    let fit = Fitter::new(&model)
        .chains(32)
        .warmup(200)
        .iterations(300)
        .seed(1);
    let fit = fit.run(&engine, &flows).unwrap();
    assert_eq!(
        (fit.filter(), fit.log_likelihood_variance()),
        (FilterMethod::Kalman, Some(0.0))
    );
    assert!(fit.filter_reason().contains("linear and Gaussian"));
    assert_eq!(fit.warnings(), []);
    let fits = [fit];
    assert_moments(&fits, 0, f64::ln, [4.80527, 0.10181]);
    assert_moments(&fits, 1, f64::ln, [3.66040, 0.36748]);

    let sds = [[120.1, 40.1], [170.3, 15.7]];
    let batch = Batch::new(&flows).parameters(&["obs_sd", "level_sd"], &sds);
    let run = ParticleFilter::new(&model)
        .batched(&engine)
        .run(&batch)
        .unwrap();
    assert_eq!(run.method(), FilterMethod::Kalman);
    for (&found, sds) in run.log_likelihoods().iter().zip(sds) {
        approx::assert_abs_diff_eq!(found, exact_log_likelihood(&sds, &nile()), epsilon = 1e-6);
    }
}

#[test]
fn smc2_and_if2_take_the_exact_likelihood_too() {
    let fit = level(FitMethod::Smc2)
        .parameter_particles(256)
        .run(&Cpu::new(), &nile())
        .unwrap();
    assert_eq!(
        (fit.filter(), fit.particles()),
        (FilterMethod::RaoBlackwell, 1)
    );
    // Over seeds its sd is about 0.14.
    approx::assert_abs_diff_eq!(fit.log_evidence().unwrap(), -643.917370, epsilon = 0.6);

    let fit = brief(level(FitMethod::If2), FitMethod::If2)
        .run(&Cpu::new(), &nile())
        .unwrap();
    let maximum = fit.maximum().unwrap();
    assert_eq!(fit.filter(), FilterMethod::Kalman);
    let exact = exact_log_likelihood(&maximum.estimate, &nile());
    approx::assert_abs_diff_eq!(maximum.log_likelihood, exact, epsilon = 1e-9);
}

#[test]
fn a_simulator_gets_the_bootstrap_filter() {
    let fitter = brief(
        Fitter::new(&models::sir().unwrap().ignoring_data()),
        FitMethod::Pmmh,
    );
    let fit = fitter.run(&Cpu::new(), &boarding_school()).unwrap();
    assert_eq!(fit.filter(), FilterMethod::Bootstrap);
}

/// The fitted parameter moves the mode far, so some twists are borrowed and some are climbed to.
#[test]
fn twists_about_a_frozen_path_leave_the_chain_exact() {
    let model = independent(Bounds::FINITE, Normal::new(0.0, 3.0), |m, p, x| {
        m.observe("y", Poisson::new((p + x).exp()));
    });
    let counts = [0.0, 3.0, 40.0, 1.0, 7.0];
    let grid = Array1::linspace(-9.0, 9.0, 361);
    let (_, exact) = quadrature([-3.0, 6.0], |p| {
        let term = |y: &f64| {
            grid.mapv(|x: f64| (y * (p + x) - (p + x).exp() - 0.5 * x * x).exp())
                .sum()
                .ln()
        };
        counts.iter().map(term).sum::<f64>() - p * p / 18.0
    });
    let fitter = Fitter::new(&model).seed(1);
    let fit = fitter
        .clone()
        .chains(64)
        .warmup(100)
        .iterations(400)
        .run(&Cpu::new(), &counts)
        .unwrap();
    assert_eq!((fit.filter(), fit.particles()), (FilterMethod::Twisted, 16));
    assert!(fit.acceptance().unwrap() > 0.6, "{:?}", fit.acceptance());
    assert_moments(&[fit], 0, |p| p, exact);
    assert_same_bits(|engine| {
        let fit = brief(fitter.clone(), FitMethod::Pmmh).run(engine, &counts);
        fit.unwrap().draws().to_owned()
    });
}

#[test]
fn a_twist_that_misses_a_mode_gives_way() {
    // Each row has a mode on either side of 0.
    let model = independent(Bounds::POSITIVE, Uniform::new(0.3, 1.0), |m, p, x| {
        m.observe("y", Normal::new(x * x + 0.05 * x, p));
    });
    let data = [3.0, 4.0, 3.5, 2.5];
    let grid = Array1::linspace(-5.0, 5.0, 501);
    let log_likelihood = |p: f64| {
        let joint = |x: f64, y: f64| (-0.5 * (x * x + ((y - x * x - 0.05 * x) / p).powi(2))).exp();
        let term =
            |&y: &f64| (grid.mapv(|x| joint(x, y)).sum() * 0.02 / (std::f64::consts::TAU * p)).ln();
        data.iter().map(term).sum::<f64>()
    };
    let fitter = Fitter::new(&model)
        .chains(32)
        .warmup(100)
        .iterations(200)
        .seed(1);
    let fit = fitter.run(&Cpu::new(), &data).unwrap();
    assert_eq!(fit.filter(), FilterMethod::Bootstrap);
    assert!(
        fit.filter_reason().contains("misses a mode"),
        "{}",
        fit.filter_reason()
    );
    assert_moments(&[fit], 0, |p| p, quadrature([0.3, 1.0], log_likelihood).1);

    let streams = Vec::from_iter(0..200);
    let filter = ParticleFilter::new(&model).particles(500).seed(1);
    let run = filter
        .batched(&Cpu::new())
        .run(&Batch::new(&data).streams(&streams))
        .unwrap();
    assert_eq!(run.method(), FilterMethod::Bootstrap);
    let exact = log_likelihood(0.5);
    assert_unbiased(
        run.log_likelihoods().mapv(|found| (found - exact).exp()),
        1.0,
    );
}

#[test]
fn a_resumed_chain_keeps_its_filter_and_its_frozen_path() {
    let counted = independent(Bounds::FINITE, Normal::new(0.0, 3.0), |m, p, x| {
        m.observe("y", Poisson::new((p + x).exp()));
    });
    let squared = independent(Bounds::POSITIVE, Uniform::new(0.3, 1.0), |m, p, x| {
        m.observe("y", Normal::new(x * x + 0.05 * x, p));
    });
    for (model, data) in [(counted, [3.0, 4.0, 2.0]), (squared, [3.0, 4.0, 3.5])] {
        let fitter = brief(Fitter::new(&model), FitMethod::Pmmh);
        let whole = fitter.run(&Cpu::new(), &data).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let saving = fitter.checkpoint(Checkpoint::new(folder.path().join("fit.smc")));
        for stop in [5, 14, 24] {
            let _ = saving.run_with(&Cpu::new(), &data, |progress| match progress.done >= stop {
                true => std::ops::ControlFlow::Break(()),
                false => std::ops::ControlFlow::Continue(()),
            });
        }
        let resumed = saving.run(&Cpu::new(), &data).unwrap();
        assert_eq!(resumed.draws(), whole.draws());
        assert_eq!(resumed.filter_reason(), whole.filter_reason());
    }
}
