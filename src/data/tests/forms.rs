//! Each form gives the clean result, a warning or an error.

use super::super::DecimalMark::{Comma, Point};
use super::DataProblem::{Choice, DecimalMark, Empty, Row, TooLarge, Unreadable, Value};
use super::*;

#[test]
fn harmless_differences_give_the_clean_result() {
    for text in [
        "v\n1.5\n-2",
        "1.5\n-2\n\n",
        "1,5\n-2\n",
        "v\n1,5\n-2,0\n",
        "v\n\"1,5\"\n−2\n",
        "v;\n1,5;\n-2;\n",
        "v\r\r\n1.5\r\r\n-2\r\r\n",
        "Flow; in 1871, at Aswan\n\nv\n1.5\n-2\n",
        "2020-01-01,1.5\n2020-01-02,-2\n",
        "\u{feff}Year,v\r\n1871,1.5\r\n1872,-2\r\n\r\n",
        "year,v\r1871,1.5\r1872,-2\r",
        "\n\n year , v \n1871, 1.5 \n1872,\t-2e0\n  \n",
        "\"year\", \"v\"\n\"1871\", \"1.5\"\n\"1872\", \"-2\"\n",
        "year;v, in m\n1871;1,5\n1872;-2\n",
        "year\tv\n1871\t1,5\n1872\t-2\n",
        "year,v,tags\n1871,1.5,a;b\n1872,-2,c;d\n",
        "sep=|\nyear|v\n1871|1.5\n1872|-2\n",
        "\"sep=;\"\nyear;v\n1871;1,5\n1872;-2\n",
        "The Nile\nyear,v\n1871,1.5\n1872,-2\n",
        "The Nile,\n,\nyear,v\n1871,1.5\n1872,-2\n",
        "Source,EIA\nRows,2\n\nyear,v\n1871,1.5\n1872,-2\n",
        "\"\",\"year\",\"v\"\n\"1\",1871,\"1.5\"\n\"2\",1872,-2\n",
        "\"v\"\n\"1\",1.5\n\"2\",-2\n",
        "year\tv\n1\t1871\t1.5\n2\t1872\t-2\n",
        "when,place,v,\n3/1/89,\"Aswan, Egypt\",1.5,\n4/1/89,\"two\nlines\",-2,\n",
        "year,v\n1871,1.5,\n1872,-2,\n",
        "year,v\n1871,1.5\n1872,-2\n,\n,\n",
        "step,y,x\n1,1.5,7\n2,-2,8\n",
        "date,10y\n2020-01-01,1.5\n2020-01-02,-2\n",
    ] {
        let data = file(text).read();
        let is_quiet = data.as_ref().is_ok_and(|data| data.warnings().is_empty());
        assert!(is_quiet, "{text:?}: {data:?}");
        assert_eq!(shown(data), "1.5 -2", "{text:?}");
    }
    assert_eq!(
        shown(file("n,v\n1,9\n2,7\n3,5\n4,3\n5,1").read()),
        "9 7 5 3 1"
    );
}

#[test]
fn missing_cells_keep_their_steps() {
    for (text, values) in [
        (
            "t,v\n1,\n2,NA\n3,nan\n4,.\n5,1\n6,\n",
            "NaN NaN NaN NaN 1 NaN",
        ),
        ("v\n\"\"\n1\n\"\"\n2\n\"\"\n", "NaN 1 NaN 2 NaN"),
        ("\"\"\n1\n", "NaN 1"),
        ("NA\n1,5\n.\n", "NaN 1.5 NaN"),
        ("2020-01-01,\n2020-01-02,3\n", "NaN 3"),
    ] {
        assert_eq!(shown(file(text).read()), values, "{text:?}");
    }
    let pairs = file("a,b\n,2\n,\n3,4\n").columns(["a", "b"]).read();
    assert_eq!(shown(pairs), "NaN 2 NaN NaN 3 4");
}

