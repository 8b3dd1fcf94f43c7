//! Faults of each kind are planted, and `Check` must find them.

#[allow(dead_code)]
#[path = "../../examples/tracking_kernels.rs"]
mod example;

use smc::prelude::*;
use smc::{Check, Comparison, Result};

use crate::faulty::Fault;
use crate::support::{self, assert_refused, bootstrap, opencl};

fn check_tracking(candidate: &impl Backend) -> Comparison {
    let model = models::tracking().unwrap().ignoring_data();
    let data = simulate(&model, &Cpu::new(), 10, 1).unwrap();
    let filter = bootstrap(&model).particles(2000).seed(1);
    Check::new()
        .filter(&filter, &Cpu::new(), candidate, &data.observations())
        .unwrap()
}

fn check_nile(check: Check, candidate: &impl Backend, seed: u64) -> Result<Comparison> {
    let filter = bootstrap(&models::local_level().unwrap().ignoring_data())
        .particles(1000)
        .seed(seed);
    check.filter(&filter, &Cpu::new(), candidate, &support::nile()[..10])
}

#[test]
fn sound_backends_are_identical() {
    for engine in support::engines_at(Precision::F64) {
        assert!(matches!(
            check_tracking(&engine),
            Comparison::Identical { steps: 10, .. }
        ));
    }
}

#[test]
fn one_wrong_bit_is_found_with_its_step_particle_and_component() {
    let comparison = check_tracking(&Fault::OneBit);
    assert!(!comparison.agrees());
    assert!(
        comparison
            .to_string()
            .starts_with("different: first at step 6, particle 1234, where `vx`"),
        "{comparison}"
    );
}

#[test]
fn a_fault_that_stepping_would_hide_is_found() {
    let Comparison::Different(first) = check_tracking(&Fault::Scheduling) else {
        panic!()
    };
    assert_eq!(
        (first.step, first.particle, first.component.as_str()),
        (1, None, "ESS")
    );
}

#[test]
fn an_inexact_backend_fails_only_if_it_is_biased() {
    let sound = check_nile(Check::new(), &Fault::Inexact(1.0 + 1e-7), 1).unwrap();
    assert!(
        sound.agrees() && sound.to_string().contains("false-alarm rate of 0.001"),
        "{sound}"
    );
    let biased = check_nile(Check::new(), &Fault::Inexact(1.03), 1).unwrap();
    assert!(
        !biased.agrees() && matches!(biased, Comparison::Statistical(_)),
        "{biased}"
    );
}

#[test]
fn false_alarms_come_at_the_stated_rate() {
    const TRIALS: u64 = 300;
    const RATE: f64 = 0.2;
    let check = Check::new().replicates(16).error_rate(RATE);
    let alarms = (0..TRIALS).filter(|trial| {
        !check_nile(check, &Fault::Inexact(1.0), 100 * trial)
            .unwrap()
            .agrees()
    });
    let error = (RATE * (1.0 - RATE) / TRIALS as f64).sqrt();
    support::assert_within_error(alarms.count() as f64 / TRIALS as f64, error, RATE);
}

#[test]
fn bad_settings_are_refused() {
    assert_refused(
        check_nile(Check::new().replicates(2), &Cpu::new(), 1),
        &["replicates"],
    );
    assert_refused(
        check_nile(Check::new().error_rate(0.0), &Cpu::new(), 1),
        &["error rate"],
    );
    let unrun = vec![smc::History::default(); 16];
    assert_refused(Check::new().histories(&unrun, &unrun), &["no iterations"]);
}

#[test]
fn costly_the_example_kernels_agree_with_the_model_until_a_constant_is_changed() {
    let Some(opencl) = opencl() else { return };
    let source = include_str!("../../examples/tracking.cl");
    let sound = example::compare(&opencl, source).unwrap();
    assert!(sound.agrees(), "{sound}");
    let mistyped = source.replace("OBSERVATION_DF 10", "OBSERVATION_DF 5");
    assert!(!example::compare(&opencl, &mistyped).unwrap().agrees());
}

#[test]
fn costly_fast_maths_agrees_in_distribution_and_still_finds_faults() {
    let Some(opencl) = opencl() else { return };
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(
            x,
            Normal::new(0.9 * x.previous() + 0.1, (5.0 - m.step()).ln()),
        );
        m.observe("y", Normal::new(0.0, (x / 2.0).exp()));
        m.observe("near", Uniform::new(x - 100.0, x + 100.0));
    });
    let filter = bootstrap(&model.unwrap()).particles(1000).seed(1);
    for options in [
        "mad,no-signed-zeros,finite",
        "unsafe",
        "fast-relaxed,native",
    ] {
        let fast = opencl
            .clone()
            .with_precision(Precision::F32)
            .with_math(options.parse().unwrap());
        let comparison = Check::new()
            .filter(&filter, &Cpu::new(), &fast, &[[0.7, 0.0]; 3])
            .unwrap();
        assert!(
            comparison.agrees() && matches!(comparison, Comparison::Statistical(_)),
            "{comparison}"
        );
        assert_refused(
            filter.run(&fast, &[[0.7, 0.0], [0.7, 1e4]]),
            &["weight zero at step 2"],
        );
        assert_refused(
            filter.run(&fast, &[[0.7, 0.0]; 7]),
            &["step 5, particle 0", "sd"],
        );
    }
}
