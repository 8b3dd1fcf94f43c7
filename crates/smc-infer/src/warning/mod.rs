//! Reasons to doubt a result.

mod messages;

use smc_engine::Provenance;

/// Beyond this sd of the replicates' log-likelihoods, no interval that they give can be trusted.
pub(crate) const HOPELESS_SD: f64 = 3.0;

/// A reason to doubt an estimate. Its `Display` says what to try. Steps count from 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// A warning about one unit of a panel.
    #[non_exhaustive]
    OfUnit {
        /// The unit's name.
        unit: String,
        /// Its own warning.
        warning: Box<Warning>,
    },
    /// A panel has given more warnings of one kind than are listed.
    #[non_exhaustive]
    More {
        /// How many are left out.
        count: usize,
    },
    /// The method's answers do not tend to the exact ones as its particles grow.
    #[non_exhaustive]
    Approximate {
        /// The block filter or the ensemble Kalman filter.
        method: &'static str,
    },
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
    /// A handful of particles held nearly all the weight in the second pass, which gives a twisted filter its summaries.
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
    /// The replicates differ so much that the log-likelihood is rough. Above an sd of 3 it has no standard
    /// error, and is withheld too unless the method and the particles were both named.
    #[non_exhaustive]
    Scattered {
        /// The standard deviation of their log-likelihoods.
        sd: f64,
    },
    /// The replicates differ too much at some steps, so estimates there are withheld.
    #[non_exhaustive]
    Withheld {
        /// Which summaries: `filtered`, `predicted`, `forecast` or `smoothed`.
        kind: &'static str,
        /// The first such step.
        step: usize,
        /// How many there are.
        steps: usize,
        /// The quantities that are withheld at some of them.
        names: Vec<String>,
    },
    /// Another filter found states that the twisted one missed, so those and the log-likelihood are withheld.
    Disputed,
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
    /// The filters at a posterior's draws are noisy enough to bias the states that they give.
    #[non_exhaustive]
    NoisyStates {
        /// The variance of one filter's log-likelihood.
        variance: f64,
    },
    /// At some of a posterior's draws every weight became zero, so those draws are left out.
    #[non_exhaustive]
    LostDraws {
        /// How many.
        draws: usize,
    },
    /// The fit behind a result, or one that was loaded, gave this warning when it ran.
    #[non_exhaustive]
    OfFit {
        /// What it said.
        text: String,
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
    /// A sampler grew as far as it may without reaching its targets.
    #[non_exhaustive]
    ShortOfTargets {
        /// The lowest of the unknowns'.
        effective_size: f64,
        /// Of the log evidence.
        standard_error: Option<f64>,
    },
    /// The posterior's scale varies so much from place to place that a sampler's moves may miss its narrowest part.
    #[non_exhaustive]
    Funnel {
        /// Between the last stage's kept states.
        sweeps: usize,
    },
    /// A sampler's runs differ by more than their errors allow, so the evidence is withheld.
    ReplicatesDisagree,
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
    /// In some filters of a batch, a handful of particles held nearly all the weight.
    #[non_exhaustive]
    DegenerateFilters {
        /// The filter with the lowest effective sample size.
        filter: usize,
        /// That size.
        ess: f64,
        /// How many filters were degenerate.
        filters: usize,
    },
    /// A fit's chains disagree, or have too few effective draws.
    #[non_exhaustive]
    Unmixed {
        /// The parameter.
        name: String,
        /// Its R-hat.
        r_hat: f64,
        /// The lower of its bulk and tail effective sizes.
        size: f64,
    },
    /// The filters inside a fit give very noisy likelihoods.
    #[non_exhaustive]
    NoisyLikelihood {
        /// The variance of one filter's log-likelihood.
        variance: f64,
    },
    /// Particle Gibbs hardly ever renewed the states at some step.
    #[non_exhaustive]
    StuckPath {
        /// The worst step.
        step: usize,
        /// The share of the iterations that renewed it.
        rate: f64,
    },
    /// SMC² had too few distinct values of the parameters.
    #[non_exhaustive]
    FewParameterParticles {
        /// The step at which they were fewest.
        step: usize,
        /// Their effective number.
        size: f64,
    },
    /// SMC²'s moves after the last row shifted the parameters, so these had not kept up with the data.
    #[non_exhaustive]
    Lagged {
        /// The shift, in standard errors.
        drift: f64,
    },
    /// Importance sampling from the chains' posterior was too uneven to give the evidence.
    #[non_exhaustive]
    NoEvidence {
        /// The effective number of its draws.
        size: f64,
    },
    /// The standard error of SMC²'s evidence cannot be trusted, and is withheld.
    #[non_exhaustive]
    NoEvidenceError {
        /// Why, and what to do.
        reason: String,
    },
    /// IF2's estimate lies on an end of the values that its prior and its range allow.
    #[non_exhaustive]
    OnBound {
        /// The parameter.
        name: String,
        /// That end.
        bound: f64,
    },
    /// The likelihood is about as high along a ridge through the estimate.
    #[non_exhaustive]
    Ridge {
        /// The parameters that change along it.
        names: Vec<String>,
    },
    /// Searches reached the same height on separate peaks.
    #[non_exhaustive]
    EqualPeaks {
        /// The parameters in which the peaks differ.
        names: Vec<String>,
    },
    /// Fewer than half of the searches reached the best log-likelihood, though more than one did.
    #[non_exhaustive]
    SearchesDisagree {
        /// How many did.
        agreeing: usize,
        /// How many ran.
        searches: usize,
    },
    /// A profile does not fall to its cut-off on one side.
    #[non_exhaustive]
    UnclosedInterval {
        /// The parameter.
        name: String,
        /// How far the profile was followed.
        reached: f64,
        /// Whether the parameter can go no further.
        is_bound: bool,
    },
    /// A function of the parameters is not finite at some of a fit's draws, and is left out.
    #[non_exhaustive]
    UndefinedQuantity {
        /// The derived quantity.
        name: String,
    },
    /// Only one of IF2's searches reached the best log-likelihood.
    #[non_exhaustive]
    LoneMaximum {
        /// How far below it the next ended.
        gap: f64,
    },
    /// IF2's steps were still growing when its search ended.
    #[non_exhaustive]
    Unsettled {
        /// The parameter.
        name: String,
    },
    /// The states' noise is as small as their rounding, which misleads particle Gibbs.
    #[non_exhaustive]
    RoundedPath,
    /// At some values of the parameters the model failed, and a fit took the likelihood to be zero.
    #[non_exhaustive]
    ModelFailed {
        /// How often.
        count: usize,
        /// Why it first did.
        cause: String,
    },
    /// A prior reaches beyond its parameter's range, and was cut to it.
    #[non_exhaustive]
    TruncatedPrior {
        /// The parameter.
        name: String,
    },
    /// The run was stopped early.
    #[non_exhaustive]
    Stopped {
        /// The steps of its [progress](smc_engine::Progress) that it finished.
        done: usize,
        /// Those in all.
        total: usize,
    },
    /// An online filter has no data from which a ready-made model could take its parameters.
    DeclaredValues,
    /// The run was resumed from a checkpoint that another version of smc wrote.
    #[non_exhaustive]
    OtherRelease {
        /// That version.
        release: String,
    },
}

