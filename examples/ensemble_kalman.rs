//! The ensemble Kalman filter on Lorenz-96. With 40 members and an inflation of 1.06, the published RMSE of its
//! analysis is 0.22 (Sakov and Oke, 2008).

use smc::Estimates;
use smc::ndarray::{ArrayView2, Axis, s};
use smc::prelude::*;

/// Forty variables with a forcing of 8, moved by one Runge-Kutta step of 0.05 and all observed with unit
/// variance (Lorenz, 1996).
pub(crate) fn lorenz_96() -> smc::Result<StateSpaceModel> {
    const SIZE: usize = 40;
    const STEP: f64 = 0.05;
    let slope = |x: &[Real]| {
        let at = |k: usize| x[k % SIZE];
        Vec::from_iter((SIZE..2 * SIZE).map(|k| (at(k + 1) - at(k - 2)) * at(k - 1) - at(k) + 8.0))
    };
    StateSpaceModel::build(|m| {
        let start = |k| Normal::new(f64::from(k == 0), 0.001_f64.sqrt());
        let states = Vec::from_iter((0..SIZE).map(|k| m.state(&format!("x{k}"), start(k))));
        let x = Vec::from_iter(states.iter().map(|state| state.previous()));
        let slope_at =
            |time: f64, by: &[Real]| slope(&Vec::from_iter((0..SIZE).map(|k| x[k] + time * by[k])));
        let a = slope(&x);
        let b = slope_at(STEP / 2.0, &a);
        let c = slope_at(STEP / 2.0, &b);
        let d = slope_at(STEP, &c);
        for (k, state) in states.into_iter().enumerate() {
            let moved = m.transition(
                state,
                x[k] + STEP / 6.0 * (a[k] + 2.0 * (b[k] + c[k]) + d[k]),
            );
            m.observe(&format!("y{k}"), Normal::new(moved, 1.0));
        }
    })
}

pub(crate) fn published(model: &StateSpaceModel) -> ParticleFilter {
    let filter = ParticleFilter::new(model).method(FilterMethod::EnsembleKalman);
    filter.particles(40).inflation(1.06)
}

/// The analysis's root mean square error at each row, once the system has reached its attractor.
pub(crate) fn errors(analysis: &Estimates, truth: ArrayView2<f64>) -> Vec<f64> {
    let squares = (&analysis.mean() - &truth).pow2();
    let sums = squares.slice(s![400.., ..]).sum_axis(Axis(1));
    (sums / truth.ncols() as f64).sqrt().to_vec()
}

fn main() -> smc::Result<()> {
    let (model, engine) = (lorenz_96()?, Engine::auto());
    let truth = simulate(&model, &engine, 10_000, 1)?;
    let run = published(&model)
        .seed(2)
        .run(&engine, &truth.observations())?;
    let errors = errors(run.filtered(), truth.states());
    println!(
        "analysis RMSE {:.3}",
        errors.iter().sum::<f64>() / errors.len() as f64
    );
    Ok(())
}
