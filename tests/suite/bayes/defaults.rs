//! A sampler that chooses its own moves and size.

#[path = "../../../examples/posteriors/data.rs"]
mod data;
#[path = "../../../examples/posteriors/models.rs"]
mod models;

use std::f64::consts::TAU;
use std::ops::ControlFlow;

use smc::cl::OpenCl;
use smc::ndarray::Array2;
use smc::prelude::*;
use smc::{Error, Posterior, Warning};
use statrs::function::gamma::ln_gamma;

use super::{NO_DATA, bits};
use crate::support::{self, assert_refused, assert_within_error, assert_within_reported_error};

fn posteriordb(name: &str) -> (SmcSampler, Array2<f64>) {
    let (rows, (_, define)) = (
        data::rows(name),
        models::ALL.into_iter().find(|each| each.0 == name).unwrap(),
    );
    let model = BayesModel::build(|m| define(m, &rows)).unwrap();
    (SmcSampler::new(&model).seed(1), rows)
}

/// At an ESS of 2000, a mean's error is 0.022 sds.
#[track_caller]
fn assert_matches_reference(name: &str) {
    let (sampler, rows) = posteriordb(name);
    let posterior = sampler.run(&Engine::cpu(), &rows).unwrap();
    let gaps = data::largest_gaps(name, &posterior);
    assert!(gaps.iter().all(|&gap| gap < 0.1), "{name}: {gaps:?}");
    assert!(posterior.marginals()[0].effective_size >= 2000.0, "{name}");
    assert!(posterior.log_evidence_se().is_none_or(|error| error <= 0.1));
}

#[test]
fn small_posteriors_of_posteriordb_match_their_references() {
    ["kidiq", "garch", "arma", "hmm"]
        .into_iter()
        .for_each(assert_matches_reference);
}

#[test]
fn costly_larger_posteriors_of_posteriordb_match_their_references() {
    ["lynx_hare", "gp_counts", "radon"]
        .into_iter()
        .for_each(assert_matches_reference);
}

#[test]
fn costly_diamonds_matches_its_reference() {
    assert_matches_reference("diamonds");
}

#[test]
fn costly_independent_moves_that_cannot_mix_give_no_posterior() {
    let (sampler, rows) = posteriordb("diamonds");
    let sampler = sampler.mcmc(McmcMove::Independent).particles(4096);
    assert_refused(sampler.run(&Engine::cpu(), &rows), &["`independent`"]);
}

/// A broad mode and a narrow one, with the exact log evidence.
fn two_modes(dimension: usize) -> (SmcSampler, f64) {
    let model = BayesModel::build(|m| {
        let x = m.unknowns("x", vec![Normal::new(0.0, 5.0); dimension]);
        let about = |centre: f64, sd: f64| {
            x.iter()
                .map(|&x| Normal::new(centre, sd).log_density(x))
                .sum::<Real>()
        };
        let (broad, narrow) = (about(-3.0, 1.0), about(3.0, 0.1));
        m.log_weight(broad.max(narrow) + (-(broad - narrow).abs()).exp().ln_1p() + 0.5f64.ln());
    });
    let mass = |variance: f64| {
        0.5 * ((-9.0 / variance).exp() / (TAU * variance)).powf(0.5 * dimension as f64)
    };
    (
        SmcSampler::new(&model.unwrap()),
        (mass(26.0) + mass(25.01)).ln(),
    )
}

/// Of 20 intervals that each cover with chance 0.95, more than 5 miss once in 3000 tries.
#[test]
fn costly_a_narrow_mode_is_found_and_weighed() {
    for dimension in [2, 5] {
        let (sampler, exact) = two_modes(dimension);
        let covers = |&seed: &u64| {
            let posterior = sampler
                .clone()
                .seed(seed)
                .run(&Engine::cpu(), NO_DATA)
                .unwrap();
            posterior
                .log_evidence_interval()
                .is_some_and(|[low, high]| (low..high).contains(&exact))
        };
        let covered = (0..20).filter(covers).count();
        assert!(covered >= 15, "{dimension}: {covered}");
    }
}

/// A mean with a normal prior, from rows whose sd is 1.
fn one_mean() -> SmcSampler {
    let model = BayesModel::build(|m| {
        _ = m.observe(
            "y",
            Normal::new(m.unknown("mean", Normal::new(0.0, 1.0)), 1.0),
        )
    });
    SmcSampler::new(&model.unwrap()).seed(1)
}

