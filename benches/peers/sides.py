"""Installs smc's peers, and runs each side in a process of its own."""

import json
import os
import subprocess
import sys
import venv
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from workload import ROOT, Job, Timing

HERE = Path(__file__).parent
JAX = "0.11.2" if sys.version_info >= (3, 12) else "0.10.2"
# Each has its own environment, since they need different versions of NumPy. None is any version.
PINNED: dict[str, dict[str, str | None]] = {
    "jax": {"jax": JAX},
    "pypomp": {"pypomp": "1.1.0", "jax": JAX},
    "numpyro": {"numpyro": "0.22.0", "jax": JAX},
    "cuda": {"cupy-cuda13x": "14.2.0", "pandas": None},
    "particles": {
        "particles": "0.4",
        "numpy": "1.26.4",
        "scipy": "1.12.0",
        "arviz": "0.20.0",
        # This ArviZ cannot be imported beside the newest.
        "matplotlib": "3.9.2",
    },
}


def is_installed(peer: str) -> bool:
    try:
        return all(pinned in (version(name), None) for name, pinned in PINNED[peer].items())
    except PackageNotFoundError:
        return False


def python_with(peer: str, on_gpu: bool) -> str:
    """This interpreter if it has the pinned versions, and otherwise one under target/."""
    if is_installed(peer):
        return sys.executable
    folder = ROOT / "target/peers" / peer
    if not folder.exists():
        venv.create(folder, with_pip=True)
    extras = {"jax": "[cuda13]"} if on_gpu else {}
    wanted = [
        name + extras.get(name, "") + (f"=={pinned}" if pinned else "")
        for name, pinned in PINNED[peer].items()
    ]
    python = str(folder / "bin/python")
    subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
    return python


@dataclass(frozen=True)
class Side:
    command: list[str]

    @classmethod
    def of_peer(cls, peer: str, on_gpu: bool) -> "Side":
        return cls([python_with(peer, on_gpu), str(HERE / f"{peer}_filter.py")])

    def start(self, jobs: list[Job], variables: Mapping[str, str] = {}) -> subprocess.Popen[str]:
        """The process gets only as many cores as the first job names."""
        cores = jobs[0].cores
        pin = ["taskset", "-c", ",".join(map(str, all_cores()[:cores]))] if cores else []
        process = subprocess.Popen(
            pin + self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "JAX_PLATFORMS": "cpu" if cores else "cuda", **variables},
        )
        assert process.stdin
        with process.stdin as lines:
            lines.writelines(json.dumps(asdict(job)) + "\n" for job in jobs)
        return process

    def time(self, jobs: list[Job], variables: Mapping[str, str] = {}) -> list[Timing]:
        return fastest_variants(self.start(jobs, variables))


def fastest_variants(process: subprocess.Popen[str]) -> list[Timing]:
    assert process.stdout
    each_job = [[Timing(**fields) for fields in json.loads(line)] for line in process.stdout]
    if process.wait():
        raise SystemExit(f"{process.args!r} failed")
    return [min(variants, key=lambda timing: timing.median) for variants in each_job]


def all_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))
