//! Each form gives the clean result, a warning or an error.

use super::super::DecimalMark::{Comma, Point};
use super::DataProblem::{
    Choice, DecimalMark, Empty, FillValue, Row, Step, TooLarge, Unreadable, Value,
};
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
        "year v\n1871 1.5\n1872 -2\n",
        "  year     v\n  1871   1.5  \n  1872    -2\n",
        "# Flow at Aswan\n# year v\n1871 1.5\n1872 -2\n",
        "# The flow at Aswan\n1871  1.5\n1872  -2\n",
        "\"year\" \"v\"\n\"a\" 1871 1.5\n\"b\" 1872 -2\n",
        "date time v\n2020-01-01 10:00 1.5\n2020-01-01 11:00 -2\n",
        "year|v\n1871|1.5\n1872|-2\n",
        "Jahr;Wert\n1872;-2\n1871;1,5\n",
        "Date, Close\n03/04/2024, $1.5\n03/05/2024, -$2\n",
        "t;v\n1;1,5 €\n2;-2 €\n",
        "t,v\n1,$1.5\n2,($2)\n",
        "v\n1.5%\n-2 %\n",
        "t,v\n1,1.5\n\n2,-2\n",
        "t,v\n1,1.5\n,\n2,-2\n",
        "t,v\n1,1.5\n# the gauge moved\nt,v\n2,-2\n# end\n",
        "t,v,notes\n1,1.5,\n2,-2,\n",
        "t,v\n,-\n1,1.5\n2,-2\n",
        "| t | v |\n|---|---|\n| 1 | 1.5 |\n| 2 | -2 |\n",
        ",0\n0,1.5\n1,-2.0\n",
        "0\n1.5\n-2.0\n",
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
        ("k,v\na,1\n\nb,2\n", "1 2", Some(3), "blank"),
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
fn the_usual_marks_are_missing_and_others_can_be_named() {
    for mark in "null n/a N/A #N/A NULL None <NA> - -- .. *** ?".split(' ') {
        assert_eq!(
            shown(file(&format!("t,v\n1,{mark}\n2,5\n")).read()),
            "NaN 5"
        );
        assert_eq!(shown(file(&format!("v\n{mark}\n5\n")).read()), "NaN 5");
    }
    let marked = file("v\nM\n5\n0.0\n").missing(["M", "0"]);
    assert_eq!(shown(marked.read()), "NaN 5 NaN");
    assert_eq!(
        shown(file("t,v\n0,5\n1,0\n").missing(["0"]).read()),
        "5 NaN"
    );
}

#[test]
fn a_fill_value_is_refused_until_it_is_declared() {
    for fill in "-999 -9999 -999.99 -99.99 9999 1e20 9.96921e36 -3.4e38 -32768".split(' ') {
        let text = format!("v\n456\n1370\n{fill}\n963\n{fill}\n");
        assert_refused(file(&text).read(), FillValue, &["line 4", fill]);
        assert_eq!(
            shown(file(&text).missing([fill]).read()),
            "456 1370 NaN 963 NaN"
        );
        let kept = file(&text).fill_check(false).read().unwrap();
        assert_eq!(kept.values()[[2, 0]], fill.parse::<f64>().unwrap());
    }
    assert_refused(file("v\n0.4\n-9.99\n0.6\n").read(), FillValue, &["-9.99"]);
    assert_refused(file("v\n5\n1e20\n5\n").read(), FillValue, &["1e20"]);
    let two_codes = file("v\n1\n-999\n2\n-9999\n").missing(["-999"]);
    assert_refused(two_codes.read(), FillValue, &["-9999"]);
    for ordinary in [
        "1010 999 1013",
        "100.1 99.9 100.2",
        "3 8 26 99",
        "-3 -9.99 4",
        "-999 500 -700 900",
        "0 0 2e9 3e9 0",
        "1e20 3e20 2e20",
        "1 100 10000 1e6 1e8 1e10",
    ] {
        let text = format!("v\n{}", ordinary.replace(' ', "\n"));
        assert!(file(&text).read().is_ok(), "{ordinary}");
    }
}

