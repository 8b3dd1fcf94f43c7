"""Runs test_r.R, which needs R with its packages reticulate and posterior."""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def test_r():
    rscript = shutil.which("Rscript")
    assert rscript, "R is missing; on Debian, install r-cran-reticulate and r-cran-posterior"
    here = Path(__file__).resolve().parent
    # The script imports twins.py.
    path = os.pathsep.join(filter(None, [str(here), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [rscript, here / "test_r.R"],
        cwd=here.parents[2] / "tests" / "data",
        env={**os.environ, "RETICULATE_PYTHON": sys.executable, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
