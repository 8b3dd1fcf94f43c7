//! Writes a test for each page that has Rust.
//!
//! A block with a `main` is a program of its own. A page's other blocks are one program, in order, which rustdoc cannot do.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn pages(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                pages(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| path.extension() == Some("md".as_ref()))
        .collect()
}

fn tests_of(page: &str) -> String {
    let (mut programs, mut steps) = (String::new(), Vec::new());
    for (index, block) in page.split("\n```rust").skip(1).enumerate() {
        let (tags, rest) = block.split_once('\n').unwrap();
        let (code, _) = rest.split_once("\n```").unwrap();
        if code.contains("fn main(") {
            let test = if tags.contains("no_run") {
                ""
            } else {
                "#[test]"
            };
            writeln!(
                programs,
                "mod block_{index} {{\n{code}\n{test} fn runs() {{ crate::run(main) }}\n}}"
            )
            .unwrap();
        } else {
            steps.push(code);
        }
    }
    if !steps.is_empty() {
        // Each step is a scope inside the one before, so it may import a name again.
        let (nested, ends) = (steps.join("\n{\n"), "}".repeat(steps.len() - 1));
        writeln!(programs, "#[test] fn runs() {{ crate::run(|| -> smc::Result<()> {{\n{nested}\n{ends} Ok(()) }}) }}").unwrap();
    }
    programs
}

fn main() {
    let mut tests = String::new();
    for path in [pages("../../docs".as_ref()), vec!["../../README.md".into()]].concat() {
        let name = path
            .with_extension("")
            .to_string_lossy()
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "_");
        writeln!(
            tests,
            "mod {} {{\n{}}}",
            name.trim_start_matches('_'),
            tests_of(&fs::read_to_string(&path).unwrap())
        )
        .unwrap();
    }
    fs::write(
        Path::new(&env::var_os("OUT_DIR").unwrap()).join("pages.rs"),
        tests,
    )
    .unwrap();
    println!("cargo::rerun-if-changed=../../docs\ncargo::rerun-if-changed=../../README.md");
}
