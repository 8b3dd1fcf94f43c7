//! Columns are matched to a model.

use super::DataProblem::{Choice, Column, Value};
use super::*;
use crate::prelude::*;

fn driven() -> StateSpaceModel {
    StateSpaceModel::build(|m| {
        let (elapsed, rain) = (m.time("day").elapsed(), m.covariate("rain"));
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(x.previous() + rain * elapsed, 1.0));
        m.observe("cases", Poisson::new(x.exp()));
    })
    .unwrap()
}

#[test]
fn columns_are_found_by_name() {
    let read = |names: &[&str]| file("a,B,b,Éa,d,d\n1,2,3,4,5,6\n").columns(names).read();
    assert_eq!(shown(read(&["éA", "b"])), "4 3");
    assert_refused(read(&["d"]), Column, &["line 1", "columns 5 and 6"]);
    assert_refused(read(&["e"]), Column, &["no column `e`", "`Éa`"]);
    assert!(matches!(read(&["a", "A"]), Err(Error::Setting { .. })));

    let tracking = |text| file(text).read_for(&models::tracking().unwrap());
    assert_eq!(shown(tracking("OBS_Y,z,obs_x\n1,2,3\n")), "3 1");
    assert_eq!(shown(tracking("1,2\n3,4\n")), "1 2 3 4");
    assert_refused(tracking("obs_y,z\n1,2\n"), Choice, &["obs_x and obs_y"]);
    assert_refused(file("Y,M,flow\n1871,1,5\n").read(), Choice, &["`flow`"]);
}

#[test]
fn covariates_and_time_follow_the_observations() {
    let read = |text| file(text).read_for(&driven());
    let data = read("Rain,count,DAY\n0.5,3,1\n0.25,NA,4\n").unwrap();
    assert_eq!(data.names(), ["count", "DAY", "Rain"]);
    assert_eq!(
        (data.label_name(), data.label(1), data.label(2)),
        (Some("DAY"), Some("4"), None)
    );
    assert_eq!(shown(Ok(data)), "3 1 0.5 NaN 4 0.25");
    assert_eq!(shown(read("deaths,cases,day,rain\n1,2,3,4\n")), "2 3 4");
    let renamed = file("n,mm,t\n1,2,3\n").covariates(["t", "mm"]);
    assert_eq!(shown(renamed.read_for(&driven())), "1 3 2");

    assert_refused(
        read("day,cases\n1,2\n"),
        Column,
        &["line 1", "no column `rain`"],
    );
    assert_refused(
        read("day,cases,rain\n1,2,3\n2,2,\n"),
        Value,
        &["line 3, column `rain`", "missing"],
    );
    assert_refused(
        read("day,cases,rain\n1,2,2020-01-01\n"),
        Value,
        &["column `rain`", "date"],
    );
    let too_few = file("").covariates(["t"]).read_for(&driven());
    assert!(matches!(too_few, Err(Error::Setting { .. })));
}

#[test]
fn a_run_takes_a_dataset_and_its_errors_get_their_line() {
    let (model, engine) = (driven(), Engine::cpu());
    let filter = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(64)
        .seed(1);
    let read = |text| file(text).read_for(&model).unwrap();
    let from_file = filter.run(&engine, &read("day;n;rain\n1;3;0,5\n4;2;0\n"));
    let from_array = filter.run(&engine, &[[3.0, 1.0, 0.5], [2.0, 4.0, 0.0]]);
    assert_eq!(
        from_file.unwrap().log_likelihood(),
        from_array.unwrap().log_likelihood()
    );

    let data = read("Title\n\nday,n,rain\n1,3,0\n2,2.5,0\n");
    let error = data.locate(filter.run(&engine, &data).err().unwrap());
    assert_refused(Err(error), Value, &["line 5, column `n`", "2.5"]);
}

#[test]
fn a_bayesian_models_rows_have_no_order() {
    let model = BayesModel::build(|m| {
        let slope = m.unknown("slope", Normal::new(0.0, 1.0));
        m.observe("y", Normal::new(slope * m.covariate("dose"), 1.0));
    });
    let data = file("year,Dose,y\n2001,10,1\n\n,,\n2000,30,2\n").read_for(&model.unwrap());
    assert_eq!(data.as_ref().unwrap().warnings(), []);
    assert_eq!(shown(data), "1 10 2 30");
    let values = file("v\n1\n\n2\n").read_for(&models::mixture(2).unwrap());
    assert_eq!(shown(values), "1 2");
}

