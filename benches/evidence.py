"""Runs `smc sample` with default settings over many seeds, and compares the spread of its log
evidence with the standard error that it reports."""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[1] / "tests/data"
PIMA = "logistic pima.csv --column diabetes --covariates npreg,glu,bmi,ped"
GALAXY = "mixture galaxy.csv --set scale=0.001 --set mu_mean=20 --set mu_sd=10 --set v_scale=20"
SONAR = "logistic sonar.csv --column rock --set prior_sd=2.50603 --set intercept_sd=20"
CASES = {
    "pima": (PIMA, -257.2321),
    "pima-age": (f"{PIMA},age", -259.8579),
    "galaxy": (GALAXY, -226.7886),
    "sonar": (SONAR, -125.447),
}


def run(command: str, call: str, seed: int) -> list[float]:
    arguments = [str(Path(command).resolve()), "sample", *f"{call} --seed {seed} --json".split()]
    result = json.loads(subprocess.check_output(arguments, cwd=DATA))
    return [result[key] for key in ("log_evidence", "log_evidence_se", "seconds")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=list(CASES))
    parser.add_argument("--smc", default="target/release/smc", help="the command's path")
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_args()

    print("| case | runs | mean error | largest | spread | reported | seconds |")
    print("|---|---|---|---|---|---|---|")
    for case in options.cases:
        call, exact = f"{CASES[case][0]} --backend {options.backend}", CASES[case][1]
        runs = [run(options.smc, call, seed) for seed in range(1, options.runs + 1)]
        estimates, reported, seconds = np.array(runs).T
        errors = estimates - exact
        sizes = errors.mean(), np.abs(errors).max(), errors.std(ddof=1), reported.mean()
        cells = " | ".join(f"{size:.3f}" for size in sizes)
        print(f"| {case} | {len(runs)} | {cells} | {np.median(seconds):.1f} |", flush=True)


if __name__ == "__main__":
    main()
