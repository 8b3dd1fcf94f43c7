//! Numbers with a decimal point or comma, and perhaps with their thousands marked.

use std::{fmt, str::FromStr};

use smc_core::{DataProblem, Error, Result};

use super::cell::{is_missing, shown};
use super::dates;
use super::sheet::Sheet;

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
        f.pad(match self {
            Point => "point",
            Comma => "comma",
        })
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
    let (sign, digits) = match cell.strip_prefix(['-', '−']) {
        Some(digits) => ("-", digits),
        None => ("+", cell.strip_prefix('+').unwrap_or(cell)),
    };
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
fn sure_mark(cell: &str) -> Option<DecimalMark> {
    if !cell.contains(['.', ',']) {
        return None;
    }
    match (parse(cell, Point), parse(cell, Comma)) {
        (Some(_), None) => Some(Point),
        (None, Some(_)) => Some(Comma),
        _ => None,
    }
}

/// Reads columns, each with one decimal mark.
pub struct Numbers<'a> {
    sheet: &'a Sheet,
    stated: Option<DecimalMark>,
    /// The mark on which the whole file agrees, found when a column does not show its own.
    usual: std::cell::OnceCell<Option<DecimalMark>>,
}

impl<'a> Numbers<'a> {
    pub fn new(sheet: &'a Sheet, stated: Option<DecimalMark>) -> Self {
        Self {
            sheet,
            stated,
            usual: Default::default(),
        }
    }

    /// NaN where a cell is missing.
    pub fn column(&self, column: usize, rows: &[usize]) -> Result<Vec<f64>> {
        let own = self.sheet.column(column).find_map(sure_mark);
        let known = self.stated.or(own);
        let unmarked_hundreds = std::cell::LazyCell::new(|| {
            let is_hundreds = |whole: i64| (100..1000).contains(&whole.unsigned_abs());
            (self.sheet.column(column)).any(|cell| cell.parse().is_ok_and(is_hundreds))
        });
        let read = |&row: &usize| {
            let cell = self.sheet.cell(row, column);
            let refuse = |problem, reason: &str| {
                let reason = format!("`{}` {reason}", shown(cell));
                Err(self.sheet.error_in(row, column, problem, reason))
            };
            if is_missing(cell) {
                return Ok(f64::NAN);
            }
            let written = if cell.contains(',') { Comma } else { Point };
            // A mark is taken to group thousands only on the user's word, since a single `1.234`
            // among decimal commas may as well be a slip.
            if self.stated.is_none()
                && (known != Some(written) && cell.contains(['.', ',']))
                && let (Some(one), Some(other)) = (parse(cell, Point), parse(cell, Comma))
                && (known.is_some() || !self.is_decimal(written, *unmarked_hundreds))
            {
                return refuse(
                    DataProblem::DecimalMark,
                    &format!("may be {one} or {other}"),
                );
            }
            match parse(cell, known.unwrap_or(written)) {
                Some(value) if value.is_finite() => Ok(value),
                Some(_) => refuse(DataProblem::Value, "is not finite"),
                None => refuse(DataProblem::Value, &objection(cell, known)),
            }
        };
        rows.iter().map(read).collect()
    }

    /// Whether the mark of `1.234` or `1,234` is decimal, in a column that does not show it.
    fn is_decimal(&self, written: DecimalMark, unmarked_hundreds: bool) -> bool {
        let usual = self.usual.get_or_init(|| {
            let cells = (0..self.sheet.header.len()).flat_map(|column| self.sheet.column(column));
            let mut marks = cells.filter_map(sure_mark);
            marks
                .next()
                .filter(|&first| marks.all(|mark| mark == first))
        });
        match (written, self.sheet.separator) {
            (Point, Some(b',')) => true,
            // 963 beside 1.120 suggests thousands.
            _ if unmarked_hundreds => false,
            (Point, None | Some(b'\t')) => *usual != Some(Comma),
            _ => *usual == Some(written),
        }
    }
}

fn objection(cell: &str, mark: Option<DecimalMark>) -> String {
    match mark {
        Some(mark) if is_number(cell) => {
            format!("does not have the column's decimal mark, which is a {mark}")
        }
        _ if dates::is_date(cell) => "is a date, but a number is needed".to_owned(),
        _ => "is not a number; a missing observation is an empty cell or NA".to_owned(),
    }
}
