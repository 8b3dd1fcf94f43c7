//! The particles of IF2's searches, and one pass of them over the data.
//!
//! Independent units that share a parameter take turns. The shared parameters pass from each to the next, and each
//! one's own wait in the store, where the others' resampling leaves them alone (Wheeler, Abkemeier and Ionides, 2025).
//! Coupled units run side by side, each with its own copy of the shared parameters, and the copies are brought
//! together after each pass (Ionides, Ning and Wheeler, 2024).

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use ndarray::Array2;
use smc_core::backend::{Moments, PassInputs, Stage, StoreShape};
use smc_core::{Particle, Result};
use smc_engine::checkpoint::{Pages, schema};
use smc_engine::summary::reduce;
use smc_engine::{
    CheckpointReader, CheckpointWriter, Inputs, Part, ParticleSystem, Size, Slot, stored_as,
};
use smc_model::derive::Outputs;

use super::perturbation::Perturbation;
use super::schedule::Search;
use crate::feynman_kac::FeynmanKac;
use crate::filter::{FilterMethod, Rows, contenders};
use crate::fit::builder::Fitter;
use crate::fit::likelihood::Likelihood;
use crate::fit::unknowns::{Fitted, Unknowns};
use crate::kalman::RaoBlackwell;
use crate::outcomes::{Outcomes, add_to_totals};

/// What one unit of one search carries to the next pass, besides its particles.
#[derive(Clone)]
pub(super) struct Swarm {
    /// Whether its filter died, so that its parameters start afresh.
    is_lost: bool,
    /// For each fitted parameter, what takes its copy to the centre of all the copies.
    shifts: Vec<f64>,
}
stored_as!(Swarm => schema::fit::Swarm { is_lost, shifts });

/// What a pass has shown of one search.
pub(super) struct Outcome {
    /// Of the perturbed model.
    pub log_likelihood: f64,
    /// Of each coordinate, unless its particles have died.
    pub moments: Vec<Option<Moments>>,
}

pub(super) struct Swarms {
    system: ParticleSystem,
    inputs: Perturbation,
    /// Resamples after the last row, keeps any page, and takes the moments of the parameters.
    closing: Vec<Stage>,
    /// How many units run side by side.
    width: usize,
    /// For each unit of each search in turn.
    pub each: Vec<Swarm>,
}

impl Swarms {
    pub fn new(fitter: &Fitter, likelihood: &mut Likelihood, searches: usize) -> Result<Self> {
        let (started, Unknowns { fitted, units, .. }) = (Instant::now(), &likelihood.unknowns);
        let (filter, mut declared) = (&likelihood.filter, Inputs::of(&fitter.model));
        let (settings, rows) = (&filter.settings, likelihood.rows());
        let are_apart = fitted.iter().all(|fitted| fitted.is_specific)
            && likelihood
                .series
                .iter()
                .all(|series| series.nrows() == rows);
        let width = if are_apart || filter.links.is_some() {
            *units
        } else {
            1
        };
        let method = match settings.method.unwrap_or_default() {
            FilterMethod::Auto | FilterMethod::Kalman => {
                contenders(&fitter.model, Rows::OneByOne)[0].method
            }
            named => named,
        };
        // Given a particle's path of parameters its Kalman filter is still exact, so the search is IF2's.
        let rao_blackwell = (method == FilterMethod::RaoBlackwell)
            .then(|| RaoBlackwell::declare(&fitter.model, &mut declared, false))
            .transpose()?;
        let fields = fitted.iter().filter(|fitted| fitted.is_specific).count();
        let inputs =
            Perturbation::declare(&mut declared, fitted.len(), width < *units && fields > 0);
        let (step, closing) = fitter.model.derive(|model| {
            let mutations = match &rao_blackwell {
                Some(filter) => filter.mutations(model),
                None => [Part::Start, Part::Transition].map(|part| model.bootstrap(part)),
            };
            let form = FeynmanKac::new(|part| {
                Ok(inputs.perturbed(&mutations[part as usize], fitted, part))
            })?;
            let step = form.step(
                model,
                declared,
                (settings.resampling, settings.ess_threshold),
                &[],
            )?;
            let mut closing = vec![Stage::Resample(settings.resampling.with_threshold(1.0)?)];
            let keep = |kept| {
                Slot::Move.map(Outputs {
                    keep: Some(kept),
                    ..Outputs::default()
                })
            };
            closing.extend(inputs.kept(fitted).map(keep).transpose()?);
            closing.push(reduce(inputs.free.reals())?);
            Ok((filter.with_links(step.compile(model)?)?, closing))
        })?;
        let size = Size::particles(settings.particle_count()).filters(searches * width);
        let mut system = ParticleSystem::new(&*likelihood.runner.backend, &step, size, 0)?;
        if inputs.page.is_some() {
            let pages = searches.saturating_mul(*units);
            smc_core::backend::check_count(
                "number of searches × units",
                pages,
                1,
                smc_core::backend::MAX_FILTERS,
            )?;
            let shape = StoreShape {
                pages: pages as u32,
                fields: fields as u32,
                positions: system.particles() as u32,
                is_positional: true,
            };
            system.store = Some(Arc::new(system.ensemble.new_store(shape)?));
        }
        system.parameters = step.inputs().parameter_values(searches * width);
        system.prepare(false)?;
        system.ensemble.compile(&[&closing])?;
        let each = vec![
            Swarm {
                is_lost: false,
                shifts: vec![0.0; fitted.len()]
            };
            searches * units
        ];
        likelihood.runner.setup += started.elapsed();
        Ok(Self {
            system,
            inputs,
            closing,
            width,
            each,
        })
    }

