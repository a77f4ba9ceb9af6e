"""The smallest and the largest fixed point for a blocking function that the user supplies.

A position u from 0 to 1 stands for a rate that falls geometrically from 1 / s to 1 / (s + m), and
so for a blocking probability x from 0 to 1. The residual P(rate) - x is at least 0 at u = 0 and at
most 0 at u = 1. The scan walks in from each end to the first change of sign, and looks into every
dip on the way, since two close roots or a root that only touches show no change of sign.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import as_array
from fjperf._core.machine import require_memory
from fjperf._results import Array

Blocking: TypeAlias = Callable[[Array], ArrayLike]
_Residual: TypeAlias = Callable[[Array], Array]

_CELLS = 1024
_TOUCHING = 1e-13


def extreme_roots(blocking: Blocking, map_time: Array, wait: Array) -> tuple[Array, Array, Array]:
    """The smallest root, the largest, and the blocking probability at the smallest."""
    shape = map_time.shape
    require_memory(1000.0 * math.prod(shape), f"the search for shape {shape}", "solve it in parts")
    span = np.log1p(wait / map_time)
    growth = np.expm1(span)

    def evaluate(position: Array) -> tuple[Array, Array, Array]:
        added = np.expm1(position * span)
        rate = 1 / (map_time * (1 + added))
        return rate, _probabilities(blocking, rate), added / growth

    def residual(position: Array) -> Array:
        _, probability, implied = evaluate(position)
        return probability - implied

    if not map_time.size:
        return np.empty(shape), np.empty(shape), np.empty(shape)
    slowest = 1 - _first_root(lambda position: -residual(1 - position), shape)
    rate, probability, implied = evaluate(np.stack([slowest, _first_root(residual, shape)]))
    # The function's own value is the more precise, unless it jumps across the root.
    probability = np.where(abs(probability - implied) < 1e-9, probability, implied)
    return rate.min(axis=0), rate.max(axis=0), probability[0]


def _probabilities(blocking: Blocking, rate: Array) -> Array:
    values = as_array("the result of blocking", blocking(rate.copy()))
    try:
        values = np.broadcast_to(values, rate.shape)
    except ValueError:
        raise ValueError(
            f"blocking must return one probability per rate: it was given shape {rate.shape}"
            f" and returned shape {values.shape}"
        ) from None
    # Rounding may take a sound formula just outside its range.
    if not (values.min() >= -1e-12 and values.max() <= 1 + 1e-12):
        wrong = np.argmin((values >= -1e-12) & (values <= 1 + 1e-12))
        raise ValueError(
            f"blocking must return a probability from 0 to 1, got {values.flat[wrong].item()!r}"
            f" for the rate {rate.flat[wrong].item()!r}"
        )
    return np.asarray(np.clip(values, 0, 1), dtype=float)


def _first_root(residual: _Residual, shape: tuple[int, ...]) -> Array:
    """The least position at which the residual reaches 0."""
    size = math.prod(shape)
    block = max(2**16 // size, 16)
    # The first cell in which the sign changes, or the two cells around a dip that reaches 0.
    low, high, found = np.zeros(shape), np.ones(shape), np.zeros(shape, bool)
    for start in range(0, _CELLS + 1, block):
        grid = np.clip(np.arange(start - 1, min(start + block, _CELLS + 1) + 1) / _CELLS, 0, 1)
        values = residual(np.broadcast_to(_leading(grid, shape), grid.shape + shape))
        before, middle, after = values[:-2], values[1:-1], values[2:]
        crossed = middle <= 0
        suspect = (crossed | ((middle <= before) & (middle < after))) & ~found
        while (active := suspect.any(axis=0)).any():
            index = suspect.argmax(axis=0)
            certain = _pick(crossed, index)
            left, right = grid[index], grid[index + 2 - certain]
            if (active & ~certain).any():
                certain = certain | (_narrow(residual, left, right)[1] <= _TOUCHING)
            certain &= active
            low, high = np.where(certain, left, low), np.where(certain, right, high)
            found |= certain
            np.put_along_axis(suspect, np.asarray(index)[None], False, axis=0)
            suspect &= ~found
        if found.all():
            break
    return _narrow(residual, low, high)[0]


def _narrow(residual: _Residual, low: Array, high: Array) -> tuple[Array, Array]:
    """Close in on the first change of sign, or else on the minimum: its position and residual."""
    cells = min(max(2**10 // low.size, 6), 128)
    fractions = _leading(np.linspace(0, 1, cells + 1), low.shape)
    for _ in range(math.ceil(math.log(2**46, cells / 2))):
        grid = np.minimum(low + (high - low) * fractions, high)
        grid[-1] = high
        values = residual(grid)
        # Values at or below 0 tie, and the first of them is taken.
        index = np.maximum(values, 0).argmin(axis=0)
        position, least = _pick(grid, index), _pick(values, index)
        low = _pick(grid, np.maximum(index - 1, 0))
        high = _pick(grid, np.minimum(index + (least > 0), cells))
        if (high - low).max() < 2e-16:
            break
    return position, least


def _leading(values: Array, shape: tuple[int, ...]) -> Array:
    return values.reshape((-1,) + (1,) * len(shape))


def _pick(values: NDArray[Any], index: NDArray[np.intp]) -> NDArray[Any]:
    return np.take_along_axis(values, np.asarray(index)[None], axis=0)[0, ...]
