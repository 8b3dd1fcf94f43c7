//! Dates that are spread over several columns, such as `year,month` or `date,time`.

use std::collections::HashSet;

use super::{Role, is_date};

/// How many rows show whether a column's texts are dates.
const SAMPLE: usize = 100;

/// A column that may hold a part of each row's date.
pub struct DateColumn<'a> {
    pub index: usize,
    pub name: &'a str,
    pub cells: Vec<&'a str>,
}

/// Each row's date as one text, and the columns that it is made of.
#[derive(Clone)]
pub struct Joined {
    pub texts: Vec<String>,
    pub columns: Vec<usize>,
}

/// The joined dates, or None unless two columns or more make a date.
pub fn join(parts: &[DateColumn]) -> Option<Joined> {
    let is_clock = |part: &&DateColumn| part.cells[0].find(':').is_some_and(|at| at < 3);
    let dated = || parts.iter().filter(|part| are_dates(&part.cells));
    // A date that never changes is that of the download, unless the rows are its hours.
    let (changing, constant): (Vec<_>, Vec<_>) = (dated().filter(|part| !is_clock(part)))
        .partition(|part| part.cells.iter().any(|&cell| cell != part.cells[0]));
    let named = parts
        .iter()
        .find(|part| part.name.eq_ignore_ascii_case("date"));
    let days = (changing.first().map(|part| Joined::of(part)))
        .or_else(|| from_year(parts))
        .or_else(|| constant.first().copied().or(named).map(Joined::of))?;
    let timed = match dated().find(is_clock) {
        Some(clock) => days.then(clock, |cell| format!(" {cell}")),
        None => with_hours(&days, parts),
    };
    timed
        .or(Some(days))
        .filter(|joined| joined.columns.len() > 1)
}

fn from_year(parts: &[DateColumn]) -> Option<Joined> {
    let year = Joined::of(find(parts, Role::Year)?);
    // Where the dates so far tell the rows apart, only a sure name makes a column a further part.
    let add = |start: &Joined, role, joint: &str, digits: usize| {
        let is_sure = |part: &&DateColumn| Role::of(part.name).is_some() && digits < 3;
        let part = find(parts, role).filter(|part| is_sure(part) || start.repeats())?;
        start.then(part, |cell| match cell.parse::<f64>() {
            Ok(number) => format!("{joint}{number:0digits$}"),
            Err(_) => format!("-{cell}"),
        })
    };
    let month = add(&year, Role::Month, "-", 2);
    let day = (month.as_ref()).and_then(|month| add(month, Role::Day, "-", 2));
    (day.or_else(|| add(&year, Role::Week, "-W", 2)).or(month))
        .or_else(|| add(&year, Role::Quarter, "-Q", 1))
        .or_else(|| add(&year, Role::Day, "-", 3))
        .or_else(|| add(&year, Role::Count, "-", 3))
}

fn with_hours(days: &Joined, parts: &[DateColumn]) -> Option<Joined> {
    let hour = find(parts, Role::Hour).filter(|_| days.repeats())?;
    let number = |cell: &str| cell.parse().unwrap_or(f64::NAN);
    let mut joined = days.then(hour, |cell| format!(" {:02}:00", number(cell)))?;
    let is_minute = |part: &&DateColumn| {
        part.name == "mm" || Role::suggested_by(part.name) == Some(Role::Minute)
    };
    if let Some(minute) = parts
        .iter()
        .filter(is_minute)
        .find(|part| part.index == hour.index + 1)
    {
        (joined.texts.iter_mut()).for_each(|text| text.truncate(text.len() - 2));
        return joined.then(minute, |cell| format!("{:02}", number(cell)));
    }
    Some(joined)
}

fn find<'a>(parts: &'a [DateColumn], role: Role) -> Option<&'a DateColumn<'a>> {
    let with = |of: fn(&str) -> Option<Role>| parts.iter().find(|part| of(part.name) == Some(role));
    with(Role::of).or_else(|| with(Role::suggested_by))
}

fn are_dates(texts: &[impl AsRef<str>]) -> bool {
    let sample = &texts[..texts.len().min(SAMPLE)];
    2 * sample.iter().filter(|text| is_date(text.as_ref())).count() > sample.len()
}

impl Joined {
    fn of(part: &DateColumn) -> Self {
        Self {
            texts: part
                .cells
                .iter()
                .map(|cell| cell.trim_end_matches(".0").into())
                .collect(),
            columns: vec![part.index],
        }
    }

    /// The dates with a further part after each text, if that makes dates.
    fn then(&self, part: &DateColumn, write: impl Fn(&str) -> String) -> Option<Self> {
        let extended = |(text, cell): (&String, &&str)| format!("{text}{}", write(cell));
        let texts = Vec::from_iter(self.texts.iter().zip(&part.cells).map(extended));
        let columns = [&self.columns[..], &[part.index]].concat();
        are_dates(&texts).then_some(Self { texts, columns })
    }

    fn repeats(&self) -> bool {
        HashSet::<&String>::from_iter(&self.texts).len() < self.texts.len()
    }
}
