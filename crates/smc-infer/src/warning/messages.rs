//! What each warning says, and what it suggests.

use std::fmt;

use super::{HOPELESS_SD, Warning};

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
                "in the summary pass the effective sample size fell to {ess:.1} {}, so the \
                 filtered values there are rough; use more particles",
                place(step, 1)
            ),
            Self::NoSummaries { step } => write!(
                f,
                "in the summary pass every weight became zero {}, so there are no filtered \
                 values; use more particles",
                place(step, 1)
            ),
            Self::FewPaths { paths } => write!(
                f,
                "the number of paths is only {paths}, so the smoothed values are rough and their \
                 spread too small; draw more"
            ),
            Self::NoisyStates { variance } => write!(
                f,
                "at the posterior's draws a filter's log-likelihood has a variance of {variance:.1}, \
                 so the states may be off by more than their standard errors; use more particles"
            ),
            Self::LostDraws { draws } => write!(
                f,
                "every weight became zero at {draws} of the posterior's draws, which are left out; \
                 use more particles"
            ),
            Self::NoEvidence { size } => write!(
                f,
                "the evidence is withheld, since importance sampling from the posterior gave only \
                 {size:.0} effective draws; the posterior stands, and smc2 can give the evidence"
            ),
            Self::OfFit { ref text } => write!(f, "in the fit, {text}"),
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
            Self::ShortOfTargets { effective_size, standard_error } => write!(
                f,
                "the sampler stopped short of its targets, with a lowest effective size of {effective_size:.0}{}; \
                 name more particles, or try another parametrisation",
                standard_error.map_or_else(String::new, |error| format!(" and a standard error of {error:.2} for the log evidence"))
            ),
            Self::Funnel { sweeps } => write!(
                f,
                "the moves needed {sweeps} sweeps for each draw, as in a funnel, whose neck they may miss, so the results may be \
                 off by more than their standard error; compare them with those of a higher target ESS, or of another parametrisation"
            ),
            Self::ReplicatesDisagree => f.write_str(
                "the sampler's runs disagree, so the evidence is withheld, and separate modes may have the wrong weights",
            ),
            Self::UncertainEvidence { standard_error } => write!(
                f,
                "the log evidence has a standard error of {standard_error:.1}, so both are rough; \
                 use more particles"
            ),
            Self::AtEdge { ref name } => write!(
                f,
                "the posterior of `{name}` comes nearer to an end of its range than the precision \
                 can hold, so it is cut short and the evidence is too low; use a prior with less \
                 mass there"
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
            Self::Scattered { sd } if sd <= HOPELESS_SD => write!(
                f,
                "the replicates' log-likelihoods have a standard deviation of {sd:.1}, so the \
                 estimate is rough, and likely too low; allow more particles"
            ),
            Self::Scattered { sd } => write!(
                f,
                "{}, so the log-likelihood and its standard error cannot be trusted; check that the \
                 parameters suit the data, or allow more particles (`most_particles`, `--most-particles`)",
                match sd.is_finite() {
                    true => format!(
                        "the replicates' log-likelihoods have a standard deviation of {sd:.1}"
                    ),
                    false => "nearly all the replicates collapsed".to_owned(),
                }
            ),
            Self::Withheld {
                kind,
                step,
                steps,
                ref names,
            } => {
                let listed = Vec::from_iter(names.iter().take(5).map(|name| format!("`{name}`")));
                let others = if names.len() > listed.len() {
                    " and others"
                } else {
                    ""
                };
                let count = match steps {
                    1 => String::new(),
                    _ => format!("{steps} steps, the first being "),
                };
                write!(
                    f,
                    "some {kind} values of {}{others} are withheld, at {count}step {}, where too few \
                     particles carry the weight for the replicates to agree; check that the model \
                     suits the data there, or allow more particles (`most_particles`, `--most-particles`)",
                    listed.join(", "),
                    step + 1
                )
            }
            Self::Disputed => write!(
                f,
                "a second filter disagrees with the twisted one about some states, so the posterior \
                 may have several modes, and the log-likelihood is withheld; use the bootstrap filter \
                 with many particles"
            ),
            Self::PoorTwist { bootstrap } => write!(
                f,
                "a bootstrap filter gave a far higher log-likelihood, {bootstrap:.2}, so the twist \
                 has likely missed a mode and its estimate is too low; use another method"
            ),
            Self::DegenerateFilters {
                filter,
                ess,
                filters,
            } => write!(
                f,
                "in {filters} of the filters a handful of particles held nearly all the weight \
                 ({ess:.1} in filter {filter}), so their log-likelihoods are likely too low; use \
                 more particles or another method"
            ),
            Self::Unmixed {
                ref name,
                r_hat,
                size,
            } => write!(
                f,
                "the chains have not mixed in `{name}` (R-hat {r_hat:.3}, effective size {size:.0}; \
                 aim for at most 1.01 and at least 400), so its posterior is unreliable; use more \
                 iterations and warm-up"
            ),
            Self::NoisyLikelihood { variance } => write!(
                f,
                "a filter's log-likelihood has a variance of {variance:.1}, where about 1 is wanted, \
                 so the results may be further off than they seem; use more particles or another \
                 filter, and look for outliers"
            ),
            Self::StuckPath { step, rate } => write!(
                f,
                "only {:.1}% of the iterations renewed the states {}, so the chains may not have \
                 mixed; use more particles, or pmmh",
                100.0 * rate,
                place(step, 1)
            ),
            Self::FewParameterParticles { step, size } => write!(
                f,
                "the effective number of distinct parameter values fell to {size:.1} {}, so the \
                 posterior and the evidence are rough; use more parameter particles or narrower priors",
                place(step, 1)
            ),
            Self::Lagged { drift } => write!(
                f,
                "the last moves shifted the parameters by {drift:.0} standard errors, so they had \
                 not kept up with the data, and the evidence is likely too low; use more parameter \
                 particles, and compare with pmmh"
            ),
            Self::NoEvidenceError { ref reason } => {
                write!(f, "the evidence has no standard error, since {reason}")
            }
            Self::OnBound { ref name, bound } => write!(
                f,
                "the estimate of `{name}` lies on its bound, {bound}, so it is no peak of the \
                 likelihood; widen its prior or range if it can go further, or else fix it there"
            ),
            Self::Ridge { ref names } if names.len() == 1 => write!(
                f,
                "the likelihood is a flat ridge along `{}`, so the data do not determine its estimate; \
                 fix it, or profile it",
                names[0]
            ),
            Self::Ridge { ref names } => write!(
                f,
                "the likelihood has a ridge in {}, along which other values fit about as well, so \
                 the data hardly determine each estimate; fix one of them, or profile them",
                first_of(names)
            ),
            Self::EqualPeaks { ref names } => write!(
                f,
                "the searches disagree about {}, having reached separate peaks of one height, so \
                 the estimate is one of several; narrow the ranges to choose one",
                first_of(names)
            ),
            Self::SearchesDisagree { agreeing, searches } => write!(
                f,
                "the searches disagree: only {agreeing} of {searches} reached the best log-likelihood, \
                 so there may be a higher maximum; use more chains, iterations or rounds"
            ),
            Self::UnclosedInterval {
                ref name,
                reached,
                is_bound: true,
            } => write!(
                f,
                "the profile of `{name}` stays above the cut-off up to its bound, {reached}, so the \
                 interval ends there; the data do not rule that value out"
            ),
            Self::UnclosedInterval {
                ref name, reached, ..
            } => write!(
                f,
                "the profile of `{name}` was not seen to fall below the cut-off as far as it could be \
                 followed, to {reached:.4e}, so that end of the interval is open"
            ),
            Self::UndefinedQuantity { ref name } => write!(
                f,
                "`{name}` is not finite at some of the fitted values, or too large to summarise, so it \
                 is left out; check its formula against the parameters' ranges"
            ),
            Self::LoneMaximum { gap } => write!(
                f,
                "the searches disagree: only one reached the best log-likelihood, and the next ended \
                 {gap:.2} lower, so there may be a higher maximum; use more chains, iterations or particles"
            ),
            Self::Unsettled { ref name } => write!(
                f,
                "the search had not settled in `{name}`, so either the data do not determine it or \
                 the maximum is further off; use more iterations, or a wider box or prior"
            ),
            Self::RoundedPath => write!(
                f,
                "the states' noise is as small as their rounding, so the posterior of its scale is \
                 wrong; use f64 or pmmh, or centre the states"
            ),
            Self::ModelFailed { count, ref cause } => write!(
                f,
                "the model failed at {count} of the parameter values tried, which were given \
                 likelihood zero, so the results are wrong if such values are plausible; the first \
                 failure was: {cause}"
            ),
            Self::TruncatedPrior { ref name } => write!(
                f,
                "the prior of `{name}` reaches beyond that parameter's range, so it was cut to the \
                 range and rescaled; give it a prior that fits the range"
            ),
            Self::DeclaredValues => f.write_str(
                "an online filter cannot take the model's parameters from its data, so those not \
                 set have their declared values; call `for_data` with past data, or set them",
            ),
            Self::OfUnit {
                ref unit,
                ref warning,
            } => write!(f, "unit `{unit}`: {warning}"),
            Self::More { count } => write!(f, "there are {count} more like those"),
            Self::Approximate { method } => write!(
                f,
                "the likelihood and the states are the {method}'s approximation, whose error more \
                 particles do not remove and no standard error includes"
            ),
            Self::OtherRelease { ref release } => write!(
                f,
                "part of the run comes from smc {release}, so the model's structure could not be \
                 checked against the checkpoint, and the bits may differ from an undisturbed run's"
            ),
            Self::Stopped { done, total } => write!(
                f,
                "the run was stopped after {done} of its {total} steps, so the results rest on those alone"
            ),
            Self::FewAncestors {
                step,
                ancestors,
                steps,
            } => write!(
                f,
                "the paths descend from about {ancestors:.1} particles {}, so the smoothed values \
                 there are rough and their spread too small; use more particles",
                place(step, steps)
            ),
        }
    }
}

/// A panel may have thousands of estimates.
fn first_of(names: &[String]) -> String {
    const LISTED: usize = 12;
    let first = names[..names.len().min(LISTED)].join("`, `");
    match names.len().saturating_sub(LISTED) {
        0 => format!("`{first}`"),
        rest => format!("`{first}` and {rest} more"),
    }
}
