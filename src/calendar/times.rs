//! A column's times as numbers, and the way to write further times as it does.

use jiff::{civil::DateTime, fmt::strtime};
use smc_model::TimeStep;
use smc_model::calendar::{SECONDS_IN_DAY, TimeUnit, days, moment};

use super::date::{self, ORDERS, START, Written};
use super::{Grid, Role, unit_named};

/// Numbers in this range may be years.
const YEARS: std::ops::Range<f64> = 1500.0..2200.0;

/// A time for each row.
#[derive(Clone)]
pub struct Times {
    pub values: Vec<f64>,
    pub style: Style,
}

/// How a column writes its times.
#[derive(Clone, Debug)]
pub enum Style {
    /// In this `strftime` format.
    Date(String),
    /// Dates, as a number that is `origin` at the start of 1970.
    Serial { origin: f64, per_day: f64 },
    /// Counts of this unit, if it is known.
    Number(Option<TimeStep>),
}

impl Times {
    /// Each different way to read all the texts as dates. It takes such as 20200131 too.
    pub fn of_dates<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> Vec<Self> {
        let readings = Self::by_order(texts, None);
        readings.into_iter().map(|(_, times)| times).collect()
    }

    /// As [`of_dates`](Self::of_dates), each with the order of its parts, which may be limited to some `orders`.
    pub fn by_order<'a>(
        texts: impl Iterator<Item = &'a str> + Clone,
        orders: Option<&[&'static str]>,
    ) -> Vec<(&'static str, Self)> {
        if texts.clone().count() > 1 && texts.clone().all(is_season) {
            return Vec::new();
        }
        let read = |&order: &&'static str| Some((order, Self::of_dates_in(texts.clone(), order)?));
        let mut readings = Vec::from_iter(orders.unwrap_or(&ORDERS).iter().filter_map(read));
        // 2020-01 is a week only among such as 2020-13.
        let are_weeks =
            |(_, times): &(_, Self)| matches!(&times.style, Style::Date(f) if f.contains("%V"));
        if !readings.iter().all(are_weeks) {
            readings.retain(|times| !are_weeks(times));
        }
        readings.sort_by(|one, other| one.1.values[0].total_cmp(&other.1.values[0]));
        readings.dedup_by(|one, other| one.1.values == other.1.values);
        readings
    }

    fn of_dates_in<'a>(texts: impl Iterator<Item = &'a str>, order: &str) -> Option<Self> {
        let (mut moments, mut is_padded) = (Vec::new(), true);
        let (mut last, mut latest): (Option<Written>, Option<Written>) = (None, None);
        for text in texts {
            let near = last.as_ref().map_or(START, |last| last.at);
            let alike = last.take().and_then(|last| last.alike(text));
            let written = alike.or_else(|| date::parse(text, order, near))?;
            is_padded &= !written.format.contains("%-");
            moments.push((written.at, written.offset));
            if latest.as_ref().is_none_or(|latest| written.at > latest.at) {
                latest = Some(written.clone());
            }
            last = Some(written);
        }
        let mut latest = latest?;
        if !is_padded {
            latest.format = latest.format.replace("%d", "%-d").replace("%m", "%-m");
        }
        // Daily rows keep their dates when the clocks change. Closer ones are instants.
        let is_daily = moments.iter().all(|(at, _)| at.time() == latest.at.time());
        let time = |(at, offset): (_, i32)| match is_daily {
            true => days(at),
            false => days(at) + f64::from(latest.offset - offset) / SECONDS_IN_DAY,
        };
        Some(Self {
            values: moments.into_iter().map(time).collect(),
            style: Style::Date(latest.format),
        })
    }

    /// The times in a column of numbers called `name`. None for such as 2020.1 to 2020.4, which
    /// could be quarters as well as decimal years.
    pub fn of_numbers(mut values: Vec<f64>, name: &str) -> Option<Self> {
        let are_within = |range: std::ops::Range<f64>| values.iter().all(|x| range.contains(x));
        let shares_year = || {
            values
                .windows(2)
                .map(|two| two[0].floor() == two[1].floor())
        };
        let is_early = |year: &f64| (0.005..0.535).contains(&year.fract());
        if are_within(YEARS)
            && values.iter().all(is_early)
            && shares_year().min() < shares_year().max()
        {
            return None;
        }
        // Spreadsheets count days from 1899-12-30, and Unix seconds or milliseconds from 1970.
        let serial = |origin, per_day| Style::Serial { origin, per_day };
        let role = Role::suggested_by(name);
        let is_date = name.to_lowercase().contains("dat");
        let style = match role {
            Some(Role::Date) if is_date && are_within(25_569.0..73_051.0) => serial(25_569.0, 1.0),
            Some(Role::Date) if are_within(3e8..4e9) => serial(0.0, SECONDS_IN_DAY),
            Some(Role::Date) if are_within(3e11..4e12) => serial(0.0, 1e3 * SECONDS_IN_DAY),
            Some(Role::Year) => Style::Number(Some(TimeStep::Year)),
            Some(Role::Quarter) => Style::Number(Some(TimeStep::Quarter)),
            Some(Role::Month) => Style::Number(Some(TimeStep::Month)),
            Some(Role::Week) => Style::Number(Some(TimeStep::Week)),
            Some(Role::Day) => Style::Number(Some(TimeStep::Day)),
            Some(Role::Hour) => Style::Number(Some(TimeStep::Hour)),
            Some(Role::Minute) => Style::Number(Some(TimeStep::Minute)),
            _ => Style::Number(are_within(YEARS).then_some(TimeStep::Year)),
        };
        if let Style::Serial { origin, per_day } = style {
            values.iter_mut().for_each(|x| *x = (*x - origin) / per_day);
        }
        Some(Self { values, style })
    }

    /// Whether numbers under a name that is no sure one of time are times all the same: years, or
    /// such as a `time (s)` that runs evenly one way.
    pub fn are_plausible(values: &[f64], name: &str) -> bool {
        let (role, mut values) = (Role::suggested_by(name), values.to_vec());
        if values.first() > values.last() {
            values.reverse();
        }
        let are_years = values.iter().all(|year| YEARS.contains(year));
        let is_annual = are_years && values.windows(2).any(|two| two[1] - two[0] <= 1.0);
        let is_even = || values.is_sorted_by(|a, b| a < b) && Grid::infer(&values, false).is_some();
        let is_stamp =
            || Self::of_numbers(values.clone(), name).is_some_and(|t| t.style.is_dates());
        match role {
            Some(Role::Year | Role::Count) if are_years => true,
            Some(_) => is_stamp() || values.len() > 2 && is_even(),
            None => is_annual && is_even(),
        }
    }
}

