//! An exchange among filters that lie with different members. It passes through the host.

use super::member::busy;
use super::population::SplitPopulation;
use crate::backend::{Column, Exchange, Float, Pass, Population};
use crate::{Precision, Result};

impl SplitPopulation {
    /// The pass's exchange, unless each member holds whole groups and can make its own.
    pub fn crossing<'a>(&self, pass: &'a Pass) -> Option<&'a Exchange> {
        pass.exchange.as_ref().filter(|exchange| {
            let mut starts = self
                .partition
                .shares
                .iter()
                .map(|share| share.filters.start);
            self.partition.branch.is_some()
                || !starts.all(|start| start.is_multiple_of(exchange.coupling.units()))
        })
    }

    pub fn exchange_across(&mut self, pass: &Pass) -> Result<()> {
        match (self.crossing(pass), self.info().precision) {
            (None, _) => Ok(()),
            (Some(exchange), Precision::F32) => self.exchange_in::<f32>(exchange),
            (Some(exchange), Precision::F64) => self.exchange_in::<f64>(exchange),
        }
    }

    fn exchange_in<F: Float>(&mut self, exchange: &Exchange) -> Result<()> {
        let (filters, particles) = (
            self.partition.request.filters,
            self.partition.request.particles,
        );
        for column in exchange.columns.clone() {
            let all = self.read_all(Column::Scratch(column), [filters, particles])?;
            let all = Vec::from_iter(all.into_iter().map(F::constant));
            for member in busy(&mut self.members) {
                let held = member.share.particles.clone();
                let mut sums = vec![F::default(); held.len()];
                for (place, filter) in member.share.filters.clone().enumerate() {
                    exchange.sum(filter, &mut sums, |source| {
                        &all[source * particles..][held.clone()]
                    });
                    let wide = Vec::from_iter(sums.iter().map(|&sum| sum.into()));
                    (member.population).write(
                        Column::Scratch(column + exchange.columns.len()),
                        place,
                        0,
                        &wide,
                    )?;
                }
            }
        }
        Ok(())
    }
}
