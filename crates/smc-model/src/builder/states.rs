//! Declares the hidden state and how it moves.

use std::marker::PhantomData;
use std::ops::Range;

use smc_core::graph::Op;

use super::ModelBuilder;
use crate::definition::{AnyLaw, Outcome};
use crate::real::BuildId;
use crate::recorder;
use crate::shape::{Axes, Components};
use crate::{IntoReal, Law, Real, Shape, faults};

/// A scalar or vector part of a model's hidden state.
#[derive(Debug)]
#[must_use = "a state needs a transition"]
pub struct State<V = Real> {
    build: BuildId,
    first: usize,
    length: usize,
    axes: Axes,
    /// Whether it is an accumulator.
    resets: bool,
    shape: PhantomData<V>,
}

impl<V> Clone for State<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for State<V> {}

impl<V: Shape> State<V> {
    /// Its value before the transition, which for an [accumulator](ModelBuilder::accumulator) is 0.
    pub fn previous(self) -> V {
        self.read(|column| match self.resets {
            true => 0.0.into(),
            false => Real::input(Op::Column(column as u32)),
        })
    }

    pub(super) fn resetting(self) -> Self {
        Self {
            resets: true,
            ..self
        }
    }

    /// Its starting value, for the start of a state declared after it.
    pub fn initial(self) -> V {
        self.read(|column| recorder::with_open(|recording| recording.starts[column]))
    }

    /// The state's columns. A state of another model has none, and fails the build.
    pub(super) fn columns(self) -> Option<Range<usize>> {
        if recorder::with(|recording| recording.owns(self.build)) != Some(true) {
            recorder::reject("it uses a `State` from another model");
            return None;
        }
        Some(self.first..self.first + self.length)
    }

    fn read(self, component: impl Fn(usize) -> Real) -> V {
        V::from_axes(
            self.axes,
            &match self.columns() {
                Some(columns) => columns.map(component).collect(),
                None => vec![f64::NAN.into(); self.length],
            },
        )
    }
}

/// Any law, with the shape of its values.
pub(super) struct ShapedLaw<V>(AnyLaw, Axes, PhantomData<V>);

impl<V> ShapedLaw<V> {
    pub fn new(law: AnyLaw, axes: Axes) -> Self {
        Self(law, axes, PhantomData)
    }
}

impl<V: Shape> Law for ShapedLaw<V> {
    type Value = V;

    fn into_any_law(self) -> AnyLaw {
        self.0
    }

    fn law_axes(&self) -> Axes {
        self.1
    }
}

impl ModelBuilder {
    /// Declares a scalar or vector part of the state, and how it starts.
    pub fn state<L: Law>(&self, name: &str, start: L) -> State<L::Value> {
        self.declare(name, start, "start")
    }

    /// `role` is what messages call `start`.
    pub(super) fn declare<L: Law>(&self, name: &str, start: L, role: &str) -> State<L::Value> {
        let mut definition = self.definition();
        let (first, axes) = (definition.state_names.len(), start.law_axes());
        let start = Outcome::new(
            start.into_any_law(),
            format!("the {role} of `{name}`"),
            first,
        );
        let state = State {
            build: self.id,
            first,
            length: start.values.len(),
            axes,
            resets: false,
            shape: PhantomData::<L::Value>,
        };
        recorder::with_open(|recording| recording.starts.extend(&start.values));
        let names = definition.claim_array::<L::Value>(name, state.length, axes);
        for (&previous, name) in state.previous().components().iter().zip(&names) {
            recorder::name(previous, name);
        }
        definition.state_names.extend(names);
        definition.starts.push(start);
        state
    }

    /// Says how `state` moves, and gives its new value. Every state needs exactly one transition.
    ///
    /// Without [`transition_first`](Self::transition_first), the first observation sees the
    /// starting value in place of the new one.
    pub fn transition<V: Shape>(&self, state: State<V>, law: impl Law<Value = V>) -> V {
        let mut definition = self.definition();
        let names = state
            .columns()
            .and_then(|columns| definition.state_names.get(columns));
        let Some(names @ [first_name, ..]) = names else {
            return state.previous();
        };
        let name = first_name
            .rsplit_once('[')
            .filter(|_| V::IS_VECTOR)
            .map_or(first_name.as_str(), |(name, _)| name);
        if law.law_axes() != state.axes {
            recorder::reject(format!(
                "the transition of `{name}` gives an array of other dimensions than its start"
            ));
        }
        let law = law.into_any_law();
        let causes = law.causes(names.len());
        let outcome = Outcome::new(law, format!("`{name}`"), state.first);
        if outcome.values.len() != names.len() {
            let (length, given) = (names.len(), outcome.values.len());
            recorder::reject(format!(
                "the state `{name}` has {length} components, but its transition gives {given}"
            ));
            return state.previous();
        }
        if definition
            .transitions
            .iter()
            .any(|other| other.first == state.first)
        {
            recorder::reject(format!("the state `{name}` has two transitions"));
        }
        for ((&value, name), cause) in outcome.values.iter().zip(names).zip(causes) {
            recorder::name(value, name);
            faults::explain(
                value,
                value.is_finite(),
                format!("the state `{name}` is not finite{cause}"),
            );
        }
        let value = V::from_axes(state.axes, &outcome.values);
        definition.transitions.push(outcome);
        value
    }

    /// Puts a transition before the first observation, so that the start itself is not observed.
    pub fn transition_first(&self) {
        self.definition().transition_first = true;
    }

    /// Names a function of the new state, parameters and covariates. Filters, smoothers and
    /// forecasts report it after the states. A fit reports one that reads only parameters.
    pub fn derived(&self, name: &str, value: impl IntoReal) {
        let mut definition = self.definition();
        let name = definition.claim(name);
        definition.derived.push((name, value.into()));
    }
}
