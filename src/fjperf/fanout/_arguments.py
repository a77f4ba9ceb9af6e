"""The checks that the formulas and the simulator share."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import DEVICES, POSITIVE, checked
from fjperf._forks import Unequal

Policy: TypeAlias = Literal["fork-join", "cancel", "split-merge"]
Undefined: TypeAlias = Literal["raise", "nan"]


def unequal_branches(times: Unequal, branches: ArrayLike | None) -> ArrayLike:
    """`branches`, which `times` settles, keeping its shape if it was given."""
    slowest: NDArray[Any] = times.times[0]
    for time in times.times[1:]:
        slowest = np.maximum(slowest, time)
    checked("the slowest branch's service_time", slowest, POSITIVE)
    if branches is None:
        return len(times)
    if (checked("branches", branches, DEVICES) != len(times)).any():
        raise ValueError(f"service_time has {len(times)} branches, but branches is {branches!r}")
    return branches


def missing_branches() -> TypeError:
    """The error for leaving out `branches`."""
    return TypeError("branches is required unless service_time is fjperf.Unequal")
