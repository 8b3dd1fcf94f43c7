"""The bootstrap filter in JAX, resampling systematically at every step."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from workload import MU, RHO, SIGMA, TIMED_RUNS, observations

Ancestors = Callable[[Array, Array], Array]


def searched(cumulative: Array, u: Array) -> Array:
    n = len(cumulative)
    points = (jnp.arange(n) + u) / n
    return jnp.minimum(jnp.searchsorted(cumulative, points, method="scan_unrolled"), n - 1)


def scattered(cumulative: Array, u: Array) -> Array:
    n = len(cumulative)
    ends = jnp.ceil(cumulative * n - u).astype(jnp.int32)
    marks = jnp.zeros(n, jnp.int32).at[ends].add(1, mode="drop")
    return jnp.minimum(jnp.cumsum(marks, dtype=jnp.int32), n - 1)


def log_likelihood(
    ancestors: Ancestors, n: int, ys: Array, key: Array, rho: Array, sigma: Array
) -> Array:
    def step(x: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        y, key = inputs
        log_w = -0.5 * (np.log(2 * np.pi).item() + x + y * y * jnp.exp(-x))
        top = log_w.max()
        cumulative = jnp.cumsum(jnp.exp(log_w - top))
        total = cumulative[-1]
        k1, k2 = jax.random.split(key)
        x = x[ancestors(cumulative / total, jax.random.uniform(k1))]
        x = MU + rho * (x - MU) + sigma * jax.random.normal(k2, (n,))
        return x, top + jnp.log(total / n)

    first, rest = jax.random.split(key)
    x = MU + sigma / (1 - rho**2) ** 0.5 * jax.random.normal(first, (n,))
    return jax.lax.scan(step, x, (ys, jax.random.split(rest, len(ys))))[1].sum()


def time_variants(
    precision: str, n: int, steps: int, parameters: tuple[ArrayLike, ArrayLike] = (RHO, SIGMA)
) -> Iterator[tuple[str, float, float]]:
    """Each way of finding ancestors, its median seconds without compiling, and its mean answer.

    If rho and sigma are arrays, there is a filter for each entry.
    """
    jax.config.update("jax_enable_x64", precision == "f64")
    ys, key = jnp.asarray(observations(steps)), jax.random.key(1)
    rho, sigma = map(jnp.asarray, parameters)
    inputs = jax.random.split(key, len(rho)) if rho.ndim else key, rho, sigma
    for ancestors in searched, scattered:
        one = partial(log_likelihood, ancestors, n, ys)
        run = jax.jit(jax.vmap(one) if rho.ndim else one)
        value = float(run(*inputs).mean())
        times = []
        for _ in range(TIMED_RUNS):
            start = time.perf_counter()
            run(*inputs).block_until_ready()
            times.append(time.perf_counter() - start)
        name = f"JAX {jax.__version__}, {ancestors.__name__}, {jax.devices()[0].device_kind}"
        yield name, float(np.median(times)), value
