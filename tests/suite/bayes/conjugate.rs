//! A normal regression with unknown variance, whose posterior and evidence have a closed form.

use std::f64::consts::TAU;

use smc::ndarray::{Array2, s};
use smc::prelude::*;
use smc::{Posterior, Sampler};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::gamma::ln_gamma;

use super::{assert_posterior, bits, runs};
use crate::support::{
    assert_refused, assert_same_bits, assert_unbiased, assert_within_reported_error, mean_and_sd,
};

const SHAPE: f64 = 3.0;
const SCALE: f64 = 2.0;
/// The coefficients' prior variance, over the noise's.
const SPREAD: f64 = 25.0;

pub fn regression() -> BayesModel {
    let model = BayesModel::build(|m| {
        let v = m.unknown("v", InverseGamma::new(SHAPE, SCALE));
        let beta = m.unknowns("beta", [Normal::new(0.0, (SPREAD * v).sqrt()); 2]);
        m.observe(
            "y",
            Normal::new(beta[0] + beta[1] * m.covariate("x"), v.sqrt()),
        );
        m.derived("total", beta[0] + beta[1]);
    });
    model.unwrap()
}

/// The covariate is off centre, so that the coefficients are correlated.
pub fn cases(rows: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, 2), |(row, column)| {
        let x = 2.0 + (row as f64).sin();
        [1.0 - 0.5 * x + (2.7 * row as f64).cos(), x][column]
    })
}

struct Exact {
    log_evidence: f64,
    beta: [f64; 2],
    v: f64,
    slope: StudentsT,
}

impl Exact {
    fn new(data: &Array2<f64>) -> Self {
        let seen = || data.rows().into_iter().filter(|row| !row[0].is_nan());
        let sum = |term: fn(f64, f64) -> f64| seen().map(|row| term(row[0], row[1])).sum::<f64>();
        let count = seen().count() as f64;
        let [a, b, c] = [
            count + 1.0 / SPREAD,
            sum(|_, x| x),
            sum(|_, x| x * x) + 1.0 / SPREAD,
        ];
        let (determinant, sums) = (a * c - b * b, [sum(|y, _| y), sum(|y, x| x * y)]);
        let beta =
            [c * sums[0] - b * sums[1], a * sums[1] - b * sums[0]].map(|part| part / determinant);
        let shape = SHAPE + count / 2.0;
        let scale = SCALE + (sum(|y, _| y * y) - beta[0] * sums[0] - beta[1] * sums[1]) / 2.0;
        Self {
            log_evidence: -count / 2.0 * TAU.ln() - (SPREAD * SPREAD * determinant).ln() / 2.0
                + SHAPE * SCALE.ln()
                - shape * scale.ln()
                + ln_gamma(shape)
                - ln_gamma(SHAPE),
            slope: StudentsT::new(
                beta[1],
                (scale / shape * a / determinant).sqrt(),
                2.0 * shape,
            )
            .unwrap(),
            v: scale / (shape - 1.0),
            beta,
        }
    }

    #[track_caller]
    fn assert_matches(&self, runs: &[Posterior]) {
        let [intercept, slope] = self.beta;
        let means = [
            ("v", self.v),
            ("beta[1]", intercept),
            ("beta[2]", slope),
            ("total", intercept + slope),
        ];
        assert_posterior(runs, self.log_evidence, &means);
        assert_unbiased(
            runs.iter()
                .map(|run| (run.path_log_evidence().unwrap() - self.log_evidence).exp()),
            1.0,
        );
        for (k, probability) in [0.025, 0.5, 0.975].into_iter().enumerate() {
            let quantiles = runs
                .iter()
                .map(|run| run.marginal("beta[2]").unwrap().quantiles[k]);
            assert_unbiased(quantiles, self.slope.inverse_cdf(probability));
        }
        assert!(runs.iter().all(|run| run.warnings().is_empty()), "{runs:?}");
    }
}

fn sampler(method: SmcMethod) -> SmcSampler {
    SmcSampler::new(&regression())
        .method(method)
        .particles(4096)
        .replicates(1)
}

