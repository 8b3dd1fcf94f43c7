//! The even steps that a series of times falls on.

use std::collections::HashMap;

use jiff::ToSpan;
use smc_model::TimeStep;
use smc_model::calendar::{DAYS_IN_MONTH, NAMED_STEPS, SECONDS_IN_DAY, days, moment, weekday};

/// How far from a whole number of steps a gap may be. Month lengths, holidays and rounded times
/// all move it. The first limit holds if most gaps are one step, and the second otherwise.
const JITTER: [f64; 2] = [0.2, 0.1];
/// A gap longer than this many steps, and than three times the rows, may be a mistyped date.
const LONG_GAP: usize = 100;

/// The time between steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spacing {
    /// In the units of times that are not dates.
    Even(f64),
    Days(f64),
    Months {
        count: i32,
        at_end: bool,
    },
    Weekdays,
}

/// Rising times, placed on even steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    pub spacing: Option<Spacing>,
    /// Each time's step, from 0.
    pub places: Vec<usize>,
}

impl Grid {
    /// A step for each of `count` times.
    pub fn of_rows(count: usize, spacing: Option<Spacing>) -> Self {
        let places = (0..count).collect();
        Self { spacing, places }
    }

    /// The step that rising `times` show, if they show one.
    pub fn infer(times: &[f64], are_dates: bool) -> Option<Self> {
        let gaps = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
        let Some(least) = gaps.iter().copied().reduce(f64::min) else {
            return Some(Self::of_rows(times.len(), None));
        };
        let short = gaps.iter().filter(|&&gap| gap < 1.5 * least);
        let usual = short.clone().sum::<f64>() / short.count() as f64;
        let error = |length: f64| {
            let errors = gaps.iter().map(|gap| gap / length - (gap / length).round());
            errors.map(f64::abs).fold(0.0, f64::max)
        };
        let day = |time: &f64| moment(*time).map(|moment| moment.day());
        let is_monthly = || are_month_ends(times) || times.iter().all(|t| day(t) == day(&times[0]));
        let is_exact = error(usual) < 1e-6;
        let spacing = match are_dates {
            false => Spacing::Even(usual),
            true if usual >= 27.0 && (!is_exact || is_monthly()) => {
                Spacing::months((usual / DAYS_IN_MONTH).round() as i32, times)
            }
            true if usual > 0.9 && !is_exact => Spacing::Days(usual.round()),
            true => Spacing::Days(usual),
        };

        let length = spacing.length();
        let (mut places, mut frequencies) = (vec![0], HashMap::new());
        for gap in &gaps {
            let steps = (gap / length).round() as usize;
            if steps == 0 || steps > LONG_GAP.max(3 * times.len()) {
                return None;
            }
            places.push(places[places.len() - 1] + steps);
            *frequencies.entry(steps).or_insert(0) += 1;
        }
        let singles: usize = *frequencies.get(&1)?;
        let is_even = error(length) <= JITTER[usize::from(2 * singles <= gaps.len())]
            && frequencies.values().all(|&count| count <= singles);
        let spacing = Some(spacing);
        is_even.then_some(Self { spacing, places })
    }

    /// Whether at least half of the gaps are one step.
    pub fn is_mostly_full(&self) -> bool {
        let singles = self.places.array_windows().filter(|[a, b]| b - a == 1);
        2 * singles.count() + 1 >= self.places.len()
    }

    /// The first time that follows a step left out.
    pub fn first_after_gap(&self) -> Option<usize> {
        (1..self.places.len()).find(|&k| self.places[k] - self.places[k - 1] > 1)
    }

    /// Puts each of the rising `times` on its nearest step. Two may share one.
    pub fn on(times: &[f64], spacing: Spacing) -> Self {
        let position = |time: f64| match spacing {
            Spacing::Months { count, .. } => moment(time).map_or(0.0, |at| {
                let months = 12 * i32::from(at.year()) + i32::from(at.month()) - 1;
                months.div_euclid(count).into()
            }),
            Spacing::Days(length) if length.fract() == 0.0 => time.floor() / length,
            _ => time / spacing.length(),
        };
        let place = |&time: &f64| (position(time) - position(times[0])).round() as usize;
        Self {
            spacing: Some(spacing),
            places: times.iter().map(place).collect(),
        }
    }
}

