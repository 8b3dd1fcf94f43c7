//! Programs through the disk cache.

use std::{fs, path::Path};

use smc_cl::{Device, Manager, ProgramCache};

use crate::kernels::{SOURCE, check_every_kind_of_argument, check_wrong_arguments, launch};
use crate::support::{assert_passes, device, is_child, spawn};

/// Builds and uses the test program in a new manager. Returns whether the cache had it.
pub fn run_cached(device: &Device, folder: &Path) -> bool {
    let manager = Manager::with_cache(device, Some(ProgramCache::at(folder))).unwrap();
    check_every_kind_of_argument(&manager);
    check_wrong_arguments(&manager);
    manager
        .build(SOURCE, "")
        .unwrap()
        .info()
        .unwrap()
        .from_cache
}

#[test]
fn a_cached_program_runs_and_checks_its_arguments_and_a_cut_one_is_replaced() {
    let Some(device) = device() else { return };
    let folder = tempfile::tempdir().unwrap();
    assert!(!run_cached(&device, folder.path()));
    assert!(run_cached(&device, folder.path()));

    let path = fs::read_dir(&folder)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
    assert!(!run_cached(&device, folder.path()));
    assert!(run_cached(&device, folder.path()));

    assert_eq!(ProgramCache::at(folder.path()).clear().unwrap(), 1);
    assert!(!run_cached(&device, folder.path()));
}

#[test]
fn a_folder_that_cannot_be_written_is_no_error() {
    let Some(device) = device() else { return };
    // Unlike a folder's permissions, a file in the way stops the superuser too.
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(!run_cached(&device, &file.path().join("programs")));
}

#[test]
fn changed_options_and_headers_are_never_served_stale() {
    let Some(device) = device() else { return };
    let folder = tempfile::tempdir().unwrap();
    let answer = |preamble: &str, options: &str| {
        let manager = Manager::with_cache(&device, Some(ProgramCache::at(folder.path()))).unwrap();
        let source = format!("{preamble}\n__kernel void f(__global uint *x) {{ *x = ANSWER; }}");
        let mut kernel = manager
            .build(&source, options)
            .unwrap()
            .kernel("f")
            .unwrap();
        let x = manager.buffer::<u32>(1).unwrap();
        kernel.set_arg(0, &x).unwrap();
        launch(&kernel, 1, 1).unwrap();
        x.read(..).unwrap()[0]
    };
    let search_path = format!("-I {}", folder.path().display());
    for value in [1, 2] {
        assert_eq!(answer("", &format!("-D ANSWER={value}")), value);
        fs::write(
            folder.path().join("answer.h"),
            format!("#define ANSWER {value}\n"),
        )
        .unwrap();
        assert_eq!(answer("# include \"answer.h\"", &search_path), value);
    }
}

#[test]
fn processes_share_a_cache() {
    let Some(device) = device() else { return };
    if is_child() {
        let folder = std::env::var_os("SMC_TEST_FOLDER").unwrap();
        run_cached(&device, Path::new(&folder));
        return assert!(run_cached(&device, Path::new(&folder)));
    }
    let folder = tempfile::tempdir().unwrap();
    let children = [(); 4].map(|()| spawn(&[("SMC_TEST_FOLDER", folder.path())]));
    children.into_iter().for_each(assert_passes);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
