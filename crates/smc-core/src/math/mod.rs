//! Maths functions that give the same bits everywhere: each is written once over [`Arithmetic`].

mod arctangent;
mod arithmetic;
mod compare;
pub mod counts;
mod error_function;
mod exponential;
mod flow;
mod functions;
mod gamma;
mod logarithm;
mod normal_quantile;
mod polynomial;
mod power;
mod trigonometric;

pub use arctangent::atan;
pub use arithmetic::Arithmetic;
pub use compare::{copysign, is_finite, is_nan, is_positive, max, min};
pub use counts::Count;
pub use error_function::{erf, erfc, scaled_erfc};
pub use exponential::{add_exp, exp, exp_m1, relative_weight, tanh};
pub use flow::Flow;
pub use functions::{Binary, BinaryVisitor, Unary, UnaryVisitor};
pub use gamma::{LN_SQRT_TAU, ln_gamma, stirling_error};
pub use logarithm::{deviance, ln, ln_1p, ln_normal};
pub use power::pow;
pub use trigonometric::{cos, sin, sin_cos_turns};
