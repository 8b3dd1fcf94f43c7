"""The eight models of examples/posteriors, in NumPyro. Each takes its file's rows."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro import sample

numpyro.enable_x64()


def flat(name: str, support: Any = dist.constraints.real, shape: tuple[int, ...] = ()) -> Any:
    return sample(name, dist.ImproperUniform(support, (), shape))


def kidiq(rows: Any) -> None:
    y, hs, iq = rows.T
    beta = flat("beta", shape=(4,))
    mean = beta[0] + beta[1] * hs + beta[2] * iq + beta[3] * (hs * iq)
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfCauchy(2.5))), obs=y)


def diamonds(rows: Any) -> None:
    b = sample("b", dist.Normal(0, 1).expand([24]))
    intercept = sample("Intercept", dist.StudentT(3, 8, 10))
    sigma = sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 10)))
    sample("y", dist.Normal(intercept + jnp.dot(rows[:, 1:], b), sigma), obs=rows[:, 0])


def radon(rows: Any) -> None:
    y, floor, county = rows.T
    beta, mu = sample("means", dist.Normal(0, 10).expand([2]))
    tau, sigma = sample("sigmas", dist.HalfNormal(1).expand([2]))
    z = sample("z", dist.Normal(0, 1).expand([85]))
    sample("y", dist.Normal(mu + tau * z[county.astype(int)] + beta * floor, sigma), obs=y)


def garch(rows: Any) -> None:
    y, mu, alpha0 = rows[:, 0], flat("mu"), flat("alpha0", dist.constraints.positive)
    alpha1 = sample("alpha1", dist.Beta(1, 2))
    beta1 = sample("beta1", dist.Uniform(0, 1 - alpha1))

    def row(variance: Any, y: Any) -> tuple[Any, Any]:
        return alpha0 + alpha1 * (y - mu) ** 2 + beta1 * variance, variance

    sample("y", dist.Normal(mu, jnp.sqrt(jax.lax.scan(row, 0.25, y)[1])), obs=y)


def arma(rows: Any) -> None:
    mu = sample("mu", dist.Normal(0, 10))
    phi, theta = sample("slopes", dist.Normal(0, 2).expand([2]))

    def row(last: Any, y: Any) -> tuple[Any, Any]:
        error = y - mu - phi * last[0] - theta * last[1]
        return (y, error), error

    errors = jax.lax.scan(row, (mu, 0.0), rows[:, 0])[1]
    numpyro.factor(
        "y", dist.Normal(0, sample("sigma", dist.HalfCauchy(2.5))).log_prob(errors).sum()
    )


def hmm(rows: Any) -> None:
    theta = sample("theta", dist.Dirichlet(jnp.ones(2)).expand([2]))
    mu = flat("mu", dist.constraints.positive_ordered_vector, (2,))
    numpyro.factor("prior", dist.Normal(jnp.array([3.0, 10.0]), 1).log_prob(mu).sum())

    def row(logs: Any, emissions: Any) -> tuple[Any, None]:
        return jax.nn.logsumexp((logs + emissions)[:, None] + jnp.log(theta), axis=0), None

    logs = jax.lax.scan(row, jnp.zeros(2), dist.Normal(mu, 1).log_prob(rows))[0]
    numpyro.factor("y", jax.nn.logsumexp(logs))


def lynx_hare(rows: Any) -> None:
    means, sds = jnp.array([1, 0.05, 1, 0.05]), jnp.array([0.5, 0.05, 0.5, 0.05])
    theta = sample("theta", dist.TruncatedNormal(means, sds, low=0))
    start = sample("z_init", dist.LogNormal(jnp.log(10), 1).expand([2]))
    sigma = sample("sigma", dist.LogNormal(-1, 1).expand([2]))

    def slope(logs: Any) -> Any:
        u, v = jnp.exp(jnp.minimum(logs, 20))
        return jnp.array([theta[0] - theta[1] * v, theta[3] * u - theta[2]])

    def quarter(x: Any, _: None) -> tuple[Any, Any]:
        a = slope(x)
        b = slope(x + a / 8)
        c = slope(x + b / 8)
        return x + (a + 2 * b + 2 * c + slope(x + c / 4)) / 24, x

    logs = jax.lax.scan(quarter, jnp.log(start), length=4 * len(rows))[1][::4]
    sample("y", dist.LogNormal(logs, sigma), obs=rows)


def gp_counts(rows: Any) -> None:
    k, x = rows.T
    rho, alpha = sample("rho", dist.Gamma(25, 4)), sample("alpha", dist.HalfNormal(2))
    covariance = alpha**2 * jnp.exp(-0.5 * ((x[:, None] - x) / rho) ** 2) + 1e-10 * jnp.eye(len(x))
    f = jnp.linalg.cholesky(covariance) @ sample("z", dist.Normal(0, 1).expand([len(x)]))
    sample("k", dist.Poisson(jnp.exp(f)), obs=k.astype(int))
