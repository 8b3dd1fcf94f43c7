//! The basic draws that samplers are made of.

use smc_core::graph::Op;
use smc_core::math::Count;

use crate::loops::repeat_while;
use crate::recorder::record;
use crate::{Condition, Distribution, Real, Shape, faults, shape};

/// Where half the attempts are accepted, all of these fail with probability 2^-128.
const MAX_ATTEMPTS: u32 = 128;

/// The source of randomness for [`Distribution::raw_draw`]. Each call is a fresh draw.
#[derive(Debug)]
pub struct Draws<'a> {
    /// Where this is false the result is unused, and no loop may be entered.
    pub(crate) is_wanted: Condition,
    /// What the draw is for, in messages.
    pub(crate) subject: &'a str,
}

impl Draws<'_> {
    /// A draw from (0, 1).
    pub fn uniform(&self) -> Real {
        record([], |graph, []| graph.uniform())
    }

    /// A standard normal draw.
    pub fn normal(&self) -> Real {
        record([], |graph, []| graph.normal())
    }

    /// A draw from another distribution.
    pub fn draw<D: Distribution>(&self, distribution: &D) -> D::Value {
        faults::draw_if(self.is_wanted, distribution, self.subject)
    }

    /// The first candidate that `attempt` accepts. The run fails if it rejects 128 in a row, so it
    /// should accept a fifth of them or more.
    pub fn until_accepted(&self, attempt: impl FnOnce() -> (Real, Condition)) -> Real {
        let accepted = self.by_rejection(Real::from(f64::NAN), attempt);
        let cause = format!(
            "the sampler for {} rejected {MAX_ATTEMPTS} candidates in a row",
            self.subject
        );
        faults::explain(accepted, !accepted.is_nan() | !self.is_wanted, cause);
        accepted
    }

    /// A count by inversion, so that it rises with its uniform. It is NaN if an argument is out of range.
    pub(super) fn count(&self, family: Count, size: Real, probability: Real) -> Real {
        record(
            [self.uniform(), size, probability],
            |graph, [u, size, probability]| graph.push(Op::Quantile(family, u, size, probability)),
        )
    }

    pub(super) fn only_if(&self, condition: Condition) -> Self {
        Self {
            is_wanted: self.is_wanted & condition,
            ..*self
        }
    }

    /// The first candidate that `attempt` accepts, NaN if it accepts none, and `otherwise` where no
    /// draw is wanted.
    pub(super) fn by_rejection<V: Shape>(
        &self,
        otherwise: V,
        attempt: impl FnOnce() -> (V, Condition),
    ) -> V {
        repeat_while(MAX_ATTEMPTS, self.is_wanted, otherwise, |_, _| {
            let (candidate, accept) = attempt();
            // An undecided test rejects.
            let accept = Condition::decided(accept.holds);
            (
                shape::map(&candidate, |x| accept.pick(x, f64::NAN)),
                !accept,
            )
        })
    }

    /// A uniform draw's distance from the nearer end of (0, 1), and -1 or 1 for that end.
    pub(super) fn tail_and_side(&self) -> (Real, Real) {
        let u = self.uniform();
        (u.min(1.0 - u), (u - 0.5).signum())
    }
}
