//! The Metropolis-Hastings moves, as programs.
//!
//! A proposal whose density is not finite is rejected, so an overflow far out does not stop a run.

use smc_core::Result;
use smc_core::backend::Stage;
use smc_model::derive::{
    Outputs, Proposed, Purpose, jacobian, normal, scratch, series, uniform, variable,
};
use smc_model::{Condition, Real, dot};

use super::McmcMove;
use super::blocks::{Blocks, Frame};
use super::density::{Density, Site};
use super::swarm::map;

/// The first scratch columns hold each particle's base and likelihood from before the moves.
pub(super) const MARKS: usize = 2;
/// The degrees of freedom of the independent proposal: an even number.
const DEGREES: usize = 8;

#[derive(Clone)]
pub(super) enum Kernel {
    /// Its series is each coordinate's step size, which is 0 outside the block.
    Walk(Stage),
    Independent(Stage),
    /// Its series is the step size, where 0 only takes the gradient at each particle.
    Hamiltonian {
        start: Stage,
        leap: Stage,
        decide: Stage,
    },
}

impl Kernel {
    pub fn new(mcmc: &McmcMove, density: &Density, blocks: &Blocks, frame: &Frame) -> Result<Self> {
        Ok(match mcmc {
            McmcMove::RandomWalk | McmcMove::Blocks(_) => {
                Self::Walk(map(walk(density, blocks, frame), 0)?)
            }
            McmcMove::Independent => Self::Independent(map(independent(density, frame), 0)?),
            McmcMove::Mala | McmcMove::Hmc => Self::Hamiltonian {
                start: map(Flight::start(density), 0)?,
                leap: map(Flight::leap(density, frame), 0)?,
                decide: map(Flight::decide(density), 1)?,
            },
        })
    }

    /// One proposal and its decision, which is the last pass.
    pub fn stages(&self, leaps: usize) -> Vec<Stage> {
        match self {
            Self::Walk(stage) | Self::Independent(stage) => vec![stage.clone()],
            Self::Hamiltonian {
                start,
                leap,
                decide,
            } => [
                vec![start.clone()],
                vec![leap.clone(); leaps],
                vec![decide.clone()],
            ]
            .concat(),
        }
    }

    pub fn scratch(&self, dimension: usize) -> usize {
        match self {
            Self::Hamiltonian { .. } => Flight::columns(dimension),
            _ => MARKS,
        }
    }
}

