//! The vocabulary in which a model is declared.

mod accumulators;
mod angles;
mod bayes;
mod carried;
mod data;
mod factors;
mod guidance;
mod priors;
mod states;
mod sub_steps;

use std::cell::{Cell, RefCell, RefMut};

use smc_core::graph::Op;
use smc_core::{Error, Result};

pub use bayes::BayesBuilder;
pub use data::Time;
pub use factors::Factor;
pub(crate) use factors::Levels;
pub use priors::{Flat, Lkj, UnknownPrior};
pub use states::State;
pub use sub_steps::{Interpolated, SubStep};

use crate::definition::Definition;
use crate::real::BuildId;
use crate::recorder;
use crate::{Bounds, Distribution, IntoReal, Parameter, Real, Shape, Table, faults, loops};

const USED_IN_ANOTHER_BUILD: &str = "one model's builder is used inside the build of another";

/// Declares the parts of a model, inside [`StateSpaceModel::build`](crate::StateSpaceModel::build).
///
/// No method fails: `build` returns the first mistake.
pub struct ModelBuilder {
    id: BuildId,
    definition: RefCell<Definition>,
    used_in_another_build: Cell<bool>,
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
        (definition.parameters).push(Parameter::new(name, default, range));
        value
    }

    /// An intermediate draw: made afresh for each particle at each step, and not kept.
    pub fn draw<D: Distribution>(&self, distribution: D) -> D::Value {
        let mut definition = self.definition();
        definition.intermediate_draws += 1;
        let subject = format!("intermediate draw {}", definition.intermediate_draws);
        faults::draw(&distribution, &subject)
    }

    /// A loop that is not unrolled. `body` runs once, takes the index from 0 and the carried values, and
    /// gives the next ones. Its draws are fresh at each iteration. For steps through time, use
    /// [`euler`](Self::euler).
    ///
    /// `count` is a whole number: up to 2^24 if it is a constant, and otherwise up to 2^16.
    ///
    /// ```
    /// use smc_model::{ModelBuilder, Normal, Real};
    ///
    /// fn ten_generations(m: &ModelBuilder, x: Real) -> Real {
    ///     m.repeat(10.0, x, |_, x| m.draw(Normal::new(x + x.sin(), 0.1)))
    /// }
    /// ```
    pub fn repeat<V: Shape>(
        &self,
        count: impl IntoReal,
        initial: V,
        body: impl FnOnce(Real, V) -> V,
    ) -> V {
        self.check_current();
        loops::repeat(count.into(), initial, body)
    }

    /// The sum of `value` over the units of a panel, each weighted by its entry in this unit's row of the
    /// panel's coupling. In a sub-step it is summed afresh at each, and `value` is a function of the states as
    /// that sub-step starts.
    ///
    /// ```
    /// use smc_model::{ModelBuilder, Normal};
    ///
    /// fn lakes(m: &ModelBuilder) {
    ///     let x = m.state("x", Normal::new(0.0, 1.0));
    ///     let inflow = m.coupled(x.previous());
    ///     let x = m.transition(x, Normal::new(0.5 * x.previous() + inflow, 1.0));
    ///     m.observe("y", Normal::new(x, 1.0));
    /// }
    /// ```
    pub fn coupled(&self, value: impl IntoReal) -> Real {
        self.definition().is_coupled = true;
        recorder::record([value.into()], |graph, [value]| {
            graph.push(Op::Coupled(value))
        })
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
        Table {
            build: self.id,
            entries: recorder::with_open(|recording| recording.graph.table(entries)),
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
