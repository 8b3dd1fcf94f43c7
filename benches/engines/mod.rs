//! The CPU, and the best GPU if there is one, in both precisions.

use smc::cl::Device;
use smc::prelude::*;

/// Each with its name and a number of particles that keeps it busy.
pub fn engines() -> Vec<(String, Engine, usize)> {
    let mut engines = Vec::new();
    for precision in [Precision::F64, Precision::F32] {
        engines.push((
            format!("cpu-{precision}"),
            Engine::cpu().with_precision(precision),
            1 << 16,
        ));
        if let Some(gpu) = Device::best_gpu(precision) {
            let engine = Engine::opencl(&gpu).unwrap().with_precision(precision);
            engines.push((format!("gpu-{precision}"), engine, 1 << 22));
        }
    }
    engines
}
