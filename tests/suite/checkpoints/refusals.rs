//! Files and calls that a checkpoint refuses, without changing the file.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};
use smc::prelude::*;
use smc::{Check, Draws, Requirement, Support, Warning};

use super::runs::{Run, data, filter, fitter, sampler};
use super::{fresh_path, stopping};
use crate::support::{assert_refused, backward, bootstrap};

fn level(filter: ParticleFilter) -> Run {
    Run::Filter(filter, data())
}

fn save(run: &Run, path: &Path) -> Vec<u8> {
    assert_refused(
        run.on(&Engine::cpu(), Some(stopping(path))),
        &["is saved in"],
    );
    fs::read(path).unwrap()
}

#[track_caller]
fn assert_left_alone(run: &Run, engine: Engine, path: &Path, parts: &[&str]) {
    let before = fs::read(path).unwrap();
    assert_refused(run.on(&engine, Some(Checkpoint::new(path))), parts);
    assert_eq!(fs::read(path).unwrap(), before);
}

#[track_caller]
fn assert_mismatch(saved: &Run, given: &Run, message: &str) {
    let (_folder, path) = fresh_path();
    save(saved, &path);
    assert_left_alone(given, Engine::cpu(), &path, &["run.smc", message]);
}

/// Its numbers are constants, which only the digest of its graph can tell apart.
fn constant_model([start, step, proposal, entry]: [f64; 4]) -> Run {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(start, 100.0));
        let new = m.transition(x, Normal::new(x.previous(), step));
        m.propose(x, Normal::new(1000.0, proposal));
        let sd = m.table(&[entry, 150.0]).get(new.gt(0.0));
        m.observe("y", Normal::new(new, sd));
    });
    level(bootstrap(&model.unwrap()).particles(40).seed(1))
}

#[test]
fn a_mismatch_is_named_with_both_values() {
    let mut model = models::local_level().unwrap().ignoring_data();
    model.set("initial_mean", 900.5).unwrap();
    let mut edited = data();
    edited[9] += 1.0;
    for (given, message) in [
        (
            level(filter().particles(41)),
            "number of particles is 40 there, but 41 here",
        ),
        (level(filter().seed(2)), "seed is 1 there, but 2 here"),
        (
            level(filter().method(FilterMethod::Guided)),
            "method is bootstrap there, but guided",
        ),
        (
            level(filter().ess_threshold(0.25)),
            "ESS threshold is 0.5 there, but 0.25",
        ),
        (
            level(filter().quantiles(&[0.5])),
            "quantiles is [] there, but [0.5]",
        ),
        (
            level(bootstrap(&model)),
            "`initial_mean` is 1000 there, but 900.5",
        ),
        (Run::Filter(filter(), edited), "SHA-256 of the data"),
        (
            Run::Filter(filter(), data()[..9].to_vec()),
            "rows of data is 10 there, but 9",
        ),
        (
            Run::Sampler(sampler(), data()),
            "kind of run is filter there, but SMC sampler",
        ),
    ] {
        assert_mismatch(&level(filter()), &given, message);
    }
    let [saved, given] = [sampler(), sampler().sweeps(3)].map(|each| Run::Sampler(each, data()));
    assert_mismatch(&saved, &given, "sweeps is none there, but 3");

    let (_folder, path) = fresh_path();
    save(&level(filter()), &path);
    let single = Engine::cpu().with_precision(Precision::F32);
    assert_left_alone(
        &level(filter()),
        single,
        &path,
        &["precision is f64 there, but f32"],
    );
}

#[test]
fn a_constant_anywhere_in_the_model_or_a_prior_counts() {
    let usual = [1000.0, 40.0, 200.0, 100.0];
    for k in 0..usual.len() {
        let mut other = usual;
        other[k] += 1.0;
        assert_mismatch(
            &constant_model(usual),
            &constant_model(other),
            "model's structure",
        );
    }
    let with_prior = |prior: Prior| {
        let mut model = models::local_level().unwrap().ignoring_data();
        model.set_prior("obs_sd", prior).unwrap();
        Run::Fit(Fitter::new(&model).particles(16).seed(1), data())
    };
    let saved = with_prior(LogNormal::new(5.0, 1.0).into());
    let message = "prior of `obs_sd` is LogNormal(5, 1) there, but LogNormal(5, 2) here";
    assert_mismatch(
        &saved,
        &with_prior(LogNormal::new(5.0, 2.0).into()),
        message,
    );
    let (_folder, path) = fresh_path();
    save(&saved, &path);
    save(&with_prior("lognormal(5.0, 1)".parse().unwrap()), &path);
}

