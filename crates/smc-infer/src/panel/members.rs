//! A panel together with its model: what each unit runs.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, arr2};
use sha2::{Digest, Sha256};
use smc_core::{Error, Precision, Result};
use smc_engine::checkpoint::digest_of;
use smc_engine::{Links, RunIdentity, model_series};
use smc_model::StateSpaceModel;

use super::description::Panel;
use crate::host_threads::share;
use crate::warning::Warning;

/// About the operations that checking a unit takes, which is enough for a thread of its own.
const UNIT_COST: f64 = 1e6;

impl Panel {
    /// Each unit's model, with its own values and covariate table.
    ///
    /// A [ready-made](smc_model::models) model takes what has not been set from the data. A parameter that it fits
    /// by default is then the median of the units' estimates, unless it is specific. Any other, such as where the
    /// state starts, comes from each unit's own rows.
    ///
    /// # Errors
    /// If a unit's values or table do not suit the model, or a specific parameter is unknown.
    pub fn models(&self, model: &StateSpaceModel) -> Result<Vec<StateSpaceModel>> {
        (self.specific_names().iter())
            .try_for_each(|name| model.parameter_index(name).map(drop))?;
        let models = self.each(|_, unit| unit.own(model))?;
        match model.follows_data() {
            true => self.following_data(models),
            false => Ok(models),
        }
    }

    fn following_data(&self, mut models: Vec<StateSpaceModel>) -> Result<Vec<StateSpaceModel>> {
        let alone = Vec::from_iter(
            models
                .iter()
                .zip(&self.units)
                .map(|(model, unit)| model.for_data(unit.data()).ok()),
        );
        let shown = Vec::from_iter(alone.iter().flatten());
        for k in (0..models[0].parameters().len()).filter(|_| !shown.is_empty()) {
            let mut estimates = Vec::from_iter(shown.iter().map(|model| &model.parameters()[k]));
            estimates.sort_by(|a, b| a.value().total_cmp(&b.value()));
            let median = estimates[estimates.len() / 2];
            let (name, Some(prior)) = (median.name(), median.prior()) else {
                continue;
            };
            let is_shared = !self
                .specific_names()
                .iter()
                .any(|specific| specific == name);
            for (model, alone) in models.iter_mut().zip(&alone) {
                if !model.parameters()[k].is_set() && (is_shared || alone.is_none()) {
                    model.set(name, median.value())?;
                }
                model.set_prior(name, prior.clone())?;
            }
        }
        self.each(|place, unit| models[place].for_data(unit.data()))
    }
}

pub(crate) struct Members {
    pub panel: Panel,
    pub models: Vec<StateSpaceModel>,
    /// None if the units are independent.
    pub links: Option<Links>,
}

impl Members {
    pub fn new(panel: &Panel, model: &StateSpaceModel) -> Result<Self> {
        let has_blocks = panel
            .leaders
            .iter()
            .zip(0..)
            .any(|(&leader, unit)| leader != unit);
        let refusal = match (model.structure().is_coupled, &panel.coupling) {
            (true, None) => {
                Some("the model sums over the units, but the panel has no weights for that sum")
            }
            (false, Some(_)) => Some("it is given, but the model has no sum over the units"),
            (false, None) if has_blocks => {
                Some("the units have blocks but no coupling; independent ones need none")
            }
            _ => None,
        };
        refusal.map_or(Ok(()), |reason| Err(Error::setting("coupling", reason)))?;
        let links = panel.coupling.clone().map(|coupling| Links {
            coupling,
            leaders: Arc::clone(&panel.leaders),
        });
        Ok(Self {
            models: panel.models(model)?,
            panel: panel.clone(),
            links,
        })
    }

    pub fn len(&self) -> usize {
        self.models.len()
    }

