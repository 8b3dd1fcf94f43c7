//! The same seed gives the same bits, whatever the backend, threads, SIMD level or batch.

use std::panic::{AssertUnwindSafe, catch_unwind};

use smc::cl::{Manager, OpenCl};
use smc::ndarray::Array2;
use smc::prelude::*;
use smc::{FilterResult, SimdLevel};

use crate::child;
use crate::support::{self, PRECISIONS, bootstrap};

/// Everything that a filter reports, as bits.
pub fn bits(run: &FilterResult) -> Vec<Vec<u64>> {
    let last = &run.final_particles()[0];
    let log_likelihoods = run.log_likelihoods().into_dyn();
    let tables = [
        run.filtered().mean().into_dyn(),
        run.filtered().sd().into_dyn(),
        last.states.view().into_dyn(),
    ];
    let all = [
        log_likelihoods,
        run.ess().into_dyn(),
        last.weights.log_weights().into_dyn(),
    ];
    all.iter()
        .chain(&tables)
        .map(|array| array.iter().map(|x| x.to_bits()).collect())
        .collect()
}

fn rivals(precision: Precision) -> Vec<Engine> {
    let cpu = Cpu::new().with_precision(precision);
    let threads = [2, 7].map(|threads| cpu.clone().with_threads(threads).unwrap());
    let levels = SimdLevel::available()
        .into_iter()
        .map(|level| cpu.clone().with_simd(level).unwrap());
    let opencl = support::opencl().map(|opencl| opencl.with_precision(precision).into());
    threads
        .into_iter()
        .chain(levels)
        .map(Engine::from)
        .chain(opencl)
        .collect()
}

fn assert_same_everywhere(
    filter: &ParticleFilter,
    data: &Array2<f64>,
    precision: Precision,
    case: &str,
) {
    let filter = filter.clone().seed(7).final_particles(true);
    let one_thread = Cpu::new()
        .with_precision(precision)
        .with_threads(1)
        .unwrap();
    let expected = bits(&filter.run(&one_thread, data).unwrap());
    for engine in rivals(precision) {
        let run = filter.run(&engine, data).unwrap();
        assert!(run.backend().bit_identical);
        let differing = bits(&run)
            .iter()
            .zip(&expected)
            .position(|(found, expected)| found != expected);
        assert_eq!(
            differing,
            None,
            "{case} in {precision} on {}",
            run.backend().name
        );
    }
}

fn simulated(model: &StateSpaceModel, steps: usize) -> Array2<f64> {
    let mut data = simulate(model, &Engine::cpu(), steps, 3)
        .unwrap()
        .observations()
        .to_owned();
    data[[steps / 2, 0]] = f64::NAN;
    data
}

#[test]
fn filters_of_a_few_particles_have_the_same_bits() {
    let model = models::volatility().unwrap().ignoring_data();
    let data = simulated(&model, 12);
    for precision in PRECISIONS {
        for particles in [13, 29, 33] {
            let filter = bootstrap(&model).particles(particles);
            assert_same_everywhere(&filter, &data, precision, &format!("N = {particles}"));
        }
    }
}

fn check_model(name: &str) {
    let model = models::by_name(name).unwrap().ignoring_data();
    let data = simulated(&model, 12);
    let mut schemes = Resampling::ALL.to_vec();
    schemes.sort_by_key(|&scheme| scheme != Resampling::Systematic);
    let count = if name == "volatility" {
        schemes.len()
    } else {
        1
    };
    for precision in PRECISIONS {
        for &scheme in support::some_of(&schemes, count) {
            for (particles, threshold) in [(3001, 0.5), (2048, 1.0), (997, 0.7)] {
                let filter = bootstrap(&model)
                    .particles(particles)
                    .resampling(scheme)
                    .ess_threshold(threshold);
                assert_same_everywhere(
                    &filter,
                    &data,
                    precision,
                    &format!("{name}, {scheme}, N = {particles}"),
                );
            }
        }
    }
}

#[test]
fn costly_local_level() {
    check_model("local-level");
}

