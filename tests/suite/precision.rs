//! A run whose noise is below its precision's resolution is refused.

use smc::prelude::*;
use smc_engine::model_series;

use crate::support::{self, assert_refused};

fn check(
    model: &StateSpaceModel,
    data: &(impl smc::Series + ?Sized),
    states: &[(usize, &[f64])],
    precision: Precision,
) -> smc::Result<()> {
    let series = model_series(model, data, precision)?;
    let parameters = model.parameter_values(precision)?;
    smc_infer::precision::check(model, &parameters, series.view(), states, precision)
}

fn level(start: [f64; 2], level_sd: f64, obs_sd: f64) -> StateSpaceModel {
    let mut model = models::local_level().unwrap().ignoring_data();
    let names = ["initial_mean", "initial_sd", "level_sd", "obs_sd"];
    for (name, value) in names
        .into_iter()
        .zip([start[0], start[1], level_sd, obs_sd])
    {
        model.set(name, value).unwrap();
    }
    model
}

fn nile_plus(offset: f64) -> (StateSpaceModel, Vec<f64>) {
    let data = support::nile().iter().map(|y| y + offset).collect();
    (level([1000.0 + offset, 1000.0], 38.0, 123.0), data)
}

#[test]
fn the_nile_far_from_zero_needs_more_digits() {
    let check = |offset, precision| {
        let (model, data) = nile_plus(offset);
        check(&model, &data, &[], precision)
    };
    let parts = ["state `x`", "e1 at a size of 1.0e10", "use f64"];
    assert_refused(check(1e10, Precision::F32), &parts);
    assert_refused(check(1e19, Precision::F64), &["state `x`", "subtract"]);
    check(1e7, Precision::F32).unwrap();
    check(1e10, Precision::F64).unwrap();
    check(1e15, Precision::F64).unwrap();
}

#[test]
fn an_observation_is_judged_by_its_own_noise() {
    let model = level([1e6, 1.0], 100.0, 0.01);
    for data in [&[1e6][..], &[1e6, 1e6]] {
        let refused = check(&model, data, &[], Precision::F32);
        assert_refused(refused, &["observation `y`", "1.0e6", "use f64"]);
    }
}

#[test]
fn a_wide_start_is_no_fault_until_the_state_is_large() {
    let (model, data) = (level([0.0, 1e12], 1.0, 1.0), [1.0, 2.0, 3.0]);
    check(&model, &data, &[(2, &[2.0])], Precision::F32).unwrap();
    let refused = check(&model, &data, &[(2, &[1e10])], Precision::F32);
    assert_refused(refused, &["step 3", "state `x`"]);
}

#[test]
fn a_state_may_inherit_a_little_noise_or_have_none() {
    let model = |noise_of_stock: f64| {
        let model = StateSpaceModel::build(|m| {
            let (flow, stock) = (m.state("flow", 0.0), m.state("stock", 1e6));
            let constant = m.state("constant", Normal::new(1e9 + 0.1, 1.0));
            let flow = m.transition(flow, Normal::new(flow.previous(), 1.0));
            let noise = noise_of_stock * m.draw(Normal::new(0.0, 1.0));
            m.transition(stock, stock.previous() + 1e-3 * flow + noise);
            m.transition(constant, constant.previous());
            m.observe("y", Normal::new(flow, 1.0));
        });
        check(&model.unwrap(), &[0.0, 0.0], &[], Precision::F32)
    };
    model(0.0).unwrap();
    assert_refused(model(1e-3), &["state `stock`"]);
}

#[test]
fn whole_counts_are_exact_below_two_to_the_24() {
    let deaths = |start: f64, later: f64| {
        let model = StateSpaceModel::build(|m| {
            let n = m.state("n", start);
            let died = m.draw(Binomial::new(n.previous(), 1.0 / n.previous()));
            let n = m.transition(n, n.previous() - died);
            m.observe("y", Poisson::new(1e-6 * n));
        });
        check(&model.unwrap(), &[1.0; 3], &[(2, &[later])], Precision::F32)
    };
    deaths(1.6e7, 1.5e7 + 0.3).unwrap();
    assert_refused(deaths(1.6e7, 5e7 + 0.3), &["step 3", "state `n`"]);
}

#[test]
fn the_ready_made_models_pass_in_f32_at_every_step() {
    for name in models::NAMES {
        let model = models::by_name(name).unwrap().ignoring_data();
        let simulation = simulate(&model, &Engine::cpu(), 30, 1).unwrap();
        let (path, data) = (simulation.states(), simulation.observations());
        let path = Vec::from_iter(path.rows().into_iter().map(|state| state.to_vec()));
        let states = Vec::from_iter((1..).zip(path.iter().map(Vec::as_slice)));
        check(&model, &data, &states, Precision::F32).unwrap();
    }
}

#[test]
fn a_fit_is_checked_at_its_estimate() {
    let (mut model, data) = nile_plus(1e10);
    model.remove_prior("obs_sd").unwrap();
    let fitter = support::fitter(&model, FitMethod::If2);
    let fitter = fitter.particles(64).iterations(2).seed(1);
    let engine = Engine::cpu().with_precision(Precision::F32);
    assert_refused(fitter.run(&engine, &data[..10]), &["use f64"]);
    fitter.run(&Engine::cpu(), &data[..10]).unwrap();
}
