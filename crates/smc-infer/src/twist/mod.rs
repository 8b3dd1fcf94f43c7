//! The twisted filter: quadratic look-aheads learnt from the model, and the step that uses them.

mod laplace;
mod learner;
mod local;
mod step;

pub(crate) use learner::{Twist, TwistLearner};
pub(crate) use step::TwistInputs;
