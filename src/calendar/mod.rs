//! Time as data: the forms of dates, the order of rows, and the steps that they fall on.
//!
//! It knows nothing of files. A time is an `f64`, which for a date is the days since 1970-01-01.

mod clock;
mod date;
mod grid;
mod names;
mod rounding;
pub mod spread;
mod timeline;
mod times;

pub use date::is_date;
pub use grid::{Grid, Spacing};
pub use names::{Role, unit_named};
pub use timeline::{Objection, Timeline, TimelineOptions};
pub use times::{Style, Times};
