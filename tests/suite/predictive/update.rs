//! A fit's evidence, what follows from the fit in one call, and its update to other data.

use smc::prelude::*;
use smc::{Fit, Warning};

use super::grid::{Grid, NAMES, model, short_nile};
use crate::support::{assert_same_bits, assert_within_error, assert_within_reported_error, nile};

fn fit(filter: FilterMethod, data: &[f64]) -> Fit {
    Fitter::new(&model())
        .filter(filter)
        .seed(1)
        .run(&Engine::cpu(), data)
        .unwrap()
}

#[track_caller]
fn assert_posterior(fit: &Fit, grid: &Grid) {
    assert_eq!(fit.warnings(), []);
    for (k, name) in NAMES.iter().enumerate() {
        let (found, [mean, sd]) = (
            fit.marginal(name).unwrap(),
            grid.moments(|exact| [exact.sds[k], 0.0]),
        );
        assert_within_reported_error(found.mean, found.mean_se(), sd / 400.0_f64.sqrt(), mean);
        let fourth = grid.mean(|exact| ((exact.sds[k] - mean) / sd).powi(4));
        assert_within_error(
            found.sd,
            sd * ((fourth - 1.0) / 4.0 / found.effective_size).sqrt(),
            sd,
        );
    }
    let (evidence, error) = (fit.log_evidence().unwrap(), fit.log_evidence_se().unwrap());
    assert_within_reported_error(evidence, error, 0.08, grid.log_evidence);
}

#[test]
fn chains_give_the_evidence_and_a_forecast() {
    let data = short_nile();
    let grid = Grid::new(&data);
    for filter in [FilterMethod::Auto, FilterMethod::Bootstrap] {
        assert_posterior(&fit(filter, &data), &grid);
    }
    let gibbs = Fitter::new(&model()).method(FitMethod::Gibbs).seed(1);
    assert_posterior(&gibbs.run(&Engine::cpu(), &data).unwrap(), &grid);

    let forecast = fit(FilterMethod::Auto, &data)
        .forecast(&Engine::cpu(), 10)
        .unwrap();
    let (table, [mean, sd]) = (
        forecast.estimates(&[]).unwrap(),
        grid.moments(|exact| exact.forecast(10)),
    );
    assert_within_reported_error(
        table.mean()[[9, 2]],
        table.mean_se().unwrap()[[9, 2]],
        sd / 50.0,
        mean,
    );
    assert_within_error(table.sd()[[9, 2]], sd / 2000.0_f64.sqrt(), sd);
}

#[test]
fn the_evidence_allows_for_a_prior_that_its_range_cuts() {
    let mut model = StateSpaceModel::build(|m| {
        let shift = m.parameter_in("shift", 1.0, Bounds::POSITIVE);
        let x = m.state("x", Normal::new(shift, 0.6));
        let x = m.transition(x, x.previous());
        m.observe("y", Normal::new(x, 0.8));
    })
    .unwrap();
    model.set_prior("shift", Normal::new(-1.0, 1.0)).unwrap();
    let fit = Fitter::new(&model)
        .seed(1)
        .run(&Engine::cpu(), &[2.0])
        .unwrap();
    // y is N(-1, 2) under the whole prior. The cut keeps Φ(1 / √2) of its posterior and Φ(-1) of itself.
    let exact =
        -2.25 - 0.5 * (4.0 * std::f64::consts::PI).ln() + (0.760_249_94_f64 / 0.158_655_25).ln();
    assert_within_reported_error(
        fit.log_evidence().unwrap(),
        fit.log_evidence_se().unwrap(),
        0.02,
        exact,
    );
}

