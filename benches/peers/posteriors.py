"""Times the example `posteriors` and NumPyro's NUTS, on one core each, to a lowest ESS of 2000.

NUTS has one chain in f64, with 1000 iterations of warm-up. A first run shows how many draws it needs, and a
second of that length is timed without its compiling. Each posterior has a core to itself. With `--device`,
smc then runs on that too, where it must give the same bits.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import Queue
from typing import Any

from tables import print_table
from workload import ROOT

TARGET_ESS = 2000
WARM_UP = 1000
NAMES = ["diamonds", "lynx_hare", "gp_counts", "kidiq", "radon", "garch", "arma", "hmm"]


def run_nuts(name: str, draws: int, seed: int) -> tuple[float, float]:
    """The seconds, and the lowest bulk ESS."""
    # JAX sizes its thread pools on import, which must follow the choice of a core.
    import jax
    import numpy as np
    import numpyro_models
    from numpyro.diagnostics import effective_sample_size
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
    # The bulk ESS is that of the ranks' normal scores, with the chain split in two.
    ranks = columns[:, draws % 2 :].argsort().argsort()
    scores = np.asarray(jax.scipy.special.ndtri((ranks + 0.625) / (ranks.shape[1] + 0.25)))
    return seconds, min(float(effective_sample_size(row.reshape(2, -1))) for row in scores)


def run_smc(options: argparse.Namespace, backend: str, name: str) -> Any:
    command = [options.example, str(options.seed), backend, name]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def take_core(cores: "Queue[int]") -> None:
    os.sched_setaffinity(0, [cores.get()])
    os.environ.update(JAX_PLATFORMS="cpu")


def race(options: argparse.Namespace, name: str) -> tuple[Any, float, float]:
    """smc's result, and NUTS's seconds and lowest ESS."""
    ours = run_smc(options, "cpu", name)
    _, size = run_nuts(name, TARGET_ESS, options.seed)
    return ours, *run_nuts(name, math.ceil(TARGET_ESS**2 / size), options.seed)


def time_device(options: argparse.Namespace, on_cpu: Any) -> float:
    # The first run compiles.
    runs = [run_smc(options, options.device, on_cpu["name"]) for _ in range(2)]
    if any(run["bits"] != on_cpu["bits"] for run in runs):
        raise SystemExit(f"{on_cpu['name']} has other bits on the device")
    return float(runs[1]["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help="some of the posteriors")
    parser.add_argument("--example", default=str(ROOT / "target/release/examples/posteriors"))
    parser.add_argument("--device", help="such as gpu")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # Neighbouring numbers may be two threads of one core.
    cores = sorted(os.sched_getaffinity(0))[::2]
    queue: Queue[int] = Queue()
    for core in cores:
        queue.put(core)
    with ProcessPoolExecutor(len(cores), initializer=take_core, initargs=(queue,)) as pool:
        races = list(pool.map(partial(race, options), options.names))

    header = ["posterior", "lowest ESS", "mean's gap", "sd's gap", "NUTS, s", "smc, s", "ratio"]
    rows = []
    for ours, seconds, size in races:
        times = [ours["seconds"], *([time_device(options, ours)] if options.device else [])]
        timings = [figure for time in times for figure in (time, time / seconds)]
        figures = [ours["mean_gap"], ours["sd_gap"], seconds, *timings]
        rows.append([ours["name"], f"{ours['ess']}, {size:.0f}", *(f"{x:.3g}" for x in figures)])
    mean = statistics.geometric_mean(ours["seconds"] / seconds for ours, seconds, _ in races)
    header += ["on the device, s", "ratio"] if options.device else []
    print_table(f"On one core, the ratios' geometric mean is {mean:.2f}", header, rows)


if __name__ == "__main__":
    main()
