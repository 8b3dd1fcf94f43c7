//! The steps after a series, and finding a step by its date.

use crate::data::{Dataset, Reader};
use crate::prelude::*;

const DATA: &str = "date,y,dose\n15/01/2024,1,0\n22/01/2024,2,0\n29/01/2024,3,1\n";

fn dosed() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(x.previous() + m.covariate("dose"), 1.0));
        m.observe("y", Normal::new(x, 1.0));
    });
    model.unwrap()
}

fn future(data: &str, table: &str, steps: Option<usize>) -> crate::Result<Dataset> {
    let data = Reader::from_stream("data", data.as_bytes()).read_for(&dosed())?;
    let table = Reader::from_stream("table", table.as_bytes()).read_covariates(&dosed())?;
    data.future_from(&table, steps)
}

#[test]
fn a_table_gives_the_rows_after_the_data_however_it_is_laid_out() {
    for (table, steps) in [
        ("date,dose\n2024-02-05,5\n2024-02-12,6\n", None),
        (
            "dose;date\n7;19.02.2024\n6;12.02.2024\n5;05.02.2024\n1;29.01.2024\n",
            Some(2),
        ),
        ("dose\n5\n6\n", None),
        ("dose\n5\n6\n7\n", Some(2)),
    ] {
        let future = future(DATA, table, steps).unwrap();
        assert_eq!(future.values().column(0).to_vec(), [5.0, 6.0], "{table}");
        assert_eq!(
            (future.label(1), future.iso_label(1).as_deref()),
            (Some("12/02/2024"), Some("2024-02-12"))
        );
    }
}

#[test]
fn a_table_that_might_be_misaligned_is_refused() {
    for (table, steps, reason) in [
        (
            "date,dose\n2024-02-12,5\n2024-02-19,6\n",
            None,
            "ahead is 2024-02-05, but",
        ),
        (
            "date,dose\n2024-01-30,5\n2024-01-31,6\n2024-02-01,6\n",
            None,
            "ahead is 2024-02-05, but",
        ),
        (
            "date,dose\n2024-01-22,5\n2024-01-29,6\n",
            None,
            "but it has 0",
        ),
        ("week,dose\n4,5\n5,6\n", None, "the other numbers"),
        ("dose\n0\n0\n1\n5\n6\n", Some(2), "no times"),
    ] {
        let error = future(DATA, table, steps).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn the_start_of_a_month_is_not_taken_for_the_end_of_the_one_before() {
    let (ends, starts) = (
        "date,y,dose\n2020-10-31,1,0\n2020-11-30,2,0\n2020-12-31,3,1\n",
        "date,y,dose\n2020-10,1,0\n2020-11,2,0\n2020-12,3,1\n",
    );
    for (data, table) in [
        (ends, "date,dose\n2021-01,5\n2021-02,6\n2021-03,7\n"),
        (
            starts,
            "date,dose\n2020-12-31,1\n2021-01-31,5\n2021-02-28,6\n",
        ),
        (DATA, "date,dose\n2024-02-06,5\n2024-02-13,6\n"),
    ] {
        let error = future(data, table, Some(2)).unwrap_err().to_string();
        assert!(error.contains("step 1 ahead is"), "{error}");
    }
    let matched = future(starts, "date,dose\n2021-01-01,5\n2021-02-01,6\n", None).unwrap();
    assert_eq!(matched.label(1), Some("2021-02"));
}

#[test]
fn a_date_finds_the_first_step_at_or_after_it() {
    let future = future(DATA, "dose\n5\n6\n7\n", None).unwrap();
    for (date, step) in [
        ("2024-01-30", 0),
        ("05/02/2024", 0),
        ("06/02/2024", 1),
        ("2024-02-13", 2),
    ] {
        assert_eq!(future.step_at(date).unwrap(), step, "{date}");
    }
    for (date, reason) in [
        ("2024-01-29", "before"),
        ("2024-02-20", "after"),
        ("1", "not written like"),
    ] {
        assert!(
            future
                .step_at(date)
                .unwrap_err()
                .to_string()
                .contains(reason),
            "{date}"
        );
    }
    let undated = self::future("y,dose\n1,0\n2,0\n", "dose\n5\n6\n", None).unwrap();
    assert_eq!(undated.step_at("4").unwrap(), 1);
}
