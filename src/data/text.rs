//! A file's bytes as text, within the size limits.

use std::{fs::File, io::Read, path::Path};

use smc_core::{DataProblem, Error, Result};

const MAX_BYTES: u64 = 1 << 30;
const MAX_CELLS: usize = 1 << 27;

pub fn from_path(name: &str, path: &Path) -> Result<String> {
    let unreadable = |error| Error::data(name, None, None, DataProblem::Unreadable, error);
    let file = File::open(path).map_err(unreadable)?;
    check_size(name, file.metadata().map_err(unreadable)?.len())?;
    from_stream(name, file)
}

/// The text has no byte-order mark, and its lines end in `\n`.
pub fn from_stream(name: &str, stream: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    let read = stream.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    read.map_err(|error| Error::data(name, None, None, DataProblem::Unreadable, error))?;
    check_size(name, bytes.len() as u64)?;

    let not_text = |offset: usize| {
        let line = 1 + bytes[..offset].iter().filter(|&&b| b == b'\n').count();
        let reason = "this is not UTF-8 text; save the file as CSV in UTF-8";
        Error::data(name, Some(line), None, DataProblem::Unreadable, reason)
    };
    let text = str::from_utf8(&bytes).map_err(|error| not_text(error.valid_up_to()))?;
    if let Some(offset) = text.find('\0') {
        return Err(not_text(offset));
    }
    // Python's `csv` on Windows doubles the carriage return.
    let text = (text.trim_start_matches('\u{feff}'))
        .replace("\r\r\n", "\n")
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    Ok(text)
}

/// Counts before anything is stored, since an empty cell costs more in memory than in the file.
pub fn count_cells(text: &str, separator: u8) -> usize {
    (text.bytes().filter(|&b| b == separator || b == b'\n')).count()
}

pub fn check_cells(name: &str, cells: usize) -> Result<()> {
    match cells > MAX_CELLS {
        true => Err(too_large(name, "2^27 cells")),
        false => Ok(()),
    }
}

fn check_size(name: &str, bytes: u64) -> Result<()> {
    match bytes > MAX_BYTES {
        true => Err(too_large(name, "1 GiB")),
        false => Ok(()),
    }
}

pub fn too_large(name: &str, limit: &str) -> Error {
    let reason = format!("the file is larger than the limit of {limit}");
    Error::data(name, None, None, DataProblem::TooLarge, reason)
}
