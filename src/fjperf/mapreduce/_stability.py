"""How many jobs a pipeline can carry, and whether it carries a given stream."""

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import NON_NEGATIVE, broadcast_shape, checked, choice
from fjperf._core.machine import require_memory
from fjperf._core.mapreduce_rates import capacity_kernel
from fjperf._results import Values
from fjperf.mapreduce._effective_rate import effective_rate
from fjperf.mapreduce._first_finish import wait_factor
from fjperf.mapreduce._roots import Blocking


def capacity(
    *,
    mappers: ArrayLike,
    map_time: ArrayLike,
    reducers: ArrayLike,
    reduce_time: ArrayLike,
    buffer: ArrayLike = 0,
    reduce_scv: ArrayLike = 1,
    method: str = "exact",
    workers: SupportsIndex = 1,
    undefined: str = "raise",
) -> Values:
    """The throughput with an endless backlog: every lower arrival rate is stable.

    Parameters
    ----------
    mappers, reducers : array_like
        The number of each.
    map_time, reduce_time : array_like
        The mean time of one job on one mapper, and on one reducer.
    buffer : array_like
        Places in which mapped jobs can wait for a reducer.
    reduce_scv : array_like
        The squared coefficient of variation of the reduce times. ``"exact"`` needs 1
        (exponential times); ``"lin"`` takes them as gamma.
    method : {"exact", "lin"}
        The system's own capacity, or the limit of the stability test of Lin et al. The latter
        calls some overloaded systems stable: with exponential times it is up to 23.5% too high.
    workers : int
        Threads to use; -1 is every core.
    undefined : {"raise", "nan"}
        What to do at a point with no exact answer.

    Returns
    -------
    float or ndarray
        Jobs per unit of time.

    Examples
    --------
    >>> from fjperf import mapreduce
    >>> pipeline = dict(mappers=10, map_time=1.0, reducers=10, reduce_time=1.0)
    >>> mapreduce.capacity(**pipeline, buffer=[0, 10, 100]).round(3)
    array([8.798, 9.454, 9.908])
    >>> round(mapreduce.capacity(**pipeline, method="lin"), 3)
    9.799
    """
    is_lin = isinstance(method, str) and method == "lin"
    factor = wait_factor(reducers, reduce_scv) if is_lin else None
    arguments = (mappers, map_time, reducers, reduce_time, buffer, reduce_scv, factor)
    highest: Values = capacity_kernel.run(arguments, method, workers, undefined)
    return highest


def is_stable(
    *,
    arrival_rate: ArrayLike,
    mappers: ArrayLike,
    map_time: ArrayLike,
    reducers: ArrayLike,
    reduce_time: ArrayLike,
    buffer: ArrayLike = 0,
    reduce_scv: ArrayLike = 1,
    method: str = "exact",
    blocking: Blocking | None = None,
    workers: SupportsIndex = 1,
    undefined: str = "raise",
) -> bool | float | NDArray[Any]:
    """Whether the backlog stays finite: whether `arrival_rate` is below the `capacity`.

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
        The squared coefficient of variation of the reduce times. ``"exact"`` needs 1
        (exponential times); ``"lin"`` takes them as gamma.
    method : {"exact", "lin"}
        The truth, or the test of Lin et al. (their Theorem 1): the arrival rate must be below both
        the mappers' total effective rate and the reducers' total rate. That test passes some
        overloaded systems.
    blocking : callable, optional
        Your own blocking probability, as in `effective_rate`; for ``"lin"`` only. The test is made
        with the smallest root (the paper's Theorem 2), so False means "not shown to be stable".
    workers : int
        Threads to use; -1 is every core.
    undefined : {"raise", "nan"}
        What to do at a point with no exact answer. With ``"nan"`` the verdicts are floats: 1, 0
        or NaN.

    Returns
    -------
    bool or ndarray

    Examples
    --------
    >>> from fjperf import mapreduce
    >>> pipeline = dict(mappers=10, map_time=1.0, reducers=10, reduce_time=1.0)
    >>> mapreduce.is_stable(arrival_rate=[8.5, 9.5], **pipeline)
    array([ True, False])
    >>> mapreduce.is_stable(arrival_rate=9.5, **pipeline, method="lin")
    True
    """
    if blocking is None:
        highest = capacity(
            mappers=mappers,
            map_time=map_time,
            reducers=reducers,
            reduce_time=reduce_time,
            buffer=buffer,
            reduce_scv=reduce_scv,
            method=method,
            workers=workers,
            undefined=undefined,
        )
    else:
        choice("undefined", undefined, ("raise", "nan"))
        if choice("method", method, capacity_kernel.methods) == 0:
            raise ValueError(
                "no exact verdict is known for your own blocking function;"
                " pass method='lin' for the test of Lin et al."
            )
        roots = effective_rate(
            arrival_rate=arrival_rate,
            mappers=mappers,
            map_time=map_time,
            reducers=reducers,
            reduce_time=reduce_time,
            buffer=buffer,
            reduce_scv=reduce_scv,
            blocking=blocking,
            workers=workers,
        )
        highest = np.minimum(
            np.asarray(mappers, float) * roots.rate,
            np.asarray(reducers, float) / np.asarray(reduce_time, float),
        )
    return _is_below(arrival_rate, highest, undefined == "nan")


def _is_below(rate: ArrayLike, highest: Values, as_floats: bool) -> bool | float | NDArray[Any]:
    # The capacity keeps its own shape until here, so a sweep of arrival rates solves it once.
    if type(highest) is float and not as_floats:
        plain = type(rate) is float or type(rate) is int
        if plain and 0 <= rate <= NON_NEGATIVE.high:  # type: ignore[operator]
            return rate < highest  # type: ignore[operator]
    rates, limits = checked("arrival_rate", rate, NON_NEGATIVE), np.asarray(highest)
    shape = broadcast_shape({"arrival_rate": rates, "the other arguments": limits})
    size = np.prod(shape, dtype=float) * (9 if as_floats else 1)
    require_memory(size, f"the result for shape {shape}", "solve it in parts")
    verdict = np.less(rates, limits, signature="dd->?")
    if as_floats:
        verdict = np.where(np.isnan(limits), np.nan, verdict)
    return verdict if shape else verdict.item()  # type: ignore[no-any-return]
