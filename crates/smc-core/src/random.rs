//! The counter-based random stream: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
//!
//! A draw is a pure function of a [`Key`] and a four-word counter:
//!
//! | word | holds |
//! |---|---|
//! | 0 | the particle, or the group of neighbours that share the call |
//! | 1 | the step |
//! | 2 | the stage's slot (12 bits), the [`DrawPurpose`] (2 bits) and the draw site (18 bits) |
//! | 3 | the iteration of the enclosing loops, or the count of a closure's calls |

use std::convert::Infallible;

use crate::Precision;
use crate::math::{self, Arithmetic};

/// The 32-bit words that one Philox call gives.
pub const WORDS_PER_CALL: u32 = 4;
/// The draw sites that a model may have of each purpose.
pub const MODEL_SITES: u32 = 1 << 18;
/// The stages of one step that may draw.
pub const SLOTS: u32 = 1 << 12;

/// What each Philox round multiplies words 0 and 2 by.
pub const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_INCREMENTS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: usize = 10;

/// Keeps apart the draws of different kinds that one stage makes.
#[derive(Clone, Copy, Debug)]
pub enum DrawPurpose {
    /// A program's draws outside loops.
    Shared = 0,
    /// A program's draws inside loops.
    Loop = 1,
    /// A closure's or hand-written kernel's draws.
    Native = 2,
    /// Site 0 places the offspring, site 1 ends the exponential spacings, and site 2 places the
    /// offspring of another population.
    Resampling = 3,
}

impl DrawPurpose {
    /// Word 2 of the counter.
    #[inline(always)]
    pub const fn word(self, slot: u32, site: u32) -> u32 {
        (slot * 4 + self as u32) * MODEL_SITES + site
    }
}

/// Names the random stream of one filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Key([u32; 2]);

impl Key {
    /// Hashes both numbers, so that neighbouring seeds and streams are unrelated.
    pub fn new(seed: u64, stream: u64) -> Self {
        let seed = Self([seed as u32, (seed >> 32) as u32]);
        let [a, b, ..] = seed.philox([stream as u32, (stream >> 32) as u32, 0, 0]);
        Self([a, b])
    }

    /// Four random words.
    #[inline(always)]
    pub fn philox(self, counter: [u32; 4]) -> [u32; 4] {
        let [a, b, c, d] = self.philox_wide(counter);
        [a as u32, b as u32, c as u32, d as u32]
    }

    /// The same four words in pairs, the first of each in the lower half.
    #[inline(always)]
    pub fn philox_pair(self, counter: [u32; 4]) -> [u64; 2] {
        let [a, b, c, d] = self.philox_wide(counter);
        [u64::from(a as u32) | b << 32, u64::from(c as u32) | d << 32]
    }

    /// What each round mixes into words 0 and 2.
    #[inline(always)]
    pub fn round_keys(self) -> [[u32; 2]; ROUNDS] {
        let mut keys = [self.0; ROUNDS];
        for round in 1..ROUNDS {
            let [first, second] = keys[round - 1];
            keys[round] = [
                first.wrapping_add(KEY_INCREMENTS[0]),
                second.wrapping_add(KEY_INCREMENTS[1]),
            ];
        }
        keys
    }

    /// As [`Self::philox`], with junk in the upper halves. SIMD units multiply the lower halves of
    /// 64-bit lanes, so this form vectorises without shuffles.
    #[inline(always)]
    fn philox_wide(self, counter: [u32; 4]) -> [u64; 4] {
        const LOW: u64 = u32::MAX as u64;
        let [mut a, mut b, mut c, mut d] = counter.map(u64::from);
        for key in self.round_keys() {
            let (first, second) = ((a & LOW) * MULTIPLIERS[0], (c & LOW) * MULTIPLIERS[1]);
            (a, c) = (
                (second >> 32) ^ b ^ u64::from(key[0]),
                (first >> 32) ^ d ^ u64::from(key[1]),
            );
            (b, d) = (second, first);
        }
        [a, b, c, d]
    }
}

/// The site of a loop's normal draw. Its uniforms share their calls, which leaves the upper half of
/// the sites free.
pub const fn loop_normal_site(site: u32) -> u32 {
    MODEL_SITES / 2 + site
}

/// The uniforms or normals that one Philox call gives.
pub const fn numbers_per_call(precision: Precision) -> u32 {
    WORDS_PER_CALL * 4 / precision.bytes() as u32
}

/// A fresh seed from the operating system, below 2^53 so that JSON readers keep it whole.
pub fn fresh_seed() -> u64 {
    rand::random::<u64>() >> 11
}

