//! Filters, smoothers and simulations of independent units.

use smc::Error;
use smc::prelude::*;

use super::{drift_of, exact_level, growing, levels, ragged};
use crate::support::{self, assert_refused, assert_within_reported_error, bootstrap};

const LENGTHS: [usize; 6] = [12, 1, 90, 30, 12, 7];
const VALUES: [f64; 3] = [0.0, 0.5, 1.0];

#[test]
fn a_linear_panel_is_the_sum_of_its_kalman_filters() -> smc::Result<()> {
    let panel = ragged(&LENGTHS);
    let run = ParticleFilter::new(&levels()).run_panel(&Engine::cpu(), &panel)?;
    for (unit, found) in panel.units().iter().zip(run.log_likelihood_by_unit()) {
        assert!((found - exact_level(unit, VALUES)).abs() < 1e-9);
    }
    assert_eq!(
        (run.log_likelihood_se(), run.is_approximate()),
        (Some(0.0), false)
    );
    Ok(())
}

#[test]
fn particle_filters_side_by_side_estimate_that_sum() -> smc::Result<()> {
    let own = |(k, unit): (usize, &Unit)| unit.clone().set("drift", drift_of(k));
    let panel = Panel::new(ragged(&LENGTHS).units().iter().enumerate().map(own))?;
    let exact = |(k, unit): (usize, &Unit)| exact_level(unit, [drift_of(k), 0.5, 1.0]);
    let total = panel.units().iter().enumerate().map(exact).sum();
    for engine in support::engines() {
        let run = bootstrap(&levels())
            .particles(2000)
            .replicates(16)
            .seed(1)
            .run_panel(&engine, &panel)?;
        assert_within_reported_error(
            run.log_likelihood(),
            run.log_likelihood_se().unwrap(),
            0.15,
            total,
        );
    }
    Ok(())
}

#[test]
fn each_unit_has_the_bits_that_it_would_have_alone() -> smc::Result<()> {
    let (panel, engine) = (ragged(&LENGTHS), Engine::cpu());
    for filter in [
        growing().partial(true),
        bootstrap(&levels()).particles(1500).predictions(true),
    ] {
        let run = filter.clone().seed(3).run_panel(&engine, &panel)?;
        for (unit, found) in panel.units().iter().zip(run.units()) {
            let alone = filter
                .clone()
                .seed(unit.seed(3))
                .run(&engine, &unit.data())?;
            let parts = |run: &smc::FilterResult| {
                format!(
                    "{:?}",
                    (
                        run.log_likelihoods(),
                        run.particles(),
                        run.filtered(),
                        run.predicted(),
                        run.warnings(),
                        run.log_likelihood_se()
                    )
                )
            };
            assert_eq!(parts(found), parts(&alone), "{}", unit.name());
        }
    }
    Ok(())
}

#[test]
fn units_are_smoothed_forecast_and_simulated_as_single_series_are() -> smc::Result<()> {
    let (panel, engine, filter) = (
        ragged(&LENGTHS),
        Engine::cpu(),
        ParticleFilter::new(&levels()),
    );
    let smoothed = Smoother::new(&filter).run_panel(&engine, &panel)?;
    let forecast = filter.clone().forecast(3).run_panel(&engine, &panel)?;
    let drawn = simulate_panel(&levels(), &engine, &panel, 5)?;
    for (k, unit) in panel.units().iter().enumerate() {
        assert_eq!(
            smoothed.units()[k].smoothed().mean(),
            Smoother::new(&filter)
                .run(&engine, &unit.data())?
                .smoothed()
                .mean()
        );
        let alone = filter.clone().forecast(3).run(&engine, &unit.data())?;
        assert_eq!(
            forecast.unit(unit.name())?.forecast().unwrap().mean(),
            alone.forecast().unwrap().mean()
        );
        assert_eq!(
            drawn[k],
            simulate(&levels(), &engine, LENGTHS[k], unit.seed(5))?
        );
    }
    Ok(())
}

#[test]
fn an_error_names_its_unit() -> smc::Result<()> {
    let counts = StateSpaceModel::build(|m| {
        let rate = m.parameter("rate", 2.0);
        let x = m.state("x", 1.0);
        m.observe("n", Binomial::new(m.transition(x, Poisson::new(rate)), 0.5));
    })?;
    let run = |odd: Unit| {
        let panel = Panel::new([Unit::new("fine", &[0.0, 1.0, 0.0, 1.0]), odd])?;
        bootstrap(&counts)
            .particles(200)
            .seed(1)
            .run_panel(&Engine::cpu(), &panel)
    };
    let odd = |data: &[f64]| Unit::new("odd", data);
    assert_refused(run(odd(&[0.0, 1.5])), &["unit `odd`", "row 2"]);
    assert_refused(
        run(odd(&[0.0, 0.0, 90.0])),
        &["unit `odd`", "weight zero at step 3"],
    );
    assert_refused(
        run(odd(&[0.0, 0.0]).set("rate", -1.0)),
        &["unit `odd`", "step 2", "mean"],
    );
    assert!(matches!(
        run(odd(&[0.0]).set("pace", 1.0)),
        Err(Error::Unit { .. })
    ));
    assert_refused(
        run(Unit::new("fine", &[0.0])),
        &["two units are named `fine`"],
    );
    assert_refused(run(odd(&[])), &["unit `odd`", "number of steps"]);
    Ok(())
}

#[test]
fn a_ready_made_model_shares_what_it_fits_and_starts_each_unit_at_its_own_level() -> smc::Result<()>
{
    let nile = support::nile();
    let shifted = |by: f64, scale: f64| Vec::from_iter(nile.iter().map(|y| by + scale * y));
    let units = [
        ("a", shifted(0.0, 1.0)),
        ("b", shifted(5e4, 2.0)),
        ("c", shifted(0.0, 4.0)),
        ("short", vec![7.0]),
    ];
    let panel =
        Panel::new(units.iter().map(|(name, data)| Unit::new(*name, data)))?.specific(["level_sd"]);
    let models = panel.models(&models::local_level()?)?;
    let values = |name: &str| {
        Vec::from_iter(
            models
                .iter()
                .map(|model| model.parameters()[model.parameter_index(name).unwrap()].value()),
        )
    };
    assert_eq!(
        values("initial_mean"),
        units.each_ref().map(|unit| unit.1[0])
    );
    assert!(
        values("obs_sd")
            .iter()
            .all(|sd| (sd / 245.7 - 1.0).abs() < 0.01),
        "{:?}",
        values("obs_sd")
    );
    let ratios = Vec::from_iter(
        values("level_sd")
            .iter()
            .map(|sd| sd / values("level_sd")[1]),
    );
    assert!(
        ratios[0] < 0.6 && ratios[2] > 1.9 && (ratios[3] - 1.0).abs() < 0.01,
        "{ratios:?}"
    );
    Ok(())
}
