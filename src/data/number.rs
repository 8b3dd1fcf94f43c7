//! Numbers with a decimal point or comma, and perhaps a unit or their thousands marked.

use std::{fmt, str::FromStr};

use smc_core::{DataProblem, Error, Result};

use super::cell::is_missing;
use crate::calendar::is_date;

/// A row, and what is wrong with its cell.
pub type CellFault = (usize, DataProblem, String);

const UNITS: [char; 10] = ['$', '€', '£', '¥', '₹', '₩', '₽', '%', ' ', '\u{a0}'];
/// Marks that can only group digits.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// What comes between a number's whole part and its fraction. It parses from `point` or `comma`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// As in `1,234.5`.
    Point,
    /// As in `1.234,5`.
    Comma,
}

use DecimalMark::{Comma, Point};

impl fmt::Display for DecimalMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Point { "point" } else { "comma" })
    }
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = [Point, Comma];
        let found = all.into_iter().find(|mark| mark.to_string() == name);
        found.ok_or_else(|| Error::unknown("decimal mark", name, all))
    }
}

pub fn parse(cell: &str, mark: DecimalMark) -> Option<f64> {
    if let Ok(value) = cell.parse()
        && (mark == Point || !cell.contains('.'))
    {
        return Some(value);
    }
    let (decimal, thousands) = match mark {
        Point => ('.', ','),
        Comma => (',', '.'),
    };
    let (marked, cell) = (cell.contains(&UNITS[..8]), cell.trim_matches(UNITS));
    // Accountants bracket a loss. Without a currency or a percent, brackets may mean anything.
    if let Some(loss) = cell
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
    {
        return (marked && !loss.contains('(')).then(|| Some(-parse(loss, mark)?))?;
    }
    let sign = if cell.starts_with(['-', '−']) {
        "-"
    } else {
        "+"
    };
    let digits = cell.strip_prefix(['-', '−', '+']).unwrap_or(cell);
    let digits = digits.trim_start_matches(UNITS);
    let (whole, fraction) = match digits.split_once(decimal) {
        // A comma at the end is a separator.
        Some((_, "")) => return None,
        Some((whole, fraction)) => (whole, format!(".{fraction}")),
        None => (digits, String::new()),
    };
    let is_grouping = |mark| mark == thousands || SPACERS.contains(&mark);
    if whole.contains(is_grouping) && !is_grouped(whole.split(is_grouping)) {
        return None;
    }
    let whole = whole.replace(is_grouping, "");
    format!("{sign}{whole}{fraction}").parse().ok()
}

fn is_grouped<'a>(mut groups: impl Iterator<Item = &'a str>) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let leads = |group: &str| (1..=3).contains(&group.len()) && !group.starts_with('0');
    (groups.next()).is_some_and(|first| is_digits(first) && leads(first))
        && groups.all(|group| is_digits(group) && group.len() == 3)
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, Point).is_some() || parse(cell, Comma).is_some()
}

/// The decimal mark that a cell must have: `1,5` has one, and `15` and `1,500` do not.
pub fn sure_mark(cell: &str) -> Option<DecimalMark> {
    let fits = |mark: &DecimalMark| cell.contains(['.', ',']) && parse(cell, *mark).is_some();
    [Point, Comma]
        .into_iter()
        .find(fits)
        .filter(|_| fits(&Point) != fits(&Comma))
}

/// A column's numbers, with one decimal mark. NaN where a cell is missing.
///
/// `usual` is the mark of `1.234` or `1,234` by the rest of the file, given whether the column has
/// bare hundreds too.
pub fn column<'a>(
    cells: impl Iterator<Item = &'a str> + Clone,
    stated: Option<DecimalMark>,
    usual: impl Fn(bool) -> Option<DecimalMark>,
) -> Result<Vec<f64>, CellFault> {
    let known = stated.or_else(|| cells.clone().find_map(sure_mark));
    let is_hundreds = |whole: i64| (100..1000).contains(&whole.unsigned_abs());
    let has_hundreds = |cell: &str| cell.trim_matches(UNITS).parse().is_ok_and(is_hundreds);
    let likely = std::cell::LazyCell::new(|| usual(cells.clone().any(has_hundreds)));
    let read = |(row, cell): (usize, &str)| {
        if is_missing(cell) {
            return Ok(f64::NAN);
        }
        let written = if cell.contains(',') { Comma } else { Point };
        // A mark is taken to group thousands only on the user's word, since a single `1.234`
        // among decimal commas may as well be a slip.
        if stated.is_none()
            && (known != Some(written) && cell.contains(['.', ',']))
            && let (Some(one), Some(other)) = (parse(cell, Point), parse(cell, Comma))
            && (known.is_some() || *likely != Some(written))
        {
            let reason = format!("may be {one} or {other}");
            return Err((row, DataProblem::DecimalMark, reason));
        }
        let reason = match (parse(cell, known.unwrap_or(written)), known) {
            (Some(value), _) if value.is_finite() => return Ok(value),
            (Some(_), _) => "is not finite".to_owned(),
            (_, Some(mark)) if is_number(cell) => format!("lacks the column's decimal {mark}"),
            _ if is_date(cell) => "is a date, but a number is needed".to_owned(),
            _ => "is not a number, nor a usual mark of a missing value".to_owned(),
        };
        Err((row, DataProblem::Value, reason))
    };
    cells.clone().enumerate().map(read).collect()
}

/// The first value that looks like a code for a missing one, and lies far from the others.
pub fn fill_value(values: &[f64]) -> Option<usize> {
    let bounds = |(low, high): (f64, f64), &x: &f64| (low.min(x), high.max(x));
    let (least, most) = values.iter().fold((f64::NAN, f64::NAN), bounds);
    let is_code = |x: &f64| {
        let is_repeated = || {
            let digits = x.abs().to_string().replace('.', "");
            let is_all = |digit| digits.trim_matches(digit).is_empty();
            is_all('9') || *x < -700.0 && (is_all('8') || is_all('7'))
        };
        let is_limit = [-32768.0, -32767.0, 32767.0, 65535.0].contains(x);
        (x.abs() >= 99.0 || *x == -9.99) && (is_limit || x.abs() % 10.0 >= 7.0 && is_repeated())
    };
    let is_huge = |x: &f64| x.abs() >= 1e9 && [least, most].contains(x);
    let others = values.iter().filter(|x| !is_code(x) && !is_huge(x));
    let (low, high) = others.fold((f64::NAN, f64::NAN), bounds);
    let size = low.abs().max(high.abs());
    values.iter().position(|x| {
        // How many times the others' range it must lie beyond them. Counts can leap to 99.
        let ranges = match *x {
            ..-90.0 => f64::from(low < 0.0),
            ..999.0 => 5.0,
            _ => 3.0,
        };
        let is_far = (low - x).max(x - high) > (ranges * (high - low)).max(x.abs() / 2.0);
        let is_alone = low.is_nan() && *x < 0.0;
        is_code(x) && (is_far || is_alone) || is_huge(x) && 0.0 < size && 1e6 * size < x.abs()
    })
}
