//! Files as people save them.

use super::*;

fn read_for(model: &str, text: &str, columns: &[&str], log_returns: bool) -> Result<Observations> {
    let options = DataOptions {
        data: PathBuf::new(),
        columns: columns.iter().map(ToString::to_string).collect(),
        log_returns,
    };
    options.series(
        Sheet::parse("f.csv".into(), text)?,
        &smc::models::by_name(model)?,
    )
}

fn read(text: &str) -> Result<Observations> {
    read_for("local-level", text, &[], false)
}

fn shown(series: Result<Observations>) -> String {
    let values: Vec<_> = series
        .unwrap()
        .values
        .iter()
        .map(|value| format!("{value:.1}"))
        .collect();
    values.join(" ")
}

#[track_caller]
fn assert_refused(series: Result<Observations>, parts: &[&str]) {
    let message = series.err().expect("it was accepted").to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

#[test]
fn harmless_differences_give_the_clean_result() {
    for text in [
        "v\n1.5\n-2",
        "\u{feff}Year,v\r\n1871,1.5\r\n1872,-2\r\n\r\n",
        "year,v\r1871,1.5\r1872,-2\r",
        "\n\n year , v \n1871, 1.5 \n1872,\t-2e0\n  \n",
        "\"\",\"year\",\"v\"\n\"1\",1871,\"1.5\"\n\"2\",1872,-2\n",
        "when,place,v,\n3/1/89,\"Aswan, Egypt\",1.5,\n4/1/89,\"two\nlines\",-2,\n",
        "year,v\n1871,1.5\n1872,-2\n,\n,\n",
        "step,y,x\n1,1.5,7\n2,-2,8\n",
    ] {
        let series = read(text);
        assert!(
            series
                .as_ref()
                .is_ok_and(|series| series.warnings.is_empty()),
            "{text:?}"
        );
        assert_eq!(shown(series), "1.5 -2.0", "{text:?}");
    }
    assert_eq!(
        shown(read("X,v\n1,9\n2,7\n3,5\n4,3\n5,1")),
        "9.0 7.0 5.0 3.0 1.0"
    );
}

#[test]
fn missing_cells_keep_their_steps() {
    assert_eq!(
        shown(read("t,v\n1,\n2,NA\n3,nan\n4,.\n5,1\n6,\n")),
        "NaN NaN NaN NaN 1.0 NaN"
    );
    assert_eq!(shown(read("v\n1\n\"\"\n2\n")), "1.0 NaN 2.0");
    let pairs = read_for("tracking", "a,b\n1,\n,\n3,4\n", &[], false);
    assert_eq!(shown(pairs), "1.0 NaN NaN NaN 3.0 4.0");
}

#[test]
fn doubtful_files_get_a_warning() {
    for (text, warning) in [
        ("t,v\n1,1\n\n2,2\n", "line 3: blank"),
        ("t,v\n1,1\n,\n2,2\n", "line 3: blank"),
        ("date,v\n2020-01-02,1\n2020-01-01,2\n", "backwards"),
        ("year,v\n1000,1\n999,2\n", "backwards"),
        ("v\nNA\nNA\n", "every observation is missing"),
    ] {
        let series = read(text).unwrap();
        assert_eq!(series.values.nrows(), 2);
        assert!(
            series.warnings[0].contains(warning),
            "{:?}",
            series.warnings
        );
    }
}

#[test]
fn what_could_be_misread_is_refused_with_its_place() {
    for (text, parts) in [
        ("", &["no data"][..]),
        ("year,v\n", &["no data"]),
        ("v\r\n1\r\n\r\n2\r\n", &["line 3", "blank line"]),
        ("v\n1\n \n2\n", &["line 3", "blank line"]),
        ("1120\n1160\n963\n", &["line 1", "`1120` looks like data"]),
        (
            "2020-01-01,NA\n2020-01-02,3\n",
            &["line 1", "looks like data"],
        ),
        ("2020-01-01,\n2020-01-02,3\n", &["--column"]),
        ("year;v, in m\n1871;1,5\n", &["line 1", "semicolons"]),
        ("year\tv\n1871\t1.5\n", &["tabs"]),
        ("v\n1\n1,5\n", &["line 3", "2 cells"]),
        (
            "The Nile\nyear,v\n1871,1\n",
            &["line 2", "header on line 1"],
        ),
        ("year,v\n1871,1\n1872\n", &["line 3", "1 cells"]),
        ("t,v,note\n1,1,\"big\n2,2,\n3,3,\n", &["line 2", "quote"]),
        (
            "t,v\r\n\r\n1,1\r\n2,\"1,120\"\r\n",
            &["f.csv, line 4, column `v`", "`1,120`"],
        ),
        ("t,v\n1,1e999\n", &["line 2", "not finite"]),
        ("price,volume\n$1,5\n", &["`price`, `volume`", "--column"]),
        ("y,z\n1,5\n", &["--column"]),
        ("year\n1871\n", &["--column"]),
    ] {
        assert_refused(read(text), parts);
    }
}

#[test]
fn columns_are_found_by_name() {
    let text = "a,B,b,Cc,d,d\n1,2,3,4,5,6\n";
    assert_eq!(
        shown(read_for("tracking", text, &["cC", "b"], false)),
        "4.0 3.0"
    );
    assert_refused(read_for("local-level", text, &["d"], false), &["2 columns"]);
    assert_refused(
        read_for("local-level", text, &["e"], false),
        &["no column `e`", "`Cc`"],
    );
    assert_eq!(
        shown(read_for("tracking", "obs_y,obs_x\n1,2\n", &[], false)),
        "2.0 1.0"
    );
}

#[test]
fn a_log_return_needs_two_positive_prices() {
    let returns = |text| read_for("volatility", text, &[], true);
    let text = "t,p\n1,1\n2,2\n3,NA\n4,4\n5,1\n";
    assert_eq!(shown(returns(text)), "69.3 NaN NaN -138.6");
    assert_eq!(returns(text).unwrap().label(0), Some("2"));
    assert_refused(returns("t,p\n1,0\n2,1\n"), &["line 2, column `p`", "not 0"]);
    assert_refused(returns("t,p\n1,1\n2,-37.6\n"), &["line 3", "not -37.6"]);
    assert_refused(returns("p\n1\n"), &["two rows"]);
}
