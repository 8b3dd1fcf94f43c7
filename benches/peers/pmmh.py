"""Effective samples a second of PMMH on the Brent returns, in smc and in `particles`.

Both have the volatility model's default priors, a bootstrap filter and two cores, and both count
their warm-up. `particles` runs a chain on each core, with the N that smc chose, and starts at smc's
posterior mean with its covariance. ArviZ measures both.
"""

import argparse
import json
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import arviz
import numpy as np
from numpy.typing import NDArray
from particles import distributions, mcmc, state_space_models

DATA = Path(__file__).parents[2] / "tests/data/brent.csv"
NAMES = ["mu", "rho", "sigma"]
CORES = 2
# By chain, iteration and parameter.
Draws: TypeAlias = NDArray[np.float64]


def run_smc(command: str, settings: str) -> tuple[Draws, float, int]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "draws.csv")
        options = f"--log-returns --backend cpu --threads {CORES} --seed 1 --json {settings}"
        options += " --prior mu=normal(0,2) --filter bootstrap"
        call = [command, "fit", "volatility", str(DATA), "--out", str(out), *options.split()]
        run = json.loads(subprocess.check_output(call))
        draws = np.loadtxt(out, delimiter=",", skiprows=1)[:, 2:]
    return draws.reshape(run["chains"], -1, len(NAMES)), run["seconds"], run["particles"]


def run_chain(n: int, iterations: int, ours: Draws, seed: int) -> Draws:
    prices = np.loadtxt(DATA, delimiter=",", skiprows=1, usecols=1)
    priors = {
        "mu": distributions.Normal(scale=2.0),
        "rho": distributions.Beta(a=9.0, b=1.0),
        "sigma": distributions.TruncNormal(mu=0.0, sigma=0.5, a=0.0, b=np.inf),
    }
    pooled = ours.reshape(-1, len(NAMES))
    np.random.seed(seed)
    chain = mcmc.PMMH(
        ssm_cls=state_space_models.StochVol,
        prior=distributions.StructDist(priors),
        data=100 * np.diff(np.log(prices)),
        Nx=n,
        niter=iterations,
        theta0=np.array([tuple(pooled.mean(axis=0))], dtype=[(name, float) for name in NAMES]),
        rw_cov=np.cov(pooled.T),
    )
    chain.run()
    return np.column_stack([chain.chain.theta[name] for name in NAMES])[iterations // 10 :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smc", default="target/release/smc", help="the command's path")
    parser.add_argument("--settings", default="", help="of `smc fit`")
    parser.add_argument("--iterations", type=int, default=4000, help="of each chain of the peer")
    options = parser.parse_args()

    ours, our_seconds, n = run_smc(options.smc, options.settings)
    start = time.perf_counter()
    with ProcessPoolExecutor(CORES) as pool:
        chains = pool.map(partial(run_chain, n, options.iterations, ours), range(CORES))
        theirs = np.array(list(chains))
    rows = {
        "smc": (ours, our_seconds),
        f"particles {version('particles')}": (theirs, time.perf_counter() - start),
    }
    print(f"N = {n}\n\n| sampler | means | lowest bulk size | seconds | a second | smc's lead |")
    print("|---|---|---|---|---|---|")
    rates = []
    for name, (draws, seconds) in rows.items():
        size = min(float(arviz.ess(draws[..., k])) for k in range(len(NAMES)))
        rates.append(size / seconds)
        means = ", ".join(f"{mean:.3f}" for mean in draws.mean(axis=(0, 1)))
        speed = f"{rates[-1]:.3g} | {rates[0] / rates[-1]:.0f}×"
        print(f"| {name} | {means} | {size:.0f} | {seconds:.0f} | {speed} |")


if __name__ == "__main__":
    main()
