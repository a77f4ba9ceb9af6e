"""Where a job waits on its way through the pipeline."""

from typing import SupportsIndex

from numpy.typing import ArrayLike

from fjperf._core.mapreduce_waits import exact_kernel, lin_kernel, screen_kernel
from fjperf._results import Result, Values, result


@result
class Waits(Result):
    """What `waits` returns: mean times per job, all infinite if the pipeline is overloaded.

    Attributes
    ----------
    map_queue : float or ndarray
        Waiting for a mapper.
    blocked : float or ndarray
        Mapped, but holding the mapper for want of a place.
    reduce_buffer : float or ndarray
        In the buffer, waiting for a reducer.
    response_time : float or ndarray
        From arrival to the end of the reduce: the three waits and the two service times.
    """

    map_queue: Values
    blocked: Values
    reduce_buffer: Values
    response_time: Values


def waits(
    *,
    arrival_rate: ArrayLike,
    mappers: ArrayLike,
    map_time: ArrayLike,
    reducers: ArrayLike,
    reduce_time: ArrayLike,
    buffer: ArrayLike = 0,
    reduce_scv: ArrayLike = 1,
    method: str = "exact",
    workers: SupportsIndex = 1,
    undefined: str = "raise",
) -> Waits:
    """The mean waits and the mean response time, for exponential map and reduce times.

    Parameters
    ----------
    arrival_rate : array_like
        Jobs per unit of time.
    mappers, reducers : array_like
        The number of each.
    map_time, reduce_time : array_like
        The mean time of one job on one mapper, and on one reducer.
    buffer : array_like
        Places in which mapped jobs can wait for a reducer.
    reduce_scv : array_like
        Must be 1: no waits are known for other reduce times.
    method : {"exact", "lin"}
        ``"exact"`` solves the Markov chain. Unless blocking is too rare to matter, that takes
        ``(mappers + 50) * (mappers + reducers + buffer + 1)**3`` steps, which may be at most 2e11.
        ``"lin"`` treats the stages as separate queues, with the mappers at their `effective_rate`.
        It has no such limit, but where blocking matters its waits are far too short: near
        capacity, by up to 99%.
    workers : int
        Threads to use; -1 is every core.
    undefined : {"raise", "nan"}
        What to do at a point whose `reduce_scv` is not 1, or whose chain is too large.

    Returns
    -------
    Waits
        `map_queue`, `blocked`, `reduce_buffer` and `response_time`.

    Examples
    --------
    >>> from fjperf import mapreduce
    >>> mapreduce.waits(
    ...     arrival_rate=2.5, mappers=4, map_time=1.0, reducers=4, reduce_time=1.0, buffer=2
    ... )
    Waits
    map_queue    blocked  reduce_buffer  response_time
     0.288589  0.0436861        0.12443         2.4567
    """
    arguments = (mappers, map_time, reducers, reduce_time, buffer, reduce_scv, None, arrival_rate)
    if isinstance(method, str) and method == "exact":
        # A bad point late in a batch is refused now, not after the chains before it.
        screen_kernel.run(arguments, None, workers, undefined)
        return Waits(*exact_kernel.run(arguments, None, workers, undefined))
    return Waits(*lin_kernel.run(arguments, method, workers, undefined))
