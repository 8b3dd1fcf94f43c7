"""Times `smc filter` and a peer on the same data, in one run, and prints a table."""

import argparse
import importlib
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from workload import MU, RHO, SIGMA, TIMED_RUNS, print_rates, write_observations


def time_smc(options: argparse.Namespace) -> tuple[str, float, float]:
    with tempfile.TemporaryDirectory() as folder:
        data = write_observations(Path(folder), options.steps)
        settings = (
            f"--set mu={MU} --set rho={RHO} --set sigma={SIGMA} --particles {options.particles} "
            f"--backend {options.backend} --precision {options.precision} "
            "--ess-threshold 1 --monitors none --seed 1 --json"
        )
        command = [options.smc, "filter", "volatility", data, *settings.split()]
        runs = [json.loads(subprocess.check_output(command)) for _ in range(TIMED_RUNS)]
    seconds = statistics.median(run["seconds"] for run in runs)
    return f"smc, {runs[0]['backend']}", seconds, runs[0]["log_likelihood"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["jax", "particles"])
    parser.add_argument("--smc", default="target/release/smc", help="the command's path")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--precision", choices=["f64", "f32"], default="f64")
    parser.add_argument("--particles", type=int, default=1 << 16)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()

    # smc goes first, since JAX keeps most of a GPU's memory.
    ours = time_smc(options)
    peer = importlib.import_module(f"{options.peer}_filter")
    rows = [ours, *peer.time_variants(options.precision, options.particles, options.steps)]
    print(f"N = {options.particles}, {options.steps} steps, {options.precision}\n")
    print_rates(rows, options.particles * options.steps)


if __name__ == "__main__":
    main()
