//! The twisted filter: quadratic look-aheads learnt from the model, and the step that uses them.

mod concave;
mod dense;
mod forward;
mod laplace;
mod learner;
mod local;
mod refresh;
mod row;
mod step;
mod sweep;
mod tilt;

pub(crate) use concave::Shape;
pub(crate) use learner::{Doubt, Twist, TwistLearner};
pub(crate) use refresh::CausalTwists;
pub(crate) use step::{MOST_STATES, TwistInputs};
