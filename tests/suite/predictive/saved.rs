//! Fits in files.

use std::fs;
use std::path::{Path, PathBuf};

use smc::Fit;
use smc::ndarray::array;
use smc::prelude::*;

use super::grid::{Grid, model, short_nile};
use crate::support::{assert_refused, assert_within_reported_error};

fn quick(model: &StateSpaceModel, method: FitMethod) -> Fit {
    let fitter = Fitter::new(model).method(method).seed(1);
    let fitter = match method {
        FitMethod::Smc2 => fitter.parameter_particles(256),
        FitMethod::If2 => fitter.chains(2),
        _ => fitter.warmup(200).iterations(200),
    };
    fitter.run(&Engine::cpu(), &short_nile()).unwrap()
}

fn saved(fit: &Fit) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("nile.fit");
    fit.save(&path).unwrap();
    (folder, path)
}

#[test]
fn every_kind_of_fit_comes_back_whole() {
    for &method in FitMethod::ALL {
        let fit = quick(&model(), method);
        let (folder, path) = saved(&fit);
        let loaded = Fit::load(&path, &model()).unwrap();
        assert_eq!(
            (loaded.draws(), loaded.marginals()),
            (fit.draws(), fit.marginals())
        );
        assert_eq!(
            (loaded.maximum(), loaded.convergence()),
            (fit.maximum(), fit.convergence())
        );
        assert_eq!(
            (loaded.to_string(), loaded.log_evidence()),
            (fit.to_string(), fit.log_evidence())
        );
        assert_eq!(loaded.revision(&short_nile()).unwrap(), None);
        let forecast = |fit: &Fit| {
            fit.predictive()
                .paths(20)
                .forecast(&Engine::cpu(), 2)
                .unwrap()
        };
        assert_eq!(forecast(&loaded).values(), forecast(&fit).values());
        assert_eq!(forecast(&loaded).warnings(), forecast(&fit).warnings());

        let first = fs::read(&path).unwrap();
        loaded.save(&path).unwrap();
        assert!(
            fs::read(&path).unwrap() == first && fs::read_dir(folder.path()).unwrap().count() == 1
        );
    }
}

/// The model of the fits, but for one `change`.
fn variant(change: &str) -> StateSpaceModel {
    let is = |name: &str| change == name;
    let mut model = StateSpaceModel::build(|m| {
        let sd = m.parameter_in(
            if is("name") { "noise" } else { "sd" },
            100.0,
            Bounds::POSITIVE,
        );
        let pull = m.parameter("pull", if is("default") { 0.8 } else { 0.9 });
        let level = m.state(
            "level",
            Normal::new(1000.0, if is("start") { 100.0 } else { 200.0 }),
        );
        if is("derived") {
            m.derived("variance", sd * sd * (pull + 1.0));
        }
        let step = if is("transition") { 41.0 } else { 40.0 };
        let level = m.transition(level, Normal::new(100.0 + pull * level.previous(), step));
        match is("observation") {
            true => m.observe("flow", Laplace::new(level, sd)),
            false => m.observe("flow", Normal::new(level, sd)),
        };
    })
    .unwrap();
    if !is("name") && !is("no prior") {
        model
            .set_prior(
                "sd",
                LogNormal::new(if is("prior") { 4.0 } else { 5.0 }, 1.0),
            )
            .unwrap();
    }
    if is("set") {
        model.set("pull", 0.5).unwrap();
    }
    model
}

#[test]
fn another_model_is_refused_with_the_difference() {
    let (_folder, path) = saved(&quick(&variant(""), FitMethod::Pmmh));
    for (change, parts) in [
        (
            "name",
            ["parameters are [sd, pull] there", "[noise, pull] here"],
        ),
        ("default", ["`pull` is 0.9 there", "0.8 here"]),
        ("set", ["`pull` is 0.9 there", "0.5 here"]),
        ("start", ["the start of `level`", "changed"]),
        ("transition", ["the transition of `level`", "changed"]),
        ("observation", ["the distribution of `flow`", "changed"]),
        (
            "prior",
            [
                "prior of `sd` is LogNormal(5, 1) there",
                "LogNormal(4, 1) here",
            ],
        ),
    ] {
        assert_refused(
            Fit::load(&path, &variant(change)),
            &["another model", parts[0], parts[1]],
        );
    }
    assert_refused(
        Fit::load(&path, &models::volatility().unwrap()),
        &["states are [level] there"],
    );
    assert_eq!(
        Fit::load(&path, &variant("derived"))
            .unwrap()
            .derived_names(),
        ["variance"]
    );
    let restored = Fit::load(&path, &variant("no prior")).unwrap();
    assert_eq!(
        restored.model().parameters()[0]
            .prior()
            .unwrap()
            .to_string(),
        "LogNormal(5, 1)"
    );
}

#[test]
fn what_was_set_or_taken_from_the_data_is_restored() {
    let (_folder, path) = saved(&quick(&variant("set"), FitMethod::Pmmh));
    assert_eq!(
        Fit::load(&path, &variant("")).unwrap().model().parameters()[1].value(),
        0.5
    );

    let fit = quick(&models::local_level().unwrap(), FitMethod::Pmmh);
    let (_folder, path) = saved(&fit);
    let describe = |fit: &Fit| {
        Vec::from_iter(
            fit.model()
                .parameters()
                .iter()
                .map(|p| (p.value(), p.prior().map(ToString::to_string))),
        )
    };
    assert_eq!(
        describe(&Fit::load(&path, &models::local_level().unwrap()).unwrap()),
        describe(&fit)
    );
}

