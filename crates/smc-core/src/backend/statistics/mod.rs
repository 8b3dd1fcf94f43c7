//! Maxima, covariances and quantiles of the particles as a pass leaves them.
//!
//! Each is made of a few sweeps over the particles. The CPU and `Split` let the host steer the
//! sweeps, by [`Statistics::take`]. A device that holds a whole population steers its own.

mod covariance;
mod quantile_error;
mod quantiles;

pub use covariance::{LANES, Products, sum_over_tiles};
pub use quantile_error::{TailMasses, student_975};
pub use quantiles::{Bins, Candidate};

use super::{Column, Report, Request, check_count};
use crate::{Error, Precision, Result};
use quantile_error::{LADDER, PooledQuantile, ladder};

/// The masses of all the filters together must fit in 64 bits.
const MOST_POOLED_PARTICLES: usize = u32::MAX as usize;
/// In one report.
const MOST_NUMBERS: usize = 1 << 28;

/// What to report of some state or scratch columns. A particle of weight zero may hold anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statistics {
    /// The columns whose largest value in each filter is wanted. Any NaN is the largest.
    pub maxima: Vec<Column>,
    /// Sets of columns, for the weighted mean and covariance of each set in each filter.
    pub covariances: Vec<Vec<Column>>,
    /// The columns whose quantiles are wanted, in an equal mixture of the living filters. A quantile
    /// is the smallest value with at least that share of the mass at or below it.
    pub quantiles: Vec<Column>,
    pub probabilities: Vec<f64>,
}

/// The sweeps over a population, as the last pass left it. A particle's *mass* is its
/// [length](crate::placement), or 0 in a filter that is not alive.
pub trait Sweeps {
    /// For each filter, the largest value of a particle whose log-weight is finite, or else -inf.
    fn maxima(&mut self, column: Column) -> Result<Vec<f64>>;

    /// For each filter and each of its tiles in turn, the weighted sums of [`Products::pairs_after`].
    /// A split population may add up its tiles first.
    fn product_sums(&mut self, products: &Products, first_sums: &[f64]) -> Result<Vec<f64>>;

    /// About [`Bins::SAMPLE`] values from all over the population. They affect only the speed.
    fn sample(&mut self, column: Column) -> Result<Vec<f64>>;

    /// The mass in each bin, over all filters.
    fn histogram(&mut self, column: Column, bins: Bins) -> Result<Vec<u64>>;

    /// The values of positive mass in the chosen bins of the histogram that was just made.
    fn candidates(
        &mut self,
        column: Column,
        bins: Bins,
        is_chosen: &[bool],
    ) -> Result<Vec<Candidate>>;

    /// For each threshold and each filter in turn, the masses up to the threshold.
    fn tail_masses(&mut self, column: Column, thresholds: &[f64]) -> Result<Vec<TailMasses>>;
}

impl Statistics {
    /// Backends index memory by the columns without looking.
    pub fn check(&self, request: &Request) -> Result<()> {
        let is_missing = |column: &&Column| match **column {
            Column::State(k) => k >= request.columns,
            Column::Scratch(k) => k >= request.scratch,
            Column::LogWeight | Column::Ancestor => true,
        };
        let in_sets = self.covariances.iter().flatten();
        let mut columns = self.maxima.iter().chain(in_sets).chain(&self.quantiles);
        if let Some(column) = columns.find(is_missing) {
            let reason = format!("{column:?} is none of the state or scratch columns");
            return Err(Error::setting("statistics", reason));
        }
        Self::check_probabilities(&self.probabilities)?;
        if self.quantile_count() > 0 {
            let pooled = request.filters * request.particles;
            check_count(
                "number of particles for quantiles",
                pooled,
                1,
                MOST_POOLED_PARTICLES,
            )?;
        }
        check_count(
            "number of statistics",
            self.numbers(request.filters),
            0,
            MOST_NUMBERS,
        )
    }

