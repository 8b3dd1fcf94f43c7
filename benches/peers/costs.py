"""smc alone: what settings, size and threads do to its speed."""

import subprocess
import time
from dataclasses import replace

from races import PRECISIONS
from sides import Side, all_cores, fastest_variants
from tables import print_table, rate, size
from workload import degenerate, volatility

SCHEMES = ["stratified", "multinomial", "residual", "residual-stratified", "residual-systematic"]


def of_settings(smc: Side, cores: int | None) -> None:
    sizes = [(1 << 16, 200), (1024, 1000)] if cores else [(1 << 24, 50), (1024, 1000)]
    header, columns = ["setting"], []
    for particles, steps in sizes:
        for precision in PRECISIONS:
            plain = volatility(particles, steps)
            cases = {
                "defaults": replace(plain, ess_threshold=0.5, moments=True),
                **{f"{n} quantiles": replace(plain, moments=True, quantiles=n) for n in (3, 99)},
                "degenerate weights": degenerate(particles, steps),
                **{f"`{scheme}`": replace(plain, scheme=scheme) for scheme in SCHEMES},
            }
            jobs = [
                replace(job, precision=precision, cores=cores) for job in [plain, *cases.values()]
            ]
            ordinary, *others = smc.time(jobs)
            header.append(f"{size(plain)}, {precision}")
            columns.append([f"{timing.median / ordinary.median:.2f}" for timing in others])
    print_table(
        "Time over the ordinary step's", header, map(list, zip(cases, *columns, strict=True))
    )


def of_threads(smc: Side) -> None:
    counts = [1 << power for power in range(len(all_cores()).bit_length())]
    rows = []
    for precision in PRECISIONS:
        job = replace(volatility(1 << 20, 50), precision=precision)
        timings = [smc.time([replace(job, cores=count)])[0] for count in counts]
        gains = [f"{timings[0].median / timing.median:.1f}×" for timing in timings[1:]]
        rows.append([precision, rate(job, timings[0]), *gains])
    print_table("Cores, at N = 2^20", ["precision", *map(str, counts)], rows)


def gpu_megabytes() -> int:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split()))


def of_size(smc: Side) -> None:
    """The peak is polled in a second process, since polling slows the launches."""
    rows = []
    for particles in [*(1 << power for power in range(20, 29, 2)), 10**9]:
        steps = max(20, (1 << 28) // particles)
        row = [size(volatility(particles, steps))]
        for precision in PRECISIONS:
            job = replace(volatility(particles, steps), precision=precision)
            [timing] = smc.time([job])
            idle = peak = gpu_megabytes()
            process = smc.start([job])
            while process.poll() is None:
                peak = max(peak, gpu_megabytes())
                time.sleep(0.01)
            fastest_variants(process)
            row += [f"{1e12 * timing.median / job.work:.1f}", f"{(peak - idle) / 1024:.2f}"]
        rows.append(row)
    header = [f"{precision}, {unit}" for precision in PRECISIONS for unit in ["ps", "GiB"]]
    print_table("Time for a particle-step, and peak memory", ["N", *header], rows)


def of_backends(smc: Side) -> None:
    """The sizes around which `Engine::auto` changes its mind."""
    jobs = [volatility(1 << power, 500) for power in range(8, 17, 2)]
    sides = [
        smc.time([replace(job, cores=cores) for job in jobs])
        for cores in [1, len(all_cores()), None]
    ]
    rows = [
        [size(job), *(rate(job, timing) for timing in row)]
        for job, *row in zip(jobs, *sides, strict=True)
    ]
    print_table("Small filters, in f64", ["N", "one core", "all cores", "GPU"], rows)
