//! PMMH within Gibbs, for a panel with specific parameters. Given the shared ones the units are independent, so one
//! batch of filters updates them all, and each accepts by itself.

use smc_core::Result;
use smc_core::math::ln;
use smc_engine::checkpoint::schema;
use smc_engine::{CheckpointWriter, stored_as};

use super::builder::Fitter;
use super::chains::Chains;
use super::kernel::{ParameterKernel, ProposedPoint, Space};
use super::likelihood::{Likelihood, Round};
use super::result::Fit;
use super::state::FitState;
use super::unknowns::{Point, Unknowns};
use super::warm_up::{WindowEnd, fit_proposal, gain, tune_particles};
use crate::batch::variance;
use crate::warning::Warning;

/// How a move of shared coordinates treats the rest. These moves follow those of the units, in this order.
#[derive(Clone, Copy, PartialEq)]
enum Shared {
    /// Of those that the likelihood reads.
    Read,
    /// Of those that only priors read, which needs no filter.
    Unread,
    /// Of those that specific priors read. Each unit keeps its place within its prior, since one whose data say little
    /// would otherwise pin them down (Yu and Meng, 2011).
    Carrying,
}

const SHARED: [Shared; 3] = [Shared::Read, Shared::Unread, Shared::Carrying];
/// The cheap move is made this often in an iteration.
const UNREAD_REPEATS: usize = 3;
/// The carrying move would seldom be accepted with a noisier total than this.
const MOST_CARRIED_NOISE: f64 = 3.0;

#[derive(Clone)]
struct PanelState {
    point: Point,
    /// For each unit.
    log_likelihoods: Vec<f64>,
    /// For each coordinate.
    log_priors: Vec<f64>,
}
stored_as!(PanelState => schema::fit::PanelSite { point, log_likelihoods, log_priors });

/// A Metropolis-Hastings move of some coordinates. Its proposals know nothing of the model.
struct Move {
    axes: Vec<usize>,
    proposal: ParameterKernel,
}
stored_as!(Move => schema::fit::Move { axes, proposal });

struct Plain;

impl Space for Plain {
    fn point(&mut self, free: Vec<f64>) -> Option<Point> {
        Some(plain(free))
    }

    fn unconstrain(&self, values: &[f64]) -> Vec<f64> {
        values.to_vec()
    }
}

fn plain(free: Vec<f64>) -> Point {
    Point {
        values: free.clone(),
        free,
        parameters: Vec::new(),
        log_prior: 0.0,
        log_jacobian: 0.0,
    }
}

impl Move {
    fn part(&self, free: &[f64]) -> Point {
        plain(self.axes.iter().map(|&k| free[k]).collect())
    }

    /// Writes a proposal into each chain's coordinates, and gives where it came from. `place` keeps apart the
    /// random numbers of one round's moves.
    fn propose(
        &self,
        (round, place): (Round, usize),
        chains: &mut [Vec<f64>],
    ) -> Vec<(Point, ProposedPoint)> {
        let parts = Vec::from_iter(chains.iter().map(|free| self.part(free)));
        let numbered = (place * parts.len()..)
            .zip(&parts)
            .map(|(member, part)| (round.rng(member), part));
        let proposed = self.proposal.propose_in(&mut Plain, numbered);
        for (free, point) in chains
            .iter_mut()
            .zip(proposed.iter().flat_map(|one| &one.point))
        {
            (self.axes.iter().zip(&point.free)).for_each(|(&k, &coordinate)| free[k] = coordinate);
        }
        parts.into_iter().zip(proposed).collect()
    }

    /// `gain` is in the log posterior, and NaN for a proposal that is ruled out.
    fn accepts(&mut self, (from, proposed): (Point, ProposedPoint), gain: f64) -> bool {
        self.proposal
            .decide(&from, proposed, gain.max(f64::NEG_INFINITY))
            .is_some()
    }
}