/// Whether a text is such as 2010-11 or 2010/11, for the year that starts in 2010.
fn is_season(text: &str) -> bool {
    let years = text
        .split_once(['-', '/'])
        .filter(|(_, end)| end.len() == 2);
    let years = years.and_then(|(start, end)| start.parse::<u32>().ok().zip(end.parse().ok()));
    years.is_some_and(|(start, end): (u32, u32)| start > 999 && (start % 100 + 1) % 100 == end)
}

impl Style {
    pub fn is_dates(&self) -> bool {
        !matches!(self, Self::Number(_))
    }

    /// What plain numbers count, if that is known.
    pub fn counted(&self) -> Option<TimeStep> {
        match self {
            Self::Number(unit) => *unit,
            _ => None,
        }
    }

    /// What a model gets from these `times`, in a column called `name`.
    pub fn unit(&self, name: &str, times: &[f64]) -> TimeUnit {
        // A column called `week` may hold 2021.0055.
        let are_years = times.iter().all(|time| YEARS.contains(time))
            && times.iter().any(|time| time.fract() != 0.0);
        match self {
            Self::Date(_) => TimeUnit::Dates,
            Self::Serial { per_day, .. } => {
                TimeUnit::Numbers((*per_day == 1.0).then_some(TimeStep::Day))
            }
            Self::Number(_) => TimeUnit::Numbers(
                unit_named(name).filter(|&unit| !are_years || unit == TimeStep::Year),
            ),
        }
    }

    /// A model takes dates as days, and numbers as the column has them.
    pub fn as_covariate(&self, time: f64) -> f64 {
        match self {
            Self::Serial { origin, per_day } => origin + time * per_day,
            _ => time,
        }
    }

    /// The time that a text stands for. A date may be in this style, or in ISO 8601's.
    pub fn read(&self, text: &str) -> Option<f64> {
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
        let is_iso = text.bytes().take_while(u8::is_ascii_digit).count() >= 4;
        let iso = || {
            date::parse(text, ORDERS[0], START)
                .filter(|_| is_iso)
                .map(|written| written.at)
        };
        match self {
            Self::Number(_) => number,
            Self::Serial { origin, per_day } => {
                (number.map(|number| (number - origin) / per_day)).or_else(|| iso().map(days))
            }
            Self::Date(format) => (DateTime::strptime(format, text).ok().or_else(iso)).map(days),
        }
    }

    pub fn write(&self, time: f64) -> Option<String> {
        let Self::Date(format) = self else {
            let rounded = format!("{:.12e}", self.as_covariate(time));
            return Some(rounded.parse::<f64>().ok()?.to_string());
        };
        let at = moment(time)?;
        // The number of a week's middle day among its year's, by ISO and by the CDC alike.
        let week = format!("{:02}", (at.day_of_year() + 6) / 7);
        strtime::format(format.replace("%V", &week), at).ok()
    }
}
