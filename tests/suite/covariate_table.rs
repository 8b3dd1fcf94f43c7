//! Covariates that are interpolated from a table with its own times.

use std::fmt::Debug;

use smc::ndarray::{Array2, arr2, aview2, s};
use smc::prelude::*;

use crate::support::{self, assert_refused, assert_same_bits, bootstrap, engines};

const NA: f64 = f64::NAN;
/// Out of order, and with gaps. Every value that is interpolated from it is exact in f32.
const TABLE: [[f64; 3]; 5] = [
    [4.0, 2.0, NA],
    [0.0, 0.0, 8.0],
    [16.0, -1.0, 0.0],
    [2.0, -1.0, NA],
    [8.0, 1.0, 4.0],
];
/// The rows have from 0 to 8 sub-steps.
const TIMES: [f64; 7] = [1.0, 1.5, 1.5, 5.5, 6.5, 8.5, 9.0];
const Y: [f64; 7] = [0.3, -0.5, -0.2, NA, 4.0, 6.5, 6.0];

fn u(time: f64) -> f64 {
    match time {
        ..2.0 => -time / 2.0,
        2.0..4.0 => -1.0 + 1.5 * (time - 2.0),
        _ => 2.0 - (time - 4.0) / 4.0,
    }
}

fn v(time: f64) -> f64 {
    8.0 - time / 2.0
}

fn drifting(m: &ModelBuilder, [start, drift, level]: [Real; 3]) {
    let gain = m.parameter("gain", 1.0);
    let x = m.state("x", Normal::new(start - 7.5, 1.0));
    let x = m.transition(x, Normal::new(x.previous() + gain * drift, 1.0));
    m.derived("above", x - level);
    m.observe("y", Normal::new(x + level / 8.0, 1.0));
}

fn without_table() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let time = m.time_with_lead("t", 0.5);
        let [u, v] = ["u", "v"].map(|name| m.interpolated(time, name));
        let drift = m.euler(time, 0.5, Real::from(0.0), |step, sum| {
            sum + u.at(step) * step.dt()
        });
        drifting(m, [v.initial(), drift + v.previous() - v.now(), v.now()]);
    });
    with_prior(model)
}

fn with_prior(model: smc::Result<StateSpaceModel>) -> StateSpaceModel {
    let mut model = model.unwrap();
    model.set_prior("gain", Normal::new(1.0, 0.5)).unwrap();
    model
}

fn interpolating() -> (StateSpaceModel, Array2<f64>) {
    let mut model = without_table();
    model.set_covariate_table(aview2(&TABLE)).unwrap();
    (
        model,
        Array2::from_shape_fn((7, 2), |(row, k)| [Y[row], TIMES[row]][k]),
    )
}

/// The same model, with those values worked out here as plain covariates.
fn worked_out() -> (StateSpaceModel, Array2<f64>) {
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        drifting(m, ["start", "drift", "level"].map(|name| m.covariate(name)));
    });
    let entry = |(row, k): (usize, usize)| {
        let (start, end) = (row.checked_sub(1).map_or(0.5, |row| TIMES[row]), TIMES[row]);
        let steps =
            (0..(2.0 * (end - start)) as u32).map(|step| u(start + 0.5 * f64::from(step)) / 2.0);
        [
            Y[row],
            v(0.5),
            steps.sum::<f64>() + v(start) - v(end),
            v(end),
        ][k]
    };
    (with_prior(model), Array2::from_shape_fn((7, 4), entry))
}

#[track_caller]
fn assert_as_worked_out<T: PartialEq + Debug>(
    run: impl Fn(&StateSpaceModel, &Array2<f64>) -> smc::Result<T>,
) -> T {
    let [found, expected] =
        [interpolating(), worked_out()].map(|(model, data)| run(&model, &data).unwrap());
    assert_eq!(found, expected);
    found
}

fn filter(model: &StateSpaceModel) -> ParticleFilter {
    bootstrap(model).particles(200).seed(1)
}

#[test]
fn costly_filters_read_the_table_on_every_backend() {
    let run = |engine: &Engine, model: &StateSpaceModel, data: &Array2<f64>| {
        let run = filter(model).run(engine, data)?;
        Ok((run.log_likelihood(), run.filtered().mean().to_owned()))
    };
    for engine in engines() {
        assert_as_worked_out(|model, data| run(&engine, model, data));
    }
    let (model, data) = interpolating();
    assert_same_bits(|engine| run(engine, &model, &data).unwrap());
}

