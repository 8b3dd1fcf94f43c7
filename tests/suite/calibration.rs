//! Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018): if the true
//! parameters come from the prior, their ranks among posterior draws are uniform.
//!
//! The log-likelihood is ranked too, since a fit that ignores the data leaves the parameters' ranks
//! uniform (Modrák et al., 2023). The data and that likelihood are computed here, without smc.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution as _, StandardNormal};
use smc::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::support::{self, is_thorough};

const ROWS: usize = 4;
/// The posterior draws among which the truth is ranked. Each costs a chain, and more data sets
/// give more power than more draws do.
const DRAWS: usize = 3;
/// With three quantities, a right fit is rejected for about 1 seed in 3000.
const SIGNIFICANCE: f64 = 1e-4;

/// The mean and sd of the priors of `mu` and of the logarithm of `sigma`.
const PRIORS: [[f64; 2]; 2] = [[1.0, 0.5], [-0.7, 0.7]];

/// `mu` and `sigma`.
type Parameters = [f64; 2];

/// y = `mu` + x + noise, where x is an autoregression whose innovations have sd `sigma`.
#[derive(Clone, Copy)]
struct Process {
    persistence: f64,
    noise_sd: f64,
}

const HIDDEN_STATE: Process = Process {
    persistence: 0.5,
    noise_sd: 0.5,
};
/// The rows are independent draws from N(`mu`, `sigma`).
const INDEPENDENT_ROWS: Process = Process {
    persistence: 0.0,
    noise_sd: 0.0,
};

fn normal(rng: &mut StdRng, [mean, sd]: [f64; 2]) -> f64 {
    let z: f64 = StandardNormal.sample(rng);
    mean + sd * z
}

impl Process {
    fn simulate(self, rng: &mut StdRng, [mu, sigma]: Parameters) -> [f64; ROWS] {
        let mut x = 0.0;
        std::array::from_fn(|_| {
            x = normal(rng, [self.persistence * x, sigma]);
            normal(rng, [mu + x, self.noise_sd])
        })
    }

    /// By the Kalman filter, up to a constant.
    fn log_likelihood(self, data: &[f64], [mu, sigma]: Parameters) -> f64 {
        let (mut mean, mut variance, mut sum) = (0.0, 0.0, 0.0);
        for y in data {
            mean *= self.persistence;
            variance = self.persistence.powi(2) * variance + sigma * sigma;
            let (innovation, total) = (y - mu - mean, variance + self.noise_sd.powi(2));
            sum -= 0.5 * (total.ln() + innovation * innovation / total);
            mean += variance / total * innovation;
            variance -= variance * variance / total;
        }
        sum
    }

    /// Which of `mu`, `sigma` and the log-likelihood have ranks that are not uniform. `fit` takes
    /// the data and a seed. A thorough run has ten times the data sets.
    fn miscalibrated(
        self,
        data_sets: u64,
        fit: impl Fn(&[f64], u64) -> [Parameters; DRAWS],
    ) -> Vec<&'static str> {
        let (mut rng, mut counts) = (StdRng::seed_from_u64(1), [[0.0; DRAWS + 1]; 3]);
        for seed in 0..data_sets * if is_thorough() { 10 } else { 1 } {
            let [mu, log_sigma] = PRIORS.map(|prior| normal(&mut rng, prior));
            let truth = [mu, log_sigma.exp()];
            let data = self.simulate(&mut rng, truth);
            let quantities = |at: Parameters| [at[0], at[1], self.log_likelihood(&data, at)];
            let (truth, draws) = (quantities(truth), fit(&data, seed).map(quantities));
            for (k, counts) in counts.iter_mut().enumerate() {
                counts[draws.iter().filter(|draw| draw[k] < truth[k]).count()] += 1.0;
            }
        }
        let p_values = counts.map(uniformity);
        println!("ranks {counts:?}, p-values {p_values:?}");
        let named = ["mu", "sigma", "log-likelihood"].into_iter().zip(p_values);
        Vec::from_iter(named.filter_map(|(name, p)| (p < SIGNIFICANCE).then_some(name)))
    }
}

/// The p-value of Pearson's test that each rank is as likely as any other.
fn uniformity(counts: [f64; DRAWS + 1]) -> f64 {
    let expected = counts.iter().sum::<f64>() / counts.len() as f64;
    let terms = counts.map(|count| (count - expected).powi(2) / expected);
    ChiSquared::new(DRAWS as f64)
        .unwrap()
        .sf(terms.iter().sum())
}

fn one_thread() -> Cpu {
    Cpu::new().with_threads(1).unwrap()
}

