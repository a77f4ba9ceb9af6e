"""The checks that the formulas and the simulator share."""

from functools import reduce
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core.arguments import DEVICES, POSITIVE, checked
from fjperf._forks import Unequal

Policy: TypeAlias = Literal["fork-join", "cancel", "split-merge"]
Undefined: TypeAlias = Literal["raise", "nan"]


def unequal_branches(times: Unequal, branches: ArrayLike | None) -> ArrayLike:
    """`branches`, which `times` settles, keeping its shape if it was given."""
    if not any((time.astype(float) >= POSITIVE.low).all() for time in times.times):
        checked("the slowest branch's service_time", reduce(np.maximum, times.times), POSITIVE)
    if branches is None:
        return len(times)
    if (checked("branches", branches, DEVICES) != len(times)).any():
        raise ValueError(f"service_time has {len(times)} branches, but branches is {branches!r}")
    return branches


def missing_branches() -> TypeError:
    """The error for leaving out `branches`."""
    return TypeError("branches is required unless service_time is fjperf.Unequal")
