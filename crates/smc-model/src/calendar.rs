//! How a model's steps relate to the calendar. A date is a number: the days since 1970-01-01.

use std::{fmt, str::FromStr};

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use smc_core::{Error, Result};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
pub const SECONDS_IN_DAY: f64 = 86_400.0;
pub const DAYS_IN_MONTH: f64 = 365.2425 / 12.0;

/// The time that one step of a model takes. It parses from a name such as `week`, or a number.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum TimeStep {
    /// Each row of the data is a step, whatever its date.
    Row,
    /// A minute.
    Minute,
    /// An hour.
    Hour,
    /// A calendar day, weekends included.
    Day,
    /// Seven days.
    Week,
    /// A calendar month.
    Month,
    /// Three calendar months.
    Quarter,
    /// A calendar year.
    Year,
    /// This many of the time column's units, which are days for dates.
    Every(f64),
}

pub const NAMED_STEPS: [(&str, TimeStep); 8] = [
    ("row", TimeStep::Row),
    ("minute", TimeStep::Minute),
    ("hour", TimeStep::Hour),
    ("day", TimeStep::Day),
    ("week", TimeStep::Week),
    ("month", TimeStep::Month),
    ("quarter", TimeStep::Quarter),
    ("year", TimeStep::Year),
];

#[doc(hidden)]
impl TimeStep {
    /// The mean length of a step that has a name.
    pub fn days(self) -> Option<f64> {
        match self {
            Self::Minute => Some(1.0 / 1440.0),
            Self::Hour => Some(1.0 / 24.0),
            Self::Day => Some(1.0),
            Self::Week => Some(7.0),
            _ => Some(f64::from(self.months()?) * DAYS_IN_MONTH),
        }
    }

    pub fn months(self) -> Option<i32> {
        match self {
            Self::Month => Some(1),
            Self::Quarter => Some(3),
            Self::Year => Some(12),
            _ => None,
        }
    }

    pub fn checked(self) -> Result<Self> {
        match self {
            Self::Every(length) if !(length.is_normal() && length > 0.0) => Err(Error::setting(
                "time step",
                format!("it must be a positive number, not {length}"),
            )),
            _ => Ok(self),
        }
    }
}

impl fmt::Display for TimeStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, NAMED_STEPS.iter().find(|(_, step)| step == self)) {
            (Self::Every(length), _) => length.fmt(f),
            (_, named) => f.pad(named.map_or("", |(name, _)| name)),
        }
    }
}

impl FromStr for TimeStep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = (NAMED_STEPS.iter()).find(|(name, _)| name.eq_ignore_ascii_case(text));
        match (named, text.parse()) {
            (Some(&(_, step)), _) => Ok(step),
            (None, Ok(length)) => Self::Every(length).checked(),
            _ => {
                let names = NAMED_STEPS.iter().map(|(name, _)| *name);
                Err(Error::unknown("time step", text, names.chain(["a number"])))
            }
        }
    }
}

/// What a model has declared about the times of its rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub step: Option<TimeStep>,
    /// Whether no time passes over a weekend that the data leave out.
    pub skips_weekends: Option<bool>,
    /// Which of the covariates is the time.
    pub covariate: Option<usize>,
    /// Whether the time must be dates (true) or plain numbers (false).
    pub takes_dates: Option<bool>,
    pub is_in_years: bool,
    /// The time at which the state starts, if that is fixed.
    pub start: Option<f64>,
    /// Whether a row's value may be a total since the row before.
    pub has_accumulator: bool,
    /// What the times of the covariate table are, if it was read from a file.
    pub table_unit: Option<TimeUnit>,
}

/// What a file's column of times holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeUnit {
    Dates,
    /// Of this unit, if the header names one.
    Numbers(Option<TimeStep>),
}

impl Timing {
    /// A time for a message: as a date, if it is known to be one.
    pub fn write(&self, time: f64) -> String {
        let are_dates = self.takes_dates == Some(true) || self.table_unit == Some(TimeUnit::Dates);
        match moment(time).filter(|_| are_dates) {
            Some(at) if time.fract() == 0.0 => at.date().to_string(),
            Some(at) => at.to_string(),
            None => time.to_string(),
        }
    }
}

pub fn days(moment: DateTime) -> f64 {
    moment.duration_since(EPOCH).as_secs_f64() / SECONDS_IN_DAY
}

/// To the millisecond, which hides the rounding of `days`. None past the years ±9999.
pub fn moment(days: f64) -> Option<DateTime> {
    let milliseconds = (days * SECONDS_IN_DAY * 1e3).round();
    let since = (milliseconds.abs() < 1e16).then_some(milliseconds as i64)?;
    EPOCH.checked_add(SignedDuration::from_millis(since)).ok()
}

/// From 1 for Monday to 7 for Sunday, as in ISO 8601.
pub fn weekday(days: f64) -> f64 {
    (days.floor() + 3.0).rem_euclid(7.0) + 1.0
}

pub fn is_weekend(days: f64) -> bool {
    weekday(days) > 5.0
}

/// From 0 at the start of 1 January to just under 1.
pub fn year_fraction(time: f64) -> Option<f64> {
    let date = moment(time)?.date();
    let since = time - days(date.first_of_year().into());
    Some(since.max(0.0) / f64::from(date.days_in_year()))
}
