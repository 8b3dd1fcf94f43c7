//! The units of a panel, and how they are tied together.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use rand::Rng;
use smc_core::backend::{MAX_FILTERS, check_count};
use smc_core::random::Key;
use smc_core::{Coupling, Error, ParticleRng, Result};
use smc_engine::Series;
use smc_model::calendar::TimeUnit;
use smc_model::{StateSpaceModel, TableRows};

/// The most names that an error lists.
const LISTED: usize = 30;

/// A town, a patient or a lake: its data, and whatever else it does not share with the others.
#[derive(Clone, Debug)]
pub struct Unit {
    name: String,
    data: Array2<f64>,
    values: Vec<(String, f64)>,
    table: Option<(Array2<f64>, Option<TimeUnit>)>,
    pub(crate) future: Option<Array2<f64>>,
}

impl Unit {
    /// Copies the data, whose columns are those of a single series.
    pub fn new(name: impl Into<String>, data: &(impl Series + ?Sized)) -> Self {
        Self {
            name: name.into(),
            data: data.as_rows().to_owned(),
            values: Vec::new(),
            table: None,
            future: None,
        }
    }

    /// Gives it a value of its own for a parameter.
    #[must_use]
    pub fn set(mut self, parameter: &str, value: f64) -> Self {
        self.put(parameter, value);
        self
    }

    pub(crate) fn put(&mut self, parameter: &str, value: f64) {
        match self.values.iter_mut().find(|(name, _)| name == parameter) {
            Some(entry) => entry.1 = value,
            None => self.values.push((parameter.to_owned(), value)),
        }
    }

    /// Gives it a [covariate table](StateSpaceModel::set_covariate_table) of its own.
    #[must_use]
    pub fn covariate_table<'a>(mut self, table: impl Into<TableRows<'a>>) -> Self {
        let TableRows { values, unit } = table.into();
        self.table = Some((values.to_owned(), unit));
        self
    }

    /// The covariates and times of its [forecast's](crate::ParticleFilter::forecast_given) steps.
    #[must_use]
    pub fn future(mut self, covariates: &(impl Series + ?Sized)) -> Self {
        self.future = Some(covariates.as_rows().to_owned());
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its data.
    pub fn data(&self) -> ArrayView2<'_, f64> {
        self.data.view()
    }

    /// The parameters that have been [set](Self::set) for it.
    pub fn values(&self) -> &[(String, f64)] {
        &self.values
    }

    /// The seed of its filters in a run of this `seed`. It follows from the name, so an independent unit's
    /// result is the same whatever other units there are.
    pub fn seed(&self, seed: u64) -> u64 {
        let next =
            |seed, byte: u8| ParticleRng::new(Key::new(seed, byte.into()), 0, 0, 0).next_u64();
        self.name.bytes().fold(seed, next) >> 11
    }

    /// The model with its own values and table.
    pub(crate) fn own(&self, model: &StateSpaceModel) -> Result<StateSpaceModel> {
        let mut model = model.clone();
        (self.values.iter()).try_for_each(|(name, value)| model.set(name, *value))?;
        if let Some((values, unit)) = &self.table {
            model.set_covariate_table(TableRows {
                values: values.view(),
                unit: *unit,
            })?;
        }
        Ok(model)
    }
}

/// Many units of one model. They are independent given the parameters, unless they are [coupled](Self::coupled).
///
/// ```
/// # use smc_core::{Backend, Result};
/// # use smc_infer::{Panel, ParticleFilter, Unit};
/// fn two_lakes(filter: &ParticleFilter, engine: &impl Backend) -> Result<f64> {
///     let panel = Panel::new([Unit::new("north", &[3.1, 2.9, 3.4]), Unit::new("south", &[5.0, 5.6])])?;
///     Ok(filter.run_panel(engine, &panel)?.log_likelihood())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Panel {
    pub(crate) units: Vec<Unit>,
    specific: Vec<String>,
    pub(super) coupling: Option<Arc<Coupling>>,
    /// For each unit, the first unit of its block.
    pub(super) leaders: Arc<[usize]>,
}

impl Panel {
    /// The units keep this order in every result.
    ///
    /// # Errors
    /// If there are none, two have one name, or one has no rows.
    pub fn new(units: impl IntoIterator<Item = Unit>) -> Result<Self> {
        let (units, mut seen) = (Vec::from_iter(units), HashSet::new());
        check_count("number of units", units.len(), 1, MAX_FILTERS)?;
        for unit in &units {
            if !seen.insert(unit.name()) {
                return Err(Error::setting(
                    "panel",
                    format!("two units are named `{}`", unit.name),
                ));
            }
            check_count("number of steps", unit.data.nrows(), 1, usize::MAX)
                .map_err(|error| error.in_unit(&unit.name))?;
        }
        Ok(Self {
            leaders: (0..units.len()).collect(),
            units,
            specific: Vec::new(),
            coupling: None,
        })
    }

    /// Has a fit estimate these parameters for each unit apart. The others are shared.
    #[must_use]
    pub fn specific(mut self, parameters: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.specific = parameters
            .into_iter()
            .map(|name| name.as_ref().to_owned())
            .collect();
        self
    }

    /// The weights of the model's [sums over the units](smc_model::ModelBuilder::coupled).
    ///
    /// # Errors
    /// If they are among another number of units.
    pub fn coupled(mut self, coupling: Coupling) -> Result<Self> {
        let count = self.units.len();
        check_count("number of coupled units", coupling.units(), count, count)?;
        self.coupling = Some(coupling.into());
        Ok(self)
    }

    /// A label for each unit. The block filter resamples those of one label together, and by default each unit
    /// is a block.
    ///
    /// # Errors
    /// If the labels are not as many as the units.
    pub fn blocks(mut self, labels: impl IntoIterator<Item = impl Hash + Eq>) -> Result<Self> {
        let (count, mut first) = (self.units.len(), HashMap::new());
        self.leaders = labels
            .into_iter()
            .zip(0..)
            .map(|(label, unit)| *first.entry(label).or_insert(unit))
            .collect();
        check_count("number of block labels", self.leaders.len(), count, count).map(|()| self)
    }

    /// The units.
    pub fn units(&self) -> &[Unit] {
        &self.units
    }

    #[doc(hidden)]
    pub fn set_future(&mut self, unit: usize, covariates: &(impl Series + ?Sized)) {
        self.units[unit].future = Some(covariates.as_rows().to_owned());
    }

    /// The parameters that were named as [specific](Self::specific).
    pub fn specific_names(&self) -> &[String] {
        &self.specific
    }

    /// The place of the unit of this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn position(&self, unit: &str) -> Result<usize> {
        Self::find(self.units.iter().map(Unit::name), unit)
    }

    pub(super) fn find<'a>(
        names: impl Iterator<Item = &'a str> + Clone,
        unit: &str,
    ) -> Result<usize> {
        (names.clone().position(|name| name == unit))
            .ok_or_else(|| Error::unknown("unit", unit, names.take(LISTED)))
    }

    /// Calls `work` on each unit with its place, and names the unit in an error.
    pub(crate) fn each<T>(
        &self,
        mut work: impl FnMut(usize, &Unit) -> Result<T>,
    ) -> Result<Vec<T>> {
        let named = |(place, unit): (usize, &Unit)| {
            work(place, unit).map_err(|error| error.in_unit(&unit.name))
        };
        self.units.iter().enumerate().map(named).collect()
    }
}
