"""What all distributions can do. `distributions.py` has the families."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..errors import TracingError
from .real import Objects, Real, RealLike, elementwise, flat, operand, operands, record, record_each


def _kept(argument: RealLike) -> RealLike:
    """A copy, so that later changes to an array do not reach a distribution."""
    found = operands(argument)
    is_fixed = all(isinstance(item, str) for item in found.flat)
    return found.astype(float) if is_fixed else Real(argument)


class Distribution:
    """The law of a number or a vector."""

    _as_number = "this is a distribution; write m.draw(distribution) for a value from it"

    def __init__(self, *arguments: RealLike) -> None:
        self._name = type(self).__name__
        self._arguments = [_kept(argument) for argument in arguments]

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(map(str, self._arguments))})"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a draw."""
        raise NotImplementedError

    def _law(self) -> Any:
        """A `Law` of `trace/laws.rs`, or None if this is an array of independent numbers."""
        raise NotImplementedError

    def log_density(self, x: RealLike) -> Real:
        """The logarithm of the density or probability at `x`."""
        if operands(x).shape != self.shape:
            raise TracingError(
                f"{self!r} is of shape {self.shape}, and the value of {operands(x).shape}"
            )
        return record({"OfLaw": ["log_density", self._law(), flat(x)]})

    def _draw(self) -> Real:
        return record({"Draw": self._law()}, self.shape)


class Multivariate(Distribution):
    """The law of a vector."""

    def __init__(self, dimensions: list[int], *arguments: RealLike) -> None:
        super().__init__(*arguments)
        shapes = [operands(argument).shape for argument in arguments]
        self._length = max((shape[0] for shape in shapes if shape), default=1)
        wanted = [(self._length,) * count for count in dimensions]
        if shapes != wanted:
            raise TracingError(
                f"the arguments of this {self._name} have shapes {shapes}, and need {wanted}"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._length,)

    def _law(self) -> Any:
        return {"Family": [self._name, [flat(argument) for argument in self._arguments]]}


class Univariate(Distribution):
    """The law of a number. With arrays for arguments, it is that of an array of independent numbers."""

    def _laws(self) -> Objects:
        def family(*arguments: Any) -> Any:
            return {"Family": [self._name, [[argument] for argument in arguments]]}

        return elementwise(family, *map(operands, self._arguments))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._laws().shape

    def _law(self) -> Any:
        laws = self._laws()
        return None if laws.ndim else laws.item()

    def _draw(self) -> Real:
        return record_each(lambda law: {"Draw": law}, self._laws())

    def _function(self, name: str, x: RealLike) -> Real:
        return record_each(lambda law, x: {"OfLaw": [name, law, [x]]}, self._laws(), operands(x))

    def log_density(self, x: RealLike) -> Real:
        return self._function("log_density", x)

    def cdf(self, x: RealLike) -> Real:
        return self._function("cdf", x)

    def survival(self, x: RealLike) -> Real:
        return self._function("survival", x)

    def log_cdf(self, x: RealLike) -> Real:
        return self._function("log_cdf", x)

    def log_survival(self, x: RealLike) -> Real:
        return self._function("log_survival", x)

    def rounded(self) -> Univariate:
        """The nearest whole number to a continuous value."""
        return Form(self, "rounded")

    def censored_below(self, limit: RealLike) -> Univariate:
        """The limit, in place of any value below it."""
        return Form(self, "censored_below", limit)

    def censored_above(self, limit: RealLike) -> Univariate:
        """The limit, in place of any value above it."""
        return Form(self, "censored_above", limit)

    def truncated(self, low: RealLike = -np.inf, high: RealLike = np.inf) -> Univariate:
        """This distribution, given that low ≤ y ≤ high."""
        return Form(self, "truncated", low, high)

    def zero_inflated(self, p: RealLike) -> Univariate:
        """0 with probability `p`, and otherwise one of these counts."""
        return Form(self, "zero_inflated", p)

    def with_tolerance(
        self, tolerance: RealLike, *, ruled_out_if: RealLike | None = None
    ) -> Univariate:
        """The same draws, with `tolerance` added to the density, or in its place where `ruled_out_if` holds."""
        return Form(
            self, "with_tolerance", tolerance, *([] if ruled_out_if is None else [ruled_out_if])
        )


class Form(Univariate):
    def __init__(self, base: Univariate, name: str, *arguments: RealLike) -> None:
        super().__init__(*arguments)
        self._base, self._name = base, name

    def __repr__(self) -> str:
        return f"{self._base!r}.{super().__repr__()}"

    def _laws(self) -> Objects:
        def form(base: Any, *arguments: Any) -> Any:
            return {"Form": [self._name, base, arguments]}

        return elementwise(form, self._base._laws(), *map(operands, self._arguments))


class Mixture(Univariate):
    """One of several distributions, from pairs of a weight and a component. The weights are scaled to sum to 1."""

    def __init__(self, pairs: Iterable[tuple[RealLike, Distribution]]) -> None:
        pairs = list(pairs)
        super().__init__(*(weight for weight, _ in pairs))
        self._components = [component for _, component in pairs]
        if (
            len({(single_law(component) and component.shape) for component in self._components})
            != 1
        ):
            raise TracingError("a Mixture needs one component or more, all of one shape")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._components[0].shape

    def _laws(self) -> Objects:
        parts = zip(map(operand, self._arguments), map(single_law, self._components))
        return np.array({"Mixture": [*parts]}, object)

    def _by_kind(self, name: str) -> Callable[..., Real]:
        return getattr(Distribution if self.shape else Univariate, name)

    def log_density(self, x: RealLike) -> Real:
        return self._by_kind("log_density")(self, x)

    def _draw(self) -> Real:
        return self._by_kind("_draw")(self)


def as_distribution(value: object) -> Distribution:
    if not isinstance(value, Distribution):
        raise TracingError(
            f"one of smc's distributions is needed here, such as smc.Normal(0, 1), not {value!r}"
        )
    return value


def single_law(value: object) -> Any:
    law = as_distribution(value)._law()
    if law is None:
        raise TracingError(f"one distribution is needed here, and {value!r} is an array of them")
    return law
