//! Iterated filtering, with a filter for each search. A particle's columns are its states, any Kalman
//! filter of the linear ones, then its own unconstrained parameters.

use std::time::Instant;

use ndarray::{Array2, Array3};
use smc_core::backend::{self, Stage};
use smc_core::graph::Op;
use smc_core::math::{ln, pow};
use smc_core::{Error, Result};
use smc_engine::checkpoint::{Stored, schema};
use smc_engine::summary::reduce;
use smc_engine::summary::replicates::{log_mean, standard_error};
use smc_engine::{
    CheckpointReader, CheckpointWriter, Input, Inputs, Mutation, Part, ParticleSystem, PerFilter,
    PerParticle, Size, stored_as,
};
use smc_model::derive::{self, substitute};
use smc_model::{Condition, Unknown};

use super::builder::Fitter;
use super::likelihood::{ChainState, Likelihood, matrix};
use super::result::{Fit, Maximum};
use super::state::FitState;
use super::unknowns::Point;
use crate::feynman_kac::FeynmanKac;
use crate::filter::{FilterMethod, Rows, contenders};
use crate::kalman::RaoBlackwell;
use crate::outcomes::{Outcomes, add_to_totals};
use crate::warning::Warning;

/// In this share of the passes, a pass's steps add up to the particles' spread about the last centre,
/// which settles at the width of the likelihood's peak. In the rest they shrink steadily by this factor.
const SEARCHING: f64 = 0.4;
const COOLING: f64 = 0.03;
/// The filters behind each search's log-likelihood, and behind the best one's.
const ROUGH_REPLICATES: usize = 16;
const FINE_REPLICATES: usize = 64;
/// Searches whose log-likelihoods differ by more than this, and by more than chance, ended apart.
const SAME_PEAK: f64 = 1.0;
/// Steps that the data do not hold back grow by 0.35 a pass, on the logarithmic scale.
const UNSETTLED: f64 = 0.18;
/// An estimate lies on a bound if it is within this share of the way from there to the prior's median,
/// and the log-likelihood at the bound is lower by no more than this and chance.
const NEAR_BOUND: f64 = 0.1;
const SAME_HEIGHT: f64 = 0.1;

#[derive(Clone)]
struct Search {
    /// The particles' mean, after the last pass that lived.
    centre: Point,
    /// For each coordinate, the sd of the sum of a pass's steps.
    random_walk_sd: Vec<f64>,
    /// A running average of the logarithm of its growth, while that follows the particles.
    growth: Vec<f64>,
    /// Whether the particles must start afresh from the centre.
    is_lost: bool,
}

stored_as!(Search => schema::fit::Search { centre, random_walk_sd: reach, growth, is_lost });

/// What IF2's step reads besides the model's inputs.
#[derive(Clone, Copy)]
struct Perturbation {
    /// The particle's unconstrained parameters.
    free: Input<PerParticle>,
    is_lost: Input<PerFilter>,
    /// One row's sd, as a share of a pass's.
    row_share: Input<PerFilter>,
    centre: Input<PerFilter>,
    random_walk_sd: Input<PerFilter>,
}

pub(super) struct If2 {
    system: ParticleSystem,
    inputs: Perturbation,
    /// Resamples after the last row, and takes the moments of the parameters.
    closing: [Stage; 2],
    searches: Vec<Search>,
    widest: Vec<f64>,
    steps: [usize; 2],
}

impl If2 {
    pub fn new(fitter: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let allocated = Self::allocate(fitter, likelihood)?;
        let sd = Vec::from_iter(likelihood.prior_scales()?.iter().map(|scale| 0.5 * scale));
        // Where the likelihood is flat, a logarithm would soon run out to the precision's edge.
        let limit = |(unknown, &first): (&Unknown, &f64)| {
            if unknown.is_transformed() {
                first.max(1.0)
            } else {
                f64::MAX
            }
        };
        let widest = likelihood
            .unknowns
            .each
            .iter()
            .zip(&sd)
            .map(limit)
            .collect();
        let search = |state: ChainState| Search {
            centre: state.point,
            random_walk_sd: sd.clone(),
            growth: vec![0.0; sd.len()],
            is_lost: true,
        };
        Ok(Self {
            searches: likelihood
                .starts(fitter.settings.member_count())?
                .into_iter()
                .map(search)
                .collect(),
            widest,
            ..allocated
        })
    }

