//! The filter at awkward sizes, and on input that it must refuse or warn of.

use smc::ndarray::Array2;
use smc::prelude::*;
use smc::{Error, Warning};

use crate::known_answers::{SHORT_SERIES, kalman};
use crate::support::{
    self, assert_log_likelihood, assert_refused, assert_unbiased, bootstrap, engines,
};

#[test]
fn any_number_of_particles_and_steps_works() {
    let filter = bootstrap(&support::autoregressions(1)).seed(1);
    for engine in engines() {
        for particles in [1, 1023, 1025, 7919] {
            let filter = filter
                .clone()
                .particles(particles)
                .replicates(if particles == 1 { 4000 } else { 40 });
            for steps in [1, 2] {
                let run = filter.run(&engine, &SHORT_SERIES[..steps]).unwrap();
                let exact = kalman(SHORT_SERIES.into_iter().take(steps)).0;
                // The weights' relative variances add up to under 1.
                assert_log_likelihood(&run, (particles as f64).powf(-0.5), exact);
                assert_eq!(run.filtered().mean().dim(), (steps, 1));
            }
            let empty = filter.run(&engine, &SHORT_SERIES[..0]).unwrap();
            assert_eq!((empty.log_likelihood(), empty.ess().len()), (0.0, 0));
        }
    }
}

#[test]
fn thirty_components() {
    let mut data = Array2::from_elem((5, 30), f64::NAN);
    data.column_mut(29)
        .assign(&smc::ndarray::aview1(&SHORT_SERIES));
    let filter = bootstrap(&support::autoregressions(30)).particles(3000);
    for engine in engines() {
        let run = |seed| filter.clone().seed(seed).run(&engine, &data).unwrap();
        let runs: Vec<_> = (0..30).map(run).collect();
        for k in [0, 14, 29] {
            let (_, mean, variance) = kalman(data.column(k).to_vec());
            assert_unbiased(runs.iter().map(|run| run.filtered().mean()[[4, k]]), mean);
            assert_unbiased(
                runs.iter().map(|run| run.filtered().sd()[[4, k]].powi(2)),
                variance,
            );
        }
    }
}

#[test]
fn components_stay_together_and_siblings_part() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let double = m.state("double", 2.0 * x.initial());
        let noise = m.draw(Normal::new(0.0, 1.0));
        m.transition(double, double.previous() + 2.0 * noise);
        m.observe("y", Normal::new(m.transition(x, x.previous() + noise), 0.1));
    });
    let filter = bootstrap(&model.unwrap()).seed(1).moments(false);
    for engine in support::engines_at(Precision::F64) {
        for scheme in [Resampling::Systematic, Resampling::Residual] {
            for particles in [900, 2500] {
                let filter = filter.clone().particles(particles).resampling(scheme);
                let run = filter
                    .final_particles(true)
                    .run(&engine, &SHORT_SERIES)
                    .unwrap();
                let states = &run.final_particles()[0].states;
                assert_eq!(states.column(1), 2.0 * &states.column(0));
                let distinct: std::collections::HashSet<_> =
                    states.column(0).iter().map(|x| x.to_bits()).collect();
                assert_eq!(distinct.len(), particles);
            }
        }
    }
}

#[test]
fn neighbouring_seeds_share_no_replicate() {
    let filter = bootstrap(&support::autoregressions(1))
        .particles(10)
        .replicates(50);
    let run = |seed| {
        filter
            .clone()
            .seed(seed)
            .run(&Engine::cpu(), &SHORT_SERIES)
            .unwrap()
    };
    let all = (0..10).flat_map(|seed| run(seed).log_likelihoods().mapv(f64::to_bits));
    assert_eq!(all.collect::<std::collections::HashSet<_>>().len(), 500);
}