#[test]
fn costly_volatility() {
    check_model("volatility");
}

#[test]
fn costly_sir() {
    check_model("sir");
}

#[test]
fn costly_tracking() {
    check_model("tracking");
}

#[test]
fn costly_filters_of_several_blocks() {
    let model = models::volatility().unwrap().ignoring_data();
    let filter = bootstrap(&model)
        .particles((2 << 20) + 1500)
        .ess_threshold(1.0);
    for (precision, scheme) in PRECISIONS.repeat(2).into_iter().zip([
        Resampling::Systematic,
        Resampling::Residual,
        Resampling::Multinomial,
        Resampling::Stratified,
    ]) {
        assert_same_everywhere(
            &filter.clone().resampling(scheme),
            &simulated(&model, 3),
            precision,
            "three blocks",
        );
    }
}

/// A device with units to spare draws ahead for small filters, and a GPU chains the steps of larger ones.
#[test]
fn costly_long_runs_with_outliers_on_a_device_of_many_units() {
    let compare = || {
        for (name, particles, replicates, steps) in [
            ("volatility", 1000, 3, 900),
            ("volatility", 2500, 2, 300),
            ("volatility", 30_000, 1, 40),
            // In f32, its registers are not capped.
            ("tracking", 30_000, 1, 40),
        ] {
            let model = models::by_name(name).unwrap().ignoring_data();
            let mut data = simulated(&model, steps);
            // These outliers leave few parents, with many tiles between them.
            (1..10).for_each(|k| data[[4 * k, 0]] = 20.0 * k as f64);
            for (precision, threshold) in PRECISIONS.into_iter().zip([1.0, 0.6]) {
                let filter = bootstrap(&model)
                    .particles(particles)
                    .replicates(replicates);
                let case = format!("{name}, N = {particles}");
                assert_same_everywhere(&filter.ess_threshold(threshold), &data, precision, &case);
            }
        }
    };
    // A child may not see the named device: some loaders cut `OCL_ICD_FILENAMES` short as they read it.
    match std::env::var_os("SMC_TEST_DEVICE") {
        Some(_) => compare(),
        None => child::in_child(&[("POCL_MAX_PTHREAD_COUNT", "32")], compare),
    }
}

/// A run takes over the memory of dropped buffers, and its kernels differ in how much padding they read.
#[test]
fn costly_what_a_dropped_buffer_held_changes_nothing() {
    let Some(shared) = support::opencl() else {
        return;
    };
    let manager = Manager::with_cache(shared.manager().device(), None).unwrap();
    let model = models::tracking().unwrap().ignoring_data();
    let data = simulated(&model, 6);
    for particles in [3001_usize, 2500] {
        let dirty = Vec::from_iter([1, 2, 8].repeat(6).into_iter().map(|words| {
            let entries = vec![u32::MAX; words * particles.next_multiple_of(16)];
            manager.buffer_from(&entries).unwrap()
        }));
        drop(dirty);
        let filter = bootstrap(&model).particles(particles).seed(7);
        let filter = filter.resampling(Resampling::Residual).ess_threshold(1.0);
        let filter = filter.final_particles(true);
        let on_device = filter.run(&OpenCl::from(manager.clone()), &data).unwrap();
        let on_cpu = filter.run(&Cpu::new(), &data).unwrap();
        assert!(bits(&on_device) == bits(&on_cpu), "N = {particles}");
    }
}

#[test]
fn costly_batches_and_tiny_filters() {
    let model = models::volatility().unwrap().ignoring_data();
    for precision in PRECISIONS {
        for scheme in [
            Resampling::Systematic,
            Resampling::Stratified,
            Resampling::Residual,
        ] {
            for particles in [1, 2, 9, 512, 1023, 1024, 1025] {
                let filter = bootstrap(&model)
                    .particles(particles)
                    .replicates(3)
                    .resampling(scheme);
                assert_same_everywhere(
                    &filter.ess_threshold(0.9),
                    &simulated(&model, 9),
                    precision,
                    &format!("{scheme}, N = {particles}"),
                );
            }
        }
    }
}

