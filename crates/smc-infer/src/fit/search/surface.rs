//! Measures the likelihood's surface, exactly or by replicate filters.

use smc_core::Result;
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;
use smc_engine::summary::replicates::{log_mean, standard_error};

use crate::batch::variance;
use crate::fit::likelihood::Likelihood;
use crate::fit::ranking::Ranking;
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
    /// The variance of one filter's log-likelihood, in the unit where that is largest.
    pub variance: f64,
}

stored_as!(Height => schema::fit::Height { value, error, variance });

impl Height {
    const NONE: Self = Self::exactly(f64::NEG_INFINITY);

    pub const fn exactly(value: f64) -> Self {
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

    /// Of the blocks together, each of which has pooled its own replicates.
    fn total(likelihood: &Likelihood, by_unit: &[Self]) -> Self {
        let add = |sum: Self, block: Self| Self {
            value: sum.value + block.value,
            error: sum.error_of_difference(block),
            variance: sum.variance.max(block.variance),
        };
        likelihood
            .blocks()
            .map(|unit| by_unit[unit])
            .reduce(add)
            .unwrap_or(Self::NONE)
    }

    fn fall_to(self, there: Self) -> Fall {
        Fall {
            value: self.value - there.value,
            error: self.error_of_difference(there),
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

/// How much lower the log-likelihood is elsewhere.
#[derive(Clone, Copy)]
pub(in crate::fit) struct Fall {
    pub value: f64,
    pub error: f64,
}

impl Fall {
    /// How large it may be by chance.
    pub fn chance(self) -> f64 {
        3.0 * self.error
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

/// For each point, each unit's height, from this many filters unless it is exact.
fn unit_heights(
    likelihood: &mut Likelihood,
    points: &[&Point],
    replicates: usize,
) -> Result<Vec<Vec<Height>>> {
    if points.is_empty() {
        return Ok(Vec::new());
    }
    let (replicates, units) = (
        if likelihood.runner.is_exact() {
            1
        } else {
            replicates
        },
        likelihood.series.len(),
    );
    let repeated = points
        .iter()
        .flat_map(|&point| std::iter::repeat_n(point, replicates));
    let estimates = likelihood.estimate_units(&Vec::from_iter(repeated))?;
    let of_point = |all: &[f64]| {
        Vec::from_iter((0..units).map(|unit| {
            Height::pooled(&Vec::from_iter(all[unit..].iter().step_by(units).copied()))
        }))
    };
    Ok(estimates.chunks(replicates * units).map(of_point).collect())
}

/// The height at each point.
pub(in crate::fit) fn heights(
    likelihood: &mut Likelihood,
    points: &[&Point],
    replicates: usize,
) -> Result<Vec<Height>> {
    let by_unit = unit_heights(likelihood, points, replicates)?;
    Ok(by_unit
        .iter()
        .map(|units| Height::total(likelihood, units))
        .collect())
}

/// Each unit's height at each of some coordinates, which is -inf where the model cannot run with its values.
pub(in crate::fit) fn probe_units(
    likelihood: &mut Likelihood,
    places: impl IntoIterator<Item = Vec<f64>>,
    replicates: usize,
) -> Result<Vec<Vec<Height>>> {
    let unknowns = &likelihood.unknowns;
    let locate = |free| {
        let (point, log_priors) = unknowns.locate(free).ok()?;
        let ruled_out = (0..log_priors.len()).filter(|&k| !log_priors[k].is_finite());
        Some((
            point,
            ruled_out
                .map(|k| unknowns.owner(k))
                .collect::<Option<Vec<usize>>>()?,
        ))
    };
    let located = Vec::from_iter(places.into_iter().map(locate));
    let valid = Vec::from_iter(located.iter().flatten().map(|(point, _)| point));
    let mut found = likelihood
        .probing(|likelihood| unit_heights(likelihood, &valid, replicates))?
        .into_iter();
    let heights = |located: &Option<(Point, Vec<usize>)>| {
        let mut heights = located
            .as_ref()
            .and_then(|_| found.next())
            .unwrap_or_else(|| vec![Height::NONE; likelihood.series.len()]);
        for &unit in located.iter().flat_map(|(_, ruled_out)| ruled_out) {
            (heights[unit], heights[likelihood.leaders[unit]]) = (Height::NONE, Height::NONE);
        }
        heights
    };
    Ok(located.iter().map(heights).collect())
}

/// The height at each of some coordinates, which is -inf where the model cannot run.
pub(in crate::fit) fn probe(
    likelihood: &mut Likelihood,
    places: impl IntoIterator<Item = Vec<f64>>,
    replicates: usize,
) -> Result<Vec<Height>> {
    let by_unit = probe_units(likelihood, places, replicates)?;
    Ok(by_unit
        .iter()
        .map(|units| Height::total(likelihood, units))
        .collect())
}

/// The fall from a point of this `height` on each of some `moves`, which replace one coordinate. A unit's own
/// coordinate is judged by its block alone, so one probe makes a move in every block.
pub(in crate::fit) fn falls(
    likelihood: &mut Likelihood,
    (free, height): (&[f64], Height),
    moves: &[(usize, f64)],
    replicates: usize,
) -> Result<Vec<Fall>> {
    let block_of = |k: usize| {
        likelihood
            .unknowns
            .owner(k)
            .map(|unit| likelihood.leaders[unit])
    };
    let blocks = Vec::from_iter(moves.iter().map(|&(k, _)| block_of(k)));
    // The first layer is the point itself.
    let (mut layers, mut shared, mut depths) =
        (Vec::new(), Vec::new(), vec![0; likelihood.leaders.len()]);
    let mut places = Vec::new();
    for (&(k, coordinate), block) in moves.iter().zip(&blocks) {
        if let &Some(block) = block {
            depths[block] += 1;
            layers.resize_with(layers.len().max(depths[block] + 1), || free.to_vec());
            layers[depths[block]][k] = coordinate;
            places.push(depths[block]);
        } else {
            places.push(shared.len());
            shared.push(with(free, k, coordinate));
        }
    }
    let count = layers.len();
    let found = probe_units(likelihood, layers.into_iter().chain(shared), replicates)?;
    let fall = |(block, place): (Option<usize>, usize)| match block {
        Some(block) => found[0][block].fall_to(found[place][block]),
        None => height.fall_to(Height::total(likelihood, &found[count + place])),
    };
    Ok(blocks.into_iter().zip(places).map(fall).collect())
}

/// The coordinates with the k-th replaced.
pub(in crate::fit) fn with(free: &[f64], k: usize, coordinate: f64) -> Vec<f64> {
    let mut free = free.to_vec();
    free[k] = coordinate;
    free
}

/// The order of the `ends`, and each one's height, by the filter that suits them.
pub(in crate::fit) fn ranked(
    likelihood: &mut Likelihood,
    ends: &[&Point],
    effort: Effort,
) -> Result<(Ranking, Vec<Height>)> {
    likelihood.choose_filter(&ends[..effort.rough.min(ends.len())])?;
    let found = unit_heights(likelihood, ends, effort.rough)?;
    let values = Vec::from_iter(found.iter().flatten().map(|height| height.value));
    Ok((
        Ranking::new(likelihood, &values),
        found
            .iter()
            .map(|units| Height::total(likelihood, units))
            .collect(),
    ))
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
            [-1.0, 1.0].map(|sign| (k, free[k] + sign * widths[axis]))
        };
        let moves = Vec::from_iter(pending.iter().flat_map(either_side));
        let found = falls(
            likelihood,
            (free, Height::exactly(height)),
            &moves,
            replicates,
        )?;
        let mut pairs = found.chunks(2);
        pending.retain_mut(|(axis, was_long)| {
            let sides = pairs.next().expect("each axis has two probes");
            let (fall, width) = (0.5 * (sides[0].value + sides[1].value), &mut widths[*axis]);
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