#[test]
fn what_follows_the_table_is_left_out_with_a_note() {
    for (text, line) in [
        ("t,v\n1,1\n2,2\nSource: EIA\n", 4),
        ("t,v\n1,1\n2,2\nSource: EIA, 2024\n", 4),
        ("t,v\n1,1\n2,2\nAll years,3\n", 4),
        ("t,v\n1,1\n2,2\n\nNotes,see above\nRevised in 2024\n", 5),
        ("t,v\n1,1\n2,2\n,\nYearly,\nyear,v\n2020,3\n", 5),
        ("t,v\n1,1\n2,2\n\nt,v\n1,7\n", 5),
        ("t v\n1 1\n2 2\nData from 3 gauges\n", 4),
        ("city,v\nRome,1\nOslo,2\nTotal,3\n", 4),
        ("v\n1\n2\n\nSource: EIA\n", 5),
        ("```csv\nt,v\n1,1\n2,2\n```\n", 5),
    ] {
        let data = file(text)
            .read()
            .unwrap_or_else(|e| panic!("{text:?}: {e}"));
        assert!(
            data.notes()[0].contains(&format!("line {line}")),
            "{text:?}"
        );
        assert_eq!(shown(Ok(data)), "1 2", "{text:?}");
    }
}

#[test]
fn a_first_line_of_0_is_a_header_only_as_pandas_writes_one() {
    assert_eq!(shown(file("0\n1120\n1160\n963\n").read()), "1120 1160 963");
    assert_eq!(shown(file("0\n1.5\n0\n2\n").read()), "0 1.5 0 2");
    let counts = || file("0\n1\n0\n2\n");
    assert_refused(counts().read(), Choice, &["line 1", "pandas"]);
    assert_eq!(shown(counts().columns(["0"]).read()), "1 0 2");
    assert_eq!(shown(counts().columns(["V1"]).read()), "0 1 0 2");
}

#[test]
fn other_encodings_and_gzip_are_read() {
    use std::io::Write;

    let text = "Flow\r\n\r\nt\tv\r\n1\t1.5\r\n";
    let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(text.as_bytes()).unwrap();
    let packed = packed.finish().unwrap();
    let cut = Reader::from_stream("f.csv", &packed[..packed.len() - 9]);
    assert_refused(cut.read(), Unreadable, &[]);
    for bytes in [
        units().flat_map(u16::to_le_bytes).collect(),
        units().flat_map(u16::to_be_bytes).collect(),
        [b"\xa9 ", text.as_bytes()].concat(),
        packed,
    ] {
        assert_eq!(
            shown(Reader::from_stream("f.csv", &bytes[..]).read()),
            "1.5"
        );
    }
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
        ("t,v\n1,1\n2,2\nlater,3\n", Step, &["line 4, column `t`"]),
        ("t,v\n1,1\n2,2\n,3\n", Value, &["line 4, column `t`"]),
        ("t,v\n1,1\nTotal,1\n2,2\n", Row, &["line 3", "total"]),
        ("t,v\n1,1\n\nAfter the dam\n2,2\n", Row, &["line 4", "note"]),
        ("v\n1\n3\n1\n2\n4\n11\n", Step, &["line 7", "sum"]),
        ("v\n1\n2\nx\n", Value, &["line 4", "`x`"]),
        ("t,v\n1,1e999\n", Value, &["line 2", "not finite"]),
        (
            "t,v\r\n\r\n1,1\r\n2,x\r\n",
            Value,
            &["f.csv, line 4, column `v`", "`x`"],
        ),
        ("v\n#DIV/0!\n1\n", Value, &["line 2", "`#DIV/0!`"]),
        ("v\n<0.5\n1\n", Value, &["line 2", "`<0.5`"]),
        ("city,v\nRome,1\nOslo,x\nBern,2\n", Value, &["line 3"]),
        ("t,v\n1,\"1,12,0\"\n", Value, &["line 2"]),
        (
            ",7\n0,1.5\n1,2.5\n",
            Choice,
            &["line 1", "`7` looks like data"],
        ),
        ("The Nile,\n1871,1.5\n1872,2.5\n", Choice, &["no name"]),
        ("price,volume\n$1,5\n", Choice, &["`price`, `volume`"]),
        ("year\n1871\n", Choice, &["`year`"]),
        ("v\0\n\x001\0", Unreadable, &["not text"]),
    ] {
        assert_refused(file(text).read(), problem, parts);
    }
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
    let padded = row(1 << 16) + &",\n".repeat(1 << 11) + &row(1 << 16);
    assert_refused(file(&padded).read(), TooLarge, &["2^27 cells"]);
}