#[test]
fn twists_streams_forecasts_and_simulations_read_it() {
    let cpu = Cpu::new();
    assert_as_worked_out(|model, data| {
        Ok(filter(model)
            .method(FilterMethod::Twisted)
            .run(&cpu, data)?
            .log_likelihood())
    });
    assert_as_worked_out(|model, data| simulate(model, &cpu, &data.slice(s![.., 1..]), 1));
    assert_as_worked_out(|model, data| {
        let mut online = filter(model).predictions(true).online(&cpu)?;
        (0..3).try_for_each(|row| online.observe(&data.row(row).to_vec()))?;
        let forecast = online.forecast(&data.slice(s![3.., 1..]))?;
        Ok((online.result().log_likelihood(), forecast.mean().to_owned()))
    });
}

#[test]
fn a_batch_may_have_rows_of_other_lengths_in_each_series() {
    assert_as_worked_out(|model, data| {
        let series = [7, 2, 4].map(|rows| data.slice(s![..rows, ..]));
        let run = |method| {
            filter(model)
                .method(method)
                .batched(&Cpu::new())
                .run(&Batch::of_series(&series))
                .map(|run| run.log_likelihoods().to_vec())
        };
        Ok([run(FilterMethod::Bootstrap)?, run(FilterMethod::Twisted)?])
    });
}

#[test]
fn smoothers_and_fits_read_it() {
    for method in [
        SmootherMethod::Backward,
        SmootherMethod::FixedLag(2),
        SmootherMethod::Genealogy,
    ] {
        assert_as_worked_out(|model, data| {
            let run = Smoother::new(&filter(model))
                .method(method)
                .run(&Cpu::new(), data)?;
            Ok(run.smoothed().mean().to_owned())
        });
    }
    for method in [
        FitMethod::Pmmh,
        FitMethod::Gibbs,
        FitMethod::If2,
        FitMethod::Smc2,
    ] {
        assert_as_worked_out(|model, data| {
            let fitter = support::fitter(model, method).particles(32).seed(1);
            let fitter = match method {
                FitMethod::Smc2 => fitter.parameter_particles(64),
                FitMethod::If2 => fitter.iterations(5),
                _ => fitter.chains(2).warmup(10).iterations(10),
            };
            Ok(fitter.run(&Cpu::new(), data)?.draws().to_owned())
        });
    }
}

#[test]
fn a_checkpoint_notices_another_table() {
    let (folder, (mut model, data)) = (tempfile::tempdir().unwrap(), interpolating());
    let run = |model: &StateSpaceModel| {
        let saving = filter(model).checkpoint(Checkpoint::new(folder.path().join("run.smc")));
        saving
            .run(&Cpu::new(), &data)
            .map(|run| run.log_likelihood())
    };
    let first = run(&model).unwrap();
    model
        .set_covariate_table(arr2(&TABLE).slice(s![..;-1, ..]))
        .unwrap();
    assert_eq!(run(&model).unwrap(), first);
    model
        .set_covariate_table((arr2(&TABLE) * 2.0).view())
        .unwrap();
    assert_refused(run(&model), &["covariate table"]);
}

#[test]
fn a_table_that_does_not_serve_is_refused() {
    let data = interpolating().1;
    let run = |table: &[[f64; 3]]| {
        let mut model = without_table();
        model.set_covariate_table(aview2(table))?;
        filter(&model).run(&Cpu::new().with_precision(Precision::F32), &data)
    };
    assert_refused(
        filter(&without_table()).run(&Cpu::new(), &data),
        &["covariate table", "u, v"],
    );
    assert_refused(
        without_table().set_covariate_table(data.view()),
        &["2 columns", "u, v"],
    );
    let (first, last) = ([0.5, 1.0, 1.0], [9.0, 1.0, 1.0]);
    assert_refused(
        run(&[[0.6, 1.0, 1.0], last]),
        &["at time 0.5", "from 0.6 to 9"],
    );
    assert_refused(
        run(&[first, [8.5, 1.0, 1.0], [9.0, 1.0, NA]]),
        &["`v` at time 9", "to 8.5"],
    );
    assert_refused(run(&[first, last, first]), &["rows 1 and 3", "0.5"]);
    assert_refused(run(&[first, [NA, 1.0, 1.0]]), &["the time is NaN in row 2"]);
    assert_refused(run(&[[0.0, NA, 1.0]]), &["`u` has no value"]);
    assert_refused(run(&[first, [9.0, 1e39, 1.0]]), &["`u`", "f32"]);
    // No sub-step starts at the last time, and an end may have been rounded.
    run(&[[0.5001, 1.0, 1.0], [8.5, 1.0, 1.0], [9.0, NA, 1.0]]).unwrap();
}
