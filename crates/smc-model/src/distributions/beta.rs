//! The beta distribution.

use super::incomplete::BetaPoint;
use super::{Dirichlet, Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The beta distribution. Its mean is `alpha` / (`alpha` + `beta`).
///
/// A draw that would round to 0 or 1 is moved just inside.
#[derive(Clone, Copy, Debug)]
pub struct Beta {
    alpha: Real,
    beta: Real,
}

impl Beta {
    /// `alpha` and `beta` must be positive.
    pub fn new(alpha: impl IntoReal, beta: impl IntoReal) -> Self {
        Self {
            alpha: alpha.into(),
            beta: beta.into(),
        }
    }

    fn as_dirichlet(&self) -> Dirichlet {
        Dirichlet::new([self.alpha, self.beta])
    }
}

impl Distribution for Beta {
    type Value = Real;

    fn name(&self) -> &str {
        "Beta"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.alpha, self.beta]
    }

    fn support(&self) -> Support {
        Support::UnitInterval
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::positive("alpha", self.alpha),
            Requirement::positive("beta", self.beta),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        self.as_dirichlet().raw_draw(draws)[0].min(1.0 - Real::epsilon() / 2.0)
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        self.as_dirichlet().raw_log_density(&vec![x, 1.0 - x])
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        Some(BetaPoint::new(self.alpha, self.beta, x, 1.0 - x).tails())
    }
}
