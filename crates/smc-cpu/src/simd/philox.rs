//! Many Philox calls at once: the twin of [`Key::philox_pair`]. A call is one long chain, so several
//! vectors take their rounds in turn.

use smc_core::random::Key;

use super::Simd;

#[cfg(target_arch = "x86_64")]
const INTERLEAVED: usize = 4;

#[cfg(target_arch = "x86_64")]
macro_rules! each_round {
    ($round:ident => $body:expr) => { each_round!($round => $body; 0 1 2 3 4 5 6 7 8 9) };
    ($round:ident => $body:expr; $($index:literal)*) => { $({ let $round = $index; $body })* };
}

/// Defines a function that makes a call for each 64-bit lane of `firsts`, which holds word 0 of its
/// counter, and gives the lower and the upper halves of the results.
macro_rules! rounds {
    ($name:ident, $level:ident, $vector:ident, $lanes:literal, $set:ident,
     $multiply:ident, $down:ident, $up:ident, $xor:ident, $and:ident) => {
        #[cfg(target_arch = "x86_64")]
        #[inline(always)]
        fn $name(
            simd: pulp::x86::$level,
            key: Key,
            firsts: [std::arch::x86_64::$vector; INTERLEAVED],
            rest: [u32; 3],
        ) -> [[std::arch::x86_64::$vector; 2]; INTERLEAVED] {
            use smc_core::random::MULTIPLIERS;
            let (ops, all) = (simd.$set, |word: u64| pulp::cast([word; $lanes]));
            let mut words = [[
                all(0),
                all(rest[0].into()),
                all(rest[1].into()),
                all(rest[2].into()),
            ]; INTERLEAVED];
            for (words, first) in words.iter_mut().zip(firsts) {
                words[0] = first;
            }
            let keys = key.round_keys();
            // As a loop, the rounds would move every register once each.
            each_round!(round => for [a, b, c, d] in &mut words {
                let first = ops.$multiply(*a, all(MULTIPLIERS[0]));
                let second = ops.$multiply(*c, all(MULTIPLIERS[1]));
                *a = ops.$xor(ops.$xor(*b, all(keys[round][0].into())), ops.$down::<32>(second));
                *c = ops.$xor(ops.$xor(*d, all(keys[round][1].into())), ops.$down::<32>(first));
                (*b, *d) = (second, first);
            });
            let mut halves = [[all(0); 2]; INTERLEAVED];
            let (low, high) = (all(u32::MAX.into()), all(u64::MAX << 32));
            for ([lower, upper], [a, b, c, d]) in halves.iter_mut().zip(words) {
                *lower = ops.$xor(ops.$and(a, low), ops.$and(ops.$up::<0xa0>(b), high));
                *upper = ops.$xor(ops.$and(c, low), ops.$and(ops.$up::<0xa0>(d), high));
            }
            halves
        }
    };
}

rounds!(
    rounds_avx2,
    V3,
    __m256i,
    4,
    avx2,
    _mm256_mul_epu32,
    _mm256_srli_epi64,
    _mm256_shuffle_epi32,
    _mm256_xor_si256,
    _mm256_and_si256
);
rounds!(
    rounds_avx512,
    V4,
    __m512i,
    8,
    avx512f,
    _mm512_mul_epu32,
    _mm512_srli_epi64,
    _mm512_shuffle_epi32,
    _mm512_xor_si512,
    _mm512_and_si512
);

/// Makes as many consecutive calls as fill whole turns, and gives their number. The lanes take them
/// in the `order` that unpacking undoes.
#[cfg(target_arch = "x86_64")]
macro_rules! consecutive {
    ($simd:ident.$set:ident, $rounds:ident, $order:expr, $add:ident, $low:ident, $high:ident, $calls:ident, $key:ident, $first:ident, $rest:ident) => {{
        const LANES: usize = $order.len();
        let (simd, turns) = ($simd, $calls.as_chunks_mut::<{ LANES * INTERLEAVED }>().0);
        let count = turns.len() * LANES * INTERLEAVED;
        simd.vectorize(
            #[inline(always)]
            move || {
                let (ops, stride) = (simd.$set, pulp::cast([LANES as u64; LANES]));
                let mut next = ops.$add(pulp::cast($order), pulp::cast([u64::from($first); LANES]));
                for turn in turns {
                    let mut firsts = [next; INTERLEAVED];
                    for first in &mut firsts {
                        (*first, next) = (next, ops.$add(next, stride));
                    }
                    let outs = turn.as_chunks_mut::<LANES>().0.iter_mut();
                    for (out, [lower, upper]) in outs.zip($rounds(simd, $key, firsts, $rest)) {
                        *out = pulp::cast([ops.$low(lower, upper), ops.$high(lower, upper)]);
                    }
                }
            },
        );
        count
    }};
}

