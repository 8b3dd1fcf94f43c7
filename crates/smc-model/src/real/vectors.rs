//! Operations on several [`Real`]s.

use super::Real;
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
        let (mut chosen, mut is_index) = (Self::from(f64::NAN), crate::Condition::from(false));
        for (index, &option) in (0..).zip(&options) {
            let is_this = self.eq(f64::from(index));
            (chosen, is_index) = (is_this.pick(option, chosen), is_index | is_this);
        }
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