    pub fn data(&self, unit: usize) -> ArrayView2<'_, f64> {
        self.panel.units[unit].data()
    }

    pub fn name(&self, unit: usize) -> &str {
        self.panel.units[unit].name()
    }

    /// For each unit, the first unit of its block.
    pub fn leaders(&self) -> &Arc<[usize]> {
        &self.panel.leaders
    }

    /// For a step that weighs nothing, and so needs no blocks.
    pub fn unweighed_links(&self) -> Option<Links> {
        self.links.clone().map(|links| Links {
            leaders: (0..self.len()).collect(),
            ..links
        })
    }

    /// With several blocks, a filter of coupled units is the block filter.
    pub fn approximation(&self) -> Option<Warning> {
        let has_several = self.links.is_some() && self.leaders().iter().any(|&leader| leader > 0);
        has_several.then_some(Warning::Approximate {
            method: "block filter",
        })
    }

    /// As [`Panel::each`], on this many threads.
    pub fn each<T: Send>(
        &self,
        threads: usize,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.map(threads, vec![(); self.len()], |unit, ()| work(unit))
    }

    /// The same, with an item for each unit to take.
    pub fn map<S: Send, T: Send>(
        &self,
        threads: usize,
        items: Vec<S>,
        work: impl Fn(usize, S) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut slots = Vec::from_iter(items.into_iter().map(|item| (Some(item), None)));
        share(&mut slots, threads, UNIT_COST, |first, stretch| {
            (first..)
                .zip(stretch)
                .for_each(|(unit, slot)| slot.1 = slot.0.take().map(|item| work(unit, item)));
        });
        self.panel
            .each(|unit, _| slots[unit].1.take().expect("each unit has had its turn"))
    }

    /// What each unit's programs read.
    pub fn series(&self, threads: usize, precision: Precision) -> Result<Vec<Array2<f64>>> {
        let series = self.each(threads, |unit| {
            model_series(&self.models[unit], &self.data(unit), precision)
        })?;
        self.check_in_step(&series, |unit| self.data(unit))
            .map(|()| series)
    }

    /// Refuses coupled units that do not take their steps together. Their `rows` end with the covariates.
    pub fn check_in_step<'a>(
        &self,
        series: &[Array2<f64>],
        rows: impl Fn(usize) -> ArrayView2<'a, f64>,
    ) -> Result<()> {
        let Some(links) = &self.links else {
            return Ok(());
        };
        let (model, first) = (&self.models[0], self.name(0));
        let counts = crate::ParticleFilter::new(model)
            .linked(Some(links.clone()))
            .compiled_step()?
            .counts();
        let from_end = model
            .layout()
            .time_column()
            .map(|column| model.layout().columns() - column);
        let time = |unit: usize, row: usize| {
            from_end.map(|from_end| rows(unit)[[row, rows(unit).ncols() - from_end]])
        };
        let check = |unit: usize, _: &_| {
            let [length, usual] = [unit, 0].map(|unit| series[unit].nrows());
            let differs = |&row: &usize| {
                time(unit, row) != time(0, row)
                    || counts
                        .iter()
                        .any(|&k| series[unit][[row, k]] != series[0][[row, k]])
            };
            let fault = match (0..length.min(usual)).find(differs) {
                Some(row) => format!(
                    "its row {} has another time, or other sub-steps, than that of `{first}`",
                    row + 1
                ),
                None if length != usual => {
                    format!("it has {length} rows, but `{first}` has {usual}")
                }
                None => return Ok(()),
            };
            Err(Error::setting(
                "panel",
                format!(
                    "{fault}; coupled units need the same times, with a missing value where one was not seen"
                ),
            ))
        };
        self.panel.each(check).map(drop)
    }

    /// Adds what a checkpoint compares of the units.
    pub fn identity(&self, identity: RunIdentity) -> Result<RunIdentity> {
        let [mut data, mut values, mut links] = [(); 3].map(|()| Sha256::new());
        for (unit, model) in self.models.iter().enumerate() {
            let table = model
                .layout()
                .table
                .as_ref()
                .map(|table| digest_of(table.rows.view()));
            data.update(format!(
                "{:?}",
                (self.name(unit), digest_of(self.data(unit)), table)
            ));
            values.update(format!("{:?}", model.parameter_values(Precision::F64)?));
            for (from, weight) in self.links.iter().flat_map(|links| links.coupling.row(unit)) {
                links.update(digest_of(
                    arr2(&[[unit as f64, from as f64, weight]]).view(),
                ));
            }
        }
        links.update(format!("{:?}", self.leaders()));
        let [data, values, links] =
            [data, values, links].map(|hash| format!("{:x}", hash.finalize()));
        Ok(identity
            .with("number of units", self.len())
            .with(
                "list of specific parameters",
                format!("[{}]", self.panel.specific_names().join(", ")),
            )
            .with("SHA-256 of the units' names, data and tables", data)
            .with("SHA-256 of the units' parameters", values)
            .with("SHA-256 of the coupling and the blocks", links))
    }
}
