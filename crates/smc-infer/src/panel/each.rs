//! Runs an algorithm of one series on each independent unit in turn.

use std::ops::ControlFlow;
use std::time::Instant;

use smc_core::{Backend, Error, Result};
use smc_engine::Progress;

use super::description::Panel;
use super::members::Members;
use super::result::PanelResult;
use crate::smoother::{Smoother, SmootherResult};

pub(super) type Watch<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

impl Members {
    /// `work` gets the unit and its watcher. The progress counts units.
    pub(super) fn in_turn<T>(
        &self,
        watch: Watch,
        mut work: impl FnMut(usize, Watch) -> Result<T>,
    ) -> Result<Vec<T>> {
        let started = Instant::now();
        self.panel.each(|unit, _| {
            work(unit, &mut |_| {
                watch(&Progress::new(unit, self.len(), started.elapsed()))
            })
        })
    }
}

pub(super) fn refuse_checkpoint<T>(checkpoint: &Option<T>, what: &str) -> Result<()> {
    let reason = format!("{what} runs a panel's units one after another, and keeps none");
    checkpoint
        .as_ref()
        .map_or(Ok(()), |_| Err(Error::setting("checkpoint", reason)))
}

impl Smoother {
    /// Smooths each unit of a panel.
    ///
    /// # Errors
    /// As for [`run`](Self::run), in an [`Error::Unit`]. Coupled units and checkpoints are refused.
    pub fn run_panel(
        &self,
        backend: &impl Backend,
        panel: &Panel,
    ) -> Result<PanelResult<SmootherResult>> {
        self.run_panel_with(backend, panel, |_| ControlFlow::Continue(()))
    }

    /// As [`run_panel`](Self::run_panel), with the same bits, and a call of `watch` after each short piece of work.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if `watch` breaks.
    pub fn run_panel_with(
        &self,
        backend: &impl Backend,
        panel: &Panel,
        mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<PanelResult<SmootherResult>> {
        refuse_checkpoint(&self.checkpoint, "a smoother")?;
        let members = Members::new(panel, &self.model)?;
        if members.links.is_some() {
            let reason =
                "coupled units cannot be smoothed, since the block filter keeps no joint paths";
            return Err(Error::setting("method", reason));
        }
        let seed = backend.communicator().seed(self.settings.filter.seed)?;
        let results = members.in_turn(&mut watch, |unit, watch| {
            let mut smoother = Self {
                model: members.models[unit].clone(),
                ..self.clone()
            };
            smoother.settings.filter.seed = Some(panel.units[unit].seed(seed));
            smoother.run_with(backend, &members.data(unit), watch)
        })?;
        Ok(PanelResult::new(&members, results, seed, |result| {
            (result.filter(), result.warnings(), result.elapsed())
        }))
    }
}
