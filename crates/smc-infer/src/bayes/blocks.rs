//! Which coordinates move together, and which correlations a move follows.

use smc_core::{Error, Result};
use smc_model::{BayesModel, Real, dot};

use super::McmcMove;

/// In a larger block, a full covariance costs more than it gains, so only variances are used.
const LARGEST_CORRELATED: usize = 100;

pub(super) struct Blocks {
    pub dimension: usize,
    /// Each one's name and coordinates.
    pub moved: Vec<(String, Vec<usize>)>,
    /// A partition into sets with a full covariance.
    pub correlated: Vec<Vec<usize>>,
}

impl Blocks {
    pub fn new(model: &BayesModel, mcmc: &McmcMove) -> Result<Self> {
        let coordinates = model.coordinate_names();
        let mut rest = Vec::from_iter(0..coordinates.len());
        let (mut moved, mut last_name) = (Vec::new(), mcmc.to_string());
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
        Ok(Self {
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

/// The particles' mean m and the factor L of their covariance, as a program sees them.
pub(super) struct Frame {
    pub mean: Vec<Real>,
    /// The row, column and value of each entry of L. A row ends with its diagonal.
    factor: Vec<(usize, usize, Real)>,
}

impl Frame {
    pub fn new(blocks: &Blocks, parameter: impl Fn(usize) -> Real) -> Self {
        let entries = blocks.entries().zip(blocks.dimension..);
        Self {
            mean: (0..blocks.dimension).map(&parameter).collect(),
            factor: entries.map(|((i, j), k)| (i, j, parameter(k))).collect(),
        }
    }

    /// L z
    pub fn colour(&self, z: &[Real]) -> Vec<Real> {
        Self::product(self.factor.iter().copied(), z)
    }

    /// L' g
    pub fn colour_gradient(&self, g: &[Real]) -> Vec<Real> {
        Self::product(self.factor.iter().map(|&(i, j, entry)| (j, i, entry)), g)
    }

    /// The z for which x = m + L z.
    pub fn whiten(&self, x: &[Real]) -> Vec<Real> {
        let mut z = Vec::from_iter(x.iter().zip(&self.mean).map(|(x, mean)| x - mean));
        for &(i, j, entry) in &self.factor {
            z[i] = if i == j {
                z[i] * entry.recip()
            } else {
                z[j].mul_add(-entry, z[i])
            };
        }
        z
    }

    fn product(entries: impl Iterator<Item = (usize, usize, Real)>, x: &[Real]) -> Vec<Real> {
        let mut rows = vec![(Vec::new(), Vec::new()); x.len()];
        for (i, j, entry) in entries {
            rows[i].0.push(entry);
            rows[i].1.push(x[j]);
        }
        rows.into_iter()
            .map(|(entries, x)| dot(entries, x))
            .collect()
    }
}
