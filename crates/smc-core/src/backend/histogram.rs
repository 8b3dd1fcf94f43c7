//! Bins over the bits of a number. `kernels/histogram.cl` is its twin.

use super::Float;
use crate::Precision;

const SIGN: u64 = 1 << 63;

/// [`Self::COUNT`] neighbouring ranges of keys. A key is a number's bits, at the top of 64, arranged
/// to sort as the numbers do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bins {
    pub lowest_key: u64,
    /// Each bin holds 2^shift keys.
    pub shift: u32,
}

impl Bins {
    const BITS: u32 = 11;
    pub const COUNT: usize = 1 << Self::BITS;
    pub const EVERYTHING: Self = Self {
        lowest_key: 0,
        shift: u64::BITS - Self::BITS,
    };

    #[inline(always)]
    pub fn bin_of<F: Float>(self, x: F) -> Option<usize> {
        let bits = x.top_bits();
        let key = if bits & SIGN == 0 { bits | SIGN } else { !bits };
        let bin = key.checked_sub(self.lowest_key)? >> self.shift;
        (bin < Self::COUNT as u64).then_some(bin as usize)
    }

    /// Finer bins that start where one of these does.
    pub fn inside(self, bin: usize) -> Self {
        Self {
            lowest_key: self.lowest_key + ((bin as u64) << self.shift),
            shift: self.shift.saturating_sub(Self::BITS),
        }
    }

    /// The number in a bin, if it is too narrow for two.
    pub fn only_number(self, bin: usize, precision: Precision) -> Option<f64> {
        let key = self.inside(bin).lowest_key;
        let bits = if key & SIGN == 0 { !key } else { key ^ SIGN };
        match precision {
            Precision::F32 if self.shift <= 32 => Some(f32::from_bits((bits >> 32) as u32).into()),
            Precision::F64 if self.shift == 0 => Some(f64::from_bits(bits)),
            _ => None,
        }
    }
}
