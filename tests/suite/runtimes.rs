//! Our kernels under Oclgrind's checks, and on a device without f64 or exact arithmetic.

use std::path::Path;

use smc::cl::{Device, InitializeCL, Manager, OpenCl, StateCL};
use smc::prelude::*;
use smc::{Check, Comparison, Initialize};

use crate::child;
use crate::hand_written::{built, tagged, tempered, try_build};
use crate::support::{self, assert_log_likelihood, assert_refused, bootstrap};

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt.so";

fn open(selector: &str) -> Option<OpenCl> {
    let device = Device::select(selector).map_err(|error| support::skip(&error.to_string()));
    Some(Manager::with_cache(&device.ok()?, None).unwrap().into())
}

/// Runs `body` under Oclgrind, and hands `inspect` what it complained of.
fn under_oclgrind(
    settings: &[(&str, &str)],
    body: impl FnOnce(OpenCl),
    inspect: impl FnOnce(&str),
) {
    if !Path::new(OCLGRIND).exists() {
        return support::skip("there is no Oclgrind");
    }
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let variables = [
        ("OPENCL_DYLIB_PATH", OCLGRIND),
        ("OCLGRIND_LOG", log.to_str().unwrap()),
        ("OCLGRIND_DATA_RACES", "1"),
        ("OCLGRIND_UNIFORM_WRITES", "1"),
        ("OCLGRIND_MAX_ERRORS", "5"),
        ("OCLGRIND_NUM_THREADS", "1"),
    ];
    child::in_child(&[&variables, settings].concat(), || {
        body(open("oclgrind").unwrap())
    });
    if !child::is_child() {
        inspect(&std::fs::read_to_string(log).unwrap());
    }
}

fn assert_clean(log: &str) {
    assert!(log.is_empty(), "{log}");
}

#[test]
fn oclgrind_reports_a_planted_race_and_overrun() {
    let source = "__kernel void bad(SMC_PARAMETERS) {
        SMC_PARTICLE(p);
        ((__global fp_type *)smc_states)[0] = p->index;
        if (p->index == 0) SMC_STATE(p, 1) = 0;
    }";
    let body = |opencl| {
        let mut state = StateCL::new(&opencl, 2, 1).unwrap();
        try_build(&mut state, source, "").unwrap();
        InitializeCL::new("bad").initialize(&mut state).unwrap();
    };
    under_oclgrind(&[], body, |log| {
        assert!(
            log.contains("data race") && log.contains("Invalid write"),
            "{log}"
        )
    });
}

#[test]
fn costly_oclgrind_finds_nothing_in_the_filters_kernels() {
    let model = models::tracking().unwrap().ignoring_data();
    let data = simulate(&model, &Cpu::new(), 3, 1).unwrap();
    let body = |opencl: OpenCl| {
        let schemes = [
            Resampling::Systematic,
            Resampling::Stratified,
            Resampling::Multinomial,
            Resampling::ResidualStratified,
        ];
        for (scheme, precision) in schemes.into_iter().zip(support::PRECISIONS.repeat(2)) {
            let opencl = opencl.clone().with_precision(precision);
            for particles in [77, 1100] {
                let filter = bootstrap(&model).particles(particles).replicates(2);
                filter
                    .resampling(scheme)
                    .seed(1)
                    .run(&opencl, &data.observations())
                    .unwrap();
            }
        }
        // So many tiles feed the first that its children search for their parents.
        let mut weights = vec![1.0; 10_000];
        weights[9999] = 1e5;
        let parents = Resampling::Systematic
            .ancestors(&opencl, &weights, 1)
            .unwrap();
        assert!(parents.is_sorted() && parents[0] < 20 && parents[1000] == 9999);
    };
    under_oclgrind(&[], body, assert_clean);
}

