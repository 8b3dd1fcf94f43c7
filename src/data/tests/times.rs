//! Rows run in time order, with one for every step.

use jiff::{ToSpan, civil::date};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use super::DataProblem::{Step, TooLarge, Units, Value};
use super::*;
use crate::prelude::*;

/// A file whose values count its rows from 1. The times have `|` between rows, and `;` within one.
fn table(header: &str, times: &str) -> String {
    let rows = (1..)
        .zip(times.split('|'))
        .map(|(k, time)| format!("{time};{k}\n"));
    format!("{header};v\n{}", String::from_iter(rows))
}

fn level(text: &str) -> Result<Dataset> {
    file(text).read_for(&models::local_level()?)
}

fn observing(declare: impl FnOnce(&ModelBuilder) -> Real) -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let value = declare(m);
        let x = m.state("x", value);
        let x = m.transition(x, value);
        m.observe("y", Normal::new(x, 1.0));
    });
    model.unwrap()
}

#[test]
fn each_form_of_time_is_sorted_filled_and_continued() {
    // Three times, the one left out before the last, and the next.
    for (header, times, gap, next) in [
        ("year", "1998|1999|2001", "2000", "2002"),
        ("t", "0,5|0,75|1,25", "1", "1.5"),
        ("time (s)", "0.5|0.75|1.25", "1", "1.5"),
        ("week", "Week 7|Week 8|Week 10", "9", "11"),
        ("year", "1997/98|1998/99|2000/01", "1999", "2001"),
        (
            "date",
            "2020-02-27|2020-02-28|2020-03-01",
            "2020-02-29",
            "2020-03-02",
        ),
        ("date", "20200227|20200228|20200301", "20200229", "20200302"),
        ("date", "43888|43889|43891", "43890", "43892"),
        (
            "When",
            "27/02/2020|28/02/2020|01/03/2020",
            "29/02/2020",
            "02/03/2020",
        ),
        (
            "date",
            "2/27/2020|2/28/2020|3/1/2020",
            "2/29/2020",
            "3/2/2020",
        ),
        ("date", "30.12.99|31.12.99|02.01.00", "01.01.00", "03.01.00"),
        (
            "date",
            "6 Jan 2024|13 Jan 2024|27 Jan 2024",
            "20 Jan 2024",
            "3 Feb 2024",
        ),
        (
            "date",
            "Sunday, December 29, 1991|Monday, December 30, 1991|Wednesday, January 1, 1992",
            "Tuesday, December 31, 1991",
            "Thursday, January 2, 1992",
        ),
        (
            "date",
            "2019-12-31|2020-01-31|2020-03-31",
            "2020-02-29",
            "2020-04-30",
        ),
        (
            "date",
            "2019-07-01|2019-08-01|2019-10-01",
            "2019-09-01",
            "2019-11-01",
        ),
        ("month", "Nov-99|Dec-99|Feb-00", "Jan-00", "Mar-00"),
        ("month", "11/2023|12/2023|02/2024", "01/2024", "03/2024"),
        ("", "202311|202312|202402", "202401", "202403"),
        ("period", "2023M11|2023M12|2024M02", "2024M01", "2024M03"),
        ("quarter", "1989Q3|1989Q4|1990Q2", "1990Q1", "1990Q3"),
        ("quarter", "Q3 1989|Q4 1989|Q2 1990", "Q1 1990", "Q3 1990"),
        ("week", "2020-W52|2020-W53|2021-W02", "2021-W01", "2021-W03"),
        ("time", "22:00|23:00|01:00", "00:00", "02:00"),
        (
            "timestamp",
            "1700000000|1700000060|1700000180",
            "1700000120",
            "1700000240",
        ),
        (
            "date",
            "1/20/2020 10:30 AM|1/20/2020 11:30 AM|1/20/2020 1:30 PM",
            "1/20/2020 12:30 PM",
            "1/20/2020 02:30 PM",
        ),
        (
            "time",
            "2024-10-27T02:00:00+02:00|2024-10-27T02:00:00+01:00|2024-10-27T04:00:00+01:00",
            "2024-10-27T03:00:00+01:00",
            "2024-10-27T05:00:00+01:00",
        ),
        ("year;month", "2023;11|2023;12|2024;2", "2024-01", "2024-03"),
        (
            "Month;Year",
            "Nov;2023|Dec;2023|Feb;2024",
            "2024-Jan",
            "2024-Mar",
        ),
        ("year;quarter", "1989;3|1989;4|1990;2", "1990-Q1", "1990-Q3"),
        (
            "year;quarter",
            "1989;Q3|1989;Q4|1990;Q2",
            "1990-Q1",
            "1990-Q3",
        ),
        (
            "ISO_YEAR;ISO_WEEK",
            "2020;52|2020;53|2021;2",
            "2021-W01",
            "2021-W03",
        ),
        ("year_week", "2015-52|2015-53|2016-02", "2016-01", "2016-03"),
        ("Jahr;Monat", "2023;11|2023;12|2024;2", "2024-01", "2024-03"),
        (
            "Data As Of;Year;Month",
            "3/9/24;2023;11|3/9/24;2023;12|3/9/24;2024;2",
            "2024-01",
            "2024-03",
        ),
        ("geo;TIME_PERIOD", "DE;2019|DE;2020|DE;2022", "2021", "2023"),
        ("Financial year", "2008-09|2009-10|2011-12", "2010", "2012"),
        (
            "open_time",
            "1700000000000|1700000060000|1700000180000",
            "1700000120000",
            "1700000240000",
        ),
        (
            "#YY;MM;DD;hh;mm",
            "2024;1;5;22;30|2024;1;5;23;30|2024;1;6;1;30",
            "2024-01-06 00:30",
            "2024-01-06 02:30",
        ),
        // 2014 has 53 weeks for the CDC, and 52 for ISO.
        (
            "YEAR;WEEK",
            "2014;52|2014;53|2015;2",
            "2015-W01",
            "2015-W03",
        ),
        (
            "year;month;day",
            "2020;2;27|2020;2;28|2020;3;1",
            "2020-02-29",
            "2020-03-02",
        ),
        (
            "date;time",
            "2020-01-04;22:00|2020-01-04;23:00|2020-01-05;01:00",
            "2020-01-05 00:00",
            "2020-01-05 02:00",
        ),
        (
            "date;hour",
            "2020-01-04;23|2020-01-04;24|2020-01-05;2",
            "2020-01-05 01:00",
            "2020-01-05 03:00",
        ),
    ] {
        let backwards = Vec::from_iter(times.split('|').rev()).join("|");
        for (times, values) in [(times, "1 2 NaN 3"), (&backwards, "3 2 NaN 1")] {
            let data = file(&table(header, times)).read();
            let data = data.unwrap_or_else(|error| panic!("{times}: {error}"));
            assert_eq!((data.label(2), data.line(2)), (Some(gap), None), "{times}");
            assert_eq!(data.forecast_label(1).unwrap(), next, "{times}");
            assert!(data.notes().last().unwrap().starts_with("1 missing row"));
            assert_eq!(data.warnings(), []);
            assert_eq!(shown(Ok(data)), values, "{times}");
        }
    }
}

