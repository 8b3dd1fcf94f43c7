//! Turns the searches' ends into a fit: the best of them, and the reasons to doubt it.

use ndarray::{Array3, aview1, s};
use smc_core::{Error, Result};

use super::bounds;
use super::ridges::{self, Undetermined};
use super::searches::SearchEnd;
use super::surface::{self, Effort, Height, StartSpread};
use crate::fit::likelihood::Likelihood;
use crate::fit::maximum::Maximum;
use crate::fit::ranking::Ranking;
use crate::fit::result::Fit;
use crate::fit::unknowns::Point;
use crate::warning::Warning;

/// Searches ended apart if their log-likelihoods differ by more than this and chance: if those are
/// estimated, and if they are exact.
const SAME_PEAK: [f64; 2] = [1.0, 0.01];
/// Searches that were judged by fewer filters were too short for their scatter to be averaged, or to show a ridge.
const FEWEST_FOR_SCATTER: usize = 5;

pub(in crate::fit) fn verdict(
    likelihood: &mut Likelihood,
    ends: &[SearchEnd],
    effort: Effort,
) -> Result<Fit> {
    let points = Vec::from_iter(ends.iter().map(|end| &end.point));
    let (ranking, rough) = surface::ranked(likelihood, &points, effort)?;
    let order = &ranking.overall;
    let ends = Vec::from_iter(order.iter().map(|&k| &ends[k]));
    let is_exact = likelihood.runner.is_exact();
    let is_thorough = !is_exact && effort.rough >= FEWEST_FOR_SCATTER;
    let mean = best_mean(likelihood, (&points, &ranking), effort, is_thorough)?;
    let mean = mean.filter(|mean| mean.1.value > rough[order[0]].value);
    let best = mean.as_ref().map_or(&ends[0].point, |mean| &mean.0);
    let height = surface::heights(likelihood, &[best], effort.fine)?[0];
    if !height.value.is_finite() {
        let reason = "every filter collapsed where the searches ended; use more";
        return Err(Error::setting("number of particles", reason));
    }
    // A few filters hardly show their own error.
    let error = height.error * (effort.fine as f64 / effort.rough as f64).sqrt();
    let mut rough = Vec::from_iter(order.iter().map(|&k| Height {
        error: rough[k].error.max(error),
        ..rough[k]
    }));
    let as_high_as_first = |heights: &[Height]| {
        let allowed = |k: usize| SAME_PEAK[usize::from(is_exact)] + heights[0].chance(heights[k]);
        Vec::from_iter(
            (1..heights.len()).filter(|&k| heights[0].value - heights[k].value <= allowed(k)),
        )
    };
    let peers = Vec::from_iter(as_high_as_first(&rough).into_iter().map(|k| &ends[k].point));
    // Searches that are all far below their mean have not reached the peak, however well they agree.
    rough[0].value = mean.as_ref().map_or(rough[0].value, |mean| mean.1.value);

    let (starts, size) = (StartSpread::of(likelihood)?, best.free.len());
    let on_bound = bounds::reached(likelihood, (best, height), &starts, effort.fine)?;
    let inside = Vec::from_iter((0..size).filter(|&k| on_bound[k].is_none()));
    let undetermined = if is_exact && ends[0].is_settled.iter().all(|&settled| settled) {
        ridges::by_curvature(likelihood, (best, height), &peers, &inside, &starts)?
    } else if is_thorough {
        ridges::by_scatter(likelihood, (best, height), &peers, &inside, &starts)?
    } else {
        Undetermined::default()
    };

    let mut fit = Fit::new(likelihood);
    let (agreeing, searches) = (1 + as_high_as_first(&rough).len(), ends.len());
    if agreeing == 1 && searches > 1 {
        let gap = rough[0].value - rough[1].value;
        fit.warnings.push(Warning::LoneMaximum { gap });
    } else if 2 * agreeing < searches {
        fit.warnings
            .push(Warning::SearchesDisagree { agreeing, searches });
    }
    let named = |places: &[usize]| {
        (!places.is_empty()).then(|| places.iter().map(|&k| fit.names[k].clone()).collect())
    };
    (fit.warnings)
        .extend(named(&undetermined.between_peaks).map(|names| Warning::EqualPeaks { names }));
    (fit.warnings).extend(named(&undetermined.on_ridge).map(|names| Warning::Ridge { names }));
    for (k, name) in fit.names.iter().cloned().enumerate() {
        if let Some(bound) = on_bound[k] {
            fit.warnings.push(Warning::OnBound { name, bound });
        } else if !ends[0].is_settled[k] {
            fit.warnings.push(Warning::Unsettled { name });
        }
    }
    // The standard error of a mean of such estimates hangs on rare high ones.
    fit.warnings.extend(Warning::if_noisy(height.variance));
    fit.log_likelihood_variance = Some(height.variance);
    fit.draws = Array3::from_shape_fn((searches, 1, size), |(search, _, k)| {
        ends[search].point.values[k]
    });
    fit.draws
        .slice_mut(s![0, 0, ..])
        .assign(&aview1(&best.values));
    let unknowns = likelihood.unknowns.each.iter();
    fit.maximum = Some(Maximum {
        estimate: best.values.clone(),
        derived: Vec::new(),
        on_bound,
        on_ridge: (0..size)
            .map(|k| undetermined.on_ridge.contains(&k))
            .collect(),
        acts_only_at_start: unknowns.map(|unknown| unknown.acts_only_at_start).collect(),
        log_likelihood: height.value,
        log_likelihood_se: height.error,
        log_likelihoods: rough.iter().map(|height| height.value).collect(),
        agreeing,
        traces: ends.iter().map(|end| end.trace.clone()).collect(),
    });
    Ok(fit)
}

/// IF2's searches scatter about a peak, so their mean is often higher than any. If it `averages`, this is the highest
/// among the means of all the `ends`, of the best half, of the best quarter and so on, with its log-likelihood. Each
/// unit of a panel has its own best ends.
fn best_mean(
    likelihood: &mut Likelihood,
    (ends, ranking): (&[&Point], &Ranking),
    effort: Effort,
    averages: bool,
) -> Result<Option<(Point, Height)>> {
    let counts = std::iter::successors(Some(ends.len()), |&count| (count > 1).then_some(count / 2));
    let is_tried = |&count: &usize| {
        if count > 1 {
            averages
        } else {
            likelihood.unknowns.has_specific()
        }
    };
    let mean = |count: usize| {
        let coordinate = |k: usize| {
            ranking.of(likelihood, k)[..count]
                .iter()
                .map(|&end| ends[end].free[k] / count as f64)
                .sum()
        };
        likelihood
            .unknowns
            .at((0..ends[0].free.len()).map(coordinate).collect())
            .ok()?
    };
    let mut means = Vec::from_iter(counts.filter(is_tried).filter_map(mean));
    if likelihood.unknowns.has_specific() && means.len() > 1 {
        let ranking = likelihood
            .probing(|likelihood| surface::ranked(likelihood, &Vec::from_iter(&means), effort))?
            .0;
        means.extend(ranking.crossed(likelihood, &Vec::from_iter(&means), 0));
    }
    let heights = likelihood.probing(|likelihood| {
        surface::heights(likelihood, &Vec::from_iter(&means), effort.rough)
    })?;
    Ok(means
        .into_iter()
        .zip(heights)
        .max_by(|a, b| a.1.value.total_cmp(&b.1.value)))
}
