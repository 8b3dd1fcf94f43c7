//! The times of a model that accumulates over sub-steps, and of its covariate table.

use super::DataProblem::{Step, Value};
use super::*;
use crate::prelude::*;

const DAY: f64 = 1.0 / 365.25;

/// It observes the integral of `v` over each row's time.
fn integrating(declare: impl FnOnce(&ModelBuilder) -> crate::Time) -> StateSpaceModel {
    StateSpaceModel::build(|m| {
        let time = declare(m);
        let (v, states) = (m.interpolated(time, "v"), [m.accumulator("sum")]);
        let [sum] = m.euler_transition(time, 1.0, states, |step, [sum]| {
            [sum + v.at(step) * step.dt()]
        });
        m.observe("y", Normal::new(sum, 1.0));
    })
    .unwrap()
}

fn with_table(mut model: StateSpaceModel, table: &str) -> Result<StateSpaceModel> {
    model.set_covariate_table(&file(table).read_covariate_table(&model)?)?;
    Ok(model)
}

fn rows(times: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let rows = times.into_iter().map(|time| format!("{time},1\n"));
    format!("time,y\n{}", String::from_iter(rows))
}

fn in_years(step: f64) -> StateSpaceModel {
    integrating(|m| {
        m.time_step(TimeStep::Every(step));
        m.time_with_lead("time", step).in_years()
    })
}

fn times(text: &str, model: &StateSpaceModel) -> Vec<f64> {
    file(text)
        .read_for(model)
        .unwrap()
        .values()
        .column(1)
        .to_vec()
}

#[test]
fn the_data_and_the_table_have_one_unit() {
    let read = |name: &'static str, data: &str, table: &str| {
        file(data).read_for(&with_table(
            integrating(|m| m.time_with_lead(name, 7.0)),
            table,
        )?)
    };
    let (dated, counted) = (rows(["2021-01-03", "2021-01-10"]), rows([7, 14]));
    let (dates, numbers) = (
        "time,v\n1960-01-01,1\n2030-01-01,2\n",
        "day,v\n0,1\n50000,2\n",
    );
    assert_eq!(shown(read("time", &dated, dates)), "1 18630 1 18637");
    assert_eq!(shown(read("time", &counted, numbers)), "1 7 1 14");
    assert_refused(
        read("time", &counted, dates),
        Value,
        &["`7` is a number", "are dates"],
    );
    assert_refused(
        read("time", &dated, numbers),
        Value,
        &["is a date", "are numbers"],
    );
    // A spreadsheet's serial numbers reach the model as they are.
    assert_refused(
        read("date", "date,y\n44199,1\n44206,1\n", dates),
        Value,
        &["are dates"],
    );
    assert_refused(
        read("week", "week,y\n1,1\n2,1\n", numbers),
        Value,
        &["weeks", "days"],
    );

    let read = |table| file(table).read_covariate_table(&in_years(DAY));
    assert_refused(read(numbers), Value, &["days", "in years"]);
    assert_refused(read(dates), Value, &["decimal years"]);
    assert_eq!(
        shown(read("month,v\n2021,1\n2021.0833,2\n")),
        "2021 1 2021.0833 2"
    );
}

#[test]
fn a_gap_is_a_missing_report_or_a_total() {
    let model = integrating(|m| m.time_with_lead("time", 7.0));
    let text = rows(["2021-01-03", "2021-01-10", "2021-01-24", "2021-01-31"]);
    assert_refused(
        file(&text).read_for(&model),
        Step,
        &["line 4", "`week`", "NA", "total"],
    );
    assert_refused(file(&rows([0, 5, 15])).read_for(&model), Step, &["`5`"]);
    let years = rows([2021.0055, 2021.0247, 2021.0438, 2021.0822]);
    assert_refused(file(&years).read_for(&model), Step, &["gap", "`week`"]);
    let coarse = rows([2021.01, 2021.02, 2021.04, 2021.06, 2021.1]);
    assert_refused(file(&coarse).read_for(&model), Step, &["rounded", "`week`"]);
    let steps = |step| {
        file(&text)
            .step(step)
            .read_for(&model)
            .unwrap()
            .values()
            .nrows()
    };
    assert_eq!([TimeStep::Week, TimeStep::Row].map(steps), [5, 4]);
    for irregular in [[0.0, 1.5, 4.0, 4.7, 9.0], [0.0, 1.0, 4.0, 6.0, 11.0]] {
        assert_eq!(times(&rows(irregular), &model), irregular);
    }
}

