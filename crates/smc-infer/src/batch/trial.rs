//! Settles by a trial whether the twisted filter or its rival runs. The structure cannot tell whether one
//! quadratic covers the path.

use ndarray::Axis;
use smc_core::Result;
use smc_engine::summary::replicates::{log_mean, spread, standard_error};

use super::cases::Cases;
use super::runner::Runner;
use crate::filter::FilterMethod;
use crate::twist::Shape;

const CASES: usize = 4;
const REPLICATES: usize = 16;
const PARTICLES: usize = 512;
/// Far from those that count from 0.
const FIRST_STREAM: u64 = 1 << 63;
/// A filter is noisy if it needs more particles than this for a variance of 1.
const NOISY: usize = 64;
/// A likelihood is lost if its logarithm falls short by this much and this many standard errors.
const LOSS: [f64; 2] = [0.1, 4.0];
/// A chain may choose N up to this.
pub(crate) const MOST_PARTICLES: usize = 1 << 16;

struct Showing {
    /// For each case, the log-likelihood and its standard error.
    estimates: Vec<[f64; 2]>,
    /// N × the variance of the log-likelihood, at a typical case.
    noise: f64,
}

/// The variance of some filters' log-likelihoods.
pub(crate) fn variance(estimates: &[f64]) -> f64 {
    // A filter that sometimes collapses is noisy, however well the others agree.
    let living = estimates.iter().filter(|value| value.is_finite()).count();
    let losses = estimates.len() as f64 / living as f64 - 1.0;
    spread(estimates).map_or(f64::INFINITY, |sd| sd * sd + losses)
}

impl Runner {
    /// Tries both filters at a few of the cases, if the choice is in doubt, and goes on with the better.
    /// If a chain `chooses_particles`, each is judged at its best N.
    pub fn reconsider(&mut self, cases: Cases, chooses_particles: bool) -> Result<()> {
        let count = cases.parameters.nrows();
        if !self.has_rival() || count == 0 {
            return Ok(());
        }
        let chosen = Vec::from_iter((0..count).step_by(count.div_ceil(CASES)));
        let twists = self.current.twists().or(self.rival_twists());
        let shapes = twists.into_iter().flat_map(|twists| {
            let shape =
                |&case: &usize| twists.shape(cases.of(case), &cases.parameters.row(case).to_vec());
            chosen.iter().map(shape)
        });
        let (shape, is_twisted) = (shapes.max(), self.method() == FilterMethod::Twisted);
        if shape == Some(Shape::SeveralPeaks) {
            if is_twisted && self.take_rival() {
                self.current.reason = Shape::REFUSAL.to_owned();
            }
            return Ok(());
        }
        let is_trusted = !is_twisted || shape == Some(Shape::LogConcave);
        if is_trusted && self.show(cases, &chosen, NOISY)?.noise <= NOISY as f64 {
            return Ok(());
        }
        let ours = self.show(cases, &chosen, PARTICLES)?;
        let cost = |runner: &Self, showing: &Showing| {
            let (estimator, particles) = (&runner.current, runner.particles());
            match chooses_particles {
                true => {
                    let best = estimator.cheapest(particles, [1, MOST_PARTICLES], showing.noise);
                    estimator.log_draw_cost(best, showing.noise)
                }
                false => estimator.row_cost(particles) * showing.noise,
            }
        };
        let (first, our_cost) = (self.method(), cost(self, &ours));
        if !self.take_rival() {
            return Ok(());
        }
        let theirs = self.show(cases, &chosen, PARTICLES)?;
        let reason = if first == FilterMethod::Twisted && ours.falls_short_of(&theirs) {
            "in a trial the twisted filter gave a lower likelihood, so it misses a mode".to_owned()
        } else if cost(self, &theirs) < our_cost
            && !(self.method() == FilterMethod::Twisted && theirs.falls_short_of(&ours))
        {
            format!("in a trial it cost less than the {first} filter for the same variance")
        } else {
            self.take_rival();
            return Ok(());
        };
        self.current.reason = reason;
        Ok(())
    }

    fn show(&mut self, cases: Cases, chosen: &[usize], particles: usize) -> Result<Showing> {
        let repeated = Vec::from_iter(chosen.iter().flat_map(|&case| [case; REPLICATES]));
        let series = repeated.iter().map(|&case| cases.of(case));
        let series = Vec::from_iter(series.take(if cases.series.len() == 1 {
            1
        } else {
            usize::MAX
        }));
        let present = self.particles();
        self.set_particles(particles);
        let outcomes = self.run(Cases {
            series: &series,
            parameters: cases.parameters.select(Axis(0), &repeated).view(),
            streams: &Vec::from_iter((FIRST_STREAM..).take(repeated.len())),
        });
        self.set_particles(present);
        let totals = outcomes?.totals.into_iter();
        let all = Vec::from_iter(
            totals.map(|total| total.log_normalizing_constant.max(f64::NEG_INFINITY)),
        );
        let mut variances = Vec::from_iter(all.chunks(REPLICATES).map(variance));
        variances.sort_by(f64::total_cmp);
        let estimate = |each: &[f64]| {
            [
                log_mean(each),
                standard_error(each)
                    .filter(|se| se.is_finite())
                    .unwrap_or(1.0),
            ]
        };
        Ok(Showing {
            estimates: all.chunks(REPLICATES).map(estimate).collect(),
            noise: particles as f64 * variances[variances.len() / 2],
        })
    }
}

impl Showing {
    fn falls_short_of(&self, other: &Self) -> bool {
        let mut pairs = self.estimates.iter().zip(&other.estimates);
        pairs.any(|([ours, a], [theirs, b])| {
            theirs - ours > LOSS[0] + LOSS[1] * (a * a + b * b).sqrt()
        })
    }
}