impl Warning {
    /// `drop` is the fall of the mean log prior from the prior to the posterior, and `sd` the log
    /// prior's sd under the prior.
    pub(crate) fn prior_conflict(drop: f64, sd: f64) -> Option<Self> {
        (drop > 10.0 + 6.0 * sd).then_some(Self::PriorConflict { drop })
    }

    pub(crate) fn of_provenance(provenance: &Provenance) -> Option<Self> {
        (provenance.other_release.clone()).map(|release| Self::OtherRelease { release })
    }

    /// This warning, as one about a unit of a panel.
    #[must_use]
    pub fn in_unit(&self, unit: &str) -> Self {
        match self {
            Self::Approximate { .. } | Self::OtherRelease { .. } => self.clone(),
            _ => Self::OfUnit {
                unit: unit.to_owned(),
                warning: self.clone().into(),
            },
        }
    }

    #[doc(hidden)]
    pub fn is_approximation(&self) -> bool {
        matches!(self, Self::Approximate { .. })
    }

    /// The first few of each kind, each kind followed by the number of its others.
    #[doc(hidden)]
    pub fn abridged(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        const LISTED: usize = 3;
        let kind = |warning: &Self| match warning {
            Self::OfUnit { warning, .. } => std::mem::discriminant(&**warning),
            _ => std::mem::discriminant(warning),
        };
        let mut kinds: Vec<(Vec<Self>, usize)> = Vec::new();
        for warning in all {
            match kinds
                .iter_mut()
                .find(|(listed, _)| kind(&listed[0]) == kind(&warning))
            {
                None => kinds.push((vec![warning], 0)),
                Some((listed, _)) if listed.contains(&warning) => {}
                Some((listed, _)) if listed.len() < LISTED => listed.push(warning),
                Some((_, count)) => *count += 1,
            }
        }
        let with_count = |(listed, count): (Vec<Self>, usize)| {
            listed
                .into_iter()
                .chain((count > 0).then_some(Self::More { count }))
        };
        kinds.into_iter().flat_map(with_count).collect()
    }

    pub(crate) const ENSEMBLE_KALMAN: Self = Self::Approximate {
        method: "ensemble Kalman filter",
    };

    /// The step that it is about, if it is about one.
    pub fn step(&self) -> Option<usize> {
        match *self {
            Self::Degenerate { step, .. }
            | Self::DegenerateSummaries { step, .. }
            | Self::NoSummaries { step }
            | Self::Withheld { step, .. }
            | Self::FewParticles { step, .. }
            | Self::PoorMixing { step, .. }
            | Self::StuckPath { step, .. }
            | Self::FewParameterParticles { step, .. }
            | Self::FewAncestors { step, .. } => Some(step),
            _ => None,
        }
    }

    /// Past this variance, rare high estimates matter for longer than a run may show.
    pub(crate) fn if_noisy(variance: f64) -> Option<Self> {
        (variance > 4.0).then_some(Self::NoisyLikelihood { variance })
    }
}
