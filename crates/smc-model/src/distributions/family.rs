//! What a distribution provides.

use std::fmt::Debug;
use std::sync::Arc;

use super::Draws;
use super::requirement::{Requirement, RequirementChecks};
use super::tails::Tails;
use crate::matrix::Matrix;
use crate::shape::Components;
use crate::{Condition, Real, Shape, Support, recorder};

/// A distribution that a model can draw from or observe. Its arguments are [`Real`]s or `f64`s.
///
/// An argument out of range fails the build if it is a constant, and otherwise fails the run with
/// an error that names it.
///
/// Your own needs no more than its formulas. smc enforces the requirements, handles missing data
/// and derives the gradients:
///
/// ```
/// use smc_model::{Distribution, Draws, Real, Requirement, Support, Tails};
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
///     // Optional: it gives the CDF, and the rounded, censored and truncated forms.
///     fn raw_tails(&self, x: Real) -> Option<Tails> {
///         Some(Tails::from_log_survival(-0.5 * (x / self.0).powi(2)))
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

    /// The family's name in messages.
    fn name(&self) -> &str;

    /// The number of components. It must be given if the value is a `Vec`.
    fn dimension(&self) -> usize {
        Self::Value::LENGTH
    }

    /// The arguments by which a checkpoint names a prior. Without them, only its graph is known.
    #[doc(hidden)]
    fn arguments(&self) -> Vec<Real> {
        Vec::new()
    }

    /// Its form as a location and a scale, on the unconstrained scale, if it has one.
    #[doc(hidden)]
    fn location_scale(&self) -> Option<LocationScale> {
        None
    }

    /// The values that it can give.
    fn support(&self) -> Support;

    /// What must be true of its arguments.
    fn requirements(&self) -> Vec<Requirement>;

    /// A draw, given that the requirements hold.
    fn raw_draw(&self, draws: &Draws) -> Self::Value;

    /// The log-density, given that the requirements hold and `x` is in the support.
    fn raw_log_density(&self, x: &Self::Value) -> Real;

    /// The log-density of the components that are not missing. The others are NaN, so unless this
    /// method is given, a partly missing observation stops the run.
    fn raw_marginal_log_density(&self, x: &Self::Value, _missing: &[Condition]) -> Real {
        self.raw_log_density(x)
    }

    /// A scalar family's CDF, given that the requirements hold and `x` is within the ends of the
    /// support, and whole if that is discrete. `x` is NaN where the result will not be used. Without
    /// this method, the family cannot be rounded, censored or truncated.
    fn raw_tails(&self, _x: Real) -> Option<Tails> {
        None
    }

    /// ln P(`low` < X ≤ `high`) for any `low` below `high`, if the family has a better way than the
    /// difference of its tails.
    #[doc(hidden)]
    fn raw_log_mass(&self, _low: Real, _high: Real) -> Option<Real> {
        None
    }

    /// The log-density at any `x`: -inf outside the support, and a fault that names the argument
    /// where a requirement fails.
    fn log_density(&self, x: impl Into<Self::Value>) -> Real
    where
        Self: Sized,
    {
        log_density(self, "a log-density", &x.into())
    }
}

/// Any distribution, with its value taken as a list of components.
pub type Family = Arc<dyn Distribution<Value = Vec<Real>>>;

/// The law of `location` + `scale` × independent draws from `standard`. The scale is lower triangular.
pub struct LocationScale {
    pub(crate) location: Vec<Real>,
    pub(crate) scale: Matrix<Real>,
    pub(crate) standard: Family,
}

impl LocationScale {
    pub(crate) fn scalar(
        location: Real,
        scale: Real,
        standard: impl Distribution<Value = Real>,
    ) -> Option<Self> {
        Some(Self {
            location: vec![location],
            scale: Matrix::from_fn(1, 1, |_, _| scale),
            standard: flatten(standard),
        })
    }

    /// The location and the scale of the component that follows those with these `standards`.
    pub(crate) fn after(&self, standards: &[Real]) -> [Real; 2] {
        let i = standards.len();
        let location = (0..i).fold(self.location[i], |sum, j| {
            self.scale[(i, j)].mul_add(standards[j], sum)
        });
        [location, self.scale[(i, i)]]
    }
}

#[derive(Debug)]
struct Flattened<D>(D);

/// The `distribution`, over a list of numbers.
pub fn flatten(distribution: impl Distribution) -> Family {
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

    fn location_scale(&self) -> Option<LocationScale> {
        self.0.location_scale()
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

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        self.0.raw_tails(x)
    }

    fn raw_log_mass(&self, low: Real, high: Real) -> Option<Real> {
        self.0.raw_log_mass(low, high)
    }
}

/// An `Arc<dyn Distribution<Value = Real>>` is a family that is chosen as the program runs.
impl<D: Distribution + ?Sized> Distribution for Arc<D> {
    type Value = D::Value;

    fn name(&self) -> &str {
        (**self).name()
    }

    fn dimension(&self) -> usize {
        (**self).dimension()
    }

    fn arguments(&self) -> Vec<Real> {
        (**self).arguments()
    }

    fn location_scale(&self) -> Option<LocationScale> {
        (**self).location_scale()
    }

    fn support(&self) -> Support {
        (**self).support()
    }

    fn requirements(&self) -> Vec<Requirement> {
        (**self).requirements()
    }

    fn raw_draw(&self, draws: &Draws) -> D::Value {
        (**self).raw_draw(draws)
    }

    fn raw_log_density(&self, x: &D::Value) -> Real {
        (**self).raw_log_density(x)
    }

    fn raw_marginal_log_density(&self, x: &D::Value, missing: &[Condition]) -> Real {
        (**self).raw_marginal_log_density(x, missing)
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        (**self).raw_tails(x)
    }

    fn raw_log_mass(&self, low: Real, high: Real) -> Option<Real> {
        (**self).raw_log_mass(low, high)
    }
}

/// The log-density at any `x`: -inf outside the support, and NaN where the requirements fail.
pub(crate) fn log_density<D: Distribution + ?Sized>(
    distribution: &D,
    subject: &str,
    x: &D::Value,
) -> Real {
    if !has_length(distribution, x.components().len()) {
        return f64::NAN.into();
    }
    let checks = checks_of(distribution, subject, false);
    let components = x.components();
    let are_numbers = components.iter().map(|x| !x.is_nan());
    let valid = Condition::all(are_numbers.chain(checks.conditions()));
    checks.explain(
        valid.pick(unless_outside(distribution, x), f64::NAN),
        false.into(),
    )
}

/// The log-density at any `x`, given that the requirements hold.
pub(crate) fn unless_outside<D: Distribution + ?Sized>(distribution: &D, x: &D::Value) -> Real {
    let is_inside = distribution.support().contains(&x.components());
    is_inside.pick(distribution.raw_log_density(x), f64::NEG_INFINITY)
}

/// Whether the distribution has `length` components. If not, the build fails.
pub(crate) fn has_length<D: Distribution + ?Sized>(distribution: &D, length: usize) -> bool {
    let (name, dimension) = (distribution.name(), distribution.dimension());
    if dimension != length {
        recorder::reject(format!(
            "a {name} of dimension {dimension} is used for {length} numbers"
        ));
    }
    dimension == length
}

/// The checks of a distribution's requirements, for a draw or for a density.
pub(crate) fn checks_of<D: Distribution + ?Sized>(
    distribution: &D,
    subject: &str,
    is_drawing: bool,
) -> RequirementChecks {
    RequirementChecks::new(
        distribution.requirements(),
        distribution.name(),
        subject,
        is_drawing,
    )
}
