//! The few numbers that a pass sends back to the host.

use ndarray::Array2;

use super::Float;

/// What one pass did at one step.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// A record for each filter.
    pub records: Vec<Record>,
    /// For each filter in turn, the moments of each summary.
    pub moments: Vec<Moments>,
    /// For each filter in turn, the maximum of each column that [`Statistics`](super::Statistics) names.
    pub maxima: Vec<f64>,
    /// For each filter in turn, the covariance of each set of columns.
    pub covariances: Vec<Covariance>,
    /// For each column in turn, the quantile at each probability.
    pub quantiles: Vec<f64>,
    /// The Monte Carlo standard error of each quantile, given two living filters or more.
    pub quantile_se: Vec<f64>,
}

impl Report {
    pub fn moments_of(&self, filter: usize) -> &[Moments] {
        self.of_filter(&self.moments, filter)
    }

    pub fn maxima_of(&self, filter: usize) -> &[f64] {
        self.of_filter(&self.maxima, filter)
    }

    pub fn covariances_of(&self, filter: usize) -> &[Covariance] {
        self.of_filter(&self.covariances, filter)
    }

    fn of_filter<'a, T>(&self, all: &'a [T], filter: usize) -> &'a [T] {
        let count = all.len() / self.records.len();
        &all[filter * count..][..count]
    }
}

/// The weighted mean and covariance of some columns. They are NaN in a filter that is not alive.
#[derive(Clone, Debug, Default)]
pub struct Covariance {
    pub mean: Vec<f64>,
    pub matrix: Array2<f64>,
}

/// One filter's weights after a pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    /// The rise in the log normalising constant: -inf after a collapse, NaN after a fault.
    pub log_increment: f64,
    /// 0 after a collapse or a fault.
    pub ess: f64,
    /// Whether the pass began by resampling.
    pub resampled: bool,
    pub accepted: u32,
}

impl Record {
    /// From the largest log-weight, and the logarithm of the ratio of the sum of relative weights
    /// to the sum before the pass. The two are added in f64, as the first can dwarf the second.
    pub fn new<F: Float>(weighs: bool, largest: F, log_ratio: F, ess: F) -> Self {
        let largest: f64 = largest.into();
        let (log_increment, ess) = match largest.is_finite() {
            true if weighs => (largest + log_ratio.into(), ess.into()),
            true => (0.0, ess.into()),
            false => (largest, 0.0),
        };
        Self {
            log_increment,
            ess,
            ..Self::default()
        }
    }

    pub fn is_alive(&self) -> bool {
        self.log_increment.is_finite()
    }
}

/// The sums of one filter's records. `kernels/totals.cl` is its twin.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Total {
    /// -inf after a collapse, and NaN after a fault.
    pub log_normalizing_constant: f64,
    pub lowest_ess: f32,
    pub passes_survived: u32,
}

impl Total {
    pub const START: Self = Self {
        log_normalizing_constant: 0.0,
        lowest_ess: f32::MAX,
        passes_survived: 0,
    };

    pub fn is_alive(&self) -> bool {
        self.log_normalizing_constant.is_finite()
    }

    pub fn add(totals: &mut [Self], reports: &[Report]) {
        for report in reports {
            let pairs = totals.iter_mut().zip(&report.records);
            for (total, record) in pairs.filter(|(total, _)| total.is_alive()) {
                total.log_normalizing_constant += record.log_increment;
                if record.is_alive() {
                    total.lowest_ess = total.lowest_ess.min(record.ess as f32);
                    total.passes_survived += 1;
                }
            }
        }
    }
}

/// A weighted mean and variance.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    pub mean: f64,
    pub variance: f64,
}

impl Moments {
    /// From a pivot near the mean and the first two moments about it, which keeps a small spread
    /// around a large mean accurate.
    pub fn new<F: Float>(about_pivot: [F; 3]) -> Self {
        let [pivot, first, second]: [f64; 3] = about_pivot.map(Into::into);
        let variance = second - first * first;
        Self {
            mean: pivot + first,
            variance: if variance < 0.0 { 0.0 } else { variance },
        }
    }

    pub fn is_finite(&self) -> bool {
        self.mean.is_finite() && self.variance.is_finite()
    }
}
