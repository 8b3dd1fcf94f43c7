//! Iterated filtering (Ionides, Nguyen, Atchadé, Stoev and King, 2015), with a filter for each search.

use smc_core::Result;
use smc_engine::checkpoint::{Stored, schema};
use smc_engine::{CheckpointReader, CheckpointWriter};
use smc_model::Unknown;

use super::plateaus;
use super::schedule::{Search, searching_passes};
use super::searches::{Plan, SearchEnd, Searches};
use super::surface::{self, Effort, StartSpread};
use super::swarms::{Outcome, Swarms};
use crate::fit::builder::Fitter;
use crate::fit::likelihood::Likelihood;
use crate::fit::maximum::SearchTrace;
use crate::fit::unknowns::Point;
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
    swarms: Swarms,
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
        if !saved.swarms.is_empty() {
            if2.swarms.each = Stored::from_item(saved.swarms);
        }
        if2.swarms.restore(file).map(|()| if2)
    }

    /// With room for this many searches, but none yet.
    fn allocate(
        fitter: &Fitter,
        likelihood: &mut Likelihood,
        count: usize,
        plan: Plan,
    ) -> Result<Self> {
        Ok(Self {
            swarms: Swarms::new(fitter, likelihood, count)?,
            searches: Vec::new(),
            widest: Vec::new(),
            coldest: vec![f64::MAX; likelihood.unknowns.len()],
            traces: Vec::new(),
            plan,
            done: 0,
        })
    }

    /// Starts every search again, from the end of one of the best.
    fn begin_round(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let ends = Vec::from_iter(self.searches.iter().map(|search| &search.centre));
        let effort = Effort::after(self.plan.passes, ends.len());
        let (ranking, heights) = surface::ranked(likelihood, &ends, effort)?;
        let mut best = Vec::new();
        for (rank, &place) in ranking.overall[..ends.len().div_ceil(SELECTION)]
            .iter()
            .enumerate()
        {
            let mut search = Search::new(ends[place].clone(), self.searches[place].warm_sd.clone());
            if let Some(crossed) = ranking.crossed(likelihood, &ends, rank)
                && surface::probe(likelihood, [crossed.free.clone()], effort.rough)?[0].value
                    > heights[place].value
            {
                let sd = |k: usize| self.searches[ranking.of(likelihood, k)[rank]].warm_sd[k];
                search = Search::new(crossed, (0..self.widest.len()).map(sd).collect());
            }
            best.push(search);
        }
        self.searches = best.into_iter().cycle().take(self.searches.len()).collect();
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
}

impl Searches for If2 {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        if self.done > 0 && self.done.is_multiple_of(self.plan.passes) {
            self.begin_round(likelihood)?;
        }
        let outcomes = self.swarms.pass(likelihood, &self.searches)?;
        let log_likelihoods = Vec::from_iter(outcomes.iter().map(|outcome| outcome.log_likelihood));
        let (passes, searching) = (self.plan.passes, searching_passes(self.plan.passes));
        let done = self.done % passes;
        for (
            (search, trace),
            Outcome {
                log_likelihood,
                moments,
            },
        ) in self.searches.iter_mut().zip(&mut self.traces).zip(outcomes)
        {
            trace.push(&search.centre.values, log_likelihood);
            let mean = |k: usize| {
                moments[k]
                    .filter(|_| Some(k) != self.plan.held)
                    .map_or(search.centre.free[k], |moments| moments.mean)
            };
            let is_alive = moments.iter().any(Option::is_some);
            let centre = is_alive
                .then(|| likelihood.point((0..moments.len()).map(mean).collect()))
                .flatten();
            search.is_lost = centre.is_none();
            for k in (0..self.widest.len()).filter(|&k| Some(k) != self.plan.held) {
                let has_unit = !likelihood.unknowns.each[k].is_transformed();
                match done < searching {
                    true => search.adapt(
                        k,
                        moments[k].filter(|_| centre.is_some()),
                        self.widest[k],
                        has_unit,
                    ),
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
            swarms: match self.swarms.each.len() > self.searches.len() {
                true => self.swarms.each.to_item(),
                false => Vec::new(),
            },
        })?;
        self.swarms.save(file)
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
