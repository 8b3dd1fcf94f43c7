//! Exact answers by conditioning one joint normal distribution, which shares no code with smc.

use std::ops::{Add, Mul};

/// A constant, then a coefficient for each independent standard normal.
#[derive(Clone)]
pub struct Gaussian(Vec<f64>);

impl Add for Gaussian {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let at = |of: &Self, k| of.0.get(k).copied().unwrap_or(0.0);
        Self(
            (0..self.0.len().max(other.0.len()))
                .map(|k| at(&self, k) + at(&other, k))
                .collect(),
        )
    }
}

impl Mul<&Gaussian> for f64 {
    type Output = Gaussian;
    fn mul(self, other: &Gaussian) -> Gaussian {
        Gaussian(other.0.iter().map(|x| self * x).collect())
    }
}

impl Gaussian {
    pub fn covariance(&self, other: &Self) -> f64 {
        (self.0.iter().zip(&other.0).skip(1))
            .map(|(a, b)| a * b)
            .sum()
    }

    pub fn moments(&self) -> [f64; 2] {
        [self.0[0], self.covariance(self).sqrt()]
    }
}

#[derive(Default)]
pub struct World {
    normals: usize,
    /// What was new in each observation, and its value.
    innovations: Vec<(Gaussian, f64)>,
    pub log_likelihood: f64,
}

impl World {
    pub fn normal(&mut self, mean: f64, sd: f64) -> Gaussian {
        self.normals += 1;
        Gaussian([vec![mean], vec![0.0; self.normals - 1], vec![sd]].concat())
    }

    /// Its law given the observations so far.
    pub fn given(&self, quantity: &Gaussian) -> Gaussian {
        self.innovations
            .iter()
            .fold(quantity.clone(), |rest, (new, seen)| {
                let slope = rest.covariance(new) / new.covariance(new);
                rest + -slope * new + Gaussian(vec![slope * seen])
            })
    }

    pub fn observe(&mut self, quantity: &Gaussian, seen: f64) {
        if !seen.is_nan() {
            let new = self.given(quantity);
            let [mean, sd] = new.moments();
            self.log_likelihood -=
                0.5 * ((seen - mean) / sd).powi(2) + (sd * std::f64::consts::TAU.sqrt()).ln();
            self.innovations.push((new, seen));
        }
    }
}
