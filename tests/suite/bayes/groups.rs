//! Group effects, against the exact posterior of a one-way layout.

use std::f64::consts::{PI, TAU};
use std::ops::ControlFlow;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution as _, StandardNormal};
use smc::ndarray::Array2;
use smc::prelude::*;
use smc::{Error, Posterior};

use super::{assert_posterior, bits};
use crate::support::{self, assert_refused, assert_within_error, assert_within_reported_error};

/// The effects are centred, as most people write them.
fn one_way() -> SmcSampler {
    let model = BayesModel::build_grouped(|m| {
        let spread = m.unknown("spread", HalfCauchy::new(m.parameter("width", 1.0)));
        let effect = m.effects("effect", &m.factor("group"), Normal::new(0.0, spread));
        m.observe("y", Normal::new(effect, 1.0));
    });
    let mut model = model.unwrap();
    model.set("width", 2.0).unwrap();
    SmcSampler::new(&model).seed(1)
}

/// The rows, and by quadrature their log evidence and the spread's posterior mean.
fn layout(groups: usize, each: usize, spread: f64) -> (Array2<f64>, f64, f64) {
    let mut noise = StandardNormal.sample_iter(StdRng::seed_from_u64(1));
    let (mut rows, mut within, mut between) = (Vec::new(), 0.0, 0.0);
    for group in 0..groups {
        let effect: f64 = noise.next().unwrap();
        let ys = Vec::from_iter(
            noise
                .by_ref()
                .take(each)
                .map(|error| spread * effect + error),
        );
        let mean = ys.iter().sum::<f64>() / each as f64;
        within += ys.iter().map(|y| (y - mean).powi(2)).sum::<f64>();
        between += mean * mean;
        rows.extend(ys.iter().map(|&y| [y, group as f64]));
    }
    let (groups, each, step) = (groups as f64, each as f64, 1e-3);
    let log_mass = |spread: f64| {
        let variance = spread * spread + 1.0 / each;
        let constant = groups * (each * TAU.ln() + (each * variance).ln());
        (step / PI / (1.0 + spread * spread / 4.0)).ln()
            - 0.5 * (within + between / variance + constant)
    };
    let grid = (0..100_000).map(|k| (f64::from(k) + 0.5) * step);
    let top = grid.clone().map(log_mass).fold(f64::MIN, f64::max);
    let [total, moment] = [0, 1].map(|power| {
        grid.clone()
            .map(|s| s.powi(power) * (log_mass(s) - top).exp())
            .sum::<f64>()
    });
    (rows.into(), top + total.ln(), moment / total)
}

#[track_caller]
fn assert_exact(groups: usize, each: usize, spread: f64) {
    let (rows, log_evidence, mean) = layout(groups, each, spread);
    let posterior = one_way().run(&Engine::cpu(), &rows).unwrap();
    assert_within_reported_error(
        posterior.log_evidence(),
        posterior.log_evidence_se().unwrap(),
        0.1,
        log_evidence,
    );
    assert_within_error(
        posterior.marginals()[0].mean,
        posterior.marginals()[0].mean_se(),
        mean,
    );
    assert_eq!(posterior.warnings(), []);
}

#[test]
fn costly_a_funnel_has_the_right_evidence() {
    let (rows, log_evidence, mean) = layout(10, 1, 0.0);
    let run = |seed| one_way().seed(seed).run(&Engine::cpu(), &rows).unwrap();
    assert_posterior(
        &Vec::from_iter((0..20).map(run)),
        log_evidence,
        &[("spread", mean)],
    );
}

/// With a covariance of s² C and a noise of C, the whitened problem is that of independent effects.
#[test]
fn costly_a_funnel_of_correlated_effects_has_the_right_evidence() {
    let model = BayesModel::build(|m| {
        let spread = m.unknown("spread", HalfCauchy::new(2.0));
        let law = |k: usize| {
            m.unknown(
                &format!("pair{k}"),
                MultivariateNormal::new(
                    [0.0; 2],
                    [[1.0, 0.6], [0.6, 1.0]].map(|row| row.map(|entry| spread * spread * entry)),
                ),
            )
        };
        let whitened = (0..5)
            .map(law)
            .flat_map(|pair| [pair[0], (pair[1] - 0.6 * pair[0]) / 0.8]);
        m.observe("y", Normal::new(m.covariate("group").choose(whitened), 1.0));
    });
    let (sampler, (rows, log_evidence, mean)) =
        (SmcSampler::new(&model.unwrap()), layout(10, 1, 0.0));
    let run = |seed| {
        sampler
            .clone()
            .seed(seed)
            .run(&Engine::cpu(), &rows)
            .unwrap()
    };
    assert_posterior(
        &Vec::from_iter((0..20).map(run)),
        log_evidence,
        &[("spread", mean)],
    );
}

