//! Orders some points by their likelihoods: in all, and in each unit of a panel.

use super::likelihood::Likelihood;
use super::unknowns::Point;

/// It stands for -inf, so that a point at which fewer units fail comes first.
const FLOOR: f64 = -1e15;

/// The points' places, from the likeliest down.
pub(super) struct Ranking {
    pub overall: Vec<usize>,
    /// Empty unless some parameter is specific.
    by_unit: Vec<Vec<usize>>,
}

impl Ranking {
    /// From each unit's log-likelihood, at each point in turn.
    pub fn new(likelihood: &Likelihood, log_likelihoods: &[f64]) -> Self {
        let units = likelihood.series.len();
        let ordered = |heights: Vec<f64>| {
            let mut order = Vec::from_iter(0..heights.len());
            order.sort_by(|&a, &b| heights[b].total_cmp(&heights[a]));
            order
        };
        let floored = Vec::from_iter(log_likelihoods.iter().map(|&value| {
            if value.is_finite() || units == 1 {
                value
            } else {
                FLOOR
            }
        }));
        let of_unit =
            |unit: usize| ordered(floored[unit..].iter().step_by(units).copied().collect());
        Self {
            overall: ordered(
                floored
                    .chunks(units)
                    .map(|each| likelihood.total(each))
                    .collect(),
            ),
            by_unit: (0..units)
                .filter(|_| likelihood.unknowns.has_specific())
                .map(of_unit)
                .collect(),
        }
    }

    /// The order that bears on the k-th coordinate.
    pub fn of(&self, likelihood: &Likelihood, k: usize) -> &[usize] {
        likelihood
            .unknowns
            .owner(k)
            .map_or(&self.overall, |unit| &self.by_unit[unit])
    }

    /// Takes each unit's own coordinates from the point of this rank in that unit. With many units no one point
    /// is good in all. It is None if there are no such coordinates, or the priors rule the result out.
    pub fn crossed(
        &self,
        likelihood: &Likelihood,
        points: &[&Point],
        rank: usize,
    ) -> Option<Point> {
        let coordinate = |k: usize| points[self.of(likelihood, k)[rank]].free[k];
        let free = (!self.by_unit.is_empty())
            .then(|| (0..likelihood.unknowns.len()).map(coordinate).collect())?;
        likelihood.unknowns.at(free).ok()?
    }
}
