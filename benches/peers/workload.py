"""The stochastic-volatility model and data on which smc and its peers are timed."""

import numpy as np
from numpy.typing import NDArray

MU, RHO, SIGMA = -1.02, 0.9702, 0.178
TIMED_RUNS = 5


def observations(steps: int) -> NDArray[np.float64]:
    return 0.6 * np.random.default_rng(0).standard_normal(steps)
