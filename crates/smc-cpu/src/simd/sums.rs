//! Floating sums in the one order that every backend keeps: neighbours pairwise.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use smc_core::backend::Float;

use super::Simd;

/// The vectors that are added in registers, before any sum is stored.
const LEAVES: usize = 8;
/// The fewest terms in a sum: that many of the widest vectors.
const FEWEST_TERMS: usize = 16 * LEAVES;

/// `add_pairs` gives the sums of neighbours in two vectors, in order.
#[inline(always)]
fn sum_by<F: Float, V: Pod, const POWERS: usize>(
    terms: &[F],
    spare: &mut [F],
    add_pairs: impl Fn(V, V) -> V,
    square: impl Fn(V) -> V,
) -> [F; POWERS] {
    let leaves = cast_slice::<F, V>(terms).as_chunks::<LEAVES>().0;
    let sums = cast_slice_mut::<F, V>(spare).as_chunks_mut::<POWERS>().0;
    for (sums, mut leaves) in sums.iter_mut().zip(leaves.iter().copied()) {
        for sum in sums {
            let [a, b, c, d, e, f, g, h] = leaves;
            *sum = add_pairs(
                add_pairs(add_pairs(a, b), add_pairs(c, d)),
                add_pairs(add_pairs(e, f), add_pairs(g, h)),
            );
            for leaf in &mut leaves {
                *leaf = square(*leaf);
            }
        }
    }
    let mut count = leaves.len();
    while count > 1 {
        count /= 2;
        for index in 0..count {
            let (left, right) = (sums[2 * index], sums[2 * index + 1]);
            for (power, sum) in sums[index].iter_mut().enumerate() {
                *sum = add_pairs(left[power], right[power]);
            }
        }
    }
    let mut totals = [F::default(); POWERS];
    for (total, mut last) in totals.iter_mut().zip(sums[0]) {
        for _ in 0..(size_of::<V>() / size_of::<F>()).ilog2() {
            last = add_pairs(last, last);
        }
        // Adding zero turns -0 into +0, as more padding would have.
        *total = cast_slice::<V, F>(&[last])[0] + F::default();
    }
    totals
}

impl Simd {
    /// The sum of the first `count` terms, and for two `POWERS` that of their squares. It writes zeros
    /// after them. Both slices must start on a cache line, and `spare` must be half as long as `terms`,
    /// whose length is a power of two.
    pub fn pairwise_sums<F: Float, const POWERS: usize>(
        self,
        terms: &mut [F],
        count: usize,
        spare: &mut [F],
    ) -> [F; POWERS] {
        let terms = &mut terms[..count.next_power_of_two().max(FEWEST_TERMS)];
        terms[count..].fill(F::default());
        match self {
            Self::Baseline => sum_by(
                terms,
                spare,
                |[a, b]: [F; 2], [c, d]| [a + b, c + d],
                |[a, b]| [a * a, b * b],
            ),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.vectorize(
                #[inline(always)]
                move || {
                    use pulp::cast;
                    sum_by(
                        terms,
                        spare,
                        #[inline(always)]
                        |left: [u64; 4], right: [u64; 4]| {
                            let crossed = match size_of::<F>() {
                                4 => cast(simd.avx._mm256_hadd_ps(cast(left), cast(right))),
                                _ => cast(simd.avx._mm256_hadd_pd(cast(left), cast(right))),
                            };
                            cast(simd.avx2._mm256_permute4x64_epi64::<0xd8>(crossed))
                        },
                        #[inline(always)]
                        |x| match size_of::<F>() {
                            4 => cast(simd.avx._mm256_mul_ps(cast(x), cast(x))),
                            _ => cast(simd.avx._mm256_mul_pd(cast(x), cast(x))),
                        },
                    )
                },
            ),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => simd.vectorize(
                #[inline(always)]
                move || {
                    use pulp::cast;
                    let (ops, words) = (simd.avx512f, size_of::<F>() as u32 / 4);
                    let evens: [u32; 16] =
                        std::array::from_fn(|word| word as u32 + word as u32 / words * words);
                    let (evens, odds) = (cast(evens), cast(evens.map(|word| word + words)));
                    sum_by(
                        terms,
                        spare,
                        #[inline(always)]
                        |left: [u64; 8], right: [u64; 8]| {
                            let a = ops._mm512_permutex2var_epi32(cast(left), evens, cast(right));
                            let b = ops._mm512_permutex2var_epi32(cast(left), odds, cast(right));
                            match words {
                                1 => cast(ops._mm512_add_ps(cast(a), cast(b))),
                                _ => cast(ops._mm512_add_pd(cast(a), cast(b))),
                            }
                        },
                        #[inline(always)]
                        |x| match words {
                            1 => cast(ops._mm512_mul_ps(cast(x), cast(x))),
                            _ => cast(ops._mm512_mul_pd(cast(x), cast(x))),
                        },
                    )
                },
            ),
        }
    }
}