    pub fn resume(
        fitter: &Fitter,
        likelihood: &mut Likelihood,
        file: &mut CheckpointReader,
    ) -> Result<Self> {
        let mut if2 = Self::allocate(fitter, likelihood)?;
        let saved: schema::fit::If2 = file.item()?;
        (if2.searches, if2.widest) = (Stored::from_item(saved.searches), saved.widest);
        if2.steps[0] = saved.passes;
        // Only the particles carry over, since the next pass restarts the weights.
        file.population(&mut if2.system.ensemble)?;
        Ok(if2)
    }

    /// Without any searches.
    fn allocate(fitter: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let (settings, started) = (&fitter.settings, Instant::now());
        let (filter, unknowns) = (settings.first_filter(), &likelihood.unknowns.each);
        let mut declared = Inputs::of(&fitter.model);
        let method = match filter.method.unwrap_or_default() {
            FilterMethod::Auto | FilterMethod::Kalman => {
                contenders(&fitter.model, Rows::OneByOne)[0].method
            }
            named => named,
        };
        // Given a particle's path of parameters its Kalman filter is still exact, so the search is IF2's.
        let rao_blackwell = (method == FilterMethod::RaoBlackwell)
            .then(|| RaoBlackwell::declare(&fitter.model, &mut declared, false))
            .transpose()?;
        let inputs = Perturbation {
            free: declared.column("unconstrained parameters", unknowns.len()),
            is_lost: declared.parameter("whether the search is lost", 1),
            row_share: declared.parameter("a row's share of the sd", 1),
            centre: declared.parameter("centre", unknowns.len()),
            random_walk_sd: declared.parameter("random walk's sd", unknowns.len()),
        };
        let (step, moments) = fitter.model.derive(|model| {
            let mutations = match &rao_blackwell {
                Some(filter) => filter.mutations(model),
                None => [Part::Start, Part::Transition].map(|part| model.bootstrap(part)),
            };
            let form = FeynmanKac::new(|part| Ok(inputs.perturbed(&mutations, unknowns, part)))?;
            let step = form.step(
                model,
                declared,
                (filter.resampling, filter.ess_threshold),
                &[],
            )?;
            Ok((step.compile(model)?, reduce(inputs.free.reals())?))
        })?;
        let closing = [
            Stage::Resample(filter.resampling.with_threshold(1.0)?),
            moments,
        ];
        let size = Size::particles(filter.particle_count()).filters(settings.member_count());
        let mut system = ParticleSystem::new(&*likelihood.runner.backend, &step, size, 0)?;
        system.parameters = step.inputs().parameter_values(settings.member_count());
        system.prepare(false)?;
        system.ensemble.compile(&[&closing])?;
        likelihood.runner.setup += started.elapsed();
        Ok(Self {
            searches: Vec::new(),
            widest: Vec::new(),
            steps: [0, settings.iteration_count()],
            system,
            inputs,
            closing,
        })
    }

    /// Queues one pass over the data.
    fn filter(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let (round, rows) = (likelihood.next_round()?, likelihood.rows());
        let (inputs, searches, values) = (self.inputs, &self.searches, &mut self.system.parameters);
        values.set_each(values.model(), |k| &searches[k].centre.parameters)?;
        values.set_each(inputs.is_lost, |k| [searches[k].is_lost.into()])?;
        values.set(inputs.row_share, &[1.0 / (rows as f64).sqrt()])?;
        values.set_each(inputs.centre, |k| &searches[k].centre.free)?;
        values.set_each(inputs.random_walk_sd, |k| &searches[k].random_walk_sd)?;
        self.system
            .restart(round.seed, round.streams(searches.len()))?;
        (self.system).queue_batch(&[likelihood.series.view()], 0..rows, add_to_totals)?;
        let ensemble = &mut self.system.ensemble;
        add_to_totals(ensemble)?;
        ensemble.run(
            &self.closing,
            rows as u32..rows as u32 + 1,
            &backend::PassInputs::default(),
        )
    }
}

