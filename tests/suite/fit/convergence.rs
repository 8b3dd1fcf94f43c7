//! R-hat and the effective sizes, against ArviZ.

use approx::assert_relative_eq;
use smc::Convergence;
use smc::ndarray::{Array2, array};

/// Autoregressions driven by one Lehmer generator. Later chains are shifted and scaled, and a
/// positive `grain` makes ties.
fn chains(count: usize, length: usize, [rho, shift, scale, grain]: [f64; 4]) -> Array2<f64> {
    let (mut state, mut x) = (1u64, 0.0);
    Array2::from_shape_fn((count, length), |(chain, step)| {
        state = state * 48271 % 2147483647;
        x = if step == 0 { 0.0 } else { rho * x } + (state as f64 / 2147483647.0 - 0.5);
        let value = x * (1.0 + scale * chain as f64) + shift * chain as f64;
        if grain > 0.0 {
            (value / grain).floor()
        } else {
            value
        }
    })
}

/// The expected values are ArviZ 0.23.4's `rhat`, and `ess` by the methods `bulk` and `tail`.
#[test]
fn the_diagnostics_are_those_of_arviz() {
    let cases = [
        (
            4,
            1000,
            [0.9, 0.0, 0.0, 0.0],
            [1.0327226471052504, 213.63287411675378, 439.63780568446714],
        ),
        (
            4,
            501,
            [0.5, 0.2, 0.0, 0.0],
            [1.235794048923766, 12.998935472274628, 77.06018633030081],
        ),
        (
            3,
            200,
            [0.0, 0.0, 1.0, 0.0],
            [1.2086760170431987, 533.0335759784398, 37.53697160987723],
        ),
        (
            2,
            400,
            [-0.7, 0.0, 0.0, 0.0],
            [0.9980300259649271, 2322.471989593555, 610.5964879236393],
        ),
        (
            4,
            300,
            [0.95, 0.0, 0.0, 0.5],
            [1.1148808346457895, 35.20040720402226, 124.77543652136907],
        ),
        (
            2,
            9,
            [0.99, 3.0, 0.0, 0.0],
            [2.5378681464246333, 19.265919722494797, 19.265919722494797],
        ),
    ];
    for (count, length, shape, expected) in cases {
        let found = Convergence::of(chains(count, length, shape).view());
        for (found, expected) in [found.r_hat, found.ess_bulk, found.ess_tail]
            .into_iter()
            .zip(expected)
        {
            assert_relative_eq!(found, expected, max_relative = 1e-9);
        }
    }
}

#[test]
fn chains_that_show_nothing_never_look_mixed() {
    for draws in [
        Array2::ones((4, 100)),
        array![[1.0, 2.0, 3.0]],
        array![[1.0, 2.0, 3.0, f64::NAN]],
        Array2::zeros((0, 9)),
    ] {
        let found = Convergence::of(draws.view());
        assert_eq!((found.r_hat, found.ess_bulk), (f64::INFINITY, 1.0));
    }
}
