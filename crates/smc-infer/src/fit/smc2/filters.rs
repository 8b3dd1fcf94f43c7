//! SMC²'s inner filters, which stay on the backend.

use smc_core::ensemble::Copies;
use smc_core::{Particle, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{CheckpointReader, CheckpointWriter, ParticleSystem};

use super::particles::Estimate;
use crate::fit::likelihood::{Likelihood, Round, parameter_rows};
use crate::fit::unknowns::Point;
use crate::outcomes::{Outcomes, add_to_totals};

pub(super) struct InnerFilters {
    system: ParticleSystem,
    /// Whose streams the system is on.
    round: Round,
    /// A page for each filter as it was before the moves, then one for each accepted proposal.
    copies: Copies,
    /// Where each member's filter is, while the system runs proposals.
    pages: Vec<usize>,
    /// The system's totals so far.
    totals: Vec<f64>,
    /// Why a filter died at the last row, if one did.
    pub failure: Option<smc_core::Error>,
}

impl InnerFilters {
    /// Of the likelihood's present size.
    pub fn new(likelihood: &mut Likelihood, count: usize) -> Result<Self> {
        let system = likelihood.runner.new_system(count)?;
        Ok(Self {
            copies: Copies::new(
                &system.ensemble,
                2 * count,
                system.ensemble.request().columns,
            )?,
            system,
            round: Round {
                seed: likelihood.runner.seed,
                index: 0,
            },
            pages: Vec::new(),
            totals: Vec::new(),
            failure: None,
        })
    }

    /// Makes them ready for the first row, on fresh streams.
    pub fn restart<'a>(
        &mut self,
        likelihood: &mut Likelihood,
        points: impl Iterator<Item = &'a Point>,
    ) -> Result<()> {
        self.round = likelihood.next_round()?;
        self.totals = vec![0.0; self.system.filters()];
        self.set_parameters(points)?;
        self.rewind()
    }

    fn set_parameters<'a>(&mut self, points: impl Iterator<Item = &'a Point>) -> Result<()> {
        self.system.parameters =
            (self.system.step().inputs()).parameters_from(parameter_rows(points).view())?;
        Ok(())
    }

    fn rewind(&mut self) -> Result<()> {
        (self.system).restart(self.round.seed, self.round.streams(self.system.filters()))
    }

    /// Writes the members' filters. Between moves they are set aside and the system is idle, so they
    /// leave through it.
    pub fn save(&mut self, are_set_aside: bool, file: &mut CheckpointWriter) -> Result<()> {
        if are_set_aside {
            self.rewind()?;
            self.copies
                .load(&mut self.system.ensemble, self.pages.iter().copied())?;
            self.system.ensemble.totals()?;
        }
        file.item(&schema::fit::Filters {
            round: self.round.index,
            totals: self.totals.clone(),
        })?;
        file.population(&mut self.system.ensemble)
    }

    pub fn restore<'a>(
        &mut self,
        points: impl Iterator<Item = &'a Point>,
        are_set_aside: bool,
        file: &mut CheckpointReader,
    ) -> Result<()> {
        schema::fit::Filters {
            round: self.round.index,
            totals: self.totals,
        } = file.item()?;
        self.set_parameters(points)?;
        self.rewind()?;
        file.population(&mut self.system.ensemble)?;
        self.system.ensemble.finish_import_with(&self.totals)?;
        match are_set_aside {
            true => self.set_aside((0..self.system.filters()).collect()),
            false => Ok(()),
        }
    }

    /// Each filter's log-likelihood of these further rows. A filter that has died gives -inf.
    pub fn advance(
        &mut self,
        likelihood: &mut Likelihood,
        rows: std::ops::Range<usize>,
    ) -> Result<Vec<f64>> {
        self.system
            .queue_batch(&[likelihood.series[0].view()], rows, add_to_totals)?;
        let mut outcomes = Outcomes::of(&mut self.system.ensemble)?;
        for (total, before) in outcomes.totals.iter_mut().zip(&mut self.totals) {
            let before = std::mem::replace(before, total.log_normalizing_constant);
            total.log_normalizing_constant = match before.is_finite() {
                true => total.log_normalizing_constant - before,
                false => f64::NEG_INFINITY,
            };
        }
        let increments = likelihood.tally(&outcomes);
        self.failure = outcomes.failure;
        Ok(increments)
    }

    /// Runs fresh filters at these points, up to and including `row`.
    pub fn run<'a>(
        &mut self,
        likelihood: &mut Likelihood,
        points: impl Iterator<Item = &'a Point>,
        row: usize,
    ) -> Result<Vec<Estimate>> {
        self.restart(likelihood, points)?;
        let (earlier, latest) = (
            self.advance(likelihood, 0..row)?,
            self.advance(likelihood, row..row + 1)?,
        );
        Ok(earlier
            .into_iter()
            .zip(latest)
            .map(|(earlier, latest)| Estimate { earlier, latest })
            .collect())
    }

    /// Frees the system for proposals, and gives each member its parent's filter.
    pub fn set_aside(&mut self, parents: Vec<usize>) -> Result<()> {
        self.pages = parents;
        self.copies
            .save(&mut self.system.ensemble, (0..self.pages.len()).map(Some))
    }

    /// Gives the members that have moved the filters of their proposals.
    pub fn accept(&mut self, has_moved: &[bool]) -> Result<()> {
        let page = |(member, &has_moved): (usize, &bool)| {
            has_moved.then_some(self.system.filters() + member)
        };
        let pages = Vec::from_iter(has_moved.iter().enumerate().map(page));
        for (old, new) in self.pages.iter_mut().zip(&pages) {
            *old = new.unwrap_or(*old);
        }
        self.copies
            .save(&mut self.system.ensemble, pages.into_iter())
    }

    /// Puts the members' filters back in the system, on fresh streams so that copies part.
    pub fn resume<'a>(
        &mut self,
        likelihood: &mut Likelihood,
        points: impl Iterator<Item = &'a Point>,
    ) -> Result<()> {
        self.restart(likelihood, points)?;
        self.copies
            .load(&mut self.system.ensemble, self.pages.iter().copied())?;
        self.totals = self
            .system
            .ensemble
            .totals()?
            .iter()
            .map(|total| total.log_normalizing_constant)
            .collect();
        Ok(())
    }
}