#[test]
fn a_mark_before_three_digits_needs_evidence() {
    for (text, values) in [
        ("t,v\n1,1.120\n2,963\n", "1.12 963"),
        ("1.120\n2.250\n", "1.12 2.25"),
        ("t;v\n1;1,120\n2;2,5\n", "1.12 2.5"),
        ("t;v\n1;1,120\n2;0,250\n", "1.12 0.25"),
        ("t;v\n0,5;1,120\n1;2,250\n", "1.12 2.25"),
        ("t;v\n1;1.120,5\n2;1 234,5\n", "1120.5 1234.5"),
        ("t,v\n1,\"1,120.5\"\n2,\"1,234,567\"\n", "1120.5 1234567"),
    ] {
        assert_eq!(shown(file(text).read()), values, "{text:?}");
    }
    for (text, as_point, as_comma) in [
        ("t,v\n1,\"1,120\"\n2,963\n", "1120 963", "1.12 963"),
        ("t;v\n1;1,120\n2;2,250\n", "1120 2250", "1.12 2.25"),
        ("t;v\n1;1.120\n2;2.250\n", "1.12 2.25", "1120 2250"),
        ("t\tv\n1\t1.120\n2\t963\n", "1.12 963", "1120 963"),
        ("v\n1,120\n963\n", "1120 963", "1.12 963"),
    ] {
        assert_refused(
            file(text).read(),
            DecimalMark,
            &["line 2, column `v`", "1120", "1.12"],
        );
        assert_eq!(shown(file(text).decimal_mark(Point).read()), as_point);
        assert_eq!(shown(file(text).decimal_mark(Comma).read()), as_comma);
    }
    assert_refused(
        file("t;v\n1;2,5\n2;1.120\n").read(),
        DecimalMark,
        &["line 3"],
    );
    assert_refused(
        file("t;v\n1;2,5\n2;1.5\n").read(),
        Value,
        &["line 3", "comma"],
    );
}

#[test]
fn one_column_of_decimal_commas_may_be_two() {
    for text in ["1,5\n2,25\n", "The Nile\n1,5\n2,25\n"] {
        assert_refused(file(text).read(), DecimalMark, &["`1,5`", "two columns"]);
        assert_eq!(shown(file(text).decimal_mark(Comma).read()), "1.5 2.25");
    }
    assert_eq!(shown(file("1,5\n2,25\n").columns(["V2"]).read()), "5 25");
}

#[test]
fn doubtful_files_get_a_warning() {
    for (text, values, line, part) in [
        ("t,v\n1,1\n\n2,2\n", "1 2", Some(3), "blank"),
        ("t,v\n1,1\n,\n2,2\n", "1 2", Some(3), "blank"),
        ("v;\n1;\n;\n2;\n", "1 NaN 2", Some(3), "nothing observed"),
        ("v;\n1;\n2;\n;\n", "1 2", Some(4), "blank"),
        (
            "year,v\n(AD),(m3)\n1,1\n2,2\n",
            "1 2",
            Some(2),
            "line 1 as the header",
        ),
        (
            "When,How much\nyear,v\n1,1\n2,2\n",
            "1 2",
            Some(1),
            "line 2 as the header",
        ),
        ("The Nile\nv\n1\n2\n", "1 2", Some(1), "`The Nile`"),
        ("v\n1\n3\n1\n2\n4\n11\n", "1 3 1 2 4 11", Some(7), "sum"),
        (
            "v\nNA\nNA\n",
            "NaN NaN",
            None,
            "every observation is missing",
        ),
    ] {
        let data = file(text).read().unwrap();
        let [warning] = data.warnings() else {
            panic!("{text:?}: {data:?}");
        };
        assert_eq!(warning.line(), line, "{text:?}");
        assert!(warning.to_string().contains(part), "{text:?}: {warning}");
        assert_eq!(shown(Ok(data)), values, "{text:?}");
    }
}

