"""Times smc and its peers side by side, and prints the tables of docs/reference/performance.md.

It builds smc, and installs the peers at pinned versions under target/. It needs Linux, and for the
GPU's sections an NVIDIA card.
"""

import argparse
import shutil
import subprocess
from collections.abc import Callable
from functools import partial

import costs
import epidemics
import races
import units
from sides import HERE, Side, all_cores, python_with
from workload import ROOT

Sections = dict[str, Callable[[Side], None]]


def run_script(name: str, peer: str, options: list[list[str]], _: Side) -> None:
    for arguments in options:
        script = [python_with(peer, peer == "jax"), str(HERE / f"{name}.py"), *arguments]
        subprocess.run(script, check=True, cwd=ROOT)


CPU: Sections = {
    "cpu-epidemics": epidemics.on_cpu,
    "cpu-units": units.on_cpu,
    "cpu": races.on_cpu,
    "cpu-settings": partial(costs.of_settings, cores=2),
    "cpu-start": partial(races.cold_starts, cores=2),
    "threads": costs.of_threads,
}
GPU: Sections = {
    "gpu-epidemics": epidemics.on_gpu,
    "gpu-units": units.on_gpu,
    "gpu": races.on_gpu,
    "gpu-settings": partial(costs.of_settings, cores=None),
    "gpu-start": partial(races.cold_starts, cores=None),
    "sizes": costs.of_size,
    "backends": costs.of_backends,
}
# These sections take minutes each, so they run only by name.
ALGORITHMS: Sections = {
    "smoothing": partial(run_script, "smoothing", "particles", [[]]),
    "pmmh": partial(run_script, "pmmh", "particles", [["--iterations", "3000"]]),
    "posteriors": partial(run_script, "posteriors", "numpyro", [[]]),
    "gpu-posteriors": partial(run_script, "posteriors", "numpyro", [["--device", "gpu"]]),
    "sonar": partial(run_script, "sonar", "particles", [["--runs", "4"]]),
    "mixture": partial(
        run_script, "mixture", "jax", [["--precision", precision] for precision in races.PRECISIONS]
    ),
}


def main() -> None:
    sections = CPU | GPU | ALGORITHMS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}")
    parser.add_argument("--timer", help="the example `timer`, if it is built already")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"there is no section {', '.join(unknown)}")

    if not options.timer:
        build = "cargo build --release --workspace --bin smc --examples"
        subprocess.run(build.split(), check=True, cwd=ROOT)
    smc = Side([options.timer or str(ROOT / "target/release/examples/timer")])
    with open("/proc/cpuinfo") as lines:
        processor = next((line for line in lines if line.startswith("model name")), ": unknown")
    print(f"{len(all_cores())} cores of {processor.split(':')[1].strip()}", flush=True)
    for name in options.sections or [*CPU, *(GPU if shutil.which("nvidia-smi") else [])]:
        sections[name](smc)


if __name__ == "__main__":
    main()