fn every_move_matches(method: SmcMethod) {
    let (data, blocks) = (cases(20), McmcMove::blocks(&[&["beta"]]));
    for mcmc in [
        McmcMove::RandomWalk,
        blocks,
        McmcMove::Independent,
        McmcMove::Mala,
        McmcMove::Hmc,
    ] {
        println!("{mcmc}");
        Exact::new(&data).assert_matches(&runs(&sampler(method).mcmc(mcmc), &Engine::cpu(), &data));
    }
}

#[test]
fn waste_free_matches_with_every_move() {
    every_move_matches(SmcMethod::WasteFree);
}

#[test]
fn costly_tempering_matches_with_every_move() {
    every_move_matches(SmcMethod::Tempering);
}

#[test]
fn costly_ibis_matches_with_every_move() {
    every_move_matches(SmcMethod::Ibis);
}

#[test]
fn costly_every_schedule_matches_in_f32_with_gaps_and_a_ragged_population() {
    let mut data = cases(20);
    data.slice_mut(s![3..6, 0]).fill(f64::NAN);
    let fixed = Vec::from_iter((1..=30).map(|k| (f64::from(k) / 30.0).powi(4)));
    for tempering in [
        Tempering::Ess(0.7),
        Tempering::ConditionalEss(0.9),
        Tempering::Fixed(fixed),
    ] {
        for method in [SmcMethod::WasteFree, SmcMethod::Tempering] {
            let sampler = sampler(method).tempering(tempering.clone()).particles(3001);
            Exact::new(&data).assert_matches(&runs(
                &sampler,
                &Engine::cpu().with_precision(Precision::F32),
                &data,
            ));
        }
    }
}

#[test]
fn costly_standard_errors_and_effective_sizes_match_the_spread_over_seeds() {
    let data = cases(20);
    let replicated = sampler(SmcMethod::Tempering).particles(256).replicates(8);
    for sampler in [sampler(SmcMethod::WasteFree), replicated] {
        // Over 100 seeds the spread is known to 7%, so a factor of 1.5 is over 4.5 of its errors.
        let runs = Vec::from_iter((0..100).map(|seed| {
            sampler
                .clone()
                .seed(seed)
                .run(&Engine::cpu(), &data)
                .unwrap()
        }));
        let assert_near = |estimate: fn(&Posterior) -> f64, variance: fn(&Posterior) -> f64| {
            let ratio = mean_and_sd(runs.iter().map(variance)).0.sqrt()
                / mean_and_sd(runs.iter().map(estimate)).1;
            assert!((1.0 / 1.5..1.5).contains(&ratio), "{ratio}");
        };
        assert_near(Posterior::log_evidence, |run| {
            run.log_evidence_se().unwrap().powi(2)
        });
        assert_near(
            |run| run.marginals()[2].mean,
            |run| run.marginals()[2].sd.powi(2) / run.marginals()[2].effective_size,
        );
    }
}

#[test]
fn two_replicates_that_agree_by_chance_keep_the_error_of_their_chains() {
    let (data, sampler) = (
        cases(20),
        sampler(SmcMethod::WasteFree)
            .mcmc(McmcMove::Independent)
            .replicates(2),
    );
    for run in runs(&sampler, &Engine::cpu(), &data) {
        // About 8 stages each add 1 to the weights' relative variance, so 8192 independent particles
        // would give 0.03. The spread of two replicates may be four times its mean.
        assert_within_reported_error(
            run.log_evidence(),
            run.log_evidence_se().unwrap(),
            0.25,
            Exact::new(&data).log_evidence,
        );
    }
}

#[test]
fn costly_backends_give_the_same_bits() {
    let cases_and_moves = [
        (SmcMethod::WasteFree, McmcMove::RandomWalk),
        (SmcMethod::Tempering, McmcMove::Independent),
        (SmcMethod::Ibis, McmcMove::Hmc),
    ];
    for (method, mcmc) in cases_and_moves {
        let sampler = sampler(method).mcmc(mcmc).particles(1500).seed(1);
        assert_same_bits(|engine| bits(&sampler.run(engine, &cases(20)).unwrap()));
    }
}