impl FitState for If2 {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        self.filter(likelihood)?;
        let report = self.system.ensemble.reports()?.remove(0);
        likelihood.tally(&Outcomes::of(&mut self.system.ensemble)?);
        let ([done, total], widest) = (self.steps.map(|steps| steps as f64), &self.widest);
        let cooling =
            (done >= SEARCHING * total).then(|| pow(COOLING, 1.0 / ((1.0 - SEARCHING) * total)));
        for (index, search) in self.searches.iter_mut().enumerate() {
            let moments = report.moments_of(index);
            let is_alive = report.records[index].is_alive()
                && moments.iter().all(|moments| moments.is_finite());
            let centre = is_alive
                .then(|| likelihood.point(moments.iter().map(|moments| moments.mean).collect()))
                .flatten();
            search.is_lost = centre.is_none();
            for (k, (sd, growth)) in search
                .random_walk_sd
                .iter_mut()
                .zip(&mut search.growth)
                .enumerate()
            {
                let next = match cooling {
                    Some(cooling) => cooling * *sd,
                    None if search.is_lost => 0.7 * *sd,
                    None => {
                        // A steep slope leaves few particles alive, so only their travel shows it.
                        let travel = moments[k].mean - search.centre.free[k];
                        let spread = (moments[k].variance + travel * travel).sqrt();
                        spread.clamp(0.7 * *sd, widest[k].min(2.0 * *sd))
                    }
                };
                *growth += cooling.map_or(0.3 * (ln(next / *sd) - *growth), |_| 0.0);
                *sd = next;
            }
            search.centre = centre.unwrap_or_else(|| search.centre.clone());
        }
        self.steps[0] += 1;
        Ok(())
    }

    fn steps(&self) -> [usize; 2] {
        self.steps
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&schema::fit::If2 {
            searches: self.searches.to_item(),
            widest: self.widest.clone(),
            passes: self.steps[0],
        })?;
        file.population(&mut self.system.ensemble)
    }

    fn finish(self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit> {
        let ends = Vec::from_iter(self.searches.iter().map(|search| &search.centre));
        likelihood.choose_filter(&ends)?;
        let rough = pooled(likelihood, &ends, ROUGH_REPLICATES)?;
        let mut order = Vec::from_iter(0..ends.len());
        order.sort_by(|&a, &b| rough[b].0.total_cmp(&rough[a].0));
        let (log_likelihood, log_likelihood_se) =
            pooled(likelihood, &[ends[order[0]]], FINE_REPLICATES)?[0];
        if !log_likelihood.is_finite() {
            return Err(Error::setting(
                "number of particles",
                "every filter collapsed where the searches ended; use more",
            ));
        }

        let mut fit = Fit::new(likelihood);
        if let [best, second, ..] = order[..] {
            let ((best, error), (second, other)) = (rough[best], rough[second]);
            let gap = best - second;
            let is_alone = gap > SAME_PEAK + 3.0 * (error * error + other * other).sqrt();
            fit.warnings
                .extend(is_alone.then_some(Warning::LoneMaximum { gap }));
        }
        for (name, &growth) in fit.names.iter().zip(&self.searches[order[0]].growth) {
            fit.warnings
                .extend((growth > UNSETTLED).then(|| Warning::Unsettled { name: name.clone() }));
        }
        // The standard error of a mean of such estimates hangs on rare high ones.
        let variance = likelihood.noise(&[ends[order[0]]], ROUGH_REPLICATES)?;
        fit.warnings.extend(Warning::if_noisy(variance));
        let values: Array2<f64> = matrix(ends.iter().map(|end| end.values.clone()));
        fit.draws = Array3::from_shape_fn((ends.len(), 1, values.ncols()), |(search, _, k)| {
            values[[search, k]]
        });
        fit.log_likelihood_variance = Some(variance);
        let on_bound = bounds_reached(
            likelihood,
            ends[order[0]],
            (log_likelihood, log_likelihood_se),
        )?;
        for (name, bound) in fit.names.iter().zip(&on_bound) {
            fit.warnings.extend(bound.map(|bound| Warning::OnBound {
                name: name.clone(),
                bound,
            }));
        }
        fit.maximum = Some(Maximum {
            on_bound,
            estimate: values.row(order[0]).to_vec(),
            log_likelihood,
            log_likelihood_se,
            log_likelihoods: rough.iter().map(|pooled| pooled.0).collect(),
        });
        Ok(fit)
    }
}

