//! Floating sums in the one order that every backend keeps: neighbours pairwise.

use smc_core::backend::Float;

use super::Simd;

/// The fewest terms in a sum: two of the widest vectors.
const FEWEST_TERMS: usize = 32;

/// `add_pairs` gives the sums of neighbours in two vectors, in order.
#[inline(always)]
fn sum_by<F: Float, V: bytemuck::Pod>(
    terms: &[F],
    spare: &mut [F],
    add_pairs: impl Fn(V, V) -> V,
) -> F {
    let (terms, sums): (&[V], &mut [V]) =
        (bytemuck::cast_slice(terms), bytemuck::cast_slice_mut(spare));
    let mut count = terms.len() / 2;
    for (sum, &[left, right]) in sums.iter_mut().zip(terms.as_chunks().0) {
        *sum = add_pairs(left, right);
    }
    while count > 1 {
        count /= 2;
        for index in 0..count {
            sums[index] = add_pairs(sums[2 * index], sums[2 * index + 1]);
        }
    }
    let mut last = sums[0];
    for _ in 0..(size_of::<V>() / size_of::<F>()).ilog2() {
        last = add_pairs(last, last);
    }
    // Adding zero turns -0 into +0, as more padding would have.
    bytemuck::cast_slice::<V, F>(&[last])[0] + F::default()
}

impl Simd {
    /// The sum of the first `count` terms, after which it writes zeros. Both slices must start on a
    /// cache line, and `spare` must be half as long as `terms`, whose length is a power of two.
    pub fn pairwise_sum<F: Float>(self, terms: &mut [F], count: usize, spare: &mut [F]) -> F {
        let terms = &mut terms[..count.next_power_of_two().max(FEWEST_TERMS)];
        terms[count..].fill(F::default());
        match self {
            Self::Baseline => sum_by(terms, spare, |[a, b]: [F; 2], [c, d]| [a + b, c + d]),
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
                    )
                },
            ),
        }
    }
}
