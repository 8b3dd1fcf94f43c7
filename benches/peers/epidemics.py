"""The published epidemic models: smc beside pypomp and a CUDA kernel, and what fitting them costs."""

import statistics
import tempfile
from dataclasses import replace

from races import PRECISIONS
from sides import Side, all_cores
from tables import print_table
from workload import Job, Timing, age_groups, dacca, london

NAMES = {"measles": "London", "cholera": "Dacca"}
LOG_LIKELIHOODS = {"measles": -3801.6, "cholera": -3748.0, "age_groups": -6519.0}
# Four times a filter's sd at these sizes, and what the peers' copies of the models differ by.
LARGEST_GAP = 10


def checked(job: Job, timing: Timing) -> Timing:
    if abs(statistics.mean(timing.log_likelihoods) - LOG_LIKELIHOODS[job.model]) > LARGEST_GAP:
        raise SystemExit(f"{timing.name} misses the answer on {job}: {timing.log_likelihoods}")
    return timing


def time_all(side: Side, jobs: list[Job]) -> list[Timing]:
    return [checked(job, timing) for job, timing in zip(jobs, side.time(jobs), strict=True)]


def seconds(timing: Timing) -> str:
    return f"{timing.median:.3g}"


def race(smc: Side, jobs: list[Job], on_gpu: bool) -> None:
    """Each precision's lead is over pypomp's f32."""
    rows, peer = [], Side.of_peer("pypomp", on_gpu)
    for job in jobs:
        both = [replace(job, precision=precision) for precision in PRECISIONS]
        ours, [theirs] = time_all(smc, both), time_all(peer, [replace(job, timed_runs=3)])
        passes = [smc.time([replace(one, is_if2=True)])[0] for one in both]
        rows.append(
            [
                NAMES[job.model],
                str(job.filters),
                " / ".join(map(seconds, ours)),
                seconds(theirs),
                " / ".join(f"{theirs.median / timing.median:.1f}×" for timing in ours),
                " / ".join(f"{a.median / b.median:.2f}" for a, b in zip(passes, ours, strict=True)),
            ]
        )
    header = ["model", "filters", "smc, s", "pypomp, s", "lead", "a pass of IF2 over these"]
    print_table(f"{ours[0].name}, {jobs[0].particles} particles, f32 / f64", header, rows)


def on_gpu(smc: Side) -> None:
    models = [london(5000), dacca(5000)]
    race(smc, [replace(job, filters=count) for job in models for count in (1, 100)], True)

    jobs = [
        replace(models[0], filters=count, precision=p) for count in (1, 100) for p in PRECISIONS
    ]
    theirs = time_all(Side.of_peer("cuda", True), [replace(job, timed_runs=1) for job in jobs])
    rows = [
        [str(job.filters), job.precision, *map(seconds, [a, b]), f"{a.median / b.median:.2f}"]
        for job, a, b in zip(jobs, time_all(smc, jobs), theirs, strict=True)
    ]
    print_table("London", ["filters", "precision", "smc, s", "CUDA, s", "smc over CUDA"], rows)

    rows = []
    for particles in [5000, 500_000]:
        job = replace(age_groups(particles), precision="f32")
        with tempfile.TemporaryDirectory() as folder:
            caches = dict.fromkeys(["XDG_CACHE_HOME", "CUDA_CACHE_PATH"], folder)
            timing = checked(job, smc.time([job], caches)[0])
        rows.append([str(particles), seconds(timing), f"{timing.compiling:.1f}"])
    print_table("Age groups, in f32", ["particles", "run, s", "compiling, s"], rows)


def on_cpu(smc: Side) -> None:
    race(smc, [replace(job, cores=1, timed_runs=3) for job in [london(4096), dacca(4096)]], False)
    rows, cores = [], len(all_cores())
    for precision in PRECISIONS:
        job = replace(london(4096), precision=precision, timed_runs=3)
        [one], [many] = (time_all(smc, [replace(job, cores=count)]) for count in (1, cores))
        rows.append([precision, seconds(one), seconds(many), f"{one.median / many.median:.1f}×"])
    print_table("One London filter", ["precision", "1 core, s", f"{cores} cores, s", "gain"], rows)
