"""Threads, worker processes, Ctrl-C and the command."""

import json
import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import distributed
import measles
import pytest
import smckit as smc
import twins
from smckit.progress import ProgressLine

pytestmark = pytest.mark.filterwarnings("ignore::smckit.DiagnosticWarning")
RETURNS = smc.simulate(twins.volatility, 50, seed=1).observations
SEARCH = dict(method="if2", chains=1, iterations=5, particles=100)


def search(model, seed):
    return smc.fit(model, RETURNS, seed=seed, **SEARCH)


def assert_same_searches(found):
    assert [fit.estimate for fit in found] == [
        search(twins.volatility, seed).estimate for seed in range(3)
    ]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", multiprocessing.get_all_start_methods())
def test_workers_however_started(start):
    search(twins.volatility, 0)
    with multiprocessing.get_context(start).Pool(2) as pool:
        assert_same_searches(pool.map_async(partial(search, twins.volatility), range(3)).get(120))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_after_opencl_has_been_used_gets_an_error_and_no_hang():
    options = dict(method="bootstrap", particles=100, seed=1)
    expected = smc.filter(twins.volatility, RETURNS, backend="opencl", **options).log_likelihood
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (
            pool.apply_async(smc.filter, (twins.volatility, RETURNS), options)
            .get(120)
            .log_likelihood
            == expected
        )
        with pytest.raises(smc.BackendError, match="fork"):
            pool.apply_async(
                smc.filter, (twins.volatility, RETURNS), options | {"backend": "opencl"}
            ).get(120)


def test_searches_spread_over_a_dask_cluster():
    with distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        searches = [
            client.submit(smc.fit, twins.volatility, RETURNS, seed=seed, threads=1, **SEARCH)
            for seed in range(3)
        ]
        assert_same_searches(client.gather(searches))


def test_python_goes_on_while_a_run_lasts():
    """The run ends only once this thread has seen it start, and told it to stop."""
    with ThreadPoolExecutor(1) as pool:
        seen, verdicts = multiprocessing.Event(), []

        def watch(progress):
            seen.set()
            if verdicts and progress.done > 50:
                raise KeyboardInterrupt

        running = pool.submit(
            smc.fit, twins.volatility, RETURNS, iterations=10**5, warmup=10, progress=watch
        )
        assert seen.wait(120)
        verdicts.append("stop")
        assert not running.result(120).is_complete


def interrupt_after(steps):
    return lambda progress: progress.done > steps and signal.raise_signal(signal.SIGINT)


def test_ctrl_c_gives_back_the_fit_so_far():
    with pytest.warns(smc.DiagnosticWarning) as caught:
        fit = smc.fit(
            twins.volatility,
            RETURNS,
            iterations=10**5,
            warmup=10,
            seed=1,
            progress=interrupt_after(50),
        )
    assert not fit.is_complete and 10 < fit.draws.shape[1] < 10**5
    assert any("stopped" in str(warning.message) for warning in caught)


def test_ctrl_c_leaves_a_filter_in_its_checkpoint(tmp_path):
    """The filter would take minutes, so only the interruptions end it."""
    run = partial(
        smc.filter, twins.volatility, RETURNS.repeat(2000), method="bootstrap", particles=200_000
    )
    seen = []

    def interrupt_once_seen(progress):
        seen.append(progress.done)
        signal.raise_signal(signal.SIGINT)

    for progress in (interrupt_after(300), interrupt_once_seen):
        with pytest.raises(KeyboardInterrupt):
            run(checkpoint=tmp_path / "run.smc", progress=progress)
    assert seen[0] > 300


def test_progress_is_one_line_of_standard_error_that_is_cleared(capsys):
    line = ProgressLine(True)
    line(3, 10, 7.2, None)
    line.close()
    assert capsys.readouterr().err == "\r3 of 10, about 7 s left\r" + " " * 23 + "\r"


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_the_command_for_ready_made_models_and_ones_own(rust):
    line = "filter local-level nile.csv --json".split()
    assert (
        json.loads(python("-m", "smckit", *line).stdout)["mean"]
        == rust("smc filter local-level nile.csv")["mean"]
    )
    assert python("-m", "smckit", "filter", "absent", "nile.csv").returncode == 2
    line = "filter measles_cases.csv --covariate-table measles_covariates.csv --where town=London --method bootstrap --particles 64 --seed 1"
    ours = json.loads(python(measles.__file__, *line.split(), "--json").stdout)
    assert ours["mean"] == rust(f"measles {line}")["mean"]


def test_only_numpy_is_needed_for_a_first_result():
    script = "import sys, smckit as smc; print(smc.filter(smc.models.local_level(), 'nile.csv')); print(*sys.modules)"
    words = python("-c", script).stdout.split()
    assert "log-likelihood" in words
    assert not {"pandas", "polars", "matplotlib", "arviz", "scipy", "typing_extensions"} & {*words}