#[test]
fn costly_oclgrind_finds_nothing_where_compute_units_are_to_spare() {
    let body = |opencl: OpenCl| {
        let filter = bootstrap(&support::autoregressions(1))
            .ess_threshold(1.0)
            .seed(1);
        let opencl = opencl.with_precision(Precision::F32);
        // Oclgrind passes for a GPU, so it chains these steps.
        for (particles, replicates) in [(1100, 2), (10_000, 1)] {
            let chained = filter.clone().particles(particles).replicates(replicates);
            let data = [0.5, 30.0, 0.5, 0.5];
            let cpu = Cpu::new().with_precision(Precision::F32);
            let (found, expected) = (
                chained.run(&opencl, &data).unwrap(),
                chained.run(&cpu, &data).unwrap(),
            );
            assert_eq!(found.log_likelihoods(), expected.log_likelihoods());
            assert_eq!(found.filtered(), expected.filtered());
        }
        filter
            .clone()
            .particles(77)
            .run(&opencl, &[0.5; 35])
            .unwrap();
        let residual = filter.particles(1024).resampling(Resampling::Residual);
        residual.run(&opencl, &[9.0, 0.5]).unwrap();
    };
    under_oclgrind(&[("OCLGRIND_COMPUTE_UNITS", "8")], body, assert_clean);
}

#[test]
#[ignore = "slow: `scripts/test.sh --thorough` runs it"]
fn oclgrind_finds_nothing_in_smoothers_quantiles_and_forks() {
    let (model, data) = (
        support::autoregressions(2),
        [[0.5, 1.0], [-0.3, 2.0], [1.2, 0.0], [0.8, 0.0]],
    );
    let body = |opencl: OpenCl| {
        let (opencl, filter) = (
            opencl.with_precision(Precision::F32),
            bootstrap(&model).seed(1),
        );
        for particles in [77, 1030] {
            let filter = filter
                .clone()
                .particles(particles)
                .replicates(2)
                .ess_threshold(1.0);
            for method in [SmootherMethod::Backward, SmootherMethod::FixedLag(2)] {
                Smoother::new(&filter)
                    .method(method)
                    .run(&opencl, &data)
                    .unwrap();
            }
            filter
                .quantiles(&[0.5])
                .covariance(true)
                .forecast(1)
                .run(&opencl, &data[..1])
                .unwrap();
        }
    };
    under_oclgrind(&[], body, assert_clean);
}

#[test]
fn costly_oclgrind_finds_nothing_in_the_parts_of_a_filter() {
    let body = |opencl: OpenCl| {
        let parts = Engine::split(vec![Engine::from(opencl); 2]).unwrap();
        let filter = bootstrap(&support::autoregressions(1))
            .particles(2050)
            .seed(1);
        let filter = filter.ess_threshold(1.0).quantiles(&[0.5]).forecast(1);
        (filter.run(&parts.with_precision(Precision::F32), &[0.5, 40.0, 0.1])).unwrap();
    };
    under_oclgrind(&[], body, assert_clean);
}

#[test]
fn oclgrind_finds_nothing_in_a_filter_of_two_blocks() {
    let body = |opencl: OpenCl| {
        let filter = bootstrap(&support::autoregressions(1)).particles((1 << 20) + 5);
        filter
            .seed(1)
            .run(&opencl.with_precision(Precision::F32), &[0.5])
            .unwrap();
    };
    // This runs only the first and last work-groups.
    under_oclgrind(&[("OCLGRIND_QUICK", "1")], body, assert_clean);
}

#[test]
#[ignore = "slow: `scripts/test.sh --thorough` runs it"]
fn oclgrind_finds_nothing_in_a_samplers_kernels() {
    let model = BayesModel::build(|m| {
        _ = m.observe(
            "y",
            Cauchy::new(m.unknown("x", Normal::new(0.0, 1.0)), 20.0),
        )
    });
    let sampler = SmcSampler::new(&model.unwrap())
        .chain_length(2)
        .sweeps(1)
        .seed(1);
    let body = |opencl: OpenCl| {
        let opencl = opencl.with_precision(Precision::F32);
        for (particles, mcmc) in [(1030, McmcMove::RandomWalk), (77, McmcMove::Mala)] {
            sampler
                .clone()
                .particles(particles)
                .mcmc(mcmc)
                .run(&opencl, &[0.5; 33])
                .unwrap();
        }
    };
    under_oclgrind(&[], body, assert_clean);
}

