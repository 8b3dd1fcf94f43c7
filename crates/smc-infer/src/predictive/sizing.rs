//! Which filter runs at a posterior's draws, at how many of them, and with how many particles.
//!
//! A path from one filter is biased by a term of order 1 / N, which more draws do not average out and
//! their spread does not show. So N is set by the noise of the log-likelihood, and the draws by the cost.

use ndarray::{Array2, ArrayView2, Axis};
use smc_core::backend::Total;
use smc_core::{Backend, BackendInfo, Error, Precision, Result};
use smc_engine::model_series;
use smc_model::StateSpaceModel;

use crate::batch::{Cases, MOST_PARTICLES, Runner, variance};
use crate::filter::{FilterMethod, FilterSettings, ParticleFilter, Rows};
use crate::precision;
use crate::warning::Warning;

const FEWEST_DRAWS: usize = 256;
pub(super) const MOST_DRAWS: usize = 1000;
const MOST_EXACT_DRAWS: usize = 4000;
const FIRST_PARTICLES: usize = 128;
/// The operations of all the filters, which take some 10 to 30 seconds on one core.
const BUDGET: f64 = (1u64 << 36) as f64;
/// The noise is measured at this many draws, by this many filters at each.
const TRIAL: [usize; 2] = [8, 8];
/// N grows to this variance of the log-likelihood, and this lowest ESS, if the budget allows.
const GOOD_VARIANCE: f64 = 0.25;
const GOOD_ESS: f64 = 40.0;
/// It grows to this variance whatever the cost, and at twice this there is a warning.
const FAIR_VARIANCE: f64 = 1.0;
/// Beyond this variance nothing is given.
const WORST_VARIANCE: f64 = 4.0;

/// A model, and a row of all its parameters for each of a posterior's draws.
pub(super) struct Posterior {
    pub model: StateSpaceModel,
    draws: Array2<f64>,
}

/// What is to run.
pub(super) struct Sizing {
    /// With its method, particles and seed.
    pub filter: ParticleFilter,
    pub reason: Option<String>,
    pub draws: usize,
    pub info: BackendInfo,
    pub warning: Option<Warning>,
}

/// Each row of parameters as a filter takes it.
pub(super) fn rounded(
    model: &StateSpaceModel,
    draws: ArrayView2<f64>,
    precision: Precision,
) -> Result<Array2<f64>> {
    let mut draws = draws.to_owned();
    for (parameter, column) in model.parameters().iter().zip(draws.columns_mut()) {
        for value in column {
            *value = parameter.check(*value, precision)?;
        }
    }
    Ok(draws)
}

impl Posterior {
    pub fn new(model: &StateSpaceModel, draws: Array2<f64>) -> Result<Self> {
        Ok(Self {
            draws: rounded(model, draws.view(), Precision::F64)?,
            model: model.clone(),
        })
    }

    /// This many evenly spaced draws. If there are fewer, each comes several times in a row.
    pub fn thinned(&self, count: usize) -> Array2<f64> {
        let all = self.draws.nrows();
        let chosen = (0..count).map(|k| (2 * k + 1) * all / (2 * count));
        self.draws.select(Axis(0), &Vec::from_iter(chosen))
    }

    /// How many of those draws are distinct rows.
    pub fn groups(&self, count: usize) -> usize {
        count.min(self.draws.nrows())
    }

    pub fn size(
        &self,
        (settings, rows): (&FilterSettings, Rows),
        backend: &dyn Backend,
        data: ArrayView2<f64>,
        seed: u64,
    ) -> Result<Sizing> {
        let mut filter = ParticleFilter::new(&self.model).settings(settings.clone());
        filter.settings.particles.get_or_insert(FIRST_PARTICLES);
        let wanted = settings.replicates.unwrap_or(MOST_DRAWS);
        let mut runner = Runner::new(&filter, rows, backend, seed, [wanted, data.nrows()])?;
        let (mut draws, mut warning) = (MOST_EXACT_DRAWS, None);
        if !runner.is_exact() {
            let precision = runner.precision();
            let series = model_series(&self.model, &data, precision)?;
            let tried = rounded(&self.model, self.thinned(TRIAL[0]).view(), precision)?;
            let first = tried.row(0).to_vec();
            precision::check(&self.model, &first, series.view(), &[], precision)?;
            runner.set_reference(series.view(), &first)?;
            let repeated = Vec::from_iter((0..TRIAL[0] * TRIAL[1]).map(|k| k / TRIAL[1]));
            let (series, parameters) = ([series.view()], tried.select(Axis(0), &repeated));
            let cases = Cases {
                series: &series,
                parameters: parameters.view(),
                // The filters that give the result count their streams from 0.
                streams: &Vec::from_iter((1 << 32..).take(repeated.len())),
            };
            runner.reconsider(cases, settings.particles.is_none())?;
            let variance = grow(&mut runner, cases, settings)?;
            warning = (variance > 2.0 * FAIR_VARIANCE).then_some(Warning::NoisyStates { variance });
            let affordable = BUDGET / (runner.row_cost() * data.nrows() as f64);
            draws = (affordable as usize).clamp(FEWEST_DRAWS, MOST_DRAWS);
        }
        let is_chosen = settings.method.unwrap_or_default() == FilterMethod::Auto;
        Ok(Sizing {
            filter: (filter.method(runner.method()).particles(runner.particles())).seed(seed),
            reason: is_chosen.then(|| runner.reason().to_owned()),
            draws: settings.replicates.unwrap_or(draws),
            info: runner.info,
            warning,
        })
    }
}

/// Takes the runner to its N, unless that is named, and gives the variance of a log-likelihood there.
fn grow(runner: &mut Runner, cases: Cases, settings: &FilterSettings) -> Result<f64> {
    let (rows, most) = (
        cases.series[0].nrows(),
        settings.most_particles.unwrap_or(MOST_PARTICLES),
    );
    runner.set_particles(settings.particles.unwrap_or(FIRST_PARTICLES.min(most)));
    loop {
        let outcomes = runner.run(cases)?;
        if let Some(fault @ Error::Particle { .. }) = outcomes.failure {
            return Err(fault);
        }
        let of = |value: fn(&Total) -> f64| Vec::from_iter(outcomes.totals.iter().map(value));
        let estimates = of(|total| total.log_normalizing_constant);
        let variance = median(estimates.chunks(TRIAL[1]).map(variance).collect());
        let ess = median(of(|total| total.lowest_ess.into()));

        let affordable = BUDGET / (runner.row_cost() * (rows * FEWEST_DRAWS) as f64);
        let desired = (variance / GOOD_VARIANCE).max(GOOD_ESS / ess);
        let growth = desired.min(affordable).max(variance / FAIR_VARIANCE);
        let particles = runner.particles();
        if settings.particles.is_some() {
            return Ok(variance);
        } else if growth > 1.0 && particles < most {
            let next = (particles as f64 * growth.clamp(1.5, 8.0)) as usize;
            runner.set_particles(next.next_multiple_of(16).min(most));
        } else if variance <= WORST_VARIANCE {
            return Ok(variance);
        } else {
            let collapse = outcomes.failure.filter(|_| variance.is_infinite());
            return Err(collapse.unwrap_or(Error::withheld(format!(
                "with {particles} particles, a filter's log-likelihood at the posterior's draws has a \
                 variance of {variance:.1}, so the states would be biased; raise the most particles, \
                 or check that the posterior is of these data"
            ))));
        }
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
