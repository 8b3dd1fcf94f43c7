//! Stochastic volatility of Brent crude, 1989 to 1991.

use smc::data::Reader;
use smc::prelude::*;

fn main() -> smc::Result<()> {
    let model = StateSpaceModel::build(|m| {
        let mu = m.parameter("mu", 1.2);
        let rho = m.parameter("rho", 0.97);
        let sigma = m.parameter("sigma", 0.2);
        let x = m.state("x", Normal::new(mu, sigma / (1.0 - rho * rho).sqrt()));
        let x = m.transition(x, Normal::new(mu + rho * (x.previous() - mu), sigma));
        m.observe("y", Normal::new(0.0, (x / 2.0).exp()));
    })?;

    let prices = Reader::from_path("tests/data/brent.csv");
    let returns = prices.log_returns(true).read_for(&model)?;

    let filter = ParticleFilter::new(&model).seed(1);
    let run = filter.run(&Engine::auto(), &returns)?;
    println!("{:.3} on {}", run.log_likelihood(), run.backend().name);
    Ok(())
}
