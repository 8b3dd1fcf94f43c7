//! The block filter.

use smc::ndarray::Array2;
use smc::prelude::*;

use super::{Joint, TIMES, assert_is_joint, lake_panel, lakes, levels, ragged};
use crate::support::{
    self, assert_refused, assert_within_error, assert_within_reported_error, bootstrap,
};

fn filter(model: &StateSpaceModel) -> ParticleFilter {
    bootstrap(model).particles(4000).replicates(16).seed(1)
}

#[test]
fn one_block_is_the_ordinary_filter() -> smc::Result<()> {
    let panel = lake_panel(&TIMES).blocks([0; 3])?;
    let mut exact = Joint::of(&panel, 0.5, [0.0; 3]);
    for engine in support::engines() {
        let run = filter(&lakes()).run_panel(&engine, &panel)?;
        assert_is_joint(&run, &exact, [0.06, 0.02]);
        assert!(!run.is_approximate());
    }
    let run = filter(&lakes())
        .forecast_given(&[12.0, 14.0])
        .run_panel(&Engine::cpu(), &panel)?;
    exact.predict(14.0, 0.5, [0.0; 3]);
    for (k, unit) in run.units().iter().enumerate() {
        let forecast = unit.forecast().unwrap();
        assert_within_reported_error(
            forecast.mean()[[1, 1]],
            forecast.mean_se().unwrap()[[1, 1]],
            0.02,
            exact.mean[(k, 0)],
        );
        let sd = (exact.covariance[(k, k)] + 1.0).sqrt();
        assert_within_error(forecast.sd()[[1, 1]], sd / (2.0 * 16_000f64).sqrt(), sd);
    }
    Ok(())
}

#[test]
fn without_flow_any_blocks_give_the_panel() -> smc::Result<()> {
    let mut model = lakes();
    model.set("flow", 0.0)?;
    let exact = Joint::of(&lake_panel(&TIMES), 0.0, [0.0; 3]).log_likelihood;
    for blocks in [[0, 1, 2], [0, 1, 0]] {
        let run = filter(&model).run_panel(&Engine::cpu(), &lake_panel(&TIMES).blocks(blocks)?)?;
        assert_within_reported_error(
            run.log_likelihood(),
            run.log_likelihood_se().unwrap(),
            0.04,
            exact,
        );
        assert!(
            run.is_approximate()
                && run.warnings()[0]
                    .to_string()
                    .contains("block filter's approximation")
        );
    }
    Ok(())
}

/// With a block for each unit, the filter of a linear model tends to a Kalman filter that forgets the covariances
/// between units, and whose updates each see one unit's data alone.
#[test]
fn a_block_for_each_unit_tends_to_the_blocked_kalman_filter() -> smc::Result<()> {
    let panel = lake_panel(&TIMES);
    let mut blocked = Joint::start();
    for (row, &time) in TIMES.iter().enumerate() {
        blocked.predict(time, 0.5, [0.0; 3]);
        blocked.covariance = smc::engine::Matrix::from_fn(3, 3, |i, j| {
            f64::from(i == j) * blocked.covariance[(i, j)]
        });
        (0..3).for_each(|k| blocked.update(k, panel.units()[k].data()[[row, 0]]));
    }
    // Systematic resampling keeps the order of the particles, and with it some of that covariance.
    let run = filter(&lakes())
        .resampling(Resampling::Multinomial)
        .run_panel(&Engine::cpu(), &panel)?;
    assert_within_reported_error(
        run.log_likelihood(),
        run.log_likelihood_se().unwrap(),
        0.04,
        blocked.log_likelihood,
    );
    Ok(())
}

