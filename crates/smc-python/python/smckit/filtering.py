"""Filters and smoothers, and the check of a device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import native
from .filter_results import FilterResult, PanelResult, SmootherResult
from .inputs import ahead, inputs
from .model import StateSpaceModel
from .options import Data, Options, SeriesOptions, as_list, checked, settings

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _result(kind: Any, job: Any, options: Mapping[str, Any]) -> Any:
    found, notes = native.run(job, options)
    is_panel = "unit" in options
    result = (
        PanelResult._of(found, notes, options["unit"], kind._of)
        if is_panel
        else kind._of(found, notes)
    )
    result._warn()
    return result


def filter(
    model: StateSpaceModel,
    data: Data,
    *,
    method: str | None = None,
    particles: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    quantiles: Sequence[float] = (),
    predictions: bool = False,
    checks: bool = False,
    forecast: int | None = None,
    future: Data = None,
    most_particles: int | None = None,
    resampling: str | None = None,
    ess_threshold: float | None = None,
    inflation: float | None = None,
    moments: bool = True,
    covariance: bool = False,
    final_particles: bool = False,
    partial: bool = False,
    **options: Unpack[Options],
) -> FilterResult | Any:
    """Estimates the likelihood, and each step's state given the data so far.

    It gives a `FilterResult`, or with `unit=` a `PanelResult` of them. By default the model's structure chooses the
    method, and the particles grow until the answers are good. With both `method` and `particles`, one such filter runs.

    Args:
        method: "kalman", "rao-blackwell", "twisted", "bootstrap", "guided", "auxiliary" or "ensemble-kalman".
        replicates: independent filters, which give the Monte Carlo errors.
        seed: fixes the random numbers. Without it the result reports a fresh one.
        quantiles: the probabilities at which each step gets quantiles.
        predictions: adds each step's states and observations given the rows before it.
        checks: compares those predictions with the data, and gives them 95% intervals.
        forecast: how many steps to forecast past the data.
        future: a table of the covariates at those steps.
        partial: gives NaN for an estimate that is withheld, in place of a `WithheldError`.
        options: how the data are read (`columns`, `time`, `step`, `where`, `missing`, `log_returns` and more); values
            for this call (`parameters`, `covariate_table`); a panel (`unit`, `coupling`, `blocks`); and where it runs
            (`backend`, `precision`, `threads`, `checkpoint`, `progress`).
    """
    given = checked(options, Options)
    chosen = settings(
        method=method,
        particles=particles,
        replicates=replicates,
        seed=seed,
        quantiles=as_list(quantiles) or ([0.025, 0.975] if checks else []),
        predictions=predictions,
        checks=checks,
        most_particles=most_particles,
        resampling=resampling,
        ess_threshold=ess_threshold,
        inflation=inflation,
        moments=moments,
        covariance=covariance,
        final_particles=final_particles,
        partial=partial,
    )
    job = {"inputs": inputs(model, data, given), "settings": chosen}
    if forecast or future is not None:
        job["ahead"] = ahead(model, forecast, future, given)
    return _result(FilterResult, {"Filter": job}, given)


def smooth(
    model: StateSpaceModel,
    data: Data,
    *,
    method: str = "auto",
    filter: str | None = None,
    particles: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    quantiles: Sequence[float] = (),
    lag: int | None = None,
    paths: int | None = None,
    keep_paths: bool = False,
    most_particles: int | None = None,
    resampling: str | None = None,
    ess_threshold: float | None = None,
    covariance: bool = False,
    partial: bool = False,
    **options: Unpack[Options],
) -> SmootherResult | Any:
    """Estimates each step's state given all the data.

    It gives a `SmootherResult`, or with `unit=` a `PanelResult` of them. The keywords that are not below are as for
    `smc.filter`.

    Args:
        method: "auto", "kalman", "backward", "fixed-lag" or "genealogy".
        filter: the method of the filter that comes first.
        lag: the later rows that "fixed-lag" uses.
        paths: how many joint paths are drawn.
        keep_paths: whether the result has them.
    """
    given = checked(options, Options)
    first = settings(
        method=filter,
        particles=particles,
        replicates=replicates,
        seed=seed,
        quantiles=as_list(quantiles),
        most_particles=most_particles,
        resampling=resampling,
        ess_threshold=ess_threshold,
        covariance=covariance,
        partial=partial,
    )
    job = settings(method=method, lag=lag, paths=paths, keep_paths=keep_paths)
    return _result(
        SmootherResult,
        {"Smooth": {"inputs": inputs(model, data, given), "filter": first, **job}},
        given,
    )


@dataclass(frozen=True)
class Comparison:
    """Whether a device agrees with the CPU: in every bit, or statistically if it cannot give the same bits."""

    agrees: bool
    verdict: str
    seed: int


def check(
    model: StateSpaceModel,
    data: Data,
    *,
    method: str | None = None,
    particles: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    **options: Unpack[SeriesOptions],
) -> Comparison:
    """Runs a filter on the CPU and on the `backend`, by default the best OpenCL device, and compares them."""
    given = {"backend": "opencl", **checked(options, SeriesOptions)}
    chosen = settings(method=method, particles=particles, replicates=replicates, seed=seed)
    return Comparison(
        **native.run(
            {"Check": {"inputs": inputs(model, data, given), "settings": chosen}}, given
        ).result
    )
