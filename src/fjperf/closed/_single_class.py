"""Closed networks with one class of job."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from fjperf._core import closed_bounds, closed_mva
from fjperf._core.arguments import choice
from fjperf._forks import Width
from fjperf._results import Interval, Values
from fjperf.closed._results import Bounds, Gradient, Solution
from fjperf.closed._widths import FULL_WIDTH, width_arguments


def mva(
    service_times: ArrayLike,
    population: ArrayLike,
    *,
    think_time: ArrayLike = 0,
    branches: ArrayLike = 1,
    width: Width | Sequence[Width] = None,
    servers: ArrayLike = 1,
    visits: ArrayLike = 1,
    method: str = "refined",
    workers: int = 1,
    undefined: str = "raise",
) -> Solution:
    """Solve closed networks by mean value analysis.

    Parameters
    ----------
    service_times : array_like, shape (..., stations)
        Mean time of one sub-task on one device, per visit.
    population : array_like
        Jobs in the network. An axis along which only this varies costs one pass.
    think_time : array_like
        Mean time per cycle away from the stations.
    branches : array_like, shape (..., stations)
        Devices of each station, each with its own queue; 1 is a plain queue.
    width : array_like, mapping or list, optional
        Sub-tasks per job, on devices picked at random; by default, every branch. A mapping
        ``{width: probability}`` makes it random. A list may give each station a number, a mapping
        or None.
    servers : array_like, shape (..., stations)
        Servers that share the queue of a station without branches.
    visits : array_like, shape (..., stations)
        Mean visits per cycle.
    method : {"refined", "varki"}
        Without forks both are exact, and take constant time at large populations. With forks,
        "varki" is Varki's recursion (SIGMETRICS 1999), also in constant time; for full forks it has
        always been seen to understate the throughput. "refined" corrects it with four fitted
        constants, and takes time in proportion to the population.
    workers : int
        Threads; -1 is every core. The result does not depend on it.
    undefined : {"raise", "nan"}
        What to do at a point where `width` exceeds `branches`.

    Returns
    -------
    Solution

    Examples
    --------
    A CPU and an array of 8 disks, with 100 users who think for a second:

    >>> import fjperf as fj
    >>> solution = fj.closed.mva([0.005, 0.01], 100, think_time=1, branches=[1, 8])
    >>> round(solution.throughput, 1), solution.utilization.round(2)
    (87.0, array([0.44, 0.87]))
    """
    forks = FULL_WIDTH if width is None else width_arguments(width)
    model = (service_times, population, think_time, branches, servers, visits)
    return Solution(*closed_mva.mva.run(model + forks, method, workers, undefined))


def throughput(
    service_times: ArrayLike,
    population: ArrayLike,
    *,
    think_time: ArrayLike = 0,
    branches: ArrayLike = 1,
    width: Width | Sequence[Width] = None,
    servers: ArrayLike = 1,
    visits: ArrayLike = 1,
    method: str = "refined",
    workers: int = 1,
    undefined: str = "raise",
) -> Values:
    """The throughput of `mva` alone, with no memory spent on the stations.

    The arguments are those of `mva`, with one more `method`: "geometric" is the fork-join
    approximation that follows from the geometric bounds of Casale, Muntz and Serazzi (IEEE
    Transactions on Computers, 2008), taken here as the harmonic mean of the two best bounds on
    Varki's recursion. Its cost does not depend on the population. It is not a bound.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.closed.throughput([1.0, 0.5], [1, 2, 3])
    array([0.66666667, 0.85714286, 0.93333333])
    """
    forks = FULL_WIDTH if width is None else width_arguments(width)
    model = (service_times, population, think_time, branches, servers, visits)
    kernel = closed_mva.throughput
    if type(method) is not str or method not in kernel.methods:
        is_geometric = choice("method", method, (*kernel.methods, "geometric")) == 2
        kernel = closed_bounds.geometric if is_geometric else kernel
    values: Values = kernel.run(model + forks, method, workers, undefined)
    return values


def gradient(
    service_times: ArrayLike,
    population: ArrayLike,
    *,
    think_time: ArrayLike = 0,
    branches: ArrayLike = 1,
    width: Width | Sequence[Width] = None,
    servers: ArrayLike = 1,
    visits: ArrayLike = 1,
    method: str = "refined",
    workers: int = 1,
    undefined: str = "raise",
) -> Gradient:
    """The throughput of `mva`, with its derivatives in the service times and the think time.

    The arguments are those of `mva`. The derivatives are analytic. Their error is absolute, about
    1e-12 of the squared throughput, so a very small one has few correct digits.

    Returns
    -------
    Gradient

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.closed.gradient([1.0, 0.5], 10, think_time=3).d_service_times.round(3)
    array([-0.933, -0.063])
    """
    forks = FULL_WIDTH if width is None else width_arguments(width)
    model = (service_times, population, think_time, branches, servers, visits)
    return Gradient(*closed_mva.gradient.run(model + forks, method, workers, undefined))


def bounds(
    service_times: ArrayLike,
    population: ArrayLike,
    *,
    think_time: ArrayLike = 0,
    branches: ArrayLike = 1,
    width: Width | Sequence[Width] = None,
    servers: ArrayLike = 1,
    visits: ArrayLike = 1,
    method: str = "best",
    workers: int = 1,
    undefined: str = "raise",
) -> Bounds:
    """Bounds on the real network, in time that does not depend on the population.

    The arguments are those of `mva`, except `method`: "gsb" and "gb" are the geometric square-root
    and geometric bounds of Casale, Muntz and Serazzi (IEEE Transactions on Computers, 2008), "pb"
    the proportional, "bjb" the balanced-job and "aba" the asymptotic bounds. "best" is the
    intersection of all five.

    Returns
    -------
    Bounds

    Notes
    -----
    Without forks the bounds are proven. With full forks the upper bound on throughput is proven.
    Its lower bound, and both ends with partial forks, are observed: no exact chain or simulation
    has missed them. Each end is rounded outwards by about 1e-14.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.closed.bounds([0.1, 0.1, 0.09, 0.08], 20).throughput
    Interval
      lower    upper
    9.09467  9.24315
    """
    forks = FULL_WIDTH if width is None else width_arguments(width)
    model = (service_times, population, think_time, branches, servers, visits)
    x0, x1, r0, r1, q0, q1 = closed_bounds.bounds.run(model + forks, method, workers, undefined)
    return Bounds(Interval(x0, x1), Interval(r0, r1), Interval(q0, q1))
