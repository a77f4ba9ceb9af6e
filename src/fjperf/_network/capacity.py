"""The most jobs that meet a target for the response time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core import closed_bounds, closed_mva
from fjperf._core.arguments import (
    NON_NEGATIVE,
    POPULATION,
    at_index,
    broadcast_shape,
    checked,
    first_index,
)
from fjperf._core.signature import Argument

# A target computed by `solve` must be met, though the kernels round differently in a batch.
_ROUNDING = 1e-12


def max_population(
    response_time: ArrayLike,
    arguments: Callable[[ArrayLike], tuple[Argument, ...]],
    method: str,
    workers: int,
) -> int | NDArray[np.int64]:
    """Bisect for the population, given the kernels' `arguments` at any population."""
    target = checked("response_time", response_time, NON_NEGATIVE).astype(float) * (1 + _ROUNDING)
    most = POPULATION.high
    throughput = np.asarray(closed_bounds.bounds.run(arguments(most), "aba", workers)[1])
    broadcast_shape({"response_time": target, "the network": throughput})
    # By Little's law, N is at most the highest throughput times the longest cycle allowed.
    fails = np.floor(throughput * (target + np.asarray(arguments(most)[2]))) + 1
    if (unlimited := fails > most).any():
        raise ValueError(
            f"{at_index(first_index(unlimited))}response_time sets no limit below {most:g} jobs:"
            " nothing queues in this network, or the target is too loose"
        )
    meets = np.zeros_like(fails)
    while (fails - meets > 1).any():
        middle = (meets + fails) // 2
        met = closed_mva.mva.run(arguments(middle), method, workers)[1] <= target
        meets, fails = np.where(met, middle, meets), np.where(met, fails, middle)
    return meets.astype(np.int64) if meets.ndim else int(meets)
