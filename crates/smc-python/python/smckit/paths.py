"""Joint paths of states and observations, and what follows from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from . import native, plots
from ._native import PathsHandle
from .errors import SettingError
from .inputs import ahead
from .model import Model
from .options import Data, as_list
from .results import (
    Array,
    Columns,
    Estimates,
    Marginal,
    Observed,
    Run,
    Summary,
    Tabular,
    Times,
    position,
    with_run,
)
from .tables import cell_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAN = (0.025, 0.25, 0.5, 0.75, 0.975)


@dataclass(frozen=True)
class Scenario:
    """Changes to parameters or covariates, as in `Scenario().scale("beta", 0.5, since="2026-04-30")`.

    `since` is a date, or without dates the number of a step as results show it. By default it is the paths' first.
    """

    _changes: tuple[Any, ...] = ()

    def _and(self, method: str, name: str, number: float, since: Any) -> Scenario:
        return Scenario(
            (*self._changes, (method, name, number, None if since is None else cell_text(since)))
        )

    def set(self, name: str, value: float, since: Any = None) -> Scenario:
        return self._and("set", name, value, since)

    def scale(self, name: str, factor: float, since: Any = None) -> Scenario:
        return self._and("scale", name, factor, since)

    def shift(self, name: str, term: float, since: Any = None) -> Scenario:
        return self._and("shift", name, term, since)


@dataclass(frozen=True, eq=False, repr=False)
class PathSummary:
    """One number from each path."""

    values: Array
    marginal: Marginal

    def __repr__(self) -> str:
        return repr(Summary.of({self.marginal.name: self.marginal}))


@dataclass
class Recipe:
    """The job that drew some paths. Their native half does not pickle, so another process runs the job again."""

    job: Any
    options: Mapping[str, Any]
    model: Model
    handle: PathsHandle | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe, (self.job, {**self.options, "progress": None}, self.model)


@dataclass(frozen=True, eq=False, repr=False)
class Paths(Run, Tabular):
    """Equally weighted joint paths. Their table has each step's means, sds and quantiles."""

    times: Times
    names: list[str]
    #: By path, step and quantity.
    values: Array
    #: Counted from the data's first row as 0.
    first_step: int
    data: Observed
    _recipe: Recipe = field(compare=False)

    @classmethod
    def _run(cls, job: Any, options: Mapping[str, Any], model: Model) -> Paths:
        found, notes = native.run(job, options)
        fields = with_run(found, notes)
        past, recipe = fields.pop("data"), Recipe(job, options, model, fields.pop("handle"))
        times = Times.of([past, fields.pop("future")])
        data = Observed.of(past, fields.pop("observation_names"), times)
        own = times.window(fields["first_step"], fields["values"].shape[1])
        return cls(**fields, times=own, data=data, _recipe=recipe)

    def _native_paths(self) -> PathsHandle:
        recipe = self._recipe
        if recipe.handle is None:
            recipe.handle = native.run(recipe.job, recipe.options).result["handle"]
        return recipe.handle

    def _ask(self, operation: Any) -> Any:
        return native.run({"OfPaths": [self, operation]}).result

    def _then(self, operation: Any) -> Paths:
        paths = Paths._run({"OfPaths": [self, operation]}, self._recipe.options, self._recipe.model)
        paths._warn(besides=self.warnings)
        return paths

    def of(self, name: str) -> Array:
        """One quantity, by path and step."""
        return self.values[:, :, position(name, self.names)]

    def estimates(self, probabilities: Sequence[float] = FAN) -> Estimates:
        """Each step's means, sds and quantiles, with their Monte Carlo errors."""
        return Estimates(self.times, **self._ask({"Estimates": as_list(probabilities)}))

    def _summary(
        self, kind: str, name: str, threshold: float | None, minus: Paths | None
    ) -> PathSummary:
        found = self._ask({"Summary": [kind, name, threshold, minus]})
        return PathSummary(found["values"], Marginal(**found["marginal"]))

    def total(self, name: str, *, minus: Paths | None = None) -> PathSummary:
        """Each path's sum, less that of the same path of `minus` if it is given."""
        return self._summary("total", name, None, minus)

    def peak(self, name: str, *, minus: Paths | None = None) -> PathSummary:
        """Each path's highest value."""
        return self._summary("peak", name, None, minus)

    def peak_step(self, name: str, *, minus: Paths | None = None) -> PathSummary:
        """The step of each path's highest value, counted from the data's first row as 0."""
        return self._summary("peak_step", name, None, minus)

    def exceeds(self, name: str, threshold: float, *, minus: Paths | None = None) -> PathSummary:
        """1 for each path that is above the threshold at some step, so its mean is the chance."""
        return self._summary("exceeds", name, threshold, minus)

    def forecast(self, steps: int | None = None, *, future: Data = None) -> Paths:
        """Carries each smoothed path on, for so many steps or for those of a table of `future` covariates."""
        return self._then(
            {"Forecast": ahead(self._recipe.model, steps, future, self._recipe.options)}
        )

    def scenario(self, scenario: Scenario) -> Paths:
        """Runs a forecast or a simulation again with some changes, and the same draws and random numbers."""
        if not (isinstance(scenario, Scenario) and scenario._changes):
            raise SettingError(
                "the scenario changes nothing; give what its `set`, `scale` or `shift` returns"
            )
        return self._then({"Scenario": scenario._changes})

    def minus(self, other: Paths) -> Paths:
        """The difference, path by path."""
        return self._then({"Minus": other})

    def followed_by(self, later: Paths) -> Paths:
        """Smoothed paths and their forecast as one. Past observations are the data."""
        return self._then({"FollowedBy": later})

    def since(self, date: Any) -> Paths:
        """The steps from a date on."""
        return self._then({"Since": cell_text(date)})

    def _keys(self) -> Columns:
        return self.times._keys()

    def _values(self) -> Columns:
        return self.estimates()._values()

    def plot(
        self, show: str | Sequence[str] | None = None, *, scenario: Paths | None = None
    ) -> Figure:
        """A fan for each quantity, or for those to `show`, after the last of the data. A `scenario` is drawn over it."""
        layers = {"paths": self.estimates(), "scenario": scenario.estimates() if scenario else None}
        first = self.first_step - max(120, 12 * len(self.times.values))
        shown = np.s_[max(first, 0) :]
        times = Times(self.data.times.name, self.data.times.values[shown])
        return plots.series(
            Observed(times, self.data.names, self.data.values[shown]),
            layers,
            show,
            share_times=self.first_step == 0,
        )

    def __repr__(self) -> str:
        paths, steps, _ = self.values.shape
        return self._report(f"{paths} paths of {steps} steps", repr(self.estimates(())))
