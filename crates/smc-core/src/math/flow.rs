//! Branches and loops, for the functions whose work depends on their arguments.

use super::Arithmetic;
use crate::backend::Float;

/// [`Arithmetic`] that can branch. Code over this trait does not vectorise, so the CPU runs its
/// common paths piece by piece and the whole only for the lanes that are left.
pub trait Flow: Arithmetic {
    /// Computes one of the two.
    fn branch<const N: usize>(
        mask: Self::Mask,
        yes: impl FnOnce() -> [Self; N],
        no: impl FnOnce() -> [Self; N],
    ) -> [Self; N];

    /// Applies `step` for as long as the state `goes_on`.
    fn repeat_while<const N: usize>(
        state: [Self; N],
        goes_on: impl Fn([Self; N]) -> Self::Mask,
        step: impl Fn([Self; N]) -> [Self; N],
    ) -> [Self; N];
}

impl<F: Float> Flow for F {
    #[inline(always)]
    fn branch<const N: usize>(
        mask: bool,
        yes: impl FnOnce() -> [Self; N],
        no: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        if mask { yes() } else { no() }
    }

    #[inline(always)]
    fn repeat_while<const N: usize>(
        mut state: [Self; N],
        goes_on: impl Fn([Self; N]) -> bool,
        step: impl Fn([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        while goes_on(state) {
            state = step(state);
        }
        state
    }
}
