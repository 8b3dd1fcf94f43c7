"""Times pypomp, on its own copies of the measles and cholera models, for the jobs on standard input.

It runs in f32 and draws counts by approximate inverse CDFs.
"""

import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import jax
import pandas as pd
import pypomp
from pypomp.models.dacca import dhaka
from pypomp.models.dacca import theta as DACCA
from pypomp.models.measles.uk_measles import UKMeasles
from workload import ROOT, Job, Timing, read_jobs, write_timings

# fmt: off
LONDON = {
    "R0": 56.8, "sigma": 28.9, "gamma": 30.4, "iota": 2.9, "rho": 0.488, "sigmaSE": 0.0878,
    "psi": 0.116, "cohort": 0.557, "amplitude": 0.554, "mu": 0.02, "alpha": 0.976, "S_0": 0.0297,
    "E_0": 5.17e-5, "I_0": 5.14e-5, "R_0": 0.97,
}
# fmt: on
PASSES = 2


def measure(job: Job, form: str, model: Any, run: Callable[[Any], object], passes: int) -> Timing:
    seconds, values = [], []
    for seed in range(1 + job.timed_runs):
        start = time.perf_counter()
        run(jax.random.key(seed))
        total = "shared logLik" if job.model == "panel" else "logLik"
        values.append(float(model.results()[total].mean()))
        seconds.append((time.perf_counter() - start) / passes)
    return Timing(f"pypomp {version('pypomp')}, {form}", seconds[1:], values)


def time_panel(job: Job) -> Timing:
    """One pass over the twenty towns, which share R0."""
    values = pd.read_csv(ROOT / "tests/data/measles_mle.csv", index_col=0)[list(LONDON)].T
    theta = {"shared": values.loc[["R0"], ["London"]], "unit_specific": values.drop("R0")}
    starts = pypomp.PanelParameters([theta] * job.filters)
    model = UKMeasles.panel_pomp(list(values.columns), starts, model="001", clean=True)
    steps = pypomp.RWSigma({name: 0.005 * (name != "mu") for name in LONDON})

    def search(key: Any) -> None:
        model.mif(job.particles, 1, steps, key=key, theta=starts)

    return measure(job, "panel mif", model, search, 1)


def time_filters(job: Job) -> Timing:
    if job.model == "panel":
        return time_panel(job)
    if job.model == "measles":
        values = LONDON
        model = UKMeasles.pomp("London", pypomp.PompParameters(values), model="001", clean=True)
    else:
        values, model = DACCA, dhaka()
    if job.filters == 1:
        return measure(job, "pfilter", model, lambda key: model.pfilter(job.particles, key=key), 1)
    # Its replicates run in turn, so searches that hardly move are its quickest batch of filters.
    steps = pypomp.RWSigma({name: 1e-6 * (name == "gamma") for name in values})
    starts = pypomp.PompParameters([values] * job.filters)

    def search(key: Any) -> None:
        model.mif(job.particles, PASSES, steps, key=key, theta=starts)

    return measure(job, "mif", model, search, PASSES)


if __name__ == "__main__":
    for job in read_jobs():
        write_timings([time_filters(job)])
