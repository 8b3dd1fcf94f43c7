"""Shows how far a run has got."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

from .options import Progress

#: A shorter run shows nothing, unless it is asked to.
_QUIET_SECONDS = 1.0


class ProgressLine:
    """One line of standard error, which is cleared at the end."""

    def __init__(self, wanted: bool | Callable[[Progress], object] | None) -> None:
        self._show_from = time.monotonic() + (_QUIET_SECONDS if wanted is None else 0.0)
        if wanted is None:
            wanted = "ipykernel" in sys.modules or sys.stderr is not None and sys.stderr.isatty()
        self._wanted, self._width = wanted, 0

    def close(self) -> None:
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)

    def __call__(
        self, done: int, total: int, remaining: float | None, exponent: float | None
    ) -> None:
        if callable(self._wanted):
            self._wanted(Progress(done, total, remaining, exponent))
        elif self._wanted and time.monotonic() >= self._show_from:
            text = f"{done} of {total}"
            text += "" if exponent is None else f", exponent {exponent:.3g}"
            text += "" if remaining is None else f", about {remaining:.0f} s left"
            self._width = max(self._width, len(text))
            print("\r" + text.ljust(self._width), end="", file=sys.stderr, flush=True)
