//! What every method shares: estimates of the likelihood, their noise, and points to start from.

use std::sync::Arc;
use std::time::Duration;

use ndarray::{Array2, ArrayView2, s};
use smc_core::math::ln_1p;
use smc_core::{Backend, Error, Result, memory};
use smc_engine::checkpoint::schema;
use smc_engine::{CheckpointReader, model_series, stored_as};

use super::basis::Basis;
use super::builder::Fitter;
use super::method::FitMethod;
use super::pooling::FittedPanel;
use super::ranking::Ranking;
use super::unknowns::{Point, Unknowns};
pub(super) use crate::batch::MOST_PARTICLES;
use crate::batch::{Cases, Runner, variance};
use crate::filter::{FilterMethod, ParticleFilter, Rows, contenders};
use crate::host_rng::HostRng;
use crate::host_threads;
use crate::kalman::LinearModel;
use crate::outcomes::Outcomes;
use crate::panel::Members;
use crate::warning::Warning;

/// The values of the parameters at which the noise is measured.
const NOISE_POINTS: usize = 8;
/// Each start is the best of this many draws from the prior, unless that makes too many in all.
const CANDIDATES: usize = 16;
const MOST_CANDIDATES: usize = 1 << 14;
const SEARCH_ROUNDS: usize = 16;

/// A point, with an estimate of its log-likelihood.
#[derive(Clone, Debug)]
pub(super) struct ChainState {
    pub point: Point,
    pub log_likelihood: f64,
}

stored_as!(ChainState => schema::fit::Site { point, log_likelihood });

/// Names the random numbers of one round of work, for each chain or parameter particle.
#[derive(Clone, Copy)]
pub(super) struct Round {
    pub seed: u64,
    pub index: u32,
}

impl Round {
    pub fn rng(self, member: usize) -> HostRng {
        HostRng::new(self.seed, self.index, member)
    }

    /// The streams of the members' filters.
    pub fn streams(self, members: usize) -> impl Iterator<Item = u64> {
        (0..members as u64).map(move |member| u64::from(self.index) << 32 | member)
    }
}

pub(super) struct Likelihood {
    pub basis: Basis,
    pub unknowns: Unknowns,
    pub runner: Runner,
    /// With the method that the settings name, if any.
    pub filter: ParticleFilter,
    /// For each unit.
    pub series: Vec<Array2<f64>>,
    pub members: Option<Arc<Members>>,
    /// For each unit, the first unit of its block. Each has the whole block's likelihood.
    pub leaders: Arc<[usize]>,
    pub rounds: u32,
    /// How often the model has failed, and why it first did.
    pub faults: Option<(usize, String)>,
}

impl Likelihood {
    pub fn new(
        fitter: &Fitter,
        backend: &dyn Backend,
        data: ndarray::ArrayView2<f64>,
        seed: u64,
    ) -> Result<Self> {
        let (model, settings) = (&fitter.model, &fitter.settings);
        let members = fitter.members.as_deref();
        let links = members.and_then(|members| members.links.clone());
        let filter = ParticleFilter::new(model)
            .settings(settings.first_filter())
            .linked(links);
        let leaders = members.map_or_else(|| [0].into(), |members| Arc::clone(members.leaders()));
        let filters = settings.member_count().saturating_mul(leaders.len());
        memory::check_host(filters as u128 * 256 * (model.parameters().len() as u128 + 4))?;
        let steps = data.nrows().saturating_mul(settings.iteration_count());
        let is_linear = model.structure().is_linear;
        let is_exact = match filter.settings.method.unwrap_or_default() {
            FilterMethod::Auto => {
                contenders(model, Rows::AllAtOnce)[0].method == FilterMethod::Kalman
            }
            named => named == FilterMethod::Kalman,
        };
        let (first, rows) = match (settings.method, filter.settings.method) {
            (FitMethod::Pmmh, _) => (filter.clone(), Rows::AllAtOnce),
            (FitMethod::If2, _) if is_exact => (filter.clone(), Rows::AllAtOnce),
            // A Kalman filter that goes a row at a time is one Rao-Blackwellised particle.
            (FitMethod::Smc2, Some(FilterMethod::Kalman)) => {
                LinearModel::new(model)?;
                (
                    filter.clone().method(FilterMethod::RaoBlackwell),
                    Rows::OneByOne,
                )
            }
            (FitMethod::Smc2, _) => (filter.clone(), Rows::OneByOne),
            _ => (
                filter.clone().method(FilterMethod::Bootstrap),
                Rows::AllAtOnce,
            ),
        };
        let mut runner = Runner::new(&first, rows, backend, seed, [filters, steps])?;
        let needs_one = is_linear && runner.method() == FilterMethod::RaoBlackwell;
        if runner.is_exact() || needs_one && settings.particles.is_none() {
            runner.set_particles(1);
        }
        let unknowns = Unknowns::new(model, fitter.unknowns()?, members, runner.precision())?;
        let fitted = unknowns.fitted.iter().map(|fitted| {
            (
                fitted.unknown.name.clone(),
                fitted.axes.start,
                fitted.is_specific,
            )
        });
        Ok(Self {
            basis: Basis {
                panel: members.map(|members| FittedPanel::new(members, fitted.collect())),
                ..Basis::new(model, data, settings)
            },
            series: match members {
                Some(members) => members.series(host_threads::of(backend), runner.precision())?,
                None => vec![model_series(model, &data, runner.precision())?],
            },
            members: fitter.members.clone(),
            leaders,
            unknowns,
            runner,
            filter,
            rounds: 0,
            faults: None,
        })
    }

