//! The Metropolis-Hastings move of PMMH and SMC²: a random walk, or a leap to anywhere in a
//! Student t fitted to the posterior. Where that fits well, one leap does the work of many steps.

use smc_core::Result;
use smc_core::math::{exp, ln, ln_1p};

use super::likelihood::Likelihood;
use super::unknowns::Point;
use crate::dice::Dice;

type Matrix = smc_model::derive::Matrix<f64>;

/// The degrees of freedom of the leap: an even number.
const DEGREES: usize = 6;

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

/// One chain's or particle's proposal.
pub(super) struct Candidate {
    /// None where the model may not run.
    pub point: Option<Point>,
    /// ln q(old | new) - ln q(new | old)
    log_ratio: f64,
    is_leap: bool,
    dice: Dice,
}

/// What one kind of proposal has achieved.
#[derive(Clone, Copy, Default)]
struct Score {
    tries: f64,
    accepted: f64,
    /// The sum of the squared distances moved.
    distance: f64,
}

pub(super) struct Proposal {
    /// The Cholesky factor of the walk's covariance, and what it is multiplied by.
    walk: Matrix,
    scale: f64,
    /// The leap's centre and factor.
    leap: Option<(Matrix, Matrix)>,
    leap_share: f64,
    /// Of the walk and of the leap, since the last fit.
    scores: [Score; 2],
    /// Of the walk, since its scale last changed.
    recent: Score,
}

impl Proposal {
    pub fn new(prior_scales: &[f64]) -> Self {
        let size = prior_scales.len();
        Self {
            walk: Matrix::from_fn(size, size, |i, j| f64::from(i == j) * prior_scales[i]),
            scale: 0.25 * usual_scale(size),
            leap: None,
            leap_share: 0.5,
            scores: Default::default(),
            recent: Score::default(),
        }
    }

    /// Follows the `local` covariance with the walk, and the `whole` with the leap. They rest on about
    /// `evidence` distinct points, and are shrunk towards the present walk accordingly.
    pub fn fit(&mut self, local: &Matrix, whole: Scatter, evidence: f64) {
        let size = local.rows();
        let present = self
            .walk
            .map(|x| x * self.scale / usual_scale(size))
            .transposed();
        let (present, ratio) = (present.cross(&present), (size + 2) as f64 / evidence);
        let share = (ratio * ratio * ratio).min(1.0);
        let factor = |covariance: &Matrix| {
            let factor =
                (&covariance.map(|x| x * (1.0 - share)) + &present.map(|x| x * share)).cholesky();
            let is_sound = factor
                .diagonal()
                .all(|pivot| pivot > 0.0 && pivot.is_finite());
            is_sound.then_some(factor)
        };
        if let (Some(walk), Some(leap)) = (factor(local), factor(&whole.covariance)) {
            (self.walk, self.scale, self.leap) =
                (walk, usual_scale(size), Some((whole.mean, leap)));
        }
    }

    /// Shares the proposals between the kinds by how far each has lately moved.
    pub fn choose_shares(&mut self) {
        let [walk, leap] =
            std::mem::take(&mut self.scores).map(|score| score.distance / score.tries);
        let share = leap * leap / (leap * leap + walk * walk);
        if share.is_finite() {
            self.leap_share = share.clamp(0.1, 0.9);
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
            let (dice, from) = (round.dice(member), Matrix::vector(&from.free));
            let noise = Matrix::from_fn(from.rows(), 1, |_, _| dice.normal());
            let leap = self
                .leap
                .as_ref()
                .filter(|_| dice.uniform() < self.leap_share);
            let (to, log_ratio) = match leap {
                None => (&from + &(&self.walk * &noise).map(|x| x * self.scale), 0.0),
                Some((centre, factor)) => {
                    let chi_square =
                        -2.0 * (0..DEGREES / 2).map(|_| ln(dice.uniform())).sum::<f64>();
                    let there = noise.map(|x| x * (DEGREES as f64 / chi_square).sqrt());
                    let here = factor.solve_lower(&(&from - centre));
                    (
                        centre + &(factor * &there),
                        log_student(&here) - log_student(&there),
                    )
                }
            };
            Candidate {
                point: likelihood.point(to.entries().to_vec()),
                log_ratio,
                is_leap: leap.is_some(),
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
        self.scores[usize::from(candidate.is_leap)].add(score);
        if !candidate.is_leap {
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

/// The best for a normal target (Roberts, Gelman and Gilks, 1997).
fn usual_scale(size: usize) -> f64 {
    2.38 / (size as f64).sqrt()
}

/// Of the standard multivariate t, up to a constant.
fn log_student(x: &Matrix) -> f64 {
    -0.5 * (DEGREES + x.rows()) as f64 * ln_1p(x.dot(x) / DEGREES as f64)
}
