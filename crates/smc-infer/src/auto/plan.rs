//! What a filter's or a smoother's settings leave to be chosen, and the budget for choosing it.

use std::collections::HashMap;

use ndarray::ArrayView2;
use smc_core::backend::{MAX_FILTERS, MAX_PARTICLES, check_count};
use smc_core::{Error, Precision, Result};
use smc_engine::checkpoint::SavedRun;
use smc_engine::{RunIdentity, model_series};

use super::strategy::Entrant;
use crate::filter::{Contender, FilterMethod, ParticleFilter, Rows, contenders};
use crate::twist::Shape;

const REPLICATES: usize = 16;
const FIRST_PARTICLES: usize = 1024;
/// The budget of one attempt, over all its replicates: particles,
const MOST_PARTICLES: usize = 1 << 22;
/// the numbers that they hold,
const MOST_NUMBERS: usize = 1 << 27;
/// and operations, which take some 10 to 30 seconds on one core.
const MOST_OPERATIONS: f64 = (1u64 << 36) as f64;
/// However costly a model is, it may have this many particles in all.
const ALWAYS_ALLOWED: usize = 1 << 17;
/// A chosen lag is also at most a quarter of the rows, beyond which it gains little.
const LONGEST_LAG: usize = 256;
/// What resampling and summarising add to the operations of a step.
const OVERHEAD: usize = 60;

/// What the filter is for.
pub(crate) struct Use<'a> {
    pub allows: &'a dyn Fn(FilterMethod) -> bool,
    /// Whether the user has named a method other than the filter's.
    pub is_named: bool,
    /// How many rows' particles are held at once.
    pub rows_held: usize,
    /// Whether it is a smoother that may choose a fixed lag.
    pub may_lag: bool,
}

impl Use<'_> {
    pub const FILTER: Self = Self {
        allows: &|_| true,
        is_named: false,
        rows_held: 2,
        may_lag: false,
    };
}

pub(crate) struct Plan {
    /// As it was given, with the model's defaults filled in.
    pub filter: ParticleFilter,
    pub(super) contenders: Vec<Contender>,
    /// False if the user has named both the method and the particles.
    chooses: bool,
    pub(super) twist_needs_check: bool,
    /// That a smoother may choose. It is 0 if it may choose none.
    pub(super) longest_lag: usize,
    rows: usize,
    rows_held: usize,
}

impl Plan {
    /// `filter` has the model's defaults. A `saved` run that chose nothing goes on as the one filter that
    /// it was.
    pub fn new(
        mut filter: ParticleFilter,
        saved: Option<&SavedRun>,
        data: ArrayView2<f64>,
        purpose: Use,
    ) -> Result<Self> {
        let settings = &mut filter.settings;
        check_count(
            "most particles",
            settings.most_particles.unwrap_or(1),
            1,
            MAX_PARTICLES,
        )?;
        check_count(
            "number of replicates",
            settings.replicate_count(),
            1,
            MAX_FILTERS,
        )?;
        if settings.inflation.is_some() {
            return Err(Error::setting(
                "inflation",
                "only the ensemble Kalman filter takes one",
            ));
        }
        let saved = saved.filter(|saved| saved.is_as_named());
        if let Some(saved) = saved {
            let method = saved.setting("method").and_then(|name| name.parse().ok());
            let particles = saved
                .setting("particles")
                .and_then(|count| count.parse().ok());
            settings.method = settings.named_method().or(method);
            settings.particles = settings.particles.or(particles);
        }
        let named = settings.named_method();
        let chooses = settings.particles.is_none() || !(named.is_some() || purpose.is_named);
        let mut contenders = match named {
            Some(method) => vec![Contender {
                method,
                reason: String::new(),
            }],
            None => contenders(&filter.model, Rows::AllAtOnce),
        };
        contenders.retain(|contender| named.is_some() || (purpose.allows)(contender.method));
        let is_twisted = |contender: &Contender| contender.method == FilterMethod::Twisted;
        let (model, mut shape) = (&filter.model, Shape::LogConcave);
        if named.is_none()
            && contenders[0].method != FilterMethod::Kalman
            && contenders.iter().any(is_twisted)
        {
            let series = model_series(model, &data, Precision::F64)?;
            // A model too large to twist fails that attempt, and the next contender runs.
            shape = Shape::of(model, series.view()).unwrap_or(Shape::Unknown);
        }
        if shape == Shape::SeveralPeaks {
            if is_twisted(&contenders[0]) {
                contenders[1].reason = Shape::REFUSAL.to_owned();
            }
            contenders.retain(|contender| !is_twisted(contender));
        }
        let twist_needs_check = shape == Shape::Unknown;
        let mut plan = Self {
            filter,
            contenders,
            chooses,
            twist_needs_check,
            longest_lag: usize::from(purpose.may_lag) * LONGEST_LAG.min(data.nrows() / 4),
            rows: data.nrows(),
            rows_held: purpose.rows_held,
        };
        if !plan.is_judged() && twist_needs_check {
            plan.contenders.retain(|contender| !is_twisted(contender));
        }
        Ok(plan)
    }

