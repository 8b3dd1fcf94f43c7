//! SMC². A row that would leave too few values of the parameters is tempered in by stages.

use std::ops::RangeInclusive;

use ndarray::{Array3, Axis};
use smc_core::{Error, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{CheckpointReader, CheckpointWriter, stored_as};

use super::evidence;
use super::filters::InnerFilters;
use super::moves::{Moves, share};
use super::particles::{Estimate, ParameterParticle, ParameterParticles};
use crate::fit::kernel::ParameterKernel;
use crate::fit::likelihood::{Likelihood, MOST_PARTICLES, matrix};
use crate::fit::result::Fit;
use crate::fit::settings::FitSettings;
use crate::fit::state::FitState;
use crate::tempering::next_exponent;
use crate::warning::Warning;

/// The conditional ESS that each stage of a row leaves, as a share.
const STAGE_ESS: f64 = 0.5;
const MOST_STAGES: usize = 1000;
/// When the log-likelihood's variance leaves this range, N changes to bring it to the target.
const NOISE_RANGE: RangeInclusive<f64> = 0.05..=1.0;
const NOISE_TARGET: f64 = 0.33;
/// If exchanging the filters would leave a lower share of the ESS, the run begins again.
const LOWEST_AFTER_EXCHANGE: f64 = 0.15;
/// An effective number of distinct members that is too low, for each parameter.
const TOO_FEW: f64 = 25.0;
/// If the last moves shift the cloud by more standard errors than this, it had not kept up.
const LAGGED: f64 = 4.0;

pub(in crate::fit) struct Smc2 {
    state: Smc2State,
    filters: InnerFilters,
}

/// What the host knows.
struct Smc2State {
    cloud: ParameterParticles,
    proposal: ParameterKernel,
    /// The row being taken in, and the exponent and stages that its likelihood has reached.
    row: usize,
    exponent: f64,
    stages: usize,
    moves: Option<Moves>,
    /// The cloud as the weights left it after the last row.
    unmoved: Option<ParameterParticles>,
    log_evidence: f64,
    /// The log evidence at each finished row, and the cloud after the last of them.
    log_evidences: Vec<f64>,
    finished: Option<ParameterParticles>,
    /// The evidences and particles of the attempt before the last restart, kept if it covered more rows.
    earlier_attempt: Option<(Vec<f64>, ParameterParticles)>,
    rows: usize,
    noise: f64,
    /// N at the beginning, below which it never goes.
    least_particles: usize,
    /// The proposals accepted, and those made.
    acceptance: [f64; 2],
    /// The row at which the distinct members were fewest, and their effective number.
    fewest: (usize, f64),
}

stored_as!(Smc2State => schema::fit::Smc2 {
    cloud, proposal, row, exponent, stages, moves, unmoved, log_evidence, log_evidences, finished,
    earlier_attempt, rows, noise, least_particles, acceptance, fewest
});

impl Smc2 {
    pub fn new(settings: &FitSettings, likelihood: &mut Likelihood) -> Result<Self> {
        let mut filters = InnerFilters::new(likelihood, settings.member_count())?;
        let state = Smc2State::begin(likelihood, &mut filters, settings.member_count())?;
        Ok(Self { state, filters })
    }

    pub fn resume(likelihood: &mut Likelihood, file: &mut CheckpointReader) -> Result<Self> {
        let state: Smc2State = file.stored()?;
        let mut filters = InnerFilters::new(likelihood, state.cloud.0.len())?;
        filters.restore(state.cloud.points(), state.moves.is_some(), file)?;
        Ok(Self { state, filters })
    }
}

impl Smc2State {
    fn begin(
        likelihood: &mut Likelihood,
        filters: &mut InnerFilters,
        members: usize,
    ) -> Result<Self> {
        // The likelihood counts as zero wherever the precision cannot go.
        let (points, log_evidence) = likelihood.draw_from_prior(members)?;
        let cloud = ParameterParticles::new(points);
        filters.restart(likelihood, cloud.points())?;
        Ok(Self {
            proposal: ParameterKernel::new(&likelihood.prior_scales()?),
            cloud,
            row: 0,
            exponent: 0.0,
            stages: 0,
            moves: None,
            unmoved: None,
            log_evidence,
            log_evidences: Vec::new(),
            finished: None,
            rows: likelihood.rows(),
            earlier_attempt: None,
            noise: NOISE_TARGET,
            least_particles: likelihood.runner.particles(),
            acceptance: [0.0; 2],
            fewest: (0, f64::INFINITY),
        })
    }

    /// Takes in as much of the row as the weights allow. Says whether they now call for moves.
    fn weigh(&mut self, likelihood: &mut Likelihood, filters: &mut InnerFilters) -> Result<bool> {
        if self.exponent == 0.0 {
            let increments = filters.advance(likelihood, self.row..self.row + 1)?;
            for (member, latest) in self.cloud.0.iter_mut().zip(increments) {
                member.estimate.earlier += std::mem::replace(&mut member.estimate.latest, latest);
            }
        }
        if let Some(failure) = filters
            .failure
            .take_if(|_| self.cloud.ess_after(1.0) == 0.0)
        {
            return Err(failure.at_row(|_| self.row));
        }
        self.stages += 1;
        let to = next_exponent(&mut self.cloud, self.exponent, STAGE_ESS)?;
        let Some(to) = to.filter(|_| self.stages <= MOST_STAGES) else {
            let reason = format!(
                "row {} is too unlike the others or the priors; check it",
                self.row + 1
            );
            return Err(Error::stalled(self.stages, self.exponent, reason));
        };
        let (rise, members) = (to - self.exponent, self.cloud.0.len() as f64);
        let is_low = self.cloud.ess_after(rise) < 0.5 * members;
        let increments = Vec::from_iter(
            self.cloud
                .0
                .iter()
                .map(|member| rise * member.estimate.latest),
        );
        self.log_evidence += self.cloud.reweigh(increments.into_iter());
        self.exponent = to;
        Ok(is_low || self.exponent < 1.0 || self.is_at_end())
    }

    fn is_at_end(&self) -> bool {
        self.exponent == 1.0 && self.row + 1 == self.rows
    }

    /// Fits the proposal, resamples, and gives the members larger filters if they need them.
    fn begin_moves(
        &mut self,
        likelihood: &mut Likelihood,
        filters: &mut InnerFilters,
    ) -> Result<()> {
        let (distinct, weights) = (self.note_size(), self.cloud.weights());
        self.proposal.fit(
            self.cloud.points().zip(weights.iter().copied()),
            None,
            distinct,
        );
        self.unmoved = self.is_at_end().then(|| self.cloud.clone());
        let mut parents = self.resample(likelihood)?;
        let particles = likelihood.runner.particles();
        if let Some(resized) = self.resized_filters(likelihood)? {
            *filters = resized;
            // Within a row the exchange's mean weight counts towards the evidence, and it falls short
            // wherever the old filters often missed the data.
            let would_bias = self.exponent < 1.0 && likelihood.runner.particles() > particles;
            if would_bias || !self.exchange(likelihood, filters)? {
                return self.begin_again(likelihood, filters);
            }
            parents = self.resample(likelihood)?;
        }
        self.moves = Some(Moves::new(parents.len(), self.unmoved.clone()));
        filters.set_aside(parents)
    }

    /// Filters of a better size, if there is one and memory allows it.
    fn resized_filters(&mut self, likelihood: &mut Likelihood) -> Result<Option<InnerFilters>> {
        let (points, present) = (
            Vec::from_iter(self.cloud.points()),
            likelihood.runner.particles(),
        );
        self.noise = likelihood.tempered_noise(&points, 16, self.row, self.exponent)?;
        let wanted = (present as f64 * (self.noise / NOISE_TARGET).clamp(0.125, 8.0)) as usize;
        let wanted = wanted
            .next_multiple_of(16)
            .min(MOST_PARTICLES)
            .max(self.least_particles);
        if NOISE_RANGE.contains(&self.noise) || wanted == present {
            return Ok(None);
        }
        likelihood.runner.set_particles(wanted);
        match InnerFilters::new(likelihood, points.len()) {
            Err(Error::Memory { .. }) => {
                likelihood.runner.set_particles(present);
                // With more memory, the same seed would take another course from here.
                likelihood.runner.info.bit_identical = false;
            }
            filters => {
                self.noise *= present as f64 / wanted as f64;
                return filters.map(Some);
            }
        }
        Ok(None)
    }

    fn begin_again(
        &mut self,
        likelihood: &mut Likelihood,
        filters: &mut InnerFilters,
    ) -> Result<()> {
        let furthest = self.take_furthest();
        *self = Self::begin(likelihood, filters, self.cloud.0.len())?;
        self.earlier_attempt = furthest;
        Ok(())
    }

    fn take_furthest(&mut self) -> Option<(Vec<f64>, ParameterParticles)> {
        let present = self
            .finished
            .take()
            .map(|cloud| (std::mem::take(&mut self.log_evidences), cloud));
        let both = self.earlier_attempt.take().into_iter().chain(present);
        both.max_by_key(|(log_evidences, _)| log_evidences.len())
    }

    fn resample(&mut self, likelihood: &mut Likelihood) -> Result<Vec<usize>> {
        let parents = self
            .cloud
            .parents(likelihood.next_round()?.rng(0).uniform());
        self.cloud.resample(&parents);
        Ok(parents)
    }

    /// Weighs each member by a new filter's estimate over its old one's. Says whether enough are left.
    fn exchange(
        &mut self,
        likelihood: &mut Likelihood,
        filters: &mut InnerFilters,
    ) -> Result<bool> {
        let estimates = filters.run(likelihood, self.cloud.points(), self.row)?;
        let swap = |(member, new): (&mut ParameterParticle, Estimate)| {
            new.tempered(self.exponent)
                - std::mem::replace(&mut member.estimate, new).tempered(self.exponent)
        };
        let ratios = Vec::from_iter(self.cloud.0.iter_mut().zip(estimates).map(swap));
        if !ratios.iter().any(|ratio| ratio.is_finite()) {
            return Ok(false);
        }
        // The mean ratio is known to be 1 only for a whole row, as a power of an estimate is biased.
        let log_mean_ratio = self.cloud.reweigh(ratios.into_iter());
        self.log_evidence += if self.exponent < 1.0 {
            log_mean_ratio
        } else {
            0.0
        };
        Ok(self.cloud.ess_after(f64::MIN_POSITIVE)
            >= LOWEST_AFTER_EXCHANGE * self.cloud.0.len() as f64)
    }

    /// One PMMH step for every member.
    fn step(
        &mut self,
        likelihood: &mut Likelihood,
        filters: &mut InnerFilters,
        mut moves: Moves,
    ) -> Result<()> {
        let candidates = self.proposal.propose(likelihood, self.cloud.points())?;
        let points = (candidates.iter().zip(self.cloud.points()))
            .map(|(candidate, old)| candidate.point.as_ref().unwrap_or(old));
        let estimates = filters.run(likelihood, points, self.row)?;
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
        filters.accept(&accepted)?;
        self.proposal.tune_scale(self.noise, 2.0);
        self.proposal.choose_shares();

        self.acceptance = [
            self.acceptance[0] + share(&accepted),
            self.acceptance[1] + 1.0,
        ];
        if moves.go_on(&accepted, &self.cloud) {
            self.moves = Some(moves);
            return Ok(());
        }
        filters.resume(likelihood, self.cloud.points())
    }

    fn note_size(&mut self) -> f64 {
        let size = self.cloud.distinct_size();
        if size < self.fewest.1 {
            self.fewest = (self.row.min(self.rows - 1), size);
        }
        size
    }

    fn advance(&mut self, likelihood: &mut Likelihood, filters: &mut InnerFilters) -> Result<()> {
        if let Some(moves) = self.moves.take() {
            self.step(likelihood, filters, moves)?;
        } else if self.weigh(likelihood, filters)? {
            self.begin_moves(likelihood, filters)?;
        }
        if self.moves.is_none() && self.exponent == 1.0 {
            self.log_evidences.push(self.log_evidence);
            self.finished = Some(self.cloud.clone());
            (self.row, self.exponent, self.stages) = (self.row + 1, 0.0, 0);
        }
        Ok(())
    }

    fn steps(&self) -> [usize; 2] {
        let earlier = self
            .earlier_attempt
            .as_ref()
            .map_or(0, |attempt| attempt.0.len());
        [self.row.max(earlier), self.rows]
    }

    fn finish(mut self, likelihood: &mut Likelihood) -> Result<Fit> {
        (self.log_evidences, self.cloud) = self.take_furthest().ok_or(Error::Stopped)?;
        let (mut fit, size, weights) =
            (Fit::new(likelihood), self.note_size(), self.cloud.weights());
        let values = matrix(self.cloud.points().map(|point| point.values.clone()));
        for (name, column) in fit.names.clone().iter().zip(values.columns()) {
            fit.add_marginal(name, column, weights.view(), size)?;
        }
        let rng = likelihood.next_round()?.rng(0);
        let mut chosen = self.cloud.parents(rng.uniform());
        chosen.sort_by_cached_key(|_| rng.uniform().to_bits());
        let draws: Array3<f64> = values.select(Axis(0), &chosen).insert_axis(Axis(0));
        let points = Vec::from_iter(chosen.iter().map(|&member| &self.cloud.0[member].point));
        let variance = likelihood.tempered_noise(&points, 16, self.log_evidences.len() - 1, 1.0)?;

        let (step, size) = self.fewest;
        let is_few = size < TOO_FEW * (1 + values.ncols()) as f64;
        fit.warnings
            .extend(is_few.then_some(Warning::FewParameterParticles { step, size }));
        let drift = self
            .unmoved
            .filter(|_| self.row == self.rows)
            .map(|unmoved| self.cloud.drift_from(&unmoved));
        let lag = drift.filter(|&drift| drift > LAGGED);
        fit.warnings
            .extend(lag.map(|drift| Warning::Lagged { drift }));
        match evidence::standard_error(&self.cloud, lag.is_some()) {
            Ok(error) => fit.log_evidence_se = Some(error),
            Err(warning) => fit.warnings.push(warning),
        }
        fit.warnings.extend(Warning::if_noisy(variance));
        fit.acceptance =
            (self.acceptance[1] > 0.0).then(|| self.acceptance[0] / self.acceptance[1]);
        (fit.draws, fit.log_evidences, fit.log_likelihood_variance) =
            (draws, self.log_evidences, Some(variance));
        Ok(fit)
    }
}

impl FitState for Smc2 {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        self.state.advance(likelihood, &mut self.filters)
    }

    fn steps(&self) -> [usize; 2] {
        self.state.steps()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.stored(&self.state)?;
        self.filters.save(self.state.moves.is_some(), file)
    }

    fn finish(self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit> {
        self.state.finish(likelihood)
    }
}
