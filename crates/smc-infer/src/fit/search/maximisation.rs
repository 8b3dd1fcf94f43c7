//! A fit by maximum likelihood: by the optimiser where the likelihood is exact, and otherwise by IF2.

use smc_core::Result;
use smc_engine::{CheckpointReader, CheckpointWriter};

use super::if2::If2;
use super::optimiser::Optimiser;
use super::searches::{Plan, Searches};
use super::surface::Effort;
use super::verdict::verdict;
use crate::fit::builder::Fitter;
use crate::fit::likelihood::Likelihood;
use crate::fit::result::Fit;
use crate::fit::state::FitState;
use crate::fit::unknowns::Point;

/// A search from each of the `starts`.
pub(in crate::fit) fn begin(
    fitter: &Fitter,
    likelihood: &mut Likelihood,
    starts: Vec<Point>,
    step_sd: Option<&[f64]>,
    plan: Plan,
) -> Result<Box<dyn Searches>> {
    Ok(match likelihood.runner.is_exact() {
        true => Box::new(Optimiser::new(likelihood, starts, plan)?),
        false => Box::new(If2::new(fitter, likelihood, starts, step_sd, plan)?),
    })
}

/// The searches that the settings ask for, from scattered starts.
pub(in crate::fit) fn first_searches(
    fitter: &Fitter,
    likelihood: &mut Likelihood,
) -> Result<Box<dyn Searches>> {
    let (plan, count) = (Plan::of(&fitter.settings), fitter.settings.member_count());
    let starts = likelihood.starts_among(count, Effort::after(plan.passes, count).rough)?;
    let starts = starts.into_iter().map(|start| start.point).collect();
    begin(fitter, likelihood, starts, None, plan)
}

pub(in crate::fit) fn resume(
    fitter: &Fitter,
    likelihood: &mut Likelihood,
    plan: Plan,
    file: &mut CheckpointReader,
) -> Result<Box<dyn Searches>> {
    Ok(match likelihood.runner.is_exact() {
        true => Box::new(Optimiser::resume(likelihood, plan, file)?),
        false => Box::new(If2::resume(fitter, likelihood, plan, file)?),
    })
}

pub(in crate::fit) struct Maximisation(Box<dyn Searches>);

impl Maximisation {
    pub fn new(fitter: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        first_searches(fitter, likelihood).map(Self)
    }

    pub fn resume(
        fitter: &Fitter,
        likelihood: &mut Likelihood,
        file: &mut CheckpointReader,
    ) -> Result<Self> {
        resume(fitter, likelihood, Plan::of(&fitter.settings), file).map(Self)
    }
}

impl FitState for Maximisation {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        self.0.advance(likelihood)
    }

    fn steps(&self) -> [usize; 2] {
        self.0.steps()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        self.0.save(file)
    }

    fn finish(self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit> {
        let ([passes, _], ends) = (self.0.steps(), self.0.ends());
        // The searches' particles make room for the filters that judge them.
        drop(self);
        verdict(likelihood, &ends, Effort::after(passes, ends.len()))
    }
}