fn fitter_faults(method: FitMethod, [mu, log_sigma]: [[f64; 2]; 2]) -> Vec<&'static str> {
    let model = StateSpaceModel::build(|m| {
        let mu = m.parameter("mu", 1.0);
        let sigma = m.parameter_in("sigma", 0.5, Bounds::POSITIVE);
        let x = m.state("x", Normal::new(0.0, sigma));
        let mean = HIDDEN_STATE.persistence * x.previous();
        let x = m.transition(x, Normal::new(mean, sigma));
        m.observe("y", Normal::new(mu + x, HIDDEN_STATE.noise_sd));
    });
    let mut model = model.unwrap();
    model.set_prior("mu", Normal::new(mu[0], mu[1])).unwrap();
    let sigma = LogNormal::new(log_sigma[0], log_sigma[1]);
    model.set_prior("sigma", sigma).unwrap();
    let (fitter, cpu) = (support::fitter(&model, method), one_thread());
    let fitter = match method {
        FitMethod::Smc2 => fitter.parameter_particles(100),
        _ => fitter.chains(DRAWS).warmup(40).iterations(10),
    };
    let fitter = fitter.particles(16);
    HIDDEN_STATE.miscalibrated(160, |data, seed| {
        let fit = fitter.clone().seed(seed).run(&cpu, data).unwrap();
        let (draws, last) = (fit.draws(), fit.draws().dim().1 - 1);
        // SMC² gives its particles in random order. Chains are thinned to their last draws.
        std::array::from_fn(|draw| match method {
            FitMethod::Smc2 => [0, 1].map(|k| draws[[0, draw, k]]),
            _ => [0, 1].map(|k| draws[[draw, last, k]]),
        })
    })
}

/// The fitted model's sd is `sd_factor` times `sigma`.
fn sampler_faults(method: SmcMethod, sd_factor: f64) -> Vec<&'static str> {
    let model = BayesModel::build(|m| {
        let mu = m.unknown("mu", Normal::new(PRIORS[0][0], PRIORS[0][1]));
        let sigma = m.unknown("sigma", LogNormal::new(PRIORS[1][0], PRIORS[1][1]));
        m.observe("y", Normal::new(mu, sd_factor * sigma));
    });
    let sampler = SmcSampler::new(&model.unwrap()).method(method);
    let (sampler, cpu) = (sampler.particles(512).replicates(1), one_thread());
    INDEPENDENT_ROWS.miscalibrated(500, |data, seed| {
        let posterior = sampler.clone().seed(seed).run(&cpu, data).unwrap();
        let draws = posterior.draws(DRAWS).unwrap();
        std::array::from_fn(|draw| [0, 1].map(|k| draws[[draw, k]]))
    })
}

const NONE: [&str; 0] = [];

#[test]
fn pmmh() {
    assert_eq!(fitter_faults(FitMethod::Pmmh, PRIORS), NONE);
}

#[test]
fn particle_gibbs() {
    assert_eq!(fitter_faults(FitMethod::Gibbs, PRIORS), NONE);
}

#[test]
fn smc2() {
    assert_eq!(fitter_faults(FitMethod::Smc2, PRIORS), NONE);
}

#[test]
fn waste_free() {
    assert_eq!(sampler_faults(SmcMethod::WasteFree, 1.0), NONE);
}

#[test]
fn tempering() {
    assert_eq!(sampler_faults(SmcMethod::Tempering, 1.0), NONE);
}

#[test]
fn ibis() {
    assert_eq!(sampler_faults(SmcMethod::Ibis, 1.0), NONE);
}

/// A lost Jacobian of the logarithm moves this prior by its variance, and one that is counted with
/// the wrong sign moves it by twice that, as here.
#[test]
fn a_wrong_prior_is_rejected() {
    let [mu, [mean, sd]] = PRIORS;
    let faults = fitter_faults(FitMethod::Pmmh, [mu, [mean - 2.0 * sd * sd, sd]]);
    assert!(faults.contains(&"sigma"), "{faults:?}");
}

#[test]
fn a_wrong_likelihood_is_rejected() {
    let faults = sampler_faults(SmcMethod::WasteFree, 1.5);
    assert!(faults.contains(&"sigma"), "{faults:?}");
}

#[test]
fn draws_from_the_prior_are_rejected_by_the_log_likelihood_alone() {
    let faults = HIDDEN_STATE.miscalibrated(300, |_, seed| {
        let mut rng = StdRng::seed_from_u64(u64::MAX - seed);
        std::array::from_fn(|_| {
            let [mu, log_sigma] = PRIORS.map(|prior| normal(&mut rng, prior));
            [mu, log_sigma.exp()]
        })
    });
    assert_eq!(faults, ["log-likelihood"]);
}