pub(super) struct UnitPmmh {
    states: Vec<PanelState>,
    /// One for each unit, then one for each of `SHARED`.
    moves: Vec<Move>,
    chains: Chains,
    chooses_particles: bool,
    /// The variance of each unit's log-likelihood, when it was last measured.
    noise: Vec<f64>,
    /// Each chain's coordinates, at each iteration of the warm-up.
    trail: Vec<Vec<Vec<f64>>>,
    window_start: usize,
}
stored_as!(UnitPmmh => schema::fit::UnitPmmh { states, moves, chains, chooses_particles, noise, trail, window_start });

impl UnitPmmh {
    pub fn new(fitter: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let (scales, starts) = (
            likelihood.prior_scales()?,
            likelihood.starts(fitter.settings.member_count())?,
        );
        let (unknowns, is_read) = (&likelihood.unknowns, fitter.model.read_parameters()?);
        let (specific, shared): (Vec<_>, Vec<_>) = unknowns
            .fitted
            .iter()
            .partition(|fitted| fitted.is_specific);
        let own = (0..unknowns.units)
            .map(|unit| Vec::from_iter(specific.iter().map(|fitted| fitted.axis_of(unit))));
        let of_kind = |kind: Shared| {
            let is_moved = |index: usize| match kind {
                Shared::Read | Shared::Unread => {
                    is_read[index].contains(&true) == (kind == Shared::Read)
                }
                Shared::Carrying => specific
                    .iter()
                    .any(|child| child.unknown.parents.contains(&index)),
            };
            Vec::from_iter(
                shared
                    .iter()
                    .filter(|fitted| is_moved(fitted.unknown.index))
                    .map(|fitted| fitted.axes.start),
            )
        };
        let new = |axes: Vec<usize>| Move {
            proposal: ParameterKernel::new(&Vec::from_iter(axes.iter().map(|&k| scales[k]))),
            axes,
        };
        let state = |point: Point| {
            let (point, log_priors) = unknowns.locate(point.free)?;
            Ok(PanelState {
                point,
                log_priors,
                log_likelihoods: vec![f64::NEG_INFINITY; unknowns.units],
            })
        };
        let mut pmmh = Self {
            moves: own.chain(SHARED.map(of_kind)).map(new).collect(),
            states: starts
                .into_iter()
                .map(|start| state(start.point))
                .collect::<Result<_>>()?,
            chains: Chains::new(&fitter.settings),
            chooses_particles: fitter.settings.particles.is_none(),
            noise: vec![0.0; unknowns.units],
            trail: Vec::new(),
            window_start: 0,
        };
        likelihood.reconsider(&pmmh.points(), pmmh.chooses_particles)?;
        pmmh.tune_particles(likelihood, WindowEnd::are_none(pmmh.chains.warmup))?;
        Ok(pmmh)
    }

    fn points(&self) -> Vec<&Point> {
        self.states.iter().map(|state| &state.point).collect()
    }

    fn coordinates(&self) -> Vec<Vec<f64>> {
        self.states
            .iter()
            .map(|state| state.point.free.clone())
            .collect()
    }

    /// The variance that N must keep down: the total's if a shared parameter is read, and otherwise the worst unit's.
    fn deciding_noise(&self, by_unit: &[f64]) -> f64 {
        match self.moves[by_unit.len() + Shared::Read as usize]
            .axes
            .is_empty()
        {
            true => by_unit.iter().copied().fold(0.0, f64::max),
            false => by_unit.iter().sum(),
        }
    }

    /// Each chain's state at some coordinates. A chain with nowhere to go keeps its place in the batch.
    fn visit(
        &self,
        likelihood: &mut Likelihood,
        places: Vec<Vec<f64>>,
        runs_filters: bool,
    ) -> Result<Vec<PanelState>> {
        let mut found = self.states.clone();
        for (state, free) in found.iter_mut().zip(places) {
            match likelihood.unknowns.locate(free) {
                Ok(located) => (state.point, state.log_priors) = located,
                Err(fault) => {
                    likelihood.note_faults(1, || fault.to_string());
                    state.log_priors.fill(f64::NEG_INFINITY);
                }
            }
        }
        if runs_filters {
            let estimates = likelihood
                .estimate_units(&Vec::from_iter(found.iter().map(|state| &state.point)))?;
            (found.iter_mut().zip(estimates.chunks(self.noise.len())))
                .for_each(|(state, each)| state.log_likelihoods = each.to_vec());
        }
        Ok(found)
    }

