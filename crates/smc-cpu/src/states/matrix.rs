//! Particles that are rows of numbers.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};
use smc_core::backend::Request;
use smc_core::{Ensemble, HostParticle, Outcome, Particle, ParticleRng, Result};

use super::Lend;
use crate::Cpu;
use crate::population::CpuPopulation;

/// Particles of `f64` components on the CPU. Closures see each as a slice, and models can move
/// them too.
pub struct StateMatrix {
    ensemble: Ensemble,
}

impl StateMatrix {
    /// One filter, all zeros.
    pub fn new(cpu: &Cpu, particles: usize, components: usize) -> Result<Self> {
        Self::batch(cpu, 1, particles, components)
    }

    /// Independent filters, each with its own weights and random stream.
    pub fn batch(cpu: &Cpu, filters: usize, particles: usize, components: usize) -> Result<Self> {
        let ensemble = super::allocate(cpu, Request::new(filters, particles, components))?;
        Ok(Self { ensemble })
    }

    /// One filter's states, with a row for each particle.
    pub fn view(&mut self, filter: usize) -> Result<ArrayView2<'_, f64>> {
        let particles = self.particles();
        Ok(self
            .columns(filter)?
            .slice(s![.., ..particles])
            .reversed_axes())
    }

    /// As [`view`](Self::view), for writing.
    pub fn view_mut(&mut self, filter: usize) -> Result<ArrayViewMut2<'_, f64>> {
        let particles = self.particles();
        Ok(self
            .columns(filter)?
            .slice_mut(s![.., ..particles])
            .reversed_axes())
    }

    fn columns(&mut self, filter: usize) -> Result<&mut Array2<f64>> {
        self.ensemble.check_filter(filter)?;
        Ok(&mut self.ensemble.population::<CpuPopulation<f64>>()?.filters[filter].state)
    }
}

impl Particle for StateMatrix {
    fn ensemble(&self) -> &Ensemble {
        &self.ensemble
    }

    fn ensemble_mut(&mut self) -> &mut Ensemble {
        &mut self.ensemble
    }
}

/// The states are the population's own columns.
#[derive(Clone, Copy)]
struct MatrixRows;

impl Lend for MatrixRows {
    type State = [f64];

    fn tiles(self, request: &Request) -> Vec<Self> {
        vec![self; request.filters * request.tiles()]
    }

    fn visit(
        self,
        mut columns: ArrayViewMut2<f64>,
        count: usize,
        mut visit: impl FnMut(usize, &mut [f64]),
    ) {
        let mut state = vec![0.0; columns.nrows()];
        for (index, mut stored) in columns.columns_mut().into_iter().take(count).enumerate() {
            state
                .iter_mut()
                .zip(&stored)
                .for_each(|(lent, stored)| *lent = *stored);
            visit(index, &mut state);
            stored
                .iter_mut()
                .zip(&state)
                .for_each(|(stored, lent)| *stored = *lent);
        }
    }
}

impl HostParticle for StateMatrix {
    type State = [f64];

    fn update<O: Outcome>(
        &mut self,
        change: impl Fn(&mut [f64], &mut ParticleRng) -> O + Sync,
    ) -> Result<()> {
        super::update(&mut self.ensemble, MatrixRows, change)
    }

    fn average(
        &mut self,
        columns: usize,
        quantities: impl Fn(&[f64], &mut [f64]) + Sync,
    ) -> Result<()> {
        super::average(&mut self.ensemble, MatrixRows, columns, quantities)
    }
}
