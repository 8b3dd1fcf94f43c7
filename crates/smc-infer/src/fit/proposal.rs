//! The Metropolis-Hastings move of PMMH and SMC²: a random walk, or a leap to anywhere in a
//! Student t fitted to the posterior. Where that fits well, one leap does the work of many steps.
//! There is a t on each scale, since a ridge that is straight on one is curved on the other.

use serde::{Deserialize, Serialize};
use smc_core::Result;
use smc_core::math::{exp, ln, ln_1p};

use super::likelihood::Likelihood;
use super::unknowns::Point;
use crate::dice::{Dice, comb};

type Matrix = smc_model::derive::Matrix<f64>;

/// The degrees of freedom of the leap: an even number.
const DEGREES: usize = 6;
/// A kind that moves little in the bulk may still be the only way into a tail.
const LEAST_SHARE: f64 = 0.1;

/// A weighted mean and covariance.
pub(super) struct Scatter {
    pub mean: Matrix,
    pub covariance: Matrix,
}

impl Scatter {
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
enum Kind {
    Walk,
    FreeLeap,
    ValueLeap,
}

const KINDS: [Kind; 3] = [Kind::Walk, Kind::FreeLeap, Kind::ValueLeap];

/// A Student t's centre, and the Cholesky factor of its scale.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Leap {
    centre: Matrix,
    factor: Matrix,
}

impl Leap {
    /// Where it lands, and ln q(old) - ln q(new).
    fn from(&self, old: &[f64], noise: &Matrix, dice: &Dice) -> (Vec<f64>, f64) {
        let chi_square = -2.0 * (0..DEGREES / 2).map(|_| ln(dice.uniform())).sum::<f64>();
        let there = noise.map(|x| x * (DEGREES as f64 / chi_square).sqrt());
        let here = self
            .factor
            .solve_lower(&(&Matrix::vector(old) - &self.centre));
        let new = &self.centre + &(&self.factor * &there);
        (
            new.entries().to_vec(),
            log_student(&here) - log_student(&there),
        )
    }
}

/// One chain's or particle's proposal.
pub(super) struct Candidate {
    /// None where the model may not run.
    pub point: Option<Point>,
    /// ln q(old | new) - ln q(new | old)
    log_ratio: f64,
    kind: Kind,
    dice: Dice,
}

/// What one kind of proposal has achieved.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Score {
    tries: f64,
    accepted: f64,
    /// The sum of the squared distances moved.
    distance: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Proposal {
    /// The Cholesky factor of the walk's covariance, and what it is multiplied by.
    walk: Matrix,
    scale: f64,
    /// These three are by kind. A walk has no leap, and stands in for one that has not been fitted.
    leaps: [Option<Leap>; 3],
    shares: [f64; 3],
    scores: [Score; 3],
    /// Of the walk, since its scale last changed.
    recent: Score,
}

impl Proposal {
    pub fn new(prior_scales: &[f64]) -> Self {
        let size = prior_scales.len();
        Self {
            walk: Matrix::from_fn(size, size, |i, j| f64::from(i == j) * prior_scales[i]),
            scale: 0.25 * usual_scale(size),
            leaps: Default::default(),
            shares: [0.4, 0.3, 0.3],
            scores: Default::default(),
            recent: Score::default(),
        }
    }

