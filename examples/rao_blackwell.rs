//! A level drifts slowly and sometimes jumps. Given the jumps the model is linear and Gaussian, so by
//! default each particle draws only those, and carries a Kalman filter for the level.

use smc::prelude::*;

/// For a calm step, and for a jump.
pub const CHANCES: [f64; 2] = [0.9, 0.1];
/// How far the level moves in each.
pub const STEP_SDS: [f64; 2] = [0.1, 3.0];

/// The model as it is stated, with the level as its state.
pub fn model() -> smc::Result<StateSpaceModel> {
    StateSpaceModel::build(|m| {
        m.transition_first();
        let level = m.state("level", Normal::new(0.0, 1.0));
        let sd = m.draw(Categorical::new(CHANCES)).choose(STEP_SDS);
        let level = m.transition(level, Normal::new(level.previous(), sd));
        m.observe("y", Normal::new(level, 1.0));
    })
}

fn main() -> smc::Result<()> {
    let (engine, model) = (Engine::auto(), model()?);
    let simulation = simulate(&model, &engine, 200, 1)?;
    let filter = ParticleFilter::new(&model)
        .particles(1000)
        .replicates(100)
        .moments(false)
        .seed(1);
    for filter in [filter.clone().method(FilterMethod::Bootstrap), filter] {
        let run = filter.run(&engine, &simulation.observations())?;
        let (estimate, sd) = (run.log_likelihood(), run.log_likelihoods().std(1.0));
        println!(
            "{}: log-likelihood {estimate:.3}, with sd {sd:.3} for one filter",
            run.method()
        );
    }
    Ok(())
}
