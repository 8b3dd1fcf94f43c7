//! Searches of an exact likelihood. Each goes by *legs*, which run BFGS afresh and then look across any
//! plateau, until a leg gains nothing.

use smc_core::Result;
use smc_engine::checkpoint::schema;
use smc_engine::{CheckpointReader, CheckpointWriter, stored_as};

use super::bfgs;
use super::searches::{Plan, SearchEnd, Searches};
use super::surface::{self, StartSpread};
use crate::fit::likelihood::Likelihood;
use crate::fit::maximum::SearchTrace;
use crate::fit::unknowns::Point;

/// A gain is nothing if it is below this, plus this share of the log-likelihood.
const NO_GAIN: [f64; 2] = [1e-8, 1e-12];
/// A logarithm or a logit is tried at this many even steps on each side of where searches start, and of
/// where this one is.
const RUNGS: i32 = 10;
const RUNG: f64 = 2.0;

struct Ascent {
    point: Point,
    height: f64,
    legs: usize,
    has_converged: bool,
    trace: SearchTrace,
}

stored_as!(Ascent => schema::fit::Ascent { point, height, legs, has_converged, trace });

pub(super) struct Optimiser {
    ascents: Vec<Ascent>,
    starts: StartSpread,
    plan: Plan,
}

impl Optimiser {
    pub fn new(likelihood: &mut Likelihood, starts: Vec<Point>, plan: Plan) -> Result<Self> {
        let heights = surface::heights(likelihood, &Vec::from_iter(&starts), 1)?;
        let ascent = |(point, height): (Point, surface::Height)| {
            let mut trace = SearchTrace::new(0, point.free.len());
            trace.push(&point.values, height.value);
            Ascent {
                height: height.value,
                legs: 0,
                has_converged: false,
                point,
                trace,
            }
        };
        Ok(Self {
            ascents: starts.into_iter().zip(heights).map(ascent).collect(),
            starts: StartSpread::of(likelihood)?,
            plan,
        })
    }

    pub fn resume(
        likelihood: &Likelihood,
        plan: Plan,
        file: &mut CheckpointReader,
    ) -> Result<Self> {
        Ok(Self {
            ascents: file.stored()?,
            starts: StartSpread::of(likelihood)?,
            plan,
        })
    }

    /// The searches end in order, so this is also the place of the one under way.
    fn finished(&self) -> usize {
        let most_legs = self.plan.passes * self.plan.rounds;
        (self.ascents).partition_point(|ascent| ascent.has_converged || ascent.legs >= most_legs)
    }
}

impl Ascent {
    fn leg(
        &mut self,
        likelihood: &mut Likelihood,
        starts: &StartSpread,
        held: Option<usize>,
    ) -> Result<()> {
        let before = self.height;
        let guesses = starts.scales.iter().copied().enumerate();
        let mut axes = Vec::from_iter(guesses.filter(|&(k, _)| Some(k) != held));
        if before.is_finite() && !axes.is_empty() {
            let origin = (&self.point.free[..], before);
            let widths = surface::widths(likelihood, origin, &axes, 1)?;
            (axes.iter_mut().zip(widths)).for_each(|(axis, width)| axis.1 = width);
            for (free, height) in bfgs::climb(likelihood, origin, &axes)? {
                self.go_to(likelihood, free, height);
            }
        }
        // Towards a bound the gradient vanishes, whether or not there is higher ground inside.
        let ladders = likelihood
            .unknowns
            .fitted
            .iter()
            .filter(|fitted| fitted.unknown.is_transformed());
        for axes in Vec::from_iter(ladders.map(|fitted| fitted.axes.clone())) {
            let ladder =
                |centre: f64| (-RUNGS..=RUNGS).map(move |rung| centre + RUNG * f64::from(rung));
            let rungs = |k: usize| {
                ladder(starts.medians[k])
                    .chain(ladder(self.point.free[k]))
                    .map(move |rung| (k, rung))
            };
            let moves = Vec::from_iter(axes.filter(|&k| Some(k) != held).flat_map(rungs));
            let origin = (
                &self.point.free[..],
                surface::Height::exactly(self.height.max(f64::MIN)),
            );
            let falls = surface::falls(likelihood, origin, &moves, 1)?;
            let (mut free, mut least) = (
                self.point.free.clone(),
                vec![-NO_GAIN[0]; self.point.free.len()],
            );
            for (&(k, rung), fall) in moves.iter().zip(falls) {
                if fall.value < least[k] {
                    (free[k], least[k]) = (rung, fall.value);
                }
            }
            let height = surface::probe(likelihood, [free.clone()], 1)?[0].value;
            if is_gain(self.height, height) {
                self.go_to(likelihood, free, height);
            }
        }
        (self.legs, self.has_converged) = (self.legs + 1, !is_gain(before, self.height));
        Ok(())
    }

    fn go_to(&mut self, likelihood: &mut Likelihood, free: Vec<f64>, height: f64) {
        self.point = (likelihood.point(free)).expect("the likelihood has been found there");
        self.height = height;
        self.trace.push(&self.point.values, height);
    }
}

fn is_gain(before: f64, after: f64) -> bool {
    after - before > NO_GAIN[0] + NO_GAIN[1] * after.abs()
}

impl Searches for Optimiser {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let next = self.finished();
        self.ascents[next].leg(likelihood, &self.starts, self.plan.held)
    }

    fn steps(&self) -> [usize; 2] {
        [self.finished(), self.ascents.len()]
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.stored(&self.ascents)
    }

    fn ends(&self) -> Vec<SearchEnd> {
        let end = |ascent: &Ascent| SearchEnd {
            point: ascent.point.clone(),
            step_sd: self.starts.scales.clone(),
            is_settled: vec![ascent.has_converged; ascent.point.free.len()],
            trace: ascent.trace.clone(),
        };
        self.ascents.iter().map(end).collect()
    }
}
