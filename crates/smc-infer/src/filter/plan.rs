//! Turns a filter's settings into the stages of each kind of step.

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};
use smc_core::backend::Stage;
use smc_core::{Error, Result};
use smc_model::Real;
use smc_model::derive::{Derivation, Outputs, Part, Step};

use super::{FilterMethod, ParticleFilter};
use crate::schedule::{Schedule, Slot};
use crate::smoother::Keeping;
use crate::summary::Summariser;
use crate::twist;

/// What a summary is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tense {
    Predicted,
    Filtered,
    Smoothed,
}

pub(super) struct Steps {
    pub first: Schedule<Tense>,
    pub later: Schedule<Tense>,
}

pub(crate) struct Plan {
    pub columns: usize,
    pub(super) usual: Steps,
    /// For rows in which one of these entries of the series is missing.
    unguided: Option<(Vec<usize>, Steps)>,
    pub(super) filtered: Arc<Summariser>,
    pub(super) predicted: Option<Arc<Summariser>>,
}

impl Plan {
    pub fn new(settings: &ParticleFilter, keeping: Option<Keeping>) -> Result<Self> {
        settings.model.derive(|model| {
            let method = settings.method;
            check_suits(model, method)?;
            let planner = Planner::new(model, settings, keeping)?;
            let guiding = match method {
                FilterMethod::Guided => model.guiding_series(false),
                FilterMethod::Auxiliary => model.guiding_series(true),
                _ => Vec::new(),
            };
            let unguided = (!guiding.is_empty()).then(|| planner.steps(FilterMethod::Bootstrap));
            Ok(Self {
                columns: model.columns().len()
                    + usize::from(keeping.is_some() || method == FilterMethod::Twisted),
                usual: planner.steps(method)?,
                unguided: unguided.transpose()?.map(|steps| (guiding, steps)),
                filtered: planner.filtered,
                predicted: planner.predicted.map(|[first, _]| first),
            })
        })
    }

    pub(super) fn all_steps(&self, may_have_gaps: bool) -> impl Iterator<Item = &Steps> {
        let unguided = self.unguided.as_ref().filter(|_| may_have_gaps);
        unguided
            .map(|(_, steps)| steps)
            .into_iter()
            .chain([&self.usual])
    }

    /// The stages of a row, for a filter that reads no summary between them.
    pub fn stages(&self, is_first: bool, row: ArrayView1<f64>) -> &[Stage] {
        let steps = self.steps_for(row);
        if is_first { &steps.first } else { &steps.later }.stages()
    }

    pub fn usual_stages(&self) -> [&[Stage]; 2] {
        [self.usual.first.stages(), self.usual.later.stages()]
    }

    /// The rows that do not run the usual stages.
    pub fn unguided_rows(&self, series: ArrayView2<f64>) -> Vec<usize> {
        let is_unguided =
            |&row: &usize| !std::ptr::eq(self.steps_for(series.row(row)), &self.usual);
        (0..series.nrows()).filter(is_unguided).collect()
    }

    pub(super) fn steps_for(&self, row: ArrayView1<f64>) -> &Steps {
        match &self.unguided {
            Some((guiding, steps)) if guiding.iter().any(|&entry| row[entry].is_nan()) => steps,
            _ => &self.usual,
        }
    }
}

fn check_suits(model: &Derivation, method: FilterMethod) -> Result<()> {
    let lacks = match method {
        FilterMethod::Guided if !model.has_proposal() => "a proposal; add one with `propose`",
        FilterMethod::Auxiliary if model.look_ahead().is_none() => {
            "a look-ahead; add one with `look_ahead`"
        }
        _ => return Ok(()),
    };
    let reason = format!("the {method} filter needs a model with {lacks}, or use another method");
    Err(Error::setting("method", reason))
}

/// The names of what is predicted or forecast, and their values given the states and observations.
pub(super) fn foreseen(
    model: &Derivation,
    settings: &ParticleFilter,
    columns: &[Real],
) -> (Vec<String>, Vec<Real>) {
    let (states, observed) = columns.split_at(settings.model.state_names().len());
    (
        [
            &model.reported_names()[..],
            settings.model.observation_names(),
        ]
        .concat(),
        [&model.reported(states)[..], observed].concat(),
    )
}

