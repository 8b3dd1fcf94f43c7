//! The Monte Carlo errors of quantiles, against exact quantiles.

use smc::prelude::*;
use smc::{Estimates, engine::Summary};
use smc_engine::summary::replicates::student_975;

use crate::support::{self, bootstrap};

const REPLICATES: usize = 16;
const PROBABILITIES: [f64; 3] = [0.025, 0.5, 0.975];
const NORMAL_QUANTILES: [f64; 3] = [-1.959964, 0.0, 1.959964];

/// Whether an interval covers the exact quantile, and its gap in standard errors.
fn judged(run: &Estimates, at: [usize; 3], exact: f64) -> (bool, f64) {
    let (gap, error) = (run.quantiles()[at] - exact, run.quantile_se().unwrap()[at]);
    let reach = student_975(REPLICATES - 1) * error * (1.0 + f64::EPSILON);
    (gap.abs() <= reach, gap / error)
}

#[test]
fn intervals_cover_the_kalman_quantiles_under_uneven_weights() {
    // The jumps to 4.5 and to -2.5 leave an ESS of about 75 of 2048.
    let data = [0.3, -0.8, 4.5, 3.0, 2.0, -2.5];
    let exact = support::exact_autoregression(&data);
    let (mean, sd) = (exact.filtered().mean(), exact.filtered().sd());
    let filter = bootstrap(&support::autoregressions(1)).particles(2048);
    let filter = filter.replicates(REPLICATES).quantiles(&PROBABILITIES);
    let run = |seed| {
        filter
            .clone()
            .seed(seed)
            .run(&Engine::cpu(), &data)
            .unwrap()
    };
    let runs = Vec::from_iter((0..200).map(run));
    for (k, z) in NORMAL_QUANTILES.into_iter().enumerate() {
        let mut all = Vec::new();
        for step in 0..data.len() {
            let exact = mean[[step, 0]] + z * sd[[step, 0]];
            let of_step = runs
                .iter()
                .map(|run| judged(run.filtered(), [step, 0, k], exact));
            all.extend(of_step);
        }
        let share = all.iter().filter(|judged| judged.0).count() as f64 / all.len() as f64;
        let (_, spread) = support::mean_and_sd(all.iter().map(|judged| judged.1));
        assert!(share >= 0.9, "{share} of the intervals cover at {z}");
        assert!(spread > 0.7, "the errors are {spread} of those reported");
    }
}

#[test]
fn an_interval_reaches_across_a_jump_that_is_in_doubt_and_no_other() {
    // After y = 0.5 the coin is as likely to be 0 as it was before: 0.975 and a little, either way.
    for (chance_of_0, exact) in [(0.9752, 0.0), (0.9748, 1.0)] {
        let model = StateSpaceModel::build(|m| {
            let coin = m.state("coin", Bernoulli::new(1.0 - chance_of_0));
            m.observe("y", Normal::new(m.transition(coin, coin.previous()), 1.0));
        });
        let filter = bootstrap(&model.unwrap()).particles(512);
        let filter = filter.replicates(REPLICATES).quantiles(&PROBABILITIES);
        let (mut wrong, mut missed) = (0, 0);
        for seed in 0..200 {
            let run = filter
                .clone()
                .seed(seed)
                .run(&Engine::cpu(), &[0.5])
                .unwrap();
            wrong += usize::from(run.filtered().quantiles()[[0, 0, 2]] != exact);
            missed += usize::from(!judged(run.filtered(), [0, 0, 2], exact).0);
            assert_eq!(run.filtered().quantile_se().unwrap()[[0, 0, 1]], 0.0);
        }
        assert!(wrong > 50 && missed <= 20, "{wrong} {missed}");
    }
}

#[test]
fn errors_have_the_same_bits_on_every_backend_and_when_split() {
    let filter = bootstrap(&support::autoregressions(2))
        .particles(2500)
        .seed(1);
    let filter = filter.replicates(3).quantiles(&[0.0, 0.025, 0.5, 1.0]);
    support::assert_same_bits(|engine| {
        let errors = |engine: &Engine| {
            let run = filter
                .run(engine, &[[0.3, 1.0], [2.5, -1.0], [0.0, 4.0]])
                .unwrap();
            run.filtered().quantile_se().unwrap().to_owned()
        };
        let whole = errors(engine);
        assert!(whole.iter().all(|&error| error > 0.0 && error.is_finite()));
        for members in [2, 4] {
            let split = Engine::split(vec![engine.clone(); members]).unwrap();
            assert_eq!(errors(&split), whole);
        }
        whole
    });
    let lone = filter
        .replicates(1)
        .run(&Engine::cpu(), &[[0.3, 1.0]])
        .unwrap();
    assert!(lone.filtered().quantile_se().is_none());
}

#[test]
fn a_withheld_cell_leaves_the_rest_and_rows_rebuild_the_table() {
    let filter = bootstrap(&support::autoregressions(2))
        .particles(100)
        .seed(1);
    let filter = filter.replicates(2).quantiles(&[0.5]).covariance(true);
    let run = filter
        .run(&Engine::cpu(), &[[0.3, 1.0], [2.5, -1.0]])
        .unwrap();
    let mut rebuilt = Estimates::new(run.filtered().names().to_vec(), vec![0.5]);
    (0..2).for_each(|row| rebuilt.push(&run.filtered().row(row)));
    assert_eq!(&rebuilt, run.filtered());

    rebuilt.withhold(1, 0);
    let gaps = |row: Summary| {
        let tables = [
            row.mean,
            row.sd,
            row.mean_se,
            row.quantiles,
            row.quantile_se,
            row.covariance,
        ];
        String::from_iter(
            tables
                .concat()
                .iter()
                .map(|x| if x.is_nan() { '-' } else { 'x' }),
        )
    };
    assert_eq!(gaps(rebuilt.row(0)), "xxxxxxxxxxxxxx");
    assert_eq!(gaps(rebuilt.row(1)), "-x-x-x-x-x---x");
}