#[test]
fn a_shuffled_series_with_gaps_reads_as_the_whole_one() {
    let rng = &mut StdRng::seed_from_u64(1);
    let steps = [
        1.hour(),
        1.day(),
        1.week(),
        2.weeks(),
        1.month(),
        3.months(),
        1.year(),
    ];
    let model = observing(|m| {
        m.skip_weekends(false);
        0.0.into()
    });
    for case in 0..700 {
        let (step, length) = (steps[case % steps.len()], rng.random_range(30..60));
        let start = date(rng.random_range(1900..2030), rng.random_range(1..=12), 1).at(0, 0, 0, 0);
        let start = start + rng.random_range(0..28).days();
        let at = |k: i64| start + k * step;
        let is_kept =
            Vec::from_iter((0..=length).map(|k| k % length == 0 || rng.random_bool(0.85)));
        let mut rows = Vec::from_iter((0..=length).filter(|&k| is_kept[k as usize]));
        rows.shuffle(rng);
        let rows = rows.iter().map(|&k| format!("{},{k}\n", at(k)));
        let text = format!("date,v\n{}", String::from_iter(rows));

        let data = file(&text).read_for(&model).unwrap();
        assert_eq!(data.values().nrows(), is_kept.len(), "{text}");
        for (k, value) in data.values().iter().enumerate() {
            assert!(
                if is_kept[k] {
                    *value == k as f64
                } else {
                    value.is_nan()
                },
                "{text}"
            );
            assert_eq!(data.label(k).unwrap(), at(k as i64).to_string(), "{text}");
        }
        assert_eq!(data.forecast_label(2).unwrap(), at(length + 2).to_string());
    }
}

