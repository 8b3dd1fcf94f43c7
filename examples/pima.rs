//! Does age help to explain diabetes among the Pima women? The evidence chooses between two models.

use smc::data::Reader;
use smc::prelude::*;

fn main() -> smc::Result<()> {
    let mut log_evidences = Vec::new();
    for covariates in [
        &["npreg", "glu", "bmi", "ped"][..],
        &["npreg", "glu", "bmi", "ped", "age"],
    ] {
        let file = Reader::from_path("tests/data/pima.csv").columns(["diabetes"]);
        let data = file.covariates(covariates).read_logistic()?;
        let posterior = SmcSampler::new(&models::logistic(covariates)?)
            .seed(1)
            .run(&Engine::auto(), &data)?;
        println!(
            "{posterior}\nlog evidence {:.3}\n",
            posterior.log_evidence()
        );
        log_evidences.push(posterior.log_evidence());
    }
    println!(
        "Bayes factor against age: {:.1}",
        (log_evidences[0] - log_evidences[1]).exp()
    );
    Ok(())
}
