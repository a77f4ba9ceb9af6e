"""The fewest mappers and reducers that carry a stream of jobs."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fjperf._core.arguments import NON_NEGATIVE, POPULATION, POSITIVE, choice, scalar
from fjperf._core.mapreduce_inputs import SCV
from fjperf._core.mapreduce_rates import capacity_kernel
from fjperf._results import Array, Result, per, result
from fjperf.mapreduce._first_finish import wait_factor

_MOST_BUSY = 1e7


@result
class Sizing(Result):
    """What `sizing` returns: one entry per option, from the fewest reducers to the fewest mappers.

    Attributes
    ----------
    mappers, reducers : ndarray of int
        Stable pairs that are not stable with one fewer of either.
    """

    mappers: NDArray[np.int64] = per("option")
    reducers: NDArray[np.int64] = per("option")


def sizing(
    *,
    arrival_rate: float,
    map_time: float,
    reduce_time: float,
    buffer: int = 0,
    reduce_scv: float = 1,
    method: str = "exact",
) -> Sizing:
    """The smallest stable pipelines: the Pareto front of mappers against reducers.

    Whatever a mapper and a reducer cost, the cheapest stable pipeline is one of these. They are
    only just stable, so their waits are long: size for a higher rate to leave headroom. Fronts
    differ in length, so the arguments are single numbers.

    Parameters
    ----------
    arrival_rate : float
        Jobs per unit of time. It may keep at most 1e7 mappers or reducers busy.
    map_time, reduce_time : float
        The mean time of one job on one mapper, and on one reducer.
    buffer : int
        Places in which mapped jobs can wait for a reducer.
    reduce_scv : float
        The squared coefficient of variation of the reduce times. ``"exact"`` needs 1
        (exponential times); ``"lin"`` takes them as gamma.
    method : {"exact", "lin"}
        The test of stability, as in `is_stable`. Pipelines sized by ``"lin"`` can be overloaded.

    Returns
    -------
    Sizing
        The arrays `mappers` and `reducers`.

    Examples
    --------
    >>> from fjperf import mapreduce
    >>> mapreduce.sizing(arrival_rate=9.5, map_time=1.0, reduce_time=1.0)
    Sizing
    option  mappers  reducers
    0            13        10
    1            11        11
    2            10        13
    """
    rate = scalar("arrival_rate", arrival_rate, NON_NEGATIVE)
    map_time = scalar("map_time", map_time, POSITIVE)
    reduce_time = scalar("reduce_time", reduce_time, POSITIVE)
    places, scv = scalar("buffer", buffer, POPULATION), scalar("reduce_scv", reduce_scv, SCV)
    is_exact = choice("method", method, capacity_kernel.methods) == 0
    if (busy := rate * max(map_time, reduce_time)) > _MOST_BUSY:
        raise ValueError(
            f"arrival_rate={rate!r} keeps {busy:.3g} mappers or reducers busy, over the limit of"
            f" {_MOST_BUSY:g} for sizing; try chosen sizes with is_stable"
        )

    @lru_cache(maxsize=1)
    def factor(reducers: int) -> Array | None:
        return None if is_exact else wait_factor(reducers, scv)

    def stable(mappers: int, reducers: int) -> bool:
        arguments = (mappers, map_time, reducers, reduce_time, places, scv, factor(reducers))
        return bool(rate < capacity_kernel.run(arguments, method))

    # Without the margin, a load of 43 that rounds to 42.99... would seem to fit on 43 devices.
    fewest_mappers, fewest_reducers = (
        math.floor(rate * time * (1 + 1e-12)) + 1 for time in (map_time, reduce_time)
    )
    mappers, reducers = np.array(_front(stable, fewest_mappers, fewest_reducers), np.int64).T
    return Sizing(mappers.copy(), reducers.copy())


def _front(
    stable: Callable[[int, int], bool], fewest_mappers: int, reducers: int
) -> list[tuple[int, int]]:
    """Walk down the staircase, from corner to corner."""
    mappers = fewest_mappers + _first(lambda more: stable(fewest_mappers + more, reducers))
    front = [(mappers, reducers)]
    while mappers > fewest_mappers:
        front.append(_next_corner(stable, fewest_mappers, mappers - 1, reducers + 1))
        mappers, reducers = front[-1]
    return front


def _next_corner(
    stable: Callable[[int, int], bool], fewest_mappers: int, mappers: int, reducers: int
) -> tuple[int, int]:
    reducers += _first(lambda more: stable(mappers, reducers + more))
    spare = _first(lambda n: mappers - n <= fewest_mappers or not stable(mappers - n - 1, reducers))
    return mappers - spare, reducers


def _first(holds: Callable[[int], bool]) -> int:
    """The least n >= 0 from which a condition holds, by doubling and bisection."""
    low = high = 0
    while not holds(high):
        low, high = high + 1, 2 * high + 1
    return bisect_left(range(high), True, low, key=holds)