#[test]
fn dates_that_go_back_get_a_warning() {
    let reversal = |dates: &[&str]| {
        let text = format!("date;v\n{};0\n", dates.join(";0\n"));
        let data = file(&text).read().unwrap();
        assert_eq!(data.label(1), Some(dates[1]));
        data.warnings().first().and_then(|warning| warning.line())
    };
    for mut dates in [
        ["999", "1000", "1000,5"],
        ["2019-12-31", "2020-01-02", "2020-10-01"],
        ["31/01/2024", "01/02/2024", "02/02/2024"],
        ["1/31/2024", "2/1/2024", "10/1/2024"],
        ["30.12.99", "31.12.99", "03.01.00"],
        ["31 Jan 2024", "1 Feb 2024", "1-Apr-2024"],
        ["Jan 31, 2024", "February 1, 2024", "Apr 1, 2024"],
        ["Nov-99", "Dec-99", "Jan-00"],
        ["1989Q4", "1990Q1", "1990-Q2"],
        ["12/2023", "01/2024", "02/2024"],
        [
            "2020-01-01T09:00:00Z",
            "2020-01-01T09:00:01Z",
            "2020-01-01T10:00:00Z",
        ],
        ["1/2/2020 12:30 AM", "1/2/2020 9:00 AM", "1/2/2020 1:00 PM"],
    ] {
        assert_eq!(reversal(&dates), None, "{dates:?}");
        dates.reverse();
        assert_eq!(reversal(&dates), Some(3), "{dates:?}");
    }
    assert_eq!(
        reversal(&["2020-01-01", "2020-01-03", "2020-01-02", "2020-01-04"]),
        Some(4)
    );
}

#[test]
fn what_could_be_misread_is_refused_with_its_place() {
    for (text, problem, parts) in [
        ("", Empty, &["empty"][..]),
        ("year,v\n,\n", Empty, &["no data"]),
        ("v\r\n1\r\n\r\n2\r\n", Row, &["line 3", "blank line"]),
        ("1\n \n2\n", Row, &["line 2", "blank line"]),
        ("v\n\n1\n", Row, &["line 2", "blank line"]),
        ("year,v\n1871,1\n1872\n", Row, &["line 3", "1 cell"]),
        ("t,v\n1,1,5\n2,2,5\n", Row, &["line 2", "3 cells", "quotes"]),
        ("t,v,note\n1,1,\n2,2,5,\n", Row, &["line 3", "4 cells"]),
        (
            "t,v,note\n1,1,\"big\n2,2,\n3,3,\n",
            Row,
            &["line 2", "quote"],
        ),
        ("\"t,v\n1,1\n2,2\n", Row, &["line 1", "quote"]),
        ("t,v\n1,1\n2,2\nAll years,3\n", Row, &["line 4, column `t`"]),
        ("t,v\n1,1\n2,2\nSource: EIA,\n", Row, &["line 4", "note"]),
        (
            "city,v\nRome,1\nOslo,2\nTotal,3\n",
            Row,
            &["line 4", "total"],
        ),
        ("t,v\n1,1e999\n", Value, &["line 2", "not finite"]),
        (
            "t,v\r\n\r\n1,1\r\n2,x\r\n",
            Value,
            &["f.csv, line 4, column `v`", "`x`"],
        ),
        ("v\nn/a\n1\n", Value, &["line 2", "`n/a`"]),
        ("v\n<0.5\n1\n", Value, &["line 2", "`<0.5`"]),
        ("city,v\nRome,1\nOslo,x\nBern,2\n", Value, &["line 3"]),
        ("t,v\n1,\"1,12,0\"\n", Value, &["line 2"]),
        (
            ",0\n0,1.5\n1,2.5\n",
            Choice,
            &["line 1", "`0` looks like data"],
        ),
        ("The Nile,\n1871,1.5\n1872,2.5\n", Choice, &["no name"]),
        ("price,volume\n$1,5\n", Choice, &["`price`, `volume`"]),
        ("year\n1871\n", Choice, &["`year`"]),
        ("v\0\n\x001\0", Unreadable, &["line 1", "UTF-8"]),
    ] {
        assert_refused(file(text).read(), problem, parts);
    }
    let utf16 = Reader::from_stream("f.csv", &b"\xff\xfev\0\n\x001\0"[..]);
    assert_refused(utf16.read(), Unreadable, &["UTF-8"]);
}

#[test]
fn limits_are_stated() {
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len((1 << 30) + 1).unwrap();
    assert_refused(Reader::from_path(huge.path()).read(), TooLarge, &["1 GiB"]);
    let row = |width| vec!["1"; width].join(",") + "\n";
    assert_refused(
        file(&row((1 << 16) + 1)).read(),
        TooLarge,
        &["2^16 columns"],
    );
    assert_eq!(shown(file(&row(1 << 16)).columns(["V65536"]).read()), "1");
    let padded = row(1 << 16) + &",\n".repeat(1 << 11);
    assert_refused(file(&padded).read(), TooLarge, &["2^27 cells"]);
}