#[test]
fn stepping_gives_the_bits_of_one_call_and_records_each_stage() {
    let (sampler, data) = (
        sampler(SmcMethod::Tempering)
            .mcmc(McmcMove::blocks(&[&["beta"]]))
            .seed(1),
        cases(20),
    );
    let whole = sampler.run(&Engine::cpu(), &data).unwrap();
    let mut run = sampler.start(&Engine::cpu(), &data).unwrap();
    while !run.is_finished() {
        run.iterate(1).unwrap();
    }
    assert_eq!(bits(&run.finish().unwrap()), bits(&whole));
    run.initialize().unwrap();
    assert_eq!(bits(&run.finish().unwrap()), bits(&whole));

    let history = whole.history();
    assert_eq!(
        Vec::from_iter(history.acceptance.iter().map(|moves| &moves.name)),
        ["beta", "the rest"]
    );
    assert!(
        history
            .acceptance
            .iter()
            .all(|moves| moves.rate[1..].iter().all(|rate| (0.2..0.6).contains(rate)))
    );
    assert_eq!(
        history.log_normalizing_constant.last(),
        Some(&whole.log_evidence())
    );
    assert!(whole.exponents().is_sorted() && whole.exponents().len() == history.iterations());
}

#[test]
fn ibis_takes_more_rows_and_survives_bad_ones() {
    let data = cases(40);
    let feed = |seed| {
        let mut run = sampler(SmcMethod::Ibis)
            .seed(seed)
            .start(&Engine::cpu(), &data.slice(s![..10, ..]))
            .unwrap();
        run.feed(&data.slice(s![10..11, ..])).unwrap();
        assert_refused(run.feed(&[[0.0, 1.0], [0.0, f64::NAN]]), &["row 13", "`x`"]);
        assert!(run.feed(&[[1e200, 1.0]]).is_err());
        run.feed(&data.slice(s![11.., ..])).unwrap()
    };
    Exact::new(&data).assert_matches(&Vec::from_iter((0..crate::support::RUNS).map(feed)));
    let mut run = sampler(SmcMethod::Tempering)
        .start(&Engine::cpu(), &data)
        .unwrap();
    assert_refused(run.feed(&data), &["only IBIS"]);
}

#[test]
fn draws_are_equally_weighted_and_in_no_order() {
    let data = cases(20);
    let weighted = sampler(SmcMethod::Tempering)
        .tempering(Tempering::ConditionalEss(0.8))
        .ess_threshold(0.0);
    let run = weighted.seed(1).run(&Engine::cpu(), &data).unwrap();
    assert!(run.history().ess.last().unwrap() < &3000.0);
    let (draws, v) = (run.draws(2000).unwrap(), &run.marginals()[0]);
    for half in [draws.slice(s![..1000, 0]), draws.slice(s![1000.., 0])] {
        // The exact posterior sd is the mean over the root of 11, since the shape is 13.
        let largest = 1.5 * Exact::new(&data).v / (11.0 * 1000f64).sqrt();
        assert_within_reported_error(half.mean().unwrap(), v.sd / 1000f64.sqrt(), largest, v.mean);
    }
    assert!(
        draws
            .rows()
            .into_iter()
            .all(|draw| draw[3] == draw[1] + draw[2])
    );
}

#[test]
fn a_hundred_thousand_rows_give_the_closed_form() {
    let data = cases(100_000);
    let sampler = sampler(SmcMethod::Ibis)
        .mcmc(McmcMove::Independent)
        .particles(256)
        .replicates(8);
    let (run, exact) = (
        sampler.seed(1).run(&Engine::cpu(), &data).unwrap(),
        Exact::new(&data),
    );
    assert_unbiased(
        run.log_evidences()
            .iter()
            .map(|estimate| (estimate - exact.log_evidence).exp()),
        1.0,
    );
    let slope = run.marginal("beta[2]").unwrap();
    // At least 1 in 16 of the 2048 particles must count.
    assert_within_reported_error(
        slope.mean,
        slope.sd / slope.effective_size.sqrt(),
        exact.slope.scale() / 128f64.sqrt(),
        exact.beta[1],
    );
}
