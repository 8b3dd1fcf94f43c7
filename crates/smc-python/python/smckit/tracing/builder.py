"""The calls that both kinds of model have."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..errors import TracingError
from .bodies import Carried
from .laws import Distribution, Univariate, as_distribution
from .real import Objects, Real, RealLike, constant, operand, operands, record, record_each
from .tape import Tape


@dataclass(frozen=True)
class Bounds:
    """The range of a parameter. Start from one of the four constants, and refine it."""

    FINITE: ClassVar[Bounds]
    POSITIVE: ClassVar[Bounds]
    NON_NEGATIVE: ClassVar[Bounds]
    PROBABILITY: ClassVar[Bounds]

    _ends: tuple[tuple[str, str], ...] = ()

    def _and(self, method: str, end: float) -> Bounds:
        return Bounds((*self._ends, (method, constant(end, "a bound"))))

    def above(self, low: float) -> Bounds:
        return self._and("above", low)

    def at_least(self, low: float) -> Bounds:
        return self._and("at_least", low)

    def below(self, high: float) -> Bounds:
        return self._and("below", high)

    def at_most(self, high: float) -> Bounds:
        return self._and("at_most", high)

    def whole(self) -> Bounds:
        return self._and("whole", 0)


Bounds.FINITE = Bounds()
Bounds.POSITIVE = Bounds.FINITE.above(0)
Bounds.NON_NEGATIVE = Bounds.FINITE.at_least(0)
Bounds.PROBABILITY = Bounds.NON_NEGATIVE.at_most(1)


class Table:
    """Fixed numbers, of which a traced index from 0 chooses one."""

    def __init__(self, tape: Tape, slot: int) -> None:
        self._tape, self._slot = tape, slot

    def get(self, index: RealLike) -> Real:
        self._tape.check_open()
        return record_each(lambda index: {"Get": [self._slot, index]}, operands(index))

    __getitem__ = get
    __iter__ = None


def checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TracingError(f'the first argument is a name, such as "x", not {name!r}')
    return name


def component_names(name: str, shape: tuple[int, ...]) -> Objects:
    """As Rust names them: `x`, `x[1]` or `x[1,1]`."""
    names = np.full(shape, checked_name(name), object)
    for index in np.ndindex(shape) if shape else ():
        names[index] = f"{name}[{','.join(str(k + 1) for k in index)}]"
    return names


class Builder:
    def __init__(self) -> None:
        self._tape = Tape()
        self._covariates: dict[str, Real] = {}

    def _declare(self, operation: Any, results: int = 0) -> int:
        """Adds an instruction that gives no number, and gives its first slot."""
        self._tape.check_open()
        return self._tape.record(operation, results).start

    def _record(self, operation: Any, shape: tuple[int, ...] = ()) -> Real:
        self._tape.check_open()
        return record(operation, shape)

    def _record_named(self, operation: str, name: str, items: Objects) -> Real:
        """Adds an instruction for each item, under its component's name."""
        self._tape.check_open()
        return record_each(
            lambda *named: {operation: named}, component_names(name, items.shape), items
        )

    def parameter(self, name: str, default: float, bounds: Bounds = Bounds.FINITE) -> Real:
        """A number that can be changed without building the model again."""
        if not isinstance(bounds, Bounds):
            raise TracingError(
                f"bounds such as smc.Bounds.POSITIVE are needed here, not {bounds!r}"
            )
        return self._record(
            {"Parameter": [checked_name(name), constant(default, "a default"), bounds._ends]}
        )

    def covariate(self, name: str) -> Real:
        """The data's column of this name, which is given and may not be missing."""
        if checked_name(name) not in self._covariates:
            self._covariates[name] = self._record({"Covariate": name})
        return self._covariates[name]

    def observe(self, name: str, distribution: Distribution) -> Real:
        """Gives a column of the data its distribution, and returns its value, which is NaN if missing.

        A vector `y` has the columns `y[1]`, `y[2]` and so on.
        """
        law = as_distribution(distribution)._law()
        if law is None and isinstance(distribution, Univariate):
            return self._record_named("Observe", name, distribution._laws())
        return self._record({"Observe": [checked_name(name), law]}, distribution.shape)

    def log_weight(self, term: RealLike) -> None:
        """Adds a raw term to the log-likelihood."""
        self._declare({"LogWeight": operand(term)})

    def derived(self, name: str, value: RealLike) -> None:
        """Reports a number or an array beside the states or unknowns."""
        self._record_named("Derived", name, operands(value))

    def draw(self, distribution: Distribution) -> Real:
        """An intermediate draw, which is not kept."""
        self._tape.check_open()
        return as_distribution(distribution)._draw()

    def table(self, numbers: ArrayLike) -> Table:
        """A list of fixed numbers that is kept out of the kernel's source, so it may be long."""
        entries = np.asarray(numbers)
        if entries.ndim != 1 or entries.dtype.kind not in "biuf":
            raise TracingError(
                "a table is a list of fixed numbers; for traced ones, write index.choose(options)"
            )
        return Table(
            self._tape, self._declare({"Table": [*map(repr, entries.astype(float).tolist())]}, 1)
        )

    def repeat(self, count: RealLike, initial: RealLike, body: Callable[..., Any]) -> Any:
        """A loop that is not unrolled. `body(index, value)` gives the next value, and the last is returned.

        If `initial` is a list or a tuple, `body` takes its items as arguments, and returns as many.
        """
        self._tape.check_open()
        carried = Carried(initial)
        return carried.record(
            {"Repeat": [operand(count), carried.operands, carried.body(body, leading=1)]}
        )
