//! Seeded properties: any dialect reads back the same, and no text causes a panic.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;
use crate::data::DecimalMark;

fn pick<T: Copy>(rng: &mut StdRng, options: &[T]) -> T {
    *options.choose(rng).unwrap()
}

/// The text of a table of `values`, with the line of each row.
fn write(rng: &mut StdRng, values: &[Vec<f64>]) -> (String, Vec<usize>) {
    let separator = pick(rng, &[",", ";", "\t", "|"]);
    let [dates, row_names, commas, quotes, spaces, trailing] = rng.random::<[bool; 6]>();
    let is_alone = values[0].len() == 1 && !dates && !row_names;
    let line = |cells: Vec<String>| {
        let dress = |cell: String| match (quotes || cell.contains(separator), spaces) {
            (true, _) => format!("\"{cell}\""),
            (false, true) => format!(" {cell} "),
            (false, false) => cell,
        };
        let cells = cells
            .into_iter()
            .map(dress)
            .chain(trailing.then(String::new));
        Vec::from_iter(cells).join(separator)
    };
    let title: &[&str] = pick(
        rng,
        &[&[], &[""], &["Flow, at Aswan; 1871", ""], &["Data", ""]],
    );
    let mut lines = Vec::from_iter(title.iter().map(ToString::to_string));
    let mut header = Vec::from_iter(row_names.then(String::new));
    header.extend(dates.then(|| pick(rng, &["date", "DATE", "When"]).to_owned()));
    header.extend((0..values[0].len()).map(|k| format!("{}{k}", pick(rng, &["flow", "Flow"]))));
    lines.push(line(header));

    let mut places = Vec::new();
    for (day, row) in (1..).zip(values) {
        if !is_alone && rng.random_bool(0.1) {
            lines.push(pick(rng, &["", "  "]).to_owned());
        }
        let mut cells = Vec::from_iter(row_names.then(|| day.to_string()));
        cells.extend(dates.then(|| format!("{day}.1.2024")));
        // A row with nothing in it would be a blank one.
        let marks = &["NA", "NaN", ".", ""][..3 + usize::from(dates || row_names)];
        cells.extend(row.iter().map(|value| match (value.is_nan(), commas) {
            (true, _) => pick(rng, marks).to_owned(),
            (false, true) => value.to_string().replace('.', ","),
            (false, false) => value.to_string(),
        }));
        lines.push(line(cells));
        places.push(lines.len());
    }
    let end = pick(rng, &["\n", "\r\n", "\r"]);
    let (start, ends) = (
        pick(rng, &["", "\u{feff}"]),
        end.repeat(rng.random_range(0..3)),
    );
    (format!("{start}{}{ends}", lines.join(end)), places)
}

#[test]
fn a_table_reads_back_the_same_in_any_dialect() {
    let rng = &mut StdRng::seed_from_u64(1);
    for _ in 0..5000 {
        let (rows, width) = (rng.random_range(1..12), rng.random_range(1..4));
        // Exactly three decimals may be thousands, which has a test of its own.
        let mut value = || {
            f64::from(rng.random_range(-9999..9999)) / pick(rng, &[f64::NAN, 1.0, 4.0, 100.0, 3e9])
        };
        let values = Vec::from_iter((0..rows).map(|_| Vec::from_iter((0..width).map(|_| value()))));
        let (text, lines) = write(rng, &values);

        let names = (0..width).map(|k| format!("flow{k}"));
        let reader = if width == 1 {
            file(&text)
        } else {
            file(&text).columns(names)
        };
        // `1,5` above `2,5` may be two columns, and needs its mark stated.
        let may_be_two = width == 1
            && values.iter().all(|row| {
                row[0] > 0.0
                    && text.contains(&row[0].to_string().replace('.', ","))
                    && row[0].fract() > 0.0
            })
            && values.is_sorted_by(|earlier, later| earlier[0].floor() < later[0].floor());
        let reader = if may_be_two {
            reader.decimal_mark(DecimalMark::Comma)
        } else {
            reader
        };
        // The values are anything, -999 too, and the last may be the sum of the others.
        let data = (reader.fill_check(false).step(crate::TimeStep::Row))
            .read()
            .unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert!((0..).map_while(|row| data.line(row)).eq(lines), "{text:?}");
        let expected = Vec::from_iter(values.iter().flatten().map(f64::to_string));
        assert_eq!(shown(Ok(data)), expected.join(" "), "{text:?}");
    }
}

#[test]
fn any_text_gives_finite_numbers_or_a_typed_error() {
    let pieces = [
        "\n",
        "\n",
        "\n",
        "\r",
        ",",
        ",",
        ";",
        "\t",
        "\"",
        " ",
        "1",
        "0",
        "234",
        ".",
        "-",
        ":",
        "/",
        "e",
        "y",
        "NA",
        "é",
        "date",
        "Jan",
        "2020",
        "Q",
        "W",
        "#",
        "$",
        "|",
        "Total",
        "year,month,",
        "2020-01-0",
        "sep=",
        "\u{feff}",
        "inf",
        "1e308",
        "99999999999",
    ];
    let rng = &mut StdRng::seed_from_u64(2);
    let mut accepted = 0;
    for _ in 0..15_000 {
        let length = rng.random_range(0..16);
        let text = String::from_iter((0..length).map(|_| pick(rng, &pieces)));
        let reader = || file(&text);
        for result in [
            reader().read(),
            reader().log_returns(true).read(),
            reader().step(crate::TimeStep::Month).read(),
            reader().read_logistic(),
        ] {
            match result {
                Ok(data) => {
                    accepted += 1;
                    assert!(!data.values().is_empty(), "{text:?}");
                    assert!(!data.values().iter().any(|x| x.is_infinite()), "{text:?}");
                }
                Err(error) => assert!(matches!(error, Error::Data { .. }), "{text:?}: {error}"),
            }
        }
    }
    assert!(accepted > 100, "only {accepted} texts were read");
}