/// The model's own proposals, each with its name.
pub(super) fn own_moves(density: &Density) -> Result<Vec<(String, Stage)>> {
    let (target, own) = (density.target, Site::own(density.dimension));
    let here = target.constrain(&own.free);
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
        let log_ratio = log_ratio + here.log_jacobian - target.constrain(&there.free).log_jacobian;
        let log_ratio = target
            .log_prior(&values)
            .is_finite()
            .pick(log_ratio, f64::NEG_INFINITY);
        Ok((
            name,
            map(
                choose(&own, &there, accepts(density, &there, log_ratio)),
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

/// `log_ratio` is that of the proposal's densities.
fn accepts(density: &Density, there: &Site, log_ratio: Real) -> Condition {
    let own = Site::own(density.dimension);
    let gain = density
        .exponent()
        .mul_add(there.likelihood - own.likelihood, there.base - own.base);
    density.log_density(there).is_finite() & uniform().ln().lt(gain + log_ratio)
}

fn either(condition: Condition, yes: &[Real], no: &[Real]) -> Vec<Real> {
    yes.iter()
        .zip(no)
        .map(|(&yes, &no)| condition.pick(yes, no))
        .collect()
}

fn choose(own: &Site, there: &Site, accepts: Condition) -> Outputs {
    Outputs {
        columns: either(accepts, &there.columns(), &own.columns()),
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

fn walk(density: &Density, blocks: &Blocks, frame: &Frame) -> Outputs {
    let own = Site::own(density.dimension);
    // One block moves at a time, so the blocks share their draws.
    let (draws, mut z) = (normals(blocks.largest()), own.free.clone());
    for (_, block) in &blocks.moved {
        block.iter().zip(&draws).for_each(|(&k, &draw)| z[k] = draw);
    }
    let jumps = frame.colour(&z);
    let there = density.at(
        (0..density.dimension)
            .map(|k| series(k).mul_add(jumps[k], own.free[k]))
            .collect(),
        Purpose::Value,
    );
    choose(&own, &there, accepts(density, &there, 0.0.into()))
}

fn independent(density: &Density, frame: &Frame) -> Outputs {
    let (own, z) = (Site::own(density.dimension), normals(density.dimension));
    let degrees = DEGREES as f64;
    let chi_square = -2.0 * (0..DEGREES / 2).map(|_| uniform().ln()).sum::<Real>();
    let there = density.at(
        shifted(
            &frame.mean,
            (degrees / chi_square).sqrt(),
            &frame.colour(&z),
        ),
        Purpose::Value,
    );
    let current = frame.whiten(&own.free);
    let tails = (dot(&z, &z) / chi_square).ln_1p() - (dot(&current, &current) / degrees).ln_1p();
    let log_ratio = 0.5 * (degrees + density.dimension as f64) * tails;
    choose(&own, &there, accepts(density, &there, log_ratio))
}

/// A trajectory between passes, in scratch columns. Each leapfrog step is a pass of its own, so no
/// launch takes longer than one gradient. Momenta and gradients are in the whitened coordinates.
struct Flight {
    site: Site,
    momentum: Vec<Real>,
    gradient: Vec<Real>,
    /// The gradient at the particle itself, which a rejection keeps.
    own_gradient: Vec<Real>,
    first_energy: Real,
    step_size: Real,
}

impl Flight {
    fn columns(dimension: usize) -> usize {
        MARKS + 4 * dimension + 4
    }

    fn load(d: usize) -> Self {
        let mut next = (MARKS..).map(scratch);
        let mut take = |count| Vec::from_iter(next.by_ref().take(count));
        Self {
            site: Site::from_columns(&take(d + 2)),
            momentum: take(d),
            gradient: take(d),
            own_gradient: take(d),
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
            self.site.columns(),
            self.momentum,
            self.gradient,
            self.own_gradient,
            ends,
        ]
        .concat();
        Outputs {
            scratch,
            ..Outputs::default()
        }
    }

    fn start(density: &Density) -> Outputs {
        let (d, moves) = (density.dimension, series(0).gt(0.0));
        let gradient = either(moves, &Self::load(d).own_gradient, &vec![0.0.into(); d]);
        let momentum = normals(d);
        let flight = Self {
            site: Site::own(d),
            first_energy: 0.5 * dot(&momentum, &momentum),
            // Varied steps break up periodic orbits, and get into regions of high curvature.
            step_size: series(0) * uniform().mul_add(0.8, 0.6),
            own_gradient: gradient.clone(),
            momentum,
            gradient,
        };
        flight.store()
    }

    fn leap(density: &Density, frame: &Frame) -> Outputs {
        let before = Self::load(density.dimension);
        let half = 0.5 * before.step_size;
        let midway = shifted(&before.momentum, half, &before.gradient);
        let free = shifted(&before.site.free, before.step_size, &frame.colour(&midway));
        let inputs = Vec::from_iter(free.iter().copied().map(variable));
        let site = density.at(inputs.clone(), Purpose::Gradient);
        let (values, slopes) = jacobian(&[site.base, site.likelihood], &inputs);
        let slope = shifted(&slopes[0], density.exponent(), &slopes[1]);
        // Any function of the position is a valid force, so a kink need not trap a particle.
        let slope = Vec::from_iter(slope.iter().map(|&part| part.is_finite().pick(part, 0.0)));
        let gradient = frame.colour_gradient(&slope);
        let after = Self {
            site: Site {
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

    fn decide(density: &Density) -> Outputs {
        let end = Self::load(density.dimension);
        let accepts = accepts(
            density,
            &end.site,
            end.first_energy - 0.5 * dot(&end.momentum, &end.momentum),
        );
        let moved = choose(&Site::own(density.dimension), &end.site, accepts);
        let own_gradient = either(
            accepts | series(0).eq(0.0),
            &end.gradient,
            &end.own_gradient,
        );
        Outputs {
            scratch: Self {
                own_gradient,
                ..end
            }
            .store()
            .scratch,
            ..moved
        }
    }
}
