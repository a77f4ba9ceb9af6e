"""One point of a network, as the stochastic process that `exact` and `simulate` both work on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import at_index
from fjperf._forks import Unequal, random_width
from fjperf._network.stations import Delay, Queue, Station
from fjperf._results import Array

MOST_STATIONS = 2000
THINK_STAGE = -1
_LOOK_AHEAD = 2000  # in stations
# Times or visits further apart could lose something that matters to underflow.
_WIDEST_SPREAD = 1e40


class Node(NamedTuple):
    """A station, or the think stage. Only a fork has `widths`; other devices share one queue."""

    station: int
    visits: float
    devices: dict[float, int]  # how many have each service time, slowest first
    widths: dict[int, float]  # the probability of each
    is_delay: bool = False

    @property
    def time(self) -> float:
        """Of the slowest device."""
        return next(iter(self.devices))

    @property
    def device_count(self) -> int:
        return sum(self.devices.values())

    @property
    def is_partial(self) -> bool:
        """Whether a job may leave out some branches."""
        return bool(self.widths) and min(self.widths) < self.device_count

    @property
    def sub_tasks(self) -> float:
        """Per visit."""
        return sum(k * p for k, p in self.widths.items()) or 1

    @property
    def demand(self) -> float:
        """The time per cycle for which one of the slowest devices is busy."""
        return self.visits * self.time * self.sub_tasks / self.device_count


class Model(NamedTuple):
    """Jobs, the nodes that they visit, and the probability of going from each node to each."""

    population: int
    nodes: list[Node]
    routing: Array

    def without(self, dropped: Sequence[int]) -> "Model":
        """The same process, if jobs pass through the `dropped` nodes in no time."""
        if not dropped:
            return self
        routing = self.routing.copy()
        for k in dropped:
            routing[k, k] = 0
            sources = np.flatnonzero(routing[:, k])
            if leaving := routing[k].sum():
                routing[sources] += np.outer(routing[sources, k], routing[k] / leaving)
            routing[k] = routing[:, k] = 0
        kept = np.delete(np.arange(len(self.nodes)), dropped)
        return Model(self.population, [self.nodes[k] for k in kept], routing[np.ix_(kept, kept)])

    def without_repeats(self) -> "Model":
        """The same process, with a run of visits to one queue as one longer, exponential visit."""
        nodes, routing = list(self.nodes), self.routing.copy()
        for k in np.flatnonzero(routing.diagonal()):
            node = nodes[k]
            if not node.widths and node.station != THINK_STAGE and len(nodes) > 1:
                routing[k, k] = 0
                leaving = float(routing[k].sum())
                routing[k] /= leaving
                devices = {node.time / leaving: node.device_count}
                nodes[k] = node._replace(visits=node.visits * leaving, devices=devices)
        return Model(self.population, nodes, routing)

    def refuse_wide_spread(self) -> None:
        times = [time for node in self.nodes for time in node.devices if time]
        for name, values in ("times", times), ("visits", [node.visits for node in self.nodes]):
            if max(values) > _WIDEST_SPREAD * min(values):
                raise ValueError(
                    f"the {name} range from {min(values):g} to {max(values):g}, over the limit of a"
                    f" factor of {_WIDEST_SPREAD:g} for exact and simulate; make negligible ones 0"
                )

    def utilization(self, throughput: float, stations: int) -> Array:
        """Of each station at a throughput. It is above 1 if that is too high."""
        values = np.zeros(stations)
        for node in self.nodes:
            if not node.is_delay:
                values[node.station] = throughput * node.demand
        return values


class Points:
    """The models of a sweep, by flat index. Only the `defined` ones may be asked for."""

    def __init__(
        self,
        stations: Mapping[str, Station],
        visits: Sequence[ArrayLike],
        routing: Array | None,
        think_time: ArrayLike,
        population: ArrayLike,
        defined: NDArray[np.bool_],
    ) -> None:
        if len(stations) > MOST_STATIONS:
            raise ValueError(
                f"the network has {len(stations):,} stations, over the limit of {MOST_STATIONS:,}"
                " for exact and simulate; use solve or bounds"
            )
        self.names, self.defined, self.shape = tuple(stations), defined, defined.shape
        self._stations, self._visits, self._routing = list(stations.values()), visits, routing
        self._think_time, self._population = think_time, np.asarray(population)

    def model(self, point: int) -> Model:
        """The think stage, even if it takes no time, and then each station that does take time."""
        population = int(self._at(self._population, point))
        think = Node(THINK_STAGE, 1, {self._at(self._think_time, point): population or 1}, {}, True)
        nodes = [think, *(self._node(i, point, population) for i in range(len(self.names)))]
        if self._routing is None:
            routing = _in_order([node.visits for node in nodes])
        else:
            every = np.broadcast_to(self._routing, (*self.shape, len(nodes), len(nodes)))
            routing = every[np.unravel_index(point, self.shape)]
        idle = [k for k, node in enumerate(nodes) if k and not (node.time and node.visits)]
        return Model(population, nodes, routing).without(idle)

    def reshaped(self, values: NDArray[Any]) -> Any:
        """Values by flat index, in the shape of the sweep; a Python number if there are no axes."""
        shape = self.shape + values.shape[1:]
        return values.reshape(shape) if shape else values.item()

    def largest_first(self) -> list[int]:
        """A few defined points at which a limit is likeliest to bind, to refuse a sweep early."""
        defined = np.flatnonzero(self.defined)
        population = np.broadcast_to(self._population, self.shape).ravel()[defined]
        order = defined[np.argsort(population, kind="stable")][::-1]
        return [int(point) for point in order[: _LOOK_AHEAD // len(self.names) + 1]]

    @contextmanager
    def blame(self, point: int) -> Iterator[None]:
        """Add the point's index to a refusal."""
        try:
            yield
        except (ValueError, ArithmeticError) as error:
            index = [int(i) for i in np.unravel_index(point, self.shape)]
            raise type(error)(f"{at_index(index)}{error}") from None

    def _node(self, index: int, point: int, population: int) -> Node:
        station, visits = self._stations[index], self._at(self._visits[index], point)
        if isinstance(station.service_time, Unequal):
            times = sorted((self._at(t, point) for t in station.service_time.times), reverse=True)
            times = [time for time in times if time] or [0.0]
            return Node(index, visits, Counter(times), {len(times): 1} if times[1:] else {})
        time = self._at(station.service_time, point)
        if isinstance(station, Delay):
            return Node(index, visits, {time: population or 1}, {}, True)
        if isinstance(station, Queue):
            return Node(index, visits, {time: int(self._at(station.servers, point))}, {})
        branches = int(self._at(station.branches, point))
        if isinstance(station.width, Mapping):
            pairs = zip(*random_width(station.width), strict=True)
            widths = {k: chance for k, p in pairs if (chance := self._at(p, point))}
        else:
            widths = {branches if station.width is None else int(self._at(station.width, point)): 1}
        return Node(index, visits, {time: branches}, widths if branches > 1 else {})

    def _at(self, values: Any, point: int) -> float:
        return float(np.broadcast_to(values, self.shape).flat[point] if values.ndim else values)


def _in_order(visits: Sequence[float]) -> Array:
    """The routing that takes the stations in order, repeating or skipping each for its visits."""
    routing = np.zeros((len(visits), len(visits)))
    onward = routing[0]
    onward[0] = 1
    for k in range(len(visits) - 1, 0, -1):
        entering, leaving = min(visits[k], 1), 1 / max(visits[k], 1)
        routing[k] = leaving * onward
        routing[k, k] = 1 - leaving
        onward *= 1 - entering
        onward[k] = entering
    return routing
