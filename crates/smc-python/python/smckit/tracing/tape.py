"""The instructions of the model being traced, as `trace/instructions.rs` reads them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ..errors import TracingError, users_frame

#: A slot that an instruction has filled, or a constant's text.
Operand = int | str

_current: ContextVar["Tape | None"] = ContextVar("tape", default=None)


class Tape:
    def __init__(self) -> None:
        self._code: list[Any] = []
        self._places: dict[str, int] = {}
        self._slots = 0

    def reserve(self, count: int) -> range:
        self._slots += count
        return range(self._slots - count, self._slots)

    def record(self, operation: Any, results: int = 1) -> range:
        """Adds an instruction, and gives the slots of its results."""
        frame, _ = users_frame()
        place = f"{frame.f_code.co_filename}, line {frame.f_lineno}" if frame else ""
        slots = self.reserve(results)
        index = self._places.setdefault(place, len(self._places))
        self._code.append([index, slots.start, operation])
        return slots

    @contextmanager
    def nested(self) -> Iterator[list[Any]]:
        """Gathers the instructions of a loop's body."""
        outer, self._code = self._code, []
        try:
            yield self._code
        finally:
            self._code = outer

    @contextmanager
    def opened(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def check_open(self) -> None:
        if _current.get() is not self:
            raise TracingError(
                "this belongs to a model whose function is not the one now running; "
                "to see a value in the results, write m.derived(name, value)"
            )

    def to_bytes(self) -> bytes:
        return json.dumps({"code": self._code, "places": list(self._places)}).encode()


def current() -> Tape:
    tape = _current.get()
    if tape is None:
        raise TracingError("this can be computed only inside a model's function")
    return tape
