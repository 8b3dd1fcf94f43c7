"""Times vSMC's mixture benchmark in smc and in JAX, in one run, and prints a table."""

import argparse
import subprocess
import time
from functools import partial
from itertools import chain
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax_mixture import LIKELIHOODS, Likelihood, log_evidences
from workload import TIMED_RUNS

ROOT = Path(__file__).parents[2]
# The product's estimate, the path's and the seconds, for each seed.
Runs = list[list[float]]


def time_smc(example: str, n: int, precision: str) -> tuple[str, Runs]:
    """Counts the posterior table, which JAX does not make."""
    call = [str(Path(example).resolve()), str(n), precision, str(TIMED_RUNS)]
    lines = subprocess.check_output(call, cwd=ROOT, text=True).splitlines()[1:]
    rows = [line.split(", ", 4) for line in lines]
    runs = [[float(row[0]), float(row[1]), float(row[2]) + float(row[3])] for row in rows]
    table = 1000 * np.median([float(row[3]) for row in rows])
    return f"smc, {rows[0][4]}, of which the table {table:.1f} ms", runs


def time_jax(likelihood: Likelihood, n: int) -> tuple[str, Runs]:
    ys = jnp.asarray(np.loadtxt(ROOT / "tests/data/four_components.csv", skiprows=1))
    run, runs = jax.jit(partial(log_evidences, likelihood, n)), []
    for seed in range(1 + TIMED_RUNS):
        key = jax.random.key(seed)
        start = time.perf_counter()
        estimates = jax.block_until_ready(run(ys, key))
        seconds = time.perf_counter() - start
        runs.append([*map(float, estimates), seconds])
    device = jax.devices()[0].device_kind
    return f"JAX {jax.__version__}, {likelihood.__name__}, {device}", runs[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--example", default="target/release/examples/vsmc_mixture")
    parser.add_argument("--precision", choices=["f64", "f32"], default="f64")
    parser.add_argument("--particles", type=int, default=1 << 17)
    options = parser.parse_args()

    print(f"N = {options.particles}, {options.precision}\n")
    print("| sampler | ms | smc's lead | log evidence | by path sampling |\n|---|---|---|---|---|")
    # smc goes first, since JAX keeps most of a GPU's memory.
    ours = time_smc(options.example, options.particles, options.precision)
    jax.config.update("jax_enable_x64", options.precision == "f64")
    peers = (time_jax(likelihood, options.particles) for likelihood in LIKELIHOODS)
    for name, runs in chain([ours], peers):
        by_product, by_path, seconds = np.median(runs, axis=0)
        timing = f"{1000 * seconds:.1f} | {seconds / np.median(ours[1], axis=0)[2]:.1f}×"
        print(f"| {name} | {timing} | {by_product:.2f} | {by_path:.2f} |", flush=True)


if __name__ == "__main__":
    main()
