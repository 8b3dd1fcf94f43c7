//! Operations on several [`Real`]s.

use smc_core::graph::{Op, index_below};

use super::{Real, Source};
use crate::{IntoReal, faults, recorder, shape};

/// The sum of the products of two sequences of [`Real`]s or `f64`s, which must be equally long.
pub fn dot(
    left: impl IntoIterator<Item = impl IntoReal>,
    right: impl IntoIterator<Item = impl IntoReal>,
) -> Real {
    let (left, right) = (shape::reals(left), shape::reals(right));
    if left.len() != right.len() {
        recorder::reject(format!(
            "`dot` is given {} and {} numbers",
            left.len(),
            right.len()
        ));
        return f64::NAN.into();
    }
    let mut pairs = left.into_iter().zip(right);
    let first = pairs.next().map_or(0.0.into(), |(a, b)| a * b);
    pairs.fold(first, |sum, (a, b)| a.mul_add(b, sum))
}

impl Real {
    /// The option at this index, counted from 0. Any other index gives NaN.
    pub fn choose(self, options: impl IntoIterator<Item = impl IntoReal>) -> Self {
        let options = shape::reals(options);
        let chosen = recorder::with(|recording| {
            let (options, index) = (recording.values(&options), recording.value(self));
            let element = Op::Element(recording.graph.list(&options), index);
            let element = recording.graph.push(element);
            recording.real(element)
        });
        let constant = || {
            Some(
                index_below(self.as_constant()?, options.len() as u32)
                    .map_or(f64::NAN.into(), |k| options[k]),
            )
        };
        let chosen = constant().or(chosen).unwrap_or(Self(Source::Stray));
        let is_index = self.abs().floor().eq(self) & self.lt(options.len() as f64);
        let cause = format!(
            "the index that chooses among {} options is not a whole number from 0 to {}{}",
            options.len(),
            options.len().saturating_sub(1),
            faults::dependencies(self)
        );
        faults::explain(chosen, is_index, cause);
        chosen
    }
}
