//! Maximises a cheap likelihood on the host, for a ready-made model's defaults.
//!
//! It uses smc's own `exp`, so the defaults have the same bits on every machine.

use smc_core::math::exp;

use crate::defaults::Defaults;

const TOLERANCE: f64 = 1e-7;
const MOST_ITERATIONS: usize = 2000;
/// The search starts at the best of these offsets in every coordinate.
const OFFSETS: [f64; 4] = [0.0, -1.0, 1.0, -2.0];

/// A parameter on an unconstrained scale that is free of the data's units.
#[derive(Clone, Copy)]
pub struct Coordinate {
    value: fn(f64, f64) -> f64,
    centre: f64,
    /// The sd of a normal penalty about the centre, which holds a value that the data leave open.
    width: f64,
    fixed: Option<f64>,
}

impl Coordinate {
    pub fn linear(centre: f64, width: f64) -> Self {
        Self::new(|centre, offset| centre + offset, centre, width)
    }

    pub fn log(centre: f64, width: f64) -> Self {
        Self::new(|centre, offset| centre * exp(offset), centre, width)
    }

    pub fn logit(centre: f64, width: f64) -> Self {
        let value = |centre: f64, offset: f64| centre / (centre + (1.0 - centre) * exp(-offset));
        Self::new(value, centre, width)
    }

    /// Held at the value that the user gave the parameter, if there is one.
    pub fn of(self, defaults: &Defaults, name: &str) -> Self {
        self.held_at(defaults.given(name))
    }

    pub fn held_at(self, fixed: Option<f64>) -> Self {
        Self { fixed, ..self }
    }

    fn new(value: fn(f64, f64) -> f64, centre: f64, width: f64) -> Self {
        let fixed = None;
        Self {
            value,
            centre,
            width,
            fixed,
        }
    }
}

/// The values at which the penalised log-likelihood is highest.
pub fn maximise<const N: usize>(
    coordinates: [Coordinate; N],
    log_likelihood: impl Fn([f64; N]) -> f64,
) -> [f64; N] {
    let free = Vec::from_iter((0..N).filter(|&k| coordinates[k].fixed.is_none()));
    let values = |offsets: &[f64]| {
        let mut values = coordinates.map(|coordinate| coordinate.fixed.unwrap_or(f64::NAN));
        for (&k, &offset) in free.iter().zip(offsets) {
            values[k] = (coordinates[k].value)(coordinates[k].centre, offset);
        }
        values
    };
    if free.is_empty() {
        return values(&[]);
    }
    let cost = |offsets: &[f64]| {
        let scaled = free
            .iter()
            .zip(offsets)
            .map(|(&k, x)| x / coordinates[k].width);
        let cost = 0.5 * scaled.map(|z| z * z).sum::<f64>() - log_likelihood(values(offsets));
        if cost.is_nan() { f64::INFINITY } else { cost }
    };
    let grid_point = |index: usize| {
        let offset = |(digit, &k): (u32, &usize)| {
            OFFSETS[index / OFFSETS.len().pow(digit) % OFFSETS.len()]
                * coordinates[k].width.min(2.0)
        };
        let point = Vec::from_iter((0..).zip(&free).map(offset));
        (cost(&point), point)
    };
    let grid = (0..OFFSETS.len().pow(free.len() as u32)).map(grid_point);
    let start = grid.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    values(&nelder_mead(start.1, cost))
}

/// Five significant digits, so that a printed value is short, and gives the same run when set.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.4e}").parse().unwrap_or(value)
}

/// The root mean square, which neither overflows nor underflows. NaN for no values, or all 0.
pub fn root_mean_square(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = values.clone().map(f64::abs).fold(0.0, f64::max);
    let squares = values.clone().map(|x| (x / largest) * (x / largest));
    largest * (squares.sum::<f64>() / values.count() as f64).sqrt()
}

/// Nelder and Mead (1965), with the usual coefficients.
fn nelder_mead(start: Vec<f64>, cost: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    let (size, evaluate) = (start.len(), |point: Vec<f64>| (cost(&point), point));
    let towards = |from: &[f64], to: &[f64], share: f64| {
        evaluate(Vec::from_iter(
            from.iter().zip(to).map(|(a, b)| a + share * (b - a)),
        ))
    };
    let corner = |k: usize| {
        (0..size)
            .map(|j| start[j] + 0.5 * f64::from(j == k))
            .collect()
    };
    let mut simplex = Vec::from_iter((0..=size).map(corner).map(evaluate));
    for _ in 0..MOST_ITERATIONS {
        simplex.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (best, worst) = (simplex[0].clone(), simplex[size].clone());
        let is_near = |point: &[f64]| (0..size).all(|j| (point[j] - best.1[j]).abs() < TOLERANCE);
        if simplex.iter().all(|vertex| is_near(&vertex.1)) {
            break;
        }
        let mean = |j: usize| simplex[..size].iter().map(|v| v.1[j]).sum::<f64>() / size as f64;
        let centre = Vec::from_iter((0..size).map(mean));
        let reflected = towards(&centre, &worst.1, -1.0);
        if reflected.0 < best.0 {
            let expanded = towards(&centre, &worst.1, -2.0);
            simplex[size] = std::cmp::min_by(reflected, expanded, |a, b| a.0.total_cmp(&b.0));
        } else if reflected.0 < simplex[size - 1].0 {
            simplex[size] = reflected;
        } else if let contracted = towards(&centre, &worst.1, 0.5)
            && contracted.0 < worst.0
        {
            simplex[size] = contracted;
        } else {
            for vertex in &mut simplex[1..] {
                *vertex = towards(&best.1, &vertex.1, 0.5);
            }
        }
    }
    simplex.swap_remove(0).1
}
