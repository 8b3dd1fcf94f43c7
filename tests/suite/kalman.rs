//! The Kalman filter and smoother against published values and identities.

use approx::assert_abs_diff_eq;
use smc::Kalman;

use crate::support::{self, assert_refused};

#[test]
fn nile_matches_statsmodels() {
    // A step counted from 1, then the filtered mean and sd, then the smoothed ones.
    let full = [
        (1, [1118.2151, 121.9607, 1111.2199, 63.3716]),
        (28, [1133.1261, 63.4993, 999.5851, 48.2365]),
    ];
    let gaps = [
        (30, [1026.1394, 136.8327, 903.4200, 98.5647]),
        (100, [798.3151, 63.4995, 798.3151, 63.4995]),
    ];
    for (data, log_likelihood, rows) in [
        (support::nile(), -640.380541, full),
        (support::nile_with_gaps(), -388.421940, gaps),
    ] {
        let exact = support::exact_level(&data);
        assert_abs_diff_eq!(exact.log_likelihood(), log_likelihood, epsilon = 5e-7);
        for (step, expected) in rows {
            let tables =
                [exact.filtered(), exact.smoothed()].map(|table| [table.mean(), table.sd()]);
            let found = Vec::from_iter(
                tables
                    .as_flattened()
                    .iter()
                    .map(|table| table[[step - 1, 0]]),
            );
            assert_abs_diff_eq!(found[..], expected[..], epsilon = 5e-5);
        }
        assert_eq!(
            exact.predicted().mean()[[5, 0]],
            exact.filtered().mean()[[4, 0]]
        );
    }
}

#[test]
fn a_lagged_copy_with_singular_noise_is_filtered_to_the_smoothed_value() {
    let data = [0.5, -0.3, f64::NAN, 0.8];
    let kalman = Kalman::new(&[0.0, 0.0], &[[1.0, 0.0], [0.0, 0.0]])
        .transition(&[[0.9, 0.0], [1.0, 0.0]], &[[1.0, 0.0], [0.0, 0.0]]);
    let wide = kalman
        .observation(&[[1.0, 0.0]], &[[1.0]])
        .run(&data)
        .unwrap();
    let plain = support::exact_autoregression(&data);
    assert_abs_diff_eq!(
        wide.log_likelihood(),
        plain.log_likelihood(),
        epsilon = 1e-14
    );
    assert_abs_diff_eq!(
        wide.filtered().mean()[[3, 1]],
        plain.smoothed().mean()[[2, 0]],
        epsilon = 1e-14
    );
    assert_abs_diff_eq!(
        wide.smoothed().sd()[[1, 1]],
        plain.smoothed().sd()[[0, 0]],
        epsilon = 1e-14
    );
}

#[test]
fn bad_matrices_and_data_are_named() {
    let kalman = Kalman::new(&[0.0, 0.0], &[[1.0, 0.0], [0.0, 1.0]]);
    let seen = kalman.clone().observation(&[[1.0, 0.0]], &[[1.0]]);
    assert_eq!(seen.run(&[0.0; 0]).unwrap().smoothed().steps(), 0);
    assert_refused(kalman.run(&[1.0]), &["observation matrix", "(1, 2)"]);
    assert_refused(seen.run(&[1.0, f64::INFINITY]), &["row 2", "not finite"]);
    assert_refused(
        seen.clone().drift(&[f64::NAN, 0.0]).run(&[1.0]),
        &["drift", "not finite"],
    );
    let indefinite = seen.transition(&[[1.0, 0.0], [0.0, 1.0]], &[[1e-12, 2.0], [2.0, 1e12]]);
    assert_refused(
        indefinite.run(&[1.0]),
        &["transition noise", "semi-definite"],
    );
    assert_refused(
        kalman.observation(&[[0.0, 0.0]], &[[0.0]]).run(&[1.0]),
        &["step 1", "no variance"],
    );
}

#[test]
fn a_very_wide_start_gives_the_least_squares_line() {
    // Without noise in the state, level and slope at the first step are a regression's coefficients.
    let data = [1.0, 3.0, 2.0, 5.0, 4.0];
    for width in [1e9, 1e12, 1e15] {
        let kalman = Kalman::new(&[0.0, 0.0], &[[width, 0.0], [0.0, width]])
            .transition(&[[1.0, 1.0], [0.0, 1.0]], &[[0.0; 2]; 2])
            .observation(&[[1.0, 0.0]], &[[1.0]]);
        let exact = kalman.run(&data).unwrap();
        let (mean, sd) = (exact.smoothed().mean(), exact.smoothed().sd());
        let found = [
            mean[[0, 0]],
            mean[[0, 1]],
            sd[[0, 0]].powi(2),
            sd[[0, 1]].powi(2),
        ];
        assert_abs_diff_eq!(found[..], [1.4, 0.8, 0.6, 0.1][..], epsilon = 1e-8);
    }
}
