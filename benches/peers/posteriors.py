"""Times the example `posteriors` and NumPyro's NUTS, on one core each, to a lowest ESS of 2000.

NUTS has one chain in f64, with 1000 iterations of warm-up. A first run shows how many draws it needs, and a
second of that length is timed without its compiling.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import time
from typing import Any

from tables import print_table
from workload import ROOT

TARGET_ESS = 2000
WARM_UP = 1000


def run_nuts(name: str, draws: int, seed: int) -> tuple[float, float]:
    """The seconds, and the lowest bulk ESS."""
    # JAX sizes its thread pools on import, which must follow the choice of a core.
    import arviz
    import jax
    import numpy as np
    import numpyro_models
    from numpyro.infer import MCMC, NUTS, init_to_median

    rows = np.loadtxt(
        ROOT / f"tests/data/posteriors/{name}.csv", delimiter=",", skiprows=1, ndmin=2
    )

    def sample(key: Any) -> Any:
        # From NumPyro's default start, these two often end in a minor mode.
        start = {"init_strategy": init_to_median} if name in ("arma", "lynx_hare") else {}
        kernel = NUTS(getattr(numpyro_models, name), **start)
        mcmc = MCMC(kernel, num_warmup=WARM_UP, num_samples=draws, progress_bar=False)
        mcmc.run(key, rows)
        return mcmc.get_samples()

    key = jax.random.key(seed)
    compiled = jax.jit(sample).lower(key).compile()
    started = time.perf_counter()
    samples = jax.block_until_ready(compiled(key))
    seconds = time.perf_counter() - started
    columns = np.hstack([np.reshape(values, (draws, -1)) for values in samples.values()]).T
    return seconds, min(float(arviz.ess(column[None], method="bulk")) for column in columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="some of the posteriors (default: all)")
    parser.add_argument("--example", default=str(ROOT / "target/release/examples/posteriors"))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ.update(JAX_PLATFORMS="cpu", SMC_BACKEND="cpu")

    command = [options.example, str(options.seed), *options.names]
    rows, ratios = [], []
    for line in subprocess.check_output(command, text=True).splitlines():
        ours = json.loads(line)
        _, size = run_nuts(ours["name"], TARGET_ESS, options.seed)
        seconds, size = run_nuts(ours["name"], math.ceil(TARGET_ESS**2 / size), options.seed)
        ratios.append(ours["seconds"] / seconds)
        figures = [ours["seconds"], seconds, ratios[-1], ours["mean_gap"], ours["sd_gap"]]
        rows.append([ours["name"], *(f"{x:.3g}" for x in figures), f"{ours['ess']}, {size:.0f}"])
    header = ["posterior", "smc, s", "NUTS, s", "ratio", "mean's gap", "sd's gap", "lowest ESS"]
    print_table(
        f"The ratios' geometric mean is {statistics.geometric_mean(ratios):.2f}", header, rows
    )


if __name__ == "__main__":
    main()
