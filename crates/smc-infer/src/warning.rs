//! Reasons to doubt a result.

use std::fmt;

/// A reason to doubt an estimate. Its `Display` says what to try.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// A handful of particles held nearly all the weight.
    #[non_exhaustive]
    Degenerate {
        /// The step with the lowest effective sample size, counted from 0.
        step: usize,
        /// That size.
        ess: f64,
        /// How many steps were degenerate.
        steps: usize,
    },
    /// In some replicates every weight became zero. They count as likelihood zero.
    #[non_exhaustive]
    Collapsed {
        /// How many did.
        replicates: usize,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Degenerate { step, ess, steps } => {
                write!(
                    f,
                    "the effective sample size fell to {ess:.1} at step {}",
                    step + 1
                )?;
                if *steps > 1 {
                    write!(f, ", the worst of {steps} such steps")?;
                }
                f.write_str(
                    ", so the log-likelihood is likely too low; check that observation, or use \
                     more particles or a heavier-tailed observation density",
                )
            }
            Self::Collapsed { replicates } => write!(
                f,
                "every weight became zero in {replicates} of the replicates, which count as \
                 likelihood zero; use more particles"
            ),
        }
    }
}
