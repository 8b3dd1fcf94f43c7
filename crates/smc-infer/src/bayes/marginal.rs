//! One row of the posterior table.

use ndarray::ArrayView1;

/// The posterior of one unknown's component, or of a derived quantity.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Marginal {
    /// Such as `sd` or `mu[2]`.
    pub name: String,
    /// The weighted mean.
    pub mean: f64,
    /// The weighted standard deviation.
    pub sd: f64,
    /// The 2.5%, 50% and 97.5% quantiles.
    pub quantiles: [f64; 3],
    /// How many independent draws would give as precise a mean. In waste-free SMC it comes from the
    /// spread between chains, and otherwise from the weights.
    pub effective_size: f64,
}

/// How many particles each replicate has, and how many chains they came from.
#[derive(Clone, Copy)]
pub(super) struct Grouping {
    pub particles: usize,
    pub chains: usize,
}

impl Marginal {
    /// `weights` sum to 1. Where one is 0, the value may be anything.
    pub(super) fn new(
        name: &str,
        values: ArrayView1<f64>,
        weights: ArrayView1<f64>,
        grouping: Option<Grouping>,
    ) -> Self {
        let mut living = Vec::from_iter(
            values
                .iter()
                .copied()
                .zip(weights.iter().copied())
                .filter(|pair| pair.1 > 0.0),
        );
        let pivot = living[0].0;
        let mean = pivot
            + living
                .iter()
                .map(|(x, weight)| (x - pivot) * weight)
                .sum::<f64>();
        let variance: f64 = living
            .iter()
            .map(|(x, weight)| (x - mean) * (x - mean) * weight)
            .sum();
        let by_weights = 1.0
            / living
                .iter()
                .map(|(_, weight)| weight * weight)
                .sum::<f64>();
        let by_chains = grouping.map(|Grouping { particles, chains }| {
            let mut errors = vec![0.0; values.len() / particles * chains];
            for (index, (x, weight)) in values.iter().zip(weights).enumerate() {
                errors[index / particles * chains + index % particles % chains] +=
                    (x - mean) * weight;
            }
            let freedom = (errors.len() - 1) as f64 / errors.len() as f64;
            // `max` passes over the NaN of a quantity that does not vary.
            (freedom * variance / errors.iter().map(|error| error * error).sum::<f64>()).max(1.0)
        });
        let effective_size = by_chains
            .filter(|_| variance > 0.0)
            .map_or(by_weights, |size| size.min(by_weights));

        living.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let quantile = |probability: f64| {
            let mut below = 0.0;
            let reaches = |pair: &&(f64, f64)| {
                below += pair.1;
                below >= probability
            };
            living
                .iter()
                .find(reaches)
                .unwrap_or(&living[living.len() - 1])
                .0
        };
        Self {
            name: name.to_owned(),
            mean,
            sd: variance.sqrt(),
            quantiles: [0.025, 0.5, 0.975].map(quantile),
            effective_size,
        }
    }
}
