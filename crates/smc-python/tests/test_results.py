"""Results against exact answers, and what they turn into."""

import pickle

import arviz
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import smckit as smc
import twins

LEVELS = np.array([[0.3, 1.8, 0.9, 1.1], [-0.2, 0.1, 1.4, 0.6]])
LAKES = pd.DataFrame(
    {"lake": np.repeat(["upper", "lower"], 4), "step": [1, 2, 3, 4] * 2, "y": LEVELS.ravel()}
)


@smc.state_space_model
def offset(m):
    """Each observation is normal about `shift`, with variance 2."""
    shift, x = m.parameter("shift", 0, prior=smc.Normal(0, 1)), m.state("x", smc.Normal(0, 1))
    m.observe("y", smc.Normal(shift + m.transition(x, smc.Normal(0, 1)), 1))


def assert_near(marginal, exact):
    assert abs(marginal.mean - exact) < 4 * marginal.mean_se


def test_a_fit_and_all_that_follows_from_it(tmp_path):
    fit = smc.fit(offset, LEVELS[0, :3], seed=1)
    assert_near(fit.marginals["shift"], LEVELS[0, :3].sum() / 5)
    fit.save(tmp_path / "offset.fit")
    fit = smc.Fit.load(tmp_path / "offset.fit", offset).update(LEVELS[0], seed=1)
    mean = LEVELS[0].sum() / 6
    assert_near(fit.marginals["shift"], mean)
    assert "1 row is new" in repr(fit)

    ahead = fit.forecast(steps=2)
    assert ahead.to_pandas().index.tolist() == [5, 6]
    raised = ahead.scenario(smc.Scenario().shift("shift", 2, since=6))
    np.testing.assert_allclose(raised.total("y", minus=ahead).values, 2)
    chance = scipy.stats.norm(
        fit.estimate["shift"], np.sqrt(2 + fit.marginals["shift"].sd ** 2)
    ).sf(1)
    assert_near(ahead.since(6).exceeds("y", 1).marginal, chance)
    past = fit.smooth()
    assert past.followed_by(past.forecast(2)).of("y")[0, :4].tolist() == LEVELS[0].tolist()
    assert (
        fit.simulate().of("y").shape[1] == len(fit.predictive().filter(checks=True).checks.pit) == 4
    )
    with pytest.raises(smc.SavedFitError):
        smc.Fit.load(tmp_path / "offset.fit", twins.dam)


def test_a_panel_has_each_units_own_parameter():
    options = dict(unit="lake", specific="shift", seed=1)
    top = smc.fit(offset, LAKES, method="if2", **options)
    assert top.estimate == pytest.approx({"shift[upper]": 1.025, "shift[lower]": 0.475}, abs=1e-4)
    assert_near(top.predictive_of("lower").forecast(1).total("y").marginal, 0.475)
    fit = smc.fit(offset, LAKES, **options)
    assert_near(fit.marginals["shift[upper]"], 4.1 / 6)
    assert_near(
        fit.predictive_of("upper").forecast(1).total("y").marginal, fit.estimate["shift[upper]"]
    )
    assert fit.to_arviz().posterior["shift"].sel(shift_dim="lower").mean() == pytest.approx(
        fit.estimate["shift[lower]"]
    )

    values = pd.DataFrame({"lake": ["a", "b"], "shift": [-100, 100]})
    drawn = smc.simulate(offset, 5, unit="lake", parameters=values, seed=1).to_pandas()
    assert drawn["y"].groupby("lake").mean().round(-1).to_dict() == {"a": -100, "b": 100}
    assert (
        smc.smooth(offset, drawn, unit="lake", parameters=values)
        .to_pandas()
        .index.equals(drawn.index)
    )


def test_coupled_units_in_one_block_have_the_joint_likelihood():
    @smc.state_space_model
    def stream(m):
        x = m.state("x", smc.Normal(0, 1))
        m.observe("y", smc.Normal(m.transition(x, smc.Normal(m.coupled(x.previous), 1)), 1))

    coupling = pd.DataFrame({"from": ["upper"], "to": ["lower"], "weight": [0.8]})
    run = smc.filter(
        stream, LAKES.assign(river="one"), unit="lake", coupling=coupling, blocks="river", seed=1
    )
    loadings = np.block([[np.eye(4), np.zeros((4, 4))], [0.8 * np.eye(4, k=-1), np.eye(4)]])
    exact = scipy.stats.multivariate_normal(cov=loadings @ loadings.T + np.eye(8)).logpdf(
        LEVELS.ravel()
    )
    assert abs(run.log_likelihood - exact) < 4 * run.log_likelihood_se


