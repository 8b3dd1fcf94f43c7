//! What `Backend` offers the algorithms, against exact answers and for the same bits everywhere.

mod drawing;
mod statistics;

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use smc::prelude::*;

use crate::support::{self, PRECISIONS};

/// Asserts that the device, and mixtures of members, give what one CPU thread gives.
#[track_caller]
fn assert_same_everywhere<T: PartialEq + Debug>(run: impl Fn(&Engine) -> T) {
    let mut engines = vec![
        Engine::cpu(),
        Engine::split(vec![Engine::cpu(); 3]).unwrap(),
    ];
    if let Some(device) = support::opencl().map(Engine::from) {
        engines.push(Engine::split([device.clone(), Engine::cpu(), device.clone()]).unwrap());
        engines.push(device);
    }
    for precision in PRECISIONS {
        let one_thread = Cpu::new().with_precision(precision).with_threads(1);
        let expected = run(&one_thread.unwrap().into());
        for engine in &engines {
            let found = run(&engine.clone().with_precision(precision));
            assert!(found == expected, "{engine:?} differs in {precision}");
        }
    }
}

fn for_all<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let outcome = TestRunner::new_with_rng(config, rng).run(&strategy, |value| {
        check(value);
        Ok(())
    });
    assert!(outcome.is_ok(), "a case failed");
}
