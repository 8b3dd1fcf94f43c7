//! Particles of any Rust type.

use ndarray::ArrayViewMut2;
use rayon::prelude::*;
use smc_core::backend::{Request, TILE};
use smc_core::{Ensemble, HostParticle, Outcome, Particle, ParticleRng, Precision, Result, memory};

use super::Lend;
use crate::Cpu;
use crate::population::CpuPopulation;

/// Particles of any `Clone + Send` type on the CPU. Resampling clones them.
pub struct StateVec<T> {
    ensemble: Ensemble,
    /// Filter after filter.
    states: Vec<T>,
}

impl<T: Clone + Send> StateVec<T> {
    /// One filter, in which every state is a clone of `state`.
    pub fn new(cpu: &Cpu, particles: usize, state: T) -> Result<Self> {
        Self::batch(cpu, 1, particles, state)
    }

    /// Independent filters, each with its own weights and random stream.
    pub fn batch(cpu: &Cpu, filters: usize, particles: usize, state: T) -> Result<Self> {
        let request = Request {
            ancestors: true,
            ..Request::new(filters, particles, 0)
        };
        request.check()?;
        let count = filters as u128 * particles as u128;
        memory::check_host(request.bytes(Precision::F64) + 2 * count * size_of::<T>() as u128)?;
        Ok(Self {
            ensemble: super::allocate(cpu, request)?,
            states: vec![state; filters * particles],
        })
    }

    /// The states, filter after filter.
    pub fn states(&self) -> &[T] {
        &self.states
    }

    /// As [`states`](Self::states), for writing.
    pub fn states_mut(&mut self) -> &mut [T] {
        &mut self.states
    }
}

/// Replaces the states by clones of their parents.
fn clone_parents<T: Clone + Send>(states: &mut [T], ancestors: &[u32]) {
    if ancestors.iter().copied().eq(0..states.len() as u32) {
        return;
    }
    // Threads split the parents, not the children, so that `T` need not be `Sync`.
    let mut children: Vec<Vec<T>> = Vec::new();
    for rising in ancestors.chunk_by(|a, b| a <= b) {
        children.par_extend(
            states
                .par_chunks_mut(TILE)
                .enumerate()
                .map(|(tile, parents)| {
                    let start_of = |tile: usize| {
                        rising.partition_point(|&parent| (parent as usize) < tile * TILE)
                    };
                    let chosen = &rising[start_of(tile)..start_of(tile + 1)];
                    chosen
                        .iter()
                        .map(|&parent| parents[parent as usize % TILE].clone())
                        .collect()
                }),
        );
    }
    states
        .iter_mut()
        .zip(children.into_iter().flatten())
        .for_each(|(state, child)| *state = child);
}

impl<T: Clone + Send> Particle for StateVec<T> {
    fn ensemble(&self) -> &Ensemble {
        &self.ensemble
    }

    fn ensemble_mut(&mut self) -> &mut Ensemble {
        &mut self.ensemble
    }

    fn follow_ancestors(&mut self) -> Result<()> {
        let particles = self.particles();
        let population = self.ensemble.population::<CpuPopulation<f64>>()?;
        let filters = self
            .states
            .par_chunks_mut(particles)
            .zip(&population.filters);
        population.cpu.install(|| {
            filters
                .for_each(|(states, filter)| clone_parents(states, &filter.ancestors[..particles]))
        });
        Ok(())
    }
}

impl<T: Send> Lend for &mut [T] {
    type State = T;

    fn tiles(self, request: &Request) -> Vec<Self> {
        self.chunks_mut(request.particles)
            .flat_map(|filter| filter.chunks_mut(TILE))
            .collect()
    }

    fn visit(self, _: ArrayViewMut2<f64>, _: usize, mut visit: impl FnMut(usize, &mut T)) {
        self.iter_mut()
            .enumerate()
            .for_each(|(index, state)| visit(index, state));
    }
}

impl<T: Clone + Send> HostParticle for StateVec<T> {
    type State = T;

    fn update<O: Outcome>(
        &mut self,
        change: impl Fn(&mut T, &mut ParticleRng) -> O + Sync,
    ) -> Result<()> {
        super::update(&mut self.ensemble, &mut self.states[..], change)
    }

    fn average(
        &mut self,
        columns: usize,
        quantities: impl Fn(&T, &mut [f64]) + Sync,
    ) -> Result<()> {
        super::average(
            &mut self.ensemble,
            &mut self.states[..],
            columns,
            quantities,
        )
    }
}
