//! Every program of a sampler, cut for one model and one table of data.

use std::slice::from_ref;

use ndarray::ArrayView2;
use smc_core::backend::Stage;
use smc_core::{Error, Precision, Result};
use smc_engine::summary::reduce;
use smc_engine::{Input, Inputs, PerFilter, PerRow, Values};
use smc_model::derive::Outputs;

use super::blocks::{Blocks, LARGEST_CLUSTERED};
use super::builder::SmcSampler;
use super::chains::ChainPrograms;
use super::cloud::map;
use super::covariance::{CovarianceInputs, ProposalCovariance, covariance_stage};
use super::density::{self, Density, SamplerParticle, TemperatureInputs};
use super::diagnostics::Diagnostics;
use super::exponent::ExponentTrial;
use super::fitted_t::FittedT;
use super::method::{McmcMove, SmcMethod, Tempering};
use super::mixing::MixingDiagnostic;
use super::moves::{MoveKernel, model_moves};
use super::path::NodePass;
use super::reference::{ReferenceInputs, Start};
use super::sites::{Rescaling, SiteInputs, Sites};

use super::settings::SamplerSettings;

const USUAL_STAGES: usize = 15;
const USUAL_SWEEPS: usize = 4;
/// What a move costs besides the likelihood, and what a filter's step does, counted in rows.
const MOVE_IN_ROWS: usize = 20;
const ROWS_PER_STEP: usize = 2;

pub(super) struct SamplerPrograms {
    pub rows: usize,
    /// Whether a later attempt will check this one, so that its moves may give up early.
    pub is_exploring: bool,
    /// Whether its exponent may also run ahead of its weights, which leaves it no evidence.
    pub hurries: bool,
    /// Of the programs that read the model.
    pub inputs: Inputs,
    /// With the model's parameters and any reference filled in.
    parameters: Values<PerFilter>,
    pub sites: SiteInputs,
    /// They change from stage to stage only if there is no reference.
    pub first_sites: Sites,
    pub has_reference: bool,
    pub rescaling: Option<Rescaling>,
    pub temperature: TemperatureInputs,
    pub covariance: CovarianceInputs,
    pub step_sizes: Input<PerRow>,
    pub coordinate_names: Vec<String>,
    /// The covariance of the moves, if they follow a reference and not the particles.
    pub fixed_covariance: Option<ProposalCovariance>,
    pub blocks: Blocks,
    /// Draws the start, and takes the moments of its log-density.
    pub draw: [Stage; 2],
    pub admit: Stage,
    pub trial: ExponentTrial,
    pub node: NodePass,
    pub take_covariance: Stage,
    pub resample: Stage,
    /// One, or those that [`McmcMove::Auto`] chooses among. Each moves every block in turn.
    pub kernels: Vec<(McmcMove, MoveKernel)>,
    pub model_moves: Vec<(String, Stage)>,
    pub mixing: MixingDiagnostic,
    pub chains: ChainPrograms,
    /// Leaves the reported values in scratch columns.
    pub report: Stage,
    pub diagnose: Stage,
    pub names: Vec<String>,
}

