"""The parts that results share."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import DiagnosticWarning, SettingError, warn

if TYPE_CHECKING:
    import pandas
    import polars

Array: TypeAlias = NDArray[np.float64]
Columns: TypeAlias = dict[str, NDArray[Any]]

#: Ends the name of a column of times that are in UTC.
_UTC = "_utc"


class Tabular:
    """A result that is a table, or has one."""

    def _keys(self) -> Columns:
        """The columns that tell the rows apart."""
        raise NotImplementedError

    def _values(self) -> Columns:
        raise NotImplementedError

    def to_dict(self) -> Columns:
        """Its table, as an array for each column."""
        return {**self._keys(), **self._values()}

    def to_pandas(self) -> pandas.DataFrame:
        """Its table, with the dates or other labels as the index."""
        import pandas

        frame, keys = pandas.DataFrame(self.to_dict()), [*self._keys()]
        for key in keys:
            if key.endswith(_UTC) and frame[key].dtype.kind == "M":
                frame[key] = frame[key].dt.tz_localize("UTC")
        return frame.set_index(keys) if keys else frame

    def to_polars(self) -> polars.DataFrame:
        """Its table, with the dates or other labels first."""
        import polars

        return polars.DataFrame(self.to_dict())


class ByUnit(Tabular):
    """The units' tables, one below another."""

    #: The name of the units' column.
    unit_name: str
    units: Mapping[str, Any]

    def _keys(self) -> Columns:
        keys = [unit._keys() for unit in self.units.values()]
        lengths = [len(*own.values()) for own in keys]
        return {self.unit_name: np.repeat([*self.units], lengths), **_stacked(keys)}

    def _values(self) -> Columns:
        return _stacked([unit._values() for unit in self.units.values()])


def _stacked(tables: Sequence[Columns]) -> Columns:
    """A unit whose method gives no such column has NaN there."""
    blanks = [np.full(max(map(len, own.values()), default=0), np.nan) for own in tables]
    names = dict.fromkeys(name for own in tables for name in own)
    return {
        name: np.concatenate([own.get(name, blank) for own, blank in zip(tables, blanks)])
        for name in names
    }


def position(name: str, names: Sequence[str], what: str = "quantity") -> int:
    if name not in names:
        raise SettingError(f"there is no {what} {name!r}; there are {', '.join(names)}")
    return names.index(name)


def _typed(labels: NDArray[np.str_]) -> NDArray[Any]:
    is_timed = (np.char.find(labels, ":") >= 0).any()
    for kind in (np.int64, np.float64, "datetime64[s]" if is_timed else "datetime64[D]"):
        with suppress(ValueError, OverflowError):
            return labels.astype(kind)
    return labels


@dataclass(frozen=True, eq=False)
class Times:
    """The labels of some steps: dates, numbers or text. Without labels, they count from 1 as `step`."""

    name: str
    values: NDArray[Any]

    @classmethod
    def of(cls, datasets: Iterable[Mapping[str, Any] | None]) -> Times:
        """Those of the data and of any steps after them, as `src/tables.rs` describes both."""
        parts = [dataset for dataset in datasets if dataset is not None]
        if any(part["labels"] is None for part in parts):
            return cls.counting(sum(len(part["values"]) for part in parts))
        labels = np.array([label for part in parts for label in part["labels"]], str)
        name, values = parts[0]["label_name"] or "label", _typed(labels)
        # The reader puts rows at different times of day on the last row's clock, which only its offset explains.
        offset = re.search(r":\d\d(?:\.\d+)? ?(Z|[+-]\d\d:?\d\d)$", parts[0]["last_label"] or "")
        if offset and len({label[11:] for label in labels}) > 1 and values.dtype.kind == "M":
            ahead = datetime.datetime.strptime(offset[1], "%z").utcoffset()
            return cls(name + _UTC, values - np.array(ahead, "timedelta64[s]"))
        return cls(name, values)

    @classmethod
    def counting(cls, steps: int) -> Times:
        return cls("step", np.arange(1, steps + 1))

    def window(self, first: int, count: int) -> Times:
        return Times(self.name, self.values[first : first + count])

    def _keys(self) -> Columns:
        return {self.name: self.values}


