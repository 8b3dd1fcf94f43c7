//! What a sampler gives.

use std::fmt;
use std::time::{Duration, Instant};

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, ShapeBuilder, aview1, s};
use smc_core::backend::Column;
use smc_core::random::{Key, uniform};
use smc_core::{BackendInfo, Error, History, Result, Weights, memory};

use super::builder::SmcSampler;
use super::diagnostics::{Diagnostics, Evidence};
use super::method::McmcMove;
use super::programs::SamplerPrograms;
use super::replicate::{Replicate, ReplicateLog};
use crate::host_rng::systematic_resample;
use crate::host_threads;
use crate::marginal::{self, Grouping, Marginal};
use crate::warning::Warning;
use smc_engine::summary::replicates::{log_mean, standard_error, student_975};

/// About the operations that a marginal takes for each particle.
const MARGINAL_COST: f64 = 50.0;

/// Weighted draws from a posterior, and the evidence. Its `Display` is the posterior table.
///
/// Replicates count equally in the draws. The history and the stages are the first one's.
#[derive(Clone)]
pub struct Posterior {
    marginals: Vec<Marginal>,
    values: Array2<f64>,
    weights: Array1<f64>,
    log_evidences: Vec<f64>,
    path_log_evidence: f64,
    standard_error: Option<f64>,
    first: ReplicateLog,
    pub(super) warnings: Vec<Warning>,
    pub(super) backend: BackendInfo,
    pub(super) seed: u64,
    pub(super) elapsed: Duration,
    /// Whether the replicates differ by far more than their chains do.
    pub(super) disagrees: bool,
    has_evidence: bool,
    pub(super) attempts: usize,
}

impl Posterior {
    pub(super) fn new(
        sampler: &SmcSampler,
        programs: &SamplerPrograms,
        replicates: &mut [Replicate],
        seed: u64,
        elapsed: Duration,
    ) -> Result<Self> {
        let settings = &sampler.settings;
        let (started, particles, count) =
            (Instant::now(), settings.particle_count(), replicates.len());
        let mut values = Array2::zeros((particles * count, programs.names.len()).f());
        let mut weights = Array1::zeros(particles * count);
        let mut diagnostics = Diagnostics::new(programs);
        for (index, replicate) in replicates.iter_mut().enumerate() {
            let (cloud, rows) = (
                &mut replicate.cloud,
                index * particles..(index + 1) * particles,
            );
            cloud.look(
                &programs.report,
                Some(&programs.parameters_at(&replicate.log.sites)?),
            )?;
            let found =
                Weights::from_log_weights(cloud.ensemble.read(Column::LogWeight, 0)?)?.normalized();
            weights
                .slice_mut(s![rows.clone()])
                .assign(&(&found / count as f64));
            for k in 0..programs.names.len() {
                values
                    .slice_mut(s![rows.clone(), k])
                    .assign(&aview1(&cloud.ensemble.read(Column::Scratch(k), 0)?));
            }
            diagnostics.add(programs, replicate, 1.0 / count as f64)?;
        }
        let logs = Vec::from_iter(replicates.iter().map(|replicate| &replicate.log));
        let grouping = settings.is_waste_free().then(|| Grouping {
            particles,
            chains: settings.chain_count(),
        });
        let (mut marginals, threads) = (
            vec![None; programs.names.len()],
            host_threads::of(&*replicates[0].cloud.ensemble.backend()),
        );
        host_threads::share(
            &mut marginals,
            threads,
            MARGINAL_COST * weights.len() as f64,
            |first, some| {
                for (k, marginal) in (first..).zip(some) {
                    *marginal = Some(Marginal::new(
                        &programs.names[k],
                        values.column(k),
                        weights.view(),
                        grouping,
                    ));
                }
            },
        );
        let mut marginals = Vec::from_iter(marginals.into_iter().flatten());
        if let Some(faulty) = marginals.iter().find(|marginal| !marginal.sd.is_finite()) {
            return Err(Error::summary(
                logs[0].history.iterations() - 1,
                &faulty.name,
            ));
        }
        let (mut disagrees, unknowns) = (false, sampler.model.unknown_names().len());
        for (k, marginal) in marginals
            .iter_mut()
            .enumerate()
            .filter(|_| grouping.is_some())
        {
            let error = error_between_replicates(
                marginal.mean,
                values.column(k),
                weights.view(),
                particles,
            );
            if is_far_larger(error, marginal.mean_se(), count) {
                marginal.effective_size = ((marginal.sd / error) * (marginal.sd / error)).max(1.0);
                disagrees |= k < unknowns;
            }
        }
        let log_evidences = Vec::from_iter(logs.iter().map(|log| log.log_evidence));
        let noise = logs
            .iter()
            .map(|log| log.variance.max(0.0))
            .sum::<f64>()
            .sqrt()
            / count as f64;
        let from_chains =
            Some(noise).filter(|_| settings.is_waste_free() && settings.chain_count() > 1);
        let is_proper = !sampler.model.is_improper();
        let of_replicates = standard_error(&log_evidences).filter(|_| is_proper);
        disagrees |= of_replicates
            .zip(from_chains)
            .is_some_and(|(error, usual)| is_far_larger(error, usual, count));
        // A few replicates can agree by chance.
        let standard_error = standard_error(&log_evidences)
            .into_iter()
            .chain(from_chains)
            .reduce(f64::max);
        let backend = replicates[0].cloud.ensemble.info().clone();
        let evidence = Evidence {
            value: log_mean(&log_evidences),
            standard_error: standard_error.filter(|_| is_proper),
            noise,
            is_proper,
        };
        let warnings = diagnostics.warnings(
            &logs,
            &evidence,
            &sampler.model.coordinate_names(),
            &marginals,
            backend.precision,
        );
        // Independent proposals only go where the particles already are, so particles that fall behind never catch up.
        let has_lagged = warnings
            .iter()
            .any(|warning| matches!(warning, Warning::EvidencesDisagree { .. }));
        if has_lagged && settings.mcmc == McmcMove::Independent && !programs.is_exploring {
            let reason = "the `independent` moves have not kept the particles up with the exponent; leave the move to the default";
            return Err(Error::stalled(
                logs[0].history.iterations() - 1,
                1.0,
                reason,
            ));
        }
        Ok(Self {
            path_log_evidence: log_mean(&Vec::from_iter(
                logs.iter().map(|log| log.path_log_evidence),
            )),
            first: logs[0].clone(),
            backend,
            values,
            elapsed: elapsed + started.elapsed(),
            marginals,
            weights,
            log_evidences,
            standard_error,
            warnings,
            seed,
            disagrees,
            has_evidence: is_proper,
            attempts: 1,
        })
    }

