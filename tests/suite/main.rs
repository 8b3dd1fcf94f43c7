//! Tests of the whole library on every backend.

mod check;
mod distributions;
mod filter;
mod hand_written;
mod known_answers;
mod resampling;
mod runtimes;
mod same_bits;
mod sampler;
mod support;
mod weights;
