"""What an argument may be, and the messages for one that is not."""

import math
import reprlib
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Range(NamedTuple):
    """The valid values of an argument, ends included, and how a message names them."""

    low: float
    high: float
    whole: bool
    text: str


def counts(low: float, high: float) -> Range:
    """Whole numbers from `low` to `high`, which is at most 2**52."""
    return Range(low, high, True, f"a whole number from {low:g} to {high:g}")


def reals(low: float, high: float) -> Range:
    """Numbers from `low` to `high`."""
    return Range(low, high, False, f"a number from {low:g} to {high:g}")


# The product of any two or three such numbers is still a normal double.
NON_NEGATIVE = reals(0, 1e100)
POSITIVE = reals(1e-100, 1e100)
FRACTION = reals(0, 1)
OPEN_FRACTION = Range(math.ulp(0), math.nextafter(1, 0), False, "a number above 0 and below 1")
POPULATION = counts(0, 1e15)
DEVICES = counts(1, 1e9)


def as_array(name: str, value: object) -> NDArray[Any]:
    """`value` as an aligned array of native integers or floats, copied only if it must be."""
    if type(value) is not np.ndarray:
        _refuse_labelled(name, value)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} must be a rectangular array, got {reprlib.repr(value)}") from None
    if array.dtype.char in "dfbBhHiIlLqQ" and array.dtype.isnative and array.flags.aligned:
        return array
    distinct = _unbroadcast(array)
    if array.dtype.kind not in "fiu":
        for index, item in np.ndenumerate(distinct):
            if not isinstance(item, Real | Decimal) or isinstance(item, bool | np.timedelta64):
                got = item.item() if isinstance(item, np.str_ | np.bool_ | np.inexact) else item
                raise TypeError(f"{element(name, index)} must be a real number, got {got!r}")
            if isinstance(item, int) and abs(item) > sys.float_info.max:
                raise ValueError(f"{element(name, index)} is too large for a float")
    with np.errstate(over="ignore"):
        return np.broadcast_to(distinct.astype(np.float64) if array.size else 0.0, array.shape)


def _unbroadcast(array: NDArray[Any]) -> NDArray[Any]:
    """A view with each axis that only repeats an element cut to length 1."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def _refuse_labelled(name: str, value: object) -> None:
    # A module that is not loaded has no instances, so nothing is imported to ask.
    for module, kind, lost in (
        ("numpy.ma", "MaskedArray", "mask"),
        ("xarray", "DataArray", "labels"),
    ):
        if isinstance(value, getattr(sys.modules.get(module), kind, ())):
            raise TypeError(
                f"{name} is a {kind}, whose {lost} would be lost; pass a plain array,"
                " or use fjperf.sweep for labelled results"
            )


def element(name: str, index: Sequence[int]) -> str:
    """How Python would write one element of an argument."""
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else name


def first_index(mask: ArrayLike) -> tuple[int, ...]:
    """Where the first true element of `mask` is."""
    return tuple(map(int, np.unravel_index(np.argmax(mask), np.shape(mask))))


def at_index(index: Sequence[int]) -> str:
    """The start of a message about one point of a batch; nothing for a lone point."""
    return f"at index {list(map(int, index))}: " if len(index) else ""


def checked(name: str, value: ArrayLike, valid: Range) -> NDArray[Any]:
    """`value` as an array, or a ValueError that names its first element outside `valid`."""
    # Models are built inside optimizers' loops, where NumPy's checks would cost more than solving.
    if (
        (isinstance(value, float) or type(value) is int)
        and valid.low <= value <= min(valid.high, 2**53)
        and not (valid.whole and value % 1)
    ):
        return np.array(value)
    array = as_array(name, value)
    distinct = _unbroadcast(array)
    # Comparing in float32 would round the ends of the range.
    good = np.greater_equal(distinct, valid.low, signature="dd->?")
    good &= np.less_equal(distinct, valid.high, signature="dd->?")
    if valid.whole and array.dtype.kind == "f":
        good &= distinct == np.floor(distinct)
    if not good.all():
        index = first_index(~good)
        raise ValueError(
            f"{element(name, index)} must be {valid.text}, got {array[index].item()!r}"
        )
    return array


def scalar(name: str, value: ArrayLike, valid: Range) -> float:
    """`value` as one float within `valid`, for arguments that cannot be swept."""
    array = checked(name, value, valid)
    if array.ndim:
        raise ValueError(f"{name} must be a single number, got an array of shape {array.shape}")
    return float(array)


def broadcast_shape(arrays: Mapping[str, NDArray[Any]]) -> tuple[int, ...]:
    """The shape that named arrays broadcast to, or a ValueError that lists them."""
    try:
        return np.broadcast_shapes(*{array.shape for array in arrays.values()})
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise ValueError(f"shapes do not fit together: {shapes}") from None


def choice(name: str, value: object, options: Sequence[str]) -> int:
    """The position of `value` among `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")
    return options.index(value)
