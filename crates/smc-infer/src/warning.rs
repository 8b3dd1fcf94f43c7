//! Reasons to doubt a result.

use std::fmt;

/// Below this effective size an estimate rests on a handful of particles. For small N the limit is a
/// fifth of N, but no less than the size of one particle and a little.
pub(crate) const DEGENERATE_SIZE: f64 = 10.0;

/// A reason to doubt an estimate. Its `Display` says what to try. Steps count from 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// A handful of particles held nearly all the weight.
    #[non_exhaustive]
    Degenerate {
        /// The step with the lowest effective sample size.
        step: usize,
        /// That size.
        ess: f64,
        /// How many steps were degenerate.
        steps: usize,
    },
    /// The same, in the bootstrap pass that gives a twisted filter its summaries.
    #[non_exhaustive]
    DegenerateSummaries {
        /// The step with the lowest effective sample size.
        step: usize,
        /// That size.
        ess: f64,
    },
    /// In that pass every weight became zero, so the twisted filter has only its likelihood and ESS.
    #[non_exhaustive]
    NoSummaries {
        /// The step at which the last weight vanished.
        step: usize,
    },
    /// In some replicates every weight became zero. They count as likelihood zero.
    #[non_exhaustive]
    Collapsed {
        /// How many did.
        replicates: usize,
    },
    /// The replicates differ so much that their standard error is unreliable.
    #[non_exhaustive]
    Scattered {
        /// The standard deviation of their log-likelihoods.
        sd: f64,
    },
    /// A bootstrap filter found far more likelihood than the twisted filter did.
    #[non_exhaustive]
    PoorTwist {
        /// The bootstrap filter's log-likelihood.
        bootstrap: f64,
    },
    /// A smoother's paths descend from a handful of particles.
    #[non_exhaustive]
    FewAncestors {
        /// The step with the lowest effective number of them.
        step: usize,
        /// That number.
        ancestors: f64,
        /// How many steps had too few.
        steps: usize,
    },
    /// A smoother drew too few paths to summarise.
    #[non_exhaustive]
    FewPaths {
        /// How many it drew, in all replicates.
        paths: usize,
    },
    /// An SMC sampler's effective sample size was too low for the number of unknowns.
    #[non_exhaustive]
    FewParticles {
        /// The stage where it was lowest.
        step: usize,
        /// That size.
        ess: f64,
    },
    /// An SMC sampler's moves left the particles much as they were.
    #[non_exhaustive]
    PoorMixing {
        /// The stage where they did least.
        step: usize,
        /// The correlation there between a particle's log-density before and after.
        correlation: f64,
    },
    /// The two estimates of the evidence differ by more than chance allows, so the moves took the
    /// particles somewhere that the weights had not foreseen.
    #[non_exhaustive]
    EvidencesDisagree {
        /// The estimate by path sampling, less the other.
        gap: f64,
    },
    /// The posterior lies far out in the prior's tail, where a sampler can miss a better mode.
    #[non_exhaustive]
    PriorConflict {
        /// How much lower the mean log prior is there than under the prior.
        drop: f64,
    },
    /// The log evidence has a standard error so large that it is itself unreliable.
    #[non_exhaustive]
    UncertainEvidence {
        /// That standard error.
        standard_error: f64,
    },
    /// The posterior of an unknown comes nearer to an end of its range than the precision can hold.
    #[non_exhaustive]
    AtEdge {
        /// The unknown.
        name: String,
    },
    /// The posterior of an unknown spans only a few numbers of the precision.
    #[non_exhaustive]
    TooNarrow {
        /// The unknown.
        name: String,
    },
    /// The log-likelihood is so large that rounding blurs its differences between particles.
    #[non_exhaustive]
    RoundedLikelihood {
        /// About how large the rounding is.
        error: f64,
    },
}

