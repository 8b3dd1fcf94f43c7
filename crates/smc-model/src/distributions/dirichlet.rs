//! The Dirichlet distribution.

use super::gamma::standard_draw;
use super::{Distribution, Draws, Gamma, Requirement};
use crate::{Condition, IntoReal, Real, Support, shape};

/// Positive proportions that sum to 1, with means in proportion to the concentrations.
///
/// A proportion below the smallest normal number of the precision is raised to it, so none is 0.
/// Missing proportions are taken as one that holds the rest.
#[derive(Clone, Debug)]
pub struct Dirichlet {
    concentrations: Vec<Real>,
}

impl Dirichlet {
    /// Each concentration must be positive.
    pub fn new(concentrations: impl IntoIterator<Item = impl IntoReal>) -> Self {
        let concentrations = shape::reals(concentrations);
        Self { concentrations }
    }
}

impl Distribution for Dirichlet {
    type Value = Vec<Real>;

    fn name(&self) -> &str {
        "Dirichlet"
    }

    fn dimension(&self) -> usize {
        self.concentrations.len()
    }

    fn support(&self) -> Support {
        Support::Simplex
    }

    fn requirements(&self) -> Vec<Requirement> {
        let each = self.concentrations.iter();
        each.map(|&x| Requirement::positive("concentration", x))
            .collect()
    }

    fn raw_draw(&self, draws: &Draws) -> Vec<Real> {
        let gammas = Vec::from_iter(self.concentrations.iter().map(|&x| standard_draw(x, draws)));
        let largest = gammas
            .iter()
            .map(|gamma| gamma.1)
            .fold(Real::from(f64::NEG_INFINITY), Real::max);
        let parts = Vec::from_iter(
            gammas
                .iter()
                .map(|&(factor, log)| factor * (log - largest).exp()),
        );
        let total: Real = parts.iter().sum();
        parts
            .iter()
            .map(|part| (part / total).max(Real::smallest_normal()))
            .collect()
    }

    fn raw_log_density(&self, x: &Vec<Real>) -> Real {
        self.raw_marginal_log_density(x, &vec![false.into(); x.len()])
    }

    /// The density of independent gammas, given their sum. At this rate no large terms cancel.
    fn raw_marginal_log_density(&self, x: &Vec<Real>, missing: &[Condition]) -> Real {
        let total: Real = self.concentrations.iter().sum();
        let gamma = |shape: Real, part| Gamma::new(shape, total).raw_log_density(&part);
        let (mut sum, mut unseen, mut rest) =
            (-gamma(total, 1.0.into()), Real::from(0.0), Real::from(1.0));
        for ((&shape, &part), missing) in self.concentrations.iter().zip(x).zip(missing) {
            sum += missing.pick(0.0, gamma(shape, part));
            unseen += missing.pick(shape, 0.0);
            rest -= missing.pick(0.0, part);
        }
        let last = rest.gt(0.0).pick(gamma(unseen, rest), f64::NEG_INFINITY);
        sum + unseen.gt(0.0).pick(last, 0.0)
    }
}