def test_group_effects_and_each_rows_likelihood():
    @smc.bayes_model
    def lakes(m):
        m.observe("y", smc.Normal(m.effects("level", m.factor("lake"), smc.Normal(0, 1)), 1))

    posterior = smc.sample(lakes, LAKES, seed=1)
    assert_near(posterior.marginals["level[upper]"], 4.1 / 5)
    exact = scipy.stats.multivariate_normal(cov=np.eye(4) + 1).logpdf(LEVELS).sum()
    assert abs(posterior.log_evidence - exact) < 4 * posterior.log_evidence_se
    expected = scipy.stats.norm(posterior.to_pandas()["level[lower]"]).logpdf(LEVELS[1, 0])
    np.testing.assert_allclose(posterior.by_row().log_likelihoods[:, 4], expected)
    new = posterior.by_row({"lake": ["upper"], "y": [np.nan]}).observations[:, 0, 0]
    assert abs(new.mean() - 4.1 / 5) < 4 * np.sqrt(1.2 / 2000)
    assert arviz.loo(posterior.to_arviz(by_row=True)).n_data_points == 8
    new = smc.prior_draws(lakes, LAKES, seed=1).by_row().observations[:, 0, 0]
    assert abs(new.var() - 2) < 4 * np.sqrt(8 / len(new))


def arma(m):
    mu, (phi, theta) = (
        m.unknown("mu", smc.Normal(0, 10)),
        [m.unknown(name, smc.Normal(0, 2)) for name in ("phi", "theta")],
    )
    sigma = m.unknown("sigma", smc.HalfCauchy(2.5))

    def row(last, error):
        mean = mu + phi * last + theta * error
        y = m.observe("y", smc.Normal(mean, sigma))
        return y, y - mean

    m.carry([mu, 0], row)


def hmm(m):
    theta = [m.unknown(name, smc.Dirichlet([1, 1])) for name in ("theta1", "theta2")]
    low = m.unknown("mu[1]", smc.Normal(3, 1).truncated(0))
    high = m.unknown("mu[2]", smc.Normal(10, 1).truncated(low))
    m.log_weight(smc.Normal(-10, 1).log_cdf(-low))
    m.observe_hidden_markov("y", [0.5, 0.5], theta, smc.Normal([low, high], 1))


def kidiq(m):
    beta, sigma = m.unknowns("beta", [smc.Flat()] * 4), m.unknown("sigma", smc.HalfCauchy(2.5))
    hs, iq = m.covariate("hs"), m.covariate("iq")
    m.observe("y", smc.Normal(beta @ [1, hs, iq, hs * iq], sigma))


@pytest.mark.parametrize("function", [arma, hmm, kidiq])
def test_posteriors_of_posteriordb(function):
    name = function.__name__
    posterior = smc.sample(smc.bayes_model(function), f"posteriors/{name}.csv", seed=1)
    reference = pd.read_csv("posteriors/reference.csv").query("posterior == @name")
    assert len(reference) >= 4
    for _, unknown, mean, sd in reference.iloc[:, :4].itertuples(index=False):
        assert abs(posterior.marginals[unknown].mean - mean) < 0.1 * sd


def test_arrays_of_unknowns_and_of_observations():
    @smc.bayes_model
    def model(m):
        b = m.unknown("b", smc.Normal(np.zeros((2, 2)), 1))
        factor = m.unknown("r", smc.Lkj(2, 2))
        m.derived("variance", np.diag(factor @ factor.T))
        m.observe("y", smc.Normal(b[0], 1))

    posterior = smc.sample(model, LEVELS.T, seed=1)
    assert_near(posterior.marginals["b[1,2]"], 1.9 / 5)
    assert_near(posterior.marginals["b[2,1]"], 0)
    assert posterior.marginals["variance[2]"].mean == pytest.approx(1)


RESULTS = {
    "filter": lambda: smc.filter(
        offset, LEVELS[0], checks=True, forecast=2, quantiles=[0.1, 0.9], seed=1
    ),
    "smooth": lambda: smc.smooth(offset, LEVELS[0], seed=1),
    "panel": lambda: smc.filter(offset, LAKES, unit="lake", seed=1),
    "simulation": lambda: smc.simulate(twins.dam, "nile.csv", seed=1),
    "forecast": lambda: smc.forecast(twins.dam, "nile.csv", future={"year": [1971, 1972]}),
    "posterior": lambda: smc.fit(offset, LEVELS[0], seed=1, progress=lambda _: None),
    "maximum": lambda: smc.fit(smc.models.local_level(), "nile.csv", method="if2", seed=1),
    "profile": lambda: smc.profile(offset, LEVELS[0], "shift", seed=1),
    "sample": lambda: smc.sample(
        smc.models.logistic(), "pima.csv", covariates=["glu", "bmi"], seed=1
    ),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_each_result_prints_pickles_and_gives_a_table_and_a_figure(kind):
    result = RESULTS[kind]()
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result) and "object at" not in repr(result)
    pd.testing.assert_frame_equal(copy.to_pandas(), result.to_pandas())
    assert copy.to_polars().height == len(result.to_pandas()) > 0
    figure = copy.plot()
    figure.canvas.draw()
    assert all(panel.has_data() for panel in figure.axes)


