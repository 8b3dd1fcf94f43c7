//! The Kalman filter and smoother, from a model's graph.

use approx::assert_abs_diff_eq;
use smc::Estimates;
use smc::prelude::*;

use super::dense::{Gaussian, World};
use super::{assert_cell, filter, run};
use crate::support::{self, assert_refused, assert_same_bits};

/// y, z and the covariate c.
const DATA: [[f64; 3]; 5] = [
    [0.4, 1.0, 1.0],
    [f64::NAN, 0.2, -0.5],
    [1.9, f64::NAN, 2.0],
    [f64::NAN, f64::NAN, 0.0],
    [0.7, -0.6, 1.5],
];

/// Its matrices change with a covariate, its noises are shared, and it observes a previous state.
fn tangled() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let (rho, c) = (m.parameter("rho", 0.8), m.covariate("c"));
        let a = m.state("a", Normal::new(1.0, 2.0));
        let b = m.state("b", 0.5 * a.initial());
        let shock = m.draw(Normal::new(0.0, 0.7));
        let new_b = m.transition(b, rho * b.previous() + shock);
        let new_a = m.transition(a, Normal::new(a.previous() + c * new_b, 0.3));
        m.observe("y", Normal::new(new_a - a.previous() + shock / 2.0, 0.5));
        m.observe("z", Normal::new(new_b + c, (0.1 * c).exp()));
        m.derived("sum", new_a + c * new_b + 1.0);
        m.derived("growth", (0.3 * new_a).exp());
    });
    model.unwrap()
}

/// The reported quantities that are Gaussian, by their columns.
type Row = Vec<(usize, Gaussian)>;

#[track_caller]
fn assert_exact(table: &Estimates, row: usize, world: &World, quantities: &Row) {
    for (column, quantity) in quantities.iter().filter(|one| one.0 < table.names().len()) {
        let (law, cell) = (world.given(quantity), [row, *column]);
        let found = [table.mean()[cell], table.sd()[cell]];
        assert_abs_diff_eq!(found[..], law.moments()[..], epsilon = 1e-12);
        let quantile = table.quantiles()[[row, *column, 0]];
        assert_abs_diff_eq!(
            quantile,
            found[0] - 1.959963984540054 * found[1],
            epsilon = 1e-12
        );
        let with_first = law.covariance(&world.given(&quantities[0].1));
        assert_abs_diff_eq!(
            table.covariance().unwrap()[[row, *column, 0]],
            with_first,
            epsilon = 1e-12
        );
        assert_eq!(table.mean_se().unwrap()[cell], 0.0);
    }
    let [mean, sd] = (0.3 * &world.given(&quantities[0].1)).moments();
    let growth = (mean + sd * sd / 2.0).exp();
    assert_cell(
        table,
        [row, 3],
        [growth, growth * (sd * sd).exp_m1().sqrt()],
    );
}

#[test]
fn every_summary_of_a_tangled_model_is_that_of_the_joint_normal() {
    let filter = filter(&tangled())
        .predictions(true)
        .forecast_given(&[0.5, -1.0]);
    let smoother = Smoother::new(&filter.quantiles(&[0.025]).covariance(true));
    let found = smoother
        .paths(4000)
        .keep_paths(true)
        .run(&Engine::cpu(), &DATA)
        .unwrap();
    let run = found.filter();
    assert_eq!(
        (found.method(), run.method()),
        (SmootherMethod::Kalman, FilterMethod::Kalman)
    );

    let mut world = World::default();
    let mut a = world.normal(1.0, 2.0);
    let (mut b, mut rows) = (0.5 * &a, Vec::<Row>::new());
    let future = [0.5, -1.0].map(|c| [f64::NAN, f64::NAN, c]);
    for (row, [seen_y, seen_z, c]) in DATA.into_iter().chain(future).enumerate() {
        let (shock, previous) = (world.normal(0.0, 0.7), a.clone());
        b = 0.8 * &b + shock.clone();
        a = a + c * &b + world.normal(0.0, 0.3);
        let y = a.clone() + -1.0 * &previous + 0.5 * &shock + world.normal(0.0, 0.5);
        let z = b.clone() + world.normal(c, (0.1 * c).exp());
        let sum = a.clone() + c * &b + world.normal(1.0, 0.0);
        rows.push(vec![
            (0, a.clone()),
            (1, b.clone()),
            (2, sum),
            (4, y.clone()),
            (5, z.clone()),
        ]);
        if let Some(ahead) = row.checked_sub(DATA.len()) {
            assert_exact(run.forecast().unwrap(), ahead, &world, &rows[row]);
            continue;
        }
        assert_exact(run.predicted().unwrap(), row, &world, &rows[row]);
        world.observe(&y, seen_y);
        world.observe(&z, seen_z);
        assert_exact(run.filtered(), row, &world, &rows[row]);
    }
    assert_abs_diff_eq!(run.log_likelihood(), world.log_likelihood, epsilon = 1e-12);
    (0..DATA.len()).for_each(|row| assert_exact(found.smoothed(), row, &world, &rows[row]));

    // The paths are joint: a contrast of two rows and two states has the right spread.
    let paths = found.paths().unwrap();
    assert_eq!(paths.dim(), (4000, 5, 2));
    let [mean, sd] = world
        .given(&(rows[3][0].1.clone() + -2.0 * &rows[2][1].1))
        .moments();
    let scores = Vec::from_iter(
        paths
            .outer_iter()
            .map(|path| (path[[3, 0]] - 2.0 * path[[2, 1]] - mean) / sd),
    );
    support::assert_unbiased(scores.iter().copied(), 0.0);
    support::assert_unbiased(scores.iter().map(|z| z * z), 1.0);
}

