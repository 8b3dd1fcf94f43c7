//! `--checks`, `--show`, `--long` and `--paths-out`.

use serde_json::json;

use crate::support::{NILE_MODEL, User, assert_has, numbers};

fn rows(text: &str) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(text.as_bytes());
    reader
        .into_records()
        .map(|row| row.unwrap().iter().map(str::to_owned).collect())
        .collect()
}

/// With dates that put the day first, and one left out.
fn dated() -> User {
    let user = User::new();
    user.write(
        "days.csv",
        "Day,flow\n27/02/2024,1120\n28/02/2024,1160\n01/03/2024,1210\n02/03/2024,960\n",
    );
    user
}

#[test]
fn each_rows_likelihood_and_checks_are_reported() {
    let user = User::new();
    for method in [
        "kalman",
        "bootstrap --particles 500",
        "twisted --particles 500",
    ] {
        let run = user.json(&format!(
            "filter {NILE_MODEL} nile.csv --seed 1 --method {method}"
        ));
        let by_step = numbers(&run["log_likelihood_by_step"]);
        assert!(
            by_step.len() == 100
                && (by_step.iter().sum::<f64>() - run["log_likelihood"].as_f64().unwrap()).abs()
                    < 1e-9
        );
    }
    let command = format!("filter {NILE_MODEL} nile.csv --checks");
    let run = user.json(&format!("{command} --out checks.csv --plot checks.svg"));
    let name = run["checks"]["pit"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let inside = numbers(&run["checks"]["pit"][name])
        .into_iter()
        .filter(|pit| (0.1..=0.9).contains(pit));
    assert_eq!(
        run["checks"]["coverage"]["0.8"][name],
        inside.count() as f64 / 100.0
    );
    assert!(
        user.read("checks.csv")
            .lines()
            .next()
            .unwrap()
            .ends_with("_crps,log_likelihood")
    );
    assert_has(&user.read("checks.svg"), &["PIT of", "residuals of"]);
    assert_has(
        &user.text(&command),
        &["intervals cover", "least likely", "step 43"],
    );
}

#[test]
fn a_long_table_has_the_wide_ones_numbers_with_iso_dates() {
    let user = dated();
    let command = format!("filter {NILE_MODEL} days.csv --forecast 2 --out -");
    let (wide, long) = (
        rows(&user.text(&command)),
        rows(&user.text(&format!("{command} --long"))),
    );
    assert_eq!(long[0][..6], ["step", "date", "kind", "name", "mean", "sd"]);
    let mut compared = 0;
    for row in long
        .iter()
        .filter(|row| ["filtered", "forecast"].contains(&&*row[2]))
    {
        let prefix = if row[2] == "forecast" {
            "forecast_"
        } else {
            ""
        };
        for (statistic, cell) in long[0]
            .iter()
            .zip(row)
            .skip(4)
            .filter(|cell| !cell.1.is_empty())
        {
            let column = wide[0]
                .iter()
                .position(|name| *name == format!("{prefix}{}_{statistic}", row[3]));
            assert_eq!(
                &wide[row[0].parse::<usize>().unwrap()][column.unwrap()],
                cell
            );
            compared += 1;
        }
    }
    assert_eq!(compared, 5 * 3 + 2 * 2 * 7);
    assert_eq!(
        long[3][..5],
        ["3", "2024-02-29", "observed", &long[3][3], ""]
    );
    assert!(
        long.iter()
            .any(|row| row[..3] == ["7", "2024-03-04", "forecast"])
    );
}

#[test]
fn paths_are_written_with_their_dates_and_scenarios() {
    let user = dated();
    let command = format!(
        "forecast {NILE_MODEL} days.csv --steps 2 --paths 3 --seed 1 --paths-out paths.csv"
    );
    let run = user.json(&format!(
        "{command} --scenario level_sd*=2@04/03/2024 --since 2024-03-02 --total x"
    ));
    let table = rows(&user.read("paths.csv"));
    assert_eq!(table[0][..5], ["scenario", "path", "step", "date", "x"]);
    assert_eq!(
        (table.len(), &table[1][..4], &*table[1][5]),
        (
            19,
            &["baseline", "1", "5", "2024-03-02"].map(String::from)[..],
            "960"
        )
    );
    assert!(table[2][1..] == table[11][1..] && table[3][4] != table[12][4]);
    let total: f64 = table[1..10]
        .iter()
        .map(|row| row[4].parse::<f64>().unwrap() / 3.0)
        .sum();
    assert!((run["forecast"]["summaries"][0]["mean"].as_f64().unwrap() - total).abs() < 1e-9);

    user.succeeds(&format!("{command} --long"));
    let table = rows(&user.read("paths.csv"));
    assert_eq!(
        (table.len(), table[0].join(",")),
        (13, "path,step,date,name,value".to_owned())
    );
}

#[test]
fn a_total_over_a_gap_is_withheld() {
    let user = dated();
    let name = &user.json(&format!("filter {NILE_MODEL} days.csv --checks"))["checks"]["pit"];
    let name = name.as_object().unwrap().keys().next().unwrap();
    let run = user.json(&format!(
        "forecast {NILE_MODEL} days.csv --steps 2 --paths 9 --since 2024-02-28 --total {name}"
    ));
    assert_eq!(run["forecast"]["summaries"][0]["mean"], json!(null));
    assert_has(
        run["warnings"][0].as_str().unwrap(),
        &["missing or withheld at step 3"],
    );
}

#[test]
fn show_chooses_what_is_printed_and_drawn() {
    let user = User::new();
    let command =
        "filter sir boarding_school.csv --set population=763 --particles 200 --seed 1 --show i";
    let text = user.text(&format!("{command} --plot sir.svg"));
    assert!(text.contains("last i ") && !text.contains("last s "));
    assert!(
        user.read("sir.svg").contains("estimate of i")
            && !user.read("sir.svg").contains("estimate of s")
    );
    assert!(user.json(command)["mean"]["s"].is_array());

    let command = "fit local-level nile.csv --iterations 200 --seed 1 --show level_sd";
    let text = user.text(&format!("{command} --plot fit.svg --out draws.csv --long"));
    assert!(text.contains("\nlevel_sd ") && !text.contains("\nobs_sd "));
    assert!(!user.read("fit.svg").contains("obs_sd"));
    let table = rows(&user.read("draws.csv"));
    assert_eq!(
        (table.len(), table[0].join(",")),
        (1601, ".chain,.iteration,name,value".to_owned())
    );
    assert_has(
        &user.text("fit local-level nile.csv --method if2 --seed 1 --show obs_sd --plot fit.svg"),
        &["\nobs_sd "],
    );
}
