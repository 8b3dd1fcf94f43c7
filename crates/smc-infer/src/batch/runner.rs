//! Estimates any number of log-likelihoods, by the method that was named or that suits the model.

use std::time::Duration;

use ndarray::ArrayView2;
use smc_core::backend::{Request, Total};
use smc_core::{Backend, BackendInfo, Ensemble, Error, Precision, Result};
use smc_engine::ParticleSystem;

use super::cases::Cases;
use super::estimator::{Estimator, Filters, Machinery, exact_total};
use super::pieces::Pieces;
use crate::filter::{Contender, FilterMethod, ParticleFilter, Rows, contenders};
use crate::host_threads::{self, share};
use crate::kalman::LinearModel;
use crate::outcomes::Outcomes;
use crate::twist::TwistLearner;

/// Enough to stand for any larger population when a backend is chosen.
const PROBE_PARTICLES: usize = 1 << 12;
/// The operations of the Kalman filter's row, for a few states.
const EXACT_ROW_COST: f64 = 500.0;

/// The backend that would take a run of this size. It makes no new choice for the run's parts.
fn choose_backend(
    backend: &dyn Backend,
    particles: usize,
    steps: usize,
    step_cost: usize,
) -> Result<(Box<dyn Backend>, BackendInfo)> {
    let probed = particles.clamp(1, PROBE_PARTICLES);
    let request = Request {
        steps: steps.saturating_mul(particles / probed),
        step_cost,
        ..Request::new(1, probed, 0)
    };
    let probe = Ensemble::new(backend, request, 0)?;
    Ok((probe.backend(), probe.info().clone()))
}

pub(crate) struct Runner {
    pub backend: Box<dyn Backend>,
    pub info: BackendInfo,
    pub seed: u64,
    /// The time spent allocating and compiling.
    pub setup: Duration,
    pub(super) current: Estimator,
    /// The filter that a [trial](Self::reconsider) may prefer.
    rival: Option<Estimator>,
    particles: usize,
}

impl Runner {
    /// It runs the filter's method, or else the first that suits the model when it is given its `rows`
    /// so. The backend is chosen for about this many `filters` at a time, over this many `steps` in all.
    pub fn new(
        filter: &ParticleFilter,
        rows: Rows,
        backend: &dyn Backend,
        seed: u64,
        [filters, steps]: [usize; 2],
    ) -> Result<Self> {
        let mut untried = match filter.settings.method {
            None | Some(FilterMethod::Auto) => contenders(&filter.model, rows),
            Some(method) => {
                let reason = "it was asked for".to_owned();
                vec![Contender { method, reason }]
            }
        }
        .into_iter();
        let current = first_that_builds(filter, &mut untried)?;
        let is_twisted = |method| method == FilterMethod::Twisted;
        let is_contested = is_twisted(current.method)
            || current.filters().is_some()
                && untried
                    .as_slice()
                    .first()
                    .is_some_and(|next| is_twisted(next.method));
        let rival =
            (is_contested && untried.len() > 0).then(|| first_that_builds(filter, &mut untried));
        let particles = filter.settings.particle_count();
        let (backend, info) = match current.step_cost() {
            0 => choose_backend(backend, 1, 1, 0),
            cost => choose_backend(backend, filters.saturating_mul(particles), steps, cost),
        }?;
        Ok(Self {
            backend,
            info,
            seed,
            setup: Duration::ZERO,
            current,
            rival: rival.transpose()?,
            particles,
        })
    }

    pub fn method(&self) -> FilterMethod {
        self.current.method
    }

    /// Why that method runs.
    pub fn reason(&self) -> &str {
        &self.current.reason
    }

    pub fn is_exact(&self) -> bool {
        self.current.filters().is_none()
    }

    /// To which the data and the parameters are rounded.
    pub fn precision(&self) -> Precision {
        match self.is_exact() {
            true => Precision::F64,
            false => self.info.precision,
        }
    }

    pub fn particles(&self) -> usize {
        self.particles
    }

    pub fn set_particles(&mut self, particles: usize) {
        self.particles = particles;
    }

    /// The N in this range that gives a chain its cheapest draws, if the log-likelihood now has this
    /// variance.
    pub fn cheapest_particles(&self, range: [usize; 2], variance: f64) -> usize {
        (self.current).cheapest(self.particles, range, variance * self.particles as f64)
    }

