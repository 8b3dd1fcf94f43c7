//! One date, in any of the forms that people write.

use jiff::civil::{Date, DateTime, Weekday, date};
use jiff::{SignedDuration, ToSpan, fmt::strtime};

use super::clock::TimeOfDay;

/// The orders of the parts of 01/02/03. Under the last two, 2020-01 is a week, and under the
/// second, weeks are the CDC's rather than ISO's.
pub const ORDERS: [&str; 3] = ["Ymd", "mdY", "dmY"];
/// The first of a column's two-digit years is within 50 years of this.
pub const START: DateTime = date(2000, 1, 1).at(0, 0, 0, 0);
const LONGEST: usize = 60;

/// A date and time as it was written.
#[derive(Clone)]
pub struct Written {
    pub at: DateTime,
    /// How many seconds the time is ahead of UTC.
    pub offset: i32,
    /// The text's `strftime` format.
    pub format: String,
}

impl Written {
    /// Reads a text in the same format, which is far quicker than finding the format again.
    pub fn alike(self, text: &str) -> Option<Self> {
        // Only a whole date in digits cannot be taken for another form.
        let is_whole =
            self.format.starts_with("%Y-%m-%d") && text.as_bytes().get(9)?.is_ascii_digit();
        let at = DateTime::strptime(is_whole.then_some(&self.format)?, text).ok()?;
        Some(Self { at, ..self })
    }
}

/// A date's numbers, each under its `strftime` letter.
struct DateFields(Vec<(char, i16)>);

/// Whether a text is such as 1989-01-03, 3/1/89, 3 Jan 1989, 1989Q1 or 12:30. A number such as
/// 1989.01 is no date.
pub fn is_date(text: &str) -> bool {
    let can_read = |order: &&str| parse(text, order, START).is_some();
    text.parse::<f64>().is_err() && ORDERS.iter().any(can_read)
}

/// Whatever the text leaves out, such as its century, is taken so as to bring it closest to `near`.
pub fn parse(text: &str, order: &str, near: DateTime) -> Option<Written> {
    if text.len() > LONGEST || !text.contains(is_digit) {
        return None;
    }
    let before_colon = text
        .split(':')
        .next()
        .filter(|start| start.len() < text.len());
    let date = before_colon.map_or(text, |start| start.trim_end_matches(is_digit));
    let clock = TimeOfDay::parse(&text[date.len()..])?;
    let (parts, format) = DateFields::parse(date, order, date.len() < text.len())?;
    let units = [('H', 3600.0), ('M', 60.0), ('S', 1.0)];
    let seconds = units.map(|(letter, unit)| unit * f64::from(parts.get(letter).unwrap_or(0)));
    let time = SignedDuration::from_secs_f64(clock.seconds + seconds.iter().sum::<f64>());
    let candidate = |shift| {
        let midnight = parts.date(order, near.date(), shift)?.at(0, 0, 0, 0);
        midnight.checked_add(time).ok()
    };
    let shifts = &[0, -1, 1][..if parts.get('Y').is_some() { 1 } else { 3 }];
    let candidates = shifts.iter().copied().filter_map(candidate);
    Some(Written {
        at: candidates.min_by_key(|at| at.duration_since(near).abs())?,
        offset: clock.offset,
        format: format + &clock.format,
    })
}

impl DateFields {
    /// A date's fields, and the `strftime` format of its text.
    fn parse(text: &str, order: &str, has_clock: bool) -> Option<(Self, String)> {
        let is_compact = text.len() > 4 && text.chars().all(is_digit);
        let tokens = tokens(text, is_compact);
        let mut letters = letters(&tokens, order, is_compact)?.into_iter();
        // Without a word, spaces and commas part numbers rather than a date.
        let has_word = text.trim_end_matches('T').contains(char::is_alphabetic);
        let (mut parts, mut format) = (Vec::new(), String::new());
        for (place, &token) in (1..).zip(&tokens) {
            let is_loose = has_word || has_clock && place == tokens.len();
            let is_joint = |c| "-/._年月日".contains(c) || is_loose && ", ".contains(c);
            if let Ok(number @ 0..) = token.parse::<i16>() {
                let letter = match (letters.next()?, token.len(), number) {
                    ('Y', 2, _) => 'y',
                    ('Y', 4, 1600..2200) => 'Y',
                    ('Y', 4, _) if !is_compact => 'Y',
                    ('j', ..) => 'j',
                    ('Y', ..) | (_, 3.., _) => return None,
                    (letter, ..) => letter,
                };
                let is_unpadded = token.len() == 1 && "md".contains(letter);
                format += if is_unpadded { "%-" } else { "%" };
                format.push(letter);
                parts.push((letter, number));
            } else if let Some((directive, month)) = name(token) {
                format += directive;
                parts.extend(month.map(|month| ('m', month.into())));
            } else if token.chars().all(is_joint) || is_one_of(token, "t q qtr w wk week m at") {
                format += token;
            } else if !is_one_of(token, "st nd rd th") {
                return None;
            }
        }
        Some((Self(parts), format))
    }

