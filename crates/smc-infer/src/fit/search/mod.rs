//! Searches for the maximum likelihood, and what their ends show.

mod bfgs;
mod bounds;
mod if2;
mod maximisation;
mod optimiser;
mod perturbation;
mod plateaus;
mod ridges;
mod schedule;
mod searches;
pub(super) mod surface;
mod swarms;
mod verdict;

pub(super) use maximisation::{Maximisation, begin, first_searches, resume};
pub(super) use searches::{Plan, SearchEnd, Searches};
pub(super) use verdict::verdict;
