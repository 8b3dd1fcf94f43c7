//! Algorithms written with the public engine.

use std::ops::ControlFlow;
use std::sync::Arc;

use smc::engine::{
    CompiledStep, Derivation, Driver, Inputs, Matrix, Mutation, Part, ParticleSystem, RowResults,
    RunIdentity, Schedule, Size, Step, StepRun, Summariser, SummaryOptions,
};
use smc::ndarray::{Array2, Axis};
use smc::prelude::*;
use smc::{Error, FilterSettings, FitSettings, SamplerSettings, SmootherSettings};

use crate::own_algorithm::EnsembleKalman;
use crate::support::{
    self, assert_refused, assert_same_bits, autoregressions, exact_autoregression,
};

const DATA: [f64; 6] = [0.5, -0.3, 1.2, 0.8, -1.0, 0.1];

fn plain(members: usize) -> EnsembleKalman {
    EnsembleKalman {
        members,
        inflation: 1.0,
        noise_variance: 1.0,
    }
}

fn column() -> Array2<f64> {
    smc::ndarray::arr1(&DATA).insert_axis(Axis(1))
}

#[test]
fn a_large_ensemble_is_the_kalman_filter() -> smc::Result<()> {
    const MEMBERS: usize = 100_000;
    let (driver, exact) = (Driver::new().seed(1), exact_autoregression(&DATA));
    let found = plain(MEMBERS).run(driver, &Engine::cpu(), &autoregressions(1), column().view())?;
    let gaps = [
        &found.mean() - &exact.filtered().mean(),
        &found.sd() - &exact.filtered().sd(),
    ];
    // Each forecast has an sd below 1.5.
    let tolerance = 5.0 * 1.5 / (MEMBERS as f64).sqrt();
    assert!(
        gaps.iter().flatten().all(|gap| gap.abs() < tolerance),
        "{gaps:?}"
    );
    Ok(())
}

#[test]
fn a_users_algorithm_has_the_same_bits_on_every_backend() {
    assert_same_bits(|engine| {
        plain(1500)
            .run(
                Driver::new().seed(1),
                engine,
                &autoregressions(1),
                column().view(),
            )
            .unwrap()
    });
}

#[test]
fn a_users_algorithm_is_watched_stopped_and_resumed() -> smc::Result<()> {
    let (model, data, folder) = (autoregressions(1), column(), tempfile::tempdir().unwrap());
    let run = |members, driver| plain(members).run(driver, &Engine::cpu(), &model, data.view());
    let saving = || Driver::new().checkpoint(Checkpoint::new(folder.path().join("run.smc")));
    let mut stops = Vec::new();
    let resumed = loop {
        let driver = saving()
            .seed(stops.is_empty().then_some(1))
            .watch(|progress| {
                stops.push((progress.done, progress.total));
                ControlFlow::Break(())
            });
        match plain(50).run(driver, &Engine::cpu(), &model, data.view()) {
            Err(Error::Stopped) => {}
            other => break other?,
        }
    };
    assert_eq!(stops, Vec::from_iter((1..=6).map(|done| (done, 6))));
    assert_eq!(resumed, run(50, Driver::new().seed(1))?);
    assert_refused(run(60, saving()), &["number of members", "50", "60"]);
    Ok(())
}

fn bootstrap(model: &Derivation, inputs: Inputs) -> Step {
    let later = Schedule::new().resample(Resampling::Systematic, 0.5);
    Step::new(
        inputs,
        Schedule::new().mutate(model.bootstrap(Part::Start)),
        later.mutate(model.bootstrap(Part::Transition)),
    )
}

fn run(step: &Arc<CompiledStep>, cuts: &[usize]) -> smc::Result<RowResults> {
    let mut system = ParticleSystem::new(&Cpu::new(), step, Size::particles(500).filters(2), 1)?;
    let (series, mut results) = (
        step.inputs().series_for(&DATA, Precision::F64)?,
        system.new_results(),
    );
    for &[from, to] in cuts.array_windows() {
        system.advance(&series, to - from, &mut results, |_| Ok(()))?;
    }
    Ok(results)
}