    /// Goes on with the filter that suits the model best at these points, unless one was named.
    pub fn choose_filter(&mut self, points: &[&Point]) -> Result<()> {
        if self.runner.is_exact() {
            return Ok(());
        }
        self.open_filter(points.len())?;
        self.reconsider(points, false)
    }

    /// Replaces the filter that a search begins with by the one that judges its ends.
    fn open_filter(&mut self, filters: usize) -> Result<()> {
        let (old, size) = (&self.runner, [filters * self.series.len(), self.rows()]);
        let mut new = Runner::new(&self.filter, Rows::AllAtOnce, &*old.backend, old.seed, size)?;
        (new.info, new.setup) = (old.info.clone(), old.setup);
        self.runner = new;
        Ok(())
    }

    /// The first item of a checkpoint.
    pub fn saved(&self, elapsed: Duration) -> schema::fit::Fit {
        let runner = &self.runner;
        schema::fit::Fit {
            filter: Some((runner.method().to_string(), runner.reason().to_owned())),
            reference: runner.reference().map(<[f64]>::to_vec),
            particles: runner.particles(),
            rounds: self.rounds,
            faults: self.faults.clone(),
            elapsed,
        }
    }

    /// Reads that item, and then what the `method` saved. It also gives the time worked so far.
    pub fn restore<T>(
        &mut self,
        fitter: &Fitter,
        file: &mut CheckpointReader,
        method: impl FnOnce(&mut Self, &mut CheckpointReader) -> Result<T>,
    ) -> Result<(T, Duration)> {
        let saved: schema::fit::Fit = file.item()?;
        if let Some((name, reason)) = saved.filter {
            let filter = name.parse()?;
            if fitter.settings.method == FitMethod::If2 && filter != self.runner.method() {
                self.open_filter(fitter.settings.member_count())?;
            }
            if !self.runner.resume_with(filter, reason) {
                return Err(file.mismatch("filter", name, self.runner.method().to_string()));
            }
        }
        self.runner.set_particles(saved.particles);
        if let Some(parameters) = saved.reference {
            self.runner
                .set_reference(self.series[0].view(), &parameters)?;
        }
        let state = method(self, file)?;
        (self.rounds, self.faults) = (saved.rounds, saved.faults);
        Ok((state, saved.elapsed + self.runner.setup))
    }

