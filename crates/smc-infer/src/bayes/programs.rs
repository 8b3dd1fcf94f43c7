//! Every program of a sampler, cut for one model and one table of data.

use std::slice::from_ref;

use ndarray::ArrayView2;
use smc_core::backend::Stage;
use smc_core::{Precision, Result};
use smc_engine::summary::reduce;
use smc_engine::{Input, Inputs, PerFilter, PerRow, Values};
use smc_model::derive::Outputs;

use super::blocks::Blocks;
use super::builder::SmcSampler;
use super::chains::ChainPrograms;
use super::cloud::map;
use super::covariance::{CovarianceInputs, covariance_stage};
use super::density::{self, Density, SamplerParticle, TemperatureInputs};
use super::exponent::ExponentTrial;
use super::method::{McmcMove, SmcMethod, Tempering};
use super::mixing::MixingDiagnostic;
use super::moves::{MoveKernel, model_moves};
use super::path::NodePass;
use super::settings::SamplerSettings;

const USUAL_STAGES: usize = 15;
const USUAL_SWEEPS: usize = 4;
/// What a move costs besides the likelihood, and what a filter's step does, counted in rows.
const MOVE_IN_ROWS: usize = 20;
const ROWS_PER_STEP: usize = 2;

pub(super) struct SamplerPrograms {
    pub rows: usize,
    /// Of the programs that read the model.
    pub inputs: Inputs,
    /// With the model's parameters alone filled in.
    pub parameters: Values<PerFilter>,
    pub temperature: TemperatureInputs,
    pub covariance: CovarianceInputs,
    pub step_sizes: Input<PerRow>,
    pub coordinate_names: Vec<String>,
    pub mcmc: McmcMove,
    pub blocks: Blocks,
    /// Draws from the prior, and takes the moments of its log-density.
    pub draw: [Stage; 2],
    pub admit: Stage,
    pub trial: ExponentTrial,
    pub node: NodePass,
    pub take_covariance: Stage,
    pub resample: Stage,
    pub kernel: MoveKernel,
    pub model_moves: Vec<(String, Stage)>,
    pub mixing: MixingDiagnostic,
    pub chains: ChainPrograms,
    /// Leaves in scratch columns the reported values, each coordinate's reach, and the log prior.
    pub report: Stage,
    pub names: Vec<String>,
}

impl SamplerPrograms {
    pub fn new(sampler: &SmcSampler, data: ArrayView2<f64>, precision: Precision) -> Result<Self> {
        let (model, settings) = (&sampler.model, &sampler.settings);
        let blocks = Blocks::new(model, &settings.mcmc)?;
        let (dimension, mut inputs) = (
            blocks.dimension,
            Inputs::after(model.parameters().len(), 0, 0),
        );
        let temperature = TemperatureInputs::declare(&mut inputs);
        let covariance = CovarianceInputs::declare(&mut inputs, &blocks);
        let step_sizes = inputs.series("step sizes", dimension);
        let mut parameters = inputs.parameter_values(1);
        parameters.set(parameters.model(), &model.parameter_values(precision)?)?;
        // A program carries every table of its graph, so the programs that need no data are cut apart.
        let (admit, kernel, model_moves) = model.derive(|target| {
            let density = Density {
                rows: target.store(data),
                has_batches: settings.method == SmcMethod::Ibis,
                target,
                dimension,
                temperature,
            };
            Ok((
                map(density.admit(), 0)?,
                MoveKernel::new(&settings.mcmc, &density, &blocks, covariance, step_sizes)?,
                model_moves(&density)?,
            ))
        })?;
        model.derive(|target| {
            let point = target.constrain(&SamplerParticle::current(dimension).free);
            let log_prior = target.log_prior(&point.values) + point.log_jacobian;
            let scratch = [target.reported(&point.values), point.reach, vec![log_prior]].concat();
            Ok(Self {
                rows: data.nrows(),
                inputs,
                parameters,
                temperature,
                covariance,
                step_sizes,
                coordinate_names: model
                    .coordinate_names()
                    .into_iter()
                    .map(String::from)
                    .collect(),
                mcmc: settings.mcmc.clone(),
                draw: [
                    map(density::draw(target), 0)?,
                    reduce(vec![SamplerParticle::current(dimension).base])?,
                ],
                trial: ExponentTrial::new(dimension)?,
                node: NodePass::new(dimension)?,
                take_covariance: covariance_stage(&blocks),
                resample: Stage::Resample(settings.resampling.with_threshold(1.0)?),
                mixing: MixingDiagnostic::new(dimension)?,
                chains: ChainPrograms::new(dimension)?,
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
                model_moves,
            })
        })
    }

    pub fn move_names(&self) -> impl Iterator<Item = &String> {
        let blocks = self.blocks.moved.iter().map(|(name, _)| name);
        blocks.chain(self.model_moves.iter().map(|(name, _)| name))
    }

    /// About how many of a filter's steps the whole run costs each particle.
    pub fn work(&self, settings: &SamplerSettings) -> usize {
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
    pub fn cloud_stages(&self, settings: &SamplerSettings) -> Vec<Vec<Stage>> {
        let single = [&self.admit, &self.resample, &self.report].map(from_ref);
        let is_adaptive = !matches!(settings.tempering, Tempering::Fixed(_));
        let chains = self
            .chains
            .cloud_stages()
            .into_iter()
            .filter(|_| settings.is_waste_free());
        single
            .into_iter()
            .chain([
                &self.draw[..],
                &self.node.stages,
                from_ref(&self.take_covariance),
            ])
            .chain(self.trial.stages().into_iter().filter(|_| is_adaptive))
            .chain(chains)
            .map(<[Stage]>::to_vec)
            .collect()
    }

    /// What the particles that move run.
    pub fn moving_stages(&self, settings: &SamplerSettings) -> Vec<Vec<Stage>> {
        let mixing = self
            .mixing
            .stages()
            .into_iter()
            .filter(|_| settings.sweeps.is_none());
        let chains = self
            .chains
            .chain_stages()
            .into_iter()
            .filter(|_| settings.is_waste_free());
        let of_model = self.model_moves.iter().map(|(_, stage)| from_ref(stage));
        mixing
            .chain(chains)
            .chain(of_model)
            .map(<[Stage]>::to_vec)
            .chain([self.kernel.stages(1)])
            .collect()
    }
}
