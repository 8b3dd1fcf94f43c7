//! The distributions, one to a file.

pub(crate) mod family;
mod normal;

pub use family::Distribution;
pub use normal::Normal;
