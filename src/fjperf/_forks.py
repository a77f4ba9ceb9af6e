"""Forks that one number does not describe: unequal branches and random widths."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import (
    DEVICES,
    FRACTION,
    NON_NEGATIVE,
    at_index,
    broadcast_shape,
    checked,
    element,
    first_index,
    scalar,
)
from fjperf._core.signature import Columns

Width: TypeAlias = ArrayLike | Mapping[int, ArrayLike] | None


class Unequal:
    """The service times of a fork-join station whose branches differ.

    Parameters
    ----------
    times : sequence
        The mean time of a sub-task on each branch. An entry may be an array, to sweep that branch.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.Unequal([1.0, 0.5, 0.5])
    Unequal([1.0, 0.5, 0.5])
    """

    __slots__ = ("times",)

    def __init__(self, times: Iterable[ArrayLike]) -> None:
        if isinstance(times, np.ndarray) and times.ndim > 1:
            raise ValueError(
                f"times has shape {times.shape}, so either end could be the branches;"
                " pass a list with one array per branch"
            )
        if isinstance(times, str | Mapping) or not np.iterable(times):
            raise TypeError(f"times must be a sequence with one entry per branch, got {times!r}")
        self.times = tuple(
            checked(element("times", [j]), time, NON_NEGATIVE) for j, time in enumerate(times)
        )
        if not self.times:
            raise ValueError("times must have at least one branch, got none")
        broadcast_shape({element("times", [j]): time for j, time in enumerate(self.times)})

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"Unequal({[time if time.ndim else time.item() for time in self.times]!r})"


def branch_columns(unequal: Unequal) -> Columns:
    """The branches' times, as a kernel's argument."""
    return Columns(unequal.times, [f"branch {j}" for j in range(len(unequal))])


class RandomWidth(NamedTuple):
    """The widths that a job may have, and the probability of each, which may be swept."""

    widths: list[int]
    probabilities: list[NDArray[np.float64]]


def random_width(width: Mapping[int, ArrayLike]) -> RandomWidth:
    """Check a mapping from widths to probabilities."""
    widths = [int(scalar("each key of width", key, DEVICES)) for key in width]
    return RandomWidth(widths, probabilities("width", width))


def probabilities(name: str, mapping: Mapping[Any, ArrayLike]) -> list[NDArray[np.float64]]:
    """The values of `mapping`, checked to be probabilities and scaled to sum to exactly 1."""
    named = {f"{name}[{key!r}]": value for key, value in mapping.items()}
    arrays = {label: checked(label, value, FRACTION) for label, value in named.items()}
    total = np.zeros(broadcast_shape(arrays))
    for probability in arrays.values():
        total += probability
    # Probabilities held as float32 are off by up to 6e-8 each.
    if (wrong := abs(total - 1) > 1e-6).any():
        index = first_index(wrong)
        got = total[index].item()
        raise ValueError(f"{at_index(index)}the probabilities in {name} must sum to 1, got {got!r}")
    return [np.asarray(probability / total) for probability in arrays.values()]