#[test]
fn bad_settings_and_data_are_named() {
    let filter = || bootstrap(&models::sir().unwrap().ignoring_data());
    for engine in engines() {
        assert_refused(
            filter().particles(0).run(&engine, &[1.0]),
            &["number of particles"],
        );
        assert_refused(
            filter().particles(usize::MAX).run(&engine, &[1.0]),
            &["number of particles"],
        );
        assert_refused(
            filter().replicates(0).run(&engine, &[1.0]),
            &["number of replicates"],
        );
        assert_refused(
            filter().ess_threshold(f64::NAN).run(&engine, &[1.0]),
            &["ESS threshold"],
        );
        assert_refused(filter().run(&engine, &[[1.0, 2.0]]), &["takes 1"]);
        for bad in [2.5, -1.0, f64::INFINITY] {
            assert_refused(filter().run(&engine, &[1.0, bad]), &["row 2", "`y`"]);
        }
    }
}

#[test]
fn a_run_too_large_for_memory_is_refused() {
    let filter = bootstrap(&models::tracking().unwrap().ignoring_data()).particles(1 << 30);
    for engine in support::both_backends() {
        let refused = filter
            .clone()
            .replicates(1 << 20)
            .run(&engine, &[[0.0, 0.0]]);
        assert!(matches!(refused, Err(Error::Memory { .. })));
    }
}

#[test]
fn costly_a_model_that_fails_or_collapses_names_the_step() {
    let model = StateSpaceModel::build(|m| {
        let limit = m.parameter("limit", 100.0);
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(x.previous(), limit - m.step()));
        m.observe("y", Uniform::new(x - 1000.0, x + 1000.0));
    });
    let mut model = model.unwrap();
    for engine in support::both_backends() {
        for particles in [500, 2500] {
            let filter = |model: &_| {
                bootstrap(model)
                    .particles(particles)
                    .ess_threshold(1.0)
                    .seed(1)
            };
            model.set("limit", 100.0).unwrap();
            let collapsed = filter(&model).run(&engine, &[0.0, 0.0, 1e9, 0.0, 0.0]);
            assert!(matches!(collapsed, Err(Error::Collapse { step: 2, .. })));
            model.set("limit", 3.0).unwrap();
            let failed = filter(&model).run(&engine, &[0.0; 6]);
            assert_refused(failed, &["step 4, particle 0", "sd", "`limit`"]);
        }
    }
}

#[test]
fn an_outlier_gets_a_warning_and_clean_data_none() {
    let mut prices = support::brent_prices();
    let filter = bootstrap(&models::volatility().unwrap().ignoring_data())
        .particles(5000)
        .seed(1);
    let run = |prices: &[f64]| {
        filter
            .run(&Engine::cpu(), &support::log_returns(prices))
            .unwrap()
    };
    assert_eq!(run(&prices).warnings(), []);
    prices[300] /= 5.0;
    let spoilt = run(&prices);
    let [
        warning @ Warning::Degenerate {
            step: 299 | 300, ..
        },
    ] = &spoilt.warnings()[..]
    else {
        panic!("{:?}", spoilt.warnings());
    };
    assert!(warning.to_string().contains("likely too low"));
}

#[test]
fn costly_tables_and_series_may_exceed_constant_memory() {
    const STEPS: usize = 20_000;
    // The first fits in the 64 KB that every device has, and the last not even in PoCL's.
    for length in [1000, 20_000, 1 << 22] {
        let entries = Vec::from_iter((0..length).map(|k| (k % 997) as f64));
        let stride = (length / STEPS).max(1);
        let model = StateSpaceModel::build(|m| {
            let table = m.table(&entries);
            let index = m.state("index", 0.0);
            let index = m.transition(index, (index.previous() + stride as f64) % length as f64);
            m.observe("y", Normal::new(table.get(index), 1.0));
        });
        let data = Vec::from_iter((0..STEPS).map(|step| entries[step * stride % length]));
        let filter = bootstrap(&model.unwrap()).particles(4).moments(false);
        for engine in support::both_backends_at(Precision::F32) {
            let found = filter.run(&engine, &data).unwrap().log_likelihood();
            let exact = STEPS as f64 * -std::f64::consts::TAU.ln() / 2.0;
            approx::assert_relative_eq!(found, exact, max_relative = support::rounding(&engine));
        }
    }
}
