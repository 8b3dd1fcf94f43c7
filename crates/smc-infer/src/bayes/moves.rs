//! The Metropolis-Hastings moves, as programs.
//!
//! A proposal whose density is not finite is rejected, so an overflow far out does not stop a run.

use smc_core::Result;
use smc_core::backend::Stage;
use smc_engine::{Input, PerRow};
use smc_model::derive::{Outputs, Proposed, Purpose, jacobian, normal, scratch, uniform, variable};
use smc_model::{Condition, Real};

use super::blocks::Blocks;
use super::cloud::map;
use super::density::{Density, SamplerParticle};
use super::fitted_t::FittedT;
use super::method::McmcMove;
use crate::proposal::{CovarianceFactor, squared_length};

/// The first scratch columns hold each particle's base and likelihood from before the moves.
pub(super) const MARKS: usize = 2;

#[derive(Clone)]
pub(super) enum MoveKernel {
    /// Its series is each coordinate's step size, which is 0 outside the block.
    Walk(Stage),
    Independent(Stage),
    /// Its series is the step size, where 0 only takes the gradient at each particle.
    Hamiltonian {
        start: Stage,
        leapfrog: Stage,
        decide: Stage,
    },
}

impl MoveKernel {
    pub fn new(
        mcmc: &McmcMove,
        density: &Density,
        blocks: &Blocks,
        fitted: &FittedT,
        follows_reference: bool,
        step_sizes: Input<PerRow>,
    ) -> Result<Self> {
        let factor = &fitted.factor;
        Ok(match mcmc {
            McmcMove::Auto | McmcMove::RandomWalk | McmcMove::Blocks(_) => {
                Self::Walk(map(walk(density, blocks, factor, &step_sizes.reals()), 0)?)
            }
            McmcMove::Independent if follows_reference => {
                Self::Independent(map(from_reference(density), 0)?)
            }
            McmcMove::Independent => Self::Independent(map(independent(density, fitted), 0)?),
            McmcMove::Mala | McmcMove::Hmc => Self::Hamiltonian {
                start: map(HmcTrajectory::start(density, step_sizes.reals()[0]), 0)?,
                leapfrog: map(HmcTrajectory::leapfrog(density, factor), 0)?,
                decide: map(HmcTrajectory::decide(density, step_sizes.reals()[0]), 1)?,
            },
        })
    }

    /// One proposal and its decision, which is the last pass.
    pub fn stages(&self, leapfrogs: usize) -> Vec<Stage> {
        match self {
            Self::Walk(stage) | Self::Independent(stage) => vec![stage.clone()],
            Self::Hamiltonian {
                start,
                leapfrog,
                decide,
            } => [
                vec![start.clone()],
                vec![leapfrog.clone(); leapfrogs],
                vec![decide.clone()],
            ]
            .concat(),
        }
    }

    /// One particle's operations in those stages.
    pub fn cost(&self, leapfrogs: usize) -> f64 {
        let of_stage = |stage: &Stage| match stage {
            Stage::Map(task) => task.program.cost().typical as f64,
            _ => 0.0,
        };
        match self {
            Self::Walk(stage) | Self::Independent(stage) => of_stage(stage),
            Self::Hamiltonian {
                start,
                leapfrog,
                decide,
            } => of_stage(start) + leapfrogs as f64 * of_stage(leapfrog) + of_stage(decide),
        }
    }

    pub fn scratch(&self, dimension: usize) -> usize {
        match self {
            Self::Hamiltonian { .. } => HmcTrajectory::columns(dimension),
            _ => MARKS,
        }
    }
}

/// The model's own proposals, each with its name.
pub(super) fn model_moves(density: &Density) -> Result<Vec<(String, Stage)>> {
    let (target, current) = (density.target, SamplerParticle::current(density.dimension));
    let here = target.constrain(&current.free, &[]);
    let cut = |(
        Proposed {
            name,
            values,
            log_ratio,
        },
        slot,
    )| {
        let there = density.at(target.unconstrain(&values), Purpose::Value);
        // The ratio is for densities on the unknowns' own scale.
        let log_ratio =
            log_ratio + here.log_jacobian - target.constrain(&there.free, &[]).log_jacobian;
        let log_ratio = target
            .log_prior(&values)
            .is_finite()
            .pick(log_ratio, f64::NEG_INFINITY);
        Ok((
            name,
            map(
                choose(&current, &there, accepts(density, &there, log_ratio)),
                slot,
            )?,
        ))
    };
    target
        .proposals(&here.values)
        .into_iter()
        .zip(0..)
        .map(cut)
        .collect()
}

fn normals(count: usize) -> Vec<Real> {
    (0..count).map(|_| normal()).collect()
}

/// `log_ratio` is ln q(current | there) - ln q(there | current).
fn accepts(density: &Density, there: &SamplerParticle, log_ratio: Real) -> Condition {
    let current = SamplerParticle::current(density.dimension);
    let gain = density.exponent().mul_add(
        there.likelihood - current.likelihood,
        there.base - current.base,
    );
    density.log_density(there).is_finite() & uniform().ln().lt(gain + log_ratio)
}

fn either(condition: Condition, yes: &[Real], no: &[Real]) -> Vec<Real> {
    yes.iter()
        .zip(no)
        .map(|(&yes, &no)| condition.pick(yes, no))
        .collect()
}

fn choose(current: &SamplerParticle, there: &SamplerParticle, accepts: Condition) -> Outputs {
    Outputs {
        columns: either(accepts, &there.columns(), &current.columns()),
        accepted: Some(accepts.pick(1.0, 0.0)),
        ..Outputs::default()
    }
}

