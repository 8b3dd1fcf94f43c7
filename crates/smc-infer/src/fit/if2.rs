//! Iterated filtering, with a filter for each search. A particle's columns are its states, then its
//! own unconstrained parameters.

use std::time::Instant;

use ndarray::{Array2, Array3, s};
use serde::{Deserialize, Serialize};
use smc_core::backend::{Inputs, Request, Stage};
use smc_core::graph::Op;
use smc_core::math::{ln, pow};
use smc_core::{Ensemble, Error, Result};
use smc_model::derive::{self, Derivation, Outputs, Part, substitute};
use smc_model::{Condition, Real, Unknown};

use super::likelihood::{Likelihood, matrix};
use super::unknowns::Point;
use super::{Algorithm, Fit, Fitter, Maximum};
use crate::Warning;
use crate::batch::Outcomes;
use crate::batch::bank::steps_at_once;
use crate::checkpoint::{Reader, Writer};
use crate::schedule::{Slot, chunks};
use crate::summary::replicates::{log_mean, standard_error};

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

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    /// The particles' mean, after the last pass that lived.
    centre: Point,
    /// For each coordinate, the sd of the sum of a pass's steps.
    reach: Vec<f64>,
    /// A running average of the logarithm of its growth, while that follows the particles.
    growth: Vec<f64>,
    /// Whether the particles must start afresh from the centre.
    is_lost: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    searches: Vec<Search>,
    widest: Vec<f64>,
    passes: usize,
}

pub(super) struct If2 {
    ensemble: Ensemble,
    first: Vec<Stage>,
    later: Vec<Stage>,
    closing: [Stage; 2],
    searches: Vec<Search>,
    widest: Vec<f64>,
    steps: [usize; 2],
}

impl If2 {
    pub fn new(settings: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let allocated = Self::allocate(settings, likelihood)?;
        let reach = Vec::from_iter(likelihood.prior_scales()?.iter().map(|scale| 0.5 * scale));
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
            .zip(&reach)
            .map(limit)
            .collect();
        let search = |site: super::likelihood::Site| Search {
            centre: site.point,
            reach: reach.clone(),
            growth: vec![0.0; reach.len()],
            is_lost: true,
        };
        Ok(Self {
            searches: likelihood
                .starts(settings.member_count())?
                .into_iter()
                .map(search)
                .collect(),
            widest,
            ..allocated
        })
    }

    pub fn resume(
        settings: &Fitter,
        likelihood: &mut Likelihood,
        file: &mut Reader,
    ) -> Result<Self> {
        let mut if2 = Self::allocate(settings, likelihood)?;
        Saved {
            searches: if2.searches,
            widest: if2.widest,
            passes: if2.steps[0],
        } = file.item()?;
        // Only the particles carry over, since the next pass restarts the weights.
        file.population(&mut if2.ensemble)?;
        Ok(if2)
    }

    /// Without any searches.
    fn allocate(settings: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let (filter, started) = (settings.first_filter(), Instant::now());
        let (size, unknowns) = (
            settings.model.state_names().len(),
            &likelihood.unknowns.each,
        );
        let (first, later, closing) = settings.model.derive(|model| {
            let step =
                |part, slot: Slot| Ok(slot.map(&model.program(perturbed(model, unknowns, part))?));
            let first = model
                .first_parts()
                .iter()
                .zip(Slot::MOVES)
                .map(|(&part, slot)| step(part, slot));
            let resample = |threshold| filter.scheme.with_threshold(threshold).map(Stage::Resample);
            let spread = Outputs {
                summaries: (size..size + unknowns.len()).map(derive::column).collect(),
                ..Outputs::default()
            };
            Ok((
                first.collect::<Result<Vec<_>>>()?,
                vec![
                    resample(filter.threshold)?,
                    step(Part::Transition, Slot::Move)?,
                ],
                [resample(1.0)?, Stage::Reduce(spread.cut()?)],
            ))
        })?;
        let request = Request {
            scheme: filter.scheme,
            ..Request::new(
                settings.member_count(),
                filter.particles,
                size + unknowns.len(),
            )
        };
        let mut ensemble = Ensemble::new(&*likelihood.runner.backend, request, 0)?;
        ensemble.compile(&[&first, &later, &closing])?;
        likelihood.runner.setup += started.elapsed();
        Ok(Self {
            searches: Vec::new(),
            widest: Vec::new(),
            steps: [0, settings.iteration_count()],
            ensemble,
            first,
            later,
            closing,
        })
    }

