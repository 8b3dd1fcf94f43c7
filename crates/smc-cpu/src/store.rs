//! The store in host memory. Its entries are atomic only so that threads may share them.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use smc_core::backend::{Entries, Float, Store, StoreShape};
use smc_core::graph::index_below;
use smc_core::memory::Reservation;
use smc_core::{Precision, Result};

/// A few of these fit in a core's own cache.
const SHORT_ROW_BYTES: usize = 1 << 18;

/// One of the two is empty.
#[derive(Default)]
pub(crate) struct HostStore {
    shape: StoreShape,
    /// The position of the first entry of each row.
    origin: usize,
    singles: Vec<AtomicU32>,
    doubles: Vec<AtomicU64>,
    _reservation: Reservation,
}

/// The entries of one field on one page.
pub(crate) struct StoreRow<'a> {
    origin: usize,
    singles: &'a [AtomicU32],
    doubles: &'a [AtomicU64],
}

impl HostStore {
    pub fn allocate(shape: StoreShape, origin: usize, precision: Precision) -> Result<Store> {
        let reservation = Reservation::new(shape.bytes(precision))?;
        let length = |wanted| {
            if precision == wanted {
                shape.entries() as usize
            } else {
                0
            }
        };
        let numbers = Self {
            shape,
            origin: if shape.is_positional { origin } else { 0 },
            singles: bytemuck::zeroed_vec(length(Precision::F32)),
            doubles: bytemuck::zeroed_vec(length(Precision::F64)),
            _reservation: reservation,
        };
        Ok(Store::new(shape, numbers))
    }

    /// It is empty if there is no such page.
    #[inline(always)]
    pub fn row<F: Float>(&self, page: F, field: u32) -> StoreRow<'_> {
        let (fields, positions) = (self.shape.fields as usize, self.shape.positions as usize);
        let range = index_below(page, self.shape.pages).map_or(0..0, |page| {
            let start = (page * fields + field as usize) * positions;
            start..start + positions
        });
        StoreRow {
            origin: self.origin,
            ..self.entries(range)
        }
    }

    #[inline(always)]
    fn entries(&self, range: Range<usize>) -> StoreRow<'_> {
        StoreRow {
            origin: 0,
            singles: self.singles.get(range.clone()).unwrap_or_default(),
            doubles: self.doubles.get(range).unwrap_or_default(),
        }
    }
}

impl Entries for HostStore {
    fn read(&self, range: Range<usize>) -> Result<Vec<f64>> {
        let (row, all) = (self.entries(range.clone()), 0..range.len());
        Ok(match row.doubles {
            [] => all.map(|k| row.get::<f32>(k).into()).collect(),
            _ => all.map(|k| row.get(k)).collect(),
        })
    }

    fn write(&self, start: usize, values: &[f64]) -> Result<()> {
        let row = self.entries(start..start + values.len());
        match row.doubles {
            [] => row.write(0, &Vec::from_iter(values.iter().map(|&x| x as f32))),
            _ => row.write(0, values),
        }
        Ok(())
    }
}

impl StoreRow<'_> {
    /// NaN if there is no such position.
    #[inline(always)]
    pub fn get<F: Float>(&self, position: usize) -> F {
        let position = position.wrapping_sub(self.origin);
        let bits = match F::PRECISION {
            Precision::F32 => {
                (self.singles.get(position)).map(|x| u64::from(x.load(Relaxed)) << 32)
            }
            Precision::F64 => self.doubles.get(position).map(|x| x.load(Relaxed)),
        };
        bits.map_or(F::constant(f64::NAN), F::from_top_bits)
    }

    /// Brings a short row into the cache in order, which is far quicker than missing at random.
    pub fn warm(&self) {
        if size_of_val(self.singles) + size_of_val(self.doubles) <= SHORT_ROW_BYTES {
            let singles = self
                .singles
                .iter()
                .step_by(16)
                .map(|x| u64::from(x.load(Relaxed)));
            let doubles = self.doubles.iter().step_by(8).map(|x| x.load(Relaxed));
            std::hint::black_box(singles.chain(doubles).fold(0, u64::wrapping_add));
        }
    }

    pub fn write<F: Float>(&self, first: usize, values: &[F]) {
        let first = first - self.origin;
        for (entry, value) in self.singles.iter().skip(first).zip(values) {
            entry.store(value.low_word(), Relaxed);
        }
        for (entry, value) in self.doubles.iter().skip(first).zip(values) {
            entry.store(value.top_bits(), Relaxed);
        }
    }
}
