//! One number or several.

use std::borrow::Cow;
use std::fmt::Debug;

use ndarray::{Array, Dimension};

use crate::Real;

/// What a state, an observation or a loop holds: a [`Real`], a `Vec<Real>`, a `[Real; N]` or an
/// `ndarray` array of `Real`s.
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

    fn components(&self) -> Cow<'_, [Real]>;

    /// A fixed shape takes NaN for any component that is lacking, which only follows a mistake.
    fn from_components(components: &[Real]) -> Self;

    fn axes(&self) -> Axes {
        Axes::default()
    }

    fn from_axes(_axes: Axes, components: &[Real]) -> Self {
        Self::from_components(components)
    }

    /// A value of the same dimensions.
    fn with_components(&self, components: &[Real]) -> Self {
        Self::from_axes(self.axes(), components)
    }
}

/// The lengths of an array's axes after its first, and then zeros. A vector has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Axes([usize; 5]);

impl Axes {
    pub(crate) fn of(shape: &[usize]) -> Self {
        Self(std::array::from_fn(|k| {
            shape.get(k + 1).copied().unwrap_or(0)
        }))
    }

    fn lengths(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.0.into_iter().filter(|&length| length > 0)
    }

    /// The indices of a component, from 1, as in `2,3`.
    fn indices(self, mut component: usize) -> String {
        let mut later = String::new();
        for length in self.lengths().rev() {
            (later, component) = (
                format!(",{}{later}", component % length + 1),
                component / length,
            );
        }
        format!("{}{later}", component + 1)
    }
}

/// `Copy` leaves out the arrays whose number of axes is not fixed.
impl<D: Dimension + Copy + 'static> Components for Array<Real, D> {
    const LENGTH: usize = 0;

    fn components(&self) -> Cow<'_, [Real]> {
        self.iter().copied().collect()
    }

    fn from_components(components: &[Real]) -> Self {
        Self::from_axes(Axes::default(), components)
    }

    fn axes(&self) -> Axes {
        Axes::of(self.shape())
    }

    fn from_axes(axes: Axes, components: &[Real]) -> Self {
        let mut dimensions = D::default();
        let first = components.len() / axes.lengths().product::<usize>();
        let lengths = [first]
            .into_iter()
            .chain(axes.lengths())
            .chain(std::iter::repeat(1));
        (0..dimensions.ndim())
            .zip(lengths)
            .for_each(|(axis, length)| dimensions[axis] = length);
        let mut components = components.iter().copied();
        Array::from_shape_simple_fn(dimensions, || components.next().unwrap_or(f64::NAN.into()))
    }
}

impl Components for Real {
    const IS_VECTOR: bool = false;
    const LENGTH: usize = 1;

    fn components(&self) -> Cow<'_, [Real]> {
        std::slice::from_ref(self).into()
    }

    fn from_components(components: &[Real]) -> Self {
        <[Real; 1]>::from_components(components)[0]
    }
}

impl<const N: usize> Components for [Real; N] {
    const LENGTH: usize = N;

    fn components(&self) -> Cow<'_, [Real]> {
        self.into()
    }

    fn from_components(components: &[Real]) -> Self {
        std::array::from_fn(|k| components.get(k).copied().unwrap_or(f64::NAN.into()))
    }
}

impl Components for Vec<Real> {
    const LENGTH: usize = 0;

    fn components(&self) -> Cow<'_, [Real]> {
        self.into()
    }

    fn from_components(components: &[Real]) -> Self {
        components.to_vec()
    }
}

/// `name` for a scalar, `name[1]` and so on for a vector, and `name[1,1]` and so on for a matrix.
pub(crate) fn component_names<V: Shape>(name: &str, length: usize, axes: Axes) -> Vec<String> {
    let name_of = |k| match V::IS_VECTOR {
        true => format!("{name}[{}]", axes.indices(k)),
        false => name.to_owned(),
    };
    (0..length).map(name_of).collect()
}

pub(crate) fn map<V: Shape>(value: &V, function: impl FnMut(Real) -> Real) -> V {
    value.with_components(&Vec::from_iter(
        value.components().iter().copied().map(function),
    ))
}

pub(crate) fn reals(numbers: impl IntoIterator<Item = impl Into<Real>>) -> Vec<Real> {
    numbers.into_iter().map(Into::into).collect()
}
