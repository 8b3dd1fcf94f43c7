"""The sampler of `examples/vsmc_mixture.rs` in JAX, as one compiled scan over the temperatures.

A population has a row for each coordinate: four means, four log precisions and three log ratios of
the weights. Path sampling is by the trapezoid, without the extra nodes that smc reweighs to.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import log_softmax, logsumexp, softmax
from jax_filter import scattered

TEMPERATURES = 100
BLOCKS = [(0, 4), (4, 8), (8, 11)]
HALF_LOG_TAU = 0.5 * np.log(2 * np.pi).item()

Likelihood = Callable[[Array, Array, Array, Array], Array]


class Cloud(NamedTuple):
    free: Array
    log_prior: Array
    log_likelihood: Array


def point_term(y: Array, mu: Array, half_precision: Array, log_peak: Array) -> Array:
    terms = [log_peak[k] - half_precision[k] * (y - mu[k]) ** 2 for k in range(4)]
    top = jnp.maximum(jnp.maximum(terms[0], terms[1]), jnp.maximum(terms[2], terms[3]))
    return top + jnp.log(sum(jnp.exp(term - top) for term in terms))


def points_first(ys: Array, *components: Array) -> Array:
    return point_term(ys[:, None], *components).sum(axis=0)


def points_last(ys: Array, *components: Array) -> Array:
    return point_term(ys, *(part[..., None] for part in components)).sum(axis=1)


def looped(ys: Array, *components: Array) -> Array:
    def add(total: Array, y: Array) -> tuple[Array, None]:
        return total + point_term(y, *components), None

    return jax.lax.scan(add, jnp.zeros_like(components[0][0]), ys, unroll=20)[0]


LIKELIHOODS: list[Likelihood] = [points_first, points_last, looped]


def prior_constants(ys: Array) -> tuple[Array, Array, Array]:
    """The mean and sd of each mean, and the rate of each precision."""
    spread = jnp.ptp(ys)
    return ys.min() + spread / 2, spread, spread * spread / 50


def evaluate(likelihood: Likelihood, ys: Array, free: Array) -> Cloud:
    middle, spread, rate = prior_constants(ys)
    mu, log_precision = free[:4], free[4:8]
    precision = jnp.exp(log_precision)
    log_w = log_softmax(jnp.concatenate([free[8:], jnp.zeros_like(free[:1])]), axis=0)
    log_prior = 2 * log_precision - rate * precision + log_w - 0.5 * ((mu - middle) / spread) ** 2
    log_peak = log_w + 0.5 * log_precision - HALF_LOG_TAU
    return Cloud(free, log_prior.sum(axis=0), likelihood(ys, mu, 0.5 * precision, log_peak))


def draw_prior(ys: Array, n: int, key: Array) -> Array:
    middle, spread, rate = prior_constants(ys)
    k1, k2 = jax.random.split(key)
    waits = jnp.maximum(jax.random.exponential(k2, (3, 4, n)), 1e-30)
    mu = middle + spread * jax.random.normal(k1, (4, n))
    ratios = waits[2, :3] / waits[2, 3]
    return jnp.concatenate([mu, jnp.log((waits[0] + waits[1]) / rate), jnp.log(ratios)])


def log_evidences(likelihood: Likelihood, n: int, ys: Array, key: Array) -> tuple[Array, Array]:
    """By the product of normalisers, and by path sampling."""
    State = tuple[Cloud, Array, Array]

    def stage(state: State, inputs: tuple[Array, Array, Array]) -> tuple[State, Array]:
        (cloud, log_w, sizes), (exponent, rise, key) = state, inputs
        keys = jax.random.split(key, 1 + 2 * len(BLOCKS))
        before = softmax(log_w) @ cloud.log_likelihood
        log_w = log_w + rise * cloud.log_likelihood
        increment = logsumexp(log_w)
        log_w = log_w - increment
        w = jnp.exp(log_w)
        area = 0.5 * rise * (before + w @ cloud.log_likelihood)
        centred = cloud.free - (cloud.free @ w)[:, None]
        covariance = (centred * w) @ centred.T

        def resample() -> tuple[Cloud, Array]:
            cumulative = jnp.cumsum(w)
            parents = scattered(cumulative / cumulative[-1], jax.random.uniform(keys[0]))
            return Cloud(*(part[..., parents] for part in cloud)), jnp.full_like(w, -np.log(n))

        cloud, log_w = jax.lax.cond(w @ w > 2 / n, resample, lambda: (cloud, log_w))
        for block, (start, end) in enumerate(BLOCKS):
            factor = sizes[block] * jnp.linalg.cholesky(covariance[start:end, start:end])
            z = jax.random.normal(keys[1 + 2 * block], (end - start, n))
            jumps = (factor[:, :, None] * z).sum(axis=1)
            there = evaluate(likelihood, ys, cloud.free.at[start:end].add(jumps))
            gain = exponent * (there.log_likelihood - cloud.log_likelihood)
            gain += there.log_prior - cloud.log_prior
            accepts = jnp.log(jax.random.uniform(keys[2 + 2 * block], (n,))) < gain
            cloud = Cloud(*(jnp.where(accepts, *pair) for pair in zip(there, cloud, strict=True)))
            excess = accepts.astype(w.dtype).mean() - 0.234 - 0.2 / (end - start)
            sizes = sizes.at[block].multiply(jnp.exp(2 * excess))
        return (cloud, log_w, sizes), jnp.stack([increment, area])

    first, rest = jax.random.split(key)
    exponents = jnp.linspace(0, 1, TEMPERATURES + 1) ** 2
    sizes = jnp.array([2.38 / (end - start) ** 0.5 for start, end in BLOCKS])
    cloud = evaluate(likelihood, ys, draw_prior(ys, n, first))
    state = cloud, jnp.full_like(cloud.log_prior, -np.log(n)), sizes
    inputs = exponents[1:], jnp.diff(exponents), jax.random.split(rest, TEMPERATURES)
    by_product, by_path = jax.lax.scan(stage, state, inputs)[1].sum(axis=0)
    return by_product, by_path
