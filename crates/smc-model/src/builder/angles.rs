//! Declares the quantities that are angles.

use super::{ModelBuilder, State};
use crate::{IntoReal, Law};

impl ModelBuilder {
    /// As [`state`](Self::state), for angles in radians, which are summarised on the circle. A state
    /// that is drawn from a [`VonMises`](crate::VonMises) or a
    /// [`WrappedNormal`](crate::WrappedNormal) is one without this.
    ///
    /// The particles keep the values that the model gives them, whole turns included.
    pub fn angle<L: Law>(&self, name: &str, start: L) -> State<L::Value> {
        let first = self.definition().state_names.len();
        let state = self.state(name, start);
        let mut definition = self.definition();
        let names = definition.state_names[first..].to_vec();
        definition.declared_angles.extend(names);
        state
    }

    /// As [`derived`](Self::derived), for an angle in radians.
    pub fn derived_angle(&self, name: &str, value: impl IntoReal) {
        self.derived(name, value);
        self.definition().declared_angles.push(name.to_owned());
    }
}
