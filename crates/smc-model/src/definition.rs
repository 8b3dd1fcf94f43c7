//! What a model's closure has declared.

use std::collections::HashSet;

use crate::distributions::family::Family;
use crate::{Distribution, Parameter, Real, faults, recorder};

/// How a state gets a value: a [`Distribution`] to draw from, or a [`Real`] or `f64` to take.
///
/// Each of those converts by itself, so a model never names this type.
#[derive(Debug)]
pub struct Law(Kind);

#[derive(Debug)]
enum Kind {
    Fixed(Real),
    Random(Box<dyn Family>),
}

impl<D: Distribution> From<D> for Law {
    fn from(distribution: D) -> Self {
        Self(Kind::Random(Box::new(distribution)))
    }
}

impl From<Real> for Law {
    fn from(value: Real) -> Self {
        Self(Kind::Fixed(value))
    }
}

impl From<f64> for Law {
    fn from(value: f64) -> Self {
        Real::from(value).into()
    }
}

/// A value, with the law that it came from.
pub(crate) struct Outcome {
    pub law: Law,
    pub value: Real,
}

impl Law {
    pub(crate) fn realise(self, subject: &str) -> Outcome {
        let value = match &self.0 {
            Kind::Fixed(value) => *value,
            Kind::Random(distribution) => faults::draw(&**distribution, subject),
        };
        Outcome { law: self, value }
    }

    /// Where a value came from, for a message.
    pub(crate) fn origin(&self) -> String {
        match &self.0 {
            Kind::Fixed(value) => faults::dependencies(*value),
            Kind::Random(distribution) => format!(" (it is drawn from a {})", distribution.name()),
        }
    }
}

pub(crate) struct StateDefinition {
    pub name: String,
    pub start: Outcome,
    /// Its value is an alias, which stands for the start in a step without a transition.
    pub transition: Option<Outcome>,
}

pub(crate) struct ObservationDefinition {
    pub name: String,
    pub distribution: Box<dyn Family>,
}

#[derive(Default)]
pub(crate) struct Definition {
    pub parameters: Vec<Parameter>,
    pub states: Vec<StateDefinition>,
    pub observations: Vec<ObservationDefinition>,
    pub transition_first: bool,
    pub intermediate_draws: usize,
    names: HashSet<String>,
}

impl Definition {
    /// Parameters, states and observations share one set of names, as they may share one table.
    pub fn claim(&mut self, name: &str) -> String {
        if name.trim().is_empty() {
            recorder::reject("a parameter, state or observation has an empty name");
        } else if !self.names.insert(name.to_owned()) {
            recorder::reject(format!("the name `{name}` is given twice"));
        }
        name.to_owned()
    }
}
