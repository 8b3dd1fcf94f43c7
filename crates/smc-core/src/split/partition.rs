//! Which member holds which particles.

use std::ops::Range;

use crate::backend::{Request, ShardRange, TILE};
use crate::{Backend, Resampling};

const BLOCK: usize = TILE * TILE;
/// Sending and combining a tile's sums costs each rank about as much as moving this many particles.
const TILE_COST: usize = 16;
/// What the host holds for each particle of a shard while it finds and sends every child's parent.
const SHIPPING_BYTES: usize = 32;
const SHIPPING_BYTES_A_COLUMN: usize = 8;

/// What one member holds.
#[derive(Clone, Debug)]
pub(super) struct Share {
    /// The member's index, counted over all ranks.
    pub member: usize,
    pub filters: Range<usize>,
    pub particles: Range<usize>,
}

/// A filter's members depend on the numbers of filters and members alone, so that populations of
/// different sizes can share a store.
pub(super) struct Partition {
    /// The shares, in order of filter and particle. A member with nothing to hold has none.
    pub shares: Vec<Share>,
    /// The particles in a branch, if filters are cut into shards.
    pub branch: Option<usize>,
    pub request: Request,
    members: usize,
}

impl Partition {
    pub fn new(request: &Request, members: usize) -> Self {
        let (filters, particles) = (request.filters, request.particles);
        let is_cut = filters < members && request.tiles() > 1;
        let mut partition = Self {
            shares: Vec::new(),
            branch: is_cut.then(|| branch_size(particles, members.div_ceil(filters))),
            request: *request,
            members,
        };
        if filters >= members {
            partition.shares.extend((0..members).map(|member| Share {
                member,
                filters: nth_of(member, members, filters),
                particles: 0..particles,
            }));
            return partition;
        }
        let size = partition.branch.unwrap_or(TILE);
        for filter in 0..filters {
            let (team, branches) = (nth_of(filter, filters, members), particles.div_ceil(size));
            let shards = team.len().min(branches);
            partition
                .shares
                .extend(team.zip(0..shards).map(|(member, shard)| {
                    let held = nth_of(shard, shards, branches);
                    Share {
                        member,
                        filters: filter..filter + 1,
                        particles: held.start * size..particles.min(held.end * size),
                    }
                }));
        }
        partition
    }

    pub fn share_of(&self, member: usize) -> Option<&Share> {
        self.shares.iter().find(|share| share.member == member)
    }

    /// The shares that hold some of a filter.
    pub fn shares_of(&self, filter: usize) -> &[Share] {
        let shares = &self.shares;
        &shares[shares.partition_point(|share| share.filters.end <= filter)
            ..shares.partition_point(|share| share.filters.start <= filter)]
    }

    /// The members that hold some of a filter in any population with this many filters.
    pub fn team_of(&self, filter: usize) -> Range<usize> {
        if self.request.filters < self.members {
            return nth_of(filter, self.request.filters, self.members);
        }
        let member = self.shares_of(filter)[0].member;
        member..member + 1
    }

    /// A shard's branches, among those of its filter.
    pub fn branches_of(&self, share: &Share) -> Range<usize> {
        let size = self.branch.unwrap_or(TILE);
        share.particles.start / size..share.particles.end.div_ceil(size)
    }

    pub fn request_for(&self, share: &Share) -> Request {
        Request {
            filters: share.filters.len(),
            particles: share.particles.len(),
            scheme: self.member_scheme(self.request.scheme),
            shard: self.branch.map(|size| ShardRange {
                origin: share.particles.start,
                is_by_blocks: size == BLOCK,
            }),
            ..self.request
        }
    }

    /// What a share on this backend takes of the host's memory.
    pub fn host_bytes(&self, share: &Share, backend: &dyn Backend) -> u128 {
        let request = self.request_for(share);
        let arrays = u128::from(backend.is_in_host_memory()) * request.bytes(backend.precision());
        let is_shipped = request.scheme != self.request.scheme;
        let each =
            usize::from(is_shipped) * (SHIPPING_BYTES + SHIPPING_BYTES_A_COLUMN * request.columns);
        arrays + each as u128 * request.particles as u128
    }

    /// Under a merged scheme a shard receives all its children, so it places none.
    pub fn member_scheme(&self, scheme: Resampling) -> Resampling {
        match self.branch {
            Some(_) if scheme.is_merged() => Resampling::Systematic,
            _ => scheme,
        }
    }
}

/// Blocks leave far fewer sums to exchange, but may not divide evenly.
fn branch_size(particles: usize, shards: usize) -> usize {
    let largest_shard = |size: usize| particles.div_ceil(size).div_ceil(shards) * size;
    let by_tiles = largest_shard(TILE) + particles.div_ceil(TILE) * TILE_COST;
    match particles > BLOCK && largest_shard(BLOCK) <= by_tiles + by_tiles / 8 {
        true => BLOCK,
        false => TILE,
    }
}

/// One of `count` nearly equal stretches of `0..length`.
fn nth_of(index: usize, count: usize, length: usize) -> Range<usize> {
    index * length / count..(index + 1) * length / count
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.clamp(b.start, b.end);
    start..a.end.clamp(start, b.end)
}

/// The overlap of two ranges, counted from the start of `b`.
pub(super) fn overlap_within(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let both = overlap(a, b);
    both.start - b.start..both.end - b.start
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_particle_has_one_holder_in_its_team(
            filters in 1..40usize,
            particles in 1..=1usize << 30,
            shrink in 0..30,
            members in 1..40usize,
        ) {
            let particles = usize::max(particles >> shrink, 1);
            let partition = Partition::new(&Request::new(filters, particles, 1), members);
            prop_assert!(partition.shares.is_sorted_by(|a, b| a.member < b.member));
            for filter in 0..filters {
                let mut next = 0;
                for share in partition.shares_of(filter) {
                    prop_assert!(partition.team_of(filter).contains(&share.member));
                    prop_assert!(share.particles.start == next && next < share.particles.end);
                    prop_assert!(next.is_multiple_of(partition.branch.unwrap_or(TILE)));
                    next = share.particles.end;
                }
                prop_assert_eq!(next, particles);
            }
        }
    }

    #[test]
    fn a_block_for_each_member_leaves_one_sum_for_each() {
        let partition = Partition::new(&Request::new(1, 1000 * BLOCK, 1), 1000);
        let branches = partition
            .shares
            .iter()
            .map(|share| partition.branches_of(share).len());
        assert_eq!(Vec::from_iter(branches), [1; 1000]);
    }
}
