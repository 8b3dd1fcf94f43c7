//! The times of a path: the rows of the data, after the start if a transition comes first.

use ndarray::{Array2, Axis};
use smc_model::StateSpaceModel;
use smc_model::derive::DensityUser;

pub(super) const GIBBS: DensityUser = DensityUser {
    name: "particle Gibbs",
    others: "pmmh, smc2 or if2",
};

#[derive(Clone)]
pub(super) struct PathTimes {
    /// The model's series at each time. An unobserved start has the first row's.
    pub series: Array2<f64>,
    unobserved: usize,
}

impl PathTimes {
    pub fn new(model: &StateSpaceModel, series: &Array2<f64>) -> Self {
        let unobserved = usize::from(model.transition_first());
        let rows = Vec::from_iter((0..unobserved).chain(0..series.nrows()));
        Self {
            series: series.select(Axis(0), &rows),
            unobserved,
        }
    }

    pub fn count(&self) -> usize {
        self.series.nrows()
    }

    pub fn row(&self, time: usize) -> usize {
        time.saturating_sub(self.unobserved)
    }
}
