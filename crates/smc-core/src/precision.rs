//! The floating-point format of a run.

use std::{fmt, str::FromStr};

use crate::Error;

/// The format of particles, weights and a model's arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// IEEE binary32: about seven digits, and whole numbers up to 2^24.
    F32,
    /// IEEE binary64: about sixteen digits, and whole numbers up to 2^53.
    #[default]
    F64,
}

#[doc(hidden)]
impl Precision {
    /// The size of one number.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The stored bits of the significand.
    #[inline(always)]
    pub const fn fraction_bits(self) -> usize {
        match self {
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The gap between 1 and the next number.
    #[inline(always)]
    pub const fn epsilon(self) -> f64 {
        1.0 / (1u64 << self.fraction_bits()) as f64
    }

    /// The nearest number of this format.
    pub fn round(self, value: f64) -> f64 {
        match self {
            Self::F32 => f64::from(value as f32),
            Self::F64 => value,
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        })
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let all = [Self::F64, Self::F32];
        all.into_iter()
            .find(|precision| precision.to_string() == name)
            .ok_or_else(|| Error::unknown("precision", name, all))
    }
}
