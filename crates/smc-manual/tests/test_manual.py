"""Runs the manual's Python, shell and R, and follows its links.

A page's blocks of one language are one script. A Python block that starts with a file's name in a comment is saved
under that name. A shell block marked `large` runs at a trial's size. One marked `no_run` installs, times, or needs a
cluster; `scripts/packages.sh` checks the installing. A block marked `pomp` is another package's code.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*MANUAL, *ROOT.glob("*.md"), *ROOT.glob("crates/*/README.md")]
BLOCK = re.compile(r"^```(\S*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PROGRAMS = {"python": [sys.executable], "sh": ["bash", "-e"], "r": ["Rscript"]}
TRIAL = dict(particles=100, iterations=2, chains=2, replicates=2, rounds=1)


def name(page):
    return str(page.relative_to(ROOT))


def runnable(page):
    blocks = [(tags.split(","), code) for tags, code in BLOCK.findall(page.read_text())]
    return [
        (tags, code)
        for tags, code in blocks
        if tags[0] in PROGRAMS and not {"no_run", "pomp"} & {*tags}
    ]


@pytest.mark.parametrize("page", [*filter(runnable, PAGES)], ids=name)
def test_the_snippets_run(page, tmp_path):
    folder, scripts = (
        shutil.copytree(ROOT / "tests" / "data", tmp_path / "data"),
        dict.fromkeys(PROGRAMS, ""),
    )
    for (language, *tags), code in runnable(page):
        for option, size in TRIAL.items() if "large" in tags else ():
            code = re.sub(rf"--{option} \d+", f"--{option} {size}", code)
        if file := re.match(r"# (\w+\.py)\n", code):
            (folder / file[1]).write_text(code)
        else:
            scripts[language] += code

    path = os.pathsep.join(
        map(str, [BUILT, BUILT / "examples", Path(sys.executable).parent, os.environ["PATH"]])
    )
    environment = {
        **os.environ,
        "PATH": path,
        "MPLBACKEND": "agg",
        "RETICULATE_PYTHON": sys.executable,
    }
    environment |= dict(
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_rmaps_base_oversubscribe="1",
    )
    for language, script in scripts.items():
        if script:
            (folder / "page").write_text(script)
            done = subprocess.run(
                [*PROGRAMS[language], "page"],
                cwd=folder,
                env=environment,
                capture_output=True,
                text=True,
                check=False,
            )
            assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\(([^)#:]*)#?([^)#:]*)\)", BLOCK.sub("", page.read_text()))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target
        # The built site has only what is in `docs`.
        assert page not in MANUAL or target.is_relative_to(ROOT / "docs")


def test_the_contents_list_every_page():
    contents = ROOT / "docs" / "SUMMARY.md"
    assert sorted([contents, *(target for target, _ in links(contents))]) == MANUAL
