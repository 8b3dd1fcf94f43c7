"""Times the bootstrap filter in JAX, in several variants, on the jobs from standard input."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax_models import MODELS
from workload import Job, Timing, read_jobs, write_timings


def searched(cumulative: Array, u: Array) -> Array:
    n = len(cumulative)
    points = (jnp.arange(n) + u) / n
    return jnp.minimum(jnp.searchsorted(cumulative, points, method="scan_unrolled"), n - 1)


def scattered(cumulative: Array, u: Array) -> Array:
    n = len(cumulative)
    ends = jnp.ceil(cumulative * n - u).astype(jnp.int32)
    marks = jnp.zeros(n, jnp.int32).at[ends].add(1, mode="drop")
    return jnp.minimum(jnp.cumsum(marks, dtype=jnp.int32), n - 1)


@dataclass(frozen=True)
class Variant:
    ancestors: Callable[[Array, Array], Array] = scattered
    generator: str = "threefry2x32"
    unroll: int = 1

    def __str__(self) -> str:
        unrolled = ", unrolled" if self.unroll > 1 else ""
        return f"{self.ancestors.__name__}, {self.generator.removesuffix('2x32')}{unrolled}"


def variants(job: Job) -> list[Variant]:
    """A cold start compiles only one."""
    if job.timed_runs == 0:
        return [Variant()]
    usual = [Variant(), Variant(generator="rbg"), Variant(searched)]
    is_short = job.filters * job.particles <= 1 << 20 and job.model == "volatility"
    return usual + [Variant(unroll=8), Variant(searched, unroll=8)] * is_short


def log_likelihood(job: Job, variant: Variant, key: Array) -> Array:
    model = MODELS[job.model](job.parameters, job.particles)

    def step(state: list[Array], inputs: tuple[Array, Array, Array]) -> tuple[list[Array], Array]:
        y, u, key = inputs
        log_w = model.log_weight(y, state)
        top = log_w.max()
        cumulative = jnp.cumsum(jnp.exp(log_w - top))
        total = cumulative[-1]
        parents = variant.ancestors(cumulative / total, u)
        state = [column.at[parents].get(mode="promise_in_bounds") for column in state]
        return model.move(key, state), top + jnp.log(total / job.particles)

    ys, (first, offsets, moves) = jnp.asarray(job.observations), jax.random.split(key, 3)
    inputs = ys, jax.random.uniform(offsets, (len(ys),)), jax.random.split(moves, len(ys))
    return jax.lax.scan(step, model.start(first), inputs, unroll=variant.unroll)[1].sum()


def mean_of_filters(job: Job, variant: Variant, seed: Array) -> Array:
    key, one = jax.random.key(seed, impl=variant.generator), partial(log_likelihood, job, variant)
    return (
        one(key) if job.filters == 1 else jax.vmap(one)(jax.random.split(key, job.filters)).mean()
    )


def compile_filter(job: Job, variant: Variant) -> Callable[[Array], Array]:
    with jax.enable_x64(job.precision == "f64"):
        return jax.jit(partial(mean_of_filters, job, variant)).lower(jnp.uint32(0)).compile()


def time_filter(job: Job, variant: Variant, run: Callable[[Array], Array]) -> Timing:
    seconds, values = [], []
    for seed in map(jnp.uint32, range(1 + job.timed_runs)):
        start = time.perf_counter()
        value = run(seed).block_until_ready()
        seconds.append(time.perf_counter() - start)
        values.append(float(value))
    return Timing(f"JAX {jax.__version__} ({variant})", seconds[1:], values)


def main() -> None:
    jobs = read_jobs()
    # All compiling ends before any timing starts.
    with ThreadPoolExecutor() as pool:
        compiled = [
            {variant: pool.submit(compile_filter, job, variant) for variant in variants(job)}
            for job in jobs
        ]
    for job, runs in zip(jobs, compiled, strict=True):
        write_timings([time_filter(job, variant, run.result()) for variant, run in runs.items()])


if __name__ == "__main__":
    main()
