//! SMC²'s weighted values of the parameters, on the host.

use std::collections::BTreeMap;

use ndarray::Array1;
use smc_core::backend::Moments;
use smc_core::math::exp;
use smc_core::{Precision, Result, Weights};
use smc_engine::checkpoint::{Stored, schema};
use smc_engine::stored_as;
use smc_engine::summary::replicates::log_mean;

use crate::fit::unknowns::Point;
use crate::host_rng::systematic_resample;
use crate::tempering::{CANDIDATES, Temperable};

/// A filter's log-likelihood of the earlier rows, and of the row being taken in.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub earlier: f64,
    pub latest: f64,
}

stored_as!(Estimate => schema::fit::Estimate { earlier, latest });

impl Estimate {
    /// With the latest row's likelihood raised to the `exponent`, which is positive.
    pub fn tempered(self, exponent: f64) -> f64 {
        self.earlier + exponent * self.latest
    }
}

#[derive(Clone)]
pub(super) struct ParameterParticle {
    pub point: Point,
    pub estimate: Estimate,
    /// Relative to the mean weight.
    pub log_weight: f64,
    /// Which draw from the prior it descends from. A checkpoint may not say.
    pub lineage: Option<usize>,
}

stored_as!(ParameterParticle => schema::fit::Member { point, estimate, log_weight, lineage });

#[derive(Clone)]
pub(super) struct ParameterParticles(pub Vec<ParameterParticle>);

impl ParameterParticles {
    pub fn new(points: Vec<Point>) -> Self {
        let member = |(index, point)| ParameterParticle {
            point,
            estimate: Estimate::default(),
            log_weight: 0.0,
            lineage: Some(index),
        };
        Self(points.into_iter().enumerate().map(member).collect())
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> + Clone {
        self.0.iter().map(|member| &member.point)
    }

    /// Normalised to sum to 1.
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
        systematic_resample(&self.weights().to_vec(), self.0.len(), offset)
    }

    pub fn resample(&mut self, parents: &[usize]) {
        let child = |&parent: &usize| ParameterParticle {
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

    /// The ESS, with all the descendants of a draw from the prior counted as one.
    pub fn effective_lineages(&self) -> Option<f64> {
        let mut masses = BTreeMap::<usize, f64>::new();
        for (member, weight) in self.0.iter().zip(self.weights()) {
            *masses.entry(member.lineage?).or_default() += weight;
        }
        Some(masses.values().map(|mass| mass * mass).sum::<f64>().recip())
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

/// By the likelihood of the row being taken in.
impl Temperable for ParameterParticles {
    fn precision(&self) -> Precision {
        Precision::F64
    }

    fn largest(&mut self) -> Result<f64> {
        let living = self.0.iter().filter(|member| member.log_weight.is_finite());
        Ok(living
            .map(|member| member.estimate.latest)
            .fold(f64::NEG_INFINITY, f64::max))
    }

    fn increments(
        &mut self,
        largest: f64,
        rises: [f64; CANDIDATES],
    ) -> Result<([Moments; CANDIDATES], f64)> {
        let weights = self.weights();
        let latest = Array1::from_iter(self.0.iter().map(|member| member.estimate.latest));
        let moments = |rise: f64| {
            // A member without weight may lie above the largest.
            let increments = latest.mapv(|latest| exp((rise * (latest - largest)).min(0.0)));
            let mean = (&increments * &weights).sum();
            let variance = (increments.mapv(|v| (v - mean) * (v - mean)) * &weights).sum();
            Moments { mean, variance }
        };
        let living = latest.mapv(|latest| f64::from(latest.is_finite())) * &weights;
        Ok((rises.map(moments), living.sum()))
    }
}

impl Stored for ParameterParticles {
    type Item = Vec<schema::fit::Member>;

    fn to_item(&self) -> Self::Item {
        self.0.to_item()
    }

    fn from_item(item: Self::Item) -> Self {
        Self(Stored::from_item(item))
    }
}