#[test]
fn a_users_bootstrap_step_is_the_bootstrap_filter_however_its_rows_are_cut() -> smc::Result<()> {
    let model = autoregressions(1);
    let step = model.derive(|traced| {
        let (names, options) = (model.state_names(), SummaryOptions::default());
        let states = Summariser::new(traced, names, traced.columns(), &options)?;
        (bootstrap(traced, Inputs::of(&model)).then(&Schedule::new().summarise("x", &states)))
            .compile(traced)
    })?;
    let filter = support::bootstrap(&model)
        .particles(500)
        .replicates(2)
        .seed(1);
    let expected = filter.run(&Cpu::new(), &DATA)?;
    for chosen in 0..32 {
        let cuts = Vec::from_iter((0..=6).filter(|row| (chosen << 1 | 65) >> row & 1 == 1));
        let found = run(&step, &cuts)?;
        assert_eq!(found.log_likelihoods(), expected.log_likelihoods());
        assert_eq!(
            (found.ess(), found.estimates("x")?),
            (expected.ess(), expected.filtered())
        );
    }
    Ok(())
}

#[test]
fn mistakes_in_a_step_are_named() {
    let model = autoregressions(1);
    let attempt = |build: &dyn Fn(&Derivation, Inputs) -> smc::Result<Step>| {
        let step = model.derive(|traced| build(traced, Inputs::of(&model))?.compile(traced))?;
        run(&step, &[0, 6])
    };
    let set = |columns| {
        Schedule::new().mutate(Mutation {
            columns,
            log_weight: None,
        })
    };
    let unset = attempt(&|traced, mut inputs| {
        let shift = inputs.parameter("shift", 1);
        Ok(bootstrap(traced, inputs).then(&set(shift.reals())))
    });
    assert_refused(unset, &["`shift` has not been set"]);
    let wide =
        attempt(&|traced, inputs| Ok(bootstrap(traced, inputs).then(&set(vec![0.0.into(); 2]))));
    assert_refused(wide, &["2 columns"]);
    let undrawn = attempt(&|traced, mut inputs| {
        let extra = inputs.column("extra", 1);
        Ok(bootstrap(traced, inputs).then(&set(extra.reals())))
    });
    assert_refused(undrawn, &["`extra`", "before"]);
    let unstarted = attempt(&|_, inputs| {
        Ok(Step::repeating(
            inputs,
            Schedule::new().resample(Resampling::Systematic, 1.0),
        ))
    });
    assert_refused(unstarted, &["first row"]);
    let twice = attempt(&|traced, inputs| {
        let states = Summariser::new(
            traced,
            model.state_names(),
            traced.columns(),
            &Default::default(),
        )?;
        let summary = Schedule::new().summarise("x", &states);
        Ok(bootstrap(traced, inputs).then(&summary).then(&summary))
    });
    assert_refused(twice, &["labelled `x`"]);
    let again = Schedule::new().resample(Resampling::Stratified, 1.0);
    assert_refused(
        attempt(&|traced, inputs| Ok(bootstrap(traced, inputs).then(&again))),
        &["twice"],
    );
    let ahead = Schedule::new().look_ahead(1.0.into());
    assert_refused(
        attempt(&|traced, inputs| Ok(bootstrap(traced, inputs).then(&ahead))),
        &["look-ahead"],
    );
    let plain = attempt(&|traced, inputs| Ok(bootstrap(traced, inputs))).unwrap();
    assert_refused(plain.estimates("x"), &["`x`"]);

    let mut other = Inputs::of(&model);
    let (foreign, pair) = (other.parameter("foreign", 1), other.series("pair", 2));
    let mixed = attempt(&|traced, mut inputs| {
        let shift = inputs.parameter("shift", 1);
        Ok(bootstrap(traced, inputs).then(&set(vec![shift.real() + foreign.real()])))
    });
    assert_refused(mixed, &["`foreign`", "other inputs"]);
    let first =
        attempt(&|traced, _| Ok(bootstrap(traced, other.clone()).then(&set(vec![pair.real()]))));
    assert_refused(first, &["`pair` has 2 numbers"]);
    let misshapen = attempt(&|traced, inputs| {
        let column = Matrix::vector(&[traced.columns()[0]; 2]);
        Ok(bootstrap(traced, inputs).then(&set(vec![(&column * &column)[(0, 0)]])))
    });
    assert_refused(misshapen, &["multiplies matrices of 2 × 1 and 2 × 1"]);
    let stranger = autoregressions(1);
    assert_refused(
        attempt(&|traced, _| Ok(bootstrap(traced, Inputs::of(&stranger)))),
        &["another model"],
    );

    let step = model
        .derive(|traced| bootstrap(traced, Inputs::of(&model)).compile(traced))
        .unwrap();
    let mut system = ParticleSystem::new(&Cpu::new(), &step, Size::particles(9), 1).unwrap();
    assert_refused(system.set_model_parameters(&stranger), &["another"]);
    let mut series = other.series_for(&DATA, Precision::F64).unwrap();
    assert_refused(series.set(pair, &[1.0]), &["`pair`", "1 numbers"]);
    assert_refused(series.filled(), &["`pair` has not been set"]);
    assert_refused(system.parameters.set(foreign, &[1.0]), &["other inputs"]);
    let mut results = system.new_results();
    assert_refused(
        system.advance(&series, 6, &mut results, |_| Ok(())),
        &["other inputs"],
    );
}

