"""Times `smc sample` and the waste-free sampler of `particles` on the sonar evidence."""

import argparse
import json
import subprocess
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import particles
from numpy.typing import NDArray
from particles import distributions, smc_samplers

DATA = Path(__file__).parents[2] / "tests/data/sonar.csv"
EXACT = -125.447
CHAINS, CHAIN_LENGTH = 100, 2000


def run_smc(command: str, settings: str, seed: int) -> tuple[float, float]:
    model = "--column rock --set prior_sd=2.50603 --set intercept_sd=20"
    options = f"{model} {settings} --backend cpu --seed {seed} --json"
    call = [command, "sample", "logistic", str(DATA), *options.split()]
    run = json.loads(subprocess.check_output(call))
    return run["seconds"], run["log_evidence"]


class Logistic(smc_samplers.StaticModel):
    """Takes all the rows in one matrix product, which is far quicker than the default loop."""

    def loglik(self, theta: NDArray[np.void], t: None = None) -> NDArray[np.float64]:
        margins = theta["beta"] @ self.data.T
        return (np.minimum(margins, 0) - np.log1p(np.exp(-np.abs(margins)))).sum(axis=1)


def run_particles(seed: int) -> tuple[float, float]:
    table = np.loadtxt(DATA, delimiter=",", skiprows=1)
    covariates, signs = table[:, :-1], 2 * table[:, -1:] - 1
    scaled = 0.5 * (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)
    scales = np.array([20.0] + [5.0] * scaled.shape[1])
    prior = distributions.MvNormal(scale=scales, cov=np.eye(len(scales)))
    model = Logistic(
        data=signs * np.insert(scaled, 0, 1.0, axis=1),
        prior=distributions.StructDist({"beta": prior}),
    )
    np.random.seed(seed)
    sampler = smc_samplers.AdaptiveTempering(model, wastefree=True, len_chain=CHAIN_LENGTH)
    run = particles.SMC(fk=sampler, N=CHAINS)
    start = time.perf_counter()
    run.run()
    return time.perf_counter() - start, run.logLt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smc", default="target/release/smc", help="the command's path")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--settings", nargs="+", default=[""], help="of `smc sample`")
    options = parser.parse_args()

    seeds = range(1, options.runs + 1)
    rows = {
        f"smc {settings}": [run_smc(options.smc, settings, seed) for seed in seeds]
        for settings in options.settings
    }
    peer = [run_particles(seed) for seed in seeds]
    rows[f"particles {version('particles')}, M = {CHAINS}, P = {CHAIN_LENGTH}"] = peer
    print(f"| sampler | mean ({EXACT}) | root-mean-square error | seconds | lead |")
    print("|---|---|---|---|---|")
    for name, runs in rows.items():
        times, estimates = np.array(runs).T
        error, seconds = np.sqrt(np.mean((estimates - EXACT) ** 2)), np.median(times)
        lead = np.median(np.array(peer)[:, 0]) / seconds
        print(f"| {name} | {estimates.mean():.3f} | {error:.3f} | {seconds:.2f} | {lead:.1f}× |")


if __name__ == "__main__":
    main()
