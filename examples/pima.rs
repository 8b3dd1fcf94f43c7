//! Does age help to explain diabetes among the Pima women? The evidence chooses between two models.

use std::collections::HashMap;

use smc::ndarray::Array2;
use smc::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = csv::Reader::from_path("tests/data/pima.csv")?;
    let women: Vec<HashMap<String, f64>> = file.into_deserialize().collect::<Result<_, _>>()?;

    let mut log_evidences = Vec::new();
    for covariates in [
        &["npreg", "glu", "bmi", "ped"][..],
        &["npreg", "glu", "bmi", "ped", "age"],
    ] {
        let columns = [&["diabetes"], covariates].concat();
        let mut data = Array2::from_shape_fn((women.len(), columns.len()), |(row, k)| {
            women[row][columns[k]]
        });
        for mut column in data.columns_mut().into_iter().skip(1) {
            let (mean, sd) = (column.sum() / women.len() as f64, column.std(1.0));
            column.mapv_inplace(|value| (value - mean) / sd);
        }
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
