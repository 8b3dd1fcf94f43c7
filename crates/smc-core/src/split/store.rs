//! The store of a split population: one on each member, in which it keeps its own filters' pages.

use std::ops::Range;

use super::link::Message;
use super::member::{SplitMember, Stores, member_store};
use super::partition::{Share, overlap};
use super::population::SplitPopulation;
use crate::backend::{Float, Pass, PassInputs, Population, Store, StoreShape};
use crate::graph::{Evaluator, Op, Program, Value, index_below};
use crate::{Precision, Result};

impl SplitPopulation {
    pub fn split_store(&self, shape: StoreShape) -> Result<Store> {
        let member_shape = |member: &SplitMember| match shape.is_positional {
            true => StoreShape {
                positions: member.share.particles.len() as u32,
                ..shape
            },
            false => shape,
        };
        // Each member reserves all the pages, but touches only the pages of its filters.
        let touched = |member: &SplitMember| {
            member_shape(member).bytes(self.info().precision)
                * member.share.filters.len().max(1) as u128
                / self.partition.request.filters as u128
        };
        let is_on_host = |member: &&SplitMember| member.population.backend().is_in_host_memory();
        let bytes = self.members.iter().filter(is_on_host).map(touched).sum();
        self.link.agree(self.link.check_host(bytes))?;
        let stores = (self.members.iter()).map(|one| one.population.new_store(member_shape(one)));
        Ok(Store::new(
            shape,
            Stores(self.link.agree(stores.collect())?),
        ))
    }

    /// Gives the rest of each filter's team what a pass has kept, at one row of a run.
    pub fn share_pages(
        &mut self,
        pass: &Pass,
        (inputs, steps, row): (&PassInputs, Range<u32>, usize),
    ) -> Result<()> {
        let filters = self.partition.request.filters;
        let (Some(program), Some(store)) = (pass.map_program(), inputs.store) else {
            return Ok(());
        };
        let is_needed = !store.shape().is_positional && filters < self.link.members();
        let Some(keep) = program.outputs().keep.as_ref().filter(|_| is_needed) else {
            return Ok(());
        };
        let (each, mut messages) = (inputs.rows_per_step(steps.len(), filters), Vec::new());
        for (from, filter) in self
            .local_shares()
            .map(|share| (share, share.filters.start))
        {
            let parameters = inputs.parameters.row(filter % inputs.parameters.nrows());
            let input = |op| match op {
                Op::Parameter(k) => parameters[k as usize],
                Op::Series(k) => inputs.series[[row * each + filter % each, k as usize]],
                _ => f64::from(steps.start + row as u32),
            };
            let page = match self.info().precision {
                Precision::F32 => evaluate::<f32>(program, keep.page, input),
                Precision::F64 => evaluate::<f64>(program, keep.page, input),
            };
            let Some(page) = index_below(page, store.shape().pages) else {
                continue;
            };
            for to in self
                .partition
                .team_of(filter)
                .filter(|&to| to != from.member)
            {
                let positions = from.particles.clone();
                messages.push(self.message(store, from, to, page, keep.fields.len(), positions)?);
            }
        }
        self.deliver(store, messages)
    }

    pub fn send_pages(&mut self, store: &Store, pages: &[usize]) -> Result<()> {
        let (partition, fields) = (&self.partition, store.shape().fields as usize);
        let (mut messages, mut sent) = (Vec::new(), std::collections::HashSet::new());
        for from in self.local_shares() {
            let is_held =
                |&(_, page): &(usize, &usize)| from.filters.contains(&(page % pages.len()));
            for (filter, &page) in pages.iter().enumerate().filter(is_held) {
                for to in partition
                    .shares_of(filter)
                    .iter()
                    .filter(|to| to.member != from.member)
                {
                    let positions = overlap(&from.particles, &to.particles);
                    if !positions.is_empty() && sent.insert((from.member, to.member, page)) {
                        messages
                            .push(self.message(store, from, to.member, page, fields, positions)?);
                    }
                }
            }
        }
        self.deliver(store, messages)
    }

    fn local_shares(&self) -> impl Iterator<Item = &Share> {
        let shares = self.members.iter().map(|member| &member.share);
        shares.filter(|share| !share.filters.is_empty())
    }

    /// A message with some of a page. Its words are the page, the first position and the number of positions.
    fn message(
        &self,
        store: &Store,
        from: &Share,
        member: usize,
        page: usize,
        fields: usize,
        positions: Range<usize>,
    ) -> Result<Message> {
        let (held, origin) = self.held_by(store, from.member)?;
        let mut numbers = Vec::new();
        for field in 0..fields {
            numbers.extend(held.read(
                page,
                field,
                positions.start - origin..positions.end - origin,
            )?);
        }
        Ok(Message {
            member,
            words: [page, positions.start, positions.len()]
                .map(|word| word as u32)
                .into(),
            numbers,
        })
    }

    fn deliver(&self, store: &Store, messages: Vec<Message>) -> Result<()> {
        for message in self.link.post(messages)? {
            let (held, origin) = self.held_by(store, message.member)?;
            let [page, first, length] = [0, 1, 2].map(|k| message.words[k] as usize);
            for (field, values) in message.numbers.chunks(length).enumerate() {
                held.write(page, field, first - origin, values)?;
            }
        }
        Ok(())
    }

    /// A member's own store, and the position of its first entries.
    fn held_by<'a>(&self, store: &'a Store, member: usize) -> Result<(&'a Store, usize)> {
        let index = member - self.link.first_local_member();
        let origin =
            usize::from(store.shape().is_positional) * self.members[index].share.particles.start;
        Ok((member_store(store, index)?, origin))
    }
}

fn evaluate<F: Float>(program: &Program, value: Value, input: impl Fn(Op) -> f64) -> f64 {
    let mut evaluator = Evaluator::<F>::new(program, [value]);
    evaluator.run(input);
    evaluator.get(value)
}