    pub(super) fn withhold_evidence(&mut self) {
        self.warnings
            .extend(self.has_evidence.then_some(Warning::ReplicatesDisagree));
        self.has_evidence = false;
    }

    /// The logarithm of the marginal likelihood, from the product over stages of the mean weight
    /// increment. With replicates, it is the logarithm of their mean.
    ///
    /// It is NaN under a flat prior, and if it is [withheld](Warning::ReplicatesDisagree).
    pub fn log_evidence(&self) -> f64 {
        if self.has_evidence {
            log_mean(&self.log_evidences)
        } else {
            f64::NAN
        }
    }

    /// A 95% confidence interval for it, which allows for how few the replicates are.
    pub fn log_evidence_interval(&self) -> Option<[f64; 2]> {
        let degrees = Some(self.replicates() - 1).filter(|&degrees| degrees > 0);
        let reach = student_975(degrees.unwrap_or(usize::MAX)) * self.log_evidence_se()?;
        Some([-reach, reach].map(|gap| self.log_evidence() + gap))
    }

    /// Its standard error: from the spread of two or more replicates or of a waste-free run's
    /// chains, whichever is larger.
    pub fn log_evidence_se(&self) -> Option<f64> {
        self.standard_error.filter(|_| self.has_evidence)
    }

    /// Each replicate's log evidence, or none if there is no log evidence.
    pub fn log_evidences(&self) -> &[f64] {
        if self.has_evidence {
            &self.log_evidences
        } else {
            &[]
        }
    }

    /// How many independent runs the particles are from.
    pub fn replicates(&self) -> usize {
        self.log_evidences.len()
    }

    /// How many attempts it made to reach its targets. All else is of the last, which unless it is the first starts from
    /// a law fitted to the one before.
    pub fn attempts(&self) -> usize {
        self.attempts
    }

