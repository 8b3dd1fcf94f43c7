//! The distributions, one to a file, and the pieces that they share.

mod counts;
pub(crate) mod family;
mod saddle_point;
mod sampling;

mod bernoulli;
mod binomial;
mod exponential;
mod gamma;
mod log_normal;
mod normal;
mod poisson;
mod student_t;
mod uniform;

pub use bernoulli::Bernoulli;
pub use binomial::Binomial;
pub use exponential::Exponential;
pub use family::Distribution;
pub use gamma::Gamma;
pub use log_normal::LogNormal;
pub use normal::Normal;
pub use poisson::Poisson;
pub use student_t::StudentT;
pub use uniform::Uniform;
