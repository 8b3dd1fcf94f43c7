//! The twisted filter: quadratic look-aheads learnt from the model, and the step that uses them.

mod concave;
mod dense;
mod forward;
mod frozen;
mod laplace;
mod learner;
mod local;
mod refresh;
mod row;
mod step;
mod sweep;
mod tilt;

pub(crate) use concave::Shape;
pub(crate) use frozen::{Doubt, Twist};
pub(crate) use learner::TwistLearner;
pub(crate) use refresh::CausalTwists;
pub(crate) use step::{MOST_STATES, TwistInputs};