@dataclass(frozen=True, eq=False)
class Observed:
    """The observations as they were read: in time order, with NaN where they are missing."""

    times: Times
    names: list[str]
    values: Array

    @classmethod
    def of(cls, data: Mapping[str, Any], names: list[str], times: Times) -> Observed:
        return cls(times.window(0, len(data["values"])), names, data["values"][:, : len(names)])


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Tabular):
    """Summaries of some quantities at each step. Each array is by step and quantity."""

    times: Times
    names: list[str]
    mean: Array
    sd: Array
    #: The Monte Carlo error of the means, if there are replicates.
    mean_se: Array | None
    probabilities: Array
    #: By step, quantity and probability.
    quantiles: Array
    quantile_se: Array | None
    #: By step, quantity and quantity, if it was asked for.
    covariance: Array | None

    def _keys(self) -> Columns:
        return self.times._keys()

    def _values(self) -> Columns:
        columns = {}
        for k, name in enumerate(self.names):
            for summary, values in [
                ("mean", self.mean),
                ("sd", self.sd),
                ("mean_se", self.mean_se),
            ]:
                if values is not None:
                    columns[f"{name}_{summary}"] = values[:, k]
            for p, probability in enumerate(self.probabilities):
                columns[f"{name}_q{probability:g}"] = self.quantiles[:, k, p]
        return columns

    def __repr__(self) -> str:
        if not self.mean.size:
            return "no estimates"
        rows = [
            [name, f"{self.mean[-1, k]:.6g}", f"{self.sd[-1, k]:.4g}"]
            for k, name in enumerate(self.names)
        ]
        return aligned([[f"at {self.times.name} {self.times.values[-1]}", "mean", "sd"], *rows])


@dataclass(frozen=True)
class Marginal:
    """One quantity's posterior."""

    name: str
    mean: float
    sd: float
    #: At 2.5%, 50% and 97.5%.
    quantiles: list[float]
    effective_size: float
    mean_se: float


class Summary(Tabular):
    """A table with a row for each name."""

    def __init__(self, rows: Mapping[str, Mapping[str, Any]]) -> None:
        self._rows = rows

    @classmethod
    def of(
        cls, marginals: Mapping[str, Marginal], more: Mapping[str, Mapping[str, float]] = {}
    ) -> Summary:
        def row(each: Marginal) -> dict[str, float]:
            quantiles = dict(zip(["q0.025", "q0.5", "q0.975"], each.quantiles))
            errors = {"mean_se": each.mean_se, "effective_size": each.effective_size}
            return {
                "mean": each.mean,
                "sd": each.sd,
                **quantiles,
                **errors,
                **more.get(each.name, {}),
            }

        return cls({name: row(each) for name, each in marginals.items()})

    def _keys(self) -> Columns:
        return {"name": np.array([*self._rows], str)}

    def _values(self) -> Columns:
        names = dict.fromkeys(name for row in self._rows.values() for name in row)
        return {
            name: np.array([row.get(name) for row in self._rows.values()], float) for name in names
        }

    def __repr__(self) -> str:
        values = self._values()
        rows = [
            [name, *(f"{column[k]:.5g}" for column in values.values())]
            for k, name in enumerate(self._rows)
        ]
        return aligned([["", *values], *rows])


@dataclass(frozen=True)
class BackendInfo:
    name: str
    precision: str
    #: Whether the seed gives these bits on every backend.
    bit_identical: bool
    #: Why "auto" took the CPU, if a GPU fell short.
    fallback_reason: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What every result says of its run."""

    seed: int
    backend: BackendInfo
    #: In seconds, without reading, opening a device or compiling.
    elapsed: float
    #: Reasons to doubt the result.
    warnings: list[str]
    #: What was done to the tables, such as sorting their rows.
    notes: list[str]

    def _report(self, *parts: str) -> str:
        run = f"seed {self.seed}, {self.elapsed:.3g} s on {self.backend.name} in {self.backend.precision}"
        remarks = [
            *(f"note: {note}" for note in self.notes),
            *(f"warning: {doubt}" for doubt in self.warnings),
        ]
        return "\n".join([*(part.rstrip() for part in parts), run, *remarks])

    def _warn(self, besides: Sequence[str] = ()) -> None:
        for message in self.warnings:
            if message not in besides:
                warn(message, DiagnosticWarning)
        if self.backend.fallback_reason:
            warn(f"the CPU ran this, since {self.backend.fallback_reason}", DiagnosticWarning)


def with_run(fields: Mapping[str, Any], notes: Sequence[str] = ()) -> dict[str, Any]:
    """A native result's fields, with those of its `Run` among them."""
    run = fields["run"]
    own = {name: value for name, value in fields.items() if name != "run"}
    return {**own, **run, "backend": BackendInfo(**run["backend"]), "notes": [*notes]}


def with_error(name: str, value: float, error: float | None) -> str:
    return f"{name} {value:.4f}" + (f" (standard error {error:.2g})" if error else "")


def aligned(rows: Sequence[Sequence[str]], most: int = 40) -> str:
    widths = [max(map(len, column)) for column in zip(*rows[: most + 1])]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in rows[: most + 1]
    ]
    return "\n".join(lines + [f"and {len(rows) - most - 1} more"] * (len(rows) > most + 1))
