//! A filter's peak memory, from the system's own count. It needs a process to itself.
#![cfg(target_os = "linux")]

use smc::prelude::*;

fn peak_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("VmHWM"))
        .unwrap();
    1024 * line
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<usize>()
        .unwrap()
}

#[test]
fn memory_is_a_few_numbers_a_particle_whatever_the_length() {
    const PARTICLES: usize = 1 << 22;
    let model = models::tracking().unwrap().ignoring_data();
    let engine = Engine::cpu().with_precision(Precision::F32);
    let data = simulate(&model, &engine, 40, 1).unwrap();
    let filter = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(PARTICLES)
        .ess_threshold(1.0);
    let before = peak_bytes();
    filter.run(&engine, &data.observations()).unwrap();
    let numbers = (peak_bytes() - before) as f64 / (PARTICLES * size_of::<f32>()) as f64;
    let components = model.state_names().len() as f64;
    assert!(
        (components..=2.0 * components + 4.0).contains(&numbers),
        "{numbers}"
    );
}
