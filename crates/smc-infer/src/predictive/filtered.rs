//! A filter over a posterior: its replicates are the draws, and the backend pools their summaries.

use ndarray::{ArrayView2, s};
use smc_core::backend::with_fallback;
use smc_core::math::exp;
use smc_core::{Backend, BackendInfo, Error, Result};
use smc_engine::summary::replicates::{log_mean, spread};
use smc_engine::{Algorithm, Driver, Progress, Provenance, RowResults, has_gaps};

use super::sizing::{Posterior, Sizing, rounded};
use crate::filter::{FilterMethod, FilterResult, FilterSettings, OnlineFilter, Rows};

/// All the filters are held at once, in at most this many numbers if that leaves this many draws.
const MOST_NUMBERS: usize = 1 << 27;
const FEWEST_DRAWS: usize = 64;

pub(super) fn run(
    driver: Driver,
    backend: &dyn Backend,
    (posterior, settings): (&Posterior, &FilterSettings),
    data: ArrayView2<f64>,
) -> Result<FilterResult> {
    if let Some(method @ (FilterMethod::Kalman | FilterMethod::Twisted)) = settings.method {
        let reason = format!("the {method} filter cannot filter over a posterior; use the default");
        return Err(Error::setting("method", reason));
    }
    let mut driver = driver.seed(settings.seed);
    with_fallback(backend, |backend| {
        driver.run_unsaved(backend, |seed| {
            let mut sizing = posterior.size((settings, Rows::OneByOne), backend, data, seed)?;
            let step = sizing.filter.compiled_step()?;
            let numbers = sizing.filter.settings.particle_count() * (step.inputs().columns() + 2);
            if settings.replicates.is_none() {
                sizing.draws = sizing.draws.min((MOST_NUMBERS / numbers).max(FEWEST_DRAWS));
            }
            let mut filter = sizing.filter.clone().replicates(sizing.draws);
            let draws = posterior.thinned(sizing.draws);
            filter.draws = Some(rounded(&filter.model, draws.view(), backend.precision())?);
            let mut online = OnlineFilter::new(filter.clone(), &step, backend, data.nrows())?;
            online.check(data)?;
            online.check_forecast(&filter, data)?;
            online.system.prepare(has_gaps(data))?;
            Ok(MixedFilter {
                scores: Scores::new(sizing.draws),
                data: data.view(),
                online,
                sizing,
            })
        })
    })
}

/// The logarithm of each row's predictive density, averaged over the draws.
struct Scores {
    by_step: Vec<f64>,
    /// Each draw's log-likelihood so far.
    totals: Vec<f64>,
    /// For each draw, the sum over the rows of its density over the average. Their spread gives the
    /// error of the scores' sum, by the delta method.
    influences: Vec<f64>,
}

impl Scores {
    fn new(draws: usize) -> Self {
        Self {
            by_step: Vec::new(),
            totals: vec![0.0; draws],
            influences: vec![0.0; draws],
        }
    }

    fn add(&mut self, results: &RowResults) {
        let (mut terms, mut living) = (Vec::new(), Vec::new());
        for (draw, &total) in results.log_likelihoods().iter().enumerate() {
            let before = std::mem::replace(&mut self.totals[draw], total);
            if before.is_finite() {
                terms.push(total - before);
                living.push(draw);
            }
        }
        let score = log_mean(&terms);
        for (draw, term) in living.into_iter().zip(terms) {
            self.influences[draw] += exp(term - score) - 1.0;
        }
        self.by_step.push(score);
    }

    fn error(&self) -> f64 {
        spread(&self.influences).map_or(f64::NAN, |sd| sd / (self.totals.len() as f64).sqrt())
    }
}

struct MixedFilter<'a> {
    online: OnlineFilter,
    data: ArrayView2<'a, f64>,
    scores: Scores,
    sizing: Sizing,
}

impl Algorithm for MixedFilter<'_> {
    type Output = FilterResult;

    fn advance(&mut self, steps: usize) -> Result<()> {
        let done = self.scores.by_step.len();
        let rows = self
            .data
            .slice(s![done..self.data.nrows().min(done + steps), ..]);
        (self.online).feed_checked(rows, |results, _| self.scores.add(results))
    }

    fn progress(&self) -> Progress {
        let elapsed = self.online.result.elapsed();
        Progress::new(self.scores.by_step.len(), self.data.nrows(), elapsed)
    }

    fn backend(&self) -> &BackendInfo {
        self.online.result.backend()
    }

    fn finish(self, provenance: Provenance) -> Result<FilterResult> {
        let filter = self.sizing.filter;
        let mut result = self.online.finish()?.with_provenance(provenance);
        (result.reason, result.error_over_draws) = (self.sizing.reason, Some(self.scores.error()));
        result.by_step = Some(self.scores.by_step);
        result.other_warnings.extend(self.sizing.warning);
        if filter.settings.checks {
            result.check(&filter.model, self.data)?;
        }
        Ok(result)
    }
}