#[test]
fn a_sum_outside_any_loop_may_use_a_draw_and_another_sum() -> smc::Result<()> {
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let [own, once, twice] = ["own", "once", "twice"].map(|name| m.state(name, 0.0));
        let own = m.transition(own, Normal::new(0.0, 1.0));
        let once = m.transition(once, m.coupled(own));
        m.observe("y", Normal::new(m.transition(twice, m.coupled(once)), 1.0));
    })?;
    let ring = Coupling::sparse(3, [(0, 1, 2.0), (1, 2, 2.0), (2, 0, 2.0)])?;
    let panel = Panel::new(["a", "b", "c"].map(|name| Unit::new(name, &Array2::zeros((4, 0)))))?
        .coupled(ring)?;
    let drawn = simulate_panel(&model, &Engine::cpu(), &panel, 1)?;
    for k in 0..3 {
        assert_eq!(
            drawn[k].states().column(1),
            2.0 * &drawn[(k + 1) % 3].states().column(0)
        );
        assert_eq!(
            drawn[k].states().column(2),
            4.0 * &drawn[(k + 2) % 3].states().column(0)
        );
    }
    assert_ne!(drawn[0], drawn[1]);
    Ok(())
}

#[test]
fn what_coupled_units_cannot_do_is_refused() -> smc::Result<()> {
    let (engine, panel) = (Engine::cpu(), lake_panel(&TIMES));
    let identity = || Coupling::sparse(3, []).unwrap();
    assert_refused(
        filter(&lakes()).run(&engine, &panel.units()[0].data()),
        &["couples units", "panel"],
    );
    assert_refused(
        filter(&lakes()).run_panel(&engine, &Panel::new(panel.units().to_vec())?),
        &["no weights"],
    );
    assert_refused(
        filter(&levels()).run_panel(&engine, &ragged(&[3; 3]).coupled(identity())?),
        &["no sum over the units"],
    );
    assert_refused(
        ragged(&[3; 2]).coupled(identity()),
        &["number of coupled units"],
    );
    assert_refused(
        Coupling::sparse(2, [(0, 1, 1.0), (0, 1, 2.0)]),
        &["(0, 1) comes twice"],
    );
    assert_refused(Coupling::sparse(2, [(0, 1, f64::NAN)]), &["is NaN"]);
    assert_refused(
        Smoother::new(&filter(&lakes())).run_panel(&engine, &panel),
        &["cannot be smoothed"],
    );
    assert_refused(
        Fitter::new(&lakes()).run_panel(&engine, &panel),
        &["approximate", "if2"],
    );
    for (rows, fault) in [
        (&[[0.0, 1.0]][..], "has 1 rows"),
        (&[[0.0, 1.0], [0.0, 2.5]], "row 2 has another time"),
    ] {
        let units = [
            panel.units()[0].clone(),
            panel.units()[1].clone(),
            Unit::new("late", rows),
        ];
        assert_refused(
            filter(&lakes()).run_panel(&engine, &Panel::new(units)?.coupled(identity())?),
            &["unit `late`", fault],
        );
    }
    let late = StateSpaceModel::build(|m| {
        let x = m.state("x", 0.0);
        let end = m.repeat(3.0, x.previous(), |_, x| {
            m.coupled(m.draw(Normal::new(x, 1.0)))
        });
        m.observe("y", Normal::new(m.transition(x, end), 1.0));
    });
    assert_refused(late, &["a draw", "same sub-step"]);
    Ok(())
}

#[test]
fn a_fault_in_a_sub_step_names_its_unit_and_its_cause() -> smc::Result<()> {
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let (sd, x) = (m.parameter("sd", 1.0), m.state("x", 0.0));
        let end = m.repeat(2.0, x.previous(), |k, x| {
            m.draw(Normal::new(0.1 * m.coupled(x), sd - 0.5 * k))
        });
        m.observe("y", Normal::new(m.transition(x, end), 1.0));
    })?;
    let units = [
        Unit::new("a", &[0.0; 3]),
        Unit::new("b", &[0.0; 3]).set("sd", 0.2),
    ];
    for blocks in [[0, 1], [0, 0]] {
        let panel = Panel::new(units.clone())?
            .coupled(Coupling::sparse(2, [(0, 1, 1.0), (1, 0, 1.0)])?)?
            .blocks(blocks)?;
        assert_refused(
            filter(&model).run_panel(&Engine::cpu(), &panel),
            &["unit `b`", "step 1", "sd"],
        );
    }
    Ok(())
}
