//! The `smc` binary, run as its users run it.

mod check;
mod checkpoint;
mod devices;
mod files;
mod filter;
mod fit;
mod own_model;
mod pictures;
mod ranks;
mod sample;
mod simulate;
mod smooth;
mod support;
