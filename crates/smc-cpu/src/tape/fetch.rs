//! The instruction that reads the store.

use smc_core::backend::Float;

use super::lanes::Source;
use crate::simd::Simd;
use crate::store::HostStore;

/// Turns positions into indices. One that is not a whole number from 0 lies beyond every row.
pub(super) fn indices<F: Float>(simd: Simd, out: &mut [u32], positions: Source<F>) {
    simd.generate(
        out,
        #[inline(always)]
        move |lane| {
            // Adding 2^52 leaves a whole number in the low bits, and unlike a cast it vectorises.
            let position: f64 = positions.at(lane).into();
            let whole = (position + 1.0 / f64::EPSILON).to_bits() as u32;
            if f64::from(whole) == position {
                whole
            } else {
                u32::MAX
            }
        },
    );
}

pub(super) fn gather<F: Float>(
    out: &mut [F],
    store: &HostStore,
    field: u32,
    pages: Source<F>,
    indices: &[u32],
) {
    let lanes = out.iter_mut().zip(indices);
    match pages {
        Source::Scalar(page) => {
            let row = store.row(page, field);
            lanes.for_each(|(out, &index)| *out = row.get(index as usize));
        }
        Source::Lanes(pages) => {
            for ((out, &index), &page) in lanes.zip(pages) {
                *out = store.row(page, field).get(index as usize);
            }
        }
    }
}
