"""The builder of a state-space model."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import TracingError
from .bodies import Carried
from .builder import Bounds, Builder, checked_name
from .laws import Distribution, single_law
from .real import Real, RealLike, constant, flat, operand, operands, record, record_each, whole
from .times import Handle, Interpolated, SubStep, Time, checked


class State(Handle):
    """A part of the hidden state, which `m.transition` moves."""

    _as_number = (
        "write state.previous for its value before the transition, or use what m.transition returns"
    )

    def __init__(self, slot: int, shape: tuple[int, ...]) -> None:
        super().__init__(slot)
        self.shape = shape

    @property
    def previous(self) -> Real:
        """Its value before the transition."""
        return record({"Previous": self._slot}, self.shape)

    @property
    def initial(self) -> Real:
        """Its starting value, for the start of another state."""
        return record({"Initial": self._slot}, self.shape)


def _source(law: Distribution | RealLike) -> tuple[Any, tuple[int, ...]]:
    """A `Source` of `trace/instructions.rs`, and its shape."""
    if isinstance(law, Distribution):
        if (single := law._law()) is not None:
            return {"Drawn": single}, law.shape
        law = law._draw()
    shape = operands(law).shape
    if len(shape) > 2:
        raise TracingError(
            f"a state is a number, a vector or a matrix, not an array of shape {shape}"
        )
    return {"Fixed": [shape, flat(law)]}, shape


def prior_spec(prior: Distribution | str, parameters: Mapping[int, str]) -> Any:
    """A `PriorSpec` of `trace/laws.rs`. `parameters` has the name of each slot that may be an argument."""
    if isinstance(prior, str):
        return {"Text": prior}
    parents: list[str] = []

    def renumbered(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: renumbered(value) for key, value in part.items()}
        if isinstance(part, list | tuple):
            return [renumbered(item) for item in part]
        if not isinstance(part, int):
            return part
        if part not in parameters:
            raise TracingError(
                "a prior is of one number, and its arguments are fixed numbers or other parameters"
            )
        if parameters[part] not in parents:
            parents.append(parameters[part])
        return parents.index(parameters[part])

    return {"Given": [parents, renumbered(single_law(prior))]}


class ModelBuilder(Builder):
    """The `m` that a function under `@smc.state_space_model` takes."""

    def __init__(self) -> None:
        super().__init__()
        self._priors: list[Any] = []
        self._parameters: dict[int, str] = {}
        self._sub_steps = 0

    def parameter(
        self,
        name: str,
        default: float,
        bounds: Bounds = Bounds.FINITE,
        *,
        prior: Distribution | str | None = None,
    ) -> Real:
        """A number that can be changed without building the model again. `smc.fit` infers those with a `prior`."""
        value = super().parameter(name, default, bounds)
        if prior is not None:
            self._priors.append({"SetPrior": [name, prior_spec(prior, self._parameters)]})
        self._parameters[int(operand(value))] = name
        return value

    def _state(self, operation: str, name: str, start: Distribution | RealLike) -> State:
        source, shape = _source(start)
        return State(self._declare({operation: [checked_name(name), source]}, 1), shape)

    def state(self, name: str, start: Distribution | RealLike) -> State:
        """A part of the hidden state, and its start: a distribution, a number or an array."""
        return self._state("State", name, start)

    def angle(self, name: str, start: Distribution | RealLike) -> State:
        """A state in radians, whose summaries are circular."""
        return self._state("Angle", name, start)

    def accumulator(self, name: str) -> State:
        """A state whose `previous` is always 0, so that it counts from 0 at each row."""
        return State(self._declare({"Accumulator": [checked_name(name), None]}, 1), ())

    def accumulators(self, name: str, length: int) -> State:
        """An array of accumulators."""
        length = whole(length, "the length")
        return State(self._declare({"Accumulator": [checked_name(name), length]}, 1), (length,))

    def transition(self, state: State, law: Distribution | RealLike) -> Real:
        """Says how a state moves, and returns its new value. Each state has exactly one."""
        source, shape = _source(law)
        if shape != checked(state, State, "m.state").shape:
            raise TracingError(f"the state has shape {state.shape}, and its transition {shape}")
        return self._record({"Transition": [state._slot, source]}, shape)

    def transition_first(self) -> None:
        """Puts a transition before the first observation, which otherwise sees each state's start."""
        self._declare("TransitionFirst")

    def named(self, name: str, law: Distribution | RealLike) -> Real:
        """A draw or other value of the transition, reported as a state that starts at 0."""
        source, shape = _source(law)
        return self._record({"Named": [checked_name(name), source]}, shape)

    def derived_angle(self, name: str, value: RealLike) -> None:
        """As `derived`, for an angle in radians."""
        self._record_named("DerivedAngle", name, operands(value))

    def step(self) -> Real:
        """The row of the data, counted from 0."""
        return self._record("Row")

    def coupled(self, value: RealLike) -> Real:
        """The sum of a value over a panel's units, weighted by this unit's row of the coupling."""
        return record_each(lambda item: {"Coupled": item}, operands(value))

    # Time

    def time(self, name: str) -> Time:
        """Declares the column of each row's time. Dates count days."""
        return Time(self._declare({"Time": checked_name(name)}, 1))

    def time_since(self, name: str, start: float) -> Time:
        """As `time`, for a state that starts at this time, before the first row."""
        return Time(
            self._declare({"TimeSince": [checked_name(name), constant(start, "the start")]}, 1)
        )

    def time_since_date(self, name: str, start: str | datetime.date) -> Time:
        """As `time_since`, with a date such as "2020-03-01"."""
        return Time(self._declare({"TimeSinceDate": [checked_name(name), str(start)]}, 1))

    def time_with_lead(self, name: str, span: float) -> Time:
        """As `time`, for a state that starts this long before the first row."""
        return Time(
            self._declare({"TimeWithLead": [checked_name(name), constant(span, "the lead")]}, 1)
        )

    def time_step(self, step: str | float) -> None:
        """Declares the step between rows: "day", "week", "month" and so on, or a number in the time's units."""
        self._declare({"TimeStep": step if isinstance(step, str) else constant(step, "the step")})

    def skip_weekends(self, skip: bool) -> None:
        """For data on weekdays only: a step for each row if true, and missing rows for the weekends if false."""
        self._declare({"SkipWeekends": bool(skip)})

    def weekday(self, time: Time) -> Real:
        """1 for Monday to 7 for Sunday."""
        return self._record({"OfTime": ["weekday", _time(time)]})

    def year_fraction(self, time: Time) -> Real:
        """How much of the year has passed, from 0 to just under 1."""
        return self._record({"OfTime": ["year_fraction", _time(time)]})

    def interpolated(self, time: Time, name: str) -> Interpolated:
        """A column of the covariate table, interpolated linearly between that table's own times."""
        return Interpolated(self._declare({"Interpolated": [_time(time), checked_name(name)]}, 1))

    def euler(self, time: Time, max_dt: float, initial: RealLike, body: Callable[..., Any]) -> Any:
        """Takes a value from the row before to this one, in the fewest equal steps no longer than `max_dt`.

        `body(step, value)` gives the next value. If `initial` is a list or a tuple, `body` takes its items as
        arguments, and returns as many.
        """
        self._tape.check_open()
        carried, step = Carried(initial), SubStep(self._sub_steps)
        self._sub_steps += 1
        traced = carried.body(lambda *values: body(step, *values))
        self._sub_steps -= 1
        return carried.record(
            {"Euler": [_time(time), constant(max_dt, "max_dt"), carried.operands, traced]}
        )

    def euler_transition(
        self, time: Time, max_dt: float, states: Sequence[State], body: Callable[..., Any]
    ) -> tuple[Real, ...]:
        """As `euler`, from each state's `previous`. The results are their transitions, and are returned."""
        if not isinstance(states, list | tuple | np.ndarray):
            raise TracingError("euler_transition takes a list of states")
        ends = self.euler(
            time, max_dt, [checked(state, State, "m.state").previous for state in states], body
        )
        return tuple(self.transition(state, end) for state, end in zip(states, ends))

    # Guidance, which helps an algorithm and does not change the model

    def _propose(self, operation: str, state: State, distribution: Distribution) -> None:
        self._declare(
            {operation: [checked(state, State, "m.state")._slot, single_law(distribution)]}
        )

    def propose(self, state: State, distribution: Distribution) -> None:
        """The proposal that the guided and auxiliary filters use in place of a state's transition."""
        self._propose("Propose", state, distribution)

    def propose_start(self, state: State, distribution: Distribution) -> None:
        """As `propose`, at the first row."""
        self._propose("ProposeStart", state, distribution)

    def look_ahead(self, log_weight: RealLike) -> None:
        """The auxiliary filter's guess at the next row's log-likelihood."""
        self._declare({"LookAhead": operand(log_weight)})

    def transition_density(self, log_density: RealLike) -> None:
        """For backward sampling and particle Gibbs, where it cannot be derived."""
        self._declare({"TransitionDensity": operand(log_density)})


def _time(time: Time) -> int:
    return checked(time, Time, "m.time")._slot
