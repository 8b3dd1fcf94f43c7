//! The filter against the exact answers of `tests/data/README.md` and the Kalman filter.

use smc::ndarray::Array2;
use smc::prelude::*;

use crate::support::{
    self, STANDARD_ERRORS, assert_log_likelihood, assert_unbiased, assert_within_error,
    assert_within_reported_error, bootstrap, engines,
};

/// A step counted from 1, a state's index, and its exact filtered mean and standard deviation.
type Moments = (usize, usize, f64, f64);

struct Case {
    model: StateSpaceModel,
    data: Vec<f64>,
    log_likelihood: f64,
    moments: &'static [Moments],
    /// The standard deviation of the estimate of `particles` at N = 1000, and its number of runs.
    peer: (f64, usize),
}

impl Case {
    fn check(&self) {
        for engine in engines() {
            self.check_likelihood(&engine);
            self.check_moments(&engine);
        }
    }

    fn check_likelihood(&self, engine: &Engine) {
        let (peer_sd, runs) = self.peer;
        let filter = bootstrap(&self.model).particles(1000).seed(1);
        let run = filter.replicates(runs).run(engine, &self.data).unwrap();
        assert_log_likelihood(&run, peer_sd, self.log_likelihood);

        // The logarithm of a standard deviation from R runs has variance 1 / 2R, on each side.
        let (_, sd) = support::mean_and_sd(run.log_likelihoods().to_vec());
        let allowance = (2.0 / (2.0 * runs as f64)).sqrt() * 3.0;
        println!("sd {sd:.3} against {peer_sd} on {:?}", run.backend());
        assert!((sd / peer_sd).ln() < allowance, "{sd} against {peer_sd}");
    }

    /// The bias of a moment falls as 1 / N, so at this N it is far below the error of the average.
    fn check_moments(&self, engine: &Engine) {
        let steps = self.moments.iter().map(|moments| moments.0).max().unwrap();
        let filter = bootstrap(&self.model).particles(8000);
        let run = |seed| filter.clone().seed(seed).run(engine, &self.data[..steps]);
        let runs: Vec<_> = (0..24).map(|seed| run(seed).unwrap()).collect();
        for &(step, state, mean, sd) in self.moments {
            assert_unbiased(
                runs.iter()
                    .map(|run| run.filtered().mean()[[step - 1, state]]),
                mean,
            );
            assert_unbiased(
                runs.iter()
                    .map(|run| run.filtered().sd()[[step - 1, state]]),
                sd,
            );
        }
    }
}

#[test]
fn nile() {
    Case {
        model: models::local_level().unwrap().ignoring_data(),
        data: support::nile(),
        log_likelihood: -640.380541,
        moments: &[
            (1, 0, 1118.2151, 121.9607),
            (30, 0, 984.5544, 63.4993),
            (100, 0, 798.3703, 63.4993),
        ],
        peer: (0.272, 500),
    }
    .check();
}

#[test]
fn nile_with_gaps() {
    Case {
        model: models::local_level().unwrap().ignoring_data(),
        data: support::nile_with_gaps(),
        log_likelihood: -388.421940,
        moments: &[
            (28, 0, 1026.1394, 125.6384),
            (50, 0, 844.7858, 63.6128),
            (70, 0, 834.2614, 136.8327),
        ],
        peer: (0.214, 500),
    }
    .check();
}

#[test]
fn costly_brent() {
    Case {
        model: models::volatility().unwrap().ignoring_data(),
        data: support::log_returns(&support::brent_prices()),
        log_likelihood: -1675.819240,
        moments: &[
            (1, 0, 0.96960, 0.78275),
            (250, 0, 0.52578, 0.47234),
            (521, 0, 4.73931, 0.32147),
        ],
        peer: (1.08, 300),
    }
    .check();
}

#[test]
fn boarding_school() {
    Case {
        model: models::sir().unwrap().ignoring_data(),
        data: support::boarding_school(),
        log_likelihood: -63.222179,
        moments: &[
            (1, 1, 3.421, 1.265),
            (6, 1, 392.362, 13.212),
            (14, 1, 10.972, 2.525),
        ],
        peer: (0.326, 500),
    }
    .check();
}

