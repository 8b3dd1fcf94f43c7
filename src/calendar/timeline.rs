//! Puts rows in time order, each on its step.

use smc_model::TimeStep;
use smc_model::calendar::{Timing, is_weekend};

use super::{Grid, Spacing, Style, Times, rounding};

/// What the model and the user say of the times.
pub struct TimelineOptions<'a> {
    pub timing: Timing,
    /// Whether rows keep their order, wherever the times give no one order.
    pub is_forced: bool,
    /// For prices that become returns, whether a row has one. Weekends that have none are no steps.
    pub has_price: Option<&'a dyn Fn(usize) -> bool>,
}

pub struct Timeline {
    /// The rows and their times, earliest first.
    pub rows: Vec<usize>,
    pub times: Vec<f64>,
    /// None where the times are no longer as the column has them.
    pub style: Option<Style>,
    pub grid: Grid,
    /// Two rows between which the times go back, if the order was kept all the same.
    pub backwards: Option<[usize; 2]>,
    /// What the times were rounded to, if they have been put back on their steps.
    pub resolution: Option<f64>,
}

/// Why times make no timeline, with the rows that show it.
pub enum Objection {
    SameStep([usize; 2]),
    /// The time falls at this row, which may start a new cycle or be out of order.
    GoesBack(usize),
    /// The row ends the widest gap.
    Uneven(usize),
    /// The row follows a gap in these steps, so it may be one step's value or a total over the gap.
    MissingOrTotal(usize, TimeStep),
    /// The times are rounded to this, and do not show their steps.
    Rounded(f64),
    /// No step is stated, and the times may be these steps in coarsely rounded years.
    RoundedOrUneven(TimeStep),
    Weekdays,
    DayOrMonthFirst,
}

impl Timeline {
    /// A step for each row, as they come.
    pub fn of_rows(rows: usize) -> Self {
        Self {
            rows: (0..rows).collect(),
            times: Vec::new(),
            style: None,
            grid: Grid::of_rows(rows, None),
            backwards: None,
            resolution: None,
        }
    }

    /// The timeline of the most regular of one or more readings of a column.
    pub fn new(readings: Vec<Times>, time_options: &TimelineOptions) -> Result<Self, Objection> {
        let arranged = readings
            .into_iter()
            .map(|times| Self::arrange(times, time_options));
        let (found, refused): (Vec<_>, Vec<_>) = arranged.partition(Result::is_ok);
        let mut found = Vec::from_iter(found.into_iter().flatten());
        let span = |one: &Self| one.times[one.times.len() - 1] - one.times[0];
        found.sort_by(|a, b| (a.disorder().cmp(&b.disorder())).then(span(a).total_cmp(&span(b))));
        if let [one, other, ..] = &found[..]
            && one.disorder() == other.disorder()
        {
            // A model with a time sees the dates, but ISO's and the CDC's weeks differ by one day.
            let are_apart = one
                .times
                .iter()
                .zip(&other.times)
                .any(|(a, b)| (a - b).abs() > 7.0);
            if (&one.rows, &one.grid.places) != (&other.rows, &other.grid.places)
                || time_options.timing.covariate.is_some() && are_apart
            {
                return Err(Objection::DayOrMonthFirst);
            }
        }
        let mut best_first = found.into_iter().map(Ok).chain(refused);
        best_first.next().expect("there is a reading")
    }

    /// Each step's row, if it has one, and its time, if that is known.
    pub fn steps(&self) -> impl Iterator<Item = (Option<usize>, Option<f64>)> {
        let Grid { places, spacing } = &self.grid;
        (0..self.step_count()).map(move |step| {
            let k = places.partition_point(|&place| place <= step) - 1;
            let time = self.times.get(k).copied();
            match step - places[k] {
                0 => (Some(self.rows[k]), time),
                later => (None, time.and_then(|time| (*spacing)?.after(time, later))),
            }
        })
    }

    pub fn step_name(&self) -> Option<String> {
        let unit = self.style.as_ref().and_then(Style::counted);
        Some(self.grid.spacing?.name(unit))
    }

    pub fn step_count(&self) -> usize {
        (self.grid.places.last()).map_or(0, |last| last.saturating_add(1))
    }

