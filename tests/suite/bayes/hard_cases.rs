//! Targets on which tempering commonly goes wrong.

use approx::assert_relative_eq;
use smc::prelude::*;
use smc::{Error, Posterior, Warning};

use super::{NO_DATA, assert_posterior, bits, runs};
use crate::support::{assert_refused, assert_unbiased, engines_at};

fn sampler(define: impl FnOnce(&BayesBuilder)) -> SmcSampler {
    SmcSampler::new(&BayesModel::build(define).unwrap()).particles(4096)
}

/// Runs on the CPU, the first of which any device must repeat.
fn runs_on_both(sampler: &SmcSampler, data: &[f64]) -> Vec<Posterior> {
    let runs = runs(sampler, &Engine::cpu(), data);
    for device in &engines_at(Precision::F64)[1..] {
        assert_eq!(
            bits(&sampler.clone().seed(0).run(device, data).unwrap()),
            bits(&runs[0])
        );
    }
    runs
}

#[test]
fn a_cauchy_prior_meets_its_ess_target_at_each_stage() {
    let sampler =
        sampler(|m| _ = m.observe("y", Normal::new(m.unknown("x", Cauchy::new(0.0, 1.0)), 0.5)));
    let runs = runs_on_both(&sampler, &[2.0]);
    assert_posterior(&runs, -2.640688, &[("x", 1.789290)]);
    for run in runs {
        let [_, stages @ .., last] = &run.history().ess[..] else {
            panic!("{run:?}")
        };
        assert!(!stages.is_empty() && *last >= 2048.0);
        stages
            .iter()
            .for_each(|&ess| assert_relative_eq!(ess, 2048.0, max_relative = 1e-3));
    }
}

#[test]
fn a_needle_of_a_likelihood_is_reached() {
    let sampler = sampler(|m| {
        _ = m.observe(
            "y",
            Normal::new(m.unknown("x", Normal::new(0.0, 1.0)), 1e-7),
        )
    });
    for runs in [
        runs_on_both(&sampler, &[0.0]),
        runs(
            &sampler,
            &Engine::cpu().with_precision(Precision::F32),
            &[0.0],
        ),
    ] {
        assert!(runs.iter().all(|run| run.exponents().last() == Some(&1.0)));
        assert_posterior(&runs, -0.918938533, &[("x", 0.0)]);
        assert_unbiased(runs.iter().map(|run| run.marginals()[0].sd), 1e-7);
    }
}

#[test]
fn a_likelihood_of_zero_or_one_gives_its_area() {
    let step = sampler(|m| {
        m.log_weight(
            m.unknown("x", Uniform::new(0.0, 1.0))
                .lt(0.1)
                .select(0.0, f64::NEG_INFINITY),
        )
    });
    let fixed = step
        .clone()
        .method(SmcMethod::Tempering)
        .replicates(1)
        .tempering(Tempering::Fixed(vec![1e-300, 0.5, 1.0]));
    for runs in [
        runs_on_both(&step, NO_DATA),
        runs(
            &fixed.mcmc(McmcMove::Hmc),
            &Engine::cpu().with_precision(Precision::F32),
            NO_DATA,
        ),
    ] {
        assert_posterior(&runs, 0.1f64.ln(), &[("x", 0.05)]);
        assert_unbiased(
            runs.iter()
                .map(|run| run.path_log_evidence().unwrap().exp()),
            0.1,
        );
    }
}

#[test]
fn fifty_heads_in_a_hundred_give_the_beta_function() {
    let sampler =
        sampler(|m| _ = m.observe("y", Bernoulli::new(m.unknown("p", Beta::new(2.0, 5.0)))));
    assert_posterior(
        &runs_on_both(&sampler, &[0.0, 1.0].repeat(50)),
        -71.445086,
        &[("p", 52.0 / 107.0)],
    );
}

#[test]
fn scales_of_one_and_ten_million_mix_alike() {
    let sampler = sampler(|m| {
        for (name, scale) in [("small", 1.0), ("large", 1e7)] {
            m.log_weight(
                Normal::new(m.unknown(name, Normal::new(0.0, scale)) / scale, 0.1).log_density(1.0),
            );
        }
    });
    let log_evidence = -(std::f64::consts::TAU * 1.01).ln() - 1.0 / 1.01;
    for runs in [
        runs_on_both(&sampler, NO_DATA),
        runs(
            &sampler,
            &Engine::cpu().with_precision(Precision::F32),
            NO_DATA,
        ),
    ] {
        assert_posterior(
            &runs,
            log_evidence,
            &[("small", 1.0 / 1.01), ("large", 1e7 / 1.01)],
        );
    }
}

#[test]
fn identical_particles_and_fewer_than_dimensions_go_on_with_a_warning() {
    let sampler = sampler(|m| {
        let x = m.unknowns("x", [Normal::new(0.0, 1e-6); 12]);
        m.log_weight(
            x.iter()
                .map(|&x| Normal::new(x, 1e-8).log_density(0.0))
                .sum::<Real>(),
        );
    });
    // One leap of the exponent leaves a single particle all the weight.
    let leap = sampler
        .clone()
        .method(SmcMethod::Tempering)
        .replicates(1)
        .particles(100)
        .tempering(Tempering::Fixed(vec![1.0]));
    let few = sampler
        .clone()
        .method(SmcMethod::Tempering)
        .replicates(1)
        .particles(8);
    for sampler in [leap, few, sampler.particles(8).chain_length(2)] {
        let run = sampler.seed(1).run(&Engine::cpu(), NO_DATA).unwrap();
        assert!(
            matches!(run.warnings()[0], Warning::FewParticles { .. }),
            "{run:?}"
        );
        assert!(run.log_evidence().is_finite());
        assert!(
            run.marginals().iter().all(|x| x.sd > 0.0 && x.sd < 1e-6),
            "{run:?}"
        );
    }
}