#[test]
fn a_model_that_reads_its_observations_is_filtered_exactly_and_forecast_by_drawing_them() {
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let (last, slope) = (m.state("last", 1.0), m.state("mean", Normal::new(0.0, 1.0)));
        let mean = m.transition(slope, slope.previous());
        m.transition(
            last,
            m.observe("y", Normal::new(mean + 0.5 * last.previous(), 1.0)),
        );
    });
    let run = filter(&model.unwrap())
        .forecast(2)
        .run(&Engine::cpu(), &[2.5, 1.25])
        .unwrap();
    assert_eq!(run.method(), FilterMethod::Kalman);
    // The mean is seen as 2 and as 0.
    assert_cell(run.filtered(), [1, 1], [2.0 / 3.0, 3f64.powf(-0.5)]);
    let second = [1.5 * 2.0 / 3.0 + 0.25 * 1.25, (2.25f64 / 3.0 + 1.25).sqrt()];
    assert_cell(run.forecast().unwrap(), [1, 2], second);
}

#[test]
fn correlated_noise_and_partly_missing_rows_give_the_answers_of_the_matrices() {
    let (model, data, exact) = support::four_dimensions();
    let found = Smoother::new(&filter(&model))
        .run(&Engine::cpu(), &data)
        .unwrap();
    assert_abs_diff_eq!(
        found.filter().log_likelihood(),
        exact.log_likelihood(),
        epsilon = 1e-11
    );
    let gaps = &found.smoothed().mean() - &exact.smoothed().mean();
    assert!(gaps.iter().all(|gap| gap.abs() < 1e-11), "{gaps}");
}

#[test]
fn a_stream_gets_the_exact_likelihood_too() {
    let (model, data, exact) = support::four_dimensions();
    let mut online = filter(&model).particles(4).online(&Engine::cpu()).unwrap();
    online.feed(&data).unwrap();
    assert_abs_diff_eq!(
        online.result().log_likelihood(),
        exact.log_likelihood(),
        epsilon = 1e-11
    );
}

#[test]
fn final_particles_follow_the_last_law() {
    let (model, data) = (support::autoregressions(1), [0.5, -0.3, 1.2]);
    let run = filter(&model)
        .particles(2000)
        .final_particles(true)
        .run(&Engine::cpu(), &data)
        .unwrap();
    let states = run.final_particles()[0].states.column(0).to_vec();
    assert_eq!(states.len(), 2000);
    support::assert_unbiased(
        states,
        support::exact_autoregression(&data).filtered().mean()[[2, 0]],
    );
}

#[test]
fn faults_are_named() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(x.previous(), m.covariate("c")));
        m.observe("y", Normal::new(x, 1.0));
    });
    let (model, engine) = (model.unwrap(), Engine::cpu());
    let data = [[0.0, 1.0], [0.0, 1.0], [0.0, -1.0]];
    for filter in [filter(&model), filter(&model).predictions(true)] {
        assert_refused(
            filter.run(&engine, &data),
            &["step 3", "the sd of the Normal for `x`", "`c`"],
        );
    }
    assert_eq!(run(&model, &data[..0]).log_likelihood(), 0.0);
    let kalman =
        filter(&models::volatility().unwrap().ignoring_data()).method(FilterMethod::Kalman);
    assert_refused(kalman.run(&engine, &[1.0]), &["linear and Gaussian"]);
}

#[test]
fn what_is_drawn_from_the_exact_laws_has_the_same_bits_on_every_backend() {
    assert_same_bits(|engine| {
        let found = Smoother::new(&filter(&tangled()))
            .run(engine, &DATA)
            .unwrap();
        (found.smoothed().clone(), found.filter().filtered().clone())
    });
}
