//! An epidemic among 16 age groups, which mix mostly with their neighbours. Time is in days. The data
//! were simulated at the defaults, and their log-likelihood is about -6519.
//!
//! ```sh
//! cargo run --release -p smckit-cli --example age_groups -- filter tests/data/age_cases.csv
//! ```

use smc::ndarray::{Array1, Array2};
use smc::prelude::*;

const GROUPS: usize = 16;

/// The model, with a column of reports for each group.
pub fn age_groups() -> smc::Result<StateSpaceModel> {
    let sizes = Array1::from_shape_fn(GROUPS, |a| 80_000.0 - 3000.0 * a as f64);
    // What one infectious person of group b adds to the contacts of a person of group a.
    let contacts = Array2::from_shape_fn((GROUPS, GROUPS), |(a, b)| {
        let gap = Real::from(a as f64 - b as f64);
        (0.25 + 3.0 * (-gap * gap / 2.0).exp()) / sizes[b]
    });
    StateSpaceModel::build(|m| {
        let positive = |name, value| m.parameter_in(name, value, Bounds::POSITIVE);
        let (beta, size) = (positive("beta", 0.04), positive("size", 10.0));
        let (sigma, gamma) = (positive("sigma", 0.33), positive("gamma", 0.25));
        let rho = m.parameter_in("rho", 0.3, Bounds::PROBABILITY);

        m.time_step(TimeStep::Every(1.0));
        let time = m.time_with_lead("step", 1.0);
        let seeds = Array1::from_elem(GROUPS, Real::from(5.0));
        let states = [
            m.state("S", sizes.mapv(|size| Real::from(size - 10.0))),
            m.state("E", seeds.clone()),
            m.state("I", seeds),
            m.accumulators("C", GROUPS),
        ];

        let [.., c] = m.euler_transition(time, 0.25, states, |step, [s, e, i, c]| {
            let leave = |n, rate| m.draw(EulerMultinomial::new(n, [rate], step.dt()))[0];
            let force = matrix_product(&contacts, &i) * beta;
            let infected = Array1::from_shape_fn(GROUPS, |a| leave(s[a], force[a]));
            let (onsets, recovered) = (e.mapv(|n| leave(n, sigma)), i.mapv(|n| leave(n, gamma)));
            [
                s - &infected,
                e + infected - &onsets,
                i + &onsets - recovered,
                c + onsets,
            ]
        });

        for (a, &onsets) in c.iter().enumerate() {
            m.observe(
                &format!("cases{a}"),
                NegativeBinomial::new(rho * onsets + 1e-6, size),
            );
        }
    })
}

fn main() -> std::process::ExitCode {
    smc_cli::run(age_groups())
}
