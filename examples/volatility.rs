//! Stochastic volatility of Brent crude, 1989 to 1991.

use smc::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = StateSpaceModel::build(|m| {
        let mu = m.parameter("mu", 1.2);
        let rho = m.parameter("rho", 0.97);
        let sigma = m.parameter("sigma", 0.2);
        let x = m.state("x", Normal::new(mu, sigma / (1.0 - rho * rho).sqrt()));
        let x = m.transition(x, Normal::new(mu + rho * (x.previous() - mu), sigma));
        m.observe("y", Normal::new(0.0, (x / 2.0).exp()));
    })?;

    let file = csv::Reader::from_path("tests/data/brent.csv")?;
    let rows: Vec<(String, f64)> = file.into_deserialize().collect::<Result<_, _>>()?;
    let log_return = |days: &[(String, f64)]| 100.0 * (days[1].1 / days[0].1).ln();
    let returns: Vec<f64> = rows.windows(2).map(log_return).collect();

    let filter = ParticleFilter::new(&model).particles(100_000).seed(1);
    let run = filter.run(&Engine::auto(), &returns)?;
    println!("{:.3} on {}", run.log_likelihood(), run.backend().name);
    Ok(())
}