#[test]
fn a_replicate_is_the_same_in_any_batch_with_or_without_moments() {
    let model = models::volatility().unwrap().ignoring_data();
    let data = simulated(&model, 20);
    for engine in support::engines() {
        for particles in [300, 2500] {
            let filter = bootstrap(&model).particles(particles).seed(5);
            let few = filter.clone().replicates(2).run(&engine, &data).unwrap();
            let many = filter
                .replicates(9)
                .moments(false)
                .run(&engine, &data)
                .unwrap();
            assert_eq!(
                few.log_likelihoods().to_vec(),
                many.log_likelihoods().to_vec()[..2]
            );
            assert_ne!(few.log_likelihoods()[0], few.log_likelihoods()[1]);
        }
    }
}

#[test]
fn stepping_gives_the_bits_of_one_call() {
    let model = models::volatility().unwrap().ignoring_data();
    let data = simulated(&model, 10);
    for engine in support::engines() {
        for particles in [300, 2500] {
            let filter = bootstrap(&model)
                .particles(particles)
                .ess_threshold(1.0)
                .seed(5)
                .final_particles(true);
            let mut run = filter.start(&engine, &data).unwrap();
            run.initialize().unwrap();
            run.iterate(2).unwrap();
            run.initialize().unwrap();
            [1, 5, 0, 3]
                .into_iter()
                .for_each(|steps| run.iterate(steps).unwrap());
            assert!(run.iterate(1).is_err());
            assert_eq!(
                bits(&run.finish().unwrap()),
                bits(&filter.run(&engine, &data).unwrap())
            );
        }
    }
}

#[test]
fn costly_simulations_are_the_same_on_every_backend() {
    for (name, precision) in ["sir", "tracking"].into_iter().zip(PRECISIONS) {
        let model = models::by_name(name).unwrap().ignoring_data();
        let paths: Vec<_> = rivals(precision)
            .iter()
            .map(|engine| simulate(&model, engine, 30, 2).unwrap())
            .collect();
        assert!(paths.iter().all(|path| *path == paths[0]));
    }
}

/// The tests of every algorithm rely on `assert_same_bits`, so it must be able to fail.
#[test]
fn one_changed_bit_on_the_device_fails_the_comparison() {
    if support::opencl().is_none() {
        return;
    }
    let model = models::volatility().unwrap().ignoring_data();
    let data = simulated(&model, 4);
    let filter = bootstrap(&model).particles(997).seed(7);
    let filter = filter.final_particles(true);
    let passes = |precision: Precision, change: fn(&mut Array2<f64>, Precision)| {
        let run = |engine: &Engine| {
            let run = filter.run(engine, &data).unwrap();
            let mut states = run.final_particles()[0].states.clone();
            states[[300, 0]] = 0.0;
            if engine.precision() == precision && !run.backend().name.starts_with("cpu") {
                change(&mut states, precision);
            }
            states
        };
        catch_unwind(AssertUnwindSafe(|| support::assert_same_bits(run))).is_ok()
    };
    let last_bit = |states: &mut Array2<f64>, precision| {
        let x = &mut states[[500, 0]];
        *x = match precision {
            Precision::F32 => f32::from_bits((*x as f32).to_bits() ^ 1).into(),
            _ => f64::from_bits(x.to_bits() ^ 1),
        };
    };
    for precision in PRECISIONS {
        assert!(passes(precision, |_, _| ()));
        assert!(!passes(precision, last_bit), "{precision}");
        assert!(
            !passes(precision, |states, _| states[[300, 0]] = -0.0),
            "{precision}"
        );
    }
}

#[test]
fn a_comparison_that_lacks_a_required_device_fails() {
    for precision in PRECISIONS {
        let compare = |is_required| support::compare_bits(precision, None, is_required, |_| 1.0);
        assert_eq!(compare(false), Ok(()));
        assert!(compare(true).unwrap_err().contains("nothing was compared"));
    }
}
