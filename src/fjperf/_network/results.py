"""Results whose stations have names."""

from collections.abc import Sequence

import numpy as np

from fjperf._results import Array, Estimate, Interval, Result, Values, names_of, per, result
from fjperf.closed._results import Bounds, Solution


def at_station(values: Values, station: int) -> Values:
    """One station's part of a field: a float for one model, a view for many."""
    part: Array = np.asarray(values)[..., station]
    return part if part.ndim else float(part)


@result
class StationSolution(Result):
    """One station's `residence_time`, `queue_length` and `utilization`, as in `closed.Solution`."""

    residence_time: Values
    queue_length: Values
    utilization: Values


@result
class NetworkSolution(Solution):
    """A `closed.Solution` whose stations can be looked up by name. A delay's utilization is 0."""

    station_names: Sequence[str] = names_of("station")

    @property
    def stations(self) -> dict[str, StationSolution]:
        """Each station's own figures."""
        fields = self.residence_time, self.queue_length, self.utilization
        return {
            name: StationSolution(*(at_station(values, i) for values in fields))
            for i, name in enumerate(self.station_names)
        }


@result
class StationBounds(Result):
    """An `Interval` on one station's `queue_length`."""

    queue_length: Interval


@result
class NetworkBounds(Bounds):
    """`closed.Bounds` whose stations can be looked up by name."""

    station_names: Sequence[str] = names_of("station")

    @property
    def stations(self) -> dict[str, StationBounds]:
        """Each station's own bounds."""
        ends = self.queue_length.lower, self.queue_length.upper
        return {
            name: StationBounds(Interval(*(at_station(values, i) for values in ends)))
            for i, name in enumerate(self.station_names)
        }


@result
class StationSimulation(Result):
    """An `Estimate` each of one station's `residence_time`, `queue_length` and `utilization`."""

    residence_time: Estimate
    queue_length: Estimate
    utilization: Estimate


@result
class NetworkSimulation(Result):
    """The fields of `closed.Solution`, each as an `Estimate`: a value and its 95% interval."""

    throughput: Estimate
    response_time: Estimate
    residence_time: Estimate = per("station")
    queue_length: Estimate = per("station")
    utilization: Estimate = per("station")
    station_names: Sequence[str] = names_of("station")

    @property
    def stations(self) -> dict[str, StationSimulation]:
        """Each station's own figures."""

        def part(whole: Estimate, i: int) -> Estimate:
            return Estimate(*(at_station(v, i) for v in (whole.lower, whole.upper, whole.value)))

        fields = self.residence_time, self.queue_length, self.utilization
        return {
            name: StationSimulation(*(part(whole, i) for whole in fields))
            for i, name in enumerate(self.station_names)
        }
