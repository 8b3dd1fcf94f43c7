//! The instruction that reads the store.

use smc_core::backend::Float;

use super::BLOCK;
use super::registers::LaneSource;
use crate::simd::{Aligned, Simd};
use crate::store::HostStore;

/// How many rows a thread is taken to have in its cache.
const WARM_ROWS: usize = 16;

/// One thread's buffers.
#[derive(Default)]
pub(super) struct Fetcher {
    /// The position that each lane reads.
    pub indices: Aligned<u32, BLOCK>,
    /// The fields and pages that it last warmed, the latest first.
    warm: [Option<(u32, u64)>; WARM_ROWS],
}

impl Fetcher {
    /// One that is not a whole number from 0 lies beyond every row.
    pub fn set_positions<F: Float>(&mut self, simd: Simd, count: usize, positions: LaneSource<F>) {
        let out = &mut self.indices.0[..count];
        match positions {
            LaneSource::Scalar(position) => out.fill(index_from(position)),
            LaneSource::Lanes(positions) => simd.map(out, positions, index_from),
        }
    }

    pub fn warm<F: Float>(&mut self, store: &HostStore, field: u32, page: F) {
        let name = Some((field, page.top_bits()));
        if !self.warm.contains(&name) {
            store.row(page, field).warm();
            self.warm.rotate_right(1);
            self.warm[0] = name;
        }
    }

    pub fn gather<F: Float>(
        &self,
        out: &mut [F],
        store: &HostStore,
        field: u32,
        pages: LaneSource<F>,
    ) {
        let lanes = out.iter_mut().zip(&self.indices.0);
        match pages {
            LaneSource::Scalar(page) => {
                let row = store.row(page, field);
                lanes.for_each(|(out, &index)| *out = row.get(index as usize));
            }
            LaneSource::Lanes(pages) => {
                for ((out, &index), &page) in lanes.zip(pages) {
                    *out = store.row(page, field).get(index as usize);
                }
            }
        }
    }
}

/// Adding 2^52 leaves a whole number in the low bits, and unlike a cast it vectorises.
#[inline(always)]
fn index_from<F: Float>(position: F) -> u32 {
    let position: f64 = position.into();
    let whole = (position + 1.0 / f64::EPSILON).to_bits() as u32;
    if f64::from(whole) == position {
        whole
    } else {
        u32::MAX
    }
}
