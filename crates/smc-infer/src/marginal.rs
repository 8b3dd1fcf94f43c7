//! The posterior table.

use std::fmt;

use ndarray::ArrayView1;

use crate::convergence::Convergence;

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
    /// How many independent draws would give as precise a mean. It comes from the chains where there
    /// are any, and otherwise from the weights.
    pub effective_size: f64,
}

/// How many particles each replicate has, and how many chains they came from.
#[derive(Clone, Copy)]
pub(crate) struct Grouping {
    pub particles: usize,
    pub chains: usize,
}

impl Marginal {
    /// The Monte Carlo standard error of the mean.
    pub fn mean_se(&self) -> f64 {
        self.sd / self.effective_size.sqrt()
    }

    /// `weights` sum to 1. Where one is 0, the value may be anything.
    pub(crate) fn new(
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
            let replicates = values
                .exact_chunks(particles)
                .into_iter()
                .zip(weights.exact_chunks(particles));
            for ((values, weights), errors) in replicates.zip(errors.chunks_mut(chains)) {
                for ((x, weight), chain) in values.iter().zip(weights).zip((0..chains).cycle()) {
                    errors[chain] += (x - mean) * weight;
                }
            }
            let freedom = (errors.len() - 1) as f64 / errors.len() as f64;
            // `max` passes over the NaN of a quantity that does not vary.
            (freedom * variance / errors.iter().map(|error| error * error).sum::<f64>()).max(1.0)
        });
        let effective_size = by_chains
            .filter(|_| variance > 0.0)
            .map_or(by_weights, |size| size.min(by_weights));

        let mut quantiles = [0.025, 0.5, 0.975];
        find_quantiles(&mut living, 0.0, &mut quantiles);
        Self {
            name: name.to_owned(),
            mean,
            sd: variance.sqrt(),
            quantiles,
            effective_size,
        }
    }
}

/// Replaces each of some rising probabilities by the least value that has as much weight at or below
/// it, in linear time. `below` is the weight of the values that come before these.
fn find_quantiles(weighted: &mut [(f64, f64)], below: f64, probabilities: &mut [f64]) {
    if probabilities.is_empty() {
        return;
    }
    let (lower, &mut (middle, weight), upper) =
        weighted.select_nth_unstable_by(weighted.len() / 2, |a, b| a.0.total_cmp(&b.0));
    let before = below + lower.iter().map(|pair| pair.1).sum::<f64>();
    let in_lower = probabilities.partition_point(|&p| !lower.is_empty() && p <= before);
    let up_to_middle = probabilities.partition_point(|&p| upper.is_empty() || p <= before + weight);
    probabilities[in_lower..up_to_middle].fill(middle);
    find_quantiles(lower, below, &mut probabilities[..in_lower]);
    find_quantiles(upper, before + weight, &mut probabilities[up_to_middle..]);
}

/// `convergence` is empty, or adds columns to each row.
pub(crate) fn write_table(
    f: &mut fmt::Formatter<'_>,
    marginals: &[Marginal],
    convergence: &[Convergence],
) -> fmt::Result {
    let width = marginals
        .iter()
        .map(|marginal| marginal.name.chars().count())
        .max()
        .unwrap_or(0);
    write!(f, "{:width$}", "")?;
    for heading in ["mean", "sd", "2.5%", "50%", "97.5%"] {
        write!(f, " {heading:>11}")?;
    }
    match convergence {
        [] => write!(f, " {:>11}", "eff. size")?,
        _ => write!(f, " {:>9} {:>9} {:>6}", "bulk size", "tail size", "R-hat")?,
    }
    for (index, marginal) in marginals.iter().enumerate() {
        write!(f, "\n{:width$}", marginal.name)?;
        for value in [marginal.mean, marginal.sd]
            .into_iter()
            .chain(marginal.quantiles)
        {
            write_cell(f, value, marginal.sd)?;
        }
        match convergence.get(index) {
            None => write!(f, " {:>11.0}", marginal.effective_size)?,
            Some(chains) => write!(
                f,
                " {:>9.0} {:>9.0} {:>6.3}",
                chains.ess_bulk, chains.ess_tail, chains.r_hat
            )?,
        }
    }
    Ok(())
}

/// With the decimals that show three digits of `scale`.
pub(crate) fn write_cell(f: &mut fmt::Formatter<'_>, value: f64, scale: f64) -> fmt::Result {
    let decimals = if scale > 0.0 {
        (2.0 - scale.log10().floor()).max(0.0) as usize
    } else {
        3
    };
    match decimals <= 7 && value.abs() < 1e10 {
        true => write!(f, " {value:>11.decimals$}"),
        false => write!(f, " {value:>11.4e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_those_of_sorting() {
        for count in 1..60u32 {
            // Sums of these weights are exact, and the values have ties.
            let pair = |k: u32| (f64::from(k * 37 % 23), f64::from(1 + k * k % 7));
            let mut weighted = Vec::from_iter((0..count).map(pair));
            let mut sorted = Vec::from_iter(
                weighted
                    .iter()
                    .flat_map(|&(x, weight)| vec![x; weight as usize]),
            );
            sorted.sort_by(f64::total_cmp);
            let mut found = Vec::from_iter((1..=sorted.len()).map(|rank| rank as f64));
            find_quantiles(&mut weighted, 0.0, &mut found);
            assert_eq!(found, sorted);
        }
    }
}
