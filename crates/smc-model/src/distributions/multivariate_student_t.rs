//! The multivariate t distribution.

use super::{Distribution, Draws, Gamma, MultivariateNormal, Requirement};
use crate::{Condition, IntoReal, Real, Support, shape};

/// The multivariate t distribution, by its location, scale matrix and degrees of freedom.
///
/// An observation with missing components has the marginal density of the others.
#[derive(Clone, Debug)]
pub struct MultivariateStudentT {
    location: Vec<Real>,
    /// With the scale matrix as its covariance, about 0.
    normal: MultivariateNormal,
    df: Real,
}

impl MultivariateStudentT {
    /// `scale` is given row by row, and must be symmetric and positive definite. The covariance is
    /// `scale` × `df` / (`df` - 2).
    pub fn new(
        location: impl IntoIterator<Item = impl IntoReal>,
        scale: impl IntoIterator<Item = impl IntoIterator<Item = impl IntoReal>>,
        df: impl IntoReal,
    ) -> Self {
        let location = shape::reals(location);
        Self {
            normal: MultivariateNormal::new(vec![0.0; location.len()], scale),
            location,
            df: df.into(),
        }
    }
}

impl Distribution for MultivariateStudentT {
    type Value = Vec<Real>;

    fn name(&self) -> &str {
        "MultivariateStudentT"
    }

    fn dimension(&self) -> usize {
        self.location.len()
    }

    fn support(&self) -> Support {
        Support::Real
    }

    fn requirements(&self) -> Vec<Requirement> {
        let locations = self
            .location
            .iter()
            .map(|&location| Requirement::location("location", location));
        locations
            .chain(self.normal.requirements())
            .chain([Requirement::positive("df", self.df)])
            .collect()
    }

    fn raw_draw(&self, draws: &Draws) -> Vec<Real> {
        let stretch = 1.0
            / Gamma::new(0.5 * self.df, 0.5 * self.df)
                .raw_draw(draws)
                .sqrt();
        let each = self.normal.raw_draw(draws).into_iter().zip(&self.location);
        each.map(|(noise, &location)| noise.mul_add(stretch, location))
            .collect()
    }

    fn raw_log_density(&self, x: &Vec<Real>) -> Real {
        self.raw_marginal_log_density(x, &vec![false.into(); x.len()])
    }

    fn raw_marginal_log_density(&self, x: &Vec<Real>, missing: &[Condition]) -> Real {
        let residual = Vec::from_iter(
            x.iter()
                .zip(&self.location)
                .map(|(&x, &location)| x - location),
        );
        let [squares, log_normaliser] = self.normal.standardised(&residual, missing);
        let half_seen: Real = missing.iter().map(|missing| missing.pick(0.0, 0.5)).sum();
        let half = 0.5 * self.df;
        let constant = (half + half_seen).ln_gamma() - half.ln_gamma() - half_seen * half.ln();
        (squares / self.df)
            .ln_1p()
            .mul_add(-(half + half_seen), constant - log_normaliser)
    }
}
