//! A machine's vectors, which can trade places without being copied.

use std::ops::{Index, IndexMut};

use smc_core::backend::Float;

use super::{Operand, Register};
use crate::simd::AlignedVec;

#[derive(Clone, Copy)]
pub(super) enum LaneSource<'a, F> {
    Lanes(&'a [F]),
    Scalar(F),
}

impl<'a, F: Copy> LaneSource<'a, F> {
    pub fn at(self, lane: usize) -> F {
        match self {
            Self::Lanes(lanes) => lanes[lane],
            Self::Scalar(number) => number,
        }
    }

    pub fn lanes(self) -> Option<&'a [F]> {
        match self {
            Self::Lanes(lanes) => Some(lanes),
            Self::Scalar(_) => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Registers<F> {
    numbers: AlignedVec<F>,
    lanes: usize,
    /// Where each register starts among the numbers.
    starts: Vec<usize>,
}

impl<F: Float> Registers<F> {
    pub fn reset(&mut self, count: usize, lanes: usize, strip: usize) {
        // An odd number of strips apart, the registers do not compete for the same sets of the cache.
        let pitch = lanes | strip;
        if self.numbers.len() < count * pitch {
            self.numbers = AlignedVec::zeros(count * pitch);
        }
        self.lanes = lanes;
        self.starts.clear();
        self.starts
            .extend((0..count).map(|register| register * pitch));
    }

    pub fn swap(&mut self, first: Register, second: Register) {
        self.starts.swap(first, second);
    }

    pub fn pair(&mut self, registers: [Register; 2]) -> [&mut [F]; 2] {
        let ranges =
            registers.map(|register| self.starts[register]..self.starts[register] + self.lanes);
        (self.numbers.get_disjoint_mut(ranges))
            .expect("the compiler gives each a register of its own")
    }

    /// All the numbers, and where each register starts among them.
    #[inline(always)]
    pub fn numbers_and_starts(&mut self) -> (&mut [F], &[usize]) {
        (&mut self.numbers, &self.starts)
    }

    /// The register that an instruction writes, and a way to read the others. Each register that is
    /// read runs on past its last lane.
    #[inline(always)]
    pub fn split<'a>(
        &'a mut self,
        cells: &'a [F],
        out: Register,
    ) -> (&'a mut [F], impl Fn(Operand) -> LaneSource<'a, F>) {
        let (starts, out, lanes) = (&self.starts[..], self.starts[out], self.lanes);
        let (before, rest) = self.numbers.split_at_mut(out);
        let (target, after) = rest.split_at_mut(lanes);
        let (before, after) = (&*before, &*after);
        let source = move |operand| match operand {
            Operand::Lanes(register) => match starts[register] {
                start if start < out => LaneSource::Lanes(&before[start..]),
                start => LaneSource::Lanes(&after[start - out - lanes..]),
            },
            Operand::Scalar(cell) => LaneSource::Scalar(cells[cell]),
        };
        (target, source)
    }
}

impl<F> Index<Register> for Registers<F> {
    type Output = [F];

    fn index(&self, register: Register) -> &[F] {
        &self.numbers[self.starts[register]..][..self.lanes]
    }
}

impl<F> IndexMut<Register> for Registers<F> {
    fn index_mut(&mut self, register: Register) -> &mut [F] {
        &mut self.numbers[self.starts[register]..][..self.lanes]
    }
}
