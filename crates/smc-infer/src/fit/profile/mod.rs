//! The profile likelihood of one parameter, and its 95% interval.
//!
//! After the search for the maximum come *waves* of searches that hold the parameter, each wave one batch.
//! The first waves scout for the range, and the next covers it with a grid.

mod adjusted;
mod grid;
mod interval;
mod outline;
mod result;
mod run;
mod smoother;
mod waves;

pub use result::{IntervalEnd, Profile, ProfilePoint};