    /// Does some `work` at values that were chosen to probe, where a fault misleads no result.
    pub fn probing<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let faults = self.faults.clone();
        let found = work(self);
        self.faults = faults;
        found
    }

    /// Gives a twisted filter and its rival a trial at these points.
    pub fn reconsider(&mut self, points: &[&Point], chooses_particles: bool) -> Result<()> {
        let parameters = self.unit_rows(points);
        let cases = Cases {
            series: &Vec::from_iter(self.series.iter().map(|series| series.view())),
            parameters: parameters.view(),
            streams: &[],
        };
        self.runner.reconsider(cases, chooses_particles)
    }

    /// Has every later twist of a single series start from the mode at this point.
    pub fn refer_to(&mut self, point: &Point) -> Result<()> {
        match &self.series[..] {
            [series] => self.runner.set_reference(series.view(), &point.parameters),
            _ => Ok(()),
        }
    }

    /// Of the longest unit.
    pub fn rows(&self) -> usize {
        self.series.iter().map(Array2::nrows).max().unwrap_or(0)
    }

    /// The units that stand for their blocks.
    pub fn blocks(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.leaders.len()).filter(|&unit| self.leaders[unit] == unit)
    }

    /// The sum over the blocks of something that each unit has.
    pub fn total(&self, by_unit: &[f64]) -> f64 {
        self.blocks().map(|unit| by_unit[unit]).sum()
    }

    pub fn next_round(&mut self) -> Result<Round> {
        let reason = "a run may take 2^32 rounds of filters in all";
        self.rounds = self
            .rounds
            .checked_add(1)
            .ok_or_else(|| Error::setting("number of iterations", reason))?;
        Ok(Round {
            seed: self.runner.seed,
            index: self.rounds,
        })
    }

    /// The point at some coordinates, if the model may run there.
    pub fn point(&mut self, free: Vec<f64>) -> Option<Point> {
        self.unknowns.at(free).unwrap_or_else(|rounded| {
            self.note_faults(1, || rounded.to_string());
            None
        })
    }

    pub fn note_faults(&mut self, count: usize, cause: impl FnOnce() -> String) {
        if count > 0 {
            self.faults.get_or_insert_with(|| (0, cause())).0 += count;
        }
    }

    /// Each filter's log-likelihood, with -inf for a fault, which is noted.
    pub fn tally(&mut self, outcomes: &Outcomes) -> Vec<f64> {
        let found = outcomes
            .totals
            .iter()
            .map(|total| total.log_normalizing_constant);
        let cause = || outcomes.failure.iter().map(Error::to_string).collect();
        self.note_faults(found.clone().filter(|value| value.is_nan()).count(), cause);
        found.map(|value| value.max(f64::NEG_INFINITY)).collect()
    }

    /// An independent estimate at each point.
    pub fn estimate(&mut self, points: &[&Point]) -> Result<Vec<f64>> {
        let round = self.next_round()?;
        self.estimate_rows(points, self.rows(), round)
    }

    /// The same for each unit, at each point in turn.
    pub fn estimate_units(&mut self, points: &[&Point]) -> Result<Vec<f64>> {
        let round = self.next_round()?;
        let outcomes = self.run(points, self.rows(), round)?;
        Ok(self.tally(&outcomes))
    }

    /// The variance of such an estimate at a typical one of these points, from `replicates` at each.
    pub fn noise(&mut self, points: &[&Point], replicates: usize) -> Result<f64> {
        self.tempered_noise(points, replicates, self.rows() - 1, 1.0)
    }

    /// That variance for the rows up to `last`, whose own likelihood is raised to the `exponent`.
    pub fn tempered_noise(
        &mut self,
        points: &[&Point],
        replicates: usize,
        last: usize,
        exponent: f64,
    ) -> Result<f64> {
        let chosen = (0..NOISE_POINTS).map(|k| points[k * points.len() / NOISE_POINTS]);
        let repeated =
            Vec::from_iter(chosen.flat_map(|point| std::iter::repeat_n(point, replicates)));
        let round = self.next_round()?;
        let mut estimates = self.estimate_rows(&repeated, last + 1, round)?;
        if exponent < 1.0 {
            // On the same streams, these are the same filters a row earlier.
            for (estimate, earlier) in estimates
                .iter_mut()
                .zip(self.estimate_rows(&repeated, last, round)?)
            {
                *estimate = exponent * *estimate + (1.0 - exponent) * earlier;
            }
        }
        let mut variances = Vec::from_iter(estimates.chunks(replicates).map(variance));
        variances.sort_by(f64::total_cmp);
        Ok(variances[NOISE_POINTS / 2])
    }

    /// Also gives the logarithm of the priors' share that the precision can hold, which they are from.
    pub fn draw_from_prior(&mut self, count: usize) -> Result<(Vec<Point>, f64)> {
        let (round, mut lost) = (self.next_round()?, vec![0; self.unknowns.len()]);
        let points = (0..count).map(|member| self.unknowns.draw(&round.rng(member), &mut lost));
        let points = points.collect::<Result<_>>()?;
        Ok((
            points,
            lost.iter()
                .map(|&lost| -ln_1p(lost as f64 / count as f64))
                .sum(),
        ))
    }

    /// Each coordinate's spread under the prior, as the sd of a normal with the same quartiles.
    pub fn prior_scales(&mut self) -> Result<Vec<f64>> {
        let (draws, _) = self.draw_from_prior(256)?;
        let scale = |k: usize| {
            let mut sorted = Vec::from_iter(draws.iter().map(|point| point.free[k]));
            sorted.sort_by(f64::total_cmp);
            ((sorted[191] - sorted[64]) / 1.349).max(1e-150)
        };
        Ok((0..self.unknowns.len()).map(scale).collect())
    }

    /// Scattered points that can explain the data. The model's own values are among those tried.
    pub fn starts(&mut self, count: usize) -> Result<Vec<ChainState>> {
        self.starts_among(count, CANDIDATES)
    }

    /// As [`starts`](Self::starts), with each the best of at most this many `candidates`.
    pub fn starts_among(&mut self, count: usize, candidates: usize) -> Result<Vec<ChainState>> {
        let each = (MOST_CANDIDATES / count).clamp(1, candidates);
        let (mut found, mut failure) = (Vec::new(), None);
        for round in 0..SEARCH_ROUNDS {
            let (mut points, _) = self.draw_from_prior(count * each)?;
            if let Some(declared) = self.unknowns.at_model().filter(|_| round == 0) {
                points[0] = declared;
            }
            let filters = self.next_round()?;
            let outcomes = self.run(&Vec::from_iter(&points), self.rows(), filters)?;
            let by_unit = Vec::from_iter(
                outcomes
                    .totals
                    .iter()
                    .map(|total| total.log_normalizing_constant.max(f64::NEG_INFINITY)),
            );
            let units = self.series.len();
            for (group, by_unit) in points.chunks(each).zip(by_unit.chunks(each * units)) {
                let ranking = Ranking::new(self, by_unit);
                let best = ranking.overall[0];
                let state = match ranking.crossed(self, &Vec::from_iter(group), 0) {
                    Some(point) => ChainState {
                        log_likelihood: self.probing(|this| this.estimate(&[&point]))?[0],
                        point,
                    },
                    None => ChainState {
                        point: group[best].clone(),
                        log_likelihood: self.total(&by_unit[best * units..]),
                    },
                };
                found.extend(state.log_likelihood.is_finite().then_some(state));
            }
            failure = failure.or(outcomes.failure);
            if found.len() >= count {
                break;
            }
        }
        match failure.filter(|_| found.is_empty()) {
            Some(failure) => Err(failure),
            None => Ok(found.into_iter().cycle().take(count).collect()),
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let truncated = self
            .unknowns
            .each
            .iter()
            .filter(|unknown| unknown.is_truncated);
        let faults = self
            .faults
            .clone()
            .map(|(count, cause)| Warning::ModelFailed { count, cause });
        truncated
            .map(|unknown| Warning::TruncatedPrior {
                name: unknown.name.clone(),
            })
            .chain(faults)
            .chain(
                self.members
                    .iter()
                    .filter_map(|members| members.approximation()),
            )
    }

    fn estimate_rows(&mut self, points: &[&Point], rows: usize, round: Round) -> Result<Vec<f64>> {
        let outcomes = self.run(points, rows, round)?;
        let by_unit = self.tally(&outcomes);
        Ok(by_unit
            .chunks(self.series.len())
            .map(|units| self.total(units))
            .collect())
    }

    /// A filter for each unit, at each point in turn.
    fn run(&mut self, points: &[&Point], rows: usize, round: Round) -> Result<Outcomes> {
        let (parameters, units) = (self.unit_rows(points), self.series.len());
        let series: Vec<ArrayView2<f64>> = self
            .series
            .iter()
            .map(|series| series.slice(s![..rows.min(series.nrows()), ..]))
            .collect();
        let streams = Vec::from_iter(round.streams(parameters.nrows()));
        let mut outcomes = self.runner.run(Cases {
            series: &series,
            parameters: parameters.view(),
            streams: &streams,
        })?;
        self.name_unit(&mut outcomes, |filter| filter % units);
        Ok(outcomes)
    }

    /// Has a panel's failure name its unit, which follows from the filter.
    pub fn name_unit(&self, outcomes: &mut Outcomes, unit_of: impl Fn(usize) -> usize) {
        if let Some(members) = &self.members {
            let named = outcomes.failure.take().zip(outcomes.blamed);
            outcomes.failure =
                named.map(|(failure, filter)| failure.in_unit(members.name(unit_of(filter))));
        }
    }

    /// A row of the model's parameters for each unit, at each point in turn.
    fn unit_rows(&self, points: &[&Point]) -> Array2<f64> {
        let shape = (points.len() * self.series.len(), self.unknowns.row(0).len());
        let numbers = points
            .iter()
            .flat_map(|point| point.parameters.iter().copied());
        Array2::from_shape_vec(shape, numbers.collect()).expect("a point has a row for each unit")
    }
}

/// A row of all the model's parameters for each point.
pub(super) fn parameter_rows<'a>(points: impl IntoIterator<Item = &'a Point>) -> Array2<f64> {
    matrix(points.into_iter().map(|point| point.parameters.clone()))
}

/// From rows of one length.
pub(super) fn matrix(rows: impl IntoIterator<Item = Vec<f64>>) -> Array2<f64> {
    let rows = Vec::from_iter(rows);
    let shape = (rows.len(), rows.first().map_or(0, Vec::len));
    Array2::from_shape_fn(shape, |(row, column)| rows[row][column])
}
