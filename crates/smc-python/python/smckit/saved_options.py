"""A saved fit keeps how its data were read and what its call overrode, as the command's options."""

import json
from collections.abc import Mapping
from typing import Any

from .options import as_list
from .tables import cell_text

_KEYWORDS = {
    "--time": "time",
    "--step": "step",
    "--decimal": "decimal",
    "--column": "columns",
    "--missing": "missing",
}
_SWITCHES = {"--log-returns": ("log_returns", True), "--no-fill-check": ("fill_check", False)}


def to_command(
    options: Mapping[str, Any], values: Mapping[str, float], priors: Mapping[str, str | None]
) -> list[str]:
    words = [flag for flag, (name, value) in _SWITCHES.items() if options.get(name) == value]
    for flag, name in _KEYWORDS.items():
        words += [f"{flag}={cell_text(value)}" for value in as_list(options.get(name))]
    for column, labels in options.get("where", {}).items():
        words += [f"--where={column}={cell_text(value)}" for value in as_list(labels)]
    words += [f"--set={name}={values[name]}" for name in options.get("hold", ())]
    return words + [f"--prior={name}={priors.get(name)}" for name in options.get("priors", ())]


def from_command(note: str | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for word in json.loads(note or "[]"):
        flag, _, value = word.partition("=")
        if flag in _SWITCHES:
            options.update([_SWITCHES[flag]])
        elif flag == "--where":
            column, _, value = value.partition("=")
            options.setdefault("where", {}).setdefault(column, []).append(value)
        elif flag in ("--set", "--prior"):
            name, _, value = value.partition("=")
            options.setdefault("hold" if flag == "--set" else "priors", {})[name] = value
        elif flag in ("--column", "--missing"):
            options.setdefault(_KEYWORDS[flag], []).append(value)
        elif flag in _KEYWORDS:
            options[_KEYWORDS[flag]] = value
    return options
