//! What a cell's text can be, whichever column it is in.

const MISSING: &str =
    "na nan . n/a n.a. #n/a null none nil missing <na> - -- --- – — .. ... *** ? :";

pub fn is_among(cell: &str, words: &str) -> bool {
    words.split(' ').any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn is_missing(cell: &str) -> bool {
    cell.is_empty() || !cell.ends_with(|c: char| c.is_ascii_digit()) && is_among(cell, MISSING)
}

pub fn boolean(cell: &str) -> Option<f64> {
    is_among(cell, "true yes false no").then(|| is_among(cell, "true yes").into())
}

pub fn same_name(one: &str, other: &str) -> bool {
    let folded = |name| str::trim(name).chars().flat_map(char::to_lowercase);
    folded(one).eq(folded(other))
}

/// A cell's text, short and on one line, for a message.
pub fn shown(cell: &str) -> String {
    let escaped = |character: char| match character.is_control() {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    let rest = cell.chars().nth(60).map_or("", |_| "...");
    String::from_iter(cell.chars().take(60).map(escaped)) + rest
}

/// Up to 30 cells, for a message.
pub fn list<'a>(cells: impl Iterator<Item = &'a str>) -> String {
    let quoted = |(place, cell)| match place {
        30 => "...".to_owned(),
        _ => format!("`{}`", shown(cell)),
    };
    Vec::from_iter(cells.take(31).enumerate().map(quoted)).join(", ")
}