#[test]
fn a_covariate_table_is_kept_and_may_grow_but_its_revision_is_noticed() {
    let bare = StateSpaceModel::build(|m| {
        let push = m.parameter("effect", 1.0) * m.interpolated(m.time("day"), "push").now();
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(x.previous() + push, 1.0));
        m.observe("y", Normal::new(x, 1.0));
    })
    .unwrap();
    let with_table = |middle: f64, end: f64| {
        let (mut model, table) = (
            bare.clone(),
            array![[0.0, 1.0], [2.0, 1.0], [3.0, middle], [end, 0.0]],
        );
        model
            .set_covariate_table(table.view())
            .and_then(|()| model.set_prior("effect", Normal::new(0.0, 1.0)))
            .unwrap();
        model
    };
    let (data, engine) = ([[0.0, 1.0], [1.5, 2.0], [3.0, 3.0]], Engine::cpu());
    let (_folder, path) = saved(
        &Fitter::new(&with_table(2.0, 4.0))
            .seed(1)
            .run(&engine, &data)
            .unwrap(),
    );
    let forecast = |model: &StateSpaceModel, day: f64| {
        Fit::load(&path, model).unwrap().forecast(&engine, &[day])
    };
    forecast(&bare, 4.0).unwrap();
    let longer = Fit::load(&path, &with_table(2.0, 9.0)).unwrap();
    let (_other, resaved) = saved(&longer.update(&engine, &data).unwrap());
    Fit::load(&resaved, &bare)
        .unwrap()
        .forecast(&engine, &[8.0])
        .unwrap();
    assert_refused(
        forecast(&with_table(5.0, 4.0), 4.0),
        &["1 row is revised, from step 3", "`update`"],
    );
    let updated = Fit::load(&path, &with_table(5.0, 4.0))
        .unwrap()
        .update(&engine, &data)
        .unwrap();
    updated.forecast(&engine, &[4.0]).unwrap();
}

#[test]
fn a_file_that_is_not_whole_is_refused() {
    let (folder, path) = saved(&quick(&model(), FitMethod::If2));
    let text = fs::read_to_string(&path).unwrap();
    for (spoiled, reason) in [
        (text[..text.len() / 2].to_owned(), "damaged"),
        (text.replacen("\"seed\":1", "\"seed\":2", 1), "damaged"),
        (
            text.replacen("\"version\":1", "\"version\":2", 1),
            "newer smc",
        ),
        ("year,flow\n1871,1120\n".to_owned(), "not a saved fit"),
        (String::new(), "not a saved fit"),
    ] {
        fs::write(&path, spoiled).unwrap();
        assert_refused(Fit::load(&path, &model()), &["nile.fit", reason]);
    }
    assert_refused(Fit::load(folder.path().join("none"), &model()), &["none"]);
    assert_refused(
        quick(&model(), FitMethod::If2).save(folder.path()),
        &["does not name a file"],
    );
}

/// Set `SMC_WRITE_FIXTURES` to write any that is missing.
fn fixture(name: &str, method: FitMethod) -> Fit {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/fits-v1")
        .join(name);
    if std::env::var_os("SMC_WRITE_FIXTURES").is_some() && !path.exists() {
        quick(&model(), method).save(&path).unwrap();
    }
    Fit::load(path, &model()).unwrap()
}

#[test]
fn files_of_format_version_1_still_open() {
    let (posterior, grid) = (
        fixture("posterior.fit", FitMethod::Pmmh),
        Grid::new(&short_nile()),
    );
    assert_eq!(
        (posterior.draws().dim(), posterior.data().dim()),
        ((4, 200, 2), (24, 1))
    );
    let (found, [mean, sd]) = (
        posterior.marginal("obs_sd").unwrap(),
        grid.moments(|exact| [exact.sds[0], 0.0]),
    );
    assert_within_reported_error(found.mean, found.mean_se(), sd / 5.0, mean);
    assert_eq!(posterior.forecast(&Engine::cpu(), 2).unwrap().steps(), 2);

    let (maximum, fresh) = (
        fixture("maximum.fit", FitMethod::If2),
        quick(&model(), FitMethod::If2),
    );
    let [stored, found] = [&maximum, &fresh].map(|fit| fit.maximum().unwrap());
    assert!((stored.aic() - found.aic()).abs() < 1e-6 && stored.traces.len() == 2);
}

#[test]
fn a_fit_whose_model_another_release_recorded_differently_opens_and_is_refreshed() {
    use sha2::{Digest, Sha256};
    let (_folder, path) = saved(
        &Fitter::new(&variant(""))
            .seed(1)
            .run(&Engine::cpu(), &short_nile())
            .unwrap(),
    );
    let mut file: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    file["fit"]["release"] = "9.9.9".into();
    file["sha256"] = format!("{:x}", Sha256::digest(file["fit"].to_string())).into();
    fs::write(&path, file.to_string()).unwrap();
    assert_eq!(
        Fit::load(&path, &variant(""))
            .unwrap()
            .revision(&short_nile())
            .unwrap(),
        None
    );

    let unverified = Fit::load(&path, &variant("transition")).unwrap();
    // Saving it again must not vouch for it.
    unverified.save(&path).unwrap();
    for fit in [
        unverified,
        Fit::load(&path, &variant("transition")).unwrap(),
    ] {
        assert_eq!(
            fit.revision(&short_nile())
                .unwrap()
                .unwrap()
                .other_release
                .unwrap(),
            "9.9.9"
        );
        let refreshed = fit.update(&Engine::cpu(), &short_nile()).unwrap();
        assert_eq!(refreshed.revision(&short_nile()).unwrap(), None);
    }
}
