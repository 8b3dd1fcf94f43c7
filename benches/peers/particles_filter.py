"""The bootstrap filter in Chopin's `particles`, which is f64 on one thread."""

import time
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import particles
from particles import state_space_models as ssm
from workload import MU, RHO, SIGMA, TIMED_RUNS, observations


def time_variants(precision: str, n: int, steps: int) -> Iterator[tuple[str, float, float]]:
    """Its name, its median seconds once Numba has compiled, and its answer."""
    model = ssm.Bootstrap(ssm=ssm.StochVol(mu=MU, rho=RHO, sigma=SIGMA), data=observations(steps))
    times = []
    for _ in range(1 + TIMED_RUNS):
        run = particles.SMC(fk=model, N=n, resampling="systematic", ESSrmin=1.0)
        start = time.perf_counter()
        run.run()
        times.append(time.perf_counter() - start)
    yield f"particles {version('particles')}, f64", float(np.median(times[1:])), run.logLt
