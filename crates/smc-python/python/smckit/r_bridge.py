"""The Python half of `smckit.R`, which passes values as plain lists and bytes."""

import warnings
from typing import Any

import numpy as np

import smckit

from . import native

native.first_row = 1


class Held:
    """Keeps reticulate from converting a value."""

    def __init__(self, value: Any) -> None:
        self.value = value


def from_r(x: Any) -> Any:
    kind, value = x["kind"], x.get("value")
    if kind == "held":
        return value.value
    if kind == "list":
        items = [*map(from_r, value)]
        return dict(zip(x["names"], items)) if "names" in x else items
    if kind == "function":
        return lambda *arguments: from_r(value([*map(to_r, arguments)]))
    if kind == "failure":
        raise RuntimeError("an R function failed")
    if kind == "numbers":
        array = np.frombuffer(value, float).reshape([*map(int, x["shape"])], order="F")
        # R writes counts, years and labels as doubles.
        is_whole = (abs(array) <= 2**53).all() and array.astype(np.int64).astype(
            float
        ).tobytes() == array.tobytes()
        array = array.astype(np.int64 if is_whole else float)
        return array if array.ndim else array.item()
    return value


def to_r(x: Any) -> dict[str, Any]:
    if type(x) in (list, tuple, dict):
        items = [*map(to_r, x.values() if type(x) is dict else x)]
        return dict(kind="list", value=items, names=[*map(str, x)] if type(x) is dict else None)
    if x is None or type(x) in (bool, str):
        return dict(kind="plain", value=x)
    if isinstance(x, int | float | np.generic | np.ndarray):
        x = np.asarray(x)
        if x.dtype.kind == "U":
            return dict(kind="text", value=x.ravel().tolist())
        unit = np.datetime_data(x.dtype)[0] if x.dtype.kind == "M" else ""
        numbers = np.where(np.isnat(x), np.nan, x.astype(float)) if unit else x.astype(float)
        return dict(
            kind="numbers", value=bytearray(numbers.tobytes("F")), shape=[*x.shape], unit=unit
        )
    shape = [*x.shape] if isinstance(x, smckit.Real) else None
    return dict(
        kind="held", value=Held(x), classes=classes(x), shape=shape, is_callable=callable(x)
    )


def classes(x: object) -> list[str]:
    return [kind.__name__ for kind in type(x).__mro__]


def checked(f: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    owner = getattr(f, "__self__", None)
    broadcasts = isinstance(owner, smckit.Real | smckit.Univariate) or smckit.Univariate in getattr(
        f, "__mro__", ()
    )
    dimensions = {
        len(getattr(each, "shape", ()))
        for each in [owner, *arguments, *keywords.values()]
        if broadcasts
    }
    # NumPy would lay the vector along rows, and R down columns.
    if {1, 2} <= dimensions:
        raise smckit.TracingError(
            "this does not recycle a vector over a matrix; make both matrices"
        )
    return f


def run(request: dict[str, Any]) -> dict[str, Any]:
    """Evaluates one of `smckit.R`'s expressions, and gives its value or error, and its warnings."""
    reply: dict[str, Any] = {}
    # R's NA is a signalling NaN, of which NumPy would warn.
    with warnings.catch_warnings(record=True) as caught, np.errstate(invalid="ignore"):
        warnings.simplefilter("always", smckit.SmcWarning)
        try:
            owner, arguments, keywords = (
                from_r(request[key]) for key in ("owner", "arguments", "keywords")
            )
            # The file's name is the R call, which a model's mistakes then quote.
            code = compile(request["code"], request["place"], "eval")
            reply["value"] = to_r(
                eval(
                    code, dict(x=owner, a=arguments, k=keywords, checked=checked, smc=smckit, np=np)
                )
            )
        except Exception as error:  # noqa: BLE001 (R raises it again)
            reply["error"] = dict(message=str(error), classes=classes(error))
    reply["warnings"] = [
        dict(message=str(each.message), classes=classes(each.message)) for each in caught
    ]
    return reply
