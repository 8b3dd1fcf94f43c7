"""Traced numbers and arrays, with Python's operators and NumPy's functions."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import TracingError
from .tape import Operand, Tape, current

#: A traced value, a number, or an array or nested list of those.
RealLike: TypeAlias = "Real | ArrayLike | Sequence[RealLike]"
Objects: TypeAlias = NDArray[np.object_]

_STATISTICS = "sum prod mean average median std var ptp max min cumsum quantile percentile".split()
_NO_NUMBER = "a traced value has no number while the model is built"


def elementwise(function: Callable[..., Any], *arrays: Objects) -> Objects:
    """Broadcasts a function of one item of each array."""
    result = np.empty(np.broadcast_shapes(*(array.shape for array in arrays)), object)
    np.frompyfunc(function, len(arrays), 1)(*arrays, out=result)
    return result


def operands(value: RealLike) -> Objects:
    """The operand of each of a value's numbers, in its shape."""
    if isinstance(value, Real):
        value._tape.check_open()
        return value._operands
    if isinstance(value, numbers.Real | np.bool_):
        return np.array(repr(float(value)), object)
    if isinstance(value, list | tuple):
        parts = [operands(item) for item in value]
        if len({part.shape for part in parts}) > 1:
            raise TracingError("the items of this list differ in shape")
        return np.stack(parts) if parts else np.empty(0, object)
    array = np.asarray(value)
    if array.dtype.kind in "biuf" or array.dtype == object and array.ndim:
        return elementwise(operand, array)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return operands(value.item())
    advice = getattr(value, "_as_number", None)
    raise TracingError(advice or f"a number is needed here, not {value!r}")


def operand(value: RealLike) -> Operand:
    found = operands(value)
    if found.ndim:
        raise TracingError(f"one number is needed here, not an array of shape {found.shape}")
    return found.item()


def flat(value: RealLike) -> list[Operand]:
    return operands(value).ravel().tolist()


def constant(value: RealLike, what: str) -> str:
    found = operand(value)
    if not isinstance(found, str):
        raise TracingError(f"{what} must be a fixed number, not a traced one")
    return found


def whole(value: RealLike, what: str) -> int:
    number = float(constant(value, what))
    if not (number.is_integer() and 0 <= number < 2**32):
        raise TracingError(f"{what} must be a whole number, 0 or more, not {number}")
    return int(number)


def record(operation: Any, shape: tuple[int, ...] = ()) -> Real:
    """Adds an instruction whose results have this shape."""
    slots = current().record(operation, math.prod(shape))
    return Real.of_operands(np.array(slots, object).reshape(shape))


def record_each(operation: Callable[..., Any], *arrays: Objects) -> Real:
    """Adds an instruction for each item of the broadcast arrays."""
    tape = current()
    return Real.of_operands(elementwise(lambda *items: tape.record(operation(*items))[0], *arrays))


def call(name: str, *arguments: RealLike) -> Real:
    """Rust's function of this name."""
    return record_each(lambda *items: {"Call": [name, items]}, *map(operands, arguments))


def _unary(name: str) -> Callable[[Real], Real]:
    return lambda self: call(name, self)


def _binary(name: str) -> Callable[[Real, RealLike], Real]:
    return lambda self, other: call(name, self, other)


def _reflected(name: str) -> Callable[[Real, RealLike], Real]:
    return lambda self, other: getattr(Real(other), name)(self)


def _in_place(name: str) -> Callable[[Real, RealLike], Real]:
    """As in NumPy, an array changes for all its names and views, and a number does not."""

    def update(self: Real, other: RealLike) -> Real:
        result = getattr(self, name)(other)
        if not self.ndim:
            return result
        self[...] = result
        return self

    return update


def check_is_array(value: RealLike, name: str) -> None:
    if not operands(value).ndim:
        raise TracingError(
            f"this is one number, such as one row's, so its {name} is no {name} over the data. Compute that from your table, outside the model"
        )


