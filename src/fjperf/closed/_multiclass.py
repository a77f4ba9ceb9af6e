"""Closed networks with several classes of job."""

from numpy.typing import ArrayLike

from fjperf._core.arguments import choice
from fjperf._core.closed_multiclass import kernel
from fjperf.closed._results import MulticlassSolution


def multiclass(
    service_times: ArrayLike,
    population: ArrayLike,
    *,
    think_time: ArrayLike = 0,
    branches: ArrayLike = 1,
    visits: ArrayLike = 1,
    discipline: str = "fcfs",
    method: str = "refined",
    workers: int = 1,
    undefined: str = "raise",
) -> MulticlassSolution:
    """Solve closed networks with several classes of job.

    Parameters
    ----------
    service_times, visits : array_like, shape (..., classes, stations)
        As in `mva`, for each class.
    population, think_time : array_like, shape (..., classes)
        As in `mva`, for each class.
    branches : array_like, shape (..., stations)
        Devices of each station. A job forks to all of them.
    discipline : {"fcfs", "ps"}
        How the plain queues serve: in order of arrival, or by processor sharing. Only under "ps"
        may a queue's non-zero service times differ between classes; otherwise the recursion can be
        20 times off. Fork-join stations always serve in order of arrival.
    method : {"refined", "varki", "linearizer", "schweitzer"}
        The first two are as in `mva`: exact without forks, in time proportional to the product of
        the populations. The others are fixed-point approximations of "varki" for any population;
        "linearizer" is the more accurate. One that does not converge raises ValueError.
    workers : int
        Threads; -1 is every core.
    undefined : {"raise", "nan"}
        What to do at a point with no accurate formula, or where an iteration does not converge.

    Returns
    -------
    MulticlassSolution

    Examples
    --------
    >>> import fjperf as fj
    >>> visits = [[4, 1], [1, 3]]
    >>> fj.closed.multiclass([0.1, 0.2], [5, 3], think_time=[2, 1], visits=visits).throughput
    array([1.42137821, 1.03608776])
    """
    sharing = choice("discipline", discipline, ("fcfs", "ps"))
    model = (service_times, population, think_time, branches, visits, sharing)
    return MulticlassSolution(*kernel.run(model, method, workers, undefined))
