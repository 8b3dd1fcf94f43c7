"""Times 4096 filters of 1024 particles, each with its own parameters, in smc and in JAX."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from jax_filter import time_variants
from workload import MU, TIMED_RUNS, print_rates, write_observations

PARTICLES = 1024
PLACES = np.arange(4096)
# The grid of examples/likelihood_surface.rs.
GRID = 0.9 + 0.0015 * (PLACES // 64), 0.1 + 0.003 * (PLACES % 64)


def time_smc(example: str, precision: str, steps: int) -> tuple[str, float, float]:
    """The whole call, from the host's parameters to its log-likelihoods. The first compiles."""
    with tempfile.TemporaryDirectory() as folder:
        data = write_observations(Path(folder), steps)
        call = [example, str(data), precision, str(MU), str(1 + TIMED_RUNS)]
        lines = subprocess.check_output(call, text=True).splitlines()[2:]
    rows = [line.split(", ", 4) for line in lines]
    seconds = float(np.median([float(row[0]) for row in rows]))
    return f"smc, {rows[0][4]}", seconds, float(rows[0][1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--example", default="target/release/examples/likelihood_surface")
    parser.add_argument("--precision", choices=["f64", "f32"], default="f64")
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()

    # smc goes first, since JAX keeps most of a GPU's memory.
    ours = time_smc(options.example, options.precision, options.steps)
    rows = [ours, *time_variants(options.precision, PARTICLES, options.steps, GRID)]
    print(f"{len(PLACES)} filters of {PARTICLES}, {options.steps} steps, {options.precision}\n")
    print_rates(rows, len(PLACES) * PARTICLES * options.steps)


if __name__ == "__main__":
    main()
