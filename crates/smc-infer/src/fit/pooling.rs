//! Fits of a panel, whose parameters are shared or specific.

use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::Axis;
use smc_core::{Backend, Error, Result};
use smc_engine::{Driver, Progress};
use smc_model::Unknown;

use super::builder::Fitter;
use super::method::FitMethod;
use super::profile::Profile;
use super::result::Fit;
use crate::panel::{Members, Panel};
use crate::predictive::Predictive;

impl Fitter {
    /// Fits one model to all the units of a panel. A [specific](Panel::specific) parameter `sd` has an estimate for
    /// each, named as in `sd[Leeds]`, and its prior may depend on shared parameters.
    ///
    /// PMMH updates the units' own parameters in parallel. IF2 is the marginalised panel iterated filter (Bretó,
    /// Ionides and King, 2020; Wheeler, Abkemeier and Ionides, 2025), or for coupled units the iterated block filter
    /// (Ionides, Ning and Wheeler, 2024).
    ///
    /// # Errors
    /// As for [`run`](Self::run); or if the panel does not suit the model, a specific parameter is not fitted, a
    /// shared one's prior depends on a specific one, or the method is neither of those two.
    pub fn run_panel(&self, backend: &impl Backend, panel: &Panel) -> Result<Fit> {
        self.of_panel(panel)?
            .drive(Driver::new(), backend, panel.units[0].data())
    }

