//! Each row's log-likelihood, and its prediction beside its datum.

use smc::prelude::*;
use smc::{Checkpoint, FilterResult};
use statrs::distribution::{ContinuousCDF, Discrete, DiscreteCDF};

use super::grid::{Exact, Law, gaussian, model, short_nile};
use crate::support::{assert_refused, assert_same_bits, assert_within_error};

const METHODS: [FilterMethod; 4] = [
    FilterMethod::Kalman,
    FilterMethod::Bootstrap,
    FilterMethod::RaoBlackwell,
    FilterMethod::Twisted,
];
/// The particles of all the replicates, and a bound on what resampling and uneven weights cost them.
const EFFECTIVE: f64 = 16.0 * 4096.0 / 20.0;

fn run(method: FilterMethod, data: &[f64]) -> FilterResult {
    let filter = ParticleFilter::new(&model())
        .method(method)
        .particles(4096)
        .replicates(16);
    filter
        .checks(true)
        .seed(1)
        .run(&Engine::cpu(), data)
        .unwrap()
}

/// By its definition, as an integral over the values.
fn crps(law: Law, seen: f64) -> f64 {
    let width = law[1].sqrt() / 500.0;
    let square = |k: i32| {
        (gaussian(law).cdf(seen + (f64::from(k) + 0.5) * width) - f64::from(k >= 0)).powi(2)
    };
    (-7000..7000).map(square).sum::<f64>() * width
}

#[test]
fn every_method_gives_each_rows_likelihood_and_checks() {
    let data = short_nile();
    let exact = Exact::new([100.0; 2], &data);
    for method in METHODS {
        let (run, error) = (
            run(method, &data),
            if method == FilterMethod::Kalman {
                1e-6
            } else {
                EFFECTIVE.sqrt().recip()
            },
        );
        let (by_step, checks) = (run.log_likelihood_by_step(), run.checks().unwrap());
        assert!(
            (by_step.iter().sum::<f64>() - run.log_likelihood()).abs() < 1e-9,
            "{method}"
        );
        assert!(by_step[5].abs() < 1e-12);
        assert!(
            [checks.pit(), checks.residuals(), checks.crps()]
                .iter()
                .all(|table| table[[5, 0]].is_nan())
        );
        let mut covered = 0.0;
        for (row, &seen) in data.iter().enumerate().filter(|(_, seen)| !seen.is_nan()) {
            let law @ [mean, variance] = exact.predicted[row];
            let (pit, sd) = (gaussian(law).cdf(seen), variance.sqrt());
            assert_within_error(by_step[row], error, exact.by_step[row]);
            assert_within_error(checks.pit()[[row, 0]], 0.5 * error, pit);
            assert_within_error(checks.residuals()[[row, 0]], error, (seen - mean) / sd);
            assert_within_error(checks.crps()[[row, 0]], 0.5 * sd * error, crps(law, seen));
            covered += f64::from((pit - 0.5).abs() <= 0.4) / 23.0;
        }
        assert!(
            (checks.coverage(0.8)[0].unwrap() - covered).abs() < 1e-9,
            "{method}"
        );
    }
}

#[test]
fn the_rows_that_a_model_fails_on_stand_out() {
    let mut data = short_nile();
    data[17] += 600.0;
    for method in METHODS {
        let by_step = run(method, &data).log_likelihood_by_step();
        assert_eq!(
            (0..24).min_by(|&a, &b| by_step[a].total_cmp(&by_step[b])),
            Some(17),
            "{method}"
        );
    }
}

#[test]
fn a_refreshed_twisted_filter_gives_each_rows_likelihood() {
    // A level that hardly moves makes the summary pass start afresh.
    let (mut model, data) = (model(), crate::support::nile());
    model.set("level_sd", 0.5).unwrap();
    let exact = Exact::new([100.0, 0.5], &data);
    let filter = ParticleFilter::new(&model)
        .method(FilterMethod::Twisted)
        .checks(true)
        .seed(1);
    let run = filter
        .particles(4096)
        .replicates(16)
        .run(&Engine::cpu(), &data)
        .unwrap();
    for (row, found) in run.log_likelihood_by_step().into_iter().enumerate() {
        let error = EFFECTIVE.sqrt().recip();
        assert_within_error(found, error, exact.by_step[row]);
        assert_within_error(
            run.checks().unwrap().pit()[[row, 0]],
            0.5 * error,
            gaussian(exact.predicted[row]).cdf(data[row]),
        );
    }
}

