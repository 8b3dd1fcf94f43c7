//! Smooths the independent units of a panel.

use std::ops::ControlFlow;

use smc_core::{Backend, Error, Result};
use smc_engine::{Driver, Progress};

use super::description::Panel;
use super::each::Work;
use super::members::Members;
use super::result::PanelResult;
use crate::host_threads;
use crate::smoother::{Smoother, SmootherResult, attempts, concluded, plan};

impl Smoother {
    /// Smooths each unit of a panel.
    ///
    /// # Errors
    /// As for [`run`](Self::run), in an [`Error::Unit`]. Coupled units are refused.
    pub fn run_panel(
        &self,
        backend: &impl Backend,
        panel: &Panel,
    ) -> Result<PanelResult<SmootherResult>> {
        self.run_panel_with(backend, panel, |_| ControlFlow::Continue(()))
    }

    /// As [`run_panel`](Self::run_panel), with the same bits, and a call of `watch` between units.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if `watch` breaks. Any checkpoint is saved first.
    pub fn run_panel_with(
        &self,
        backend: &impl Backend,
        panel: &Panel,
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<PanelResult<SmootherResult>> {
        let members = Members::new(panel, &self.model)?;
        if members.links.is_some() {
            let reason =
                "coupled units cannot be smoothed, since the block filter keeps no joint paths";
            return Err(Error::setting("method", reason));
        }
        let settings = &self.settings;
        let plans = members.each(host_threads::of(backend), |unit| {
            plan(&members.models[unit], settings, None, members.data(unit))
        })?;
        let identity = |_| {
            let identity = plans[0].identity("smoother")?;
            identity
                .with("smoother", format_args!("{:?}", settings.smoother))
                .with_settings(settings)
        };
        let identity = self.checkpoint.as_ref().map(identity).transpose()?;
        let driver = Driver::new()
            .watch(watch)
            .seed(settings.filter.seed)
            .checkpoint(self.checkpoint.clone());
        let work = Work {
            attempts: &|unit, seed, backend| {
                attempts(
                    (&plans[unit], settings),
                    Driver::new().seed(seed),
                    backend,
                    members.data(unit),
                )
            },
            concluded: &|unit, result| concluded(&plans[unit], result, members.data(unit)),
        };
        let (results, seed) =
            members.in_turn((driver, identity), &settings.filter, backend, work)?;
        Ok(PanelResult::new(&members, results, seed, |result| {
            (result.filter(), result.warnings(), result.elapsed())
        }))
    }
}
