"""Traced values compute what NumPy does, and say what to write where they cannot."""

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
import smckit as smc

POINTS = [(0.3, 0.7), (-2.5, 0.5), (1.5, -0.4), (-0.75, -3.0), (0.0, 2.0)]
FIXED = np.array([[2.0, -1.0], [0.5, 3.0], [1.0, 4.0]])


def traced(function, *values):
    """The function's value, as the engine computes it from parameters."""
    shapes = []

    def model(m):
        result = smc.Real(
            function(*(m.parameter(f"p{k}", value) for k, value in enumerate(values)))
        )
        shapes.append(result.shape)
        state = m.state("x", result.ravel())
        m.transition(state, state.previous)
        m.observe("y", smc.Normal(0, 1))

    return smc.simulate(smc.state_space_model(model), 1, seed=1).states.reshape(shapes[0])


def assign(a, b):
    x = np.zeros_like(np.stack([a, a, a]))
    x[0], x[1:] = b, a
    x[2] += 1
    view, number = x[1:], a
    view *= 0.5
    number += 1
    rows = np.outer(x, [1, a])
    for row in rows:
        row /= 2 + row.sum() ** 2
    return rows


EXPRESSIONS = """
a + b, 1 - a, 2 / b, -a * b, abs(a), +a, a % b, a // b, 7 % b, a**3, b**-2, abs(b)**0.5, abs(b)**a, 2**a
a < b, a <= 0.3, 1 > a, a == 1.5, a != b, (a < 0) & (b < 0), (a < 0) | (b < 0), ~(a < b)
round(a), np.round(a, 1), np.rint(a), np.floor(a), np.ceil(a), np.trunc(a), np.sign(a), np.fmod(a, b)
np.exp(a), np.expm1(a), np.exp2(a), np.log(abs(b)), np.log1p(abs(a)), np.log2(abs(b)), np.log10(abs(b))
np.sin(a), np.cos(a), np.tan(a), np.arcsin(a / 3), np.arccos(a / 3), np.arctan(a), np.arctan2(a, b)
np.sinh(a), np.cosh(a), np.tanh(a), np.arcsinh(a), np.arccosh(2 + abs(a)), np.arctanh(a / 3)
np.cbrt(a), np.square(a), np.reciprocal(b), np.hypot(a, b), np.copysign(a, b), np.logaddexp(a, b)
np.maximum(a, b), np.minimum(0, a), np.clip(a, -1, 1), np.clip(a, None, b), np.isnan(a), np.isfinite(a)
np.where(a < b, a, 1), np.select([a < 0, b < 0], [a, b], 9), np.deg2rad(a), np.logical_not(a)
scipy.special.expit(a), scipy.special.logit(abs(b) / 4), scipy.special.erf(a), scipy.special.ndtr(a)
scipy.special.gammaln(abs(b)), sum([a, b, 1]), np.float32(2) * a, np.int64(3) + a
FIXED @ np.stack([a, b])
np.stack([a, b, a]) @ FIXED
(a * FIXED).T @ (FIXED + b)
np.dot(a * FIXED[0], FIXED[1]), np.sum(a * FIXED), np.mean(a + FIXED), np.prod(a + FIXED), np.max(a * FIXED)
(a * FIXED).sum(axis=0), (b + FIXED).mean(0), np.min(a * FIXED, axis=0), np.add.reduce(a * FIXED)
np.cumsum(a + FIXED), np.maximum.accumulate((a * FIXED).ravel())
np.exp(np.array([a, b])), np.array([a, b]) * b, np.log(np.array([a * a + 1, b * b]))
np.concatenate([a * FIXED[0], [b, 1]])[::-1]
np.diag(np.stack([a, b])), np.outer(np.stack([a, b]), FIXED[0]), np.roll(a * FIXED, 1, axis=0)[:2]
np.linalg.cholesky(FIXED.T @ FIXED + a * np.eye(2))
np.any(a * FIXED > 2), np.all(a + FIXED > -1), np.trace(a * FIXED), np.var(a * FIXED)
assign(a, b)
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_operators_and_functions_agree_with_numpy(expression):
    function = eval(f"lambda a, b: ({expression})")
    for point in POINTS:
        expected = np.array(function(*map(np.float64, point)), float)
        np.testing.assert_allclose(traced(function, *point), expected, rtol=1e-13, atol=1e-15)


def test_a_traced_index_chooses_a_number_or_a_row():
    assert traced(lambda k: [smc.Real(FIXED)[k], k.choose(FIXED)], 2).tolist() == [[1, 4]] * 2


def test_a_solver_and_a_gradient():
    rates = np.array([[-1.0, 0.5], [0.2, -0.3]])
    solved = traced(lambda end: smc.runge_kutta([1, 2], 0, end, 200, lambda _, x: rates @ x), 1.5)
    np.testing.assert_allclose(solved, scipy.linalg.expm(1.5 * rates) @ [1, 2], rtol=1e-9)
    slope = traced(lambda a, b: smc.gradient([a, b], lambda x: np.sin(x[0]) * x[1] ** 2), 0.3, 2)
    np.testing.assert_allclose(slope, [4 * math.cos(0.3), 4 * math.sin(0.3)])
    np.testing.assert_allclose(
        traced(lambda x: smc.periodic_bspline_basis(x, 6, 3, 1).sum(), 0.37), 1
    )


stats = scipy.stats
LAWS = [
    (smc.Normal(1, 2), stats.norm(1, 2)),
    (smc.LogNormal(1, 2), stats.lognorm(2, scale=math.e)),
    (smc.Uniform(-1, 3), stats.uniform(-1, 4)),
    (smc.Exponential(2), stats.expon(scale=0.5)),
    (smc.Gamma(3, 2), stats.gamma(3, scale=0.5)),
    (smc.GammaNoise(0.5, 2), stats.gamma(8, scale=0.25)),
    (smc.StudentT(1, 2, 3), stats.t(3, 1, 2)),
    (smc.HalfNormal(2), stats.halfnorm(scale=2)),
    (smc.HalfCauchy(2), stats.halfcauchy(scale=2)),
    (smc.HalfStudentT(2, 1), stats.halfcauchy(scale=2)),
    (smc.Normal(1, 2).truncated(-1, 5), stats.truncnorm(-1, 2, 1, 2)),
    (smc.Exponential(1).truncated(high=3), stats.truncexpon(3)),
    (smc.Cauchy(1, 2), stats.cauchy(1, 2)),
    (smc.Laplace(1, 2), stats.laplace(1, 2)),
    (smc.Weibull(3, 2), stats.weibull_min(3, scale=2)),
    (smc.InverseGamma(3, 2), stats.invgamma(3, scale=2)),
    (smc.Beta(3, 2), stats.beta(3, 2)),
    (smc.VonMises(1, 2), stats.vonmises(2, 1)),
    (smc.Bernoulli(0.3), stats.bernoulli(0.3)),
    (smc.Bernoulli.from_logit(math.log(3)), stats.bernoulli(0.75)),
    (smc.Categorical([1, 3]), stats.bernoulli(0.75)),
    (smc.Binomial(7, 0.3), stats.binom(7, 0.3)),
    (smc.Poisson(2), stats.poisson(2)),
    (smc.NegativeBinomial(2, 3), stats.nbinom(3, 0.6)),
    (smc.BetaBinomial(7, 3, 2), stats.betabinom(7, 3, 2)),
    (smc.Mixture([(1, smc.Bernoulli(0)), (3, smc.Bernoulli(1))]), stats.bernoulli(0.75)),
    (smc.Bernoulli(1).zero_inflated(0.25), stats.bernoulli(0.75)),
    (smc.Dirichlet([2, 3]), stats.dirichlet([2, 3])),
    (smc.Multinomial(5, [1, 3]), stats.multinomial(5, [0.25, 0.75])),
    (
        smc.MultivariateNormal([1, 2], FIXED.T @ FIXED),
        stats.multivariate_normal([1, 2], FIXED.T @ FIXED),
    ),
    (
        smc.MultivariateStudentT([1, 2], FIXED.T @ FIXED, 4),
        stats.multivariate_t([1, 2], FIXED.T @ FIXED, 4),
    ),
]


@pytest.mark.parametrize("ours, theirs", LAWS, ids=[repr(law) for law, _ in LAWS])
def test_densities_agree_with_scipy(ours, theirs):
    x = np.reshape(theirs.rvs(random_state=1), ours.shape)
    expected = (theirs.logpmf if hasattr(theirs, "logpmf") else theirs.logpdf)(x)
    np.testing.assert_allclose(traced(lambda: ours.log_density(x)), expected, rtol=1e-10)


def moved(m):
    x = m.state("x", smc.Normal(0, 1))
    return m.transition(x, smc.Normal(x.previous, 1))


MISTAKES = {
    "np.where": lambda m: 1 if moved(m) > 0 else 2,
    "np.maximum": lambda m: max(moved(m), 0),
    "np.exp": lambda m: math.exp(moved(m)),
    "index.choose": lambda m: [1, 2][moved(m)],
    "state.previous": lambda m: np.exp(m.state("x", 0)),
    "m.transition returns": lambda m: 0.5 * m.state("x", 0),
    "m.draw": lambda m: moved(m) + smc.Normal(0, 1),
    "smc's distributions": lambda m: m.observe("y", stats.norm(0, 1)),
    "linalg.solve cannot be traced": lambda m: np.linalg.solve(np.eye(2) * moved(m), [1, 2]),
    "no mean over the data": lambda m: m.covariate("x").mean(),
    "no std over the data": lambda m: np.std(m.covariate("x")),
    "for x[condition] = a": lambda m: smc.Real([1, 2]).__setitem__(moved(m) < 0, 0),
    "a = a + x": lambda m: np.ones(2).__iadd__(moved(m)),
    "has shape (2,)": lambda m: m.transition(m.state("x", [0, 0]), 1),
    "must return": lambda m: m.repeat(3, 0, lambda k, x: None),
    "returns [(), (), ()]": lambda m: m.repeat(3, [0, 0], lambda k, x, y: (x, y, k)),
    "need [(2,), (2, 2)]": lambda m: smc.MultivariateNormal([0, 0], [1, 1]),
    "other parameters": lambda m: m.parameter("b", 0, prior=smc.Normal(2 * m.parameter("a", 0), 1)),
}


@pytest.mark.parametrize("advice", MISTAKES)
def test_a_mistake_says_what_to_write_at_the_users_line(advice):
    with pytest.raises(smc.TracingError) as raised:
        smc.state_space_model(MISTAKES[advice])
    assert advice in str(raised.value)
    assert MISTAKES[advice].__code__.co_firstlineno in [
        entry.lineno + 1 for entry in raised.traceback
    ]


def test_a_mistake_that_rust_finds_names_the_line():
    def model(m):
        m.observe("y", smc.Normal(moved(m), -1))

    with pytest.raises(
        smc.ModelError, match=f"sd.*test_tracing.py, line {model.__code__.co_firstlineno + 1}"
    ):
        smc.state_space_model(model)


def test_values_cannot_leave_their_model_or_their_loop():
    kept = []

    def first(m):
        kept.append(moved(m))
        m.observe("y", smc.Normal(kept[0], 1))

    def leaky(m):
        m.repeat(3, moved(m), lambda _, x: kept.append(2 * x) or x)
        m.observe("y", smc.Normal(kept[-1], 1))

    smc.state_space_model(first)
    with pytest.raises(smc.TracingError, match="belongs to a model"):
        smc.state_space_model(first)
    with pytest.raises(smc.ModelError, match="loop"):
        smc.state_space_model(leaky)


def test_random_misuse_gives_a_model_or_a_typed_error():
    random = np.random.default_rng(1)
    calls = "state angle transition named observe derived draw coupled log_weight repeat time interpolated propose accumulator table time_step".split()
    laws = [smc.Normal, smc.Binomial, smc.Multinomial, smc.MultivariateNormal, smc.Sorted]
    built = 0

    def model(m):
        values = [
            0,
            -1,
            2,
            1e300,
            np.nan,
            np.inf,
            [],
            [1, 2],
            np.eye(2),
            "a",
            "b",
            "",
            moved(m),
            lambda _, x: x,
        ]
        for _ in range(30):
            pick = random.integers(len(calls) + len(laws))
            call = getattr(m, calls[pick]) if pick < len(calls) else laws[pick - len(calls)]
            try:
                values.append(
                    call(
                        *(
                            values[k]
                            for k in random.integers(len(values), size=random.integers(1, 4))
                        )
                    )
                )
            except (TypeError, ValueError):
                pass
        m.observe("y", smc.Normal(values[12], 1))

    for _ in range(300):
        try:
            smc.state_space_model(model)
            built += 1
        except smc.ModelError:
            pass
    assert 0 < built < 300
