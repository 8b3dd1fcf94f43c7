//! The posteriors' data, and how far a result is from their reference moments.

use smc::Posterior;
use smc::ndarray::Array2;

fn lines(name: &str) -> Vec<Vec<String>> {
    let path = format!("tests/data/posteriors/{name}.csv");
    let text = std::fs::read_to_string(path).expect("it runs in the repository's root");
    text.lines()
        .skip(1)
        .map(|line| line.split(',').map(str::to_owned).collect())
        .collect()
}

fn number(cell: &str) -> f64 {
    cell.parse().expect("the file has numbers")
}

pub fn rows(name: &str) -> Array2<f64> {
    let lines = lines(name);
    Array2::from_shape_fn((lines.len(), lines[0].len()), |(row, column)| {
        number(&lines[row][column])
    })
}

/// The largest gap of a mean, in reference sds, and of an sd, as a share of the reference's.
pub fn largest_gaps(name: &str, posterior: &Posterior) -> [f64; 2] {
    let reference = lines("reference")
        .into_iter()
        .filter(|line| line[0] == name);
    reference.fold([0.0; 2], |[of_means, of_sds], line| {
        let found = posterior
            .marginal(&line[1])
            .expect("the model has each of the reference's names");
        let (mean, sd) = (number(&line[2]), number(&line[3]));
        [
            of_means.max((found.mean - mean).abs() / sd),
            of_sds.max((found.sd / sd - 1.0).abs()),
        ]
    })
}
