//! Several backends in one process give the bits of one.

pub mod cases;

use smc::cl::{Device, Manager, OpenCl};
use smc::prelude::*;

use crate::child;
use crate::support::{self, PRECISIONS, assert_refused, bootstrap};
use cases::{Digests, assert_equal};

fn copies(engine: &Engine, count: usize) -> Engine {
    Engine::split(vec![engine.clone(); count]).unwrap()
}

#[test]
fn costly_any_number_of_members_gives_the_bits_of_one() {
    for precision in PRECISIONS {
        let one = Engine::cpu().with_precision(precision);
        for case in cases::ALL {
            let expected = case(&one);
            for members in [1, 2, 3, 5] {
                assert_equal(
                    case(&copies(&one, members)),
                    &expected,
                    (precision, members),
                );
            }
        }
    }
}

/// The device holds the first part and the last, with the CPU between them. Only a thorough run takes
/// more than the `first` cases.
fn assert_same_beside_a_cpu(precision: Precision, cases: &[fn(&Engine) -> Digests], first: usize) {
    let Some(device) = support::opencl().map(Engine::from) else {
        return;
    };
    let mixed = Engine::split([device.clone(), Engine::cpu(), device]).unwrap();
    for case in support::some_of(cases, first) {
        let [found, expected] =
            [mixed.clone(), Engine::cpu()].map(|engine| case(&engine.with_precision(precision)));
        assert_equal(found, &expected, precision);
    }
}

#[test]
fn costly_a_device_shares_filters_with_the_cpu() {
    let cases = [
        cases::large_filters,
        cases::failures,
        cases::ancestors,
        cases::filters,
    ];
    assert_same_beside_a_cpu(Precision::F32, &cases, 2);
}

#[test]
#[ignore = "slow: `scripts/test.sh --thorough` runs it"]
fn a_device_shares_stores_with_the_cpu() {
    assert_same_beside_a_cpu(Precision::F64, &[cases::summaries, cases::smoothers], 2);
}

#[test]
fn costly_a_device_shares_batches_with_the_cpu() {
    assert_same_beside_a_cpu(Precision::F64, &[cases::batches, cases::fits], 1);
}

#[test]
#[ignore = "slow: `scripts/test.sh --thorough` runs it"]
fn a_device_shares_costly_models_with_the_cpu() {
    assert_same_beside_a_cpu(
        Precision::F32,
        &[cases::samplers, cases::wide_states_and_loops],
        2,
    );
}

#[test]
fn costly_two_pocl_devices_give_the_bits_of_one() {
    child::in_child(&[("POCL_DEVICES", "pthread pthread")], || {
        let is_pocl = |device: &Device| device.platform_name().contains("Portable");
        let devices = Vec::from_iter(Device::all().into_iter().flatten().filter(is_pocl));
        if devices.is_empty() {
            return support::skip("there is no PoCL");
        }
        assert_eq!(devices.len(), 2);
        let open = |device| OpenCl::from(Manager::with_cache(device, None).unwrap()).into();
        let both = Engine::split(devices.iter().map(open)).unwrap();
        assert_equal(
            cases::filters(&both),
            &cases::filters(&Engine::cpu()),
            "two devices",
        );
    });
}

#[test]
fn a_split_filter_finds_the_exact_likelihood() {
    let (data, engine) = (support::nile(), copies(&Engine::cpu(), 3));
    let exact = support::exact_level(&data).log_likelihood();
    let filter = bootstrap(&models::local_level().unwrap().ignoring_data()).particles(5001);
    let run = |seed| filter.clone().seed(seed).run(&engine, &data).unwrap();
    support::assert_unbiased(
        (0..support::RUNS).map(|seed| (run(seed).log_likelihood() - exact).exp()),
        1.0,
    );
    assert!(run(0).backend().name.ends_with(") × 3") && run(0).backend().bit_identical);
}

#[test]
fn what_cannot_be_split_is_refused() {
    assert_refused(Engine::split([]), &["there are none"]);
    let unlike = [Engine::cpu(), Engine::cpu().with_precision(Precision::F32)];
    assert_refused(Engine::split(unlike), &["precisions differ"]);
    let filter = bootstrap(&models::tracking().unwrap().ignoring_data());
    let huge = filter.particles(1 << 30).replicates(1000);
    assert_refused(
        huge.run(&copies(&Engine::cpu(), 2), &[[0.0; 2]]),
        &["host memory"],
    );
}