#[test]
fn it_grows_to_the_targets_that_it_is_given() -> smc::Result<()> {
    let run = |sampler: SmcSampler| sampler.run(&Engine::cpu(), &[2.0]);
    let size = |posterior: &Posterior| posterior.marginals()[0].effective_size;
    assert!((2000.0..30_000.0).contains(&size(&run(one_mean())?)));
    let large = run(one_mean().target_ess(30_000))?;
    assert!(size(&large) >= 30_000.0 && large.warnings().is_empty());
    assert_within_error(
        large.marginals()[0].mean,
        large.marginals()[0].mean_se(),
        1.0,
    );
    let precise = run(one_mean().target_evidence_se(0.001))?;
    let exact = -1.0 - 0.5 * (2.0 * TAU).ln();
    assert_within_reported_error(
        precise.log_evidence(),
        precise.log_evidence_se().unwrap(),
        0.001,
        exact,
    );

    assert_refused(
        run(one_mean().target_ess(100).particles(100)),
        &["target", "no particles"],
    );
    assert_refused(
        run(one_mean().target_evidence_se(f64::NAN)),
        &["target", "NaN"],
    );
    Ok(())
}

#[test]
fn costly_its_choices_are_the_same_on_every_backend() {
    let sampler = two_modes(3).0.seed(1);
    support::assert_same_bits(|engine| bits(&sampler.run(engine, NO_DATA).unwrap()));
}

#[test]
fn threads_and_stops_leave_its_bits_alone() -> smc::Result<()> {
    let (sampler, folder) = (two_modes(5).0.seed(1), tempfile::tempdir().unwrap());
    let expected = sampler.run(&Cpu::new().with_threads(1)?, NO_DATA)?;
    assert!(expected.attempts() > 2);
    let (sampler, engine) = (
        sampler.checkpoint(Checkpoint::new(folder.path().join("run.smc"))),
        Cpu::new().with_threads(3)?,
    );
    let mut attempts =
        (0..100).map(|_| sampler.run_with(&engine, NO_DATA, |_| ControlFlow::Break(())));
    let found = attempts
        .find(|outcome| !matches!(outcome, Err(Error::Stopped)))
        .unwrap()?;
    assert_eq!(bits(&found), bits(&expected));
    assert_eq!(bits(&sampler.run(&engine, NO_DATA)?), bits(&expected));
    Ok(())
}

/// With a proposal of its own, a model keeps its coordinates.
#[test]
fn costly_a_funnel_that_remains_gets_a_warning() -> smc::Result<()> {
    let model = BayesModel::build(|m| {
        let scale = m.unknown("scale", HalfCauchy::new(2.0));
        let effects = m.unknowns("effect", [Normal::new(0.0, scale); 10]);
        m.propose("flip", [(effects[0], -effects[0])], 0.0);
        m.observe("y", Normal::new(m.row().choose(effects), 1.0));
    })?;
    let y = Vec::from_iter((0..10).map(|k| f64::from(k).sin()));
    let warnings = SmcSampler::new(&model)
        .seed(1)
        .run(&Engine::cpu(), &y)?
        .warnings();
    assert!(
        warnings
            .iter()
            .any(|warning| matches!(warning, Warning::Funnel { .. })),
        "{warnings:?}"
    );
    Ok(())
}

/// So many rows beside so few particles give a device's work-items some rows each.
#[test]
fn costly_rows_that_are_spread_over_a_device_keep_their_bits() {
    let model = BayesModel::build(|m| {
        let (slope, sd) = (
            m.unknown("slope", Normal::new(0.0, 1.0)),
            m.unknown("sd", HalfNormal::new(1.0)),
        );
        m.observe("y", Normal::new(slope * m.covariate("x"), sd));
    });
    let rows = Array2::from_shape_fn((1100, 2), |(row, column)| {
        ((row * (1 + column)) as f64).sin()
    });
    let sampler = SmcSampler::new(&model.unwrap())
        .mcmc(McmcMove::Hmc)
        .particles(400)
        .seed(1);
    support::assert_same_bits(|engine| bits(&sampler.run(engine, &rows).unwrap()));
    let has_spread = |opencl: OpenCl| {
        opencl
            .manager()
            .sources()
            .iter()
            .any(|source| source.contains("#define SPREADS 1"))
    };
    assert!(support::opencl().is_none_or(has_spread));
}

