//! Reads the values of settings from a command line, where one out of range is a wrong call.

use std::num::{NonZeroUsize, ParseIntError};

pub fn count(text: &str) -> Result<usize, ParseIntError> {
    text.parse().map(NonZeroUsize::get)
}

pub fn fraction(text: &str) -> Result<f64, &'static str> {
    let value = (text.parse().ok()).filter(|value| (0.0..=1.0).contains(value));
    value.ok_or("it must be a number from 0 to 1")
}

pub(crate) fn monitors(text: &str) -> Result<bool, &'static str> {
    match text {
        "moments" => Ok(true),
        "none" => Ok(false),
        _ => Err("it must be moments or none"),
    }
}
