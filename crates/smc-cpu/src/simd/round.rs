//! Turns weights into integers.

use smc_core::backend::Float;
use smc_core::backend::tree::nearest_integer;

use super::Simd;

impl Simd {
    /// Rounds each scaled value, which must be below 2^32, with ties to even. The integers must number
    /// a multiple of 16.
    pub fn round<F: Float>(self, integers: &mut [u32], values: &[F], scale: F) {
        #[cfg(target_arch = "x86_64")]
        if let (Self::Avx512(simd), 4) = (self, size_of::<F>()) {
            use pulp::cast;
            let (ops, values) = (simd.avx512f, bytemuck::cast_slice::<F, f32>(values));
            return simd.vectorize(
                #[inline(always)]
                move || {
                    let scale = ops._mm512_set1_ps(scale.into() as f32);
                    let outs = integers.as_chunks_mut::<16>().0.iter_mut();
                    for (out, &values) in outs.zip(values.as_chunks::<16>().0) {
                        *out = cast(ops._mm512_cvtps_epu32(ops._mm512_mul_ps(cast(values), scale)));
                    }
                },
            );
        }
        self.map(
            integers,
            values,
            #[inline(always)]
            move |value| nearest_integer(value * scale),
        );
    }
}
