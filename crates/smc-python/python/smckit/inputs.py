"""The parts of a job that `src/jobs/inputs.rs` reads."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from .errors import SettingError
from .model import Model, checked_model, has_values
from .options import Data, as_list, count
from .tables import table


def inputs(
    model: Model, data: Data, options: Mapping[str, Any], edits: Sequence[Any] = ()
) -> dict[str, Any]:
    spec = checked_model(model)._with(*model._edits_of(options), *edits)
    return {"model": spec, "data": model._data(data, options), "units": units(options)}


def units(options: Mapping[str, Any]) -> dict[str, Any] | None:
    if "unit" not in options:
        for name in ("specific", "coupling", "blocks"):
            if name in options:
                raise SettingError(f"{name}= is for a panel, so name its column with unit=")
        return None
    tables = {
        role: table(options[role], role, options)
        for role in ("parameters", "covariate_table", "coupling")
        if role in options and not has_values(options[role])
    }
    specific = as_list(options.get("specific"))
    return {
        "unit": options["unit"],
        "specific": specific,
        "blocks": options.get("blocks"),
        **tables,
    }


def ahead(
    model: Model, steps: int | Data, future: Data, options: Mapping[str, Any]
) -> dict[str, Any]:
    if future is None and not isinstance(steps, numbers.Real):
        if steps is None:
            raise SettingError("a forecast needs steps=, or the covariates of its steps as future=")
        steps, future = None, steps
    covariates = None if future is None else table(future, "future", options, model.covariate_names)
    return {"steps": count(steps), "future": covariates}
