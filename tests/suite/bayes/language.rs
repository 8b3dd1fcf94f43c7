//! Flat and LKJ priors, carried values, hidden chains and equations, against closed forms.

use std::f64::consts::{PI, TAU};

use smc::ndarray::{Array2, arr2, s};
use smc::prelude::*;
use smc::{Marginal, Posterior};

use super::NO_DATA;
use crate::support::{self, assert_refused, assert_within_error};

fn sampled(
    define: impl FnOnce(&BayesBuilder),
    data: &(impl smc::Series + ?Sized),
) -> smc::Result<Posterior> {
    SmcSampler::new(&BayesModel::build(define)?)
        .seed(1)
        .run(&Engine::cpu(), data)
}

/// The log-likelihood of a model whose one unknown plays no part in it, by each way of taking the rows.
#[track_caller]
fn assert_likelihood(
    define: impl FnOnce(&BayesBuilder),
    data: &(impl smc::Series + ?Sized),
    exact: f64,
) {
    let model = BayesModel::build(|m| {
        m.unknown("idle", Normal::new(0.0, 1.0));
        define(m);
    });
    let sampler = SmcSampler::new(&model.unwrap())
        .particles(64)
        .replicates(1)
        .sweeps(1)
        .seed(1);
    for method in [SmcMethod::Tempering, SmcMethod::Ibis] {
        let found = sampler
            .clone()
            .method(method)
            .run(&Engine::cpu(), data)
            .unwrap()
            .log_evidence();
        assert!(
            (found - exact).abs() < 1e-9 * exact.abs().max(1.0),
            "{method}: {found}, not {exact}"
        );
    }
}

#[track_caller]
fn assert_mean(marginal: &Marginal, exact: f64) {
    assert_within_error(marginal.mean, marginal.mean_se(), exact);
}

#[test]
fn flat_priors_reach_a_posterior_that_is_far_from_zero() -> smc::Result<()> {
    let y = Vec::from_iter((0..30).map(|k| 1e6 + 100.0 * (2.4 * f64::from(k)).sin()));
    let define = |m: &BayesBuilder| {
        let (mean, variance) = (
            m.unknown("mean", Flat::new()),
            m.unknown("negated", Flat::below(0.0)),
        );
        m.observe("y", Normal::new(mean, (-variance).sqrt()));
    };
    let (posterior, mean) = (sampled(define, &y)?, y.iter().sum::<f64>() / 30.0);
    assert_mean(&posterior.marginals()[0], mean);
    // The variance is inverse gamma, with shape 27 / 2.
    assert_mean(
        &posterior.marginals()[1],
        -y.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / 25.0,
    );
    assert!(
        posterior.log_evidence().is_nan()
            && posterior.log_evidence_se().is_none()
            && posterior.log_evidences().is_empty()
    );

    let fixed = SmcSampler::new(&BayesModel::build(define)?).particles(1000);
    assert_refused(fixed.run(&Engine::cpu(), &y), &["flat prior"]);
    Ok(())
}

#[test]
fn an_improper_posterior_is_refused() {
    let define = |m: &BayesBuilder| {
        let b = m.unknowns("b", [Flat::new(); 2]);
        m.observe("y", Normal::new(b[0] + b[1], 1.0));
    };
    assert_refused(sampled(define, &[1.0]), &["`b[", "improper"]);
}

/// Each correlation of an LKJ matrix is a beta on (-1, 1), with the variance 1 / (2 concentration + size - 1).
#[test]
fn lkj_correlations_have_their_variance() -> smc::Result<()> {
    let posterior = sampled(
        |m| {
            let factor = m.unknown("r", Lkj::new(4, 2.0));
            for (i, j) in [(1, 0), (3, 0), (3, 2), (3, 3)] {
                let entry = dot(factor.row(i).to_vec(), factor.row(j).to_vec());
                m.derived(&format!("square {i}{j}"), entry * entry);
            }
            m.log_weight(0.0);
        },
        NO_DATA,
    )?;
    for name in ["square 10", "square 30", "square 32"] {
        assert_mean(posterior.marginal(name).unwrap(), 1.0 / 7.0);
    }
    assert!((posterior.marginal("square 33").unwrap().mean - 1.0).abs() < 1e-12);
    assert_mean(posterior.marginal("r[4,3]").unwrap(), 0.0);
    assert_refused(
        BayesModel::build(|m| _ = m.unknown("r", Lkj::new(1, 1.0))),
        &["`r`", "size 1"],
    );
    Ok(())
}

