//! Summaries of angles, in the same single pass as any others.
//!
//! The mean is the direction of the mean sine and cosine. Spreads and quantiles need the circle cut
//! open opposite that mean, which is not known until the pass has ended. So the pass summarises the
//! angle's offset from each of four centres, a quarter turn apart, and the host takes the nearest.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use smc_core::math::{atan, cos, sin};
use smc_model::Real;

const CENTRES: [f64; 4] = [0.0, FRAC_PI_2, PI, -FRAC_PI_2];
/// The offsets, then the sine and the cosine.
const COLUMNS_PER_ANGLE: usize = CENTRES.len() + 2;

/// Which of some quantities are angles. The columns that an angle adds follow all the quantities.
#[derive(Clone, Debug)]
pub struct Angles {
    quantities: usize,
    /// In rising order.
    angles: Vec<usize>,
}

/// Where a quantity's summaries are.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub mean: f64,
    /// The column that has the quantity's spread, and its quantiles less `centre`.
    pub column: usize,
    pub centre: Option<f64>,
}

impl Angles {
    pub fn among(names: &[String], angle_names: &[String]) -> Self {
        let is_angle = |&k: &usize| angle_names.contains(&names[k]);
        Self {
            quantities: names.len(),
            angles: (0..names.len()).filter(is_angle).collect(),
        }
    }

    /// The number of columns, those of the quantities included.
    pub fn columns(&self) -> usize {
        self.quantities + COLUMNS_PER_ANGLE * self.angles.len()
    }

    /// The columns that a [`Reading`] can name, in rising order.
    pub(super) fn spread_columns(&self) -> Vec<usize> {
        let plain = (0..self.quantities).filter(|&k| self.first_column(k).is_none());
        let firsts = (self.quantities..self.columns()).step_by(COLUMNS_PER_ANGLE);
        plain
            .chain(firsts.flat_map(|first| first..first + CENTRES.len()))
            .collect()
    }

    /// The added columns, given the quantities.
    pub(super) fn added(&self, values: &[Real]) -> Vec<Real> {
        let of_angle = |&k: &usize| {
            let x = values[k].wrap_angle();
            CENTRES
                .map(|centre| (x - centre).wrap_angle())
                .into_iter()
                .chain([x.sin(), x.cos()])
        };
        self.angles.iter().flat_map(of_angle).collect()
    }

    /// All the columns, given the quantities on the host.
    pub fn expanded(&self, values: &[f64]) -> Vec<f64> {
        let of_angle = |&k: &usize| {
            let x = wrap(values[k]);
            CENTRES
                .map(|centre| wrap(x - centre))
                .into_iter()
                .chain([sin(x), cos(x)])
        };
        values
            .iter()
            .copied()
            .chain(self.angles.iter().flat_map(of_angle))
            .collect()
    }

    /// For one quantity, given the mean of any column.
    pub fn read(&self, quantity: usize, mean_of: impl Fn(usize) -> f64) -> Reading {
        let Some(first) = self.first_column(quantity) else {
            return Reading {
                mean: mean_of(quantity),
                column: quantity,
                centre: None,
            };
        };
        let [sine, cosine] = [0, 1].map(|k| mean_of(first + CENTRES.len() + k));
        let mean = direction(sine, cosine);
        let quarters = (mean / FRAC_PI_2).round();
        Reading {
            mean,
            column: first + quarters.rem_euclid(4.0) as usize,
            centre: Some(quarters * FRAC_PI_2),
        }
    }

    fn first_column(&self, quantity: usize) -> Option<usize> {
        let rank = self.angles.binary_search(&quantity).ok()?;
        Some(self.quantities + COLUMNS_PER_ANGLE * rank)
    }
}

impl Reading {
    /// How far `other` is from the mean: for an angle, the shorter way round.
    pub(super) fn gap(&self, other: f64) -> f64 {
        let gap = other - self.mean;
        self.centre.map_or(gap, |_| wrap(gap))
    }
}

/// Gives the circular mean of some angles, and moves each by whole turns to within π of it.
pub fn unwrap(angles: &mut [f64]) -> f64 {
    let [sine, cosine] = [sin, cos].map(|part| angles.iter().map(|&x| part(wrap(x))).sum());
    let mean = direction(sine, cosine);
    angles.iter_mut().for_each(|x| *x = mean + wrap(*x - mean));
    mean
}

fn direction(sine: f64, cosine: f64) -> f64 {
    let from_axis = if sine == 0.0 {
        0.0
    } else {
        atan(sine / cosine.abs())
    };
    if cosine < 0.0 {
        PI.copysign(from_axis) - from_axis
    } else {
        from_axis
    }
}

fn wrap(angle: f64) -> f64 {
    angle - TAU * (angle / TAU).round()
}
