//! Running sums and maxima.

use super::Simd;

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
    scan!(
        running_sum,
        u32::wrapping_add,
        _mm256_add_epi32,
        _mm512_add_epi32
    );
    scan!(running_max, u32::max, _mm256_max_epu32, _mm512_max_epu32);
}