#[test]
fn half_and_multivariate_t_laws_have_their_densities() {
    assert_likelihood(
        |m| _ = m.observe("y", HalfCauchy::new(2.0)),
        &[3.0],
        (4.0 / (13.0 * PI)).ln(),
    );
    // With 2 degrees of freedom, the standard density is (2 + t²)^(-3/2).
    assert_likelihood(
        |m| _ = m.observe("y", HalfStudentT::new(2.0, 2.0)),
        &[3.0],
        -1.5 * 4.25f64.ln(),
    );
    let tails = |m: &BayesBuilder| {
        m.log_weight((HalfCauchy::new(2.0).cdf(3.0) * HalfStudentT::new(2.0, 2.0).cdf(3.0)).ln())
    };
    assert_likelihood(
        tails,
        NO_DATA,
        (2.0 / PI * 1.5f64.atan() * 1.5 / 4.25f64.sqrt()).ln(),
    );
    let pair = |m: &BayesBuilder| {
        _ = m.observe(
            "y",
            MultivariateStudentT::new([1.0, 0.0], [[2.0, 1.0], [1.0, 4.0]], 2.0),
        )
    };
    let whole = -TAU.ln() - 0.5 * 7f64.ln() - 2.0 * (1.0f64 + 4.0 / 7.0).ln();
    assert_likelihood(
        pair,
        &[[2.0, 2.0], [f64::NAN, 3.0]],
        whole - 1.5 * 4.25f64.ln() - 2f64.ln(),
    );
}

#[test]
fn half_and_multivariate_t_laws_draw_from_those() -> smc::Result<()> {
    let model = BayesModel::build(|m| {
        let (a, b) = (
            m.unknown("a", HalfCauchy::new(2.0)),
            m.unknown("b", HalfStudentT::new(2.0, 2.0)),
        );
        let x = m.unknown(
            "x",
            MultivariateStudentT::new([1.0, 0.0], [[2.0, 1.0], [1.0, 4.0]], 2.0),
        );
        m.log_weight(
            (a.lt(3.0) & b.lt(3.0) & (x[0] + x[1]).lt(5.0)).select(0.0, f64::NEG_INFINITY),
        );
    })?;
    let posterior = SmcSampler::new(&model)
        .particles(65_536)
        .sweeps(1)
        .seed(1)
        .run(&Engine::cpu(), NO_DATA)?;
    // The sum is a t about 1, with the scale √8.
    let exact = 2.0 / PI * 1.5f64.atan() * 1.5 / 4.25f64.sqrt() * (0.5 + 0.25 * 2f64.sqrt());
    assert_within_error(
        posterior.log_evidence(),
        posterior.log_evidence_se().unwrap(),
        exact.ln(),
    );
    Ok(())
}

#[test]
fn a_value_is_carried_through_every_block_of_rows() {
    let y = Vec::from_iter((0..600).map(|k| {
        if k == 300 {
            f64::NAN
        } else {
            (1.7 * f64::from(k)).sin()
        }
    }));
    let (mut level, mut exact) = (0.5, 0.0);
    for &y in y.iter().filter(|y| !y.is_nan()) {
        exact -= 0.5 * (TAU.ln() + (y - level) * (y - level));
        level += 0.3 * (y - level);
    }
    let smoothing = |m: &BayesBuilder| {
        m.carry(Real::from(0.5), |level| {
            let y = m.observe("y", Normal::new(level, 1.0));
            y.is_nan().select(level, level + 0.3 * (y - level))
        });
    };
    assert_likelihood(smoothing, &y, exact);

    let from_data = |m: &BayesBuilder| {
        let a = m.unknown("a", Normal::new(0.0, 1.0));
        m.carry(m.covariate("x"), |last| {
            m.observe("y", Normal::new(a * last, 1.0))
        });
    };
    assert_refused(
        BayesModel::build(from_data),
        &["carried value starts from the data"],
    );
}

