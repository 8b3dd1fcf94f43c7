"""Times a step on 1, 2, 4, ... MPI ranks with 2^20 particles each, and prints a table.

It needs Linux and Open MPI, and uses as many ranks as there are cores.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Each is a resampling scheme, a precision, and the filters for each rank or 0 for one in all.
CASES = {
    "one filter": ["systematic", "f64", "0"],
    "one filter, f32": ["systematic", "f32", "0"],
    "1024 filters a rank": ["systematic", "f64", "1024"],
    "`multinomial`": ["multinomial", "f64", "0"],
    "`residual`": ["residual", "f64", "0"],
}


def costs(program: str, ranks: int, case: list[str]) -> dict[str, float]:
    """Those of the rank that has the most of each."""
    launcher = ["mpirun", "--use-hwthread-cpus", "--bind-to", "hwthread", "-n", str(ranks)]
    output = subprocess.check_output([*launcher, program, *case, str(1 << 20)], text=True)
    each = [json.loads(line) for line in output.splitlines()]
    return {name: max(own[name] for own in each) for name in each[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", help="the example `rank`, if it is built already")
    program = parser.parse_args().program
    if not program:
        build = "cargo build --release --features mpi --example rank"
        subprocess.run(build.split(), check=True, cwd=ROOT)
        program = str(ROOT / "target/release/examples/rank")

    counts = [1 << power for power in range(len(os.sched_getaffinity(0)).bit_length())]
    print("| work | ranks | ms a step | efficiency | kB sent a step | MiB |\n" + "|---" * 6 + "|")
    for index, (name, case) in enumerate(CASES.items()):
        for ranks in counts if index == 0 else sorted({1, counts[-1]}):
            own = costs(program, ranks, case)
            if ranks == 1:
                alone = own["seconds"]
            print(
                f"| {name} | {ranks} | {1e3 * own['seconds']:.2f} | {alone / own['seconds']:.0%}",
                f"| {own['bytes'] / 1e3:.1f} | {own['memory'] / 2**20:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