impl Spacing {
    /// The spacing that `step` means for dates.
    pub fn of_dates(step: TimeStep, times: &[f64]) -> Option<Self> {
        match (step, step.months()) {
            (TimeStep::Every(length), _) => Some(Self::Days(length)),
            (_, Some(count)) => Some(Self::months(count, times)),
            _ => step.days().map(Self::Days),
        }
    }

    /// The spacing that `step` means for numbers that count `unit`s. Whole numbers of no known unit
    /// can be days, but nothing else.
    pub fn of_numbers(step: TimeStep, unit: Option<TimeStep>, times: &[f64]) -> Option<Self> {
        let are_whole = || times.iter().all(|time| time.fract() == 0.0);
        match (step, unit) {
            (TimeStep::Every(length), _) => Some(Self::Even(length)),
            (TimeStep::Day, None) if are_whole() => Some(Self::Even(1.0)),
            _ => Some(Self::Even(step.days()? / unit?.days()?)),
        }
    }

    /// The time this many steps later, unless that is past the year 9999.
    pub fn after(self, time: f64, steps: usize) -> Option<f64> {
        match self {
            Self::Even(length) | Self::Days(length) => Some(time + steps as f64 * length),
            Self::Months { count, at_end } => {
                let months = i64::try_from(steps).ok()?.checked_mul(count.into())?;
                let span = 0.months().try_months(months).ok()?;
                let later = moment(time)?.checked_add(span).ok()?;
                Some(days(if at_end { later.last_of_month() } else { later }))
            }
            Self::Weekdays => {
                let weekends = ((weekday(time) - 1.0 + steps as f64) / 5.0).floor();
                Some(time + steps as f64 + 2.0 * weekends)
            }
        }
    }

    /// Such as `week`, `2 months` or `0.5`, for times that are dates or else count any `unit`.
    pub fn name(self, unit: Option<TimeStep>) -> String {
        let days = match self {
            Self::Weekdays => return "weekday".into(),
            Self::Even(length) => unit.and_then(TimeStep::days).map(|days| days * length),
            _ => Some(self.length()),
        };
        let counted = NAMED_STEPS.iter().rev().find_map(|(name, step)| {
            let count = days? / step.days()?;
            (count > 0.5 && (count - count.round()).abs() < 1e-4).then_some((count.round(), name))
        });
        let rounded = |x: f64| format!("{x:.5e}").parse().unwrap_or(x);
        match (counted, self) {
            (Some((1.0, name)), _) => name.to_string(),
            (Some((count @ ..120.0, name)), _) => format!("{count} {name}s"),
            (_, Self::Even(length)) => rounded(length).to_string(),
            _ if self.length() >= 1.0 => format!("{} days", rounded(self.length())),
            _ => format!("{} s", rounded(self.length() * SECONDS_IN_DAY)),
        }
    }

    /// The step to state for this spacing: by its name, or else by its length.
    pub fn as_step(self, unit: Option<TimeStep>) -> TimeStep {
        // Rounded years give their step only roughly.
        let is_near = |step: &TimeStep| {
            let years = Self::of_numbers(*step, unit, &[]).filter(|_| unit == Some(TimeStep::Year));
            years.is_some_and(|years| (years.length() / self.length() - 1.0).abs() < 0.01)
        };
        let near = NAMED_STEPS.iter().map(|named| named.1).find(is_near);
        (near.or(self.name(unit).parse().ok())).unwrap_or(TimeStep::Every(self.length()))
    }

    fn months(count: i32, times: &[f64]) -> Self {
        let at_end = are_month_ends(times);
        Self::Months { count, at_end }
    }

    fn length(self) -> f64 {
        match self {
            Self::Even(length) | Self::Days(length) => length,
            Self::Months { count, .. } => f64::from(count) * DAYS_IN_MONTH,
            Self::Weekdays => 1.0,
        }
    }
}

fn are_month_ends(times: &[f64]) -> bool {
    let is_end = |time: &f64| moment(*time).is_some_and(|at| at.day() == at.days_in_month());
    times.iter().all(is_end)
}
