//! SMC². A row that would leave too few values of the parameters is tempered in by stages.

mod cloud;
mod filters;

use ndarray::{Array3, Axis};
use smc_core::{Error, Result};

use super::likelihood::{Likelihood, MOST_PARTICLES, matrix};
use super::proposal::Proposal;
use super::{Algorithm, Fit, Fitter};
use crate::Warning;
use cloud::Cloud;
use filters::Filters;

/// The moves go on until this share of the members has moved, or there have been this many.
const MOVED_ENOUGH: f64 = 0.8;
const MOST_MOVES: usize = 20;
const MOST_STAGES: usize = 1000;
/// When the log-likelihood's variance passes the first, N grows to bring it to the second.
const NOISE: [f64; 2] = [1.0, 0.33];
/// If exchanging the filters would leave a lower share of the ESS, the run begins again.
const LOWEST_AFTER_EXCHANGE: f64 = 0.15;
/// An effective number of distinct members that is too low, for each parameter.
const TOO_FEW: f64 = 25.0;

/// The moves since the last resampling.
struct Moves {
    has_moved: Vec<bool>,
    count: usize,
}

pub(super) struct Smc2 {
    cloud: Cloud,
    filters: Filters,
    proposal: Proposal,
    /// The row being taken in, and the exponent and stages that its likelihood has reached.
    row: usize,
    exponent: f64,
    stages: usize,
    moves: Option<Moves>,
    log_evidence: f64,
    /// For each finished row, and the cloud after the last of them.
    log_evidences: Vec<f64>,
    finished: Option<Cloud>,
    rows: usize,
    noise: Option<f64>,
    /// The proposals accepted, and those made.
    acceptance: [f64; 2],
    /// The row at which the distinct members were fewest, and their effective number.
    fewest: (usize, f64),
}

impl Smc2 {
    pub fn new(settings: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let filters = Filters::new(likelihood, settings.member_count())?;
        Self::begin(likelihood, filters, settings.member_count())
    }

    fn begin(likelihood: &mut Likelihood, mut filters: Filters, members: usize) -> Result<Self> {
        let cloud = Cloud::new(likelihood.draw_from_prior(members)?);
        filters.restart(likelihood, cloud.points())?;
        Ok(Self {
            proposal: Proposal::new(&likelihood.prior_scales()?),
            cloud,
            filters,
            row: 0,
            exponent: 0.0,
            stages: 0,
            moves: None,
            log_evidence: 0.0,
            log_evidences: Vec::new(),
            finished: None,
            rows: likelihood.rows(),
            noise: None,
            acceptance: [0.0; 2],
            fewest: (0, f64::INFINITY),
        })
    }

    /// Takes in as much of the row as the weights allow. Says whether they now call for moves.
    fn weigh(&mut self, likelihood: &mut Likelihood) -> Result<bool> {
        if self.exponent == 0.0 {
            let increments = self.filters.advance(likelihood, self.row..self.row + 1)?;
            for (member, latest) in self.cloud.0.iter_mut().zip(increments) {
                member.estimate.earlier += std::mem::replace(&mut member.estimate.latest, latest);
            }
        }
        if let Some(failure) = self
            .filters
            .failure
            .take_if(|_| self.cloud.ess_after(1.0) == 0.0)
        {
            return Err(failure.at_row(|_| self.row));
        }
        self.stages += 1;
        if self.stages > MOST_STAGES {
            let reason = format!(
                "row {} is too unlike the others or the priors; check it",
                self.row + 1
            );
            return Err(Error::stalled(self.stages, self.exponent, reason));
        }
        let (left, members) = (1.0 - self.exponent, self.cloud.0.len() as f64);
        let rise = self.cloud.rise(left);
        let is_low = self.cloud.ess_after(rise) < 0.5 * members;
        let increments = Vec::from_iter(
            self.cloud
                .0
                .iter()
                .map(|member| rise * member.estimate.latest),
        );
        self.log_evidence += self.cloud.reweigh(increments.into_iter());
        self.exponent = if rise == left {
            1.0
        } else {
            self.exponent + rise
        };
        Ok(is_low || self.exponent < 1.0)
    }

    /// Fits the proposal, resamples, and gives the members larger filters if they need them.
    fn begin_moves(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let (scatter, distinct) = (self.cloud.scatter(), self.note_size());
        self.proposal
            .fit(&scatter.covariance.clone(), scatter, distinct);
        let mut parents = self.resample(likelihood)?;
        let noise = likelihood.noise(&Vec::from_iter(self.cloud.points()), self.row + 1, 16)?;
        self.noise = Some(noise);
        let present = likelihood.runner.particles();
        if noise > NOISE[0] && present < MOST_PARTICLES {
            let wanted = (present as f64 * (noise / NOISE[1]).min(8.0)) as usize;
            likelihood
                .runner
                .set_particles(wanted.next_multiple_of(16).min(MOST_PARTICLES));
            self.noise = None;
            if !self.exchange(likelihood)? {
                let filters = Filters::new(likelihood, parents.len())?;
                *self = Self::begin(likelihood, filters, parents.len())?;
                return Ok(());
            }
            parents = self.resample(likelihood)?;
        }
        self.moves = Some(Moves {
            has_moved: vec![false; parents.len()],
            count: 0,
        });
        self.filters.set_aside(parents)
    }

