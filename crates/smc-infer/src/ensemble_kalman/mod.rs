//! The ensemble Kalman filter with perturbed observations (Burgers, van Leeuwen and Evensen, 1998). The backend
//! moves the members, and the host updates them in f64.

mod analysis;
mod run;
