//! What a distribution provides.

use std::fmt::Debug;
use std::sync::Arc;

use super::Draws;
use crate::shape::Components;
use crate::{Condition, Real, Shape, Support, faults};

/// A distribution that a model can draw from or observe. Its arguments are [`Real`]s or `f64`s.
///
/// An argument out of range fails the build if it is a constant, and otherwise fails the run with
/// an error that names it.
///
/// Your own needs no more than its formulas. smc enforces the requirements, handles missing data
/// and derives the gradients:
///
/// ```
/// use smc_model::{Distribution, Draws, Real, Requirement, Support};
///
/// #[derive(Debug)]
/// struct Rayleigh(Real);
///
/// impl Distribution for Rayleigh {
///     type Value = Real;
///
///     fn name(&self) -> &str {
///         "Rayleigh"
///     }
///     fn support(&self) -> Support {
///         Support::Positive
///     }
///     fn requirements(&self) -> Vec<Requirement> {
///         vec![Requirement::positive("scale", self.0)]
///     }
///     fn raw_draw(&self, draws: &Draws) -> Real {
///         self.0 * (-2.0 * draws.uniform().ln()).sqrt()
///     }
///     fn raw_log_density(&self, &x: &Real) -> Real {
///         (x / self.0.powi(2)).ln() - 0.5 * (x / self.0).powi(2)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a distribution",
    label = "this needs one, such as `Normal::new(mean, sd)`",
    note = "to add a log-likelihood of your own, use `m.log_weight(term)`"
)]
pub trait Distribution: Debug + Send + Sync + 'static {
    /// [`Real`], or a vector of them.
    type Value: Shape;

    /// What messages call it.
    fn name(&self) -> &str;

    /// The number of components. It must be given if the value is a `Vec`.
    fn dimension(&self) -> usize {
        Self::Value::LENGTH
    }

    /// By which a checkpoint names it as a prior. Without them, it is known by its graph alone.
    #[doc(hidden)]
    fn arguments(&self) -> Vec<Real> {
        Vec::new()
    }

    /// The values that it can give.
    fn support(&self) -> Support;

    /// What must be true of its arguments.
    fn requirements(&self) -> Vec<Requirement>;

    /// A draw, given that the requirements hold.
    fn raw_draw(&self, draws: &Draws) -> Self::Value;

    /// The log-density, given that the requirements hold and `x` is in the support.
    fn raw_log_density(&self, x: &Self::Value) -> Real;

    /// The same for the components that are not missing. The others are NaN, so unless this is
    /// given, a partly missing observation stops the run.
    fn raw_marginal_log_density(&self, x: &Self::Value, _missing: &[Condition]) -> Real {
        self.raw_log_density(x)
    }

    /// The log-density at any `x`: -inf outside the support, and a fault that names the argument
    /// where a requirement fails.
    fn log_density(&self, x: impl Into<Self::Value>) -> Real
    where
        Self: Sized,
    {
        faults::log_density(self, "a log-density", &x.into())
    }
}

/// Any distribution, with its value taken as a list of components.
pub type Family = Arc<dyn Distribution<Value = Vec<Real>>>;

#[derive(Debug)]
struct Flattened<D>(D);

pub(crate) fn flatten(distribution: impl Distribution) -> Family {
    Arc::new(Flattened(distribution))
}

impl<D: Distribution> Distribution for Flattened<D> {
    type Value = Vec<Real>;

    fn name(&self) -> &str {
        self.0.name()
    }

    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    fn arguments(&self) -> Vec<Real> {
        self.0.arguments()
    }

    fn support(&self) -> Support {
        self.0.support()
    }

    fn requirements(&self) -> Vec<Requirement> {
        self.0.requirements()
    }

    fn raw_draw(&self, draws: &Draws) -> Vec<Real> {
        self.0.raw_draw(draws).components().to_vec()
    }

    fn raw_log_density(&self, x: &Vec<Real>) -> Real {
        self.0.raw_log_density(&D::Value::from_components(x))
    }

    fn raw_marginal_log_density(&self, x: &Vec<Real>, missing: &[Condition]) -> Real {
        (self.0).raw_marginal_log_density(&D::Value::from_components(x), missing)
    }
}

/// Something that must be true of a distribution's argument.
#[derive(Clone, Copy, Debug)]
pub struct Requirement {
    pub(crate) argument: &'static str,
    pub(crate) holds: Condition,
    pub(crate) complaint: &'static str,
    pub(crate) enforced: Enforced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Enforced {
    Always,
    ForDraws,
    /// A bad value spreads to the result by itself, so testing for it would be wasted work.
    ByArithmetic,
}

impl Requirement {
    /// Where `holds` is not true, the error says "the `argument` of the ... `complaint`".
    pub fn new(argument: &'static str, holds: Condition, complaint: &'static str) -> Self {
        Self {
            argument,
            holds,
            complaint,
            enforced: Enforced::Always,
        }
    }

    /// That `value` is finite.
    pub fn finite(argument: &'static str, value: Real) -> Self {
        Self::new(argument, value.is_finite(), "is not finite")
    }

    /// That `value` is positive and finite.
    pub fn positive(argument: &'static str, value: Real) -> Self {
        Self::new(argument, value.is_positive(), "is not positive and finite")
    }

    /// That `value` is from 0 to 1.
    pub fn probability(argument: &'static str, value: Real) -> Self {
        let holds = value.ge(0.0) & value.le(1.0);
        Self::new(argument, holds, "is not between 0 and 1")
    }

    pub(super) fn enforced(self, enforced: Enforced) -> Self {
        Self { enforced, ..self }
    }

    pub(super) fn location(argument: &'static str, value: Real) -> Self {
        Self::finite(argument, value).enforced(Enforced::ByArithmetic)
    }

    pub(super) fn non_negative(argument: &'static str, value: Real) -> Self {
        let holds = value.ge(0.0) & value.lt(f64::INFINITY);
        Self::new(argument, holds, "is negative or not finite")
    }

    /// That counts up to `value` are exact in the run's precision.
    pub(super) fn countable(argument: &'static str, value: Real) -> Self {
        let complaint = "is too large for exact counts, which end at 2^24 in f32 and 2^53 in f64; \
                         use f64 for counts between those";
        Self::new(argument, value.le(2.0 / Real::epsilon()), complaint)
    }

    pub(super) fn trials(n: Real) -> [Self; 2] {
        let (argument, is_count) = ("number of trials", n.abs().floor().eq(n) & n.is_finite());
        [
            Self::new(argument, is_count, "is not a whole number, 0 or more"),
            Self::countable(argument, n),
        ]
    }

    /// That they can be scaled to probabilities.
    pub(super) fn weights(weights: &[Real]) -> Vec<Self> {
        let each = weights
            .iter()
            .map(|&weight| Self::non_negative("weight", weight));
        each.chain([Self::positive("total weight", weights.iter().sum())])
            .collect()
    }
}
