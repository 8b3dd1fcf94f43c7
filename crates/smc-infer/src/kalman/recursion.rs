//! The Kalman filter's and smoother's recursions on the host.

use smc_core::Error;
use smc_core::math::{LN_SQRT_TAU, ln};
use smc_model::derive::{Equations, Source, Subject};

use super::joint::{Backward, Joint, Law};
use super::laws::Gaussian;

pub(super) struct Recursion {
    joint: Joint<f64>,
    /// The log-likelihood is `sum` less the logarithm of `sds`, which is taken seldom.
    sum: f64,
    sds: f64,
}

impl Recursion {
    pub fn new(size: usize) -> Self {
        Self {
            joint: Joint::new(Law::zero(size)),
            sum: 0.0,
            sds: 1.0,
        }
    }

    pub fn log_likelihood(&self) -> f64 {
        self.sum - ln(self.sds)
    }

    /// The state's law, given the data so far.
    pub fn law(&self) -> &Law<f64> {
        &self.joint.law
    }

    /// Takes the equations of the start or of a transition, and tells whether all came out finite. An
    /// observation that is NaN is missing.
    pub fn step(&mut self, equations: &Equations<f64>) -> bool {
        let joint = &mut self.joint;
        joint.begin(equations.noises);
        for (subject, affine) in &equations.each {
            if matches!(subject, Subject::Observed(seen) if seen.is_nan()) {
                continue;
            }
            joint.take(affine.constant, &affine.terms);
            match *subject {
                Subject::Linear(k) | Subject::Sampled(k) => joint.keep_as_state(k),
                Subject::Observed(seen) => {
                    let found = joint.reduce();
                    let surprise = (seen - found.mean) * found.reciprocal;
                    joint.condition(found.reciprocal, surprise);
                    self.sum -= 0.5 * surprise * surprise + LN_SQRT_TAU;
                    self.sds *= found.sd;
                    if !(1e-100..1e100).contains(&self.sds) {
                        self.sum -= ln(std::mem::replace(&mut self.sds, 1.0));
                    }
                }
            }
        }
        joint.finish();
        let Law { mean, root } = &joint.law;
        (self.sum + 0.0 * mean.iter().chain(root).sum::<f64>()).is_finite()
    }

    /// The law of the states and then the observations that these equations make, before it takes them.
    pub fn predict(&mut self, equations: &Equations<f64>) -> Gaussian {
        let (joint, mut observed) = (&mut self.joint, Vec::new());
        joint.begin(equations.noises);
        for (subject, affine) in &equations.each {
            joint.take(affine.constant, &affine.terms);
            match *subject {
                Subject::Linear(k) | Subject::Sampled(k) => joint.keep_as_state(k),
                Subject::Observed(_) => observed.push((joint.mean, joint.loadings.clone())),
            }
        }
        let state = |k| {
            joint.take(0.0, &[(Source::New(k), 1.0)]);
            (joint.mean, joint.loadings.clone())
        };
        let states = Vec::from_iter((0..equations.each.len() - observed.len()).map(state));
        Gaussian::from_rows(&[states, observed].concat())
    }

    /// What the smoother needs of the step just taken.
    pub fn footprint(&mut self) -> Footprint {
        Footprint {
            filtered: self.joint.law.clone(),
            backward: self.joint.backward(),
        }
    }
}

pub(super) fn no_density(row: usize) -> Error {
    Error::Model(format!(
        "at step {} an observation has no variance, or no density in f64",
        row + 1
    ))
}

pub(super) struct Footprint {
    filtered: Law<f64>,
    backward: Backward<f64>,
}

/// The host memory of one row's footprint and laws.
pub(super) fn bytes_per_row(size: usize) -> u128 {
    256 + 64 * (size as u128 + 1).pow(2)
}

/// Each row's state given all the data, from the last row.
pub(super) fn smoothed(rows: &[Footprint]) -> impl Iterator<Item = Gaussian> {
    let size = rows.first().map_or(0, |row| row.filtered.mean.len());
    (rows.iter().rev()).scan(Gaussian::standard(size), |normals, row| {
        let law = Gaussian::from(&row.filtered).given(normals);
        *normals = normals.earlier(&row.backward);
        Some(law)
    })
}

/// One draw of each row's state given all the data, from the last row.
pub(super) fn path(rows: &[Footprint], normal: impl Fn() -> f64) -> impl Iterator<Item = Vec<f64>> {
    let size = rows.first().map_or(0, |row| row.filtered.mean.len());
    let fresh = move || Vec::from_iter((0..size).map(|_| normal()));
    (rows.iter().rev()).scan(fresh(), move |normals, row| {
        let state = row.filtered.at(normals);
        *normals = row.backward.draw(normals, &fresh());
        Some(state)
    })
}
