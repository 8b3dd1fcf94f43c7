//! Summaries over time, as JSON, CSV cells and text.

use ndarray::{ArrayView1, ArrayView2, Axis};
use serde_json::{Value, json};
use smc::Estimates;

use crate::output::{columns_by_name, exact, rounded};

/// Adds `mean` and `sd`, and `mean_se` and `quantiles` if there are any.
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
    for (probability, table) in estimates
        .probabilities()
        .iter()
        .zip(estimates.quantiles().axis_iter(Axis(2)))
    {
        json["quantiles"][probability.to_string()] = columns_by_name(names, table);
    }
}

pub fn as_json(estimates: &Estimates) -> Value {
    let mut json = json!({ "steps": estimates.steps() });
    add_keys(&mut json, estimates);
    json
}

/// A column of a table: its header, the step of its first cell, and its numbers.
pub type TableColumn<'a> = (String, usize, ArrayView1<'a, f64>);

pub fn columns<'a>(
    estimates: &'a Estimates,
    prefix: &str,
    first_step: usize,
) -> Vec<TableColumn<'a>> {
    let mut tables = vec![
        ("mean".to_owned(), estimates.mean()),
        ("sd".to_owned(), estimates.sd()),
    ];
    tables.extend(
        estimates
            .mean_se()
            .map(|errors| ("mean_se".to_owned(), errors)),
    );
    let quantile = |(k, probability)| {
        (
            format!("q{probability}"),
            estimates.quantiles().index_axis_move(Axis(2), k),
        )
    };
    tables.extend(estimates.probabilities().iter().enumerate().map(quantile));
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

/// Empty where the column has no such entry.
pub fn cell(column: &ArrayView1<f64>, step: Option<usize>) -> String {
    step.and_then(|step| column.get(step))
        .copied()
        .map(exact)
        .unwrap_or_default()
}

/// A label and a description for each quantity at one step.
pub fn lines(estimates: &Estimates, label: &str, step: usize) -> Vec<(String, String)> {
    let line = |(k, name): (usize, &String)| {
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