#[test]
fn an_update_takes_new_rows_for_a_fraction_of_the_filters() {
    let data = nile();
    let grid = Grid::new(&data[..60]);
    for filter in [FilterMethod::Auto, FilterMethod::Bootstrap] {
        let old = fit(filter, &data[..53]);
        let revision = old.revision(&data[..60]).unwrap().unwrap();
        assert_eq!(revision.to_string(), "7 rows are new");
        let new = old.update(&Engine::cpu(), &data[..60]).unwrap();
        assert_posterior(&new, &grid);
        assert_eq!(new.data().nrows(), 60);
        // A new fit takes 4 × 3250 filters.
        assert!(
            new.importance_draws().unwrap() <= 13_000 / 3,
            "{:?}",
            new.importance_draws()
        );
    }
}

#[test]
fn errors_do_not_build_up_over_many_updates() {
    let data = nile();
    let mut weekly = fit(FilterMethod::Auto, &data[..9]);
    for rows in (16..=100).step_by(7) {
        weekly = weekly.update(&Engine::cpu(), &data[..rows]).unwrap();
        assert!(weekly.importance_draws().is_some(), "at {rows} rows");
    }
    assert_posterior(&weekly, &Grid::new(&data));
}

#[test]
fn an_update_notices_revised_rows() {
    let old = fit(FilterMethod::Auto, &short_nile());
    assert_eq!(old.revision(&short_nile()).unwrap(), None);
    assert_eq!(
        old.update(&Engine::cpu(), &short_nile()).unwrap().draws(),
        old.draws()
    );

    let mut revised = short_nile();
    (revised[3], revised[5], revised[9]) = (300.0, 1700.0, f64::NAN);
    revised.pop();
    let revision = old.revision(&revised).unwrap().unwrap();
    assert_eq!(
        (revision.revised_rows, revision.removed_rows),
        (vec![3, 5, 9], 1)
    );
    assert_posterior(
        &old.update(&Engine::cpu(), &revised).unwrap(),
        &Grid::new(&revised),
    );
}

#[test]
fn a_posterior_that_has_moved_far_is_still_right() {
    let data = nile();
    let smooth = Vec::from_iter(data.iter().map(|flow| 900.0 + (flow - 900.0) / 4.0));
    let new = fit(FilterMethod::Auto, &data)
        .update(&Engine::cpu(), &smooth)
        .unwrap();
    assert_posterior(&new, &Grid::new(&smooth));
}

#[test]
fn chains_that_had_not_mixed_are_run_again_and_their_doubts_passed_on() {
    let (data, engine) = (short_nile(), Engine::cpu());
    let hasty = Fitter::new(&model())
        .warmup(5)
        .iterations(20)
        .seed(1)
        .run(&engine, &data[..20])
        .unwrap();
    assert_eq!(hasty.log_evidence(), None);
    let new = hasty.update(&engine, &data).unwrap();
    assert_eq!(
        (new.importance_draws(), new.draws().dim()),
        (None, (4, 20, 2))
    );
    let warnings = new.forecast(&engine, 1).unwrap().warnings();
    assert!(matches!(&warnings[0], Warning::OfFit { text, .. } if text.contains("obs_sd")));
}

#[test]
fn a_maximum_is_searched_for_again() {
    let (data, engine) = (nile(), Engine::cpu());
    let fitter = Fitter::new(&model()).method(FitMethod::If2).seed(1);
    let updated = fitter
        .run(&engine, &data[..70])
        .unwrap()
        .update(&engine, &data)
        .unwrap();
    let [updated, fresh] = [updated, fitter.run(&engine, &data).unwrap()]
        .map(|fit| fit.maximum().unwrap().log_likelihood);
    assert!((updated - fresh).abs() < 1e-6);
}

#[test]
fn costly_an_update_has_the_same_bits_on_every_backend() {
    let data = &short_nile()[..5];
    let old = fit(FilterMethod::Bootstrap, &data[..4]);
    assert_same_bits(|engine| {
        let new = old.update(engine, data).unwrap();
        (
            new.importance_draws().unwrap(),
            new.log_evidence(),
            new.draws().to_owned(),
        )
    });
}