    /// How often the rows turn about, whether they are uneven, and how many steps they take.
    fn disorder(&self) -> (usize, bool, usize) {
        let turns = self
            .rows
            .windows(3)
            .filter(|r| (r[0] < r[1]) != (r[1] < r[2]));
        (
            turns.count(),
            self.grid.spacing.is_none(),
            self.step_count(),
        )
    }

    fn arrange(
        Times { mut values, style }: Times,
        time_options: &TimelineOptions,
    ) -> Result<Self, Objection> {
        let mut timeline = Self::of_rows(values.len());
        let rows = &mut timeline.rows;
        let count =
            |is_move: fn(&[f64]) -> bool| values.windows(2).filter(|two| is_move(two)).count();
        if count(|two| two[0] > two[1]) > count(|two| two[0] < two[1]) {
            rows.reverse();
        }
        let cycle_ends = cycle_ends(&style);
        let is_cyclic = !cycle_ends.is_empty() && count_on(&mut values, rows, &cycle_ends);
        let fall = rows
            .array_windows()
            .find(|&&[a, b]| values[a] > values[b])
            .copied();
        rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        if let Some([from, to]) = fall {
            let mut gaps = rows.array_windows().map(|&[a, b]| values[b] - values[a]);
            let may_be_cyclic = !cycle_ends.is_empty() && gaps.clone().any(|gap| gap > 1.0);
            if time_options.is_forced && (may_be_cyclic || gaps.any(|gap| gap == 0.0)) {
                rows.sort_unstable();
                (timeline.times, timeline.backwards) = (values, Some([from, to]));
                return Ok(timeline);
            } else if may_be_cyclic {
                return Err(Objection::GoesBack(to));
            }
        }
        if let Some(has_price) = time_options.has_price
            && (style.is_dates() && time_options.timing.step.is_none())
            && rows.iter().any(|&row| has_price(row))
            && !rows
                .iter()
                .any(|&row| is_weekend(values[row]) && has_price(row))
        {
            rows.retain(|&row| !is_weekend(values[row]));
        }
        timeline.times = rows.iter().map(|&row| values[row]).collect();
        timeline.undo_rounding(&style, time_options.timing)?;
        timeline.grid = timeline.choose_grid(&style, time_options)?;
        timeline.style = (!is_cyclic).then_some(style);
        Ok(timeline)
    }

    /// A model with a time sees the length of each step, which coarse rounding would change.
    fn undo_rounding(&mut self, style: &Style, timing: Timing) -> Result<(), Objection> {
        if let (Some(_), Some(step), Style::Number(unit)) = (timing.covariate, timing.step, style)
            && let Some(Spacing::Even(length)) = Spacing::of_numbers(step, *unit, &self.times)
            && let Some(resolution) = rounding::coarse_resolution(&self.times, length)
        {
            self.times = rounding::restore(&self.times, length, resolution, timing.start)
                .ok_or(Objection::Rounded(resolution))?;
            self.resolution = Some(resolution);
        }
        Ok(())
    }

    /// Refuses times that may be regular, if totals over them as they stand would not be those of one step.
    fn check_totals(
        &self,
        inferred: Option<Grid>,
        unit: Option<TimeStep>,
    ) -> Result<(), Objection> {
        let may_be_rounded = |step: &TimeStep| -> Option<bool> {
            let length = step.days()? / TimeStep::Year.days()?;
            let resolution = rounding::coarse_resolution(&self.times, length)?;
            let restored = rounding::restore(&self.times, length, resolution, None)?;
            Some(Grid::on(&restored, Spacing::Even(length)).is_mostly_full())
        };
        let mut steps = [
            TimeStep::Quarter,
            TimeStep::Month,
            TimeStep::Week,
            TimeStep::Day,
        ]
        .into_iter();
        if unit == Some(TimeStep::Year)
            && let Some(step) = steps.find(|step| may_be_rounded(step) == Some(true))
        {
            return Err(Objection::RoundedOrUneven(step));
        } else if let Some(grid) = inferred.filter(Grid::is_mostly_full)
            && let Some((k, spacing)) = grid.first_after_gap().zip(grid.spacing)
        {
            return Err(Objection::MissingOrTotal(
                self.rows[k],
                spacing.as_step(unit),
            ));
        }
        Ok(())
    }

