//! What the compiler says of common slips.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// Other builds of the library may lie there too, and the newest is of today's source.
fn library(folder: &Path) -> PathBuf {
    let files = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libsmc-") && name.ends_with(".rlib")
    };
    let age = |path: &PathBuf| path.metadata().unwrap().modified().unwrap();
    files.filter(is_library).max_by_key(age).unwrap()
}

fn errors_by_line(program: &str) -> BTreeMap<usize, String> {
    let (test, output) = (
        std::env::current_exe().unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let folder = test.parent().unwrap();
    let compiled = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"))
        .args([
            program,
            "--edition=2024",
            "--crate-type=lib",
            "--emit=metadata",
        ])
        .args(["--error-format=json", "--allow=warnings"])
        .arg(format!("--extern=smc={}", library(folder).display()))
        .arg(format!("-Ldependency={}", folder.display()))
        .arg(format!("--out-dir={}", output.path().display()))
        .output()
        .unwrap();
    let mut errors = BTreeMap::<usize, String>::new();
    for message in serde_json::Deserializer::from_slice(&compiled.stderr).into_iter() {
        let message: Value = message.unwrap();
        let mut spans = message["spans"].as_array().unwrap().iter();
        if let Some(span) = spans.find(|span| span["is_primary"] == true) {
            let line = span["line_start"].as_u64().unwrap() as usize;
            // The quoted source holds the expected words.
            let said = message["rendered"].as_str().unwrap().lines();
            let said = said.filter(|line| !line.contains("//~"));
            errors
                .entry(line)
                .or_default()
                .extend(said.flat_map(|line| [line, "\n"]));
        }
    }
    errors
}

#[test]
fn each_message_names_the_mend() {
    let errors = errors_by_line("tests/slips/program.rs");
    let mut wrong = Vec::new();
    for (number, line) in (1..).zip(include_str!("program.rs").lines()) {
        match (line.split_once("; //~ "), errors.get(&number)) {
            (None, None) => {}
            (Some((_, advice)), Some(error)) if error.contains(advice) => {}
            (_, error) => wrong.push(format!("{line}\n{}", error.map_or("compiles", |e| e))),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