    /// The operations of one filter's row.
    pub fn row_cost(&self) -> f64 {
        self.current.row_cost(self.particles)
    }

    pub(super) fn has_rival(&self) -> bool {
        self.rival.is_some()
    }

    pub(super) fn rival_twists(&self) -> Option<&TwistLearner> {
        self.rival.as_ref()?.twists()
    }

    /// Exchanges the two filters, if there are two.
    pub(super) fn take_rival(&mut self) -> bool {
        let swap = |rival| std::mem::swap(rival, &mut self.current);
        self.rival.as_mut().map(swap).is_some()
    }

    /// Goes on with the method that a checkpoint names, if it is one of its two.
    pub fn resume_with(&mut self, method: FilterMethod, reason: String) -> bool {
        if self.method() != method {
            self.take_rival();
        }
        self.current.reason = reason;
        self.method() == method
    }

    /// Has every later twist start from the mode at these parameters. All must be of this series.
    pub fn set_reference(&mut self, series: ArrayView2<f64>, parameters: &[f64]) -> Result<()> {
        for estimator in self.rival.iter_mut().chain([&mut self.current]) {
            if let Machinery::Particles(Filters {
                twists: Some(twists),
                ..
            }) = &mut estimator.machinery
            {
                twists.set_reference(series, parameters)?;
            }
        }
        Ok(())
    }

    pub fn reference(&self) -> Option<&[f64]> {
        let mut estimators = self.rival.iter().chain([&self.current]);
        estimators.find_map(|estimator| estimator.twists()?.reference())
    }

    /// This many such filters, for the caller to keep.
    pub fn new_system(&mut self, filters: usize) -> Result<ParticleSystem> {
        let Machinery::Particles(Filters { systems, .. }) = &mut self.current.machinery else {
            return Err(Error::setting(
                "filter",
                "the Kalman filter has no particles",
            ));
        };
        systems.particles = self.particles;
        systems.take(&*self.backend, filters, &mut self.setup)
    }

    pub fn run(&mut self, cases: Cases) -> Result<Outcomes> {
        let threads = host_threads::of(&*self.backend);
        let filters = match &mut self.current.machinery {
            Machinery::Exact(model) => return Ok(run_exactly(model, cases, threads)),
            Machinery::Particles(filters) => filters,
        };
        filters.systems.particles = self.particles;
        let mut pieces = Pieces {
            filters,
            backend: &*self.backend,
            setup: &mut self.setup,
            seed: self.seed,
            threads,
        };
        pieces.run(cases)
    }
}

/// A model too large for one method's programs may still suit the next.
fn first_that_builds(
    filter: &ParticleFilter,
    contenders: &mut std::vec::IntoIter<Contender>,
) -> Result<Estimator> {
    loop {
        let contender = contenders
            .next()
            .expect("the last contender's error is returned");
        match Estimator::new(filter, contender) {
            Err(Error::Model(_)) if contenders.len() > 0 => {}
            built => return built,
        }
    }
}

fn run_exactly(model: &LinearModel, cases: Cases, threads: usize) -> Outcomes {
    let mut found = Vec::from_iter(cases.streams.iter().map(|_| (Total::START, None)));
    let cost = EXACT_ROW_COST * cases.series.first().map_or(0, ArrayView2::nrows) as f64;
    share(&mut found, threads, cost, |first, stretch| {
        for (case, slot) in (first..).zip(stretch) {
            let (total, failure) = exact_total(model, cases.parameters.row(case), cases.of(case));
            *slot = (total, failure.map(Box::new));
        }
    });
    let totals = Vec::from_iter(found.iter().map(|one| one.0));
    let is_faulty = |total: &Total| total.log_normalizing_constant.is_nan();
    let blamed =
        (totals.iter().position(is_faulty)).or(found.iter().position(|one| one.1.is_some()));
    let failure = blamed.and_then(|case| {
        let mut failure = *found[case].1.take()?;
        if let Error::Particle { filter, .. } = &mut failure {
            *filter = case;
        }
        Some(failure)
    });
    Outcomes {
        totals,
        failure,
        blamed,
    }
}
