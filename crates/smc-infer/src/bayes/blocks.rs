//! Which coordinates move together, and which correlations a move follows.

use std::collections::BTreeSet;

use smc_core::{Error, Result};
use smc_model::BayesModel;

use super::method::McmcMove;

/// In a larger block, a full covariance costs more than it gains, so only variances are used. The second is for a
/// sampler that takes as many particles as the covariance needs.
const LARGEST_CORRELATED: [usize; 2] = [100, 256];
/// Up to this dimension, any posterior that is far from normal is fitted by clusters, each with a full covariance.
pub(super) const LARGEST_CLUSTERED: usize = 24;
/// Groups follow their correlations with the coordinates that are in no group, if those are no more than this.
const MOST_SHARED: usize = 24;

pub(super) struct Blocks {
    pub dimension: usize,
    /// Each one's name and coordinates.
    pub moved: Vec<(String, Vec<usize>)>,
    /// For each coordinate, its block's index in `moved`.
    pub block_of: Vec<usize>,
    /// Sets with a full covariance. They are independent, given the coordinates that they share.
    pub correlated: Vec<Vec<usize>>,
    /// If this is not 0, every set starts with the first, which has so many coordinates.
    pub shared: usize,
}

impl Blocks {
    pub fn new(model: &BayesModel, mcmc: &McmcMove, is_attempt: bool) -> Result<Self> {
        let coordinates = model.coordinate_names();
        let mut rest = Vec::from_iter(0..coordinates.len());
        let (mut moved, mut last_name) = (Vec::new(), String::new());
        if let McmcMove::Blocks(blocks) = mcmc {
            for names in blocks.iter().filter(|names| !names.is_empty()) {
                let mut block = Vec::new();
                for name in names {
                    let is_named = |full: &str| {
                        full.strip_prefix(name.as_str())
                            .is_some_and(|end| end.is_empty() || end.starts_with('['))
                    };
                    if !coordinates.iter().any(|full| is_named(full)) {
                        return Err(Error::unknown("member of a block", name, &coordinates));
                    }
                    let before = block.len();
                    block.extend(rest.extract_if(.., |&mut k| is_named(coordinates[k])));
                    if block.len() == before {
                        return Err(Error::setting(
                            "blocks",
                            format!("`{name}` is listed twice"),
                        ));
                    }
                }
                moved.push((names.join(" "), block));
            }
            last_name = "the rest".to_owned();
        }
        moved.extend((!rest.is_empty()).then_some((last_name, rest)));
        let largest = LARGEST_CORRELATED[usize::from(is_attempt)];
        let groupings =
            match is_attempt && moved.len() == 1 && coordinates.len() > LARGEST_CLUSTERED {
                true => model.derive(|target| Ok(target.groupings()))?,
                false => Vec::new(),
            };
        let (correlated, shared) =
            by_groups(coordinates.len(), groupings, largest).unwrap_or_else(|| {
                (
                    moved
                        .iter()
                        .flat_map(|(_, block)| sets_of(block, largest))
                        .collect(),
                    0,
                )
            });
        let mut block_of = vec![0; coordinates.len()];
        for (index, (_, block)) in moved.iter().enumerate() {
            block.iter().for_each(|&k| block_of[k] = index);
        }
        Ok(Self {
            block_of,
            dimension: coordinates.len(),
            correlated,
            shared,
            moved,
        })
    }

    /// The most coordinates that move at once.
    pub fn largest(&self) -> usize {
        self.moved
            .iter()
            .map(|(_, block)| block.len())
            .max()
            .unwrap_or(0)
    }

    /// The most coordinates in a correlated set.
    pub fn largest_set(&self) -> usize {
        self.correlated.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// Each correlated set, and how many of its first coordinates belong to an earlier one.
    pub fn sets(&self) -> impl Iterator<Item = (&[usize], usize)> {
        self.correlated
            .iter()
            .enumerate()
            .map(|(place, set)| (&set[..], self.shared * place.min(1)))
    }

    /// The row and column of each entry of the covariance's factor: set by set, and row by row of
    /// the lower triangle.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize)> {
        self.sets().flat_map(|(set, shared)| {
            (shared..set.len()).flat_map(move |i| set[..=i].iter().map(move |&j| (set[i], j)))
        })
    }
}

fn sets_of(block: &[usize], largest: usize) -> impl Iterator<Item = Vec<usize>> {
    block
        .chunks(if block.len() > largest {
            1
        } else {
            block.len().max(1)
        })
        .map(<[usize]>::to_vec)
}

/// A set for each group, and how many coordinates the sets share. None if one set of all is better.
fn by_groups(
    dimension: usize,
    groupings: Vec<Vec<Vec<usize>>>,
    largest: usize,
) -> Option<(Vec<Vec<usize>>, usize)> {
    let (mut rest, mut groups) = (BTreeSet::from_iter(0..dimension), Vec::new());
    // The groups of two crossed factors are only roughly independent.
    for grouping in groupings
        .into_iter()
        .take(if dimension <= largest { 1 } else { usize::MAX })
    {
        if (groups.is_empty() || rest.len() > MOST_SHARED)
            && grouping.iter().flatten().all(|k| rest.contains(k))
        {
            grouping.iter().flatten().for_each(|k| _ = rest.remove(k));
            groups.extend(grouping);
        }
    }
    let rest = Vec::from_iter(rest);
    if groups.is_empty() || rest.len() > MOST_SHARED && dimension <= largest {
        return None;
    }
    let shared = if rest.len() <= MOST_SHARED {
        &rest[..]
    } else {
        &[]
    };
    let of_groups = groups
        .iter()
        .flat_map(|group| sets_of(group, largest))
        .map(|set| [shared, &set].concat());
    Some((
        sets_of(&rest, largest).chain(of_groups).collect(),
        shared.len(),
    ))
}
