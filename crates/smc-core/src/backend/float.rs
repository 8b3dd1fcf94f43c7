//! The two formats in which backends store numbers, and how a log-weight carries a fault.

use crate::math::Arithmetic;

/// `f32` or `f64`.
pub trait Float:
    Arithmetic<Mask = bool> + bytemuck::Pod + PartialOrd + Default + Into<f64> + Send + Sync
{
    /// Orders numbers as their values do, with faults above them all.
    type Rank: Ord + Copy;

    fn rank(self) -> Self::Rank;
    fn from_rank(rank: Self::Rank) -> Self;

    /// The log-weight of a failed particle: a quiet NaN whose payload is the program's diagnosis.
    fn fault(diagnosis: u32) -> Self;
    fn diagnosis(self) -> u32;

    /// The low 32 bits.
    fn low_word(self) -> u32;
    /// Its bits, at the top of 64.
    fn top_bits(self) -> u64;
    fn from_top_bits(bits: u64) -> Self;

    /// Devices differ in the sign of a NaN, which would decide where it sorts.
    #[inline(always)]
    fn with_positive_nan(self) -> Self {
        Self::select(self.equals(self), self, Self::constant(f64::NAN).abs())
    }

    /// Widens a log-weight. A plain conversion need not keep the payload of a fault.
    fn widen_log_weight(self) -> f64 {
        let wide: f64 = self.into();
        if wide.is_nan() {
            f64::fault(self.diagnosis())
        } else {
            wide
        }
    }
}

const PAYLOAD: u32 = (1 << 22) - 1;

macro_rules! implement_float {
    ($float:ident, $bits:ident, $rank:ident, $quiet_nan:literal) => {
        impl Float for $float {
            type Rank = $rank;

            #[inline(always)]
            fn rank(self) -> $rank {
                let bits = $float::to_bits(self) as $rank;
                bits ^ ((bits >> ($rank::BITS - 1)) & $rank::MAX)
            }
            #[inline(always)]
            fn from_rank(rank: $rank) -> Self {
                $float::from_bits($float::from_bits(rank as $bits).rank() as $bits)
            }
            fn fault(diagnosis: u32) -> Self {
                $float::from_bits($quiet_nan | $bits::from(diagnosis & PAYLOAD))
            }
            fn diagnosis(self) -> u32 {
                self.low_word() & PAYLOAD
            }
            #[inline(always)]
            fn low_word(self) -> u32 {
                $float::to_bits(self) as u32
            }
            #[inline(always)]
            fn top_bits(self) -> u64 {
                u64::from($float::to_bits(self)) << (64 - $bits::BITS)
            }
            #[inline(always)]
            fn from_top_bits(bits: u64) -> Self {
                $float::from_bits((bits >> (64 - $bits::BITS)) as $bits)
            }
        }
    };
}

implement_float!(f32, u32, i32, 0x7fc0_0000);
implement_float!(f64, u64, i64, 0x7ff8_0000_0000_0000);
