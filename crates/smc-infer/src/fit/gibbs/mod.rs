//! Particle Gibbs with ancestor sampling (Lindsten, Jordan and Schön, 2014).

mod conditional;
mod sampler;
mod times;
mod update;

pub(super) use sampler::Gibbs;