/// Makes a call for as many of the particles as fill whole turns, and gives their number.
#[cfg(target_arch = "x86_64")]
macro_rules! for_particles {
    ($simd:ident.$set:ident, $rounds:ident, $lanes:literal, $widen:ident, $halves:ident, $particles:ident, $key:ident, $rest:ident) => {{
        const TURN: usize = $lanes * INTERLEAVED;
        let (simd, [lower, upper]) = ($simd, &mut $halves);
        let turns = (lower.as_chunks_mut::<TURN>().0.iter_mut())
            .zip(upper.as_chunks_mut::<TURN>().0)
            .zip($particles.as_chunks::<TURN>().0);
        let count = turns.len() * TURN;
        simd.vectorize(
            #[inline(always)]
            move || {
                for ((lower, upper), particles) in turns {
                    let particles: [[u32; $lanes]; INTERLEAVED] = pulp::cast(*particles);
                    let mut firsts = [pulp::cast([0u64; $lanes]); INTERLEAVED];
                    for (first, particles) in firsts.iter_mut().zip(particles) {
                        *first = simd.$set.$widen(pulp::cast(particles));
                    }
                    let [a, b, c, d] = $rounds(simd, $key, firsts, $rest);
                    *lower = pulp::cast([a[0], b[0], c[0], d[0]]);
                    *upper = pulp::cast([a[1], b[1], c[1], d[1]]);
                }
            },
        );
        count
    }};
}

impl Simd {
    /// Makes a call for each particle, whose index is word 0 of the counter, and gives the lower and
    /// the upper 64 bits of each.
    pub fn philox_each(
        self,
        #[cfg_attr(not(target_arch = "x86_64"), allow(unused_mut))] mut halves: [&mut [u64]; 2],
        particles: &[u32],
        key: Key,
        rest: [u32; 3],
    ) {
        let done = match self {
            Self::Baseline => 0,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => for_particles!(
                simd.avx2,
                rounds_avx2,
                4,
                _mm256_cvtepu32_epi64,
                halves,
                particles,
                key,
                rest
            ),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => for_particles!(
                simd.avx512f,
                rounds_avx512,
                8,
                _mm512_cvtepu32_epi64,
                halves,
                particles,
                key,
                rest
            ),
        };
        let [lower, upper] = halves.map(|half| &mut half[done..]);
        self.run(
            #[inline(always)]
            move || {
                for ((lower, upper), &particle) in
                    lower.iter_mut().zip(upper).zip(&particles[done..])
                {
                    [*lower, *upper] = key.philox_pair([particle, rest[0], rest[1], rest[2]]);
                }
            },
        );
    }

    /// Fills `calls` from consecutive counters, of which `counter` is the first.
    pub fn philox(self, calls: &mut [[u64; 2]], key: Key, counter: [u32; 4]) {
        let [first, rest @ ..] = counter;
        let done = match self {
            Self::Baseline => 0,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => consecutive!(
                simd.avx2,
                rounds_avx2,
                [0u64, 2, 1, 3],
                _mm256_add_epi64,
                _mm256_unpacklo_epi64,
                _mm256_unpackhi_epi64,
                calls,
                key,
                first,
                rest
            ),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => consecutive!(
                simd.avx512f,
                rounds_avx512,
                [0u64, 4, 1, 5, 2, 6, 3, 7],
                _mm512_add_epi64,
                _mm512_unpacklo_epi64,
                _mm512_unpackhi_epi64,
                calls,
                key,
                first,
                rest
            ),
        };
        self.generate(
            &mut calls[done..],
            #[inline(always)]
            move |call| {
                key.philox_pair([
                    first.wrapping_add((done + call) as u32),
                    rest[0],
                    rest[1],
                    rest[2],
                ])
            },
        );
    }
}
