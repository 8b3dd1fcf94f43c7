//! The loop over the rows, which multiplies what it can before it takes a logarithm.

use approx::assert_relative_eq;
use smc::ndarray::Array2;
use smc::prelude::*;

use super::bits;
use crate::support::{assert_same_bits, rounding};

/// No term really depends on the unknown, so the evidence is the likelihood. The first stage takes
/// it row by row, and the second from the moves.
#[test]
fn costly_products_of_rows_give_the_sum_of_their_logarithms() {
    let model = BayesModel::build(|m| {
        let zero = 0.0 * m.unknown("x", Normal::new(0.0, 1.0));
        let shift = m.covariate("shift") + zero;
        m.observe("hit", Bernoulli::from_logit(shift));
        let parts = [(1.0, -1.0), (0.0, 0.0), (3.0, 0.5)];
        m.observe(
            "y",
            Mixture::new(parts.map(|(weight, mean)| (weight, Normal::new(mean + zero, 1.0)))),
        );
        m.log_weight(-Bernoulli::from_logit(0.5 * shift).log_density(1.0));
    });
    let mut data = Array2::from_shape_fn((700, 3), |(row, column)| {
        let wave = (row as f64).sin();
        [(row % 2) as f64, 9.0 * wave, 100.0 * wave.powi(9)][column]
    });
    data.rows_mut()
        .into_iter()
        .step_by(5)
        .zip(0..)
        .for_each(|(mut row, k)| row[k % 2] = f64::NAN);
    let log_logistic = |logit: f64| -(-logit).exp().ln_1p();
    let normal = |z: f64| (-0.5 * z * z).exp() / std::f64::consts::TAU.sqrt();
    let terms = data.rows().into_iter().flat_map(|row| {
        let mixed = 0.25 * normal(row[1] + 1.0) + 0.75 * normal(row[1] - 0.5);
        [
            log_logistic((2.0 * row[0] - 1.0) * row[2]),
            mixed.ln(),
            -log_logistic(0.5 * row[2]),
        ]
    });
    let exact: f64 = terms.filter(|term| !term.is_nan()).sum();

    let sampler = SmcSampler::new(&model.unwrap())
        .method(SmcMethod::Tempering)
        .tempering(Tempering::Fixed(vec![0.001, 1.0]))
        .sweeps(8)
        .particles(1100)
        .replicates(1)
        .seed(1);
    assert_same_bits(|engine| {
        let run = sampler.run(engine, &data).unwrap();
        assert_relative_eq!(run.log_evidence(), exact, max_relative = rounding(engine));
        assert_relative_eq!(
            run.path_log_evidence().unwrap(),
            exact,
            max_relative = rounding(engine)
        );
        bits(&run)
    });
}
