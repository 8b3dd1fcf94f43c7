"""smc beside its peers: the same jobs, a check that the answers agree, and the lead."""

import math
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace

from sides import Side
from tables import print_table, rate, scientific, size
from workload import Job, Timing, sir, tracking, volatility

PRECISIONS = ["f32", "f64"]
COMPONENTS = {"volatility": 1, "sir": 2, "tracking": 4}
# With six runs a side, chance passes this once in 8000 comparisons.
STANDARD_ERRORS = 6
# JAX's running sums in f32 are this far off at large N, where chance is far smaller.
ROUNDING = 0.01


def check_agreement(job: Job, ours: Timing, theirs: Timing) -> None:
    both = ours.log_likelihoods, theirs.log_likelihoods
    gap = statistics.mean(both[0]) - statistics.mean(both[1])
    error = math.sqrt(sum(statistics.variance(side) / len(side) for side in both))
    if not abs(gap) <= STANDARD_ERRORS * error + ROUNDING:
        raise SystemExit(f"smc and {theirs.name} disagree on {job}: {both}")


def with_precisions(jobs: list[Job], cores: int | None) -> list[Job]:
    return [
        replace(job, precision=precision, cores=cores) for job in jobs for precision in PRECISIONS
    ]


def describe(job: Job) -> list[str]:
    return [f"`{job.model}`", size(job), str(len(job.observations)), job.precision]


def on_gpu(smc: Side) -> None:
    small = volatility(1024, 1000)
    large = [volatility(1 << 24, 100), volatility(1 << 20, 200)]
    others = [small, replace(small, filters=4096), tracking(1 << 22, 50), sir(1 << 22)]
    jobs = with_precisions(large + others, None)
    bandwidth = float(subprocess.check_output([*smc.command, "bandwidth"]))
    ours, theirs = smc.time(jobs), Side.of_peer("jax", True).time(jobs)
    rows = []
    for job, timing, peer_timing in zip(jobs, ours, theirs, strict=True):
        check_agreement(job, timing, peer_timing)
        # A step reads and writes each state and a 4-byte running sum of the weights.
        traffic = 2 * (COMPONENTS[job.model] * int(job.precision[1:]) // 8 + 4)
        share = f"{traffic * job.work / timing.median / bandwidth:.0%}"
        lead = f"{peer_timing.median / timing.median:.1f}×"
        rows.append(
            [
                *describe(job),
                rate(job, timing),
                share,
                peer_timing.name,
                rate(job, peer_timing),
                lead,
            ]
        )
    header = ["model", "N", "steps", "precision", "smc", "of a copy", "peer", "its rate", "lead"]
    print_table(f"{ours[0].name}, which copies {scientific(bandwidth)} B/s", header, rows)


def on_cpu(smc: Side) -> None:
    pair = [volatility(1 << 16, 200), volatility(1 << 20, 50), tracking(1 << 16, 20), sir(1 << 14)]
    jobs = with_precisions(pair, 2) + with_precisions([volatility(1024, 1000)], 1)
    jax, particles = Side.of_peer("jax", False), Side.of_peer("particles", False)
    rows = []
    # The sides take turns, so that a machine whose speed drifts treats them alike.
    for job in jobs:
        timing, narrow = smc.time([job, replace(job, avx2=True)])
        row = [str(job.cores), *describe(job), rate(job, timing), rate(job, narrow)]
        for peer in [jax, particles] if job.model == "volatility" else [jax]:
            [peer_timing] = peer.time([job])
            check_agreement(job, timing, peer_timing)
            row += [rate(job, peer_timing), f"{peer_timing.median / timing.median:.1f}×"]
        rows.append((row + ["", ""])[:11])
    header = ["cores", "model", "N", "steps", "precision", "smc", "with AVX2"]
    print_table(timing.name, [*header, "JAX", "lead", "`particles`", "lead"], rows)


def cold_starts(smc: Side, cores: int | None) -> None:
    """A whole process that runs one filter: first with empty caches, then again."""
    job = replace(volatility(1024, 1000), cores=cores, timed_runs=0)
    peers = ["jax", "particles"] if cores else ["jax"]
    rows = []
    for side in [smc, *(Side.of_peer(peer, not cores) for peer in peers)]:
        with tempfile.TemporaryDirectory() as folder:
            caches = dict.fromkeys(["XDG_CACHE_HOME", "CUDA_CACHE_PATH"], folder)
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                [timing] = side.time([job], caches)
                seconds.append(f"{time.perf_counter() - start:.3f}")
        rows.append([timing.name, *seconds])
    print_table("Seconds for a whole process", ["side", "first", "second"], rows)