    fn resample(&mut self, likelihood: &mut Likelihood) -> Result<Vec<usize>> {
        let parents = self
            .cloud
            .parents(likelihood.next_round()?.dice(0).uniform());
        self.cloud.resample(&parents);
        Ok(parents)
    }

    /// Weighs each member by a new filter's estimate over its old one's. Their mean ratio is known to
    /// be 1, so the evidence stays as it is. Says whether enough members are left.
    fn exchange(&mut self, likelihood: &mut Likelihood) -> Result<bool> {
        self.filters = Filters::new(likelihood, self.cloud.0.len())?;
        let estimates = self
            .filters
            .run(likelihood, self.cloud.points(), self.row)?;
        let swap = |(member, new): (&mut cloud::Member, cloud::Estimate)| {
            new.tempered(self.exponent)
                - std::mem::replace(&mut member.estimate, new).tempered(self.exponent)
        };
        let ratios = Vec::from_iter(self.cloud.0.iter_mut().zip(estimates).map(swap));
        if !ratios.iter().any(|ratio| ratio.is_finite()) {
            return Ok(false);
        }
        self.cloud.reweigh(ratios.into_iter());
        Ok(self.cloud.ess_after(f64::MIN_POSITIVE)
            >= LOWEST_AFTER_EXCHANGE * self.cloud.0.len() as f64)
    }

    /// One PMMH step for every member.
    fn step(&mut self, likelihood: &mut Likelihood, mut moves: Moves) -> Result<()> {
        let candidates = self.proposal.propose(likelihood, self.cloud.points())?;
        let points = (candidates.iter().zip(self.cloud.points()))
            .map(|(candidate, own)| candidate.point.as_ref().unwrap_or(own));
        let estimates = self.filters.run(likelihood, points, self.row)?;
        let mut accepted = Vec::new();
        for ((member, candidate), estimate) in
            self.cloud.0.iter_mut().zip(candidates).zip(estimates)
        {
            let gain = estimate.tempered(self.exponent) - member.estimate.tempered(self.exponent);
            let moved = self.proposal.decide(&member.point, candidate, gain);
            accepted.push(moved.is_some());
            if let Some(point) = moved {
                (member.point, member.estimate) = (point, estimate);
            }
        }
        self.filters.accept(&accepted)?;
        self.proposal
            .tune_scale(self.noise.unwrap_or(NOISE[1]), 2.0);
        self.proposal.choose_shares();

        let share =
            |flags: &[bool]| flags.iter().filter(|&&flag| flag).count() as f64 / flags.len() as f64;
        self.acceptance = [
            self.acceptance[0] + share(&accepted),
            self.acceptance[1] + 1.0,
        ];
        moves
            .has_moved
            .iter_mut()
            .zip(accepted)
            .for_each(|(ever, now)| *ever |= now);
        moves.count += 1;
        if share(&moves.has_moved) < MOVED_ENOUGH && moves.count < MOST_MOVES {
            self.moves = Some(moves);
            return Ok(());
        }
        self.filters.resume(likelihood, self.cloud.points())
    }

    fn note_size(&mut self) -> f64 {
        let size = self.cloud.distinct_size();
        if size < self.fewest.1 {
            self.fewest = (self.row.min(self.rows - 1), size);
        }
        size
    }
}

impl Algorithm for Smc2 {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        if let Some(moves) = self.moves.take() {
            self.step(likelihood, moves)?;
        } else if self.weigh(likelihood)? {
            self.begin_moves(likelihood)?;
        }
        if self.moves.is_none() && self.exponent == 1.0 {
            self.log_evidences.push(self.log_evidence);
            self.finished = Some(self.cloud.clone());
            (self.row, self.exponent, self.stages) = (self.row + 1, 0.0, 0);
        }
        Ok(())
    }

    fn steps(&self) -> [usize; 2] {
        [self.row, self.rows]
    }

    fn finish(mut self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit> {
        self.cloud = self.finished.take().ok_or(Error::Stopped)?;
        let (mut fit, size, weights) =
            (Fit::new(likelihood), self.note_size(), self.cloud.weights());
        let values = matrix(
            self.cloud
                .points()
                .map(|point| likelihood.unknowns.values(point)),
        );
        for (name, column) in fit.names.clone().iter().zip(values.columns()) {
            fit.add_marginal(name, column, weights.view(), size)?;
        }
        let dice = likelihood.next_round()?.dice(0);
        let mut chosen = self.cloud.parents(dice.uniform());
        chosen.sort_by_cached_key(|_| dice.uniform().to_bits());
        let draws: Array3<f64> = values.select(Axis(0), &chosen).insert_axis(Axis(0));
        let points = Vec::from_iter(chosen.iter().map(|&member| &self.cloud.0[member].point));
        let variance = likelihood.noise(&points, self.row, 16)?;

        let (step, size) = self.fewest;
        let is_few = size < TOO_FEW * (1 + values.ncols()) as f64;
        fit.warnings
            .extend(is_few.then_some(Warning::FewParameterParticles { step, size }));
        fit.warnings.extend(Warning::if_noisy(variance));
        fit.acceptance =
            (self.acceptance[1] > 0.0).then(|| self.acceptance[0] / self.acceptance[1]);
        (fit.draws, fit.log_evidences, fit.log_likelihood_variance) =
            (draws, self.log_evidences, Some(variance));
        Ok(fit)
    }
}
