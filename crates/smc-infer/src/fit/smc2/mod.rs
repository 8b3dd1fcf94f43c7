//! SMC² (Chopin, Jacob and Papaspiliopoulos, 2013).

mod evidence;
mod filters;
mod moves;
mod particles;
mod sampler;

pub(super) use sampler::Smc2;
