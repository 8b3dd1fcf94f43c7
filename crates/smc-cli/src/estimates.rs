//! Summaries over time, as JSON, CSV cells and text.

use ndarray::{ArrayView1, ArrayView2, Axis};
use serde_json::{Value, json};
use smc::Estimates;

use crate::output::{columns_by_name, exact, rounded};

/// Adds `mean` and `sd`, and `mean_se`, `quantiles` and `quantile_se` if there are any. JSON has
/// `null` for the NaN of a withheld estimate.
pub fn add_keys(json: &mut Value, estimates: &Estimates) {
    let names = estimates.names();
    if names.is_empty() {
        return;
    }
    json["mean"] = columns_by_name(names, estimates.mean());
    json["sd"] = columns_by_name(names, estimates.sd());
    if let Some(errors) = estimates.mean_se() {
        json["mean_se"] = columns_by_name(names, errors);
    }
    let errors = estimates
        .quantile_se()
        .map(|errors| ("quantile_se", errors));
    for (key, tables) in [("quantiles", estimates.quantiles())]
        .into_iter()
        .chain(errors)
    {
        let probabilities = estimates.probabilities().iter();
        for (probability, table) in probabilities.zip(tables.axis_iter(Axis(2))) {
            json[key][probability.to_string()] = columns_by_name(names, table);
        }
    }
}

pub fn as_json(estimates: &Estimates) -> Value {
    let mut json = json!({ "steps": estimates.steps() });
    add_keys(&mut json, estimates);
    json
}

/// A column of a table: its header, the step of its first cell, and its numbers.
pub type TableColumn<'a> = (String, usize, ArrayView1<'a, f64>);

/// Each statistic that it has, with its name, by step and quantity.
pub fn statistics(estimates: &Estimates) -> Vec<(String, ArrayView2<'_, f64>)> {
    let mut tables = vec![
        ("mean".to_owned(), estimates.mean()),
        ("sd".to_owned(), estimates.sd()),
    ];
    tables.extend(
        estimates
            .mean_se()
            .map(|errors| ("mean_se".to_owned(), errors)),
    );
    let errors = estimates.quantile_se().map(|errors| ("_se", errors));
    for (suffix, all) in [("", estimates.quantiles())].into_iter().chain(errors) {
        let table = |(k, probability)| {
            (
                format!("q{probability}{suffix}"),
                all.index_axis_move(Axis(2), k),
            )
        };
        tables.extend(estimates.probabilities().iter().enumerate().map(table));
    }
    tables
}

pub fn columns<'a>(
    estimates: &'a Estimates,
    prefix: &str,
    first_step: usize,
) -> Vec<TableColumn<'a>> {
    let tables = statistics(estimates);
    let of_quantity = |(k, name): (usize, &String)| {
        let column = |(kind, table): &(String, ArrayView2<'a, f64>)| {
            (
                format!("{prefix}{name}_{kind}"),
                first_step,
                table.index_axis_move(Axis(1), k),
            )
        };
        Vec::from_iter(tables.iter().map(column))
    };
    estimates
        .names()
        .iter()
        .enumerate()
        .flat_map(of_quantity)
        .collect()
}

/// Empty where the column has no such entry, or it is withheld.
pub fn cell(column: &ArrayView1<f64>, step: Option<usize>) -> String {
    (step.and_then(|step| column.get(step))).map_or_else(String::new, |&value| number(value))
}

/// Empty if it is missing or withheld.
pub fn number(value: f64) -> String {
    match value.is_nan() {
        true => String::new(),
        false => exact(value),
    }
}

/// A label and a description for each quantity at one step.
pub fn lines(estimates: &Estimates, label: &str, step: usize) -> Vec<(String, String)> {
    let line = |(k, name): (usize, &String)| {
        if estimates.mean()[[step, k]].is_nan() {
            return (format!("{label} {name}"), "withheld".to_owned());
        }
        let [mean, sd] = [estimates.mean(), estimates.sd()].map(|table| rounded(table[[step, k]]));
        let mut text = format!("mean {mean}, sd {sd}");
        for (index, probability) in estimates.probabilities().iter().enumerate() {
            let percent = (probability * 100.0) as f32;
            text += &format!(
                ", {percent}% {}",
                rounded(estimates.quantiles()[[step, k, index]])
            );
        }
        (format!("{label} {name}"), text)
    };
    estimates.names().iter().enumerate().map(line).collect()
}

#[cfg(test)]
mod tests {
    use smc::engine::Summary;

    use super::*;

    #[test]
    fn a_withheld_estimate_is_null_empty_or_said_to_be_withheld() {
        let mut estimates = Estimates::new(vec!["a".into(), "b".into()], vec![0.5]);
        estimates.push(&Summary {
            mean: vec![1.0, 2.0],
            sd: vec![3.0, 4.0],
            mean_se: vec![5.0, 6.0],
            quantiles: vec![7.0, 8.0],
            quantile_se: vec![9.0, 10.0],
            ..Summary::default()
        });
        estimates.withhold(0, 0);
        let of = |b: f64| json!({ "a": [null], "b": [b] });
        let expected = json!({
            "steps": 1,
            "mean": of(2.0),
            "sd": of(4.0),
            "mean_se": of(6.0),
            "quantiles": { "0.5": of(8.0) },
            "quantile_se": { "0.5": of(10.0) },
        });
        assert_eq!(as_json(&estimates), expected);

        let columns = columns(&estimates, "", 0);
        let cells = Vec::from_iter(columns.iter().map(|column| cell(&column.2, Some(0))));
        assert_eq!(cells.join(","), ",,,,,2,4,6,8,10");
        assert_eq!(columns[9].0, "b_q0.5_se");
        let lines = lines(&estimates, "last", 0);
        assert_eq!(
            [&lines[0].1, &lines[1].1],
            ["withheld", "mean 2, sd 4, 50% 8"]
        );
    }
}
