//! The draws of a compartment model's step: exits, gamma noise, and normals in a loop.

use smc::prelude::*;
use statrs::distribution::{self as oracle, ContinuousCDF, Discrete};

use crate::support::{self, assert_refused, assert_within_error, bootstrap, mean_and_sd};

const DRAWS: usize = 40_000;

/// Each component of `values`, drawn many times.
fn draw(
    engine: &Engine,
    values: impl FnOnce(&ModelBuilder) -> Vec<Real>,
) -> smc::Result<Vec<Vec<f64>>> {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", values(m));
        m.transition(x, x.previous());
        m.observe("y", Normal::new(0.0, 1.0));
    })?;
    let filter = bootstrap(&model).particles(DRAWS).seed(1).moments(false);
    let run = filter.final_particles(true).run(engine, &[f64::NAN])?;
    let columns = run.final_particles()[0].states.columns().into_iter();
    Ok(columns.map(|column| column.to_vec()).collect())
}

#[track_caller]
fn assert_mean(values: impl IntoIterator<Item = f64>, exact: f64) {
    let (mean, sd) = mean_and_sd(values);
    assert_within_error(mean, sd / (DRAWS as f64).sqrt(), exact);
}

#[test]
fn of_1000_with_exit_rates_of_a_tenth_and_a_hundredth_895_8_stay() {
    for engine in support::engines() {
        let exits = draw(&engine, |m| {
            m.draw(EulerMultinomial::new(1000.0, [0.1, 0.0, 0.01], 1.0))
                .to_vec()
        })
        .unwrap();
        let pairs = || exits[0].iter().zip(&exits[2]);
        assert_mean(pairs().map(|(a, b)| 1000.0 - a - b), 895.834);
        assert!(exits[1].iter().all(|&count| count == 0.0));
        let [p, q] = [10.0, 1.0].map(|share| share / 11.0 * -(-0.11f64).exp_m1());
        assert_mean(exits[2].iter().copied(), 1000.0 * q);
        assert_mean(
            exits[0].iter().map(|a| (a - 1000.0 * p).powi(2)),
            1000.0 * p * (1.0 - p),
        );
        assert_mean(
            pairs().map(|(a, b)| (a - 1000.0 * p) * (b - 1000.0 * q)),
            -1000.0 * p * q,
        );
    }
}

#[test]
fn a_rare_exit_keeps_its_rate_in_f32_wherever_it_is_listed() {
    let engine = Engine::cpu().with_precision(Precision::F32);
    for (rates, rare) in [([2e-7, 10.0], 0), ([10.0, 2e-7], 1)] {
        let exits = draw(&engine, |m| {
            m.draw(EulerMultinomial::new(1e7, rates, 1.0)).to_vec()
        })
        .unwrap();
        assert_mean(exits[rare].iter().copied(), 0.2 * -(-10f64).exp_m1());
    }
}

#[test]
fn exits_are_observed_as_a_multinomial_with_those_who_stay() {
    let model = StateSpaceModel::build(|m| {
        m.transition(m.state("x", 0.0), 0.0);
        m.observe("exits", EulerMultinomial::new(40.0, [0.3, 0.1], 2.0));
    });
    let filter = bootstrap(&model.unwrap()).particles(1).seed(1);
    let leaving = -(-0.8f64).exp_m1();
    let binomial = |n, p, k| oracle::Binomial::new(p, n).unwrap().ln_pmf(k);
    for (row, exact) in [
        (
            [15.0, 6.0],
            binomial(40, leaving, 21) + binomial(21, 0.75, 15),
        ),
        ([f64::NAN, 6.0], binomial(40, 0.25 * leaving, 6)),
    ] {
        let found = filter.run(&Engine::cpu(), &[row]).unwrap().log_likelihood();
        assert!((found - exact).abs() < 1e-12, "{row:?}: {found}");
    }
}

#[test]
fn bad_arguments_of_exits_are_named() {
    for ([n, rate, dt], cause) in [
        ([2.5, 1.0, 1.0], "number of trials"),
        ([-1.0, 1.0, 1.0], "number of trials"),
        ([5.0, -1.0, 1.0], "the rate of the EulerMultinomial"),
        ([5.0, 1.0, -1.0], "the dt of the EulerMultinomial"),
    ] {
        let exits = |m: &ModelBuilder| {
            let [n, rate, dt] =
                [("n", n), ("rate", rate), ("dt", dt)].map(|(name, x)| m.parameter(name, x));
            m.draw(EulerMultinomial::new(n, [rate, 1.0.into()], dt))
                .to_vec()
        };
        assert_refused(draw(&Engine::cpu(), exits), &[cause]);
    }
}

#[test]
fn gamma_noise_is_gamma_and_with_no_intensity_is_no_noise() {
    for engine in support::engines() {
        let noises = draw(&engine, |m| {
            let sigmas = [("none", 0.0), ("slight", 0.1), ("strong", 1.0)];
            Vec::from(
                sigmas.map(|(name, sigma)| m.draw(GammaNoise::new(m.parameter(name, sigma), 0.25))),
            )
        });
        let noises = noises.unwrap();
        assert!(noises[0].iter().all(|&noise| noise == 0.25));
        for (noises, variance) in noises[1..].iter().zip([0.01, 1.0]) {
            let exact = oracle::Gamma::new(0.25 / variance, 1.0 / variance).unwrap();
            for share in [0.002, 0.1, 0.5, 0.9, 0.998] {
                assert_mean(
                    noises
                        .iter()
                        .map(|&noise| f64::from(exact.cdf(noise) < share)),
                    share,
                );
            }
        }
    }
}

#[test]
fn a_loop_s_normals_are_independent_though_particles_leave_it_at_different_times() {
    for engine in support::engines() {
        let sums = draw(&engine, |m| {
            let count = 1.0 + m.draw(Exponential::new(0.3)).floor();
            let [sum, other, fourth] =
                m.repeat(count, [Real::from(0.0); 3], |_, [sum, other, fourth]| {
                    let [z, w] = [(); 2].map(|()| m.draw(Normal::new(0.0, 1.0)));
                    [sum + z, other + w, fourth + z.powi(4)]
                });
            vec![sum * sum / count, sum * other / count, fourth / count]
        });
        for (values, exact) in sums.unwrap().into_iter().zip([1.0, 0.0, 3.0]) {
            assert_mean(values, exact);
        }
    }
}

#[test]
fn under_one_seed_a_count_rises_with_its_mean() {
    let counts = |p: f64| {
        let both = |m: &ModelBuilder| {
            vec![
                m.draw(Binomial::new(40.0, p)),
                m.draw(Poisson::new(40.0 * p)),
            ]
        };
        draw(&Engine::cpu(), both).unwrap().concat()
    };
    for [less, more] in
        [[0.01, 0.02], [0.249, 0.251], [0.499, 0.501], [0.749, 0.751]].map(|pair| pair.map(counts))
    {
        assert!(less != more && less.iter().zip(&more).all(|(less, more)| less <= more));
    }
}
