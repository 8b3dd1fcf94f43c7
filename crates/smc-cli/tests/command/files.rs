//! Data files as people save them.

use std::fs::File;

use crate::support::{User, assert_has, estimates};

const QUICK: &str = "--particles 64 --method bootstrap --seed 1 --backend cpu";

#[test]
fn a_spreadsheets_file_gives_the_clean_result_and_its_dates() {
    let user = User::new();
    let body = user.read("brent.csv").to_uppercase().replace(',', ";");
    let body = body.replace('.', ",").replace('\n', ";\r\n");
    user.write(
        "saved.csv",
        format!("\u{feff}Brent, in dollars;;\r\n;;\r\n{body};;\r\n"),
    );
    let call = |file| format!("filter volatility {file} --log-returns --column price {QUICK}");
    let saved = user.json(&call("saved.csv --out table.csv"));
    assert_eq!(estimates(&saved), estimates(&user.json(&call("brent.csv"))));
    assert_has(
        &user.read("table.csv"),
        &["step,DATE,ess", "\n1,1989-01-04,"],
    );
}

#[test]
fn a_dash_is_standard_input() {
    let user = User::new();
    let call = format!("filter local-level - {QUICK}");
    let mut command = user.command(&format!("{call} --json"));
    let output = command
        .stdin(File::open(user.path("nile.csv")).unwrap())
        .output();
    let piped = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let named = user.json(&format!("filter local-level nile.csv {QUICK}"));
    assert_eq!(estimates(&piped), estimates(&named));
    user.fails(&call, 1, &["standard input", "empty"]);
}

#[test]
fn an_ambiguity_names_the_option_that_settles_it() {
    let user = User::new();
    user.write("clean.csv", "flow\n1120\n963\n");
    user.write("f.csv", "flow,depth\n\"1,120\",3\n963,4\n");
    let call = |rest| format!("filter local-level {rest} {QUICK}");
    user.fails(&call("f.csv"), 1, &["`flow`, `depth`", "--column"]);
    let parts = [
        "f.csv, line 2, column `flow`",
        "1120 or 1.12",
        "--decimal point",
    ];
    user.fails(&call("f.csv --column flow"), 1, &parts);
    user.fails(&call("f.csv --decimal dot"), 2, &["point, comma"]);
    let settled = user.json(&call("f.csv --column flow --decimal point"));
    assert_eq!(
        estimates(&settled),
        estimates(&user.json(&call("clean.csv")))
    );
}

#[test]
fn a_bad_price_names_its_line_after_sorting() {
    let user = User::new();
    user.write("f.csv", "date,price\n14/01/2020,2\n13/01/2020,0\n");
    let call = format!("filter volatility f.csv {QUICK}");
    assert_has(&user.remarks(&call), &["f.csv", "time order"]);
    let parts = ["f.csv, line 3, column `price`", "positive"];
    user.fails(&format!("{call} --log-returns"), 1, &parts);
}

#[test]
fn awkward_names_and_labels_stay_text() {
    let user = User::new();
    user.write(
        "f.csv",
        "id;\"a,\"\"b\"\"\\\n*/\"\n=1+1;1100\n\"@x,\"\"y\";1000\n",
    );
    let run = user.json(&format!("filter local-level f.csv --out table.csv {QUICK}"));
    assert_eq!(run["columns"][0], "a,\"b\"\\\n*/");
    let rows = csv::Reader::from_path(user.path("table.csv")).unwrap();
    let labels = Vec::from_iter(rows.into_records().map(|row| row.unwrap()[1].to_owned()));
    assert_eq!(labels, ["'=1+1", "'@x,\"y"]);
}
