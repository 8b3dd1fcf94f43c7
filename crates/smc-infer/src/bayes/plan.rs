//! Every program of a sampler, cut for one model and one table of data.

use std::slice::from_ref;

use ndarray::ArrayView2;
use smc_core::backend::Stage;
use smc_core::{Precision, Result};
use smc_model::derive::Outputs;

use super::blocks::{Blocks, Frame};
use super::chains::Ferry;
use super::density::{self, Density, Progress, Site};
use super::exponent::Bridge;
use super::mixer::Gauge;
use super::moves::{Kernel, own_moves};
use super::spread::Survey;
use super::swarm::map;
use super::{McmcMove, SmcMethod, SmcSampler};

pub(super) struct Plan {
    pub rows: usize,
    /// The model's.
    pub parameters: Vec<f64>,
    pub mcmc: McmcMove,
    pub blocks: Blocks,
    pub draw: Stage,
    pub admit: Stage,
    pub bridge: Bridge,
    pub survey: Survey,
    pub resample: Stage,
    pub kernel: Kernel,
    pub own_moves: Vec<(String, Stage)>,
    pub gauge: Gauge,
    pub ferry: Ferry,
    /// Leaves the reported values in scratch columns, and after them each coordinate's reach.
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
                Kernel::new(&settings.mcmc, &density, &frame)?,
                own_moves(&density)?,
            ))
        })?;
        model.derive(|target| {
            let point = target.constrain(&Site::own(dimension).free);
            let scratch = [target.reported(&point.values), point.reach].concat();
            Ok(Self {
                rows: data.nrows(),
                parameters: model.parameter_values(precision)?,
                mcmc: settings.mcmc.clone(),
                draw: map(density::draw(target), 0)?,
                bridge: Bridge::new(dimension)?,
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

    pub fn report_columns(&self) -> usize {
        self.names.len() + self.blocks.dimension
    }

    /// What the weighted particles run.
    pub fn cloud_stages(&self, settings: &SmcSampler) -> Vec<Vec<Stage>> {
        let single = [
            &self.draw,
            &self.admit,
            &self.survey.stage,
            &self.resample,
            &self.report,
        ]
        .map(from_ref);
        let is_adaptive = !matches!(settings.tempering, super::Tempering::Fixed(_));
        let bridge = self
            .bridge
            .stages()
            .into_iter()
            .skip(usize::from(!is_adaptive));
        let ferry = self
            .ferry
            .cloud_stages()
            .into_iter()
            .filter(|_| settings.is_waste_free());
        single
            .into_iter()
            .chain(bridge)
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