#[test]
fn costly_oclgrind_finds_nothing_in_batches_and_particle_gibbs() {
    let (model, series) = (
        models::local_level().unwrap().ignoring_data(),
        [[1100.0, 1000.0]; 65],
    );
    let body = |opencl: OpenCl| {
        let opencl = opencl.with_precision(Precision::F32);
        let filter = bootstrap(&model).particles(5).seed(1);
        filter
            .batched(&opencl)
            .run(&Batch::of_series(&series))
            .unwrap();
        let fitter = Fitter::new(&model).method(FitMethod::Gibbs).seed(1);
        fitter
            .chains(2)
            .warmup(0)
            .iterations(1)
            .run(&opencl, &series[0])
            .unwrap();
    };
    under_oclgrind(&[], body, assert_clean);
}

#[test]
fn costly_oclgrind_finds_nothing_around_hand_written_kernels() {
    let body = |opencl| {
        tempered(built(&opencl, 2, 37, tagged()), 2);
        tempered(built(&opencl, 1, 1030, 1), 1);
    };
    under_oclgrind(&[], body, assert_clean);
}

#[test]
fn auto_begins_batches_and_stepped_runs_again_where_the_gpu_cannot_build() {
    let body = |_| {
        let cpu = Cpu::new().with_threads(1).unwrap();
        let (auto, data) = (Engine::auto_with(cpu.clone()), support::nile());
        let filter = bootstrap(&models::local_level().unwrap().ignoring_data()).seed(1);
        let filter = filter.particles(250_000);
        let series = [&data[..]].map(<[f64]>::to_vec);
        let batch = Batch::of_series(&series);
        let found = filter.batched(&auto).run(&batch).unwrap();
        let expected = filter.batched(&cpu).run(&batch).unwrap();
        assert_eq!(found.log_likelihoods(), expected.log_likelihoods());
        assert_eq!(expected.backend().fallback_reason, None);
        for backend in [
            found.backend(),
            filter.start(&auto, &data).unwrap().backend(),
            filter.online(&auto).unwrap().result().backend(),
        ] {
            assert!(backend.name.starts_with("cpu"));
            assert!(
                backend
                    .fallback_reason
                    .as_ref()
                    .unwrap()
                    .contains("clBuildProgram")
            );
        }
    };
    under_oclgrind(
        &[("OCLGRIND_BUILD_OPTIONS", "-Dtiles=1")],
        body,
        assert_clean,
    );
}

#[test]
fn a_gpu_refuses_a_step_that_no_launch_could_finish_in_time() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let inner = |x| m.repeat(20_000.0, x, |_, x: Real| x.sin());
        let x = m.transition(
            x,
            Normal::new(m.repeat(20_000.0, x.previous(), |_, x| inner(x)), 1.0),
        );
        m.observe("y", Normal::new(x, 1.0));
    });
    let filter = bootstrap(&model.unwrap());
    let body = |opencl| assert_refused(filter.run(&opencl, &[0.0; 2]), &["display driver"]);
    under_oclgrind(&[], body, assert_clean);
}

#[test]
fn costly_rusticl_refuses_f64_and_filters_in_f32() {
    child::in_child(&[("RUSTICL_ENABLE", "llvmpipe")], || {
        let Some(opencl) = open("rusticl") else {
            return;
        };
        let (model, data) = (
            models::local_level().unwrap().ignoring_data(),
            support::nile(),
        );
        let filter = bootstrap(&model).seed(1);
        assert_refused(filter.run(&opencl, &data), &["double precision", "f32"]);

        let opencl = opencl.with_precision(Precision::F32);
        for particles in support::some_of([1000, 1500], 1) {
            let run = filter
                .clone()
                .particles(particles)
                .replicates(20)
                .run(&opencl, &data)
                .unwrap();
            assert!(!run.backend().bit_identical);
            // The sd of 1000 particles, as in `known_answers`.
            assert_log_likelihood(&run, 0.272, -640.380541);
        }
        let comparison = Check::new()
            .filter(&filter.particles(1000), &Cpu::new(), &opencl, &data[..10])
            .unwrap();
        assert!(
            comparison.agrees() && matches!(comparison, Comparison::Statistical(_)),
            "{comparison}"
        );
    });
}
