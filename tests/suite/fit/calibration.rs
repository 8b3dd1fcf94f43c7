//! Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018): if the true
//! parameters come from the prior, their ranks among posterior draws are uniform.

use rand::SeedableRng;
use rand_distr::Distribution as _;
use smc::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

/// Each gives one draw, so a rank is from 0 to this.
const CHAINS: usize = 7;

/// Counts whose logarithmic mean is an autoregression.
fn counts() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let (mu, sigma) = (
            m.parameter("mu", 1.0),
            m.parameter_in("sigma", 0.5, Bounds::POSITIVE),
        );
        let x = m.state("x", Normal::new(0.0, sigma));
        let x = m.transition(x, Normal::new(0.5 * x.previous(), sigma));
        m.observe("y", Poisson::new((mu + x).exp()));
    });
    model.unwrap()
}

/// For each parameter, the chance of ranks so far from uniform. The truth has `log_sigma_mean` -1.
fn p_values(log_sigma_mean: f64, datasets: u64) -> [f64; 2] {
    let (mut model, mut rng) = (counts(), rand::rngs::StdRng::seed_from_u64(1));
    model.set_prior("mu", Normal::new(1.0, 0.5)).unwrap();
    model
        .set_prior("sigma", LogNormal::new(log_sigma_mean, 0.5))
        .unwrap();
    let (cpu, mut ranks) = (Cpu::new().with_threads(1).unwrap(), [[0.0; CHAINS + 1]; 2]);
    for seed in 0..datasets {
        let mut draw = |mean| rand_distr::Normal::new(mean, 0.5).unwrap().sample(&mut rng);
        let (truth, mut source) = ([draw(1.0), f64::exp(draw(-1.0))], counts());
        source.set("mu", truth[0]).unwrap();
        source.set("sigma", truth[1]).unwrap();
        let data = simulate(&source, &cpu, 8, datasets + seed).unwrap();
        let fitter = Fitter::new(&model)
            .chains(CHAINS)
            .warmup(60)
            .iterations(40)
            .seed(seed);
        let fit = fitter.run(&cpu, &data.observations()).unwrap();
        for (k, counts) in ranks.iter_mut().enumerate() {
            counts[(0..CHAINS)
                .filter(|&chain| fit.draws()[[chain, 39, k]] < truth[k])
                .count()] += 1.0;
        }
    }
    let expected = datasets as f64 / (CHAINS + 1) as f64;
    ranks.map(|counts| {
        let statistic = counts
            .iter()
            .map(|count| (count - expected).powi(2) / expected)
            .sum();
        ChiSquared::new(CHAINS as f64).unwrap().sf(statistic)
    })
}

#[test]
#[ignore = "slow: `scripts/test.sh --thorough` runs it"]
fn pmmh_is_calibrated_and_a_wrong_prior_is_not() {
    let found = p_values(-1.0, 600);
    assert!(found.iter().all(|&p| p > 1e-4), "{found:?}");
    assert!(p_values(-1.5, 200)[1] < 1e-4);
}
