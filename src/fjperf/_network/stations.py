"""The kinds of station. Each checks its numbers when it is made."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import DEVICES, NON_NEGATIVE, checked
from fjperf._core.closed_stations import VISIT_COUNTS
from fjperf._forks import Unequal, Width, random_width


class _Default(int):
    """A 1 that the caller did not write, so that routing may take its place."""


_ONCE = _Default(1)


class _Station:
    visits: NDArray[Any]

    def __init__(self, visits: ArrayLike) -> None:
        self.visits = checked("visits", visits, VISIT_COUNTS)
        self._has_visits = not isinstance(visits, _Default)

    def __repr__(self) -> str:
        shown = {
            name: value.item() if isinstance(value, np.ndarray) and not value.ndim else value
            for name, value in vars(self).items()
            if name[0] != "_" and value is not None and (name != "visits" or self._has_visits)
        }
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in shown.items())})"


class Queue(_Station):
    """A first-come-first-served queue with exponential service.

    Parameters
    ----------
    service_time : array_like
        Mean time per visit.
    servers : array_like
        Servers that share the queue.
    visits : array_like
        Mean visits per cycle.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.Queue(0.005, servers=4)
    Queue(service_time=0.005, servers=4)
    """

    def __init__(
        self, service_time: ArrayLike, *, servers: ArrayLike = 1, visits: ArrayLike = _ONCE
    ) -> None:
        self.service_time = checked("service_time", service_time, NON_NEGATIVE)
        self.servers = checked("servers", servers, DEVICES)
        super().__init__(visits)


class ForkJoin(_Station):
    """Devices with a queue each. A job puts sub-tasks on them and leaves when the last one ends.

    Parameters
    ----------
    service_time : array_like or Unequal
        Mean time of one sub-task on one device, per visit.
    branches : array_like
        Devices. It may be left out with `Unequal`.
    width : array_like or mapping, optional
        Sub-tasks per job, on devices picked at random; by default, every branch. A mapping
        ``{width: probability}`` makes it random. Unequal branches take no width.
    visits : array_like
        Mean visits per cycle.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.ForkJoin(0.01, branches=8, width={1: 0.9, 8: 0.1})
    ForkJoin(service_time=0.01, branches=8, width={1: 0.9, 8: 0.1})
    """

    service_time: NDArray[Any] | Unequal
    width: NDArray[Any] | dict[int, ArrayLike] | None

    def __init__(
        self,
        service_time: ArrayLike | Unequal,
        branches: ArrayLike | None = None,
        *,
        width: Width = None,
        visits: ArrayLike = _ONCE,
    ) -> None:
        if isinstance(service_time, Unequal):
            self.service_time, count = service_time, len(service_time)
            self.branches = checked("branches", count if branches is None else branches, DEVICES)
            if (self.branches != count).any():
                raise ValueError(f"branches must be {count}, one per time given, got {branches!r}")
            if width is not None:
                raise ValueError(f"a job forks to all unequal branches, got width={width!r}")
        elif branches is None:
            raise TypeError("ForkJoin needs branches, or an Unequal service_time")
        else:
            self.service_time = checked("service_time", service_time, NON_NEGATIVE)
            self.branches = checked("branches", branches, DEVICES)
        if isinstance(width, Mapping):
            random_width(width)
            self.width = dict(width)
        else:
            self.width = None if width is None else checked("width", width, DEVICES)
        super().__init__(visits)


class Delay(_Station):
    """A stage where jobs never wait. Unlike think time, it counts in the response time.

    Parameters
    ----------
    service_time : array_like
        Mean time per visit.
    visits : array_like
        Mean visits per cycle.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.Delay(0.02, visits=2)
    Delay(service_time=0.02, visits=2)
    """

    def __init__(self, service_time: ArrayLike, *, visits: ArrayLike = _ONCE) -> None:
        self.service_time = checked("service_time", service_time, NON_NEGATIVE)
        super().__init__(visits)


Station: TypeAlias = Queue | ForkJoin | Delay
