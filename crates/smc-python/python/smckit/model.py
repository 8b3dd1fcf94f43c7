"""Models, as what they were traced from and what has been set since. So they pickle, and need no function."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import native
from .errors import SettingError
from .options import Data, ReadOptions, as_list, checked
from .tables import is_array, table
from .tracing.bayes import BayesBuilder
from .tracing.builder import Builder
from .tracing.laws import Distribution
from .tracing.state_space import ModelBuilder, prior_spec

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


@dataclass(frozen=True)
class Parameter:
    name: str
    value: float
    bounds: str
    prior: str | None


class Model:
    """What both kinds of model have."""

    def __init__(self, name: str, source: Any, edits: Sequence[Any] = ()) -> None:
        self.name = name
        self._spec: dict[str, Any] = {"source": source, "edits": []}
        self._edit(*edits)

    def _with(self, *edits: Any) -> dict[str, Any]:
        """A `ModelSpec` of `src/model.rs`."""
        return {**self._spec, "edits": [*self._spec["edits"], *edits]}

    def _edit(self, *edits: Any) -> None:
        # Building it here shows a mistake at the line that made it.
        spec = self._with(*edits)
        self._description = native.run({"Describe": spec}).result
        self._spec = spec

    def _edits_of(self, options: Mapping[str, Any]) -> list[Any]:
        """What a call's keywords set. A panel reads its own tables."""
        edits: list[Any] = []
        parameters = options.get("parameters", {})
        if has_values(parameters):
            edits += [{"Set": pair} for pair in parameters.items()]
        elif "unit" not in options:
            edits.append({"Parameters": table(parameters, "parameters", options)})
        if "covariate_table" in options and "unit" not in options:
            edits.append(
                {"CovariateTable": self._covariate_table(options["covariate_table"], options)}
            )
        return edits

    def _covariate_table(self, source: Data, options: Mapping[str, Any]) -> Any:
        return table(
            source, "covariate_table", options, ["time", *self._description["interpolated"]]
        )

    def _data(self, source: Data, options: Mapping[str, Any]) -> Any:
        if is_array(source) and not self.covariate_names:
            options = {"step": "row", **options}
        return table(source, "data", options, [*self.observation_names, *self.covariate_names])

    def copy(self) -> Self:
        """A model whose changes leave this one as it is."""
        return copy.copy(self)

    def set(self, name: str, value: float) -> None:
        """Sets a parameter. Nothing is traced or compiled again."""
        self._edit({"Set": [name, value]})
        # A loop that sets values would otherwise make every later job longer.
        *earlier, last = self._spec["edits"]
        kept = [edit for edit in earlier if "Set" not in edit or edit["Set"][0] != name]
        self._spec["edits"] = [*kept, last]

    def ignoring_data(self) -> Self:
        """A ready-made model that keeps its declared values and priors, and takes none from the data."""
        model = self.copy()
        model._edit("IgnoringData")
        return model

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {fields["name"]: Parameter(**fields) for fields in self._description["parameters"]}

    @property
    def observation_names(self) -> list[str]:
        return [*self._description["observed"]]

    @property
    def covariate_names(self) -> list[str]:
        """The columns that follow the observations in an array of data, with any time."""
        return [*self._description["covariates"]]

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} {self.name}"]
        parts = [
            key
            for key in ("hidden", "observed", "covariates", "interpolated")
            if self._description[key]
        ]
        lines += [f"{key:<13}{', '.join(self._description[key])}" for key in parts]
        for each in self.parameters.values():
            lines.append(
                f"{'parameter':<13}{each.name} = {each.value:g}"
                + (f", prior {each.prior}" if each.prior else "")
            )
        return "\n".join(lines)


def has_values(parameters: Any) -> bool:
    """Whether it is a dict of numbers, and not a table."""
    return isinstance(parameters, Mapping) and not any(
        hasattr(value, "__len__") for value in parameters.values()
    )


class StateSpaceModel(Model):
    """A hidden state that moves, and what is observed of it. `@smc.state_space_model` makes one."""

    @property
    def state_names(self) -> list[str]:
        return [*self._description["hidden"]]

    def set_prior(self, name: str, prior: Distribution | str) -> None:
        """Makes `smc.fit` infer a parameter. Text such as "normal(mu, tau)" may name other parameters."""
        self._edit({"SetPrior": [name, prior_spec(prior, {})]})

    def remove_prior(self, name: str) -> None:
        self._edit({"RemovePrior": name})

    def hold(self, name: str) -> None:
        """Makes every fit hold a parameter at its value."""
        self._edit({"Hold": name})

    def add_parameter(self, name: str, value: float) -> None:
        """Adds one that only priors use, such as the mean of the units' own parameters."""
        self._edit({"AddParameter": [name, value]})

    def set_search_box(self, name: str, low: float, high: float) -> None:
        """Says where the searches for a maximum start."""
        self._edit({"SetSearchBox": [name, low, high]})

    def set_covariate_table(self, source: Data, **options: Unpack[ReadOptions]) -> None:
        """Gives the covariates that it interpolates. An array has the times, and then each in the order declared."""
        self._edit({"CovariateTable": self._covariate_table(source, checked(options, ReadOptions))})


class BayesModel(Model):
    """Priors, and the likelihood of a row. `@smc.bayes_model` makes one."""

    @property
    def unknown_names(self) -> list[str]:
        return [*self._description["hidden"]]

    def with_levels(self, levels: Sequence[Sequence[str]]) -> BayesModel:
        """The model with these groups for each factor, which may include groups that have no rows."""
        model = self.copy()
        model._edit(
            {"WithLevels": [[str(label) for label in as_list(labels)] for labels in levels]}
        )
        return model


def _traced(function: Callable[[Any], object], builder: Builder) -> tuple[str, bytes]:
    with builder._tape.opened():
        function(builder)
    return getattr(function, "__name__", "model"), builder._tape.to_bytes()


def state_space_model(function: Callable[[ModelBuilder], object]) -> StateSpaceModel:
    """Runs a function of a `ModelBuilder` once, and gives the model that it describes. It is a decorator."""
    builder = ModelBuilder()
    name, trace = _traced(function, builder)
    return StateSpaceModel(name, {"StateSpace": trace}, builder._priors)


def bayes_model(function: Callable[[BayesBuilder], object]) -> BayesModel:
    """Runs a function of a `BayesBuilder` once, and gives the model that it describes. It is a decorator."""
    name, trace = _traced(function, BayesBuilder())
    return BayesModel(name, {"Bayes": trace})


def checked_model(model: object) -> Model:
    if not isinstance(model, Model):
        advice = "put @smc.state_space_model or @smc.bayes_model above its function, or take one from smc.models"
        raise SettingError(f"{model!r} is not a model; {advice}")
    return model