#[test]
fn costly_two_modes_in_thirty_dimensions_are_weighed() -> smc::Result<()> {
    let model = BayesModel::build(|m| {
        let x = m.unknowns("x", [Normal::new(0.0, 5.0); 30]);
        let about = |centre: f64, sd: f64| {
            x.iter()
                .map(|&x| Normal::new(centre, sd).log_density(x))
                .sum::<Real>()
        };
        let (narrow, broad) = (about(2.0, 0.4), about(-2.0, 0.6));
        m.log_weight(broad.max(narrow) + (-(broad - narrow).abs()).exp().ln_1p());
        m.derived("is_narrow", Real::from(narrow.gt(broad)));
    })?;
    let [narrow, broad] =
        [25.16, 25.36].map(|variance: f64| ((-4.0 / variance).exp() / (TAU * variance)).powi(15));
    let posterior = SmcSampler::new(&model)
        .seed(1)
        .run(&Engine::cpu(), NO_DATA)?;
    let share = posterior.marginal("is_narrow").unwrap();
    assert_within_error(share.mean, share.mean_se(), narrow / (narrow + broad));
    assert_within_reported_error(
        posterior.log_evidence(),
        posterior.log_evidence_se().unwrap(),
        0.1,
        (narrow + broad).ln(),
    );
    Ok(())
}

/// Both precisions have the prior of BUGS's examples. The exact evidence is by quadrature over their logarithms.
#[test]
fn costly_two_vague_precisions_give_the_exact_evidence() -> smc::Result<()> {
    let model = BayesModel::build(|m| {
        let [between, within] = ["between", "within"]
            .map(|name| 1.0 / m.unknown(name, Gamma::new(0.001, 0.001)).sqrt());
        let effects = m.unknowns("effect", [Normal::new(0.0, between); 3]);
        m.observe("y", Normal::new((m.row() % 3.0).choose(&effects), within));
    })?;
    let y = [1.2, -2.1, 0.3, 0.8, -1.5, 0.9, 1.7, -2.4, -0.1];
    let means = [0, 1, 2].map(|k| (y[k] + y[k + 3] + y[k + 6]) / 3.0);
    let squares_between: f64 = means.iter().map(|mean| 3.0 * mean * mean).sum();
    let squares_within = y.iter().map(|y| y * y).sum::<f64>() - squares_between;
    let log_prior = |u: f64| 0.001 * (0.001f64.ln() + u - u.exp()) - ln_gamma(0.001);
    let mass = |(u, v): (f64, f64)| {
        let (variance, of_mean) = ((-v).exp(), (-v).exp() + 3.0 * (-u).exp());
        let deviance = 9.0 * TAU.ln()
            + 6.0 * variance.ln()
            + 3.0 * of_mean.ln()
            + squares_within / variance
            + squares_between / of_mean;
        0.01 * (log_prior(u) + log_prior(v) - 0.5 * deviance).exp()
    };
    let grid = || (-200..120).map(|k| f64::from(k) / 10.0);
    let exact = grid()
        .flat_map(|u| grid().map(move |v| (u, v)))
        .map(mass)
        .sum::<f64>()
        .ln();
    for seed in 1..=3 {
        let posterior = SmcSampler::new(&model).seed(seed).run(&Engine::cpu(), &y)?;
        assert_within_reported_error(
            posterior.log_evidence(),
            posterior.log_evidence_se().unwrap(),
            0.1,
            exact,
        );
    }
    Ok(())
}

/// At most draws of these priors, some row's mean overflows. The exact evidence is by quadrature over the slope, with the
/// rate integrated out.
#[test]
fn a_log_link_takes_a_wide_prior() -> smc::Result<()> {
    let model = BayesModel::build(|m| {
        let (rate, slope) = (
            m.unknown("rate", Exponential::new(1.0)),
            m.unknown("slope", Cauchy::new(0.0, 10.0)),
        );
        m.observe("y", Poisson::new(rate * (slope * m.covariate("age")).exp()));
    })?;
    let rows = [[2.0, 20.0], [3.0, 35.0], [7.0, 50.0], [12.0, 70.0]];
    let log_mass = |slope: f64| {
        let of_rows: f64 = rows
            .iter()
            .map(|[y, age]| y * slope * age - ln_gamma(y + 1.0))
            .sum();
        let exposure: f64 = rows.iter().map(|[_, age]| (slope * age).exp()).sum();
        of_rows + ln_gamma(25.0)
            - 25.0 * exposure.ln_1p()
            - (5.0 * TAU * (1.0 + slope * slope / 100.0)).ln()
    };
    let exact = (-3000..3000)
        .map(|k| 1e-4 * log_mass(f64::from(k) * 1e-4).exp())
        .sum::<f64>()
        .ln();
    for precision in [Precision::F32, Precision::F64] {
        let posterior = SmcSampler::new(&model)
            .seed(1)
            .run(&Engine::cpu().with_precision(precision), &rows)?;
        assert_within_reported_error(
            posterior.log_evidence(),
            posterior.log_evidence_se().unwrap(),
            0.1,
            exact,
        );
    }
    Ok(())
}
