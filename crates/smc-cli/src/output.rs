//! Writing JSON, CSV and readable numbers.

use std::io::{self, Write};
use std::{borrow::Cow, fmt::Display, fs::File, path::Path, time::Duration};

use ndarray::ArrayView2;
use serde_json::{Value, json};
use smc::{BackendInfo, Marginal};

use crate::failure::{Failure, Result};
use crate::ranks;

pub fn json(out: &mut dyn Write, value: &Value) -> Result<()> {
    serde_json::to_writer(&mut *out, value).map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}

/// The keys that every run has, but for `seconds`.
pub fn run_keys(
    backend: &BackendInfo,
    particles: usize,
    seed: u64,
    warnings: Vec<String>,
) -> Value {
    json!({
        "backend": backend.name,
        "precision": backend.precision.to_string(),
        "particles": particles,
        "seed": seed,
        "bit_identical": backend.bit_identical,
        "warnings": warnings,
    })
}

/// The keys of a posterior table.
pub fn marginal_keys(marginals: &[Marginal]) -> Value {
    let by_name = |value: fn(&Marginal) -> Value| -> Value {
        marginals
            .iter()
            .map(|marginal| (marginal.name.clone(), value(marginal)))
            .collect()
    };
    json!({
        "mean": by_name(|marginal| marginal.mean.into()),
        "sd": by_name(|marginal| marginal.sd.into()),
        "quantiles": by_name(|marginal| json!(marginal.quantiles)),
        "effective_size": by_name(|marginal| marginal.effective_size.into()),
    })
}

/// An object that both have gets the keys of both.
pub fn add_keys(json: &mut Value, more: &Value) {
    for (key, value) in more.as_object().into_iter().flatten() {
        match json[key].is_object() && value.is_object() {
            true => add_keys(&mut json[key], value),
            false => json[key] = value.clone(),
        }
    }
}

/// One line of a run's summary.
pub fn line(out: &mut dyn Write, name: &str, text: impl Display) -> Result<()> {
    Ok(writeln!(out, "{name:<15} {text}")?)
}

/// The lines that end every run's summary.
pub fn closing_lines(
    out: &mut dyn Write,
    backend: &BackendInfo,
    seed: u64,
    chosen_by: Option<&str>,
    elapsed: Duration,
) -> Result<()> {
    let caveat = if backend.bit_identical {
        ""
    } else {
        " (other backends will give other digits)"
    };
    line(out, "seed", format_args!("{seed}{caveat}"))?;
    let chosen_by = chosen_by
        .map(|by| format!(", chosen by {by}"))
        .unwrap_or_default();
    line(
        out,
        "backend",
        format_args!("{}, {}{chosen_by}", backend.name, backend.precision),
    )?;
    line(out, "seconds", format_args!("{:.3}", elapsed.as_secs_f64()))
}

/// `{"name": [one for each row], ...}`
pub fn columns_by_name(names: &[String], table: ArrayView2<f64>) -> Value {
    let columns = table.columns().into_iter().map(|column| column.to_vec());
    names.iter().cloned().zip(columns).collect()
}

/// Six significant digits, for people. A count has no decimals.
pub fn rounded(value: f64) -> String {
    let exponent = value.abs().log10().floor();
    if (value.fract() == 0.0 && exponent < 9.0) || !value.is_finite() {
        value.to_string()
    } else if (-4.0..9.0).contains(&exponent) {
        format!("{value:.*}", (5.0 - exponent).max(0.0) as usize)
    } else {
        format!("{value:.5e}")
    }
}

/// Every digit needed to read the number back.
pub fn exact(value: f64) -> String {
    let is_moderate = value == 0.0 || (1e-5..1e16).contains(&value.abs());
    if is_moderate {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

pub fn csv(out: &mut dyn Write, rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    for row in rows {
        writeln!(
            out,
            "{}",
            Vec::from_iter(row.iter().map(|cell| as_text(cell))).join(",")
        )?;
    }
    out.flush()
}

/// Whether the path stands for standard output.
pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn to_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    if !ranks::is_first() {
        return Ok(());
    } else if is_standard(path) {
        return Ok(write(&mut io::stdout().lock())?);
    }
    let written = File::create(path).and_then(|mut file| write(&mut file));
    written.map_err(|error| Failure::file(path.display(), error))
}

/// A cell that no spreadsheet runs as a formula. One that splits at semicolons or tabs pays no heed
/// to quotes within its line, so a formula must not start after any separator either.
fn as_text(cell: &str) -> Cow<'_, str> {
    const SEPARATORS: [char; 6] = [',', ';', '\t', '|', '\n', '\r'];
    if cell.parse::<f64>().is_ok() {
        return cell.into();
    }
    let disarmed = |piece: &str| {
        let is_formula = (piece.trim_start_matches([' ', '"'])).starts_with(['=', '+', '-', '@']);
        format!("{}{piece}", if is_formula { "'" } else { "" })
    };
    let text = String::from_iter(cell.split_inclusive(SEPARATORS).map(disarmed));
    match text.contains(SEPARATORS) || text.contains('"') {
        true => format!("\"{}\"", text.replace('"', "\"\"")).into(),
        false => text.into(),
    }
}
