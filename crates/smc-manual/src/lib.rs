//! The manual's Rust, as `build.rs` gathers it. `tests/test_manual.py` runs its other languages.
#![cfg(test)]

use std::path::Path;
use std::process::{ExitCode, Termination};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

#[allow(
    unused,
    clippy::all,
    reason = "an example may stop short of using what it makes"
)]
mod pages {
    include!(concat!(env!("OUT_DIR"), "/pages.rs"));
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => _ = fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

/// Runs a program in a copy of the data's folder, since it may write there.
fn run<T: Termination>(program: impl FnOnce() -> T) {
    static WORKING_FOLDER: Mutex<()> = Mutex::new(());
    let _turn = WORKING_FOLDER
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let folder = tempfile::tempdir().unwrap();
    copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data").as_ref(),
        folder.path(),
    );
    env::set_current_dir(&folder).unwrap();
    assert_eq!(program().report(), ExitCode::SUCCESS);
}