/// The observation's mean is shifted by a parameter that the step replaces with a series.
#[test]
fn a_step_replaces_parameters_skips_gaps_and_resumes_only_as_itself() -> smc::Result<()> {
    let model = StateSpaceModel::build(|m| {
        let (push, shift) = (m.covariate("push"), m.parameter("shift", 0.0));
        let x = m.state("x", Normal::new(0.0, 1.0));
        m.observe(
            "y",
            Normal::new(m.transition(x, x.previous()) * 0.0 + push + shift, 1.0),
        );
    })?;
    let (data, folder) = (
        [[1.0, 0.5], [f64::NAN, 0.0], [2.0, -1.0]],
        tempfile::tempdir().unwrap(),
    );
    let run = |scale: f64, shifts: [f64; 3], particles| {
        let mut inputs = Inputs::of(&model);
        let shift = inputs.series("shift", 1);
        let step = model.derive(|traced| {
            let (parameter, seen) = (traced.value("shift")?, traced.value("y")?);
            let schedule = |part| {
                let mut mutation =
                    traced.replace(traced.bootstrap(part), parameter, scale * shift.real());
                mutation.log_weight = mutation.log_weight.map(|density| density + seen);
                Schedule::new().mutate(mutation)
            };
            let shifted = Step::new(
                inputs.clone(),
                schedule(Part::Start),
                schedule(Part::Transition),
            );
            shifted
                .when_missing(traced, &["y"], bootstrap(traced, inputs))?
                .compile(traced)
        })?;
        let mut series = step.inputs().series_for(&data, Precision::F64)?;
        series.set_each(shift, |row| [shifts[row]])?;
        let driver = Driver::new().checkpoint(Checkpoint::new(folder.path().join("run.smc")));
        let identity = || Ok(RunIdentity::new("shifted", &model));
        driver.run(&Cpu::new(), &data, identity, |backend, seed| {
            StepRun::new(backend, &step, &series, particles, seed, |_| Ok(()))
        })
    };
    // The residuals are 1 - 0.5 - 2 × 0.25 and 2 + 1 - 2 × 1.
    let exact = -0.5 - std::f64::consts::TAU.ln() + 3.0;
    let found = run(2.0, [0.25, 9.0, 1.0], 10)?.results.log_likelihoods()[0];
    assert!((found - exact).abs() < 1e-12, "{found}");
    assert_refused(run(3.0, [0.25, 9.0, 1.0], 10), &["digest of the step"]);
    assert_refused(run(2.0, [0.25, 8.0, 1.0], 10), &["the series"]);
    assert_refused(
        run(2.0, [0.25, 9.0, 1.0], 11),
        &["1 × 10 × 1", "1 × 11 × 1"],
    );
    Ok(())
}

#[test]
fn settings_pass_through_text_and_give_the_run_of_the_builders() -> smc::Result<()> {
    let (model, cpu) = (autoregressions(1), Cpu::new());
    let text = r#"{"method": "bootstrap", "particles": 64, "seed": 3,
        "resampling": "residual-stratified", "quantiles": [0.25]}"#;
    let settings: FilterSettings = serde_json::from_str(text).unwrap();
    let built = (support::bootstrap(&model).particles(64).seed(3))
        .resampling(Resampling::ResidualStratified)
        .quantiles(&[0.25]);
    let read = ParticleFilter::new(&model).settings(settings.clone());
    assert_eq!(
        read.run(&cpu, &DATA)?.filtered(),
        built.run(&cpu, &DATA)?.filtered()
    );
    assert!(serde_json::from_str::<FilterSettings>(r#"{"particels": 64}"#).is_err());

    let mut smoother = SmootherSettings::default();
    (smoother.filter, smoother.smoother) = (settings, SmootherMethod::FixedLag(4));
    let mut fit = FitSettings::default();
    (fit.method, fit.filter) = (FitMethod::Smc2, Some(FilterMethod::Guided));
    let mut sampler = SamplerSettings::default();
    (sampler.tempering, sampler.mcmc) = (
        Tempering::Fixed(vec![0.1, 1.0]),
        McmcMove::blocks(&[&["a"]]),
    );
    let all = (smoother, fit, sampler);
    let text = serde_json::to_string(&all).unwrap();
    assert_eq!(all, serde_json::from_str(&text).unwrap());
    Ok(())
}
