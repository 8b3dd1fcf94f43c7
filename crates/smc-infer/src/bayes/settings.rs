//! An SMC sampler's settings, which are the command's options too.

use serde::{Deserialize, Serialize};
use smc_core::backend::{MAX_PARTICLES, check_count};
use smc_core::{Error, Precision, Resampling, Result};

use super::method::{McmcMove, SmcMethod, Tempering};
#[cfg(feature = "clap")]
use crate::options::{count, fraction};

const MAX_REPLICATES: usize = 1 << 12;
/// The most states that a chain keeps, and the most sweeps between them.
const MAX_CHAIN: usize = 1 << 15;

const DEFAULT_CHAIN_LENGTH: usize = 16;
const MAX_TARGET_ESS: usize = 1 << 22;
const LEAST_TARGET_ERROR: f64 = 1e-3;

/// All that the methods of an [`SmcSampler`](crate::SmcSampler) set, but for its checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SamplerSettings {
    /// waste-free, tempering or ibis
    #[cfg_attr(feature = "clap", arg(long, default_value_t))]
    pub method: SmcMethod,
    /// How the exponents are chosen
    #[cfg_attr(feature = "clap", arg(skip))]
    pub tempering: Tempering,
    /// auto, random-walk, independent, mala or hmc
    #[cfg_attr(
        feature = "clap",
        arg(long = "move", value_name = "MOVE", default_value_t)
    )]
    pub mcmc: McmcMove,
    /// The effective sample size to reach for every unknown (default: 2000)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = count))]
    pub target_ess: Option<usize>,
    /// The standard error to reach for the log evidence (default: 0.1)
    #[cfg_attr(feature = "clap", arg(long, value_name = "SE"))]
    pub target_evidence_se: Option<f64>,
    /// The whole population of each replicate (default: as those targets need; 4096 unless waste-free)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = count))]
    pub particles: Option<usize>,
    /// Pools this many independent runs (default: 8, or 1 for waste-free with --particles)
    #[cfg_attr(feature = "clap", arg(long, value_name = "R", value_parser = count))]
    pub replicates: Option<usize>,
    /// The states that waste-free SMC keeps of each chain
    #[cfg_attr(feature = "clap", arg(skip))]
    pub chain_length: Option<usize>,
    /// Fixes the sweeps of the moves in each stage
    #[cfg_attr(feature = "clap", arg(skip))]
    pub sweeps: Option<usize>,
    /// Fixes the random numbers (default: a fresh one, which is reported)
    #[cfg_attr(feature = "clap", arg(long, value_name = "S"))]
    pub seed: Option<u64>,
    /// multinomial, stratified, systematic, residual, residual-stratified or residual-systematic
    #[cfg_attr(
        feature = "clap",
        arg(long = "resample", value_name = "SCHEME", default_value_t)
    )]
    pub resampling: Resampling,
    /// Where resampling is optional, it happens when ESS < F × N
    #[cfg_attr(feature = "clap", arg(long, value_name = "F", value_parser = fraction, default_value_t = 0.5))]
    pub ess_threshold: f64,
}

impl Default for SamplerSettings {
    fn default() -> Self {
        Self {
            method: SmcMethod::default(),
            tempering: Tempering::default(),
            mcmc: McmcMove::default(),
            particles: None,
            replicates: None,
            chain_length: None,
            target_ess: None,
            target_evidence_se: None,
            sweeps: None,
            seed: None,
            resampling: Resampling::default(),
            ess_threshold: 0.5,
        }
    }
}

impl SamplerSettings {
    pub(super) fn is_waste_free(&self) -> bool {
        self.method == SmcMethod::WasteFree
    }

    pub(super) fn particle_count(&self) -> usize {
        self.particles.unwrap_or(if self.is_waste_free() {
            1 << 16
        } else {
            1 << 12
        })
    }

    pub(super) fn replicate_count(&self) -> usize {
        self.replicates
            .unwrap_or(if self.is_waste_free() { 1 } else { 8 })
    }

    /// Whether it chooses its size to reach the targets.
    pub(super) fn sizes_itself(&self) -> bool {
        let has_size = self.particles.or(self.replicates).or(self.sweeps).is_some();
        self.is_waste_free() && !has_size && !matches!(self.tempering, Tempering::Fixed(_))
    }

    /// The moves to choose among. Fixed sweeps leave no trials to choose by.
    pub(super) fn moves(&self) -> Vec<McmcMove> {
        match (&self.mcmc, self.sweeps) {
            (McmcMove::Auto, None) => {
                vec![McmcMove::Independent, McmcMove::RandomWalk, McmcMove::Hmc]
            }
            (McmcMove::Auto, Some(_)) => vec![McmcMove::RandomWalk],
            (named, _) => vec![named.clone()],
        }
    }

    fn check_targets(&self) -> Result<()> {
        check_count(
            "target ESS",
            self.target_ess.unwrap_or(1),
            1,
            MAX_TARGET_ESS,
        )?;
        let reason = match self.target_evidence_se {
            Some(error) if !(LEAST_TARGET_ERROR..).contains(&error) => format!("a standard error must be at least {LEAST_TARGET_ERROR}, but is {error}"),
            error if (error.is_some() || self.target_ess.is_some()) && !self.sizes_itself() => {
                "only waste-free SMC that is given no particles, replicates, sweeps or exponents can aim for one".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Error::setting("target", reason))
    }

    /// P, in waste-free SMC.
    pub(super) fn chain_states(&self) -> usize {
        self.chain_length.unwrap_or(DEFAULT_CHAIN_LENGTH)
    }

    /// M, in waste-free SMC.
    pub(super) fn chain_count(&self) -> usize {
        self.particle_count().div_ceil(self.chain_states())
    }

    pub(super) fn check(&self, precision: Precision) -> Result<()> {
        check_count(
            "number of particles",
            self.particle_count(),
            1,
            MAX_PARTICLES,
        )?;
        check_count(
            "number of replicates",
            self.replicate_count(),
            1,
            MAX_REPLICATES,
        )?;
        check_count("chain length", self.chain_states(), 1, MAX_CHAIN)?;
        self.check_targets()?;
        check_count("number of sweeps", self.sweeps.unwrap_or(1), 1, MAX_CHAIN)?;
        self.resampling.with_threshold(self.ess_threshold)?;
        self.tempering.check()?;
        if self.method == SmcMethod::Ibis && matches!(self.tempering, Tempering::Fixed(_)) {
            return Err(Error::setting(
                "tempering",
                "IBIS chooses its own exponents for each batch of rows",
            ));
        }
        // Programs hold a particle's position as a number.
        if self.is_waste_free() && self.particle_count() as f64 > 2.0 / precision.epsilon() {
            return Err(Error::setting(
                "number of particles",
                "waste-free SMC takes at most 2^24 in f32; use f64",
            ));
        }
        Ok(())
    }
}
