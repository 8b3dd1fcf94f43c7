//! Declares states that tell of one step alone.

use ndarray::Array1;

use super::states::ShapedLaw;
use super::{ModelBuilder, State};
use crate::definition::AnyLaw;
use crate::{Law, Real, Shape, recorder};

impl ModelBuilder {
    /// Declares a state that starts again from 0 at each row, as pomp's `accumvars` do: its
    /// [`previous`](State::previous) is always 0.
    pub fn accumulator(&self, name: &str) -> State {
        self.accumulating(self.state(name, 0.0))
    }

    /// As [`accumulator`](Self::accumulator), for an array of this length.
    pub fn accumulators(&self, name: &str, length: usize) -> State<Array1<Real>> {
        self.accumulating(self.state(name, Array1::from_elem(length, Real::from(0.0))))
    }

    fn accumulating<V: Shape>(&self, state: State<V>) -> State<V> {
        let mut definition = self.definition();
        definition
            .accumulators
            .extend(state.columns().unwrap_or_default());
        definition.layout.timing.has_accumulator = true;
        state.resetting()
    }

    /// A draw or any other value of the transition, which is reported under this name as a state is.
    ///
    /// It is a state whose start is 0. So without [`transition_first`](Self::transition_first) it is 0
    /// at the first row, and no observation may use it. Inside a sub-step or loop, add to an
    /// [`accumulator`](Self::accumulator) instead.
    ///
    /// ```
    /// use smc_model::{Binomial, ModelBuilder, Poisson};
    ///
    /// fn outbreak(m: &ModelBuilder) {
    ///     m.transition_first();
    ///     let s = m.state("susceptible", 1000.0);
    ///     let infections = m.named("infections", Binomial::new(s.previous(), 0.1));
    ///     m.transition(s, s.previous() - infections);
    ///     m.observe("cases", Poisson::new(0.5 * infections));
    /// }
    /// ```
    pub fn named<L: Law>(&self, name: &str, law: L) -> L::Value {
        if recorder::with(|recording| recording.graph.innermost_loop().is_some()) == Some(true) {
            recorder::reject(format!(
                "`{name}` is named inside a sub-step or loop, where it has many values for one row; \
                 declare an `accumulator` outside, and add to it at each step"
            ));
        }
        let (axes, law) = (law.law_axes(), law.into_any_law());
        let length = match &law {
            AnyLaw::Fixed(values) => values.len(),
            AnyLaw::Random(family) => family.dimension(),
        };
        let zeros = AnyLaw::Fixed(vec![0.0.into(); length]);
        let state = self.state(name, ShapedLaw::<L::Value>::new(zeros, axes));
        self.definition()
            .named
            .extend(state.columns().unwrap_or_default());
        self.transition(state, ShapedLaw::new(law, axes))
    }
}
