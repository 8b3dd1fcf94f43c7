//! Chooses the instruction set at run time, and holds the scans that compilers do not vectorise.

use std::fmt;

#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};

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

/// Defines an inclusive scan, in place, for an operation whose identity is 0.
macro_rules! scan {
    ($name:ident, $scalar:path, $avx2:ident, $avx512:ident) => {
        /// The length must be a multiple of 16.
        pub fn $name(self, values: &mut [u32]) {
            match self {
                Self::Baseline => {
                    let mut running = 0;
                    for value in values {
                        running = $scalar(running, *value);
                        *value = running;
                    }
                }
                #[cfg(target_arch = "x86_64")]
                Self::Avx2(simd) => simd.vectorize(
                    #[inline(always)]
                    || {
                        let (ops, last) = (simd.avx2, simd.avx._mm256_set1_epi32(7));
                        let mut carry = simd.avx._mm256_setzero_si256();
                        for chunk in values.as_chunks_mut::<8>().0 {
                            let mut x = pulp::cast(*chunk);
                            x = ops.$avx2(x, ops._mm256_slli_si256::<4>(x));
                            x = ops.$avx2(x, ops._mm256_slli_si256::<8>(x));
                            let low_half = ops._mm256_permute2x128_si256::<0x08>(x, x);
                            x = ops.$avx2(x, ops._mm256_shuffle_epi32::<0xff>(low_half));
                            *chunk = pulp::cast(ops.$avx2(x, carry));
                            carry = ops.$avx2(carry, ops._mm256_permutevar8x32_epi32(x, last));
                        }
                    },
                ),
                #[cfg(target_arch = "x86_64")]
                Self::Avx512(simd) => simd.vectorize(
                    #[inline(always)]
                    || {
                        let ops = simd.avx512f;
                        let (zero, last) = (ops._mm512_setzero_si512(), ops._mm512_set1_epi32(15));
                        let mut carry = zero;
                        for chunk in values.as_chunks_mut::<16>().0 {
                            let mut x = pulp::cast(*chunk);
                            x = ops.$avx512(x, ops._mm512_alignr_epi32::<15>(x, zero));
                            x = ops.$avx512(x, ops._mm512_alignr_epi32::<14>(x, zero));
                            x = ops.$avx512(x, ops._mm512_alignr_epi32::<12>(x, zero));
                            x = ops.$avx512(x, ops._mm512_alignr_epi32::<8>(x, zero));
                            *chunk = pulp::cast(ops.$avx512(x, carry));
                            carry = ops.$avx512(carry, ops._mm512_permutexvar_epi32(last, x));
                        }
                    },
                ),
            }
        }
    };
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

    scan!(
        running_sum,
        u32::wrapping_add,
        _mm256_add_epi32,
        _mm512_add_epi32
    );
    scan!(running_max, u32::max, _mm256_max_epu32, _mm512_max_epu32);
}

/// Out of line, so that the slow copy of a loop does not crowd its caller.
#[inline(never)]
fn baseline<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// An array on a cache line's boundary, so that no vector load straddles two.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Aligned<T, const LENGTH: usize>(pub [T; LENGTH]);

impl<T: Copy + Default, const LENGTH: usize> Default for Aligned<T, LENGTH> {
    fn default() -> Self {
        Self([T::default(); LENGTH])
    }
}

/// Loops over this many lanes at a time need no scalar remainder.
pub(crate) fn padded(count: usize) -> usize {
    count.next_multiple_of(16)
}