    /// Follows the `weighted` points with the leaps, and their covariance or a `local` one with the
    /// walk. They are worth about `evidence` distinct points, and if those are few it changes little.
    pub fn fit<'a>(
        &mut self,
        weighted: impl Iterator<Item = (&'a Point, f64)> + Clone,
        local: Option<&Matrix>,
        evidence: f64,
    ) {
        let size = self.walk.rows();
        let free = Scatter::new(
            size,
            weighted
                .clone()
                .map(|(point, weight)| (&point.free[..], weight)),
        );
        let values = Scatter::new(
            size,
            weighted.map(|(point, weight)| (&point.values[..], weight)),
        );
        let present = self
            .walk
            .map(|x| x * self.scale / usual_scale(size))
            .transposed();
        let (present, ratio) = (present.cross(&present), (size + 2) as f64 / evidence);
        let share = (ratio * ratio * ratio).min(1.0);
        let shrunk = |covariance: &Matrix| {
            factor(&(&covariance.map(|x| x * (1.0 - share)) + &present.map(|x| x * share)))
        };
        if let Some(walk) = shrunk(local.unwrap_or(&free.covariance)) {
            (self.walk, self.scale) = (walk, usual_scale(size));
        }
        let leap = |centre, factor: Option<Matrix>| factor.map(|factor| Leap { centre, factor });
        let by_value = factor(&values.covariance).filter(|_| ratio < 0.25);
        self.leaps = [
            None,
            leap(free.mean, shrunk(&free.covariance)),
            leap(values.mean, by_value),
        ];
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
    ) -> Result<Vec<Candidate>> {
        let round = likelihood.next_round()?;
        let propose = |(member, from): (usize, &Point)| {
            let dice = round.dice(member);
            let noise = Matrix::from_fn(self.walk.rows(), 1, |_, _| dice.normal());
            let kind = KINDS[comb(&self.shares, 1, dice.uniform())[0]];
            let (kind, point, log_ratio) = match &self.leaps[kind as usize] {
                None => {
                    let to = &Matrix::vector(&from.free)
                        + &(&self.walk * &noise).map(|x| x * self.scale);
                    (Kind::Walk, likelihood.point(to.entries().to_vec()), 0.0)
                }
                Some(leap) if kind == Kind::FreeLeap => {
                    let (free, log_ratio) = leap.from(&from.free, &noise, &dice);
                    (kind, likelihood.point(free), log_ratio)
                }
                Some(leap) => {
                    let (values, log_ratio) = leap.from(&from.values, &noise, &dice);
                    let point = likelihood.point(likelihood.unknowns.unconstrain(&values));
                    let stretch = point
                        .as_ref()
                        .map_or(0.0, |to| from.log_jacobian - to.log_jacobian);
                    (kind, point, log_ratio + stretch)
                }
            };
            Candidate {
                point,
                log_ratio,
                kind,
                dice,
            }
        };
        Ok(points.enumerate().map(propose).collect())
    }

    /// The candidate's point if it is accepted, given the `gain` in log-likelihood there.
    pub fn decide(&mut self, from: &Point, candidate: Candidate, gain: f64) -> Option<Point> {
        let mut score = Score {
            tries: 1.0,
            ..Score::default()
        };
        if let Some(to) = &candidate.point {
            let log_chance = gain + (to.log_prior - from.log_prior) + candidate.log_ratio;
            let jump = self
                .walk
                .solve_lower(&(&Matrix::vector(&to.free) - &Matrix::vector(&from.free)));
            score.accepted = exp(log_chance.clamp(-700.0, 0.0)).max(0.0);
            // A jump across the whole posterior is as good as any longer one.
            score.distance = score.accepted * jump.dot(&jump).min(4.0 * jump.rows() as f64);
        }
        self.scores[candidate.kind as usize].add(score);
        if candidate.kind == Kind::Walk {
            self.recent.add(score);
        }
        candidate
            .point
            .filter(|_| candidate.dice.uniform() < score.accepted)
    }
}

impl Score {
    fn add(&mut self, other: Self) {
        self.tries += other.tries;
        self.accepted += other.accepted;
        self.distance += other.distance;
    }
}

/// Cholesky's, if there is one.
fn factor(covariance: &Matrix) -> Option<Matrix> {
    let factor = covariance.cholesky();
    let is_sound = factor
        .diagonal()
        .all(|pivot| pivot > 0.0 && pivot.is_finite());
    is_sound.then_some(factor)
}

/// The best for a normal target (Roberts, Gelman and Gilks, 1997).
fn usual_scale(size: usize) -> f64 {
    2.38 / (size as f64).sqrt()
}

/// Of the standard multivariate t, up to a constant.
fn log_student(x: &Matrix) -> f64 {
    -0.5 * (DEGREES + x.rows()) as f64 * ln_1p(x.dot(x) / DEGREES as f64)
}
