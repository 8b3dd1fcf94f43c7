//! Summaries over time.

use ndarray::{ArrayView2, ArrayView3};

use super::Summary;
use crate::checkpoint::Stored;
use crate::checkpoint::schema::{Tables, unit};

/// Summaries of some quantities, with a row for each step and a column for each quantity.
///
/// With replicates, they are those of the equal mixture of the ones that have not collapsed.
/// An estimate that is withheld, because it cannot be trusted, is NaN.
///
/// An angle has its circular mean, from -π to π. Its other summaries are taken with the circle cut open
/// within π/4 of the point opposite that mean, so its quantiles rise through the mean, and may pass ±π.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Estimates {
    names: Vec<String>,
    probabilities: Vec<f64>,
    steps: usize,
    mean: Vec<f64>,
    sd: Vec<f64>,
    mean_se: Vec<f64>,
    quantiles: Vec<f64>,
    quantile_se: Vec<f64>,
    covariance: Vec<f64>,
    /// For each row, the means of the values that have no name.
    diagnostics: Vec<f64>,
}

const IS_FULL: &str = "every row has an entry for each quantity";

#[doc(hidden)]
impl Estimates {
    pub fn new(names: Vec<String>, probabilities: Vec<f64>) -> Self {
        Self {
            names,
            probabilities,
            ..Self::default()
        }
    }

    pub fn push(&mut self, summary: &Summary) {
        self.steps += 1;
        self.mean.extend(&summary.mean);
        self.sd.extend(&summary.sd);
        self.mean_se.extend(&summary.mean_se);
        self.quantiles.extend(&summary.quantiles);
        self.quantile_se.extend(&summary.quantile_se);
        self.covariance.extend(&summary.covariance);
        self.diagnostics.extend(&summary.diagnostics);
    }

    /// The inverse of [`push`](Self::push). It leaves out errors that some other row lacks.
    pub fn row(&self, row: usize) -> Summary {
        let of = |table: &[f64]| {
            let width = table.len() / self.steps;
            table[row * width..][..width].to_vec()
        };
        Summary {
            mean: of(&self.mean),
            sd: of(&self.sd),
            mean_se: self.mean_se().map_or(Vec::new(), |_| of(&self.mean_se)),
            quantiles: of(&self.quantiles),
            quantile_se: (self.quantile_se()).map_or(Vec::new(), |_| of(&self.quantile_se)),
            covariance: of(&self.covariance),
            diagnostics: of(&self.diagnostics),
        }
    }

    /// Makes NaN of all that a row says of one quantity.
    pub fn withhold(&mut self, row: usize, quantity: usize) {
        let (width, count) = (self.names.len(), self.probabilities.len());
        let cell = row * width + quantity;
        let blank = |table: &mut [f64], start: usize, length: usize| {
            (table.iter_mut().skip(start).take(length)).for_each(|entry| *entry = f64::NAN);
        };
        for table in [&mut self.mean, &mut self.sd, &mut self.mean_se] {
            blank(table, cell, 1);
        }
        for table in [&mut self.quantiles, &mut self.quantile_se] {
            blank(table, cell * count, count);
        }
        blank(&mut self.covariance, cell * width, width);
        for other in 0..width {
            blank(
                &mut self.covariance,
                (row * width + other) * width + quantity,
                1,
            );
        }
    }

    /// Adds the rows of a table of the same quantities.
    pub fn append(&mut self, more: &Self) {
        self.steps += more.steps;
        self.mean.extend(&more.mean);
        self.sd.extend(&more.sd);
        self.mean_se.extend(&more.mean_se);
        self.quantiles.extend(&more.quantiles);
        self.quantile_se.extend(&more.quantile_se);
        self.covariance.extend(&more.covariance);
        self.diagnostics.extend(&more.diagnostics);
    }

    pub fn saved(&self) -> Tables {
        Tables {
            steps: self.steps,
            mean: self.mean.clone(),
            sd: self.sd.clone(),
            mean_se: self.mean_se.clone(),
            quantiles: self.quantiles.clone(),
            quantile_se: self.quantile_se.clone(),
            covariance: self.covariance.clone(),
            diagnostics: self.diagnostics.clone(),
        }
    }

    pub fn restore(&mut self, saved: Tables) {
        Tables {
            steps: self.steps,
            mean: self.mean,
            sd: self.sd,
            mean_se: self.mean_se,
            quantiles: self.quantiles,
            quantile_se: self.quantile_se,
            covariance: self.covariance,
            diagnostics: self.diagnostics,
        } = saved;
    }

