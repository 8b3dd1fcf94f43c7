//! Every run of a panel has the same bits on each backend, on several, and after a stop.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use smc::prelude::*;
use smc::{FilterResult, Fit, PanelResult, Progress};

use super::{TIMES, growing, lake_panel, lakes, levels, ragged};
use crate::support::{self, assert_refused, bootstrap};

type Watch<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;
type Run = fn(&Engine, Option<Checkpoint>, Watch) -> smc::Result<String>;

fn filtered(
    filter: ParticleFilter,
    panel: &Panel,
    (engine, checkpoint, watch): (&Engine, Option<Checkpoint>, Watch),
) -> smc::Result<String> {
    let run: PanelResult<FilterResult> = checkpoint
        .into_iter()
        .fold(filter.seed(1), ParticleFilter::checkpoint)
        .run_panel_with(engine, panel, watch)?;
    let each = Vec::from_iter(run.units().iter().map(described));
    Ok(format!("{:?}", (run.log_likelihood_se(), each)))
}

fn described(unit: &FilterResult) -> String {
    let likelihoods = (unit.log_likelihoods(), unit.log_likelihood_by_step());
    let tables = (
        unit.filtered(),
        unit.predicted(),
        unit.forecast(),
        unit.checks(),
    );
    format!(
        "{:?}",
        (likelihoods, tables, unit.reason(), unit.warnings())
    )
}

fn smoothed(
    smoother: Smoother,
    (engine, checkpoint, watch): (&Engine, Option<Checkpoint>, Watch),
) -> smc::Result<String> {
    let run = (checkpoint.into_iter().fold(smoother, Smoother::checkpoint)).run_panel_with(
        engine,
        &ragged(&TURNS),
        watch,
    )?;
    let each = run.units().iter().map(|unit| {
        (
            described(unit.filter()),
            unit.smoothed(),
            unit.paths(),
            unit.warnings(),
        )
    });
    Ok(format!("{:?}", Vec::from_iter(each)))
}

fn fitted(
    fitter: Fitter,
    panel: &Panel,
    (engine, checkpoint, watch): (&Engine, Option<Checkpoint>, Watch),
) -> smc::Result<String> {
    let fit: Fit = checkpoint
        .into_iter()
        .fold(fitter.seed(1), Fitter::checkpoint)
        .run_panel_with(engine, panel, watch)?;
    match fit.is_complete() {
        true => Ok(format!(
            "{:?}",
            (
                fit.draws().to_owned().into_raw_vec_and_offset(),
                fit.maximum().map(|best| best.log_likelihood)
            )
        )),
        false => Err(smc::Error::Stopped),
    }
}

fn searches(mut model: StateSpaceModel, names: [&str; 2]) -> Fitter {
    names
        .iter()
        .for_each(|name| model.set_search_box(name, 0.2, 0.8).unwrap());
    Fitter::new(&model)
        .method(FitMethod::If2)
        .filter(FilterMethod::Bootstrap)
        .chains(2)
        .particles(1100)
        .iterations(2)
        .rounds(2)
}

const RUNS: [Run; 7] = [
    |engine, saved, watch| {
        filtered(
            growing().replicates(3).most_particles(2048).partial(true),
            &ragged(&[9, 60, 3]),
            (engine, saved, watch),
        )
    },
    |engine, saved, watch| {
        let filter = bootstrap(&lakes())
            .particles(1500)
            .replicates(2)
            .forecast_given(&[12.0]);
        filtered(filter, &lake_panel(&TIMES), (engine, saved, watch))
    },
    |engine, saved, watch| {
        filtered(
            bootstrap(&lakes()).particles(2100),
            &lake_panel(&TIMES).blocks([0, 1, 0])?,
            (engine, saved, watch),
        )
    },
    |engine, saved, watch| {
        let filter = ParticleFilter::new(&lakes()).method(FilterMethod::EnsembleKalman);
        filtered(
            filter.particles(50),
            &lake_panel(&TIMES),
            (engine, saved, watch),
        )
    },
    |engine, saved, watch| {
        fitted(
            searches(levels(), ["drift", "noise_sd"]),
            &ragged(&[9, 5, 7]).specific(["drift"]),
            (engine, saved, watch),
        )
    },
    |engine, saved, watch| {
        fitted(
            searches(lakes(), ["flow", "rain"]),
            &lake_panel(&TIMES).specific(["rain"]),
            (engine, saved, watch),
        )
    },
    |engine, saved, watch| {
        let mut model = levels();
        ["drift", "noise_sd"]
            .iter()
            .try_for_each(|name| model.set_prior(name, Uniform::new(0.2, 1.2)))?;
        let fitter = Fitter::new(&model)
            .filter(FilterMethod::Bootstrap)
            .particles(64)
            .warmup(6)
            .iterations(4);
        fitted(
            fitter,
            &ragged(&[9, 5, 7]).specific(["drift"]),
            (engine, saved, watch),
        )
    },
];

const TURNS: [usize; 5] = [9, 5, 7, 4, 12];

fn with_everything(method: FilterMethod) -> ParticleFilter {
    let filter = ParticleFilter::new(&levels()).method(method).seed(1);
    filter.quantiles(&[0.1]).checks(true).forecast(2)
}

