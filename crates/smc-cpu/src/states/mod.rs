//! Populations whose states Rust closures move, and the parallel loop that they share.

mod matrix;
mod vec;

pub use matrix::StateMatrix;
pub use vec::StateVec;

use ndarray::ArrayViewMut2;
use rayon::prelude::*;
use smc_core::backend::{Request, TILE};
use smc_core::{Backend, Ensemble, Error, Outcome, ParticleRng, Precision, Result, Scratch};

use crate::Cpu;
use crate::population::CpuPopulation;
use crate::tiles::{PerTile, for_each_tile, splits_filters};

fn allocate(cpu: &Cpu, request: Request) -> Result<Ensemble> {
    if cpu.precision() != Precision::F64 {
        return Err(Error::setting("precision", "closures work in f64"));
    }
    Ensemble::new(cpu, request, 0)
}

/// How a population lends one tile's states to a closure.
trait Lend: Send + Sized {
    type State: ?Sized;

    /// Its own part of each tile of each filter.
    fn tiles(self, request: &Request) -> Vec<Self>;

    /// Calls `visit` on the first `count` states, with their indices.
    fn visit(
        self,
        columns: ArrayViewMut2<f64>,
        count: usize,
        visit: impl FnMut(usize, &mut Self::State),
    );
}

/// Calls `work` on each state with its generator, and lets it fill the scratch columns.
fn fill_scratch<L: Lend>(
    ensemble: &mut Ensemble,
    states: L,
    scratch: Scratch,
    slot: u32,
    work: impl Fn(&mut L::State, &mut ParticleRng, &mut [f64]) + Sync,
) -> Result<()> {
    ensemble.reserve(scratch)?;
    let (request, step, width) = (*ensemble.request(), ensemble.step(), scratch.columns()?);
    let population = ensemble.population::<CpuPopulation<f64>>()?;
    let in_parallel = splits_filters(request.filters, population.cpu.threads());
    let mut parts: Vec<Option<L>> = states.tiles(&request).into_iter().map(Some).collect();
    let filters = population
        .filters
        .par_iter_mut()
        .zip(parts.par_chunks_mut(request.tiles()));
    population.cpu.install(|| {
        filters.for_each(|(filter, parts)| {
            let key = filter.key;
            let arrays = (
                (filter.state.view_mut(), filter.scratch.view_mut()),
                PerTile(parts, 1),
            );
            for_each_tile(arrays, 0..request.tiles(), in_parallel, &|tile, arrays| {
                let ((columns, mut scratch), part) = arrays;
                let Some(part) = part.0[0].take() else { return };
                let (first, mut values) = (tile * TILE, vec![0.0; width]);
                part.visit(
                    columns,
                    TILE.min(request.particles - first),
                    |index, state| {
                        values.fill(f64::NAN);
                        work(
                            state,
                            &mut ParticleRng::new(key, (first + index) as u32, step, slot),
                            &mut values,
                        );
                        for (column, &value) in values.iter().enumerate() {
                            scratch[[column, index]] = value;
                        }
                    },
                );
            });
        });
    });
    ensemble.absorb(scratch)
}

fn update<L: Lend, O: Outcome>(
    ensemble: &mut Ensemble,
    states: L,
    change: impl Fn(&mut L::State, &mut ParticleRng) -> O + Sync,
) -> Result<()> {
    let scratch = Scratch::Outcome {
        weighs: O::WEIGHS,
        accepts: O::ACCEPTS,
    };
    let slot = ensemble.next_slot()?;
    fill_scratch(ensemble, states, scratch, slot, |state, rng, values| {
        let (increment, accepted) = change(state, rng).into_parts();
        values[0] = increment;
        if O::ACCEPTS {
            values[1] = f64::from(accepted);
        }
    })
}

fn average<L: Lend>(
    ensemble: &mut Ensemble,
    states: L,
    columns: usize,
    quantities: impl Fn(&L::State, &mut [f64]) + Sync,
) -> Result<()> {
    fill_scratch(
        ensemble,
        states,
        Scratch::Summaries(columns),
        0,
        |state, _, values| quantities(state, values),
    )
}