    /// Leaves it without them.
    pub fn take_diagnostics(&mut self) -> Vec<f64> {
        std::mem::take(&mut self.diagnostics)
    }

    /// With the last row first.
    pub fn reversed(&self) -> Self {
        self.select(&Self::default(), (0..self.steps).rev())
    }

    /// The rows at these indices, among its rows and then those of `more`.
    pub fn select(&self, more: &Self, rows: impl ExactSizeIterator<Item = usize> + Clone) -> Self {
        let select = |table: fn(&Self) -> &Vec<f64>| {
            let row = |row: usize| {
                let (from, row) =
                    (row.checked_sub(self.steps)).map_or((self, row), |row| (more, row));
                let width = table(from).len() / from.steps;
                &table(from)[row * width..][..width]
            };
            rows.clone().flat_map(row).copied().collect()
        };
        let errors = |table, are_whole: fn(&Self) -> bool| match [self, more]
            .iter()
            .all(|part| part.steps == 0 || are_whole(part))
        {
            true => select(table),
            false => Vec::new(),
        };
        Self {
            steps: rows.len(),
            mean: select(|part| &part.mean),
            sd: select(|part| &part.sd),
            mean_se: errors(|part| &part.mean_se, |part| part.mean_se().is_some()),
            quantiles: select(|part| &part.quantiles),
            quantile_se: errors(
                |part| &part.quantile_se,
                |part| part.quantile_se().is_some(),
            ),
            covariance: select(|part| &part.covariance),
            diagnostics: select(|part| &part.diagnostics),
            ..Self::new(self.names.clone(), self.probabilities.clone())
        }
    }
}

impl Estimates {
    /// The quantities: the states, then those that the model derives from them. Predictions and
    /// forecasts end with the observations.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of rows.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The means.
    pub fn mean(&self) -> ArrayView2<'_, f64> {
        self.table(&self.mean).expect(IS_FULL)
    }

    /// The standard deviations.
    pub fn sd(&self) -> ArrayView2<'_, f64> {
        self.table(&self.sd).expect(IS_FULL)
    }

    /// The Monte Carlo standard errors of the means, if two replicates or more reached every step.
    pub fn mean_se(&self) -> Option<ArrayView2<'_, f64>> {
        self.table(&self.mean_se).filter(|table| !table.is_empty())
    }

    /// The probabilities of the [`quantiles`](Self::quantiles).
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// By step, quantity and probability p: the smallest particle's value with a share p of the
    /// weight at or below it.
    pub fn quantiles(&self) -> ArrayView3<'_, f64> {
        let shape = (self.steps, self.names.len(), self.probabilities.len());
        ArrayView3::from_shape(shape, &self.quantiles).expect(IS_FULL)
    }

    /// The Monte Carlo standard errors of the quantiles, if two replicates or more reached every step.
    ///
    /// Student's t times the error reaches both ends of Woodruff's 95% interval. For a discrete
    /// quantity it is therefore 0 if the replicates leave no doubt, and otherwise reaches the next value.
    pub fn quantile_se(&self) -> Option<ArrayView3<'_, f64>> {
        let errors = ArrayView3::from_shape(self.quantiles().dim(), &self.quantile_se).ok();
        errors.filter(|errors| !errors.is_empty())
    }

    /// A covariance matrix for each step, if they were asked for.
    pub fn covariance(&self) -> Option<ArrayView3<'_, f64>> {
        let shape = (self.steps, self.names.len(), self.names.len());
        let matrices = ArrayView3::from_shape(shape, &self.covariance).ok();
        matrices.filter(|matrices| !matrices.is_empty())
    }

    fn table<'a>(&self, entries: &'a [f64]) -> Option<ArrayView2<'a, f64>> {
        ArrayView2::from_shape((self.steps, self.names.len()), entries).ok()
    }
}

impl Stored for Estimates {
    type Item = unit::Estimates;

    fn to_item(&self) -> Self::Item {
        unit::Estimates {
            names: self.names.clone(),
            probabilities: self.probabilities.clone(),
            tables: self.saved(),
        }
    }

    fn from_item(item: Self::Item) -> Self {
        let mut estimates = Self::new(item.names, item.probabilities);
        estimates.restore(item.tables);
        estimates
    }
}
