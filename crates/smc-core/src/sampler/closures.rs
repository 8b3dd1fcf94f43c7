//! Rust closures over one particle as initialisers, moves, monitors and paths.

use super::{Initialize, Monitor, Move, Particle, Path};
use crate::{ParticleRng, Result};

/// What a move's closure returns: nothing, a log-weight increment (`f64`), whether a proposal was
/// accepted (`bool`), or both.
pub trait Outcome {
    #[doc(hidden)]
    const WEIGHS: bool;
    #[doc(hidden)]
    const ACCEPTS: bool;
    #[doc(hidden)]
    fn into_parts(self) -> (f64, bool);
}

macro_rules! implement_outcome {
    ($type:ty, $weighs:literal, $accepts:literal, $parts:expr) => {
        impl Outcome for $type {
            const WEIGHS: bool = $weighs;
            const ACCEPTS: bool = $accepts;
            fn into_parts(self) -> (f64, bool) {
                $parts(self)
            }
        }
    };
}

implement_outcome!((), false, false, |()| (0.0, false));
implement_outcome!(f64, true, false, |increment| (increment, false));
implement_outcome!(bool, false, true, |accepted| (0.0, accepted));
implement_outcome!((f64, bool), true, true, |both| both);

/// A population whose states Rust closures can reach.
///
/// These closures then work directly, with `S` for [`State`](Self::State):
///
/// | trait | closure |
/// |---|---|
/// | [`Initialize`] | `Fn(&mut S, &mut ParticleRng) -> impl Outcome` |
/// | [`Move`] | `Fn(usize, &mut S, &mut ParticleRng) -> impl Outcome` |
/// | [`Monitor`] | `Fn(usize, &S, &mut [f64])` |
/// | [`Path`] | the pair `(FnMut(usize) -> f64, Fn(usize, &S) -> f64)` |
pub trait HostParticle: Particle {
    /// One particle's state.
    type State: ?Sized;

    /// Calls `change` on every particle, in parallel, and applies what it returns.
    fn update<O: Outcome>(
        &mut self,
        change: impl Fn(&mut Self::State, &mut ParticleRng) -> O + Sync,
    ) -> Result<()>;

    /// Has `columns` quantities of each state averaged, for the monitor or path being evaluated.
    fn average(
        &mut self,
        columns: usize,
        quantities: impl Fn(&Self::State, &mut [f64]) + Sync,
    ) -> Result<()>;
}

impl<P: HostParticle, O: Outcome, F> Initialize<P> for F
where
    F: Fn(&mut P::State, &mut ParticleRng) -> O + Sync,
{
    fn initialize(&mut self, particles: &mut P) -> Result<()> {
        particles.update(&*self)
    }
}

impl<P: HostParticle, O: Outcome, F> Move<P> for F
where
    F: Fn(usize, &mut P::State, &mut ParticleRng) -> O + Sync,
{
    fn apply(&mut self, iteration: usize, particles: &mut P) -> Result<()> {
        particles.update(|state, rng| self(iteration, state, rng))
    }
}

impl<P: HostParticle, F> Monitor<P> for F
where
    F: Fn(usize, &P::State, &mut [f64]) + Sync,
{
    fn evaluate(&mut self, iteration: usize, columns: usize, particles: &mut P) -> Result<()> {
        particles.average(columns, |state, values| self(iteration, state, values))
    }
}

impl<P: HostParticle, G, F> Path<P> for (G, F)
where
    G: FnMut(usize) -> f64,
    F: Fn(usize, &P::State) -> f64 + Sync,
{
    fn position(&mut self, iteration: usize) -> f64 {
        self.0(iteration)
    }

    fn evaluate(&mut self, iteration: usize, particles: &mut P) -> Result<()> {
        let integrand = &self.1;
        particles.average(1, |state, value| value[0] = integrand(iteration, state))
    }
}
