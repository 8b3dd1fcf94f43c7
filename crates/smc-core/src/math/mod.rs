//! Maths functions that give the same bits everywhere: each is written once over [`Arithmetic`].

mod arithmetic;
mod compare;
mod exponential;
mod functions;
mod logarithm;
mod polynomial;
mod trigonometric;

pub use arithmetic::Arithmetic;
pub use compare::{is_finite, is_nan, is_positive, max, min};
pub use exponential::{exp, relative_weight};
pub use functions::{Binary, BinaryVisitor, Unary, UnaryVisitor};
pub use logarithm::{ln, ln_normal};
pub use trigonometric::sin_cos_turns;
