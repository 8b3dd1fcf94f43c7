//! Many units of one model: panels, and coupled places.

mod attempts;
mod description;
mod each;
mod filter;
mod forecast;
mod members;
mod result;
mod simulate;
mod smoother;
mod wave;

pub use description::{Panel, Unit};
pub(crate) use members::Members;
pub use result::PanelResult;
pub use simulate::simulate_panel;
pub(crate) use wave::{Setting, Wave};
