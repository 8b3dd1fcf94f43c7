//! The choices of an SMC sampler: its method, its exponents and its moves.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use smc_core::{Error, Result};

/// How particles get from the prior to the posterior. Each stage targets
/// prior × likelihood^λ for a higher exponent λ: it reweighs, may resample, and moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SmcMethod {
    /// Resamples M of the N particles, runs a Markov chain from each, and keeps P = N / M states of
    /// every chain (Dau and Chopin, 2022). The spread between chains gives a standard error.
    #[default]
    WasteFree,
    /// Moves all N particles, and keeps where they end (Del Moral, Doucet and Jasra, 2006).
    Tempering,
    /// Iterated batch importance sampling (Chopin, 2002): takes the rows in batches that double in
    /// size, and tempers within a batch. It can [take more rows](crate::SmcRun::feed) later.
    Ibis,
}

impl SmcMethod {
    /// Every method.
    pub const ALL: &[Self] = &[Self::WasteFree, Self::Tempering, Self::Ibis];
}

impl fmt::Display for SmcMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::WasteFree => "waste-free",
            Self::Tempering => "tempering",
            Self::Ibis => "ibis",
        })
    }
}

impl FromStr for SmcMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|method| method.to_string() == name);
        found
            .copied()
            .ok_or_else(|| Error::unknown("method", name, Self::ALL))
    }
}

/// How the exponents are chosen. A share is of the weight on particles whose likelihood is not zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Tempering {
    /// Each stage takes the ESS down to this share of N, and resamples (Jasra, Stephens, Doucet and
    /// Tsagaris, 2011).
    Ess(f64),
    /// Each stage's conditional ESS, N (Σ W v)² / Σ W v² for weights W and increments v, is this
    /// share of N (Zhou, Johansen and Aston, 2016). It resamples by the ESS threshold.
    ConditionalEss(f64),
    /// These exponents, which rise from above 0 to 1. It resamples by the ESS threshold.
    Fixed(Vec<f64>),
}

impl Default for Tempering {
    fn default() -> Self {
        Self::Ess(0.5)
    }
}

impl Tempering {
    pub(super) fn check(&self) -> Result<()> {
        let reason = match self {
            Self::Ess(share) | Self::ConditionalEss(share) => {
                if *share > 0.0 && *share < 1.0 {
                    return Ok(());
                }
                format!("the share {share} is not strictly between 0 and 1")
            }
            Self::Fixed(exponents) => {
                let rises = exponents.array_windows().all(|[low, high]| low < high);
                if rises && exponents.last() == Some(&1.0) && exponents[0] > 0.0 {
                    return Ok(());
                }
                "the exponents must rise from above 0 to exactly 1".to_owned()
            }
        };
        Err(Error::setting("tempering", reason))
    }
}

/// The Metropolis-Hastings move of an SMC sampler. Each works on the unconstrained scale, with the
/// particles' mean m and covariance L L', and tunes its step size ε by its acceptance rate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum McmcMove {
    /// At each stage, whichever of `Independent`, `RandomWalk` and `Hmc` do most for their cost.
    #[default]
    Auto,
    /// Proposes x + ε L z, for a standard normal z.
    RandomWalk,
    /// A random walk for each block in turn. A block lists unknowns or their components by name, and
    /// those in no block form a last one.
    Blocks(Vec<Vec<String>>),
    /// Proposes m + L t, for a Student t vector with about as many degrees of freedom as coordinates, and at least 8. It suits a posterior that
    /// is close to normal.
    Independent,
    /// The Metropolis-adjusted Langevin algorithm: proposes x + ε L z + ε² L L' ∇ ln π(x) / 2 (Roberts
    /// and Tweedie, 1996).
    Mala,
    /// Hamiltonian Monte Carlo, with about a quarter of an orbit's leapfrog steps (Neal, 2011).
    Hmc,
}

impl McmcMove {
    /// [`Self::Blocks`], from names as they are usually written.
    pub fn blocks(blocks: &[&[&str]]) -> Self {
        let owned = |block: &&[&str]| block.iter().map(|&name| name.to_owned()).collect();
        Self::Blocks(blocks.iter().map(owned).collect())
    }
}

impl fmt::Display for McmcMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::RandomWalk => "random-walk",
            Self::Blocks(_) => "blocks",
            Self::Independent => "independent",
            Self::Mala => "mala",
            Self::Hmc => "hmc",
        })
    }
}

impl FromStr for McmcMove {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = [
            Self::Auto,
            Self::RandomWalk,
            Self::Independent,
            Self::Mala,
            Self::Hmc,
        ];
        let found = all.iter().find(|kind| kind.to_string() == name);
        found
            .cloned()
            .ok_or_else(|| Error::unknown("move", name, &all))
    }
}
