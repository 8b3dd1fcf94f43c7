"""The keywords that several calls share."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

#: A path, a pandas or polars frame, a pandas series, a dict of columns, or an array with a row for each step.
Data: TypeAlias = Any
Path: TypeAlias = str | os.PathLike[str]


class Progress(NamedTuple):
    """What a `progress` function is given."""

    done: int
    total: int
    #: In seconds, once the pace is known.
    remaining: float | None
    #: An SMC sampler's exponent.
    exponent: float | None


class EngineOptions(TypedDict, total=False):
    """Where a run goes. None of these changes its bits, but for `precision` and `math`."""

    #: "auto", "cpu", "opencl", or "opencl:" and a device's selector, or several with commas.
    backend: str
    #: "f64" or "f32".
    precision: str
    threads: int
    math: str
    #: Whether to show it, or a function to call. By default it shows in a terminal or a notebook.
    progress: bool | Callable[[Progress], object]


class RunOptions(EngineOptions, total=False):
    #: Saves the run there as it goes, and resumes from there.
    checkpoint: Path
    #: In seconds.
    checkpoint_every: float


class ReadOptions(TypedDict, total=False):
    """How the data are read. Each is the method of that name of Rust's `Reader`."""

    #: The observed columns, in the model's order.
    columns: str | Sequence[str]
    covariates: str | Sequence[str]
    time: str
    step: str | float
    #: Keeps the rows with these values, or with one of a list, in each table that has the column.
    where: Mapping[str, Any]
    missing: Any
    fill_check: bool
    decimal: str
    log_returns: bool


class ModelOptions(TypedDict, total=False):
    """What one call sets in the model, which itself stays as it is."""

    #: A dict of values, or a table of them. Their priors stay.
    parameters: Mapping[str, float] | Data
    covariate_table: Data


class UnitOptions(TypedDict, total=False):
    #: The column that tells a panel's units apart.
    unit: str
    #: The parameters of which each unit has its own, in a fit.
    specific: str | Sequence[str]
    coupling: Data
    #: The column that groups coupled units into blocks.
    blocks: str


class SeriesOptions(RunOptions, ReadOptions, ModelOptions, total=False):
    pass


class Options(SeriesOptions, UnitOptions, total=False):
    pass


class UpdateOptions(EngineOptions, ReadOptions, total=False):
    pass


def checked(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """Those that are not None. It refuses any that `kind` lacks."""
    known = [*kind.__annotations__]
    for name in options:
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            advice = f"; did you mean {near[0]!r}?" if near else ""
            raise TypeError(f"unexpected keyword argument {name!r}{advice}")
    return {name: value for name, value in options.items() if value is not None}


def only(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in kind.__annotations__}


def count(value: Any) -> Any:
    """`1e5` is a count too, and so is every whole number from R."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def settings(**given: Any) -> dict[str, Any]:
    """The fields of one of Rust's settings. Those that are None keep their defaults."""
    return {name: count(value) for name, value in given.items() if value is not None}


def as_list(items: Any) -> list[Any]:
    """R has no difference between one item and a list of one."""
    if items is None:
        return []
    return [items] if isinstance(items, str) or not hasattr(items, "__iter__") else list(items)