    pub fn pass(
        &mut self,
        likelihood: &mut Likelihood,
        searches: &[Search],
    ) -> Result<Vec<Outcome>> {
        let (units, size) = (likelihood.series.len(), likelihood.unknowns.len());
        let mut outcomes = Vec::from_iter(searches.iter().map(|_| Outcome {
            log_likelihood: 0.0,
            moments: vec![None; size],
        }));
        for first in (0..units).step_by(self.width) {
            let wave = first..first + self.width;
            self.queue(likelihood, searches, wave.clone())?;
            let report = self.system.ensemble.reports()?.remove(0);
            let mut ended = Outcomes::of(&mut self.system.ensemble)?;
            likelihood.name_unit(&mut ended, |filter| first + filter % self.width);
            let log_likelihoods = likelihood.tally(&ended);
            for (index, (search, outcome)) in searches.iter().zip(&mut outcomes).enumerate() {
                let filters = index * self.width..(index + 1) * self.width;
                let living = |filter: usize| {
                    Some(report.moments_of(filter)).filter(|moments| {
                        report.records[filter].is_alive() && moments.iter().all(Moments::is_finite)
                    })
                };
                let moments = Vec::from_iter(filters.clone().map(living));
                let blocks = wave
                    .clone()
                    .zip(filters)
                    .filter(|&(unit, _)| likelihood.leaders[unit] == unit);
                outcome.log_likelihood += blocks
                    .map(|(_, filter)| log_likelihoods[filter])
                    .sum::<f64>();
                let swarms = &mut self.each[index * units..][wave.clone()];
                (swarms.iter_mut().zip(&moments))
                    .for_each(|(swarm, moments)| swarm.is_lost = moments.is_none());
                for (place, fitted) in likelihood.unknowns.fitted.iter().enumerate() {
                    let copies = Vec::from_iter(
                        moments
                            .iter()
                            .map(|moments| moments.map(|moments| moments[place])),
                    );
                    let k = fitted.axis_of(first);
                    if fitted.is_specific || self.width == 1 {
                        outcome.moments[k..k + self.width].copy_from_slice(&copies);
                    } else if let Some(pooled) = pool(&copies, search.random_walk_sd[k]) {
                        outcome.moments[k] = Some(pooled);
                        (swarms.iter_mut().zip(copies)).for_each(|(swarm, copy)| {
                            swarm.shifts[place] = copy.map_or(0.0, |copy| pooled.mean - copy.mean)
                        });
                    }
                }
            }
        }
        Ok(outcomes)
    }

