//! The Feynman-Kac forms of a state-space model (Del Moral, 2004; Chopin and Papaspiliopoulos, 2020).

use smc_core::{Error, Resampling, Result};
use smc_engine::{Derivation, Inputs, Label, Mutation, Part, Schedule, Step, Summariser};
use smc_model::Real;

/// A summary that is taken before a row's data are seen: at the first row, and at the later ones.
pub(crate) type Prediction = (Label, [Summariser; 2]);

/// How a filter moves and weighs its particles.
pub(crate) struct FeynmanKac {
    start: Mutation,
    transition: Mutation,
    look_ahead: Option<Real>,
    /// Whether it reads the row's observations to move the particles, and so needs them all.
    is_guided: bool,
}

impl FeynmanKac {
    pub fn new(mut mutation: impl FnMut(Part) -> Result<Mutation>) -> Result<Self> {
        Ok(Self {
            start: mutation(Part::Start)?,
            transition: mutation(Part::Transition)?,
            look_ahead: None,
            is_guided: false,
        })
    }

    pub fn bootstrap(model: &Derivation) -> Result<Self> {
        Self::new(|part| Ok(model.bootstrap(part)))
    }

    pub fn guided(model: &Derivation) -> Result<Self> {
        if !model.has_proposal() {
            return Err(lacks("guided", "a proposal; add one with `propose`"));
        }
        Self::proposing(model, None)
    }

    pub fn auxiliary(model: &Derivation) -> Result<Self> {
        let missing = || lacks("auxiliary", "a look-ahead; add one with `look_ahead`");
        Self::proposing(model, Some(model.look_ahead().ok_or_else(missing)?))
    }

    fn proposing(model: &Derivation, look_ahead: Option<Real>) -> Result<Self> {
        Ok(Self {
            look_ahead,
            is_guided: true,
            ..Self::new(|part| Ok(model.guided(part)))?
        })
    }

    /// The filter that resamples below this threshold. Before each observed mutation it takes any
    /// `predictions`.
    pub fn step(
        self,
        model: &Derivation,
        inputs: Inputs,
        (scheme, threshold): (Resampling, f64),
        predictions: &[Prediction],
    ) -> Result<Step> {
        let predict = |schedule, row| summarise_predictions(schedule, predictions, row);
        let first = match model.is_observed(Part::Start) {
            true => predict(Schedule::new(), 0).mutate(self.start),
            false => predict(Schedule::new().mutate(self.start), 0).mutate(self.transition.clone()),
        };
        let later = (self.look_ahead.into_iter())
            .fold(predict(Schedule::new(), 1), Schedule::look_ahead)
            .resample(scheme, threshold)
            .mutate(self.transition);
        let step = Step::new(inputs.clone(), first, later);

        let guiding = (self.is_guided).then(|| model.guiding_series(self.look_ahead.is_some()));
        let Some(guiding) = guiding.filter(|entries| !entries.is_empty()) else {
            return Ok(step);
        };
        let unguided =
            Self::bootstrap(model)?.step(model, inputs, (scheme, threshold), predictions)?;
        Ok(step.at_gaps(guiding, unguided))
    }
}

/// Adds the predictions of the first row, which is 0, or of a later one, which is 1.
pub(crate) fn summarise_predictions(
    schedule: Schedule,
    predictions: &[Prediction],
    row: usize,
) -> Schedule {
    (predictions.iter()).fold(schedule, |schedule, (label, summarisers)| {
        schedule.summarise(label, &summarisers[row])
    })
}

fn lacks(method: &str, what: &str) -> Error {
    let reason = format!("the {method} filter needs a model with {what}, or use another method");
    Error::setting("method", reason)
}
