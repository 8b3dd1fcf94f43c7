//! SMC²'s weighted values of the parameters, on the host.

use std::collections::BTreeMap;

use ndarray::Array1;
use serde::{Deserialize, Serialize};
use smc_core::Weights;

use crate::fit::unknowns::Point;
use crate::summary::replicates::log_mean;

/// A filter's log-likelihood of the earlier rows, and of the row being taken in.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Estimate {
    pub earlier: f64,
    pub latest: f64,
}

impl Estimate {
    /// With that row's raised to the `exponent`, which is positive.
    pub fn tempered(self, exponent: f64) -> f64 {
        self.earlier + exponent * self.latest
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Member {
    pub point: Point,
    pub estimate: Estimate,
    /// Relative to the mean weight.
    pub log_weight: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cloud(pub Vec<Member>);

impl Cloud {
    pub fn new(points: Vec<Point>) -> Self {
        let member = |point| Member {
            point,
            estimate: Estimate::default(),
            log_weight: 0.0,
        };
        Self(points.into_iter().map(member).collect())
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> + Clone {
        self.0.iter().map(|member| &member.point)
    }

    /// They sum to 1.
    pub fn weights(&self) -> Array1<f64> {
        let log_weights = Vec::from_iter(self.0.iter().map(|member| member.log_weight));
        Weights::from_log_weights(log_weights).map_or_else(
            |_| Array1::zeros(self.0.len()),
            |weights| weights.normalized(),
        )
    }

    /// The ESS once the latest row's exponent has risen by this much, which is 0 if none lives.
    pub fn ess_after(&self, rise: f64) -> f64 {
        let each = self
            .0
            .iter()
            .map(|member| member.log_weight + rise * member.estimate.latest);
        Weights::from_log_weights(Vec::from_iter(each)).map_or(0.0, |weights| weights.ess())
    }

    /// The largest rise, up to `most`, that keeps half the ESS of the members that can explain the row.
    pub fn rise(&self, most: f64) -> f64 {
        let wanted = 0.5 * self.ess_after(f64::MIN_POSITIVE);
        let mut rise = most;
        while rise > f64::MIN_POSITIVE && self.ess_after(rise) < wanted {
            rise *= 0.8;
        }
        rise
    }

    /// Gives the logarithm of the factor by which the mean weight changes. Some must stay positive.
    pub fn reweigh(&mut self, increments: impl Iterator<Item = f64>) -> f64 {
        let log_weights = Vec::from_iter(
            self.0
                .iter()
                .zip(increments)
                .map(|(member, more)| member.log_weight + more),
        );
        let change = log_mean(&log_weights);
        for (member, log_weight) in self.0.iter_mut().zip(log_weights) {
            member.log_weight = log_weight - change;
        }
        change
    }

    /// By systematic resampling, with this offset.
    pub fn parents(&self, offset: f64) -> Vec<usize> {
        crate::dice::comb(&self.weights().to_vec(), self.0.len(), offset)
    }

    pub fn resample(&mut self, parents: &[usize]) {
        let child = |&parent: &usize| Member {
            log_weight: 0.0,
            ..self.0[parent].clone()
        };
        self.0 = parents.iter().map(child).collect();
    }

    /// The largest change from an `earlier` cloud in the mean of a coordinate, or of its squared
    /// deviation, counted in standard errors.
    pub fn drift_from(&self, earlier: &Self) -> f64 {
        let error = (1.0 / self.distinct_size() + 1.0 / earlier.distinct_size()).sqrt();
        let moments = |cloud: &Self, of: &dyn Fn(&Point) -> f64| {
            let (values, weights) = (Array1::from_iter(cloud.points().map(of)), cloud.weights());
            let mean = (&values * &weights).sum();
            (
                mean,
                (values.mapv(|x| (x - mean) * (x - mean)) * weights)
                    .sum()
                    .sqrt(),
            )
        };
        let drift = |of: &dyn Fn(&Point) -> f64| {
            let ((now, sd), (then, other)) = (moments(self, of), moments(earlier, of));
            (now - then).abs() / (sd.max(other) * error)
        };
        let both = |k: usize| {
            let (centre, _) = moments(earlier, &|point| point.free[k]);
            let square = |point: &Point| (point.free[k] - centre) * (point.free[k] - centre);
            drift(&|point| point.free[k]).max(drift(&square))
        };
        (0..self.0[0].point.free.len())
            .map(both)
            .fold(0.0, f64::max)
    }

    /// The ESS, with the copies of a point counted as one.
    pub fn distinct_size(&self) -> f64 {
        let mut masses = BTreeMap::<Vec<u64>, f64>::new();
        for (point, weight) in self.points().zip(self.weights()) {
            *masses
                .entry(point.free.iter().map(|x| x.to_bits()).collect())
                .or_default() += weight;
        }
        masses.values().map(|mass| mass * mass).sum::<f64>().recip()
    }
}