#[test]
fn the_pit_of_counts_is_spread_over_their_jumps() {
    let model = StateSpaceModel::build(|m| {
        let seen = m.state("infections", Poisson::new(3.0));
        let seen = m.transition(seen, Poisson::new(3.0));
        m.observe("cases", Binomial::new(seen, 0.5));
    })
    .unwrap();
    let data = simulate(&model, &Engine::cpu(), 400, 1)
        .unwrap()
        .observations()
        .to_owned();
    let filter = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(8192)
        .checks(true);
    let run = filter.seed(1).run(&Engine::cpu(), &data).unwrap();
    let (checks, law) = (
        run.checks().unwrap(),
        statrs::distribution::Poisson::new(1.5).unwrap(),
    );
    let (mut shares, slack) = (Vec::new(), 4.5 * 0.5 / 2000.0_f64.sqrt());
    let mut exact_score = 0.0;
    for (&count, &pit) in data.iter().zip(checks.pit()) {
        let (at_most, jump) = (law.cdf(count as u64), law.pmf(count as u64));
        assert!(at_most - jump - slack < pit && pit < at_most + slack);
        shares.extend((jump > 0.2).then_some((at_most - pit) / jump));
        exact_score += (0..30)
            .map(|k| (law.cdf(k) - f64::from(k as f64 >= count)).powi(2))
            .sum::<f64>()
            / 400.0;
    }
    let (mean, sd) = crate::support::mean_and_sd(shares.clone());
    assert_within_error(mean, (12.0 * shares.len() as f64).sqrt().recip(), 0.5);
    assert_within_error(
        sd,
        (60.0 * shares.len() as f64).sqrt().recip(),
        12.0_f64.sqrt().recip(),
    );
    assert_within_error(checks.coverage(0.5)[0].unwrap(), 0.025, 0.5);
    // The quantiles of a count are steps, which 64 nodes follow to about 1%.
    assert!((checks.mean_crps()[0].unwrap() / exact_score - 1.0).abs() < 0.01);
}

#[test]
fn checks_and_each_rows_likelihood_survive_a_checkpoint() {
    let (folder, data) = (tempfile::tempdir().unwrap(), &short_nile()[6..]);
    let filter = ParticleFilter::new(&model())
        .method(FilterMethod::Bootstrap)
        .particles(500)
        .checks(true)
        .seed(1);
    let saving = filter
        .clone()
        .checkpoint(Checkpoint::new(folder.path().join("run.smc")));
    assert!(
        saving
            .run_with(&Engine::cpu(), data, |_| std::ops::ControlFlow::Break(()))
            .is_err()
    );
    let [whole, resumed] = [filter, saving].map(|filter| filter.run(&Engine::cpu(), data).unwrap());
    assert_eq!(
        whole.log_likelihood_by_step(),
        resumed.log_likelihood_by_step()
    );
    assert_eq!(
        whole.checks().unwrap().pit(),
        resumed.checks().unwrap().pit()
    );
}

#[test]
fn checks_have_the_same_bits_on_every_backend() {
    assert_same_bits(|engine| {
        let filter = ParticleFilter::new(&model())
            .method(FilterMethod::Bootstrap)
            .particles(300)
            .replicates(2);
        let run = filter
            .checks(true)
            .seed(1)
            .run(engine, &short_nile()[..5])
            .unwrap();
        let checks = run.checks().unwrap();
        (
            run.log_likelihood_by_step(),
            checks.pit().to_owned(),
            checks.crps().to_owned(),
        )
    });
}

#[test]
fn a_filter_that_is_stepped_refuses_checks() {
    assert_refused(
        ParticleFilter::new(&model())
            .checks(true)
            .online(&Engine::cpu()),
        &["checks", "`run`"],
    );
}
