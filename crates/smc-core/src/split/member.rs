//! What one backend holds of a split population.

use std::ops::Range;

use super::partition::Share;
use crate::backend::{Entries, Population, Shard, Store};
use crate::{Error, Result};

/// One of this rank's members.
pub(super) struct SplitMember {
    /// It is empty if the member has nothing to hold. Its population is then a token, which can
    /// still make stores.
    pub share: Share,
    pub population: Box<dyn Population>,
    /// The parents of the children that it last received, each run with its first child.
    pub received_ancestors: Vec<(usize, Vec<u32>)>,
}

impl SplitMember {
    pub fn shard(&mut self) -> Result<&mut dyn Shard> {
        let shard = self.population.shard();
        shard.ok_or_else(|| Error::setting("backend", "it cannot hold a shard of a filter"))
    }
}

/// The members that hold something.
pub(super) fn busy(members: &mut [SplitMember]) -> impl Iterator<Item = &mut SplitMember> {
    (members.iter_mut()).filter(|member| !member.share.filters.is_empty())
}

/// A split population's store: one on each of this rank's members.
pub(super) struct Stores(pub Vec<Store>);

impl Entries for Stores {
    fn read(&self, _: Range<usize>) -> Result<Vec<f64>> {
        Err(Error::setting("store", "only its members hold entries"))
    }

    fn write(&self, _: usize, _: &[f64]) -> Result<()> {
        self.read(0..0).map(drop)
    }
}

/// The store of a member, which is counted among this rank's.
pub(super) fn member_store(store: &Store, member: usize) -> Result<&Store> {
    Ok(&store.numbers::<Stores>()?.0[member])
}
