//! Where smc keeps a user's files, and how it writes them.

use std::path::{Path, PathBuf};
use std::{fs, io, io::Write};

use etcetera::{BaseStrategy, base_strategy::choose_native_strategy};
use smc_core::{Error, Result};

/// How the name of a file that is still being written ends.
pub(super) const PARTIAL: &str = ".smc-partial";

pub(crate) fn configuration() -> Result<PathBuf> {
    Ok(user_folders()?.config_dir().join("smc"))
}

pub(super) fn cache() -> Result<PathBuf> {
    Ok(user_folders()?.cache_dir().join("smc"))
}

fn user_folders() -> Result<impl BaseStrategy> {
    choose_native_strategy().map_err(|error| Error::setting("home folder", error.to_string()))
}

/// Writes by rename, so that a reader sees the old file or the new one, never a part.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = partial_file(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// A new file in `folder`, which is made if need be. Dropping the file removes it.
pub(super) fn partial_file(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().suffix(PARTIAL).tempfile_in(folder)
}

/// Whether there was a file to remove.
pub(crate) fn remove_file(path: &Path) -> io::Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        other => other.map(|()| true),
    }
}