#[test]
fn holidays_and_rounding_do_not_hide_the_step() {
    for (header, times, step) in [
        (
            "date",
            "2024-03-15|2024-03-22|2024-03-28|2024-04-05",
            "week",
        ),
        (
            "date",
            "2024-02-29|2024-03-28|2024-04-30|2024-05-31",
            "month",
        ),
        (
            "date",
            "2021-06-03|2022-07-10|2023-06-20|2024-06-01",
            "year",
        ),
        (
            "date",
            "2024-01-01|2024-01-29|2024-02-26|2024-03-25",
            "4 weeks",
        ),
        ("time", "1958.21|1958.29|1958.38|1958.46", "month"),
        ("date", "1/1/45|1/1/46|1/1/47|1/1/48", "year"),
    ] {
        let data = level(&table(header, times)).unwrap();
        assert_eq!(data.step().unwrap(), step, "{times}");
        assert_eq!(shown(Ok(data)), "1 2 3 4", "{times}");
    }
}

#[test]
fn the_model_says_whether_a_weekend_counts() {
    // Thursday to Thursday, without Tuesday.
    let text = table(
        "date",
        "2024-03-07|2024-03-08|2024-03-11|2024-03-13|2024-03-14",
    );
    let (rows, days) = ("1 2 3 4 5", "1 2 NaN NaN 3 NaN 4 5");
    for name in ["local-level", "volatility"] {
        let data = file(&text)
            .read_for(&models::by_name(name).unwrap())
            .unwrap();
        assert_eq!(data.forecast_label(2).unwrap(), "2024-03-18");
        assert_eq!(shown(Ok(data)), rows);
    }
    assert_eq!(shown(file(&text).read_for(&models::sir().unwrap())), days);
    let holidays = table("date", "2024-03-05|2024-03-07|2024-03-08|2024-03-11");
    assert_eq!(shown(level(&holidays)), "1 2 3 4");
    let silent = observing(|_| 0.0.into());
    assert_refused(file(&text).read_for(&silent), Step, &["weekdays"]);
    assert_eq!(
        shown(file(&text).step(TimeStep::Row).read_for(&silent)),
        rows
    );
    assert_eq!(
        shown(file(&text).step(TimeStep::Day).read_for(&silent)),
        days
    );
    assert_eq!(
        file(&text)
            .log_returns(true)
            .read_for(&silent)
            .unwrap()
            .values()
            .len(),
        4
    );

    let daily = observing(|m| {
        m.time_step(TimeStep::Day);
        0.0.into()
    });
    assert_eq!(shown(file(&text).read_for(&daily)), days);
    assert_eq!(
        shown(file(&text).step(TimeStep::Row).read_for(&daily)),
        rows
    );
    let alternate = table("date", "2024-03-07|2024-03-09");
    assert_eq!(shown(file(&alternate).read_for(&daily)), "1 NaN 2");
}

#[test]
fn a_count_of_weeks_or_months_may_start_again() {
    assert_eq!(shown(level(&table("week", "51|52|1|3"))), "1 2 3 NaN 4");
    assert_eq!(shown(level(&table("month", "2|1|12|11"))), "4 3 2 1");
    assert_eq!(shown(level(&table("day", "1|3|2|4"))), "1 3 2 4");
    let text = table("week", "50|51|2|3");
    assert_refused(level(&text), Step, &["line 4", "cycle"]);
    let forced = file(&text).step(TimeStep::Row).read().unwrap();
    assert_eq!(forced.warnings()[0].line(), Some(4));
    assert_eq!(shown(Ok(forced)), "1 2 3 4");
}

