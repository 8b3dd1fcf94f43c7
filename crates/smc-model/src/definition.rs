//! What a model's closure has declared.

use std::collections::HashSet;

use ndarray::{Array, Dimension};

use crate::distributions::family::{Family, flatten};
use crate::layout::Layout;
use crate::shape::{Axes, Components};
use crate::{Distribution, IntoReal, Parameter, Real, Shape, faults, recorder};

/// How a state gets a value: a [`Distribution`] to draw from, or an `f64`, a [`Real`] or a vector
/// or array of them to take.
#[diagnostic::on_unimplemented(
    message = "a state cannot take its value from `{Self}`",
    label = "this needs a distribution, an `f64`, a `Real` or a vector of `Real`s",
    note = "for a whole number, write `2.0`, not `2`; for several, `[0.0, 0.0].map(Real::from)`",
    note = "for a state's last value, use `state.previous()`, with no closure around it"
)]
pub trait Law {
    /// The shape of the state.
    type Value: Shape;

    #[doc(hidden)]
    fn into_any_law(self) -> AnyLaw;

    #[doc(hidden)]
    fn law_axes(&self) -> Axes {
        Axes::default()
    }
}

/// A [`Law`] of any shape. Users cannot name this type, which seals the trait.
pub enum AnyLaw {
    Fixed(Vec<Real>),
    Random(Family),
}

#[diagnostic::do_not_recommend]
impl<D: Distribution> Law for D {
    type Value = D::Value;

    fn into_any_law(self) -> AnyLaw {
        AnyLaw::Random(flatten(self))
    }
}

impl Law for f64 {
    type Value = Real;

    fn into_any_law(self) -> AnyLaw {
        Real::from(self).into_any_law()
    }
}

macro_rules! fixed_law {
    ($([$($generics:tt)*] $shape:ty),*) => {$(
        impl<$($generics)*> Law for $shape {
            type Value = Self;

            fn into_any_law(self) -> AnyLaw {
                AnyLaw::Fixed(self.components().to_vec())
            }
        }
    )*};
}

fixed_law!([] Real, [] Vec<Real>, [const N: usize] [Real; N]);

impl<T: IntoReal + Copy, D: Dimension + Copy + 'static> Law for Array<T, D> {
    type Value = Array<Real, D>;

    fn into_any_law(self) -> AnyLaw {
        AnyLaw::Fixed(crate::shape::reals(self.iter().copied()))
    }

    fn law_axes(&self) -> Axes {
        Axes::of(self.shape())
    }
}

/// The values of one call of `state` or `transition`, each a variable that can be replaced.
pub(crate) struct Outcome {
    /// The name of these values in messages.
    pub subject: String,
    /// The state's first column.
    pub first: usize,
    pub values: Vec<Real>,
    pub distribution: Option<Family>,
    pub proposal: Option<Family>,
}

impl Outcome {
    pub fn new(law: AnyLaw, subject: String, first: usize) -> Self {
        let (values, distribution) = match law {
            AnyLaw::Fixed(values) => (values, None),
            AnyLaw::Random(distribution) => {
                (faults::draw(&*distribution, &subject), Some(distribution))
            }
        };
        if recorder::with(|recording| recording.graph.innermost_loop())
            .flatten()
            .is_some()
        {
            recorder::reject("a state cannot be given its value inside a loop");
        }
        Self {
            subject,
            first,
            values: values.into_iter().map(crate::gradient::variable).collect(),
            distribution,
            proposal: None,
        }
    }
}

/// A user's Metropolis-Hastings proposal: the unknowns' new values, and ln q(old | new) - ln q(new | old).
#[doc(hidden)]
pub struct Proposed {
    pub name: String,
    pub values: Vec<Real>,
    pub log_ratio: Real,
}

/// One number that a Bayesian model carries through its rows. `current` is a variable that can be replaced.
#[derive(Clone, Copy)]
pub(crate) struct Carried {
    pub first: Real,
    pub current: Real,
    pub next: Real,
}

pub(crate) struct Observation {
    pub subject: String,
    pub distribution: Family,
    pub values: Vec<Real>,
    /// Which of the log-weights is its log-density.
    pub term: usize,
}

#[derive(Default)]
pub(crate) struct Definition {
    pub parameters: Vec<Parameter>,
    pub state_names: Vec<String>,
    /// Starts and transitions are in the order declared, so each can use only earlier ones.
    pub starts: Vec<Outcome>,
    pub transitions: Vec<Outcome>,
    pub observations: Vec<Observation>,
    pub layout: Layout,
    /// The observations' log-densities and the raw log-weights.
    pub log_weights: Vec<Real>,
    pub has_raw_log_weight: bool,
    pub look_ahead: Option<Real>,
    pub transition_density: Option<Real>,
    pub derived: Vec<(String, Real)>,
    pub declared_angles: Vec<String>,
    /// The columns of the accumulators.
    pub accumulators: Vec<usize>,
    pub transition_first: bool,
    pub is_coupled: bool,
    /// Whether an unknown has a flat prior.
    pub is_improper: bool,
    pub carried: Vec<Carried>,
    pub intermediate_draws: usize,
    /// The states' columns that hold named values, whose start means nothing.
    pub named: Vec<usize>,
    names: HashSet<String>,
}

impl Definition {
    /// All of a model's names are in one set, as they may share one table.
    pub fn claim(&mut self, name: &str) -> String {
        if name.trim().is_empty() {
            recorder::reject("a parameter, state or observation has an empty name");
        } else if !self.names.insert(name.to_owned()) {
            recorder::reject(format!("the name `{name}` is given twice"));
        }
        name.to_owned()
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Claims a scalar's name, or a vector's and those of its components.
    pub fn claim_components<V: Shape>(&mut self, name: &str, length: usize) -> Vec<String> {
        self.claim_array::<V>(name, length, Axes::default())
    }

    pub fn claim_array<V: Shape>(&mut self, name: &str, length: usize, axes: Axes) -> Vec<String> {
        if length == 0 {
            recorder::reject(format!("`{name}` has no components"));
        }
        if V::IS_VECTOR {
            self.claim(name);
        }
        let names = crate::shape::component_names::<V>(name, length, axes);
        names.iter().map(|name| self.claim(name)).collect()
    }

    /// The variable that stands for each component's new value, by column.
    pub fn new_states(&self) -> Vec<Real> {
        let mut by_column: Vec<&Outcome> = self.transitions.iter().collect();
        by_column.sort_by_key(|outcome| outcome.first);
        by_column
            .iter()
            .flat_map(|outcome| outcome.values.clone())
            .collect()
    }

    pub fn starting_states(&self) -> Vec<Real> {
        self.starts
            .iter()
            .flat_map(|outcome| outcome.values.clone())
            .collect()
    }
}

impl AnyLaw {
    /// Where each of `length` values came from, for the end of a message.
    pub(crate) fn causes(&self, length: usize) -> Vec<String> {
        match self {
            Self::Fixed(values) => values.iter().copied().map(faults::dependencies).collect(),
            Self::Random(family) => {
                vec![format!(" (it is drawn from a {})", family.name()); length]
            }
        }
    }
}