def test_doubts_are_warnings_at_the_users_line_and_untrusted_numbers_are_withheld():
    with pytest.warns(smc.DiagnosticWarning) as caught:
        run = smc.filter(offset, [0, 1, 9], method="bootstrap", particles=20, seed=1)
    assert [str(warning.message) for warning in caught] == run.warnings
    assert caught[0].filename == __file__
    with pytest.raises(smc.WithheldError):
        smc.filter(offset, [0, 1, 90], method="bootstrap", most_particles=1024, seed=1)


def test_setting_a_value_changes_that_model_alone():
    changed = offset.copy()
    for value in (1, 2):
        changed.set("shift", value)
    assert (changed.parameters["shift"].value, offset.parameters["shift"].value) == (2, 0)
    exact = scipy.stats.norm(2, np.sqrt(2)).logpdf(LEVELS[0]).sum()
    assert smc.filter(changed, LEVELS[0]).log_likelihood == pytest.approx(exact)


def test_a_volatility_model_takes_returns_on_trading_days():
    @smc.state_space_model
    def volatility(m):
        mu = m.parameter("mu", 1.2, prior=smc.Normal(0, 2))
        rho = m.parameter("rho", 0.97, prior=smc.Beta(9, 1))
        sigma = m.parameter("sigma", 0.2, prior=smc.HalfNormal(0.5))
        x = m.state("x", smc.Normal(mu, sigma / np.sqrt(1 - rho**2)))
        x = m.transition(x, smc.Normal(mu + rho * (x.previous - mu), sigma))
        m.observe("y", smc.Normal(0, np.exp(x / 2)))

    returns = pd.read_csv("brent.csv")[:60]
    returns["return"] = 100 * np.log(returns.pop("price")).diff()
    fit = smc.fit(volatility, returns, seed=1)
    assert fit.to_arviz().observed_data["y"].size == 60
    assert (
        fit.forecast(steps=20).to_pandas().index.tolist()
        == pd.bdate_range(returns["date"][59], periods=21)[1:].tolist()
    )


def test_a_fit_that_overrode_its_model_loads_with_that_model(tmp_path):
    model, path = twins.volatility, tmp_path / "held.fit"
    options = dict(hold={"rho": 0.9}, priors={"mu": smc.Normal(1, 1)}, method="if2", iterations=2)
    fit = smc.fit(model, LEVELS[0], particles=100, seed=1, **options)
    for _ in range(2):
        fit.save(path)
        fit = smc.Fit.load(path, model)
    assert fit.parameters["rho"] == 0.9 and fit.names == ["mu", "sigma"]
    with pytest.raises(smc.SettingError, match="give the old rows too"):
        fit.update(LEVELS[1, :2])
    with pytest.raises(smc.SettingError, match="changes nothing"):
        fit.forecast(1).scenario(smc.Scenario())


def test_a_missing_value_that_would_be_carried_on_is_refused_at_its_row():
    with pytest.raises(smc.DataError, match="row 2.*carries it"):
        smc.sample(smc.bayes_model(arma), [0.3, 1.8, np.nan, 1.1])


def test_correlated_effects_have_the_exact_evidence():
    covariance = np.array([[1, 0.3], [0.3, 0.25]])

    @smc.bayes_model
    def lakes(m):
        level, slope = m.effects("u", m.factor("lake"), smc.MultivariateNormal([0, 0], covariance))
        m.observe("y", smc.Normal(level + slope * m.covariate("step"), 1))

    posterior, design = (
        smc.sample(lakes, LAKES, seed=1),
        np.vander([1, 2, 3, 4], 2, increasing=True),
    )
    spread = design @ covariance @ design.T + np.eye(4)
    assert (
        abs(
            posterior.log_evidence
            - scipy.stats.multivariate_normal(cov=spread).logpdf(LEVELS).sum()
        )
        < 4 * posterior.log_evidence_se
    )
    assert_near(
        posterior.marginals["u[upper][2]"],
        (covariance @ design.T @ np.linalg.solve(spread, LEVELS[0]))[1],
    )