#[test]
fn row_names_neither_order_nor_space_the_rows() {
    for header in ["", "id", "index"] {
        assert_eq!(shown(level(&table(header, "7|6|2"))), "1 2 3");
    }
}

#[test]
fn a_column_of_times_can_be_named() {
    let text = table("wave", "4|2|1");
    let unnamed = || file(&text).columns(["v"]);
    assert!(unnamed().read().unwrap().notes()[0].contains("keep their order"));
    assert_refused(unnamed().step(TimeStep::Day).read(), Step, &["no column"]);
    assert_eq!(shown(file(&text).time("wave").read()), "3 2 NaN 1");
    // A rate, a duration or a temperature is no time.
    for header in ["cases_per_day", "response_time", "T"] {
        assert_eq!(
            shown(file(&table(header, "4|9|1")).columns(["v"]).read()),
            "1 2 3"
        );
    }
}

#[test]
fn times_that_show_no_step_are_refused() {
    for (header, times, problem, parts) in [
        (
            "t",
            "0|0.7|1.9|2.3|4.1",
            Step,
            &["line 6", "widest gap"][..],
        ),
        (
            "date",
            "2024-03-02|2024-03-04|2024-03-07",
            Step,
            &["no one step"],
        ),
        (
            "date",
            "2024-03-02|2024-03-03|2204-03-04",
            Step,
            &["line 4", "2204"],
        ),
        (
            "date",
            "2024-03-02|2024-03-03|2024-03-03",
            Step,
            &["line 4", "line 3"],
        ),
        (
            "date",
            "2024-02-28|2024-02-29|2024-02-30",
            Step,
            &["line 4", "02-30"],
        ),
        (
            "date",
            "30 janv. 2024|31 janv. 2024|1 févr. 2024",
            Step,
            &["janv"],
        ),
        ("time", "2020.3|2020.4|2021.1", Step, &["2020.3"]),
        (
            "date;town",
            "2024-03-02;Leeds|2024-03-02;York",
            Units,
            &["`town`", "`York`"],
        ),
        (
            "site;survey_year",
            "a;2001|a;2002|b;2001",
            Units,
            &["`site`"],
        ),
        ("week;site", "1;1|2;1|1;2|2;2", Units, &["line 4", "`site`"]),
    ] {
        let text = table(header, times);
        assert_refused(file(&text).columns(["v"]).read(), problem, parts);
        let by_row = file(&text)
            .columns(["v"])
            .step(TimeStep::Row)
            .read()
            .unwrap();
        assert_eq!(by_row.values().nrows(), times.split('|').count());
    }
    let text = table("date", "2024-03-02|2024-03-04|2024-03-07");
    let stepped = |step| file(&text).step(step).read();
    assert_eq!(shown(stepped(TimeStep::Day)), "1 NaN 2 NaN NaN 3");
    assert_refused(stepped(TimeStep::Month), Step, &["line 3", "line 2"]);
    assert_refused(stepped(TimeStep::Every(1e-9)), TooLarge, &["2^24"]);
    assert!(matches!(
        stepped(TimeStep::Every(0.0)),
        Err(Error::Setting { .. })
    ));
}

#[test]
fn a_row_left_out_has_no_covariates() {
    let driven = |name| observing(|m| m.covariate(name));
    let text = "year,rain,y\n2000,5,1\n2001,6,2\n2003,7,3\n";
    assert_refused(
        file(text).read_for(&driven("rain")),
        Step,
        &["`2002`", "`rain`"],
    );
    let by_year = file(text).read_for(&driven("year"));
    assert_eq!(shown(by_year), "1 2000 2 2001 NaN 2002 3 2003");
}

