"""Runs a job of `src/jobs`, and passes on its progress and warnings."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import _native
from .errors import DataWarning, Error, SettingError, warn
from .options import count, settings
from .progress import ProgressLine


@dataclass
class Attachments:
    """What goes beside a job's JSON, which has each one's place."""

    files: list[bytes] = field(default_factory=list)
    paths: list[_native.PathsHandle] = field(default_factory=list)

    def _attach(self, value: Any) -> Any:
        if isinstance(value, bytes):
            self.files.append(value)
            return len(self.files) - 1
        if hasattr(value, "_native_paths"):
            self.paths.append(value._native_paths())
            return len(self.paths) - 1
        if isinstance(value, np.ndarray) and value.ndim == 2:
            return [value.astype("<f8").tobytes(), value.shape[1]]
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        raise SettingError(f"{value!r} cannot be a setting")

    def encode(self, job: Any) -> str:
        try:
            return json.dumps(job, default=self._attach, allow_nan=False)
        except Error:
            raise
        except ValueError:
            raise SettingError("a setting or a parameter's value is not a finite number") from None


class Reply(NamedTuple):
    result: Any
    #: What was done to the tables, such as sorting their rows.
    notes: list[str]


#: What messages call a frame's first row. R sets it to 1.
first_row = 0


def _by_row(message: str) -> str:
    """The reader counts the lines of a file, and the user of a frame counts its rows."""
    if not re.search(r"\bthe `\w+` table\b", message):
        return message
    return re.sub(
        r"\bline (\d+)",
        lambda line: f"row {int(line[1]) - 2 + first_row}" if int(line[1]) > 1 else "the header",
        message,
    )


def _restore_drivers() -> None:
    """Some OpenCL loaders cut this list short as they read it, so workers started later would lose their GPU."""
    if drivers := os.environ.get("OCL_ICD_FILENAMES"):
        os.putenv("OCL_ICD_FILENAMES", drivers)


def run(
    job: Any, options: Mapping[str, Any] = {}, keeps: Callable[[Any], bool] = lambda _: False
) -> Reply:
    """After Ctrl-C it gives a result only if it `keeps` it."""
    where = settings(
        **{
            name: options.get(name)
            for name in ("backend", "precision", "math", "checkpoint", "checkpoint_every")
        }
    )
    threads: Any = count(options.get("threads"))
    if threads is not None and not (threads in range(1, 2**16)):
        raise SettingError(f"threads must be a whole number above 0, not {threads!r}")
    attachments = Attachments()
    request = attachments.encode({"job": job, "run": where})
    with closing(ProgressLine(options.get("progress"))) as show:
        try:
            reply, interruption = _native.run(
                request, attachments.files, attachments.paths, threads, show
            )
        except Error as error:
            raise type(error)(_by_row(str(error))) from None
        finally:
            _restore_drivers()
    if interruption is not None and not (
        isinstance(interruption, KeyboardInterrupt) and keeps(reply["result"])
    ):
        raise interruption
    for message in reply["warnings"]:
        warn(_by_row(message), DataWarning)
    return Reply(reply["result"], [*map(_by_row, reply["notes"])])
