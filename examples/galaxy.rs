//! How many normal components do the galaxies' velocities need?

use smc::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = csv::Reader::from_path("tests/data/galaxy.csv")?;
    let velocities: Vec<f64> = file.into_deserialize().collect::<Result<_, _>>()?;
    let thousands = Vec::from_iter(velocities.iter().map(|velocity| velocity / 1000.0));

    for components in 1..=4 {
        let sampler = SmcSampler::new(&models::mixture(components)?).seed(1);
        let posterior = sampler.run(&Engine::auto(), &thousands)?;
        println!(
            "{posterior}\nlog evidence {:.3}\n",
            posterior.log_evidence()
        );
    }
    Ok(())
}