    /// Queues one pass over the data.
    fn filter(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let (round, rows) = (likelihood.next_round()?, likelihood.rows());
        let own = |search: &Search| {
            let both = [f64::from(search.is_lost), 1.0 / (rows as f64).sqrt()];
            [
                &search.centre.parameters[..],
                &both,
                &search.centre.free,
                &search.reach,
            ]
            .concat()
        };
        let parameters = matrix(self.searches.iter().map(own));
        self.ensemble
            .restart_on_streams(round.seed, round.streams(self.searches.len()))?;
        let at_once = steps_at_once(self.searches.len(), &[likelihood.series.view()]);
        for chunk in chunks(0..1, 1).chain(chunks(1..rows, at_once)) {
            let inputs = Inputs {
                parameters: parameters.view(),
                series: likelihood.series.slice(s![chunk.clone(), ..]),
                store: None,
            };
            let stages = if chunk.start == 0 {
                &self.first
            } else {
                &self.later
            };
            self.ensemble
                .run(stages, chunk.start as u32..chunk.end as u32, &inputs)?;
            self.ensemble.totals()?;
        }
        self.ensemble.run(
            &self.closing,
            rows as u32..rows as u32 + 1,
            &Inputs::default(),
        )
    }
}

impl Algorithm for If2 {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        self.filter(likelihood)?;
        let report = self.ensemble.reports()?.remove(0);
        likelihood.tally(&Outcomes::of(&mut self.ensemble)?);
        let ([done, total], widest) = (self.steps.map(|steps| steps as f64), &self.widest);
        let cooling =
            (done >= SEARCHING * total).then(|| pow(COOLING, 1.0 / ((1.0 - SEARCHING) * total)));
        for (index, search) in self.searches.iter_mut().enumerate() {
            let moments = report.moments_of(index);
            let is_alive =
                report.records[index].is_alive() && moments.iter().all(|own| own.is_finite());
            let centre = is_alive
                .then(|| likelihood.point(moments.iter().map(|own| own.mean).collect()))
                .flatten();
            search.is_lost = centre.is_none();
            for (k, (reach, growth)) in search.reach.iter_mut().zip(&mut search.growth).enumerate()
            {
                let next = match cooling {
                    Some(cooling) => cooling * *reach,
                    None if search.is_lost => 0.7 * *reach,
                    None => {
                        // A steep slope leaves few particles alive, so only their travel shows it.
                        let travel = moments[k].mean - search.centre.free[k];
                        let spread = (moments[k].variance + travel * travel).sqrt();
                        spread.clamp(0.7 * *reach, widest[k].min(2.0 * *reach))
                    }
                };
                *growth += cooling.map_or(0.3 * (ln(next / *reach) - *growth), |_| 0.0);
                *reach = next;
            }
            search.centre = centre.unwrap_or_else(|| search.centre.clone());
        }
        self.steps[0] += 1;
        Ok(())
    }

    fn steps(&self) -> [usize; 2] {
        self.steps
    }

    fn save(&mut self, file: &mut Writer) -> Result<()> {
        file.item(&Saved {
            searches: self.searches.clone(),
            widest: self.widest.clone(),
            passes: self.steps[0],
        })?;
        file.population(&mut self.ensemble)
    }

    fn finish(self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit> {
        let ends = Vec::from_iter(self.searches.iter().map(|search| &search.centre));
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
        fit.maximum = Some(Maximum {
            estimate: values.row(order[0]).to_vec(),
            log_likelihood,
            log_likelihood_se,
            log_likelihoods: rough.iter().map(|own| own.0).collect(),
        });
        Ok(fit)
    }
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

/// The bootstrap step, after a random step of the particle's parameters. The algorithm's own are
/// whether the search is lost, one row's share of the reach, the centre, and the reach.
fn perturbed(model: &Derivation, unknowns: &[Unknown], part: Part) -> Outputs {
    let (size, count) = (model.columns().len(), unknowns.len());
    let flat = |part| {
        let step = model.bootstrap(part);
        Vec::from_iter(step.columns.into_iter().chain(step.log_weight))
    };
    let (mut free, mut pairs, mut is_held) = (Vec::new(), Vec::new(), Condition::from(true));
    for (k, unknown) in unknowns.iter().enumerate() {
        let (own, centre, reach) = (
            derive::column(size + k),
            model.parameter(2 + k),
            model.parameter(2 + count + k),
        );
        // One that only the start uses takes its whole step there, where the data can judge it.
        let is_used_later = derive::uses(&flat(Part::Transition), |op| {
            op == Op::Parameter(unknown.index as u32)
        });
        let sd = if is_used_later {
            reach * model.parameter(1)
        } else {
            reach
        };
        let moved = match part {
            Part::Start => {
                derive::normal().mul_add(sd, model.parameter(0).eq(1.0).pick(centre, own))
            }
            Part::Transition if is_used_later => derive::normal().mul_add(sd, own),
            Part::Transition => own,
        };
        is_held = is_held & unknown.reach(moved).le(1.0);
        pairs.push((derive::parameter(unknown.index), unknown.constrain(moved)));
        free.push(moved);
    }
    let mut columns = substitute(pairs, &flat(part));
    let log_weight: Option<Real> = columns.drain(size..).next();
    Outputs {
        columns: [columns, free].concat(),
        log_weight: log_weight.map(|own| is_held.pick(own, f64::NEG_INFINITY)),
        ..Outputs::default()
    }
}