/// x + size × direction
fn shifted(x: &[Real], size: Real, direction: &[Real]) -> Vec<Real> {
    x.iter()
        .zip(direction)
        .map(|(&x, &direction)| size.mul_add(direction, x))
        .collect()
}

fn walk(
    density: &Density,
    blocks: &Blocks,
    factor: &CovarianceFactor<Real>,
    step_sizes: &[Real],
) -> Outputs {
    let current = SamplerParticle::current(density.dimension);
    // One block moves at a time, so the blocks share their draws.
    let (draws, mut noise) = (normals(blocks.largest()), current.free.clone());
    for (_, block) in &blocks.moved {
        block
            .iter()
            .zip(&draws)
            .for_each(|(&k, &draw)| noise[k] = draw);
    }
    let there = density.at(
        factor.random_walk(&current.free, |k| step_sizes[k], &noise),
        Purpose::Value,
    );
    choose(&current, &there, accepts(density, &there, 0.0.into()))
}

fn independent(density: &Density, fitted: &FittedT) -> Outputs {
    let current = SamplerParticle::current(density.dimension);
    let (free, log_ratio) = fitted.propose(&current.free);
    let there = density.at(free, Purpose::Value);
    choose(&current, &there, accepts(density, &there, log_ratio))
}

/// A particle's base is the reference's log-density.
fn from_reference(density: &Density) -> Outputs {
    let (current, reference) = (
        SamplerParticle::current(density.dimension),
        density.reference.expect("the run has one"),
    );
    let there = density.at(reference.draw(density.blocks), Purpose::Value);
    choose(
        &current,
        &there,
        accepts(density, &there, current.base - there.base),
    )
}

/// A trajectory between passes, in scratch columns. Each leapfrog step is a pass of its own, so no
/// launch takes longer than one gradient. Momenta and gradients are in the whitened coordinates.
struct HmcTrajectory {
    particle: SamplerParticle,
    momentum: Vec<Real>,
    gradient: Vec<Real>,
    /// The gradient at the particle itself, which a rejection keeps.
    start_gradient: Vec<Real>,
    first_energy: Real,
    step_size: Real,
}

impl HmcTrajectory {
    fn columns(dimension: usize) -> usize {
        MARKS + 4 * dimension + 4
    }

    fn load(d: usize) -> Self {
        let mut next = (MARKS..).map(scratch);
        let mut take = |count| Vec::from_iter(next.by_ref().take(count));
        Self {
            particle: SamplerParticle::from_columns(&take(d + 2)),
            momentum: take(d),
            gradient: take(d),
            start_gradient: take(d),
            first_energy: take(1)[0],
            step_size: take(1)[0],
        }
    }

    fn store(self) -> Outputs {
        let (marks, ends) = (
            (0..MARKS).map(scratch).collect(),
            vec![self.first_energy, self.step_size],
        );
        let scratch = [
            marks,
            self.particle.columns(),
            self.momentum,
            self.gradient,
            self.start_gradient,
            ends,
        ]
        .concat();
        Outputs {
            scratch,
            ..Outputs::default()
        }
    }

    fn start(density: &Density, step_size: Real) -> Outputs {
        let (d, moves) = (density.dimension, step_size.gt(0.0));
        let gradient = either(moves, &Self::load(d).start_gradient, &vec![0.0.into(); d]);
        let momentum = normals(d);
        let trajectory = Self {
            particle: SamplerParticle::current(d),
            first_energy: 0.5 * squared_length(&momentum),
            // Varied steps break up periodic orbits, and get into regions of high curvature.
            step_size: step_size * uniform().mul_add(0.8, 0.6),
            start_gradient: gradient.clone(),
            momentum,
            gradient,
        };
        trajectory.store()
    }

    fn leapfrog(density: &Density, factor: &CovarianceFactor<Real>) -> Outputs {
        let before = Self::load(density.dimension);
        let half = 0.5 * before.step_size;
        let midway = shifted(&before.momentum, half, &before.gradient);
        let free = shifted(
            &before.particle.free,
            before.step_size,
            &factor.colour(&midway),
        );
        let inputs = Vec::from_iter(free.iter().copied().map(variable));
        let particle = density.at(inputs.clone(), Purpose::Gradient);
        let (values, slopes) = jacobian(&[particle.base, particle.likelihood], &inputs);
        let slope = shifted(&slopes[0], density.exponent(), &slopes[1]);
        // Any function of the position is a valid force, so a kink need not trap a particle.
        let slope = Vec::from_iter(slope.iter().map(|&part| part.is_finite().pick(part, 0.0)));
        let gradient = factor.colour_gradient(&slope);
        let after = Self {
            particle: SamplerParticle {
                free,
                base: values[0],
                likelihood: values[1],
            },
            momentum: shifted(&midway, half, &gradient),
            gradient,
            ..before
        };
        after.store()
    }

    fn decide(density: &Density, step_size: Real) -> Outputs {
        let end = Self::load(density.dimension);
        let accepts = accepts(
            density,
            &end.particle,
            end.first_energy - 0.5 * squared_length(&end.momentum),
        );
        let moved = choose(
            &SamplerParticle::current(density.dimension),
            &end.particle,
            accepts,
        );
        let start_gradient = either(
            accepts | step_size.eq(0.0),
            &end.gradient,
            &end.start_gradient,
        );
        Outputs {
            scratch: Self {
                start_gradient,
                ..end
            }
            .store()
            .scratch,
            ..moved
        }
    }
}
