"""A model in Python gives the bits of its twin in Rust."""

import os

import numpy as np
import pandas as pd
import pytest
import smckit as smc
import twins
from measles import measles

pytestmark = pytest.mark.filterwarnings("ignore::smckit.DiagnosticWarning")
DEVICE = "opencl:" + os.environ.get("SMC_TEST_DEVICE", "portable")
DECLARED = "--set mu=1.2 --set rho=0.97 --set sigma=0.2"
PRIORS = "--prior mu=normal(0,2) --prior rho=beta(9,1) --prior sigma=halfnormal(0.5)"


def flags(options):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())


def assert_same(estimates, expected):
    assert estimates.names == [*expected["mean"]]
    np.testing.assert_array_equal(estimates.mean.T, [*expected["mean"].values()])
    np.testing.assert_array_equal(estimates.sd.T, [*expected["sd"].values()])


@pytest.fixture
def returns(tmp_path):
    path = tmp_path / "returns.csv"
    smc.simulate(twins.volatility, 60, seed=1).to_pandas()[["y"]].to_csv(path)
    return path


@pytest.mark.parametrize("method", ["auto", "twisted", "bootstrap", "guided", "auxiliary"])
def test_filters(rust, returns, method):
    expected = rust(
        f"smc filter volatility {DECLARED} --method {method} --seed 1 --forecast 3", returns
    )
    run = smc.filter(twins.volatility, returns, method=method, seed=1, forecast=3)
    assert (run.log_likelihood, run.method) == (expected["log_likelihood"], expected["method"])
    assert_same(run.filtered, expected)
    assert_same(run.forecast, expected["forecast"])


@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize("backend", ["cpu", DEVICE])
def test_every_backend(rust, returns, backend, precision):
    options = dict(method="guided", particles=1000, seed=2, precision=precision)
    expected = rust(f"smc filter volatility {DECLARED} {flags(options)} --backend cpu", returns)
    run = smc.filter(twins.volatility, returns, backend=backend, **options)
    assert run.backend.name.startswith(backend.split(":")[0])
    assert run.log_likelihood == expected["log_likelihood"]
    assert_same(run.filtered, expected)
    assert smc.check(twins.volatility, returns, backend=DEVICE, **options).agrees


@pytest.mark.parametrize("method", ["auto", "backward", "fixed-lag", "genealogy"])
def test_smoothers(rust, returns, method):
    options = dict(method=method, particles=500, seed=3)
    expected = rust(f"smc smooth volatility {DECLARED} {flags(options)}", returns)
    assert_same(smc.smooth(twins.volatility, returns, **options).smoothed, expected)


@pytest.mark.parametrize(
    "options",
    [
        dict(method="pmmh", iterations=100, warmup=100),
        dict(method="gibbs", iterations=100, warmup=100),
        dict(method="smc2", parameter_particles=128),
        dict(method="if2", iterations=10, particles=200),
    ],
    ids=lambda options: options["method"],
)
def test_fits(rust, returns, tmp_path, options):
    (tmp_path / "start.csv").write_text("mu,rho,sigma\n1.2,0.97,0.2\n")
    expected = rust(
        f"smc fit volatility {PRIORS} {flags(options)} --seed 4",
        returns,
        "--parameters",
        tmp_path / "start.csv",
    )
    fit = smc.fit(twins.volatility, returns, seed=4, **options)
    assert fit.estimate == expected["estimate" if fit.maximum else "mean"]
    assert fit.log_evidence == expected.get("log_evidence")


def test_the_kalman_filter_and_a_profile(rust):
    expected, run = rust("dam filter nile.csv"), smc.filter(twins.dam, "nile.csv")
    assert (run.method, run.log_likelihood) == ("kalman", expected["log_likelihood"])
    expected = rust("dam profile nile.csv --parameter drop --set since=1899 --seed 1")
    profile = smc.profile(twins.dam, "nile.csv", "drop", hold="since", seed=1)
    assert profile.interval == expected["interval"]


def test_the_sampler(rust):
    expected = rust("regression sample pima.csv --seed 5")
    posterior = smc.sample(twins.regression, pd.read_csv("pima.csv"), seed=5)
    assert posterior.log_evidence == expected["log_evidence"]
    assert {name: each.sd for name, each in posterior.marginals.items()} == expected["sd"]


def test_arrays_of_states(rust):
    options = dict(method="bootstrap", particles=64, seed=6)
    expected = rust(f"age_groups filter age_cases.csv {flags(options)}")
    assert_same(smc.filter(twins.age_groups, "age_cases.csv", **options).filtered, expected)


def test_a_panel_of_measles(rust):
    tables = dict(covariate_table="measles_covariates.csv", parameters="measles_mle.csv")
    options = dict(method="bootstrap", particles=64, seed=7, unit="town")
    expected = rust(
        f"measles filter measles_cases.csv {flags(tables | options)} --where town=Mold --where town=London"
    )
    frames = {
        role: pd.read_csv(path, float_precision="round_trip") for role, path in tables.items()
    }
    run = smc.filter(
        measles, "measles_cases.csv", where={"town": ["Mold", "London"]}, **frames, **options
    )
    assert run.log_likelihood_by_unit == expected["log_likelihood_by_unit"]


def test_a_simulation(rust):
    expected = rust(f"smc simulate volatility {DECLARED} --steps 20 --seed 8")
    assert (
        smc.simulate(twins.volatility, 20, seed=8).observations[:, 0].tolist()
        == expected["observations"]["y"]
    )


def test_a_fit_saved_by_either_language_forecasts_alike_in_the_other(rust, tmp_path):
    options, ours, theirs = (
        dict(iterations=100, warmup=100, seed=9),
        tmp_path / "a.fit",
        tmp_path / "b.fit",
    )
    smc.fit(twins.weekly_report, "daily_cases.csv", **options).save(ours)
    rust(f"weekly_report fit daily_cases.csv {flags(options)}", "--save", theirs)

    line = "weekly_report forecast daily_cases.csv --steps 7 --seed 1 --paths 800 --scenario contacts*=0.7@2026-04-30"
    expected = rust(line, "--from", ours)
    assert not expected["from"]["updated"]
    usual = smc.Fit.load(theirs, twins.weekly_report).forecast(7, seed=1, paths=800)
    changed = usual.scenario(
        smc.Scenario().scale("contacts", 0.7, since=pd.Timestamp("2026-04-30"))
    )
    assert usual.times.values.astype(str).tolist() == expected["forecast"]["dates"]
    assert_same(usual.estimates(), expected["forecast"])
    assert_same(changed.minus(usual).estimates(), expected["difference"])


def test_a_saved_fit_tells_the_other_language_how_to_read_its_data(rust, tmp_path):
    model, path = smc.models.local_level(), tmp_path / "leeds.fit"
    reading = dict(where={"town": "Leeds"}, columns="time", time="date", log_returns=True)
    fit = smc.fit(model, "measles_cases.csv", method="if2", seed=1, **reading)
    fit.save(path)
    expected = rust(
        "smc fit local-level measles_cases.csv --seed 1", "--from", path, "--save", path
    )
    assert expected["revision"] is None
    again = smc.Fit.load(path, model).update("measles_cases.csv")
    np.testing.assert_array_equal(again.data.values, fit.data.values)
