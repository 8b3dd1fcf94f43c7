//! A machine's vectors, which can trade places without being copied.

use std::ops::{Index, IndexMut};

use smc_core::backend::Float;

use super::lanes::Source;
use super::{BLOCK, Operand, Register};
use crate::simd::Aligned;

#[derive(Default)]
pub(super) struct Registers<F: Float> {
    vectors: Vec<Aligned<F, BLOCK>>,
    /// Each register's index among the vectors.
    places: Vec<usize>,
}

impl<F: Float> Registers<F> {
    pub fn reserve(&mut self, count: usize) {
        if self.vectors.len() < count {
            self.vectors.resize(count, Aligned::default());
            self.places.extend(self.places.len()..count);
        }
    }

    pub fn swap(&mut self, first: Register, second: Register) {
        self.places.swap(first, second);
    }

    pub fn pair(&mut self, from: Register, to: Register) -> (&[F; BLOCK], &mut [F; BLOCK]) {
        let [from, to] = (self.vectors)
            .get_disjoint_mut([self.places[from], self.places[to]])
            .expect("the compiler gives copies new registers");
        (&from.0, &mut to.0)
    }

    /// The register that an instruction writes, and a way to read the others.
    #[inline(always)]
    pub fn split<'a>(
        &'a mut self,
        cells: &'a [F],
        out: Register,
    ) -> (&'a mut [F; BLOCK], impl Fn(Operand) -> Source<'a, F>) {
        let (places, out) = (&self.places[..], self.places[out]);
        let (before, rest) = self.vectors.split_at_mut(out);
        let (target, after) = rest.split_at_mut(1);
        let (before, after) = (&*before, &*after);
        let source = move |operand| match operand {
            Operand::Lanes(register) => match places[register] {
                place if place < out => Source::Lanes(&before[place].0),
                place => Source::Lanes(&after[place - out - 1].0),
            },
            Operand::Scalar(cell) => Source::Scalar(cells[cell]),
        };
        (&mut target[0].0, source)
    }
}

impl<F: Float> Index<Register> for Registers<F> {
    type Output = [F; BLOCK];

    fn index(&self, register: Register) -> &[F; BLOCK] {
        &self.vectors[self.places[register]].0
    }
}

impl<F: Float> IndexMut<Register> for Registers<F> {
    fn index_mut(&mut self, register: Register) -> &mut [F; BLOCK] {
        &mut self.vectors[self.places[register]].0
    }
}
