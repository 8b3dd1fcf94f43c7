"""Smoothing, forecasts and simulations, over a posterior or at fixed parameters."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from . import native
from .filter_results import FilterResult
from .inputs import ahead, inputs
from .model import Model, StateSpaceModel
from .options import (
    Data,
    EngineOptions,
    ModelOptions,
    ReadOptions,
    as_list,
    checked,
    only,
    settings,
)
from .paths import Paths

if TYPE_CHECKING:
    from typing_extensions import Unpack


class PathSettings(TypedDict, total=False):
    #: How many joint paths are drawn.
    paths: int
    #: How many of a posterior's draws are used.
    draws: int
    #: The filter at each draw, and its size.
    method: str
    particles: int
    most_particles: int
    seed: int


class PathOptions(PathSettings, EngineOptions, total=False):
    pass


class PredictiveOptions(PathOptions, ReadOptions, ModelOptions, total=False):
    pass


class Predictive:
    """A model with its data, at its parameters' values. `fit.predictive()` gives one that mixes over a posterior."""

    def __init__(
        self, model: StateSpaceModel, data: Data, **options: Unpack[PredictiveOptions]
    ) -> None:
        # Paths that are pickled are drawn again, so their seed is fixed from the start. R holds 53 bits.
        self._options = {"seed": secrets.randbits(53), **checked(options, PredictiveOptions)}
        self._basis: Any = {"Model": {"inputs": inputs(model, data, self._options), "values": []}}
        self._model: Model = model

    @classmethod
    def _of(cls, basis: Any, model: Model, options: Mapping[str, Any]) -> Predictive:
        predictive = cls.__new__(cls)
        predictive._basis, predictive._model, predictive._options = basis, model, dict(options)
        return predictive

    def _job(self, wanted: Any, **summaries: Any) -> Any:
        chosen = settings(**only(self._options, PathSettings), **summaries)
        counts = {name: chosen.pop(name, None) for name in ("paths", "draws")}
        return {"Predict": {"basis": self._basis, "settings": chosen, "wanted": wanted, **counts}}

    def _paths(self, wanted: Any) -> Paths:
        paths = Paths._run(self._job(wanted), self._options, self._model)
        paths._warn()
        return paths

    def smooth(self) -> Paths:
        """Joint paths of the states at the data's steps, given all the data."""
        return self._paths("Smooth")

    def forecast(self, steps: int | None = None, *, future: Data = None) -> Paths:
        """Joint paths after the data, for so many steps or for those of a table of `future` covariates."""
        return self._paths({"Forecast": ahead(self._model, steps, future, self._options)})

    def simulate(self) -> Paths:
        """Joint paths from the model's start, at the data's times and covariates, given the parameters alone."""
        return self._paths("Simulate")

    def filter(
        self, *, quantiles: Sequence[float] = (), predictions: bool = False, checks: bool = False
    ) -> FilterResult:
        """The equal mixture of the draws' filters. The keywords are those of `smc.filter`."""
        job = self._job(
            "Filter",
            quantiles=as_list(quantiles) or ([0.025, 0.975] if checks else []),
            predictions=predictions,
            checks=checks,
        )
        result = FilterResult._of(*native.run(job, self._options))
        result._warn()
        return result


def forecast(
    model: StateSpaceModel,
    data: Data,
    steps: int | None = None,
    *,
    future: Data = None,
    **options: Unpack[PredictiveOptions],
) -> Paths:
    """Joint paths after the data, at the model's parameters. `fit.forecast` allows for their uncertainty too."""
    return Predictive(model, data, **options).forecast(steps, future=future)