#[test]
fn boarding_school_with_negative_binomial_reports() {
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let (s, i) = (m.state("s", 762.0), m.state("i", 1.0));
        let infections = m.draw(Binomial::new(
            s.previous(),
            1.0 - (-2.4 / 763.0 * i.previous()).exp(),
        ));
        let recoveries = m.draw(Binomial::new(i.previous(), 1.0 - (-0.5f64).exp()));
        m.transition(s, s.previous() - infections);
        let i = m.transition(i, i.previous() + infections - recoveries);
        m.observe("y", NegativeBinomial::new(0.8 * i, 20.0));
    });
    Case {
        model: model.unwrap(),
        data: support::boarding_school(),
        log_likelihood: -58.271943,
        moments: &[
            (1, 1, 3.420, 1.295),
            (6, 1, 385.477, 21.750),
            (14, 1, 12.144, 3.015),
        ],
        peer: (0.087, 500),
    }
    .check();
}

#[test]
fn costly_intervals_from_replicates_cover_at_their_nominal_rate() {
    const RUNS: u64 = 1000;
    let (model, data) = (
        models::local_level().unwrap().ignoring_data(),
        support::nile(),
    );
    let filter = bootstrap(&model).particles(1000).replicates(10);
    let (mut likelihoods, mut means) = (0.0, 0.0);
    for seed in 0..RUNS {
        let run = filter
            .clone()
            .seed(seed)
            .run(&Engine::cpu(), &data)
            .unwrap();
        let [low, high] = run.log_likelihood_interval().unwrap();
        likelihoods += f64::from((low..high).contains(&-640.380541));
        let (mean, error) = (run.filtered().mean(), run.filtered().mean_se().unwrap());
        means += f64::from((mean[[49, 0]] - 849.0706).abs() < 2.262 * error[[49, 0]]);
    }
    println!("{likelihoods} and {means} of {RUNS} intervals cover");
    for covered in [likelihoods, means] {
        assert_within_error(
            covered / RUNS as f64,
            (0.95 * 0.05 / RUNS as f64).sqrt(),
            0.95,
        );
    }
}

/// The log-likelihood, and the last filtered mean and variance, of [`support::autoregressions`].
pub fn kalman(data: impl IntoIterator<Item = f64>) -> (f64, f64, f64) {
    let data = Vec::from_iter(data);
    let exact = support::exact_autoregression(&data);
    let (filtered, last) = (exact.filtered(), [data.len() - 1, 0]);
    (
        exact.log_likelihood(),
        filtered.mean()[last],
        filtered.sd()[last].powi(2),
    )
}

pub const SHORT_SERIES: [f64; 5] = [0.5, -0.3, 1.2, 0.8, -1.0];
pub const WITH_GAPS: [f64; 5] = [f64::NAN, -0.3, f64::NAN, 0.8, -1.0];

#[test]
fn the_kalman_filter_is_right() {
    for (data, exact) in [
        (SHORT_SERIES, [-7.747174242, -0.334265000, 0.597377252]),
        (WITH_GAPS, [-4.900306446, -0.432024836, 0.609287803]),
    ] {
        let found: [f64; 3] = kalman(data).into();
        approx::assert_abs_diff_eq!(found[..], exact[..], epsilon = 1e-9);
    }
}

#[test]
fn the_likelihood_is_unbiased_at_small_n_under_every_scheme_and_threshold() {
    let model = support::autoregressions(1);
    let exact = kalman(SHORT_SERIES).0;
    for engine in engines() {
        for &scheme in Resampling::ALL {
            for threshold in [0.0, 0.5, 1.0] {
                let filter = bootstrap(&model).particles(5).replicates(4000);
                let filter = filter.resampling(scheme).ess_threshold(threshold).seed(1);
                let run = filter.run(&engine, &SHORT_SERIES).unwrap();
                assert_unbiased(run.log_likelihoods().mapv(|log| (log - exact).exp()), 1.0);
            }
        }
    }
}

