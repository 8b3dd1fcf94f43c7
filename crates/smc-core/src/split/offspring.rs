//! Resamples filters that are cut into shards. Each shard finds which of its particles have children
//! in another shard, and sends those parents.

use std::ops::Range;

use super::link::Message;
use super::member::busy;
use super::partition::{overlap, overlap_within};
use super::points::{PointCounter, Words};
use super::population::SplitPopulation;
use super::shipping::{Brood, receive, ship};
use crate::backend::{Children, Resample, Shard, TILE};
use crate::placement::{CHILD, Span, residual_allowance, split_residual};
use crate::{Resampling, Result};

/// For each busy member whose filter resamples, the children that it must find parents for itself.
type Fed = Vec<Option<Range<usize>>>;

impl SplitPopulation {
    pub fn resample(&mut self, resample: Resample, step: u32, resamples: &[bool]) -> Result<Fed> {
        busy(&mut self.members).for_each(|member| member.received_ancestors.clear());
        if !resamples.contains(&true) {
            return Ok(Vec::new());
        }
        let mut messages = Vec::new();
        let fed = match resample.scheme.is_merged() {
            true => self.send_all(resample, step, resamples, &mut messages)?,
            false => self.send_strays(resample.scheme, step, resamples, &mut messages)?,
        };
        let request = self.partition.request;
        for message in self.link.post(messages)? {
            receive(self.member(message.member), &request, &message)?;
        }
        Ok(fed)
    }

    /// With a point in each stratum, a shard's children mostly have their parents in it, and its pass
    /// finds those parents.
    fn send_strays(
        &mut self,
        scheme: Resampling,
        step: u32,
        resamples: &[bool],
        messages: &mut Vec<Message>,
    ) -> Result<Fed> {
        let (partition, mut all_fed) = (&self.partition, Vec::new());
        for member in busy(&mut self.members) {
            let (filter, particles) = (member.share.filters.start, member.share.particles.clone());
            if !resamples[filter] {
                all_fed.push(None);
                continue;
            }
            let (whole, branches) = (&self.sharded[filter], partition.branches_of(&member.share));
            let (words, count) = (Words::new(whole.key, step), partition.request.particles);
            let mut points = PointCounter::in_strata(words, count, scheme.is_stratified());
            let starts = &whole.starts[branches.start..=branches.end];
            let fed = points.before(starts[0])..points.before(starts[branches.len()]);
            for strays in [
                overlap(&fed, &(0..particles.start)),
                overlap(&fed, &(particles.end..count)),
            ] {
                if !strays.is_empty() {
                    let tiles = tiles_near(
                        &strays,
                        starts,
                        partition.branch.unwrap_or(TILE),
                        particles.len(),
                    );
                    let broods =
                        broods_among(member.shard()?, particles.len(), tiles, &mut points, strays)?;
                    ship(member, partition, &broods, messages)?;
                }
            }
            all_fed.push(Some(overlap_within(&fed, &particles)));
        }
        Ok(all_fed)
    }

