//! Whole steps of the filter, and resampling alone, on the CPU and on the best GPU if there is one.

mod engines;

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use engines::engines;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use smc::prelude::*;

const STEPS: usize = 14;

fn steps(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("step");
    for (backend, engine, particles) in engines() {
        group.throughput(Throughput::Elements((particles * STEPS) as u64));
        for &name in models::NAMES {
            let model = models::by_name(name).unwrap().ignoring_data();
            let simulation = simulate(&model, &Engine::cpu(), STEPS, 1).unwrap();
            let filter = ParticleFilter::new(&model)
                .method(FilterMethod::Bootstrap)
                .particles(particles)
                .seed(1);
            let filter = filter.ess_threshold(1.0).moments(false);
            let time = |_| {
                filter
                    .run(&engine, &simulation.observations())
                    .unwrap()
                    .elapsed()
            };
            group.bench_function(BenchmarkId::new(name, &backend), |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(time).sum());
            });
        }
    }
}

/// This includes taking logarithms on the host, and the transfers both ways.
fn resampling(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("resample");
    for (backend, engine, particles) in engines() {
        let draws = StdRng::seed_from_u64(1).sample_iter(rand_distr::Exp1);
        let weights: Vec<f64> = draws.take(particles).collect();
        group.throughput(Throughput::Elements(particles as u64));
        for scheme in Resampling::ALL {
            group.bench_function(BenchmarkId::new(scheme.to_string(), &backend), |bencher| {
                bencher.iter(|| scheme.ancestors(&engine, black_box(&weights), 1).unwrap());
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20);
    targets = steps, resampling
}
criterion_main!(benches);