#[test]
fn a_hidden_chain_is_summed_over_all_its_paths() {
    let (y, rates) = ([0.0, 4.0, f64::NAN, 2.0, 1.0], [0.5f64, 3.0]);
    let (first, steps) = ([0.25, 0.75], [[0.9, 0.1], [0.4, 0.6]]);
    let of_path = |path: usize| {
        let state = |row: usize| path >> row & 1;
        let of_row = |row: usize| {
            let (rate, chance) = (
                rates[state(row)],
                if row == 0 {
                    first[state(0)]
                } else {
                    steps[state(row - 1)][state(row)]
                },
            );
            let factorial = (1..=y[row] as u32).product::<u32>();
            chance
                * if y[row].is_nan() {
                    1.0
                } else {
                    (-rate).exp() * rate.powf(y[row]) / f64::from(factorial)
                }
        };
        (0..5).map(of_row).product::<f64>()
    };
    // The weights need not sum to 1.
    let chain = |m: &BayesBuilder| {
        m.observe_hidden_markov(
            "y",
            [1.0, 3.0],
            [[9.0, 1.0], [2.0, 3.0]],
            rates.map(Poisson::new),
        )
    };
    assert_likelihood(chain, &y, (0..32).map(of_path).sum::<f64>().ln());
}

#[test]
fn runge_kutta_is_of_the_fourth_order_and_has_a_gradient() {
    // One step of dx/dt = a x is the exponential's series up to the fourth power, and a cubic in t is exact.
    let series = |z: f64| 1.0 + z + z * z / 2.0 + z.powi(3) / 6.0 + z.powi(4) / 24.0;
    let end = |a: Real| {
        runge_kutta([1.0, 0.0].map(Real::from), 1.0, 3.0, 4.0, |t, [x, _]| {
            [a * x, t * t * t]
        })
    };
    assert_likelihood(
        |m| m.log_weight(end(m.parameter("a", 0.6)).iter().sum::<Real>()),
        NO_DATA,
        series(0.3).powi(4) + 20.0,
    );
    let slope =
        |m: &BayesBuilder| m.log_weight(gradient(&[m.parameter("a", 0.6)], |a| end(a[0])[0])[0]);
    assert_likelihood(
        slope,
        NO_DATA,
        2.0 * series(0.3).powi(3) * (series(0.3) - 0.3f64.powi(4) / 24.0),
    );
}

#[test]
fn a_cholesky_factor_has_a_gradient_and_needs_a_definite_matrix() {
    let last_pivot = |a: Real| cholesky(&arr2(&[[4.0.into(), a], [a, Real::from(5.0)]]))[[1, 1]];
    let slope = |m: &BayesBuilder| {
        m.log_weight(gradient(&[m.parameter("a", 2.0)], |a| last_pivot(a[0]))[0])
    };
    assert_likelihood(slope, NO_DATA, -0.25);
    let indefinite =
        |m: &BayesBuilder| m.log_weight(last_pivot(m.unknown("a", Uniform::new(5.0, 6.0))));
    assert_refused(sampled(indefinite, NO_DATA), &["not positive definite"]);
}