    /// Gives the share of the units' proposals that were accepted.
    fn move_units(&mut self, likelihood: &mut Likelihood) -> Result<f64> {
        let (round, mut places, units) = (
            likelihood.next_round()?,
            self.coordinates(),
            self.noise.len(),
        );
        let proposals = Vec::from_iter(
            (0..units).map(|unit| self.moves[unit].propose((round, unit), &mut places)),
        );
        let (found, mut accepted) = (self.visit(likelihood, places, true)?, 0);
        for (unit, (own, proposals)) in self.moves.iter_mut().zip(proposals).enumerate() {
            for ((state, new), proposal) in self.states.iter_mut().zip(&found).zip(proposals) {
                let height = |state: &PanelState| {
                    state.log_likelihoods[unit]
                        + own.axes.iter().map(|&k| state.log_priors[k]).sum::<f64>()
                };
                if own.accepts(proposal, height(new) - height(state)) {
                    for &k in &own.axes {
                        (state.point.free[k], state.point.values[k]) =
                            (new.point.free[k], new.point.values[k]);
                        state.log_priors[k] = new.log_priors[k];
                    }
                    let row = likelihood.unknowns.row(unit);
                    state.point.parameters[row.clone()].copy_from_slice(&new.point.parameters[row]);
                    state.log_likelihoods[unit] = new.log_likelihoods[unit];
                    accepted += 1;
                }
            }
        }
        Ok(f64::from(accepted) / (units * self.states.len()) as f64)
    }

    fn move_shared(&mut self, likelihood: &mut Likelihood, kind: Shared) -> Result<()> {
        let (place, mut places) = (self.noise.len() + kind as usize, self.coordinates());
        let is_hopeless =
            kind == Shared::Carrying && self.noise.iter().sum::<f64>() > MOST_CARRIED_NOISE;
        if self.moves[place].axes.is_empty() || is_hopeless {
            return Ok(());
        }
        let proposals = self.moves[place].propose((likelihood.next_round()?, 0), &mut places);
        let log_jacobian = |(free, state): (&mut Vec<f64>, &PanelState)| match kind {
            Shared::Carrying => carry(&likelihood.unknowns, &state.point.free, free),
            _ => 0.0,
        };
        let log_jacobians = Vec::from_iter(places.iter_mut().zip(&self.states).map(log_jacobian));
        let found = self.visit(likelihood, places, kind != Shared::Unread)?;
        let rise =
            |new: &[f64], old: &[f64]| new.iter().zip(old).map(|(new, old)| new - old).sum::<f64>();
        for (((state, new), proposal), log_jacobian) in self
            .states
            .iter_mut()
            .zip(found)
            .zip(proposals)
            .zip(log_jacobians)
        {
            let gain = rise(&new.log_likelihoods, &state.log_likelihoods)
                + rise(&new.log_priors, &state.log_priors);
            if self.moves[place].accepts(proposal, gain + log_jacobian) {
                *state = new;
            }
        }
        Ok(())
    }

    fn adapt(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        self.trail.push(self.coordinates());
        let (done, total) = (self.trail.len(), self.noise.iter().sum());
        let end = WindowEnd::at(done, self.chains.warmup);
        let noises = self
            .noise
            .iter()
            .copied()
            .chain(SHARED.map(|kind| if kind == Shared::Unread { 0.0 } else { total }));
        for (one, noise) in self
            .moves
            .iter_mut()
            .zip(noises)
            .filter(|(one, _)| !one.axes.is_empty())
        {
            one.proposal
                .tune_scale(noise, gain(done - self.window_start));
            if end.is_some() || done == self.chains.warmup {
                one.proposal.choose_shares();
            }
            if end.is_some() {
                let parts = |chains: &Vec<Vec<f64>>| {
                    Vec::from_iter(chains.iter().map(|free| one.part(free)))
                };
                let recent = Vec::from_iter(self.trail[done / 2..].iter().map(parts));
                fit_proposal(&mut one.proposal, &recent);
            }
        }
        if let Some(end) = end {
            if end.has_trial {
                likelihood.reconsider(&self.points(), self.chooses_particles)?;
            }
            self.tune_particles(likelihood, end.is_last)?;
            self.window_start = done;
        }
        Ok(())
    }

