"""The most jobs that meet a target for the response time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core import closed_bounds, closed_mva
from fjperf._core.arguments import (
    NON_NEGATIVE,
    POPULATION,
    at_index,
    broadcast_shape,
    checked,
    choice,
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
    undefined: str,
) -> Any:
    """Bisect for the population, given the kernels' `arguments` at any population."""
    target = checked("response_time", response_time, NON_NEGATIVE).astype(float) * (1 + _ROUNDING)
    choice("method", method, closed_mva.mva.methods)
    most = POPULATION.high
    throughput = np.asarray(closed_bounds.bounds.run(arguments(most), "aba", workers, undefined)[1])
    broadcast_shape({"response_time": target, "the network": throughput})
    # By Little's law, N is at most the highest throughput times the longest cycle allowed.
    fails = np.floor(throughput * (target + np.asarray(arguments(most)[2]))) + 1
    if (unlimited := fails > most).any():
        raise ValueError(
            f"{at_index(first_index(unlimited))}response_time sets no limit below {most:g} jobs:"
            " nothing queues in this network, or the target is too loose"
        )
    meets, fails = np.zeros_like(fails), np.nan_to_num(fails, nan=1)
    while (fails - meets > 1).any():
        middle = (meets + fails) // 2
        try:
            met = closed_mva.mva.run(arguments(middle), method, workers, undefined)[1] <= target
        except ValueError as error:
            raise ValueError(f"in the search for the most jobs: {error}") from None
        meets, fails = np.where(met, middle, meets), np.where(met, fails, middle)
    counts = (
        np.where(np.isnan(throughput), np.nan, meets)
        if undefined == "nan"
        else meets.astype(np.int64)
    )
    return counts if counts.ndim else counts.item()