    /// The log evidence by path sampling: the integral over the exponent of the mean log-likelihood
    /// (Gelman and Meng, 1998). Between stages the particles are reweighed to the nodes of a
    /// fine quadrature rule, so it shares most of the Monte Carlo error of [`Self::log_evidence`].
    pub fn path_log_evidence(&self) -> Option<f64> {
        Some(self.path_log_evidence).filter(|value| value.is_finite() && self.has_evidence)
    }

    /// One for each component of the unknowns, then one for each derived quantity.
    pub fn marginals(&self) -> &[Marginal] {
        &self.marginals
    }

    /// The one of this name.
    pub fn marginal(&self, name: &str) -> Option<&Marginal> {
        self.marginals.iter().find(|marginal| marginal.name == name)
    }

    /// A row for each particle, and a column for each of the [marginals](Self::marginals).
    pub fn particles(&self) -> ArrayView2<'_, f64> {
        self.values.view()
    }

    /// The particles' weights, which sum to 1.
    pub fn weights(&self) -> ArrayView1<'_, f64> {
        self.weights.view()
    }

    /// `count` equally weighted rows of the [particles](Self::particles), by systematic resampling,
    /// in random order. The run's seed fixes them.
    pub fn draws(&self, count: usize) -> Result<Array2<f64>> {
        memory::check_host(8 * count as u128 * (self.marginals.len() + 2) as u128)?;
        let key = Key::new(self.seed, u64::MAX);
        let bits = |index: usize, purpose| {
            key.philox_pair([index as u32, (index as u64 >> 32) as u32, purpose, 0])[0]
        };
        // Shuffling first keeps the evenly spaced points from meeting the same chains again and again.
        let mut order =
            Vec::from_iter((0..self.weights.len()).filter(|&index| self.weights[index] > 0.0));
        order.sort_by_cached_key(|&index| bits(index, 0));
        let offset = uniform::<f64>(std::num::Wrapping(bits(0, 1)));
        let met = systematic_resample(
            &self.weights.select(Axis(0), &order).to_vec(),
            count,
            offset,
        );
        let mut chosen = Vec::from_iter(
            met.iter()
                .enumerate()
                .map(|(draw, &at)| (bits(draw, 2), order[at])),
        );
        chosen.sort_unstable();
        Ok(self
            .values
            .select(Axis(0), &Vec::from_iter(chosen.iter().map(|pair| pair.1))))
    }

    /// For the prior and then for each stage: the ESS, the log evidence so far and each move's
    /// acceptance rate.
    pub fn history(&self) -> &History {
        &self.first.history
    }

    /// The likelihood's exponent at each iteration of the history. In IBIS it is that of the batch.
    pub fn exponents(&self) -> &[f64] {
        &self.first.exponents
    }

    /// How many sweeps of the moves each iteration took.
    pub fn sweeps(&self) -> &[usize] {
        &self.first.sweeps
    }

    /// Reasons to doubt the results.
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }

    /// Where it ran.
    pub fn backend(&self) -> &BackendInfo {
        &self.backend
    }

    /// The seed that repeats it.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The time of the algorithm and its transfers, without the first compiling.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

/// The standard error of a `mean`, from the means of replicates of so many `particles`.
fn error_between_replicates(
    mean: f64,
    values: ArrayView1<f64>,
    weights: ArrayView1<f64>,
    particles: usize,
) -> f64 {
    let (count, each) = (
        (values.len() / particles) as f64,
        values
            .exact_chunks(particles)
            .into_iter()
            .zip(weights.exact_chunks(particles)),
    );
    let share = |(values, weights): (ArrayView1<f64>, ArrayView1<f64>)| {
        let living = values.iter().zip(weights).filter(|pair| *pair.1 > 0.0);
        living.map(|(x, weight)| (x - mean) * weight).sum::<f64>()
    };
    (each.map(share).map(|share| share * share).sum::<f64>() * count / (count - 1.0)).sqrt()
}

/// Whether an `error` from this many replicates exceeds the `usual` one by more than chance, which does so about once in 30,000.
fn is_far_larger(error: f64, usual: f64, replicates: usize) -> bool {
    let degrees = replicates as f64 - 1.0;
    replicates > 1 && error * error > usual * usual * (2.2 + 17.0 / degrees)
}

impl fmt::Debug for Posterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Posterior")
            .field("log_evidence", &self.log_evidence())
            .field("marginals", &self.marginals)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Posterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        marginal::write_table(f, &self.marginals, &[])
    }
}
