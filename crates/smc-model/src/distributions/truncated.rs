//! Any scalar distribution, restricted to an interval.

use super::cumulative::log_mass;
use super::family::unless_outside;
use super::{Distribution, Draws, Requirement, Tails};
use crate::loops::repeat_while;
use crate::{Condition, Real, Support, causes};

/// Plain draws are tried this many times before the slower inversion.
const ATTEMPTS: u32 = 32;
/// More than the bits of an f64, each of which takes one halving.
const MAX_HALVINGS: u32 = 128;

/// A draw, given that it lies in an interval. See
/// [`Univariate::truncated`](crate::Univariate::truncated).
#[derive(Clone, Copy, Debug)]
pub struct Truncated<D> {
    pub(super) whole: D,
    pub(super) low: Real,
    pub(super) high: Real,
}

impl<D: Distribution<Value = Real>> Truncated<D> {
    fn is_discrete(&self) -> bool {
        self.whole.support().is_discrete()
    }

    /// The interval, as one that is open below and closed above.
    fn interval(&self) -> [Real; 2] {
        match self.is_discrete() {
            true => [self.low.ceil() - 1.0, self.high.floor()],
            false => [self.low, self.high],
        }
    }

    fn contains(&self, x: Real) -> Condition {
        x.ge(self.low) & x.le(self.high)
    }

    /// The logarithm of the interval's probability, and a fault if it has none.
    fn log_total(&self) -> Real {
        let [low, high] = self.interval();
        let total = log_mass(&self.whole, low, high);
        let is_empty = Condition::decided(total.eq(f64::NEG_INFINITY).holds);
        let value = is_empty.pick(f64::NAN, total);
        let cause = format!(
            "a {} is truncated to an interval that has no probability{}",
            self.name(),
            causes::dependencies(total)
        );
        causes::explain(value, !is_empty, cause);
        value
    }

    /// Inverts the CDF by bisection, from the nearer end so that no tail is lost.
    fn by_inversion(&self, draws: &Draws) -> Real {
        let ([low, high], (tail, side)) = (self.interval(), draws.tail_and_side());
        let (is_lower, target) = (side.lt(0.0), tail.ln() + self.log_total());
        let largest = 1.0 / Real::smallest_normal();
        let bracket = [low.max(-largest), high.min(largest)];
        let enter = draws.is_wanted & target.is_finite();
        let [_, found] = repeat_while(MAX_HALVINGS, enter, bracket, |_, [from, to]| {
            let middle = self.middle(from, to);
            let (start, end) = (is_lower.pick(low, middle), is_lower.pick(middle, high));
            let mass = log_mass(&self.whole, start, end);
            let is_reached = (is_lower & mass.ge(target)) | (!is_lower & mass.le(target));
            let is_new = middle.gt(from) & middle.lt(to);
            let next_to = is_new.pick(is_reached.select(middle, to), to);
            ([is_reached.pick(from, middle), next_to], is_new)
        });
        target.is_finite().pick(found, target)
    }

    /// A point that has about as many of the precision's numbers on each side.
    fn middle(&self, from: Real, to: Real) -> Real {
        let least = if self.is_discrete() {
            1.0.into()
        } else {
            Real::smallest_normal()
        };
        let (near, far) = (
            from.abs().min(to.abs()).max(least),
            from.abs().max(to.abs()),
        );
        let geometric = (near.sqrt() * far.sqrt()).copysign(from + to);
        let one_sided = (0.25 * far)
            .gt(near)
            .pick(geometric, (to - from).mul_add(0.5, from));
        let middle = (from.lt(0.0) & to.gt(0.0)).pick(0.0, one_sided);
        if self.is_discrete() {
            middle.floor()
        } else {
            middle
        }
    }
}

impl<D: Distribution<Value = Real>> Distribution for Truncated<D> {
    type Value = Real;

    fn name(&self) -> &str {
        self.whole.name()
    }

    fn arguments(&self) -> Vec<Real> {
        let mut all = self.whole.arguments();
        if !all.is_empty() {
            all.extend([self.low, self.high]);
        }
        all
    }

    fn support(&self) -> Support {
        let support = self.whole.support();
        let [low, high] = support.ends();
        match support.has_point_masses() {
            true => support,
            false => Support::Between(self.low.max(low), self.high.min(high)),
        }
    }

    fn requirements(&self) -> Vec<Requirement> {
        let [low, high] = self.interval();
        let is_plain = self.is_discrete() || !self.whole.support().has_point_masses();
        let complaint = "are censored, and so cannot be truncated; truncate first";
        let all = [
            Requirement::new("lower end", low.lt(high), "is not below the upper one"),
            Requirement::new("values", is_plain.into(), complaint),
        ];
        Requirement::of_form(self.whole.requirements(), all)
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let tried = repeat_while(ATTEMPTS, draws.is_wanted, f64::NAN.into(), |_, _| {
            let x = self.whole.raw_draw(draws);
            let accept = Condition::decided(self.contains(x).holds);
            (accept.pick(x, f64::NAN), !accept)
        });
        let has_failed = tried.is_nan();
        has_failed.pick(self.by_inversion(&draws.only_if(has_failed)), tried)
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let density = self
            .contains(x)
            .pick(unless_outside(&self.whole, &x), f64::NEG_INFINITY);
        density - self.log_total()
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let ([low, high], total) = (self.interval(), self.log_total());
        Some(Tails::new(
            log_mass(&self.whole, low, x.min(high)) - total,
            log_mass(&self.whole, x.max(low), high) - total,
        ))
    }

    fn raw_log_mass(&self, from: Real, to: Real) -> Option<Real> {
        let [low, high] = self.interval();
        Some(log_mass(&self.whole, from.max(low), to.min(high)) - self.log_total())
    }
}
