//! The model language, tested by interpreting its programs for one particle.

mod arithmetic;
mod faults;
mod forms;
mod gradients;
mod inputs;
mod interpreter;
mod mistakes;
mod programs;
mod vocabulary;
