//! Takes a pass's statistics on the device, and keeps them there until the host asks for its reports.

mod columns;
mod histogram;
mod maxima;
mod products;
mod quantiles;
mod results;
mod snapshots;
mod steered;

pub(super) use columns::SweptPopulation;

use std::sync::Arc;

use smc_core::backend::statistics::Products;
use smc_core::backend::{Report, Statistics, Sweeps};
use smc_core::{Backend, Result};

use super::reports::Reports;
use crate::Buffer;
use maxima::MaximumKernels;
use products::{ProductKernels, ProductTables};
use quantiles::QuantileQueue;
use steered::{SteeredSweeps, SweepKernels};

/// Some statistics, with their tables on the device.
struct Prepared {
    statistics: Arc<Statistics>,
    products: Products,
    maximum_columns: Buffer<u32>,
    product_tables: ProductTables,
    quantile_columns: Buffer<u32>,
    /// How many results it has: maxima, then the sums of each sweep of products.
    lengths: [usize; 3],
}

/// It compiles and allocates nothing until it is asked for statistics.
#[derive(Default)]
pub(super) struct StatisticsQueue {
    kernels: SweepKernels,
    quantiles: Option<QuantileQueue>,
    prepared: Vec<Prepared>,
    /// The index of each unread report that has statistics, and their index among the prepared.
    unread: Vec<(usize, usize)>,
}

impl StatisticsQueue {
    /// Compiles and allocates what the statistics need, and gives their index among the prepared.
    pub fn prepare(
        &mut self,
        swept: SweptPopulation,
        statistics: &Arc<Statistics>,
    ) -> Result<usize> {
        if let Some(index) = self
            .prepared
            .iter()
            .position(|known| known.statistics == *statistics)
        {
            return Ok(index);
        }
        let (kernels, filters) = (&mut self.kernels, swept.request.filters);
        let products = Products::new(&statistics.covariances);
        let product_tables = ProductTables::new(swept, &products)?;
        let mut sums = [0; 2];
        if !statistics.maxima.is_empty() {
            swept.built(&mut kernels.maxima, MaximumKernels::new)?;
        }
        if !statistics.covariances.is_empty() {
            swept.built(&mut kernels.products, ProductKernels::new)?;
            sums = product_tables.sums();
        }
        if statistics.quantile_count() > 0 {
            swept.built(&mut self.quantiles, QuantileQueue::new)?;
        }
        self.prepared.push(Prepared {
            statistics: Arc::clone(statistics),
            products,
            maximum_columns: swept.column_numbers(&statistics.maxima)?,
            product_tables,
            quantile_columns: swept.column_numbers(&statistics.quantiles)?,
            lengths: [statistics.maxima.len(), sums[0], sums[1]].map(|each| filters * each),
        });
        Ok(self.prepared.len() - 1)
    }

    /// Queues the statistics of the last pass, whose maxima and sums of products go beside its report.
    pub fn run(
        &mut self,
        swept: SweptPopulation,
        statistics: &Arc<Statistics>,
        reports: &mut Reports,
    ) -> Result<()> {
        let index = self.prepare(swept, statistics)?;
        let prepared = &self.prepared[index];
        let [maxima, first_sums, second_sums] = prepared.lengths;
        let report = reports.unread - 1;
        let (results, start) =
            reports.reserve_sums(swept.backend, maxima + first_sums + second_sums)?;
        let start = start as usize;
        if let Some(kernels) = self.kernels.maxima.as_mut().filter(|_| maxima > 0) {
            kernels.run(swept, &prepared.maximum_columns, (results, start))?;
        }
        if let Some(kernels) = self.kernels.products.as_mut().filter(|_| first_sums > 0) {
            kernels.run(swept, &prepared.product_tables, (results, start + maxima))?;
        }
        if let Some(queue) = self
            .quantiles
            .as_mut()
            .filter(|_| statistics.quantile_count() > 0)
        {
            queue.run(swept, &prepared.quantile_columns, statistics)?;
        }
        self.unread.push((report, index));
        Ok(())
    }

    /// Waits for the queue, and adds the statistics to the reports that were unread.
    pub fn read(
        &mut self,
        swept: SweptPopulation,
        reports: &mut [Report],
        sums: Vec<f64>,
    ) -> Result<()> {
        let quantiles = self.quantiles.as_mut().map(|queue| queue.take(swept));
        let (quantiles, masses) = quantiles.transpose()?.unwrap_or_default();
        let (mut quantiles, mut masses) = (quantiles.into_iter(), masses.into_iter());
        let mut results = sums.into_iter();
        for (report, index) in self.unread.drain(..) {
            let (report, prepared) = (&mut reports[report], &self.prepared[index]);
            let [maxima, first_sums, second_sums] = prepared
                .lengths
                .map(|length| Vec::from_iter(results.by_ref().take(length)));
            report.maxima = maxima;
            report.covariances =
                prepared
                    .products
                    .covariances(&first_sums, &second_sums, swept.backend.precision());
            let (statistics, request) = (&prepared.statistics, swept.request);
            let searched = statistics.searched_probabilities(request).len();
            let tails = statistics.probabilities.len() * request.filters;
            for _ in &statistics.quantiles {
                let found = Vec::from_iter(quantiles.by_ref().take(searched));
                let masses = Vec::from_iter(masses.by_ref().take(tails));
                statistics.add_quantiles(request, (&found, &masses), report);
            }
        }
        Ok(())
    }

    pub fn discard(&mut self) {
        self.unread.clear();
        self.quantiles.iter_mut().for_each(QuantileQueue::discard);
    }

    /// Sweeps for the host to steer.
    pub fn sweeps<'a>(&'a mut self, swept: SweptPopulation<'a>) -> Box<dyn Sweeps + 'a> {
        let kernels = &mut self.kernels;
        Box::new(SteeredSweeps { kernels, swept })
    }
}