#[test]
fn a_models_time_may_be_dates() {
    let text = table("date", "2024-12-31 12:00|2024-03-08 00:00|2024-03-04 00:00");
    let seen = |declare: fn(&ModelBuilder) -> Real| {
        let model = observing(declare);
        let data = file(&text).read_for(&model).unwrap();
        let run = ParticleFilter::new(&model)
            .method(FilterMethod::Bootstrap)
            .particles(1)
            .run(&Engine::cpu(), &data);
        run.unwrap().filtered().mean().column(0).to_vec()
    };
    assert_eq!(seen(|m| m.time("date").elapsed()), [0.0, 4.0, 298.5]);
    assert_eq!(
        seen(|m| m.time("date").now()),
        [19_786.0, 19_790.0, 20_088.5]
    );
    assert_eq!(
        seen(|m| m.time_since_date("date", "2024-03-01").elapsed())[0],
        3.0
    );
    assert_eq!(seen(|m| m.weekday(m.time("date"))), [1.0, 5.0, 2.0]);
    let fractions = [63.0 / 366.0, 67.0 / 366.0, 365.5 / 366.0];
    assert_eq!(seen(|m| m.year_fraction(m.time("date"))), fractions);

    let since_0 = observing(|m| m.time_since("date", 0.0).elapsed());
    assert_refused(file(&text).read_for(&since_0), Value, &["time_since_date"]);
    let weekly = observing(|m| m.weekday(m.time("date")));
    assert_refused(
        file(&table("date", "1|2")).read_for(&weekly),
        Value,
        &["needs dates"],
    );
    let unclear = table("date", "03/04/2024|03/05/2024|03/06/2024");
    assert_refused(file(&unclear).read_for(&weekly), Value, &["month first"]);
    let apart = table("date;time", "2024-03-04;06:00|2024-03-07;12:00");
    let timed = observing(|m| m.time("time").elapsed());
    assert_eq!(shown(file(&apart).read_for(&timed)), "1 19786.25 2 19789.5");
    let spread = table("year;month;day", "2024;3;5|2024;3;4");
    assert_eq!(shown(file(&spread).read_for(&weekly)), "2 19786 1 19787");
}

#[test]
fn a_model_of_returns_skips_weekends_unless_it_says_otherwise() {
    use smc_model::{Normal, StateSpaceModel};

    let text = "date,y\n2024-03-07,0.4\n2024-03-08,-1.9\n2024-03-11,2.7\n2024-03-12,0.1\n";
    let rows = |moves_centre: bool, skips: Option<bool>| {
        let model = StateSpaceModel::build(|m| {
            skips.into_iter().for_each(|skip| m.skip_weekends(skip));
            let (x, mu) = (m.state("x", 0.0), m.parameter("mu", 0.0));
            let x = m.transition(x, Normal::new(x.previous(), 1.0));
            m.observe("y", Normal::new(if moves_centre { x } else { mu }, x.exp()));
        });
        file(text)
            .read_for(&model.unwrap())
            .map(|data| data.values().nrows())
            .ok()
    };
    assert_eq!(
        [
            rows(false, None),
            rows(false, Some(false)),
            rows(true, None)
        ],
        [Some(4), Some(6), None]
    );
}

#[test]
fn a_model_that_carries_values_takes_its_rows_in_time_order() {
    use smc_model::{BayesModel, Normal, Real};

    let model = BayesModel::build(|m| {
        let rho = m.unknown("rho", Normal::new(0.0, 1.0));
        m.carry(Real::from(0.0), |last| {
            m.observe("y", Normal::new(rho * last, 1.0))
        });
    });
    let data = file("date,y\n2024-03-11,3\n2024-03-08,2\n2024-03-07,1\n").read_for(&model.unwrap());
    assert_eq!(data.unwrap().values().column(0).to_vec(), [1.0, 2.0, 3.0]);
}

#[test]
fn a_last_row_with_a_time_is_no_total() {
    let data = file("method,year,y\nnet,2001,4\ntrap,2002,9\ntotal,2003,5\n")
        .read()
        .unwrap();
    assert_eq!(data.values().column(0).to_vec(), [4.0, 9.0, 5.0]);
}
