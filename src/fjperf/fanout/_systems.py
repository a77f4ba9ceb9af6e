"""The simulator's arguments, checked and broadcast, as one `System` per point."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import (
    DEVICES,
    NON_NEGATIVE,
    POSITIVE,
    broadcast_shape,
    checked,
    choice,
    counts,
)
from fjperf._core.fanout_model import POLICIES, SCVS
from fjperf._core.fanout_simulator import PLACEMENTS, Simulator
from fjperf._core.signature import point_error
from fjperf._forks import Unequal, Width, random_width
from fjperf._results import Array
from fjperf.fanout._arguments import missing_branches, unequal_branches
from fjperf.fanout._service import Law, gamma_law, given_law

_BRANCHES = counts(1, 1e6)


class System(NamedTuple):
    """A point of a sweep. A `quorum` of 0 is every sub-task."""

    arrival_rate: float
    times: Array
    law: Law
    widths: list[int]
    probabilities: list[float]
    quorum: int
    policy: str
    placement: str

    @property
    def mean_width(self) -> float:
        return sum(k * p for k, p in zip(self.widths, self.probabilities, strict=True))

    @property
    def share(self) -> float:
        """Of the branches that a job uses."""
        return self.mean_width / len(self.times)

    @property
    def unit(self) -> float:
        """The simulator's unit of time."""
        return self.law.scale * float(self.times.max())

    @property
    def cost(self) -> float:
        """Of a job, in sub-tasks."""
        return self.mean_width + 8

    @property
    def waits_for_every_queue(self) -> bool:
        """Whether one long service holds up the jobs behind it, so that their mean feels it."""
        return not self.quorum and self.placement != "least-work"

    def simulator(self, gap: float, rng: np.random.Generator) -> Simulator:
        return Simulator(
            gap,
            self.times / self.times.max(),
            self.widths,
            self.probabilities,
            self.quorum,
            POLICIES.index(self.policy),
            PLACEMENTS.index(self.placement),
            self.law.sampler(rng),
            rng,
        )


class Systems:
    """A grid of systems to simulate."""

    def __init__(
        self,
        arrival_rate: ArrayLike,
        service_time: ArrayLike | Unequal | None,
        branches: ArrayLike | None,
        width: Width,
        quorum: ArrayLike | None,
        policy: str,
        scv: ArrayLike,
        service: Any,
        placement: str,
    ) -> None:
        choice("policy", policy, POLICIES)
        choice("placement", placement, PLACEMENTS)
        self.policy, self.placement = policy, placement
        self.rate = checked("arrival_rate", arrival_rate, NON_NEGATIVE)
        self.scv = checked("scv", scv, SCVS)
        if service is None and service_time is None:
            raise TypeError("either service_time or service is required")
        if service is not None and (service_time is not None or (self.scv != 1).any()):
            raise TypeError("service replaces service_time and scv, so give only one or the other")
        self.law = None if service is None else given_law(service)
        if isinstance(service_time, Unequal):
            branches, self.times = unequal_branches(service_time, branches), service_time.times
        elif branches is None:
            raise missing_branches()
        else:
            time = 1.0 if service_time is None else service_time
            self.times = (checked("service_time", time, POSITIVE),)
        self.branches = checked("branches", branches, _BRANCHES)
        self.widths: list[NDArray[Any]] = [self.branches]
        self.probabilities = [np.ones(())]
        if isinstance(width, Mapping):
            widths, self.probabilities = random_width(width)
            self.widths = [np.asarray(k) for k in widths]
        elif width is not None:
            self.widths = [checked("width", width, DEVICES)]
        self.quorum = np.zeros(()) if quorum is None else checked("quorum", quorum, DEVICES)
        self.shape = broadcast_shape(
            {
                "arrival_rate": self.rate,
                **{f"service_time[{j}]": t for j, t in enumerate(self.times) if j},
                "service_time": self.times[0],
                "branches": self.branches,
                "width": self.probabilities[0] if isinstance(width, Mapping) else self.widths[0],
                "quorum": self.quorum,
                "scv": self.scv,
            }
        )

    def defined(self, strict: bool) -> NDArray[np.bool_]:
        """The points whose counts fit together. If `strict`, any other is an error."""
        defined = np.ones(self.shape, bool)
        for width, probability in zip(self.widths, self.probabilities, strict=True):
            for template, low, high in [
                ("width must be at most branches, got {low} and {high}", width, self.branches),
                ("quorum must be at most the width, got {low} and {high}", self.quorum, width),
            ]:
                defined &= (low <= high) | (probability == 0)
                if strict and not defined.all():
                    point = int(np.argmin(defined))
                    values = {"low": self._at(low, point), "high": self._at(high, point)}
                    raise point_error(template, values, point, self.shape)
        return defined

    def sub_tasks(self) -> float:
        """Of one job at every point."""
        pairs = zip(self.widths, self.probabilities, strict=True)
        return sum(float(np.broadcast_to(k * p, self.shape).sum(dtype=float)) for k, p in pairs)

    def at(self, point: int) -> System:
        """The system at a flat index, without the options that make no difference to it."""
        branches, quorum = int(self._at(self.branches, point)), int(self._at(self.quorum, point))
        chances = {
            int(self._at(width, point)): chance
            for width, probability in zip(self.widths, self.probabilities, strict=True)
            if (chance := self._at(probability, point)) > 0
        }
        if quorum == max(chances):
            quorum = 0
        holds = max(chances) > 1 and (quorum or self.policy == "split-merge")
        return System(
            self._at(self.rate, point),
            np.broadcast_to([self._at(time, point) for time in self.times], branches),
            self.law or gamma_law(self._at(self.scv, point)),
            list(chances),
            list(chances.values()),
            quorum,
            self.policy if holds else "fork-join",
            self.placement if min(chances) < branches else "random",
        )

    def _at(self, values: NDArray[Any], point: int) -> float:
        return float(np.broadcast_to(values, self.shape).flat[point] if values.ndim else values)