/// For each unknown, the bound on which the `best` point lies. Nearness alone would not tell, since a
/// sharp peak may be near the end of a wide prior.
fn bounds_reached(
    likelihood: &mut Likelihood,
    best: &Point,
    (height, error): (f64, f64),
) -> Result<Vec<Option<f64>>> {
    let (prior, _) = likelihood.draw_from_prior(255)?;
    let faults = likelihood.faults.clone();
    let bound_reached = |(k, &value): (usize, &f64)| {
        let mut draws = Vec::from_iter(prior.iter().map(|point| point.values[k]));
        draws.sort_by(f64::total_cmp);
        let is_near = |end: &f64| (value - end).abs() < NEAR_BOUND * (draws[127] - end).abs();
        let Some(bound) = likelihood.unknowns.each[k].ends.into_iter().find(is_near) else {
            return Ok(None);
        };
        // The model may not run on the bound itself.
        let mut values = best.values.clone();
        values[k] = bound + (value - bound) / 100.0;
        let Ok(nearer) = likelihood.unknowns.at_values(&values) else {
            return Ok(Some(bound));
        };
        let (there, other) = pooled(likelihood, &[&nearer], FINE_REPLICATES)?[0];
        let chance = 3.0 * (error * error + other * other).sqrt();
        Ok((height - there <= SAME_HEIGHT + chance).then_some(bound))
    };
    let bounds = best.values.iter().enumerate().map(bound_reached).collect();
    // A model that fails at a bound has not misled the searches.
    likelihood.faults = faults;
    bounds
}

/// The log of the mean likelihood at each point, and its standard error.
fn pooled(
    likelihood: &mut Likelihood,
    points: &[&Point],
    replicates: usize,
) -> Result<Vec<(f64, f64)>> {
    let repeated = Vec::from_iter(
        points
            .iter()
            .flat_map(|&point| std::iter::repeat_n(point, replicates)),
    );
    let pool = |estimates: &[f64]| match estimates.iter().any(|value| value.is_finite()) {
        true => (
            log_mean(estimates),
            standard_error(estimates).unwrap_or(0.0),
        ),
        false => (f64::NEG_INFINITY, 0.0),
    };
    Ok(likelihood
        .estimate(&repeated)?
        .chunks(replicates)
        .map(pool)
        .collect())
}

impl Perturbation {
    /// The mutation of the start or the transition, after a random step of the particle's parameters.
    fn perturbed(self, mutations: &[Mutation; 2], unknowns: &[Unknown], part: Part) -> Mutation {
        let flat = |part: Part| {
            let mutation = mutations[part as usize].clone();
            Vec::from_iter(mutation.columns.into_iter().chain(mutation.log_weight))
        };
        let (mut free, centre, sds) = (
            self.free.reals(),
            self.centre.reals(),
            self.random_walk_sd.reals(),
        );
        let (mut pairs, mut is_held) = (Vec::new(), Condition::from(true));
        for (k, unknown) in unknowns.iter().enumerate() {
            // One that only the start uses takes its whole step there, where the data can judge it.
            let is_unknown = |op| op == Op::Parameter(unknown.index as u32);
            let is_used_later = derive::uses(&flat(Part::Transition), is_unknown);
            let sd = if is_used_later {
                sds[k] * self.row_share.real()
            } else {
                sds[k]
            };
            free[k] = match part {
                Part::Start => derive::normal()
                    .mul_add(sd, self.is_lost.real().eq(1.0).pick(centre[k], free[k])),
                Part::Transition if is_used_later => derive::normal().mul_add(sd, free[k]),
                Part::Transition => free[k],
            };
            is_held = is_held & unknown.reach(free[k]).le(1.0);
            pairs.push((derive::parameter(unknown.index), unknown.constrain(free[k])));
        }
        let mut columns = substitute(pairs, &flat(part));
        let log_weight = columns
            .drain(mutations[part as usize].columns.len()..)
            .next();
        Mutation {
            columns: [columns, free].concat(),
            log_weight: log_weight.map(|seen| is_held.pick(seen, f64::NEG_INFINITY)),
        }
    }
}
