//! A hierarchical model: the effect of coaching in eight schools (Rubin, 1981).

use smc::prelude::*;

fn main() -> smc::Result<()> {
    let model = BayesModel::build(|m| {
        let mu = m.unknown("mu", Normal::new(0.0, 5.0));
        let tau = m.unknown("tau", HalfNormal::new(5.0));
        // Standardised effects mix better than the effects themselves when tau is small.
        let z = m.unknowns("z", [Normal::new(0.0, 1.0); 8]);
        let effects = Vec::from_iter(z.iter().map(|z| mu + tau * z));
        m.derived("first effect", effects[0]);
        m.observe(
            "estimate",
            Normal::new(m.row().choose(effects), m.covariate("standard error")),
        );
    })?;
    let schools = [
        [28.0, 15.0],
        [8.0, 10.0],
        [-3.0, 16.0],
        [7.0, 11.0],
        [-1.0, 9.0],
        [1.0, 11.0],
        [18.0, 10.0],
        [12.0, 18.0],
    ];

    let posterior = SmcSampler::new(&model)
        .seed(1)
        .run(&Engine::auto(), &schools)?;
    println!("{posterior}\nlog evidence {:.3}", posterior.log_evidence());
    Ok(())
}
