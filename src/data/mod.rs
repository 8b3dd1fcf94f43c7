//! Reads a model's data from a text file, as people save it. It needs the feature `csv`.
//!
//! ```
//! use smc::data::Reader;
//! use smc::prelude::*;
//!
//! let model = models::local_level()?;
//! let file = "The Nile\n\nYear;Flow\n1874;1210\n1873;963\n1871;1120,5\n";
//! let data = Reader::from_stream("nile.csv", file.as_bytes()).read_for(&model)?;
//! assert_eq!((data.values()[[0, 0]], data.label(1)), (1120.5, Some("1872")));
//! let run = ParticleFilter::new(&model).run(&Engine::cpu(), &data)?;
//! # Ok::<(), smc::Error>(())
//! ```
//!
//! A file that could be read in two ways is an [`Error::Data`](crate::Error::Data), which names
//! the line, the column and the cause. The manual's `docs/reference/data.md` has the rules and the limits.

// Bytes become text, and text a sheet of cells.
mod records;
mod sheet;
mod text;
// Cells become a frame of typed columns.
pub(crate) mod cell;
pub(crate) mod frame;
mod future;
mod number;
mod rows;
// Typed columns become a series.
pub(crate) mod columns;
mod coupling;
mod covariate_table;
mod dataset;
mod factors;
mod panel;
mod parameters;
mod search_box;
pub(crate) mod series;
mod time;
mod units;

pub(crate) mod reader;
#[cfg(test)]
mod tests;
mod warning;

pub use dataset::Dataset;
pub use number::DecimalMark;
pub use panel::{PanelData, PanelReader};
pub use parameters::ParameterValues;
pub use reader::{Model, Reader};
pub use search_box::SearchBox;
pub use smc_core::DataProblem;
pub use warning::DataWarning;
