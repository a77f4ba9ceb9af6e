"""The mappers' rate once blocking is counted: the fixed point of Lin et al."""

from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core.arguments import broadcast_shape, checked, choice
from fjperf._core.machine import thread_count
from fjperf._core.mapreduce_rates import rate_kernel
from fjperf._results import Result, Values, result
from fjperf.mapreduce._first_finish import wait_factor
from fjperf.mapreduce._roots import Blocking, extreme_roots


@result
class EffectiveRate(Result):
    """What `effective_rate` returns.

    Attributes
    ----------
    rate : float or ndarray
        The smallest root: jobs per unit of time on one mapper, blocked time included.
    largest_rate : float or ndarray
        The largest root. It can differ from `rate` only with your own `blocking`.
    blocking_probability : float or ndarray
        The chance that a mapped job is blocked, at `rate`.
    """

    rate: Values
    largest_rate: Values
    blocking_probability: Values


def effective_rate(
    *,
    arrival_rate: ArrayLike,
    mappers: ArrayLike,
    map_time: ArrayLike,
    reducers: ArrayLike,
    reduce_time: ArrayLike,
    buffer: ArrayLike = 0,
    reduce_scv: ArrayLike = 1,
    blocking: Blocking | None = None,
    method: str = "newton",
    workers: SupportsIndex = 1,
) -> EffectiveRate:
    """The rate of one mapper, slowed by blocking, in the model of Lin et al.

    The rate μ solves ``1/μ = map_time + m * P(μ)``, where P is the chance that a mapped job is
    blocked and m the mean time until the first of the busy reducers finishes. This is an
    approximation, and it overstates what the mappers can carry: use `capacity` for that.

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
        The squared coefficient of variation of the reduce times, which are taken as gamma.
    blocking : callable, optional
        Your own P: it maps an array of rates to probabilities, element by element. The array has
        one axis of trial rates, followed by the broadcast shape of the other arguments. By default
        P is the chance that an M/M/`reducers` queue with `buffer` waiting places is full, when
        it is offered ``min(arrival_rate, mappers * μ)``; the root is then unique.
    method : {"newton", "bisect"}
        Safeguarded Newton steps, or bisection. Both give the root to about 13 digits.
    workers : int
        Threads to use; -1 is every core.

    Returns
    -------
    EffectiveRate
        `rate`, `largest_rate` and `blocking_probability`.

    Notes
    -----
    A continuous `blocking` has at least one root (the paper's Lemma 1) and may have several.
    They are sought on one thread, whatever the `method`, by a scan of 1,025 rates that refines each
    change of sign and each dip towards zero. That certifies nothing: a feature narrower than the
    scan's step can be missed. A jump across the fixed point counts as a root.

    Examples
    --------
    >>> from fjperf import mapreduce
    >>> pipeline = dict(arrival_rate=0.5, mappers=1, map_time=1.0, reducers=1, reduce_time=1.0)
    >>> mapreduce.effective_rate(**pipeline)
    EffectiveRate
    rate  largest_rate  blocking_probability
    0.75          0.75              0.333333

    Blocking that grows as the mappers slow down can give several roots:

    >>> def blocking(rate):
    ...     x = 1 / rate - 1
    ...     return 3 * x**2 - 2 * x**3
    >>> roots = mapreduce.effective_rate(**pipeline, blocking=blocking)
    >>> round(roots.rate, 9), round(roots.largest_rate, 9)
    (0.5, 1.0)
    """
    factor = wait_factor(reducers, reduce_scv)
    arguments = (mappers, map_time, reducers, reduce_time, buffer, reduce_scv, factor, arrival_rate)
    if blocking is None:
        return EffectiveRate(*rate_kernel.run(arguments, method, workers))
    if not callable(blocking):
        raise TypeError(f"blocking must be a function of the rate, got {blocking!r}")
    choice("method", method, rate_kernel.methods)
    thread_count(workers)
    arrays = {
        spec.name: checked(spec.name, value, spec.valid).astype(float, copy=False)  # type: ignore[arg-type]
        for spec, value in zip(rate_kernel.inputs, arguments, strict=True)
        if not spec.optional
    }
    shape, count = broadcast_shape(arrays), arrays["reducers"]
    if factor is None:
        factor = (count + arrays["reduce_scv"]) / (count + 1)
    wait = arrays["reduce_time"] * factor / count
    roots = extreme_roots(blocking, np.broadcast_to(arrays["map_time"], shape), wait)
    return EffectiveRate(*(values if shape else float(values) for values in roots))
