//! One number or several.

use std::fmt::Debug;

use crate::Real;

/// What a state, an observation or a loop holds: a [`Real`], a `Vec<Real>` or a `[Real; N]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Real` or a vector of them",
    note = "write `Real::from(0.0)` for a plain number, and an array in place of a tuple"
)]
pub trait Shape: Components {}

#[diagnostic::do_not_recommend]
impl<V: Components> Shape for V {}

/// Users cannot name this, which seals [`Shape`].
pub trait Components: Clone + Debug + Send + Sync + 'static {
    const IS_VECTOR: bool = true;
    /// The number of components, or 0 where the type does not fix it.
    const LENGTH: usize;

    fn components(&self) -> &[Real];

    /// A fixed shape takes NaN for any component that is lacking, which only follows a mistake.
    fn from_components(components: &[Real]) -> Self;
}

impl Components for Real {
    const IS_VECTOR: bool = false;
    const LENGTH: usize = 1;

    fn components(&self) -> &[Real] {
        std::slice::from_ref(self)
    }

    fn from_components(components: &[Real]) -> Self {
        <[Real; 1]>::from_components(components)[0]
    }
}

impl<const N: usize> Components for [Real; N] {
    const LENGTH: usize = N;

    fn components(&self) -> &[Real] {
        self
    }

    fn from_components(components: &[Real]) -> Self {
        std::array::from_fn(|k| components.get(k).copied().unwrap_or(f64::NAN.into()))
    }
}

impl Components for Vec<Real> {
    const LENGTH: usize = 0;

    fn components(&self) -> &[Real] {
        self
    }

    fn from_components(components: &[Real]) -> Self {
        components.to_vec()
    }
}

/// `name` for a scalar, and `name[1]`, `name[2]` and so on for a vector.
pub(crate) fn component_names<V: Shape>(name: &str, length: usize) -> Vec<String> {
    let name_of = |k| match V::IS_VECTOR {
        true => format!("{name}[{k}]"),
        false => name.to_owned(),
    };
    (1..=length).map(name_of).collect()
}

pub(crate) fn map<V: Shape>(value: &V, function: impl FnMut(Real) -> Real) -> V {
    V::from_components(&Vec::from_iter(
        value.components().iter().copied().map(function),
    ))
}

pub(crate) fn reals(numbers: impl IntoIterator<Item = impl Into<Real>>) -> Vec<Real> {
    numbers.into_iter().map(Into::into).collect()
}
