//! A costly step is spread by particle and its cheap operations are fused, and neither changes a bit.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use smc::SimdLevel;
use smc::prelude::*;

use crate::same_bits::bits;
use crate::support::{self, PRECISIONS, bootstrap};

/// Counts of all sizes, gamma noise, normals in a loop, and more draws outside one than a device posts.
fn epidemic() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let (sigma, power) = (m.parameter("sigma", 0.4), m.parameter("power", 1.0));
        let x = m.state(
            "x",
            [
                m.draw(LogNormal::new(4.0, 3.0)).min(1e5).round(),
                0.0.into(),
            ],
        );
        let noise = |k: usize| match k % 3 {
            0 => m.draw(Uniform::new(-1.0, 1.0)),
            _ => m.draw(Normal::new(0.0, 1.0)),
        };
        let drift = (0..35).map(noise).sum::<Real>() / 10.0;
        let next = m.repeat(5.0, x.previous(), |_, [n, level]| {
            let rate = (level + drift).exp().powf(power) * m.draw(GammaNoise::new(sigma, 0.2));
            let [left, died] = m.draw(EulerMultinomial::new(n, [rate, 0.02.into()], 1.0));
            let level = m.draw(Normal::new(0.8 * level, 0.3));
            [n - left - died + m.draw(Poisson::new(left + 0.5)), level]
        });
        let [n, level] = m.transition(x, next);
        m.observe("y", Normal::new(n.ln_1p() + level, 1.5));
    });
    model.unwrap()
}

#[test]
fn costly_threads_devices_and_shards_give_the_bits_of_one_thread() {
    let model = epidemic();
    // The outlier leaves a single parent.
    let data = [4.0, 5.0, 3.0, f64::NAN, 300.0, 6.0, 5.0];
    let cases = [
        (Precision::F32, Resampling::Systematic, 3001, 1, 0.8),
        (Precision::F64, Resampling::Stratified, 700, 3, 1.0),
        (Precision::F32, Resampling::Residual, 1500, 2, 0.8),
        (Precision::F64, Resampling::Multinomial, 300, 1, 0.8),
        (Precision::F64, Resampling::Stratified, 4100, 1, 1.0),
    ];
    for (case, (precision, scheme, particles, replicates, threshold)) in
        cases.into_iter().enumerate()
    {
        let filter = bootstrap(&model)
            .particles(particles)
            .replicates(replicates);
        let filter = filter
            .resampling(scheme)
            .ess_threshold(threshold)
            .seed(3)
            .final_particles(true);
        let run = |engine: Engine| {
            bits(
                &filter
                    .run(&engine.with_precision(precision), &data)
                    .unwrap(),
            )
        };
        let threads = |count| Engine::from(Cpu::new().with_threads(count).unwrap());
        let expected = run(threads(1));
        let levels = SimdLevel::available().into_iter();
        let mut rivals =
            Vec::from_iter(levels.map(|level| Cpu::new().with_simd(level).unwrap().into()));
        rivals.extend([
            threads(7),
            threads(16),
            Engine::split([threads(5), threads(3)]).unwrap(),
        ]);
        if let Some(device) = support::opencl()
            .map(Engine::from)
            .filter(|_| case < 2 || support::is_thorough())
        {
            rivals.push(device.clone());
            if case == 0 || support::is_thorough() {
                rivals.push(Engine::split([device.clone(), threads(2), device]).unwrap());
            }
        }
        for engine in rivals {
            assert!(run(engine.clone()) == expected, "case {case} on {engine:?}");
        }
    }
}

/// Cheap operations on one another's results, from numbers that include the special ones.
fn random_operations(m: &ModelBuilder, rng: &mut StdRng) -> Vec<Real> {
    let zero = m.parameter("zero", 0.0);
    let special = [
        zero,
        -zero,
        1.0 / zero,
        -1.0 / zero,
        zero / (zero * 2.0),
        zero + 1.0,
        zero - 2.5,
    ];
    let varying = |_| {
        m.draw(Categorical::new([1.0, 1.0, 0.1, 0.1, 0.1, 2.0, 2.0]))
            .choose(special)
    };
    let mut values = [special.to_vec(), Vec::from_iter((0..5).map(varying))].concat();
    for _ in 0..120 {
        let [a, b, c] = [(); 3].map(|()| match rng.random_bool(0.35) {
            true => values[values.len() - 1],
            false => values[rng.random_range(0..values.len().min(20))],
        });
        values.push(match rng.random_range(0..17) {
            0 => a + b,
            1 => a - b,
            2 => a / b,
            3 => a * b + c,
            4 => a * b - c,
            5 => c - a * b,
            6 => a.mul_add(b, c),
            7 => a.min(b),
            8 => a.max(b),
            9 => -a.abs(),
            10 => a.lt(b).select(c, a),
            11 => (a.le(b) & b.ne(c)).select(a + c, b),
            12 => (a.is_nan() | !b.is_finite()).select(c, b),
            13 => a.eq(b).into(),
            14 => Exponential::new(a + zero).log_density(b),
            15 => a * b,
            _ => a.is_finite().select(a, 0.5),
        });
    }
    // States must be finite, and these keep the special numbers apart, the zeros' signs included.
    let shown = |&x: &Real| x.is_nan().select(7.25, x.clamp(-1e9, 1e9));
    values[12..].iter().step_by(3).map(shown).collect()
}

#[test]
fn fused_operations_give_the_bits_of_plain_ones() {
    let mut rng = StdRng::seed_from_u64(1);
    for case in 0..40 {
        let model = StateSpaceModel::build(|m| {
            let x = m.state("x", random_operations(m, &mut rng));
            m.transition(x, x.previous());
            m.observe("y", Normal::new(0.0, 1.0));
        });
        let filter = bootstrap(&model.unwrap())
            .particles(300)
            .seed(case)
            .moments(false);
        let filter = filter.final_particles(true);
        for precision in PRECISIONS {
            let run = |level| {
                let cpu = Cpu::new()
                    .with_precision(precision)
                    .with_simd(level)
                    .unwrap();
                bits(&filter.run(&cpu, &[0.0]).unwrap())
            };
            let plain = run(SimdLevel::Baseline);
            for level in SimdLevel::available() {
                assert!(run(level) == plain, "case {case} at {level} in {precision}");
            }
        }
    }
}
