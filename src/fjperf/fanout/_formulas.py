"""Means, tails and bounds by formula."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core import fanout_mean, fanout_tail
from fjperf._core.arguments import choice
from fjperf._core.fanout_model import POLICIES
from fjperf._core.signature import Columns
from fjperf._forks import Unequal, Width, branch_columns, random_width
from fjperf._results import Interval, Values
from fjperf.fanout._arguments import Policy, Undefined, missing_branches, unequal_branches

if TYPE_CHECKING:
    from fjperf._core.fanout_model import Kernels


def _solve(
    kernels: "Kernels",
    time: Any,
    demand: ArrayLike,
    branches: ArrayLike | None,
    width: Any,
    quorum: ArrayLike | None,
    scv: Any,
    policy: Policy,
    level: ArrayLike | None,
    method: str | None,
    workers: int,
    undefined: Undefined,
) -> Any:
    kernel, probability = kernels[0], None
    code = (
        0 if type(policy) is str and policy == "fork-join" else choice("policy", policy, POLICIES)
    )
    if scv is None:
        raise TypeError("scv must be a real number, got None")
    if type(scv) is int and scv == 1:
        scv = None
    if type(time) is Unequal:
        kernel, branches = kernels[2], unequal_branches(time, branches)
        if isinstance(width, Mapping):
            # No formula covers this, unless every job uses every branch.
            widths, chances = random_width(width)
            odd = max(widths) if max(widths) > len(time) else min(widths)
            width = np.broadcast_to(odd, chances[0].shape)
        time = branch_columns(time)
    elif branches is None:
        raise missing_branches()
    elif width is not None and type(width) is not int and isinstance(width, Mapping):
        width, chances = random_width(width)
        kernel, probability = kernels[1], Columns(chances, [f"width {k}" for k in width])
    arguments = (time, demand, branches, width, quorum, scv, code, level, probability)
    return kernel.run(arguments, method, workers, undefined)


def response_time(
    *,
    arrival_rate: ArrayLike,
    service_time: ArrayLike | Unequal,
    branches: ArrayLike | None = None,
    width: Width = None,
    quorum: ArrayLike | None = None,
    policy: Policy = "fork-join",
    scv: ArrayLike = 1,
    method: Literal["refined", "varki", "nelson-tantawi", "varma-makowski"] = "refined",
    workers: int = 1,
    undefined: Undefined = "raise",
) -> Values:
    """The mean time from a job's arrival to its end.

    Parameters
    ----------
    arrival_rate, service_time, branches, width, quorum, policy, scv, workers, undefined
        As described in `fjperf.fanout`.
    method : {"refined", "varki", "nelson-tantawi", "varma-makowski"}
        ``"refined"`` has constants fitted to simulations. With equal exponential branches and no
        quorum it is observed to be within 0.3%; with a quorum, another `scv` or unequal branches,
        within 5%. It is exact for one sub-task, for two of two branches and for split-merge.
        ``"varki"`` is the midpoint of `bounds`, by Varki, Merchant and Chen. The other two are the
        classical approximations for jobs that use every branch.

    Returns
    -------
    float or ndarray
        The mean; ``inf`` if the system is overloaded.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.fanout.response_time(arrival_rate=0.5, service_time=1.0, branches=2)
    2.875
    >>> fj.fanout.response_time(
    ...     arrival_rate=[2, 7, 12], service_time=1.0, branches=100, width=10
    ... ).round(2)
    array([3.64, 9.63,  inf])
    """
    mean: Values = _solve(
        fanout_mean.mean,
        service_time,
        arrival_rate,
        branches,
        width,
        quorum,
        scv,
        policy,
        None,
        method,
        workers,
        undefined,
    )
    return mean


def quantile(
    *,
    q: ArrayLike,
    arrival_rate: ArrayLike,
    service_time: ArrayLike | Unequal,
    branches: ArrayLike | None = None,
    width: Width = None,
    quorum: ArrayLike | None = None,
    policy: Policy = "fork-join",
    scv: ArrayLike = 1,
    workers: int = 1,
    undefined: Undefined = "raise",
) -> Values:
    """The response time that a fraction `q` of jobs stay within.

    With equal exponential branches the formula has constants fitted to simulations, and p99 is
    observed to be within 2%. For `scv` from 0.5 to 2 it is ForkTail (Nguyen and others), which is
    within about 9% for `q` from 0.99 to 0.9999 and widths up to 100.

    Parameters
    ----------
    q : array_like
        At least 0.1 and below 1; 0.99 asks for p99.
    arrival_rate, service_time, branches, width, quorum, policy, scv, workers, undefined
        As described in `fjperf.fanout`.

    Returns
    -------
    float or ndarray
        The quantile; ``inf`` if the system is overloaded.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.fanout.quantile(
    ...     q=[0.5, 0.99], arrival_rate=7.0, service_time=1.0, branches=100, width=10
    ... ).round(1)
    array([ 8.9, 23. ])
    """
    time: Values = _solve(
        fanout_tail.quantile,
        service_time,
        arrival_rate,
        branches,
        width,
        quorum,
        scv,
        policy,
        q,
        None,
        workers,
        undefined,
    )
    return time


def miss_probability(
    *,
    deadline: ArrayLike,
    arrival_rate: ArrayLike,
    service_time: ArrayLike | Unequal,
    branches: ArrayLike | None = None,
    width: Width = None,
    quorum: ArrayLike | None = None,
    policy: Policy = "fork-join",
    scv: ArrayLike = 1,
    workers: int = 1,
    undefined: Undefined = "raise",
) -> Values:
    """The fraction of jobs that take longer than `deadline`: the inverse of `quantile`.

    It is as accurate as a deadline that is off by the error of `quantile`. Above 0.9 it is an
    extrapolation, observed to be up to 0.05 too high.

    Parameters
    ----------
    deadline : array_like
        The longest acceptable response time.
    arrival_rate, service_time, branches, width, quorum, policy, scv, workers, undefined
        As described in `fjperf.fanout`.

    Returns
    -------
    float or ndarray
        The probability; 1 if the system is overloaded.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.fanout.miss_probability(
    ...     deadline=[15, 30], arrival_rate=7.0, service_time=1.0, branches=100, width=10
    ... ).round(4)
    array([0.1045, 0.0012])
    """
    probability: Values = _solve(
        fanout_tail.miss,
        service_time,
        arrival_rate,
        branches,
        width,
        quorum,
        scv,
        policy,
        deadline,
        None,
        workers,
        undefined,
    )
    return probability


def bounds(
    *,
    q: ArrayLike | None = None,
    arrival_rate: ArrayLike,
    service_time: ArrayLike | Unequal,
    branches: ArrayLike | None = None,
    width: Width = None,
    quorum: ArrayLike | None = None,
    policy: Policy = "fork-join",
    scv: ArrayLike = 1,
    workers: int = 1,
    undefined: Undefined = "raise",
) -> Interval:
    """Proven bounds on the mean response time, or on its `q`-quantile.

    With equal exponential branches, those on the mean are the optimistic and pessimistic bounds of
    Varki, Merchant and Chen. They hold for Poisson arrivals and branches chosen at random. A
    quorum, another `policy` or another `scv` has bounds on the mean only.

    Parameters
    ----------
    q : array_like, optional
        Between 0 and 1.
    arrival_rate, service_time, branches, width, quorum, policy, scv, workers, undefined
        As described in `fjperf.fanout`.

    Returns
    -------
    Interval
        Both ends are ``inf`` if the system is overloaded. With ``policy="cancel"`` the upper one
        can also be ``inf`` for a stable system.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.fanout.bounds(arrival_rate=0.5, service_time=1.0, branches=2)
    Interval
      lower  upper
    2.66667      3
    """
    kernels = fanout_mean.bounds if q is None else fanout_tail.bounds
    return Interval(
        *_solve(
            kernels,
            service_time,
            arrival_rate,
            branches,
            width,
            quorum,
            scv,
            policy,
            q,
            None,
            workers,
            undefined,
        )
    )


def max_arrival_rate(
    *,
    target: ArrayLike,
    q: ArrayLike | None = None,
    service_time: ArrayLike | Unequal,
    branches: ArrayLike | None = None,
    width: Width = None,
    quorum: ArrayLike | None = None,
    policy: Policy = "fork-join",
    scv: ArrayLike = 1,
    workers: int = 1,
    undefined: Undefined = "raise",
) -> Values:
    """The highest arrival rate at which `response_time`, or `quantile`, is within `target`.

    Parameters
    ----------
    target : array_like
        The longest acceptable time. One that even an idle system misses has no answer.
    q : array_like, optional
        Makes the target one on the `q`-quantile instead of the mean.
    service_time, branches, width, quorum, policy, scv, workers, undefined
        As described in `fjperf.fanout`.

    Returns
    -------
    float or ndarray
        Jobs per unit of time.

    Examples
    --------
    >>> import fjperf as fj
    >>> rate = fj.fanout.max_arrival_rate(
    ...     target=20.0, q=0.99, service_time=1.0, branches=100, width=10
    ... )
    >>> round(rate, 2)
    6.55
    """
    kernels = fanout_mean.rate if q is None else fanout_tail.rate
    rate: Values = _solve(
        kernels,
        service_time,
        target,
        branches,
        width,
        quorum,
        scv,
        policy,
        q,
        None,
        workers,
        undefined,
    )
    return rate
