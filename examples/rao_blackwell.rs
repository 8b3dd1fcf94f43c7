//! A Rao-Blackwellised filter. A level drifts slowly and sometimes jumps. Given the jumps the model
//! is linear and Gaussian, so each particle draws only those, and carries a Kalman filter.

use smc::prelude::*;

/// For a calm step, and for a jump.
pub const CHANCES: [f64; 2] = [0.9, 0.1];
/// How far the level moves in each.
pub const STEP_SDS: [f64; 2] = [0.1, 3.0];

/// The model as it is stated, with the level as its state.
pub fn plain() -> smc::Result<StateSpaceModel> {
    StateSpaceModel::build(|m| {
        m.transition_first();
        let level = m.state("level", Normal::new(0.0, 1.0));
        let sd = m.draw(Categorical::new(CHANCES)).choose(STEP_SDS);
        let level = m.transition(level, Normal::new(level.previous(), sd));
        m.observe("y", Normal::new(level, 1.0));
    })
}

/// The same, with the level's mean and variance given the jumps as its state.
pub fn marginalised() -> smc::Result<StateSpaceModel> {
    StateSpaceModel::build(|m| {
        m.transition_first();
        let (mean, variance) = (m.state("level", 0.0), m.state("variance", 1.0));
        let sd = m.draw(Categorical::new(CHANCES)).choose(STEP_SDS);
        let predicted = variance.previous() + sd * sd;
        let y = m.observe("y", Normal::new(mean.previous(), (predicted + 1.0).sqrt()));

        let gain = predicted / (predicted + 1.0);
        let updated = mean.previous() + gain * (y - mean.previous());
        m.transition(mean, y.is_nan().select(mean.previous(), updated));
        m.transition(variance, y.is_nan().select(predicted, gain));
    })
}

fn main() -> smc::Result<()> {
    let engine = Engine::auto();
    let simulation = simulate(&plain()?, &engine, 200, 1)?;
    for (name, model) in [("plain", plain()?), ("Rao-Blackwellised", marginalised()?)] {
        let filter = ParticleFilter::new(&model).particles(1000).replicates(100);
        let run = filter.seed(1).run(&engine, &simulation.observations())?;
        let (estimate, sd) = (run.log_likelihood(), run.log_likelihoods().std(1.0));
        println!("{name}: log-likelihood {estimate:.3}, with sd {sd:.3} for one filter");
    }
    Ok(())
}
