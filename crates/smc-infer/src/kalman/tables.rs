//! The exact summaries of a linear and Gaussian model.

use std::ops::Range;

use ndarray::{Array3, ArrayView1, ArrayView2};
use smc_core::{Error, Result, memory};
use smc_engine::{Estimates, SummaryOptions};
use smc_model::StateSpaceModel;
use smc_model::derive::Affine;

use super::laws::{Gaussian, normal_score};
use super::model::{LinearModel, Walk};
use super::recursion::{self, Footprint};
use crate::host_rng::HostRng;

/// Summaries that are exact for the states, the observations and the affine derived quantities.
pub(crate) struct ExactTable {
    pub estimates: Estimates,
    scores: Vec<f64>,
    covariance: bool,
}

impl ExactTable {
    pub fn new(names: Vec<String>, options: &SummaryOptions) -> Self {
        Self {
            estimates: Estimates::new(names, options.quantiles.clone()),
            scores: options.quantiles.iter().map(|&p| normal_score(p)).collect(),
            covariance: options.covariance,
        }
    }

    /// It fails with the name of a quantity that is not finite.
    fn push(&mut self, law: &Gaussian, row: usize) -> Result<()> {
        let summary = law.summary(&self.scores, self.covariance);
        let mut summary = summary.map_err(|k| Error::summary(row, &self.estimates.names()[k]))?;
        summary.mean_se = vec![0.0; summary.mean.len()];
        summary.quantile_se = vec![0.0; summary.quantiles.len()];
        self.estimates.push(&summary);
        Ok(())
    }
}

/// The Kalman filter on its way through the rows, with whatever it has been asked to keep.
pub(crate) struct ExactFilter<'a> {
    walk: Walk<'a>,
    size: usize,
    /// The log-likelihood after each row so far.
    pub running: Vec<f64>,
    /// With those of any forecast.
    pub rows: usize,
    pub filtered: Option<ExactTable>,
    pub predicted: Option<ExactTable>,
    /// Row after row, the filtered state's mean and triangular root.
    pub laws: Option<Vec<f64>>,
    footprints: Option<Vec<Footprint>>,
    /// Of each row that has a footprint.
    derived: Vec<Vec<Option<Affine<f64>>>>,
}

impl<'a> ExactFilter<'a> {
    /// One that keeps the likelihood alone.
    pub fn new(model: &'a LinearModel, parameters: &'a [f64]) -> Self {
        Self {
            walk: model.walk(parameters),
            size: model.size,
            running: Vec::new(),
            rows: 0,
            filtered: None,
            predicted: None,
            laws: None,
            footprints: None,
            derived: Vec::new(),
        }
    }

    /// Makes it keep what smoothing this many rows needs.
    pub fn keep_footprints(&mut self, rows: usize) -> Result<()> {
        self.footprints = Some(Vec::new());
        memory::check_host(rows as u128 * recursion::bytes_per_row(self.size))
    }

    pub fn advance(&mut self, row: ArrayView1<f64>) -> Result<()> {
        let mut predicted = self.predicted.take();
        self.predict_and_step(row, predicted.as_mut())?;
        self.predicted = predicted;
        self.running.push(self.walk.recursion.log_likelihood());
        let (law, derived) = (self.walk.recursion.law(), &self.walk.prepared().derived);
        if let Some(table) = &mut self.filtered {
            let all = Gaussian::from(law).with_derived(self.size, derived);
            table.push(&all, self.rows - 1)?;
        }
        if let Some(laws) = &mut self.laws {
            laws.extend(law.mean.iter().chain(&law.root));
        }
        if let Some(footprints) = &mut self.footprints {
            self.derived.push(derived.clone());
            footprints.push(self.walk.recursion.footprint());
        }
        Ok(())
    }

    /// Adds to `table` these rows past the data, which have no observations.
    pub fn forecast(&mut self, series: ArrayView2<f64>, table: &mut ExactTable) -> Result<()> {
        (series.rows().into_iter()).try_for_each(|row| self.predict_and_step(row, Some(table)))
    }

    /// Fills `table` from the last row to the first. It gives the rows' laws in time order, as
    /// [`laws`](Self::laws) has them, if it keeps those.
    pub fn smooth(&self, table: &mut ExactTable) -> Result<Vec<f64>> {
        let (footprints, mut laws) = (self.footprints.as_deref().unwrap_or_default(), Vec::new());
        for (law, row) in recursion::smoothed(footprints).zip((0..footprints.len()).rev()) {
            table.push(&law.with_derived(self.size, &self.derived[row]), row)?;
            if self.laws.is_some() {
                let law = law.triangular(self.size);
                laws.extend(law.mean.iter().chain(&law.root).rev());
            }
        }
        laws.reverse();
        Ok(laws)
    }

    /// Independent draws of all the states given all the data, by path, row and state. Each of the
    /// `indices` has its own random numbers.
    pub fn paths(&self, indices: Range<usize>, seed: u64) -> Array3<f64> {
        let footprints = self.footprints.as_deref().unwrap_or_default();
        let mut paths = Array3::zeros((indices.len(), footprints.len(), self.size));
        for (index, mut path) in indices.zip(paths.outer_iter_mut()) {
            let rng = HostRng::new(seed, 0, index);
            let states = recursion::path(footprints, || rng.normal());
            for (mut row, state) in path.outer_iter_mut().rev().zip(states) {
                row.assign(&ndarray::aview1(&state));
            }
        }
        paths
    }

    fn predict_and_step(
        &mut self,
        row: ArrayView1<f64>,
        table: Option<&mut ExactTable>,
    ) -> Result<()> {
        let number = self.rows;
        self.walk.prepare(number, row)?;
        if let Some(table) = table {
            let law = (self.walk.predict()).with_derived(self.size, &self.walk.prepared().derived);
            (table.push(&law, number))
                .map_err(|error| self.walk.fault(number, row).unwrap_or(error))?;
        }
        self.rows += 1;
        self.walk.step(number, row)
    }
}

impl LinearModel {
    /// Whether the exact summaries hold for each state, derived quantity and observation. They do not
    /// for an angle, or for a quantity that is not affine in the states.
    pub fn exact_columns(&self, model: &StateSpaceModel) -> Result<Vec<bool>> {
        let angles = model.derive(|open| Ok(open.angle_names()))?;
        let names = [&model.reported_names(), model.observation_names()].concat();
        let are_affine = (std::iter::repeat_n(true, self.size).chain(self.affine_derived()))
            .chain(std::iter::repeat(true));
        let is_exact = |(name, is_affine): (&String, bool)| is_affine && !angles.contains(name);
        Ok(names.iter().zip(are_affine).map(is_exact).collect())
    }
}
