//! Reweighing up to the next exponent λ, while integrating the mean log-likelihood along the way.
//!
//! The integrand's slope is the log-likelihood's variance, so each node gives both, and the rule is
//! the trapezoid with its end correction.

use std::slice::from_ref;

use ndarray::Axis;
use smc_core::backend::{Report, Stage};
use smc_core::math::{exp, ln};
use smc_core::{Path, Result};
use smc_engine::checkpoint::schema;
use smc_engine::summary::reduce;
use smc_engine::{Input, Inputs, PerRow, stored_as};
use smc_model::derive::Outputs;

use super::cloud::{Cloud, map};
use super::density::{SamplerParticle, tempered};

/// The exponent grows by at most this factor across one panel of the quadrature.
const PANEL_RATIO: f64 = 1.15;
/// The quadrature covers this range of a stage. Below it the integrand may be unbounded.
const QUADRATURE_RANGE: f64 = 1e-2;
/// The pass that reweighs to a node, and takes the moments of the integrand there.
pub(super) struct NodePass {
    pub stages: [Stage; 2],
    inputs: Inputs,
    rise: Input<PerRow>,
    exponent: Input<PerRow>,
}

impl NodePass {
    pub fn new(dimension: usize) -> Result<Self> {
        let (mut inputs, likelihood) = (
            Inputs::default(),
            SamplerParticle::current(dimension).likelihood,
        );
        let (rise, exponent) = (inputs.series("rise", 1), inputs.series("exponent", 1));
        let weigh = Outputs {
            log_weight: Some(tempered(rise.real(), likelihood)),
            ..Outputs::default()
        };
        // Tempered, the integrand's variance is of order 1 and cannot overflow.
        let stages = [map(weigh, 0)?, reduce(vec![exponent.real() * likelihood])?];
        Ok(Self {
            stages,
            inputs,
            rise,
            exponent,
        })
    }
}

/// The moments of λ × the log-likelihood, at the exponent λ.
#[derive(Clone, Copy, Default)]
pub(super) struct PathNode {
    exponent: f64,
    mean: f64,
    variance: f64,
}

stored_as!(PathNode => schema::sampler::PathNode { exponent, mean, variance });

impl PathNode {
    /// How far a further stage would part the two estimates, if the moves had changed the mean to this.
    pub fn gap_after(self, mean: f64) -> f64 {
        0.5 * (PANEL_RATIO - 1.0) * (self.mean - mean)
    }

    /// How far the mean log-likelihood is from an `earlier` one, in its sds.
    pub fn sds_from(self, earlier: Self) -> f64 {
        (self.mean - earlier.mean * (self.exponent / earlier.exponent)).abs() / self.variance.sqrt()
    }

    fn area_up_to(self, end: Self) -> f64 {
        let [left, right] = [self, end].map(|node| (end.exponent - self.exponent) / node.exponent);
        0.5 * (left * self.mean + right * end.mean)
            + (left * left * self.variance - right * right * end.variance) / 12.0
    }
}

/// What one stage's reweighing found.
pub(super) struct Crossing {
    pub log_increment: f64,
    /// The log increment by path sampling.
    pub path_increment: f64,
    pub ess: f64,
    pub end: PathNode,
}

/// The exponents at which the particles are weighed on the way through a stage.
pub(super) struct Route<'a> {
    pass: &'a NodePass,
    /// It shares the last node's pass.
    closing: &'a Stage,
    from: f64,
    /// Whether the quadrature starts at the first exponent, which is above `from`.
    starts_late: bool,
    exponents: Vec<f64>,
}

impl<'a> Route<'a> {
    pub fn new(pass: &'a NodePass, closing: &'a Stage, from: f64, to: f64) -> Self {
        let start = from
            .max(to * QUADRATURE_RANGE)
            .max(f64::MIN_POSITIVE)
            .min(to);
        let panels = (ln(to / start) / ln(PANEL_RATIO)).ceil() as usize;
        let edge = |k: usize| start * exp(ln(to / start) * k as f64 / panels as f64);
        let starts_late = start > from;
        Self {
            pass,
            closing,
            from,
            starts_late,
            exponents: (usize::from(!starts_late)..panels)
                .map(edge)
                .chain([to])
                .collect(),
        }
    }

    pub fn nodes(&self) -> usize {
        self.exponents.len()
    }
}

/// Its iterations are the nodes. To average at one, it reweighs the particles to it from the one before.
/// They go to the backend together, once the last has been asked for.
impl Path<Cloud> for Route<'_> {
    fn position(&mut self, node: usize) -> f64 {
        self.exponents[node]
    }

    fn evaluate(&mut self, node: usize, cloud: &mut Cloud) -> Result<()> {
        if node + 1 < self.nodes() {
            return Ok(());
        }
        let (pass, exponents) = (self.pass, &self.exponents);
        let before = |node: usize| {
            node.checked_sub(1)
                .map_or(self.from, |last| exponents[last])
        };
        let mut series = pass.inputs.series_values(exponents.len());
        series.set_each(pass.rise, |node| [exponents[node] - before(node)])?;
        series.set_each(pass.exponent, |node| [exponents[node]])?;
        let (on_the_way, last) = series.filled()?.split_at(Axis(0), node);
        let none = pass.inputs.parameter_values(1);
        cloud.queue_steps(&pass.stages, &none, on_the_way)?;
        cloud.queue_steps(
            &[&pass.stages, from_ref(self.closing)].concat(),
            &none,
            last,
        )
    }
}

impl Crossing {
    /// Integrates along a route from the end of the stage before, given each node's position and report.
    pub fn new(route: &Route, before: PathNode, positions: &[f64], reports: &[Report]) -> Self {
        let mut crossing = Self {
            log_increment: 0.0,
            path_increment: 0.0,
            ess: 0.0,
            end: before,
        };
        for (k, (&exponent, report)) in positions.iter().zip(reports).enumerate() {
            let (record, moments) = (&report.records[0], report.moments[0]);
            let node = PathNode {
                exponent,
                mean: moments.mean,
                variance: moments.variance,
            };
            crossing.log_increment += record.log_increment;
            crossing.path_increment += match k {
                0 if route.starts_late => record.log_increment,
                _ => crossing.end.area_up_to(node),
            };
            (crossing.ess, crossing.end) = (record.ess, node);
        }
        crossing
    }
}
