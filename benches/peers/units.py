"""Measles in many towns, by the examples `measles` and `towns`: panels beside pypomp, and the block filter."""

import csv
import json
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sides import Side, all_cores
from tables import print_table, scientific
from workload import ROOT, published

DATA = ROOT / "tests/data"
TOWNS = 20
# One particle's Euler steps in one town.
STEPS = 730 * 7
FILES = "--unit town --covariate-table measles_covariates.csv --parameters measles_mle.csv"
FILTER = f"filter measles_cases.csv {FILES} --method bootstrap --ess-threshold 1 --monitors none"
COUPLED = "--coupling measles_coupling.csv"


@dataclass(frozen=True)
class Examples:
    """They lie beside the timer. Without a core, they run on the GPU."""

    smc: Side
    core: int | None = None

    def run(self, example: str, arguments: str, folder: Path = DATA) -> Any:
        pin = [] if self.core is None else ["taskset", "-c", str(self.core)]
        backend = "opencl:gpu" if self.core is None else "cpu"
        options = f"{arguments} --backend {backend} --precision f32 --seed 1 --json"
        command = [*pin, str(Path(self.smc.command[0]).with_name(example)), *options.split()]
        done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE)
        return json.loads(done.stdout)


def row(work: str, particles: int, seconds: float) -> list[str]:
    """`particles` counts each town's, in every pass."""
    return [work, f"{seconds:.3g}", scientific(particles * STEPS / seconds)]


def filters(examples: Examples, replicates: int, particles: int) -> list[list[str]]:
    size = f"--replicates {replicates} --particles {particles}"
    runs = {
        "panel": examples.run("measles", f"{FILTER} {size}"),
        "block": examples.run("towns", f"{FILTER} {size} {COUPLED} --set g=100"),
    }
    return [
        row(f"{name} filter, {size}", TOWNS * replicates * particles, run["seconds"])
        for name, run in runs.items()
    ]


def write_box(path: Path) -> None:
    """Uncoupled towns have no `g`."""
    lines = (DATA / "measles_box.csv").read_text().splitlines()
    path.write_text("\n".join(line for line in lines if not line.startswith("g,")))


def copy_towns(name: str, to: Path, count: int) -> None:
    """Town k is a copy of real town k mod 20."""
    with (DATA / name).open() as file:
        header, *rows = csv.reader(file)
    towns = [[row[1:] for row in rows if row[0] == town] for town in sorted({r[0] for r in rows})]
    with to.open("w") as file:
        copies = ([f"t{k}", *row] for k in range(count) for row in towns[k % TOWNS])
        csv.writer(file).writerows([header, *copies])


def simulated(examples: Examples, folder: Path, count: int) -> list[list[str]]:
    for name in ["measles_covariates.csv", "measles_mle.csv"]:
        copy_towns(name, folder / name, count)
    copy_towns("measles_cases.csv", folder / "weeks.csv", count)
    simulate = f"simulate {FILES} --covariates weeks.csv --out measles_cases.csv"
    examples.run("measles", simulate, folder)
    one = examples.run("measles", f"{FILTER} --particles 5000", folder)
    many = examples.run("measles", f"{FILTER} --particles 20000", folder)
    return [
        row(f"{count} simulated towns, a filter of {size}", count * size, run["seconds"])
        for size, run in [(5000, one), (20000, many)]
    ]


def race(smc: Side, box: Path) -> list[list[str]]:
    job = published("panel", 5000, data="measles_cases", covariates="measles_covariates")
    job = replace(job, filters=36, precision="f32", files={**job.files, "box": str(box)})
    [ours] = smc.time([replace(job, is_if2=True, timed_runs=3)])
    [theirs] = Side.of_peer("pypomp", True).time([replace(job, timed_runs=1)])
    passes = {"smc": ours.median, theirs.name: theirs.median}
    return [row(side, TOWNS * 36 * 5000, seconds) for side, seconds in passes.items()]


def on_gpu(smc: Side) -> None:
    examples = Examples(smc)
    with tempfile.TemporaryDirectory() as folder:
        write_box(box := Path(folder) / "box.csv")
        show("A pass of panel IF2, 36 x 5000, with R0 shared", race(smc, box))
        show("Many towns", simulated(examples, Path(folder), 1422))
    show("The GPU, f32", filters(examples, 36, 5000))


def on_cpu(smc: Side) -> None:
    show("One core, f32", filters(Examples(smc, all_cores()[0]), 1, 1000))


def show(title: str, rows: list[list[str]]) -> None:
    print_table(title, ["work", "seconds", "Euler steps a second"], rows)
