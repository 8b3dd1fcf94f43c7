//! The Metropolis-Hastings move of PMMH and SMC²: a random walk, or an independent draw from a Student
//! t fitted to the posterior. Where the t fits well, one draw does the work of many steps. There is a t
//! on each scale, since a ridge that is straight on one is curved on the other.

use smc_core::Result;
use smc_core::math::exp;
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use super::likelihood::Likelihood;
use super::skew::Skew;
use super::unknowns::Point;
use crate::host_rng::{HostRng, systematic_resample};
use crate::proposal::{CovarianceFactor, squared_length, usual_step_size};

type Matrix = smc_engine::Matrix<f64>;

/// Of the Student t: an even number, and low, since it is fitted to few distinct points.
const DEGREES: usize = 6;

/// A kind that moves little in the bulk may still be the only way into a tail.
const LEAST_SHARE: f64 = 0.1;

/// The distinct points that it takes to tell a skew.
const SKEW_EVIDENCE: f64 = 100.0;

/// A weighted mean and covariance.
pub(super) struct WeightedMoments {
    pub mean: Matrix,
    pub covariance: Matrix,
}

impl WeightedMoments {
    /// The weights sum to 1.
    pub fn new<'a>(size: usize, weighted: impl Iterator<Item = (&'a [f64], f64)> + Clone) -> Self {
        let mean = Matrix::from_fn(size, 1, |i, _| {
            weighted.clone().map(|(x, weight)| weight * x[i]).sum()
        });
        let gap = |x: &[f64], i: usize| x[i] - mean[(i, 0)];
        let entry = |i, j| {
            weighted
                .clone()
                .map(|(x, weight)| weight * gap(x, i) * gap(x, j))
                .sum()
        };
        Self {
            covariance: Matrix::from_fn(size, size, entry),
            mean,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ProposalKind {
    Walk,
    IndependentFree,
    IndependentValues,
}

const KINDS: [ProposalKind; 3] = [
    ProposalKind::Walk,
    ProposalKind::IndependentFree,
    ProposalKind::IndependentValues,
];

/// A Student t's centre, and the Cholesky factor of its scale.
struct IndependenceProposal {
    centre: Matrix,
    factor: Matrix,
    /// Any maps of the coordinates to those in which it is a t.
    skews: Vec<Skew>,
}

stored_as!(IndependenceProposal => schema::fit::Leap { centre, factor, skews });

/// One chain's or particle's proposal.
pub(super) struct ProposedPoint {
    /// None where the model may not run.
    pub point: Option<Point>,
    /// ln q(old | new) - ln q(new | old)
    log_ratio: f64,
    kind: ProposalKind,
    rng: HostRng,
}

/// What one kind of proposal has achieved.
#[derive(Clone, Copy, Default)]
struct Score {
    tries: f64,
    accepted: f64,
    /// The sum of the squared distances moved.
    distance: f64,
}

stored_as!(Score => schema::fit::Score { tries, accepted, distance });

/// Where proposals land.
pub(super) trait Space {
    fn point(&mut self, free: Vec<f64>) -> Option<Point>;

    fn unconstrain(&self, values: &[f64]) -> Vec<f64>;
}

impl Space for Likelihood {
    fn point(&mut self, free: Vec<f64>) -> Option<Point> {
        Self::point(self, free)
    }

    fn unconstrain(&self, values: &[f64]) -> Vec<f64> {
        self.unknowns.unconstrain(values)
    }
}

pub(super) struct ParameterKernel {
    /// The Cholesky factor of the walk's covariance, and what it is multiplied by.
    walk: Matrix,
    scale: f64,
    /// These three are by kind. The walk stands in for an independence proposal that is not fitted.
    independent: [Option<IndependenceProposal>; 3],
    shares: [f64; 3],
    scores: [Score; 3],
    /// Of the walk, since its scale last changed.
    recent: Score,
}

stored_as!(ParameterKernel => schema::fit::Proposal { walk, scale, independent: leaps, shares, scores, recent });

impl ParameterKernel {
    pub fn new(prior_scales: &[f64]) -> Self {
        let size = prior_scales.len();
        Self {
            walk: Matrix::from_fn(size, size, |i, j| f64::from(i == j) * prior_scales[i]),
            scale: 0.25 * usual_step_size(size),
            independent: Default::default(),
            shares: [0.4, 0.3, 0.3],
            scores: Default::default(),
            recent: Score::default(),
        }
    }

    /// Follows the `weighted` points with the t proposals, and their covariance or a `local` one with the
    /// walk. They are worth about `evidence` distinct points, and if those are few it changes little.
    pub fn fit<'a>(
        &mut self,
        weighted: impl Iterator<Item = (&'a Point, f64)> + Clone,
        local: Option<&Matrix>,
        evidence: f64,
    ) {
        let size = self.walk.rows();
        let free = WeightedMoments::new(
            size,
            weighted
                .clone()
                .map(|(point, weight)| (&point.free[..], weight)),
        );
        let values = WeightedMoments::new(
            size,
            weighted.map(|(point, weight)| (&point.values[..], weight)),
        );
        let present = self
            .walk
            .map(|x| x * self.scale / usual_step_size(size))
            .transposed();
        let (present, ratio) = (present.cross(&present), (size + 2) as f64 / evidence);
        let share = (ratio * ratio * ratio).min(1.0);
        let shrunk = |covariance: &Matrix| {
            factor(&(&covariance.map(|x| x * (1.0 - share)) + &present.map(|x| x * share)))
        };
        if let Some(walk) = shrunk(local.unwrap_or(&free.covariance)) {
            (self.walk, self.scale) = (walk, usual_step_size(size));
        }
        let fitted = |centre, factor: Option<Matrix>| {
            factor.map(|factor| IndependenceProposal {
                centre,
                factor,
                skews: Vec::new(),
            })
        };
        let by_value = factor(&values.covariance).filter(|_| ratio < 0.25);
        self.independent = [
            None,
            fitted(free.mean, shrunk(&free.covariance)),
            fitted(values.mean, by_value),
        ];
    }

    /// Refits the t on the unconstrained scale to these equally weighted points, with their skew taken
    /// out, if their `evidence` is enough to show it.
    pub fn fit_skews(&mut self, points: &[&Point], evidence: f64) {
        let size = self.walk.rows();
        let of = |k: usize| Skew::fit(&Vec::from_iter(points.iter().map(|point| point.free[k])));
        let is_shown = evidence >= SKEW_EVIDENCE.max(8.0 * size as f64);
        let Some(skews) = is_shown
            .then(|| (0..size).map(of).collect::<Option<Vec<_>>>())
            .flatten()
        else {
            return;
        };
        let even = Vec::from_iter(
            points
                .iter()
                .map(|point| without_skew(&skews, &point.free).0),
        );
        let weight = 1.0 / even.len() as f64;
        let moments = WeightedMoments::new(size, even.iter().map(|x| (&x[..], weight)));
        if let Some(factor) = factor(&moments.covariance) {
            self.independent[ProposalKind::IndependentFree as usize] = Some(IndependenceProposal {
                centre: moments.mean,
                factor,
                skews,
            });
        }
    }

    /// Shares the proposals among the kinds by how far each has lately moved.
    pub fn choose_shares(&mut self) {
        let merits =
            std::mem::take(&mut self.scores).map(|score| score.distance / score.tries.max(1.0));
        let total: f64 = merits.iter().map(|merit| merit * merit).sum();
        if total > 0.0 {
            self.shares =
                merits.map(|merit| LEAST_SHARE + (1.0 - 3.0 * LEAST_SHARE) * merit * merit / total);
        }
    }

    /// Takes the walk's acceptance rate towards 0.3 of the most that the estimates' `noise` allows.
    pub fn tune_scale(&mut self, noise: f64, gain: f64) {
        let Score {
            tries, accepted, ..
        } = std::mem::take(&mut self.recent);
        if tries > 0.0 {
            // The most is erfc(sd / 2), which this fits to 5% for an sd up to 2.
            let most = exp(-0.564 * noise.sqrt() - 0.17 * noise).max(0.01);
            let excess = (accepted / tries / most - 0.3).min(0.7);
            let trust = (0.5 * tries.sqrt()).min(1.0);
            self.scale = (self.scale * exp(gain * trust * excess)).clamp(1e-12, 1e3);
        }
    }

    pub fn propose<'a>(
        &self,
        likelihood: &mut Likelihood,
        points: impl Iterator<Item = &'a Point>,
    ) -> Result<Vec<ProposedPoint>> {
        let round = likelihood.next_round()?;
        Ok(self.propose_in(
            likelihood,
            points
                .enumerate()
                .map(|(member, point)| (round.rng(member), point)),
        ))
    }

    /// From each point, with its own random numbers.
    pub fn propose_in<'a>(
        &self,
        space: &mut impl Space,
        points: impl Iterator<Item = (HostRng, &'a Point)>,
    ) -> Vec<ProposedPoint> {
        let walk = CovarianceFactor::from(&self.walk);
        let factors = (self.independent.each_ref()).map(|fitted| {
            (fitted.as_ref()).map(|t| {
                (
                    t.centre.entries(),
                    CovarianceFactor::from(&t.factor),
                    &t.skews,
                )
            })
        });
        let propose = |(rng, from): (HostRng, &Point)| {
            let noise = Vec::from_iter(from.free.iter().map(|_| rng.normal()));
            let kind = KINDS[systematic_resample(&self.shares, 1, rng.uniform())[0]];
            let uniforms = || [(); DEGREES / 2].map(|()| rng.uniform());
            let (kind, point, log_ratio) = match &factors[kind as usize] {
                None => {
                    let free = walk.random_walk(&from.free, |_| self.scale, &noise);
                    (ProposalKind::Walk, space.point(free), 0.0)
                }
                Some((centre, factor, skews)) if kind == ProposalKind::IndependentFree => {
                    let (even, log_slope) = without_skew(skews, &from.free);
                    let (mut free, log_ratio) =
                        factor.independent(centre, &even, &noise, &uniforms());
                    (free.iter_mut().zip(*skews)).for_each(|(x, skew)| *x = skew.restore(*x));
                    let stretch = log_slope - without_skew(skews, &free).1;
                    (kind, space.point(free), log_ratio + stretch)
                }
                Some((centre, factor, _)) => {
                    let (values, log_ratio) =
                        factor.independent(centre, &from.values, &noise, &uniforms());
                    let point = space.point(space.unconstrain(&values));
                    let stretch =
                        (point.as_ref()).map_or(0.0, |to| from.log_jacobian - to.log_jacobian);
                    (kind, point, log_ratio + stretch)
                }
            };
            ProposedPoint {
                point,
                log_ratio,
                kind,
                rng,
            }
        };
        points.map(propose).collect()
    }

    /// The candidate's point if it is accepted, given the `gain` in log-likelihood there.
    pub fn decide(&mut self, from: &Point, candidate: ProposedPoint, gain: f64) -> Option<Point> {
        let mut score = Score {
            tries: 1.0,
            ..Score::default()
        };
        if let Some(to) = &candidate.point {
            let log_chance = gain + (to.log_prior - from.log_prior) + candidate.log_ratio;
            let jump = CovarianceFactor::from(&self.walk).whiten(&to.free, &from.free);
            score.accepted = exp(log_chance.clamp(-700.0, 0.0)).max(0.0);
            // A jump across the whole posterior is as good as any longer one.
            score.distance = score.accepted * squared_length(&jump).min(4.0 * jump.len() as f64);
        }
        self.scores[candidate.kind as usize].add(score);
        if candidate.kind == ProposalKind::Walk {
            self.recent.add(score);
        }
        candidate
            .point
            .filter(|_| candidate.rng.uniform() < score.accepted)
    }
}

impl Score {
    fn add(&mut self, other: Self) {
        self.tries += other.tries;
        self.accepted += other.accepted;
        self.distance += other.distance;
    }
}

/// Also gives the logarithm of the map's Jacobian. Without any skews it changes nothing.
pub(super) fn without_skew(skews: &[Skew], free: &[f64]) -> (Vec<f64>, f64) {
    let (mut even, mut log_jacobian) = (free.to_vec(), 0.0);
    for (x, skew) in even.iter_mut().zip(skews) {
        let log_slope;
        (*x, log_slope) = skew.remove(*x);
        log_jacobian += log_slope;
    }
    (even, log_jacobian)
}

/// Cholesky's, if there is one.
pub(super) fn factor(covariance: &Matrix) -> Option<Matrix> {
    let factor = covariance.cholesky();
    let is_sound = factor
        .diagonal()
        .all(|pivot| pivot > 0.0 && pivot.is_finite());
    is_sound.then_some(factor)
}
