//! Runs that are stopped and resumed, against the same runs undisturbed.

mod fixtures;
mod ranks;
mod refusals;
mod runs;

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use smc::prelude::*;
use smc::{Error, Warning};
use tempfile::TempDir;

use crate::support::{PRECISIONS, bootstrap, nile, opencl};
use runs::Run;

/// A path in a folder that lasts as long as the first value.
fn fresh_path() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.smc");
    (folder, path)
}

/// One that stops the run at its first chance.
fn stopping(path: &Path) -> Checkpoint {
    Checkpoint::new(path).stop_flag(Arc::new(true.into()))
}

/// Stops a run at every chance, and resumes it on the next engine in turn.
#[track_caller]
fn assert_resumes(run: &Run, engines: &[Engine]) {
    let ((_folder, path), expected) = (fresh_path(), run.on(&engines[0], None).unwrap());
    let mut stops = 0;
    let found = loop {
        match run.on(&engines[stops % engines.len()], Some(stopping(&path))) {
            Err(Error::Interrupted { .. }) => stops += 1,
            other => break other.unwrap(),
        }
    };
    assert!(stops >= 2, "{expected}");
    assert_eq!(found, expected);
    // A finished run has no step left at which it could stop.
    assert_eq!(
        run.on(&engines[0], Some(stopping(&path))).unwrap(),
        expected
    );
}

#[test]
fn every_kind_of_run_resumes_from_every_step() {
    for precision in PRECISIONS {
        for (_, run) in runs::each_kind() {
            assert_resumes(&run, &[Engine::cpu().with_precision(precision)]);
        }
    }
}

#[test]
fn costly_smoothers_resume_from_every_segment_on_any_backend() {
    let split = Engine::split(vec![Engine::cpu(); 2]).unwrap();
    for (name, run) in runs::smoothers() {
        let mut engines = vec![Engine::cpu(), split.clone()];
        engines.extend(
            opencl()
                .filter(|_| ["backward", "fixed-lag"].contains(&name))
                .map(Engine::from),
        );
        assert_resumes(&run, &engines);
    }
}

#[test]
fn runs_that_choose_for_themselves_resume_from_every_step() {
    let build = |observe: fn(&ModelBuilder, Real) -> Real| {
        let model = StateSpaceModel::build(|m| {
            let x = m.state("x", Normal::new(0.0, 1.0));
            observe(m, m.transition(x, Normal::new(x.previous(), 0.5)));
        });
        ParticleFilter::new(&model.unwrap())
            .most_particles(2048)
            .replicates(4)
            .partial(true)
            .seed(1)
    };
    // Kalman; Rao-Blackwellised; twisted, and checked by a bootstrap filter that has to grow.
    for filter in [
        build(|m, x| m.observe("y", Normal::new(x, 1.0))),
        build(|m, x| m.observe("y", Normal::new(x, m.draw(Gamma::new(9.0, 9.0))))),
        build(|m, x| m.observe("y", StudentT::new(x, 0.1, 5.0))),
    ] {
        let (data, smoother) = (
            vec![0.5, 1.5, 1.0],
            Smoother::new(&filter).paths(3).keep_paths(true),
        );
        let table = smc::Series::as_rows(&data).to_owned();
        assert_resumes(&Run::Filter(filter.forecast(1), data), &[Engine::cpu()]);
        assert_resumes(&Run::Smoother(smoother, table), &[Engine::cpu()]);
    }
}

#[test]
fn default_settings_resume_a_run_of_one_named_filter() {
    let ((_folder, path), engine, data) = (fresh_path(), Engine::cpu(), runs::data());
    let (named, model) = (
        runs::filter(),
        models::local_level().unwrap().ignoring_data(),
    );
    assert!(
        named
            .clone()
            .checkpoint(stopping(&path))
            .run(&engine, &data)
            .is_err()
    );
    let resumed = ParticleFilter::new(&model)
        .checkpoint(Checkpoint::new(&path))
        .run(&engine, &data);
    assert_eq!(
        resumed.unwrap().filtered(),
        named.run(&engine, &data).unwrap().filtered()
    );
}

#[test]
fn runs_with_more_to_remember_resume_from_every_step() {
    for run in runs::hard_cases() {
        assert_resumes(&run, &[Engine::cpu()]);
    }
}

#[test]
fn smc2_resumes_after_it_has_begun_again_with_larger_filters() {
    const NULL_POPULATION: u8 = 0xf6;
    let fitter = runs::fitter(FitMethod::Smc2)
        .parameter_particles(200)
        .particles(2);
    let (run, (_folder, path)) = (Run::Fit(fitter, runs::data()), fresh_path());
    let mut has_begun_again = false;
    while let Err(Error::Interrupted { .. }) = run.on(&Engine::cpu(), Some(stopping(&path))) {
        has_begun_again |= fs::read(&path).unwrap().iter().nth_back(32) == Some(&NULL_POPULATION);
    }
    assert!(has_begun_again);
    assert_resumes(&run, &[Engine::cpu()]);
}

