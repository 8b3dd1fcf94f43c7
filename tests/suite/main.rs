//! Tests of the whole library on every backend.

mod angles;
mod batch;
mod bayes;
mod calibration;
mod check;
mod checkpoints;
#[path = "../../crates/smc-cl/tests/opencl/child.rs"]
mod child;
mod cloud;
mod covariate_table;
mod defaults;
mod distributions;
mod engine;
mod faulty;
mod filter;
mod fit;
mod guided;
mod hand_written;
mod kalman;
mod known_answers;
mod language;
mod large_normal;
mod online;
mod primitives;
mod progress;
mod resampling;
mod runtimes;
mod same_bits;
mod sampler;
mod smoothers;
mod split;
mod sub_steps;
mod summaries;
mod support;
mod twisted;
mod weights;
