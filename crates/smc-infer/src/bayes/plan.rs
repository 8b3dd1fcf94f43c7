//! Every program of a sampler, cut for one model and one table of data.

use std::slice::from_ref;

use ndarray::ArrayView2;
use smc_core::backend::Stage;
use smc_core::{Precision, Result};
use smc_model::derive::Outputs;

use super::blocks::{Blocks, Frame};
use super::chains::Ferry;
use super::density::{self, Density, Progress, Site};
use super::exponent::Search;
use super::mixer::Gauge;
use super::moves::{Kernel, own_moves};
use super::path::node_pass;
use super::spread::Survey;
use super::swarm::{map, reduce};
use super::{McmcMove, SmcMethod, SmcSampler, Tempering};

const USUAL_STAGES: usize = 15;
const USUAL_SWEEPS: usize = 4;
/// What a move costs besides the likelihood, and what a filter's step does, counted in rows.
const MOVE_IN_ROWS: usize = 20;
const ROWS_PER_STEP: usize = 2;

pub(super) struct Plan {
    pub rows: usize,
    /// The model's.
    pub parameters: Vec<f64>,
    pub mcmc: McmcMove,
    pub blocks: Blocks,
    /// Draws from the prior, and takes the moments of its log-density.
    pub draw: [Stage; 2],
    pub admit: Stage,
    pub search: Search,
    pub node: [Stage; 2],
    pub survey: Survey,
    pub resample: Stage,
    pub kernel: Kernel,
    pub own_moves: Vec<(String, Stage)>,
    pub gauge: Gauge,
    pub ferry: Ferry,
    /// Leaves in scratch columns the reported values, each coordinate's reach, and the log prior.
    pub report: Stage,
    pub names: Vec<String>,
}

impl Plan {
    pub fn new(settings: &SmcSampler, data: ArrayView2<f64>, precision: Precision) -> Result<Self> {
        let model = &settings.model;
        let blocks = Blocks::new(model, &settings.mcmc)?;
        let dimension = blocks.dimension;
        // A program carries every table of its graph, so those that need no data are cut apart.
        let (admit, kernel, own_moves) = model.derive(|target| {
            let density = Density::new(
                target,
                dimension,
                target.store(data),
                settings.method == SmcMethod::Ibis,
            );
            let frame = Frame::new(&blocks, |k| target.parameter(Progress::PARAMETERS + k));
            Ok((
                map(density.admit(), 0)?,
                Kernel::new(&settings.mcmc, &density, &blocks, &frame)?,
                own_moves(&density)?,
            ))
        })?;
        model.derive(|target| {
            let point = target.constrain(&Site::own(dimension).free);
            let log_prior = target.log_prior(&point.values) + point.log_jacobian;
            let scratch = [target.reported(&point.values), point.reach, vec![log_prior]].concat();
            Ok(Self {
                rows: data.nrows(),
                parameters: model.parameter_values(precision)?,
                mcmc: settings.mcmc.clone(),
                draw: [
                    map(density::draw(target), 0)?,
                    reduce(vec![Site::own(dimension).base])?,
                ],
                search: Search::new(dimension)?,
                node: node_pass(dimension, Vec::new())?,
                survey: Survey::new(&blocks)?,
                resample: Stage::Resample(settings.scheme.with_threshold(1.0)?),
                gauge: Gauge::new(dimension)?,
                ferry: Ferry::new(dimension)?,
                report: map(
                    Outputs {
                        scratch,
                        ..Outputs::default()
                    },
                    0,
                )?,
                names: model.reported_names(),
                blocks,
                admit,
                kernel,
                own_moves,
            })
        })
    }

    pub fn move_names(&self) -> impl Iterator<Item = &String> {
        let blocks = self.blocks.moved.iter().map(|(name, _)| name);
        blocks.chain(self.own_moves.iter().map(|(name, _)| name))
    }

    /// About how many of a filter's steps the whole run costs each particle.
    pub fn work(&self, settings: &SmcSampler) -> usize {
        let stages = match &settings.tempering {
            Tempering::Fixed(exponents) => exponents.len(),
            _ => USUAL_STAGES,
        };
        let moves = settings.sweeps.unwrap_or(USUAL_SWEEPS) * self.move_names().count();
        [
            stages,
            moves,
            (self.rows + MOVE_IN_ROWS) / ROWS_PER_STEP,
            settings.replicate_count(),
        ]
        .into_iter()
        .fold(1, usize::saturating_mul)
    }

    pub fn report_columns(&self) -> usize {
        self.names.len() + self.blocks.dimension + 1
    }

    /// What the weighted particles run.
    pub fn cloud_stages(&self, settings: &SmcSampler) -> Vec<Vec<Stage>> {
        let single = [&self.admit, &self.resample, &self.report].map(from_ref);
        let is_adaptive = !matches!(settings.tempering, Tempering::Fixed(_));
        let ferry = self
            .ferry
            .cloud_stages()
            .into_iter()
            .filter(|_| settings.is_waste_free());
        single
            .into_iter()
            .chain([&self.draw[..], &self.node, &self.survey.stages])
            .chain(is_adaptive.then_some(from_ref(&self.search.trial)))
            .chain(ferry)
            .map(<[Stage]>::to_vec)
            .collect()
    }

    /// What the particles that move run.
    pub fn moving_stages(&self, settings: &SmcSampler) -> Vec<Vec<Stage>> {
        let gauge = self
            .gauge
            .stages()
            .into_iter()
            .filter(|_| settings.sweeps.is_none());
        let ferry = self
            .ferry
            .chain_stages()
            .into_iter()
            .filter(|_| settings.is_waste_free());
        let own = self.own_moves.iter().map(|(_, stage)| from_ref(stage));
        gauge
            .chain(ferry)
            .chain(own)
            .map(<[Stage]>::to_vec)
            .chain([self.kernel.stages(1)])
            .collect()
    }
}
