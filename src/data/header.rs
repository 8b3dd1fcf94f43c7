//! Finds the header among the titles, notes and units that come before the data.

use super::cell::{is_value, same_name};
use super::columns::label_rank;
use super::records::{Record, Records, SAMPLE};

/// The places of some records.
pub struct Heading {
    pub header: Option<usize>,
    pub first_row: usize,
    /// Those beside the header that are not read, though they are shaped like it or like a row.
    pub doubtful: Vec<usize>,
}

/// `wanted` are names that the header is likely to have.
pub fn find(records: &Records, wanted: &[&str]) -> Heading {
    let key = key_column(records);
    let body = records.iter().position(|record| is_value(record.cell(key)));
    // Without a value anywhere, the first line is as good a header as any.
    let body = body.unwrap_or(records.len().min(1));
    let is_filled = |&index: &usize| records.get(index).extent() > 0;
    let is_words = |index: &usize| is_filled(index) && !records.get(*index).has_value();
    let last_filled = (0..body).rfind(is_filled);
    let is_wide = |&index: &usize| {
        last_filled.is_some_and(|last| records.get(index).extent() >= records.get(last).extent())
    };
    let Some(mut last) = (0..body).rfind(is_words).filter(is_wide) else {
        // Some names are numbers, or there are no names.
        return Heading {
            header: last_filled,
            first_row: last_filled.map_or(0, |header| header + 1),
            doubtful: Vec::from_iter(last_filled.and_then(|header| rival_above(records, header))),
        };
    };
    let follows_words = |index: usize| {
        index > 0 && records.get(index).blank_line_above().is_none() && is_words(&(index - 1))
    };
    // A first row such as `<0.5` is a faulty row, and must not pass for the header.
    while follows_words(last)
        && rival_above(records, last).is_some()
        && records.get(last).cells().any(holds_number)
    {
        last -= 1;
    }
    let first = (0..=last).rfind(|&index| !follows_words(index));
    let is_known = |cell: &&str| {
        !cell.is_empty()
            && (label_rank(cell).is_some() || wanted.iter().any(|name| same_name(name, cell)))
    };
    let merit = |&index: &usize| {
        let cells = records.get(index).cells();
        let is_name = |cell: &&str| !cell.is_empty() && !cell.starts_with(['(', '[']);
        let is_wide = records.get(index).extent() >= records.get(last).extent();
        (
            is_wide,
            cells.clone().filter(is_known).count(),
            cells.filter(is_name).count(),
        )
    };
    let header = (first.unwrap_or(0)..=last)
        .max_by_key(merit)
        .unwrap_or(last);
    Heading {
        header: Some(header),
        first_row: last + 1,
        doubtful: (rival_above(records, header)
            .into_iter()
            .chain(header + 1..=last))
        .collect(),
    }
}

/// The first column that is mostly values. A note such as `Rows,100` has none there.
fn key_column(records: &Records) -> usize {
    let mut counts = Vec::new();
    for record in records.iter().take(SAMPLE) {
        counts.resize(counts.len().max(record.len()), 0);
        for (count, cell) in counts.iter_mut().zip(record.cells()) {
            *count += usize::from(is_value(cell));
        }
    }
    let most = counts.iter().copied().max().unwrap_or(0);
    (counts.iter().position(|&count| 2 * count >= most)).unwrap_or(0)
}

/// The record just above, if it is as wide.
fn rival_above(records: &Records, index: usize) -> Option<usize> {
    let own: Record = records.get(index);
    index.checked_sub(1).filter(|&above| {
        own.blank_line_above().is_none() && records.get(above).extent() >= own.extent()
    })
}

fn holds_number(cell: &str) -> bool {
    let mut words = cell.split(|c: char| !c.is_alphanumeric() && c != '_');
    !cell.ends_with([')', ']']) && words.any(|word| word.starts_with(char::is_numeric))
}
