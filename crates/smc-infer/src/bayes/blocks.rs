//! Which coordinates move together, and which correlations a move follows.

use smc_core::{Error, Result};
use smc_model::BayesModel;

use super::method::McmcMove;

/// In a larger block, a full covariance costs more than it gains, so only variances are used.
const LARGEST_CORRELATED: usize = 100;

pub(super) struct Blocks {
    pub dimension: usize,
    /// Each one's name and coordinates.
    pub moved: Vec<(String, Vec<usize>)>,
    /// For each coordinate, its block's index in `moved`.
    pub block_of: Vec<usize>,
    /// A partition into sets with a full covariance.
    pub correlated: Vec<Vec<usize>>,
}

impl Blocks {
    pub fn new(model: &BayesModel, mcmc: &McmcMove) -> Result<Self> {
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
        let sets = moved.iter().flat_map(|(_, block)| {
            block.chunks(if block.len() > LARGEST_CORRELATED {
                1
            } else {
                block.len()
            })
        });
        let mut block_of = vec![0; coordinates.len()];
        for (index, (_, block)) in moved.iter().enumerate() {
            block.iter().for_each(|&k| block_of[k] = index);
        }
        Ok(Self {
            block_of,
            dimension: coordinates.len(),
            correlated: sets.map(<[usize]>::to_vec).collect(),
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

    /// The row and column of each entry of the covariance's factor: set by set, and row by row of
    /// the lower triangle.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize)> {
        self.correlated.iter().flat_map(|set| {
            (0..set.len()).flat_map(move |i| set[..=i].iter().map(move |&j| (set[i], j)))
        })
    }
}
