//! The tracking filter with the hand-written kernels of `tracking.cl`, checked against the model.

use smc::cl::{Device, Fixed, InitializeCL, MonitorEvalCL, MoveCL, OpenCl, StateCL};
use smc::prelude::*;
use smc::{BootstrapMoves, Check, Comparison, Result};

const STEPS: usize = 30;
const FILTERS: usize = 32;
const PARTICLES: usize = 20_000;

/// Runs a batch of filters each way, and tests whether they come from one distribution.
pub fn compare(opencl: &OpenCl, source: &str) -> Result<Comparison> {
    let model = models::tracking()?.ignoring_data();
    let simulation = simulate(&model, &Engine::cpu(), STEPS, 1)?;
    let seen = simulation.observations();

    let mut state = StateCL::batch(opencl, FILTERS, PARTICLES, Fixed::<4>)?;
    #[allow(unsafe_code)]
    // SAFETY: the kernels use four components, and two observations for each iteration.
    unsafe {
        state.build(source, "")?;
    }
    let observations = opencl.fp_buffer(&Vec::from_iter(seen.iter().copied()))?;
    let start = InitializeCL::new("start").arguments((&observations,));
    let mut by_hand = SequentialSampler::new(state, start).seed(1);
    by_hand.add_move(MoveCL::new("advance").arguments((&observations,)));
    let components = MonitorEvalCL::new("every_component");
    by_hand.add_monitor(model.state_names(), When::AfterMoves, components);
    by_hand.initialize()?;
    by_hand.iterate(STEPS - 1)?;

    let parts = BootstrapMoves::new(&model, &seen)?;
    let states = StateMatrix::batch(&Cpu::new(), FILTERS, PARTICLES, 4)?;
    let mut modelled = SequentialSampler::new(states, parts.clone()).seed(2);
    modelled.add_move(parts.clone());
    modelled.add_monitor(model.state_names(), When::AfterMoves, parts);
    modelled.initialize()?;
    modelled.iterate(STEPS - 1)?;

    println!("{}", by_hand.history());
    Check::new().histories(modelled.histories(), by_hand.histories())
}

fn main() -> Result<()> {
    let opencl = OpenCl::new(&Device::best(Precision::F64)?)?;
    let comparison = compare(&opencl, include_str!("tracking.cl"))?;
    println!(
        "on {}, against the model:\n{comparison}",
        opencl.info().name
    );
    Ok(())
}