impl Warning {
    /// The step that it is about, if it is about one.
    pub fn step(&self) -> Option<usize> {
        match *self {
            Self::Degenerate { step, .. }
            | Self::DegenerateSummaries { step, .. }
            | Self::NoSummaries { step }
            | Self::FewParticles { step, .. }
            | Self::PoorMixing { step, .. }
            | Self::FewAncestors { step, .. } => Some(step),
            Self::Collapsed { .. }
            | Self::Scattered { .. }
            | Self::PoorTwist { .. }
            | Self::UncertainEvidence { .. }
            | Self::EvidencesDisagree { .. }
            | Self::PriorConflict { .. }
            | Self::AtEdge { .. }
            | Self::TooNarrow { .. }
            | Self::RoundedLikelihood { .. }
            | Self::FewPaths { .. } => None,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |step: usize, steps: usize| match steps {
            1 => format!("at step {}", step + 1),
            _ => format!("at step {}, the worst of {steps} such steps", step + 1),
        };
        match *self {
            Self::Degenerate { step, ess, steps } => write!(
                f,
                "the effective sample size fell to {ess:.1} {}, so the log-likelihood is likely \
                 too low; check that observation, or use more particles, another method or a \
                 heavier-tailed observation density",
                place(step, steps)
            ),
            Self::DegenerateSummaries { step, ess } => write!(
                f,
                "in the bootstrap pass the effective sample size fell to {ess:.1} {}, so the \
                 filtered values there are rough; use more particles",
                place(step, 1)
            ),
            Self::NoSummaries { step } => write!(
                f,
                "in the bootstrap pass every weight became zero {}, so there are no filtered \
                 values; use more particles",
                place(step, 1)
            ),
            Self::FewPaths { paths } => write!(
                f,
                "the number of paths is only {paths}, so the smoothed values are rough and their \
                 spread too small; draw more"
            ),
            Self::FewParticles { step, ess } => write!(
                f,
                "the effective sample size fell to {ess:.1} at stage {step}, which is too few for \
                 these unknowns, so the evidence and the posterior may be biased; use more \
                 particles or smaller steps of the exponent"
            ),
            Self::PoorMixing { step, correlation } => write!(
                f,
                "the moves left a correlation of {correlation:.2} at stage {step}, so there may be \
                 separate modes, and the results may be off by more than their standard error; try \
                 another move or parametrisation, and compare replicates"
            ),
            Self::EvidencesDisagree { gap } => write!(
                f,
                "path sampling differs from the log evidence by {gap:.2}, so the particles have not \
                 kept up with the exponent, and the evidence may be off by several times that; use \
                 priors nearer to the data, or more particles"
            ),
            Self::PriorConflict { drop } => write!(
                f,
                "the posterior lies far out in the prior's tail, where its log-density is {drop:.0} \
                 lower than usual, so a better mode may have been missed; check that the priors \
                 suit the data's scale"
            ),
            Self::UncertainEvidence { standard_error } => write!(
                f,
                "the log evidence has a standard error of {standard_error:.1}, so both are rough; \
                 use more particles"
            ),
            Self::AtEdge { ref name } => write!(
                f,
                "the posterior of `{name}` comes nearer to an end of its range than the precision \
                 can hold, so it is cut short and the evidence is too low; use f64 or a prior with \
                 less mass there"
            ),
            Self::TooNarrow { ref name } => write!(
                f,
                "the posterior of `{name}` is narrower than the precision can resolve, so its spread \
                 and the evidence are unreliable; use f64, or centre the unknown"
            ),
            Self::RoundedLikelihood { error } => write!(
                f,
                "log-likelihoods of this size are rounded by about {error:.2}, which blurs the \
                 posterior and the evidence; use f64, or take constants out of the likelihood"
            ),
            Self::Collapsed { replicates } => write!(
                f,
                "every weight became zero in {replicates} of the replicates, which count as \
                 likelihood zero; use more particles"
            ),
            Self::Scattered { sd } => write!(
                f,
                "the replicates' log-likelihoods have a standard deviation of {sd:.1}, so the \
                 estimate and its standard error are likely too low; use more particles"
            ),
            Self::PoorTwist { bootstrap } => write!(
                f,
                "a bootstrap filter gave a far higher log-likelihood, {bootstrap:.2}, so the twist \
                 has likely missed a mode and its estimate is too low; use another method"
            ),
            Self::FewAncestors {
                step,
                ancestors,
                steps,
            } => write!(
                f,
                "the paths descend from about {ancestors:.1} particles {}, so the smoothed values \
                 there are rough and their spread too small; use more particles, a shorter lag or \
                 backward sampling",
                place(step, steps)
            ),
        }
    }
}

/// The steps at which an effective size was too low.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LowSizes {
    limit: f64,
    /// Its step and size.
    pub worst: Option<(usize, f64)>,
    pub steps: usize,
}

impl LowSizes {
    pub fn new(particles: usize) -> Self {
        Self {
            limit: (particles as f64 / 5.0).clamp(1.5, DEGENERATE_SIZE),
            worst: None,
            steps: 0,
        }
    }

    pub fn note(&mut self, step: usize, size: f64) {
        if size < self.limit {
            self.steps += 1;
            self.worst = self
                .worst
                .filter(|worst| worst.1 <= size)
                .or(Some((step, size)));
        }
    }
}
