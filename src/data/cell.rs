//! What a cell's text can be, whichever column it is in.

use super::{dates, number};

/// Not accepted as missing, since they may be faults, but they stand where a number would.
const PLACEHOLDERS: &[&str] = &["n/a", "null", "none", "missing", "-", "--", "?"];

pub fn is_among(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn is_missing(cell: &str) -> bool {
    is_among(cell, &["", "NA", "NaN", "."])
}

/// Whether it belongs in the body of a table, and not in its title or header.
pub fn is_value(cell: &str) -> bool {
    let is_spreadsheet_error =
        cell == "#N/A" || cell.starts_with('#') && cell.ends_with(['!', '?']);
    !cell.is_empty()
        && (is_missing(cell)
            || number::is_number(cell)
            || dates::is_date(cell)
            || is_spreadsheet_error
            || is_among(cell, PLACEHOLDERS))
}

pub fn same_name(one: &str, other: &str) -> bool {
    let folded = |name| str::trim(name).chars().flat_map(char::to_lowercase);
    folded(one).eq(folded(other))
}

/// Short, and on one line, for a message.
pub fn shown(cell: &str) -> String {
    const LONGEST: usize = 60;
    let mut text = String::new();
    for character in cell.chars().take(LONGEST) {
        match character.is_control() {
            true => text.extend(character.escape_default()),
            false => text.push(character),
        }
    }
    if cell.chars().nth(LONGEST).is_some() {
        text += "...";
    }
    text
}
