//! Draws a series for each unit of a panel.

use ndarray::s;
use smc_core::{Backend, Result};
use smc_engine::Horizon;
use smc_model::StateSpaceModel;
use smc_model::derive::Position;

use super::description::Panel;
use super::members::Members;
use super::wave::{Setting, Wave};
use crate::host_threads;
use crate::simulate::{STREAM, Simulation, recording_step};

/// Draws each unit's states and observations at its parameters, with a step for each row of its data. Of those
/// rows it reads only the covariates and times, so the observed columns may be left out.
///
/// # Errors
/// As for [`simulate`](crate::simulate), in an [`Error::Unit`](smc_core::Error::Unit); or if the panel does not
/// suit the model.
pub fn simulate_panel(
    model: &StateSpaceModel,
    backend: &impl Backend,
    panel: &Panel,
    seed: u64,
) -> Result<Vec<Simulation>> {
    let members = Members::new(panel, &model.clone().ignoring_data())?;
    let covariates = |unit: usize| {
        let data = members.data(unit);
        let first = if data.ncols() == model.layout().columns() {
            model.observation_names().len()
        } else {
            0
        };
        data.slice_move(s![.., first..])
    };
    let series = members.each(host_threads::of(backend), |unit| {
        Horizon::from(&covariates(unit)).series(
            members.models[unit].layout(),
            Position::default(),
            backend.precision(),
        )
    })?;
    members.check_in_step(&series, covariates)?;
    let step = recording_step(model)?;
    let step = members
        .unweighed_links()
        .map_or(Ok(step.clone()), |links| step.linked(&links))?;
    let (setting, mut drawn) = (
        Setting {
            members: &members,
            series: &series,
            backend,
            seed,
        },
        vec![None; members.len()],
    );
    while drawn.contains(&None) {
        let waiting = (0..drawn.len()).filter(|&unit| drawn[unit].is_none());
        let mut wave = Wave::new(setting, &step, waiting.collect(), 1, &[STREAM])?;
        wave.advance(setting, usize::MAX)?;
        for (unit, results) in wave.units.into_iter().zip(wave.results) {
            drawn[unit] = Some(Simulation::of(model, results.rows));
        }
    }
    Ok(drawn.into_iter().flatten().collect())
}
