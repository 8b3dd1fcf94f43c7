//! The vocabulary in which a model is declared.

use std::cell::{Cell, RefCell, RefMut};

use smc_core::graph::Op;
use smc_core::{Error, Result};

use crate::definition::{Definition, ObservationDefinition, StateDefinition};
use crate::recorder::{self, BuildId, record};
use crate::{Bounds, Distribution, Law, Parameter, Real, Table, faults};

const USED_IN_ANOTHER_BUILD: &str = "one model's builder is used inside the build of another";

/// Declares the parts of a model, inside [`StateSpaceModel::build`](crate::StateSpaceModel::build).
///
/// No method fails: `build` returns the first mistake.
pub struct ModelBuilder {
    id: BuildId,
    definition: RefCell<Definition>,
    used_in_another_build: Cell<bool>,
}

/// One component of a model's hidden state.
#[derive(Clone, Copy, Debug)]
#[must_use = "a state needs a transition"]
pub struct State {
    build: BuildId,
    index: usize,
    initial: Real,
    previous: Real,
}

impl State {
    /// Its value before the transition.
    pub fn previous(self) -> Real {
        self.previous
    }

    /// Its starting value, for the start of a state declared after it.
    pub fn initial(self) -> Real {
        self.initial
    }
}

impl ModelBuilder {
    /// Declares a parameter that may be any finite number.
    pub fn parameter(&self, name: &str, default: f64) -> Real {
        self.parameter_in(name, default, Bounds::FINITE)
    }

    /// Declares a parameter with a range. A value outside it is an error that names the parameter.
    pub fn parameter_in(&self, name: &str, default: f64, range: Bounds) -> Real {
        let mut definition = self.definition();
        let value = Real::input(Op::Parameter(definition.parameters.len() as u32));
        recorder::name(value, name);
        let name = definition.claim(name);
        definition.parameters.push(Parameter {
            name,
            value: default,
            range,
        });
        value
    }

    /// Declares a component of the state, and how it starts.
    pub fn state(&self, name: &str, start: impl Into<Law>) -> State {
        let start = start.into().realise(&format!("the start of `{name}`"));
        // A constant needs its node now: the transition's alias can only stand for an earlier one.
        recorder::with(|recording| recording.value(start.value));
        let mut definition = self.definition();
        let index = definition.states.len();
        let state = State {
            build: self.id,
            index,
            initial: start.value,
            previous: Real::input(Op::Column(index as u32)),
        };
        recorder::name(state.previous, name);
        let name = definition.claim(name);
        definition.states.push(StateDefinition {
            name,
            start,
            transition: None,
        });
        state
    }

    /// Says how `state` moves, and gives its new value. Every state needs exactly one transition.
    ///
    /// Without [`transition_first`](Self::transition_first), the first observation sees the
    /// starting value in place of the new one.
    pub fn transition(&self, state: State, law: impl Into<Law>) -> Real {
        let law = law.into();
        if state.build != self.id {
            recorder::reject("it uses a `State` from another model");
            return f64::NAN.into();
        }
        let mut definition = self.definition();
        let StateDefinition {
            name, transition, ..
        } = &mut definition.states[state.index];
        let mut outcome = law.realise(&format!("`{name}`"));
        let value = record([outcome.value], |graph, [value]| graph.alias(value));
        recorder::name(value, name);
        outcome.value = value;
        if transition.replace(outcome).is_some() {
            recorder::reject(format!("the state `{name}` has two transitions"));
        }
        value
    }

    /// Declares the next column of the data, and its distribution given the state.
    pub fn observe(&self, name: &str, distribution: impl Distribution) {
        let mut definition = self.definition();
        let name = definition.claim(name);
        let distribution = Box::new(distribution);
        let observation = ObservationDefinition { name, distribution };
        definition.observations.push(observation);
    }

    /// Puts a transition before the first observation, so that the start itself is not observed.
    pub fn transition_first(&self) {
        self.definition().transition_first = true;
    }

    /// An intermediate draw: made afresh for each particle at each step, and not kept.
    pub fn draw(&self, distribution: impl Distribution) -> Real {
        let mut definition = self.definition();
        definition.intermediate_draws += 1;
        let subject = format!("intermediate draw {}", definition.intermediate_draws);
        faults::draw(&distribution, &subject)
    }

    /// The row of the data that the step observes, counted from 0.
    pub fn step(&self) -> Real {
        Real::input(Op::Step)
    }

    /// Stores 1 to 2^24 numbers, none of them NaN, to be looked up by a [`Real`] index.
    pub fn table(&self, entries: &[f64]) -> Table {
        self.check_current();
        if let Some(index) = entries.iter().position(|entry| entry.is_nan()) {
            recorder::reject(format!("a table's entry at index {index} is NaN"));
        }
        let entries = recorder::with(|recording| recording.graph.table(entries));
        Table {
            build: self.id,
            entries: entries.expect("a builder exists only during a build"),
        }
    }

    pub(crate) fn new(id: BuildId) -> Self {
        Self {
            id,
            definition: RefCell::default(),
            used_in_another_build: Cell::new(false),
        }
    }

    pub(crate) fn finish(self) -> Result<Definition> {
        if self.used_in_another_build.get() {
            return Err(Error::Model(USED_IN_ANOTHER_BUILD.to_owned()));
        }
        Ok(self.definition.into_inner())
    }

    fn definition(&self) -> RefMut<'_, Definition> {
        self.check_current();
        self.definition.borrow_mut()
    }

    fn check_current(&self) {
        if recorder::with(|recording| recording.id) != Some(self.id) {
            self.used_in_another_build.set(true);
            recorder::reject(USED_IN_ANOTHER_BUILD);
        }
    }
}
