//! Iterated filtering (Ionides, Nguyen, Atchadé, Stoev and King, 2015), with a filter for each search.

use std::time::Instant;

use smc_core::Result;
use smc_core::backend::{self, Stage};
use smc_core::math::{ln, pow};
use smc_engine::checkpoint::{Stored, schema};
use smc_engine::summary::reduce;
use smc_engine::{
    CheckpointReader, CheckpointWriter, Inputs, Part, ParticleSystem, Size, stored_as,
};
use smc_model::Unknown;

use super::perturbation::Perturbation;
use super::searches::{Plan, SearchEnd, Searches};
use super::surface::{self, Effort, StartSpread};
use crate::feynman_kac::FeynmanKac;
use crate::filter::{FilterMethod, Rows, contenders};
use crate::fit::builder::Fitter;
use crate::fit::likelihood::Likelihood;
use crate::fit::maximum::SearchTrace;
use crate::fit::unknowns::Point;
use crate::kalman::RaoBlackwell;
use crate::outcomes::{Outcomes, add_to_totals};

/// In this share of a round's passes, a pass's steps add up to the particles' spread about the last centre,
/// which settles at the width of the likelihood's peak. In the rest they shrink steadily by this factor.
const SEARCHING: f64 = 0.4;
const COOLING: f64 = 0.03;
/// Steps that the data do not hold back grow by 0.35 a pass, on the logarithmic scale.
const UNSETTLED: f64 = 0.18;
/// A later round starts from the ends of the best one in this many searches.
const SELECTION: usize = 4;

#[derive(Clone)]
struct Search {
    /// The particles' mean, after the last pass that lived.
    centre: Point,
    /// For each coordinate, the sd of the sum of a pass's steps. It is 0 for one that is held.
    random_walk_sd: Vec<f64>,
    /// A running average of the logarithm of its growth, while that follows the particles.
    growth: Vec<f64>,
    /// Whether the particles must start afresh from the centre.
    is_lost: bool,
}

stored_as!(Search => schema::fit::Search { centre, random_walk_sd: reach, growth, is_lost });

pub(super) struct If2 {
    system: ParticleSystem,
    inputs: Perturbation,
    /// Resamples after the last row, and takes the moments of the parameters.
    closing: [Stage; 2],
    searches: Vec<Search>,
    traces: Vec<SearchTrace>,
    /// For each coordinate, the largest `random_walk_sd` that the particles' spread can call for.
    widest: Vec<f64>,
    plan: Plan,
    /// The passes so far, in all rounds.
    done: usize,
}

impl Search {
    fn new(centre: Point, random_walk_sd: Vec<f64>) -> Self {
        Self {
            growth: vec![0.0; random_walk_sd.len()],
            is_lost: true,
            centre,
            random_walk_sd,
        }
    }

    /// The sd of its steps before a round cooled them.
    fn uncooled_sd(&self) -> Vec<f64> {
        self.random_walk_sd.iter().map(|sd| sd / COOLING).collect()
    }
}

impl If2 {
    /// The first steps have this `step_sd`, or else half of the starts' spread.
    pub fn new(
        fitter: &Fitter,
        likelihood: &mut Likelihood,
        starts: Vec<Point>,
        step_sd: Option<&[f64]>,
        plan: Plan,
    ) -> Result<Self> {
        let allocated = Self::allocate(fitter, likelihood, starts.len(), plan)?;
        let scales = StartSpread::of(likelihood)?.scales;
        let first = Vec::from_iter(scales.iter().map(|scale| 0.5 * scale));
        // Where the likelihood is flat, the steps would soon carry a search far out on a plateau.
        let limit = |(unknown, &first): (&Unknown, &f64)| match unknown.search_box() {
            _ if unknown.is_transformed() => first.max(1.0),
            Some(_) => first,
            None => f64::MAX,
        };
        let mut sd = step_sd.unwrap_or(&first).to_vec();
        plan.held.into_iter().for_each(|k| sd[k] = 0.0);
        Ok(Self {
            widest: likelihood
                .unknowns
                .each
                .iter()
                .zip(&first)
                .map(limit)
                .collect(),
            traces: vec![SearchTrace::new(0, sd.len()); starts.len()],
            searches: starts
                .into_iter()
                .map(|start| Search::new(start, sd.clone()))
                .collect(),
            ..allocated
        })
    }

    pub fn resume(
        fitter: &Fitter,
        likelihood: &mut Likelihood,
        plan: Plan,
        file: &mut CheckpointReader,
    ) -> Result<Self> {
        let saved: schema::fit::If2 = file.item()?;
        let mut if2 = Self::allocate(fitter, likelihood, saved.searches.len(), plan)?;
        (if2.searches, if2.widest) = (Stored::from_item(saved.searches), saved.widest);
        (if2.traces, if2.done) = (Stored::from_item(saved.traces), saved.passes);
        // 0.1.0 saved no traces.
        (if2.traces).resize(
            if2.searches.len(),
            SearchTrace::new(if2.done, if2.widest.len()),
        );
        // Only the particles carry over, since the next pass restarts the weights.
        file.population(&mut if2.system.ensemble)?;
        Ok(if2)
    }

