//! Chooses the instruction set at run time. The submodules hold what compilers vectorise poorly.

mod aligned;
mod gather;
mod philox;
mod prefetch;
mod round;
mod scans;
mod spread;
mod sums;
#[cfg(test)]
mod tests;
mod vector;

use std::fmt;

#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};

pub(crate) use aligned::{Aligned, AlignedVec, zeros};
pub(crate) use prefetch::Prefetcher;
pub(crate) use spread::{ENDS, MARKS, RUN};
pub(crate) use vector::{Vector, Vectors};

/// A set of vector instructions. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum SimdLevel {
    /// Whatever the compilation target always has: NEON on AArch64, SSE2 on x86-64.
    Baseline,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, BW, CD, DQ and VL.
    Avx512,
}

impl SimdLevel {
    /// The levels that this processor has, narrowest first.
    pub fn available() -> Vec<Self> {
        let all = [Self::Baseline, Self::Avx2, Self::Avx512];
        all.into_iter()
            .filter(|&level| Simd::at(level).is_some())
            .collect()
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Baseline if cfg!(target_arch = "aarch64") => "NEON",
            Self::Baseline => "baseline SIMD",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
        })
    }
}

/// A level, with the proof that the processor has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Simd {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
}

impl Simd {
    pub fn at(level: SimdLevel) -> Option<Self> {
        match level {
            SimdLevel::Baseline => Some(Self::Baseline),
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => V4::try_new().map(Self::Avx512),
            #[cfg(not(target_arch = "x86_64"))]
            _ => None,
        }
    }

    pub fn widest() -> Self {
        let wide = Self::at(SimdLevel::Avx512).or_else(|| Self::at(SimdLevel::Avx2));
        wide.unwrap_or(Self::Baseline)
    }

    pub fn level(self) -> SimdLevel {
        match self {
            Self::Baseline => SimdLevel::Baseline,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => SimdLevel::Avx2,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => SimdLevel::Avx512,
        }
    }

    /// Compiles `work` once for each level. It and all that it calls must be inlined.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        match self {
            Self::Baseline => baseline(work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.vectorize(work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => simd.vectorize(work),
        }
    }

    #[inline(always)]
    pub fn map<T: Copy, U>(self, out: &mut [U], input: &[T], function: impl Fn(T) -> U) {
        self.run(
            #[inline(always)]
            move || {
                for (out, &x) in out.iter_mut().zip(input) {
                    *out = function(x);
                }
            },
        );
    }

    #[inline(always)]
    pub fn map2<T: Copy, U: Copy, V>(
        self,
        out: &mut [V],
        left: &[T],
        right: &[U],
        function: impl Fn(T, U) -> V,
    ) {
        self.run(
            #[inline(always)]
            move || {
                for ((out, &x), &y) in out.iter_mut().zip(left).zip(right) {
                    *out = function(x, y);
                }
            },
        );
    }

    /// Bit k is truth k.
    #[inline(always)]
    pub fn bits_of(self, truths: [bool; 16]) -> u16 {
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx2(V3 { sse2, .. }) | Self::Avx512(V4 { sse2, .. }) = self {
            let bytes = truths.map(|truth| u8::from(truth).wrapping_neg());
            return sse2._mm_movemask_epi8(pulp::cast(bytes)) as u16;
        }
        (0..)
            .zip(truths)
            .map(|(k, truth)| u16::from(truth) << k)
            .sum()
    }

    /// Sets each entry from its index.
    #[inline(always)]
    pub fn generate<U>(self, out: &mut [U], function: impl Fn(usize) -> U) {
        self.run(
            #[inline(always)]
            move || {
                for (index, out) in out.iter_mut().enumerate() {
                    *out = function(index);
                }
            },
        );
    }
}

/// Out of line, so that the slow copy of a loop does not crowd its caller.
#[inline(never)]
fn baseline<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Loops over this many lanes at a time need no scalar remainder.
pub(crate) fn padded(count: usize) -> usize {
    count.next_multiple_of(16)
}
