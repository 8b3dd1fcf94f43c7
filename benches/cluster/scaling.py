"""Times a step on 1, 2, 4, ... MPI ranks with 2^20 particles each, and prints a table.

It needs Linux and Open MPI, and uses as many ranks as there are cores.
"""

import argparse
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
CORES = sorted(os.sched_getaffinity(0))
# Each is a resampling scheme, a precision, and the filters for each rank or 0 for one in all.
CASES = {
    "one filter": ["systematic", "f64", "0"],
    "one filter, f32": ["systematic", "f32", "0"],
    "1024 filters a rank": ["systematic", "f64", "1024"],
    "`multinomial`": ["multinomial", "f64", "0"],
    "`residual`": ["residual", "f64", "0"],
}


def costs(commands: list[list[str]]) -> dict[str, float]:
    """Runs the commands at once, and gives the costs of the rank that has the most of each."""
    with ThreadPoolExecutor(len(commands)) as pool:
        outputs = list(pool.map(subprocess.check_output, commands))
    each = [json.loads(line) for output in outputs for line in output.splitlines()]
    return {name: max(rank[name] for rank in each) for name in each[0]}


def together(rank: list[str], ranks: int) -> dict[str, float]:
    launcher = ["mpirun", "--use-hwthread-cpus", "--bind-to", "hwthread", "-n", str(ranks)]
    return costs([[*launcher, *rank]])


def unconnected(rank: list[str], ranks: int) -> dict[str, float]:
    """Lone ranks slow each other too, through the caches, memory and cores that they share."""
    launcher = ["mpirun", "--bind-to", "none", "-n", "1"]
    return costs([["taskset", "-c", str(core), *launcher, *rank] for core in CORES[:ranks]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", help="the example `rank`, if it is built already")
    program = parser.parse_args().program
    if not program:
        build = "cargo build --release --features mpi --example rank"
        subprocess.run(build.split(), check=True, cwd=ROOT)
        program = str(ROOT / "target/release/examples/rank")

    counts = [1 << power for power in range(len(CORES).bit_length())]
    print("| work | ranks | ms a step | efficiency | over unconnected | kB sent a step | MiB |")
    print("|---" * 7 + "|")
    for index, (name, case) in enumerate(CASES.items()):
        rank = [program, *case, str(1 << 20)]
        for ranks in counts if index == 0 else sorted({1, counts[-1]}):
            connected = together(rank, ranks)
            seconds = connected["seconds"]
            if ranks == 1:
                alone = seconds
            apart = unconnected(rank, ranks)["seconds"] if ranks > 1 else alone
            print(
                f"| {name} | {ranks} | {1e3 * seconds:.2f} | {alone / seconds:.0%}",
                f"| {apart / seconds:.0%} | {connected['bytes'] / 1e3:.1f}",
                f"| {connected['memory'] / 2**20:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
