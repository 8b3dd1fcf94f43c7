//! Estimates that the replicates put in doubt.

use smc::prelude::*;
use smc::{Error, Warning};

use super::{assert_cell, filter};
use crate::support::{self, assert_refused};

#[test]
fn an_outlier_spoils_the_likelihood_and_the_rows_after_it_but_no_others() {
    let mut data = vec![0.3; 40];
    data[10] = 25.0;
    let (model, exact) = (
        support::autoregressions(1),
        support::exact_autoregression(&data),
    );
    let bootstrap = filter(&model)
        .method(FilterMethod::Bootstrap)
        .most_particles(2048);
    let refused = bootstrap.run(&Engine::cpu(), &data);
    assert!(matches!(refused, Err(Error::Withheld { .. })));
    assert_refused(
        refused,
        &[
            "log-likelihood",
            "some filtered values of",
            "step 11",
            "partial(true)",
        ],
    );

    let run = bootstrap
        .partial(true)
        .predictions(true)
        .run(&Engine::cpu(), &data)
        .unwrap();
    assert!(run.log_likelihood().is_nan() && run.log_likelihood_interval().is_none());
    assert!(
        run.warnings()
            .iter()
            .any(|warning| matches!(warning, Warning::Withheld { step: 10, .. }))
    );
    for (table, exact) in [
        (run.filtered(), exact.filtered()),
        (run.predicted().unwrap(), exact.predicted()),
    ] {
        let reported = Vec::from_iter((0..40).filter(|&row| !table.mean()[[row, 0]].is_nan()));
        assert!(
            reported.len() >= 20 && reported.contains(&9) && !reported.contains(&11),
            "{reported:?}"
        );
        for row in reported {
            assert_cell(
                table,
                [row, 0],
                [exact.mean()[[row, 0]], exact.sd()[[row, 0]]],
            );
        }
    }
}

#[test]
fn a_smoother_withholds_the_rows_before_an_outlier_too() {
    let mut data = vec![0.3; 60];
    data[30] = 25.0;
    let bootstrap = filter(&support::autoregressions(1)).method(FilterMethod::Bootstrap);
    let smoother = Smoother::new(&bootstrap.most_particles(2048).moments(false).partial(true));
    let (found, exact) = (
        smoother.run(&Engine::cpu(), &data).unwrap(),
        support::exact_autoregression(&data),
    );
    let (table, exact) = (found.smoothed(), exact.smoothed());
    let reported = Vec::from_iter((0..60).filter(|&row| !table.mean()[[row, 0]].is_nan()));
    assert!(
        reported.len() >= 20 && !reported.contains(&29),
        "{reported:?}"
    );
    for row in reported {
        assert_cell(
            table,
            [row, 0],
            [exact.mean()[[row, 0]], exact.sd()[[row, 0]]],
        );
    }
}

#[test]
fn a_named_filter_keeps_its_estimate_but_gives_no_interval_that_cannot_cover() {
    let filter = support::bootstrap(&support::autoregressions(1))
        .particles(100)
        .replicates(10);
    let run = filter.seed(1).run(&Engine::cpu(), &[0.3, 25.0]).unwrap();
    assert!(run.log_likelihood().is_finite());
    assert_eq!(
        (run.log_likelihood_se(), run.log_likelihood_interval()),
        (None, None)
    );
}

#[test]
fn more_particles_get_past_a_collapse() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Uniform::new(0.0, 1.0));
        let x = m.transition(x, Uniform::new(0.0, 1.0));
        m.observe("y", Uniform::new(x - 1e-4, x + 1e-4));
    });
    let (filter, data) = (filter(&model.unwrap()).moments(false), [0.5; 4]);
    let few = filter
        .clone()
        .most_particles(128)
        .run(&Engine::cpu(), &data);
    assert!(matches!(few, Err(Error::Collapse { .. })));
    let run = filter.run(&Engine::cpu(), &data).unwrap();
    support::assert_within_reported_error(
        run.log_likelihood(),
        run.log_likelihood_se().unwrap(),
        0.12,
        0.0,
    );
}
