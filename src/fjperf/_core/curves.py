"""Rearrange a call whose curve input varies together with other arguments.

Such a call has no curve to pass along, and each tile runs to the largest value in it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fjperf._core.signature import Argument, Columns

# Reading models out of order costs about as much as this many steps of a recursion.
_STEPS_TO_REORDER = 500
_MOST_MODELS_REORDERED = 2**21


def without_repeats(arguments: Sequence[Argument]) -> tuple[Argument, ...] | None:
    """The arguments with axes of equal values made broadcast ones, or None if there are none.

    That turns a dense grid, as from `numpy.meshgrid`, back into one with a curve.
    """
    found = False

    def collapse(value: Any) -> Any:
        nonlocal found
        if isinstance(value, Columns):
            return value._replace(values=list(map(collapse, value.values)))
        for axis in range(value.ndim if type(value) is np.ndarray and value.size else 0):
            if value.shape[axis] > 1 and value.strides[axis] and _repeats(value, axis):
                found = True
                value = np.broadcast_to(value[(*[slice(None)] * axis, slice(1))], value.shape)
        return value

    collapsed = tuple(map(collapse, arguments))
    return collapsed if found else None


def _repeats(array: NDArray[Any], axis: int) -> bool:
    rows = np.moveaxis(array, axis, 0)
    if rows[:1].flat[0] != rows[-1:].flat[0]:
        return False
    step = max(2**20 * len(rows) // rows.size, 1)
    return all((rows[k : k + step] == rows[:1]).all() for k in range(0, len(rows), step))


def largest_first(
    values: NDArray[Any], shape: tuple[int, ...], lanes: int
) -> NDArray[np.intp] | None:
    """An order of the points that puts like values in one tile, or None if that gains little.

    The largest come first, so that one that is over a limit is refused at once.
    """
    if math.prod(shape) > _MOST_MODELS_REORDERED or not _STEPS_TO_REORDER < values.max() <= 2**52:
        return None
    with np.errstate(over="ignore"):
        flat = np.broadcast_to(values, shape).astype(np.float32, order="C").ravel()
    steps = lanes * np.maximum.reduceat(flat, np.arange(0, flat.size, lanes)).sum(dtype=float)
    if steps < 1.25 * flat.sum(dtype=float) + _STEPS_TO_REORDER * flat.size and flat.max() < 1e6:
        return None
    # A float's leading bits rank it to within an eighth, and 16-bit keys get a radix sort.
    return np.argsort(-(flat.view(np.int32) >> 20).astype(np.int16), kind="stable")
