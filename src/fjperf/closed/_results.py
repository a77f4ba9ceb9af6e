"""What the closed-network functions return."""

from fjperf._results import Array, Interval, Result, Values, per, result


@result
class Solution(Result):
    """The mean values of a closed network. The last three fields have the stations last.

    Attributes
    ----------
    throughput
        Cycles per unit time.
    response_time
        Time per cycle at the stations, without the think time.
    residence_time
        Time per cycle at each station, over all visits.
    queue_length
        Jobs at each station, those that wait at a join included.
    utilization
        The fraction of time that one device or server is busy: the slowest, if they differ.
    """

    throughput: Values
    response_time: Values
    residence_time: Array = per("station")
    queue_length: Array = per("station")
    utilization: Array = per("station")


@result
class MulticlassSolution(Result):
    """The fields of `Solution` for each class, on an axis before that of the stations."""

    throughput: Array = per("class")
    response_time: Array = per("class")
    residence_time: Array = per("class", "station")
    queue_length: Array = per("class", "station")
    utilization: Array = per("class", "station")


@result
class Gradient(Result):
    """The `throughput`, and its derivatives in each service time and in the think time."""

    throughput: Values
    d_service_times: Array = per("station")
    d_think_time: Values = per()


@result
class Bounds(Result):
    """An `Interval` each for `throughput`, `response_time` and, per station, `queue_length`."""

    throughput: Interval
    response_time: Interval
    queue_length: Interval = per("station")
