"""Functions that are traced once and run many times, such as a loop's body."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import TracingError
from .real import Real, RealLike, constant, flat, operand, operands, record, whole
from .tape import Operand, current


class Carried:
    """What a loop hands on: one number or array, or a list or tuple of them, which a body takes as several arguments."""

    def __init__(self, value: RealLike) -> None:
        self.is_list = isinstance(value, list | tuple)
        parts = (
            [operands(part) for part in value]
            if isinstance(value, list | tuple)
            else [operands(value)]
        )
        self.shapes = [part.shape for part in parts]
        self.operands: list[Operand] = [item for part in parts for item in part.ravel()]

    def parts(self, slots: Sequence[Operand]) -> list[Real]:
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])
        pieces = np.split(np.array(slots, object), ends[:-1]) if self.shapes else []
        return [Real.of_operands(piece.reshape(shape)) for piece, shape in zip(pieces, self.shapes)]

    def record(self, operation: Any) -> Any:
        """Adds an instruction whose results have this form."""
        parts = self.parts(current().record(operation, len(self.operands)))
        return tuple(parts) if self.is_list else parts[0]

    def body(self, function: Callable[..., Any], leading: int = 0) -> dict[str, Any]:
        """Traces a function from so many `leading` numbers and these values to the next values."""

        def turn(slots: range) -> list[Operand]:
            result = function(*map(Real.of_operands, slots[:leading]), *self.parts(slots[leading:]))
            if result is None:
                raise TracingError("the loop's function must return the next values")
            is_several = self.is_list and (
                len(self.shapes) != 1 or isinstance(result, list | tuple)
            )
            found = Carried([*result] if is_several and np.iterable(result) else [result])
            if found.shapes != self.shapes:
                raise TracingError(
                    f"the loop's function takes values of shapes {self.shapes}, but returns {found.shapes}"
                )
            return found.operands

        return trace_body(leading + len(self.operands), turn)


def trace_body(arguments: int, function: Callable[[range], list[Operand]]) -> dict[str, Any]:
    slots = current().reserve(arguments)
    with current().nested() as code:
        return {"first": slots.start, "results": function(slots), "code": code}


def runge_kutta(
    start: RealLike,
    begin: RealLike,
    end: RealLike,
    steps: RealLike,
    slope: Callable[[Real, Real], RealLike],
) -> Real:
    """Solves dx/dt = slope(t, x) from the time `begin` to `end`, in equal steps of the classical fourth-order method."""
    x = Carried(Real(start))
    span = [operand(begin), operand(end), operand(steps)]
    return x.record({"RungeKutta": [x.operands, span, x.body(slope, leading=1)]})


def gradient(at: RealLike, function: Callable[[Real], RealLike]) -> Real:
    """The gradient of a function that gives one number."""
    x = Carried(Real(at))
    body = trace_body(len(x.operands), lambda slots: [operand(function(*x.parts(slots)))])
    return x.record({"Gradient": [flat(at), body]})


def periodic_bspline_basis(x: RealLike, count: int, degree: int, period: float) -> Real:
    """pomp's periodic B-splines at `x`, as an array of `count`."""
    sizes = [whole(count, "the number of splines"), whole(degree, "the degree")]
    return record(
        {"PeriodicBsplineBasis": [operand(x), *sizes, constant(period, "the period")]}, (sizes[0],)
    )
