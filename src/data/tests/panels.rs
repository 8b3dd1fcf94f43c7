//! Long files, whose units must all be read in one way.

use smc_core::Result;
use smc_model::{Normal, StateSpaceModel};

use super::file;
use crate::data::PanelReader;

/// Each unit's values.
fn read(text: &str) -> Result<Vec<String>> {
    let read = PanelReader::new("lake", file(text)).read_for(&crate::models::local_level()?)?;
    let each = read.datasets.into_iter();
    Ok(each.map(|data| super::shown(Ok(data))).collect())
}

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    let message = read(text).unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn every_unit_has_its_day_and_month_in_one_order() {
    let forms: [fn(i32, i32) -> String; 3] = [
        |year, month| format!("{year}-{month:02}-01"),
        |year, month| format!("01/{month:02}/{year}"),
        |year, month| format!("{month:02}/01/{year}"),
    ];
    // The longest unit may lie within one year, and so not show the order.
    for spans in [[0..24, 13..21], [0..9, 10..15]] {
        let [iso, others @ ..] = forms.map(|date| {
            let mut text = "lake,date,level\n".to_owned();
            for (lake, span) in ["a", "b"].iter().zip(spans.clone()) {
                text.extend(
                    span.map(|k| format!("{lake},{},{k}\n", date(2021 + k / 12, 1 + k % 12))),
                );
            }
            read(&text).unwrap()
        });
        assert!(!iso.concat().contains("NaN"));
        assert_eq!(others, [iso.clone(), iso]);
    }
    let days = "lake,date,level\na,13/02/2022,1\na,14/02/2022,2\na,15/02/2022,3\nb,01/02/2022,4\nb,01/03/2022,5\n";
    assert_eq!(read(days).unwrap()[1].split(' ').count(), 29);
}

#[test]
fn names_that_may_be_one_unit_or_two_are_refused() {
    for [one, other] in [["007", "7"], ["Erie", "erie"]] {
        let text = format!("lake,year,level\n{one},2001,1\n{one},2002,2\n{other},2003,3\n");
        assert_refused(&text, &[one, other, "line 2", "another unit"]);
    }
}

#[test]
fn a_sparse_unit_takes_the_usual_step_and_a_denser_one_is_refused() {
    let weekly =
        "lake,date,level\na,2022-01-03,1\na,2022-01-10,2\na,2022-01-17,3\nb,2022-01-03,4\n";
    assert_eq!(
        read(&format!("{weekly}b,2022-01-17,5\n")).unwrap(),
        ["1 2 3", "4 NaN 5"]
    );
    assert_refused(
        &format!("{weekly}b,2022-01-04,5\n"),
        &["unit `b`", "day", "week"],
    );
}

#[test]
fn coupled_units_must_span_the_same_dates() -> Result<()> {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(m.coupled(x.previous()), 1.0));
        m.observe("y", Normal::new(x, 1.0));
    })?;
    let read = |rows: &str| {
        let text = format!("lake,year,y\nb,2001,1\nb,2002,2\nb,2003,3\n{rows}");
        let reader =
            PanelReader::new("lake", file(&text)).coupling(file("from,to,weight\na,b,1\n"));
        reader.read_for(&model).map(drop)
    };
    read("a,2001,1\na,2003,3\n")?;
    for (rows, span) in [
        ("a,2002,1\na,2003,2\na,2004,3\n", "2002 to 2004"),
        ("a,2002,1\na,2003,2\n", "2002 to 2003"),
    ] {
        let message = read(rows).unwrap_err().to_string();
        assert!(
            message.starts_with("unit `a`") && message.contains(span),
            "{message}"
        );
    }
    Ok(())
}
