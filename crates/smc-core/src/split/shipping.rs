//! Carries parents to the shards that hold their children. Each goes once, however many it has there.
//!
//! A message's words are the first child, each parent's number of children, and each one's index if
//! ancestors are kept. Its numbers are one component of all the parents after another.

use std::iter::repeat_n;
use std::ops::Range;

use super::link::Message;
use super::member::SplitMember;
use super::partition::{Partition, overlap};
use crate::Result;
use crate::backend::{Column, Request, TILE};

/// Parents further apart than this are read separately.
const WIDEST_GAP: u32 = 4 * TILE as u32;

/// A parent, counted in its shard, and some of its children, counted in the filter.
pub(super) struct Brood {
    parent: u32,
    children: Range<u32>,
}

impl Brood {
    pub fn new(parent: usize, children: Range<usize>) -> Option<Self> {
        (!children.is_empty()).then_some(Self {
            parent: parent as u32,
            children: children.start as u32..children.end as u32,
        })
    }

    fn children(&self) -> Range<usize> {
        self.children.start as usize..self.children.end as usize
    }
}

/// The broods' children must follow each other without a gap.
pub(super) fn ship(
    from: &mut SplitMember,
    partition: &Partition,
    broods: &[Brood],
    messages: &mut Vec<Message>,
) -> Result<()> {
    let (request, origin) = (&partition.request, from.share.particles.start as u32);
    for to in partition.shares_of(from.share.filters.start) {
        let broods = &broods[broods.partition_point(|one| one.children().end <= to.particles.start)
            ..broods.partition_point(|one| one.children().start < to.particles.end)];
        let Some(first) = broods.first() else {
            continue;
        };
        let there = |brood: &Brood| overlap(&brood.children(), &to.particles);
        let mut words = vec![(there(first).start - to.particles.start) as u32];
        words.extend(broods.iter().map(|brood| there(brood).len() as u32));
        if request.ancestors {
            words.extend(broods.iter().map(|brood| origin + brood.parent));
        }
        let mut numbers = Vec::with_capacity(request.columns * broods.len());
        for column in (0..request.columns).map(Column::State) {
            for near in broods.chunk_by(|a, b| b.parent - a.parent <= WIDEST_GAP) {
                let (low, high) = (
                    near[0].parent as usize,
                    near[near.len() - 1].parent as usize,
                );
                let values = from.population.read(column, 0, low..high + 1)?;
                numbers.extend(near.iter().map(|brood| values[brood.parent as usize - low]));
            }
        }
        let member = to.member;
        messages.push(Message {
            member,
            words,
            numbers,
        });
    }
    Ok(())
}

pub(super) fn receive(
    member: &mut SplitMember,
    request: &Request,
    message: &Message,
) -> Result<()> {
    let (first, rest) = (message.words[0] as usize, &message.words[1..]);
    let (counts, parents) = rest.split_at(rest.len() / (1 + usize::from(request.ancestors)));
    for (column, values) in message.numbers.chunks(counts.len()).enumerate() {
        member
            .shard()?
            .receive(column, first, &repeated(values, counts))?;
    }
    if request.ancestors {
        member
            .received_ancestors
            .push((first, repeated(parents, counts)));
    }
    Ok(())
}

fn repeated<T: Copy>(values: &[T], counts: &[u32]) -> Vec<T> {
    let copies = |(&value, &count)| repeat_n(value, count as usize);
    values.iter().zip(counts).flat_map(copies).collect()
}
