//! The options that describe a particle filter, for each command that runs one.

use std::num::NonZeroUsize;

use smc::{FilterMethod, ParticleFilter, Resampling, StateSpaceModel};

const DEFAULT_PARTICLES: NonZeroUsize =
    NonZeroUsize::new(ParticleFilter::DEFAULT_PARTICLES).unwrap();

#[derive(clap::Args)]
pub struct FilterOptions {
    /// Particles in each filter
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PARTICLES)]
    pub particles: NonZeroUsize,
    /// Fixes the random numbers [default: a fresh one, which is reported]
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// multinomial, stratified, systematic, residual, residual-stratified or residual-systematic
    #[arg(long, value_name = "SCHEME", default_value_t)]
    resample: Resampling,
    /// Resamples when ESS < F × N: always at 1, never at 0
    #[arg(long, value_name = "F", default_value_t = 0.5, value_parser = fraction)]
    ess_threshold: f64,
}

/// How a filter moves its particles, and what it records.
#[derive(clap::Args)]
pub struct MethodOptions {
    /// bootstrap; guided or auxiliary, for a model with a proposal or look-ahead; or twisted, which
    /// looks ahead to all the data for a far steadier likelihood [default: bootstrap, or guided for
    /// local-level on precise data]
    #[arg(long)]
    method: Option<FilterMethod>,
    /// moments, for each state's mean and sd at each step; or none, for the likelihood alone
    #[arg(long, value_enum, hide_possible_values = true, default_value_t = Monitors::Moments)]
    monitors: Monitors,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Monitors {
    Moments,
    None,
}

/// What makes the estimates fuller.
#[derive(clap::Args)]
pub struct DetailOptions {
    /// Runs this many independent filters, which gives standard errors
    #[arg(long, value_name = "R")]
    pub replicates: Option<NonZeroUsize>,
    /// Adds each step's quantiles at these probabilities
    #[arg(long, value_name = "P,..", value_delimiter = ',', value_parser = fraction)]
    pub quantiles: Vec<f64>,
}

impl FilterOptions {
    pub fn filter(&self, model: &StateSpaceModel) -> ParticleFilter {
        let filter = ParticleFilter::new(model)
            .particles(self.particles.get())
            .resampling(self.resample)
            .ess_threshold(self.ess_threshold);
        given(filter, self.seed, ParticleFilter::seed)
    }
}

impl MethodOptions {
    pub fn apply(&self, filter: ParticleFilter) -> ParticleFilter {
        given(filter, self.method, ParticleFilter::method)
            .moments(self.monitors == Monitors::Moments)
    }
}

impl DetailOptions {
    pub fn apply(&self, filter: ParticleFilter) -> ParticleFilter {
        let replicates = self.replicates.map_or(1, NonZeroUsize::get);
        filter.replicates(replicates).quantiles(&self.quantiles)
    }
}

/// Sets an option on a builder, if it was given.
pub fn given<B, T>(builder: B, value: Option<T>, set: fn(B, T) -> B) -> B {
    value.into_iter().fold(builder, set)
}

pub fn fraction(text: &str) -> Result<f64, &'static str> {
    let value = text
        .parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value));
    value.ok_or("it must be a number from 0 to 1")
}