    pub fn check_probabilities(probabilities: &[f64]) -> Result<()> {
        match probabilities.iter().find(|p| !(0.0..=1.0).contains(*p)) {
            Some(p) => Err(Error::setting(
                "quantile",
                format!("{p} is not between 0 and 1"),
            )),
            None => Ok(()),
        }
    }

    pub fn quantile_count(&self) -> usize {
        self.quantiles.len() * self.probabilities.len()
    }

    /// About how many numbers it adds to a report.
    pub fn numbers(&self, filters: usize) -> usize {
        let of_sets: usize = self
            .covariances
            .iter()
            .map(|set| set.len() * (set.len() + 1))
            .sum();
        let of_quantile = if filters > 1 { 2 * filters + LADDER } else { 0 };
        filters.saturating_mul(self.maxima.len() + of_sets)
            + self.quantile_count().saturating_mul(1 + of_quantile)
    }

    /// The probabilities whose quantiles the sweeps find: those asked for and then, with several
    /// filters, the ladder of each.
    pub fn searched_probabilities(&self, request: &Request) -> Vec<f64> {
        let laddered = self.probabilities.iter().filter(|_| request.filters > 1);
        let ladders = laddered.flat_map(|&probability| ladder(probability, request));
        self.probabilities.iter().copied().chain(ladders).collect()
    }

    /// Adds one column's quantiles and their errors to a report. `found` has a quantile for each
    /// [searched probability](Self::searched_probabilities). With several filters, `masses` are the
    /// [tail masses](Sweeps::tail_masses) at those that were asked for.
    pub fn add_quantiles(
        &self,
        request: &Request,
        (found, masses): (&[f64], &[TailMasses]),
        report: &mut Report,
    ) {
        let (values, ladders) = found.split_at(self.probabilities.len());
        report.quantiles.extend(values);
        let around = ladders.chunks(LADDER).zip(masses.chunks(request.filters));
        for (k, (ladder, masses)) in around.enumerate() {
            let quantile = PooledQuantile {
                probability: self.probabilities[k],
                value: values[k],
                ladder,
                masses,
            };
            let error = quantile.standard_error(request, &report.records);
            report.quantile_se.extend(error);
        }
    }

    /// Adds the statistics to the report on the population's last pass.
    pub fn take(
        &self,
        sweeps: &mut dyn Sweeps,
        request: &Request,
        precision: Precision,
        report: &mut Report,
    ) -> Result<()> {
        let filters = report.records.len();
        let maxima = self.maxima.iter().map(|&column| sweeps.maxima(column));
        let maxima: Vec<Vec<f64>> = maxima.collect::<Result<_>>()?;
        let of_filter = |filter| maxima.iter().map(move |of_column| of_column[filter]);
        report.maxima = (0..filters).flat_map(of_filter).collect();

        if !self.covariances.is_empty() {
            let products = Products::new(&self.covariances);
            let mut sweep = |first_sums: &[f64]| -> Result<Vec<f64>> {
                let pairs = products.pairs_after(first_sums).len();
                let of_tiles = sweeps.product_sums(&products, first_sums)?;
                let of_filters = of_tiles.chunks(of_tiles.len() / filters);
                Ok(of_filters
                    .flat_map(|tiles| sum_over_tiles(tiles, pairs, precision))
                    .collect())
            };
            let first_sums = sweep(&[])?;
            report.covariances = products.covariances(&first_sums, &sweep(&first_sums)?, precision);
        }

        let probabilities = self.searched_probabilities(request);
        for &column in self.quantiles.iter().filter(|_| self.quantile_count() > 0) {
            let bins = Bins::around(&sweeps.sample(column)?, precision);
            let search =
                quantiles::QuantileSearch::new(&sweeps.histogram(column, bins)?, &probabilities);
            let candidates = sweeps.candidates(column, bins, &search.is_chosen)?;
            let found = search.select(candidates)?;
            let masses = match filters {
                1 => Vec::new(),
                _ => sweeps.tail_masses(column, &found[..self.probabilities.len()])?,
            };
            self.add_quantiles(request, (&found, &masses), report);
        }
        Ok(())
    }
}
