//! What comes after a fit, against Kalman filters on a grid of parameters.

mod checks;
mod grid;
mod mixing;
mod saved;
mod scenarios;
mod update;
