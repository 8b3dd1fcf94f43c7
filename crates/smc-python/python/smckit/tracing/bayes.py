"""The builder of a Bayesian model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..errors import TracingError
from .bodies import Carried
from .builder import Builder, checked_name
from .distributions import Flat, Lkj
from .laws import Distribution, Univariate, single_law
from .real import Real, RealLike, constant, elementwise, flat, operand, operands, whole
from .times import Handle, checked


class Factor(Handle):
    """A column of labels."""

    _as_number = "write m.effects(name, factor, prior) for the effect of the row's group"


def _prior(prior: Distribution | Flat) -> Any:
    """An `UnknownPrior` of `trace/instructions.rs`."""
    if not isinstance(prior, Flat):
        return {"Drawn": single_law(prior)}
    if prior.low is not None and prior.high is not None:
        raise TracingError("a flat prior with two ends is smc.Uniform(low, high)")
    return {
        "Flat": [
            None if end is None else constant(end, "a flat prior's end")
            for end in (prior.low, prior.high)
        ]
    }


class BayesBuilder(Builder):
    """The `m` that a function under `@smc.bayes_model` takes. It describes one row of the data."""

    def __init__(self) -> None:
        super().__init__()
        self._factors: dict[str, Factor] = {}

    def unknown(self, name: str, prior: Distribution | Flat | Lkj) -> Real:
        """A continuous number or array to infer. Its prior may use earlier unknowns."""
        name = checked_name(name)
        if isinstance(prior, Lkj):
            size = whole(prior.size, "the size")
            return self._record(
                {"Unknown": [name, {"Lkj": [size, operand(prior.concentration)]}]}, (size, size)
            )
        if isinstance(prior, Univariate) and prior._law() is None:
            priors = elementwise(lambda law: {"Drawn": law}, prior._laws())
            if priors.ndim > 1:
                return self._record_named("Unknown", name, priors)
            return self._record({"Unknowns": [name, priors.tolist()]}, priors.shape)
        return self._record({"Unknown": [name, _prior(prior)]}, getattr(prior, "shape", ()))

    def unknowns(self, name: str, priors: Iterable[Univariate | Flat]) -> Real:
        """A vector to infer, with a prior for each component, as in `[smc.Normal(0, 1)] * 3`."""
        if not isinstance(priors, Iterable):
            raise TracingError("m.unknowns takes a list of priors, such as [smc.Normal(0, 1)] * 3")
        each = [_prior(prior) for prior in priors]
        return self._record({"Unknowns": [checked_name(name), each]}, (len(each),))

    def factor(self, name: str) -> Factor:
        """The data's column of this name, whose labels put the rows in groups."""
        if checked_name(name) not in self._factors:
            self._factors[name] = Factor(self._declare({"Factor": name}, 1))
        return self._factors[name]

    def effects(self, name: str, factor: Factor, prior: Distribution | Flat) -> Real:
        """Declares an unknown for each group, and returns that of the row's. It may be a vector."""
        arguments = [checked_name(name), checked(factor, Factor, "m.factor")._slot, _prior(prior)]
        return self._record({"Effects": arguments}, getattr(prior, "shape", ()))

    def row(self) -> Real:
        """The row of the data, counted from 0."""
        return self._record("Row")

    def carry(self, first: RealLike, row: Callable[..., Any]) -> None:
        """Hands a value from each row to the next, as in ARMA and GARCH. Observe inside `row(value)`.

        If `first` is a list or a tuple, `row` takes its items as arguments, and returns as many.
        """
        carried = Carried(first)
        self._declare({"Carry": [carried.operands, carried.body(row)]})

    def observe_hidden_markov(
        self,
        name: str,
        first: RealLike,
        transitions: RealLike,
        emissions: Sequence[Univariate] | Univariate,
    ) -> None:
        """Observes a column that follows a hidden chain, whose states are summed out.

        `first` has the states' probabilities at the first row, and each row of `transitions` those after one state.
        """
        matrix = operands(transitions)
        if matrix.ndim != 2:
            raise TracingError("the transitions are a matrix, with a row for each state")
        laws = (
            emissions._laws().ravel().tolist()
            if isinstance(emissions, Univariate)
            else [*map(single_law, emissions)]
        )
        self._declare(
            {"ObserveHiddenMarkov": [checked_name(name), flat(first), matrix.tolist(), laws]}
        )

    def propose(
        self, name: str, changes: Iterable[tuple[Real, RealLike]], log_ratio: RealLike
    ) -> None:
        """A Metropolis-Hastings move of your own: pairs of an unknown and its proposed value.

        `log_ratio` is that of the reverse proposal's density to this one's.
        """
        pairs = [pair for old, new in changes for pair in zip(flat(old), flat(new), strict=True)]
        self._declare({"ProposeMove": [checked_name(name), pairs, operand(log_ratio)]})