    fn choose_grid(
        &self,
        style: &Style,
        time_options: &TimelineOptions,
    ) -> Result<Grid, Objection> {
        let (times, timing) = (&self.times[..], time_options.timing);
        let gap = |k: &usize| times[*k] - times[k - 1];
        let inferred = Grid::infer(times, style.is_dates());
        let is_daily = (1..times.len()).all(|k| gap(&k) > 0.5);
        let week = |time: &f64| ((time + 3.0) / 7.0).floor();
        // Dates of a market or an office: often one weekday after another, and never a weekend.
        let is_next = |k: &usize| gap(k) - 2.0 * (week(&times[*k]) - week(&times[k - 1])) < 1.5;
        let are_weekdays = style.is_dates()
            && 3 * (1..times.len()).filter(is_next).count() + 1 >= times.len()
            && !times.iter().copied().any(is_weekend);
        let lack_weekend = are_weekdays && times.first().map(week) != times.last().map(week);
        let fill_week = are_weekdays && is_daily && times.len() == 5;
        let by_row = match is_daily && (lack_weekend || fill_week) {
            true => Grid::of_rows(times.len(), Some(Spacing::Weekdays)),
            false => Grid::of_rows(times.len(), inferred.as_ref().and_then(|grid| grid.spacing)),
        };
        let stated = match (timing.step, style) {
            (Some(TimeStep::Row), _) => return Ok(by_row),
            (None, _) if timing.covariate.is_some() => {
                let skips_weekends = lack_weekend && timing.skips_weekends == Some(true);
                if timing.has_accumulator && !skips_weekends {
                    self.check_totals(inferred, style.counted())?;
                }
                return Ok(by_row);
            }
            (None, _) => None,
            (Some(step), Style::Number(unit)) => Spacing::of_numbers(step, *unit, times),
            (Some(step), _) => Spacing::of_dates(step, times),
        };
        let stated = stated.map(|spacing| Grid::on(times, spacing));
        let places = stated.as_ref().map_or(&by_row.places, |grid| &grid.places);
        if let Some(k) = (1..times.len()).find(|&k| gap(&k) == 0.0 || places[k - 1] == places[k]) {
            return Err(Objection::SameStep([self.rows[k - 1], self.rows[k]]));
        }
        match (
            stated,
            timing
                .skips_weekends
                .or(time_options.has_price.map(|_| true)),
        ) {
            (Some(grid), _) => Ok(grid),
            (_, Some(true)) if lack_weekend || fill_week => Ok(by_row),
            (_, Some(false)) if lack_weekend && is_daily => Ok(Grid::on(times, Spacing::Days(1.0))),
            (_, None) if lack_weekend => Err(Objection::Weekdays),
            _ => inferred.ok_or_else(|| {
                let widest = (1..times.len()).max_by(|a, b| gap(a).total_cmp(&gap(b)));
                Objection::Uneven(self.rows[widest.unwrap_or(0)])
            }),
        }
    }
}

/// The counts after which a column of months, weeks or the like alone starts again.
fn cycle_ends(style: &Style) -> Vec<f64> {
    match style {
        Style::Number(Some(TimeStep::Quarter)) => vec![4.0],
        Style::Number(Some(TimeStep::Month)) => vec![12.0],
        Style::Number(Some(TimeStep::Week)) => vec![52.0, 53.0],
        Style::Number(Some(TimeStep::Day)) => vec![7.0, 28.0, 29.0, 30.0, 31.0, 365.0, 366.0],
        Style::Number(Some(TimeStep::Hour)) => vec![23.0, 24.0],
        _ => Vec::new(),
    }
}

/// If the counts fall only where a cycle starts again, makes them go on rising, and is true.
fn count_on(counts: &mut [f64], rows: &[usize], cycle_ends: &[f64]) -> bool {
    let moves = Vec::from_iter(
        rows.array_windows()
            .map(|&[a, b]| (counts[a], counts[b], b)),
    );
    let mut falls = moves.iter().filter(|(from, to, _)| from > to).peekable();
    if falls.peek().is_none() || !falls.all(|(from, to, _)| cycle_ends.contains(from) && *to <= 1.0)
    {
        return false;
    }
    let mut passed = 0.0;
    for (from, to, row) in moves {
        passed += if from > to { from - to + 1.0 } else { 0.0 };
        counts[row] += passed;
    }
    true
}
