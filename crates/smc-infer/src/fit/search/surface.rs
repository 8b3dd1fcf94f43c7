//! Measures the likelihood's surface, exactly or by replicate filters.

use smc_core::Result;
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;
use smc_engine::summary::replicates::{log_mean, standard_error};

use crate::batch::variance;
use crate::fit::likelihood::Likelihood;
use crate::fit::unknowns::Point;
use crate::host_rng::HostRng;

/// The draws that show the starts' quartiles.
const SPREAD_DRAWS: usize = 255;
/// A width is read from a fall in the log-likelihood between these. A step that triples cannot miss them.
const FALLS: [f64; 2] = [0.5, 4.5];
const MOST_TRIPLINGS: usize = 40;
/// The width of a flat logarithm or logit, and that of any other coordinate as a multiple of its size.
const WIDEST: [f64; 2] = [2.0, 1e6];

/// A log-likelihood, from the mean likelihood of some filters.
#[derive(Clone, Copy, Debug)]
pub(in crate::fit) struct Height {
    pub value: f64,
    /// Its standard error.
    pub error: f64,
    /// The variance of one filter's log-likelihood.
    pub variance: f64,
}

stored_as!(Height => schema::fit::Height { value, error, variance });

impl Height {
    const NONE: Self = Self::exactly(f64::NEG_INFINITY);

    const fn exactly(value: f64) -> Self {
        Self {
            value,
            error: 0.0,
            variance: 0.0,
        }
    }

    fn pooled(estimates: &[f64]) -> Self {
        match estimates {
            &[only] => Self::exactly(only),
            _ if estimates.iter().all(|value| !value.is_finite()) => Self::NONE,
            _ => Self {
                value: log_mean(estimates),
                error: standard_error(estimates).unwrap_or(0.0),
                variance: variance(estimates),
            },
        }
    }

    pub fn error_of_difference(self, other: Self) -> f64 {
        (self.error * self.error + other.error * other.error).sqrt()
    }

    /// How far two heights may differ by chance.
    pub fn chance(self, other: Self) -> f64 {
        3.0 * self.error_of_difference(other)
    }
}

/// The filters spent on judging some searches, in proportion to their own cost.
#[derive(Clone, Copy)]
pub(in crate::fit) struct Effort {
    /// For each search's end, and among which each start is chosen.
    pub rough: usize,
    /// For the best end.
    pub fine: usize,
}

impl Effort {
    pub fn after(passes: usize, searches: usize) -> Self {
        Self {
            rough: (passes / 6).clamp(1, 16),
            fine: (passes.saturating_mul(searches) / 8).clamp(8, 64),
        }
    }
}

/// Where the searches start, on the unconstrained scale.
pub(in crate::fit) struct StartSpread {
    pub medians: Vec<f64>,
    /// The sd of a normal with the same quartiles.
    pub scales: Vec<f64>,
}

impl StartSpread {
    /// Its random numbers are fixed, so that a resumed run finds the same.
    pub fn of(likelihood: &Likelihood) -> Result<Self> {
        let unknowns = &likelihood.unknowns;
        let (rng, mut lost) = (HostRng::new(0, 0, 0), vec![0; unknowns.len()]);
        let draws = (0..SPREAD_DRAWS).map(|_| unknowns.draw(&rng, &mut lost));
        let draws: Vec<Point> = draws.collect::<Result<_>>()?;
        let summary = |k: usize| {
            let mut sorted = Vec::from_iter(draws.iter().map(|point| point.free[k]));
            sorted.sort_by(f64::total_cmp);
            let [lower, median, upper] =
                [1, 2, 3].map(|quarter| sorted[quarter * SPREAD_DRAWS / 4]);
            (median, ((upper - lower) / 1.349).max(1e-150))
        };
        let (medians, scales) = (0..unknowns.len()).map(summary).unzip();
        Ok(Self { medians, scales })
    }
}

