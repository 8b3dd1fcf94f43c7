"""Formats the suite's results as Markdown."""

import math
from collections.abc import Iterable

from workload import Job, Timing


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    print(f"\n{title}\n", lines[0], "|---" * len(header) + "|", *lines[1:], sep="\n", flush=True)


def scientific(number: float) -> str:
    return f"{number:.2e}".replace("e+0", "e").replace("e+", "e")


def rate(job: Job, timing: Timing) -> str:
    return scientific(job.work / timing.median)


def size(job: Job) -> str:
    power = math.log2(job.particles)
    if job.filters > 1:
        return f"{job.filters} × {job.particles}"
    if job.particles <= 4096:
        return str(job.particles)
    return f"2^{power:.0f}" if power.is_integer() else f"10^{math.log10(job.particles):.3g}"