impl SamplerPrograms {
    pub fn new(
        sampler: &SmcSampler,
        data: ArrayView2<f64>,
        precision: Precision,
        start: Start,
    ) -> Result<Self> {
        let (model, settings, reference) = (&sampler.model, &sampler.settings, start.reference());
        let blocks = Blocks::new(model, &settings.mcmc, start.is_attempt())?;
        let (dimension, mut inputs) = (
            blocks.dimension,
            Inputs::after(model.parameters().len(), 0, 0),
        );
        let temperature = TemperatureInputs::declare(&mut inputs);
        let covariance = CovarianceInputs::declare(&mut inputs, &blocks);
        let reference_inputs =
            reference.map(|reference| ReferenceInputs::declare(&mut inputs, &blocks, reference));
        let fixed_covariance = reference
            .filter(|reference| !reference.is_survey)
            .map(|reference| reference.components[0].1.clone());
        let effects =
            model.derive(|target| Ok(target.effect_count() * usize::from(start.is_attempt())))?;
        let [sites, next_sites] = [(); 2].map(|()| SiteInputs::declare(&mut inputs, effects));
        let step_sizes = inputs.series("step sizes", dimension);
        let mut parameters = next_sites.fill(inputs.parameter_values(1), &Sites::vague(effects))?;
        parameters.set(parameters.model(), &model.parameter_values(precision)?)?;
        if let Some((inputs, reference)) = reference_inputs.as_ref().zip(reference) {
            parameters = inputs.fill(parameters, reference)?;
        }
        let cut = Cut {
            sampler,
            data: data.view(),
            blocks: &blocks,
            temperature,
            covariance,
            sites,
            is_attempt: start.is_attempt(),
            reference: reference_inputs.as_ref(),
        };
        let (admit, model_moves) =
            cut.with_data(|density, _| Ok((map(density.admit(), 0)?, model_moves(density)?)))?;
        let mut kernels = Vec::new();
        for mcmc in settings.moves() {
            match cut.with_data(|density, fitted| {
                MoveKernel::new(
                    &mcmc,
                    density,
                    &blocks,
                    fitted,
                    fixed_covariance.is_some(),
                    step_sizes,
                )
            }) {
                // The gradient of a very large model may not fit in a program.
                Err(Error::Model(_)) if mcmc == McmcMove::Hmc && !kernels.is_empty() => {}
                kernel => kernels.push((mcmc, kernel?)),
            }
        }
        model.derive(|target| {
            let particle = SamplerParticle::current(dimension);
            let point = target.constrain(&particle.free, &sites.traced());
            let (scratch, is_exploring) = (
                target.reported(&point.values),
                start.is_attempt() && fixed_covariance.is_none(),
            );
            let start = match &reference_inputs {
                Some(reference) => density::draw_from(reference, &blocks),
                None => density::draw(target, &sites.traced(), start.is_attempt()),
            };
            Ok(Self {
                rows: data.nrows(),
                is_exploring,
                hurries: is_exploring && dimension > LARGEST_CLUSTERED,
                sites,
                first_sites: reference.map_or_else(
                    || Sites::vague(effects),
                    |reference| reference.sites.clone(),
                ),
                has_reference: reference.is_some(),
                rescaling: Rescaling::new(target, dimension, [sites, next_sites])?,
                diagnose: Diagnostics::stage(&point, particle.likelihood)?,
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
                fixed_covariance,
                draw: [
                    map(start, 0)?,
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
                kernels,
                model_moves,
            })
        })
    }

    /// The parameters of particles whose coordinates are those of these `sites`.
    pub fn parameters_at(&self, sites: &Sites) -> Result<Values<PerFilter>> {
        self.sites.fill(self.parameters.clone(), sites)
    }

    /// Of each kernel's blocks in turn, and then of the model's own moves.
    pub fn move_names(&self) -> impl Iterator<Item = String> {
        let of_kernel = |(mcmc, _): &(McmcMove, _)| {
            let name = |(block, _): &(String, _)| {
                if block.is_empty() {
                    mcmc.to_string()
                } else {
                    block.clone()
                }
            };
            Vec::from_iter(self.blocks.moved.iter().map(name))
        };
        self.kernels
            .iter()
            .flat_map(of_kernel)
            .chain(self.model_moves.iter().map(|(name, _)| name.clone()))
    }

    /// The scratch columns that the moves need.
    pub fn moving_scratch(&self) -> usize {
        let each = self
            .kernels
            .iter()
            .map(|(_, kernel)| kernel.scratch(self.blocks.dimension));
        each.chain(self.rescaling.iter().map(Rescaling::scratch))
            .max()
            .unwrap_or(0)
    }

    /// About how many of a filter's steps the whole run costs each particle.
    pub fn work(&self, settings: &SamplerSettings) -> usize {
        let stages = match &settings.tempering {
            Tempering::Fixed(exponents) => exponents.len(),
            _ => USUAL_STAGES,
        };
        let moves = settings.sweeps.unwrap_or(USUAL_SWEEPS)
            * (self.blocks.moved.len() + self.model_moves.len());
        [
            stages,
            moves,
            (self.rows + MOVE_IN_ROWS) / ROWS_PER_STEP,
            settings.replicate_count(),
        ]
        .into_iter()
        .fold(1, usize::saturating_mul)
    }

    /// What the weighted particles run.
    pub fn cloud_stages(&self, settings: &SamplerSettings) -> Vec<Vec<Stage>> {
        let single = [&self.admit, &self.resample, &self.report, &self.diagnose].map(from_ref);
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
            .chain(
                self.rescaling
                    .iter()
                    .map(|rescaling| from_ref(&rescaling.rescale)),
            )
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
            .chain(
                self.rescaling
                    .iter()
                    .map(|rescaling| from_ref(&rescaling.show)),
            )
            .map(<[Stage]>::to_vec)
            .chain(self.kernels.iter().map(|(_, kernel)| kernel.stages(1)))
            .collect()
    }
}

/// A program carries every table of its graph, so those that read the data are cut apart from the rest.
pub(super) struct Cut<'a> {
    pub sampler: &'a SmcSampler,
    pub data: ArrayView2<'a, f64>,
    pub blocks: &'a Blocks,
    pub temperature: TemperatureInputs,
    pub covariance: CovarianceInputs,
    pub sites: SiteInputs,
    pub is_attempt: bool,
    pub reference: Option<&'a ReferenceInputs>,
}

impl Cut<'_> {
    pub fn with_data<T>(&self, work: impl FnOnce(&Density, &FittedT) -> Result<T>) -> Result<T> {
        self.sampler.model.derive(|target| {
            let density = Density {
                rows: target.store(self.data),
                has_batches: self.sampler.settings.method == SmcMethod::Ibis,
                target,
                dimension: self.blocks.dimension,
                temperature: self.temperature,
                blocks: self.blocks,
                reference: self.reference,
                sites: self.sites.traced(),
                is_attempt: self.is_attempt,
            };
            work(&density, &self.covariance.fitted(self.blocks))
        })
    }
}