/// The midpoint of one of 2^23 or 2^52 equal cells of (0, 1), chosen by the upper bits.
#[inline(always)]
pub fn uniform<A: Arithmetic>(bits: A::Bits) -> A {
    let unused = 8 * A::PRECISION.bytes() - A::PRECISION.fraction_bits();
    let one_to_two = A::from_bits((bits >> unused) | A::constant(1.0).to_bits());
    one_to_two - A::constant(1.0 - A::PRECISION.epsilon() / 2.0)
}

/// A standard exponential draw: at most 22.2 in f32 and 36.8 in f64.
#[inline(always)]
pub fn exponential<A: Arithmetic>(bits: A::Bits) -> A {
    let unit = match A::PRECISION {
        // Small numbers have room for 31 bits, which lengthens the tail.
        Precision::F32 => {
            let cell = 1.0 / f64::from(1u32 << 31);
            A::from_i32(bits >> 1).mul_add(A::constant(cell), A::constant(cell / 2.0))
        }
        Precision::F64 => uniform(bits),
    };
    -math::ln_normal(unit)
}

/// Two independent standard normal draws, by the Box-Muller transform.
#[inline(always)]
pub fn normal_pair<A: Arithmetic>(radial: A::Bits, angular: A::Bits) -> (A, A) {
    let radius = (exponential::<A>(radial) * A::constant(2.0)).sqrt();
    let (sine, cosine) = math::sin_cos_turns(uniform::<A>(angular));
    (radius * cosine, radius * sine)
}

/// One particle's generator for one move of one iteration. It implements [`rand::Rng`].
///
/// Its numbers depend on the seed, the iteration, the move and the particle's index alone.
#[derive(Clone, Debug)]
pub struct ParticleRng {
    key: Key,
    counter: [u32; 4],
    words: [u32; 4],
    used: usize,
}

impl ParticleRng {
    #[doc(hidden)]
    #[inline]
    pub fn new(key: Key, particle: u32, step: u32, slot: u32) -> Self {
        Self {
            key,
            counter: [particle, step, DrawPurpose::Native.word(slot, 0), 0],
            words: [0; 4],
            used: 4,
        }
    }

    #[inline]
    fn next_word(&mut self) -> u32 {
        if self.used == self.words.len() {
            (self.words, self.used) = (self.key.philox(self.counter), 0);
            // The count of calls carries into the site, which gives it 50 bits.
            let (calls, wrapped) = self.counter[3].overflowing_add(1);
            self.counter[3] = calls;
            self.counter[2] += u32::from(wrapped);
        }
        self.used += 1;
        self.words[self.used - 1]
    }
}

impl rand::TryRng for ParticleRng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.next_word())
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(u64::from(self.next_word()) | u64::from(self.next_word()) << 32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(4) {
            chunk.copy_from_slice(&self.next_word().to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::Rng;

    use super::*;

    /// The known answers published with Random123.
    #[test]
    fn philox_matches_its_published_vectors() {
        assert_eq!(
            Key([0; 2]).philox([0; 4]),
            [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]
        );
        assert_eq!(
            Key([u32::MAX; 2]).philox([u32::MAX; 4]),
            [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]
        );
        assert_eq!(
            Key([0xa4093822, 0x299f31d0]).philox([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344]),
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
        );
    }

    fn check_extreme_bits<A: Arithmetic + Into<f64>>() {
        for radial in [0, u64::MAX] {
            let unit: f64 = uniform::<A>(A::bits(radial)).into();
            assert!(0.0 < unit && unit < 1.0);
            for angular in [0, u64::MAX] {
                let (a, b) = normal_pair::<A>(A::bits(radial), A::bits(angular));
                assert!(a.into().hypot(b.into()) < 8.6);
            }
        }
    }

    #[test]
    fn extreme_bits_give_inner_uniforms_and_finite_normals() {
        check_extreme_bits::<f32>();
        check_extreme_bits::<f64>();
    }

    #[test]
    fn neighbouring_seeds_streams_particles_steps_and_slots_share_nothing() {
        let mut seen = HashSet::new();
        for case in 0..4u32.pow(5) {
            let [seed, stream, particle, step, slot] = [0, 2, 4, 6, 8].map(|at| (case >> at) & 3);
            let key = Key::new(seed.into(), stream.into());
            let mut rng = ParticleRng::new(key, particle, step, slot);
            assert!((0..8).all(|_| seen.insert(rng.next_u64())));
        }
    }
}
