//! Samples eight posteriors of posteriordb with default settings, and prints a line of JSON for each.
//! `benches/peers/posteriors.py` sets those beside NumPyro's NUTS.
//!
//! ```sh
//! cargo run --release --example posteriors -- [SEED [cpu|DEVICE [NAME..]]]
//! ```

mod data;
mod models;

use std::hash::{DefaultHasher, Hash, Hasher};

use smc::cl::Device;
use smc::prelude::*;

fn main() -> smc::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let seed = arguments
        .next()
        .and_then(|seed| seed.parse().ok())
        .unwrap_or(1);
    let engine = match arguments.next().as_deref() {
        None => Engine::auto(),
        Some("cpu") => Engine::cpu(),
        Some(device) => Engine::opencl(&Device::select(device)?)?,
    };
    let names = Vec::from_iter(arguments);
    for (name, define) in models::ALL {
        if !names.is_empty() && !names.iter().any(|wanted| wanted == name) {
            continue;
        }
        let rows = data::rows(name);
        let model = BayesModel::build(|m| define(m, &rows))?;
        let posterior = SmcSampler::new(&model).seed(seed).run(&engine, &rows)?;
        posterior
            .warnings()
            .iter()
            .for_each(|warning| eprintln!("{name}: {warning}"));
        let sizes = posterior
            .marginals()
            .iter()
            .map(|marginal| marginal.effective_size);
        let [mean_gap, sd_gap] = data::largest_gaps(name, &posterior);
        let mut bits = DefaultHasher::new();
        (posterior
            .particles()
            .iter()
            .chain(posterior.log_evidences()))
        .for_each(|number| number.to_bits().hash(&mut bits));
        println!(
            r#"{{"name": "{name}", "seconds": {:.3}, "ess": {:.0}, "mean_gap": {mean_gap:.3}, "sd_gap": {sd_gap:.3}, "attempts": {}, "particles": {}, "log_evidence": {:.3}, "bits": "{:016x}"}}"#,
            posterior.elapsed().as_secs_f64(),
            sizes.fold(f64::MAX, f64::min),
            posterior.attempts(),
            posterior.weights().len(),
            posterior.log_evidence(),
            bits.finish(),
        );
    }
    Ok(())
}
