"""Hands draws to ArviZ."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .results import Array


def to_arviz(
    posterior: Mapping[str, Array], observed: Mapping[str, Array], **by_row: Mapping[str, Array]
) -> Any:
    """Each of the `posterior` is by chain and draw. `beta[1]` and `beta[2]` become one variable, with those labels."""
    import arviz

    labelled: dict[str, dict[str | None, Array]] = {}
    for name, draws in posterior.items():
        parts = re.fullmatch(r"([^\[]+)\[(.*)\]", name.replace("][", ","), re.DOTALL)
        variable, label = parts.groups() if parts and parts[1] not in posterior else (name, None)
        labelled.setdefault(variable, {})[label] = draws
    vectors = {name: parts for name, parts in labelled.items() if None not in parts}
    variables = {
        name: np.stack([*parts.values()], axis=-1) if name in vectors else parts[None]
        for name, parts in labelled.items()
    }
    groups: dict[str, Any] = {
        "posterior": variables,
        **({"observed_data": observed} if observed else {}),
        **by_row,
    }
    axes: dict[str, Any] = {
        "dims": {name: [f"{name}_dim"] for name in vectors},
        "coords": {f"{name}_dim": [*parts] for name, parts in vectors.items()},
    }
    # ArviZ 1 takes the groups as one argument.
    if "posterior" in inspect.signature(arviz.from_dict).parameters:
        return arviz.from_dict(**groups, **axes)
    return arviz.from_dict(groups, **axes)
