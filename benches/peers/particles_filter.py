"""Times Chopin's `particles`, which is f64 on one thread, on the jobs from standard input."""

import time
from importlib.metadata import version

import numpy as np
import particles
from particles import state_space_models as ssm
from workload import Job, Timing, read_jobs, write_timings


def time_filter(job: Job) -> Timing:
    model = ssm.Bootstrap(ssm=ssm.StochVol(**job.parameters), data=np.ravel(job.observations))
    seconds, values = [], []
    for seed in range(1 + job.timed_runs):
        np.random.seed(seed)
        run = particles.SMC(fk=model, N=job.particles, ESSrmin=1.0, collect="off")
        start = time.perf_counter()
        run.run()
        seconds.append(time.perf_counter() - start)
        values.append(run.logLt)
    return Timing(f"`particles` {version('particles')}", seconds[1:], values)


if __name__ == "__main__":
    for job in read_jobs():
        write_timings([time_filter(job)])
