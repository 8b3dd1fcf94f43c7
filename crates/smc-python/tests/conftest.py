import json
import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("agg")
sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

ROOT = Path(__file__).parents[3]
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"


@pytest.fixture(autouse=True)
def among_the_data(monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "data")
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture
def rust():
    """Runs `smc` or one of its examples, whose models are written in Rust, and gives the JSON."""

    def run(line, *more):
        name, *words = line.split()
        program = BUILT / name if name == "smc" else BUILT / "examples" / name
        done = subprocess.run(
            [program, *words, *more, "--json"], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run
