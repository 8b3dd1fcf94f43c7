"""The stochastic-volatility model and data on which smc and its peers are timed."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MU, RHO, SIGMA = -1.02, 0.9702, 0.178
TIMED_RUNS = 5


def observations(steps: int) -> NDArray[np.float64]:
    return 0.6 * np.random.default_rng(0).standard_normal(steps)


def write_observations(folder: Path, steps: int) -> Path:
    path = folder / "returns.csv"
    path.write_text("y\n" + "".join(f"{y:.17g}\n" for y in observations(steps)))
    return path


def print_rates(rows: list[tuple[str, float, float]], work: int) -> None:
    """Each row is a name, seconds and a log-likelihood. The first is smc's."""
    print("| filter | particle-steps a second | smc's lead | log-likelihood |\n|---|---|---|---|")
    for name, seconds, value in rows:
        print(f"| {name} | {work / seconds:.2e} | {seconds / rows[0][1]:.1f}× | {value:.3f} |")
