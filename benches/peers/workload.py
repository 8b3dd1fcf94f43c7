"""The jobs on which smc and its peers are timed. Each side reads them as lines of JSON."""

import csv
import json
import random
import statistics
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

TIMED_RUNS = 5
ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Job:
    """Bootstrap filters. Peers resample systematically at every step, and keep no moments."""

    model: str
    parameters: dict[str, float]
    observations: list[list[float]] = field(repr=False)
    particles: int
    precision: str = "f64"
    # More than one are a batch.
    filters: int = 1
    # None stands for the GPU.
    cores: int | None = None
    avx2: bool = False
    scheme: str = "systematic"
    ess_threshold: float = 1.0
    moments: bool = False
    # How many, evenly spaced.
    quantiles: int = 0
    # For a published model, the paths of its data and covariates, in place of the numbers.
    files: dict[str, str] = field(default_factory=dict)
    # Whether a run is a pass of IF2, with a search for each filter. No job can follow such a one.
    is_if2: bool = False
    # The timed runs follow one run that compiles.
    timed_runs: int = TIMED_RUNS

    @property
    def work(self) -> int:
        return self.filters * self.particles * len(self.observations)


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: list[float]
    # For a batch, the mean over its filters.
    log_likelihoods: list[float]
    # How much longer the first run took than the others.
    compiling: float = 0.0

    @property
    def median(self) -> float:
        return statistics.median(self.seconds or [0.0])


def read_jobs() -> list[Job]:
    return [Job(**json.loads(line)) for line in sys.stdin]


def write_timings(variants: list[Timing]) -> None:
    print(json.dumps([asdict(timing) for timing in variants]), flush=True)


def volatility(particles: int, steps: int) -> Job:
    noise = random.Random(0)
    returns = [[noise.gauss(0, 0.6)] for _ in range(steps)]
    return Job("volatility", {"mu": -1.02, "rho": 0.9702, "sigma": 0.178}, returns, particles)


def degenerate(particles: int, steps: int) -> Job:
    """Every return is such an outlier that one particle takes all the weight."""
    parameters = {"mu": -1.02, "rho": 0.0, "sigma": 0.178}
    return Job("volatility", parameters, [[100.0]] * steps, particles)


def tracking(particles: int, steps: int) -> Job:
    noise = random.Random(0)
    path = [[noise.gauss(speed * t, 0.15) for speed in (0.05, -0.03)] for t in range(steps)]
    parameters = {
        "dt": 0.1,
        "position_var": 0.02,
        "velocity_var": 0.001,
        "obs_scale": 0.1,
        "obs_df": 10.0,
    }
    return Job("tracking", parameters, path, particles)


def sir(particles: int) -> Job:
    with (ROOT / "tests/data/boarding_school.csv").open() as file:
        cases = [[float(row["in_bed"])] for row in csv.DictReader(file)]
    parameters = {"beta": 2.4, "gamma": 0.5, "rho": 0.8, "population": 763, "initial_infected": 1}
    return Job("sir", parameters, cases, particles)


def published(model: str, particles: int, **files: str) -> Job:
    paths = {part: str(ROOT / f"tests/data/{name}.csv") for part, name in files.items()}
    return Job(model, {}, [], particles, files=paths)


def london(particles: int) -> Job:
    return published("measles", particles, data="measles_cases", covariates="measles_covariates")


def dacca(particles: int) -> Job:
    return published("cholera", particles, data="dacca_deaths", covariates="dacca_covariates")


def age_groups(particles: int) -> Job:
    return published("age_groups", particles, data="age_cases")