    pub fn has_choices(&self) -> bool {
        self.chooses || self.filter.settings.named_method().is_none()
    }

    pub fn first_method(&self) -> FilterMethod {
        self.contenders[0].method
    }

    pub fn may_try(&self, method: FilterMethod) -> bool {
        let tried = if self.is_judged() {
            self.contenders.len()
        } else {
            1
        };
        self.contenders[..tried]
            .iter()
            .any(|contender| contender.method == method)
    }

    /// Whether it has replicates to judge its attempts by.
    pub fn is_judged(&self) -> bool {
        self.chooses && self.replicates() > 1 && self.rows > 0
    }

    /// A filter whose particles are named and very many has fewer replicates, and then none.
    pub fn replicates(&self) -> usize {
        let settings = &self.filter.settings;
        let affordable = MOST_PARTICLES / settings.particles.unwrap_or(1).max(1);
        settings
            .replicates
            .unwrap_or(match self.chooses && affordable >= 4 {
                true => affordable.min(REPLICATES),
                false => 1,
            })
    }

    /// The filter of a run that makes one attempt.
    pub fn only_filter(&self, seed: u64) -> ParticleFilter {
        let particles = match self.is_judged() {
            true => self.filter.settings.particles.unwrap_or(FIRST_PARTICLES),
            false => self.filter.settings.particle_count(),
        };
        self.attempt(self.first_method(), particles, seed)
    }

    pub fn attempt(&self, method: FilterMethod, particles: usize, seed: u64) -> ParticleFilter {
        let filter = self.filter.clone().method(method).particles(particles);
        filter.replicates(self.replicates()).seed(seed)
    }

    /// Why the method was chosen, unless it was named.
    pub fn reason(&self, method: FilterMethod) -> Option<String> {
        let (first, chosen) = (
            &self.contenders[0],
            self.contenders.iter().find(|c| c.method == method)?,
        );
        match method == first.method {
            _ if first.reason.is_empty() => None,
            true => Some(first.reason.clone()),
            false if method == FilterMethod::Bootstrap => Some(format!(
                "it did better in a trial than the {} filter",
                first.method
            )),
            false => Some(format!(
                "{}, and it did better in a trial than the {} filter",
                chosen.reason, first.method
            )),
        }
    }

    /// Of a run of this `kind`.
    pub fn identity(&self, kind: &str) -> Result<RunIdentity> {
        let mut settings = self.filter.settings.clone();
        settings.moments = settings.has_moments();
        settings.method = Some(settings.method.unwrap_or_default());
        let chose = self.has_choices();
        if !chose {
            settings.replicates = Some(self.replicates());
        }
        let methods = self
            .contenders
            .iter()
            .map(|contender| contender.method.to_string());
        RunIdentity::of_states(kind, &self.filter.model, &[], settings.has_predictions())
            .maybe(
                SavedRun::CHOICES,
                chose.then(|| Vec::from_iter(methods).join(", ")),
            )
            .with_settings(&settings)
    }

    pub(super) fn entrants(&self, efforts: &mut HashMap<FilterMethod, [usize; 2]>) -> Vec<Entrant> {
        let entrant = |&Contender { method, .. }: &Contender| {
            let (settings, [operations, columns]) = (
                &self.filter.settings,
                *efforts.entry(method).or_insert_with(|| self.effort(method)),
            );
            // The twisted filter's summaries take some rows many times.
            let passes = if method == FilterMethod::Twisted && settings.has_summaries() {
                8
            } else {
                1
            };
            let affordable = MOST_OPERATIONS / (self.rows as f64 * (passes * operations) as f64);
            let by_time = (affordable as usize).clamp(ALWAYS_ALLOWED / passes, MOST_PARTICLES);
            let room = MOST_NUMBERS / columns / self.replicates();
            let budget = (by_time / self.replicates())
                .min(room / self.rows_held)
                .max(128);
            let most = settings.most_particles.unwrap_or(1 << budget.ilog2());
            let needs_check = self.twist_needs_check && method == FilterMethod::Twisted;
            Entrant {
                method,
                particles: (settings.particles)
                    .map_or([FIRST_PARTICLES.min(most), most], |named| [named; 2]),
                needs_check,
                can_lag: self.longest_lag > 0
                    && !matches!(method, FilterMethod::Twisted | FilterMethod::RaoBlackwell),
                room: (settings.most_particles.or(settings.particles).is_none()).then_some(room),
            }
        };
        self.contenders.iter().map(entrant).collect()
    }

    /// The operations of a particle's step, and the numbers that it holds.
    fn effort(&self, method: FilterMethod) -> [usize; 2] {
        // A step that cannot be traced fails its attempt, which tells why.
        let step = self.filter.clone().method(method).compiled_step();
        step.map_or([1; 2], |step| {
            [step.cost() + OVERHEAD, step.inputs().columns() + 2]
        })
    }
}