    fn get(&self, letter: char) -> Option<i16> {
        Some(self.0.iter().find(|part| part.0 == letter)?.1)
    }

    /// `shift` moves what the parts leave out: the century, the year or the day.
    fn date(&self, order: &str, near: Date, shift: i16) -> Option<Date> {
        if self.0.is_empty() {
            return near.checked_add(shift.days()).ok();
        }
        let of_century = self.get('y').map(|y| 100 * (near.year() / 100 + shift) + y);
        let year = self.get('Y').or(of_century).unwrap_or(near.year() + shift);
        let month = self.get('m').or(self.get('q').map(|q| 3 * q - 2));
        let [month, day] = [month, self.get('d')].map(|part| i8::try_from(part.unwrap_or(1)).ok());
        let date = Date::new(year, month?, day?).ok()?;
        // A week stands at its middle day, which is in the week's own year.
        let middle = match order {
            "mdY" => Weekday::Wednesday,
            _ => Weekday::Thursday,
        };
        let date = match (self.get('V'), self.get('j')) {
            (Some(week), _) => date.yesterday().ok()?.nth_weekday(week.into(), middle),
            (_, Some(day)) => date.with().day_of_year(day).build(),
            _ => Ok(date),
        };
        date.ok().filter(|date| date.year() == year)
    }
}

/// Runs of digits, of letters, and of anything else; or the year and pairs of such as 20200131.
fn tokens(text: &str, is_compact: bool) -> Vec<&str> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    let (year, rest) = text.as_bytes().split_at(if is_compact { 4 } else { 0 });
    let runs: Vec<_> = match is_compact {
        true => [year].into_iter().chain(rest.chunks(2)).collect(),
        false => rest.chunk_by(|a, b| class(a) == class(b)).collect(),
    };
    runs.into_iter().flat_map(str::from_utf8).collect()
}

/// What each number among the tokens counts.
fn letters(tokens: &[&str], order: &str, is_compact: bool) -> Option<Vec<char>> {
    let has = |words| tokens.iter().any(|token| is_one_of(token, words));
    let has_month = tokens
        .iter()
        .any(|token| matches!(name(token), Some((_, Some(_)))));
    let is_week = has("w wk week") || order != "Ymd" && !has("m");
    let numbers = tokens.iter().filter(|token| token.starts_with(is_digit));
    let letters = match (&Vec::from_iter(numbers.map(|n| n.len()))[..], has_month) {
        ([], false) if tokens.is_empty() => "",
        ([4, 1], false) if is_compact || has("q qtr") => "Yq",
        ([1, 2 | 4], false) if has("q qtr") => "qY",
        ([4, 1 | 2], false) if is_week => "YV",
        ([1 | 2, 4], false) if has("w wk week") => "VY",
        ([4, 1 | 2], false) => "Ym",
        ([1 | 2, 4], false) => "mY",
        ([4, 3], false) => "Yj",
        ([4, .., 2], false) if is_compact => "YmdHMS",
        ([_, _, _], false) if !is_compact => order,
        ([_, _], true) => &order.replace('m', ""),
        ([length], true) if *length == 4 || order == "Ymd" => "Y",
        ([_], true) => "d",
        _ => return None,
    };
    Some(letters.chars().collect())
}

/// The directive of a month's or a weekday's name, and the month.
fn name(token: &str) -> Option<(&'static str, Option<i8>)> {
    let is_clipped = is_one_of(token, "sept tues thur thurs");
    let token = if is_clipped { &token[..3] } else { token };
    let directives = match token.len() {
        _ if !token.starts_with(|c: char| c.is_ascii_alphabetic()) => return None,
        3 => ["%b", "%a"],
        _ => ["%B", "%A"],
    };
    let read = |directive| Some((directive, strtime::parse(directive, token).ok()?.month()));
    directives.into_iter().find_map(read)
}

fn is_one_of(token: &str, words: &str) -> bool {
    token.starts_with(char::is_alphabetic)
        && words
            .split(' ')
            .any(|word| word.eq_ignore_ascii_case(token))
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}
