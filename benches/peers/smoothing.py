"""Times `smc smooth` and the backward sampler of `particles` on the Brent returns, in one run."""

import argparse
import json
import statistics
import subprocess
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import particles
from particles import state_space_models as ssm
from workload import TIMED_RUNS

PRICES = Path(__file__).parents[2] / "tests/data/brent.csv"
# The day of the crash, counted from 0, and its smoothed mean by quadrature.
CRASH, EXACT_MEAN = 520, 4.49466


def time_smc(command: str, n: int) -> tuple[float, float]:
    settings = f"--log-returns --particles {n} --paths {n} --backend cpu --seed 1 --json"
    settings += " --filter bootstrap --method backward"
    settings += " --set mu=1.2 --set rho=0.97 --set sigma=0.2"
    call = [command, "smooth", "volatility", str(PRICES), *settings.split()]
    runs = [json.loads(subprocess.check_output(call)) for _ in range(TIMED_RUNS)]
    return statistics.median(run["seconds"] for run in runs), runs[0]["mean"]["x"][CRASH]


def time_particles(n: int) -> tuple[float, float]:
    """The quickest sampler of `particles`, which like ours makes one Metropolis move at each step."""
    returns = 100 * np.diff(np.log(np.loadtxt(PRICES, delimiter=",", skiprows=1, usecols=1)))
    model = ssm.Bootstrap(ssm=ssm.StochVol(mu=1.2, rho=0.97, sigma=0.2), data=returns)
    times = []
    for _ in range(1 + TIMED_RUNS):
        run = particles.SMC(fk=model, N=n, store_history=True)
        start = time.perf_counter()
        run.run()
        paths = run.hist.backward_sampling_mcmc(n)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]), float(paths[CRASH].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smc", default="target/release/smc", help="the command's path")
    parser.add_argument("--particles", type=int, default=10_000)
    options = parser.parse_args()

    n = options.particles
    rows = [("smc", size, *time_smc(options.smc, size)) for size in (n, 2 * n, 4 * n)]
    rows.append((f"particles {version('particles')}", n, *time_particles(n)))
    print(f"| smoother | N = M | seconds | ratio | mean at the crash ({EXACT_MEAN}) |")
    print("|---|---|---|---|---|")
    for name, size, seconds, mean in rows:
        print(f"| {name} | {size} | {seconds:.3f} | {seconds / rows[0][2]:.1f} | {mean:.3f} |")


if __name__ == "__main__":
    main()