#[test]
fn logistic_covariates_are_standardised() {
    let data = file("id;x;ill;\n7;1,5;0;\n3;3,5;1;\n5;5,5;1;\n")
        .read_logistic()
        .unwrap();
    assert_eq!(data.names(), ["ill", "x"]);
    assert!(data.warnings()[0].to_string().contains("`id`"));
    assert_eq!(shown(Ok(data)), "0 -1 1 0 1 1");
    assert_refused(file("x,y\n2,1\n3,x\n").read_logistic(), Value, &["line 3"]);
    assert_refused(file("a,b\n0,1\n1,0\n").read_logistic(), Choice, &["0/1"]);
    assert_refused(
        file("x,y\n2,1\n2,0\n").read_logistic(),
        Value,
        &["`x`", "constant"],
    );
}

#[test]
fn a_log_return_is_from_the_last_price_present() {
    let returns = |text| file(text).log_returns(true).read();
    let data = returns("t,p\n1,1\n2,2\n3,NA\n4,4\n5,1\n").unwrap();
    let rounded = Vec::from_iter(data.values().iter().map(|value| format!("{value:.6}")));
    assert_eq!(rounded, ["69.314718", "NaN", "69.314718", "-138.629436"]);
    assert_eq!((data.label(0), data.line(0)), (Some("2"), Some(3)));
    assert_refused(
        returns("t,p\n1,0\n2,1\n"),
        Value,
        &["line 2, column `p`", "not 0"],
    );
    assert_refused(
        returns("t,p\n1,1\n2,-37.6\n"),
        Value,
        &["line 3", "not -37.6"],
    );
    assert_refused(returns("p\n1\n"), Value, &["two rows"]);

    let with_covariate = file("p,x\n5,NA\n5,-3\n")
        .covariates(["x"])
        .log_returns(true);
    assert_eq!(shown(with_covariate.read()), "0 -3");
}

#[test]
fn a_response_may_be_true_or_false() {
    for [yes, no] in [["TRUE", "FALSE"], ["True", "False"], ["Yes", "No"]] {
        let text = format!("x,ill\n1,{no}\n3,{yes}\n5,{yes}\n");
        assert_eq!(shown(file(&text).read_logistic()), "0 -1 1 0 1 1");
        assert_eq!(shown(file(&format!("ill\n{no}\n{yes}\n")).read()), "0 1");
        // Beside a column of numbers, it is a flag.
        assert_eq!(shown(file(&text).read()), "1 3 5");
    }
}

#[test]
fn identifiers_are_no_covariates() {
    let read = |name: &str, id: fn(usize) -> String| {
        let rows = (0..12).map(|k| format!("{},{},{}\n", id(k), k * 7 % 5, k % 2));
        let text = format!("{name},x,ill\n{}", String::from_iter(rows));
        file(&text).read_logistic().unwrap()
    };
    for (name, id) in [
        (
            "patient_id",
            (|k| (1001 + 3 * k).to_string()) as fn(usize) -> String,
        ),
        ("PatientID", |k| (k * 5 % 12).to_string()),
        ("admission", |k| (1001 + 3 * k).to_string()),
        ("subject", |k| (k + 1).to_string()),
        ("name", |k| format!("P{k}")),
    ] {
        let data = read(name, id);
        assert_eq!(data.names(), ["ill", "x"], "{name}");
        assert!(data.warnings()[0].to_string().contains(name));
    }
    for name in ["dose", "uric_acid"] {
        assert_eq!(read(name, |k| k.to_string()).names(), ["ill", name, "x"]);
    }
}

#[test]
fn the_close_of_a_price_download_is_its_series() {
    let text = "Date,Close/Last,Volume,Open,High,Low\n03/05/2024,$11.5,9,$1,$2,$3\n03/04/2024,$10,8,$1,$2,$3\n";
    let data = file(text).read().unwrap();
    assert!(data.notes()[0].contains("`Close/Last`"));
    assert_eq!(shown(Ok(data)), "10 11.5");
    assert_eq!(shown(file(text).columns(["volume"]).read()), "8 9");
    let stacked = "Price,Close,High,Low\nTicker,X,X,X\nDate,,,\n2024-03-04,10,11,9\n";
    assert_eq!(shown(file(stacked).read()), "10");
}

#[test]
fn rows_are_chosen_by_their_values() {
    let text = "t,town,age,y\n1,Leeds,1,10\n1,Leeds,2,20\n1,York,1,x\n2,Leeds,1,11\n2,Leeds,2,21\n3,Hull,1,5\n";
    let leeds = || file(text).rows_where("Town", "leeds");
    assert_eq!(shown(leeds().rows_where("age", "2.0").read()), "20 21");
    let either = leeds().rows_where("town", "Hull").rows_where("age", "1");
    assert_eq!(shown(either.read()), "10 11 5");
    assert_refused(leeds().read(), DataProblem::Units, &["line 3", "`age`"]);
    let absent = file(text).rows_where("town", "Bath").read();
    assert_refused(absent, DataProblem::Empty, &["`Bath`", "`York`"]);
    assert_refused(
        file(text).rows_where("city", "x").read(),
        Column,
        &["`city`"],
    );
}
