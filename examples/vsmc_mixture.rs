//! vSMC's benchmark (Zhou, 2015): a mixture of four normals on 100 points, over 100 temperatures.
//!
//! Its arguments, all optional, are N, `f64` or `f32`, and how many seeds to run.

use std::time::Instant;

use smc::prelude::*;

const TEMPERATURES: u32 = 100;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |place, default: &str| std::env::args().nth(place).unwrap_or(default.to_owned());
    let engine = Engine::auto().with_precision(argument(2, "f64").parse()?);
    let file = csv::Reader::from_path("tests/data/four_components.csv")?;
    let points: Vec<f64> = file.into_deserialize().collect::<Result<_, _>>()?;

    // Richardson and Green's (1997) priors, which follow the range of the data.
    let low = points.iter().copied().fold(f64::INFINITY, f64::min);
    let range = points.iter().map(|y| y - low).fold(0.0, f64::max);
    let model = BayesModel::build(|m| {
        let mu = m.unknowns("mu", [Normal::new(low + range / 2.0, range); 4]);
        let precision = m.unknowns("precision", [Gamma::new(2.0, range * range / 50.0); 4]);
        let w = m.unknown("w", Dirichlet::new([1.0; 4]));
        let parts = (0..4).map(|k| (w[k], Normal::new(mu[k], precision[k].sqrt().recip())));
        m.observe("y", Mixture::new(parts));
    })?;

    let exponents = (1..=TEMPERATURES).map(|t| (f64::from(t) / f64::from(TEMPERATURES)).powi(2));
    let sampler = SmcSampler::new(&model)
        .method(SmcMethod::Tempering)
        .tempering(Tempering::Fixed(exponents.collect()))
        .mcmc(McmcMove::blocks(&[&["mu"], &["precision"], &["w"]]))
        .sweeps(1)
        .replicates(1)
        .particles(argument(1, "16384").parse()?);
    println!("log evidence, by path sampling, seconds sampling, seconds summarising, backend");
    for seed in 1..=argument(3, "1").parse()? {
        let mut run = sampler.clone().seed(seed).start(&engine, &points)?;
        run.iterate(TEMPERATURES as usize)?;
        let sampled = Instant::now();
        let posterior = run.finish()?;
        let summarising = sampled.elapsed().as_secs_f64();
        println!(
            "{:.3}, {:.3}, {:.5}, {summarising:.5}, {}",
            posterior.log_evidence(),
            posterior
                .path_log_evidence()
                .ok_or("the integrand is not finite")?,
            posterior.elapsed().as_secs_f64() - summarising,
            posterior.backend().name
        );
    }
    Ok(())
}