#[test]
fn costly_a_run_passes_back_and_forth_between_the_cpu_and_opencl() {
    let Some(opencl) = opencl() else { return };
    let engines = [Engine::cpu(), opencl.into()];
    let mut kinds = runs::each_kind();
    kinds.sort_by_key(|(name, _)| ["twisted", "sampler"].contains(name));
    for (_, run) in crate::support::some_of(kinds, 5) {
        assert_resumes(&run, &engines);
    }
}

#[test]
fn a_run_passes_between_one_backend_and_several() {
    let engines = [1, 3, 2].map(|members| Engine::split(vec![Engine::cpu(); members]).unwrap());
    let by_particle = [
        Run::Filter(runs::filter().particles(5000), runs::data()),
        Run::Sampler(runs::sampler().particles(9999), runs::data()),
    ];
    let kinds = runs::each_kind().into_iter().map(|(_, run)| run);
    for run in kinds.chain(by_particle).chain(runs::mortal()) {
        assert_resumes(&run, &engines);
        let (_folder, path) = fresh_path();
        let saving = run.on(
            &engines[1],
            Some(Checkpoint::new(path).every(Duration::ZERO)),
        );
        assert_eq!(saving.unwrap(), run.on(&Engine::cpu(), None).unwrap());
    }
}

#[test]
fn a_population_of_several_chunks_resumes() {
    let filter = runs::filter().particles((1 << 20) + 1500);
    let engine = Engine::cpu().with_precision(Precision::F32);
    assert_resumes(&Run::Filter(filter, nile()[..4].to_vec()), &[engine]);
}

#[test]
fn saving_changes_no_bit() {
    for (name, run) in runs::each_kind() {
        for interval in [Duration::ZERO, Checkpoint::DEFAULT_INTERVAL] {
            let (folder, path) = fresh_path();
            let saving = run.on(&Engine::cpu(), Some(Checkpoint::new(path).every(interval)));
            assert_eq!(
                saving.unwrap(),
                run.on(&Engine::cpu(), None).unwrap(),
                "{name}"
            );
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        }
    }
}

#[test]
fn a_run_without_a_seed_takes_the_saved_one() {
    let ((_folder, path), engine, data) = (fresh_path(), Engine::cpu(), nile());
    let filter = bootstrap(&models::local_level().unwrap().ignoring_data()).particles(100);
    let run = |checkpoint| filter.clone().checkpoint(checkpoint).run(&engine, &data);
    run(stopping(&path)).unwrap_err();
    let [resumed, again] = [(); 2].map(|()| run(Checkpoint::new(&path)).unwrap());
    let undisturbed = filter.seed(resumed.seed()).run(&engine, &data).unwrap();
    assert_eq!(resumed.filtered(), undisturbed.filtered());
    assert_eq!(again.seed(), resumed.seed());
}

#[test]
fn a_fit_whose_callback_breaks_is_saved_with_its_time() {
    const PAUSE: Duration = Duration::from_millis(200);
    let ((_folder, path), engine, data) = (fresh_path(), Engine::cpu(), runs::data());
    let is_first = AtomicBool::new(true);
    let fitter = runs::fitter(FitMethod::Gibbs).update(move |_, _, _| {
        if is_first.swap(false, Ordering::Relaxed) {
            std::thread::sleep(PAUSE);
        }
    });
    let saving = fitter.clone().checkpoint(Checkpoint::new(path));
    let part = saving.run_with(&engine, &data, |progress| match progress.done {
        14 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    let is_stopped = |warning: &Warning| matches!(warning, Warning::Stopped { done: 14, .. });
    assert!(part.unwrap().warnings().iter().any(is_stopped));
    let mut steps = Vec::new();
    let whole = saving.run_with(&engine, &data, |progress| {
        steps.push(progress.done);
        ControlFlow::Continue(())
    });
    let whole = whole.unwrap();
    assert!(whole.elapsed() >= PAUSE);
    assert_eq!(steps, [15, 16]);
    assert_eq!(whole.draws(), fitter.run(&engine, &data).unwrap().draws());
}

#[test]
fn an_inexact_stretch_is_remembered() {
    let Some(opencl) = opencl() else { return };
    let inexact = Engine::from(opencl).with_math("mad".parse().unwrap());
    let (_folder, path) = fresh_path();
    let run = |engine, checkpoint| {
        runs::filter()
            .checkpoint(checkpoint)
            .run(engine, &runs::data())
    };
    let cpu = Engine::cpu();
    run(&inexact, stopping(&path)).unwrap_err();
    run(&cpu, stopping(&path)).unwrap_err();
    assert!(
        !run(&cpu, Checkpoint::new(&path))
            .unwrap()
            .backend()
            .bit_identical
    );
}
