//! Declares the columns of the data, and how they weigh a particle.

use std::any::Any;

use super::ModelBuilder;
use crate::calendar::{self, TimeStep};
use crate::definition::Observation;
use crate::distributions::family::flatten;
use crate::layout::DatePart;
use crate::shape::Components;
use crate::{Distribution, IntoReal, MultivariateNormal, Real, faults, recorder};

/// The times of irregular steps.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    now: Real,
    elapsed: Real,
    is_in_years: bool,
}

impl Time {
    /// The same time, declared to be in decimal years such as 1950.25, so that the fraction of the year
    /// needs no dates.
    #[must_use]
    pub fn in_years(self) -> Self {
        Self {
            is_in_years: true,
            ..self
        }
    }

    /// The time of this step's row. For a date, it is the days since 1970-01-01.
    pub fn now(self) -> Real {
        self.now
    }

    /// The time since the row before, or since the start. The difference is taken in f64.
    pub fn elapsed(self) -> Real {
        self.elapsed
    }
}

impl ModelBuilder {
    /// Declares the next column of the data, or one for each component of a vector, and its
    /// distribution given the state.
    ///
    /// It gives the observed value, which is NaN where it is missing. Proposals and look-aheads
    /// need that, and so do states that are updated from the data.
    pub fn observe<D: Distribution>(&self, name: &str, distribution: D) -> D::Value {
        let mut definition = self.definition();
        let large = (&distribution as &dyn Any)
            .downcast_ref::<MultivariateNormal>()
            .filter(|normal| normal.is_large_and_constant())
            .cloned();
        let (subject, distribution) = (format!("`{name}`"), flatten(distribution));
        let first = definition.layout.observation_names.len();
        let names = definition.claim_components::<D::Value>(name, distribution.dimension());
        let values = definition
            .layout
            .add_observation(names, distribution.support());
        let weighing = match large {
            Some(normal) => flatten(normal.factored_on_host(&mut definition.layout, first, name)),
            None => distribution.clone(),
        };
        let log_likelihood = faults::log_likelihood(&*weighing, &subject, &values);
        let term = definition.log_weights.len();
        definition.log_weights.push(log_likelihood);
        let observed = D::Value::from_components(&values);
        definition.observations.push(Observation {
            subject,
            distribution,
            values,
            term,
        });
        observed
    }

    /// Adds a term to each step's log-likelihood, as a likelihood that has no sampler would. It may
    /// be -inf. A model that has one cannot be simulated.
    pub fn log_weight(&self, term: impl IntoReal) {
        let (mut definition, term) = (self.definition(), term.into());
        let cause = format!(
            "a raw log-weight is NaN or +inf{}",
            faults::dependencies(term)
        );
        faults::explain(term, term.lt(f64::INFINITY), cause);
        definition.log_weights.push(term);
        definition.has_raw_log_weight = true;
    }

    /// Declares a column of the data that is given and not modelled, and gives this step's value.
    /// Covariates come after all the observations, and none may be missing.
    pub fn covariate(&self, name: &str) -> Real {
        let mut definition = self.definition();
        let name = definition.claim(name);
        definition.layout.add_covariate(name)
    }

    /// Declares a covariate that holds each row's time, which must not decrease. The start of the
    /// state is at the first row's time. A file's dates are read as days.
    pub fn time(&self, name: &str) -> Time {
        self.clock(name, None)
    }

    /// As [`time`](Self::time), but the state starts at time `start`, and a transition comes before
    /// the first observation.
    pub fn time_since(&self, name: &str, start: f64) -> Time {
        if !start.is_finite() {
            recorder::reject(format!("the start of `{name}` is not finite"));
        }
        self.takes_dates(false);
        self.transition_first();
        self.clock(name, Some(start))
    }

    /// As [`time_since`](Self::time_since) for a column of dates, with a start such as `2020-03-01`
    /// or `2020-03-01 12:00`.
    pub fn time_since_date(&self, name: &str, start: &str) -> Time {
        let start = start.parse().map(calendar::days).unwrap_or_else(|_| {
            recorder::reject(format!(
                "the start of `{name}` is not a date such as 2020-03-01"
            ));
            0.0
        });
        self.takes_dates(true);
        self.transition_first();
        self.clock(name, Some(start))
    }

    /// As [`time`](Self::time), but the state starts this long before the first row, whatever that
    /// row's time, and a transition comes before the first observation. For dates, `lead` is in days.
    pub fn time_with_lead(&self, name: &str, lead: f64) -> Time {
        if !(lead.is_finite() && lead >= 0.0) {
            recorder::reject(format!("the lead of `{name}` is negative or not finite"));
        }
        self.transition_first();
        self.definition().layout.lead = Some(lead);
        self.clock(name, None)
    }

    /// The day of the week of the row's date, from 1 for Monday to 7 for Sunday.
    pub fn weekday(&self, dates: Time) -> Real {
        self.note_unit(dates);
        self.takes_dates(true);
        self.definition().layout.add_date_part(DatePart::Weekday)
    }

    /// How much of its year has passed at the row's time, from 0 to just under 1. It is taken in f64.
    /// The time must be dates, or [in years](Time::in_years).
    pub fn year_fraction(&self, time: Time) -> Real {
        let part = self.year_part(time);
        self.definition().layout.add_date_part(part)
    }

    /// Declares how long a step is. A reader of dated rows then adds a missing row for each step
    /// that a file leaves out, and does not infer the step from the dates.
    pub fn time_step(&self, step: TimeStep) {
        if let Err(error) = step.checked() {
            recorder::reject(error.to_string());
        }
        self.definition().layout.timing.step = Some(step);
    }

    /// Declares what a file of weekdays only means: a step for each row if `skip`, as in a market,
    /// and otherwise a missing row for each day that it leaves out, as in an epidemic. A model whose
    /// states set only the spread of its observations skips them by default.
    pub fn skip_weekends(&self, skip: bool) {
        self.definition().layout.timing.skips_weekends = Some(skip);
    }

    /// How the fraction of the year follows from this time.
    pub(super) fn year_part(&self, time: Time) -> DatePart {
        self.note_unit(time);
        self.takes_dates(!time.is_in_years);
        match time.is_in_years {
            true => DatePart::DecimalFraction,
            false => DatePart::YearFraction,
        }
    }

    /// A time in years cannot be read from dates, which count days.
    pub(super) fn note_unit(&self, time: Time) {
        if time.is_in_years {
            self.takes_dates(false);
            self.definition().layout.timing.is_in_years = true;
        }
    }

    fn takes_dates(&self, takes_dates: bool) {
        let earlier = (self.definition().layout.timing.takes_dates).replace(takes_dates);
        if earlier == Some(!takes_dates) {
            recorder::reject(
                "its time is used both as dates and as a number; for dates, give the start with \
                 `time_since_date`, and for decimal years, call `in_years`",
            );
        }
    }

    fn clock(&self, name: &str, start: Option<f64>) -> Time {
        let now = self.covariate(name);
        let elapsed = self.definition().layout.add_clock(start);
        Time {
            now,
            elapsed,
            is_in_years: false,
        }
    }
}
