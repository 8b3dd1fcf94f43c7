//! Reads a model's data from a CSV file, as people save it. It needs the feature `csv`.
//!
//! ```
//! use smc::data::Reader;
//! use smc::prelude::*;
//!
//! let model = models::local_level()?;
//! let file = "The Nile\n\nYear;Flow\n1871;1120,5\n1872;NA\n1873;963\n";
//! let data = Reader::from_stream("nile.csv", file.as_bytes()).read_for(&model)?;
//! assert_eq!((data.values()[[0, 0]], data.label(2)), (1120.5, Some("1873")));
//! let run = ParticleFilter::new(&model).run(&Engine::cpu(), &data)?;
//! # Ok::<(), smc::Error>(())
//! ```
//!
//! A file that could be read in two ways is an [`Error::Data`](crate::Error::Data), which names
//! the line, the column and the cause. The manual's `docs/data.md` has the rules and the limits.

mod cell;
mod columns;
mod dataset;
mod dates;
mod header;
mod number;
mod reader;
mod records;
mod rows;
mod sheet;
#[cfg(test)]
mod tests;
mod text;
mod warning;

pub use dataset::Dataset;
pub use number::DecimalMark;
pub use reader::{Model, Reader};
pub use smc_core::DataProblem;
pub use warning::DataWarning;