class Real:
    """A number, or an array of them, that each particle will compute.

    It works with Python's operators, `@`, and NumPy's functions, and has the methods of Rust's `Real`. A comparison
    gives a condition, which counts as 1 or 0. Combine conditions with `&`, `|` and `~`, and choose with `np.where`.
    `Real([a, b])` makes an array from numbers, traced or fixed.
    """

    __slots__ = ("_operands", "_tape")
    # pandas then leaves `series * real` to this class.
    __pandas_priority__ = 5000

    _operands: Objects
    _tape: Tape

    def __init__(self, value: RealLike) -> None:
        self._operands, self._tape = operands(value).copy(), current()

    @classmethod
    def of_operands(cls, array: Any) -> Real:
        real = cls.__new__(cls)
        real._operands, real._tape = np.asarray(array, object), current()
        return real

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>" if self.ndim else "<traced number>"

    def __bool__(self) -> NoReturn:
        raise TracingError(
            f"{_NO_NUMBER}, so Python cannot branch on it. Write np.where(condition, a, b) for `if`; "
            "`&`, `|` and `~` for `and`, `or` and `not`; and np.maximum or np.minimum for `max` or `min`"
        )

    def __float__(self) -> NoReturn:
        raise TracingError(
            f"{_NO_NUMBER}. Write np.exp(x) for math.exp(x), and so on, and keep it out of arrays of floats"
        )

    def __index__(self) -> NoReturn:
        raise TracingError(
            f"{_NO_NUMBER}. Write index.choose(options) for options[index], np.floor(x) for int(x), "
            "and m.repeat for a loop"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Real.of_operands, (operands(self).copy(),)

    # Arrays

    @property
    def shape(self) -> tuple[int, ...]:
        return self._operands.shape

    @property
    def ndim(self) -> int:
        return self._operands.ndim

    @property
    def size(self) -> int:
        return self._operands.size

    @property
    def T(self) -> Real:
        return Real.of_operands(operands(self).T)

    def reshape(self, *shape: Any) -> Real:
        return Real.of_operands(operands(self).reshape(*shape))

    def ravel(self) -> Real:
        return self.reshape(-1)

    def copy(self) -> Real:
        return Real(self)

    def __len__(self) -> int:
        return len(self._operands)

    def __iter__(self) -> Iterator[Real]:
        return iter([self[k] for k in range(len(self))])

    def __getitem__(self, index: Any) -> Real:
        if isinstance(index, Real):
            return index.choose(self)
        return Real.of_operands(operands(self)[index])

    def __setitem__(self, index: Any, value: RealLike) -> None:
        if isinstance(index, Real):
            raise TracingError(
                f"{_NO_NUMBER}. Write x = np.where(condition, a, x) for x[condition] = a"
            )
        operands(self)[index] = operands(value)[()]

    def _reduce(self, name: str, axis: Any, empty: float | None = None) -> Real:
        tape, items = current(), operands(self)
        if empty is not None and not items.size:
            return Real(np.full(np.zeros(self.shape).sum(axis).shape, empty))
        pair = np.frompyfunc(lambda *pair: tape.record({"Call": [name, pair]})[0], 2, 1)
        return Real.of_operands(
            pair.reduce(items.ravel()) if axis is None else pair.reduce(items, axis)
        )

    def sum(self, axis: int | None = None) -> Real:
        check_is_array(self, "sum")
        return self._reduce("add", axis, 0.0)

    def prod(self, axis: int | None = None) -> Real:
        check_is_array(self, "product")
        return self._reduce("mul", axis, 1.0)

    def mean(self, axis: int | None = None) -> Real:
        check_is_array(self, "mean")
        return self.sum(axis) / (self.size if axis is None else self.shape[axis])

    def __matmul__(self, other: RealLike) -> Real:
        left, right = operands(self), operands(other)
        if not (left.ndim in (1, 2) and right.ndim in (1, 2) and left.shape[-1] == len(right)):
            raise TracingError(
                f"arrays of shapes {left.shape} and {right.shape} have no matrix product"
            )
        if right.ndim == 2:
            return Real(
                [self @ Real.of_operands(column) for column in right.T]
                if left.ndim == 2
                else Real(other).T @ self
            ).T
        if left.ndim == 1:
            return record({"Dot": [left.tolist(), right.tolist()]})
        return record({"MatrixProduct": [left.ravel().tolist(), right.tolist()]}, (len(left),))

    def choose(self, options: RealLike) -> Real:
        """The option at this index, which counts from 0."""
        items = operands(options)
        if not items.ndim:
            raise TracingError("`choose` needs a list of options")
        if items.ndim > 1:
            parts = [self.choose(Real.of_operands(part)) for part in items.swapaxes(0, 1)]
            return Real.of_operands(np.stack([operands(part) for part in parts], self.ndim))
        return record_each(lambda index: {"Choose": [index, items.tolist()]}, operands(self))

    # Operators

    __add__, __radd__ = _binary("add"), _reflected("__add__")
    __sub__, __rsub__ = _binary("sub"), _reflected("__sub__")
    __mul__, __rmul__ = _binary("mul"), _reflected("__mul__")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("__truediv__")
    __and__, __rand__ = _binary("and"), _reflected("__and__")
    __or__, __ror__ = _binary("or"), _reflected("__or__")
    __rpow__, __rmatmul__ = _reflected("__pow__"), _reflected("__matmul__")
    __rmod__, __rfloordiv__ = _reflected("__mod__"), _reflected("__floordiv__")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __eq__, __ne__ = _binary("eq"), _binary("ne")  # type: ignore[assignment]
    __iadd__, __isub__, __imul__ = _in_place("__add__"), _in_place("__sub__"), _in_place("__mul__")
    __itruediv__, __ipow__ = _in_place("__truediv__"), _in_place("__pow__")
    __ifloordiv__, __imod__ = _in_place("__floordiv__"), _in_place("__mod__")
    __iand__, __ior__, __imatmul__ = (
        _in_place("__and__"),
        _in_place("__or__"),
        _in_place("__matmul__"),
    )
    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("not")

    def __pos__(self) -> Real:
        return self.copy()

    def __pow__(self, exponent: RealLike) -> Real:
        def power(base: Operand, exponent: Operand) -> Any:
            fixed = float(exponent) if isinstance(exponent, str) else math.inf
            if fixed.is_integer() and abs(fixed) <= 64:
                return {"Powi": [base, int(fixed)]}
            return {"Call": ["sqrt", [base]] if fixed == 0.5 else ["powf", [base, exponent]]}

        return record_each(power, operands(self), operands(exponent))

    def __mod__(self, divisor: RealLike) -> Real:
        # Python's remainder has the divisor's sign, and Rust's has the dividend's.
        remainder = call("rem", self, divisor)
        return (remainder * Real(divisor).signum() < 0).select(remainder + divisor, remainder)

    def __floordiv__(self, divisor: RealLike) -> Real:
        return ((self - self % divisor) / divisor).round()

    def __round__(self, decimals: int = 0) -> Real:
        if decimals:
            return round(self * 10.0**decimals) / 10.0**decimals  # type: ignore[call-overload]
        return (abs(self.fract()) == 0.5).select(2 * (self / 2).round(), self.round())

    # Rust's methods. Unlike NumPy's, `round` takes halves away from 0.

    floor, ceil, trunc = _unary("floor"), _unary("ceil"), _unary("trunc")
    round, fract, signum = _unary("round"), _unary("fract"), _unary("signum")
    abs, recip, sqrt, cbrt = _unary("abs"), _unary("recip"), _unary("sqrt"), _unary("cbrt")
    exp, exp2, exp_m1 = _unary("exp"), _unary("exp2"), _unary("exp_m1")
    ln, ln_1p, log2, log10 = _unary("ln"), _unary("ln_1p"), _unary("log2"), _unary("log10")
    sin, cos, tan = _unary("sin"), _unary("cos"), _unary("tan")
    asin, acos, atan = _unary("asin"), _unary("acos"), _unary("atan")
    sinh, cosh, tanh = _unary("sinh"), _unary("cosh"), _unary("tanh")
    asinh, acosh, atanh = _unary("asinh"), _unary("acosh"), _unary("atanh")
    erf, erfc, ln_gamma = _unary("erf"), _unary("erfc"), _unary("ln_gamma")
    wrap_angle, is_nan, is_finite = _unary("wrap_angle"), _unary("is_nan"), _unary("is_finite")
    powf, copysign, rem_euclid = _binary("powf"), _binary("copysign"), _binary("rem_euclid")
    hypot, atan2 = _binary("hypot"), _binary("atan2")

    def max(self, other: RealLike | None = None, *, axis: int | None = None) -> Real:
        """The larger of two, as in Rust, or with no `other` the array's largest."""
        return self._extreme("max", other, axis)

    def min(self, other: RealLike | None = None, *, axis: int | None = None) -> Real:
        """The smaller of two, as in Rust, or with no `other` the array's smallest."""
        return self._extreme("min", other, axis)

    def _extreme(self, name: str, other: RealLike | None, axis: int | None) -> Real:
        if other is None:
            check_is_array(self, f"{name}imum")
        elif self.ndim:
            raise TracingError(f"of an array, write np.{name}imum(x, other) or x.{name}(axis=axis)")
        return self._reduce(name, axis) if other is None else call(name, self, other)

    def clamp(self, low: RealLike, high: RealLike) -> Real:
        return call("clamp", self, low, high)

    def mul_add(self, factor: RealLike, term: RealLike) -> Real:
        return call("mul_add", self, factor, term)

    def select(self, if_true: RealLike, if_false: RealLike) -> Real:
        """One value where this condition holds, and the other where it does not."""
        return call("select", self, if_true, if_false)

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Real:
        name = ufunc.__name__
        if "out" in options:
            raise TracingError(
                "a NumPy array cannot hold a traced value; write a = a + x for a += x"
            )
        if name not in UFUNCS:
            raise TracingError(f"`{name}` cannot be traced; write it with simpler functions")
        if method == "__call__" and not options:
            return UFUNCS[name](*map(Real, inputs))
        each = np.frompyfunc(lambda *items: UFUNCS[name](*map(Real, items)), ufunc.nin, 1)
        return Real(getattr(each, method)(*_as_objects(inputs), **options))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        name = function.__name__
        if name in FUNCTIONS:
            return FUNCTIONS[name](*arguments, **options)
        if name.removeprefix("nan") in _STATISTICS and arguments:
            check_is_array(arguments[0], name)
        # NumPy's own code can rearrange, add and multiply an array of objects.
        try:
            result = function(
                *_as_objects(arguments), **dict(zip(options, _as_objects([*options.values()])))
            )
        except TracingError:
            raise
        except (TypeError, AttributeError) as error:
            raise TracingError(
                f"{function.__module__}.{name} cannot be traced; write it with simpler functions"
            ) from error
        return _from_objects(result)

    def __getattr__(self, name: str) -> Callable[..., Real]:
        # On `np.array([x, y])`, a ufunc calls each item's method of its own name.
        if name not in UFUNCS:
            raise AttributeError(f"a traced value has no attribute {name!r}")
        return lambda *others: UFUNCS[name](self, *map(Real, others))


def _as_objects(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_as_objects, value))
    return elementwise(Real.of_operands, operands(value)) if isinstance(value, Real) else value


