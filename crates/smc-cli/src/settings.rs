//! The options that describe a particle filter, for each command that runs one.

use std::num::NonZeroUsize;

use smc::{ParticleFilter, Resampling, StateSpaceModel};

const DEFAULT_PARTICLES: NonZeroUsize =
    NonZeroUsize::new(ParticleFilter::DEFAULT_PARTICLES).unwrap();

#[derive(clap::Args)]
pub struct FilterOptions {
    /// How particles are proposed
    #[arg(long, value_enum, default_value_t = Method::Bootstrap)]
    method: Method,
    /// Particles in each filter
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PARTICLES)]
    pub particles: NonZeroUsize,
    /// Fixes the random numbers [default: a fresh one, which is reported]
    #[arg(long, value_name = "S", default_value_t = smc::fresh_seed(), hide_default_value = true)]
    pub seed: u64,
    /// multinomial, stratified, systematic, residual, residual-stratified or residual-systematic
    #[arg(long, value_name = "SCHEME", default_value_t)]
    resample: Resampling,
    /// Resamples when ESS < F × N: always at 1, never at 0
    #[arg(long, value_name = "F", default_value_t = 0.5, value_parser = fraction)]
    ess_threshold: f64,
    /// What to record at each step
    #[arg(long, value_enum, default_value_t = Monitors::Moments)]
    monitors: Monitors,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// From the model's transition
    Bootstrap,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Monitors {
    /// Each state's mean and standard deviation
    Moments,
    /// The likelihood alone
    None,
}

impl FilterOptions {
    pub fn has_moments(&self) -> bool {
        self.monitors == Monitors::Moments
    }

    pub fn filter(&self, model: &StateSpaceModel) -> ParticleFilter {
        let filter = match self.method {
            Method::Bootstrap => ParticleFilter::new(model),
        };
        filter
            .particles(self.particles.get())
            .seed(self.seed)
            .resampling(self.resample)
            .ess_threshold(self.ess_threshold)
            .moments(self.has_moments())
    }
}

pub fn fraction(text: &str) -> Result<f64, &'static str> {
    let value = text
        .parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value));
    value.ok_or("it must be a number from 0 to 1")
}
