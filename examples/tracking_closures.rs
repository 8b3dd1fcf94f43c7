//! The tracking filter on the sampler layer: a Rust struct moved by closures and `rand_distr`.

use rand::RngExt;
use rand_distr::StandardNormal;
use smc::prelude::*;
use statrs::distribution::{Continuous, StudentsT};

const STEPS: usize = 100;
const DT: f64 = 0.1;
const POSITION_VARIANCE: f64 = 0.02;
const VELOCITY_VARIANCE: f64 = 0.001;

#[derive(Clone, Default)]
struct Target {
    position: [f64; 2],
    velocity: [f64; 2],
}

fn normal(rng: &mut ParticleRng, sd: f64) -> f64 {
    sd * rng.sample::<f64, _>(StandardNormal)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = models::tracking()?.ignoring_data();
    let simulation = simulate(&model, &Engine::cpu(), STEPS, 1)?;
    let seen = simulation.observations();
    let noise = StudentsT::new(0.0, 0.1, 10.0)?;
    let log_likelihood = |step: usize, target: &Target| -> f64 {
        let errors = (0..2).map(|axis| seen[[step, axis]] - target.position[axis]);
        errors.map(|error| noise.ln_pdf(error)).sum()
    };

    let targets = StateVec::new(&Cpu::new(), 100_000, Target::default())?;
    let start = |target: &mut Target, rng: &mut ParticleRng| {
        target.position = [(); 2].map(|()| normal(rng, 2.0));
        target.velocity = [(); 2].map(|()| normal(rng, 1.0));
        log_likelihood(0, target)
    };
    let mut sampler = SequentialSampler::new(targets, start).seed(1);
    sampler.add_move(|step: usize, target: &mut Target, rng: &mut ParticleRng| {
        for (position, velocity) in target.position.iter_mut().zip(&mut target.velocity) {
            *position += DT * *velocity + normal(rng, POSITION_VARIANCE.sqrt());
            *velocity += normal(rng, VELOCITY_VARIANCE.sqrt());
        }
        log_likelihood(step, target)
    });
    sampler.add_monitor(
        ["px", "py"],
        When::AfterMoves,
        |_: usize, target: &Target, values: &mut [f64]| values.copy_from_slice(&target.position),
    );
    sampler.initialize()?;
    sampler.iterate(STEPS - 1)?;
    println!("{}", sampler.history());

    let run = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(100_000)
        .seed(1)
        .run(&Engine::cpu(), &seen)?;
    println!(
        "the model version gives log Z = {:.4}",
        run.log_likelihood()
    );
    Ok(())
}
