//! Faults of each kind are planted, and `Check` must find them.

#[allow(dead_code)]
#[path = "../../examples/tracking_kernels.rs"]
mod example;

use std::ops::Range;

use smc::prelude::*;
use smc::{BackendInfo, Check, Comparison, Result};
use smc_core::backend::{
    Bins, Column, Inputs, Pass, Population, Report, Request, Store, StoreShape,
};
use smc_core::random::Key;

use crate::support::{self, assert_refused, opencl};

#[derive(Clone, Copy)]
enum Fault {
    /// The last bit of particle 1234's third component, at step 5.
    OneBit,
    /// The ESS, in the first step of a run of several.
    Scheduling,
    /// The backend admits to being inexact, and its first parameter is too large by this factor.
    Inexact(f64),
}

impl Backend for Fault {
    fn precision(&self) -> Precision {
        Precision::F64
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        let sound = Cpu::new().allocate(request)?;
        let is_exact = !matches!(self, Self::Inexact(_));
        let info = BackendInfo::new("faulty".to_owned(), Precision::F64, is_exact);
        Ok(Box::new(Faulty {
            sound,
            fault: *self,
            info,
        }))
    }
}

struct Faulty {
    sound: Box<dyn Population>,
    fault: Fault,
    info: BackendInfo,
}

impl Population for Faulty {
    fn info(&self) -> &BackendInfo {
        &self.info
    }

    fn backend(&self) -> Box<dyn Backend> {
        Box::new(self.fault)
    }

    fn new_store(&self, shape: StoreShape) -> Result<Store> {
        self.sound.new_store(shape)
    }

    fn histogram(&mut self, column: Column, bins: Bins) -> Result<Vec<u64>> {
        self.sound.histogram(column, bins)
    }

    fn restart(&mut self, keys: &[Key]) -> Result<()> {
        self.sound.restart(keys)
    }

    fn compile(&mut self, passes: &[Pass]) -> Result<()> {
        self.sound.compile(passes)
    }

    fn run(&mut self, passes: &[Pass], steps: Range<u32>, inputs: &Inputs) -> Result<()> {
        let mut parameters = inputs.parameters.to_owned();
        if let Fault::Inexact(factor) = self.fault {
            parameters[[0, 0]] *= factor;
        }
        let inputs = Inputs {
            parameters: parameters.view(),
            series: inputs.series.view(),
            store: inputs.store,
        };
        self.sound.run(passes, steps.clone(), &inputs)?;
        if let (Fault::OneBit, 6) = (self.fault, steps.end) {
            let mut column = self.sound.read(Column::State(2), 0, 0..2000)?;
            column[1234] = column[1234].next_up();
            self.sound.write(Column::State(2), 0, 0, &column)?;
        }
        Ok(())
    }

    fn reports(&mut self) -> Result<Vec<Report>> {
        let mut reports = self.sound.reports()?;
        if let (Fault::Scheduling, [first, _, ..]) = (self.fault, &mut reports[..]) {
            first.records[0].ess += 0.5;
        }
        Ok(reports)
    }

    fn reserve_scratch(&mut self, count: usize) -> Result<()> {
        self.sound.reserve_scratch(count)
    }

    fn read(&mut self, column: Column, filter: usize, range: Range<usize>) -> Result<Vec<f64>> {
        self.sound.read(column, filter, range)
    }

    fn write(&mut self, column: Column, filter: usize, first: usize, values: &[f64]) -> Result<()> {
        self.sound.write(column, filter, first, values)
    }
}

fn check_tracking(candidate: &impl Backend) -> Comparison {
    let model = models::tracking().unwrap();
    let data = simulate(&model, &Cpu::new(), 10, 1).unwrap();
    let filter = ParticleFilter::new(&model).particles(2000).seed(1);
    Check::new()
        .filter(&filter, &Cpu::new(), candidate, &data.observations())
        .unwrap()
}

fn check_nile(check: Check, candidate: &impl Backend, seed: u64) -> Result<Comparison> {
    let filter = ParticleFilter::new(&models::local_level().unwrap())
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
fn the_example_kernels_agree_with_the_model_until_a_constant_is_changed() {
    let Some(opencl) = opencl() else { return };
    let source = include_str!("../../examples/tracking.cl");
    let sound = example::compare(&opencl, source).unwrap();
    assert!(sound.agrees(), "{sound}");
    let mistyped = source.replace("OBSERVATION_DF 10", "OBSERVATION_DF 5");
    assert!(!example::compare(&opencl, &mistyped).unwrap().agrees());
}

#[test]
fn fast_maths_agrees_in_distribution_and_still_finds_faults() {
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
    let filter = ParticleFilter::new(&model.unwrap()).particles(1000).seed(1);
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