/// A normal density, whose draws are off by a `slip`.
#[derive(Debug)]
struct Slipped {
    normal: Normal,
    slip: f64,
}

impl Distribution for Slipped {
    type Value = Real;

    fn name(&self) -> &str {
        "Slipped"
    }

    fn support(&self) -> Support {
        Support::Real
    }

    fn requirements(&self) -> Vec<Requirement> {
        Vec::new()
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        draws.draw(&self.normal) + self.slip
    }

    fn raw_log_density(&self, x: &Real) -> Real {
        self.normal.raw_log_density(x)
    }
}

#[test]
fn how_priors_and_observations_are_drawn_counts() {
    let runs = |slip: f64| {
        let slipped = |normal| Slipped { normal, slip };
        let model = StateSpaceModel::build(|m| {
            let x = m.state("x", Normal::new(m.parameter("start", 1000.0), 100.0));
            let x = m.transition(x, Normal::new(x.previous(), 40.0));
            m.observe("y", slipped(Normal::new(x, 150.0)));
        });
        let (mut model, prior) = (model.unwrap(), Normal::new(1000.0, 50.0));
        model.set_prior("start", slipped(prior)).unwrap();
        [
            level(bootstrap(&model).predictions(true).seed(1)),
            Run::Fit(Fitter::new(&model).particles(16).seed(1), data()),
        ]
    };
    for (saved, given) in runs(1.0).iter().zip(&runs(2.0)) {
        assert_mismatch(saved, given, "and draws");
    }
}

#[test]
fn a_run_never_replaces_what_another_has_saved_meanwhile() {
    for has_saved in [false, true] {
        let (_folder, path) = fresh_path();
        let checkpoint = Checkpoint::new(&path).every(Duration::ZERO);
        let mut others = Vec::new();
        let outcome =
            (filter().checkpoint(checkpoint)).run_with(&Engine::cpu(), &data(), |progress| {
                if progress.done == 1 + usize::from(has_saved) {
                    assert_eq!(fs::remove_file(&path).is_ok(), has_saved);
                    others = save(&level(filter().seed(2)), &path);
                }
                ControlFlow::Continue(())
            });
        assert_refused(outcome, &["run.smc", "another run has written to it"]);
        assert_eq!(fs::read(&path).unwrap(), others);
    }
}

#[test]
#[cfg(unix)]
fn links_stay_links_even_before_the_file_exists() {
    let (folder, path) = fresh_path();
    let [near, far] = ["near.smc", "far/run.smc"].map(|name| folder.path().join(name));
    fs::create_dir(folder.path().join("far")).unwrap();
    std::os::unix::fs::symlink("near.smc", &path).unwrap();
    std::os::unix::fs::symlink("run.smc", &near).unwrap();
    let cycle = level(filter()).on(&Engine::cpu(), Some(stopping(&path)));
    assert_refused(cycle, &["symbolic links"]);
    fs::remove_file(&near).unwrap();
    std::os::unix::fs::symlink("far/run.smc", &near).unwrap();
    for _ in 0..2 {
        assert_eq!(save(&level(filter()), &path), fs::read(&far).unwrap());
        assert!(path.is_symlink() && near.is_symlink());
    }
}

#[test]
fn a_damaged_newer_or_foreign_file_is_left_alone() {
    let ((_folder, path), run) = (fresh_path(), level(filter()));
    let good = save(&run, &path);
    let refuses = |bytes: &[u8], message| {
        fs::write(&path, bytes).unwrap();
        assert_left_alone(&run, Engine::cpu(), &path, &[message]);
    };
    for at in (20..good.len()).step_by(29).chain([good.len() - 1]) {
        let mut flipped = good.clone();
        flipped[at] ^= 1 << (at % 8);
        refuses(&flipped, "damaged");
        refuses(&good[..at], "damaged");
    }
    refuses(&good[..18], "damaged");
    refuses(&[&good[..], b"\n"].concat(), "damaged");
    refuses(
        &[&good[..16], &[2], &good[17..]].concat(),
        "format version 2",
    );
    refuses(b"year,flow\n1871,1120\n1872,1160\n", "not a checkpoint");
    refuses(b"", "not a checkpoint");
}

fn save_as_another_release(run: &Run, path: &Path) {
    let mut bytes = save(run, path);
    let mut overwrite_after = |key: &str, skipped: usize| {
        let at = bytes
            .windows(key.len())
            .position(|each| each == key.as_bytes());
        bytes[at.unwrap() + key.len() + skipped] = b'x';
    };
    overwrite_after("release", 1);
    overwrite_after("istructure", 2);
    if !matches!(run, Run::Sampler(..)) {
        overwrite_after("draws in smc ", 0);
    }
    bytes.truncate(bytes.len() - 32);
    bytes.extend(Sha256::digest(&bytes));
    fs::write(path, bytes).unwrap();
}

