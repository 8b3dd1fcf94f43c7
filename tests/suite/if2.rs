//! IF2's estimates on and off their bounds.

use smc::prelude::*;
use smc::{Fit, Warning};

use crate::support;

fn search(model: &StateSpaceModel, data: &[f64], seed: u64) -> Fit {
    let fitter = support::fitter(model, FitMethod::If2).particles(500);
    let fitter = fitter.chains(2).iterations(40).seed(seed);
    fitter.run(&Engine::cpu(), data).unwrap()
}

fn bounds(fit: &Fit) -> Vec<(String, f64)> {
    let bound = |warning| match warning {
        Warning::OnBound { name, bound, .. } => Some((name, bound)),
        _ => None,
    };
    fit.warnings().into_iter().filter_map(bound).collect()
}

#[test]
fn an_estimate_is_on_its_bound_only_where_the_prior_cuts_off_the_peak() {
    // The peak is near 2.4.
    for (low, high, expected) in [
        (0.0, 1.8, Some(1.8)),
        (3.5, 6.0, Some(3.5)),
        (0.0, 3.2, None),
        (0.0, 100.0, None),
    ] {
        let mut model = models::sir().unwrap().ignoring_data();
        model.remove_prior("rho").unwrap();
        model.set_prior("beta", Uniform::new(low, high)).unwrap();
        for seed in 1..=3 {
            let fit = search(&model, &support::boarding_school(), seed);
            assert_eq!(fit.maximum().unwrap().on_bound, [expected, None]);
            let named = expected.map(|bound| ("beta".to_owned(), bound));
            assert_eq!(bounds(&fit), Vec::from_iter(named));
            assert_eq!(fit.to_string().contains("on its bound"), expected.is_some());
        }
    }
}

#[test]
fn a_noise_that_the_data_do_without_lies_on_zero() {
    // Data that swing at every step are likeliest with a level that never moves.
    let swings = Vec::from_iter((0..60).map(|step| [880.0, 1120.0][step % 2]));
    let mut model = models::local_level().unwrap().ignoring_data();
    model.set("initial_sd", 20.0).unwrap();
    let on_zero = [("level_sd".to_owned(), 0.0)];
    assert_eq!(bounds(&search(&model, &swings, 1)), on_zero);
    assert_eq!(bounds(&search(&model, &support::nile(), 1)), []);
}

#[test]
fn a_rao_blackwellised_search_finds_the_maximum_despite_a_wide_start_and_a_constant_state() {
    let model = StateSpaceModel::build(|m| {
        let sd = m.parameter_in("sd", 1.0, Bounds::POSITIVE);
        let mean = m.state("mean", Normal::new(0.0, 1e6));
        m.observe("y", Normal::new(m.transition(mean, mean.previous()), sd));
    });
    let (mut model, data) = (model.unwrap(), &support::nile()[..50]);
    model.set_prior("sd", LogNormal::new(4.0, 2.0)).unwrap();
    // With a flat start, the likeliest sd is the sample's, and its own standard error is a tenth of it.
    let (_, exact) = support::mean_and_sd(data.iter().copied());
    let fitter = Fitter::new(&model).method(FitMethod::If2).particles(256);
    let fitter = fitter.filter(FilterMethod::RaoBlackwell);
    let fit = fitter.chains(2).seed(1).run(&Engine::cpu(), data).unwrap();
    let found = fit.maximum().unwrap().estimate[0];
    assert!((found / exact - 1.0).abs() < 0.02, "{found}, not {exact}");
    assert_eq!(fit.warnings(), []);
}