/// HMC sums these rows a group at a time. One group is longer than a block, and one has no rows.
#[test]
fn each_group_s_effect_has_its_own_posterior() -> smc::Result<()> {
    let group = |row: usize| {
        if row.is_multiple_of(2) {
            1
        } else {
            2 + row % 9
        }
    };
    let rows = Array2::from_shape_fn((700, 2), |(row, column)| {
        [(row as f64).sin() + group(row) as f64, group(row) as f64][column]
    });
    let model = BayesModel::build(|m| {
        let effects = m.unknowns("effect", [Normal::new(0.0, 3.0); 11]);
        m.observe(
            "y",
            Normal::new((m.covariate("group") - 1.0).choose(effects), 1.0),
        );
    })?;
    let posterior = SmcSampler::new(&model)
        .mcmc(McmcMove::Hmc)
        .seed(1)
        .run(&Engine::cpu(), &rows)?;
    for (marginal, k) in posterior.marginals().iter().zip(1..) {
        let own = Vec::from_iter(
            (0..700)
                .filter(|&row| group(row) == k)
                .map(|row| rows[[row, 0]]),
        );
        assert_mean(
            marginal,
            own.iter().sum::<f64>() / (own.len() as f64 + 1.0 / 9.0),
        );
    }
    assert!(posterior.history().acceptance[0].rate.last() > Some(&0.6));
    Ok(())
}

/// The flip makes the last trajectory's gradient point the wrong way.
#[test]
fn hmc_keeps_the_posterior_beside_a_model_s_own_moves() -> smc::Result<()> {
    let model = BayesModel::build(|m| {
        let x = m.unknown("x", Normal::new(0.0, 1.0));
        m.log_weight(0.0);
        m.propose("flip", [(x, -x)], 0.0);
        m.derived("square", x * x);
    })?;
    let sampler = SmcSampler::new(&model)
        .mcmc(McmcMove::Hmc)
        .particles(65_536)
        .sweeps(2)
        .seed(1);
    assert_mean(
        sampler
            .run(&Engine::cpu(), NO_DATA)?
            .marginal("square")
            .unwrap(),
        1.0,
    );
    Ok(())
}

#[test]
fn each_row_has_its_log_likelihood_and_new_observations() -> smc::Result<()> {
    let model = BayesModel::build(|m| {
        let slope = m.unknown("slope", Normal::new(0.5, 0.1));
        m.carry(Real::from(2.0), |last| {
            let y = m.observe("y", Normal::new(slope * last, 1.0));
            y.is_nan().select(0.0, y)
        });
    })?;
    let (sampler, y, before) = (
        SmcSampler::new(&model).seed(1),
        [3.0, f64::NAN, -1.0],
        [2.0, 3.0, 0.0],
    );
    let draws = sampler.prior_draws(&Engine::cpu(), &y, 4000)?;
    assert_within_error(draws.mean().unwrap(), 0.1 / 4000f64.sqrt(), 0.5);
    let found = sampler.by_row(&Engine::cpu(), &y, draws.view())?;
    for ((draw, row), &value) in found.log_likelihoods.indexed_iter() {
        let exact = -0.5 * (TAU.ln() + (y[row] - draws[[draw, 0]] * before[row]).powi(2));
        assert!((value - if y[row].is_nan() { 0.0 } else { exact }).abs() < 1e-12);
    }
    let noise =
        |row: usize| &found.observations.slice(s![.., row, 0]) - &draws.column(0) * before[row];
    for (one, other, product) in [(0, 0, 1.0), (1, 1, 1.0), (0, 2, 0.0)] {
        assert_within_error(
            (noise(one) * noise(other)).sum() / 4000.0,
            ((1.0 + product) / 4000f64).sqrt(),
            product,
        );
    }
    support::assert_same_bits(|engine| sampler.by_row(engine, &y, draws.view()).unwrap());
    assert_refused(
        sampler.by_row(&Engine::cpu(), &y, draws.slice(s![.., ..0])),
        &["0 columns"],
    );
    Ok(())
}

/// Under a flat prior, a Poisson's rate has the posterior Gamma(Σ y, n).
#[test]
fn a_flat_prior_s_start_may_overflow() -> smc::Result<()> {
    let define = |m: &BayesBuilder| {
        let rate = (5000.0 * m.unknown("slope", Flat::new())).exp();
        m.observe("y", Poisson::new(rate));
        m.derived("rate", rate);
    };
    assert_mean(
        sampled(define, &[3.0, 8.0, 4.0])?.marginal("rate").unwrap(),
        5.0,
    );
    Ok(())
}
