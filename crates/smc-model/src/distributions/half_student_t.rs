//! The positive half of Student's t distribution.

use std::f64::consts::LN_2;

use super::{Distribution, Draws, Requirement, StudentT, Tails, Univariate};
use crate::{IntoReal, Real, Support};

/// The distribution of the absolute value of a [`StudentT`] with location 0.
#[derive(Clone, Copy, Debug)]
pub struct HalfStudentT {
    whole: StudentT,
}

impl HalfStudentT {
    /// `scale` and `df` must be positive.
    pub fn new(scale: impl IntoReal, df: impl IntoReal) -> Self {
        Self {
            whole: StudentT::new(0.0, scale, df),
        }
    }
}

impl Distribution for HalfStudentT {
    type Value = Real;

    fn name(&self) -> &str {
        "HalfStudentT"
    }

    fn arguments(&self) -> Vec<Real> {
        self.whole.arguments().split_off(1)
    }

    fn support(&self) -> Support {
        Support::NonNegative
    }

    fn requirements(&self) -> Vec<Requirement> {
        self.whole.requirements()
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        self.whole.raw_draw(draws).abs()
    }

    fn raw_log_density(&self, x: &Real) -> Real {
        self.whole.raw_log_density(x) + LN_2
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        self.whole.truncated(0.0, f64::INFINITY).raw_tails(x)
    }
}
