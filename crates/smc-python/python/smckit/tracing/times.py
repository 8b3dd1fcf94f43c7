"""A state-space model's time, its sub-steps, and the covariates that are interpolated in it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ..errors import TracingError
from .bodies import Carried, trace_body
from .real import Real, record
from .tape import Operand, Tape, current

H = TypeVar("H", bound="Handle")


class Handle:
    """Something other than a number that an instruction has left in a slot."""

    def __init__(self, slot: int) -> None:
        self._tape: Tape = current()
        self._place = slot

    @property
    def _slot(self) -> int:
        self._tape.check_open()
        return self._place

    _as_number: str
    # NumPy then leaves its operators and ufuncs to these.
    __array_priority__ = 1

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TracingError(self._as_number)

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = (
        _refuse
    )
    __pow__ = __rpow__ = __matmul__ = __rmatmul__ = __neg__ = __lt__ = __le__ = __gt__ = __ge__ = (
        _refuse
    )
    __array_ufunc__ = _refuse


def checked(value: object, kind: type[H], maker: str) -> H:
    if not isinstance(value, kind):
        raise TracingError(f"what {maker} returns is needed here, not {value!r}")
    return value


class Time(Handle):
    """The column of times."""

    _as_number = "write time.now for the row's time, or step.time inside a sub-step"

    def in_years(self) -> Time:
        """Declares that the times are decimal years, such as 1950.25."""
        return Time(current().record({"InYears": self._slot})[0])

    @property
    def now(self) -> Real:
        """The row's time. A date is the days since 1970-01-01."""
        return record({"OfTime": ["now", self._slot]})

    @property
    def elapsed(self) -> Real:
        """The time since the row before."""
        return record({"OfTime": ["elapsed", self._slot]})


class SubStep(Handle):
    """One of the equal steps between two rows."""

    _as_number = "write step.dt for the sub-step's length, or step.time for its start"

    @property
    def dt(self) -> Real:
        """Its length."""
        return record({"Dt": self._slot})

    @property
    def time(self) -> Real:
        """The time at which it starts."""
        return self.of_time(lambda time: time)

    @property
    def year_fraction(self) -> Real:
        """How much of the year has passed at its start."""
        return self.of_year_fraction(lambda fraction: fraction)

    def of_time(self, function: Callable[[Real], Any]) -> Any:
        """A function of its time alone, which the host computes once for all particles, in f64."""
        return self._on_host("StepOfTime", function)

    def of_year_fraction(self, function: Callable[[Real], Any]) -> Any:
        """As `of_time`, for a function of the year's fraction, such as a season."""
        return self._on_host("StepOfYearFraction", function)

    def _on_host(self, operation: str, function: Callable[[Real], Any]) -> Any:
        results: list[Carried] = []

        def evaluate(slots: range) -> list[Operand]:
            results.append(Carried(function(Real.of_operands(slots[0]))))
            return results[0].operands

        body = trace_body(1, evaluate)
        return results[0].record({operation: [self._slot, body]})


class Interpolated(Handle):
    """A covariate with times of its own, in the covariate table."""

    _as_number = (
        "write covariate.at(step) inside a sub-step, or else covariate.initial, .previous or .now"
    )

    def at(self, step: SubStep) -> Real:
        """Its value at the start of a sub-step."""
        return record(
            {"At": [checked(step, SubStep, "a sub-step's first argument")._slot, self._slot]}
        )

    @property
    def initial(self) -> Real:
        """Its value at the model's start."""
        return record({"OfInterpolated": ["initial", self._slot]})

    @property
    def previous(self) -> Real:
        """Its value at the row before."""
        return record({"OfInterpolated": ["previous", self._slot]})

    @property
    def now(self) -> Real:
        """Its value at this row."""
        return record({"OfInterpolated": ["now", self._slot]})