#[test]
fn groups_with_many_rows_are_right() {
    assert_exact(10, 50, 2.0);
}

#[test]
fn costly_hundreds_of_groups_are_right() {
    assert_exact(300, 4, 0.5);
}

#[test]
#[ignore = "slow: `scripts/test.sh --thorough` runs it"]
fn thousands_of_groups_are_right() {
    assert_exact(2000, 4, 1.0);
}

#[test]
fn costly_learnt_coordinates_are_the_same_on_every_backend() {
    let rows = layout(26, 2, 1.0).0;
    support::assert_same_bits(|engine| {
        bits(&one_way().target_ess(200).run(engine, &rows).unwrap())
    });
}

#[test]
fn learnt_coordinates_are_kept_in_a_checkpoint() -> smc::Result<()> {
    let (rows, folder) = (layout(26, 2, 1.0).0, tempfile::tempdir().unwrap());
    let saving = one_way().checkpoint(Checkpoint::new(folder.path().join("run.smc")));
    let mut pieces =
        (0..100).map(|_| saving.run_with(&Engine::cpu(), &rows, |_| ControlFlow::Break(())));
    let found: Posterior = pieces
        .find(|outcome| !matches!(outcome, Err(Error::Stopped)))
        .unwrap()?;
    assert_eq!(bits(&found), bits(&one_way().run(&Engine::cpu(), &rows)?));
    Ok(())
}

#[cfg(feature = "csv")]
#[test]
fn labels_name_the_effects() -> smc::Result<()> {
    let model = BayesModel::build_grouped(|m| {
        let mean = m.effects("mean", &m.factor("site"), Normal::new(0.0, 1.0));
        m.observe("y", Normal::new(mean, 1.0));
    })?;
    let read = |model: &BayesModel, text: &str| {
        smc::data::Reader::from_stream("a.csv", text.as_bytes()).read_for(model)
    };
    let data = read(&model, "site,y\nNorth,4\n10,-2\n9,6\nNorth,2\n")?;
    let posterior = SmcSampler::new(&model).seed(1).run(&Engine::cpu(), &data)?;
    for (marginal, (name, mean)) in posterior.marginals().iter().zip([
        ("mean[9]", 3.0),
        ("mean[10]", -1.0),
        ("mean[North]", 2.0),
    ]) {
        assert_eq!(marginal.name, name);
        assert_within_error(marginal.mean, marginal.mean_se(), mean);
    }

    assert_refused(
        read(&model, "site,y\nNorth,4\nnorth,2\n"),
        &["line 3", "`North` of line 2"],
    );
    assert_refused(
        read(&model, "site,y\nNorth,4\nNA,2\n"),
        &["line 3", "missing"],
    );
    let known = model.with_levels(&[vec!["South".into(), "North".into()]])?;
    assert_eq!(
        read(&known, "site,y\nNorth,4\n")?.values().row(0).to_vec(),
        [4.0, 1.0]
    );
    assert_refused(
        read(&known, "site,y\nEast,4\n"),
        &["`East`", "`South`, `North`"],
    );
    assert_refused(
        SmcSampler::new(&known).run(&Engine::cpu(), &data),
        &["levels", "others"],
    );
    assert_refused(
        SmcSampler::new(&known).run(&Engine::cpu(), &[[1.0, 2.0]]),
        &["site", "below 2"],
    );
    assert_refused(
        SmcSampler::new(&model).run(&Engine::cpu(), &[[1.0, 1e9]]),
        &["levels", "4000"],
    );
    assert_refused(
        BayesModel::build(|m| _ = m.factor("site")),
        &["build_grouped"],
    );
    Ok(())
}