struct Planner<'a> {
    model: &'a Derivation<'a>,
    settings: &'a ParticleFilter,
    keeping: Option<Keeping>,
    /// The start and the transition, by the method of the settings.
    moves: [Step; 2],
    filtered: Arc<Summariser>,
    /// For the first row, and for later ones.
    predicted: Option<[Arc<Summariser>; 2]>,
    smoothed: Option<Arc<Summariser>>,
}

impl<'a> Planner<'a> {
    fn new(
        model: &'a Derivation<'a>,
        settings: &'a ParticleFilter,
        keeping: Option<Keeping>,
    ) -> Result<Self> {
        // Draws are numbered as they are recorded, so these come before any that are optional.
        let step = |part| match settings.method {
            FilterMethod::Bootstrap => Ok(model.bootstrap(part)),
            FilterMethod::Guided | FilterMethod::Auxiliary => Ok(model.guided(part)),
            FilterMethod::Twisted => twist::step(model, part),
        };
        let moves = [step(Part::Start)?, step(Part::Transition)?];
        let extras = &settings.extras;
        let (names, values) = match settings.has_moments() {
            true => (model.reported_names(), model.reported(&model.columns())),
            false => Default::default(),
        };
        let predict = |part| {
            let (names, values) = foreseen(model, settings, &model.simulated(part).columns);
            Summariser::new(names, values, extras, Slot::Prediction)
        };
        let first = if model.is_observed(Part::Start) {
            Part::Start
        } else {
            Part::Transition
        };
        let predicted = settings
            .predictions
            .then(|| -> Result<_> { Ok([predict(first)?, predict(Part::Transition)?]) });
        Ok(Self {
            model,
            settings,
            keeping,
            moves,
            filtered: Summariser::new(names, values, extras, Slot::Move)?,
            predicted: predicted.transpose()?,
            smoothed: keeping
                .and_then(|keeping| keeping.summariser(model, extras))
                .transpose()?,
        })
    }

    fn steps(&self, method: FilterMethod) -> Result<Steps> {
        let mut first = Schedule::default();
        for (&part, slot) in self.model.first_parts().iter().zip(Slot::MOVES) {
            if self.model.is_observed(part) {
                first = self.predict(first, 0);
            }
            first = first.then([self.advance(method, part, None, slot)?]);
        }

        let look_ahead = self
            .model
            .look_ahead()
            .filter(|_| method == FilterMethod::Auxiliary);
        let weigh = look_ahead.map(|_| {
            self.model.program(Outputs {
                log_weight: look_ahead,
                ..Outputs::default()
            })
        });
        let resample = self
            .settings
            .scheme
            .with_threshold(self.settings.threshold)?;
        let later = self
            .predict(Schedule::default(), 1)
            .then(weigh.transpose()?.map(|program| Slot::Move.map(&program)))
            .then((resample.threshold > 0.0).then_some(Stage::Resample(resample)))
            .then([self.advance(method, Part::Transition, look_ahead, Slot::Move)?]);
        Ok(Steps {
            first: self.finish(first),
            later: self.finish(later),
        })
    }

    fn predict(&self, schedule: Schedule<Tense>, index: usize) -> Schedule<Tense> {
        match &self.predicted {
            Some(summarisers) => schedule.summarise(&summarisers[index], Tense::Predicted),
            None => schedule,
        }
    }

    fn finish(&self, schedule: Schedule<Tense>) -> Schedule<Tense> {
        let schedule = schedule.summarise(&self.filtered, Tense::Filtered);
        self.smoothed.iter().fold(schedule, |schedule, smoothed| {
            schedule.summarise(smoothed, Tense::Smoothed)
        })
    }

    /// Moves and weighs particles whose weights include `look_ahead`.
    fn advance(
        &self,
        method: FilterMethod,
        part: Part,
        look_ahead: Option<Real>,
        slot: Slot,
    ) -> Result<Stage> {
        let mut outputs = Outputs::from(match method {
            FilterMethod::Bootstrap => self.model.bootstrap(part),
            _ => self.moves[part as usize].clone(),
        });
        let look_ahead = look_ahead.unwrap_or(0.0.into());
        outputs.log_weight = outputs.log_weight.map(|increment| increment - look_ahead);
        if let Some(keeping) = self.keeping {
            keeping.extend(self.model, part, look_ahead, &mut outputs);
        }
        Ok(slot.map(&self.model.program(outputs)?))
    }
}
