//! A file's bytes as text, within the size limits.

use std::io::Read;

use smc_core::{DataProblem, Error, Result};

pub const MAX_BYTES: u64 = 1 << 30;
pub const MAX_CELLS: usize = 1 << 27;
pub const MAX_ROWS: usize = 1 << 24;

/// The text has no byte-order mark and no NUL, and its lines end in `\n`.
pub fn read(name: &str, stream: impl Read) -> Result<String> {
    let mut bytes = all_bytes(name, stream)?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        bytes = all_bytes(name, flate2::read::MultiGzDecoder::new(&bytes[..]))?;
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(unreadable(name, "this is not text; save it as CSV"));
    }
    // Python's `csv` on Windows doubles the carriage return.
    Ok((text.replace("\r\r\n", "\n").replace("\r\n", "\n")).replace('\r', "\n"))
}

fn all_bytes(name: &str, stream: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = stream.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    read.map_err(|error| unreadable(name, error))?;
    check_limit(name, bytes.len() as u64 <= MAX_BYTES, "1 GiB").map(|()| bytes)
}

pub fn unreadable(name: &str, reason: impl ToString) -> Error {
    Error::data(name, None, None, DataProblem::Unreadable, reason)
}

pub fn check_limit(name: &str, is_within: bool, limit: &str) -> Result<()> {
    let reason = format_args!("the data are larger than the limit of {limit}");
    let refusal = || Error::data(name, None, None, DataProblem::TooLarge, reason);
    is_within.then_some(()).ok_or_else(refusal)
}