def _from_objects(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_from_objects, value))
    return Real(value) if isinstance(value, np.ndarray) else value


def cholesky(matrix: RealLike) -> Real:
    """The lower Cholesky factor of a symmetric, positive definite matrix."""
    shape = operands(matrix).shape
    if len(shape) != 2 or shape[0] != shape[1]:
        raise TracingError(
            f"a Cholesky factor needs a square matrix, not an array of shape {shape}"
        )
    return record({"Cholesky": flat(matrix)}, shape)


def _clip(
    x: RealLike, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Real:
    for name, end in [("max", a_min), ("max", min), ("min", a_max), ("min", max)]:
        x = x if end is None else call(name, x, end)
    return Real(x)


def _select(conditions: Any, choices: Any, default: RealLike = 0.0) -> Real:
    for condition, choice in reversed([*zip(conditions, choices, strict=True)]):
        default = call("select", condition, choice, default)
    return Real(default)


def _log_add_exp(a: Real, b: Real) -> Real:
    # Two equal infinities have no difference.
    return call("max", a, b) + (a == b).select(1.0, (-abs(a - b)).exp()).ln_1p()


def _by_rust_name(name: str) -> Callable[..., Real]:
    return lambda *arguments: call(name, *arguments)


_SAME_NAMES = "add sqrt cbrt exp exp2 log2 log10 sin cos tan sinh cosh tanh hypot floor ceil trunc copysign erf erfc"
_RUST_NAMES = {
    **{name: name for name in _SAME_NAMES.split()},
    **{f"arc{name}": f"a{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()},
    **dict(
        subtract="sub", multiply="mul", divide="div", negative="neg", reciprocal="recip", fmod="rem"
    ),
    **dict(
        absolute="abs",
        fabs="abs",
        minimum="min",
        maximum="max",
        isnan="is_nan",
        isfinite="is_finite",
    ),
    **dict(log="ln", log1p="ln_1p", expm1="exp_m1", gammaln="ln_gamma"),
    **dict(
        less="lt", less_equal="le", greater="gt", greater_equal="ge", equal="eq", not_equal="ne"
    ),
    **{f"{kind}_{name}": name for kind in ("logical", "bitwise") for name in ("and", "or")},
    **dict(logical_not="not", invert="not"),
}

#: The ufuncs of NumPy and `scipy.special`, by name.
UFUNCS: dict[str, Callable[..., Real]] = {
    **{name: _by_rust_name(rust_name) for name, rust_name in _RUST_NAMES.items()},
    "positive": Real.__pos__,
    "conjugate": Real.__pos__,
    "power": Real.__pow__,
    "float_power": Real.__pow__,
    "remainder": Real.__mod__,
    "floor_divide": Real.__floordiv__,
    "matmul": Real.__matmul__,
    "rint": Real.__round__,
    "square": lambda x: x * x,
    "sign": lambda x: (x > 0) - (x < 0),
    "logaddexp": _log_add_exp,
    "deg2rad": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "expit": lambda x: 1 / (1 + (-x).exp()),
    "logit": lambda x: x.ln() - (-x).ln_1p(),
    "ndtr": lambda x: (-x / math.sqrt(2)).erfc() / 2,
}

#: The NumPy functions whose own code would branch, or take more operations.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _by_rust_name("select"),
    "select": _select,
    "clip": _clip,
    "choose": lambda index, options: Real(index).choose(options),
    "take": lambda options, index: Real(options)[index],
    "dot": lambda a, b: Real(a) @ b if operands(a).ndim and operands(b).ndim else Real(a) * b,
    "cholesky": cholesky,
    **dict.fromkeys(["round", "around"], Real.__round__),
    **dict.fromkeys(["max", "amax"], lambda x, axis=None: x.max(axis=axis)),
    **dict.fromkeys(["min", "amin"], lambda x, axis=None: x.min(axis=axis)),
    "all": lambda x, axis=None: (x != 0)._reduce("and", axis, 1.0),
    "any": lambda x, axis=None: (x != 0)._reduce("or", axis, 0.0),
}
