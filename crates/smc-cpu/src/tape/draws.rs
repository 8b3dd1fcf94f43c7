//! The instructions that draw random numbers.

use smc_core::backend::Float;
use smc_core::random::{Key, normal_pair, numbers_per_call, uniform};

use crate::simd::Simd;

/// Fills `out` with raw bits from consecutive calls, whose first counter is `counter`.
fn fill_bits<F: Float>(simd: Simd, out: &mut [F], key: Key, counter: [u32; 4]) {
    let [first_particle, step, site, _] = counter;
    let first_call = first_particle / numbers_per_call(F::PRECISION);
    simd.philox(
        bytemuck::cast_slice_mut(out),
        key,
        [first_call, step, site, 0],
    );
}

/// `counter` holds the block's first particle in place of its group.
pub(super) fn uniforms<F: Float>(simd: Simd, out: &mut [F], key: Key, counter: [u32; 4]) {
    fill_bits(simd, out, key, counter);
    simd.run(
        #[inline(always)]
        move || {
            for number in out {
                *number = uniform(number.to_bits());
            }
        },
    );
}

pub(super) fn normals<F: Float>(simd: Simd, out: &mut [F], key: Key, counter: [u32; 4]) {
    fill_bits(simd, out, key, counter);
    simd.run(
        #[inline(always)]
        move || {
            for [first, second] in out.as_chunks_mut().0 {
                (*first, *second) = normal_pair(first.to_bits(), second.to_bits());
            }
        },
    );
}

/// The two normals from one pair of numbers of the calls.
pub(super) fn loop_normals<F: Float>(
    simd: Simd,
    out: [&mut [F]; 2],
    halves: [&[u64]; 2],
    pair: usize,
) {
    let [first, second] = out;
    simd.run(
        #[inline(always)]
        move || {
            let outs = first.iter_mut().zip(second);
            if size_of::<F>() == 8 {
                for ((first, second), (&lower, &upper)) in outs.zip(halves[0].iter().zip(halves[1]))
                {
                    (*first, *second) = normal_pair(F::bits(lower), F::bits(upper));
                }
            } else {
                for ((first, second), &half) in outs.zip(halves[pair]) {
                    (*first, *second) = normal_pair(F::bits(half), F::bits(half >> 32));
                }
            }
        },
    );
}

/// The uniforms at one position of the calls.
pub(super) fn loop_uniforms<F: Float>(
    simd: Simd,
    out: &mut [F],
    halves: [&[u64]; 2],
    position: usize,
) {
    let bit = position * 8 * size_of::<F>();
    simd.map(
        out,
        halves[bit / 64],
        #[inline(always)]
        move |half| uniform(F::bits(half >> (bit % 64))),
    );
}
