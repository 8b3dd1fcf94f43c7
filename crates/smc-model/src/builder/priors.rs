//! What an unknown's prior may be: a distribution, or one of the two that are made of others.

use ndarray::Array2;

use super::BayesBuilder;
use crate::{Beta, Distribution, IntoReal, Real, StudentT, Univariate, dot, recorder};

/// The largest correlation matrix whose partial correlations a model can hold.
const LARGEST_LKJ: usize = 45;

/// A prior for [`BayesBuilder::unknown`]: any continuous [`Distribution`], [`Flat`] or [`Lkj`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a distribution, `Flat` or `Lkj`")]
pub trait UnknownPrior {
    /// What `unknown` gives.
    type Value;

    #[doc(hidden)]
    fn declare(self, m: &BayesBuilder, name: &str) -> Self::Value;
}

#[diagnostic::do_not_recommend]
impl<D: Distribution> UnknownPrior for D {
    type Value = D::Value;

    fn declare(self, m: &BayesBuilder, name: &str) -> D::Value {
        m.parts.declare(name, self, "prior").initial()
    }
}

/// An improper prior, with density 1 on the whole line or on half of it. The model then has no evidence, and its
/// data must make the posterior proper.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flat {
    /// Its end, and 1 or -1 for the side on which it lies.
    half: Option<(f64, f64)>,
}

impl Flat {
    /// On the whole line.
    pub fn new() -> Self {
        Self::default()
    }

    /// On the numbers above `low`.
    pub fn above(low: f64) -> Self {
        Self {
            half: Some((low, 1.0)),
        }
    }

    /// On the numbers below `high`.
    pub fn below(high: f64) -> Self {
        Self {
            half: Some((high, -1.0)),
        }
    }
}

impl UnknownPrior for Flat {
    type Value = Real;

    /// The particles start from a proper law, which the likelihood then divides out. Its heavy tails let them spread
    /// to any scale as it fades.
    fn declare(self, m: &BayesBuilder, name: &str) -> Real {
        fn from(
            start: impl Distribution<Value = Real> + Copy,
            m: &BayesBuilder,
            name: &str,
        ) -> Real {
            let value = m.unknown(name, start);
            m.log_weight(-start.raw_log_density(&value));
            value
        }
        m.parts.definition().is_improper = true;
        let about = |centre: f64| StudentT::new(centre, 1.0, 3.0);
        match self.half {
            None => from(about(0.0), m, name),
            Some((end, side)) => {
                let far = side * f64::INFINITY;
                from(about(end).truncated(end.min(far), end.max(far)), m, name)
            }
        }
    }
}

/// The prior of Lewandowski, Kurowicka and Joe (2009) for a correlation matrix R, with density in proportion to
/// det(R)^(`concentration` - 1). `unknown` gives R's lower Cholesky factor.
///
/// The unknowns are the partial correlations, as shares `name_partial[i,j]` of the way from -1 to 1. Results also
/// have each correlation `name[i,j]` below the diagonal.
#[derive(Clone, Copy, Debug)]
pub struct Lkj {
    size: usize,
    concentration: Real,
}

impl Lkj {
    /// For `size` variables, from 2 to 45. A `concentration` of 1 is uniform, and a larger one favours weak correlations.
    pub fn new(size: usize, concentration: impl IntoReal) -> Self {
        Self {
            size,
            concentration: concentration.into(),
        }
    }
}

impl UnknownPrior for Lkj {
    type Value = Array2<Real>;

    fn declare(self, m: &BayesBuilder, name: &str) -> Array2<Real> {
        if !(2..=LARGEST_LKJ).contains(&self.size) {
            recorder::reject(format!(
                "the prior of `{name}` is an Lkj of size {}, which is not from 2 to {LARGEST_LKJ}",
                self.size
            ));
        }
        let size = self.size.min(LARGEST_LKJ);
        let mut factor = Array2::from_elem((size, size), Real::from(0.0));
        for i in 0..size {
            let mut length_left = Real::from(1.0);
            for j in 0..i {
                let shape = self.concentration + 0.5 * (size - 2 - j) as f64;
                let share = m.unknown(
                    &format!("{name}_partial[{},{}]", i + 1, j + 1),
                    Beta::new(shape, shape),
                );
                factor[[i, j]] = share.mul_add(2.0, -1.0) * length_left;
                length_left *= 2.0 * (share * (1.0 - share)).sqrt();
            }
            factor[[i, i]] = length_left;
            for j in 0..i {
                let [row, other] =
                    [i, j].map(|row| Vec::from_iter((0..=j).map(|k| factor[[row, k]])));
                m.derived(&format!("{name}[{},{}]", i + 1, j + 1), dot(row, other));
            }
        }
        factor
    }
}
