"""The named model of a closed network."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core import closed_bounds, closed_mva, closed_stations
from fjperf._core.arguments import NON_NEGATIVE, checked, scalar
from fjperf._core.machine import require_memory, thread_count
from fjperf._core.signature import Argument, batch_size
from fjperf._network import capacity
from fjperf._network.arguments import station_arguments
from fjperf._network.model import Points
from fjperf._network.results import NetworkBounds, NetworkSimulation, NetworkSolution
from fjperf._network.routing import THINK, Routing, routing_matrix, visits_per_cycle
from fjperf._network.stations import Station
from fjperf._results import Interval


class Network:
    """A closed network: jobs think, visit named stations, and think again.

    Any number in it may be an array. Arrays broadcast against each other and against the
    population, and every point is a model of its own.

    Parameters
    ----------
    stations : mapping
        A `Queue`, `ForkJoin` or `Delay` for each name.
    think_time : array_like
        Mean time between cycles. It does not count in the response time.
    routing : mapping, optional
        ``{name: {name: probability}}``, with ``"think"`` as the start and end of a cycle. It
        replaces the stations' `visits`. Without it, `exact` and `simulate` take the stations in
        order: one with v visits is repeated with probability 1 - 1/v, or skipped with 1 - v.

    Examples
    --------
    >>> import fjperf as fj
    >>> stations = {"cpu": fj.Queue(0.005), "array": fj.ForkJoin(0.01, branches=8)}
    >>> network = fj.Network(stations, think_time=1.0)
    >>> network.solve(population=[50, 100]).stations["array"].utilization.round(2)
    array([0.48, 0.87])
    """

    def __init__(
        self,
        stations: Mapping[str, Station],
        *,
        think_time: ArrayLike = 0,
        routing: Routing | None = None,
    ) -> None:
        _check_stations(stations, routed=routing is not None)
        self._stations, self._names = dict(stations), tuple(stations)
        self._think_time = checked("think_time", think_time, NON_NEGATIVE)
        self._routing = None if routing is None else routing_matrix(routing, self._names)
        if self._routing is None:
            visits = [station.visits for station in stations.values()]
        else:
            visits = list(np.moveaxis(visits_per_cycle(self._routing, self._names), -1, 0))
        self._visits = visits
        self._times, self._others = station_arguments(stations, visits)

    def __repr__(self) -> str:
        think_time = self._think_time if self._think_time.ndim else self._think_time.item()
        routing = "" if self._routing is None else ", routing=..."
        return f"Network({self._stations!r}, think_time={think_time!r}{routing})"

    def _arguments(self, population: ArrayLike) -> tuple[Argument, ...]:
        return (self._times, population, self._think_time, *self._others)

    def solve(
        self,
        population: ArrayLike,
        *,
        method: str = "refined",
        workers: int = 1,
        undefined: str = "raise",
    ) -> NetworkSolution:
        """Solve by mean value analysis. The arguments are those of `closed.mva`."""
        values = closed_mva.mva.run(self._arguments(population), method, workers, undefined)
        return NetworkSolution(*values, self._names)  # type: ignore[call-arg]

    def bounds(
        self,
        population: ArrayLike,
        *,
        method: str = "best",
        workers: int = 1,
        undefined: str = "raise",
    ) -> NetworkBounds:
        """Bound the real network. `closed.bounds` has the arguments, and says what is proven."""
        arguments = self._arguments(population)
        x0, x1, r0, r1, q0, q1 = closed_bounds.bounds.run(arguments, method, workers, undefined)
        return NetworkBounds(Interval(x0, x1), Interval(r0, r1), Interval(q0, q1), self._names)

    def exact(
        self, population: ArrayLike, *, workers: int = 1, undefined: str = "raise"
    ) -> NetworkSolution:
        """Solve the network's Markov chain, of up to a million states, with no approximation.

        Every time is exponential. The arguments and the result are those of `solve`; each point of
        an array is a chain of its own, and `workers` solves several at once.

        Raises
        ------
        ValueError
            If the chain is too large; use `simulate`. With N jobs it has C(N + S - 1, N) states,
            where S counts each branch of a full fork, each other station and the think stage.
            Unequal branches and partial forks have far more.
        ArithmeticError
            If the solution cannot be made accurate to about nine digits.

        Examples
        --------
        >>> import fjperf as fj
        >>> network = fj.Network({"array": fj.ForkJoin(1.0, branches=8)}, think_time=4.0)
        >>> round(network.exact(6).throughput, 4), round(network.solve(6).throughput, 2)
        (0.6597, 0.66)
        """
        from fjperf._network.exact import solve_exactly  # it needs SciPy

        self._require_memory(population, 32 * len(self._stations) + 50)
        return solve_exactly(self._points(population, undefined), thread_count(workers))

    def simulate(
        self,
        population: ArrayLike,
        *,
        cycles: int,
        rng: Any = None,
        workers: int = 1,
        undefined: str = "raise",
        progress: bool = False,
    ) -> NetworkSimulation:
        """Measure the fields of `solve` by simulation, each with its 95% interval.

        Every time is exponential. Arrays give one independent run per point. The warm-up is
        discarded, the intervals come from batch means, and memory does not grow with `cycles`.

        Parameters
        ----------
        population, workers, undefined
            As in `solve`. The threads share out the points.
        cycles : int
            The cycles to measure at each point, over all jobs. A million usually gives the
            throughput to about 0.1%.
        rng : optional
            A seed or a generator: anything that `numpy.random.default_rng` takes.
        progress : bool
            Show a progress bar.

        Warns
        -----
        ShortRunWarning
            If the run is too short for an honest interval, which is then 0 to ``inf``.

        Examples
        --------
        >>> import fjperf as fj
        >>> network = fj.Network({"array": fj.ForkJoin(1.0, branches=8)}, think_time=4.0)
        >>> run = network.simulate(6, cycles=1_000_000, rng=0)
        >>> round(run.throughput.value, 2), round(run.stations["array"].queue_length.value, 1)
        (0.66, 3.4)
        """
        from fjperf._network import simulation

        self._require_memory(population, 250 * (len(self._stations) + 1))
        population = checked("population", population, simulation.POPULATION)
        length, threads = int(scalar("cycles", cycles, simulation.CYCLES)), thread_count(workers)
        points = self._points(population, undefined)
        simulation.refuse_early(points, length)
        rough = self.solve(population, method="varki", undefined=undefined)
        return simulation.simulate(points, rough, length, rng, threads, progress)

    def _require_memory(self, population: ArrayLike, bytes_per_point: int) -> None:
        count = batch_size(closed_stations.INPUTS, self._arguments(population))
        require_memory(count * bytes_per_point, f"the result for {count:,} points", "use fewer")

    def _points(self, population: ArrayLike, undefined: str) -> Points:
        # The cheapest kernel checks the model, so that every method refuses in the same words.
        cheapest = closed_bounds.geometric.run(self._arguments(population), None, 1, undefined)
        defined = np.asarray(~np.isnan(cheapest))
        return Points(
            self._stations, self._visits, self._routing, self._think_time, population, defined
        )

    def max_population(
        self,
        response_time: ArrayLike,
        *,
        method: str = "refined",
        workers: int = 1,
        undefined: str = "raise",
    ) -> float | NDArray[Any]:
        """The most jobs for which `solve` gives at most `response_time`; 0 if one job takes longer.

        The result is an integer, or with ``undefined="nan"`` a float.

        Examples
        --------
        >>> import fjperf as fj
        >>> fj.Network({"cpu": fj.Queue(0.01)}, think_time=1.0).max_population(0.1)
        104
        """
        return capacity.max_population(response_time, self._arguments, method, workers, undefined)  # type: ignore[no-any-return]


def _check_stations(stations: Mapping[str, Station], routed: bool) -> None:
    if not isinstance(stations, Mapping):
        raise TypeError(f"stations must map names to stations, got {stations!r}")
    if not stations:
        raise ValueError("stations must have at least one station, got none")
    for name, station in stations.items():
        if not isinstance(name, str):
            raise TypeError(f"a station's name must be a string, got {name!r}")
        if not isinstance(station, Station):
            raise TypeError(
                f"stations[{name!r}] must be a Queue, ForkJoin or Delay, got {station!r}"
            )
        if routed and name == THINK:
            raise ValueError(f"routing uses {THINK!r} for the think stage; rename that station")
        if routed and station._has_visits:
            raise ValueError(f"station {name!r} has visits, which routing sets; give only one")
