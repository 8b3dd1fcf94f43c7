//! Arrays that start on a cache line, so that no vector load straddles two.

use std::ops::{Deref, DerefMut, Range};

use bytemuck::Pod;
use ndarray::{Array1, Array2, s};

pub(super) const LINE_BYTES: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Aligned<T, const LENGTH: usize>(pub [T; LENGTH]);

impl<T: Copy + Default, const LENGTH: usize> Default for Aligned<T, LENGTH> {
    fn default() -> Self {
        Self([T::default(); LENGTH])
    }
}

/// Its length is fixed. Large ones take their zeroed pages only when they are used.
#[derive(Default)]
pub(crate) struct AlignedVec<T> {
    storage: Vec<T>,
    used: Range<usize>,
}

impl<T: Pod> AlignedVec<T> {
    pub fn zeros(length: usize) -> Self {
        let storage: Vec<T> = bytemuck::zeroed_vec(length + LINE_BYTES / size_of::<T>());
        let start = storage.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<T>();
        let used = start..start + length;
        Self { storage, used }
    }
}

impl<T> Deref for AlignedVec<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.used.clone()]
    }
}

impl<T> DerefMut for AlignedVec<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.used.clone()]
    }
}

pub(crate) fn zeros<T: Pod>(rows: usize, stride: usize) -> Array2<T> {
    let AlignedVec { storage, used } = AlignedVec::zeros(rows * stride);
    let entries = Array1::from(storage).slice_move(s![used]);
    let table = entries.into_shape_with_order((rows, stride));
    table.expect("the entries are as many, and in one piece")
}