#[test]
fn a_run_that_cannot_progress_says_why() {
    let nowhere = sampler(|m| {
        m.log_weight(
            m.unknown("x", Normal::new(0.0, 1.0))
                .gt(50.0)
                .select(0.0, f64::NEG_INFINITY),
        )
    });
    let result = nowhere.run(&Engine::cpu(), NO_DATA);
    assert!(matches!(result, Err(Error::Collapse { .. })), "{result:?}");

    // As the ring thins, proposals from a normal fitted to it cease to land on it.
    let ring = sampler(|m| {
        let x = m.unknowns("x", [Normal::new(0.0, 1.0); 2]);
        let off = dot(&x, &x) - 1.0;
        m.log_weight(-1e18 * off * off)
    });
    assert_refused(
        ring.mcmc(McmcMove::Independent)
            .seed(1)
            .run(&Engine::cpu(), NO_DATA),
        &["stalled at stage", "exponent", "another move"],
    );

    let not_a_number = sampler(|m| {
        _ = m.observe(
            "y",
            Normal::new(0.0, m.unknown("sd", Normal::new(0.0, 1.0))),
        )
    });
    assert_refused(
        not_a_number.run(&Engine::cpu(), &[1.0]),
        &["the sd of the Normal", "`y`"],
    );
}

#[test]
fn modes_that_no_move_joins_get_a_warning() {
    let slivers = sampler(|m| {
        let x = m.unknown("x", Normal::new(0.0, 1.0));
        m.log_weight((1e9 * x).sin().gt(0.99).select(0.0, f64::NEG_INFINITY))
    });
    let run = slivers.seed(1).run(&Engine::cpu(), NO_DATA).unwrap();
    assert!(
        matches!(&run.warnings()[..], [Warning::PoorMixing { .. }]),
        "{run:?}"
    );
}

/// The mean first stays near its prior under a huge variance, and at some exponent jumps to the data.
#[test]
fn data_far_from_the_priors_get_a_warning() {
    let sampler = SmcSampler::new(&models::mixture(1).unwrap().ignoring_data()).particles(8192);
    let warnings = |centre: f64, seed| {
        let data = Vec::from_iter((0..100).map(|k| centre + 3.0 * f64::from(k).sin()));
        sampler
            .clone()
            .seed(seed)
            .run(&Engine::cpu(), &data)
            .unwrap()
            .warnings()
            .to_vec()
    };
    let disagrees = |warning: &Warning| matches!(warning, Warning::EvidencesDisagree { .. });
    // A jump that only some particles make shows as poor mixing instead.
    let is_split = |warning: &Warning| matches!(warning, Warning::PoorMixing { .. });
    let mut disagreements = 0;
    for seed in 0..4 {
        assert_eq!(warnings(45.0, seed), []);
        let jumps = warnings(120.0, seed);
        assert!(
            jumps.iter().any(disagrees) || jumps.iter().any(is_split),
            "{jumps:?}"
        );
        disagreements += usize::from(jumps.iter().any(disagrees));
        assert!(matches!(
            warnings(300.0, seed)[..],
            [Warning::PriorConflict { .. }]
        ));
    }
    assert!(disagreements > 0);
}

#[test]
fn what_f32_cannot_resolve_gets_a_warning() {
    let warnings = |sd: f64, constant: f64, precision| {
        let sampler = sampler(|m| {
            m.observe("y", Normal::new(m.unknown("x", Normal::new(0.0, 1.0)), sd));
            m.log_weight(constant);
        });
        let run = sampler
            .seed(1)
            .run(&Engine::cpu().with_precision(precision), &[1.0]);
        run.unwrap().warnings().to_vec()
    };
    assert!(
        matches!(&warnings(1e-12, 0.0, Precision::F32)[..], [.., Warning::TooNarrow { name, .. }] if name == "x")
    );
    assert!(matches!(
        warnings(1.0, -1e6, Precision::F32)[..],
        [Warning::RoundedLikelihood { .. }]
    ));
    assert_eq!(warnings(1e-12, -1e6, Precision::F64), []);
}

#[test]
fn a_users_proposals_keep_the_posterior() {
    let sampler = sampler(|m| {
        let rate = m.unknown("rate", Gamma::new(2.0, 1.0));
        m.observe("count", Poisson::new(rate));
        let lopsided = Exponential::new(0.5);
        let fresh = m.draw(lopsided);
        m.propose(
            "fresh",
            [(rate, fresh)],
            lopsided.log_density(rate) - lopsided.log_density(fresh),
        );
        m.propose("wide", [(rate, m.draw(Normal::new(rate, 5.0)))], 0.0);
    });
    let runs = runs(&sampler, &Engine::cpu(), &[3.0, 1.0]);
    assert_posterior(&runs, (120.0 / 6.0 / 3f64.powi(6)).ln(), &[("rate", 2.0)]);
    let rates = &runs[0].history().acceptance;
    assert_eq!(
        Vec::from_iter(rates.iter().map(|moves| &moves.name)),
        ["independent", "random-walk", "hmc", "fresh", "wide"]
    );
    assert!(
        rates[3..]
            .iter()
            .all(|moves| (0.05..0.95).contains(&moves.rate[1]))
    );
}
