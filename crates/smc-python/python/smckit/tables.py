"""Turns frames and arrays into CSV, so that the command's reader applies its rules to them."""

from __future__ import annotations

import csv
import datetime
import io
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .errors import DataError
from .options import Data, as_list, count

_MISSING = "NA"


def table(
    source: Data, role: str, options: Mapping[str, Any], names: Sequence[str] = ()
) -> dict[str, Any]:
    """A `Table` of `src/tables.rs`. `role` is its keyword, and `names` are those of an array's columns."""
    is_data = role == "data"
    if isinstance(source, str | os.PathLike):
        name, text = os.fspath(source), _read(source)
    else:
        name, text = f"the `{role}` table", to_csv(_columns(source, role, names))
    where = [
        (column, cell_text(value), is_data)
        for column, values in options.get("where", {}).items()
        for value in as_list(values)
    ]
    found = {
        "name": name,
        "file": text,
        "chosen": where,
        "missing": [cell_text(mark) for mark in as_list(options.get("missing"))],
        "decimal": options.get("decimal"),
        "fill_check": options.get("fill_check"),
    }
    if is_data:
        found |= {key: as_list(options[key]) for key in ("columns", "covariates") if key in options}
        found |= {key: str(options[key]) for key in ("time", "step") if key in options}
        if "time" not in options and (index := _index_of_times(source)):
            found["time"] = index
        found["log_returns"] = options.get("log_returns")
    return found


def is_array(source: Data) -> bool:
    return isinstance(source, np.ndarray | list | tuple | range)


def _read(path: Any) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise DataError(f"{os.fspath(path)}: {error.strerror}") from error


def _columns(source: Data, role: str, names: Sequence[str]) -> dict[str, list[Any]]:
    if isinstance(source, Mapping):
        columns = {str(name): _values(values) for name, values in source.items()}
        if len({len(values) for values in columns.values()}) > 1:
            lengths = ", ".join(f"{name} has {len(values)}" for name, values in columns.items())
            raise DataError(f"the columns of `{role}` differ in length: {lengths}")
        return columns
    if is_array(source):
        return _of_array(source, role, names)
    return _of_frame(source, role)


def _values(column: Any) -> list[Any]:
    # pandas is slow to make an object of each date.
    if getattr(getattr(column, "dtype", None), "time_zone", "") is None:
        column = column.to_numpy()
    if hasattr(column, "to_list"):
        return column.to_list()
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
        column = column.astype(f"{column.dtype.kind}8[us]")
    return column.tolist() if isinstance(column, np.ndarray) and column.ndim else as_list(column)


def _of_array(source: Any, role: str, names: Sequence[str]) -> dict[str, list[Any]]:
    if getattr(source, "dtype", np.dtype(float)).names:
        return {name: _values(source[name]) for name in source.dtype.names}
    try:
        if np.iscomplexobj(source):
            raise TypeError("it has complex numbers")
        array: np.ndarray = np.ma.filled(np.ma.asarray(source, float), np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"`{role}` is not an array of numbers: {error}") from None
    rows = array[:, None] if array.ndim == 1 else array
    if not names or rows.shape[1:] != (len(names),):
        wanted = (
            f"a column for each of {', '.join(names)}" if names else "named columns, as a frame has"
        )
        raise DataError(f"`{role}` is an array of shape {array.shape}, and needs {wanted}")
    return dict(zip(names, rows.T.tolist()))


def _of_frame(source: Data, role: str) -> dict[str, list[Any]]:
    import narwhals

    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(source, pandas.Series | pandas.DataFrame):
        source = _with_index(source, role)
    frame = narwhals.from_native(source, allow_series=True, pass_through=True)
    if isinstance(frame, narwhals.Series):
        return {frame.name or "value": frame.to_list()}
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise DataError(
            f"`{role}` must be a path, a frame, a dict of columns or an array, not {type(source).__name__}"
        )
    # Those that a frame only numbers are named as a file's without a header are.
    return {
        column.name if isinstance(column.name, str) else f"V{k + 1}": _values(column)
        for k, column in enumerate(frame.iter_columns())
    }


def _index_of_times(source: Data) -> str | None:
    """A pandas index that names a time for each row goes before any column that might be one."""
    index = getattr(source, "index", None)
    name = getattr(index, "name", None)
    is_time = isinstance(name, str) and name.lower() in (
        "year",
        "quarter",
        "month",
        "week",
        "day",
        "step",
    )
    return name if index is not None and is_time and index.is_unique else None


def _with_index(source: Any, role: str) -> Any:
    """pandas keeps dates and labels in the index. Unnamed whole numbers only count the rows, unless they are a series' years."""
    frame = (
        source.to_frame("value" if source.name is None else source.name)
        if source.ndim == 1
        else source
    )
    if frame.columns.has_duplicates:
        raise DataError(
            f"`{role}` has two columns named {frame.columns[frame.columns.duplicated()][0]!r}"
        )
    index = frame.index
    if index.names == [None]:
        if index.dtype.kind in "iu":
            are_years = frame.shape[1] == 1 and 1500 <= index.min() and index.max() < 2200
            return (
                frame.rename_axis("year").reset_index()
                if are_years and "year" not in frame
                else frame
            )
        is_dates = index.inferred_type in ("datetime64", "datetime", "date", "period")
        frame = frame.rename_axis(
            "date" if is_dates else "time" if index.dtype.kind in "fm" else "name"
        )
    return frame.reset_index([name for name in frame.index.names if name not in frame.columns])


def _cell(value: Any) -> float | str:
    if type(value) is str or type(value) is int:
        return value
    if isinstance(value, float):
        return _MISSING if math.isnan(value) else float(value)
    if isinstance(value, np.generic):
        return _cell(_values(np.array([value]))[0])
    if isinstance(value, int):
        return int(value)
    # pandas has missing values of its own.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return _MISSING
    # A pandas period stands for its first day.
    value = getattr(value, "start_time", value)
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    return str(value)


def cell_text(value: Any) -> str:
    return str(_cell(count(value))).removesuffix(" 00:00:00")


def _cells(values: list[Any]) -> Iterable[float | str]:
    cells = [*map(_cell, values)]
    # Midnight in every row means days, whatever the offsets from UTC.
    if all(cell is _MISSING or str(cell)[10:19] == " 00:00:00" for cell in cells):
        return [str(cell)[:10] for cell in cells]
    return cells


def to_csv(columns: Mapping[str, list[Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*map(_cells, columns.values())))
    return text.getvalue().encode(errors="replace")