    /// With room for this many searches, but none yet.
    fn allocate(
        fitter: &Fitter,
        likelihood: &mut Likelihood,
        count: usize,
        plan: Plan,
    ) -> Result<Self> {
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
        let size = Size::particles(filter.particle_count()).filters(count);
        let mut system = ParticleSystem::new(&*likelihood.runner.backend, &step, size, 0)?;
        system.parameters = step.inputs().parameter_values(count);
        system.prepare(false)?;
        system.ensemble.compile(&[&closing])?;
        likelihood.runner.setup += started.elapsed();
        Ok(Self {
            searches: Vec::new(),
            widest: Vec::new(),
            traces: Vec::new(),
            plan,
            done: 0,
            system,
            inputs,
            closing,
        })
    }

    /// Starts every search again, from the end of one of the best.
    fn begin_round(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let ends = Vec::from_iter(self.searches.iter().map(|search| &search.centre));
        let (order, _) = surface::ranked(
            likelihood,
            &ends,
            Effort::after(self.plan.passes, ends.len()),
        )?;
        let best = &order[..order.len().div_ceil(SELECTION)];
        let restart = |&k: &usize| {
            let search = &self.searches[k];
            Search::new(search.centre.clone(), search.uncooled_sd())
        };
        self.searches = best.iter().cycle().take(order.len()).map(restart).collect();
        Ok(())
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

impl Searches for If2 {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        if self.done > 0 && self.done.is_multiple_of(self.plan.passes) {
            self.begin_round(likelihood)?;
        }
        self.filter(likelihood)?;
        let report = self.system.ensemble.reports()?.remove(0);
        let log_likelihoods = likelihood.tally(&Outcomes::of(&mut self.system.ensemble)?);
        let [done, total] =
            [self.done % self.plan.passes, self.plan.passes].map(|passes| passes as f64);
        let cooling =
            (done >= SEARCHING * total).then(|| pow(COOLING, 1.0 / ((1.0 - SEARCHING) * total)));
        for (index, search) in self.searches.iter_mut().enumerate() {
            self.traces[index].push(&search.centre.values, log_likelihoods[index]);
            let moments = report.moments_of(index);
            let is_alive = report.records[index].is_alive()
                && moments.iter().all(|moments| moments.is_finite());
            let mut mean = Vec::from_iter(moments.iter().map(|moments| moments.mean));
            (self.plan.held.into_iter()).for_each(|k| mean[k] = search.centre.free[k]);
            let centre = is_alive.then(|| likelihood.point(mean)).flatten();
            search.is_lost = centre.is_none();
            for k in (0..self.widest.len()).filter(|&k| Some(k) != self.plan.held) {
                let sd = search.random_walk_sd[k];
                let next = match cooling {
                    Some(cooling) => cooling * sd,
                    None if search.is_lost => 0.7 * sd,
                    None => {
                        // A steep slope leaves few particles alive, so only their travel shows it.
                        let travel = moments[k].mean - search.centre.free[k];
                        let spread = (moments[k].variance + travel * travel).sqrt();
                        // A search that heads far out of its box must be able to gather speed.
                        let widest = match likelihood.unknowns.each[k].is_transformed() {
                            true => self.widest[k],
                            false => self.widest[k].max(0.5 * travel.abs()),
                        };
                        spread.min(widest).clamp(0.7 * sd, 2.0 * sd)
                    }
                };
                search.growth[k] +=
                    cooling.map_or(0.3 * (ln(next / sd) - search.growth[k]), |_| 0.0);
                search.random_walk_sd[k] = next;
            }
            search.centre = centre.unwrap_or_else(|| search.centre.clone());
        }
        self.done += 1;
        Ok(())
    }

    fn steps(&self) -> [usize; 2] {
        [self.done, self.plan.passes * self.plan.rounds]
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&schema::fit::If2 {
            searches: self.searches.to_item(),
            widest: self.widest.clone(),
            passes: self.done,
            traces: self.traces.to_item(),
        })?;
        file.population(&mut self.system.ensemble)
    }

    fn ends(&self) -> Vec<SearchEnd> {
        let end = |(search, trace): (&Search, &SearchTrace)| SearchEnd {
            point: search.centre.clone(),
            step_sd: search.uncooled_sd(),
            is_settled: search
                .growth
                .iter()
                .map(|&growth| growth <= UNSETTLED)
                .collect(),
            trace: trace.clone(),
        };
        self.searches.iter().zip(&self.traces).map(end).collect()
    }
}
