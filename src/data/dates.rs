//! Recognises dates and times, and puts them in order. Their text is never changed.

use super::number::{self, DecimalMark};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const LONGEST: usize = 40;

/// Which part of a date such as 01/02/03 is written first.
#[derive(Clone, Copy, PartialEq)]
enum First {
    Year,
    Day,
    Month,
}

const READINGS: [First; 3] = [First::Year, First::Day, First::Month];

/// Year, month, day and second.
type Moment = [u32; 4];

/// Such as 1989-01-03, 3/1/89, 3 Jan 1989, 1989Q1 or 12:30.
pub fn is_date(cell: &str) -> bool {
    !number::is_number(cell) && READINGS.iter().any(|&first| moment(cell, first).is_some())
}

/// The first two places between which the labels go back, however their dates are read.
pub fn reversal<'a>(labels: impl Iterator<Item = &'a str> + Clone) -> Option<[usize; 2]> {
    let as_number = |cell| {
        number::parse(cell, DecimalMark::Point).or_else(|| number::parse(cell, DecimalMark::Comma))
    };
    let numbers = Course::of(labels.clone().map(as_number), |earlier, later| {
        later < earlier
    });
    if numbers.unread == 0 {
        return numbers.first_reversal;
    }
    let dates =
        READINGS.map(|first| Course::of(labels.clone().map(|cell| moment(cell, first)), goes_back));
    let courses = dates.into_iter().chain([numbers]);
    let likeliest = courses.min_by_key(|course| (course.unread, course.reversals));
    likeliest?.first_reversal
}

/// How well one reading of the labels runs forwards.
#[derive(Default)]
struct Course {
    unread: usize,
    reversals: usize,
    first_reversal: Option<[usize; 2]>,
}

impl Course {
    fn of<T: Copy>(times: impl Iterator<Item = Option<T>>, goes_back: fn(T, T) -> bool) -> Self {
        let (mut course, mut last) = (Self::default(), None);
        for (place, time) in times.enumerate() {
            let Some(time) = time else {
                course.unread += 1;
                continue;
            };
            if let Some((before, earlier)) = last.replace((place, time))
                && goes_back(earlier, time)
            {
                course.reversals += 1;
                course.first_reversal.get_or_insert([before, place]);
            }
        }
        course
    }
}

fn goes_back(earlier: Moment, later: Moment) -> bool {
    // Years of two digits take the short way round: 00 follows 99.
    let crosses_century = earlier[0].max(later[0]) < 100 && earlier[0].abs_diff(later[0]) > 50;
    (later < earlier) != crosses_century
}

fn moment(cell: &str, first: First) -> Option<Moment> {
    if cell.len() > LONGEST || !cell.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return None;
    }
    let (date, second) = match cell.split_once(':') {
        Some((before, _)) => {
            let date = before.trim_end_matches(|c: char| c.is_ascii_digit());
            (date.trim_end_matches('T'), second(&cell[date.len()..])?)
        }
        None => (cell, 0),
    };
    let (numbers, named_month) = parts(date)?;
    let is_year = |number| (1000..10_000).contains(&number);
    let [year, month, day] = match (&numbers[..], named_month, first) {
        ([], None, _) if date.is_empty() => [0, 1, 1],
        // The second may count months, quarters or weeks.
        (&[year, part], None, _) | (&[part, year], None, _) if is_year(year) && part < 100 => {
            return Some([year, part, 0, second]);
        }
        (&[year, month, day], None, First::Year)
        | (&[day, month, year], None, First::Day)
        | (&[month, day, year], None, First::Month)
        | (&[year, day], Some(month), First::Year)
        | (&[day, year], Some(month), _) => [year, month, day],
        (&[year], Some(month), First::Year) => [year, month, 1],
        (&[day], Some(month), _) => [0, month, day],
        _ => return None,
    };
    let is_valid = (year < 100 || is_year(year)) && (1..=12).contains(&month);
    (is_valid && (1..=31).contains(&day)).then_some([year, month, day, second])
}

/// A date's numbers, and its month if that is a word.
fn parts(date: &str) -> Option<(Vec<u32>, Option<u32>)> {
    let (mut numbers, mut month) = (Vec::new(), None);
    let pieces = date.split(['-', '/', '.', ',', ' ']);
    for piece in pieces.filter(|piece| !piece.is_empty()) {
        let word = piece.to_ascii_lowercase();
        let is_named = |name: &str| word.len() >= 3 && name.starts_with(&word);
        if let Some((number, _)) = (1..).zip(MONTHS).find(|(_, name)| is_named(name)) {
            month = Some(number);
            continue;
        }
        let periods = ['q', 'w', 'm'];
        for digits in word.trim_start_matches(periods).split(periods) {
            numbers.push(digits.parse().ok()?);
        }
    }
    let has_comma = date.trim_end_matches([',', ' ']).contains(',');
    (month.is_some() || !has_comma).then_some((numbers, month))
}

/// The second of the day. Fractions and time zones are passed over.
fn second(time: &str) -> Option<u32> {
    let end = time.find(|c: char| !c.is_ascii_digit() && c != ':');
    let (clock, rest) = time.split_at(end.unwrap_or(time.len()));
    let mut fields = clock.split(':').map(|field| field.parse::<u8>().ok());
    let mut next = || fields.next().unwrap_or(Some(0)).map(u32::from);
    let hour = match (next()?, rest.trim().to_ascii_lowercase().as_str()) {
        (hour, "am") => hour % 12,
        (hour, "pm") => hour % 12 + 12,
        (hour, _) => hour,
    };
    Some(hour * 3600 + next()? * 60 + next()?)
}