#[test]
fn a_missing_component_leaves_the_others_and_a_missing_series_has_likelihood_one() {
    let model = support::autoregressions(2);
    let mut data = Array2::from_shape_fn((5, 2), |(step, k)| [SHORT_SERIES, WITH_GAPS][k][step]);
    let filter = bootstrap(&model).particles(5000).seed(1);
    let [whole, gaps] = [SHORT_SERIES, WITH_GAPS].map(kalman);
    for engine in engines() {
        let run = |seed| filter.clone().seed(seed).run(&engine, &data).unwrap();
        let runs: Vec<_> = (0..40).map(run).collect();
        let ratios = runs
            .iter()
            .map(|run| (run.log_likelihood() - whole.0 - gaps.0).exp());
        assert_unbiased(ratios, 1.0);
        for (k, (_, mean, variance)) in [whole, gaps].into_iter().enumerate() {
            assert_unbiased(runs.iter().map(|run| run.filtered().mean()[[4, k]]), mean);
            assert_unbiased(
                runs.iter().map(|run| run.filtered().sd()[[4, k]].powi(2)),
                variance,
            );
        }
    }
    data.fill(f64::NAN);
    for engine in engines() {
        assert_eq!(filter.run(&engine, &data).unwrap().log_likelihood(), 0.0);
    }
}

#[test]
fn importance_sampling_without_resampling() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Uniform::new(0.0, 1.0));
        m.observe("y", Normal::new(m.transition(x, x.previous()), 1.0));
    });
    let filter = bootstrap(&model.unwrap()).ess_threshold(0.0);
    for engine in engines() {
        let run = filter.clone().seed(1).run(&engine, &[1.0]).unwrap();
        let (particles, ess) = (ParticleFilter::DEFAULT_PARTICLES as f64, run.ess()[0]);
        // The posterior sd is 0.282, and the weights' relative variance is 0.02.
        assert_within_reported_error(
            run.filtered().mean()[[0, 0]],
            run.filtered().sd()[[0, 0]] / ess.sqrt(),
            0.3 / particles.sqrt(),
            0.540137771,
        );
        let error = (1.0 / ess - 1.0 / particles).sqrt();
        assert_within_reported_error(
            run.log_likelihood(),
            error,
            (0.03 / particles).sqrt(),
            -1.074862327,
        );
    }
}

#[test]
fn f32_keeps_a_small_spread_around_a_large_mean_for_a_million_steps() {
    const STEPS: usize = 1_000_000;
    const PARTICLES: usize = 64;
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(1e6, 1.0));
        m.transition(x, Normal::new(1e6, 1.0));
        m.observe("y", Normal::new(0.0, 1.0));
    });
    let filter = bootstrap(&model.unwrap()).particles(PARTICLES).seed(1);
    for engine in support::engines_at(Precision::F32) {
        let run = filter.run(&engine, &vec![0.3; STEPS]).unwrap();
        // Each step has the error of one f32, and adding them up must bring no more.
        let exact = STEPS as f64 * -(std::f64::consts::TAU.ln() + 0.09) / 2.0;
        approx::assert_relative_eq!(
            run.log_likelihood(),
            exact,
            max_relative = 2.0 * f64::from(f32::EPSILON)
        );
        // Near 1e6, f32 rounds to sixteenths, which adds their variance.
        let variance = (1.0 + 1.0 / (16.0 * 16.0 * 12.0)) * (1.0 - 1.0 / PARTICLES as f64);
        assert_unbiased(run.filtered().sd().iter().map(|sd| sd * sd), variance);
        let furthest = run
            .filtered()
            .mean()
            .fold(0.0, |most: f64, mean| most.max((mean - 1e6).abs()));
        assert!(furthest < (STANDARD_ERRORS + 2.0) / (PARTICLES as f64).sqrt());
    }
}