/// These take one unit after another.
const IN_TURN: [Run; 6] = [
    |engine, saved, watch| {
        filtered(
            with_everything(FilterMethod::Auto),
            &ragged(&TURNS),
            (engine, saved, watch),
        )
    },
    |engine, saved, watch| {
        filtered(
            with_everything(FilterMethod::Twisted),
            &ragged(&TURNS),
            (engine, saved, watch),
        )
    },
    |engine, saved, watch| {
        // It withholds some estimates.
        let filter = with_everything(FilterMethod::Bootstrap)
            .most_particles(16)
            .partial(true);
        filtered(filter, &ragged(&TURNS), (engine, saved, watch))
    },
    |engine, saved, watch| {
        let filter = ParticleFilter::new(&levels()).method(FilterMethod::EnsembleKalman);
        filtered(
            filter.particles(50),
            &ragged(&TURNS),
            (engine, saved, watch),
        )
    },
    |engine, saved, watch| {
        smoothed(
            Smoother::new(&growing().seed(1)).keep_paths(true),
            (engine, saved, watch),
        )
    },
    |engine, saved, watch| {
        let smoother = Smoother::new(&bootstrap(&levels()).particles(100).seed(1));
        smoothed(
            smoother.method(SmootherMethod::FixedLag(2)),
            (engine, saved, watch),
        )
    },
];

fn undisturbed(run: Run, engine: &Engine) -> String {
    run(engine, None, &mut |_| ControlFlow::Continue(())).unwrap()
}

#[test]
fn costly_every_backend_gives_the_same_bits() {
    support::assert_same_bits(|engine| RUNS.map(|run| undisturbed(run, engine)));
}

#[test]
fn units_that_take_a_thread_each_give_the_same_bits() -> smc::Result<()> {
    let [one, several] =
        [Cpu::new().with_threads(1)?, Cpu::new().with_threads(3)?].map(Engine::from);
    for run in IN_TURN {
        assert_eq!(undisturbed(run, &several), undisturbed(run, &one));
    }
    Ok(())
}

/// Two members each hold whole groups of units, three do not, and seven cut filters into shards.
#[test]
fn units_that_are_shared_among_members_give_the_same_bits() -> smc::Result<()> {
    for run in RUNS {
        let expected = undisturbed(run, &Engine::cpu());
        for members in [2, 3, 7] {
            assert_eq!(
                undisturbed(run, &Engine::split(vec![Engine::cpu(); members])?),
                expected,
                "{members}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_run_that_is_stopped_again_and_again_ends_with_the_same_bits() -> smc::Result<()> {
    // More threads would take more units between stops.
    let (folder, engine) = (
        tempfile::tempdir().unwrap(),
        Cpu::new().with_threads(1)?.into(),
    );
    for (index, run) in RUNS.into_iter().chain(IN_TURN).enumerate() {
        let checkpoint =
            || Some(Checkpoint::new(folder.path().join(index.to_string())).every(Duration::ZERO));
        let mut attempts = (0..1000)
            .map(|_| run(&engine, checkpoint(), &mut |_| ControlFlow::Break(())))
            .enumerate();
        let (stops, found) = attempts
            .find(|(_, outcome)| !matches!(outcome, Err(smc::Error::Stopped)))
            .unwrap();
        assert!(stops > 2, "{index}: {found:?}");
        assert_eq!(found?, undisturbed(run, &engine), "{index}");
        assert_eq!(
            run(&engine, checkpoint(), &mut |_| ControlFlow::Continue(()))?,
            undisturbed(run, &engine),
            "{index}"
        );
    }
    let saved = Some(Checkpoint::new(folder.path().join("2")));
    let other = filtered(
        bootstrap(&lakes()).particles(2100),
        &lake_panel(&TIMES),
        (&engine, saved, &mut |_| ControlFlow::Continue(())),
    );
    assert_refused(other, &["the coupling and the blocks"]);
    let saved = Some(Checkpoint::new(folder.path().join(RUNS.len().to_string())));
    let further = with_everything(FilterMethod::Auto).forecast(3);
    let other = filtered(
        further,
        &ragged(&TURNS),
        (&engine, saved, &mut |_| ControlFlow::Continue(())),
    );
    assert_refused(other, &["steps to forecast"]);
    Ok(())
}

/// `SMC_WRITE_FIXTURES=1` writes those that are missing.
#[test]
fn panels_resume_from_version_1() -> smc::Result<()> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/checkpoints-v1");
    let (folder, engine) = (tempfile::tempdir().unwrap(), Engine::cpu());
    for (name, run) in [
        ("panel-filter.smc", RUNS[2]),
        ("panel-ensemble.smc", RUNS[3]),
        ("panel-if2.smc", RUNS[4]),
        ("panel-pmmh.smc", RUNS[6]),
        ("panel-in-turn.smc", IN_TURN[1]),
        ("panel-smoother.smc", IN_TURN[5]),
    ] {
        let (fixture, copy) = (fixtures.join(name), folder.path().join(name));
        if std::env::var_os("SMC_WRITE_FIXTURES").is_some() && !fixture.exists() {
            for _ in 0..2 {
                run(&engine, Some(Checkpoint::new(&fixture)), &mut |_| {
                    ControlFlow::Break(())
                })
                .unwrap_err();
            }
        }
        fs::copy(fixture, &copy).unwrap();
        let (sender, resumptions) = mpsc::channel();
        let checkpoint = Checkpoint::new(copy).on_resume(move |step| sender.send(step).unwrap());
        let found = run(
            &engine,
            Some(checkpoint),
            &mut |_| ControlFlow::Continue(()),
        )?;
        assert!(resumptions.try_recv().is_ok_and(|step| step > 0), "{name}");
        assert_eq!(found, undisturbed(run, &engine), "{name}");
    }
    Ok(())
}
