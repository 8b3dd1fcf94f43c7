//! Copies each child's number from its parent.

use smc_core::backend::Float;

use super::Simd;

#[inline(always)]
fn one_by_one<F: Float, const LANES: usize>(
    out: &mut [F; LANES],
    old: &[F],
    parents: [u32; LANES],
) {
    for (out, parent) in out.iter_mut().zip(parents) {
        *out = old[parent as usize];
    }
}

/// Neighbours mostly have their parents in the two vectors from the first one's, where `pick` finds
/// them with one shuffle. It gives None if any lies outside.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn by_windows<F: Float, const LANES: usize>(
    out: &mut [F],
    old: &[F],
    parents: &[u32],
    pick: impl Fn([[u64; 8]; 2], &[u32; LANES]) -> Option<[u64; 8]>,
) {
    for (out, parents) in out.as_chunks_mut().0.iter_mut().zip(parents.as_chunks().0) {
        let start = parents[0] as usize;
        if let Some(window) = old.get(start..start + 2 * LANES)
            && let Some(picked) = pick(
                bytemuck::pod_read_unaligned(bytemuck::cast_slice(window)),
                parents,
            )
        {
            *out = bytemuck::cast(picked);
        } else {
            one_by_one(out, old, *parents);
        }
    }
}

impl Simd {
    /// The children must number a multiple of 16.
    pub fn gather<F: Float>(self, out: &mut [F], old: &[F], parents: &[u32]) {
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx512(simd) = self {
            use pulp::cast;
            let ops = simd.avx512f;
            return simd.vectorize(
                #[inline(always)]
                move || match size_of::<F>() {
                    4 => by_windows::<F, 16>(
                        out,
                        old,
                        parents,
                        #[inline(always)]
                        |[low, high], parents| {
                            let places =
                                ops._mm512_sub_epi32(cast(*parents), cast([parents[0]; 16]));
                            let picked =
                                ops._mm512_permutex2var_epi32(cast(low), places, cast(high));
                            let outside = ops._mm512_test_epi32_mask(places, cast([!31u32; 16]));
                            (outside == 0).then_some(cast(picked))
                        },
                    ),
                    _ => by_windows::<F, 8>(
                        out,
                        old,
                        parents,
                        #[inline(always)]
                        |[low, high], parents| {
                            let places = simd
                                .avx2
                                ._mm256_sub_epi32(cast(*parents), cast([parents[0]; 8]));
                            let places = ops._mm512_cvtepu32_epi64(places);
                            let picked =
                                ops._mm512_permutex2var_epi64(cast(low), places, cast(high));
                            let outside = ops._mm512_test_epi64_mask(places, cast([!15u64; 8]));
                            (outside == 0).then_some(cast(picked))
                        },
                    ),
                },
            );
        }
        for (out, &parents) in out
            .as_chunks_mut::<8>()
            .0
            .iter_mut()
            .zip(parents.as_chunks().0)
        {
            one_by_one(out, old, parents);
        }
    }
}