#[test]
fn another_release_refuses_a_model_whose_results_would_not_line_up() {
    let states = |change: usize| {
        let model = StateSpaceModel::build(|m| {
            let x = m.state("x", Normal::new(1000.0, 100.0));
            let x = m.transition(x, Normal::new(x.previous(), 40.0));
            m.observe("y", Normal::new(x, 150.0));
            match change {
                1 => m.derived("twice", 2.0 * x),
                2 => m.transition_first(),
                _ => {}
            }
        });
        level(bootstrap(&model.unwrap()).particles(40).seed(1))
    };
    let unknowns = |proposes: bool| {
        let model = BayesModel::build(|m| {
            let mean = m.unknown("mean", Normal::new(0.0, 5000.0));
            m.observe("y", Normal::new(mean, 150.0));
            if proposes {
                m.propose("wide", [(mean, m.draw(Normal::new(mean, 5.0)))], 0.0);
            }
        });
        Run::Sampler(SmcSampler::new(&model.unwrap()).seed(1), data())
    };
    for (saved, given, message) in [
        (states(0), states(1), "results is x there, but x, twice"),
        (states(1), states(0), "results is x, twice there, but x"),
        (states(0), states(2), "transition first is false there"),
        (unknowns(false), unknowns(true), "[] there, but [wide]"),
    ] {
        let (_folder, path) = fresh_path();
        save_as_another_release(&saved, &path);
        assert_left_alone(&given, Engine::cpu(), &path, &[message]);
    }
}

#[test]
fn another_release_resumes_with_a_lasting_warning() {
    let ((_folder, path), engine) = (fresh_path(), Engine::cpu());
    save_as_another_release(&level(filter()), &path);
    let undisturbed = filter().run(&engine, &data()).unwrap();
    for _ in 0..2 {
        let resumed = filter()
            .checkpoint(Checkpoint::new(&path))
            .run(&engine, &data())
            .unwrap();
        let is_of_release = |warning: &Warning| warning.to_string().contains("from smc x.");
        assert!(resumed.warnings().iter().any(is_of_release));
        assert!(!resumed.backend().bit_identical);
        assert_eq!(resumed.filtered(), undisturbed.filtered());
    }
}

#[test]
fn a_path_that_cannot_be_written_fails_before_the_first_step() {
    let (folder, path) = fresh_path();
    for (path, message) in [
        (path.join("run.smc"), "cannot be written"),
        (path.join(""), "does not name a file"),
        (folder.path().to_owned(), "not a checkpoint"),
    ] {
        let fitter = fitter(FitMethod::Pmmh).checkpoint(Checkpoint::new(path));
        let fit = fitter.run_with(&Engine::cpu(), &data(), |_| panic!("it began"));
        assert_refused(fit, &[message]);
    }
}

#[test]
fn calls_that_would_never_save_refuse_a_checkpoint() {
    let ((_folder, path), engine, data) = (fresh_path(), Engine::cpu(), data());
    let filter = filter().checkpoint(Checkpoint::new(&path));
    for outcome in [
        filter.start(&engine, &data).map(drop),
        filter.online(&engine).map(drop),
        filter.batched(&engine).run(&Batch::new(&data)).map(drop),
        Check::new()
            .filter(&filter, &engine, &engine, &data)
            .map(drop),
        sampler()
            .checkpoint(Checkpoint::new(&path))
            .start(&engine, &data)
            .map(drop),
    ] {
        assert_refused(outcome, &["invalid checkpoint", "`run`"]);
    }
    assert!(!path.exists());
}

#[test]
fn a_smoother_refuses_another_runs_checkpoint() {
    let ((_folder, path), engine, data) = (fresh_path(), Engine::cpu(), data());
    let filter = filter().checkpoint(Checkpoint::new(&path));
    let smoother = Smoother::new(&filter).method(SmootherMethod::FixedLag(3));
    smoother.run(&engine, &data).unwrap();
    assert_refused(
        filter.run(&engine, &data),
        &["kind of run", "smoother", "filter"],
    );
    for (other, parts) in [
        (
            smoother.method(SmootherMethod::FixedLag(4)),
            ["lag", "3", "4"],
        ),
        (backward(&filter), ["smoother", "fixed-lag", "backward"]),
    ] {
        assert_refused(other.run(&engine, &data), &parts);
    }
}