    /// The first children are the whole copies, if the scheme sets any aside, and the others are
    /// points among the lengths left over. So any child may come from afar, and all are sent.
    fn send_all(
        &mut self,
        Resample {
            scheme, children, ..
        }: Resample,
        step: u32,
        resamples: &[bool],
        messages: &mut Vec<Message>,
    ) -> Result<Fed> {
        let (partition, count) = (&self.partition, self.partition.request.particles);
        let allowance = residual_allowance(count);
        let split = |length: u64| match scheme.is_residual() {
            true => split_residual(length, allowance),
            false => (0, length),
        };
        let (mut all_lengths, mut local_totals) = (Vec::new(), Vec::new());
        for member in busy(&mut self.members) {
            let (mut lengths, particles) = (Vec::new(), member.share.particles.len());
            if resamples[member.share.filters.start] {
                let spans = member.shard()?.spans(0..particles.div_ceil(TILE))?;
                for_each_parent(member.shard()?, particles, 0, &spans, |_, line| {
                    lengths.push(line.end - line.start)
                })?;
            }
            let pieces = lengths.iter().map(|&length| split(length));
            local_totals.push(pieces.fold([0; 2], |sum, more| [sum[0] + more.0, sum[1] + more.1]));
            all_lengths.push(lengths);
        }
        let totals = self.link.gather(&local_totals)?;
        // The copies and the length left over in the shards of a filter before some particle.
        let before = |filter: usize, particle: usize| {
            let earlier = partition.shares.iter().zip(&totals).filter(|(share, _)| {
                share.filters.start == filter && share.particles.start < particle
            });
            earlier.fold((0, 0), |sum, (_, more)| {
                (sum.0 + more[0] as usize, sum.1 + more[1])
            })
        };
        let pinned = usize::from(children == Children::Pinned);
        let is_spaced = !scheme.is_stratified() && children != Children::OfOneParent;
        let drawn = |filter: usize| match resamples[filter] && is_spaced {
            true => 0..count - pinned - before(filter, count).0,
            false => 0..0,
        };
        let words = |filter: usize| Words::new(self.sharded[filter].key, step);
        let local_spacings = Vec::from_iter(busy(&mut self.members).map(|member| {
            let filter = member.share.filters.start;
            words(filter).sum_of_spacings(overlap(&member.share.particles, &drawn(filter)))
        }));
        let spacings = self.link.gather(&local_spacings)?;

        let mut all_fed = Vec::new();
        for (member, lengths) in busy(&mut self.members).zip(all_lengths) {
            let filter = member.share.filters.start;
            let (whole_copies, sorted) = (pinned + before(filter, count).0, drawn(filter));
            let mut points = if children == Children::OfOneParent {
                PointCounter::coincident(words(filter), count)
            } else if sorted.is_empty() {
                PointCounter::in_strata(words(filter), count - whole_copies, true)
            } else {
                let shards = partition.shares.iter().zip(&spacings);
                let stretches = (shards.filter(|(share, _)| share.filters.start == filter))
                    .map(|(share, &sum)| (overlap(&share.particles, &sorted).len(), sum));
                PointCounter::sorted(words(filter), stretches, sorted.len() + pinned)
            };
            let (mut copied, mut position) = before(filter, member.share.particles.start);
            let mut child = whole_copies + points.before(position);
            let (mut copies, mut draws) = (Vec::new(), Vec::new());
            if resamples[filter] && member.share.particles.start == 0 {
                copies.extend(Brood::new(0, 0..pinned));
            }
            for (parent, length) in lengths.into_iter().enumerate() {
                let (whole, rest) = split(length);
                position += rest;
                let (end, last) = (
                    copied + whole as usize,
                    whole_copies + points.before(position),
                );
                copies.extend(Brood::new(parent, copied..end));
                draws.extend(Brood::new(parent, child..last));
                (copied, child) = (end, last);
            }
            ship(member, partition, &copies, messages)?;
            ship(member, partition, &draws, messages)?;
            all_fed.push(resamples[filter].then_some(0..0));
        }
        Ok(all_fed)
    }
}

/// The tiles of a shard's branches that reach into the strata of some children.
fn tiles_near(
    children: &Range<usize>,
    starts: &[u64],
    branch: usize,
    particles: usize,
) -> Range<usize> {
    let first = starts[1..].partition_point(|&end| end <= children.start as u64 * CHILD);
    let end = starts.partition_point(|&start| start < children.end as u64 * CHILD);
    first * branch / TILE..particles.min(end * branch).div_ceil(TILE)
}

/// The parents of some children, which are all in these tiles of a shard.
fn broods_among(
    shard: &mut dyn Shard,
    particles: usize,
    tiles: Range<usize>,
    points: &mut PointCounter,
    children: Range<usize>,
) -> Result<Vec<Brood>> {
    let (spans, mut broods) = (shard.spans(tiles.clone())?, Vec::new());
    let mut among = |line: Range<u64>| {
        overlap(
            &(points.before(line.start)..points.before(line.end)),
            &children,
        )
    };
    let end = |index: usize| {
        (spans.get(index + 1)).map_or(children.end as u64 * CHILD, |next| next.position(0))
    };
    let has_any = |&index: &usize| !among(spans[index].position(0)..end(index)).is_empty();
    let fertile = Vec::from_iter((0..spans.len()).filter(has_any));
    for run in fertile.chunk_by(|a, b| a + 1 == *b) {
        let (first, spans) = (tiles.start + run[0], &spans[run[0]..][..run.len()]);
        for_each_parent(shard, particles, first, spans, |parent, line| {
            broods.extend(Brood::new(parent, among(line)))
        })?;
    }
    Ok(broods)
}

/// Gives `visit` each particle of the tiles from `first`, and its stretch of the line.
fn for_each_parent(
    shard: &mut dyn Shard,
    particles: usize,
    first: usize,
    spans: &[Span],
    mut visit: impl FnMut(usize, Range<u64>),
) -> Result<()> {
    let cumulative = shard.cumulative(first * TILE..particles.min((first + spans.len()) * TILE))?;
    for (tile, (span, sums)) in (first..).zip(spans.iter().zip(cumulative.chunks(TILE))) {
        let mut start = span.position(0);
        for (parent, &sum) in (tile * TILE..).zip(sums) {
            let end = span.position(sum);
            visit(parent, start..end);
            start = end;
        }
    }
    Ok(())
}
