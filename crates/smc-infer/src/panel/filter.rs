//! Filters a panel: side by side where the method allows that, and otherwise a unit on each thread.

use std::ops::ControlFlow;

use smc_core::backend::with_fallback;
use smc_core::{Backend, Error, Result};
use smc_engine::checkpoint::RunIdentity;
use smc_engine::{Driver, Progress};

use super::attempts::Attempts;
use super::description::Panel;
use super::each::Work;
use super::forecast::CoupledForecast;
use super::members::Members;
use super::result::PanelResult;
use super::wave::Setting;
use crate::auto::{Plan, Use, check_precision};
use crate::filter::{FilterMethod, FilterResult, ParticleFilter};
use crate::host_threads;

type Watch<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

impl ParticleFilter {
    /// Filters each unit of a panel, or coupled units by the block filter (Rebeschini and van Handel, 2015).
    ///
    /// An independent unit's result is that of [`run`](Self::run) with the unit's [seed](crate::Unit::seed).
    ///
    /// # Errors
    /// As for [`run`](Self::run), in an [`Error::Unit`]; or if the panel does not suit the model.
    pub fn run_panel(
        &self,
        backend: &impl Backend,
        panel: &Panel,
    ) -> Result<PanelResult<FilterResult>> {
        self.drive_panel(None, backend, panel)
    }

    /// As [`run_panel`](Self::run_panel), with the same bits, and a call of `watch` after each short piece of work. Where
    /// the units cannot be one batch, as under the Kalman and twisted filters, that is only between units.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if `watch` breaks. Any checkpoint is saved first.
    pub fn run_panel_with(
        &self,
        backend: &impl Backend,
        panel: &Panel,
        mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<PanelResult<FilterResult>> {
        self.drive_panel(Some(&mut watch), backend, panel)
    }

    fn drive_panel(
        &self,
        watch: Option<Watch>,
        backend: &impl Backend,
        panel: &Panel,
    ) -> Result<PanelResult<FilterResult>> {
        let is_ensemble = self.settings.method == Some(FilterMethod::EnsembleKalman);
        // The ensemble updates coupled units together, as one block.
        let joined = (is_ensemble && panel.coupling.is_some())
            .then(|| panel.clone().blocks(panel.units.iter().map(|_| ())));
        let (members, threads) = (
            Members::new(joined.transpose()?.as_ref().unwrap_or(panel), &self.model)?,
            host_threads::of(backend),
        );
        let own = |unit: usize| {
            let mut filter = Self {
                model: members.models[unit].clone(),
                checkpoint: None,
                ..self.clone()
            };
            if let Some(future) = &panel.units[unit].future {
                filter.settings.future_covariates = Some(future.clone());
            }
            filter.linked(members.links.clone())
        };
        let (results, seed) = match (is_ensemble, &members.links) {
            (true, Some(_)) => self.joint_ensemble_kalman(watching(watch), backend, &members)?,
            (true, None) => {
                let identity = |_| {
                    RunIdentity::of_states("filter", &members.models[0], &[], false)
                        .with_settings(&self.settings)
                };
                let identity = self.checkpoint.as_ref().map(identity).transpose()?;
                let work = Work {
                    attempts: &|unit, seed, backend| {
                        own(unit)
                            .seed(seed)
                            .drive(Driver::new(), backend, members.data(unit))
                    },
                    concluded: &|_, result| Ok(result),
                };
                members.in_turn(
                    (self.driver(watch), identity),
                    &self.settings,
                    backend,
                    work,
                )?
            }
            (false, links) => {
                let plans = members.each(threads, |unit| {
                    Plan::new(own(unit), None, members.data(unit), Use::FILTER)
                })?;
                match plans.iter().find_map(obstacle) {
                    Some(what) if links.is_some() => {
                        return Err(Error::setting(
                            "settings",
                            format!("coupled units cannot run {what}"),
                        ));
                    }
                    Some(_) => self.in_turn(watch, backend, &members, &plans)?,
                    None => side_by_side(self.driver(watch), backend, &members, &plans)?,
                }
            }
        };
        Ok(PanelResult::new(&members, results, seed, |result| {
            (result, result.warnings(), result.elapsed())
        }))
    }

    fn driver<'a>(&self, watch: Option<Watch<'a>>) -> Driver<'a> {
        watching(watch)
            .seed(self.settings.seed)
            .checkpoint(self.checkpoint.clone())
    }

    fn in_turn(
        &self,
        watch: Option<Watch>,
        backend: &dyn Backend,
        members: &Members,
        plans: &[Plan],
    ) -> Result<(Vec<FilterResult>, u64)> {
        let identity = |_| plans[0].identity("filter");
        let identity = self.checkpoint.as_ref().map(identity).transpose()?;
        let work = Work {
            attempts: &|unit, seed, backend| {
                plans[unit].attempts(Driver::new().seed(seed), backend, members.data(unit))
            },
            concluded: &|unit, result| plans[unit].concluded(result, members.data(unit)),
        };
        members.in_turn(
            (self.driver(watch), identity),
            &self.settings,
            backend,
            work,
        )
    }
}

fn watching(watch: Option<Watch<'_>>) -> Driver<'_> {
    watch.into_iter().fold(Driver::new(), Driver::watch)
}

/// What keeps this unit from running beside others.
fn obstacle(plan: &Plan) -> Option<&'static str> {
    let (settings, is_coupled) = (&plan.filter.settings, plan.filter.links.is_some());
    let forecasts = settings.horizon().steps() > 0;
    let obstacles = [
        (plan.may_try(FilterMethod::Kalman), "the Kalman filter"),
        (plan.may_try(FilterMethod::Twisted), "the twisted filter"),
        (
            is_coupled && plan.first_method() != FilterMethod::Bootstrap,
            "a filter other than the bootstrap",
        ),
        (settings.covariance, "a filter with covariances"),
        (
            !(settings.quantiles.is_empty() || is_coupled && forecasts),
            "a filter with quantiles",
        ),
        (
            settings.checks || settings.predictions && is_coupled,
            "a filter with predictions",
        ),
        (
            settings.final_particles,
            "a filter that keeps its particles",
        ),
        (forecasts && !is_coupled, "a forecast"),
    ];
    obstacles
        .into_iter()
        .find_map(|(holds, what)| holds.then_some(what))
}

fn side_by_side(
    mut driver: Driver,
    backend: &dyn Backend,
    members: &Members,
    plans: &[Plan],
) -> Result<(Vec<FilterResult>, u64)> {
    let (threads, precision) = (host_threads::of(backend), backend.precision());
    let series = members.series(threads, precision)?;
    members.each(threads, |unit| {
        check_precision(&plans[unit], members.data(unit), precision, None)
    })?;
    let forecast = CoupledForecast::new(members, plans, precision)?;
    let identity = || members.identity(plans[0].identity("filter")?);
    let (results, seed) = with_fallback(backend, |backend| {
        driver.run_on(backend, members.data(0), &identity, |seed| {
            Ok(Attempts::new(
                Setting {
                    members,
                    series: &series,
                    backend,
                    seed,
                },
                plans,
                forecast.as_ref(),
            ))
        })
    })?;
    let concluded = members.map(threads, results, |unit, result| {
        plans[unit].concluded(result, members.data(unit))
    })?;
    Ok((concluded, seed))
}
