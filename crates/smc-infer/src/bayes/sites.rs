//! Learns what the data say of each random effect, and moves the particles to the coordinates that then suit it.

use std::slice::from_ref;

use smc_core::Result;
use smc_core::backend::{Column, Stage};
use smc_core::math::ln;
use smc_engine::checkpoint::{Stored, schema};
use smc_engine::{Input, Inputs, PerFilter, Values};
use smc_model::derive::{Effect, Outputs, Site, Target};

use super::cloud::{Cloud, map};
use super::density::SamplerParticle;

/// The most particles that a site is fitted to.
const MOST_POINTS: usize = 256;
/// A site's precision times its effect's variance. Under a posterior that is at most about 1.
const PRECISIONS: [f64; 8] = [0.03, 0.06, 0.12, 0.25, 0.45, 0.7, 1.0, 1.5];

/// The centre and the precision of each random effect's [`Site`].
#[derive(Clone)]
pub(super) struct Sites(Vec<[f64; 2]>);

impl Stored for Sites {
    type Item = schema::sampler::Sites;

    fn to_item(&self) -> Self::Item {
        self.0.clone()
    }

    fn from_item(item: Self::Item) -> Self {
        Self(item)
    }
}

impl Sites {
    /// Those that say nothing, as suits the prior.
    pub fn vague(effects: usize) -> Self {
        Self(vec![[0.0; 2]; effects])
    }

    pub fn pooled(each: &[&Self]) -> Self {
        let pool = |k: usize| {
            let precision: f64 = each.iter().map(|sites| sites.0[k][1]).sum();
            let weighted = each
                .iter()
                .map(|sites| sites.0[k])
                .filter(|site| site[1] > 0.0);
            [
                weighted
                    .map(|[centre, own]| centre * (own / precision))
                    .sum(),
                precision / each.len() as f64,
            ]
        };
        Self((0..each[0].0.len()).map(pool).collect())
    }
}

/// [`Sites`] as programs see them.
#[derive(Clone, Copy)]
pub(super) struct SiteInputs(Input<PerFilter>);

impl SiteInputs {
    pub fn declare(inputs: &mut Inputs, effects: usize) -> Self {
        Self(inputs.parameter("the random effects' sites", 2 * effects))
    }

    pub fn traced(self) -> Vec<Site> {
        self.0
            .reals()
            .as_chunks()
            .0
            .iter()
            .map(|&[centre, precision]| Site { centre, precision })
            .collect()
    }

    pub fn fill(self, values: Values<PerFilter>, sites: &Sites) -> Result<Values<PerFilter>> {
        values.with(self.0, sites.0.as_flattened())
    }
}

/// The programs of a model that has random effects.
pub(super) struct Rescaling {
    effects: usize,
    /// Leaves each effect's location, scale and standard value in scratch columns.
    pub show: Stage,
    /// Changes the coordinates to those of the `next` sites.
    pub rescale: Stage,
    next: SiteInputs,
}

impl Rescaling {
    pub fn new(
        target: &Target,
        dimension: usize,
        [sites, next]: [SiteInputs; 2],
    ) -> Result<Option<Self>> {
        let mut particle = SamplerParticle::current(dimension);
        let point = target.constrain(&particle.free, &sites.traced());
        if point.effects.is_empty() {
            return Ok(None);
        }
        let mut scratch = Vec::new();
        particle.base -= point.log_stretch;
        for (
            &Effect {
                coordinate,
                location,
                scale,
                standard,
            },
            site,
        ) in point.effects.iter().zip(next.traced())
        {
            let [mean, sd] = site.law(location, scale);
            particle.free[coordinate] = (standard - mean) / sd;
            particle.base += sd.ln();
            scratch.extend([location, scale, standard]);
        }
        Ok(Some(Self {
            effects: point.effects.len(),
            show: map(
                Outputs {
                    scratch,
                    ..Outputs::default()
                },
                0,
            )?,
            rescale: map(
                Outputs {
                    columns: particle.columns(),
                    ..Outputs::default()
                },
                0,
            )?,
            next,
        }))
    }

    pub fn scratch(&self) -> usize {
        3 * self.effects
    }

    /// The sites that suit some equally weighted particles. The `parameters` have their present ones.
    pub fn fit(&self, cloud: &mut Cloud, parameters: &Values<PerFilter>) -> Result<Sites> {
        cloud.look(&self.show, Some(parameters))?;
        let stride = cloud.particles().div_ceil(MOST_POINTS);
        let fit = |effect: usize| {
            let mut read = |k: usize| cloud.ensemble.read(Column::Scratch(3 * effect + k), 0);
            let (locations, scales, standards) = (read(0)?, read(1)?, read(2)?);
            let points = (0..scales.len()).step_by(stride).map(|k| {
                [
                    scales[k].mul_add(standards[k], locations[k]),
                    scales[k],
                    standards[k],
                ]
            });
            Ok(likeliest_site(&Vec::from_iter(points)))
        };
        (0..self.effects).map(fit).collect::<Result<_>>().map(Sites)
    }

    pub fn apply(
        &self,
        cloud: &mut Cloud,
        parameters: Values<PerFilter>,
        next: &Sites,
    ) -> Result<()> {
        cloud.queue(
            from_ref(&self.rescale),
            &self.next.fill(parameters, next)?,
            None,
        )
    }
}

/// The site under which an effect's coordinates are likeliest as standard normal draws, given its value, scale and standard
/// value at some `points`.
fn likeliest_site(points: &[[f64; 3]]) -> [f64; 2] {
    let count = points.len() as f64;
    let mean = points.iter().map(|point| point[0]).sum::<f64>() / count;
    let variance = points
        .iter()
        .map(|point| (point[0] - mean) * (point[0] - mean))
        .sum::<f64>()
        / count;
    let mut best = (
        points.iter().map(|point| point[2] * point[2]).sum::<f64>(),
        [0.0; 2],
    );
    for precision in PRECISIONS.map(|share| share / variance) {
        // A coordinate is a - b × precision × (centre - mean), so the centre is a regression's.
        let [mut aa, mut ab, mut bb, mut log_stretch] = [0.0; 4];
        for &[value, scale, standard] in points {
            let (pull, squeeze) = (precision * scale, (precision * scale).mul_add(scale, 1.0));
            let a = pull.mul_add(value - mean, standard);
            aa += a * a / squeeze;
            ab += a * scale / squeeze;
            bb += scale * scale / squeeze;
            log_stretch += ln(squeeze);
        }
        let (deviance, centre) = (aa - ab * ab / bb - log_stretch, mean + ab / bb / precision);
        if deviance < best.0 && (deviance + centre).is_finite() {
            best = (deviance, [centre, precision]);
        }
    }
    best.1
}
