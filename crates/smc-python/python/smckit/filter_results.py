"""What filters and smoothers give."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import plots
from .results import (
    Array,
    ByUnit,
    Columns,
    Estimates,
    Observed,
    Run,
    Tabular,
    Times,
    aligned,
    position,
    with_error,
    with_run,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class PredictiveChecks:
    """How well the predictions fit the data. Each array is by step and observation."""

    names: list[str]
    pit: Array
    residuals: Array
    crps: Array
    mean_crps: list[float | None]
    #: For each of 0.5, 0.8 and 0.95, the share of each column that its interval covered.
    coverage: dict[float, list[float | None]]


@dataclass(frozen=True, eq=False, repr=False)
class FilterResult(Run, Tabular):
    """A likelihood, and each step's state given the data so far."""

    log_likelihood: float
    #: Its Monte Carlo error and 95% interval, if there are replicates.
    log_likelihood_se: float | None
    log_likelihood_interval: list[float] | None
    #: Each replicate's.
    log_likelihoods: Array
    log_likelihood_by_step: Array
    ess: Array
    filtered: Estimates
    #: Each step's states and observations, given the rows before it.
    predicted: Estimates | None
    forecast: Estimates | None
    checks: PredictiveChecks | None
    #: For each replicate, the last step's states and their weights.
    final_particles: list[list[Array]]
    method: str
    #: Why that method was chosen, unless you named it.
    reason: str | None
    particles: int
    #: The values that it ran at.
    parameters: dict[str, float]
    data: Observed

    @classmethod
    def _of(cls, series: Mapping[str, Any], notes: Sequence[str] = ()) -> FilterResult:
        fields, times = (
            with_run(series["result"], notes),
            Times.of([series["data"], series["future"]]),
        )
        data = Observed.of(series["data"], series["observation_names"], times)
        steps = len(data.values)
        for name, first in [("filtered", 0), ("predicted", 0), ("forecast", steps)]:
            if fields[name] is not None:
                fields[name] = Estimates(
                    times.window(first, len(fields[name]["mean"])), **fields[name]
                )
        if (checks := fields["checks"]) is not None:
            fields["checks"] = PredictiveChecks(**{**checks, "coverage": dict(checks["coverage"])})
        return cls(**fields, parameters=dict(series["parameters"]), data=data)

    def _keys(self) -> Columns:
        return self.data.times._keys()

    def _values(self) -> Columns:
        columns = self.filtered._values() | ({"ess": self.ess} if len(self.ess) else {})
        if self.predicted is not None:
            columns |= {
                f"predicted_{name}": values for name, values in self.predicted._values().items()
            }
        for k, name in enumerate(self.checks.names if self.checks else []):
            for suffix, field in [("pit", "pit"), ("residual", "residuals"), ("crps", "crps")]:
                columns[f"{name}_{suffix}"] = getattr(self.checks, field)[:, k]
        return columns

    def _layers(self) -> dict[str, Estimates | None]:
        return {"filtered": self.filtered, "predicted": self.predicted, "forecast": self.forecast}

    def plot(self, show: str | Sequence[str] | None = None) -> Figure:
        """The data and each state, or those to `show`, with their bands and any forecast."""
        return plots.series(self.data, self._layers(), show)

    def __repr__(self) -> str:
        size = f", {self.particles} particles" * (self.method != "kalman")
        title = f"{self.method} filter of {len(self.data.values)} steps{size}"
        values = ", ".join(f"{name} = {value:g}" for name, value in self.parameters.items())
        likelihood = with_error("log-likelihood", self.log_likelihood, self.log_likelihood_se)
        return self._report(title, values or "no parameters", likelihood, repr(self.filtered))


@dataclass(frozen=True, eq=False, repr=False)
class SmootherResult(Run, Tabular):
    """Each step's state given all the data."""

    smoothed: Estimates
    #: By path, step and quantity, if they were kept.
    paths: Array | None
    #: The filter that came first.
    filter: FilterResult
    method: str

    @classmethod
    def _of(cls, series: Mapping[str, Any], notes: Sequence[str] = ()) -> SmootherResult:
        fields = with_run(series["result"], notes)
        first = FilterResult._of({**series, "result": fields["filter"]})
        fields |= {"filter": first, "smoothed": Estimates(first.data.times, **fields["smoothed"])}
        return cls(**fields)

    @property
    def data(self) -> Observed:
        return self.filter.data

    @property
    def log_likelihood(self) -> float:
        return self.filter.log_likelihood

    def _keys(self) -> Columns:
        return self.smoothed._keys()

    def _values(self) -> Columns:
        return self.smoothed._values()

    def _layers(self) -> dict[str, Estimates | None]:
        return {"smoothed": self.smoothed}

    def plot(self, show: str | Sequence[str] | None = None) -> Figure:
        """The data and each state, or those to `show`, with their bands."""
        return plots.series(self.data, self._layers(), show)

    def __repr__(self) -> str:
        title = f"{self.method} smoother of {len(self.data.values)} steps"
        likelihood = with_error(
            "log-likelihood", self.log_likelihood, self.filter.log_likelihood_se
        )
        return self._report(title, likelihood, repr(self.smoothed))


R = TypeVar("R", FilterResult, SmootherResult)


@dataclass(frozen=True, eq=False, repr=False)
class PanelResult(Run, ByUnit, Generic[R]):
    """Each unit's result, and the likelihood of them all."""

    log_likelihood: float
    log_likelihood_se: float | None
    log_likelihood_interval: list[float] | None
    log_likelihood_by_unit: dict[str, float]
    #: Whether more particles would not make the likelihood exact, as for the block filter.
    is_approximate: bool
    units: dict[str, R]
    unit_name: str

    @classmethod
    def _of(
        cls,
        panel: Mapping[str, Any],
        notes: Sequence[str],
        unit_name: str,
        each: Callable[[Any], R],
    ) -> PanelResult[R]:
        fields = with_run(panel, notes)
        names = fields.pop("names")
        fields["log_likelihood_by_unit"] = dict(zip(names, fields["log_likelihood_by_unit"]))
        fields["units"] = dict(zip(names, map(each, fields["units"])))
        return cls(**fields, unit_name=unit_name)

    def unit(self, name: str) -> R:
        position(name, [*self.units], "unit")
        return self.units[name]

    def plot(self, show: str | None = None) -> Figure:
        """A small panel of one quantity for each of the first 40 units. By default it is the first state."""
        return plots.units(
            {name: (unit.data, unit._layers()) for name, unit in self.units.items()}, show
        )

    def __repr__(self) -> str:
        name = "approximate log-likelihood" if self.is_approximate else "log-likelihood"
        rows: list[list[str]] = [
            [unit, f"{value:.3f}"] for unit, value in self.log_likelihood_by_unit.items()
        ]
        table = aligned([[self.unit_name, "log-likelihood"], *rows])
        return self._report(with_error(name, self.log_likelihood, self.log_likelihood_se), table)