    /// Queues the filters of these units in every search.
    fn queue(
        &mut self,
        likelihood: &mut Likelihood,
        searches: &[Search],
        wave: Range<usize>,
    ) -> Result<()> {
        let round = likelihood.next_round()?;
        let (unknowns, series, width, inputs) = (
            &likelihood.unknowns,
            &likelihood.series,
            self.width,
            self.inputs,
        );
        let (units, rows) = (series.len(), series[wave.start].nrows());
        let all_rows: usize = series.iter().map(Array2::nrows).sum();
        let place = |filter: usize| (&searches[filter / width], wave.start + filter % width);
        let swarm = |filter: usize, unit: usize| &self.each[filter / width * units + unit];
        let is_passed_on = |fitted: &Fitted| !fitted.is_specific && width < units;
        let is_lost = |filter: usize, fitted: &Fitted| match (place(filter), is_passed_on(fitted)) {
            ((search, unit), true) => {
                search.is_lost && unit == 0 || swarm(filter, (unit + units - 1) % units).is_lost
            }
            ((search, unit), false) => search.is_lost || swarm(filter, unit).is_lost,
        };
        // The steps of one pass add up to the search's sd.
        let share =
            |fitted: &Fitted| match (fitted.unknown.acts_only_at_start, is_passed_on(fitted)) {
                (true, is_passed_on) => {
                    1.0 / (if is_passed_on { units as f64 } else { 1.0 }).sqrt()
                }
                (false, is_passed_on) => {
                    1.0 / (if is_passed_on { all_rows } else { rows } as f64).sqrt()
                }
            };
        let each =
            |number: &dyn Fn(&Fitted) -> f64| Vec::from_iter(unknowns.fitted.iter().map(number));
        let values = &mut self.system.parameters;
        values.set_each(values.model(), |filter| {
            &place(filter).0.centre.parameters[unknowns.row(place(filter).1)]
        })?;
        values.set_each(inputs.is_lost, |filter| {
            each(&|fitted| is_lost(filter, fitted).into())
        })?;
        values.set_each(inputs.shift, |filter| {
            &swarm(filter, place(filter).1).shifts
        })?;
        values.set_each(inputs.centre, |filter| {
            each(&|fitted| place(filter).0.centre.free[fitted.axis_of(place(filter).1)])
        })?;
        values.set_each(inputs.random_walk_sd, |filter| {
            each(&|fitted| {
                share(fitted) * place(filter).0.random_walk_sd[fitted.axis_of(place(filter).1)]
            })
        })?;
        let page = |filter: usize| (wave.start * searches.len() + filter) as f64;
        if let Some(input) = inputs.page {
            // A page that has never been kept may not be fetched.
            values.set_each(input, |filter| {
                [if place(filter).0.is_lost {
                    -1.0
                } else {
                    page(filter)
                }]
            })?;
        }
        self.system
            .restart(round.seed, round.streams(searches.len() * width))?;
        let own = Vec::from_iter(series[wave.clone()].iter().map(|series| series.view()));
        self.system.queue_batch(&own, 0..rows, add_to_totals)?;
        let ParticleSystem {
            ensemble,
            parameters,
            store,
            ..
        } = &mut self.system;
        add_to_totals(ensemble)?;
        (inputs.page.iter())
            .try_for_each(|&input| parameters.set_each(input, |filter| [page(filter)]))?;
        let inputs = PassInputs {
            store: store.as_deref(),
            ..parameters.for_stages(&self.closing)?
        };
        ensemble.run(&self.closing, rows as u32..rows as u32 + 1, &inputs)
    }

    /// Only the particles carry over, since the next pass restarts the weights.
    pub fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.population(&mut self.system.ensemble)?;
        self.with_pages(|pages, system, places| {
            pages.save(
                file,
                &mut system.ensemble,
                system.store.as_ref().expect(HAS_STORE),
                places,
            )
        })
    }

    pub fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        file.population(&mut self.system.ensemble)?;
        self.with_pages(|pages, system, places| {
            pages.restore(
                file,
                &mut system.ensemble,
                system.store.as_ref().expect(HAS_STORE),
                places,
            )
        })
    }

    fn with_pages(
        &mut self,
        copy: impl FnOnce(Pages, &mut ParticleSystem, usize) -> Result<()>,
    ) -> Result<()> {
        let Some(shape) = self.system.store.as_ref().map(|store| store.shape()) else {
            return Ok(());
        };
        // The weights of a filter that has died would fail the copying.
        self.system.ensemble.totals()?;
        self.system.ensemble.restart(0)?;
        let places = shape.pages as usize / self.system.filters();
        copy(
            Pages::new(0..shape.fields as usize)?,
            &mut self.system,
            places,
        )
    }
}

const HAS_STORE: &str = "only a store has pages";

/// The copies of a shared parameter as one. A copy moves by its variance times its unit's slope, so weighing by the
/// precisions follows the total slope. The pass's own variance `sd`² keeps a copy with few ancestors from ruling.
fn pool(copies: &[Option<Moments>], sd: f64) -> Option<Moments> {
    let living = || copies.iter().flatten();
    let weight = |copy: &Moments| 1.0 / (copy.variance + sd * sd).max(f64::MIN_POSITIVE.sqrt());
    let total: f64 = living().map(weight).sum();
    let average = |number: fn(&Moments) -> f64| {
        living()
            .map(|copy| weight(copy) / total * number(copy))
            .sum()
    };
    (total > 0.0).then(|| Moments {
        mean: average(|copy| copy.mean),
        variance: average(|copy| copy.variance),
    })
}
