//! Sweeps that the host steers, for a member of a split population. Each waits for the device.

use smc_core::backend::statistics::{Bins, Candidate, Products, TailMasses};
use smc_core::backend::{Column, Sweeps};
use smc_core::{Backend, Result};

use super::columns::SweptPopulation;
use super::histogram::HistogramKernels;
use super::maxima::MaximumKernels;
use super::products::{ProductKernels, ProductTables};
use crate::backend::numbers::Numbers;

/// Each kind is compiled when it is first needed.
#[derive(Default)]
pub(super) struct SweepKernels {
    pub maxima: Option<MaximumKernels>,
    pub products: Option<ProductKernels>,
    histogram: Option<HistogramKernels>,
}

pub(super) struct SteeredSweeps<'a> {
    pub kernels: &'a mut SweepKernels,
    pub swept: SweptPopulation<'a>,
}

impl SteeredSweeps<'_> {
    fn histogram_kernels(&mut self) -> Result<&mut HistogramKernels> {
        self.swept
            .built(&mut self.kernels.histogram, HistogramKernels::new)
    }
}

impl Sweeps for SteeredSweeps<'_> {
    fn maxima(&mut self, column: Column) -> Result<Vec<f64>> {
        let (swept, filters) = (self.swept, self.swept.request.filters);
        let maxima = Numbers::new(swept.backend.manager(), swept.backend.precision(), filters)?;
        let kernels = swept.built(&mut self.kernels.maxima, MaximumKernels::new)?;
        kernels.run(swept, &swept.column_numbers(&[column])?, (&maxima, 0))?;
        maxima.read(0..filters)
    }

    fn product_sums(&mut self, products: &Products, first_sums: &[f64]) -> Result<Vec<f64>> {
        let (swept, backend) = (self.swept, self.swept.backend);
        let sent = Numbers::from_values(backend.manager(), backend.precision(), first_sums)?;
        let kernels = swept.built(&mut self.kernels.products, ProductKernels::new)?;
        let tables = ProductTables::new(swept, products)?;
        kernels.sum_tiles(
            swept,
            &tables,
            (!first_sums.is_empty()).then_some((&sent, 0)),
            None,
        )?;
        kernels
            .of_tiles
            .read(0..swept.launch().all_tiles() * products.pairs_after(first_sums).len())
    }

    fn sample(&mut self, column: Column) -> Result<Vec<f64>> {
        let (swept, column) = (self.swept, self.swept.column_numbers(&[column])?);
        self.histogram_kernels()?.sample(swept, &column)
    }

    fn histogram(&mut self, column: Column, bins: Bins) -> Result<Vec<u64>> {
        let (swept, column) = (self.swept, self.swept.column_numbers(&[column])?);
        self.histogram_kernels()?.histogram(swept, &column, bins)
    }

    fn candidates(
        &mut self,
        column: Column,
        bins: Bins,
        is_chosen: &[bool],
    ) -> Result<Vec<Candidate>> {
        let (swept, column) = (self.swept, self.swept.column_numbers(&[column])?);
        self.histogram_kernels()?
            .candidates(swept, &column, bins, is_chosen)
    }

    fn tail_masses(&mut self, column: Column, thresholds: &[f64]) -> Result<Vec<TailMasses>> {
        let (swept, column) = (self.swept, self.swept.column_numbers(&[column])?);
        self.histogram_kernels()?
            .tail_masses(swept, &column, thresholds)
    }
}
