//! A fit's settings, which are the command's options too.

use serde::{Deserialize, Serialize};
use smc_core::backend::check_count;
use smc_core::{Error, Resampling, Result};

use super::method::FitMethod;
use crate::filter::{FilterMethod, FilterSettings};
#[cfg(feature = "clap")]
use crate::options::{count, fraction};

/// The most iterations, and the most chains or parameter particles.
const MAX_ITERATIONS: usize = 1 << 24;
const MAX_MEMBERS: usize = 1 << 22;

/// All that the methods of a [`Fitter`](crate::Fitter) set, but for its checkpoint and its closure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FitSettings {
    /// pmmh; gibbs; smc2, which gives the evidence; or if2, for maximum likelihood
    #[cfg_attr(feature = "clap", arg(long, default_value_t))]
    pub method: FitMethod,
    /// The filter inside pmmh or smc2, or that judges if2's searches: kalman, rao-blackwell, bootstrap,
    /// guided, auxiliary or, but for smc2, twisted (default: auto, which the model's structure decides)
    #[cfg_attr(feature = "clap", arg(long))]
    pub filter: Option<FilterMethod>,
    /// Particles in each filter; smc2 starts from it (default: chosen by pmmh, 32 for gibbs, 128 for
    /// smc2, 2048 for if2)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = count))]
    pub particles: Option<usize>,
    /// Values of the parameters that smc2 carries (default: 2048)
    #[cfg_attr(feature = "clap", arg(long, value_name = "M", value_parser = count))]
    pub parameter_particles: Option<usize>,
    /// Chains, or if2's searches (default: 4, or 8 for if2)
    #[cfg_attr(feature = "clap", arg(long, value_name = "C", value_parser = count))]
    pub chains: Option<usize>,
    /// Draws kept from each chain, or if2's passes (default: 2500 for pmmh, 10000 for gibbs, 100 for if2)
    #[cfg_attr(feature = "clap", arg(long, value_name = "K", value_parser = count))]
    pub iterations: Option<usize>,
    /// Rounds of if2's passes; each later one starts from the best quarter of the searches (default: 1)
    #[cfg_attr(feature = "clap", arg(long, value_name = "R", value_parser = count))]
    pub rounds: Option<usize>,
    /// Iterations before the kept ones, in which the chains adapt (default: 750)
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub warmup: Option<usize>,
    /// Fixes the random numbers (default: a fresh one, which is reported)
    #[cfg_attr(feature = "clap", arg(long, value_name = "S"))]
    pub seed: Option<u64>,
    /// The filters' scheme, as for a filter (default: systematic)
    #[cfg_attr(feature = "clap", arg(long = "resample", value_name = "SCHEME"))]
    pub resampling: Option<Resampling>,
    /// The filters resample when ESS < F × N (default: 0.5)
    #[cfg_attr(feature = "clap", arg(long, value_name = "F", value_parser = fraction))]
    pub ess_threshold: Option<f64>,
}

impl FitSettings {
    pub(super) fn check(&self, has_update: bool) -> Result<()> {
        use FitMethod::*;
        let uses: [(_, _, &[_]); 8] = [
            (
                "choice of filter",
                self.filter.is_some_and(|filter| {
                    ![FilterMethod::Auto, FilterMethod::Bootstrap].contains(&filter)
                }),
                &[Pmmh, Smc2, If2],
            ),
            (
                "parameter particles",
                self.parameter_particles.is_some(),
                &[Smc2],
            ),
            ("chains", self.chains.is_some(), &[Pmmh, Gibbs, If2]),
            ("iterations", self.iterations.is_some(), &[Pmmh, Gibbs, If2]),
            ("rounds", self.rounds.is_some(), &[If2]),
            ("warm-up", self.warmup.is_some(), &[Pmmh, Gibbs]),
            (
                "resampling settings",
                self.resampling.is_some() || self.ess_threshold.is_some(),
                &[Pmmh, Smc2, If2],
            ),
            ("update of the parameters", has_update, &[Gibbs]),
        ];
        let is_unused = |(_, is_given, methods): &&(_, bool, &[_])| {
            *is_given && !methods.contains(&self.method)
        };
        if let Some((name, ..)) = uses.iter().find(is_unused) {
            return Err(Error::setting(
                "settings",
                format!("{} takes no {name}", self.method),
            ));
        }
        if (self.method, self.filter) == (Smc2, Some(FilterMethod::Twisted)) {
            let reason =
                "the twisted filter looks ahead to all the data, but smc2 takes a row at a time";
            return Err(Error::setting("filter", reason));
        }
        check_count("number of chains", self.chains.unwrap_or(1), 1, MAX_MEMBERS)?;
        check_count(
            "number of parameter particles",
            self.parameter_particles.unwrap_or(2),
            2,
            MAX_MEMBERS,
        )?;
        check_count(
            "number of iterations",
            self.iteration_count(),
            1,
            MAX_ITERATIONS,
        )?;
        let most_rounds = MAX_ITERATIONS / self.iteration_count();
        check_count("number of rounds", self.round_count(), 1, most_rounds)?;
        check_count(
            "number of warm-up iterations",
            self.warmup_count(),
            0,
            MAX_ITERATIONS,
        )?;
        Ok(())
    }

    /// Of the filter that the method starts with.
    pub(super) fn first_filter(&self) -> FilterSettings {
        let usual = FilterSettings::default();
        FilterSettings {
            method: Some(match self.method {
                FitMethod::Gibbs => FilterMethod::Bootstrap,
                _ => self.filter.unwrap_or_default(),
            }),
            particles: Some(self.particles.unwrap_or(match self.method {
                FitMethod::Gibbs => 32,
                FitMethod::If2 => 2048,
                _ => 128,
            })),
            resampling: self.resampling.unwrap_or(usual.resampling),
            ess_threshold: self.ess_threshold.unwrap_or(usual.ess_threshold),
            ..usual
        }
    }

    /// With each default that a checkpoint compares filled in.
    pub(super) fn resolved(&self) -> Self {
        let (filter, is_smc2) = (self.first_filter(), self.method == FitMethod::Smc2);
        let has_warmup = matches!(self.method, FitMethod::Pmmh | FitMethod::Gibbs);
        Self {
            filter: filter.method,
            particles: self
                .particles
                .or((self.method != FitMethod::Pmmh).then_some(filter.particle_count())),
            parameter_particles: is_smc2.then(|| self.member_count()),
            chains: (!is_smc2).then(|| self.member_count()),
            iterations: (!is_smc2).then(|| self.iteration_count()),
            rounds: self.rounds.filter(|&rounds| rounds > 1),
            warmup: has_warmup.then(|| self.warmup_count()),
            resampling: Some(filter.resampling),
            ess_threshold: Some(filter.ess_threshold),
            ..*self
        }
    }

    /// How many filters run side by side.
    pub(super) fn member_count(&self) -> usize {
        match self.method {
            FitMethod::Smc2 => self.parameter_particles.unwrap_or(2048),
            FitMethod::If2 => self.chains.unwrap_or(8),
            _ => self.chains.unwrap_or(4),
        }
    }

    pub(super) fn iteration_count(&self) -> usize {
        self.iterations.unwrap_or(match self.method {
            FitMethod::Pmmh => 2500,
            FitMethod::Gibbs => 10_000,
            FitMethod::If2 => 100,
            // About the passes over the data that its moves come to.
            FitMethod::Smc2 => 30,
        })
    }

    pub(super) fn round_count(&self) -> usize {
        self.rounds.unwrap_or(1)
    }

    pub(super) fn warmup_count(&self) -> usize {
        self.warmup.unwrap_or(750)
    }
}
