//! Iterated filtering (Ionides, Nguyen, Atchadé, Stoev and King, 2015), with a filter for each search.

use std::time::Instant;

use smc_core::Result;
use smc_core::backend::{self, Stage};
use smc_engine::checkpoint::{Stored, schema};
use smc_engine::summary::reduce;
use smc_engine::{CheckpointReader, CheckpointWriter, Inputs, Part, ParticleSystem, Size};
use smc_model::Unknown;

use super::perturbation::Perturbation;
use super::plateaus;
use super::schedule::{Search, searching_passes};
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
use crate::warning::Warning;

/// A shorter round is a trial, and spends no filters on measuring the peak or on averaging.
const FEWEST_PASSES: usize = 48;
/// Along a ridge the steps grow far wider than the peak is across, so they cool to this share of that width.
const COLDEST: f64 = 0.3;
/// The steps at a plateau's edge. Longer ones meet the steep fall inside, which drives a search back out.
const AT_EDGE: f64 = 0.2;
/// The filters behind each height that shows a width.
const REPLICATES: usize = 2;
/// A later round starts from the ends of the best one in this many searches.
const SELECTION: usize = 4;

pub(super) struct If2 {
    system: ParticleSystem,
    inputs: Perturbation,
    /// Resamples after the last row, and takes the moments of the parameters.
    closing: [Stage; 2],
    searches: Vec<Search>,
    traces: Vec<SearchTrace>,
    /// For each coordinate, the largest `random_walk_sd` that the particles' spread can call for.
    widest: Vec<f64>,
    /// For each coordinate, the largest sd at which the round under way may end.
    coldest: Vec<f64>,
    plan: Plan,
    /// The passes so far, in all rounds.
    done: usize,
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
        let StartSpread { medians, scales } = StartSpread::of(likelihood)?;
        let first = Vec::from_iter(scales.iter().map(|scale| 0.5 * scale));
        // Where the likelihood is flat, the steps would soon carry a search far out on a plateau.
        let limit = |(unknown, &first): (&Unknown, &f64)| match unknown.search_box() {
            _ if unknown.is_transformed() => first.max(1.0),
            Some(_) => first,
            None => f64::MAX,
        };
        let mut sd = step_sd.unwrap_or(&first).to_vec();
        plan.held.into_iter().for_each(|k| sd[k] = 0.0);
        let mut if2 = Self {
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
        };
        if plan.held.is_some() && plan.passes >= FEWEST_PASSES {
            if2.leave_plateaus(likelihood, &medians)?;
        }
        Ok(if2)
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
        // 0.1.0 saved less.
        if2.searches.iter_mut().for_each(Search::complete);
        if2.coldest = saved.coldest.unwrap_or(if2.coldest);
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
            coldest: vec![f64::MAX; likelihood.unknowns.len()],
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
            Search::new(search.centre.clone(), search.warm_sd.clone())
        };
        self.searches = best.iter().cycle().take(order.len()).map(restart).collect();
        Ok(())
    }

    /// Brings in the searches that begin on a plateau. Each may still end at its own start.
    fn leave_plateaus(&mut self, likelihood: &mut Likelihood, medians: &[f64]) -> Result<()> {
        let starts = Vec::from_iter(self.searches.iter().map(|search| search.centre.clone()));
        let moved = plateaus::at_edges(likelihood, &starts, medians, self.plan.held)?;
        for (search, point) in self.searches.iter_mut().zip(moved) {
            for k in (0..point.free.len()).filter(|&k| point.free[k] != search.start[k]) {
                self.widest[k] = AT_EDGE;
            }
            search.move_to(point, AT_EDGE);
        }
        Ok(())
    }

    /// Sets how far the steps must cool, from the widths at the search whose last pass was the likeliest.
    fn measure_widths(
        &mut self,
        likelihood: &mut Likelihood,
        log_likelihoods: &[f64],
    ) -> Result<()> {
        let best = (0..self.searches.len())
            .max_by(|&a, &b| log_likelihoods[a].total_cmp(&log_likelihoods[b]));
        let search = &self.searches[best.unwrap_or(0)];
        let free = &search.centre.free;
        self.coldest.fill(f64::MAX);
        likelihood.choose_filter(&[&search.centre])?;
        let height = surface::probe(likelihood, [free.clone()], 4 * REPLICATES)?[0];
        // Noise would pass for a narrow peak.
        if height.value.is_finite() && Warning::if_noisy(height.variance).is_none() {
            let guesses = search.warm_sd.iter().copied().enumerate();
            let axes = Vec::from_iter(guesses.filter(|&(k, _)| Some(k) != self.plan.held));
            let widths = surface::widths(likelihood, (free, height.value), &axes, REPLICATES)?;
            (axes.iter().zip(widths))
                .for_each(|(&(k, _), width)| self.coldest[k] = COLDEST * width);
        }
        Ok(())
    }

    /// Resampling makes a swarm wander about the peak however small its steps. So each search ends at its
    /// average (Polyak and Juditsky, 1992), unless its last centre or its start is higher by a standard error.
    fn choose_ends(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let candidates =
            |search: &Search| [&search.average, &search.centre.free, &search.start].map(Vec::clone);
        let heights = surface::probe(
            likelihood,
            self.searches.iter().flat_map(candidates),
            2 * REPLICATES,
        )?;
        for (search, heights) in self.searches.iter_mut().zip(heights.chunks(3)) {
            let better = |best: usize, k: usize| {
                let is_higher = heights[k].value - heights[best].value
                    > heights[k].error_of_difference(heights[best]);
                if is_higher { k } else { best }
            };
            let chosen = candidates(search)[(1..3).fold(0, better)].clone();
            if let Ok(Some(point)) = likelihood.unknowns.at(chosen) {
                search.centre = point;
            }
        }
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
        let (passes, searching) = (self.plan.passes, searching_passes(self.plan.passes));
        let done = self.done % passes;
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
                let has_unit = !likelihood.unknowns.each[k].is_transformed();
                match done < searching {
                    true => search.adapt(k, moments[k], self.widest[k], has_unit),
                    false => search.cool(k, passes - searching, self.coldest[k]),
                }
            }
            search.centre = centre.unwrap_or_else(|| search.centre.clone());
            if done >= searching {
                search.add_to_average(done + 1 - searching);
            }
        }
        if passes >= FEWEST_PASSES && done + 1 == searching {
            self.measure_widths(likelihood, &log_likelihoods)?;
        } else if passes >= FEWEST_PASSES && done + 1 == passes {
            self.choose_ends(likelihood)?;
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
            coldest: Some(self.coldest.clone()),
            passes: self.done,
            traces: self.traces.to_item(),
        })?;
        file.population(&mut self.system.ensemble)
    }

    fn ends(&self) -> Vec<SearchEnd> {
        let end = |(search, trace): (&Search, &SearchTrace)| SearchEnd {
            point: search.centre.clone(),
            step_sd: search.warm_sd.clone(),
            is_settled: search.is_settled(),
            trace: trace.clone(),
        };
        self.searches.iter().zip(&self.traces).map(end).collect()
    }
}
