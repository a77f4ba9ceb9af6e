"""The public face of the simulator: sweeps of systems in, estimates out."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import (
    NON_NEGATIVE,
    OPEN_FRACTION,
    broadcast_shape,
    checked,
    choice,
    counts,
    scalar,
)
from fjperf._core.machine import require_memory, thread_count
from fjperf._forks import Unequal, Width
from fjperf._intervals import estimate, warn_short_run
from fjperf._results import Array, Estimate, Result, result, unlisted
from fjperf._runs import Report, point_generators, run_points
from fjperf.fanout._arguments import Policy, Undefined
from fjperf.fanout._run import Outcome, Run
from fjperf.fanout._systems import Systems
from fjperf.fanout._tail import Reading, Tail

_JOBS = counts(1, 1e12)
_MOST_SUB_TASKS = 1e13
_BYTES_PER_POINT = 50_000


@result
class Simulation(Result):
    """What `simulate` measured.

    Attributes
    ----------
    mean : Estimate
        The mean response time, with its 95% interval.
    overloaded : bool or ndarray
        Whether work arrives faster than it can be done. Every time is then ``inf``.
    jobs : int or ndarray
        The number of jobs measured.

    Examples
    --------
    >>> import fjperf as fj
    >>> run = fj.fanout.simulate(arrival_rate=1.2, service_time=1.0, branches=4)
    >>> run.overloaded, run.mean.value
    (True, inf)
    """

    mean: Estimate
    overloaded: bool | NDArray[np.bool_]
    jobs: int | NDArray[np.int64]
    _tails: list[Tail | None] = unlisted()

    def quantile(self, q: ArrayLike) -> Estimate:
        """The response time that a fraction `q` of jobs stay within, with its 95% interval.

        `q` broadcasts against the simulated points.

        Examples
        --------
        >>> import fjperf as fj
        >>> run = fj.fanout.simulate(arrival_rate=0.5, service_time=1.0, branches=1, rng=0)
        >>> round(run.quantile(0.9).value, 1)  # exactly 2 log(10)
        4.6
        """
        *ends, too_short = self._read(Tail.quantile, "q", checked("q", q, OPEN_FRACTION), math.inf)
        warn_short_run(too_short, "the quantile", "simulate more jobs")
        return estimate(ends[0], ends[1], ends[2], too_short)

    def miss_probability(self, deadline: ArrayLike) -> Estimate:
        """The fraction of jobs that take longer than `deadline`, with its 95% interval.

        `deadline` broadcasts against the simulated points.

        Examples
        --------
        >>> import fjperf as fj
        >>> run = fj.fanout.simulate(arrival_rate=0.5, service_time=1.0, branches=1, rng=0)
        >>> round(run.miss_probability(2.0).value, 2)  # exactly 1 / e
        0.37
        """
        times = checked("deadline", deadline, NON_NEGATIVE)
        *ends, too_short = self._read(Tail.miss_probability, "deadline", times, 1.0)
        warn_short_run(too_short, "the miss probability", "simulate more jobs", highest=1)
        return estimate(ends[0], ends[1], ends[2], too_short, highest=1)

    def _read(
        self, reader: Callable[[Tail, Array], Reading], name: str, levels: Array, overloaded: float
    ) -> Reading:
        points = np.arange(len(self._tails)).reshape(np.shape(self.jobs))
        shape = broadcast_shape({name: levels, "the simulation": points})
        require_memory(100 * math.prod(shape), f"the result for shape {shape}", "ask in parts")
        levels = np.broadcast_to(levels, shape).astype(float).ravel()
        places = np.argsort(np.broadcast_to(points, shape), axis=None, kind="stable")
        value, lower, upper = np.empty((3, levels.size))
        too_short = np.empty(levels.size, bool)
        lowest_means = np.ravel(self.mean.lower)
        for point, tail in enumerate(self._tails if levels.size else ()):
            here = places.reshape(points.size, -1)[point]
            if tail is None:
                fixed = math.nan if math.isnan(lowest_means[point]) else overloaded
                found: Any = fixed, fixed, fixed, lowest_means[point] == 0
            else:
                found = reader(tail, levels[here])
            value[here], lower[here], upper[here], too_short[here] = found
        return Reading(
            value.reshape(shape),
            lower.reshape(shape),
            upper.reshape(shape),
            too_short.reshape(shape),
        )


def simulate(
    *,
    arrival_rate: ArrayLike,
    service_time: ArrayLike | Unequal | None = None,
    branches: ArrayLike | None = None,
    width: Width = None,
    quorum: ArrayLike | None = None,
    policy: Policy = "fork-join",
    scv: ArrayLike = 1,
    service: Any = None,
    placement: Literal["random", "round-robin", "least-work"] = "random",
    jobs: int | None = None,
    rng: Any = None,
    workers: int = 1,
    undefined: Undefined = "raise",
    progress: bool = False,
) -> Simulation:
    """Measure the mean and the tail of the response time by simulation, for any mix of options.

    Arrays give one independent run per point. The warm-up is discarded, the intervals come from
    batch means, and the memory used does not depend on `jobs`.

    Parameters
    ----------
    arrival_rate, service_time, branches, width, quorum, policy, scv, workers, undefined
        As described in `fjperf.fanout`.
    service : SciPy distribution or array_like, optional
        The law of a sub-task's service time, or measured times to draw from, in place of
        `service_time` and `scv`.
    placement : {"random", "round-robin", "least-work"}
        Which branches a job uses if `width` is below `branches`: any, the next in a cycle, or those
        that fall idle soonest.
    jobs : int, optional
        The number of jobs to measure at each point. The default is up to a million, and more where
        the load needs it.
    rng : optional
        A seed or a generator: anything that `numpy.random.default_rng` takes.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Simulation
        It has `mean`, ``quantile(q)`` and ``miss_probability(deadline)``, each an `Estimate`.

    Warns
    -----
    ShortRunWarning
        If the run is too short for an honest interval, which is then 0 to ``inf``.

    Examples
    --------
    >>> import fjperf as fj
    >>> run = fj.fanout.simulate(arrival_rate=5.0, service_time=1.0, branches=100, width=10, rng=1)
    >>> round(run.mean.value, 1), round(run.quantile(0.99).value)
    (5.8, 14)
    """
    systems = Systems(
        arrival_rate, service_time, branches, width, quorum, policy, scv, service, placement
    )
    length = None if jobs is None else int(scalar("jobs", jobs, _JOBS))
    threads = thread_count(workers)
    count = math.prod(systems.shape)
    require_memory(
        _BYTES_PER_POINT * count,
        f"simulating {count:,} points",
        "simulate them in parts, or use fjperf.sweep with chunks",
    )
    defined = systems.defined(strict=choice("undefined", undefined, ("raise", "nan")) == 0)
    if (work := (length or 0) * systems.sub_tasks()) > _MOST_SUB_TASKS:
        raise ValueError(
            f"jobs={length:,} makes {work:.2g} sub-tasks in all, over the limit of"
            f" {_MOST_SUB_TASKS:.0e}; use fewer jobs, or the formulas"
        )
    generator = point_generators(rng)

    def run_point(point: int, report: Report) -> Outcome:
        if not defined.flat[point]:
            report(1)
            return Outcome(math.nan, 0.0, False, 0, 0, None)
        return Run(systems.at(point), generator(point), report).finish(length)

    return _collect(run_points(run_point, count, threads, progress), systems.shape)


def _collect(outcomes: list[Outcome], shape: tuple[int, ...]) -> Simulation:
    def field(name: str, kind: type) -> Any:
        return np.array([getattr(outcome, name) for outcome in outcomes], kind).reshape(shape)

    mean, error = field("mean", float), field("half_width", float)
    too_short, jobs = field("too_short", bool), field("jobs", np.int64)
    needed = max((outcome.jobs_needed for outcome in outcomes if outcome.too_short), default=0)
    advice = (
        f"try jobs={needed * 1.1:.1e} or more"
        if needed < math.inf
        else "it takes more jobs to tell whether the system is overloaded"
    )
    warn_short_run(too_short, "the mean", advice, stacklevel=3)
    overloaded = (mean == math.inf) & (jobs == 0) & ~too_short
    return Simulation(
        estimate(mean, mean - error, mean + error, too_short),
        overloaded if shape else bool(overloaded),
        jobs if shape else int(jobs),
        [outcome.tail for outcome in outcomes],
    )
