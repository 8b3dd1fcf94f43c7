//! A smoother's settings, which are the command's options too.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use smc_core::{Error, Result};
use smc_model::StateSpaceModel;

use crate::filter::{FilterMethod, FilterSettings};

/// How a smoother reaches back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SmootherMethod {
    /// Whichever suits the model and its filter. It takes any model that can be filtered.
    #[default]
    Auto,
    /// The exact answers and paths for a linear and Gaussian model.
    Kalman,
    /// Draws paths from the last step to the first, at a cost linear in N. At each step a path
    /// starts from its own parent, and makes one Metropolis move towards the backward kernel
    /// W_i f(x' | x_i) (Bunch and Godsill, 2013; Dau and Chopin, 2023).
    ///
    /// It needs the transition density. It keeps 2 √T steps' particles, and filters twice.
    Backward,
    /// Gives each step's state given this many later rows, from the particles' ancestors (Kitagawa
    /// and Sato, 2001). It keeps only that many steps' particles, up to 2^16.
    ///
    /// It is biased by as much as still later data would matter.
    FixedLag(usize),
    /// Follows the last particles' ancestors (Kitagawa, 1996). It keeps as much as backward
    /// sampling, and far back few of them have descendants, unless the filter is the twisted one. After
    /// the Rao-Blackwellised filter, each path draws its linear states backward, given the others.
    Genealogy,
}

impl SmootherMethod {
    /// The lag of `"fixed-lag".parse()`.
    pub const DEFAULT_LAG: usize = 30;

    pub(super) fn can_follow(self, filter: FilterMethod) -> bool {
        use FilterMethod::{Auxiliary, Bootstrap, Guided, Kalman};
        match self {
            Self::Auto => true,
            Self::Kalman => filter == Kalman,
            Self::Genealogy => filter != Kalman,
            Self::Backward | Self::FixedLag(_) => matches!(filter, Bootstrap | Guided | Auxiliary),
        }
    }

    /// The method that runs after this filter.
    pub(super) fn after(self, filter: FilterMethod, model: &StateSpaceModel) -> Self {
        match self {
            Self::Auto if filter == FilterMethod::Kalman => Self::Kalman,
            Self::Auto
                if Self::Backward.can_follow(filter)
                    && model.structure().has_transition_density =>
            {
                Self::Backward
            }
            Self::Auto => Self::Genealogy,
            named => named,
        }
    }
}

impl fmt::Display for SmootherMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Kalman => "kalman",
            Self::Backward => "backward",
            Self::FixedLag(_) => "fixed-lag",
            Self::Genealogy => "genealogy",
        })
    }
}

impl FromStr for SmootherMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = [
            Self::Auto,
            Self::Kalman,
            Self::Backward,
            Self::FixedLag(Self::DEFAULT_LAG),
            Self::Genealogy,
        ];
        let found = all.iter().find(|method| method.to_string() == name);
        found
            .copied()
            .ok_or_else(|| Error::unknown("method", name, all))
    }
}

/// All that the methods of a [`Smoother`](crate::Smoother) and its filter set, but for a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct SmootherSettings {
    /// The filter that comes first
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub filter: FilterSettings,
    /// auto, which chooses by the model; kalman; backward, which needs a transition density; fixed-lag,
    /// which uses only the next few rows, in memory that does not grow; or genealogy, which follows the
    /// last particles' ancestors
    #[cfg_attr(
        feature = "clap",
        arg(long = "method", value_name = "METHOD", default_value_t)
    )]
    pub smoother: SmootherMethod,
    /// Paths drawn by backward and genealogy (default: as many as particles)
    #[cfg_attr(feature = "clap", arg(long, value_name = "M", value_parser = crate::options::count))]
    pub paths: Option<usize>,
    /// Copies the paths into the result
    #[cfg_attr(feature = "clap", arg(skip))]
    pub keep_paths: bool,
}

/// The paths that a run keeps if it names neither their number nor the particles'.
const KEPT_PATHS: usize = 1000;

impl SmootherSettings {
    /// How many paths the result holds, if the smoother has chosen its replicates or has none.
    pub(super) fn kept_paths(&self) -> usize {
        let each = self.paths.or(self.filter.particles).unwrap_or(KEPT_PATHS);
        each.saturating_mul(self.filter.replicate_count())
    }
}
