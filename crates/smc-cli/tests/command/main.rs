//! The `smc` binary, run as its users run it.

mod check;
mod checkpoint;
mod defaults;
mod devices;
mod drivers;
mod epidemics;
mod files;
mod filter;
mod fit;
mod launchers;
mod limits;
mod mocks;
mod ordinary_files;
mod own_model;
mod pictures;
mod profile;
mod ranks;
mod ready_made;
mod resume;
mod sample;
mod signals;
mod simulate;
mod smooth;
mod support;