    fn tune_particles(&mut self, likelihood: &mut Likelihood, is_last: bool) -> Result<()> {
        let (points, units) = (self.points(), self.noise.len());
        if !likelihood.runner.is_exact() {
            let mut by_unit = Vec::new();
            let measure = |likelihood: &mut Likelihood, replicates: usize| {
                let repeated = points
                    .iter()
                    .flat_map(|&point| std::iter::repeat_n(point, replicates));
                let estimates = likelihood.estimate_units(&Vec::from_iter(repeated))?;
                let of_unit = |unit: usize| {
                    let of_chain = |all: &[f64]| {
                        variance(&Vec::from_iter(all[unit..].iter().step_by(units).copied()))
                    };
                    let mut variances =
                        Vec::from_iter(estimates.chunks(replicates * units).map(of_chain));
                    variances.sort_by(f64::total_cmp);
                    variances[variances.len() / 2].min(1e30)
                };
                by_unit = (0..units).map(of_unit).collect();
                Ok(self.deciding_noise(&by_unit))
            };
            let noise = tune_particles(likelihood, [self.chooses_particles, is_last], measure)?;
            let change = noise / self.deciding_noise(&by_unit).max(f64::MIN_POSITIVE);
            self.noise = by_unit.iter().map(|variance| variance * change).collect();
        }
        // This also frees a chain from a lucky estimate.
        let estimates = likelihood.estimate_units(&self.points())?;
        let present = self
            .states
            .iter_mut()
            .flat_map(|state| &mut state.log_likelihoods);
        (present.zip(estimates).filter(|pair| pair.1.is_finite()))
            .for_each(|(old, new)| *old = new);
        Ok(())
    }
}

/// Moves the units' own coordinates with their priors, from the `old` shared ones to those in `new`. It gives the
/// logarithm of the map's Jacobian, which is NaN if there is no such map.
fn carry(unknowns: &Unknowns, old: &[f64], new: &mut [f64]) -> f64 {
    let [Ok((from, _)), Ok((to, _))] = [old, new].map(|free| unknowns.locate(free.to_vec())) else {
        return f64::NAN;
    };
    let is_shared = |&index: &usize| {
        unknowns
            .fitted
            .iter()
            .any(|fitted| fitted.unknown.index == index && !fitted.is_specific)
    };
    // The map back must see the same priors, so one that reads a specific parameter stays.
    let followers = unknowns.fitted.iter().filter(|fitted| {
        fitted.is_specific
            && !fitted.unknown.parents.is_empty()
            && fitted.unknown.parents.iter().all(is_shared)
    });
    let mut log_jacobian = 0.0;
    for fitted in followers {
        let [[centre, spread], [new_centre, new_spread]] =
            [&from, &to].map(|point| unknowns.prior_place(fitted, &point.parameters));
        let stretch = new_spread / spread;
        fitted
            .axes
            .clone()
            .for_each(|k| new[k] = new_centre + stretch * (old[k] - centre));
        log_jacobian += fitted.axes.len() as f64 * ln(stretch);
    }
    log_jacobian
}

impl FitState for UnitPmmh {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let acceptance = self.move_units(likelihood)?;
        let kinds = [Shared::Read, Shared::Carrying]
            .into_iter()
            .chain([Shared::Unread; UNREAD_REPEATS]);
        { kinds }.try_for_each(|kind| self.move_shared(likelihood, kind))?;
        if self.chains.is_warming_up() {
            self.adapt(likelihood)?;
        }
        self.chains
            .record(self.states.iter().map(|state| &state.point), acceptance);
        Ok(())
    }

    fn steps(&self) -> [usize; 2] {
        self.chains.steps()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.stored(self)
    }

    fn finish(self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit> {
        let noise = self.deciding_noise(&self.noise);
        let mut fit = self.chains.finish(likelihood)?;
        fit.log_likelihood_variance = Some(noise);
        fit.warnings.extend(Warning::if_noisy(noise));
        Ok(fit)
    }
}