/// The height at each point, from this many filters unless it is exact.
pub(in crate::fit) fn heights(
    likelihood: &mut Likelihood,
    points: &[&Point],
    replicates: usize,
) -> Result<Vec<Height>> {
    if points.is_empty() {
        return Ok(Vec::new());
    }
    let replicates = if likelihood.runner.is_exact() {
        1
    } else {
        replicates
    };
    let repeated = points
        .iter()
        .flat_map(|&point| std::iter::repeat_n(point, replicates));
    let estimates = likelihood.estimate(&Vec::from_iter(repeated))?;
    Ok(estimates.chunks(replicates).map(Height::pooled).collect())
}

/// The height at each of some coordinates, which is -inf where the model cannot run.
pub(in crate::fit) fn probe(
    likelihood: &mut Likelihood,
    places: impl IntoIterator<Item = Vec<f64>>,
    replicates: usize,
) -> Result<Vec<Height>> {
    let point = |free| likelihood.unknowns.at(free).ok().flatten();
    let points = Vec::from_iter(places.into_iter().map(point));
    let valid = Vec::from_iter(points.iter().flatten());
    let mut found = likelihood
        .probing(|likelihood| heights(likelihood, &valid, replicates))?
        .into_iter();
    let height = |point: &Option<Point>| {
        point
            .as_ref()
            .and_then(|_| found.next())
            .unwrap_or(Height::NONE)
    };
    Ok(points.iter().map(height).collect())
}

/// The coordinates with the k-th replaced.
pub(in crate::fit) fn with(free: &[f64], k: usize, coordinate: f64) -> Vec<f64> {
    let mut free = free.to_vec();
    free[k] = coordinate;
    free
}

/// The places of the `ends` from the highest down, and each end's height, by the filter that suits them.
pub(in crate::fit) fn ranked(
    likelihood: &mut Likelihood,
    ends: &[&Point],
    effort: Effort,
) -> Result<(Vec<usize>, Vec<Height>)> {
    likelihood.choose_filter(&ends[..effort.rough.min(ends.len())])?;
    let found = heights(likelihood, ends, effort.rough)?;
    let mut order = Vec::from_iter(0..ends.len());
    order.sort_by(|&a, &b| found[b].value.total_cmp(&found[a].value));
    Ok((order, found))
}

/// The sd that the curvature implies along each of the `axes`, while the other coordinates stay. Each axis
/// comes with a first guess.
pub(in crate::fit) fn widths(
    likelihood: &mut Likelihood,
    (free, height): (&[f64], f64),
    axes: &[(usize, f64)],
    replicates: usize,
) -> Result<Vec<f64>> {
    let limit = |&(k, guess): &(usize, f64)| match likelihood.unknowns.each[k].is_transformed() {
        true => WIDEST[0],
        false => WIDEST[1] * guess.max(free[k].abs()),
    };
    let limits = Vec::from_iter(axes.iter().map(limit));
    let mut widths = Vec::from_iter(
        axes.iter()
            .zip(&limits)
            .map(|(axis, limit)| axis.1.min(*limit)),
    );
    // Each axis that is still being measured, and whether its last step was too long.
    let mut pending = Vec::from_iter((0..axes.len()).map(|axis| (axis, None)));
    for _ in 0..MOST_TRIPLINGS {
        let either_side = |&(axis, _): &(usize, _)| {
            let k = axes[axis].0;
            [-1.0, 1.0].map(|sign| with(free, k, free[k] + sign * widths[axis]))
        };
        let found = probe(likelihood, pending.iter().flat_map(either_side), replicates)?;
        let mut pairs = found.chunks(2);
        pending.retain_mut(|(axis, was_long)| {
            let sides = pairs.next().expect("each axis has two probes");
            let (fall, width) = (
                height - 0.5 * (sides[0].value + sides[1].value),
                &mut widths[*axis],
            );
            if (FALLS[0]..=FALLS[1]).contains(&fall) {
                *width /= (2.0 * fall).sqrt();
                return false;
            }
            let is_long = fall > FALLS[1];
            let is_over =
                was_long.replace(is_long) == Some(!is_long) || !is_long && *width >= limits[*axis];
            if is_long {
                *width /= 3.0;
            } else if !is_over {
                *width = limits[*axis].min(3.0 * *width);
            }
            !is_over
        });
        if pending.is_empty() {
            break;
        }
    }
    Ok(widths)
}
