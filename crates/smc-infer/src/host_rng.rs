//! Random numbers for the small sequential parts of an algorithm, which run on the host.

use std::cell::RefCell;
use std::num::Wrapping;

use rand::Rng;
use smc_core::ParticleRng;
use smc_core::graph::Op;
use smc_core::random::{Key, normal_pair, uniform};

/// Far from any filter's.
const HOST_STREAM: u64 = u64::MAX - 2;

pub(crate) struct HostRng(pub RefCell<ParticleRng>);

impl HostRng {
    /// The random numbers of one chain or particle, in one round of an algorithm.
    pub fn new(seed: u64, round: u32, member: usize) -> Self {
        Self(ParticleRng::new(Key::new(seed, HOST_STREAM), member as u32, round, 0).into())
    }

    pub fn uniform(&self) -> f64 {
        uniform(self.bits())
    }

    pub fn normal(&self) -> f64 {
        normal_pair(self.bits(), self.bits()).0
    }

    /// A fresh value for a program's draw.
    pub fn draw(&self, op: Op) -> Option<f64> {
        match op {
            Op::Uniform(_) | Op::LoopUniform(_) => Some(self.uniform()),
            Op::Normal(_) | Op::LoopNormal(_) => Some(self.normal()),
            _ => None,
        }
    }

    fn bits(&self) -> Wrapping<u64> {
        Wrapping(self.0.borrow_mut().next_u64())
    }
}

/// The indices that `count` evenly spaced points meet among `weights`, which sum to 1.
pub(crate) fn systematic_resample(weights: &[f64], count: usize, offset: f64) -> Vec<usize> {
    let last = weights
        .iter()
        .rposition(|&weight| weight > 0.0)
        .unwrap_or(0);
    let (mut at, mut reached) = (0, weights[0]);
    let choose = |draw: usize| {
        while reached < (draw as f64 + offset) / count as f64 && at < last {
            at += 1;
            reached += weights[at];
        }
        at
    };
    (0..count).map(choose).collect()
}
