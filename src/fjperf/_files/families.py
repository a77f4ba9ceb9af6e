"""For each family: the keys of its model file, and the functions that answer each question.

A question takes the file's keys, with arrays in place of the swept ones, and then `workers` and
`undefined`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import fjperf as fj
from fjperf._core.arguments import choice
from fjperf._files.schema import Each, Leaf, Schema
from fjperf._files.text import blame
from fjperf._results import Estimate, Interval, Result, Values, result

Keys: TypeAlias = dict[str, Any]


class Family(NamedTuple):
    schema: Mapping[str, Schema]
    questions: Mapping[str, Callable[..., Result]]


def _numbers(names: str) -> dict[str, Schema]:
    return dict.fromkeys(names.split(), Leaf.NUMBER)


def _pick(keys: Keys, required: str, optional: str = "") -> Keys:
    if missing := [name for name in required.split() if name not in keys]:
        raise ValueError(f"the key {missing[0]} is missing")
    picked = {name: keys[name] for name in f"{required} {optional}".split() if name in keys}
    if isinstance(picked.get("service_time"), list):
        picked["service_time"] = fj.Unequal(picked["service_time"])
    if isinstance(picked.get("width"), dict):
        picked["width"] = {int(width): p for width, p in picked["width"].items()}
    return picked


_STATION_KEYS = {"queue": "servers visits", "fork-join": "branches width visits", "delay": "visits"}


def _station(keys: Keys) -> fj.Queue | fj.ForkJoin | fj.Delay:
    forks = "branches" in keys or "width" in keys or isinstance(keys.get("service_time"), list)
    kind = keys.get("kind", "fork-join" if forks else "queue")
    make = (fj.Queue, fj.ForkJoin, fj.Delay)[choice("kind", kind, list(_STATION_KEYS))]
    picked = _pick(keys, "service_time", _STATION_KEYS[kind])
    if unused := sorted(set(keys) - {"kind", *picked}):
        raise ValueError(f"a {kind} station does not take {unused[0]}")
    return make(**picked)


def network(keys: Keys) -> fj.Network:
    """The network of a closed model."""
    stations = {}
    for name, station in _pick(keys, "stations")["stations"].items():
        with blame(f"stations.{name}"):
            stations[name] = _station(station)
    return fj.Network(stations, **_pick(keys, "", "think_time routing"))


def _solve_closed(keys: Keys, **options: Any) -> Result:
    return network(keys).solve(**_pick(keys, "population", "method"), **options)


def _bound_closed(keys: Keys, **options: Any) -> Result:
    return network(keys).bounds(**_pick(keys, "population"), **options)


def _simulate_closed(keys: Keys, length: int | None, **options: Any) -> Result:
    cycles = 100_000 if length is None else length
    return network(keys).simulate(**_pick(keys, "population"), cycles=cycles, **options)


@result
class FanoutAnswers(Result):
    """The mean, and whatever `q`, `deadline` and `target` ask for. The other fields are None."""

    response_time: Values | Interval | None
    quantile: Values | Interval | None = None
    miss_probability: Values | Estimate | None = None
    max_arrival_rate: Values | None = None


def _fanout_system(keys: Keys, simulated: bool = False) -> Keys:
    if not simulated and keys.get("placement", "random") != "random":
        raise ValueError(f"no formula holds for placement {keys['placement']!r}; simulate it")
    optional = "branches width quorum policy scv" + " placement" * simulated
    return _pick(keys, "service_time", optional)


def _solve_fanout(keys: Keys, **options: Any) -> Result:
    system, answers = _fanout_system(keys) | options, FanoutAnswers(None)
    if "target" in keys:
        answers.max_arrival_rate = fj.fanout.max_arrival_rate(
            **_pick(keys, "target", "q"), **system
        )
        if "arrival_rate" not in keys and "deadline" not in keys:
            return answers
    system |= _pick(keys, "arrival_rate")
    answers.response_time = fj.fanout.response_time(**_pick(keys, "", "method"), **system)
    if "q" in keys:
        answers.quantile = fj.fanout.quantile(q=keys["q"], **system)
    if "deadline" in keys:
        answers.miss_probability = fj.fanout.miss_probability(deadline=keys["deadline"], **system)
    return answers


def _bound_fanout(keys: Keys, **options: Any) -> Result:
    system = _fanout_system(keys) | _pick(keys, "arrival_rate") | options
    tail = fj.fanout.bounds(q=keys["q"], **system) if "q" in keys else None
    return FanoutAnswers(fj.fanout.bounds(**system), tail)


def _simulate_fanout(keys: Keys, length: int | None, **options: Any) -> Result:
    system = _fanout_system(keys, simulated=True) | _pick(keys, "arrival_rate") | options
    run = fj.fanout.simulate(jobs=length, **system)
    return FanoutAnswers(
        run.mean,
        run.quantile(keys["q"]) if "q" in keys else None,
        run.miss_probability(keys["deadline"]) if "deadline" in keys else None,
    )


@result
class PipelineAnswers(Result):
    """The capacity; with an `arrival_rate` the verdict and, for exponential times, the waits."""

    capacity: Values
    is_stable: Any = None
    map_queue: Values | None = None
    blocked: Values | None = None
    reduce_buffer: Values | None = None
    response_time: Values | None = None


def _solve_mapreduce(keys: Keys, **options: Any) -> Result:
    system = _pick(keys, "mappers map_time reducers reduce_time", "buffer reduce_scv method")
    system |= options
    capacity = fj.mapreduce.capacity(**system)
    if "arrival_rate" not in keys:
        return PipelineAnswers(capacity)
    system |= _pick(keys, "arrival_rate")
    stable = fj.mapreduce.is_stable(**system)
    # Each slice of a sweep must have the same fields, so a swept scv has no waits even at 1.
    scv = keys.get("reduce_scv", 1)
    if not keys.get("waits", True) or np.ndim(scv) or scv != 1:
        return PipelineAnswers(capacity, stable)
    with blame("no waits (set waits = false for the capacity and the verdict alone)"):
        waits = fj.mapreduce.waits(**system)
    times = waits.map_queue, waits.blocked, waits.reduce_buffer, waits.response_time
    return PipelineAnswers(capacity, stable, *times)


@result
class ProgramAnswers(Result):
    """The speedup and the cycle time."""

    speedup: Values
    cycle_time: Values


_PROGRAM_NUMBERS = (
    "cpu_serial comm_startup comm_transfer contention dimension io_startup io_transfer bursts"
    " group_size barrier_weight"
)


def _solve_spmd(keys: Keys, **options: Any) -> Result:
    program = fj.spmd.Program(**_pick(keys, "cpu_parallel", f"{_PROGRAM_NUMBERS} work"))
    machine = _pick(keys, "processors", "io_nodes io") | options
    return ProgramAnswers(
        fj.spmd.speedup(program, **machine), fj.spmd.cycle_time(program, **machine)
    )


_FORK: dict[str, Schema] = {
    "service_time": Leaf.TIMES,
    "branches": Leaf.NUMBER,
    "width": Leaf.WIDTH,
}
FAMILIES = {
    "closed": Family(
        {
            **_numbers("population think_time"),
            "method": Leaf.TEXT,
            "stations": Each({**_FORK, **_numbers("servers visits"), "kind": Leaf.TEXT}),
            "routing": Each(Each(Leaf.NUMBER)),
        },
        {"solve": _solve_closed, "bounds": _bound_closed, "simulate": _simulate_closed},
    ),
    "fanout": Family(
        {
            **_FORK,
            **_numbers("arrival_rate quorum scv q deadline target"),
            **dict.fromkeys(["policy", "placement", "method"], Leaf.TEXT),
        },
        {"solve": _solve_fanout, "bounds": _bound_fanout, "simulate": _simulate_fanout},
    ),
    "mapreduce": Family(
        {
            **_numbers("arrival_rate mappers map_time reducers reduce_time buffer reduce_scv"),
            "method": Leaf.TEXT,
            "waits": Leaf.FLAG,
        },
        {"solve": _solve_mapreduce},
    ),
    "spmd": Family(
        {
            **_numbers(f"processors io_nodes cpu_parallel {_PROGRAM_NUMBERS}"),
            **dict.fromkeys(["io", "work"], Leaf.TEXT),
        },
        {"solve": _solve_spmd},
    ),
}
