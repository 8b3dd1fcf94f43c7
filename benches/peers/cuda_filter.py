"""Times London measles in hand-written CUDA, for the jobs on standard input: what the card can do.

It moves and weighs in one kernel and resamples in CuPy. Only the time in that kernel counts.
"""

from pathlib import Path

import cupy as cp
import numpy as np
import pandas as pd
from workload import Job, Timing, read_jobs, write_timings

WEEK = 7 / 365.25
SHARES = np.array([0.0297, 5.17e-5, 5.14e-5]) / 0.9998031


def compile_week(precision: str) -> cp.RawKernel:
    real, name = (np.float32, "float") if precision == "f32" else (np.float64, "double")
    reciprocals = ", ".join(f"1. / {k}" for k in range(1, 64))
    head = f"typedef {name} T; constexpr T SMALL = 10, TINY = {np.finfo(real).eps / 4};\n"
    head += f"__constant__ T RECIPROCAL[64] = {{0, {reciprocals}}};\n"
    return cp.RawKernel(head + Path(__file__).with_name("measles.cu").read_text(), "week")


def run_filters(job: Job, week: cp.RawKernel) -> tuple[float, float]:
    """The seconds in the kernel, and the mean log-likelihood."""
    real = np.float32 if job.precision == "f32" else np.float64
    rows, given = (
        pd.read_csv(job.files[part]).query("town == 'London'") for part in ("data", "covariates")
    )
    particles, filters = job.particles, job.filters
    count, group = particles * filters, 32 if filters == 1 else 128
    people = np.interp(rows["time"].iloc[0] - WEEK, given["time"], given["pop"])
    x = cp.asarray(np.repeat(np.round(people * SHARES), count).reshape(3, count), real)
    weight, offset = cp.empty(count, real), cp.arange(filters)[:, None]
    log_likelihood, seconds = cp.zeros(filters), 0.0
    before, after = cp.cuda.Event(), cp.cuda.Event()
    for row, (time, cases) in enumerate(zip(rows["time"], rows["cases"].fillna(-1), strict=True)):
        covariates = [
            np.interp(time - WEEK / 2, given["time"], given[name]) for name in ("pop", "birthrate")
        ]
        numbers = [real(number) for number in (time - WEEK - 1950, *covariates, cases)]
        before.record()
        week((-(-count // group),), (group,), (x, weight, np.int32(count), np.int32(row), *numbers))
        after.record()
        after.synchronize()
        seconds += cp.cuda.get_elapsed_time(before, after) / 1000
        sums = weight.reshape(filters, particles).cumsum(axis=1, dtype=np.float64)
        log_likelihood += cp.log(sums[:, -1] / particles)
        points = (cp.arange(particles) + cp.random.rand(filters, 1)) / particles + offset
        parents = cp.searchsorted((sums / sums[:, -1:] + offset).ravel(), points.ravel())
        x = cp.ascontiguousarray(x[:, parents])
    return seconds, float(log_likelihood.mean())


if __name__ == "__main__":
    for job in read_jobs():
        week = compile_week(job.precision)
        seconds, values = zip(*(run_filters(job, week) for _ in range(1 + job.timed_runs)))
        write_timings([Timing("CUDA", list(seconds[1:]), list(values))])