    /// As [`run_panel`](Self::run_panel), with a `watch` as for [`run_with`](Self::run_with).
    pub fn run_panel_with(
        &self,
        backend: &impl Backend,
        panel: &Panel,
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Fit> {
        self.of_panel(panel)?
            .drive(Driver::new().watch(watch), backend, panel.units[0].data())
    }

    /// The [`profile`](Self::profile) of a shared parameter, or of one unit's own, such as `sd[Leeds]`.
    ///
    /// # Errors
    /// As for that and for [`run_panel`](Self::run_panel).
    pub fn profile_panel(
        &self,
        parameter: &str,
        backend: &impl Backend,
        panel: &Panel,
    ) -> Result<Profile> {
        self.profile_panel_with(parameter, backend, panel, |_| ControlFlow::Continue(()))
    }

    /// As [`profile_panel`](Self::profile_panel), with a `watch` as for [`profile_with`](Self::profile_with).
    pub fn profile_panel_with(
        &self,
        parameter: &str,
        backend: &impl Backend,
        panel: &Panel,
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Profile> {
        let fitter = self.clone().method(FitMethod::If2).of_panel(panel)?;
        fitter.drive_profile(
            Driver::new().watch(watch),
            parameter,
            backend,
            panel.units[0].data(),
        )
    }

    fn of_panel(&self, panel: &Panel) -> Result<Self> {
        let members = Members::new(panel, &self.model)?;
        let refusal = match (self.settings.method, &members.links) {
            (FitMethod::If2, _) | (FitMethod::Pmmh, None) => None,
            (FitMethod::Pmmh, _) => Some("the block filter's likelihood is approximate, so it gives no posterior; fit coupled units by if2".to_owned()),
            (method, _) => Some(format!("{method} fits one series; fit a panel by pmmh or if2")),
        };
        refusal.map_or(Ok(()), |reason| Err(Error::setting("method", reason)))?;
        Ok(Self {
            model: members.models[0].clone(),
            members: Some(Arc::new(members)),
            ..self.clone()
        })
    }

    /// The place among the model's parameters of the one behind this name of a coordinate.
    pub(super) fn parameter_behind(&self, name: &str) -> Result<usize> {
        let Some(panel) = self.members.as_ref().map(|members| &members.panel) else {
            return self.model.parameter_index(name);
        };
        for specific in panel.specific_names() {
            match name.strip_prefix(specific.as_str()) {
                Some("") => {
                    let reason = format!(
                        "`{name}` is specific, so name one unit's, as in `{name}[{}]`",
                        panel.units[0].name()
                    );
                    return Err(Error::setting("parameter", reason));
                }
                Some(rest)
                    if let Some(unit) = rest
                        .strip_prefix('[')
                        .and_then(|rest| rest.strip_suffix(']')) =>
                {
                    return panel
                        .position(unit)
                        .and(self.model.parameter_index(specific));
                }
                _ => {}
            }
        }
        self.model.parameter_index(name)
    }
}

/// Refuses parameters that cannot be shared and specific as the panel says.
pub(super) fn check(members: &Members, unknowns: &[Unknown]) -> Result<()> {
    let (parameters, specific) = (
        members.models[0].parameters(),
        members.panel.specific_names(),
    );
    if let Some(name) = specific
        .iter()
        .find(|&name| unknowns.iter().all(|unknown| unknown.name != *name))
    {
        return Err(Error::setting(
            "specific parameters",
            format!("`{name}` is not fitted; give it a prior, or for if2 a box"),
        ));
    }
    for unknown in unknowns {
        for parent in parameters[unknown.index]
            .prior()
            .iter()
            .flat_map(|prior| prior.parents())
        {
            let index = members.models[0].parameter_index(parent)?;
            let differs = members
                .models
                .iter()
                .any(|model| model.parameters()[index].value() != parameters[index].value());
            let fault = match unknown.parents.contains(&index) {
                true if specific.contains(parent) && !specific.contains(&unknown.name) => {
                    "is specific, while it is shared"
                }
                false if differs => "is held at values that differ between the units",
                _ => continue,
            };
            return Err(Error::setting(
                "prior",
                format!(
                    "that of `{}` depends on `{parent}`, which {fault}",
                    unknown.name
                ),
            ));
        }
    }
    Ok(())
}

/// What a fit keeps of its panel.
#[derive(Clone, Debug)]
pub(super) struct FittedPanel {
    /// Each unit has a value for every parameter.
    pub panel: Panel,
    /// For each fitted parameter of the model: its name, its first coordinate, and whether it is specific.
    pub fitted: Vec<(String, usize, bool)>,
}

impl FittedPanel {
    pub fn new(members: &Members, fitted: Vec<(String, usize, bool)>) -> Self {
        let mut panel = members.panel.clone();
        for (unit, model) in panel.units.iter_mut().zip(&members.models) {
            (model.parameters().iter())
                .for_each(|parameter| unit.put(parameter.name(), parameter.value()));
        }
        Self { panel, fitted }
    }

    /// The names of the parameters, and the coordinates that this unit reads.
    fn axes_of(&self, unit: usize) -> (Vec<&str>, Vec<usize>) {
        let axis = |(_, first, is_specific): &(String, usize, bool)| {
            first + usize::from(*is_specific) * unit
        };
        (
            self.fitted.iter().map(|fitted| fitted.0.as_str()).collect(),
            self.fitted.iter().map(axis).collect(),
        )
    }

    pub fn set(&mut self, estimate: &[f64]) {
        for (name, first, is_specific) in &self.fitted {
            for (place, unit) in self.panel.units.iter_mut().enumerate() {
                unit.put(name, estimate[first + usize::from(*is_specific) * place]);
            }
        }
    }
}

impl Fit {
    /// The panel that it was fitted to, with each unit's parameters at the maximum or at the posterior mean.
    pub fn panel(&self) -> Option<&Panel> {
        self.basis.panel.as_ref().map(|fitted| &fitted.panel)
    }

    /// The names of the model's fitted parameters, and the places among its [names](Self::names) of those that one
    /// unit reads.
    #[doc(hidden)]
    pub fn places_of_unit(&self, unit: usize) -> (Vec<&str>, Vec<usize>) {
        self.basis
            .panel
            .as_ref()
            .map(|fitted| fitted.axes_of(unit))
            .unwrap_or_default()
    }

    /// As [`predictive`](Self::predictive), for one independent unit of its panel.
    ///
    /// # Errors
    /// If it is not of a panel, or there is no such unit.
    pub fn predictive_of(&self, unit: &str) -> Result<Predictive> {
        let panel = self
            .panel()
            .ok_or_else(|| Error::setting("fit", "it is not of a panel"))?;
        let place = panel.position(unit)?;
        let (unit, (names, axes)) = (&panel.units[place], self.places_of_unit(place));
        let mut predictive =
            Predictive::new(&unit.own(self.model())?, &unit.data()).seed(unit.seed(self.seed()));
        predictive.warnings = self.doubts();
        let draws = self.draws.select(Axis(2), &axes);
        Ok(match self.maximum {
            Some(_) => predictive,
            None => predictive.posterior(
                &names,
                &draws
                    .to_shape((draws.len() / axes.len(), axes.len()))
                    .expect("it has that many draws"),
            ),
        })
    }

    /// Refuses what only a fit of one series can do.
    pub(super) fn check_single(&self, refusal: &str) -> Result<()> {
        self.panel().map_or(Ok(()), |_| {
            Err(Error::setting(
                "fit",
                format!("it is of a panel, {refusal}"),
            ))
        })
    }
}
