//! Random numbers and maths. Each step repeats one operation so often that little else counts.

mod engines;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use engines::engines;
use smc::prelude::*;

const STEPS: usize = 8;
const REPEATS: usize = 32;

/// Times a model whose new state is the mean of some terms, each made from its own multiple of the old.
fn time(
    criterion: &mut Criterion,
    group: &str,
    name: &str,
    term: impl Fn(&ModelBuilder, Real) -> Real,
) {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Uniform::new(0.0, 1.0));
        let argument = |k| x.previous().abs().mul_add(0.01 * k as f64, 0.5);
        let sum: Real = (1..=REPEATS).map(|k| term(m, argument(k))).sum();
        m.observe(
            "y",
            Normal::new(m.transition(x, sum / REPEATS as f64), 100.0),
        );
    })
    .unwrap();
    let mut group = criterion.benchmark_group(group);
    for (backend, engine, particles) in engines() {
        let filter = ParticleFilter::new(&model)
            .method(FilterMethod::Bootstrap)
            .particles(particles)
            .seed(1);
        let filter = filter.ess_threshold(0.0).moments(false);
        let time = |_| filter.run(&engine, &[0.0; STEPS + 1]).unwrap().elapsed();
        group.throughput(Throughput::Elements((particles * STEPS * REPEATS) as u64));
        group.bench_function(BenchmarkId::new(name, &backend), |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(time).sum());
        });
    }
}

fn random_numbers(criterion: &mut Criterion) {
    time(criterion, "draw", "uniform", |m, _| {
        m.draw(Uniform::new(0.0, 1.0))
    });
    time(criterion, "draw", "normal", |m, _| {
        m.draw(Normal::new(0.0, 1.0))
    });
    time(criterion, "draw", "gamma", |m, _| {
        m.draw(Gamma::new(2.5, 1.0))
    });
    time(criterion, "draw", "poisson", |m, _| {
        m.draw(Poisson::new(30.0))
    });
    time(criterion, "draw", "binomial", |m, _| {
        m.draw(Binomial::new(100.0, 0.3))
    });
}

fn maths(criterion: &mut Criterion) {
    time(criterion, "maths", "nothing", |_, x| x);
    time(criterion, "maths", "exp", |_, x| (-x).exp());
    time(criterion, "maths", "ln", |_, x| x.ln());
    time(criterion, "maths", "sin", |_, x| x.sin());
    time(criterion, "maths", "powf", |_, x| x.powf(0.7));
    time(criterion, "maths", "ln_gamma", |_, x| x.ln_gamma());
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = random_numbers, maths
}
criterion_main!(benches);
