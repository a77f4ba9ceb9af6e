"""Summarise the widths of fork-join stations for the kernels."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core.arguments import DEVICES, checked, element
from fjperf._core.harmonic import harmonic_number
from fjperf._core.signature import Argument, Columns
from fjperf._forks import Width, random_width


class WidthSummary(NamedTuple):
    """What the formulas need to know of a width k. A 0 stands for the value that is implied."""

    widest: ArrayLike = 0
    mean: ArrayLike = 0
    mean_square: ArrayLike = 0
    mean_harmonic: ArrayLike = 0


def summarise_width(name: str, width: Width) -> WidthSummary:
    """Check one station's width, and summarise it."""
    if width is None:
        return WidthSummary()
    if not isinstance(width, Mapping):
        return WidthSummary(checked(name, width, DEVICES))
    pairs = list(zip(*random_width(width), strict=True))
    return WidthSummary(
        reduce(np.maximum, (k * (p > 0) for k, p in pairs)),
        sum(k * p for k, p in pairs),
        sum(k * k * p for k, p in pairs),
        sum(harmonic_number(k) * p for k, p in pairs),
    )


def summary_columns(
    summaries: Sequence[WidthSummary], labels: Sequence[str]
) -> tuple[Columns, ...]:
    """The stations' summaries as four arguments of a kernel."""
    return tuple(Columns(values, labels) for values in zip(*summaries, strict=True))


def width_arguments(width: Width | Sequence[Width]) -> tuple[Argument, ...]:
    """The kernels' arguments from `width` on, for a network with no delays or unequal branches."""
    if isinstance(width, Mapping):
        return (None, *summarise_width("width", width), None, None, None)
    if isinstance(width, list | tuple) and any(w is None or isinstance(w, Mapping) for w in width):
        names = [element("width", [i]) for i in range(len(width))]
        summaries = list(map(summarise_width, names, width))
        return (None, *summary_columns(summaries, names), None, None, None)
    return (width, *[None] * 7)  # type: ignore[arg-type]


FULL_WIDTH = width_arguments(None)
