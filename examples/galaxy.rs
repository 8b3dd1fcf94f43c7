//! How many normal components do the galaxies' velocities need?

use smc::data::Reader;
use smc::prelude::*;

fn main() -> smc::Result<()> {
    let velocities = Reader::from_path("tests/data/galaxy.csv").read()?;
    let thousands = &velocities.values() / 1000.0;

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