#[test]
fn coarse_years_are_put_back_on_their_steps() {
    for (step, decimals) in [
        (7.0 * DAY, 2),
        (7.0 * DAY, 3),
        (DAY, 3),
        (1.0 / 12.0, 2),
        (0.25, 1),
    ] {
        for first in (0..40).map(|k| 2021.0 + 0.00137 * f64::from(k)) {
            let exact = Vec::from_iter((0..60).map(|k| first + f64::from(k) * step));
            let kept = exact.iter().enumerate().filter(|(k, _)| k % 11 != 7);
            let text = rows(kept.map(|(_, time)| format!("{time:.decimals$}")));
            let found = times(&text, &in_years(step));
            assert_eq!(found.len(), 60, "{text}");
            assert!(
                found
                    .windows(2)
                    .all(|two| (two[1] - two[0] - step).abs() < 1e-9),
                "{text}"
            );
            assert!(
                (found[0] - first).abs() < 0.5 * 0.1_f64.powi(decimals as i32),
                "{text}"
            );
        }
    }
    let from_start = integrating(|m| {
        m.time_step(TimeStep::Every(7.0 * DAY));
        m.time_since("time", 2021.0).in_years()
    });
    let found = times(
        &rows([2021.0, 2021.02, 2021.04, 2021.06, 2021.08, 2021.1]),
        &from_start,
    );
    assert!(
        found[0] == 2021.0 && (found[5] - 2021.0 - 35.0 * DAY).abs() < 1e-9,
        "{found:?}"
    );

    let daily = rows([2021.01, 2021.02, 2021.04]);
    assert_refused(
        file(&daily).read_for(&in_years(DAY)),
        Value,
        &["rounded to 0.01"],
    );
    for (accurate, step) in [
        ([2021.0055, 2021.0246, 2021.0438], 7.0 * DAY),
        ([0.5, 1.6, 2.5], 1.0),
        ([31.0, 59.0, 90.0], 30.4),
    ] {
        assert_eq!(times(&rows(accurate), &in_years(step)), accurate);
    }
}

#[test]
fn a_time_past_the_table_is_told_as_a_date() {
    let model = integrating(|m| m.time_with_lead("time", 7.0));
    let model = with_table(model, "time,v\n2020-12-01,1\n2021-01-20,2\n").unwrap();
    let filter = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(1)
        .seed(1);
    let message = |filter: &ParticleFilter, dates: &[&str]| {
        let data = file(&rows(dates)).read_for(&model).unwrap();
        data.locate(filter.run(&Engine::cpu(), &data).unwrap_err())
            .to_string()
    };
    let short = "2021-01-24 needs `v` at time 2021-01-23, but the covariate table has it only from 2020-12-01 to 2021-01-20";
    let late = message(&filter, &["2021-01-17", "2021-01-24"]);
    assert!(late.contains("line 3") && late.ends_with(short), "{late}");
    let ahead = message(
        &filter.forecast_given(&[18_644.0, 18_651.0]),
        &["2021-01-03", "2021-01-10"],
    );
    assert!(
        ahead.contains("forecast") && ahead.contains("step 2 ahead") && ahead.ends_with(short),
        "{ahead}"
    );
    assert!(!ahead.contains("line"), "{ahead}");
}

#[test]
fn a_forecast_is_checked_from_the_last_row() {
    let model = integrating(|m| m.time_since("time", 0.0));
    let model = with_table(model, "time,v\n0,1\n90000,1\n").unwrap();
    let data = file(&rows([35_000, 70_000])).read_for(&model).unwrap();
    let filter = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(1)
        .seed(1)
        .forecast_given(&[70_003.0]);
    let run = filter.run(&Engine::cpu(), &data).unwrap();
    assert_eq!(run.forecast().unwrap().mean()[[0, 0]], 3.0);
}

#[test]
fn a_faulty_compartment_is_named() {
    for (change, complaint) in [(-30.0, "is negative"), (0.5, "is not a whole number")] {
        let model = StateSpaceModel::build(|m| {
            let states = [m.state("I", 20.0), m.accumulator("C")];
            let [_, c] = m.euler_transition(
                m.time_with_lead("time", 7.0),
                1.0,
                states,
                |step, [i, c]| {
                    let [exits] = m.draw(EulerMultinomial::new(i, [0.1], step.dt()));
                    [i - exits + change, c + exits]
                },
            );
            m.observe("y", Poisson::new(c + 1.0));
        })
        .unwrap();
        let data = file(&rows([7])).read_for(&model).unwrap();
        let run = ParticleFilter::new(&model)
            .method(FilterMethod::Bootstrap)
            .particles(4)
            .seed(1)
            .run(&Engine::cpu(), &data);
        let message = run.unwrap_err().to_string();
        assert!(
            message.contains(&format!("{complaint} (it depends on `I`)")),
            "{message}"
        );
    }
}
